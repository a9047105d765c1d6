"""What ONNX Runtime's optimizer leaves in a model. ONNX Runtime is the only oracle for these."""

import functools

import numpy as np

from differential import generator

contrib = functools.partial(generator, domain="com.microsoft")


def sampler(case, *dtypes):
    """A function that makes inputs of one type from their sizes."""
    dtype = np.dtype(case.pick(*dtypes or (np.float32, np.float32, np.float16)))
    return lambda *shape: case.input(dtype, list(shape), -1, 1)


def sizes(case, count):
    return [case.size(empty=False) for _ in range(count)]


def padding_mask(case, batch, length, total, forms):
    form = case.pick(None, *forms)
    ends = [case.integer(1, total) for _ in range(batch)]
    if form in ("ends", "bounds"):
        starts = [case.integer(0, end - 1) for end in ends] if form == "bounds" else []
        return case.given(ends + starts, np.int32)
    if form is None:
        return None
    mask = case.numbers.random([batch, total] if form == "keys" else [batch, length, total]) < 0.7
    # Where every key is masked, float32 loses the scores beside the penalty.
    mask[..., 0] = True
    return case.given(mask, np.int32)


def masking_attributes(case, heads, may_be_causal=True):
    return {
        "num_heads": heads,
        "scale": case.maybe(case.real(0.1, 1), 0.3),
        "mask_filter_value": case.maybe(case.real(-3, -1), 0.3),
        "unidirectional": case.flag() if may_be_causal else None,
    }


def score_bias(case, sample, batch, heads, length, total):
    if case.chance(0.6):
        return None
    return sample(case.pick(1, batch), case.pick(1, heads), length, total)


@contrib("Attention", weight=2)
def projecting_attention(case):
    sample = sampler(case, np.float32)
    batch, length, width, heads, size = sizes(case, 5)
    past = case.maybe(case.size(), 0.3)
    total = length + (past or 0)
    value_size = size if past is not None else case.pick(size, case.size(empty=False))
    widths = [heads * size, heads * size, heads * value_size]
    attributes = masking_attributes(case, heads)
    forms = ["ends", "keys", "keys", "pairs"] + ["bounds"] * (not attributes["unidirectional"])
    case.node(
        sample(batch, length, width),
        sample(width, sum(widths)),
        sample(sum(widths)),
        padding_mask(case, batch, length, total, forms),
        None if past is None else sample(2, batch, heads, past, size),
        score_bias(case, sample, batch, heads, length, total) if past is None else None,
        outputs=1 if past is None else 2,
        qkv_hidden_sizes=widths if value_size != size or case.chance(0.2) else None,
        **attributes,
    )


@contrib("MultiHeadAttention", weight=2)
def multi_head_attention(case):
    sample = sampler(case, np.float32)
    batch, length, keys, heads, size = sizes(case, 5)
    form = case.pick("tokens", "tokens", "past", "heads")
    past = case.size() if form == "past" else 0
    value_size = case.size(empty=False) if form == "tokens" else size
    if form == "heads":
        key, value = sample(batch, heads, keys, size), sample(batch, heads, keys, size)
    else:
        key, value = sample(batch, keys, heads * size), sample(batch, keys, heads * value_size)
    case.node(
        sample(batch, length, heads * size),
        key,
        value,
        sample(heads * (2 * size + value_size)) if case.chance() else None,
        padding_mask(case, batch, length, past + keys, ["ends", "keys", "pairs"]),
        score_bias(case, sample, batch, heads, length, past + keys),
        *(sample(batch, heads, past, size) for _ in range(2 * (form == "past"))),
        outputs=3 if form == "past" else 1,
        **masking_attributes(case, heads, length in (1, keys)),
    )


@contrib("MultiHeadAttention")
def packed_attention(case):
    """ONNX Runtime has no kernel for these forms on a CPU."""
    batch, length, heads, size = sizes(case, 4)
    packed = case.array(np.dtype(np.float32), [batch, length, heads, 3, size], -1, 1)
    query, key, value = packed.astype(np.float64).transpose(3, 0, 2, 1, 4)
    weights = np.exp(query @ key.swapaxes(2, 3) / np.sqrt(size))
    mixed = weights / weights.sum(-1, keepdims=True) @ value
    case.expect(mixed.swapaxes(1, 2).reshape(batch, length, -1).astype(np.float32))
    inputs = case.pick([packed], [packed[..., 0, :].reshape(batch, length, -1), packed[..., 1:, :]])
    case.node(*map(case.given, inputs), num_heads=heads)


def keep_valid(case, value, lengths, room, trailing_axes, dtype):
    """Zeroes the tokens past each sample's length, which are unspecified."""
    valid = np.arange(room) < np.reshape(lengths, [-1, 1])
    valid = valid.reshape(len(lengths), *[1] * (trailing_axes - 2), room, 1)
    case.node(case.constant(valid), value, case.constant(0, dtype), op="Where")


@contrib("GroupQueryAttention", weight=3)
def group_query_attention(case):
    sample = sampler(case)
    shared, size = case.integer(1, 3), case.pick(16, 32)
    heads = shared * case.integer(1, 3)
    batch, length = sizes(case, 2)
    phase = case.pick("prompt", "token", "chunk", "padded chunks")
    batch, length = 1 if phase == "chunk" else batch, 1 if phase == "token" else length
    is_padded = phase in ("prompt", "padded chunks")
    fresh = [case.integer(1, length) if is_padded else length for _ in range(batch)]
    cached = [0 if phase == "prompt" else case.integer(1, 6) for _ in range(batch)]
    counts = np.add(cached, fresh)
    total = max(cached) + length
    room = case.pick(max(cached), total + case.integer(0, 3))
    if case.chance():
        tokens = [sample(batch, length, count * size) for count in (heads, shared, shared)]
    else:
        tokens = [sample(batch, length, (heads + 2 * shared) * size), None, None]
    has_past = room or case.chance()
    rotates, is_causal = case.chance(), phase == "padded chunks" or case.chance(0.85)
    pairs = case.pick(8, size // 2)
    ids = case.numbers.integers(0, 4, [batch, length]) if rotates and case.chance(0.4) else None
    output, *presents = case.node(
        *tokens,
        *(sample(batch, shared, room, size) if has_past else None for _ in range(2)),
        case.given(counts - 1, np.int32),
        case.given(total, np.int32),
        *(sample(total + 4, pairs) if rotates else None for _ in range(2)),
        case.given(ids),
        score_bias(case, sample, batch, heads, length, total),
        sample(heads) if case.chance(0.2) else None,
        *[None] * 4,
        case.given(fresh, np.int32) if phase == "padded chunks" else None,
        outputs=3,
        num_heads=heads,
        kv_num_heads=shared,
        causal=None if is_causal else 0,
        do_rotary=int(rotates),
        rotary_interleaved=case.flag(),
        local_window_size=case.maybe(case.integer(1, 4), 0.4 * is_causal),
        scale=case.maybe(case.real(0.1, 0.5), 0.3),
        softcap=case.maybe(case.real(0.5, 3), 0.3),
        smooth_softmax=case.maybe(1, 0.2),
    )
    keep_valid(case, output, fresh, length, 2, tokens[0].dtype)
    for present in presents:
        keep_valid(case, present, counts, max(room, total), 3, tokens[0].dtype)


@contrib("RotaryEmbedding")
def contrib_rotary_embedding(case):
    sample = sampler(case)
    batch, length, heads, pairs = sizes(case, 4)
    spare, rows = case.pick(0, 0, 2), length + 3
    size = 2 * pairs + spare
    ids = case.pick([case.integer(0, 3)], case.numbers.integers(0, rows, [batch, length]))
    case.node(
        sample(*case.pick([batch, length, heads * size], [batch, heads, length, size])),
        case.ints(ids),
        sample(rows, pairs),
        sample(rows, pairs),
        interleaved=case.flag(),
        num_heads=heads if spare else case.maybe(heads),
        rotary_embedding_dim=2 * pairs if spare else None,
    )


@contrib("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_normalization(case):
    sample = sampler(case)
    shape = [*sizes(case, case.integer(1, 2)), case.pick(3, 8, 17, 33)]
    skip_shape = case.pick(shape, [1, *shape[1:]], shape[1:]) if len(shape) == 3 else shape
    optional_count = 2 if case.op == "SkipLayerNormalization" else 1
    has_statistics = case.chance(0.3)
    case.node(
        sample(*shape),
        sample(*skip_shape),
        sample(shape[-1]),
        *(sample(shape[-1]) if case.chance() else None for _ in range(optional_count)),
        outputs=[True, has_statistics, has_statistics, case.chance()],
        epsilon=case.real(0.01, 0.1),
    )


@generator("SimplifiedLayerNormalization", since=11, until=21)
def simplified_normalization(case):
    sample, shape = sampler(case, np.float32, np.float16, np.float64), sizes(case, 3)
    axis = case.integer(-3, 2)
    case.node(
        sample(*shape),
        sample(*shape[axis:]),
        outputs=case.integer(1, 2),
        axis=axis,
        epsilon=case.real(0.01, 0.1),
    )


@contrib("EmbedLayerNormalization")
def embedding(case):
    batch, length, words = sizes(case, 3)
    width, has_segments = case.pick(3, 8, 17), case.chance()

    def sample(*shape):
        # ONNX Runtime wants their sizes ahead of a run.
        return case.input(np.dtype(np.float32), list(shape), -1, 1, constant=True)

    def ids(limit, rows=batch):
        return case.given(case.numbers.integers(0, limit, [rows, length]), np.int32)

    case.node(
        ids(words),
        ids(2) if has_segments else None,
        sample(words, width),
        sample(length + 1, width),
        sample(2, width) if has_segments else None,
        sample(width),
        sample(width),
        ids(2) if case.chance() else None,
        ids(length + 1, case.pick(1, batch)) if case.chance() else None,
        outputs=case.integer(2, 3),
        epsilon=case.real(0.01, 0.1),
    )


@contrib("Gelu", "FastGelu", "BiasGelu", "QuickGelu")
def gelu(case):
    dtype, shape = np.dtype(case.pick(np.float32, np.float16)), case.shape(min_rank=1)
    has_bias = case.op == "BiasGelu" or (case.op == "FastGelu" and case.chance())
    case.node(
        case.input(dtype, shape, -4, 4),
        case.input(dtype, shape[-1:], -1, 1) if has_bias else None,
        alpha=case.maybe(case.real(0.5, 2)) if case.op == "QuickGelu" else None,
    )


@contrib("FusedConv")
def fused_convolution(case):
    sample, rank = sampler(case, np.float32), case.integer(1, 2)
    batch, groups, depth, filters = (case.integer(1, 3) for _ in range(4))
    result, kernel, stride = sizes(case, rank), case.integer(1, 3), case.integer(1, 2)
    pad = case.integer(0, (kernel - 1) // 2)
    activation, values = case.pick(
        *((name, None) for name in (None, "Relu", "Sigmoid", "Tanh")),
        ("LeakyRelu", [0.25]),
        ("Clip", [-0.5, 0.75]),
        ("HardSigmoid", [0.3, 0.4]),
    )
    case.node(
        sample(batch, groups * depth, *((size - 1) * stride + kernel - 2 * pad for size in result)),
        sample(groups * filters, depth, *[kernel] * rank),
        sample(groups * filters) if case.chance() else None,
        sample(batch, groups * filters, *result) if case.chance() else None,
        group=groups,
        strides=[stride] * rank,
        pads=[pad] * 2 * rank,
        activation=activation,
        activation_params=values,
    )


GEMM_ACTIVATIONS = {
    **dict.fromkeys(["Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"], ()),
    **dict.fromkeys(["Elu", "LeakyRelu", "ThresholdedRelu"], ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


@contrib("FusedGemm")
def fused_gemm(case):
    sample, (rows, depth, columns) = sampler(case, np.float32), sizes(case, 3)
    transpose_a, transpose_b = case.flag(), case.flag()
    activation = case.pick(*GEMM_ACTIVATIONS)
    case.node(
        sample(*[rows, depth][:: -1 if transpose_a else 1]),
        sample(*[depth, columns][:: -1 if transpose_b else 1]),
        sample(*case.broadcastable([rows, columns])) if case.chance() else None,
        transA=transpose_a,
        transB=transpose_b,
        alpha=case.maybe(case.real(-2, 2)),
        beta=case.maybe(case.real(-2, 2)),
        activation=activation,
        **{f"activation_{name}": case.real(0.1, 2) for name in GEMM_ACTIVATIONS[activation]},
    )


@contrib("FusedMatMul")
def fused_matmul(case):
    sample, (rows, depth, columns) = sampler(case, np.float32), case.shape(3)
    batch, attributes, shapes = sizes(case, case.integer(0, 2)), {}, []
    may_move = batch and case.chance(0.4)
    for side, matrix in ("A", [rows, depth]), ("B", [depth, columns]):
        transposes, moves = case.flag(), case.flag() if may_move else None
        first, last = matrix[:: -1 if transposes else 1]
        own = batch if may_move else case.broadcastable(batch)
        shape = [first, *own, last] if moves else [*own, first, last]
        shapes.append([depth] if not may_move and case.chance(0.1) else shape)
        attributes |= {f"trans{side}": transposes, f"transBatch{side}": moves}
    if attributes["transA"] and len(shapes[1]) == 1:
        case.distrust("onnxruntime", "it does not transpose A when B is a vector")
    case.node(*(sample(*s) for s in shapes), alpha=case.maybe(case.real(-2, 2)), **attributes)
