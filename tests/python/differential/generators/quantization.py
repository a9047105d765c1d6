"""Quantization, and products of quantized tensors."""

import ml_dtypes
import numpy as np
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from differential import generator
from differential.elements import is_float, is_integer, onnx_type


def parameter_type(case, parameter, where=None):
    """The type variables of these operators change from version to version."""
    (found,) = (p for p in [*case.schema.inputs, *case.schema.outputs] if p.name == parameter)
    if found.type_str == "tensor(float)":
        return np.dtype(np.float32)
    return case.type(found.type_str, where)


def granularity(case, shape):
    """The scale's shape and the attributes, and a function that spreads a scale over the input."""
    if not shape or not case.has("axis") or case.chance(0.3):
        return [], {}, lambda scale: scale
    axis = case.axis(len(shape))
    if not case.has("block_size") or case.chance():
        after = [1] * (len(shape) - 1 - axis % len(shape))
        return [shape[axis]], {"axis": axis}, lambda scale: scale.reshape(scale.size, *after)
    size, blocks = case.integer(1, 5), list(shape)
    blocks[axis] = -(-shape[axis] // size)
    owners = np.arange(shape[axis]) // size
    return blocks, {"axis": axis, "block_size": size}, lambda scale: scale.take(owners, axis)


def scales(case, dtype, shape):
    """Powers of two give ties."""
    if is_float(dtype) and case.chance(0.4):
        return case.given(2.0 ** case.numbers.integers(-4, 2, shape), dtype)
    return case.input(dtype, shape, 0.01, 2)


def saturated(values, zero_point, dtype):
    if is_integer(dtype):
        limits = ml_dtypes.iinfo(dtype)
        return np.clip(np.rint(values) + zero_point, limits.min, limits.max).astype(dtype)
    largest = float(ml_dtypes.finfo(dtype).max)
    return np.clip(values + zero_point, -largest, largest).astype(dtype)


@generator("QuantizeLinear", weight=3)
def quantize(case):
    shape, dtype = case.shape(), parameter_type(case, "y")
    x_type = parameter_type(case, "x")
    x = case.input(x_type, shape, *case.pick((-3, 3), (-300, 300)))
    scale_shape, options, spread = granularity(case, shape)
    scale_type = x_type if 19 <= case.opset < 23 else parameter_type(case, "y_scale")
    scale = scales(case, scale_type, scale_shape)
    zero_point = case.input(dtype, scale_shape, special=False) if case.chance(0.7) else None
    options |= case.optional(output_dtype=onnx_type(dtype))
    if not zero_point and not options.get("output_dtype"):
        dtype = np.dtype(np.uint8)
    precision = {"int32": np.float64, "float8_e8m0fnu": np.float32}.get(scale_type.name, scale_type)
    if case.has("precision") and case.chance(0.3):
        precision = case.pick(np.float16, np.float32, ml_dtypes.bfloat16)
        options["precision"] = onnx_type(precision)
    case.node(x, scale, zero_point, **options)
    dividend, divisor = (a.astype(float).astype(precision) for a in (x.array, spread(scale.array)))
    offset = spread(zero_point.array.astype(float)) if zero_point else 0
    case.expect(saturated(np.asarray(dividend / divisor, float), offset, dtype))


@generator("DequantizeLinear", weight=2)
def dequantize(case):
    x = case.input(parameter_type(case, "x"), case.shape(), special=case.chance(0.3))
    scale_shape, options, spread = granularity(case, x.shape)
    scale = scales(case, parameter_type(case, "x_scale"), scale_shape)
    has_zero_point = x.dtype != np.int32 and case.chance(0.7)
    zero_point = case.input(x.dtype, scale_shape, special=False) if has_zero_point else None
    dtype = scale.dtype
    if case.has("output_dtype") and (dtype.itemsize == 1 or case.chance()):
        dtype = parameter_type(case, "y")
        options["output_dtype"] = onnx_type(dtype)
    case.node(x, scale, zero_point, **options)
    offset = spread(zero_point.array.astype(float)) if zero_point else 0
    with np.errstate(over="ignore"):
        case.expect(
            ((x.array.astype(float) - offset) * spread(scale.array).astype(float)).astype(dtype)
        )


@generator("DynamicQuantizeLinear")
def quantize_dynamically(case):
    bounds = case.pick((-3, 3), (-9, -1), (1, 500), (0, 0))
    case.node(case.input(np.float32, case.shape(empty=False), *bounds), outputs=3)


def codes(case, dtype, shape):
    return case.input(dtype, shape, *((-128, 255) if is_integer(dtype) else (-3, 3)))


@generator("MatMulInteger", "QLinearMatMul", weight=2)
def matrix_product(case):
    batch, (rows, depth, columns) = case.shape(max_rank=2), case.shape(3)
    shapes = [
        [*case.broadcastable(batch), rows, depth],
        [*case.broadcastable(batch), depth, columns],
    ]
    is_linear = case.op == "QLinearMatMul"
    scale_type = parameter_type(case, "a_scale") if is_linear else np.float32
    sides, reals = [], []
    for side, shape in enumerate(shapes):
        is_vector = case.chance(0.1)
        x = codes(case, case.type(f"T{side + 1}"), [depth] if is_vector else shape)
        lines = [*shape[:-2], *([1, columns] if side else [rows, 1])]
        lines = [] if is_vector or case.chance() else lines
        spelled = [shape[side - 2]] if len(lines) == 2 and case.chance() else lines
        zero_point = codes(case, x.dtype, spelled) if is_linear or case.chance(0.8) else None
        scale = scales(case, scale_type, spelled) if is_linear else None
        real = x.array.astype(float)
        real = real - (zero_point.array.astype(float).reshape(lines) if zero_point else 0)
        reals.append(real * (scale.array.astype(float).reshape(lines) if scale else 1))
        sides.append((x, scale, zero_point))
    product = np.matmul(*reals)
    if not is_linear:
        case.node(sides[0][0], sides[1][0], sides[0][2], sides[1][2])
        case.expect(product.astype(np.int32))
        return
    scale = case.given(max(np.abs(product).max(initial=0) / 150, 0.25), scale_type)
    zero_point = case.input(case.type("T3"), [], special=False)
    case.node(*sides[0], *sides[1], scale, zero_point)
    offset = zero_point.array.astype(float)
    case.expect(saturated(product / scale.array.astype(float), offset, zero_point.dtype))


def convolve(x, w, group, strides, dilations, pads):
    """From the definition. onnx.reference misplaces a zero point or scale per filter unless the
    convolution has two axes, and ONNX Runtime lacks some combinations of signs."""
    rank = len(strides)
    x = np.pad(x, [(0, 0), (0, 0), *zip(pads[:rank], pads[rank:], strict=True)])
    spans = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, 2 + rank))
    windows = windows[(..., *(slice(None, None, step) for step in strides + dilations))]
    taps = "xyz"[:rank]
    parts = zip(np.split(windows, group, 1), np.split(w, group), strict=True)
    return np.concatenate([np.einsum(f"nc...{taps},fc{taps}->nf...", *part) for part in parts], 1)


def leading(value, rank):
    """As floats along the first of `rank` axes."""
    return value.array.astype(float).reshape(-1, *[1] * (rank - 1)) if value else 0


@generator("ConvInteger", "QLinearConv", weight=2)
def convolution(case):
    rank, groups, depth = case.integer(1, 3), case.pick(1, 1, 2, 3), case.integer(1, 3)
    filters = groups * case.integer(1, 3)
    kernel, strides, dilations = ([case.integer(1, n) for _ in range(rank)] for n in (3, 2, 2))
    sizes = [(k - 1) * d + case.integer(1, 4) for k, d in zip(kernel, dilations, strict=True)]
    pads = [case.integer(0, 2) for _ in range(2 * rank)]
    options = {"group": groups, "strides": strides, "dilations": dilations, "pads": pads}
    x = codes(case, case.type("T1"), [case.size(), groups * depth, *sizes])
    w = codes(case, case.type("T2"), [filters, depth, *kernel])
    is_linear, per_filter = case.op == "QLinearConv", case.pick([], [filters])
    x_zero = codes(case, x.dtype, []) if is_linear or case.chance(0.8) else None
    w_zero = codes(case, w.dtype, per_filter) if is_linear or case.chance(0.8) else None
    centered = x.array.astype(float) - leading(x_zero, 1), w.array - leading(w_zero, w.rank)
    sums = convolve(*centered, **options)
    if not is_linear:
        case.node(x, w, x_zero, w_zero, **options)
        case.expect(sums.astype(np.int32))
        return
    x_scale, w_scale = scales(case, np.float32, []), scales(case, np.float32, per_filter)
    y_scale, y_zero = case.input(np.float32, [], 50, 500), codes(case, case.type("T3"), [])
    bias = case.input(np.int32, [filters], -9000, 9000) if case.chance() else None
    case.node(x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, bias, **options)
    reals = (sums + leading(bias, rank + 1)) * (leading(x_scale, 1) * leading(w_scale, rank + 1))
    case.expect(saturated(reals / leading(y_scale, 1), leading(y_zero, 1), y_zero.dtype))


def packing(case):
    """The attributes, and the radix."""
    if case.chance():
        bits = case.integer(1, 8)
        return {"bits": bits}, 2**bits
    radix = case.pick(2, 3, 5, 255, 256, case.integer(2, 256))
    longest = max(size for size in range(1, 63) if radix**size < 2**63)
    return {"radix": radix, "group_size": case.pick(longest, case.integer(1, longest))}, radix


@generator("Pack", "Unpack")
def pack(case):
    options, radix = packing(case)
    x = case.input(np.uint8, case.shape(min_rank=1, max_rank=3), 0, radix - 1)
    axis, word = case.axis(x.rank), case.maybe(onnx_type(case.type("TStorage")))
    packed = case.node(x, op="Pack", axis=axis, output_type=word, **options)
    if case.op == "Unpack":
        case.node(packed, case.ints(x.shape[axis]), axis=axis, **options)
        case.expect(x.array)


@generator("DequantizePacked", weight=2)
def dequantize_blocks(case):
    case.exact = True
    name = case.pick(*GGUF_FORMATS)
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    blocks = case.pick([1], [2, 1], [1, 2], [0, 1])
    x = case.input(np.uint8, [np.prod(blocks) * size], 0, 255)
    shape = [*blocks[:-1], blocks[-1] * elements]
    case.node(x, format=name, shape=shape, output_dtype=case.maybe(onnx_type(case.type())))
