"""Convolutions and pooling, forwards and backwards."""

import math
from dataclasses import dataclass

import numpy as np

from differential import generator
from differential.elements import STRING, is_float


@dataclass
class Window:
    """A window and an image that it fits, with a list entry per axis."""

    kernel: list
    strides: list
    dilations: list
    pads: list
    sizes: list

    @classmethod
    def random(cls, case, rank=None):
        rank = rank or case.pick(1, 2, 2, 2, 3)
        axes = range(rank)
        kernel = [case.integer(1, 3) for _ in axes]
        strides = [case.pick(1, 1, 2, 3) for _ in axes]
        dilates = case.has("dilations") and case.chance(0.4)
        dilations = [case.integer(1, 2) if dilates else 1 for _ in axes]
        pads = [case.integer(0, k - 1) for k in kernel * 2] if case.chance() else [0] * 2 * rank
        window = cls(kernel, strides, dilations, pads, [])
        window.sizes = [extent + case.integer(0, 7 // rank + 1) for extent in window.extents]
        return window

    @property
    def rank(self):
        return len(self.kernel)

    @property
    def extents(self):
        return (np.subtract(self.kernel, 1) * self.dilations + 1).tolist()

    @property
    def padding(self):
        return np.add(self.pads[: self.rank], self.pads[self.rank :])

    @property
    def counts(self):
        return ((self.sizes + self.padding - self.extents) // self.strides + 1).tolist()

    def attributes(self, case, automatic=True):
        """Defaults are spelled out at random."""
        lists = {"strides": 1, "dilations": 1, "pads": 0}
        found = {
            name: getattr(self, name)
            for name, default in lists.items()
            if case.has(name) and (set(getattr(self, name)) != {default} or case.chance())
        }
        if automatic and case.has("auto_pad") and case.chance(0.3):
            found.pop("pads", None)
            self.pads = [0] * 2 * self.rank
            found["auto_pad"] = case.pick("SAME_UPPER", "SAME_LOWER", "VALID")
        return found

    def pad_to(self, reach, auto_pad):
        total = np.maximum(np.subtract(reach, self.sizes), 0)
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        self.pads = [*before.tolist(), *(total - before).tolist()]

    def reach(self, counts):
        return np.subtract(counts, 1) * self.strides + self.extents

    def places(self, position):
        """Each tap of one window, with where it falls in the image. That may be outside."""
        origin = np.multiply(position, self.strides) - self.pads[: self.rank]
        return [
            (tap, origin + np.multiply(tap, self.dilations)) for tap in np.ndindex(*self.kernel)
        ]

    def holds(self, place):
        return ((place >= 0) & (place < self.sizes)).all()

    def fold(self, blocks):
        """Adds up [batch, channels, *kernel, *positions] into images."""
        image = np.zeros([*blocks.shape[:2], *self.sizes], blocks.dtype)
        for position in np.ndindex(*blocks.shape[2 + self.rank :]):
            for tap, place in self.places(position):
                if self.holds(place):
                    image[:, :, *place] += blocks[:, :, *tap, *position]
        return image


def is_same(attributes):
    return attributes.get("auto_pad", "").startswith("SAME")


def batch_size(case):
    return 0 if case.chance(0.03) else case.integer(1, 2)


def weights_for(case, dtype, shape):
    """Small, so that sums stay near 1."""
    return case.input(dtype, shape, -0.5, 0.5, constant=case.chance(0.7))


@generator("Conv")
def convolution(case):
    dtype, window, groups = case.type(), Window.random(case), case.pick(1, 1, 2, 3)
    depth, filters = case.integer(1, 3), groups * case.pick(1, 2, 3, 17)
    x = case.input(dtype, [batch_size(case), groups * depth, *window.sizes], special=False)
    weights = weights_for(case, dtype, [filters, depth, *window.kernel])
    bias = weights_for(case, dtype, [filters]) if case.chance() else None
    attributes = window.attributes(case)
    case.node(x, weights, bias, group=groups, kernel_shape=case.maybe(window.kernel), **attributes)


@generator("ConvTranspose", weight=2)
def transposed_convolution(case):
    dtype, window, groups = case.type(), Window.random(case), case.pick(1, 1, 2, 3)
    channels, filters = groups * case.integer(1, 5), case.integer(1, 3)
    attributes, sizes = window.attributes(case), window.counts
    if case.chance(0.4):
        attributes["output_padding"] = [case.integer(0, s - 1) for s in window.strides]
    if case.chance(0.25):
        reach = window.reach(sizes).tolist()
        attributes["output_shape"] = [max(size - case.integer(0, 3), 1) for size in reach]
    x = case.input(dtype, [batch_size(case), channels, *sizes], special=False)
    weights = weights_for(case, dtype, [channels, filters, *window.kernel])
    bias = weights_for(case, dtype, [groups * filters]) if case.chance() else None
    case.node(x, weights, bias, group=groups, kernel_shape=case.maybe(window.kernel), **attributes)
    case.distrust("reference", "it mixes up the biases of groups, and takes negative pads")
    reach = window.reach(sizes) + attributes.get("output_padding", 0)
    same = np.multiply(sizes, window.strides)
    # ONNX Runtime's SAME stops where the windows do, short of the specified size.
    if dtype == np.float32 and not (is_same(attributes) and (reach < same).any()):
        return
    window.sizes = attributes.get(
        "output_shape", same if is_same(attributes) else reach - window.padding
    )
    if "output_shape" in attributes or is_same(attributes):
        window.pad_to(reach, attributes.get("auto_pad"))
    depth = channels // groups
    blocks = np.einsum(
        "ngcp,gcfk->ngfkp",
        x.array.astype(np.float64).reshape(x.shape[0], groups, depth, math.prod(sizes)),
        weights.array.astype(np.float64).reshape(groups, depth, filters, -1),
    )
    y = window.fold(blocks.reshape(x.shape[0], groups * filters, *window.kernel, *sizes))
    if bias:
        y += bias.array.astype(np.float64).reshape(-1, *[1] * window.rank)
    case.expect(y.astype(dtype))


@generator("DeformConv")
def deformable_convolution(case):
    dtype, window = case.type(), Window.random(case, case.pick(1, 2, 2, 2, 2))
    groups, offset_groups, batch = case.integer(1, 2), case.integer(1, 3), batch_size(case)
    channels, filters = math.lcm(groups, offset_groups), groups * case.integer(1, 2)
    fields = offset_groups * math.prod(window.kernel)
    case.node(
        case.input(dtype, [batch, channels, *window.sizes], -1, 1),
        weights_for(case, dtype, [filters, channels // groups, *window.kernel]),
        case.input(dtype, [batch, fields * window.rank, *window.counts], -3, 3),
        weights_for(case, dtype, [filters]) if case.chance() else None,
        case.input(dtype, [batch, fields, *window.counts], 0, 1) if case.chance() else None,
        group=groups,
        offset_group=offset_groups,
        kernel_shape=case.maybe(window.kernel),
        **window.attributes(case),
    )


@generator("Col2Im")
def columns_to_image(case):
    dtype = case.type(where=lambda dtype: dtype != STRING)
    window = Window.random(case, case.pick(2, 2, 3))
    batch, channels = batch_size(case), case.integer(1, 3)
    x = case.array(dtype, [batch, channels * math.prod(window.kernel), math.prod(window.counts)])
    # Complex results are compared exactly.
    x = case.given(x.round() if dtype.kind == "c" else x)
    case.magnitude = 3
    case.node(x, case.ints(window.sizes), case.ints(window.kernel), **window.attributes(case))
    if not is_float(dtype):
        case.expect(window.fold(x.array.reshape(batch, channels, *window.kernel, *window.counts)))


def power(case):
    return case.maybe(case.real(1, 4) if case.opset == 1 else case.integer(1, 4))


def pooled(op, x, window, attributes):
    """The values and MaxPool's indices, from the definition."""
    counts, sizes = window.counts, np.array(window.sizes)
    if is_same(attributes):
        counts = -(-sizes // window.strides)
        window.pad_to(window.reach(counts), attributes["auto_pad"])
    elif attributes.get("ceil_mode"):
        counts = -(-(sizes + window.padding - window.extents) // window.strides) + 1
        counts -= (counts - 1) * window.strides >= sizes + window.pads[: window.rank]
    y, indices = (np.zeros([*x.shape[:2], *counts], dtype) for dtype in (np.float64, np.int64))
    planes = np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2]) * sizes.prod()
    for position in np.ndindex(*counts):
        places = [place for _, place in window.places(position)]
        inside = np.transpose([place for place in places if window.holds(place)])
        values, at = x[:, :, *inside].astype(np.float64), np.s_[:, :, *position]
        if op == "LpPool":
            y[at] = np.linalg.norm(values, attributes["p"] or 2, axis=2)
        elif op == "AveragePool":
            padded = sum((place < sizes + window.pads[window.rank :]).all() for place in places)
            y[at] = values.sum(2) / (
                padded if attributes.get("count_include_pad") else values.shape[2]
            )
        else:
            order = "F" if attributes.get("storage_order") else "C"
            y[at] = values.max(2)
            indices[at] = (
                planes + np.ravel_multi_index(inside, sizes, order=order)[values.argmax(2)]
            )
    return y.astype(x.dtype), indices


@generator("MaxPool", "AveragePool", "LpPool", weight=2)
def pool(case):
    window = Window.random(case)
    shape = [batch_size(case), case.pick(1, 2, 3, 17), *window.sizes]
    # The specification does not say whether a NaN is the largest.
    x = case.input(case.type(), shape, special=False if case.op == "MaxPool" else None)
    attributes = window.attributes(case)
    attributes |= case.optional(p=power(case), count_include_pad=case.flag())
    if "auto_pad" not in attributes:
        attributes |= case.optional(ceil_mode=case.flag())
    indexed = case.has("storage_order") and case.chance(0.4)
    if indexed:
        attributes["storage_order"] = case.flag()
    case.node(x, outputs=1 + indexed, kernel_shape=window.kernel, **attributes)
    case.distrust("reference", "it skips NaNs, and miscounts padding and overhang")
    # ONNX Runtime's SAME ignores dilations, and may pad by less than nothing.
    if x.dtype != np.float32 or case.opset < 7 or is_same(attributes):
        with np.errstate(invalid="ignore"):
            case.expect(*pooled(case.op, x.array, window, attributes)[: 1 + indexed])


@generator("GlobalLpPool")
def global_norm(case):
    x, p = case.input(case.type(), case.shape(min_rank=3)), power(case)
    case.node(x, p=p)
    if x.dtype != np.float32 or case.opset != 2:
        terms = np.abs(x.array.astype(np.float64)) ** (p or 2)
        sums = terms.sum(axis=tuple(range(2, x.rank)), keepdims=True)
        case.expect((sums ** (1 / (p or 2))).astype(x.dtype))


@generator("MaxUnpool")
def unpool(case):
    window = Window.random(case)
    x = case.input(case.type("T1"), [batch_size(case), case.integer(1, 3), *window.counts])
    sizes = np.subtract(window.counts, 1) * window.strides + window.kernel - window.padding
    given = case.chance()
    shape = [*x.shape[:2], *(sizes + given * case.integer(0, 2)).tolist()]
    indices = case.input(np.int64, x.shape, 0, max(math.prod(shape) - 1, 0))
    case.exact = True
    output_shape = case.ints(shape) if given else None
    case.node(x, indices, output_shape, kernel_shape=window.kernel, **window.attributes(case))
