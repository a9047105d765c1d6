"""Slice and Split."""

import numpy as np

from differential import generator


def places(size, start, end, step):
    """Going backward, each oracle clamps one of the ends otherwise than the specification."""
    start, end = (index + size if index < 0 else index for index in (start, end))
    slack = -(step < 0)
    start, end = min(max(start, 0), size + slack), min(max(end, slack), size + slack)
    return np.arange(start, end, step)


@generator("Slice", weight=4)
def slice_axes(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    index_type = np.int64 if case.has("starts") else case.type("Tind")
    limits = np.iinfo(index_type)
    axes = case.maybe(case.axes(x.rank))
    sizes = [x.shape[axis] for axis in axes or range(x.rank)]

    def index(size):
        return case.pick(limits.min, limits.max) if case.chance(0.2) else near(size)

    def near(size):
        return case.integer(-size - 2, size + 2)

    starts, ends = ([index(size) for size in sizes] for _ in range(2))
    steps = None
    if case.has("starts"):
        case.node(x, starts=starts, ends=ends, axes=axes)
    else:
        steps = case.maybe([case.pick(1, 1, 2, 3, -1, -1, -2, 100, -100) for _ in sizes])
        lists = (starts, ends, axes, steps)
        case.node(x, *(case.given(each, index_type, case.chance(0.8)) for each in lists))
    result = x.array
    for i, axis in enumerate(axes or range(x.rank)):
        result = result.take(places(sizes[i], starts[i], ends[i], steps[i] if steps else 1), axis)
    case.expect(result)


@generator("Split", weight=3)
def split(case):
    case.exact = True
    shape, count = case.shape(min_rank=1), case.integer(1, 4)
    axis = case.maybe(case.axis(len(shape)))
    is_even = case.chance()
    sizes = [case.size()] * count if is_even else [case.size() for _ in range(count)]
    if is_even and case.has("num_outputs"):
        sizes[-1] -= case.integer(0, min(count - 1, sizes[-1]))
    shape[axis or 0] = sum(sizes)
    x = case.input(case.type(), shape)
    if is_even:
        parts = count if case.has("num_outputs") else None
        case.node(x, axis=axis, num_outputs=parts, outputs=count)
    elif case.has("split"):
        case.node(x, axis=axis, split=sizes, outputs=count)
    else:
        case.node(x, case.ints(sizes), axis=axis, outputs=count)
    case.expect(*np.split(x.array, np.cumsum(sizes)[:-1], axis or 0))
