"""If, Loop and Scan: nested, reading outer values, with no iterations and with growing state."""

import numpy as np
from onnx import TensorProto, helper

from differential import generator

FLOATS = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
NUMBER = helper.make_tensor_type_proto(TensorProto.INT64, [])
CONDITION = helper.make_tensor_type_proto(TensorProto.BOOL, [])


def floats(case, shape, constant=None):
    return case.input(np.float32, shape, -1, 1, constant=constant)


def as_list(values):
    return values if isinstance(values, list) else [values]


def transform(case, x, outer, depth):
    """Nodes that keep the shape of `x`. Each of `outer` broadcasts to it."""
    way = case.pick("unary", "binary", "binary", *["if", "loop"] * (depth > 0))
    if way == "unary":
        return case.node(x, op=case.pick("Tanh", "Relu", "Neg", "Identity"))
    if way == "binary":
        return case.node(x, case.pick(x, *outer), op=case.pick("Add", "Sub", "Max"))

    def inner(value):
        return transform(case, value, [x, *outer], depth - 1)

    if way == "if":
        return branch(case, case.input(bool, []), lambda: [inner(x)], lambda: [inner(x)])

    def body(number, condition, state):
        return [case.node(condition, op="Identity"), inner(state)]

    trips, graph = case.ints(case.integer(0, 3)), case.subgraph(body, NUMBER, CONDITION, FLOATS)
    return case.node(trips, case.given(True), x, op="Loop", body=graph)


def branch(case, condition, build_then, build_else, outputs=1):
    graphs = {"then_branch": case.subgraph(build_then), "else_branch": case.subgraph(build_else)}
    return case.node(condition, op="If", outputs=outputs, **graphs)


@generator(since=11, weight=4)
def nested(case):
    x = floats(case, case.shape(max_rank=3))
    outer = [floats(case, case.broadcastable(x.shape))]
    for _ in range(case.integer(1, 3)):
        x = transform(case, x, outer, depth=3)
    case.output(x)


@generator("If", weight=3)
def branches_of_different_shapes(case):
    count = case.integer(1, 2)

    def build():
        return [case.node(floats(case, case.shape(max_rank=2)), op="Abs") for _ in range(count)]

    def build_alike():
        return [case.node(x, op=case.pick("Abs", "Neg")) for _ in range(count)]

    x = floats(case, case.shape())
    chosen = build if case.opset >= 11 else build_alike
    results = branch(case, case.input(bool, case.pick([], [1])), chosen, chosen, count)
    case.output(*(case.node(y, op="Relu") for y in as_list(results)))


@generator(since=13, weight=2)
def branch_on_a_size(case):
    """PyTorch's squeeze: the branch that is not taken would fail."""
    x = floats(case, [*case.shape(max_rank=2), case.pick(1, 2)])
    last = case.constant([-1], np.int64)
    size = case.node(case.node(x, op="Shape"), last, op="Gather")
    is_one = case.node(size, case.constant([1], np.int64), op="Equal")
    branch(
        case,
        is_one,
        lambda: [case.node(x, last, op="Squeeze")],
        lambda: [case.node(x, op="Identity")],
    )
    case.expect(x.array[..., 0] if x.shape[-1] == 1 else x.array)


@generator("Loop", since=11, weight=5)
def loop(case):
    count, limit, starts = case.integer(0, 4), case.integer(0, 3), case.chance(0.85)
    counts, tests = case.pick((True, False), (False, True), (True, True))
    grows, scans = case.chance(), case.chance()
    trips = min([count] * counts + [(limit + 1) * starts] * tests)
    # Only sizes that are fixed can show in a stack of nothing.
    constant = True if scans and not trips else None
    x = floats(case, case.shape(min_rank=1, max_rank=2), constant)
    step = floats(case, x.shape, constant)

    def body(number, condition, total, history):
        goes_on = case.node(condition, op="Identity")
        if tests:
            goes_on = case.node(number, case.ints(limit), op="Less")
        total = case.node(total, step, op="Add")
        history = case.node(*[history, total][: 1 + grows], op="Concat", axis=0)
        scanned = [case.node(total, op="Neg"), case.node(number, op="Identity")] if scans else []
        return [goes_on, total, history, *scanned]

    graph = case.subgraph(body, NUMBER, CONDITION, FLOATS, FLOATS)
    controls = (case.ints(count) if counts else None, case.given(starts) if tests else None)
    case.node(*controls, x, x, body=graph, outputs=2 + 2 * scans)
    totals = np.cumsum([x.array] + [step.array] * trips, 0, np.float32)
    history = np.concatenate(totals) if grows else x.array
    case.expect(totals[-1], history, *[-totals[1:], np.arange(trips)] * scans)


def running_sum(case, outer):
    def body(total, *items):
        total = case.node(total, *items, op="Sum")
        return [total, case.node(total, outer, op="Mul")]

    return body


@generator("Scan", since=9, weight=5)
def scan(case):
    state = floats(case, case.shape(max_rank=2))
    length, count, outer = case.integer(1, 4), case.integer(1, 2), floats(case, [])
    rank = state.rank + 1
    axes = case.maybe([case.axis(rank) for _ in range(count)])
    directions = case.maybe([case.integer(0, 1) for _ in range(count)])
    output_axis, output_direction = case.maybe([case.axis(rank)]), case.pick(None, [0], [1])
    steps = [case.array(np.float32, [length, *state.shape], -1, 1) for _ in range(count)]
    scanned = [
        case.given(np.moveaxis(step[::-1] if backward else step, 0, axis).copy())
        for step, axis, backward in zip(steps, axes or [0, 0], directions or [0, 0], strict=False)
    ]
    case.node(
        state,
        *scanned,
        body=case.subgraph(running_sum(case, outer), *[FLOATS] * (1 + count)),
        num_scan_inputs=count,
        scan_input_axes=axes,
        scan_input_directions=directions,
        scan_output_axes=output_axis,
        scan_output_directions=output_direction,
        outputs=2,
    )
    totals = state.array + np.cumsum(sum(steps), 0)
    stack = (totals[::-1] if output_direction == [1] else totals) * outer.array
    case.expect(totals[-1], np.moveaxis(stack, 0, output_axis[0] if output_axis else 0))


@generator("Scan", until=8)
def scan_of_a_batch(case):
    batch, length, shape = case.integer(1, 3), case.integer(1, 4), case.shape(1, empty=False)
    lengths = case.maybe([case.integer(1, length) for _ in range(batch)])
    case.node(
        case.ints(lengths),
        floats(case, [batch, *shape]),
        floats(case, [batch, length, *shape]),
        body=case.subgraph(running_sum(case, floats(case, [])), FLOATS, FLOATS),
        num_scan_inputs=1,
        directions=case.pick(None, [0], [1]),
        outputs=2,
    )
