"""Convolutions and matrix products on every kernel that the engine picks, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from graph_builder import Builder
from oracle import assert_close, reference_session


def floats(random, *shape, scale=1.0):
    return (random.standard_normal(shape) * scale).astype(np.float32)


def check(graph, output, bound=1e-5, **options):
    model = graph.model(output)
    alone = tenon.InferenceSession(model, threads=1, **options).run(None, graph.feeds)
    assert_close(alone, reference_session(model).run(None, graph.feeds), bound=bound)
    shared = tenon.InferenceSession(model, threads=3, **options).run(None, graph.feeds)
    np.testing.assert_array_equal(shared[0], alone[0])
    return alone[0]


def random_convolution(random, op):
    """With a scale, a residual and an activation after it, now and then."""
    graph = Builder()
    rank = int(random.choice([1, 2, 2, 2, 3]))
    groups = int(random.choice([1, 1, 1, 2, 3]))
    channels, filters = (int(random.choice([1, 2, 3, 5, 16, 24, 70, 130])) for _ in range(2))
    if random.random() < 0.15:
        groups, channels, filters = channels, 1, int(random.choice([1, 1, 2]))
    kernel = random.choice([1, 2, 3, 3, 3, 4, 5][: 9 - 2 * rank], rank)
    strides, dilations = random.choice([1, 1, 1, 2, 3], rank), random.choice([1, 1, 1, 2], rank)
    sizes = (kernel - 1) * dilations + random.integers(2, [60, 16, 5][rank - 1], rank)
    options = {
        "group": groups,
        "strides": strides.tolist(),
        "dilations": dilations.tolist(),
        "pads": random.integers(0, np.tile(kernel, 2)).tolist(),
    }
    shape = (groups * filters, channels) if op == "Conv" else (groups * channels, filters)
    if op == "ConvTranspose":
        options["output_padding"] = random.integers(0, strides).tolist()
    weights = floats(random, *shape, *kernel, scale=(channels * kernel.prod()) ** -0.5)
    x = graph.input(floats(random, random.integers(1, 3), groups * channels, *sizes))
    weights = graph.input(weights) if random.random() < 0.2 else weights
    bias = [floats(random, groups * filters)] if random.random() < 0.7 else []
    y = graph(op, x, weights, *bias, **options)
    if random.random() < 0.5:
        y = graph("Mul", y, floats(random, groups * filters, *[1] * rank))
    if random.random() < 0.3:
        y = graph("Add", y, graph(op, x, weights, **options))
    return graph, graph(random.choice(["Identity", "Relu", "Softsign"]), y)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(40))
def test_random_convolutions(op, seed):
    check(*random_convolution(np.random.default_rng(seed), op))


@pytest.mark.parametrize("seed", range(20))
def test_random_convolutions_in_bfloat16(seed):
    random = np.random.default_rng(1000 + seed)
    check(*random_convolution(random, ["Conv", "ConvTranspose"][seed % 2]), 2e-2, precision="bf16")


@pytest.mark.parametrize(
    ("weights", "kernel"), [((64, 64, 3, 3), "winograd"), ((2, 256, 1, 1), "gemm narrow")]
)
def test_the_cheaper_method_is_taken(tmp_path, weights, kernel):
    random, graph = np.random.default_rng(0), Builder()
    y = graph("Conv", graph.input(floats(random, 1, weights[1], 28, 28)), floats(random, *weights))
    assert kernel in graph.kernels(tmp_path, y)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e30])
def test_one_sample_never_changes_another(precision, kernel, poison):
    random, graph = np.random.default_rng(1), Builder()
    x = floats(random, 3, 128, 9, 9)
    y = graph("Conv", graph.input(x), floats(random, 128, 128, kernel, kernel))
    session = tenon.InferenceSession(graph.model(y), precision=precision)
    (clean,) = session.run(None, graph.feeds)
    x[1, 5, ::4, ::4] = poison
    (spoiled,) = session.run(None, graph.feeds)
    np.testing.assert_array_equal(spoiled[::2], clean[::2])
    (expected,) = reference_session(graph.model(y)).run(None, graph.feeds)
    for kind in (np.isnan, np.isposinf, np.isneginf):
        np.testing.assert_array_equal(kind(spoiled), kind(expected))


@pytest.mark.parametrize("rows", [1, 5, 64])
def test_bfloat16_rounds_operands_and_nothing_else(rows):
    random, graph = np.random.default_rng(2), Builder()
    x, weights = floats(random, rows, 600), floats(random, 600, 200)
    y = graph("MatMul", graph.input(x), weights)
    (found,) = tenon.InferenceSession(graph.model(y), precision="bf16").run(None, graph.feeds)
    short_x, short_weights = (a.astype(ml_dtypes.bfloat16).astype(float) for a in (x, weights))
    # Whether the input is rounded too depends on the processor.
    errors = [np.abs(found - a @ short_weights).max() for a in (x, short_x)]
    assert min(errors) < 2e-4 < np.abs(found - x.astype(float) @ weights).max()


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("shape", [(600, 200), (5000, 40), (5000, 2)])
def test_a_row_does_not_depend_on_the_size_of_its_batch(shape, precision):
    random, graph = np.random.default_rng(6), Builder()
    x = floats(random, 20, shape[0])
    model = graph.model(graph("MatMul", graph.input(x), floats(random, *shape)))
    session = tenon.InferenceSession(model, precision=precision)
    (whole,) = session.run(None, graph.feeds)
    for rows in (1, 5, 7, 9):
        np.testing.assert_array_equal(session.run(None, {"input0": x[:rows]})[0], whole[:rows])


def test_a_filter_bank_keeps_its_quiet_bands():
    """A spectrum spans many orders of magnitude, and the logarithm that follows needs them all."""
    random, graph = np.random.default_rng(3), Builder()
    spectrum = (10 ** (np.linspace(4, -8, 257) + random.random((40, 257)))).astype(np.float32)
    bands = np.maximum(1 - np.abs(np.arange(257)[:, None] - 2.0 * np.arange(128)) / 2.7, 0)
    product = graph("MatMul", graph.input(spectrum), bands.astype(np.float32))
    check(graph, graph("Log", product), bound=1e-6)


@pytest.mark.parametrize(("channels", "size", "stride"), [(64, 3, 1), (3, 7, 2), (64, 5, 2)])
def test_a_filter_of_ones_counts_exactly(channels, size, stride):
    """A partial convolution finds its holes where the count over its mask is 0."""
    graph = Builder()
    mask = np.ones((1, channels, 48, 48), np.float32)
    mask[:, :, 9:30, 11:33] = 0
    ones = np.ones((64, channels, size, size), np.float32)
    model = graph.model(graph("Conv", graph.input(mask), ones, strides=[stride, stride]))
    (found,) = tenon.InferenceSession(model).run(None, graph.feeds)
    np.testing.assert_array_equal(found, reference_session(model).run(None, graph.feeds)[0])


@pytest.mark.parametrize("axes", [(-1,), (1, -1), (-1, 1)])
def test_silent_frames_of_a_spectrogram_stay_silent(axes):
    random, graph = np.random.default_rng(7), Builder()
    sound = np.zeros(24000, np.float32)
    sound[5000:11111] = floats(random, 6111)
    waves = np.cos(np.outer(np.arange(200), np.arange(400)) * np.pi / 200) * np.hanning(400)
    y = graph(
        "Conv",
        graph.input(sound.reshape(1, 1, *axes)),
        waves.astype(np.float32).reshape(200, 1, *axes),
        strides=[160 if size < 0 else 1 for size in axes],
    )
    (expected,) = reference_session(graph.model(y)).run(None, graph.feeds)
    assert not check(graph, y)[expected == 0].any()


@pytest.mark.parametrize("reader", ["Conv", "AveragePool"])
@pytest.mark.parametrize(
    ("pads", "filler", "mode", "is_absorbed"),
    [
        ([0, 0, 1, 0, 0, 0, 2, 1], 0.0, "constant", True),
        ([0, 0, 1, 1, 0, 0, 1, 1], 0.5, "constant", False),
        ([0, 0, 1, 1, 0, 0, 1, 1], 0.0, "reflect", False),
        ([0, 0, -1, 1, 0, 0, 1, 1], 0.0, "constant", False),
        ([1, 0, 1, 1, 0, 0, 1, 1], 0.0, "constant", False),
    ],
)
def test_only_zeros_around_an_image_join_its_reader(
    tmp_path, reader, pads, filler, mode, is_absorbed
):
    random, graph = np.random.default_rng(4), Builder()
    padded = graph("Pad", graph.input(floats(random, 1, 16, 9, 8)), pads, filler, mode=mode)
    if reader == "Conv":
        y = graph("Conv", padded, floats(random, 16, 1, 3, 3), group=16, pads=[1, 0, 0, 1])
    else:
        y = graph("AveragePool", padded, kernel_shape=[3, 2], strides=[2, 1])
    check(graph, y)
    assert ("pad" not in graph.kernels(tmp_path, y)) == is_absorbed


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_models_use_the_kernels_and_round_once(tmp_path, dtype):
    def build(kind):
        random, graph = np.random.default_rng(5), Builder(22)

        def numbers(*shape, scale=1.0):
            return floats(random, *shape, scale=scale).astype(dtype).astype(kind)

        x = graph.input(numbers(1, 32, 20, 20).astype(np.float32))
        x = graph("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))
        y = graph("Relu", graph("Conv", x, numbers(32, 32, 3, 3, scale=0.1), numbers(32)))
        y = graph("Flatten", graph("GlobalAveragePool", graph("Concat", y, y, axis=1)))
        return graph, graph("Cast", graph("Gemm", y, numbers(64, 10)), to=TensorProto.FLOAT)

    (half, output), (single, same_output) = build(dtype), build(np.float32)
    (found,) = tenon.InferenceSession(half.model(output)).run(None, half.feeds)
    (exact,) = reference_session(single.model(same_output)).run(None, single.feeds)
    np.testing.assert_array_equal(found, exact.astype(dtype).astype(np.float32))
    assert "winograd" in half.kernels(tmp_path, output)


@pytest.mark.parametrize(("channels", "filters"), [(2, 2), (4, 4), (8, 8), (1, 2), (3, 4), (5, 8)])
@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (3, 2), (1, 1), (5, 1)])
def test_small_groups_keep_to_themselves(channels, filters, kernel, stride):
    random, graph, groups = np.random.default_rng(6), Builder(), 11
    x = floats(random, 2, groups * channels, 6, 21)
    x[1, channels, 2, 10] = np.nan
    weights = floats(random, groups * filters, channels, kernel, kernel)
    options = {"group": groups, "strides": [stride] * 2, "pads": [kernel // 2] * 4}
    check(
        graph, graph("Conv", graph.input(x), weights, floats(random, groups * filters), **options)
    )


@pytest.mark.parametrize(("stride", "dilation"), [(1, 1), (2, 1), (1, 2)])
@pytest.mark.parametrize("poison", [0, np.inf])
def test_winograd_takes_volumes_a_plane_at_a_time(tmp_path, stride, dilation, poison):
    random, graph = np.random.default_rng(7), Builder()
    x = floats(random, 2, 64, 5, 12, 15)
    x[1, 3, 2, 5, 7] = poison
    options = {"strides": [stride, 1, 1], "dilations": [dilation, 1, 1], "pads": [2, 1, 0, 1, 1, 1]}
    y = graph("Conv", graph.input(x), floats(random, 96, 64, 3, 3, 3, scale=0.03), **options)
    check(graph, graph("Tanh", y), bound=5e-5)
    assert "winograd" in graph.kernels(tmp_path, y)


@pytest.mark.parametrize(("groups", "restores"), [(1, True), (4, True), (4, False), (3, True)])
def test_group_norm_as_pytorch_writes_it_keeps_the_layout(tmp_path, groups, restores):
    random, graph = np.random.default_rng(8), Builder(17)
    x = graph("Conv", graph.input(floats(random, 2, 1, 6, 5)), floats(random, 32, 1, 1, 1))
    split = graph("Reshape", x, [0, groups, -1])
    normal = graph("InstanceNormalization", split, *floats(random, 2, groups), epsilon=0.01)
    y = graph("Reshape", normal, graph("Shape", x) if restores else [2, 32, 5, 6])
    y = graph("GlobalMaxPool", graph("Mul", y, floats(random, 32, 1, 1)))
    check(graph, y)
    assert ("copy" not in graph.kernels(tmp_path, y)) == (restores and 32 % groups == 0)


@pytest.mark.parametrize("seed", range(60))
def test_pools_of_planar_maps(seed):
    random = np.random.default_rng(seed)
    rank = int(random.choice([1, 2, 2]))
    kernel = random.integers(1, 6, rank)
    op = random.choice(["MaxPool", "AveragePool"])
    options = {
        "kernel_shape": kernel.tolist(),
        "strides": random.integers(1, 3, rank).tolist(),
        "pads": random.integers(0, np.tile(kernel, 2)).tolist(),
    }
    if op == "MaxPool":
        options["dilations"] = random.integers(1, 3, rank).tolist()
    else:
        options["count_include_pad"] = int(random.integers(2))
    sizes = [*random.integers(10, 90, rank - 1), random.choice([16, 31, 33, 100, 1500, 4090])]
    graph = Builder()
    x = graph.input(floats(random, 2, 3, *sizes))
    check(graph, graph(op, x, **options), bound=1e-6)
