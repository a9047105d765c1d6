"""Casts, and operators on bits."""

import ml_dtypes
import numpy as np
from onnx import TensorProto, numpy_helper

from differential import generator
from differential.elements import STRING, is_float, is_integer, onnx_type

E8M0 = ml_dtypes.float8_e8m0fnu


def is_number(dtype):
    return dtype != STRING


def bit_count(dtype):
    if is_float(dtype) or is_integer(dtype):
        return (ml_dtypes.finfo if is_float(dtype) else ml_dtypes.iinfo)(dtype).bits
    return 8 * dtype.itemsize


def cast_input(case, source, target):
    """Without the values whose conversion the specification leaves undefined."""
    shape = case.shape(max_rank=3)
    if target == E8M0:
        return (
            case.given(np.ones(shape, bool))
            if source.kind == "b"
            else case.input(source, shape, 1, 90)
        )
    if is_float(source) and is_integer(target):
        return case.input(source, shape, 0, min(ml_dtypes.iinfo(target).max, 100) / 2)
    if is_float(target) and ml_dtypes.finfo(target).bits < 8:
        return case.input(source, shape, -30, 30)
    return case.input(source, shape, special=case.chance(0.3))


def expect_narrow(case, values, target, saturate=None, round_mode=None):
    """ONNX Runtime rounds floats to 4-bit and 2-bit integers and misses `round_mode` on integers.
    Neither oracle knows that infinity became NaN in the "fnuz" types before opset 24."""
    if target == E8M0:
        case.expect(numpy_helper.to_float8e8m0(values, saturate != 0, round_mode or "up"))
    elif is_integer(target):
        case.expect(values.astype(np.int64).astype(target))
    elif target.name.startswith("float8") and saturate != 0:
        if target.name.endswith("fnuz") and case.opset < 24:
            values = np.where(np.isinf(values), np.nan, values)
        case.expect(np.asarray(numpy_helper.saturate_cast(values, target)))


@generator("Cast", "CastLike", weight=3)
def cast(case):
    case.exact = True
    target = case.type("T2", is_number)
    x = cast_input(case, case.type("T1", is_number), target)
    rounding = case.pick("up", "down", "nearest")
    options = case.optional(saturate=case.integer(0, 1), round_mode=rounding)
    if case.op == "CastLike":
        case.node(x, case.input(target, case.shape(max_rank=1)), **options)
    elif case.opset < 6:
        case.node(x, to=TensorProto.DataType.Name(onnx_type(target)))
        with np.errstate(over="ignore"):
            case.expect(x.array.astype(target))
    else:
        case.node(x, to=onnx_type(target), **options)
    if is_float(target) or (is_float(x.dtype) and bit_count(target) < 8):
        expect_narrow(case, x.array.astype(np.float64), target, **options)


@generator("Cast", since=9)
def cast_through_strings(case):
    case.exact = True
    x = case.input(case.type("T1", is_number), case.shape(max_rank=2), special=case.chance())
    options = {"saturate": 0} if case.has("saturate") else {}
    case.node(case.node(x, to=TensorProto.STRING), to=onnx_type(x.dtype), **options)
    case.expect(x.array)


@generator("BitCast")
def bit_cast(case):
    case.exact = True
    x = case.input(case.type("T1"), case.shape(), special=False)
    target = case.type("T2", lambda to: bit_count(to) == bit_count(x.dtype) and to.kind != "b")
    y = case.node(x, to=onnx_type(target))
    if target.kind == "c":
        # Its parts may be NaN, which would compare unequal.
        target = x.dtype
        case.node(y, to=onnx_type(target))
    case.expect(x.array.view(target))


@generator("BitShift")
def bit_shift(case):
    dtype, shape = case.type(), case.shape()
    x = case.input(dtype, case.broadcastable(shape), -(2**63), 2**63 - 1)
    bits = bit_count(dtype)
    y = case.input(dtype, case.broadcastable(shape), -2, bits + 2, special=case.chance(0.2))
    case.node(x, y, direction=case.pick("LEFT", "RIGHT"))
