"""The types and shapes of random results. test_random_operators.py judges their distributions."""

from differential import generator
from differential.elements import is_float, onnx_type


@generator("RandomNormal", "RandomUniform")
def random_of_shape(case):
    case.shapes_only = True
    case.node(shape=case.shape(min_rank=1), **case.optional(dtype=onnx_type(case.type()), seed=1.0))


@generator("RandomNormalLike", "RandomUniformLike", "Bernoulli")
def random_like(case):
    case.shapes_only = True
    x = case.input(case.type("T1"), case.shape(), 0, 1)
    dtype = case.type("T2") if not is_float(x.dtype) or case.chance() else None
    case.node(x, dtype=None if dtype is None else onnx_type(dtype))
    case.expect(case.array(x.dtype if dtype is None else dtype, x.shape))


@generator("Multinomial")
def multinomial(case):
    case.shapes_only = True
    x = case.input(case.type("T1"), [case.size(), case.size(empty=False)], special=False)
    dtype, count = case.type("T2"), case.size()
    case.node(x, dtype=onnx_type(dtype), sample_size=count)
    case.expect(case.array(dtype, [x.shape[0], count]))
