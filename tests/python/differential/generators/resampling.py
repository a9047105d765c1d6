"""Operators that read an image at computed places: resizing, grids and regions."""

import numpy as np

from differential import generator
from differential.elements import STRING, is_float


def image_shape(case, rank):
    return [case.integer(1, 2), case.integer(1, 3), *(case.integer(1, 6) for _ in range(rank))]


def filtered_input(case, variable, shape, mode):
    """Only nearest sampling is defined for every type."""
    if mode == "nearest":
        case.exact = True
        dtype = case.type(variable, lambda dtype: dtype.kind != "c")
        # onnx.reference drops imaginary parts, and multiplies neighbouring infinities by zero.
        return case.input(dtype, shape, special=None if case.op == "Upsample" else False)
    case.magnitude = 3
    dtype = case.type(variable, is_float)
    if mode == "cubic" and dtype == np.float64:
        case.distrust("reference", "it computes the cubic weights in float32")
    return case.input(dtype, shape, special=False)


@generator("Upsample", weight=2)
def upsample(case):
    mode, factors = case.pick("nearest", "linear"), [case.pick(1, 1.5, 2, 2.5, 3) for _ in range(2)]
    x, scales = filtered_input(case, "T", image_shape(case, 2), mode), np.float32([1, 1, *factors])
    if case.opset >= 9:
        case.node(x, case.given(scales), mode=mode)
    elif case.opset >= 7:
        case.node(x, scales=scales.tolist(), mode=mode)
    else:
        spelled = mode.replace("linear", "bilinear")
        case.node(x, height_scale=float(factors[0]), width_scale=float(factors[1]), mode=spelled)
    if case.opset >= 7 and x.dtype == np.float32:
        return
    y = x.array if mode == "nearest" else x.array.astype(np.float64)
    for axis, factor in enumerate(factors, 2):
        size = y.shape[axis]
        places = np.arange(int(size * factor)) / factor
        if mode == "nearest":
            y = y.take(places.astype(int), axis)
        else:
            y = np.apply_along_axis(lambda v, at=places: np.interp(at, range(len(v)), v), axis, y)
    case.expect(y.astype(x.dtype))


def resize_attributes(case, mode):
    coordinates = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    coordinates += ["tf_crop_and_resize"] + ["half_pixel_symmetric"] * (case.opset >= 19)
    coordinates += ["tf_half_pixel_for_nn"] * (case.opset == 11 and mode == "nearest")
    attributes = case.optional(
        coordinate_transformation_mode=case.pick(*coordinates),
        nearest_mode=case.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        extrapolation_value=float(case.integer(0, 9)),
    )
    if mode != "nearest":
        attributes |= case.optional(antialias=case.flag())
    if mode == "cubic":
        attributes |= case.optional(cubic_coeff_a=-0.5, exclude_outside=case.flag())
    return attributes


@generator("Resize", weight=5)
def resize(case):
    mode = case.pick("nearest", "linear", *["cubic"] * (case.opset >= 11))
    rank = case.pick(1, 2, 2, 2, 3)
    x = filtered_input(case, "T1" if case.opset >= 11 else "T", image_shape(case, rank), mode)
    attributes, axes = resize_attributes(case, mode), list(range(x.rank))
    if case.has("axes") and case.chance(0.4):
        axes = case.random.sample(axes[2:], rank)
        attributes["axes"] = [case.spell_axis(axis, x.rank) for axis in axes]
    factors = [1 if a < 2 else case.pick(0.25, 0.5, 0.6, 0.75, 1, 1.5, 1.7, 2, 3) for a in axes]
    factors = [f if x.shape[a] * f >= 1 else 2 for a, f in zip(axes, factors, strict=True)]
    if x.dtype == np.float64:
        # The oracles divide by scales in float32, which is exact only for these.
        factors = [f if f in (0.25, 0.5, 1) else 2 for f in factors]
    by_size = case.opset >= 11 and case.chance()
    scales = None if by_size else case.given(factors, np.float32, case.chance(0.7))
    sizes = region = None
    if case.opset == 10:
        case.node(x, scales, mode=mode)
        return
    if by_size:
        scales = case.constant([], np.float32) if case.opset == 11 else None
        sizes = case.ints([x.shape[a] if a < 2 else case.integer(1, 9) for a in axes])
        if "axes" in attributes:
            attributes["keep_aspect_ratio_policy"] = case.pick(None, "not_larger", "not_smaller")
    symmetric = attributes["coordinate_transformation_mode"] == "half_pixel_symmetric"
    if symmetric and attributes.get("keep_aspect_ratio_policy") and mode == "cubic":
        case.distrust("reference", "it gives zeros for a coordinate a rounding error from whole")
        # ONNX Runtime keeps the aspect ratio only for axes that are not negative.
        attributes["axes"] = axes
    if attributes["coordinate_transformation_mode"] == "tf_crop_and_resize":
        starts = [0 if a < 2 else case.real(-0.2, 0.4) for a in axes]
        ends = [1 if a < 2 else case.real(0.6, 1.2) for a in axes]
        region = case.given(starts + ends, np.float32)
    elif case.opset == 11:
        region = case.constant([], np.float32)
    case.node(x, region, scales, sizes, mode=mode, **attributes)


@generator("GridSample", weight=3)
def grid_sample(case):
    mode = case.pick("nearest", "linear", "cubic")
    rank = 2 if case.opset < 20 else case.pick(1, 2, 2, 3)
    x = filtered_input(case, "T1", image_shape(case, rank), mode)
    shape = [x.shape[0], *(min(case.size(), 3) for _ in range(rank)), rank]
    # The oracles compute coordinates in the grid's own type.
    grid_type = case.pick(np.float32, np.float64) if x.dtype != np.float64 else np.float64
    reach = case.pick(1, 1.5, 5)
    grid = case.input(grid_type, shape, -reach, reach)
    if x.dtype == STRING:
        case.distrust("reference", "it fills strings with the number 0")
    padding = case.pick(None, "zeros", "border", "reflection")
    if mode == "cubic" and padding == "border":
        case.distrust("reference", "it clamps the point; ONNX Runtime and PyTorch clamp each tap")
    case.node(
        x,
        grid,
        mode="bi" + mode if case.opset < 20 and mode != "nearest" else mode,
        padding_mode=padding,
        align_corners=case.flag(),
    )


@generator("AffineGrid")
def affine_grid(case):
    rank = case.pick(2, 3)
    size = image_shape(case, rank)
    theta = case.input(case.type("T1"), [size[0], rank, rank + 1], -1, 1)
    aligned = case.flag()
    case.node(theta, case.ints(size), align_corners=aligned)
    # The oracles put a lone pixel at opposite ends, or at NaN; PyTorch puts it in the middle.
    if aligned and 1 in size[2:]:
        lines = [np.linspace(-1, 1, n) * (n > 1) for n in size[2:]]
        points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(size[2:])], -1)
        grid = np.einsum("nij,...j->n...i", theta.array.astype(np.float64), points)
        case.expect(grid.astype(theta.dtype))


def regions(case, x, scale):
    """Corners around and in the image, some of them in the wrong order."""
    count, reach = case.size(), max(x.shape[2:]) / scale
    starts = case.array(np.float64, [count, 2], -0.3 * reach, reach)
    extents = case.array(np.float64, [count, 2], case.pick(0.5, 0.5, -1), 1.5 * reach + 1)
    return np.hstack([starts, starts + extents]), case.array(np.int64, [count], 0, x.shape[0] - 1)


@generator("RoiAlign", weight=2)
def roi_align(case):
    dtype = case.type("T1", lambda dtype: dtype.itemsize >= 4)
    x, scale = case.input(dtype, image_shape(case, 2), special=False), case.pick(1.0, 0.5, 0.0625)
    corners, images = regions(case, x, scale)
    case.node(
        x,
        case.given(corners, dtype),
        case.given(images),
        spatial_scale=scale,
        **case.optional(
            mode=case.pick("avg", "max"),
            output_height=case.integer(1, 3),
            output_width=case.integer(1, 3),
            sampling_ratio=case.integer(0, 3),
            coordinate_transformation_mode=case.pick("half_pixel", "output_half_pixel"),
        ),
    )
    if case.opset == 10:
        case.distrust("reference", "it shifts by half a pixel, as later versions do")


@generator("MaxRoiPool")
def roi_pool(case):
    dtype = case.type()
    x, scale = case.input(dtype, image_shape(case, 2), special=False), case.pick(1.0, 0.5, 0.3)
    corners, images = regions(case, x, scale)
    case.exact = True
    bins = [case.integer(1, 7), case.integer(1, 3)]
    rois = case.given(np.column_stack([images, corners]), dtype)
    case.node(x, rois, pooled_shape=bins, spatial_scale=scale)
