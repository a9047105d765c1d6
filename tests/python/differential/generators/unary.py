"""Functions and activations of one input."""

import math

import numpy as np

from differential import generator


def any_input(case, **bounds):
    variable = case.schema.inputs[0].type_str
    return case.input(case.type(variable), case.shape(), **bounds)


@generator(
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan"),
    *("Exp", "Expm1", "Log", "Log1p", "Reciprocal", "Sqrt", "Tanh"),
    *("HardSwish", "Mish", "Sigmoid", "Softplus", "Softsign"),
)
def function(case):
    case.node(any_input(case))


@generator("Erf")
def erf(case):
    # Version 9 takes integers, where it matters that the oracles round to float32 first.
    x = any_input(case)
    case.node(x)
    case.expect(np.vectorize(math.erf, [float])(x.array.astype(float)).astype(x.dtype))


@generator("Abs", "BitwiseNot", "Ceil", "Floor", "IsNaN", "Neg", "Not", "Relu", "Round", "Sign")
def exact_function(case):
    case.exact = True
    case.node(any_input(case, special=case.chance(0.3)))


@generator("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Swish")
def activation(case):
    parameters = {name: case.real(0.1, 2) for name in ("alpha", "beta", "gamma")}
    case.node(any_input(case), **case.optional(**parameters))
    if case.op == "Selu" and case.opset == 1:
        case.distrust("reference", "it takes the defaults of later versions")


@generator("ThresholdedRelu", since=10)
def thresholded_relu(case):
    case.node(any_input(case), alpha=case.pick(None, -1.0, 0.0, 0.5))


@generator("Gelu")
def gelu(case):
    case.node(any_input(case), approximate=case.pick(None, "none", "tanh"))


@generator("IsInf")
def is_inf(case):
    x = any_input(case, special=True)
    case.node(x, detect_negative=case.flag(), detect_positive=case.flag())


@generator("Shrink")
def shrink(case):
    x = any_input(case)
    # A bias beyond the threshold would take an unsigned result below zero.
    threshold = case.pick(1.0, 1.5, 2.0)
    bias = case.pick(None, 1.0, 0.5)
    case.node(x, lambd=threshold if bias else case.maybe(threshold), bias=bias)


@generator("Clip", weight=2)
def clip(case):
    x = any_input(case)
    if case.has("min"):
        low, high = case.maybe(case.real(-2, 0)), case.maybe(case.real(0, 2))
        case.node(x, min=low, max=high)
        return
    low, high = (case.maybe(case.array(x.dtype, [], special=False)) for _ in range(2))
    case.node(x, case.given(low), case.given(high))
    case.exact = True
