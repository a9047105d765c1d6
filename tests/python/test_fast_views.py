"""Views that are moved out of fusion's way, and sizes that binding collects."""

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
