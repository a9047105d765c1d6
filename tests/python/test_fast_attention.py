"""Attention that a graph spells out, as one step, against ONNX Runtime."""

import numpy as np
import pytest

import tenon
from graph_builder import Builder
from oracle import assert_close, assert_matches, reference_session

LOWEST = float(np.finfo(np.float32).min)
LENGTHS = [1, 2, 4, 5, 16, 17, 21, 33, 48, 49, 97, 150, 200]
SIZES = [1, 3, 8, 16, 17, 32, 64, 80]


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def split_heads(g, rng, leading, tokens, size):
    """[*leading, token, element], perhaps as a view of [..., token, head, element]."""
    if not leading or rng.random() < 0.3:
        return g.input(normal(rng, *leading, tokens, size))
    rank = len(leading) + 2
    packed = g.input(normal(rng, *leading[:-1], tokens, leading[-1], size))
    return g("Transpose", packed, perm=[*range(rank - 3), rank - 2, rank - 3, rank - 1])


def random_mask(rng, shape):
    if rng.random() < 0.4:
        return np.tri(*shape[-2:], shape[-1] - shape[-2], dtype=bool)
    shape = [size if rng.random() < 0.6 else 1 for size in shape]
    return rng.random(shape[rng.integers(len(shape)) :]) < 0.7


def add_term(g, rng, scores, shape):
    kept = random_mask(rng, shape)
    fill = float(rng.choice([-np.inf, LOWEST, -1e4]))
    # A query whose keys all get a moderate penalty has scores that are rounded coarsely.
    penalty = np.where(kept, 0, fill if fill < -1e4 else -9).astype(np.float32)
    source = g.input if rng.random() < 0.7 else g.constant
    match rng.integers(6):
        case 0:
            return g("Where", source(kept), scores, fill)
        case 1:
            return g("Where", source(~kept), fill, scores)
        case 2:
            return g("Add", source(normal(rng, *kept.shape)), scores)
        case 3:
            return g("Max", g("Add", scores, source(penalty)), LOWEST)
        case 4:
            return g("Sub", scores, g("Neg", source(penalty)))
    return g("Add", scores, source(penalty))


def random_attention(rng):
    g = Builder()
    leading = [int(size) for size in rng.integers(1, 4, rng.integers(4))]
    shared = [size if rng.random() < 0.8 else 1 for size in leading]
    queries, keys = (int(size) for size in rng.choice(LENGTHS, 2))
    depth, width = (int(size) for size in rng.choice(SIZES, 2))
    rank, shape = len(leading) + 2, [*leading, queries, keys]
    query = split_heads(g, rng, leading, queries, depth)
    if rng.random() < 0.2:
        key = g.input(normal(rng, *shared, depth, keys))
    else:
        key = split_heads(g, rng, shared, keys, depth)
        key = g("Transpose", key, perm=[*range(rank - 2), rank - 1, rank - 2])
    place = rng.integers(4)
    if place == 0:
        query, key = g("Mul", query, depth**-0.25), g("Mul", depth**-0.25, key)
    elif place == 1:
        query = g("Mul", query, g.input(np.float32([depth**-0.5])))
    scores = g("MatMul", query, key)
    if place == 2:
        scores = g("Div", scores, depth**0.5)
    for _ in range(rng.integers(3)):
        if rng.random() < 0.3:
            merged = [int(np.prod(leading)), queries, keys]
            scores = g("Reshape", add_term(g, rng, g("Reshape", scores, merged), merged), shape)
        else:
            scores = add_term(g, rng, scores, shape)
    weights = g("Softmax", scores)
    if rng.random() < 0.4:
        weights = g("Where", g("IsNaN", weights), 0.0, weights)
    result = g("MatMul", weights, split_heads(g, rng, shared, keys, width))
    if leading and rng.random() < 0.6:
        result = g("Transpose", result, perm=[*range(rank - 3), rank - 2, rank - 3, rank - 1])
    return g, result


@pytest.mark.parametrize("seed", range(3))
def test_random_spellings_match(seed, tmp_path):
    rng = np.random.default_rng(seed)
    for index in range(60):
        g, result = random_attention(rng)
        model = g.model(result)
        alone = assert_matches(model, g.feeds).run(None, g.feeds)
        for threads in (1, 3):
            found = tenon.InferenceSession(model, threads=threads).run(None, g.feeds)
            assert_close(found, alone, bound=0)
        if index % 6 == 0:
            assert "attention" in g.kernels(tmp_path, result)


def encoder_attention(rng, tokens, mask):
    g = Builder()
    query, key, value = (
        g("Transpose", g("Reshape", g.input(normal(rng, 2, tokens, 48)), [0, 0, 3, 16]), perm=perm)
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    scores = g("Add", g("Div", g("MatMul", query, key), 4.0), g.input(mask))
    weights = g("Softmax", scores)
    mixed = g("Transpose", g("MatMul", weights, value), perm=[0, 2, 1, 3])
    return g, g("Reshape", mixed, [0, 0, 48]), weights


def test_heads_are_read_and_written_in_place(tmp_path):
    g, result, _ = encoder_attention(np.random.default_rng(0), 20, np.zeros(20, np.float32))
    assert g.kernels(tmp_path, result) == ["attention"]


def test_weights_that_are_read_elsewhere_are_computed():
    g, result, weights = encoder_attention(np.random.default_rng(0), 20, np.zeros(20, np.float32))
    assert_matches(g.model(result, weights), g.feeds)


@pytest.mark.parametrize("tokens", [3, 210])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST])
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_masked_tokens_spread_what_the_graph_spreads(tokens, fill, poison):
    mask = np.where(np.tri(tokens), 0, fill).astype(np.float32)
    g, result, _ = encoder_attention(np.random.default_rng(0), tokens, mask)
    model = g.model(result)
    ours, theirs = tenon.InferenceSession(model), reference_session(model)
    [clean] = ours.run(None, g.feeds)
    for name in list(g.feeds)[:3]:
        feeds = g.feeds | {name: g.feeds[name].copy()}
        feeds[name][0, -1, 5] = poison
        [found], [wanted] = ours.run(None, feeds), theirs.run(None, feeds)
        np.testing.assert_array_equal(np.isfinite(found), np.isfinite(wanted))
        assert_close([found[np.isfinite(found)]], [wanted[np.isfinite(wanted)]])
        np.testing.assert_array_equal(found[1], clean[1])


@pytest.mark.parametrize(
    ("query", "key", "mask", "value", "axis"),
    [
        ((2, 5, 4), (2, 4, 5), (5,), (2, 5, 3), 1),
        ((5, 4), (4, 6), (3, 5, 6), (6, 3), -1),
        ((5, 4), (4, 6), (6,), (2, 6, 3), -1),
        ((4,), (2, 4, 6), (6,), (6, 3), -1),
        ((5, 4), (4, 6), (6,), (6,), -1),
        ((1, 4), (4, 6), (5, 6), (6, 3), -1),
        ((0, 4), (4, 6), (6,), (6, 3), -1),
    ],
)
def test_shapes_that_are_not_attention_still_match(query, key, mask, value, axis):
    g, rng = Builder(), np.random.default_rng(0)
    query, key, mask, value = (g.input(normal(rng, *shape)) for shape in (query, key, mask, value))
    weights = g("Softmax", g("Add", g("MatMul", query, key), mask), axis=axis)
    assert_matches(g.model(g("MatMul", weights, value)), g.feeds)
