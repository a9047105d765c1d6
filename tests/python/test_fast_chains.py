"""Element-wise chains, and the norms that are recognized among them, against ONNX Runtime."""

import numpy as np
import pytest

from oracle import assert_matches, parse
from test_engine import steps_of
from test_fast_layouts import normal


@pytest.mark.parametrize("width", [1, 2, 3, 7, 8, 9])
def test_chains_over_narrow_rows(width):
    model = parse(f"""g (float[n, {2 * width}] x, float[{width}] row, float[n, 1] column)
        => (float[n, ?] y) <float half = {{0.5}}> {{
        left, right = Split<axis = 1, num_outputs = 2>(x)
        scaled = Mul(left, row)
        shifted = Add(scaled, column)
        halved = Mul(shifted, half)
        first = Tanh(halved)
        second = Sub(row, right)
        y = Concat<axis = 1>(first, second)
    }}""")
    rng = np.random.default_rng(0)
    samples = [
        {"x": normal(rng, n, 2 * width), "row": normal(rng, width), "column": normal(rng, n, 1)}
        for n in (1, 9, 100, 1031)
    ]
    assert_matches(model, *samples)


@pytest.mark.parametrize(
    "end",
    [
        "y = Softmax(b)",
        "c = Mul(b, a) y = Softmax(c)",
        "c = Softmax(b) y = Add(c, a)",
        "t = Transpose(a) c = Add(b, t) y = Softmax(c)",
        "t = Transpose(a) c = Softmax(b) y = Add(c, t)",
    ],
)
def test_a_chain_overwrites_only_what_nothing_else_reads(end):
    model = parse(f"""g (float[70, 70] x) => (float[70, 70] y) {{
        a = LogSoftmax(x) b = Sin(a) {end}
    }}""")
    assert_matches(model, {"x": normal(np.random.default_rng(0), 70, 70)})


@pytest.mark.parametrize("size", ["2.0", "1e30"])
@pytest.mark.parametrize("product", ["Mul(x, a)", "Mul(a, x)"])
def test_scales_in_a_row(size, product):
    model = parse(f"""g (float[4, 2] x) => (float[4, 2] y)
        <float[2] a = {{{size}, 0}}, float[2] b = {{1, -3}}, float[2] c = {{{size}, 5}}> {{
        first = {product} second = Add(b, first) third = Mul(second, c) y = Add(third, a)
    }}""")
    assert_matches(model, {"x": normal(np.random.default_rng(0), 4, 2) / np.float32(size)})


def test_links_join_an_instance_norm(tmp_path):
    model = parse("""g (float[2, 3, 5, 7] x) => (float[2, 3, 5, 7] y)
        <float[3] scale = {1, -2, 3}, float[3] shift = {0.5, 0, -1}> {
        normal = InstanceNormalization(x, scale, shift)
        positive = Relu(normal)
        y = Add(positive, x)
    }""")
    assert_matches(model, {"x": normal(np.random.default_rng(0), 2, 3, 5, 7)})
    assert steps_of(model, tmp_path) == [
        ("elementwise", "InstanceNormalization", "Relu", "Add"),
        ("moments", "InstanceNormalization"),
    ]


@pytest.mark.parametrize(
    ("start", "end", "kernel"),
    [
        ("c = Identity(x)", "y = Mul(w, n)", "rms_norm"),
        ("m = ReduceMean(x, last) c = Sub(x, m)", "y = Mul(n, w)", "layer_norm"),
        ("m = ReduceMean(x, last) c = Sub(x, m)", "t = Mul(n, w) y = Add(w, t)", "layer_norm"),
    ],
)
@pytest.mark.parametrize(
    ("division", "is_norm"),
    [
        ("n = Div(c, d)", True),
        ("i = Reciprocal(d) n = Mul(i, c)", True),
        ("i = Div(one, d) n = Mul(c, i)", True),
        ("i = Div(two, d) n = Mul(c, i)", False),
    ],
)
def test_decomposed_norms(tmp_path, start, end, kernel, division, is_norm):
    for square in ["Pow(c, two)", "Mul(c, c)"]:
        model = parse(f"""g (float[5, 3] x) => (float[5, 3] y)
            <int64[1] last = {{-1}}, float one = {{1}}, float two = {{2}}, float tiny = {{0.1}},
             float[3] w = {{1, -2, 3}}> {{
            {start} s = {square} v = ReduceMean(s, last) p = Add(v, tiny) d = Sqrt(p)
            {division} {end}
        }}""")
        assert_matches(model, {"x": normal(np.random.default_rng(0), 5, 3)})
        assert ([step[0] for step in steps_of(model, tmp_path)] == [kernel]) == is_norm


@pytest.mark.parametrize(
    "call",
    [
        *(f"{op}(x)" for op in ["Ceil", "Floor", "Round", "Sign", "Sin", "Cos", "Softsign"]),
        *(f"{op}(x)" for op in ["Softplus", "Mish", "Selu", "Log"]),
        *(f"{op}<alpha = 0.7>(x)" for op in ["Elu", "Celu", "Selu", "ThresholdedRelu"]),
        *(f"{op}(x, half, minus)" for op in ["Sum", "Mean", "Max", "Min"]),
        *(f"Pow({operands})" for operands in ["x, x", "x, half", "half, x", "x, minus"]),
    ],
)
def test_links_are_spelled_as_their_operators(tmp_path, call):
    model = parse(f"""g (float[99] x) => (float[99] y)
        <float half = {{0.5}}, float minus = {{-1}}> {{
        y = {call}
    }}""")
    assert_matches(model, {"x": 2 * normal(np.random.default_rng(0), 99)})
    assert [step[0] for step in steps_of(model, tmp_path)] == ["elementwise"]
