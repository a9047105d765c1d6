"""`optimize`: its rewrites, what it must leave alone, its repairs and its two fronts."""

import math

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import command_line
import tenon
from optimizing import compare_runs, operators, optimized
from oracle import assert_close, passes_checker, reference_session


def build(text, opset=17, ir_version=10, rest="", **weights):
    """A weight that is given as a tuple is noise of that shape."""
    header = f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "mine" : 1]>'
    model = onnx.parser.parse_model(header + text + rest)
    numbers = np.random.default_rng(0)
    for name, given in weights.items():
        array = numbers.uniform(0.5, 1.5, given).astype("f") if isinstance(given, tuple) else given
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def samples(model, *sizes):
    numbers = np.random.default_rng(1)
    weights = {weight.name for weight in model.graph.initializer}
    for size in sizes or (1, 3):
        yield {
            port.name: numbers.standard_normal(
                [dim.dim_value or size for dim in port.type.tensor_type.shape.dim]
            ).astype(helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type))
            for port in model.graph.input
            if port.name not in weights
        }


def simplified(model, **options):
    """The operators that remain, once ONNX Runtime has found the same results."""
    assert passes_checker(model)
    result, report = optimized(model, **options)
    assert report.check.verdict == "matched"
    assert compare_runs(model, result, samples(model)) == 2
    return operators(result)


IMAGE = "g (float[n,2,6,6] x) => (float[n,?,?,?] y)"
ROWS = "g (float[n,4] x) => (float[n,?] y)"
NORM = {"s": (2,), "b": (2,), "m": (2,), "v": (2,)}
KERNEL = {"w": (2, 2, 3, 3)}
PADS = np.array([0, 0, 1, 1, 0, 0, 1, 1])

LAYER_NORM = """{
    mean = ReduceMean <axes = [-1]> (x)  d = Sub(x, mean)  q = Mul(d, d)
    var = ReduceMean <axes = [-1]> (q)  eps = Constant <value = float {1e-5}> ()
    p = Add(var, eps)  r = Sqrt(p)  z = Div(d, r)  t = Mul(z, s)  y = Add(t, b) }"""


@pytest.mark.parametrize(
    ("text", "weights", "remaining"),
    [
        pytest.param(
            IMAGE + "{ c = Conv(x, w)  y = BatchNormalization(c, s, b, m, v) }",
            KERNEL | NORM,
            {"Conv": 1},
            id="batch norm into Conv",
        ),
        pytest.param(
            IMAGE
            + "{ c = ConvTranspose <group = 2> (x, w)  y = BatchNormalization(c, s, b, m, v) }",
            {"w": (2, 1, 3, 3)} | NORM,
            {"ConvTranspose": 1},
            id="batch norm into a grouped ConvTranspose",
        ),
        pytest.param(
            ROWS + "{ p = MatMul(x, w)  a = Add(k, p)  y = BatchNormalization(a, s, b, m, v) }",
            {"w": (4, 2), "k": (2,)} | NORM,
            {"Gemm": 1},
            id="MatMul, Add and batch norm",
        ),
        pytest.param(
            ROWS + "{ p = MatMul(x, w)  a = Add(k, p)  t = Mul(a, s)  y = Add(t, a) }",
            {"w": (4, 2), "k": (2,), "s": (2,)},
            {"Gemm": 1, "Mul": 1, "Add": 1},
            id="a sum with a second reader survives",
        ),
        pytest.param(
            IMAGE + "{ p = Pad(x, pads)  a = Conv(p, w)  b = Conv(p, k)  y = Add(a, b) }",
            KERNEL | {"k": (2, 2, 3, 3), "pads": PADS},
            {"Conv": 2, "Add": 1},
            id="one Pad into two Convs",
        ),
        pytest.param(
            IMAGE + "{ a = Abs(x)  b = Neg(a)  p = Pad(b, pads)"
            "  y = MaxPool <kernel_shape = [2, 2]> (p) }",
            {"pads": PADS},
            {"Abs": 1, "Neg": 1, "Pad": 1, "MaxPool": 1},
            id="no Pad into MaxPool",
        ),
        pytest.param(
            IMAGE + "{ a = Conv(x, w)  b = Mul(a, s)  c = Conv <pads = [1, 1, 1, 1]> (b, w)"
            "  y = Relu(c) }",
            {"w": (2, 2, 3, 3), "s": (2, 1, 1)},
            {"Conv": 2, "Mul": 1, "Relu": 1},
            id="no copy of a shared weight",
        ),
        pytest.param(
            ROWS + "{ u = Unsqueeze(k, axes)  y = Add(x, u) }",
            {"k": (4,), "axes": np.array([0])},
            {"Add": 1},
            id="a constant Unsqueeze",
        ),
        pytest.param(
            ROWS + "{ a = MatMul(x, w)  b = MatMul(x, k)  y = Sub(a, b) }",
            {"w": np.eye(4, 99, dtype="f"), "k": np.eye(4, 99, dtype="f")},
            {"MatMul": 1, "Sub": 1},
            id="duplicate weights and nodes",
        ),
        pytest.param(
            ROWS + "{ a = MatMul(x, w)  b = MatMul(x, k)  y = Sub(a, b) }",
            {"w": np.zeros((4, 99), "f"), "k": np.eye(4, 99, 60, dtype="f")},
            {"MatMul": 2, "Sub": 1},
            id="weights that differ in few places",
        ),
        pytest.param(
            ROWS + "{ a = Add(x, big)  y = Sub(a, big) }",
            {"big": np.float32(12582912)},
            {"Add": 1, "Sub": 1},
            id="rounding by a large number",
        ),
        pytest.param(
            ROWS + "{ c = Cast <to = 1> (w)  t = Transpose(c)  y = MatMul(x, t) }",
            {"w": np.ones((2, 4), np.float16)},
            {"Cast": 1, "Transpose": 1, "MatMul": 1},
            id="a narrow weight stays narrow",
        ),
        pytest.param(
            ROWS + "{ q = QuantizeLinear(w, s)  d = DequantizeLinear(q, s)  t = Transpose(d)"
            "  y = MatMul(x, t) }",
            {"w": (2, 4), "s": np.float32(0.1)},
            {"QuantizeLinear": 1, "DequantizeLinear": 1, "Transpose": 1, "MatMul": 1},
            id="Q and DQ stay",
        ),
        pytest.param(
            ROWS + "{ z = Expand(k, size)  t = ReduceSum <keepdims = 0> (z)  y = Add(x, t) }",
            {"k": np.float32(0.5), "size": np.array([64, 64])},
            {"Add": 1},
            id="a small result of a large one",
        ),
        pytest.param(
            IMAGE + "{ s = Shape <end = 1> (x)  t = Concat <axis = 0> (s, k)  y = Reshape(x, t) }",
            {"k": np.array([2, 4, 9])},
            {"Reshape": 1},
            id="a computed target",
        ),
        pytest.param(
            ROWS
            + """{ r = Shape <start = 1> (x)  c = Equal(r, four)  y = If (c) <
                then_branch = a () => (float[n,4] t) { t = Relu(x) },
                else_branch = b () => (float[n,4] e) { e = Neg(x) }> }""",
            {"four": np.array([4])},
            {"Relu": 1},
            id="a constant branch",
        ),
        pytest.param(
            ROWS
            + """{ y = Loop (trips, "", x) <body = b (int64 i, bool c, float[n,4] s)
                => (bool d, float[n,4] t) {
                    d = Identity(c)  two = Add(k, k)  u = Mul(s, two)  t = Identity(u) }> }""",
            {"trips": np.array(3), "k": (4,)},
            {"Loop": 1, "Identity": 1, "Mul": 1},
            id="inside a loop",
        ),
        pytest.param(
            ROWS + LAYER_NORM, {"s": (4,), "b": (4,)}, {"LayerNormalization": 1}, id="layer norm"
        ),
    ],
)
def test_rewrite(text, weights, remaining):
    assert simplified(build(text, **weights)) == remaining


def test_a_fusion_needs_its_opset():
    model = build(ROWS + LAYER_NORM, opset=16, s=(4,), b=(4,))
    assert "LayerNormalization" not in simplified(model)


def test_equal_names_prove_nothing():
    model = build(
        """g (float[n,m] x, float[n,m] like) => (float[?,?] y) {
            s = Shape(like)  y = Reshape(x, s) }"""
    )
    feeds = {"x": np.arange(6, dtype="f").reshape(2, 3), "like": np.ones((3, 2), "f")}
    assert compare_runs(model, optimized(model)[0], [feeds])


def test_growth_is_limited_unless_asked_for():
    model = build(
        """g (float[2,64] x) => (float[66,64] y) {
            z = ConstantOfShape <value = float[1] {2}> (size)  y = Concat <axis = 0> (x, z) }""",
        size=np.array([64, 64]),
    )
    assert "ConstantOfShape" in simplified(model)
    assert "ConstantOfShape" in simplified(model, max_growth=0)
    assert simplified(model, max_growth=math.inf) == {"Concat": 1}


def test_a_filled_operand_adds_no_megabyte():
    model = build(
        """g (float[512,512] x) => (float[512,512] y) {
            z = ConstantOfShape <value = float[1] {2}> (size)  y = Add(x, z) }""",
        size=np.array([512, 512]),
    )
    assert simplified(model) == {"Add": 1}


def test_random_nodes_are_neither_merged_nor_folded():
    model = build(
        """g () => (float[4] y) {
            a = RandomNormal <shape = [4]> ()  b = RandomNormal <shape = [4]> ()  y = Sub(a, b) }"""
    )
    assert operators(optimized(model)[0]) == {"RandomNormal": 2, "Sub": 1}


def test_float16_weights_do_not_overflow():
    model = build(
        "g (float16[1,1,2] x) => (float16[1,1,2] y) { c = Conv(x, w)  y = Mul(c, s) }",
        w=np.full((1, 1, 1), 1000, np.float16),
        s=np.float16(100),
    )
    assert operators(optimized(model)[0]) == {"Conv": 1, "Mul": 1}


def test_what_it_does_not_know_survives():
    model = build(
        ROWS
        + """<float[7,4] a> {
            i = Identity(x)  a = mine.Odd <k = 3> (i)  b = mine.Odd <k = 3> (i)
            s = Shape(a)  r = Reshape(b, s)  y = mine.Twice(r) }""",
        rest='<domain: "mine", opset_import: ["" : 17]> Twice (p) => (q) { q = Add(p, p) }',
    )
    helper.set_model_props(model, {"labels": "a,b"})
    model.doc_string = model.graph.node[1].doc_string = "words"
    result, report = optimized(model)
    assert operators(result) == {"Odd": 2, "Shape": 1, "Reshape": 1, "Twice": 1}
    assert (result.functions, result.metadata_props) == (model.functions, model.metadata_props)
    assert result.doc_string == result.graph.node[0].doc_string == "words"
    assert result.graph.value_info == model.graph.value_info
    assert report.check.verdict == "impossible"
    with pytest.warns(UserWarning, match="could not be checked"):
        tenon.optimize(model)


def test_a_node_that_cannot_be_computed_stays():
    model = build(ROWS + "{ k = Gather(w, i)  y = Add(x, k) }", w=(2, 100, 4), i=np.array([5]))
    assert operators(optimized(model, max_growth=math.inf)[0]) == {"Gather": 1, "Add": 1}


def assert_repaired(broken, sound, repairs):
    result, report = optimized(broken)
    assert (report.repairs, report.check.verdict) == (repairs, "matched")
    onnx.checker.check_model(result, full_check=True)
    assert compare_runs(sound, result, samples(sound)) == 2


def test_unsorted_nodes_and_stale_declarations_are_repaired():
    assert_repaired(
        build(
            "g (float[n,4] x) => (float[n,5] y) <int64[n,4] a, float gone> {y = Neg(a) a = Exp(x)}"
        ),
        build(ROWS + "{ a = Exp(x)  y = Neg(a) }"),
        {"unsorted_nodes": 1, "stale_value_info": 2, "stale_output": 1},
    )


def test_weights_leave_the_inputs():
    model = build("g (float[n,4] x, float[4] w) => (float[n,4] y) { y = Add(x, w) }", 8, 3, w=(4,))
    assert_repaired(model, model, {"weight_as_input": 1, "ir_version": 1})


@pytest.mark.parametrize(
    ("broken", "sound", "repair"),
    [
        (
            "y = BatchNormalization <spatial = 0> (x, s, b, m, v)",
            "y = BatchNormalization(x, s, b, m, v)",
            "batch_norm_spatial",
        ),
        ("y = PRelu(x, s)", "t = Unsqueeze <axes = [1, 2]> (s)  y = PRelu(x, t)", "prelu_slope"),
        (
            "t = Gemm <transB = 1> (x, w, b)  y = Unsqueeze <axes = [2, 3]> (t)",
            "f = Flatten(x)  t = Gemm <transB = 1> (f, w, b)  y = Unsqueeze <axes = [2, 3]> (t)",
            "gemm_rank",
        ),
    ],
)
def test_the_quirks_of_mxnet_are_repaired(broken, sound, repair):
    models = [build(f"{IMAGE} {{ {text} }}", 8, w=(2, 72), **NORM) for text in (broken, sound)]
    assert_repaired(*models, {repair: 1})


def test_a_slope_along_the_last_axis_is_no_quirk():
    model = build("g (float[n,2,2] x) => (float[n,2,2] y) { y = PRelu(x, s) }", s=(2,))
    assert simplified(model) == {"PRelu": 1}


@pytest.mark.parametrize(
    ("nodes", "message"), [("a = Neg(y)  y = Neg(a)", "cycle"), ("y = Neg(z)", "nothing defines")]
)
def test_what_is_beyond_repair_is_refused(nodes, message):
    with pytest.raises(tenon.ModelError, match=message):
        tenon.optimize(build(f"{ROWS} {{ {nodes} }}"))


CONV_AND_NORM = IMAGE + "{ c = Conv(x, w)  y = BatchNormalization(c, s, b, m, v) }"


def test_the_command_reports_and_may_overwrite_its_input(tmp_path):
    model, path = build(CONV_AND_NORM, **KERNEL, **NORM), tmp_path / "model.onnx"
    onnx.save(model, path)
    text = command_line.tenon("optimize", path, "-o", tmp_path / "b.onnx", "--no-check").stdout
    assert ["BatchNormalization", "1", "0", "-1"] in [line.split() for line in text.splitlines()]
    assert "Check: skipped." in text
    (report,) = command_line.reports("optimize", path, "-o", path)
    assert report["nodes"] == {"before": 2, "after": 1}
    assert report["bytes"] == {"before": model.ByteSize(), "after": path.stat().st_size}
    assert report["check"]["verdict"] == "matched"
    assert compare_runs(model, onnx.load(path), samples(model))


def test_the_command_refuses_bad_usage(tmp_path):
    path, output = tmp_path / "model.onnx", tmp_path / "out.onnx"
    onnx.save(build(CONV_AND_NORM, **KERNEL, **NORM), path)
    assert "-o" in command_line.failure("optimize", path, code=2)
    for limit in "-1", "much":
        assert "growth" in command_line.failure(
            "optimize", path, "-o", output, f"--max-growth={limit}", code=2
        )
    assert not output.exists()


def test_external_data_stays_external(tmp_path):
    text = IMAGE + "{ c = Conv(x, w)  d = Mul(c, s)  e = Relu(d)  y = Conv(e, k) }"
    model = build(text, w=(64, 2, 3, 3), s=(64, 1, 1), k=(8, 64, 1, 1))
    (feeds,) = samples(model, 2)
    expected = reference_session(model.SerializeToString()).run(None, feeds)
    onnx.save(model, tmp_path / "a.onnx", save_as_external_data=True)
    assert isinstance(tenon.optimize(tmp_path / "a.onnx", tmp_path / "b.onnx"), tenon.Model)
    assert (tmp_path / "b.onnx").stat().st_size < 1024
    assert_close(reference_session(tmp_path / "b.onnx").run(None, feeds), expected)


def test_a_graph_with_thousands_of_live_values():
    count = 1500
    nodes = " ".join(f"a{i} = Mul(x, k{i})" for i in range(count))
    total = ", ".join(f"a{i}" for i in range(count))
    weights = {f"k{i}": (4,) for i in range(count)}
    model = build(f"{ROWS} {{ {nodes} y = Sum({total}) }}", **weights)
    assert simplified(model) == {"Mul": count, "Sum": 1}
    feeds = next(samples(model, 1))
    assert_close(
        tenon.InferenceSession(model.SerializeToString()).run(None, feeds),
        reference_session(model.SerializeToString()).run(None, feeds),
    )
