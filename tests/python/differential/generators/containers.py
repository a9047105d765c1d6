"""Sequences and optionals, alone and inside control flow."""

import numpy as np
from onnx import TensorProto, helper

from differential import generator
from differential.elements import onnx_type

COMMON_TYPES = [np.float32, np.float64, np.int64, np.int32, np.uint8, bool, np.float16, object]
BOOL = helper.make_tensor_type_proto(TensorProto.BOOL, [])
INT64 = helper.make_tensor_type_proto(TensorProto.INT64, [])


def tensor_type(dtype, shape=None):
    return helper.make_tensor_type_proto(onnx_type(dtype), shape)


def sequence_type(dtype):
    return helper.make_sequence_type_proto(tensor_type(dtype))


def sequence(case, dtype, shapes):
    """A sequence that is fed, or else made by a node, so that its length and sizes are known."""
    case.exact = True
    if case.chance(0.4):
        return case.feed([case.array(dtype, shape) for shape in shapes], sequence_type(dtype))
    if not shapes:
        return case.node(op="SequenceEmpty", dtype=onnx_type(dtype))
    return case.node(*(case.input(dtype, shape) for shape in shapes), op="SequenceConstruct")


def some_shapes(case, count):
    common = case.shape(max_rank=3)
    variety = case.pick(lambda: common, lambda: case.shape(len(common)), case.shape)
    return [variety() for _ in range(count)]


def position(case, length, extra=0):
    return case.given(case.integer(-length, length - 1 + extra), case.pick(np.int32, np.int64))


@generator(since=11, until=25, weight=4)
def sequence_edits(case):
    case.distrust("reference", "it inserts at the front when asked for the end")
    dtype = case.pick(*COMMON_TYPES)
    shapes = some_shapes(case, 8)
    length = case.integer(0, 4)
    items = sequence(case, dtype, shapes[:length])
    for shape in shapes[4 : case.integer(4, 8)]:
        if length and case.chance(0.4):
            items = case.node(items, case.maybe(position(case, length)), op="SequenceErase")
            length -= 1
        else:
            place = case.maybe(position(case, length, extra=1))
            items = case.node(items, case.input(dtype, shape), place, op="SequenceInsert")
            length += 1
    if case.opset >= 14 and case.chance(0.3):
        items = case.node(items, op="Identity")
    case.output(case.node(items, op="SequenceLength"))
    if items.name not in case.feeds:
        case.output(items)
    if length:
        case.output(case.node(items, position(case, length), op="SequenceAt"))


@generator("SplitToSequence", weight=2)
def split(case):
    case.exact = True
    x = case.input(case.type("T"), case.shape(min_rank=1))
    axis = case.axis(x.rank)
    size = x.shape[axis]
    cuts = sorted(case.integer(0, size) for _ in range(case.integer(0, 3)))
    sizes = case.pick(None, case.integer(1, size + 1), np.diff([0, *cuts, size]))
    given = case.given(sizes, case.pick(np.int32, np.int64))
    parts = case.node(x, given, axis=axis, keepdims=case.flag())
    if size and x.dtype.name != "bfloat16" and case.chance():
        case.output(parts, case.node(parts, case.ints(-1), op="SequenceAt"))
        if sizes is not None:
            case.output(case.node(parts, op="ConcatFromSequence", axis=axis))


@generator("ConcatFromSequence", weight=2)
def concat(case):
    stacks = case.flag()
    shape = case.shape(min_rank=0 if stacks else 1, max_rank=3)
    axis = case.axis(len(shape) + bool(stacks))
    shapes = [list(shape) for _ in range(case.integer(1, 4))]
    if not stacks and case.chance():
        for own in shapes:
            own[axis] = case.size()
    case.node(sequence(case, case.pick(*COMMON_TYPES), shapes), axis=axis, new_axis=stacks)


@generator(since=15, weight=2)
def optionals(case):
    case.exact = True
    dtype, is_sequence = case.pick(*COMMON_TYPES), case.chance()
    inner = sequence_type(dtype) if is_sequence else tensor_type(dtype)
    arrays = [case.array(dtype, shape) for shape in some_shapes(case, case.integer(1, 3))]
    content = case.maybe(arrays if is_sequence else arrays[0])
    if case.chance():
        value = case.feed(content, helper.make_optional_type_proto(inner))
    elif content is None:
        value = case.node(op="Optional", type=inner)
    else:
        value = case.feed(content, inner)
        if case.opset < 18 or case.chance():
            value = case.node(value, op="Optional")
    case.output(case.node(value, op="OptionalHasElement"))
    if content is not None:
        case.output(case.node(value, op="OptionalGetElement"))
    case.expect(np.array(content is not None), *([] if content is None else [content]))


@generator(since=16, until=25, weight=2)
def sequence_in_loop(case):
    """Each iteration adds an item, whose size may be the iteration's number."""
    case.distrust("reference", "it gives stacked scalars a second axis")
    x = case.input(np.float32, [5, case.size()])
    start = sequence(case, np.float32, [x.shape] * case.integer(0, 2))
    trips, grows = case.integer(1, 4), case.chance()

    def body(number, condition, items):
        item = x
        if grows:
            end = case.node(number, case.ints([0], constant=True), op="Unsqueeze")
            item = case.node(x, case.ints([0], constant=True), end, op="Slice")
        items = case.node(items, item, op="SequenceInsert")
        return case.node(condition, op="Identity"), items, case.node(items, op="SequenceLength")

    graph = case.subgraph(body, INT64, BOOL, sequence_type(np.float32))
    inputs = case.ints(trips), case.given(True), start
    items, lengths = case.node(*inputs, op="Loop", body=graph, outputs=2)
    case.output(items, lengths, case.node(items, op="ConcatFromSequence", axis=0))
    case.output(case.node(items, position(case, trips), op="SequenceAt"))


@generator(since=16, weight=2)
def containers_in_branches(case):
    dtype, wraps = case.pick(*COMMON_TYPES), case.chance()
    shapes = some_shapes(case, 3)
    if wraps:
        case.distrust("reference", "it gives an optional as a list")

    def branch():
        if wraps and case.chance(0.3):
            return [case.node(op="Optional", type=sequence_type(dtype))]
        items = sequence(case, dtype, shapes[case.integer(0, 3) :])
        return [case.node(items, op="Optional" if wraps else "Identity")]

    branches = {name: case.subgraph(branch) for name in ("then_branch", "else_branch")}
    result = case.node(case.given(case.chance()), op="If", **branches)
    case.output(result, case.node(result, op="OptionalHasElement" if wraps else "SequenceLength"))


@generator("SequenceMap", weight=2)
def sequence_map(case):
    shapes = some_shapes(case, case.integer(0, 3))
    first = sequence(case, np.float32, shapes)
    second = sequence(case, np.float32, shapes) if case.chance() else case.input(np.float32, [])

    def body(a, b):
        return case.node(a, b, op="Add"), case.node(a, op="Shape")

    graph = case.subgraph(body, tensor_type(np.float32), tensor_type(np.float32))
    sums, sizes = case.node(first, second, body=graph, outputs=2)
    if shapes:
        case.output(sums, sizes, case.node(sums, position(case, len(shapes)), op="SequenceAt"))
