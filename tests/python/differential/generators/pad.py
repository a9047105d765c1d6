"""Pad."""

import numpy as np

from differential import generator
from differential.elements import STRING


def padded(array, margins, mode, fill):
    """Negative margins crop first, and what is left is repeated."""
    kept = [
        slice(-min(a, 0), n + min(b, 0)) for n, (a, b) in zip(array.shape, margins, strict=True)
    ]
    places = np.arange(1, array.size + 1).reshape(array.shape)[tuple(kept)]
    places = np.pad(places, np.maximum(margins, 0), mode)
    return np.concatenate([fill.reshape(1), array.ravel()])[places]


@generator("Pad", weight=4)
def pad(case):
    case.exact = True
    mode = case.pick(None, "constant", "edge", "reflect", *["wrap"] * (case.opset >= 19))
    is_constant = mode in (None, "constant")
    x = case.input(case.type(), case.shape(min_rank=1, max_rank=3, empty=is_constant))
    axes = case.maybe(case.axes(x.rank), 0.5) if case.opset >= 18 else None
    margins, crops = [(0, 0)] * x.rank, case.opset > 1 and case.chance(0.3)
    for axis in axes or range(x.rank):
        spare = (x.shape[axis] - (not is_constant)) * crops
        before = case.integer(-spare, 3)
        margins[axis] = (before, case.integer(-spare - min(before, 0), 3))
    pads = [margins[axis][side] for side in range(2) for axis in axes or range(x.rank)]
    if case.has("value"):
        fill = case.pick(None, -1.5, 2.0)
        case.node(x, **{"pads" if case.has("pads") else "paddings": pads}, mode=mode, value=fill)
    else:
        fill = case.maybe(case.array(x.dtype, []))
        given_axes = case.given(axes, case.type("Tind")) if axes else None
        case.node(x, case.ints(pads), case.given(fill), given_axes, mode=mode)
    if fill is None:
        fill = "" if x.dtype == STRING else np.zeros((), x.dtype)
    case.expect(padded(x.array, margins, mode or "constant", np.asarray(fill, x.dtype)))
