"""Element-wise steps in their operands' own types, against NumPy."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import tenon
from single_nodes import node_model, run_node

INDICES = [np.int32, np.int64]
INTEGERS = [np.uint8, np.int8, np.uint32, np.uint64, *INDICES]
ORDERED = [np.float32, np.float64, np.uint8, np.int8, *INDICES]
SHAPES = [
    [(), (), ()],
    [(37,), (37,), (1,)],
    [(3, 1, 5), (700, 1), (5,)],
    [(1,), (3, 9001), (3, 1)],
    [(5, 1, 131), (5, 9, 131), (9, 1)],
    [(70001,), (70001,), (70001,)],
]


def sample(rng, dtype, shape):
    """Small numbers, so that some are equal, among the type's extremes."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype.kind == "f":
        edges = np.array([np.nan, np.inf, -np.inf, -0.0, 0.1], dtype)
    else:
        edges = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    return np.asarray(rng.choice(np.concatenate([edges, np.arange(-3, 9).astype(dtype)]), shape))


def run_typed(op, inputs, transposed=False, **attributes):
    """With `transposed`, the node's first input is a view that a Transpose turns back."""
    feeds = {f"x{index}": array for index, array in enumerate(inputs)}
    model = node_model(op, inputs, **attributes)
    if transposed:
        feeds["x0"] = inputs[0].T
        model.graph.node[0].input[0] = "view"
        model.graph.node.insert(0, helper.make_node("Transpose", ["x0"], ["view"]))
    return tenon.InferenceSession(model.SerializeToString(), threads=2).run(None, feeds)[0]


def divide(x, y):
    if x.dtype.kind == "f":
        return x / y
    return np.where(y == 0, 0, (x - np.fmod(x, y)) // y).astype(x.dtype)


FORMULAS = [
    ("Equal", np.equal, 2, [*ORDERED, bool]),
    ("Less", np.less, 2, ORDERED),
    ("LessOrEqual", np.less_equal, 2, ORDERED),
    ("Greater", np.greater, 2, ORDERED),
    ("GreaterOrEqual", np.greater_equal, 2, ORDERED),
    ("IsNaN", np.isnan, 1, [np.float32]),
    ("Not", np.logical_not, 1, [bool]),
    ("And", np.logical_and, 2, [bool]),
    ("Or", np.logical_or, 2, [bool]),
    ("Xor", np.logical_xor, 2, [bool]),
    ("BitwiseAnd", np.bitwise_and, 2, INTEGERS),
    ("BitwiseOr", np.bitwise_or, 2, INTEGERS),
    ("BitwiseXor", np.bitwise_xor, 2, INTEGERS),
    ("Add", np.add, 2, [*INTEGERS, np.float64]),
    ("Sub", np.subtract, 2, [*INTEGERS, np.float64]),
    ("Mul", np.multiply, 2, [*INTEGERS, np.float64]),
    ("Div", divide, 2, [*INDICES, np.float64]),
    ("Max", np.maximum, 2, INDICES),
    ("Min", np.minimum, 2, INDICES),
    ("Neg", np.negative, 1, INDICES),
    ("Abs", np.abs, 1, INDICES),
    ("Where", np.where, 3, [*ORDERED, np.float16, bool]),
]


@pytest.mark.parametrize(("op", "function", "arity", "dtypes"), FORMULAS)
def test_formulas(op, function, arity, dtypes):
    rng = np.random.default_rng(0)
    for dtype in dtypes:
        for shapes in SHAPES:
            types = [bool, dtype, dtype] if op == "Where" else [dtype] * arity
            inputs = [sample(rng, *pair) for pair in zip(types, shapes, strict=False)]
            with np.errstate(all="ignore"):
                expected = function(*inputs)
            found = run_typed(op, inputs, transposed=rng.random() < 0.5)
            np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("width", [3, 127, 128, 2500])
def test_operands_with_gaps_and_reversals(width):
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 19]>
        g (int32[?, ?] x) => (bool[?, ?] y) <int64[1] zero = {{0}}, int64[1] one = {{1}},
            int64[1] back = {{-1}}, int64[1] end = {{{width}}}> {{
          a = Slice(x, zero, end, one)
          b = Slice(x, end, zero, one, back)
          y = Less(a, b)
        }}""")
    x = sample(np.random.default_rng(1), np.int32, (41, width + 1))
    (y,) = tenon.InferenceSession(model.SerializeToString(), threads=2).run(None, {"x": x})
    np.testing.assert_array_equal(y, x[:, :width] < x[:, :0:-1])


def cast(x, dtype, **options):
    return run_typed("Cast", [x], to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), **options)


@pytest.mark.parametrize("source", [*ORDERED, np.int16, bool])
def test_casts(source):
    rng = np.random.default_rng(2)
    for target in [*ORDERED, bool]:
        x = sample(rng, source, (33, 517))
        if x.dtype.kind == "f" and np.dtype(target).kind in "iu":
            x = rng.uniform(max(np.iinfo(target).min, -120), 120, x.shape).astype(source)
        found = cast(x, target, transposed=True)
        np.testing.assert_array_equal(found, x.astype(target), strict=True)


def test_floats_beyond_int32_become_int64():
    x = np.array([1.5, -3e9, 2.0**31, 1e18, -7.9] * 9, np.float32)
    np.testing.assert_array_equal(cast(x, np.int64), x.astype(np.int64))


@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
def test_every_short_float_and_every_tie_between_two(narrow):
    codes = np.arange(1 << 16, dtype=np.uint16).view(narrow)
    with np.errstate(all="ignore"):
        wide = codes.astype(np.float32)
        np.testing.assert_array_equal(cast(codes, np.float32), wide)
        ties = np.append(wide[:-1] / 2 + wide[1:] / 2, np.float32([65520, 3.4e38, 1e-45]))
        x = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
        found, expected = cast(x, narrow).astype(np.float32), x.astype(narrow).astype(np.float32)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_quantization(dtype, axis):
    rng = np.random.default_rng(3)
    limits = np.iinfo(dtype)
    x = (rng.integers(-limits.max, limits.max, (5, 67, 131)) / 4).astype(np.float32)
    x.flat[:3] = np.inf, -np.inf, 1e30
    shape = () if axis is None else (x.shape[axis],)
    scale = np.asarray(rng.choice(np.float32([0.5, 0.1, 0.37]), shape))
    zero = np.asarray(rng.integers(limits.min, limits.max, shape, dtype))
    along = [-1 if axis is not None and index == axis % 3 else 1 for index in range(3)]
    expected = np.rint(x / scale.reshape(along)) + zero.reshape(along)
    expected = np.clip(expected, limits.min, limits.max).astype(dtype)
    found = run_typed("QuantizeLinear", [x, scale, zero], transposed=True, axis=axis or 0)
    np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(
        run_typed("DequantizeLinear", [found, scale, zero], axis=axis or 0),
        (found.astype(np.float32) - zero.reshape(along)) * scale.reshape(along),
    )
    np.testing.assert_array_equal(
        run_node("DequantizeLinear", found, scale, axis=axis or 0), found * scale.reshape(along)
    )


@pytest.mark.parametrize("shape", [(1,), (3, 21), (65, 1031)])
@pytest.mark.parametrize("shift", [-9, 0, 9])
def test_dynamic_quantization(shape, shift):
    x = np.random.default_rng(4).standard_normal(shape, np.float32) + shift
    model = node_model("DynamicQuantizeLinear", [x], outputs=3, opset=19).SerializeToString()
    expected = ReferenceEvaluator(model).run(None, {"x0": x})
    found = tenon.InferenceSession(model, threads=2).run(None, {"x0": x})
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


def test_removed_scalers_become_chains():
    x = np.random.default_rng(5).standard_normal((2, 3, 5, 7), np.float32)
    for op, attributes, expected in [
        ("Affine", {"alpha": 2.0, "beta": 0.5}, 2 * x + 0.5),
        ("Scale", {"scale": 4.0}, 4 * x),
        ("ImageScaler", {"scale": 0.5, "bias": [1.0, 2.0, 3.0]}, x / 2 + [[[1]], [[2]], [[3]]]),
    ]:
        model = node_model(op, [x], opset=8, **attributes)
        model.graph.input[0].type.tensor_type.shape.dim[1].dim_value = 3
        (found,) = tenon.InferenceSession(model.SerializeToString()).run(None, {"x0": x})
        np.testing.assert_array_equal(found, expected.astype(np.float32), strict=True)
