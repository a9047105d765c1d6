"""Operators that give the same elements, in the same order, another shape."""

import math

import numpy as np

from differential import generator


def moved_input(case, shape):
    case.exact = True
    return case.input(case.type(case.schema.inputs[0].type_str), shape)


def node_with_list(case, x, name, values, **attributes):
    """The list is an attribute in early versions, and the second input in later ones."""
    if case.has(name):
        case.node(x, **{name: values}, **attributes)
    else:
        case.node(x, case.ints(values), **attributes)


@generator("Identity")
def identity(case):
    x = moved_input(case, case.shape())
    case.node(x)
    case.expect(x.array)


@generator("Flatten")
def flatten(case):
    x = moved_input(case, case.shape(min_rank=1))
    axis = case.maybe(case.integer(-x.rank if case.opset >= 11 else 0, x.rank))
    case.node(x, axis=axis)
    cut = 1 if axis is None else axis
    case.expect(x.array.reshape(math.prod(x.shape[:cut]), math.prod(x.shape[cut:])))


@generator("Reshape", weight=2)
def reshape(case):
    x = moved_input(case, case.shape())
    target = [1] * case.integer(x.array.size != 1, 4)
    for size in x.shape if target else []:
        target[case.integer(0, len(target) - 1)] *= size
    allow_zero = case.flag() if case.has("allowzero") else None
    if 0 in target and not allow_zero:
        target = x.shape
    spelled = [
        0 if not allow_zero and x.shape[i : i + 1] == [size] and case.chance() else size
        for i, size in enumerate(target)
    ]
    if target and x.array.size and case.chance():
        spelled[case.integer(0, len(target) - 1)] = -1
    node_with_list(case, x, "shape", spelled, allowzero=allow_zero)
    case.expect(x.array.reshape(target))


@generator("Squeeze")
def squeeze(case):
    shape = case.shape(min_rank=1)
    axes = case.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    x, axes = moved_input(case, shape), case.maybe(axes)
    node_with_list(case, x, "axes", axes)
    case.expect(x.array.squeeze(axes and tuple(axes)))


@generator("Unsqueeze")
def unsqueeze(case):
    x, count = moved_input(case, case.shape()), case.integer(1, 3)
    axes = case.axes(x.rank + count, count)
    node_with_list(case, x, "axes", axes)
    case.expect(np.expand_dims(x.array, axes))


@generator("Dropout")
def dropout_for_inference(case):
    x, outputs = moved_input(case, case.shape()), case.pick(1, 2)
    if case.has("is_test"):
        case.node(x, is_test=1, ratio=case.maybe(0.25))
        case.expect(x.array)
    elif case.has("ratio"):
        # These versions do not say what the mask holds outside training.
        case.node(x, ratio=case.maybe(0.25))
    else:
        ratio, training = case.pick((None, None), (0.5, None), (0.5, False), (0, True))
        ratio = case.given(ratio, case.type("T1", where=lambda t: "e8m0" not in t.name))
        case.node(x, ratio, case.given(training), outputs=outputs)
        case.expect(*[x.array, np.ones(x.shape, bool)][:outputs])
