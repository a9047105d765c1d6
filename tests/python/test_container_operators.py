"""Sequences, strings and ai.onnx.ml, where random valid cases do not reach: shapes, faults, and
what the oracles lack or get wrong."""

import statistics

import numpy as np
import pytest
from onnx import helper, numpy_helper

import tenon
from oracle import parse
from tenon import backend

ROWS = np.array([[0, 1], [2, np.nan]], np.float32)
ITEMS = [ROWS, ROWS[:1]]
# Feature 0 at most 1 leads to a leaf of 10, and otherwise to one of 20.
STUMP = {
    "nodes_treeids": [4, 4, 4],
    "nodes_nodeids": [5, 6, 7],
    "nodes_modes": ["LEAF", "LEAF", "BRANCH_LEQ"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 1.0],
    "nodes_truenodeids": [0, 0, 5],
    "nodes_falsenodeids": [0, 0, 6],
    "target_treeids": [4, 4],
    "target_nodeids": [5, 6],
    "target_ids": [0, 0],
    "target_weights": [10.0, 20.0],
}
NGRAMS = {"mode": "TFIDF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0} | {
    "ngram_counts": [0, 1],
    "ngram_indexes": [0, 1],
    "pool_int64s": [1, 1, 2],
}
MACHINE = {"classlabels_ints": [0, 1], "vectors_per_class": [1, 1], "rho": [0.0]} | {
    "coefficients": [1.0, -1.0],
    "support_vectors": [1.0, 0.0, 0.0, 1.0],
}


def run(op, *inputs, outputs=1, **attributes):
    domain, _, op = op.rpartition(".")
    names = [f"x{i}" for i in range(len(inputs))], [f"y{i}" for i in range(outputs)]
    node = helper.make_node(op, *names, domain=domain and "ai.onnx.ml", **attributes)
    results = backend.run_node(node, inputs)
    return results[0] if outputs == 1 else results


def strings(*words):
    return np.array(words, object)


def test_sizes_pass_through_sequences():
    model = parse("""
        g (float[batch, 6] x, float[batch, 2] y) => (float[?, ?] joined) {
            size = Constant <value_int = 2> ()
            parts = SplitToSequence <axis = 1> (x, size)
            item = SequenceAt(parts, size)
            joined = ConcatFromSequence <axis = 0> (parts)
            more = SequenceInsert(parts, y)
            stacked = ConcatFromSequence <axis = 2, new_axis = 1> (more)
            rows = SplitToSequence <keepdims = 0> (x)
            again = ConcatFromSequence <axis = 1, new_axis = 1> (rows)
        }""")
    shapes = {name: list(value.dims or []) for name, value in tenon.infer_shapes(model).items()}
    assert shapes["item"] == ["batch", 2]
    assert shapes["joined"] == ["3*batch", 2]
    assert shapes["stacked"] == ["batch", 2, 4]
    assert shapes["again"] == [6, "batch"]


def test_a_root_need_not_come_first_and_base_values_need_no_vote():
    found = run("ml.TreeEnsembleRegressor", ROWS, n_targets=2, base_values=[1.0, 2.0], **STUMP)
    assert found.tolist() == [[11, 2], [21, 2]]


def test_many_rows_on_many_threads():
    x = np.random.default_rng(0).uniform(0, 2, (50_001, 1)).astype(np.float32)
    np.testing.assert_array_equal(run("ml.TreeEnsembleRegressor", x, **STUMP), 10 + 10 * (x > 1))


def test_probit_is_exact():
    chances = np.array([[1e-200], [1e-9], [0.02], [0.4], [0.4999], [0.5], [0.9], [1 - 1e-12]])
    expected = [[statistics.NormalDist().inv_cdf(chance)] for [chance] in chances]
    attributes = {"coefficients": [1.0], "post_transform": "PROBIT"}
    np.testing.assert_allclose(run("ml.LinearRegressor", chances, **attributes), expected, 1e-7)
    ends = run("ml.LinearRegressor", np.array([[0.0], [1], [2]]), **attributes)
    np.testing.assert_array_equal(ends, [[-np.inf], [np.inf], [np.nan]])


def test_one_row_of_coefficients_serves_two_classes():
    attributes = {"coefficients": [1.0], "intercepts": [-1.0], "classlabels_strings": ["no", "yes"]}
    labels, scores = run("ml.LinearClassifier", ROWS[:, :1], outputs=2, **attributes)
    assert (labels.tolist(), scores.tolist()) == (["no", "yes"], [[1, -1], [-1, 1]])


def test_a_machine_without_vectors_is_linear():
    attributes = {"coefficients": [1.0, -1.0], "rho": [0.0, 1.0], "classlabels_ints": [3, 4]}
    labels, scores = run("ml.SVMClassifier", ROWS[:, :1], outputs=2, **attributes)
    assert (labels.tolist(), scores.tolist()) == ([4, 3], [[0, 1], [2, -1]])


def test_the_last_of_equal_keys_counts():
    found = run("ml.LabelEncoder", strings("", "b"), keys_strings=["", ""], values_int64s=[1, 2])
    assert found.tolist() == [2, -1]


@pytest.mark.parametrize(
    ("values", "mapping", "form", "expected"),
    [
        ("float", {2: 0.1, 0: -3.0}, 'cast_to = "TO_STRING"', ["-3", "0.1"]),
        ("string", {1: "7"}, 'cast_to = "TO_STRING", map_form = "SPARSE"', ["0", "7", "0"]),
        ("string", {1: "7", -1: "2"}, 'cast_to = "TO_INT64"', [2, 7]),
        ("float", {}, 'map_form = "SPARSE"', [0, 0, 0]),
        ("float", {3: 1.0}, 'map_form = "SPARSE"', "the key 3; expected 0 to 2"),
        ("string", {1: "x"}, 'map_form = "DENSE"', "not a number"),
    ],
)
def test_cast_map(values, mapping, form, expected):
    node = f"y = ai.onnx.ml.CastMap <{form}, max_map = 3> (x)"
    model = parse(f"g (map(int64, {values}) x) => (y) {{ {node} }}", '19, "ai.onnx.ml" : 1')
    session = tenon.InferenceSession(model)
    if isinstance(expected, str):
        with pytest.raises(tenon.InputError, match=expected):
            session.run(None, {"x": mapping})
    else:
        assert session.run(None, {"x": mapping})[0].tolist() == [expected]


def test_case_follows_unicode_and_turkish():
    words = strings("straße \u0131", "Iiİ", "ɐ")
    upper = run("StringNormalizer", words, case_change_action="UPPER")
    assert upper.tolist() == ["STRAßE I", "IIİ", "Ɐ"]
    turkish = run("StringNormalizer", strings("Ii"), case_change_action="LOWER", locale="tr_TR")
    assert turkish.tolist() == ["\u0131i"]


def test_any_white_space_splits():
    parts, counts = run("StringSplit", strings("\ta\n b c \r", " "), maxsplit=1, outputs=2)
    assert (parts.tolist(), counts.tolist()) == ([["a", "b c"], ["", ""]], [2, 0])


def test_patterns_do_not_backtrack():
    words = strings("a" * 200, "a" * 200 + "b", b"\xffb")
    assert run("RegexFullMatch", words, pattern="(a|aa|.*a)*b").tolist() == [False, True, False]
    many = "|".join(f"a?{i}" for i in range(2000))
    assert run("RegexFullMatch", strings("a1999", "a"), pattern=many).tolist() == [True, False]


def test_weights_follow_the_pool_where_the_output_is_wider():
    attributes = NGRAMS | {"ngram_indexes": [3, 0], "weights": [10.0, 0.5]}
    assert run("TfIdfVectorizer", np.array([1, 2, 1]), **attributes).tolist() == [0.5, 0, 0, 20]


def tree_fault(message, **changes):
    return "ml.TreeEnsembleRegressor", [ROWS], STUMP | changes, message


def numbered_tree_fault(message, **changes):
    attributes = {name: [0] for name in ["tree_roots", "nodes_featureids", "leaf_targetids"]}
    for side in ("true", "false"):
        attributes |= {f"nodes_{side}nodeids": [0], f"nodes_{side}leafs": [1]}
    tensors = {
        "nodes_modes": np.uint8([0]),
        "nodes_splits": ROWS[0, :1],
        "leaf_weights": ROWS[0, :1],
    }
    attributes |= tensors | changes
    for name in tensors:
        attributes[name] = numpy_helper.from_array(attributes[name])
    return "ml.TreeEnsemble", [ROWS], attributes, message


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("SequenceAt", [ITEMS, np.int64(2)], {}, "position 2 is out of range"),
        ("SequenceAt", [ITEMS, np.array([0, 1])], {}, "expected one element"),
        ("SequenceErase", [[]], {}, "out of range for a sequence of length 0"),
        ("SequenceInsert", [ITEMS, ROWS, np.int32(-3)], {}, "position -3 is out of range"),
        ("SequenceInsert", [[], np.int64(1)], {}, "inserts int64 into a sequence of float32"),
        ("SplitToSequence", [ROWS, np.int64(0)], {}, "expected 1 or more"),
        ("SplitToSequence", [ROWS, np.array([3, -1])], {}, "the size -1"),
        ("SplitToSequence", [ROWS, np.array([2**63 - 1] * 2 + [4])], {}, "expected 2"),
        ("ConcatFromSequence", [[]], {"axis": 0}, "is empty"),
        ("ConcatFromSequence", [ITEMS], {"axis": 1}, "cannot be joined"),
        ("ConcatFromSequence", [ITEMS], {"axis": 0, "new_axis": 1}, "cannot be joined"),
        ("ConcatFromSequence", [[ROWS, ROWS[0]]], {"axis": 0}, "cannot be joined"),
        ("Optional", [], {}, "neither an input nor"),
        ("RegexFullMatch", [strings("a")], {"pattern": "(a"}, "pattern is not valid"),
        ("RegexFullMatch", [strings("a")], {"pattern": r"(a)\1"}, "back reference"),
        ("StringNormalizer", [strings(b"\xff")], {"case_change_action": "LOWER"}, "not UTF-8"),
        ("StringNormalizer", [strings(["a"], ["b"])], {}, "expected one row"),
        ("TfIdfVectorizer", [strings("a")], NGRAMS, "attributes list int64"),
        ("TfIdfVectorizer", [np.array([1])], NGRAMS | {"ngram_counts": [0, 2]}, "whole 2-grams"),
        ("TfIdfVectorizer", [np.array([1])], NGRAMS | {"ngram_counts": [0, 9]}, "whole 1-grams"),
        ("TfIdfVectorizer", [np.array([1])], NGRAMS | {"ngram_indexes": [0]}, "expected 2"),
        ("TfIdfVectorizer", [np.array([1])], NGRAMS | {"ngram_indexes": [0, -1]}, "value -1"),
        ("ml.ArrayFeatureExtractor", [ROWS, np.array([2])], {}, "index 2 is out of range"),
        ("ml.FeatureVectorizer", [ROWS, ROWS[:1]], {}, "has 1 rows; expected 2"),
        ("ml.Scaler", [ROWS], {"scale": [1.0] * 3}, "has 3 values; expected 2"),
        ("ml.Imputer", [ROWS], {"imputed_value_int64s": [1]}, "imputed values are int64"),
        ("ml.OneHotEncoder", [ROWS], {"cats_int64s": [0, 1, 2], "zeros": 0}, "element 3"),
        ("ml.LabelEncoder", [ROWS], {"keys_strings": ["a"], "values_int64s": [1]}, "keys are"),
        ("ml.LabelEncoder", [ROWS], {"keys_floats": [1.0], "values_int64s": [1, 2]}, "as many"),
        ("ml.ZipMap", [ROWS], {"classlabels_int64s": [1]}, "each of 1 labels"),
        ("ml.LinearRegressor", [ROWS], {"coefficients": [1.0]}, "expected 1 features"),
        ("ml.LinearRegressor", [ROWS], {"coefficients": [1.0], "targets": 2}, "make 2 rows"),
        ("ml.SVMClassifier", [ROWS], MACHINE | {"vectors_per_class": [3, -1]}, "'coefficients'"),
        ("ml.SVMClassifier", [ROWS], MACHINE | {"prob_a": [1.0]}, "'prob_b' has 0 values"),
        tree_fault("has a cycle", nodes_truenodeids=[0, 0, 7]),
        tree_fault("node 9 of tree 4, which does not exist", nodes_falsenodeids=[0, 0, 9]),
        tree_fault("node 5 of tree 0, which does not exist", target_treeids=[0, 4]),
        tree_fault("two nodes with the id 5", nodes_nodeids=[5, 5, 7]),
        tree_fault("at least 3 features", nodes_featureids=[0, 0, 2]),
        tree_fault("has the value -1", nodes_featureids=[0, 0, -1]),
        tree_fault("its leaves need 3", target_ids=[0, 2], n_targets=2),
        tree_fault("'nodes_values' has 1 values", nodes_values=[1.0]),
        tree_fault("unknown mode 'BRANCH'", nodes_modes=["LEAF", "LEAF", "BRANCH"]),
        numbered_tree_fault("has a cycle", nodes_trueleafs=[0]),
        numbered_tree_fault("'nodes_truenodeids' has the value 1", nodes_truenodeids=[1]),
        numbered_tree_fault("'tree_roots' has the value 1", tree_roots=[1]),
        numbered_tree_fault("'nodes_modes' has the value 7", nodes_modes=np.uint8([7])),
        numbered_tree_fault("no set for node 0", nodes_modes=np.uint8([6])),
    ],
)
def test_faults(op, inputs, attributes, message):
    with pytest.raises((tenon.ModelError, tenon.InputError), match=message):
        run(op, *inputs, outputs=1 + op.endswith("Classifier"), **attributes)
