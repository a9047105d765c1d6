"""Attention in its standard forms, and what carries state beside it."""

import numpy as np
from onnx import TensorProto, helper

from differential import generator
from differential.elements import onnx_type
from differential.oracles import run_reference


def activations(case, dtype, shape):
    return case.input(dtype, shape, -1.5, 1.5)


def heads_input(case, dtype, packed, batch, heads, length, size):
    shape = [batch, length, heads * size] if packed else [batch, heads, length, size]
    return activations(case, dtype, shape)


def attention_mask(case, dtype, scores):
    width = scores[-1]
    if case.chance(0.3):
        width = case.integer(1, width) if case.opset >= 24 else 1
    shape = [*case.broadcastable(scores[:-1]), width]
    kind = case.pick("bool", "bool", "float", "float", "integer")
    if kind == "bool":
        return case.given(case.numbers.random(shape) < 0.7, constant=False)
    mask = case.array(np.dtype(np.int32) if kind == "integer" else dtype, shape, -2, 2)
    if kind == "float":
        mask[case.numbers.random(shape) < case.pick(0, 0.3)] = -np.inf
    return case.given(mask, constant=False)


def judge_by_full_mask(case, mask, dtype, scores):
    """Both oracles turn minus infinity into an integer mask's type. onnx.reference also lays the
    causal mask over the given one before that is broadcast, and pads it even at opset 23."""
    width = mask.shape[-1] if case.opset >= 24 else scores[-1]
    is_integer = mask.dtype.kind == "i"
    if 0 in scores or (not is_integer and mask.shape[-2:] == [scores[-2], width]):
        return
    full = np.broadcast_to(mask.array, [*scores[:-1], width]).astype(
        dtype if is_integer else mask.dtype
    )
    case.expect(*run_reference(case.model(), case.feeds | {mask.name: full}))


@generator("Attention", weight=4)
def attention(case):
    dtype = case.type("T1")
    value_type = dtype if case.chance(0.9) else case.type("T2")
    batch, length, fresh = case.size(), case.size(), case.size(empty=False)
    shared, size, value_size = case.integer(1, 3), case.pick(1, 2, 4, 9), case.size(empty=False)
    heads, packed = shared * case.integer(1, 3), case.chance()
    cache = case.pick(None, "inside", "outside" if case.opset >= 24 else None)
    past = case.size() if cache == "inside" else 0
    inputs = [
        heads_input(case, dtype, packed, batch, heads, length, size),
        heads_input(case, dtype, packed, batch, shared, fresh, size),
        heads_input(case, value_type, packed, batch, shared, fresh, value_size),
        *[None] * 4,
    ]
    scores = [batch, heads, length, past + fresh]
    mask = inputs[3] = attention_mask(case, dtype, scores) if case.chance(0.6) else None
    if cache == "inside":
        inputs[4] = activations(case, dtype, [batch, shared, past, size])
        inputs[5] = activations(case, value_type, [batch, shared, past, value_size])
    if cache == "outside":
        inputs[6] = case.ints([case.integer(0, fresh) for _ in range(batch)])
    softcap, mode = case.maybe(case.real(0.5, 3), 0.3), case.maybe(case.integer(0, 3))
    outputs = [True, cache == "inside", cache == "inside", case.chance()]
    causal = case.flag()
    if causal and past and length == 1 < fresh:
        case.distrust("onnxruntime", "it lets a lone query see keys that come after it")
    if softcap and not mode and outputs[3]:
        if mask:
            mode = 1
        else:
            case.distrust("reference", "it caps the scores that mode 0 gives raw")
    case.node(
        *inputs,
        outputs=outputs,
        q_num_heads=heads if packed else None,
        kv_num_heads=shared if packed else None,
        is_causal=causal,
        scale=case.maybe(case.real(0.1, 1), 0.4),
        softcap=softcap,
        qk_matmul_output_mode=mode,
        softmax_precision=case.maybe(TensorProto.DOUBLE, 0.2),
        **case.optional(
            left_window_size=case.integer(-1, 3), right_window_size=case.integer(-1, 3)
        ),
    )
    if mask:
        judge_by_full_mask(case, mask, dtype, scores)


@generator("FlexAttention", domain="ai.onnx.preview")
def flex_attention(case):
    dtype = case.type("T1")
    batch, length, keys = case.size(), case.size(), case.size(empty=False)
    shared, size = case.integer(1, 3), case.pick(1, 2, 4, 9)
    heads = shared * case.integer(1, 3)
    precision = case.maybe(np.dtype(np.float64), 0.2)
    inner = precision or np.dtype(np.float64 if dtype == np.float64 else np.float32)

    def modifier():
        if case.chance(0.35):
            return None
        op, operand = case.pick("Add", "Mul"), case.array(inner, [length, keys], -1, 1)
        return case.subgraph(
            lambda scores: [case.node(scores, constant_node(case, operand), op=op)],
            helper.make_tensor_type_proto(onnx_type(inner), [None] * 4),
        )

    case.node(
        activations(case, dtype, [batch, heads, length, size]),
        activations(case, dtype, [batch, shared, keys, size]),
        activations(case, dtype, [batch, shared, keys, case.size()]),
        scale=case.maybe(case.real(0.1, 1), 0.4),
        softmax_precision=precision and onnx_type(precision),
        score_mod=modifier(),
        prob_mod=modifier(),
    )


def constant_node(case, array):
    return case.node(op="Constant", value=array)


@generator("RotaryEmbedding")
def rotary_embedding(case):
    dtype, packed = case.type(), case.chance()
    batch, heads, length = case.size(), case.integer(1, 3), case.size()
    pairs, spare = case.integer(1, 5), case.pick(0, 0, 2, 4)
    rows = [case.integer(1, 9)] if case.chance() else [batch, length]
    ids = None
    if len(rows) == 1:
        ids = case.given(case.numbers.integers(case.pick(0, -rows[0]), rows[0], [batch, length]))
    case.node(
        heads_input(case, dtype, packed, batch, heads, length, 2 * pairs + spare),
        *(case.input(dtype, [*rows, pairs], -1, 1) for _ in range(2)),
        ids,
        num_heads=heads if packed else None,
        interleaved=case.flag(),
        rotary_embedding_dim=2 * pairs if spare else case.pick(None, 0, 2 * pairs),
    )


@generator("LinearAttention", weight=2)
def linear_attention(case):
    dtype, rule = case.type(), case.pick("linear", "gated", "delta", "gated_delta", None)
    batch, length = case.size(), case.size()
    shared, size, value_size = case.integer(1, 3), case.integer(1, 4), case.integer(1, 5)
    heads, state_heads = shared * case.integer(1, 3), shared
    repeats_keys = case.has("v_num_heads") and case.chance(0.4)
    if repeats_keys:
        heads, state_heads = shared, heads

    def tokens(width, low=-0.7, high=0.7):
        return case.input(dtype, [batch, length, width], low, high)

    past_shape = [batch, state_heads, size, value_size]
    case.node(
        tokens(heads * size),
        tokens(shared * size),
        tokens(state_heads * value_size),
        activations(case, case.pick(dtype, case.type("S")), past_shape) if case.chance() else None,
        tokens(state_heads * case.pick(1, size), -2, 0) if "gated" in (rule or "gated") else None,
        tokens(case.pick(1, state_heads), 0, 1) if "delta" in (rule or "delta") else None,
        outputs=case.integer(2, len(case.schema.outputs)),
        q_num_heads=heads,
        kv_num_heads=shared,
        v_num_heads=state_heads if repeats_keys else None,
        update_rule=rule,
        **case.optional(scale=case.pick(0.0, case.real(0.1, 1)), chunk_size=case.integer(1, 4)),
    )


@generator("CausalConvWithState")
def causal_convolution(case):
    dtype, batch, channels = case.type(), case.size(), case.size(empty=False)
    taps, attributes = case.integer(1, 4), case.optional(dilation=case.integer(1, 3))
    history = (taps - 1) * (attributes.get("dilation") or 1)
    case.node(
        activations(case, dtype, [batch, channels, case.size()]),
        activations(case, dtype, [channels, 1, taps]),
        activations(case, dtype, [channels]) if case.chance() else None,
        activations(case, dtype, [batch, channels, history]) if case.chance() else None,
        outputs=2,
        activation=case.pick(None, "none", "silu", "swish"),
        **attributes,
    )


@generator("GeGLU", "SwiGLU")
def gated_unit(case):
    dtype, shape = case.type(), case.shape()
    case.node(
        case.input(dtype, shape, -4, 4),
        case.input(dtype, shape, -2, 2),
        **case.optional(alpha=case.real(-1, 2), approximate=case.pick("none", "tanh")),
    )


@generator("GroupedMatMul")
def grouped_matmul(case):
    dtype, transposes = case.type(), case.flag()
    rows, depth, columns, choices = case.shape(4)
    groups = case.integer(1, 5)
    matrix = [columns, depth] if transposes else [depth, columns]
    case.node(
        case.input(dtype, [rows, depth], -1, 1),
        case.input(dtype, [groups, *matrix], -1, 1),
        case.given(case.numbers.integers(0, groups, [rows, choices]), case.type("Tind")),
        case.input(dtype, [groups, columns], -1, 1) if case.chance() else None,
        transB=transposes,
    )
