"""Models at the edge of a rewrite's conditions. Each is rewritten unchecked, or refused."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array

import tenon
from oracle import assert_close, parse, reference_session


def assert_kept(model, changed, **feeds):
    assert_close(
        reference_session(changed).run(None, feeds), reference_session(model).run(None, feeds)
    )


@pytest.mark.parametrize(
    "body",
    [
        "p = Add(x, one) q = Add(p, tiny) y = Log(q)",
        "p = Gemm(x, w, one) q = Add(p, tiny) y = Log(q)",
        "p = Add(x, part) q = Add(p, huge) y = Sub(q, huge)",
        "p = Gemm(x, w, part) q = Add(p, huge) y = Sub(q, huge)",
    ],
)
def test_epsilons_and_rounding_terms_stay_apart(body):
    constants = "float one = {1}, float tiny = {1e-8}, float part = {0.4}, float huge = {12582912}"
    head = f"g (float[1, 2] x) => (float[1, 2] y) <{constants}, float[2, 2] w = {{1, 0, 0, 1}}>"
    model = parse(f"{head} {{ {body} }}", 18)
    assert_kept(model, tenon.optimize(model, check=False), x=np.float32([[-1, 0.3]]))


def test_no_reshape_moves_onto_float8():
    text = """g (float[1, 6] x) => (float[1, 6, 1] y) <int64[1] s = {6}, int64[2] u = {0, 2}> {
        a = Cast<to = 17>(x) b = Reshape(a, s) c = Cast<to = 1>(b) y = Unsqueeze(c, u)
    }"""
    model = parse(text, 21)
    assert_kept(model, tenon.optimize(model), x=np.ones((1, 6), np.float32))


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("y = Slice(x, last, before, one, last)", [2, "T"]),
        ("a = Squeeze(x) y = Softmax<axis = 0>(a)", ["N", 4]),
        ("y = EyeLike(x)", ["batch", 4]),
    ],
)
def test_sizes_that_cannot_follow(body, shape):
    constants = "int64[1] last = {-1}, int64[1] before = {-5}, int64[1] one = {1}"
    model = parse(f"g (float[2, 4] x) => (float[2, 4] y) <{constants}> {{ {body} }}", 18)
    with pytest.raises(tenon.Error, match=r"Slice|Squeeze|EyeLike"):
        tenon.convert(model, shape={"x": shape}, check=False)


def test_scales_per_column_are_no_repeated_value():
    ones, scales = ", ".join(["1"] * 100), ", ".join(map(str, range(1, 101)))
    head = f"(float[1, 100] y) <int8[1, 100] q = {{{ones}}}, float[100] s = {{{scales}}}>"
    model = parse(f"g (float[1, 100] x) => {head} {{ w = DequantizeLinear(q, s) y = Mul(x, w) }}")
    with pytest.raises(tenon.Error, match="Mul"):
        tenon.convert(model, shape={"x": [1, 7]}, check=False)


@pytest.mark.parametrize("limit", [0.3, 0.6, 0.25, -1])
def test_a_range_keeps_its_last_element(limit):
    model = parse("g (float a, float b, float c) => (float[?] y) { y = Range(a, b, c) }", 13)
    a, b, c = (np.array(number, np.float32) for number in (0, limit, 0.1))
    assert_kept(model, tenon.convert(model, opset=10, check=False), a=a, b=b, c=c)


@pytest.mark.parametrize(
    ("node", "opset"),
    [
        ('MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1, auto_pad = "VALID">', 9),
        ("Celu<alpha = -2.0>", 11),
        ("Celu<alpha = 2.0>", 11),
    ],
)
def test_unusual_attributes_going_down(node, opset):
    model = parse(f"g (float[1, 1, 5] x) => (float[1, 1, ?] y) {{ y = {node}(x) }}", 12)
    x = np.float32([[[-3, 1, 0, -0.5, 2]]])
    assert_kept(model, tenon.convert(model, opset=opset, check=False), x=x)


def test_a_dilated_pool_gets_no_pad_that_runtimes_refuse():
    options = "kernel_shape = [2], dilations = [3], strides = [4], pads = [1, 1], ceil_mode = 1"
    model = parse(f"g (float[1, 1, n] x) => (float[1, 1, ?] y) {{ y = MaxPool<{options}>(x) }}", 22)
    with pytest.raises(tenon.Error, match="as large as its kernel"):
        tenon.convert(model, opset=21)


def test_a_small_float16_channel_keeps_its_weights():
    small = np.float16([1, 1e-4])
    text = "g (float16[1, 1] x) => (float16[1, 2] y) { p = MatMul(x, w) y = Mul(p, c) }"
    model = onnx.load_from_string(parse(text))
    model.graph.initializer.extend([from_array(small[None], "w"), from_array(small, "c")])
    session = reference_session(tenon.optimize(model).SerializeToString())
    [y] = session.run(None, {"x": np.float16([[60000]])})
    assert y[0, 1] == pytest.approx(6e-4, rel=1e-2)
