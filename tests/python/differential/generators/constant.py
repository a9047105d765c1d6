"""Operators that make tensors from attributes, shapes and a few numbers."""

import numpy as np
from onnx import helper, numpy_helper

from differential import generator
from differential.elements import STRING, is_float


@generator("Constant")
def constant(case):
    case.exact = True
    value = case.array(case.type(), case.shape())
    case.node(value=value)
    case.expect(value)


@generator("Constant", since=12)
def constant_from_numbers(case):
    case.exact = True
    kind, dtype = case.pick(("float", np.float32), ("int", np.int64), ("string", STRING))
    value = case.array(dtype, case.shape(max_rank=1))
    case.node(**{f"value_{kind}{'s' * value.ndim}": value.tolist()})
    case.expect(value)


@generator("Constant", since=11)
def sparse_constant(case):
    case.exact = True
    dense = case.array(case.pick(np.float32, np.int64), case.shape(min_rank=1, empty=False))
    dense[case.array(bool, dense.shape)] = 0
    indices = case.pick(np.flatnonzero, np.argwhere)(dense)
    parts = map(numpy_helper.from_array, (dense[dense != 0], indices))
    case.node(sparse_value=helper.make_sparse_tensor(*parts, dense.shape))
    case.expect(dense)


@generator("ConstantOfShape")
def constant_of_shape(case):
    case.exact = True
    case.node(case.ints(case.shape()), value=case.maybe(case.array(case.type("T2"), [1])))


@generator("Range", weight=2)
def arithmetic_range(case):
    dtype = case.type()
    # Quarters are exact in every type, so that the length does not hang on rounding.
    unit = 0.25 if is_float(dtype) else 1
    step = case.pick(-5, -2, -1, 1, 1, 2, 3)
    numbers = (case.integer(-12, 12), case.integer(-12, 12), step)
    case.node(*(case.given(number * unit, dtype) for number in numbers))


@generator("Shape", "Size")
def measure(case):
    x = case.input(case.type(), case.shape())
    attributes = case.optional(start=case.integer(-6, 6), end=case.integer(-6, 6))
    case.node(x, **attributes)
    sizes = x.shape[attributes.get("start") : attributes.get("end")]
    case.expect(np.array(sizes if case.op == "Shape" else x.array.size, np.int64))
