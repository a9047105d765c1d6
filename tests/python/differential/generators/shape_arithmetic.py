"""Short graphs that compute shapes, as exporters write them."""

import numpy as np

from differential import generator


class Sizes:
    """Builds one-element int64 tensors from an input's sizes, and knows what each will hold."""

    def __init__(self, case, empty=True):
        self.case = case
        self.x = case.input(np.float32, case.shape(min_rank=1, max_rank=3, empty=empty), -1, 1)

    def number(self, value):
        return self.case.constant([value], np.int64)

    def size(self, axis=None):
        case, rank = self.case, self.x.rank
        axis = case.integer(0, rank - 1) if axis is None else axis
        way = case.pick("gather", "scalar", "slice", "shape" if case.opset >= 15 else "slice")
        if way == "shape":
            return case.node(self.x, op="Shape", start=axis, end=axis + 1), self.x.shape[axis]
        shape, index = case.node(self.x, op="Shape"), case.spell_axis(axis, rank)
        if way == "gather":
            value = case.node(shape, self.number(index), op="Gather")
        elif way == "slice":
            value = case.node(shape, self.number(axis), self.number(axis + 1), op="Slice")
        else:
            scalar = case.node(shape, case.constant(index, np.int64), op="Gather")
            value = case.node(scalar, self.number(0), op="Unsqueeze")
        return value, self.x.shape[axis]

    def expression(self, depth=2):
        """Any integer, negative ones too."""
        case = self.case
        if not depth or case.chance(0.2):
            number = case.integer(-3, 4)
            return self.size() if case.chance(0.7) else (self.number(number), number)
        (left, a), (right, b) = self.expression(depth - 1), self.expression(depth - 1)
        results = {"Add": a + b, "Sub": a - b, "Mul": a * b, "Min": min(a, b), "Max": max(a, b)}
        results |= {"Div": int(a / b), "Mod": a % b} if b else {}
        op = case.pick(*results, "Neg", "Where", "Cast")
        if op == "Neg":
            return case.node(left, op=op), -a
        if op == "Cast":
            return case.node(case.node(left, op=op, to=case.pick(1, 6)), op=op, to=7), a
        if op == "Where":
            test, holds = case.pick(("Equal", a == b), ("Less", a < b), ("Greater", a > b))
            chosen = case.node(case.node(left, right, op=test), self.number(2), left, op=op)
            return chosen, 2 if holds else a
        return case.node(left, right, op=op), results[op]

    def length(self):
        """From 0 to 12."""
        value, number = self.expression()
        if number < 0:
            value, number = self.case.node(value, op=self.case.pick("Abs", "Neg")), -number
        return self.case.node(value, self.number(12), op="Min") if number > 12 else value

    def join(self, values):
        return self.case.node(*values, op="Concat", axis=0)


@generator(since=13, weight=3)
def fill(case):
    sizes = Sizes(case)
    shape = sizes.join([sizes.length() for _ in range(case.integer(1, 3))])
    if case.chance():
        case.node(shape, op="ConstantOfShape")
    else:
        case.node(case.input(np.float32, [1]), shape, op="Expand")


@generator(since=13, weight=3)
def computed_slice(case):
    sizes = Sizes(case)
    start, end = (sizes.expression(1)[0] for _ in range(2))
    axis, step = case.axis(sizes.x.rank), case.pick(1, 1, 2, -1, -2)
    if step < 0:
        case.distrust("reference", "it does not clamp a start before the beginning to 0")
    case.node(sizes.x, start, end, sizes.number(axis), sizes.number(step), op="Slice")


@generator(since=13, weight=2)
def computed_range(case):
    sizes = Sizes(case)
    start, limit = (case.node(sizes.expression(1)[0], op="Squeeze") for _ in range(2))
    case.node(start, limit, case.constant(case.pick(1, 2, -1, -3), np.int64), op="Range")


@generator(since=14, weight=3)
def computed_reshape(case):
    allow_zero = case.flag()
    sizes = Sizes(case, empty=bool(allow_zero))
    parts = [sizes.size(axis)[0] for axis in case.axes(sizes.x.rank, sizes.x.rank, False)]
    if len(parts) > 1 and case.chance():
        parts[:2] = [case.node(*parts[:2], op="Mul")]
    if sizes.x.array.size and case.chance():
        parts[case.integer(0, len(parts) - 1)] = sizes.number(-1)
    y = case.node(sizes.x, sizes.join(parts), op="Reshape", allowzero=allow_zero)
    case.output(y, case.node(case.node(y, op="Shape"), op="ReduceProd"))


@generator(since=13, weight=2)
def pad_to_multiple(case):
    sizes = Sizes(case)
    rank, multiple = sizes.x.rank, sizes.number(case.integer(2, 4))
    missing = case.node(case.node(sizes.size(rank - 1)[0], op="Neg"), multiple, op="Mod")
    pads = sizes.join([case.constant([0] * (2 * rank - 1), np.int64), missing])
    y = case.node(sizes.x, pads, op="Pad")
    case.node(y, sizes.x, op="Concat", axis=-1)
