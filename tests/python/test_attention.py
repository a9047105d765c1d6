"""Attention and ONNX Runtime's fused operators, beyond what random single nodes show."""

import numpy as np
import onnx
import onnxruntime
import pytest

import tenon
from bench import accuracy, models
from oracle import assert_close, assert_matches, reference_session
from test_real_models import path_of


def parse(text):
    header = '<ir_version: 10, opset_import: ["" : 28, "com.microsoft" : 1]>'
    return onnx.parser.parse_model(header + text).SerializeToString()


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def one_node(node, **arrays):
    """A model of `y = node`, whose inputs have the arrays' types and any sizes."""
    inputs = ", ".join(
        f"{array.dtype.name.replace('float32', 'float')}[{', '.join('?' * array.ndim)}] {name}"
        for name, array in arrays.items()
    )
    model = onnx.load_from_string(parse(f"g ({inputs.replace('[]', '')}) => (float y) {{{node}}}"))
    model.graph.output[0].ClearField("type")
    return model.SerializeToString()


def test_caches_grow_by_the_new_tokens():
    shapes = tenon.infer_shapes(
        parse("""g (float[batch, seq, 32] q, float[batch, seq, 16] k,
            float[batch, 2, past, 8] cache, int32[batch] last, int64[batch, total] mask)
            => (float[?, ?, ?] y)
            <int64 one = {1}> {
            y, keys, values, scores = Attention<q_num_heads = 4, kv_num_heads = 2>(
                q, k, k, "", cache, cache)
            mask_shape = Shape(mask)
            wide_length = Gather(mask_shape, one)
            length = Cast<to = 6>(wide_length)
            z, held_keys, held_values = com.microsoft.GroupQueryAttention
                <num_heads = 4, kv_num_heads = 2>(q, k, k, cache, cache, last, length)
        }""")
    )
    assert shapes["y"].dims == shapes["z"].dims == ("batch", "seq", 32)
    assert shapes["keys"].dims == shapes["values"].dims == ("batch", 2, "seq+past", 8)
    assert shapes["scores"].dims == ("batch", 4, "seq", "seq+past")
    assert shapes["held_keys"].dims == ("batch", 2, "max(past,total)", 8)


@pytest.mark.parametrize("room", [0, 9], ids=["growing cache", "fixed cache"])
@pytest.mark.parametrize("node_by_node", [True, False])
def test_decoding_token_by_token_equals_one_prompt(room, node_by_node):
    session = tenon.InferenceSession(
        parse("""g (float[1, seq, 64] x, float[1, 2, past, 8] keys, float[1, 2, past, 8] values,
            int32[1] last, int32 total, float[9, 3] cos, float[9, 3] sin)
            => (float[?, ?, ?] y, float[?, ?, ?, ?] new_keys, float[?, ?, ?, ?] new_values) {
            y, new_keys, new_values = com.microsoft.GroupQueryAttention
                <num_heads = 4, kv_num_heads = 2, do_rotary = 1, local_window_size = 3>(
                x, "", "", keys, values, last, total, cos, sin)
        }"""),
        node_by_node=node_by_node,
    )

    def step(tokens, keys, values, total):
        tables = {"cos": np.cos(normal(9, 3)), "sin": np.sin(normal(9, 3))}
        lengths = {"last": np.int32([total - 1]), "total": np.array(total, np.int32)}
        return session.run(None, {"x": tokens, "keys": keys, "values": values} | lengths | tables)

    tokens, cache = normal(1, 7, 64), [np.zeros((1, 2, room, 8), np.float32)] * 2
    expected, results = step(tokens, *cache, 7), []
    for index in range(7):
        result, *cache = step(tokens[:, index : index + 1], *cache, index + 1)
        results.append(result)
    np.testing.assert_equal(cache, expected[1:])
    # The kernels sum in one order for a lone query and in another for a block of them.
    assert_close([np.concatenate(results, axis=1)], expected[:1], bound=0 if node_by_node else 1e-6)


def test_padding_in_a_cache_is_never_read():
    feeds = {"q": normal(2, 2, 1, 4), "k": normal(2, 2, 5, 4), "n": np.int64([3, 5])}
    session = tenon.InferenceSession(one_node('y = Attention(q, k, k, "", "", "", n)', **feeds))
    expected = session.run(None, feeds)
    feeds["k"][0, :, 3:] = np.nan
    np.testing.assert_equal(session.run(None, feeds), expected)
    assert np.isfinite(expected).all()


def test_threads_do_not_change_the_result():
    feeds = {"q": normal(1, 9, 70, 32), "k": normal(1, 3, 70, 32)}
    model = one_node("y = Attention<is_causal = 1>(q, k, k)", **feeds)
    alone, shared = (tenon.InferenceSession(model, threads=n).run(None, feeds) for n in (1, 2))
    np.testing.assert_equal(alone, shared)
    assert_close(alone, reference_session(model).run(None, feeds))


def test_multi_head_attention_gives_its_scores():
    model = parse("""g (float[2, 3, 8] q, float[2, 5, 8] k, int32[2] ends)
        => (float[2, 3, 8] y, float[2, 2, 5, 4] keys, float[2, 2, 5, 4] values,
            float[2, 2, 3, 5] qk) {
        y, keys, values, qk = com.microsoft.MultiHeadAttention
            <num_heads = 2, mask_filter_value = -3.0>(q, k, k, "", ends)
    }""")
    assert_matches(model, {"q": normal(2, 3, 8), "k": normal(2, 5, 8), "ends": np.int32([5, 2])})


def test_fused_operators_get_the_kernels(tmp_path):
    (tmp_path / "model.onnx").write_bytes(
        parse("""g (float[2, 5, 8] x, float[8, 24] w, float[8] b, float[8, 8] square)
            => (float[2, 5, 8] y) {
            attended = com.microsoft.Attention<num_heads = 2>(x, w)
            normalized = com.microsoft.SkipLayerNormalization(attended, x, b, b, b)
            product = com.microsoft.FusedMatMul<transB = 1, alpha = 0.5>(normalized, square)
            y = com.microsoft.BiasGelu(product, b)
        }""")
    )
    kernels = {step.kernel for step in tenon.bench(tmp_path / "model.onnx", runs=1, steps=99).steps}
    assert {"gemm", "layer_norm"} <= kernels
    assert "reference" not in kernels


ARRAYS = {
    "x": normal(1, 2, 8),
    "longer": normal(1, 3, 8),
    "heads": normal(1, 2, 3, 4),
    "matrix": normal(8, 24),
    "table": normal(3, 2),
    "row": normal(2),
    "ids": np.int64([[0, 3]]),
    "small_ids": np.int32([[0, 3]]),
    "labels": np.full((1, 3, 4), 2),
    "nine": np.int64([9]),
    "one": np.int32([1]),
    "four": np.int32([4]),
    "five": np.array(5, np.int32),
    "two": np.array(2, np.int32),
}
GROUPED = "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2"
MULTI_HEAD = "com.microsoft.MultiHeadAttention<num_heads = 2"


def assert_fails(node, error, message):
    for node_by_node in False, True:
        with pytest.raises(error, match=message):
            tenon.InferenceSession(
                one_node(f"y = {node}", **ARRAYS), node_by_node=node_by_node
            ).run(None, ARRAYS)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (GROUPED + ', k_quant_type = "PER_TENSOR">(x, x, x, "", "", one, two)', "'k_quant_type'"),
        (GROUPED + ', sliding_window_cache = 1>(x, x, x, "", "", one, two)', "'sliding_window_"),
        (GROUPED + '>(x, x, x, "", "", one, two, "", "", "", "", "", row)', "input 'k_scale'"),
        (MULTI_HEAD + '>(x, x, x, "", "", "", heads, heads, two)', "'past_sequence_length'"),
        (MULTI_HEAD + ", unidirectional = 1>(x, longer, longer)", "2 queries and 3 new keys"),
        ("com.microsoft.Attention<num_heads = 2, do_rotary = 1>(x, matrix)", "'do_rotary'"),
        ("com.microsoft.RotaryEmbedding<scale = 2.0>(x, ids, table, table)", "'scale'"),
        ('com.microsoft.FusedGemm<activation = "Sin">(table, table)', "activation 'Sin'"),
    ],
)
def test_other_forms_are_refused_by_name(node, message):
    assert_fails(node, tenon.UnsupportedError, message)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("Attention(x, x, x)", "their number is not given"),
        ("Attention<q_num_heads = 3, kv_num_heads = 3>(x, x, x)", "8 does not split into 3 heads"),
        ("Attention<q_num_heads = 2, kv_num_heads = 2>(x, x, longer)", "do not fit"),
        ("Attention(heads, heads, heads, matrix)", r"\[8, 24\], which does not broadcast"),
        ('Attention(heads, heads, heads, "", heads)', "only one of the past keys"),
        ('Attention(heads, heads, heads, "", "", "", nine)', "9 is out of range for nonpad"),
        (
            "RotaryEmbedding<num_heads = 2>(x, table, table, ids)",
            "3 is out of range for a position",
        ),
        ("RotaryEmbedding<num_heads = 1>(x, table, table, ids)", r"\[3, 2\]; expected \[3, 4\]"),
        (GROUPED + '>(x, x, x, "", "", four, two)', "4 is out of range for seqlens_k"),
        (GROUPED + '>(x, x, x, "", "", four, five)', "3 is out of range for the number of cached"),
        ("SwiGLU(x, longer)", r"\[1, 3, 8\]; expected \[1, 2, 8\]"),
        ("NegativeLogLikelihoodLoss(x, four)", "its input 1 has the shape"),
        ("NegativeLogLikelihoodLoss(heads, labels)", "2 is out of range for a label"),
        (
            'com.microsoft.EmbedLayerNormalization(small_ids, "", table, table, "", row, row)',
            "3 is out of range for a word's id",
        ),
    ],
)
def test_bad_shapes_and_indices_are_errors(node, message):
    assert_fails(node, tenon.Error, message)


def optimize_graph(path, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(path, options)


def optimize_transformer(path, target, multi_head=False):
    from onnxruntime.transformers import fusion_options, optimizer

    options = fusion_options.FusionOptions("bert")
    options.use_multi_head_attention = multi_head
    optimized = optimizer.optimize_model(str(path), "bert", 12, 384, options, opt_level=0)
    optimized.save_model_to_file(str(target))


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "optimize", "operators"),
    [
        ("resnet18", optimize_graph, {"FusedConv"}),
        ("minilm", optimize_graph, {"BiasGelu", "FusedMatMul"}),
        ("minilm", optimize_transformer, {"Attention", "SkipLayerNormalization", "BiasGelu"}),
        ("minilm", lambda *paths: optimize_transformer(*paths, True), {"MultiHeadAttention"}),
    ],
    ids=["resnet18", "minilm", "minilm as a transformer", "minilm with multi-head attention"],
)
def test_models_that_onnxruntime_has_optimized(tmp_path, name, optimize, operators):
    model, target = models.CATALOGUE[name], tmp_path / "optimized.onnx"
    optimize(path_of(model), target)
    nodes = onnx.load(target).graph.node
    assert operators <= {node.op_type for node in nodes if node.domain == "com.microsoft"}
    theirs = reference_session(target)
    for node_by_node in False, True:
        ours = tenon.InferenceSession(target, node_by_node=node_by_node)
        for case in ["resized"] if node_by_node else model.cases:
            feeds = model.feeds(case)
            found, expected = (session.run(None, feeds) for session in (ours, theirs))
            assert accuracy.worst_error(found, expected) <= accuracy.FLOAT32_BOUND, case
