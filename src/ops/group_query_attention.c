// ONNX Runtime's GroupQueryAttention: a decoder's self-attention over a cache that may have spare
// room, with a length for each sample and rotary embedding built in.
#include "ops/attention_core.h"
#include "ops/composition.h"
#include "ops/contrib.h"
#include "ops/rotary.h"

enum {
  QUERY,  // Without KEY and VALUE it holds all three, one after another in each token.
  KEY,
  VALUE,
  PAST_KEY,
  PAST_VALUE,
  LAST_POSITIONS,
  TOTAL_LENGTH,
  COSINES,
  SINES,
  POSITION_IDS,
  SCORE_BIAS,
  SINKS,
  QUERY_LENGTHS = 16
};

typedef struct group_params {
  tn_attention_rule rule;
  int64_t heads, shared_heads;
  bool rotates, interleaved;
  bool has_zero_sinks;
} group_params;

static tn_status decode_group(const tn_decoder *decoder, void *argument) {
  group_params *params = argument;
  const tn_node *node = decoder->node;
  TN_TRY(TN_REFUSE(decoder, "k_scale", "v_scale", "k_quant_type", "v_quant_type",
                   "kv_cache_bit_width", "q_norm_weight", "k_norm_weight", "sliding_window_cache",
                   "qk_output", "output_qk"));
  bool is_causal = tn_decode_int(decoder, "causal", 1) != 0;
  // The window counts the query's own token.
  int64_t window = tn_decode_int(decoder, "local_window_size", -1);
  if (window != -1 && (window < 1 || !is_causal))
    return TN_INVALID("its local_window_size is %" PRId64 "; expected -1%s", window,
                      is_causal ? " or a positive size" : ", as it is not causal");
  *params = (group_params){
      .rule = {tn_decode_contrib_scale(decoder), tn_decode_float(decoder, "softcap", 0),
               window > 0 ? window - 1 : -1, is_causal ? 0 : -1},
      .rotates = tn_decode_int(decoder, "do_rotary", 0) != 0,
      .interleaved = tn_decode_int(decoder, "rotary_interleaved", 0) != 0,
      .has_zero_sinks = tn_decode_int(decoder, "smooth_softmax", 0) == 1};
  if (!tn_node_input(node, KEY) != !tn_node_input(node, VALUE))
    return TN_INVALID("it has only one of the key and the value");
  if (params->rotates && !(tn_node_input(node, COSINES) && tn_node_input(node, SINES)))
    return TN_INVALID("it has do_rotary but lacks cos_cache or sin_cache");
  TN_TRY(tn_decode_head_count(decoder, "num_heads", &params->heads));
  return tn_decode_head_count(decoder, "kv_num_heads", &params->shared_heads);
}

static tn_status measure_tokens(const tn_call *call, tn_attention_shapes *shapes) {
  const group_params *params = call->params;
  for (size_t i = QUERY; i <= VALUE; i++) TN_TRY(tn_require_rank(call, i, 3, 3));
  if (!tn_input(call, KEY)) {
    TN_TRY(tn_split_heads(call, QUERY, params->heads + 2 * params->shared_heads, &shapes->query));
    shapes->query.heads = params->heads;
    shapes->key = shapes->query;
    shapes->key.heads = params->shared_heads;
    shapes->value = shapes->key;
    return NULL;
  }
  TN_TRY(tn_split_heads(call, QUERY, params->heads, &shapes->query));
  TN_TRY(tn_split_heads(call, KEY, params->shared_heads, &shapes->key));
  TN_TRY(tn_split_heads(call, VALUE, params->shared_heads, &shapes->value));
  if (!tn_dims_differ(shapes->query.length, shapes->key.length)) return NULL;
  return tn_fail(TN_UNSUPPORTED, "Tenon does not support %" PRId64 " keys for %" PRId64 " queries",
                 shapes->key.length, shapes->query.length);
}

static tn_status check_rotation(const tn_call *call, const tn_head_shape *query) {
  const tn_operand *table = call->inputs[COSINES];
  TN_TRY(tn_require_rank(call, COSINES, 2, 2));
  TN_TRY(tn_require_dims(call, SINES, 2, table->dims));
  if (tn_dim_is_constant(table->dims[1]) && tn_dim_is_constant(query->size) &&
      table->dims[1] > query->size / 2)
    return TN_INVALID("its cos_cache has the shape %s, too wide for a head of %" PRId64,
                      TN_SHAPE(call, table), query->size);
  return tn_require_dims(call, POSITION_IDS, TN_DIMS(query->batch, query->length));
}

// Some exporters give these the shape [batch, 1].
static tn_status require_one_per_sample(const tn_call *call, size_t index, tn_dim batch) {
  const tn_operand *input = tn_input(call, index);
  return tn_require_dims(call, index, input && input->rank == 2 ? 2 : 1, (tn_dim[]){batch, 1});
}

// The scores' last axis is the total length. The present is as long as that, or as the past.
static tn_status measure_group(const tn_call *call, tn_attention_shapes *shapes) {
  const group_params *params = call->params;
  TN_TRY(measure_tokens(call, shapes));
  TN_TRY(tn_infer_cached_attention(call, PAST_KEY, 3, shapes));
  TN_TRY(tn_require_scalar(call, TOTAL_LENGTH));
  tn_ints known;
  TN_TRY(tn_operand_ints(call, call->inputs[TOTAL_LENGTH], &known));
  tn_dim total = known.items ? known.items[0] : tn_dim_fresh(call->symbols, NULL);
  if (tn_dim_is_constant(total) && tn_dim_is_constant(shapes->query.length))
    TN_TRY(tn_check_within("total_sequence_length", total, shapes->query.length, INT32_MAX));
  shapes->scores.size = total;
  for (size_t i = 1; i < call->output_count; i++)
    call->outputs[i]->dims[TN_TOKEN_AXIS] = tn_dim_max(call->symbols, shapes->past_length, total);
  TN_TRY(require_one_per_sample(call, LAST_POSITIONS, shapes->query.batch));
  TN_TRY(require_one_per_sample(call, QUERY_LENGTHS, shapes->query.batch));
  TN_TRY(tn_require_score_bias(call, SCORE_BIAS, &shapes->scores));
  TN_TRY(tn_require_dims(call, SINKS, TN_DIMS(params->heads)));
  return params->rotates ? check_rotation(call, &shapes->query) : NULL;
}

static tn_status infer_group(const tn_call *call) {
  tn_attention_shapes shapes;
  return measure_group(call, &shapes);
}

// A sample with fewer new tokens than there are queries is padded on the right.
static tn_status find_spans(const tn_call *call, const tn_attention_shapes *shapes,
                            tn_key_span **spans) {
  const int32_t *last_positions = call->inputs[LAST_POSITIONS]->data;
  const tn_operand *lengths = tn_input(call, QUERY_LENGTHS);
  TN_TRY(TN_NEW(call->scratch, *spans, (size_t)shapes->query.batch));
  for (int64_t i = 0; i < shapes->query.batch; i++) {
    TN_TRY(tn_check_within("seqlens_k", last_positions[i], 0, shapes->scores.size - 1));
    int64_t count = (int64_t)last_positions[i] + 1;
    int64_t most = TN_MIN(count, shapes->query.length);
    int64_t fresh = lengths ? ((const int32_t *)lengths->data)[i] : most;
    TN_TRY(tn_check_within("query_seqlens", fresh, 0, most));
    TN_TRY(tn_check_within("the number of cached tokens", count - fresh, 0, shapes->past_length));
    (*spans)[i] = (tn_key_span){count - fresh, count, count, count - fresh};
  }
  return NULL;
}

static tn_status find_positions(const tn_call *call, const tn_attention_shapes *shapes,
                                const tn_key_span *spans, int64_t **positions) {
  const tn_operand *ids = tn_input(call, POSITION_IDS);
  int64_t length = shapes->query.length;
  // In a first prompt, only the first id is read.
  bool is_prompt = shapes->scores.size == length && !tn_input(call, QUERY_LENGTHS);
  TN_TRY(tn_list_positions(call, &shapes->query, ids, !ids || is_prompt, positions));
  for (int64_t i = 0; i < shapes->query.batch * length; i++) {
    const tn_key_span *span = &spans[i / length];
    if (!ids) (*positions)[i] += span->past;
    // Padding may lie past the tables' end.
    if (span->past + i % length >= span->count) (*positions)[i] = 0;
  }
  return NULL;
}

static tn_status rotate(const tn_call *call, const int64_t *positions, tn_heads *heads) {
  tn_operand turned = {.type = heads->type};
  tn_assign_dims(&turned, 4, heads->view.dims);
  TN_TRY(tn_provide_data(call, &turned));
  tn_heads source = *heads;
  *heads = (tn_heads){turned.type, turned.data, tn_operand_view(&turned)};
  tn_rotation rotation = {call->inputs[COSINES], call->inputs[SINES], positions,
                          ((const group_params *)call->params)->interleaved};
  return tn_rotate(call, &rotation, &source, heads);
}

static tn_status run_group(const tn_call *call) {
  const group_params *params = call->params;
  tn_attention_shapes shapes;
  tn_key_span *spans;
  TN_TRY(measure_group(call, &shapes));
  TN_TRY(find_spans(call, &shapes, &spans));
  bool is_packed = !tn_input(call, KEY);
  int64_t size = is_packed ? shapes.query.size : 0;
  tn_attention attention = {
      params->rule,
      tn_find_heads(call->inputs[QUERY], &shapes.query, 0),
      tn_find_heads(call->inputs[is_packed ? QUERY : KEY], &shapes.key, params->heads * size),
      tn_find_heads(call->inputs[is_packed ? QUERY : VALUE], &shapes.value,
                    (params->heads + params->shared_heads) * size),
      .spans = spans,
      .biases = {tn_broadcast_heads(tn_input(call, SCORE_BIAS), &shapes.scores)}};
  tn_connect_cached_attention(call, PAST_KEY, &shapes, &attention);
  TN_TRY(tn_widen_input(call, tn_input(call, SINKS), TN_FLOAT64, &attention.sinks));
  if (!attention.sinks && params->has_zero_sinks)
    TN_TRY(TN_NEW(call->scratch, attention.sinks, (size_t)params->heads));
  if (params->rotates) {
    int64_t *positions;
    TN_TRY(find_positions(call, &shapes, spans, &positions));
    TN_TRY(rotate(call, positions, &attention.query));
    TN_TRY(rotate(call, positions, &attention.key));
  }
  return tn_attend(call, &attention);
}

static const tn_operator operators[] = {
    {TN_CONTRIB("GroupQueryAttention",
                "(query: T, key?: T, value?: T, past_key?: T, past_value?: T, seqlens_k: int32, "
                "total_sequence_length: int32, cos_cache?: T, sin_cache?: T, position_ids?: int64, "
                "attention_bias?: T, head_sink?: T, k_scale?: float32, v_scale?: float32, "
                "q_norm_weight?: T, k_norm_weight?: T, query_seqlens?: int32) -> (output: T, "
                "present_key?: T, present_value?: T, output_qk?: T) <num_heads: int, "
                "kv_num_heads: int, causal: int = 1, do_rotary: int = 0, "
                "rotary_interleaved: int = 0, local_window_size: int = -1, scale: float = 0, "
                "softcap: float = 0, smooth_softmax: int = -1, qk_output: int = 0, "
                "sliding_window_cache: int = 0, kv_cache_bit_width: int = 0, "
                "k_quant_type: string = NONE, v_quant_type: string = NONE, q_norm_epsilon?: float, "
                "k_norm_epsilon?: float, qk_norm_epsilon?: float> T = float16|bfloat16|float32"),
     TN_DECODER(decode_group, group_params), .infer = infer_group, .run = run_group,
     .shape_inputs = TN_INPUT(TOTAL_LENGTH)},
};
TN_FAMILY(tn_group_query_attention_family, operators);
