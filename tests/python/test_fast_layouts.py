"""The steps along axes and over feature maps, in every layout, against NumPy and ONNX Runtime."""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from oracle import assert_close, assert_matches, parse, reference_session
from test_engine import steps_of

SIZES = [1, 2, 3, 4, 7, 8, 16, 17, 35, 70]


def random_shape(rng, rank, limit=30_000):
    while np.prod(shape := rng.choice(SIZES, rank)) > limit:
        pass
    return [int(size) for size in shape]


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def model_of(nodes, x, constants, opset):
    port = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants]
    graph = helper.make_graph(nodes, "g", [port], [onnx.ValueInfoProto(name="y")], weights)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()


class Case:
    """One operator on `x`, which reaches it as a view with its axes in some order in memory."""

    def __init__(self, rng, op, x, *constants, opset=21, order=None, **attributes):
        if order is None:
            channels_last = [0, *range(2, x.ndim), 1] if x.ndim > 1 else [0]
            order = [range(x.ndim), channels_last, rng.permutation(x.ndim)][rng.integers(3)]
        named = [(f"c{i}", value) for i, value in enumerate(constants)]
        names = ["" if value is None else name for name, value in named]
        nodes = [
            helper.make_node("Transpose", ["x"], ["view"], perm=np.argsort(order).tolist()),
            helper.make_node(op, ["view", *names], ["y"], **attributes),
        ]
        self.feeds = {"x": np.ascontiguousarray(x.transpose(list(order)))}
        given = [(name, value) for name, value in named if value is not None]
        self.model = model_of(nodes, self.feeds["x"], given, opset)

    def check(self, expected=None, floor=0.0, bound=1e-5):
        found = tenon.InferenceSession(self.model, threads=1).run(None, self.feeds)
        if expected is None:
            expected = reference_session(self.model).run(None, self.feeds)[0]
        assert_close(found, [np.asarray(expected, found[0].dtype)], floor, bound)
        if self.feeds["x"].size > 10_000:
            threaded = tenon.InferenceSession(self.model, threads=3).run(None, self.feeds)
            np.testing.assert_array_equal(threaded[0], found[0])


def spoil(rng, x):
    """Sometimes puts in one value that is not finite."""
    if rng.random() < 0.3:
        x.flat[rng.integers(x.size)] = rng.choice([np.nan, np.inf, -np.inf])
    return x


REDUCTIONS = {
    "ReduceSum": np.sum,
    "ReduceMean": np.mean,
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceProd": np.prod,
    "ReduceL1": lambda x, **axes: np.abs(x).sum(**axes),
    "ReduceL2": lambda x, **axes: np.sqrt(np.square(x).sum(**axes)),
    "ReduceSumSquare": lambda x, **axes: np.square(x).sum(**axes),
    "ReduceLogSum": lambda x, **axes: np.log(x.sum(**axes)),
    "ReduceLogSumExp": lambda x, **axes: np.log(np.exp(x).sum(**axes)),
}


@pytest.mark.parametrize("op", REDUCTIONS)
@np.errstate(all="ignore")
def test_reductions(op):
    rng = np.random.default_rng(list(REDUCTIONS).index(op))
    shapes = [random_shape(rng, rng.integers(1, 6)) for _ in range(25)]
    for shape in shapes + [[2, 33_000], [3, 1100, 19], [1030, 2, 33]] * 2:
        x = normal(rng, *shape) + 0.5
        if op in ("ReduceProd", "ReduceLogSum"):
            x = 1 + (x - 0.5) / 100
        axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)]
        keep = bool(rng.integers(2))
        expected = REDUCTIONS[op](spoil(rng, x).astype(float), axis=tuple(axes), keepdims=keep)
        bound = 1e-4 if op == "ReduceProd" else 1e-5
        Case(rng, op, x, axes, keepdims=int(keep)).check(expected, floor=1, bound=bound)


@pytest.mark.parametrize(("op", "search"), [("ArgMax", np.argmax), ("ArgMin", np.argmin)])
def test_searches(op, search):
    rng = np.random.default_rng(0)
    for _ in range(60):
        x = spoil(rng, np.round(normal(rng, *random_shape(rng, rng.integers(1, 5)))))
        axis, keep, last = (int(n) for n in rng.integers([x.ndim, 2, 2]))
        expected = search(np.flip(x, axis) if last else x, axis, keepdims=bool(keep))
        case = Case(rng, op, x, axis=axis, keepdims=keep, select_last_index=last)
        case.check(x.shape[axis] - 1 - expected if last else expected)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
@np.errstate(all="ignore")
def test_softmax(op):
    rng = np.random.default_rng(0)
    for opset in [11, 13] * 30:
        x = spoil(rng, 3 * normal(rng, *random_shape(rng, rng.integers(1, 5))) - 200)
        axis = int(rng.integers(x.ndim))
        axes = tuple(range(axis, x.ndim)) if opset < 13 else axis
        shifted = x.astype(float) - x.max(axes, keepdims=True)
        logarithm = shifted - np.log(np.exp(shifted).sum(axes, keepdims=True))
        expected = np.exp(logarithm) if op == "Softmax" else logarithm
        Case(rng, op, x, opset=opset, axis=axis).check(expected)


def test_lp_norm():
    rng = np.random.default_rng(0)
    for power in [1, 2] * 15:
        x = np.round(normal(rng, *random_shape(rng, 3)))
        Case(rng, "LpNormalization", x, axis=int(rng.integers(3)), p=power).check()


def standardized(x, axes, centers=True):
    x = x.astype(float)
    if centers:
        x -= x.mean(axes, keepdims=True)
    return x / np.sqrt(np.square(x).mean(axes, keepdims=True) + 0.25)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
@np.errstate(all="ignore")
def test_layer_norms(op):
    rng = np.random.default_rng(0)
    for _ in range(50):
        x = spoil(rng, normal(rng, *random_shape(rng, rng.integers(1, 5))) + 3)
        axis = int(rng.integers(x.ndim))
        centers = op == "LayerNormalization"
        shapes = [x.shape[axis:]] * 3 + [x.shape, x.shape[-1:], (1,)]
        factors = [
            normal(rng, *shapes[i]) for i in rng.integers(6, size=1 + rng.integers(1 + centers))
        ]
        expected = standardized(x, tuple(range(axis, x.ndim)), centers) * factors[0]
        case = Case(rng, op, x, *factors, opset=23, axis=axis, epsilon=0.25)
        case.check(expected + sum(factors[1:]), floor=1)


@pytest.mark.parametrize("op", ["InstanceNormalization", "GroupNormalization"])
@np.errstate(all="ignore")
def test_group_norms(op):
    rng = np.random.default_rng(0)
    shapes = [random_shape(rng, rng.integers(3, 6)) for _ in range(40)]
    for shape in shapes + [[2, 2, 190, 180], [2, 20, 40, 30]] * 3:
        x = spoil(rng, normal(rng, *shape) + 10)
        groups = channels = shape[1]
        attributes = {}
        if op == "GroupNormalization":
            groups = int(rng.choice([n for n in range(1, channels + 1) if channels % n == 0]))
            attributes = {"num_groups": groups}
        scale, shift = normal(rng, 2, channels)
        flat = standardized(x.reshape(shape[0], groups, -1), 2).reshape(shape[0], channels, -1)
        expected = (flat * scale[:, None] + shift[:, None]).reshape(shape)
        Case(rng, op, x, scale, shift, epsilon=0.25, **attributes).check(expected, floor=1)


@np.errstate(all="ignore")
def test_response_norm():
    rng = np.random.default_rng(0)
    for shape in [random_shape(rng, rng.integers(2, 5)) for _ in range(50)] + [[2, 5000]]:
        x = spoil(rng, 3 * normal(rng, *shape))
        size, beta = int(rng.integers(1, 8)), float(rng.choice([0.75, 0.5, 0.625]))
        margins = [(0, 0), ((size - 1) // 2, size // 2)] + [(0, 0)] * (x.ndim - 2)
        squares = np.pad(np.square(x.astype(float)), margins)
        sums = sum(squares[:, i : i + shape[1]] for i in range(size))
        case = Case(rng, "LRN", x, size=size, alpha=0.5, beta=beta, bias=2.0)
        case.check(x / (2 + 0.5 / size * sums) ** beta)


@np.errstate(all="ignore")
def test_response_norm_over_the_whole_range():
    x = np.geomspace(1e-18, 1e18, 5000, dtype=np.float32).reshape(50, 100)
    x[0, 0] = 0
    case = Case(None, "LRN", x, order=[0, 1], size=1, alpha=1.0, bias=0.0)
    found = tenon.InferenceSession(case.model).run(None, case.feeds)[0]
    np.testing.assert_allclose(found, x / x.astype(float) ** 1.5, rtol=5e-7)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    rng = np.random.default_rng(0)
    for dtype in [np.float32, np.float32, np.uint8, np.int64] * 15:
        x = rng.integers(200, size=random_shape(rng, rng.integers(1, 5), 12_000)).astype(dtype)
        pads = rng.choice([0, 0, 0, 0, 1, 2, 5, -1], (2, x.ndim))
        pads[:, np.array(x.shape) < 3] = np.abs(pads[:, np.array(x.shape) < 3])
        kept = x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in pads.T)]
        value = {"constant_values": 7} if mode == "constant" else {}
        expected = np.pad(kept, np.maximum(pads.T, 0), mode, **value)
        Case(rng, "Pad", x, pads.ravel(), dtype(7), mode=mode).check(expected, bound=0)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize(mode):
    rng = np.random.default_rng(0)
    for coordinates in ["half_pixel", "asymmetric", "align_corners"] * 15:
        x = normal(rng, *random_shape(rng, 2, 80), *(4 * rng.integers(1, 6, 2)))
        scales = np.array([1, 1, *rng.choice([0.5, 0.75, 1, 1.5, 2, 3], 2)], np.float32)
        attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
        if mode == "nearest":
            # Float rounding decides ties on the other grids.
            attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        Case(rng, "Resize", x, None, scales, **attributes).check()


def test_blocks():
    rng = np.random.default_rng(0)
    for block, mode in list(itertools.product([1, 2, 3, 4], ["DCR", "CRD"])) * 4:
        batch, channels, height, width = random_shape(rng, 4, 3000)
        deep = normal(rng, batch, channels * block**2, height, width)
        Case(rng, "DepthToSpace", deep, blocksize=block, mode=mode).check(bound=0)
        wide = normal(rng, batch, channels, height * block, width * block)
        Case(rng, "SpaceToDepth", wide, blocksize=block).check(bound=0)


def test_reshaping_any_layout():
    rng = np.random.default_rng(0)
    for _ in range(120):
        x = normal(rng, *random_shape(rng, rng.integers(2, 6)))
        cuts = np.sort(rng.integers(x.ndim + 1, size=rng.integers(3)))
        shape = np.array([part.prod() for part in np.split(np.array(x.shape), cuts)])
        if rng.random() < 0.3:
            rng.shuffle(shape)
        Case(rng, "Reshape", x, shape, order=rng.permutation(x.ndim)).check(
            x.reshape(shape), bound=0
        )


def test_transposes():
    rng = np.random.default_rng(0)
    for width, rows in itertools.product([2, 3, 4, 5, 8, 33], [3, 4, 15, 16, 17, 58, 2051]):
        # Any bits, NaNs among them.
        x = rng.integers(2**32, size=(2, rows, width), dtype=np.uint32).view(np.float32)
        for source in (x, x.swapaxes(1, 2)):
            case = Case(rng, "Identity", source, order=[0, 2, 1])
            found = tenon.InferenceSession(case.model).run(None, case.feeds)[0]
            assert found.tobytes() == source.tobytes()


def test_a_channel_shuffle_is_one_copy(tmp_path):
    model = parse("""g (float[1, 5, 6, 12] x) => (float[1, 5, 6, 12] y)
        <int64[5] split = {1, 3, 4, 5, 6}, int64[4] whole = {1, 12, 5, 6}> {
        maps = Transpose<perm = [0, 3, 1, 2]>(x)
        groups = Reshape(maps, split)
        turned = Transpose<perm = [0, 2, 1, 3, 4]>(groups)
        shuffled = Reshape(turned, whole)
        y = Transpose<perm = [0, 2, 3, 1]>(shuffled)
    }""")
    assert_matches(model, {"x": normal(np.random.default_rng(0), 1, 5, 6, 12)})
    assert [step[0] for step in steps_of(model, tmp_path)] == ["copy"]
