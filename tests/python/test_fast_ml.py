"""Forests, linear models and support vector machines on blocks of rows and on several threads."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from oracle import assert_close, assert_same, reference_session

ORDERED = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT"]


def ml_model(op, features, outputs=1, **attributes):
    names = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, ["x"], names, domain="ai.onnx.ml", **attributes)
    port = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, features])
    graph = helper.make_graph([node], op, [port], [onnx.ValueInfoProto(name=n) for n in names])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def forest(rng, trees, depth, features, targets, modes=ORDERED[:1], thresholds=None, stop=0.1):
    """A regressor whose branches end early with the chance `stop`."""
    nodes, votes = [], []
    for tree in range(trees):
        levels = [0]
        for number, level in enumerate(levels):
            if level == depth or (level and rng.random() < stop):
                nodes.append((tree, number, "LEAF", 0, 0.0, 0, 0, 0))
                votes.append((tree, number, tree % targets, rng.standard_normal()))
                continue
            mode, feature = modes[rng.integers(len(modes))], int(rng.integers(features))
            value = rng.standard_normal() if thresholds is None else float(rng.choice(thresholds))
            missing = int(mode == "BRANCH_NEQ" or rng.integers(2))
            nodes.append(
                (tree, number, mode, feature, value, len(levels), len(levels) + 1, missing)
            )
            levels.extend([level + 1] * 2)
    names = ["treeids", "nodeids", "modes", "featureids", "values", "truenodeids", "falsenodeids"]
    names = [f"nodes_{name}" for name in [*names, "missing_value_tracks_true"]]
    names += [f"target_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    columns = [*zip(*nodes, strict=True), *zip(*votes, strict=True)]
    attributes = dict(zip(names, columns, strict=True))
    return ml_model("TreeEnsembleRegressor", features, n_targets=targets, **attributes)


def linear(rng, features, classes):
    return ml_model(
        "LinearClassifier",
        features,
        2,
        coefficients=rng.standard_normal(features * classes),
        intercepts=rng.standard_normal(classes),
        classlabels_ints=range(classes),
        post_transform="SOFTMAX",
    )


def machine(rng, features, per_class, kernel):
    return ml_model(
        "SVMClassifier",
        features,
        2,
        kernel_type=kernel,
        kernel_params=[1 / features, 0.5, 3.0],
        support_vectors=rng.standard_normal(3 * per_class * features),
        coefficients=rng.standard_normal(6 * per_class),
        rho=rng.standard_normal(3),
        vectors_per_class=[per_class] * 3,
        classlabels_ints=range(3),
    )


def check_rows(model, x):
    """Against ONNX Runtime; and neither the threads nor the other rows change a result."""
    alone, team = (tenon.InferenceSession(model, threads=threads) for threads in (1, 3))
    whole = alone.run(None, {"x": x})
    assert_close(whole, reference_session(model).run(None, {"x": x}))
    for rows in (0, 1, 7, 8, 21, len(x)):
        assert_close(team.run(None, {"x": x[:rows]}), [part[:rows] for part in whole], bound=0)


@pytest.mark.parametrize(("trees", "depth"), [(1, 9), (13, 5), (700, 2)])
def test_forests_at_the_edges_of_their_tests(trees, depth):
    rng = np.random.default_rng(trees)
    edges = np.array([-np.inf, -1, -1e-45, -0.0, 0, 1e-45, 1, 1 + 2**-23, np.inf], np.float32)
    model = forest(rng, trees, depth, 5, 3, [*ORDERED, "BRANCH_EQ", "BRANCH_NEQ"], edges)
    check_rows(model, rng.choice([*edges, np.nan], (300, 5)).astype(np.float32))


@pytest.mark.parametrize(("features", "classes"), [(1, 3), (70, 10), (300, 101)])
def test_linear_models(features, classes):
    rng = np.random.default_rng(classes)
    check_rows(linear(rng, features, classes), rng.standard_normal((300, features), np.float32))


@pytest.mark.parametrize("kernel", ["LINEAR", "POLY", "RBF", "SIGMOID"])
def test_support_vector_machines(kernel):
    rng = np.random.default_rng(0)
    check_rows(machine(rng, 90, 201, kernel), rng.standard_normal((150, 90), np.float32))


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Normalizer", {"norm": "L2"}),
        ("Scaler", {"offset": np.arange(37.0), "scale": np.arange(37.0) - 5}),
    ],
)
def test_rescaling_many_rows(op, attributes):
    x = np.random.default_rng(0).standard_normal((300, 37), np.float32)
    check_rows(ml_model(op, 37, **attributes), x)


@pytest.mark.parametrize(
    "labels", [{"classlabels_int64s": [7, -2, 3]}, {"classlabels_strings": ["b", "é", ""]}]
)
def test_maps_come_in_the_order_of_their_keys(labels):
    model = ml_model("ZipMap", 3, **labels)
    feeds = {"x": np.arange(12, dtype=np.float32).reshape(4, 3)}
    found = tenon.InferenceSession(model).run(None, feeds)
    assert_same(found, reference_session(model).run(None, feeds))


@pytest.mark.parametrize("keys", [[3, -1, 0, 5], [-(2**63), 2**63 - 1, 4], [2**63 - 1]])
def test_integer_keys_close_together_and_far_apart(keys):
    node = helper.make_node(
        "LabelEncoder",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        keys_int64s=keys,
        values_floats=np.arange(len(keys), dtype=float),
        default_float=-1.0,
    )
    port = helper.make_tensor_value_info("x", onnx.TensorProto.INT64, [None])
    graph = helper.make_graph([node], "g", [port], [onnx.ValueInfoProto(name="y")])
    opsets = [helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()
    x = [*range(-3, 8), -(2**63), 2**63 - 1]
    (found,) = tenon.InferenceSession(model).run(None, {"x": np.array(x)})
    assert found.tolist() == [keys.index(key) if key in keys else -1 for key in x]
