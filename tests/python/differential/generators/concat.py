"""Concat and Where."""

import numpy as np

from differential import generator


@generator("Concat", weight=2)
def concat(case):
    case.exact = True
    dtype, shape = case.type(), case.shape(min_rank=1 if case.opset >= 4 else 2)
    axis = case.axis(len(shape))
    if case.opset < 4 and case.chance():
        axis = None
    place = 1 if axis is None else axis
    parts = []
    for _ in range(case.integer(1, 4)):
        shape[place] = case.size()
        parts.append(case.input(dtype, shape))
    case.node(*parts, axis=axis)
    case.expect(np.concatenate([part.array for part in parts], place))


@generator("Where", weight=2)
def where(case):
    case.exact = True
    dtype, shape = case.type(), case.shape()
    case.node(*(case.input(each, case.broadcastable(shape)) for each in (bool, dtype, dtype)))
