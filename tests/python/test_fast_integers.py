"""Products of 8-bit integers, bit for bit against NumPy and ONNX's reference convolution."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

import tenon
from single_nodes import node_model, run_node

TYPES = list(itertools.product([np.uint8, np.int8], repeat=2))


def codes(rng, dtype, shape):
    """Many are at the ends of the range, where a saturating sum would show."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.asarray(np.clip(rng.integers(low - 60, high + 60, shape), low, high), dtype)


def scales(rng, shape):
    """Powers of two make ties."""
    choices = [0.25, 0.03125] if rng.random() < 0.5 else rng.uniform(0.01, 0.2, 9)
    return np.asarray(rng.choice(choices, shape), np.float32)


def run(rng, op, inputs, weights, **attributes):
    """Input number `weights` is a constant half of the time."""
    model = node_model(op, inputs, opset=21, **attributes)
    feeds = {f"x{index}": array for index, array in enumerate(inputs)}
    if rng.random() < 0.5:
        name = model.graph.input.pop(weights).name
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop(name), name))
    session = tenon.InferenceSession(model.SerializeToString(), threads=int(rng.integers(1, 4)))
    return session.run(None, feeds)[0]


def requantize(rng, sums, a_scale, b_scale, dtype):
    """The output's scale and zero point, and the output."""
    real = a_scale.astype(float) * b_scale.astype(float) * sums
    scale = np.asarray(2 ** np.round(np.log2(np.abs(real).mean() / 60 + 1e-3)), np.float32)
    zero = codes(rng, dtype, ())
    limits = np.iinfo(dtype)
    return scale, zero, np.clip(np.rint(real / scale) + zero, limits.min, limits.max).astype(dtype)


MATRICES = [
    ((1, 1), (1, 1)),
    ((7,), (7, 33)),
    ((2, 5, 9), (9,)),
    ((13, 3), (3, 81)),
    ((2, 75, 130), (130, 150)),
    ((3, 1, 8, 6), (2, 6, 17)),
    ((11, 64), (3, 64, 48)),
    ((3, 40000), (40000, 2)),
]


@pytest.mark.parametrize(("a_shape", "b_shape"), MATRICES)
def test_matrix_products(a_shape, b_shape):
    rng = np.random.default_rng(a_shape)
    for (a_type, b_type), by_row, by_column in itertools.product(TYPES, [0, 1], [0, 1]):
        are_matrices = min(len(a_shape), len(b_shape)) > 1
        rows = (*a_shape[:-1], 1) if by_row and are_matrices else ()
        columns = (*b_shape[:-2], 1, b_shape[-1]) if by_column and are_matrices else ()
        a, a_zero = codes(rng, a_type, a_shape), codes(rng, a_type, rows)
        b, b_zero = codes(rng, b_type, b_shape), codes(rng, b_type, columns)
        b_zero *= b_type(rng.random() < 0.7)
        sums = (a.astype(float) - a_zero) @ (b.astype(float) - b_zero)
        found = run(rng, "MatMulInteger", [a, b, a_zero, b_zero], 1)
        np.testing.assert_array_equal(found, sums.astype(np.int64).astype(np.int32), strict=True)
        a_scale, b_scale = scales(rng, rows), scales(rng, columns)
        *output, expected = requantize(rng, sums, a_scale, b_scale, a_type)
        found = run(rng, "QLinearMatMul", [a, a_scale, a_zero, b, b_scale, b_zero, *output], 3)
        np.testing.assert_array_equal(found, expected, strict=True)


CONVOLUTIONS = [
    ((1, 3, 17, 15), (20, 3, 3, 3), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((2, 8, 9, 9), (90, 8, 1, 1), {}),
    ((2, 10, 7, 8), (6, 5, 2, 3), {"group": 2, "dilations": [2, 1], "pads": [1] * 4}),
    ((1, 101, 6, 7), (101, 1, 3, 3), {"group": 101, "pads": [1] * 4}),
    ((2, 4, 30), (4, 1, 5), {"group": 4, "strides": [3], "pads": [4, 0]}),
    ((1, 2, 4, 5, 3), (4, 1, 2, 2, 2), {"group": 2, "pads": [1, 0, 1, 0, 1, 1]}),
]


@pytest.mark.parametrize(("x_shape", "w_shape", "attributes"), CONVOLUTIONS)
def test_convolutions(x_shape, w_shape, attributes):
    rng = np.random.default_rng(x_shape)
    along_filters = (-1,) + (1,) * (len(x_shape) - 2)
    for (x_type, w_type), filters in itertools.product(TYPES, [(), w_shape[:1]]):
        x, x_zero = codes(rng, x_type, x_shape), codes(rng, x_type, ())
        w, w_zero = codes(rng, w_type, w_shape), codes(rng, w_type, filters)
        w_zero *= w_type(rng.random() < 0.7)
        reals = [x.astype(float) - x_zero, w.astype(float) - w_zero.reshape(*along_filters, 1)]
        reference = ReferenceEvaluator(node_model("Conv", reals, opset=21, **attributes))
        sums = reference.run(None, {"x0": reals[0], "x1": reals[1]})[0]
        found = run(rng, "ConvInteger", [x, w, x_zero, w_zero], 1, **attributes)
        np.testing.assert_array_equal(found, sums.astype(np.int32), strict=True)
        bias = rng.integers(-9999, 9999, w_shape[0], np.int32)
        bias[0] = rng.choice([0, 0, -(2**31), 2**31 - 1])
        x_scale, w_scale = scales(rng, ()), scales(rng, filters)
        sums += bias.reshape(along_filters)
        *output, expected = requantize(rng, sums, x_scale, w_scale.reshape(along_filters), x_type)
        inputs = [x, x_scale, x_zero, w, w_scale, w_zero, *output, bias]
        found = run(rng, "QLinearConv", inputs, 3, **attributes)
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("shape", [(16, 16), (17, 31), (300, 47), (15, 64)])
def test_transposing_bytes(shape):
    x = codes(np.random.default_rng(shape), np.uint8, shape)
    np.testing.assert_array_equal(run_node("Transpose", x), x.T)


@pytest.mark.parametrize("scale", [0, -0.5, 1e-44, 1e38, np.inf, np.nan])
@pytest.mark.parametrize("position", [1, 4, 6])
def test_extreme_scales(scale, position):
    rng = np.random.default_rng(position)
    a, b = rng.integers(0, 3, (9, 2), np.uint8), rng.integers(-2, 3, (2, 19), np.int8)
    one = np.ones((), np.float32)
    inputs = [
        a,
        one,
        np.array(0, np.uint8),
        b,
        one,
        np.array(0, np.int8),
        one,
        np.array(7, np.uint8),
    ]
    inputs[position] = np.array(scale, np.float32)
    with np.errstate(all="ignore"):
        real = float(inputs[1]) * float(inputs[4]) * (a.astype(float) @ b) / float(inputs[6])
    expected = np.clip(np.nan_to_num(np.rint(real) + 7, nan=0), 0, 255)
    np.testing.assert_array_equal(run(rng, "QLinearMatMul", inputs, 3), expected)
