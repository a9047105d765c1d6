"""Seeded random float32 graphs that mix layouts, views and fusions as real networks do."""

import math
import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

OPSET = 19
MAX_ELEMENTS = 40_000


class RandomGraph:
    """Each step adds a few nodes after an existing value. ONNX's own inference tracks shapes."""

    opset = OPSET

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.weights, self.feeds = [], {}, {}
        self.types = {}
        spatial = self.random.choice([0, 1, 2, 2, 2, 2, 3])
        shape = [self.pick(1, 1, 2, 3), self.pick(1, 2, 3, 8, 12, 17, 32)]
        shape += [self.random.randint(1, 14 if spatial < 3 else 6) for _ in range(spatial)]
        self.values = [self.input(shape)]
        for _ in range(self.random.randint(1, 12)):
            x = self.values[-1] if self.chance(0.75) else self.pick(*self.values)
            result = self.pick(*STEPS)(self, x, self.shape(x))
            if result and math.prod(self.shape(result)) <= MAX_ELEMENTS:
                self.values.append(result)

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, name):
        return [dim.dim_value for dim in self.types[name].tensor_type.shape.dim]

    def declare(self, array):
        name = f"v{len(self.types)}"
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.types[name] = helper.make_tensor_type_proto(element, array.shape)
        return name

    def input(self, shape, scale=1.0):
        array = np.asarray(self.numbers.standard_normal(shape) * scale, np.float32)
        name = self.declare(array)
        self.feeds[name] = array
        return name

    def constant(self, values, dtype=np.float32):
        array = np.asarray(values, dtype)
        name = self.declare(array)
        self.weights[name] = numpy_helper.from_array(array, name)
        return name

    def ints(self, values):
        return self.constant(values, np.int64)

    def weight(self, shape, scale=1.0):
        """Usually a constant, sometimes computed at run time."""
        if self.chance(0.15):
            return self.input(shape, scale)
        return self.constant(self.numbers.standard_normal(shape) * scale)

    def node(self, op_type, *inputs, outputs=1, **attributes):
        names = [f"v{len(self.types) + i}" for i in range(outputs)]
        node = helper.make_node(op_type, inputs, names, **attributes)
        schema = onnx.defs.get_schema(op_type, self.opset)
        known = {name: self.weights[name] for name in inputs if name in self.weights}
        types = {name: self.types[name] for name in inputs if name}
        self.types |= onnx.shape_inference.infer_node_outputs(schema, node, types, known)
        self.nodes.append(node)
        return names[0] if outputs == 1 else names

    def model(self):
        def port(name):
            shape = self.shape(name)
            shape = self.pick(
                shape, shape, [None, *shape[1:]] if shape else [], [None] * len(shape)
            )
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        outputs = dict.fromkeys([self.values[-1], self.pick(*self.values)])
        graph = helper.make_graph(
            self.nodes,
            "random",
            [port(name) for name in self.feeds],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            list(self.weights.values()),
        )
        return helper.make_model(
            graph, ir_version=9, opset_imports=[helper.make_opsetid("", OPSET)]
        )


def window(g, shape, dilate):
    kernel = [g.pick(1, 1, 2, 3, 3, 5, 7) for _ in shape[2:]]
    dilations = [g.pick(1, 1, 1, 2) if dilate else 1 for _ in kernel]
    pads = [g.random.randint(0, k - 1) for k in kernel * 2]
    for i, size in enumerate(shape[2:]):
        if (kernel[i] - 1) * dilations[i] + 1 > size + pads[i] + pads[len(kernel) + i]:
            kernel[i], pads[i], pads[len(kernel) + i] = 1, 0, 0
    strides = [g.pick(1, 1, 1, 2, 3) for _ in kernel]
    return {"kernel_shape": kernel, "dilations": dilations, "pads": pads, "strides": strides}


def convolve(g, x, shape):
    if not 3 <= len(shape) <= 5:
        return None
    groups = g.pick(
        1, 1, shape[1], g.pick(*[n for n in range(1, shape[1] + 1) if shape[1] % n == 0])
    )
    filters = groups * (g.random.randint(1, 40) if groups == 1 else g.pick(1, 1, 1, 2, 5))
    attributes = window(g, shape, dilate=True)
    if g.chance(0.15):
        attributes |= {
            "auto_pad": g.pick("SAME_UPPER", "SAME_LOWER"),
            "pads": None,
            "dilations": None,
        }
    size = [filters, shape[1] // groups, *attributes["kernel_shape"]]
    bias = [g.weight([filters])] if g.chance(0.6) else []
    weights = g.weight(size, math.prod(size[1:]) ** -0.5)
    return g.node("Conv", x, weights, *bias, group=groups, **attributes)


def pool(g, x, shape):
    if not 3 <= len(shape) <= 5:
        return None
    attributes = window(g, shape, dilate=False)
    if g.chance(0.5):
        return g.node("MaxPool", x, **attributes)
    return g.node("AveragePool", x, count_include_pad=g.pick(0, 1), **attributes)


def multiply(g, x, shape):
    if not shape:
        return None
    depth, columns = shape[-1], g.pick(1, 3, 16, 29, 70)
    if len(shape) == 2 and g.chance(0.7):
        flip_a, flip_b = g.pick(0, 1), g.pick(0, 1)
        rows, depth = shape[::-1] if flip_a else shape
        b = g.weight([columns, depth] if flip_b else [depth, columns], depth**-0.5)
        c = g.pick(None, [], [columns], [1, columns], [rows, 1], [rows, columns])
        terms = [] if c is None else [g.weight(c)]
        factors = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
        return g.node("Gemm", x, b, *terms, transA=flip_a, transB=flip_b, **factors)
    batch = [g.pick(size, 1) for size in shape[:-2]]
    if len(shape) > 1 and g.chance(0.3):
        size = g.pick([shape[-2]], [columns, shape[-2]], [*batch, columns, shape[-2]])
        return g.node("MatMul", g.weight(size, shape[-2] ** -0.5), x)
    size = g.pick([depth], [depth, columns], [depth, columns], [*batch, depth, columns])
    return g.node("MatMul", x, g.weight(size, depth**-0.5))


def activate(g, x, shape):
    def number(value):
        return g.constant(value)

    def product(*factors):
        factors = g.random.sample(factors, len(factors))
        return g.node("Mul", g.node("Mul", *factors[:2]), factors[2])

    def gelu():
        erf = g.node("Erf", g.node("Div", x, number(math.sqrt(2))))
        return product(x, number(0.5), g.node("Add", erf, number(1)))

    def tanh_gelu():
        cube = g.node("Mul", g.node("Pow", x, number(3)), number(g.pick(0.044715, 0.05)))
        tanh = g.node("Tanh", g.node("Mul", number(0.7978845608), g.node("Add", x, cube)))
        return product(x, number(0.5), g.node("Add", number(1), tanh))

    def hard_swish():
        gate = g.node("Clip", g.node("Add", x, number(3)), number(0), number(g.pick(6, 6, 5)))
        return product(x, gate, number(1 / 6))

    return g.pick(
        lambda: g.node(g.pick("Relu", "Relu", "Sigmoid", "Tanh", "Neg", "Abs", "Elu"), x),
        lambda: g.node(g.pick("LeakyRelu", "HardSigmoid"), x, alpha=0.3),
        lambda: g.node("Clip", x, g.pick("", number(-0.5)), number(0.9)),
        lambda: g.node("Mul", x, g.node("Sigmoid", g.pick(x, g.node("Mul", x, number(1.702))))),
        gelu,
        tanh_gelu,
        hard_swish,
    )()


def combine(g, x, shape):
    twins = [value for value in g.values if g.shape(value) == shape]
    repeated = [g.pick(size, 1) for size in shape][g.random.randint(0, len(shape)) :]
    channels = shape[1:2] + [1] * (len(shape) - 2)
    other = g.pick(g.pick(*twins), g.weight(repeated), g.weight(channels), g.weight(shape[-1:]))
    op_type = g.pick("Add", "Add", "Add", "Mul", "Sub", "Max", "Min", "PRelu", "Div")
    if op_type == "Div":
        return g.node("Div", x, g.constant(g.numbers.uniform(0.5, 2, channels)))
    return g.node(op_type, *([x, other] if op_type == "PRelu" or g.chance(0.5) else [other, x]))


def normalize(g, x, shape):
    if len(shape) < 2:
        return None
    kind = g.pick("batch", "batch", "softmax", "layer", "spelled out")
    if kind == "softmax":
        return g.node("Softmax", x, axis=g.random.randrange(len(shape)))
    if kind == "batch":
        variance = g.constant(g.numbers.uniform(0.5, 2, shape[1]))
        return g.node("BatchNormalization", x, *(g.weight(shape[1:2]) for _ in "gbm"), variance)
    axis = g.pick(-1, -1, -2)
    scale, shift = g.weight(shape[axis:]), g.weight(shape[axis:])
    if kind == "layer":
        return g.node("LayerNormalization", x, scale, shift, axis=axis, epsilon=0.1)
    axes = g.ints(g.pick(range(axis, 0), range(axis, 0), [1]))
    centered = g.node("Sub", x, g.node("ReduceMean", x, axes))
    squares = (
        g.node("Pow", centered, g.constant(2))
        if g.chance(0.5)
        else g.node("Mul", centered, centered)
    )
    deviation = g.node("Sqrt", g.node("Add", g.node("ReduceMean", squares, axes), g.constant(0.1)))
    return g.node("Add", shift, g.node("Mul", g.node("Div", centered, deviation), scale))


def reduce(g, x, shape):
    if len(shape) > 2 and g.chance(0.4):
        pooled = g.node(g.pick("GlobalAveragePool", "GlobalMaxPool"), x)
        return g.node("Mul", x, g.node("Sigmoid", pooled)) if g.chance(0.6) else pooled
    if not shape:
        return None
    axes = g.random.sample(range(len(shape)), g.random.randint(1, min(2, len(shape))))
    op_type = g.pick("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2")
    return g.node(op_type, x, g.ints(axes), keepdims=g.pick(0, 1, 1))


def join(g, x, shape):
    if not shape:
        return None
    axis = 1 if len(shape) > 1 and g.chance(0.6) else g.random.randrange(len(shape))

    def others(value):
        return [size for i, size in enumerate(g.shape(value)) if i != axis] + [len(g.shape(value))]

    parts = [x] + [
        g.pick(*(v for v in g.values if others(v) == others(x))) for _ in range(g.pick(1, 2))
    ]
    if len(shape) > 2 and axis == 1:
        size = [g.pick(1, 5, 16), shape[1]] + [1] * (len(shape) - 2)
        parts.append(g.node("Conv", x, g.weight(size, shape[1] ** -0.5)))
    return g.node("Concat", *g.random.sample(parts, len(parts)), axis=axis)


def look_again(g, x, shape):
    if not shape:
        return g.node("Unsqueeze", x, g.ints([0, 1]))
    axis = g.random.randrange(len(shape))
    size = shape[axis]

    def reshape():
        factor = g.pick(*[n for n in range(1, size + 1) if size % n == 0])
        split = [*shape[:axis], factor, -1, *shape[axis + 1 :]]
        merged = [*shape[:axis], -1, *shape[axis + 2 :]]
        return g.node("Reshape", x, g.ints(merged if len(shape) > 4 else g.pick(split, merged)))

    def cut():
        start, step = g.random.randrange(size), g.pick(1, 1, 2, -1, -3)
        end = g.random.randint(start + 1, size + 1) if step > 0 else -size - 1
        return g.node("Slice", x, g.ints([start]), g.ints([end]), g.ints([axis]), g.ints([step]))

    def split():
        if size < 2:
            return None
        first = g.random.randint(1, size - 1)
        *rest, chosen = g.random.sample(
            g.node("Split", x, g.ints([first, size - first]), axis=axis, outputs=2), 2
        )
        g.values += rest
        return chosen

    def resize():
        scales = [1, 1] + [g.pick(1, 2, 3, 1.5) for _ in shape[2:]]
        modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.node("Resize", x, "", g.constant(scales), **modes) if len(shape) > 2 else None

    def pad():
        pads = [g.random.randint(0, min(2, n - 1)) for n in shape * 2]
        return g.node("Pad", x, g.ints(pads), mode=g.pick("constant", "edge", "reflect"))

    return g.pick(
        lambda: g.node("Transpose", x, perm=g.random.sample(range(len(shape)), len(shape))),
        lambda: g.node("Expand", x, g.ints([g.pick(1, 3) if n == 1 else 1 for n in shape])),
        lambda: g.node("Tile", x, g.ints([g.pick(1, 1, 2) for _ in shape])),
        lambda: g.node("Gather", x, g.ints(g.numbers.integers(-size, size, 3)), axis=axis),
        lambda: g.node("Flatten", x, axis=axis),
        reshape,
        cut,
        split,
        resize,
        pad,
    )()


STEPS = (
    [convolve] * 4
    + [activate, combine, look_again] * 3
    + [multiply, join, normalize] * 2
    + [pool, reduce]
)
