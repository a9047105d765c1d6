"""`stat`, against NumPy."""

from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon as library
from command_line import failure, reports, tenon
from listed_models import control_flow_model, model_of, read_csv, saved, sparse_tensor

TENSOR_COLUMNS = ["size", "shape", "dtype", "min", "max", "mean", "median", "n_distinct"]
HISTOGRAM_COLUMNS = [f"hist_y_{i}" for i in range(20)] + [f"hist_x_{i}" for i in range(21)]
TREE_COLUMNS = ["kind", "n_trees", "n_outputs", "max_featureid", "n_features", "n_rules", "rules"]


def statistics_of(array):
    (row,) = library.stat(model_of([], weights={"w": array}))
    return row


def assert_describes(row, array):
    assert (row.shape, row.size, row.dtype) == (array.shape, array.size, array.dtype.name)
    wide = array.astype(np.float64)
    assert (row.min, row.max, row.median) == (wide.min(), wide.max(), np.median(wide))
    assert abs(row.mean - wide.mean()) <= 1e-14 * np.abs(wide).max()
    is_narrow_float = "float" in array.dtype.name and array.itemsize < 8
    assert row.n_distinct == np.unique(array if array.dtype.kind in "iu" else wide).size
    counts, edges = np.histogram(array.astype(np.float32) if is_narrow_float else wide, 20)
    assert (row.hist_y, row.hist_x) == (tuple(counts), tuple(edges))


INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
NARROW = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fnuz, ml_dtypes.int4, ml_dtypes.float4_e2m1fn]


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, bool, *INTEGERS, *NARROW])
def test_statistics_are_numpys(dtype):
    rng = np.random.default_rng(0)
    for shape in [(10,), (11,), (30, 41), (2, 3, 700)]:
        if dtype in INTEGERS:
            array = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
        else:
            array = (rng.standard_normal(shape) * rng.integers(0, 3, shape)).astype(dtype)
        assert_describes(statistics_of(array), array)
    assert_describes(statistics_of(np.ones(12, dtype)), np.ones(12, dtype))


@pytest.mark.parametrize("values", [[-3, -1], [-1, 0, 2], [4, 5], []])
def test_a_sparse_tensor_counts_with_its_zeros(values):
    values, positions = np.array(values, np.float32), np.arange(len(values))
    for length in (4, 50):
        sparse = sparse_tensor("s", values, positions, [length])
        (row,) = library.stat(model_of([], sparse_initializer=[sparse]))
        assert row.sparse
        assert_describes(row, np.pad(values, (0, length - len(values))))


def test_awkward_tensors():
    masked = statistics_of(np.array([-np.inf, 1, 2, 3], np.float32))
    assert (masked.min, masked.mean, masked.median) == (-np.inf, -np.inf, 1.5)
    assert masked.hist_y == tuple(np.histogram([1, 2, 3], 20)[0])
    spoiled = statistics_of(np.array([np.nan, -np.nan, 1]))
    assert np.isnan([spoiled.min, spoiled.max, spoiled.mean, spoiled.median]).all()
    assert spoiled.n_distinct == 2
    for dtype in (np.float32, np.float64):
        extreme = statistics_of(np.array([np.finfo(dtype).min, np.finfo(dtype).max]))
        assert (extreme.mean, extreme.median, np.isfinite(extreme.hist_x).all()) == (0, 0, True)
        assert (extreme.hist_y[0], extreme.hist_y[-1]) == (1, 1)
    empty = statistics_of(np.ones((0, 3), np.float32))
    assert (empty.size, empty.n_distinct, empty.hist_y) == (0, 0, ())
    assert statistics_of(np.array(["a", "", "a"])).n_distinct == 2
    assert statistics_of(np.array([1j, 1, 1j], np.complex64)).n_distinct == 2


def test_constants_are_found_everywhere():
    rows = library.stat(control_flow_model())
    names = ["flow|w", "flow|pick/else_branch|two", "flow|last", "Twice|factor"]
    assert [row.joined_name for row in rows] == names
    assert [row.mean for row in rows] == [6.5, 2.5, 1 / 3, 2]


def old_ensemble():
    return helper.make_node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        nodes_treeids=[0, 0, 0, 4, 4, 4],
        nodes_featureids=[7, 0, 0, 2, 0, 0],
        nodes_modes=["BRANCH_LT", "LEAF", "LEAF", "BRANCH_EQ", "LEAF", "LEAF"],
        class_ids=[0, 1, 2, 0],
        classlabels_strings=["a", "b", "c"],
    )


def test_both_forms_of_tree_ensemble():
    modes = helper.make_tensor("modes", TensorProto.UINT8, [3], [0, 6, 0])
    attributes = {"tree_roots": [0, 2], "nodes_featureids": [1, 1, 3], "leaf_targetids": [0] * 5}
    new = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        "new",
        None,
        "ai.onnx.ml",
        n_targets=1,
        nodes_modes=modes,
        **attributes,
    )
    assert library.stat(model_of([old_ensemble(), new])) == [
        library.TreeStatistics(
            "g|#0", "Classifier", 2, 3, 7, 2, {"BRANCH_LT": 1, "LEAF": 4, "BRANCH_EQ": 1}
        ),
        library.TreeStatistics(
            "g|new", "Regressor", 2, 1, 3, 2, {"BRANCH_LEQ": 2, "BRANCH_MEMBER": 1, "LEAF": 5}
        ),
    ]


def test_a_real_ensemble(test_data):
    model = onnx.load(test_data / "models/onnx/xgboost_classifier.onnx")
    given = {a.name: helper.get_attribute_value(a) for a in model.graph.node[0].attribute}
    (row,) = library.stat(model)
    assert row.n_trees == len(set(given["nodes_treeids"]))
    assert row.hist_rules == Counter(mode.decode() for mode in given["nodes_modes"])


def test_the_file_has_onnx_extendeds_columns(tmp_path):
    array = np.random.default_rng(0).standard_normal(30)
    path = saved(tmp_path, model_of([old_ensemble()], weights={"one": np.float32(2), "w": array}))
    assert tenon("stat", "-i", path, "-o", tmp_path / "table").stdout == ""
    one, many, trees = read_csv(tmp_path / "table")
    rules = [f"hist_rules__{rule}" for rule in ("BRANCH_LT", "LEAF", "BRANCH_EQ")]
    columns = [*TENSOR_COLUMNS, *HISTOGRAM_COLUMNS, *TREE_COLUMNS, *rules]
    assert list(one) == ["index", "joined_name", *columns, "sparse"]
    assert [one[name] for name in TENSOR_COLUMNS] == ["1", "()", "float32", *["2.0"] * 4, "1"]
    assert (many["shape"], many["min"], many["kind"]) == ("(30,)", repr(array.min().item()), "")
    assert [float(many[name]) for name in HISTOGRAM_COLUMNS] == list(np.r_[np.histogram(array, 20)])
    assert (trees["index"], trees["rules"]) == ("2", "BRANCH_EQ,BRANCH_LT,LEAF")
    rows = reports("stat", path)[0]["rows"]
    assert (list(rows[0]), rows[2]["hist_rules__LEAF"]) == (list(one), 4)
    lines = tenon("stat", path, "-o", tmp_path / "table", "-v").stdout.splitlines()
    assert [line.split()[2:] for line in lines[::4]] == [TENSOR_COLUMNS, TREE_COLUMNS]


def test_failures_leave_the_files_alone(tmp_path):
    model = model_of([], weights={"w": np.ones(300)})
    path = saved(tmp_path, model)
    assert "overwrite" in failure("stat", path, "-o", path, code=2)
    assert onnx.load(path) == model
    model.graph.initializer.append(numpy_helper.from_array(np.ones(3), "short"))
    model.graph.initializer[1].dims[0] = 4
    assert "'short'" in failure("stat", saved(tmp_path, model), "-o", tmp_path / "t.csv")
    assert not (tmp_path / "t.csv").exists()
