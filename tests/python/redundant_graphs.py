"""Seeded graphs full of what `optimize` rewrites, and of near misses that it must leave alone.

They are built for a batch of 5 and a length of 7. No other size has those factors, so a size that
has one is computed by the graph, as exporters do.
"""

import math
import random

import numpy as np
from onnx import TensorProto, helper

from random_graphs import RandomGraph

BATCH, LENGTH = 5, 7
FAR = 2**63 - 1


class RedundantGraph(RandomGraph):
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.weights, self.feeds, self.types = [], {}, {}, {}
        self.opset = self.pick(9, 11, 13, 17, 21, 24)
        shape = [self.pick(BATCH, BATCH, 1), self.pick(1, 2, 4, 6)]
        shape += [self.pick(LENGTH, 4), self.pick(1, 4, 6)][: self.pick(0, 1, 2, 2)]
        self.values = [self.input(shape)]
        for _ in range(self.random.randint(2, 14)):
            x = self.values[-1] if self.chance(0.85) else self.pick(*self.values)
            step, state = self.pick(*STEPS), self.random.getstate()
            result = step(self, x, self.shape(x))
            if result and self.chance(0.1):
                self.random.setstate(state)
                result = self.node("Add", result, step(self, x, self.shape(x)))
                self.random.seed(len(self.nodes) + seed)
            if result and 0 < math.prod(self.shape(result)) < 20_000:
                self.values.append(result)

    def noise(self, shape):
        return self.constant(self.numbers.uniform(0.5, 1.5, shape) * self.pick(1, 1, -1))

    def shaped(self, name, shape):
        self.types[name] = helper.make_tensor_type_proto(TensorProto.FLOAT, shape)
        return name

    def with_axes(self, op_type, x, axes):
        if self.opset < 13:
            return self.node(op_type, x, axes=axes)
        return self.node(op_type, x, self.ints(axes))

    def size(self, x, axis):
        size = self.node("Gather", self.node("Shape", x), self.ints(axis))
        if self.chance(0.2):
            size = self.node("Cast", self.node("Cast", size, to=6), to=7)
        return size

    def target(self, x, sizes):
        """Each size is a constant, or a list of the axes of x whose product it is."""
        parts = []
        for size in sizes:
            if isinstance(size, int):
                parts.append(self.ints([size]))
                continue
            product = self.size(x, size[0])
            for axis in size[1:]:
                product = self.node("Mul", product, self.size(x, axis))
            parts.append(self.with_axes("Unsqueeze", product, [0]))
        return self.node("Concat", *parts, axis=0)

    def model(self):
        def port(name):
            names = {BATCH: "batch", LENGTH: "length"} if is_free else {}
            return [names.get(size, size) for size in self.shape(name)]

        is_free = self.chance(0.7)
        value = helper.make_tensor_value_info
        outputs = dict.fromkeys([self.values[-1], self.pick(*self.values, *self.values[-1:] * 9)])
        graph = helper.make_graph(
            self.nodes,
            "redundant",
            [value(name, TensorProto.FLOAT, port(name)) for name in self.feeds],
            [value(name, TensorProto.FLOAT, [None] * len(self.shape(name))) for name in outputs],
            list(self.weights.values()),
        )
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, ir_version=12, opset_imports=opsets)

    def samples(self):
        """Also with empty axes, and with inputs that disagree on a size of one name."""
        yield self.feeds
        for batches, length in [((1, 1), 1), ((3, 3), 2), ((1, 3), 4), ((0, 0), 2), ((2, 2), 0)]:
            yield {
                name: self.numbers.standard_normal(
                    [{BATCH: batches[i > 0], LENGTH: length}.get(n, n) for n in array.shape],
                    np.float32,
                )
                for i, (name, array) in enumerate(self.feeds.items())
            }


def is_fixed(size):
    return size % BATCH != 0 and size % LENGTH != 0


def reshape(g, x, shape):
    axes = list(range(len(shape)))
    if g.chance(0.2):
        g.random.shuffle(axes)
    groups = []
    for axis in axes:
        if groups and g.chance(0.3):
            groups[-1].append(axis)
        else:
            groups.append([axis])
    sizes, result = [], []
    for group in groups:
        size = math.prod(shape[axis] for axis in group)
        split = [2, size // 2] if is_fixed(size) and size % 2 == 0 and g.chance(0.4) else None
        sizes += split or [size if is_fixed(size) and g.chance(0.5) else group]
        result += split or [size]
    if sizes and g.chance(0.3):
        sizes[g.random.randrange(len(sizes))] = -1
    if not 0 < len(sizes) <= 5:
        return None
    extra = {"allowzero": 1} if g.opset >= 14 and -1 not in sizes and g.chance(0.3) else {}
    return g.shaped(g.node("Reshape", x, g.target(x, sizes), **extra), result)


def unit_axes(g, x, shape):
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    if ones and len(shape) > 1 and g.chance(0.6):
        return g.with_axes("Squeeze", x, [g.pick(*ones)])
    if len(shape) > 4:
        return g.node("Flatten", x, axis=2)
    return g.with_axes("Unsqueeze", x, [g.random.randint(0, len(shape))])


def transpose(g, x, shape):
    order = g.random.sample(range(len(shape)), len(shape))
    x = g.node("Transpose", x, perm=order)
    if g.chance(0.5):
        x = g.pick(nothing, scale, activate)(g, x, g.shape(x))
        if g.chance(0.7) and len(g.shape(x)) == len(shape):
            x = g.node("Transpose", x, perm=np.argsort(order).tolist())
    return x


def cut(g, x, shape):
    for _ in range(g.pick(1, 2, 3)):
        axis = g.random.randrange(len(shape))
        start, end = g.pick(0, 0, 1, -2), g.pick(FAR, FAR, 3, 2, -1)
        if g.opset < 10:
            x = g.node("Slice", x, starts=[start], ends=[end], axes=[axis])
            continue
        step = g.pick(1, 1, 1, 2, -1)
        bounds = (start, end) if step > 0 else (-1, -FAR)
        lists = [*bounds, axis - g.pick(0, len(shape)), step]
        x = g.node("Slice", x, *(g.ints([number]) for number in lists))
    return x


def divide(g, x, shape):
    axis = g.random.randrange(len(shape))
    if shape[axis] < 2 or not is_fixed(shape[axis]) or g.opset < 10:
        return None
    bounds = g.pick([(0, 1), (1, FAR)], [(-1, FAR), (0, -1)], [(0, 2), (1, FAR)])
    parts = [g.node("Slice", x, g.ints([a]), g.ints([b]), g.ints([axis])) for a, b in bounds]
    return g.node("Concat", g.node("Tanh", parts[1]), parts[0], axis=axis)


def between_shapes(g, x, shape):
    def dense(g, x, shape):
        if not is_fixed(shape[-1]):
            return None
        return either_order(g, "Add", g.node("MatMul", x, g.noise([shape[-1], 2])), g.noise([2]))

    for step in (
        g.pick(reshape, unit_axes),
        g.pick(dense, activate, scale),
        g.pick(reshape, unit_axes),
    ):
        x = step(g, x, g.shape(x)) or x
    return x


def join(g, x, shape):
    axis = g.random.randrange(len(shape))
    if shape[axis] % 2 == 0 and g.chance(0.4):
        extra = {"num_outputs": 2} if g.opset >= 18 else {}
        parts = g.node("Split", x, outputs=2, axis=axis, **extra)
        return g.node("Concat", *parts[:: g.pick(1, -1)], axis=g.pick(axis, axis, 0))
    inner = g.node("Concat", *[x, g.node("Neg", x)][: g.pick(1, 2)], axis=axis)
    other = g.pick(axis, axis, g.random.randrange(len(shape)))
    return g.node("Concat", inner, x if other == axis else inner, axis=other)


def broadcastable(g, shape):
    sizes = [size if is_fixed(size) and g.chance(0.3) else 1 for size in shape]
    channel = [shape[1], *[1] * (len(shape) - 2)] if len(shape) > 1 and is_fixed(shape[1]) else []
    wider = [3 if size == 1 else 1 for size in shape]
    return g.pick([], [], [1], sizes, channel, channel, channel, wider)


def either_order(g, op_type, x, other):
    return g.node(op_type, *[x, other][:: 1 if op_type == "Div" else g.pick(1, -1)])


def scale(g, x, shape):
    return either_order(g, g.pick("Add", "Mul", "Sub", "Div"), x, g.noise(broadcastable(g, shape)))


def nothing(g, x, shape):
    def neutral():
        op_type, number = g.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1))
        return either_order(g, op_type, x, g.constant(np.full(broadcastable(g, shape), number)))

    def casts():
        # ONNX Runtime drops a round trip through float16 itself, so it cannot judge one.
        y = g.node("Cast", x, to=g.pick(TensorProto.DOUBLE, TensorProto.INT32, TensorProto.FLOAT))
        return g.node("Cast", y, to=TensorProto.FLOAT)

    return g.pick(
        neutral,
        casts,
        lambda: g.node(g.pick("Identity", "Dropout", "Sum"), x),
        lambda: g.node("Neg", g.node("Neg", x)),
        lambda: g.node("Tile", x, g.ints([1] * len(shape))),
        lambda: g.shaped(g.node("Expand", x, g.node("Shape", x)), shape),
        lambda: pad(g, x, [0] * 2 * len(shape)),
    )()


def expand(g, x, shape):
    other = g.input(shape) if all(is_fixed(n) or n in (BATCH, LENGTH) for n in shape) else x
    sizes = g.node("Shape", g.pick(x, other))
    if g.chance(0.5):
        number = helper.make_tensor("", TensorProto.FLOAT, [1], [g.pick(0, 1, 2.5)])
        wide = g.node("ConstantOfShape", sizes, value=number)
    else:
        wide = g.node("Expand", g.noise([]), sizes)
    return either_order(g, g.pick("Add", "Mul"), x, g.shaped(wide, shape))


def activate(g, x, shape):
    if g.chance(0.6):
        return g.node(g.pick("Relu", "Relu", "Abs", "Tanh"), x)
    if g.chance(0.5):
        gate = g.node("Add", g.node("Erf", g.node("Div", x, g.constant(2**0.5))), g.constant(1))
        return g.node("Mul", g.node("Mul", x, gate), g.constant(0.5))
    gate = g.node("Add", x, g.constant(3))
    if g.opset < 11:
        gate = g.node("Clip", gate, min=0.0, max=6.0)
    else:
        gate = g.node("Clip", gate, g.constant(0), g.constant(6))
    return g.node("Div", g.node("Mul", x, gate), g.constant(6))


def pad(g, x, pads, number=0.0):
    if g.opset < 11:
        return g.node("Pad", x, pads=pads, value=number)
    return g.node("Pad", x, g.ints(pads), g.constant(number))


def batch_norm(g, x, shape):
    if len(shape) < 2 or not is_fixed(shape[1]):
        return None
    variance = g.constant(g.numbers.uniform(0.5, 2, shape[1]))
    return g.node("BatchNormalization", x, *(g.noise(shape[1]) for _ in range(3)), variance)


def scales(g, x):
    for _ in range(g.pick(0, 1, 2, 3)):
        x = g.pick(scale, scale, batch_norm)(g, x, g.shape(x)) or x
    return x


def convolve(g, x, shape):
    if len(shape) not in (3, 4) or not is_fixed(shape[1]):
        return None
    rank, groups = len(shape) - 2, g.pick(1, shape[1], 2 - shape[1] % 2)
    width, kernel = g.pick(1, 2, 3), [g.pick(1, 3)] * rank
    if g.chance(0.3):
        x = g.node("Mul", x, g.noise(g.pick([], [shape[1], *[1] * rank])))
    if g.chance(0.3):
        x = pad(g, x, [0, 0, *[1] * rank, 0, 0, *[g.pick(0, 2)] * rank], g.pick(0.0, 0.0, 1.0))
    op_type, weights = g.pick(
        ("Conv", [groups * width, shape[1] // groups]), ("ConvTranspose", [shape[1], width])
    )
    bias = [g.noise(groups * width)] * g.pick(0, 1)
    pads = [kernel[0] // 2] * 2 * rank
    return scales(g, g.node(op_type, x, g.noise(weights + kernel), *bias, group=groups, pads=pads))


def multiply(g, x, shape):
    if not is_fixed(shape[-1]):
        return None
    width = g.pick(1, 2, 4)
    if len(shape) != 2 or g.chance(0.5):
        weights = g.node("Transpose", g.noise([width, shape[-1]]))
        product = g.node("MatMul", x, weights)
        return scales(g, product) if g.shape(product) else None
    flips = {"transA": g.pick(0, 1), "transB": g.pick(0, 1)}
    x = g.node("Transpose", x) if flips["transA"] else x
    weights = g.noise([shape[1], width][:: -1 if flips["transB"] else 1])
    bias = [g.noise(g.pick([], [width], [1, width]))] * (g.opset < 11 or g.chance(0.7))
    return scales(g, g.node("Gemm", x, weights, *bias, alpha=0.5, beta=g.pick(1.0, 2.0), **flips))


def branch(g, x, shape):
    def body():
        start = len(g.nodes)
        result = g.node("Identity", x if g.chance(0.3) else activate(g, x, shape))
        nodes, g.nodes[start:] = g.nodes[start:], []
        output = helper.make_tensor_value_info(result, TensorProto.FLOAT, None)
        return helper.make_graph(nodes, "branch", [], [output])

    condition = g.node("Equal", g.size(x, g.random.randrange(len(shape))), g.ints(g.pick(1, 4, 5)))
    result = g.shaped(f"v{len(g.types)}", shape)
    g.nodes.append(
        helper.make_node("If", [condition], [result], then_branch=body(), else_branch=body())
    )
    return result


STEPS = [reshape, convolve, multiply, transpose, unit_axes, nothing] * 2
STEPS += [cut, divide, between_shapes, join, scale, expand, activate, batch_norm, branch]
