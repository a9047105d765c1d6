"""Indexing, ordering and sampling at sizes that reach their blocks, tails and threads."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tenon
from oracle import assert_close, assert_same, parse, reference_session
from single_nodes import node_model, run_node

TYPES = [np.uint8, np.float16, np.float32, np.int64]


def numbers(rng, shape, dtype=np.float32):
    return rng.integers(0, 100, shape).astype(dtype)


def with_constants(model, **arrays):
    kept = [port for port in model.graph.input if port.name not in arrays]
    del model.graph.input[:]
    model.graph.input.extend(kept)
    model.graph.initializer.extend(numpy_helper.from_array(a, n) for n, a in arrays.items())
    return model


def check(op, *inputs, constant=None, opset=19, **options):
    """Compares with ONNX Runtime. The input number `constant` becomes a weight."""
    feeds = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    model = node_model(op, [feeds.get(f"x{i}") for i in range(len(inputs))], opset=opset, **options)
    if constant is not None:
        with_constants(model, **{f"x{constant}": feeds.pop(f"x{constant}")})
    data = model.SerializeToString()
    found = tenon.InferenceSession(data, threads=2).run(None, feeds)
    assert_close(found, reference_session(data).run(None, feeds), bound=1e-5)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_indices_from_data(dtype, axis):
    rng = np.random.default_rng(axis)
    x = numbers(rng, (61, 47, 4), dtype)
    size = x.shape[axis]
    check("Gather", x, rng.integers(-size, size, (7, 29)), axis=axis)
    for index_type in (np.int32, np.int64):
        indices = rng.integers(-size, size, (59, 43, 3), index_type)
        check("GatherElements", x, indices, axis=axis)
        check("ScatterElements", x, indices, numbers(rng, indices.shape, dtype), axis=axis)
    tuples = rng.integers(-size, size, (*x.shape[:axis], 101, 1))
    check("GatherND", x, tuples, batch_dims=axis)


def test_the_first_bad_element_is_reported_by_any_thread():
    indices = np.zeros(50000, np.int64)
    indices[[30000, 49000]] = 7, 9
    with pytest.raises(tenon.InputError, match="the index 7 is out of range"):
        run_node("GatherElements", np.ones(3, np.float32), indices, threads=2)


@pytest.mark.parametrize("reduction", ["add", "mul", "max", "min"])
def test_scatters_that_reduce(reduction):
    rng = np.random.default_rng(0)
    x, updates = rng.standard_normal((2, 40, 37), np.float32)
    check("ScatterElements", x, rng.integers(0, 40, x.shape), updates, reduction=reduction)
    check("ScatterND", x, rng.integers(0, 40, (40, 1)), updates, reduction=reduction)


def lattice(rng, sizes, dims):
    """Tuples that step evenly along each of `dims`, forwards, backwards or not at all."""
    steps = rng.integers(-2, 3, (len(dims), len(sizes)))
    tuples = np.moveaxis(np.indices(dims), 0, -1) @ steps + np.array(sizes) // 2
    return np.where(rng.random(tuples.shape) < 0.3, tuples - sizes, tuples)


@pytest.mark.parametrize("seed", range(30))
def test_constant_indices(seed):
    rng = np.random.default_rng(seed)
    x = numbers(rng, (27, 29, 31), TYPES[seed % 4])
    dims = rng.integers(1, 4, rng.integers(1, 4))
    tuples = lattice(rng, x.shape[: seed % 3 + 1], dims)
    if seed % 5 == 0:
        tuples.flat[-1] = 0
    check("Gather", x, tuples[..., -1], axis=seed % 3, constant=1)
    check("Gather", x, tuples.flat[0], axis=seed % 3, constant=1)
    check("GatherND", x, tuples, constant=1)
    updates = numbers(rng, (*dims, *x.shape[tuples.shape[-1] :]), x.dtype)
    expected = x.copy()
    for position in np.ndindex(*dims):
        expected[tuple(tuples[position])] = updates[position]
    model = with_constants(node_model("ScatterND", [x, tuples, updates]), x1=tuples)
    (found,) = tenon.InferenceSession(model.SerializeToString()).run(None, {"x0": x, "x2": updates})
    np.testing.assert_array_equal(found, expected)


def test_a_constant_index_out_of_range_is_an_error():
    x, index = np.ones((2, 3), np.float32), np.array(2)
    model = with_constants(node_model("Gather", [x, index]), x1=index)
    with pytest.raises(tenon.InputError, match="out of range"):
        tenon.InferenceSession(model.SerializeToString()).run(None, {"x0": x})


@pytest.mark.parametrize(
    ("keys", "expands", "flaw"),
    [
        (range(9), True, 0),
        (range(-3, 6), False, 0),
        (range(0, 18, 2), False, 0),
        (range(9), False, np.inf),
    ],
)
def test_one_hot_products(keys, expands, flaw):
    model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 19]>
        g (int32[?, ?, 1] x) => (float[?, ?, ?] y) <int64[1] depth = {{9}}> {{
          wide = Expand(x, depth)
          same = Equal({"wide, keys" if expands else "keys, x"})
          hot = Cast<to = 1>(same)
          y = MatMul(hot, weights)
        }}""")
    rng = np.random.default_rng(0)
    weights = rng.standard_normal((9, 5), np.float32)
    weights[2, 3] += flaw
    with_constants(model, keys=np.array([[keys]], np.int32), weights=weights)
    x = rng.integers(-12, 12, (3, 50, 1), np.int32)
    x[0, :2, 0] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    (found,) = tenon.InferenceSession(model.SerializeToString()).run(None, {"x": x})
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(found, (x == keys).astype(np.float32) @ weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint64, np.float16])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(dtype, largest):
    rng = np.random.default_rng(largest)
    x = rng.integers(0 if dtype == np.uint64 else -300, 300, (6, 1500)).astype(dtype)
    x[1], x[2], x[3] = np.sort(x[1]), np.sort(x[2])[::-1], 0
    if x.dtype.kind == "f":
        x[3, ::2] = -0.0
        x[4, rng.integers(0, 1500, 9)] = [np.nan, -np.nan, np.inf, -np.inf, np.nan, 1, 2, 3, 4]
    order = np.argsort(x, kind="stable")
    if largest:
        order = 1499 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1]
    for count in (1, 5, 12, 13, 100, 800, 1500):
        for axis, turn in [(1, np.asarray), (0, np.transpose)]:
            values, positions = run_node(
                "TopK", turn(x), [count], axis=axis, largest=largest, outputs=2, threads=2
            )
            np.testing.assert_array_equal(turn(positions), order[:, :count])
            np.testing.assert_array_equal(turn(values), np.take_along_axis(x, order, 1)[:, :count])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
def test_running_totals(dtype):
    x = numbers(np.random.default_rng(0), (7, 9, 300), dtype)
    for axis in range(3):
        for flags in range(4):
            check("CumSum", x, axis, exclusive=flags % 2, reverse=flags // 2)


def test_making_tensors():
    rng = np.random.default_rng(0)
    x = numbers(rng, (3, 170, 190))
    check("Tile", x[:, :5, :3], [2, 1, 700])
    check("Tile", x[:1], [3, 2, 1])
    check("Trilu", x, -3, upper=0)
    check("Trilu", x, 40)
    check("NonZero", x * (x > 70))
    check("NonZero", np.ones((5, 1), bool))
    check("OneHot", rng.integers(-40, 40, (50, 70)), 33, np.float32([2, 5]), axis=1)
    check("ConstantOfShape", [70001], value=helper.make_tensor("v", 1, [1], [1.5]))
    check("ConstantOfShape", [300, 301])
    for dtype in (np.int32, np.int64, np.float32):
        check("Range", *np.array([-5, 90000, 3], dtype))


@pytest.mark.parametrize(("limit", "overlap"), [(3, 0.5), (50, 0.02), (2000, 0.3)])
def test_suppression(limit, overlap):
    rng = np.random.default_rng(limit)
    corners = rng.random((2, 700, 2), np.float32)
    boxes = np.concatenate([corners, corners + rng.random(corners.shape, np.float32) / 3], -1)
    scores = rng.permutation(4200).reshape(2, 3, 700).astype(np.float32)
    check("NonMaxSuppression", boxes, scores, [limit], np.float32([overlap]), np.float32([400]))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "reflection"])
def test_grid_sample(mode, padding):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, 7, 9, 11), np.float32)
    grid = rng.uniform(-1.2, 1.2, (2, 19, 17, 2)).astype(np.float32)
    check("GridSample", x, grid, mode=mode, padding_mode=padding, opset=20)


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align(mode, samples):
    rng = np.random.default_rng(0)
    x = rng.random((2, 19, 21, 23), np.float32)
    corners = rng.uniform(0, 10, (30, 2))
    regions = np.float32(np.concatenate([corners, corners + rng.uniform(1, 10, (30, 2))], 1))
    options = {"output_height": 3, "output_width": 5, "sampling_ratio": samples, "mode": mode}
    check("RoiAlign", x, regions, rng.integers(0, 2, 30), **options)


def test_sequences_that_grow_from_one_stem_stay_apart():
    model = parse("""g (float[2] x, int64 turns) => (float[?] a, float[?] b, seq(float[2]) stem) {
          empty = SequenceEmpty()
          stem = Loop(turns, , empty) <body = turn (int64 i, bool going, seq(float[2]) before)
              => (bool on, seq(float[2]) after) {
            on = Identity(going)
            factor = Cast<to = 1>(i)
            item = Mul(x, factor)
            after = SequenceInsert(before, item)
          }>
          minus = Neg(x)
          left = SequenceInsert(stem, x)
          right = SequenceInsert(stem, minus)
          a = ConcatFromSequence<axis = 0>(left)
          b = ConcatFromSequence<axis = 0>(right)
        }""")
    ours, theirs = tenon.InferenceSession(model), reference_session(model)
    for turns in (0, 1, 2, 3, 7, 300):
        feeds = {"x": np.float32([1, 3]), "turns": np.array(turns)}
        assert_same(ours.run(None, feeds), theirs.run(None, feeds))


@pytest.mark.parametrize("last", ["Concat<axis = 0>(c, rows)", "Sub(c, a)", "Add(c, b)", "Neg(c)"])
def test_assignments_to_slices_leave_earlier_values_alone(last):
    model = parse(f"""g (float[64, 700] x, float[2, 700] rows) => (float[?, 700] y)
          <int64[2, 1] first = {{1, 60}}, int64[2, 1] second = {{60, 33}},
           int64[2] top = {{0, 1}}> {{
        a = Abs(x)
        b = ScatterND(a, first, rows)
        old = Gather(b, top)
        c = ScatterND(b, second, old)
        y = {last}
      }}""")
    rng = np.random.default_rng(0)
    feeds = {"x": numbers(rng, (64, 700)) - 50, "rows": numbers(rng, (2, 700))}
    found = tenon.InferenceSession(model, threads=2).run(None, feeds)
    assert_close(found, reference_session(model).run(None, feeds))


def test_a_loop_that_passes_its_inputs_on():
    model = parse("""g (float[3, 3] x) => (float[3, 3] a, float[3, 3] b, int64[?] turns)
          <int64 count = {5}> {
        a, b, turns = Loop(count, , x, x) <body = turn (int64 i, bool going, float[3, 3] p,
            float[3, 3] q) => (bool on, float[3, 3] r, float[3, 3] s, int64 number) {
          on = Identity(going)
          r = Identity(p)
          s = Transpose(q)
          number = Identity(i)
        }>
      }""")
    x = np.arange(9, dtype=np.float32).reshape(3, 3)
    found = tenon.InferenceSession(model).run(None, {"x": x})
    assert_close(found, [x, x.T, np.arange(5)])
    assert not np.shares_memory(found[0], x)


@pytest.mark.parametrize("length", [1, 2, 4, 6, 7, 10, 12, 400, 512])
def test_transforms_of_real_signals(length):
    x = np.random.default_rng(length).standard_normal((40, length, 1))
    for inverse, transform in enumerate([np.fft.fft, np.fft.ifft]):
        found = run_node("DFT", x, inverse=inverse, threads=2)
        assert_close([found], [transform(x, axis=1).view(np.float64)], bound=1e-13)
