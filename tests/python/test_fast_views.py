"""Views that leave fusion's way, collected sizes, merged copies and steps that run in place."""

import numpy as np
import pytest

from graph_builder import Builder
from oracle import assert_matches


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def test_arithmetic_after_a_transposed_product_matches():
    rng = np.random.default_rng(0)
    for _ in range(100):
        g = Builder()
        shape = [int(size) for size in rng.choice([1, 2, 5, 18], rng.integers(2, 5))]
        order = [int(axis) for axis in rng.permutation(len(shape))]
        value = g("MatMul", g.input(normal(rng, *shape[:-1], 7)), normal(rng, 7, shape[-1]))
        value = g("Transpose", value, perm=order)
        for _ in range(rng.integers(1, 4)):
            own = [3] + [shape[axis] if rng.random() < 0.6 else 1 for axis in order]
            other = 2 + rng.random(own[rng.integers(len(own) + 1) :], np.float32)
            other = g.input(other) if rng.random() < 0.5 else other
            op = str(rng.choice(["Add", "Sub", "Mul", "Div"]))
            swaps = op != "Div" and rng.random() < 0.5
            value = g(op, other, value) if swaps else g(op, value, other)
        assert_matches(g.model(value), g.feeds)


def test_a_scale_and_a_residual_join_the_product_before_a_transpose(tmp_path):
    g, rng = Builder(), np.random.default_rng(0)
    pixels = g.input(normal(rng, 1, 5, 6, 8))
    product, residual = (
        g("Transpose", value, perm=[0, 3, 1, 2])
        for value in (g("MatMul", pixels, normal(rng, 8, 8)), pixels)
    )
    result = g("Add", g("Mul", normal(rng, 8, 1, 1), product), residual)
    result = g("Transpose", result, perm=[0, 2, 3, 1])
    assert g.kernels(tmp_path, result) == ["gemm"]
    assert_matches(g.model(result), g.feeds)


def size_of(g, value, axis):
    return g("Unsqueeze", g("Gather", g("Shape", value), axis), [0])


@pytest.mark.parametrize(("axes", "steps"), [((0, 1), 1), ((1, 0), 2)])
def test_a_flattened_product_takes_what_follows_it(axes, steps, tmp_path):
    g, rng = Builder(), np.random.default_rng(0)
    x = g.input(normal(rng, 2, 3, 8))
    product = g("Gemm", g("Reshape", x, [-1, 8]), normal(rng, 8, 5), normal(rng, 5))
    shape = g("Concat", *(size_of(g, x, axis) for axis in axes), [5], axis=0)
    result = g("Tanh", g("Reshape", product, shape))
    assert len(g.kernels(tmp_path, result)) == steps
    assert_matches(g.model(result), g.feeds, {x: normal(rng, 4, 1, 8)})


def test_computed_sizes_follow_each_input():
    g, rng = Builder(), np.random.default_rng(0)
    x, y = g.input(normal(rng, 2, 3)), g.input(normal(rng, 5, 4))
    total = g("Add", size_of(g, x, 1), size_of(g, y, 0))
    shape = g("Concat", total, [2], size_of(g, x, 0), axis=0)
    spread = g("Expand", g("ReduceSum", y), shape)
    # The sizes after this come from data, in a segment of their own.
    found = g("NonZero", g("Relu", x))
    later = g("Concat", size_of(g, found, 1), shape, g("Reshape", found, [-1]), axis=0)
    assert_matches(
        g.model(spread, later, g("Concat", size_of(g, spread, 0), total, axis=0)),
        *({x: normal(rng, rows, 7 - rows), y: normal(rng, rows + 1, 2)} for rows in range(1, 7)),
    )


def roll(g, value, shift, axis):
    parts = [g("Slice", value, [a], [b], [axis]) for a, b in ((shift, 99), (0, shift))]
    return g("Concat", *parts, axis=axis)


def test_rolling_and_cutting_into_windows_is_one_copy(tmp_path):
    g, rng = Builder(), np.random.default_rng(0)
    rolled = roll(g, roll(g, g.input(normal(rng, 2, 6, 6, 32)), 1, 1), 1, 2)
    padded = g("Pad", rolled, [0] * 8)
    windows = g("Transpose", g("Reshape", padded, [2, 2, 3, 2, 3, 32]), perm=[0, 1, 3, 2, 4, 5])
    result = g("Reshape", g("Reshape", windows, [8, 3, 3, 32]), [8, 9, 32])
    assert g.kernels(tmp_path, result) == ["copy"]
    assert_matches(g.model(result), g.feeds)


def test_random_series_of_copies_and_arithmetic_match():
    rng = np.random.default_rng(0)
    for _ in range(200):
        g = Builder()
        shape = [2, 4, 6, int(rng.choice([3, 32, 64]))]
        values = [g.input(normal(rng, *shape))]
        for _ in range(rng.integers(2, 9)):
            value, other = values[-1], values[rng.integers(len(values))]
            axis = int(rng.integers(4))
            match rng.integers(8):
                case 0 | 1:
                    value = roll(g, value, shape[axis] // 2, axis)
                case 2 | 3:
                    order = [*rng.permutation(3), 3] if axis else rng.permutation(4)
                    value = g("Transpose", value, perm=[int(place) for place in order])
                    value = g("Reshape", value, shape)
                case 4:
                    joined = g("Concat", value, other, axis=axis)
                    value = g("Slice", joined, [-1], [-999], [axis], [-2])
                case 5:
                    value = g("Expand", g("Slice", value, [1], [2], [axis]), shape)
                case 6:
                    value = g("Mul", g("Tanh", value), other)
                case 7:
                    value = g("Abs", value)
            values.append(value)
        outputs = [value for value in values[1:-1] if rng.random() < 0.15] + values[-1:]
        assert_matches(g.model(*outputs), g.feeds)
