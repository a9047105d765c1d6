"""Changing a model's opset, judged by onnx.checker and ONNX Runtime."""

import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import opset_sweep
import tenon
from oracle import assert_close, assert_same, passes_checker, reference_session
from random_graphs import RandomGraph


def parse(text, opset, ir_version=10):
    imports = f'"" : {opset}, "local" : 1'
    text = text.replace("<local>", f'<domain: "local", opset_import: [{imports}]>')
    return onnx.parser.parse_model(f"<ir_version: {ir_version}, opset_import: [{imports}]> {text}")


def random_feeds(model, shapes):
    """A size with a name is 3. `shapes` has those of inputs whose rank is not declared."""
    random = np.random.default_rng(0)
    feeds = {}
    for port in model.graph.input:
        tensor = port.type.tensor_type
        shape = shapes.get(port.name, [dim.dim_value or 3 for dim in tensor.shape.dim])
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[port.name] = np.asarray(random.standard_normal(shape) * 2).astype(dtype)
    return feeds


def run(model, feeds, in_onnxruntime=True):
    opener = reference_session if in_onnxruntime else tenon.InferenceSession
    return opener(model.SerializeToString()).run(None, feeds)


def check(model, target, **shapes):
    """ONNX Runtime starts at opset 7, so Tenon runs what is older."""
    converted = tenon.convert(model, opset=target, check=False)
    if not shapes:
        onnx.checker.check_model(converted, full_check=True)
    feeds = random_feeds(model, shapes)
    expected = run(model, feeds, model.opset_import[0].version >= 7)
    assert_close(run(converted, feeds, target >= 7), expected)
    return converted


IMAGE = "(float[N, 4, H, 5] x) => (float[A, B, C, D] y)"
SCALES = "<float[4] s = {1, 1, 2, 1.5}, float[4] t = {1, 1, 0.7, 2}>"
# The source's opset, the targets, and the graph.
GRAPHS = [
    (11, [13, 21], f"{IMAGE} {{ a = Softmax(x) b = LogSoftmax<axis = 2>(a) y = Hardmax(b) }}"),
    (13, [7, 12], f"{IMAGE} {{ a = Softmax<axis = 1>(x) y = LogSoftmax<axis = -2>(a) }}"),
    (9, [7, 10, 11, 19], f'{IMAGE} {SCALES} {{ y = Upsample<mode = "linear">(x, s) }}'),
    (10, [9, 11, 13], f"{IMAGE} {SCALES} {{ a = Resize(x, s) y = Resize(a, t) }}"),
    (13, [9, 10, 11], f"""{IMAGE} {SCALES} {{ a = Resize<mode = "linear">(x, , t) y = Resize(a,
        , s) }}"""),
    (10, [7, 9], f"""{IMAGE} {{ y = MaxPool<kernel_shape = [2, 3], strides = [2, 2],
        ceil_mode = 1>(x) }}"""),
    (9, [11, 18], f"""{IMAGE} {{ a = Clip<min = -1.0>(x) y = Pad<pads = [0, 0, 1, 0, 0, 0,
        0, 2], value = 3.0>(a) }}"""),
    (9, [10, 13, 18], f"""{IMAGE} {{ a, b = Split<axis = 1>(x) c = Slice<starts = [1], ends =
        [3], axes = [3]>(b) y, i = TopK<k = 1>(c) }}"""),
    (14, [9, 10], f"""{IMAGE} <int64 k = {{2}}> {{ a = CumSum(x, k)
        y = CumSum<reverse = 1, exclusive = 1>(a, k) }}"""),
    (18, [9, 13], f"{IMAGE} {{ a, y = Split<axis = 2, num_outputs = 2>(x) }}"),
    (21, [9, 17, 20], f"""{IMAGE} <float[4] s = {{1, 2, 3, 4}}> {{ y =
        GroupNormalization<num_groups = 2>(x, s, s) }}"""),
    (18, [19, 21], f"""{IMAGE} <float[2] s = {{1, 2}}> {{ y = GroupNormalization<num_groups =
        2>(x, s, s) }}"""),
    (6, [7, 14], f"""{IMAGE} <float[4] s = {{1, 2, 3, 4}}> {{ a = Mul<broadcast = 1, axis =
        1>(x, s) y = PRelu(a, s) }}"""),
    (14, [6, 7], """(float[N, 1, 2] x, float[4, 1] z) => (float[N, 4, 2] y) { a = Sub(x,
        z) y = Max(z, a, x) }"""),
    (9, [10, 12], f"""{IMAGE} {{ a = ImageScaler<scale = 2.0, bias = [1.0, 2.0, 3.0,
        4.0]>(x) y = Crop<border = [1, 0, 0, 1]>(a) }}"""),
    (8, [9, 16], """(float[2, 3] s, float[2, 4, 3] x) => (float[2, 3] t, float[2, 4, 3] y) {
        t, y = Scan<num_scan_inputs = 1, directions = [1], body = b (float[3] p, float[3] e) =>
            (float[3] q, float[3] o) { q = Add(p, e) o = Neg(q) }>(, s, x) }"""),
    (16, [8, 9], """(float[3] s, float[3, 4] x) => (float[3] t, float[3, 4] y) {
        t, y = Scan<num_scan_inputs = 1, scan_input_axes = [-1], scan_output_axes = [1],
            scan_output_directions = [1], body = b (float[3] p, float[3] e) =>
            (float[3] q, float[3] o) { q = Add(p, e) o = Softmax(q) }>(s, x) }"""),
    (20, [9, 11], """(bool c, float[2, 3] x) => (float[A, B] y) <int64[1] axes = {1}> {
        y = If<then_branch = t () => (float[2, 1] a) { a = ReduceMean(x, axes) },
               else_branch = e () => (float[2, 3] b) { b = Gelu(x) }>(c) }"""),
]  # fmt: skip


@pytest.mark.parametrize(
    ("opset", "target", "graph"),
    [(opset, target, graph) for opset, targets, graph in GRAPHS for target in targets],
    ids=lambda value: value if isinstance(value, int) else f"{zlib.crc32(value.encode()):x}",
)
def test_changed_meanings(opset, target, graph):
    check(parse(f"g {graph}", opset), target)


@pytest.mark.parametrize("target", [7, 9, 11])
def test_long_integers_keep_every_digit(target):
    model = parse("g (int64[N] x, int64[N] z) => (int64[N] y) { a = Min(x, z) y = Relu(a) }", 14)
    feeds = {"x": np.int64([2**62 + 1, -5, 2**62]), "z": np.int64([2**62, 1, 2**62 + 1])}
    converted = tenon.convert(model, opset=target, check=False)
    assert_close(run(converted, feeds), [np.int64([2**62, 0, 2**62])])


@pytest.mark.parametrize(("opset", "target"), [(12, 13), (12, 21), (13, 11)])
def test_softmax_on_an_unknown_shape(opset, target):
    model = parse("g (float[] x) => (float[] y) { y = Softmax<axis = 1>(x) }", opset)
    check(model, target, x=[2, 3, 4])


def test_an_empty_axis_survives_the_loss_of_allowzero():
    graph = (
        "g (float[2, N, 3] x, int64[2] s) => (float[A, B] y) { y = Reshape<allowzero = 1>(x, s) }"
    )
    converted = tenon.convert(parse(graph, 14), opset=13, check=False)
    (y,) = run(converted, {"x": np.zeros((2, 0, 3), np.float32), "s": np.int64([0, 6])})
    assert y.shape == (0, 6)


FUNCTIONS = """g (float[2, 3, 4] x) => (float[A, B, C] y) {
    a = local.Mean<axes = [1]>(x) y = local.Outer<axis = 0>(a) }
<local> Mean<axes>(x) => (y) { m = ReduceMean<axes: ints = @axes>(x) y = Sub(x, m) }
<local> Outer<axis>(x) => (y) { y = local.Inner<axis: int = @axis>(x) }
<local> Inner<axis>(x) => (y) { y = Softmax<axis: int = @axis>(x) }"""


def test_functions_stay_where_they_can():
    converted = check(parse(FUNCTIONS, 12), 18)
    assert [function.name for function in converted.functions] == ["Mean"]
    assert converted.ir_version == 8
    assert [function.name for function in check(converted, 13).functions] == ["Mean"]


def test_a_function_is_inlined_for_a_type_that_its_body_no_longer_takes():
    graph = "g (int32[5] x) => (int32[5] y) { y = local.F(x) } <local> F(x) => (y) { y = Relu(x) }"
    assert not check(parse(graph, 14), 13).functions


@pytest.mark.parametrize("target", range(7, 27))
def test_the_ir_version_matches(target):
    graph = "g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
    old = check(parse(graph, 21), 7)
    assert [port.name for port in old.graph.input] == ["x", "w"]
    converted = tenon.convert(old, opset=target)
    onnx.checker.check_model(converted, full_check=True)
    assert converted.ir_version == helper.find_min_ir_version_for([helper.make_opsetid("", target)])
    assert len(converted.graph.input) == (2 if target < 9 else 1)


def test_names_stay_and_constants_that_became_attributes_go():
    graph = """g (float[2, 3] x) => (float[2, 1, 3] y) { one = Constant<value_ints = [0]>()
        axes = Sub(one, one) two = Constant<value_ints = [1]>() at = Add(axes, two)
        ["kept"] y = Unsqueeze(x, at) }"""
    assert [node.name for node in check(parse(graph, 13), 11).graph.node] == ["kept"]


def ml_model(node, inputs, outputs, version):
    opsets = [helper.make_opsetid("ai.onnx.ml", version)]
    graph = helper.make_graph([node], "g", inputs, outputs)
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def check_ml(model, targets, feeds):
    expected = run(model, feeds)
    for target in targets:
        model = tenon.convert(model, ml_opset=target, check=False)
        onnx.checker.check_model(model, full_check=True)
        assert_same(run(model, feeds), expected)


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
@pytest.mark.parametrize("labels", [None, [4, 7], ["a", "b", "c"]])
def test_tree_ensembles(labels, transform):
    random = np.random.default_rng(1)
    width = 1 if labels and len(labels) == 2 else 3
    votes = [(tree, leaf, i) for tree in (0, 1) for leaf in (2, 3, 4) for i in range(width)]
    trees, leaves, targets = (list(column) for column in zip(*votes, strict=True))
    kind = "class" if labels else "target"
    attributes = {
        "nodes_treeids": [0] * 5 + [1] * 5,
        "nodes_nodeids": list(range(5)) * 2,
        "nodes_featureids": [0, 1, 0, 0, 0, 1, 0, 0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "BRANCH_GT", "LEAF", "LEAF", "LEAF"] * 2,
        "nodes_values": random.standard_normal(10).tolist(),
        "nodes_truenodeids": [1, 3, 0, 0, 0] * 2,
        "nodes_falsenodeids": [2, 4, 0, 0, 0] * 2,
        f"{kind}_treeids": trees,
        f"{kind}_nodeids": leaves,
        f"{kind}_ids": targets,
        f"{kind}_weights": random.standard_normal(len(votes)).tolist(),
        "base_values": [0.25] * width,
        "post_transform": transform,
    }
    outputs = [helper.make_tensor_value_info("y", 1, ["N", "K"])]
    if labels:
        attributes["classlabels_int64s" if width == 1 else "classlabels_strings"] = labels
        outputs.insert(0, helper.make_tensor_value_info("label", 7 if width == 1 else 8, ["N"]))
    else:
        attributes |= {"n_targets": 3, "aggregate_function": "AVERAGE"}
    op_type = "TreeEnsembleClassifier" if labels else "TreeEnsembleRegressor"
    names = [port.name for port in outputs]
    node = helper.make_node(op_type, ["x"], names, domain="ai.onnx.ml", **attributes)
    model = ml_model(node, [helper.make_tensor_value_info("x", 1, ["N", 2])], outputs, 1)
    if width == 1 and transform == "SOFTMAX":
        with pytest.raises(tenon.UnsupportedError, match="softmax of a single score"):
            tenon.convert(model, ml_opset=5)
    else:
        check_ml(model, [3, 5, 1], {"x": random.standard_normal((50, 2), np.float32)})


def test_label_encoders():
    node = helper.make_node(
        "LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", classes_strings=["a", "b"]
    )
    ports = [
        [helper.make_tensor_value_info(name, kind, [3])] for name, kind in (("x", 8), ("y", 7))
    ]
    check_ml(ml_model(node, *ports, 1), [4, 1], {"x": np.array(["b", "z", "a"], object)})


@pytest.mark.heavy
@pytest.mark.parametrize("target", [1, 3])
def test_the_backend_cases_of_newer_ml_opsets(target):
    chosen = list(opset_sweep.cases(keep=lambda case: "ai_onnx_ml" in case.name))
    refused = []
    for case in chosen:
        try:
            case.judge(tenon.convert(case.model, ml_opset=target, check=False))
        except tenon.UnsupportedError as error:
            refused.append(str(error))
    assert len(chosen) > 5
    assert all("float32" in reason for reason in refused), refused


def check_random_graph(seed):
    graph = RandomGraph(seed)
    model = graph.model()
    expected = run(model, graph.feeds)
    inferred = onnx.shape_inference.infer_shapes(model)
    converted = 0
    for target in (7, 9, 11, 13, 18, 23):
        try:
            result = tenon.convert(inferred, opset=target, check=False)
        except tenon.UnsupportedError:
            assert target < 18
            continue
        if passes_checker(inferred):
            onnx.checker.check_model(result, full_check=True)
        assert_close(run(result, graph.feeds), expected, floor=0.1)
        assert_close(
            run(tenon.convert(result, opset=21, check=False), graph.feeds), expected, floor=0.1
        )
        converted += 1
    return converted


@pytest.mark.parametrize(
    "block", [0, *(pytest.param(i, marks=pytest.mark.full) for i in range(1, 8))]
)
def test_random_graphs(block):
    converted = 0
    for seed in range(block * 50, block * 50 + 50):
        try:
            converted += check_random_graph(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert converted > 250


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("target", "frozen", "most_refused"),
    [
        (11, True, 372),
        *(
            pytest.param(*row, marks=pytest.mark.full)
            for row in [
                (7, True, 579),
                (10, False, 439),
                (13, True, 325),
                (18, True, 272),
                (21, True, 127),
                (29, True, 0),
            ]
        ),
    ],
)
def test_the_backend_cases(target, frozen, most_refused):
    _, refusals, failures = opset_sweep.sweep(opset_sweep.cases(frozen), target)
    assert failures == {}
    assert len(refusals) <= most_refused


@pytest.mark.heavy
def test_the_pytorch_cases_of_an_older_onnx():
    path = os.pathsep.join([str(Path(sys.prefix) / "older-onnx"), os.environ["PYTHONPATH"]])
    command = [sys.executable, opset_sweep.__file__, "--pytorch", "11", "21"]
    lines = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}).splitlines()
    assert [json.loads(line)["right"] for line in lines] == [{"onnxruntime": 117}] * 2
