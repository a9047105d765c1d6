"""Softmax and its relatives."""

import math

import numpy as np

from differential import generator


def along_rows(op, rows):
    if op == "Hardmax":
        return np.arange(rows.shape[1]) == rows.argmax(1, keepdims=True)
    logarithms = rows - np.log(np.exp(rows).sum(1, keepdims=True))
    return logarithms if op == "LogSoftmax" else np.exp(logarithms)


@generator("Softmax", "LogSoftmax", "Hardmax", since=13, weight=2)
def softmax(case):
    array = case.array(case.type(), case.shape(min_rank=1), special=False)
    if case.chance(0.3):
        # Masked, as in attention, but never a whole line.
        array[case.array(bool, array.shape) & (np.indices(array.shape).min(0) > 0)] = -np.inf
    case.node(case.given(array), axis=case.maybe(case.axis(array.ndim)))


@generator("Softmax", "LogSoftmax", "Hardmax", until=12)
def flattened_softmax(case):
    """These versions work on all axes from `axis` on, which onnx.reference does not know."""
    x = case.input(case.type(), case.shape(min_rank=2, empty=False), special=False)
    axis = case.maybe(case.axis(x.rank))
    case.node(x, axis=axis)
    rows = x.array.reshape(math.prod(x.shape[: 1 if axis is None else axis]), -1)
    case.expect(along_rows(case.op, rows.astype(np.float64)).reshape(x.shape).astype(x.dtype))
