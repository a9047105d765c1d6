"""What the engine must get right beyond single operators: shapes, segments, folding and fusion."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from conftest import ROOT
from oracle import assert_matches, parse

NUMBERS = np.random.default_rng(0)


def floats(*shape):
    return NUMBERS.standard_normal(shape).astype(np.float32)


def steps_of(model, folder):
    """Each step's kernel and the operators that it covers."""
    (folder / "model.onnx").write_bytes(model)
    result = tenon.bench(folder / "model.onnx", runs=1, warmup=0)
    return sorted((step.kernel, *(node.op_type for node in step.nodes)) for step in result.steps)


def test_shape_arithmetic_follows_each_call():
    model = parse("""g (float[n, m, 6] x) => (float[?, ?] y, int64[1] half)
        <int64[1] one = {1}, int64[1] two = {2}, int64[1] rest = {-1}> {
        shape = Shape(x)
        m = Gather(shape, one)
        half = Div(m, two)
        cut = Slice(x, one, half, one)
        n = Shape<end = 1>(cut)
        target = Concat<axis = 0>(n, rest)
        flat = Reshape(cut, target)
        y = Relu(flat)
    }""")
    sizes = [(n, m) for n in (1, 3) for m in range(4, 16)]
    assert_matches(model, *({"x": floats(n, m, 6)} for n, m in sizes + sizes))


def test_equal_names_do_not_mean_equal_sizes():
    model = parse("""g (float[n] a, float[n] b) => (int64[1] gap) {
        x = Shape(a) y = Shape(b) gap = Sub(x, y)
    }""")
    assert tenon.InferenceSession(model).run(None, {"a": floats(5), "b": floats(2)})[
        0
    ].tolist() == [3]


def test_a_computed_reshape_size_may_come_to_zero_or_minus_one():
    model = parse("""g (float[a, 6] x, float[n] z) => (int64[1] gap)
        <int64[1] two = {2}, int64[1] six = {6}> {
        n = Shape(z)
        size = Sub(n, two)
        target = Concat<axis = 0>(size, six)
        y = Reshape(x, target)
        rows = Shape<end = 1>(y)
        gap = Sub(rows, size)
    }""")
    assert_matches(model, *({"x": floats(3, 6), "z": floats(n)} for n in (1, 2, 5)))


def test_extreme_scales_stay_out_of_the_weights():
    model = parse("""g (float[1, 2] x) => (float[1, 2] y)
        <float[2, 2] w = {1, 2, 3, 4}, float a = {1e-30}, float b = {1e-20}> {
        product = MatMul(x, w) half = Div(product, a) y = Div(half, b)
    }""")
    assert_matches(model, {"x": np.float32([[1e-30, 2e-30]])})


def test_shapes_that_depend_on_data():
    model = parse("""g (float[n] x, int64[2] shape)
        => (float[?] picked, float[?] counted, float[?, ?] shaped)
        <float zero = {0}, float one = {1}, int64[1] first = {0}> {
        positive = Relu(x)
        places = NonZero(positive)
        flat = Squeeze(places, first)
        picked = Gather(positive, flat)
        top = ReduceMax<keepdims = 0>(positive)
        steps = Range(zero, top, one)
        counted = Add(steps, top)
        shaped = Reshape(positive, shape)
    }""")
    samples = [
        {"x": floats(12) * 9, "shape": np.int64(shape)}
        for shape in ([3, 4], [2, -1], [3, 4], [12, 1])
    ]
    assert_matches(model, *samples, {"x": -np.ones(4, np.float32), "shape": np.int64([2, 2])})


def test_outputs_that_are_inputs_constants_or_each_other():
    model = parse("""g (float[2, 3] x)
        => (float[2, 3] x, float[2] c, float[2, 3] y, float[6] flat, float[2, 3] same)
        <float[2] c = {1, 2}, int64[1] six = {6}> {
        y = Neg(x) flat = Reshape(y, six) same = Identity(y)
    }""")
    feeds = {"x": floats(2, 3)}
    session = assert_matches(model, feeds)
    arrays = [*session.run(None, feeds), *session.run(None, feeds), feeds["x"]]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_an_empty_batch_and_an_input_of_unknown_rank():
    model = onnx.load(ROOT / "examples" / "demo" / "fashion.onnx")
    model.graph.input[0].type.tensor_type.ClearField("shape")
    session = assert_matches(model.SerializeToString(), {"image": floats(2, 1, 28, 28)})
    assert session.run(None, {"image": floats(0, 1, 28, 28)})[0].shape == (0, 10)


def test_unsorted_nodes_and_a_long_chain():
    count = 20_000
    nodes = [
        helper.make_node("Neg" if i % 3 else "Identity", [f"v{i}"], [f"v{i + 1}"])
        for i in range(count)
    ]
    ports = [
        helper.make_tensor_value_info(f"v{i}", onnx.TensorProto.FLOAT, [1]) for i in (0, count)
    ]
    model = helper.make_model(helper.make_graph(nodes[::-1], "chain", ports[:1], ports[1:]))
    negations = sum(node.op_type == "Neg" for node in nodes)
    found = tenon.InferenceSession(model.SerializeToString()).run(None, {"v0": np.float32([3])})
    assert found[0].tolist() == [3 * (-1) ** negations]


def test_a_matrix_times_a_vector_written_inside_a_concat():
    model = parse("""g (float[4, 5, 3] x) => (float[4, 10] y) <float[3] v = {1, 2, 3}> {
        t = MatMul(x, v) y = Concat<axis = 1>(t, t)
    }""")
    assert_matches(model, {"x": floats(4, 5, 3)})


def test_a_large_result_from_the_shape_of_a_fused_value():
    model = parse("""g (float[n, n] x) => (float[n, n] y) {
        a = Relu(x) eye = EyeLike(a) b = Neg(a) y = Add(b, eye)
    }""")
    assert_matches(model, {"x": floats(200, 200)}, {"x": floats(2, 2)})


@pytest.mark.parametrize(("scale", "shift"), [("deviation", "mean"), ("unit", "x")])
def test_a_layer_norm_that_is_undone_with_its_own_statistics(scale, shift):
    text = f"""g (float[3, 4] x) => (float[3, 4] y) <float epsilon = {{0.01}}> {{
        mean = ReduceMean<axes = [-1]>(x) centered = Sub(x, mean) squared = Mul(centered, centered)
        variance = ReduceMean<axes = [-1]>(squared) padded = Add(variance, epsilon)
        deviation = Sqrt(padded) unit = Div(centered, deviation)
        scaled = Mul(unit, {scale}) y = Add(scaled, {shift})
    }}"""
    assert_matches(parse(text, 13), {"x": floats(3, 4)})


def test_a_nan_stays_in_its_own_sample():
    session = tenon.InferenceSession(ROOT / "examples" / "demo" / "fashion.onnx")
    images = floats(3, 1, 28, 28)
    clean = session.run(None, {"image": images})[0]
    images[1, 0, 27, 27] = np.nan
    spoiled = session.run(None, {"image": images})[0]
    assert np.isnan(spoiled[1]).all()
    np.testing.assert_array_equal(spoiled[::2], clean[::2])


def test_a_residual_block_is_fused_and_keeps_its_layout(tmp_path):
    model = parse("""g (float[1, 2, 5, 5] x) => (float[1, 5, 5, 4] y)
        <float[2, 2, 1, 1] w = {1, 2, 3, 4}, float[2, 1, 1, 1] d = {5, 6}, float[2] s = {1, 2}> {
        a = Conv(x, w)
        b = BatchNormalization(a, s, s, s, s)
        gate = Sigmoid(b)
        c = Mul(b, gate)
        e = Conv<group = 2>(c, d)
        f = Conv(e, w)
        sum = Add(f, c)
        h = Relu(sum)
        both = Concat<axis = 1>(h, e)
        y = Transpose<perm = [0, 2, 3, 1]>(both)
    }""")
    assert_matches(model, {"x": floats(1, 2, 5, 5)})
    assert steps_of(model, tmp_path) == [
        ("copy", "Conv", "BatchNormalization"),
        ("depthwise", "Conv"),
        ("gemm", "Conv", "Add", "Relu"),
        ("gemm", "Conv", "BatchNormalization", "Sigmoid", "Mul"),
    ]


@pytest.mark.parametrize(
    ("text", "opset"),
    [
        ("y = Softmax<axis = 1>(x)", 11),
        ("y = Slice<starts = [1], ends = [-1], axes = [2]>(x)", 9),
        ("y = Clip<min = -0.5>(x)", 9),
        ("y = Pad<pads = [0, 0, -1, 2, 0, 0, 1, -1], value = 3.0>(x)", 9),
        ("y, rest = Split<axis = 1, split = [1, 3]>(x)", 11),
        ("t = Unsqueeze<axes = [0, 3]>(x) y = Squeeze<axes = [0, 3]>(t)", 9),
        ("y = ReduceSum<axes = [1, -1]>(x)", 11),
        ("y, mask = Dropout<ratio = 0.5>(x)", 10),
        ('y = Upsample<mode = "linear", scales = [1.0, 1.0, 2.0, 1.5]>(x)', 7),
        ("s = Constant<value = float[4] {1, 1, 0.6, 2.5}>() y = Resize(x, s)", 10),
        ("y = MaxPool<kernel_shape = [2, 3], strides = [3, 2], ceil_mode = 1>(x)", 10),
        (
            "y = AveragePool<kernel_shape = [3, 3], strides = [2, 2], "
            "ceil_mode = 1, count_include_pad = 1>(x)",
            11,
        ),
    ],
)
def test_older_opsets(text, opset):
    model = parse(f"g (float[n, 4, h, w] x) => (float[?, ?, ?, ?] y) {{ {text} }}", opset)
    assert_matches(model, {"x": floats(2, 4, 6, 7)}, {"x": floats(1, 4, 9, 4)})


def test_the_schema_table_is_current():
    script = "import generate_schemas as g; assert g.generate() == g.TABLE.read_text()"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "tools", check=True)
