"""The attention operators, rotary embedding and Einsum on the engine's kernels."""

import numpy as np
import pytest

import tenon
from graph_builder import Builder
from oracle import assert_close, assert_matches
from test_fast_attention import LENGTHS, normal, random_mask, split_heads


def assert_follows_descriptors(g, *outputs):
    model = g.model(*outputs)
    wanted = tenon.InferenceSession(model, node_by_node=True).run(None, g.feeds)
    assert_close(tenon.InferenceSession(model).run(None, g.feeds), wanted)


def random_sizes(rng):
    """The batch, the heads, the heads of keys, the queries, the past and a head's size."""
    batch, shared, group = (int(size) for size in rng.integers(1, 4, 3))
    queries, past = int(rng.choice(LENGTHS[:-2])), int(rng.choice([0, 0, 3, 100]))
    return batch, shared * group, shared, queries, past, int(rng.choice([8, 16, 24, 64]))


def packed(g, rng, *shape):
    """Perhaps a slice of a wider projection."""
    if rng.random() < 0.5:
        return g.input(normal(rng, *shape))
    return g("Slice", g.input(normal(rng, *shape[:-1], shape[-1] + 5)), [2], [-3], [-1])


def standard_attention(g, rng):
    batch, heads, shared, queries, past, size = random_sizes(rng)
    keys = queries if past or rng.random() < 0.5 else int(rng.choice(LENGTHS))
    shapes = [(heads, queries, size), (shared, keys, size), (shared, keys, size + 3)]
    options = {"is_causal": int(rng.integers(2)), "softcap": float(rng.choice([0, 0, 2]))}
    if rng.random() < 0.5:
        inputs = [split_heads(g, rng, [batch, count], *rest) for count, *rest in shapes]
    else:
        inputs = [packed(g, rng, batch, tokens, count * each) for count, tokens, each in shapes]
        options |= {"q_num_heads": heads, "kv_num_heads": shared}
    kept = random_mask(rng, [batch, heads, queries, past + keys])
    kept = np.broadcast_to(kept, (*kept.shape[:-2], queries, past + keys)).copy()
    bias = np.where(kept, normal(rng, *kept.shape), -np.inf).astype(np.float32)
    inputs.append(["", g.input(kept), g.input(bias)][rng.integers(3)])
    if past:
        inputs += [g.input(normal(rng, batch, shared, past, each)) for each in (size, size + 3)]
    outputs = g("Attention", *inputs, outputs=3 if past else 1, **options)
    return outputs if past else [outputs]


def multi_head_attention(g, rng):
    batch, heads, _, queries, past, size = random_sizes(rng)
    inputs = [packed(g, rng, batch, queries, heads * size) for _ in range(3)]
    inputs.append(g.constant(normal(rng, 3 * heads * size)) if rng.random() < 0.5 else "")
    inputs += decoder_masks(g, rng, batch, heads, queries, past)
    inputs += [g.input(normal(rng, batch, heads, past, size)) for _ in range(2)]
    options = {"num_heads": heads, "unidirectional": int(rng.integers(2))}
    return g("com.microsoft.MultiHeadAttention", *inputs, outputs=3, **options)


def decoder_masks(g, rng, batch, heads, queries, past):
    kept = (rng.random((batch, past + queries)) < 0.8).astype(np.int32)
    kept[:, 0] = 1
    bias = normal(rng, 1, heads, queries, past + queries)
    return [g.input(array) if rng.random() < 0.5 else "" for array in (kept, bias)]


def projecting_attention(g, rng):
    batch, heads, _, queries, past, size = random_sizes(rng)
    weights = [normal(rng, 16, 3 * heads * size) / 4, normal(rng, 3 * heads * size)]
    mask, _ = decoder_masks(g, rng, batch, heads, queries, past)
    cache = g.input(normal(rng, 2, batch, heads, past, size)) if past else ""
    tokens = g.input(normal(rng, batch, queries, 16))
    options = {"num_heads": heads, "unidirectional": int(rng.integers(2))}
    return g("com.microsoft.Attention", tokens, *weights, mask, cache, outputs=2, **options)


def grouped_attention(g, rng):
    batch, heads, shared, queries, past, _ = random_sizes(rng)
    batch, size, total = 1 if past and queries > 1 else batch, 32, past + queries
    inputs = [packed(g, rng, batch, queries, count * size) for count in (heads, shared, shared)]
    if rng.random() < 0.4:
        inputs = [packed(g, rng, batch, queries, (heads + 2 * shared) * size), "", ""]
    inputs += [g.input(normal(rng, batch, shared, past, size)) for _ in range(2)]
    inputs += [g.input(np.full(batch, total - 1, np.int32)), g.input(np.int32(total))]
    options = {
        "num_heads": heads,
        "kv_num_heads": shared,
        "local_window_size": int(rng.choice([-1, 5, 60])),
        "smooth_softmax": int(rng.integers(2)),
    }
    if rng.random() < 0.6:
        angles = normal(rng, total, size // 2)
        inputs += [np.cos(angles), np.sin(angles)]
        options |= {"do_rotary": 1, "rotary_interleaved": int(rng.integers(2))}
    return g("com.microsoft.GroupQueryAttention", *inputs, outputs=3, **options)


def rotary_embedding(g, rng):
    batch, heads, _, tokens, _, size = random_sizes(rng)
    pairs = int(rng.integers(1, size // 2 + 1))
    options = {"rotary_embedding_dim": 2 * pairs, "interleaved": int(rng.integers(2))}
    x = split_heads(g, rng, [batch, heads], tokens, size)
    if rng.random() < 0.5:
        x = packed(g, rng, batch, tokens, heads * size)
    tables = [normal(rng, 200, pairs), normal(rng, 200, pairs)]
    ids = g.input(rng.integers(200, size=(batch, tokens)))
    if rng.random() < 0.5:
        return [g("RotaryEmbedding", x, *tables, ids, num_heads=heads, **options)]
    return [g("com.microsoft.RotaryEmbedding", x, ids, *tables, num_heads=heads, **options)]


@pytest.mark.parametrize(
    ("make", "kernel"),
    [
        (standard_attention, "attention"),
        (multi_head_attention, "attention"),
        (projecting_attention, "attention"),
        (grouped_attention, "attention"),
        (rotary_embedding, "rotary"),
    ],
)
def test_random_nodes_match(make, kernel, tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(30):
        g = Builder(opset=23)
        outputs = make(g, rng)
        assert_matches(g.model(*outputs), g.feeds)
    assert kernel in g.kernels(tmp_path, *outputs)


@pytest.mark.parametrize("queries", [1, 40])
def test_a_cache_that_is_not_given_out_is_still_read(queries):
    g, rng = Builder(opset=23), np.random.default_rng(0)
    fresh = [g.input(normal(rng, 2, 2, queries, 8)) for _ in range(3)]
    past = [g.input(normal(rng, 2, 2, 7, 8)) for _ in range(2)]
    assert_follows_descriptors(g, g("Attention", *fresh, "", *past, is_causal=1))


def test_masked_queries_give_zeros_and_later_tokens_are_never_read():
    g, rng = Builder(opset=24), np.random.default_rng(0)
    inputs = [normal(rng, 2, 2, 70, 8) for _ in range(3)]
    inputs[1][0, 0, 60], inputs[2][0, 1, 30] = np.inf, np.nan
    kept = np.ones((70, 65), bool)
    kept[3] = False
    result = g("Attention", *map(g.input, inputs), g.input(kept), is_causal=1)
    assert_follows_descriptors(g, result)
    [found] = tenon.InferenceSession(g.model(result)).run(None, g.feeds)
    assert not found[:, :, 3].any()
    assert np.isfinite(found[0, :, :30]).all()
    assert np.isfinite(found[1]).all()


def test_transposed_heads_need_no_copies(tmp_path):
    g, rng = Builder(opset=23), np.random.default_rng(0)
    query, key, value = (
        g("Transpose", g.input(normal(rng, 2, 9, 3, 8)), perm=[0, 2, 1, 3]) for _ in range(3)
    )
    tables = [normal(rng, 2, 9, 4)] * 2
    mixed = g("Attention", g("RotaryEmbedding", query, *tables), key, value)
    result = g("Transpose", mixed, perm=[0, 2, 1, 3])
    assert g.kernels(tmp_path, result) == ["attention", "rotary"]


def test_random_einsums_match_numpy():
    rng = np.random.default_rng(0)
    for _ in range(400):
        g = Builder()
        sizes = {
            label: rng.choice([0, 1, 2, 3, 17], p=[0.03, 0.17, 0.3, 0.3, 0.2]) for label in "abcde"
        }
        terms = ["".join(rng.permutation(list(sizes))[: rng.integers(5)]) for _ in range(2)]
        terms = terms[: 1 + (rng.random() < 0.9)]
        kept = [label for label in sorted(set("".join(terms))) if rng.random() < 0.6]
        dots = "..." if rng.random() < 0.2 else ""
        equation = ",".join(dots + term for term in terms) + "->" + dots
        equation += "".join(rng.permutation(kept))
        arrays = [
            normal(
                rng,
                *[2, 3][rng.integers(3) if dots else 2 :],
                *(sizes[label] if rng.random() < 0.9 else 1 for label in term),
            )
            for term in terms
        ]
        inputs = [g.input(array) if rng.random() < 0.7 else array for array in arrays]
        session = tenon.InferenceSession(g.model(g("Einsum", *inputs, equation=equation)))
        wanted = np.einsum(equation, *(array.astype(np.float64) for array in arrays))
        assert_close(session.run(None, g.feeds), [np.asarray(wanted, np.float32)], floor=1)


def test_einsums_become_products_and_attention(tmp_path):
    g, rng = Builder(), np.random.default_rng(0)
    tokens = g.input(normal(rng, 2, 9, 12))
    query, key, value = (
        g("Einsum", tokens, normal(rng, 3, 12, 4), equation="btw,hwe->bthe") for _ in range(3)
    )
    weights = g("Softmax", g("Einsum", query, key, equation="bqhe,bkhe->bhqk"))
    result = g("Einsum", weights, value, equation="bhqk,bkhe->bqhe")
    assert g.kernels(tmp_path, result) == ["attention", "gemm", "gemm", "gemm"]
    assert_matches(g.model(result), g.feeds)
