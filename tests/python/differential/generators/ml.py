"""The operators of ai.onnx.ml."""

import functools
import itertools

import numpy as np
from onnx import helper

from differential import generator
from differential.elements import STRING, WORDS, is_float, onnx_type

ml_generator = functools.partial(generator, domain="ai.onnx.ml")
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
TESTS = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
COMPARISONS = [
    np.less_equal,
    np.less,
    np.greater_equal,
    np.greater,
    np.equal,
    np.not_equal,
    np.isin,
]
LIST_NAMES = {STRING: "strings", np.dtype(np.int64): "int64s", np.dtype(np.float32): "floats"}


def reals(case, count, low=-2, high=2):
    return [case.real(low, high) for _ in range(count)]


def distinct(case, dtype, count):
    """From the values that random arrays of the type are apt to hold."""
    choices = WORDS if dtype == STRING else np.arange(-4, 6).astype(dtype).tolist()
    return case.random.sample(choices, count)


def rows(case, dtype, features, **options):
    return case.input(dtype, [case.size(empty=False), features], **options)


def labels(case, count, integers="classlabels_ints"):
    if case.chance():
        return {"classlabels_strings": distinct(case, STRING, count)}
    return {integers: distinct(case, np.int64, count)}


@ml_generator("ArrayFeatureExtractor")
def extractor(case):
    x = case.input(case.type("T"), case.shape(min_rank=1, empty=False))
    indices = case.shape(max_rank=2, empty=False)
    case.node(x, case.input(np.int64, indices, 0, x.shape[-1] - 1))


@ml_generator("Binarizer")
def binarizer(case):
    x = case.input(case.type("T"), case.shape())
    case.node(x, threshold=case.pick(None, 1.0, case.real(-2, 2)))


@ml_generator("Normalizer")
def normalizer(case):
    x = case.input(case.type("T"), case.shape(min_rank=1, max_rank=2, empty=False), special=False)
    case.node(x, norm=case.pick("MAX", "L1", "L2"))


@ml_generator("Scaler")
def scaler(case):
    x = case.input(case.type("T"), case.shape(min_rank=1, max_rank=2, empty=False))
    count = case.pick(1, x.shape[-1])
    case.node(x, offset=reals(case, count), scale=reals(case, count))


@ml_generator("Imputer")
def imputer(case):
    dtype = case.type("T")
    x = case.input(dtype, case.shape(min_rank=1, max_rank=2, empty=False), special=True)
    count = case.pick(1, x.shape[-1])
    if is_float(dtype):
        replaced = case.pick(0.0, np.nan, np.inf)
        case.node(x, imputed_value_floats=reals(case, count), replaced_value_float=replaced)
    else:
        values = [case.integer(-99, 99) for _ in range(count)]
        case.node(x, imputed_value_int64s=values, replaced_value_int64=case.integer(-1, 1))


@ml_generator("FeatureVectorizer")
def feature_vectorizer(case):
    dtype, count = case.type("T1"), case.size(empty=False)
    shapes = [[count, case.size(empty=False)] for _ in range(case.integer(1, 3))]
    widths = [max(1, shape[1] + case.pick(0, 0, -1, 2)) for shape in shapes]
    inputs = [case.input(dtype, s[1:] if count == 1 and case.chance() else s) for s in shapes]
    case.node(*inputs, inputdimensions=widths)


@ml_generator("OneHotEncoder")
def one_hot(case):
    dtype = case.type("T")
    kind = STRING if dtype == STRING else np.dtype(np.int64)
    categories = {f"cats_{LIST_NAMES[kind]}": distinct(case, kind, case.integer(1, 6))}
    case.node(case.input(dtype, case.shape(max_rank=3), special=False), **categories)


@ml_generator("CategoryMapper", "LabelEncoder", until=1)
def both_ways(case):
    count = case.integer(1, 6)
    strings = distinct(case, STRING, count)
    lists = {"classes_strings": strings}
    if case.op == "CategoryMapper":
        lists = {"cats_strings": strings, "cats_int64s": distinct(case, np.int64, count)}
    x = case.input(case.type("T1"), case.shape())
    case.node(x, default_int64=case.maybe(77), default_string=case.maybe("none"), **lists)


@ml_generator("LabelEncoder", since=2, weight=2)
def label_encoder(case):
    key_type, value_type, count = case.type("T1"), case.type("T2"), case.integer(1, 6)
    keys, values = distinct(case, key_type, count), distinct(case, value_type, count + 1)
    if is_float(key_type) and case.chance():
        keys[0] = np.nan
    fallback = values.pop()
    attributes = {}
    for prefix, dtype, items in [("keys", key_type, keys), ("values", value_type, values)]:
        as_tensor = dtype not in LIST_NAMES or (case.has("keys_tensor") and case.chance(0.3))
        name = "tensor" if as_tensor else LIST_NAMES[dtype]
        attributes[f"{prefix}_{name}"] = np.array(items, dtype) if as_tensor else items
    if as_tensor:
        attributes["default_tensor"] = np.array([fallback], value_type)
    else:
        attributes[f"default_{name[:-1]}"] = case.maybe(fallback)
    shape = case.shape()
    x = np.where(
        case.numbers.random(shape) < 0.5,
        case.numbers.choice(np.array(keys, key_type), shape),
        case.array(key_type, shape),
    )
    case.node(case.given(x, key_type), **attributes)
    if keys[0] is np.nan:
        # onnx.reference misses NaN, and so does ONNX Runtime before version 4.
        default = fallback if as_tensor else attributes[f"default_{name[:-1]}"]
        if default is None:
            default = {"strings": "_Unused", "int64s": -1, "floats": -0.0}[name]
        table = dict(zip(map(float, keys[1:]), values[1:], strict=True))
        found = [values[0] if np.isnan(key) else table.get(key, default) for key in x.flat]
        case.expect(np.array(found, value_type).reshape(shape))


def feed_map(case, key_type, value_type, mapping):
    values = helper.make_tensor_type_proto(onnx_type(value_type), [])
    return case.feed(mapping, helper.make_map_type_proto(onnx_type(key_type), values))


@ml_generator("DictVectorizer")
def dict_vectorizer(case):
    case.distrust("reference", "its result has rank 1, which no converter expects")
    key_type = case.pick(STRING, np.dtype(np.int64))
    value_type = case.pick(np.float32, np.int64 if key_type == STRING else STRING)
    keys = distinct(case, key_type, case.integer(1, 6))
    values = case.array(value_type, [len(keys)]).tolist()
    mapping, vocabulary = dict(zip(keys, values, strict=True)), distinct(case, key_type, 7)
    name = "string_vocabulary" if key_type == STRING else "int64_vocabulary"
    case.node(feed_map(case, key_type, value_type, mapping), **{name: vocabulary})
    if value_type is np.int64:
        # ONNX Runtime's Python front makes floats of a dict's integers.
        case.expect(np.array([[mapping.get(key, 0) for key in vocabulary]]))


@ml_generator("CastMap")
def cast_map(case):
    keys = case.random.sample(range(8), case.integer(1, 6))
    x = feed_map(case, np.int64, np.float32, {key: case.real(-9, 9) for key in keys})
    form = case.pick(None, "DENSE", "SPARSE")
    case.node(x, map_form=form, max_map=8, cast_to=case.pick(None, "TO_FLOAT", "TO_INT64"))


@ml_generator("ZipMap")
def zip_map(case):
    count = case.integer(1, 5)
    x = case.input(np.float32, [*case.shape(max_rank=1), count])
    case.node(x, **labels(case, count, "classlabels_int64s"))


def transform(case, width):
    """ONNX Runtime does not transform a single score, and onnx.reference only in part."""
    return case.pick(*TRANSFORMS) if width > 1 else "NONE"


@ml_generator("LinearClassifier", "LinearRegressor")
def linear(case):
    is_classifier = case.op == "LinearClassifier"
    features, width = case.size(empty=False), case.integer(1 + is_classifier, 4)
    x = rows(case, case.type("T1") if is_classifier else np.float32, features, special=False)
    case.node(
        x,
        coefficients=reals(case, features * width),
        intercepts=reals(case, width),
        post_transform=transform(case, width),
        outputs=1 + is_classifier,
        **(labels(case, width) if is_classifier else {"targets": width}),
    )


def kernel(case):
    # Sums of cubes cancel, and the oracles keep them in float32.
    case.magnitude = 10.0
    return {
        "kernel_type": case.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [case.real(0.05, 0.3), case.real(-1, 1), float(case.integer(1, 3))],
    }


@ml_generator("SVMRegressor")
def svm_regressor(case):
    features, vectors = case.size(empty=False), case.integer(0, 5)
    case.node(
        rows(case, np.float32, features, special=False),
        n_supports=vectors,
        support_vectors=reals(case, vectors * features) or None,
        coefficients=reals(case, vectors or features),
        rho=reals(case, 1),
        one_class=case.flag(),
        **kernel(case),
    )


@ml_generator("SVMClassifier", weight=2)
def svm_classifier(case):
    features, classes = case.size(empty=False), case.integer(2, 4)
    counts = [case.integer(1, 3) for _ in range(classes)]
    pairs, has_probabilities = classes * (classes - 1) // 2, case.chance()
    case.node(
        rows(case, case.type("T1"), features, low=-3, high=3),
        vectors_per_class=counts,
        support_vectors=reals(case, sum(counts) * features),
        coefficients=reals(case, sum(counts) * (classes - 1)),
        rho=reals(case, pairs),
        prob_a=reals(case, pairs, -1, 0) if has_probabilities else None,
        prob_b=reals(case, pairs) if has_probabilities else None,
        post_transform=transform(case, classes - 1),
        outputs=2,
        **kernel(case),
        **labels(case, classes),
    )


def grow(case, features, tests, depth=0):
    """None for a leaf, or (feature, test, threshold, outcome of NaN, false side, true side)."""
    if depth == 3 or (depth and case.chance(0.3)):
        return None
    test = case.pick(*tests)
    # The oracles let NaN pass a test for inequality, whatever the node says.
    takes_nan = 1 if test == "BRANCH_NEQ" else case.integer(0, 1)
    sides = [grow(case, features, tests, depth + 1) for _ in range(2)]
    return case.integer(0, features - 1), test, case.integer(-4, 4) / 2, takes_nan, *sides


def columns(prefix, names, records):
    return {
        f"{prefix}_{name}": list(column)
        for name, column in zip(names.split(), zip(*records, strict=True), strict=True)
    }


def trees_by_ids(case, features, prefix, targets_of_leaf, lowest_weight=-2):
    nodes, votes = [], []

    def add(tree, node, ids):
        own, place = next(ids), len(nodes)
        nodes.append((tree, own, 0, "LEAF", 0.0, 0, 0, 0))
        if node:
            nodes[place] = (tree, own, *node[:4], *[add(tree, side, ids) for side in node[4:]])
        else:
            votes.extend((tree, own, i, case.real(lowest_weight, 1)) for i in targets_of_leaf())
        return own

    for tree in range(case.integer(1, 4)):
        add(tree, grow(case, features, TESTS), itertools.count())
    names = "treeids nodeids featureids modes values missing_value_tracks_true"
    return columns("nodes", f"{names} falsenodeids truenodeids", nodes) | columns(
        prefix, "treeids nodeids ids weights", votes
    )


@ml_generator("TreeEnsembleRegressor", weight=2)
def tree_regressor(case):
    features, width = case.size(empty=False), case.integer(1, 3)

    base_values = case.maybe(reals(case, width), 0.5)

    def targets():
        # ONNX Runtime drops the base value of a target without a vote.
        count = width if base_values else case.integer(1, width)
        return sorted(case.random.sample(range(width), count))

    case.node(
        rows(case, case.pick(np.float32, np.float64), features),
        n_targets=width,
        aggregate_function=case.pick(None, "SUM", "AVERAGE", "MIN", "MAX"),
        base_values=base_values,
        post_transform=transform(case, width),
        **trees_by_ids(case, features, "target", targets),
    )


@ml_generator("TreeEnsembleClassifier", weight=2)
def tree_classifier(case):
    features, classes = case.size(empty=False), case.integer(3, 5)
    case.node(
        rows(case, case.type("T1"), features, special=False),
        base_values=case.maybe(reals(case, classes)),
        post_transform=transform(case, classes),
        outputs=2,
        **trees_by_ids(case, features, "class", lambda: range(classes)),
        **labels(case, classes, "classlabels_int64s"),
    )


@ml_generator("TreeEnsembleClassifier", weight=2)
def binary_tree_classifier(case):
    """One score for two classes: a margin, as from boosting, or a forest's probability."""
    features, is_margin = case.size(empty=False), case.chance()
    trees = trees_by_ids(case, features, "class", lambda: [0], -1 if is_margin else 0)
    if is_margin:
        trees["class_weights"][0] = -0.5
    case.node(
        rows(case, np.float32, features),
        base_values=case.maybe(reals(case, 1)) if is_margin else None,
        post_transform=case.pick("NONE", "LOGISTIC") if is_margin else "NONE",
        outputs=2,
        **trees,
        **labels(case, 2, "classlabels_int64s"),
    )


def predict(trees, leaves, row, width, aggregate, post_transform):
    """TreeEnsemble by its specification, for trees whose leaves are positions in `leaves`."""
    votes = [[] for _ in range(width)]
    for node in trees:
        while isinstance(node, tuple):
            feature, test, operand, takes_nan, *sides = node
            value = row[feature]
            node = sides[takes_nan if np.isnan(value) else int(COMPARISONS[test](value, operand))]
        target, weight = leaves[node]
        votes[target].append(weight)
    combine = [lambda own: sum(own) / len(trees), sum, min, max][aggregate]
    scores = np.array([combine(own) if own else 0 for own in votes], float)
    if post_transform == "NONE":
        return scores
    if post_transform == "LOGISTIC":
        return 1 / (1 + np.exp(-scores))
    powers = np.exp(scores) * ((scores != 0) | (post_transform == "SOFTMAX"))
    return powers / (powers.sum() or 1)


@ml_generator("TreeEnsemble", weight=2)
def tree_ensemble(case):
    """ONNX Runtime swaps SOFTMAX with LOGISTIC here, and truncates a value before it looks for it
    in a set. onnx.reference has no transforms, and is wrong for several targets."""
    dtype, features, width = case.type("T"), case.size(empty=False), case.integer(1, 3)
    nodes, leaves, members = [], [], []

    def add(node):
        """The node for `predict`, then its position and whether it is a leaf."""
        if not node:
            leaves.append((case.integer(0, width - 1), float(dtype.type(case.real(-2, 2)))))
            return len(leaves) - 1, len(leaves) - 1, 1
        feature, test, threshold, _, *sides = node
        takes_nan, operand, place = case.integer(0, 1), threshold, len(nodes)
        if COMPARISONS[test] is np.isin:
            operand = distinct(case, dtype, 3)
            members.extend([*operand, np.nan])
        nodes.append(None)
        (false, *false_link), (true, *true_link) = map(add, sides)
        nodes[place] = (feature, test, threshold, takes_nan, *false_link, *true_link)
        return (feature, test, operand, takes_nan, false, true), place, 0

    grown = [grow(case, features, range(len(COMPARISONS))) for _ in range(case.integer(1, 4))]
    trees, roots, _ = zip(*map(add, grown), strict=True)
    names = "featureids modes splits missing_value_tracks_true"
    lists = columns("nodes", f"{names} falsenodeids falseleafs truenodeids trueleafs", nodes)
    lists |= columns("leaf", "targetids weights", leaves)
    for name, kind in [("nodes_modes", np.uint8), ("nodes_splits", dtype), ("leaf_weights", dtype)]:
        lists[name] = np.array(lists[name], kind)
    x, aggregate, kind = rows(case, dtype, features), case.integer(0, 3), case.pick(*TRANSFORMS)
    case.node(
        x,
        tree_roots=roots,
        n_targets=width,
        aggregate_function=aggregate,
        post_transform=TRANSFORMS.index(kind),
        membership_values=np.array(members, dtype) if members else None,
        **lists,
    )
    scores = [predict(trees, leaves, row, width, aggregate, kind) for row in x.array]
    case.expect(np.array(scores, dtype))
