"""What random valid cases do not reach in the window, sampling, recurrent and removed operators."""

import numpy as np
import onnx
import pytest
from onnx import helper

import tenon
from differential.elements import onnx_type

IMAGE = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
NAN, INF = np.nan, np.inf


def model_of(op, inputs, opset=22, outputs=1, shapes=None, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    ports = [
        helper.make_tensor_value_info(name, onnx_type(x.dtype), shapes[i] if shapes else x.shape)
        for i, (name, x) in enumerate(zip(names, inputs, strict=True))
        if name
    ]
    node = helper.make_node(op, names, results, **attributes)
    graph = helper.make_graph([node], "g", ports, [onnx.ValueInfoProto(name=y) for y in results])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])


def run(op, *inputs, threads=1, **options):
    model = model_of(op, inputs, **options).SerializeToString()
    feeds = {f"x{i}": x for i, x in enumerate(inputs) if x is not None}
    return tenon.InferenceSession(model, threads=threads).run(None, feeds)[0]


def ones(*shape):
    return np.ones(shape, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, np.float32)


CELL = [ones(2, 1, 3), ones(1, 4, 3), ones(1, 4, 4)]
BOX = reals([0, 0, 2, 2])
KERNEL = {"kernel_shape": [2, 2]}
REFUSALS = [
    ("ConvTranspose", [IMAGE, ones(3, 1, 2, 2)], {}, "does not fit weights"),
    ("ConvTranspose", [IMAGE, ones(2, 3, 2, 2), ones(2)], {}, r"\[2\]; expected \[3\]"),
    ("ConvTranspose", [IMAGE, ones(2, 1, 2, 2)], {"pads": [3, 0, 3, 0]}, "pads are more than"),
    ("ConvTranspose", [IMAGE, ones(2, 1, 2, 2)], {"output_shape": [4]}, "'output_shape' has 1"),
    ("DeformConv", [IMAGE, ones(1, 2, 2, 2), ones(1, 4, 2, 3)], {}, r"expected \[1, 8, 2, 3\]"),
    ("DeformConv", [IMAGE, ones(1, 2, 2, 2), ones(1, 24, 2, 3)], {"offset_group": 3}, "3 equal"),
    ("Col2Im", [ones(1, 4, 5), ints(3, 4), ints(2, 2)], {}, r"expected \[1, 4, 6\]"),
    ("Col2Im", [ones(1, 5, 6), ints(3, 4), ints(2, 2)], {}, r"expected \[1, 4, 6\]"),
    ("Col2Im", [ones(1, 4, 6), ints(3, 4), ints(2, 0)], {}, "block_shape holds 0"),
    ("Col2Im", [ones(1, 4, 6), ints(3, 4), ints(2**40, 2**40)], {}, "does not fit in 64 bits"),
    ("Col2Im", [np.full((1, 2, 2), "a", object), ints(1, 3), ints(1, 2)], {}, "blocks overlap"),
    ("MaxUnpool", [ones(1, 1, 1, 1), ints([[[4]]])], KERNEL, "index 4 is outside"),
    ("MaxUnpool", [ones(1, 1, 1, 1), ints([[[-1]]])], KERNEL, "index -1 is outside"),
    ("MaxUnpool", [IMAGE, ints([[[0]]])], KERNEL, r"expected \[1, 2, 3, 4\]"),
    ("LpPool", [IMAGE], KERNEL | {"p": 0}, "its p is 0"),
    ("RoiAlign", [IMAGE, BOX, ints(1)], {}, "image 1 of a batch of 1"),
    ("RoiAlign", [IMAGE, BOX, ints(0, 0)], {}, r"\[2\]; expected \[1\]"),
    ("MaxRoiPool", [IMAGE, reals([NAN, 0, 0, 1, 1])], {"pooled_shape": [1, 1]}, "image nan"),
    ("MaxRoiPool", [IMAGE, BOX], {"pooled_shape": [1, 1]}, r"expected \[1, 5\]"),
    ("GridSample", [IMAGE, ones(1, 2, 2, 3)], {}, "grid of the shape"),
    ("GridSample", [IMAGE, ones(2, 2, 2, 2)], {}, "grid of the shape"),
    ("AffineGrid", [ones(1, 2, 3), ints(2, 1, 3, 3)], {}, r"expected \[2, 2, 3\]"),
    ("AffineGrid", [ones(1, 2, 3), ints(1, 1, 3)], {}, "expected 4 or 5"),
    ("RNN", [*CELL, None, np.int32([3])], {}, "sequence length of 3; expected 0 to 2"),
    ("RNN", [*CELL, None, np.int32([-1])], {}, "sequence length of -1"),
    ("RNN", CELL, {"hidden_size": 5}, r"expected \[1, 5, 3\]"),
    ("RNN", CELL, {"activations": ["Swish"]}, "'Swish'; expected one of"),
    ("GRU", CELL, {}, r"expected \[1, 12, 3\]"),
    ("GroupNormalization", [IMAGE, ones(2), ones(2)], {"num_groups": 3}, "3 equal groups"),
    ("BatchNormalization", [IMAGE, *[ones(2)] * 4], {"outputs": 3}, "not in training mode"),
    ("BatchNormalization", [IMAGE, *[ones(2, 3)] * 4], {"opset": 7, "spatial": 0}, r"\[2, 3, 4\]"),
    ("Resize", [IMAGE, None, reals(1, 1, 2, 2), ints(1, 2, 6, 8)], {}, "both scales and sizes"),
    ("Crop", [IMAGE], {"border": [0, 2, 0, 2]}, "do not fit in axis 2"),
    ("Crop", [IMAGE], {"border": [1, 0, 0, 0], "scale": [3, 4]}, "do not fit in axis 3"),
    ("ImageScaler", [IMAGE], {"bias": [1.0, 2.0, 3.0]}, "bias has 3 values"),
    ("GivenTensorFill", [], {"values": [1.0], "shape": [2]}, r"1 values for the shape \[2\]"),
    ("FC", [IMAGE, ones(5, 23), ones(5)], {}, "does not fit weights"),
    ("GRUUnit", [ones(2, 3), ones(2, 6), ones(2), ones(1)], {}, r"expected \[2, 9\]"),
]


@pytest.mark.parametrize(("op", "inputs", "options", "message"), REFUSALS)
def test_refusals(op, inputs, options, message):
    with pytest.raises(tenon.Error, match=f"{op}.*(?:{message})"):
        run(op, *inputs, **options)


def test_operators_without_a_meaning_are_named_in_one_message():
    model = model_of("ATen", [IMAGE], opset=7, operator="layer_norm")
    model.graph.node.extend(
        [
            helper.make_node("ATen", ["y0"], ["a"], operator="index"),
            helper.make_node("LoopIndex", [], ["b"]),
        ]
    )
    message = "3 operators.*ATen wrapping 'layer_norm'.*ATen wrapping 'index'.*LoopIndex"
    with pytest.raises(tenon.UnsupportedError, match=message):
        tenon.InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("padding", "expected"),
    [("zeros", [NAN, 0, 0, 0, 0]), ("border", [NAN, 3, 0, 3, 0]), ("reflection", [NAN] * 3)],
)
def test_grid_coordinates_may_be_anything(mode, padding, expected):
    grid = reals([[[x, -1] for x in (NAN, INF, -INF, 3e38, -3e38)]])
    found = run("GridSample", IMAGE, grid, mode=mode, padding_mode=padding, align_corners=1)
    np.testing.assert_array_equal(found[0, 0, 0, : len(expected)], expected)
    assert set(found[0, 0, 0, 3:]) <= {0, 1, 2, 3}


def test_offsets_may_be_anything():
    offsets = np.zeros((1, 2, 3, 4), np.float32)
    offsets[0, 0, 0] = NAN, INF, -3e38, 0.5
    found = run("DeformConv", IMAGE[:, :1], ones(1, 1, 1, 1), offsets)
    np.testing.assert_array_equal(found[0, 0, 0], [NAN, 0, 0, 5])


@pytest.mark.parametrize(
    "options",
    [{"strides": [2], "pads": [1, 2]}, {"dilations": [2, 1, 2], "pads": [1, 0, 1, 0, 1, 2]}],
)
def test_whole_offsets_shift_a_convolution_of_any_rank(options):
    rank, random = len(options["pads"]) // 2, np.random.default_rng(0)
    x = np.pad(random.random((2, 3, *[4] * rank), np.float32), [(0, 0)] * (rank + 1) + [(1, 0)])
    weights = random.random((4, 3, *[2] * rank), np.float32)
    expected = run("Conv", np.roll(x, -1, -1), weights, **options)
    offsets = np.zeros((2, 2**rank * rank, *expected.shape[2:]), np.float32)
    offsets[:, rank - 1 :: rank] = 1
    np.testing.assert_allclose(run("DeformConv", x, weights, offsets, **options), expected, 1e-5)


def test_a_huge_region_costs_no_more_than_the_image():
    boxes = reals(
        [-1e6, -1e6, 1e6, 1e6], [-1e30, -1e30, 1e30, 1e30], [0, NAN, 1, 1], [0, 0, INF, 1]
    )
    found = run("RoiAlign", ones(1, 1, 3, 4), boxes, ints(0, 0, 0, 0))
    # The samples fall on whole numbers, and those from -1 to the image's size count.
    np.testing.assert_allclose(found.ravel(), [5 * 6 / 4e12, 0, NAN, NAN], 1e-6, 1e-30)
    boxes = np.column_stack([np.zeros(4, np.float32), boxes])
    found = run("MaxRoiPool", IMAGE[:, :1], boxes, pooled_shape=[1, 1])
    np.testing.assert_array_equal(found.ravel(), [11, 11, NAN, NAN])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    ("op", "inputs"),
    [("Resize", [None, reals(1, 1, 1.5, 0.5)]), ("GridSample", [reals([[[0.1, 0.3], [-1, 2]]])])],
)
def test_complex_numbers_are_sampled_part_by_part(op, inputs, mode):
    # Complex numbers are sampled in double precision.
    real, imaginary = (
        run(op, part.astype(float), *inputs, mode=mode).astype(np.float32)
        for part in (IMAGE, IMAGE**2)
    )
    found = run(op, (IMAGE + 1j * IMAGE**2).astype(np.complex64), *inputs, mode=mode)
    np.testing.assert_array_equal(found, real + 1j * imaginary)


def test_interpolating_a_constant_integer_gives_it_back():
    grid = np.random.default_rng(0).uniform(-1, 1, (1, 20, 20, 2)).astype(np.float32)
    x = np.full((1, 1, 5, 7), 77, np.uint8)
    assert (run("GridSample", x, grid, mode="cubic", padding_mode="border") == 77).all()


def test_strings_are_placed_where_blocks_do_not_overlap():
    columns = np.array([[["a", "c"], ["b", "d"]]], object)
    found = run("Col2Im", columns, ints(1, 5), ints(1, 2), strides=[1, 3])
    assert found.ravel().tolist() == ["a", "b", "", "c", "d"]


def test_old_layer_normalization_takes_a_scale_of_another_type():
    scale = np.float16([1, 2, 3, 4])
    expected = run("LayerNormalization", IMAGE, scale.astype(np.float32))
    found = run("LayerNormalization", IMAGE, scale, opset=12)
    assert found.dtype == np.float16
    np.testing.assert_allclose(found, expected, 1e-3)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [
        ("ConvTranspose", [(1, 64, 75), (64, 33, 8)]),
        ("GRU", [(40, 2, 99), (1, 300, 99), (1, 300, 100)]),
    ],
)
def test_results_do_not_depend_on_the_number_of_threads(op, shapes):
    inputs = [np.random.default_rng(0).normal(0, 0.1, shape) for shape in shapes]
    np.testing.assert_array_equal(run(op, *inputs, threads=3), run(op, *inputs))


@pytest.mark.parametrize(("steps", "batch", "width"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_sequences(steps, batch, width):
    inputs = [ones(steps, batch, width), ones(1, 16, width), ones(1, 16, 4)]
    session = tenon.InferenceSession(model_of("LSTM", inputs, outputs=3).SerializeToString())
    found = session.run(None, {f"x{i}": x for i, x in enumerate(inputs)})
    assert [y.shape for y in found] == [(steps, 1, batch, 4), (1, batch, 4), (1, batch, 4)]
    assert not any(y.any() for y in found)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "expected"),
    [
        ("ConvTranspose", [ones(1, 0, 2), ones(0, 1, 2), reals(7)], {}, [7, 7, 7]),
        ("ConvTranspose", [ones(1, 1, 0), ones(1, 1, 3), reals(7)], {}, [7, 7]),
        ("DeformConv", [ones(1, 0, 2), ones(1, 0, 1), ones(1, 1, 2), reals(7)], {}, [7, 7]),
        ("GridSample", [ones(1, 1, 0), ones(1, 2, 1)], {"padding_mode": "reflection"}, [0, 0]),
        ("RoiAlign", [ones(1, 2, 0, 3), BOX, ints(0)], {}, [0, 0]),
        (
            "MaxUnpool",
            [ones(1, 1, 0), np.zeros((1, 1, 0), np.int64)],
            {"kernel_shape": [3]},
            [0, 0],
        ),
    ],
)
def test_an_empty_image_may_give_a_result(op, inputs, options, expected):
    assert run(op, *inputs, **options).ravel().tolist() == expected


PICTURES = ["n", 2, "h", "w"]


@pytest.mark.parametrize(
    ("op", "shapes", "options", "expected"),
    [
        (
            "ConvTranspose",
            [PICTURES, [2, 5, 4, 4]],
            {"strides": [2, 2], "pads": [1] * 4},
            ("n", 5, "2*h", "2*w"),
        ),
        (
            "Upsample",
            [PICTURES],
            {"opset": 7, "scales": [1, 1, 1.5, 2]},
            ("n", 2, "floor((3*h)/2)", "2*w"),
        ),
        ("Crop", [PICTURES], {"border": [1, 2, 3, 0]}, ("n", 2, "h-2", "w-4")),
        ("GridSample", [PICTURES, ["n", "y", "x", 2]], {}, ("n", 2, "y", "x")),
        (
            "GRU",
            [["t", "n", 3], [2, 12, 3], [2, 12, 4]],
            {"direction": "bidirectional"},
            ("t", 2, "n", 4),
        ),
        ("GRU", [None, [1, 12, 3], [1, 12, 4]], {}, (None, 1, None, 4)),
        ("ConvTranspose", [None, [2, 5, 3]], {"group": 2}, (None, 10, None)),
        ("MaxRoiPool", [None, ["r", 5]], {"pooled_shape": [7, 6]}, ("r", None, 7, 6)),
        ("LpPool", [None], KERNEL, (None,) * 4),
    ],
)
def test_symbolic_shapes(op, shapes, options, expected):
    model = model_of(op, [IMAGE] * len(shapes), shapes=shapes, **options)
    dims = tenon.infer_shapes(model.SerializeToString())["y0"].dims
    assert tuple(None if str(dim).startswith("unknown") else dim for dim in dims) == expected


def test_mxnets_spatial_zero_with_a_value_per_channel():
    parameters = [reals(2, 3), reals(1, -1), reals(5, 6), reals(4, 16)]
    found = run("BatchNormalization", IMAGE, *parameters, opset=8, spatial=0, epsilon=0.0)
    np.testing.assert_array_equal(found[0], [IMAGE[0, 0] - 4, (IMAGE[0, 1] - 6) * 0.75 - 1])
