"""Normalizations."""

import numpy as np

from differential import generator


def spread_input(case, shape, variable="T"):
    """With distinct elements: a variance near zero would magnify the oracles' rounding errors."""
    count = int(np.prod(shape))
    values = (case.numbers.permutation(count) - count / 2) / max(count, 1) * 4
    if count and case.chance(0.1):
        values[case.integer(0, count - 1)] = case.pick(np.nan, np.inf, -np.inf)
    return case.given(values.reshape(shape), case.type(variable))


def epsilon(case):
    return case.optional(epsilon=case.real(0.01, 1))


def standardized(x, axes, epsilon=None):
    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        centered = wide - wide.mean(axes, keepdims=True)
        variance = (centered**2).mean(axes, keepdims=True)
        return centered / np.sqrt(variance + (epsilon or 1e-5))


def from_channel_axis(value, rank):
    return value.array.astype(np.float64).reshape(value.shape + [1] * (rank - 1 - value.rank))


@generator("BatchNormalization", weight=3)
def batch(case):
    training = case.chance(0.4)
    shape = case.shape(min_rank=2, empty=not training)
    x, attributes = spread_input(case, shape), epsilon(case)
    each = shape[1:2]
    if case.has("spatial") and case.chance():
        attributes["spatial"] = 0
        # MXNet's exporter gives a value per channel even so.
        each = case.pick(each, shape[1:]) if case.opset >= 7 else each
    scale_type = case.type("T1") if case.opset >= 15 else x.dtype
    mean_type = case.type("T2" if case.opset >= 15 else "U") if case.opset >= 14 else x.dtype
    constant = case.chance()
    scale, bias = (case.input(scale_type, each, -2, 2, constant=constant) for _ in range(2))
    mean, variance = (case.input(mean_type, each, 0.5, 2, constant=constant) for _ in range(2))
    attributes |= case.optional(momentum=case.real(0, 1))
    if case.has("consumed_inputs"):
        attributes["consumed_inputs"] = [0, 0, 0, 1, 1]
    if case.has("is_test"):
        attributes["is_test"] = int(not training)
    if case.has("training_mode"):
        attributes["training_mode"] = int(training)
    outputs = 1 if not training else 3 if case.opset >= 14 else 5
    case.magnitude = 3
    case.node(x, scale, bias, mean, variance, outputs=outputs, **attributes)
    # With mixed types the oracles compute in the narrowest, and they lack the old forms.
    plain = case.opset >= 7 and not training and "spatial" not in attributes
    if x.dtype == scale_type == mean_type and (plain or case.opset >= 14):
        return
    gain, shift, *running = (from_channel_axis(v, x.rank) for v in (scale, bias, mean, variance))
    wide, axes = x.array.astype(np.float64), (0, *range(1 + len(each), x.rank))
    momentum = 0.9 if attributes["momentum"] is None else attributes["momentum"]
    with np.errstate(all="ignore"):
        own = running
        if training:
            own = [wide.mean(axes, keepdims=True)[0], wide.var(axes, keepdims=True)[0]]
        y = (wide - own[0]) / np.sqrt(own[1] + (attributes["epsilon"] or 1e-5)) * gain + shift
        updated = [a * momentum + b * (1 - momentum) for a, b in zip(running, own, strict=True)]
    statistics = [values.reshape(each).astype(mean_type) for values in updated + own]
    case.expect(y.astype(x.dtype), *statistics[: outputs - 1])


@generator("InstanceNormalization")
def instance(case):
    x = spread_input(case, case.shape(min_rank=3))
    scale, bias = (case.input(x.dtype, x.shape[1:2], -2, 2) for _ in range(2))
    case.magnitude = 3
    case.node(x, scale, bias, **epsilon(case))


@generator("GroupNormalization", weight=2)
def group(case):
    case.opset = case.opsets[""] = case.pick(18, 21)
    groups, members, plane = (
        case.integer(1, 3),
        case.integer(1, 3),
        case.shape(max_rank=2, empty=False),
    )
    x = spread_input(case, [case.size(), groups * members, *plane])
    each = groups if case.opset == 18 else groups * members
    scale, bias = (case.input(x.dtype, [each], -2, 2) for _ in range(2))
    attributes, case.magnitude = epsilon(case), 3
    case.node(x, scale, bias, num_groups=groups, **attributes)
    if case.opset == 18 or x.dtype != np.float32:
        grouped = x.array.reshape(x.shape[0], groups, members, int(np.prod(plane)))
        gain, shift = (v.array.astype(np.float64).reshape(groups, -1, 1) for v in (scale, bias))
        y = standardized(grouped, (2, 3), attributes["epsilon"]) * gain + shift
        case.expect(y.reshape(x.shape).astype(x.dtype))


@generator("LayerNormalization", "RMSNormalization", weight=2)
def layer(case):
    x = spread_input(case, case.shape(min_rank=1))
    axis, attributes = case.axis(x.rank), epsilon(case)
    each = x.shape[axis:] if case.chance(0.7) else case.broadcastable(x.shape[axis:])
    inputs, outputs = [x, case.input(x.dtype, each, -2, 2)], 1
    if case.op == "LayerNormalization":
        inputs.append(case.input(x.dtype, each, -2, 2) if case.chance() else None)
        outputs = case.pick(1, 1, 2, 3) if x.dtype == np.float32 else 1
        if case.chance(0.3):
            # ONNX Runtime's own, from before the operator was standard.
            case.opsets[""] = case.integer(7, 16)
    case.magnitude = 3
    case.node(*inputs, outputs=outputs, axis=axis, **attributes)


@generator("MeanVarianceNormalization", weight=2)
def mean_variance(case):
    x = spread_input(case, case.shape(min_rank=1, empty=False))
    axes = case.axes(x.rank, negative=case.opset >= 13)
    if x.rank == 4 and case.chance():
        axes = None
    attributes, case.magnitude = epsilon(case), 3
    case.node(x, axes=axes, **attributes)
    if x.dtype != np.float32 or case.opset >= 29:
        wide, axes = x.array.astype(np.float64), tuple(axes or (0, 2, 3))
        with np.errstate(all="ignore"):
            deviation = wide.std(axes, keepdims=True) + (attributes.get("epsilon") or 1e-9)
            case.expect(((wide - wide.mean(axes, keepdims=True)) / deviation).astype(x.dtype))


@generator("LpNormalization")
def unit_norm(case):
    x = case.input(case.type(), case.shape(min_rank=1))
    case.node(x, axis=case.maybe(case.axis(x.rank, negative=True)), p=case.pick(None, 1, 2))


@generator("LRN")
def local_response(case):
    x = case.input(case.type(), case.shape(rank=case.pick(2, 3, 4, 4, 4, 5)), special=False)
    size, alpha, beta, bias = case.integer(1, 6), *(case.real(0.1, 2) for _ in range(3))
    case.node(x, size=size, alpha=alpha, beta=beta, bias=bias)
    if x.rank != 4 or not x.array.size:
        wide, sums = x.array.astype(np.float64), np.zeros(x.shape)
        for c in range(x.shape[1]):
            sums[:, c] = (wide[:, max(c - (size - 1) // 2, 0) : c + size // 2 + 1] ** 2).sum(1)
        case.expect((wide / (bias + alpha / size * sums) ** beta).astype(x.dtype))
