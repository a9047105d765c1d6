"""Gathering, scattering and selecting."""

import math

import numpy as np

from differential import generator
from differential.elements import STRING, is_integer, onnx_type


def index_type(case):
    variables = [constraint.type_param_str for constraint in case.schema.type_constraints]
    return case.type("Tind") if "Tind" in variables else np.dtype(np.int64)


def spell_indices(case, indices, sizes):
    """At random, counts from the end."""
    from_end = (case.numbers.random(np.shape(indices)) < 0.3) & (case.opset >= 11)
    return case.given(indices - from_end * np.asarray(sizes), index_type(case))


def filled_shape(case, axes, rank):
    """A shape that is not empty along these axes."""
    shape = case.shape(rank)
    return [max(size, 1) if axis in axes else size for axis, size in enumerate(shape)]


@generator("Gather")
def gather(case):
    case.exact = True
    rank = case.integer(1, 4)
    axis = case.integer(0, rank - 1)
    data = case.input(case.type(), filled_shape(case, [axis], rank))
    indices = case.numbers.integers(0, data.shape[axis], case.shape(max_rank=2))
    indices = spell_indices(case, indices, data.shape[axis])
    case.node(data, indices, axis=case.spell_axis(axis, rank))
    case.expect(np.asarray(np.take(data.array, indices.array, axis), data.dtype))


def element_indices(case, dtype):
    """Data, an axis, and indices along it that repeat."""
    rank = case.integer(1, 4)
    axis = case.integer(0, rank - 1)
    data = case.input(dtype, filled_shape(case, [axis], rank))
    shape = [case.pick(size, size, case.integer(min(size, 1), size)) for size in data.shape]
    shape[axis] = case.size()
    return data, axis, case.numbers.integers(0, data.shape[axis], shape)


def element_places(indices, axis):
    places = list(np.indices(indices.shape))
    places[axis] = indices
    return tuple(places)


@generator("GatherElements")
def gather_elements(case):
    case.exact = True
    data, axis, indices = element_indices(case, case.type())
    spelled = spell_indices(case, indices, data.shape[axis])
    case.node(data, spelled, axis=case.spell_axis(axis, data.rank))
    case.expect(data.array[element_places(indices, axis)])


@generator("GatherND")
def gather_tuples(case):
    case.exact = True
    rank = case.integer(1, 4)
    batch = case.integer(0, rank - 1) if case.has("batch_dims") else 0
    end = case.integer(batch + 1, rank)
    data = case.input(case.type(), filled_shape(case, range(batch, end), rank))
    sizes = data.shape[batch:end]
    shape = data.shape[:batch] + case.shape(max_rank=2)
    indices = case.numbers.integers(0, sizes, [*shape, len(sizes)])
    case.node(data, spell_indices(case, indices, sizes), batch_dims=batch or None)
    places = (*np.indices(shape)[:batch], *np.moveaxis(indices, -1, 0))
    case.expect(np.asarray(data.array[places], data.dtype))


def pick_reduction(case, dtype):
    if not case.has("reduction") or dtype == STRING:
        return None
    names = ["none", "add", "mul"]
    if case.opset >= 18 and dtype.kind != "c":
        names += ["max", "min"]
    if case.opset >= 29 and dtype.kind not in "bc":
        names += ["mean"]
    return case.pick(*names)


def scattered(data, places, updates, reduction):
    """From the definition. `places` has the flat position of each of the updates."""
    groups = [[value] for value in data.ravel().tolist()]
    for place, value in zip(np.ravel(places), updates.ravel().tolist(), strict=True):
        groups[place].append(value)
    divide = int.__floordiv__ if is_integer(data.dtype) else float.__truediv__
    reduce = {
        "add": sum,
        "mul": math.prod,
        "max": np.max,
        "min": np.min,
        "mean": lambda group: divide(sum(group), len(group)),
    }.get(reduction, lambda group: group[-1])
    values = [reduce(group) if len(group) > 1 else group[0] for group in groups]
    if is_integer(data.dtype):
        values = np.array([int(value) % 2**64 for value in values], np.uint64)
    with np.errstate(over="ignore"):
        return np.array(values, STRING if data.dtype == STRING else None).astype(data.dtype)


def add_scatter(case, data, indices, places, **attributes):
    reduction = pick_reduction(case, data.dtype)
    case.exact = reduction not in ("add", "mul", "mean")
    updates = case.input(data.dtype, np.shape(places))
    case.node(data, indices, updates, reduction=reduction, **attributes)
    case.expect(scattered(data.array, places, updates.array, reduction).reshape(data.shape))


def real_or_string_type(case):
    """Sums and products of complex numbers have a test of their own, with a tolerance."""
    return case.type(where=lambda dtype: dtype.kind != "c" or not case.has("reduction"))


def flat_positions(data):
    return np.arange(data.array.size).reshape(data.shape)


@generator("Scatter", "ScatterElements")
def scatter_elements(case):
    data, axis, indices = element_indices(case, real_or_string_type(case))
    places = flat_positions(data)[element_places(indices, axis)]
    spelled = spell_indices(case, indices, data.shape[axis])
    add_scatter(case, data, spelled, places, axis=case.spell_axis(axis, data.rank))


@generator("ScatterND")
def scatter_tuples(case):
    rank = case.integer(1, 3)
    depth = case.integer(0, rank)
    data = case.input(real_or_string_type(case), filled_shape(case, range(depth), rank))
    sizes, shape = data.shape[:depth], case.shape(max_rank=2)
    indices = case.numbers.integers(0, sizes, [*shape, depth])
    places = flat_positions(data)[tuple(np.moveaxis(indices, -1, 0))]
    places = np.broadcast_to(places, shape + data.shape[depth:])
    add_scatter(case, data, spell_indices(case, indices, sizes), places)


@generator("TensorScatter")
def update_cache(case):
    case.exact = True
    cache = case.input(case.type(), case.shape(min_rank=2))
    axis, shape = case.integer(1, cache.rank - 1), cache.shape
    room = shape[axis]
    shape[axis] = case.integer(0, room)
    mode = case.pick(None, "linear", "circular")
    last = 3 * room if mode == "circular" else room - shape[axis]
    starts = case.maybe(case.numbers.integers(0, last + 1, shape[0]))
    axis = case.spell_axis(axis, cache.rank)
    case.node(cache, case.input(cache.dtype, shape), case.given(starts), axis=axis, mode=mode)


@generator("OneHot")
def one_hot(case):
    case.exact = True
    depth = case.integer(1, 6)
    low = -depth - 2 if case.opset >= 11 else 0
    indices = case.input(case.type("T1"), case.shape(max_rank=3), low, depth + 2)
    values = case.input(case.type("T3"), [2])
    axis = case.maybe(case.axis(indices.rank + 1))
    case.node(indices, case.given(case.pick(depth, [depth]), case.type("T2")), values, axis=axis)
    whole = indices.array.astype(np.int64)[..., None]
    is_on = (whole == np.arange(depth)) | (whole == np.arange(-depth, 0))
    case.expect(np.moveaxis(values.array[is_on.astype(int)], -1, -1 if axis is None else axis))


@generator("TopK")
def top(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    axis = case.axis(x.rank)
    count = case.integer(min(1, x.shape[axis]), x.shape[axis])
    options = case.optional(largest=case.integer(0, 1), sorted=1)
    if case.has("k"):
        case.node(x, k=count, axis=axis, outputs=2)
    else:
        case.node(x, case.ints([count]), axis=axis, outputs=2, **options)
    # Ranks put NaN above every number, and can be negated whatever the type.
    ranks = np.unique(x.array.astype(float), return_inverse=True)[1].reshape(x.shape)
    order = np.argsort(ranks if options.get("largest") == 0 else -ranks, axis, kind="stable")
    order = order.take(np.arange(count), axis)
    case.expect(np.take_along_axis(x.array, order, axis), order)


def sort_key(value):
    if isinstance(value, str):
        return value.encode()
    return (math.inf, 1) if value != value else (value.real, value.imag)


@generator("Unique")
def unique(case):
    case.exact = True
    shape = case.shape(min_rank=1, max_rank=3)
    few = case.array(case.type(), [case.integer(1, 4)])
    x = case.given(few[case.numbers.integers(0, few.size, shape)])
    axis, ascending = case.maybe(case.axis(x.rank), 0.5), case.flag()
    wanted = [True] + [case.chance(0.7) for _ in range(case.integer(0, 3))]
    case.node(x, axis=axis, sorted=ascending, outputs=wanted)
    slices = x.array.reshape(-1, 1) if axis is None else np.moveaxis(x.array, axis, 0)
    keys = [tuple(map(sort_key, np.ravel(part).tolist())) for part in slices]
    groups = list(dict.fromkeys(keys)) if ascending == 0 else sorted(set(keys))
    lists = [map(keys.index, groups), map(groups.index, keys), map(keys.count, groups)]
    firsts, inverse, counts = (np.fromiter(items, np.int64) for items in lists)
    results = [x.array.take(firsts, axis), firsts, inverse, counts]
    case.expect(*(result for result, is_wanted in zip(results, wanted, strict=False) if is_wanted))


@generator("Compress")
def compress(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    axis = case.maybe(case.axis(x.rank))
    length = x.array.size if axis is None else x.shape[axis]
    condition = case.input(bool, [case.pick(length, case.integer(0, length))])
    case.node(x, condition, axis=axis)


@generator("NonZero")
def nonzero(case):
    array = case.array(case.type(), case.shape())
    array[case.numbers.random(array.shape) < 0.4] = "" if array.dtype == STRING else 0
    case.node(case.given(array))
    case.expect(np.argwhere(array).T)


@generator("Trilu")
def triangle(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=2))
    diagonal, upper = case.maybe(case.pick(case.integer(-8, 8), 2**63 - 1, -(2**63))), case.flag()
    case.node(x, case.ints(diagonal), upper=upper)
    rows, columns = np.indices(x.shape[-2:])
    keeps = np.less_equal if upper == 0 else np.greater_equal
    zero = np.array("" if x.dtype == STRING else 0, x.dtype)
    case.expect(np.where(keeps(columns - rows, diagonal or 0), x.array, zero))


@generator("EyeLike")
def eye(case):
    x = case.input(case.type("T1"), case.shape(2))
    case.node(x, dtype=case.maybe(onnx_type(case.type("T2"))), k=case.maybe(case.integer(-8, 8)))


@generator("ReverseSequence")
def reverse_sequence(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=2))
    batch = case.integer(0, 1)
    lengths = case.numbers.integers(0, x.shape[1 - batch] + 1, x.shape[batch])
    case.node(x, case.given(lengths), batch_axis=batch, time_axis=1 - batch)


@generator("CenterCropPad")
def center(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    axes = case.maybe(case.axes(x.rank))
    sizes = [case.size() for _ in axes or x.shape]
    case.node(x, case.given(sizes, case.type("Tind")), axes=axes)
    if x.dtype == STRING:
        case.distrust("reference", "it pads strings with the number 0")


@generator("Tile", since=6)
def tile(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    case.node(x, case.ints([case.pick(0, 1, 1, 1, 2, 2, 3) for _ in x.shape]))


@generator("Tile", until=5)
def tile_one_axis(case):
    case.exact = True
    x = case.input(case.type(), case.shape(min_rank=1))
    count, axis = case.integer(1, 3), case.axis(x.rank)
    case.node(x, case.given(count, x.dtype), case.given(axis, x.dtype))
    case.expect(np.concatenate([x.array] * count, axis))


@generator("NonMaxSuppression")
def suppression(case):
    batch, classes, count = case.size(), case.size(), case.pick(0, 1, 5, 20)
    is_centered = case.flag()
    boxes = case.input(np.float32, [batch, count, 4], 0, 3)
    scores = case.input(np.float32, [batch, classes, count], 0, 1)
    limit = case.maybe(case.pick([0], [1], [3], [100]), 0.9)
    overlap, score = (case.maybe([case.pick(0.0, 0.5, case.real(0, 1))]) for _ in range(2))
    thresholds = (case.given(value, np.float32) for value in (overlap, score))
    case.node(boxes, scores, case.ints(limit), *thresholds, center_point_box=is_centered)
