"""GridSample and DeformConv with the channels innermost, against ONNX Runtime."""

import itertools

import numpy as np
import pytest
from onnx import numpy_helper

import tenon
from oracle import assert_close, assert_matches
from single_nodes import node_model


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def feeds_of(inputs):
    return {f"x{index}": array for index, array in enumerate(inputs) if array is not None}


@pytest.mark.parametrize(
    ("shape", "mode"),
    [
        ((2, 8, 5, 7), "nearest"),
        ((2, 37, 6, 5), "linear"),
        ((1, 16, 7, 9), "cubic"),
        ((2, 9, 3, 4, 5), "linear"),
    ],
)
def test_grid_sample(shape, mode):
    rng = np.random.default_rng(shape)
    axes = len(shape) - 2
    grid = rng.uniform(-1.3, 1.3, (shape[0], *[11] * axes, axes)).astype(np.float32)
    # ONNX Runtime moves a cubic point into the picture before it looks for the border.
    paddings = ["zeros"] if mode == "cubic" else ["zeros", "border", "reflection"]
    for padding, corners in itertools.product(paddings, [0, 1]):
        inputs = [normal(rng, *shape), grid]
        options = {"mode": mode, "padding_mode": padding, "align_corners": corners}
        model = node_model("GridSample", inputs, opset=20, **options)
        assert_matches(model.SerializeToString(), feeds_of(inputs))


@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize(
    ("channels", "filters", "groups", "offset_groups"),
    [(3, 5, 1, 1), (36, 70, 2, 3), (40, 8, 4, 1)],
)
def test_deformable_convolution(channels, filters, groups, offset_groups, is_constant):
    rng = np.random.default_rng(channels)
    fields = 6 * offset_groups
    inputs = [
        normal(rng, 2, channels, 9, 8),
        normal(rng, filters, channels // groups, 3, 2),
        2 * normal(rng, 2, 2 * fields, 5, 7),
        normal(rng, filters) if groups > 1 else None,
        normal(rng, 2, fields, 5, 7) if groups < 4 else None,
    ]
    window = {"pads": [1, 0, 1, 1], "strides": [2, 1], "dilations": [1, 2]}
    model = node_model(
        "DeformConv", inputs, opset=19, group=groups, offset_group=offset_groups, **window
    )
    feeds = feeds_of(inputs)
    if is_constant:
        model.graph.input.pop(1)
        model.graph.initializer.append(numpy_helper.from_array(feeds.pop("x1"), "x1"))
    session = assert_matches(model.SerializeToString(), feeds)
    clean = session.run(None, feeds)[0]
    feeds["x0"][0, 0, 4, 4], feeds["x2"][0, 0, 1, :2] = np.inf, [np.nan, np.inf]
    found = session.run(None, feeds)[0]
    np.testing.assert_array_equal(found[1], clean[1])
    assert np.isnan(found[0, 0, 1, 0])


def test_points_that_are_not_finite():
    rng = np.random.default_rng(0)
    grid = rng.choice(np.array([np.nan, np.inf, -np.inf, 0.3, 1e30], np.float32), (1, 9, 9, 2))
    inputs = [normal(rng, 1, 19, 4, 4), grid]
    model = node_model("GridSample", inputs).SerializeToString()
    fast, plain = (tenon.InferenceSession(model, node_by_node=flag) for flag in (False, True))
    assert_close(fast.run(None, feeds_of(inputs)), plain.run(None, feeds_of(inputs)))
