"""Arithmetic, comparison and logic on inputs that broadcast."""

import numpy as np

from differential import generator
from differential.elements import is_float, is_integer

ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply}
COMPARISONS = {"Equal": np.equal, "Greater": np.greater, "Less": np.less}
LOGIC = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}


def power(base, exponent):
    """np.power takes a square root for 0.5, which differs from pow at minus infinity."""
    return np.float_power(base, exponent).astype(base.dtype)


BEFORE_OPSET_7 = ARITHMETIC | COMPARISONS | LOGIC | {"Div": np.divide, "Pow": power}


def broadcasting_shapes(case, count=2):
    shape = case.shape()
    return [case.broadcastable(shape) for _ in range(count)]


@generator(
    *ARITHMETIC,
    *COMPARISONS,
    *LOGIC,
    *("GreaterOrEqual", "LessOrEqual", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    since=7,
)
def pair(case):
    dtype, special = case.type(), case.chance(0.25)
    case.node(*(case.input(dtype, shape, special=special) for shape in broadcasting_shapes(case)))


@generator("Div", "Mod", since=7)
def division(case):
    dtype, (left, right) = case.type(), broadcasting_shapes(case)
    divisor = case.array(dtype, right)
    if is_integer(dtype):
        divisor[divisor == 0] = 3
    sign_of_dividend = 1 if is_float(dtype) and case.opset < 28 else case.flag()
    attributes = {"fmod": sign_of_dividend} if case.has("fmod") else {}
    case.node(case.input(dtype, left), case.given(divisor), **attributes)


@generator("Pow", since=7, weight=2)
def power(case):
    dtype, (left, right) = case.type(), broadcasting_shapes(case)
    exponent_type = case.type("T1") if case.opset >= 12 else dtype
    if is_float(dtype):
        case.node(case.input(dtype, left), case.input(exponent_type, right, -3, 3))
        return
    # An integer has no place for the roots of negative numbers, or for a division by zero.
    case.integer_slack = int(is_float(exponent_type))
    base = case.input(dtype, left, low=0 if is_float(exponent_type) else None)
    case.node(base, case.input(exponent_type, right, 0, 4))


@generator("Max", "Min", "Mean", "Sum")
def variadic(case):
    dtype, shapes = case.type(), broadcasting_shapes(case, case.integer(1, 4))
    case.node(*(case.input(dtype, shape if case.opset >= 8 else shapes[0]) for shape in shapes))


@generator("PRelu", since=7)
def prelu(case):
    x = case.input(case.type(), case.shape())
    case.node(x, case.input(x.dtype, case.broadcastable(x.shape), special=False))


@generator("PRelu", until=6)
def prelu_per_channel(case):
    x = case.input(case.type(), case.shape(min_rank=2))
    slope = case.input(x.dtype, [case.pick(1, x.shape[1])], special=False)
    case.node(x, slope)
    aligned = slope.array.reshape(slope.shape + [1] * (x.rank - 2))
    with np.errstate(all="ignore"):
        case.expect(np.where(x.array < 0, x.array * aligned, x.array))


@generator(*BEFORE_OPSET_7, until=6)
def broadcast_along_axis(case):
    """The second input is a run of the first one's axes: from `axis`, or else the last ones."""
    dtype = case.type(where=is_float if case.op == "Div" else None)
    a = case.input(dtype, case.shape())
    first = case.integer(0, a.rank)
    end = case.pick(a.rank, case.integer(first, a.rank))
    b = case.input(dtype, a.shape[first:end])
    axis = first if first < end and (end < a.rank or case.chance()) else None
    case.node(a, b, broadcast=case.flag() if a.shape == b.shape else 1, axis=axis)
    aligned = b.array.reshape(b.shape + [1] * (a.rank - end))
    with np.errstate(all="ignore"):
        case.expect(np.asarray(BEFORE_OPSET_7[case.op](a.array, aligned)))
