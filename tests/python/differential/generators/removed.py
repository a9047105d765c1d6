"""The experimental operators that ONNX removed, against ONNX Runtime or their definitions."""

import math

import numpy as np

from differential import generator
from differential.elements import onnx_type

OLD = {"since": 7, "until": 8}


def floats(case, shape, **bounds):
    return case.input(case.pick(np.float32, np.float32, np.float16, np.float64), shape, **bounds)


def define(case, like, compute, *values, in_onnxruntime=False):
    """Expects `compute` of the values as doubles, unless ONNX Runtime can be the judge."""
    case.distrust("reference", "it has no schema for the operator")
    if not (in_onnxruntime and like.dtype == np.float32 and like.array.size):
        with np.errstate(all="ignore"):
            case.expect(compute(*(v.array.astype(np.float64) for v in values)).astype(like.dtype))


FORMULAS = {
    "Affine": lambda x, alpha, beta: alpha * x + beta,
    "ParametricSoftplus": lambda x, alpha, beta: alpha * np.log1p(np.exp(beta * x)),
    "ScaledTanh": lambda x, alpha, beta: alpha * np.tanh(beta * x),
    "Scale": lambda x, scale: scale * x,
}


@generator(*FORMULAS, **OLD)
def formula(case):
    x = floats(case, case.shape())
    names = ["scale"] if case.op == "Scale" else ["alpha", "beta"]
    constants = {name: case.real(-2, 2) for name in names}
    case.node(x, **constants)
    define(case, x, lambda x: FORMULAS[case.op](x, **constants), x, in_onnxruntime=True)


@generator()
def thresholded_relu(case):
    case.opsets[""] = case.integer(7, 9)
    x, alpha = floats(case, case.shape()), case.real(-2, 2)
    case.node(x, op="ThresholdedRelu", alpha=alpha)
    define(case, x, lambda x: np.where(x > alpha, x, 0), x, in_onnxruntime=True)


@generator("ImageScaler", **OLD)
def image_scaler(case):
    x, scale = floats(case, case.shape(4, empty=False)), case.real(-2, 2)
    bias = [case.real(-2, 2) for _ in range(x.shape[1])]
    case.node(x, scale=scale, bias=bias)
    define(case, x, lambda x: x * scale + np.reshape(bias, [-1, 1, 1]), x, in_onnxruntime=True)


@generator("Crop", **OLD)
def crop(case):
    left, top, right, bottom = border = [case.integer(0, 2) for _ in range(4)]
    batch, channels, height, width = case.shape(4)
    x = floats(case, [batch, channels, top + height + bottom, left + width + right])
    scale = case.maybe([case.integer(0, height), case.integer(0, width)], 0.4)
    height, width = scale or (height, width)
    case.exact = True
    case.node(x, border=border, scale=scale)
    define(case, x, lambda x: x[..., top:, left:][..., :height, :width], x, in_onnxruntime=True)


@generator("DynamicSlice", **OLD)
def dynamic_slice(case):
    x = floats(case, case.shape(min_rank=1))
    axes = case.maybe(case.axes(x.rank))
    chosen, index_type = axes or range(x.rank), case.pick(np.int32, np.int64)
    starts, ends = ([case.integer(-8, 8) for _ in chosen] for _ in range(2))
    case.exact = True
    case.node(x, *(case.given(values, index_type) for values in (starts, ends, axes)))
    cuts = dict(zip(chosen, map(slice, starts, ends), strict=True))
    key = tuple(cuts.get(axis, slice(None)) for axis in range(x.rank))
    define(case, x, lambda x: x[key], x, in_onnxruntime=True)


@generator()
def mean_variance(case):
    case.opsets[""] = case.integer(7, 8)
    x = floats(case, [case.integer(1, 3), case.integer(1, 3), 3, 4], special=False)
    across, scales = case.integer(0, 1), case.integer(0, 1)
    case.node(x, op="MeanVarianceNormalization", across_channels=across, normalize_variance=scales)
    over = {"axis": None if across else (0, 2, 3), "keepdims": True}
    define(
        case, x, lambda x: (x - x.mean(**over)) / x.std(**over) ** scales, x, in_onnxruntime=True
    )


@generator("ConstantFill", "GivenTensorFill", **OLD)
def fill(case):
    shape, extra = case.shape(max_rank=2), case.shape(max_rank=1)
    source, attributes = None, {"extra_shape": extra or None}
    match case.pick("attribute", "shape of the input", "input"):
        case "attribute":
            attributes = {"shape": shape + extra}
        case "input":
            source, attributes["input_as_shape"] = case.ints(shape), 1
        case _:
            source = case.input(np.float32, shape)
    case.exact = True
    if case.op == "ConstantFill":
        dtype, value = case.pick(np.float32, np.int32, np.int64, np.bool_), case.real(-5, 5)
        case.node(source, value=value, dtype=onnx_type(dtype), **attributes)
        case.expect(np.full(shape + extra, value).astype(dtype))
    else:
        values = case.array(np.float32, shape + extra)
        case.node(source, values=values.ravel().tolist() or None, **attributes)
        case.expect(values)


@generator("FC", **OLD)
def fully_connected(case):
    rows, depth, units = case.shape(max_rank=2), case.shape(min_rank=1, max_rank=2), case.size()
    x, length = floats(case, rows + depth, low=-1, high=1), math.prod(depth)
    weights = case.input(x.dtype, [units, *case.pick(depth, [length])], -1, 1)
    bias = case.input(x.dtype, [units])
    case.node(x, weights, bias, axis=len(rows))

    def compute(x, weights, bias):
        return x.reshape([*rows, length]) @ weights.reshape(units, length).T + bias

    define(case, x, compute, x, weights, bias)


@generator("GRUUnit", **OLD)
def gru_unit(case):
    batch, hidden, lead = case.size(), case.size(), case.pick([], [1])
    state, drop = floats(case, [*lead, batch, hidden], special=False), case.flag()
    gates = case.input(state.dtype, [*lead, batch, 3 * hidden])
    lengths, step = case.input(np.int32, [batch], 0, 3), case.input(np.int32, [1], 0, 3)
    case.node(state, gates, lengths, step, drop_states=drop)

    def compute(state, gates, lengths, step):
        _, update, candidate = np.split(gates, 3, axis=-1)
        update = 1 / (1 + np.exp(-update))
        fresh = update * state + (1 - update) * np.tanh(candidate)
        return np.where((step < lengths)[:, None], fresh, 0 if drop else state)

    define(case, state, compute, state, gates, lengths, step)
