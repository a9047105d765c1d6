"""Conversions between element types against NumPy and ml_dtypes."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

import tenon

NARROW_FLOATS = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
    ml_dtypes.float4_e2m1fn,
]
INTEGERS = [
    np.bool_,
    np.int8,
    np.uint8,
    np.int16,
    np.uint16,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
]


def cast(values, dtype):
    source, target = (helper.np_dtype_to_tensor_dtype(np.dtype(d)) for d in (values.dtype, dtype))
    graph = helper.make_graph(
        [helper.make_node("Cast", ["x"], ["y"], to=target, saturate=0)],
        "cast",
        [helper.make_tensor_value_info("x", source, None)],
        [helper.make_tensor_value_info("y", target, None)],
    )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", onnx.defs.onnx_opset_version())]
    )
    return tenon.InferenceSession(model.SerializeToString()).run(None, {"x": values})[0]


def every_value(dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{np.dtype(dtype).itemsize}")
    return codes.view(dtype)


@pytest.mark.parametrize("dtype", [*NARROW_FLOATS, ml_dtypes.float8_e8m0fnu])
def test_every_narrow_float_widens_exactly(dtype):
    values = every_value(dtype)
    np.testing.assert_array_equal(cast(values, np.float32), values.astype(np.float32), strict=True)


@pytest.mark.parametrize("dtype", NARROW_FLOATS)
def test_rounding_at_every_value_and_midpoint(dtype):
    exact = every_value(dtype).astype(np.float32)
    exact = np.unique(exact[np.isfinite(exact)])
    middle = exact[:-1] / 2 + exact[1:] / 2
    with np.errstate(over="ignore", invalid="ignore"):
        beyond = exact[-1] + (exact[-1] - exact[-2]) * np.float32([0.49, 0.5, 0.51, 9, np.inf])
        values = np.concatenate(
            [
                exact,
                middle,
                np.nextafter(middle, exact[:-1]),
                np.nextafter(middle, exact[1:]),
                beyond,
                -beyond,
            ]
        )
        expected = values.astype(dtype)
    np.testing.assert_array_equal(
        cast(values, dtype).astype(np.float32), expected.astype(np.float32)
    )


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_wrap_and_round_as_in_numpy(source):
    bits = (
        np.random.default_rng(0).integers(0, 2**64, 700, np.uint64)
        >> np.arange(700, dtype=np.uint64) % 64
    )
    values = np.concatenate([bits, -bits]).astype(source)
    for target in [*INTEGERS, np.float32, np.float64]:
        np.testing.assert_array_equal(cast(values, target), values.astype(target), strict=True)
