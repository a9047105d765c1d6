// ONNX Runtime's Attention, which projects its own input, and its MultiHeadAttention.
#include "ops/multi_head_attention.h"

#include "ops/attention_core.h"
#include "ops/composition.h"
#include "ops/contrib.h"
#include "ops/matmul.h"

static tn_status decode_heads(const tn_decoder *decoder, void *argument) {
  tn_multi_head_params *params = argument;
  params->scale = tn_decode_contrib_scale(decoder);
  params->filter = tn_decode_float(decoder, "mask_filter_value", 0);
  params->is_causal = tn_decode_int(decoder, "unidirectional", 0) != 0;
  TN_TRY(tn_decode_head_count(decoder, "num_heads", &params->heads));
  return TN_REFUSE(decoder, "past_sequence_length");
}

// The mask is [batch] ends, [2 * batch] ends and then starts, [batch, key] or [batch, query, key].
static tn_status check_mask(const tn_call *call, size_t index, const tn_head_shape *scores) {
  const tn_operand *mask = tn_input(call, index);
  if (!mask) return NULL;
  tn_symbols *symbols = call->symbols;
  bool has_offsets = mask->rank == 1 &&
                     mask->dims[0] == tn_dim_add(symbols, tn_dim_mul(symbols, 3, scores->batch), 2);
  if (mask->rank == 4 || has_offsets)
    return tn_fail(TN_UNSUPPORTED, "Tenon does not support a mask of the shape %s",
                   TN_SHAPE(call, mask));
  TN_TRY(tn_require_rank(call, index, 1, 3));
  if (mask->rank == 1)
    return tn_dims_differ(mask->dims[0], tn_dim_mul(symbols, 2, scores->batch))
               ? tn_require_dims(call, index, TN_DIMS(scores->batch))
               : NULL;
  tn_operand shape = {.rank = mask->rank, .dims = {scores->batch, scores->length}};
  shape.dims[mask->rank - 1] = scores->size;
  return tn_require_broadcasts_to(call, index, &shape);
}

// A masked key gets a finite penalty, so a query with no other keys still weighs them all.
static tn_status mask_as_bias(const tn_call *call, const tn_operand *mask,
                              const tn_head_shape *scores, tn_heads *result) {
  if (!mask) return NULL;
  tn_operand bias = {TN_FLOAT32, 4, {scores->batch, 1, 1, scores->size}};
  if (mask->rank > 1) {
    bias.dims[TN_BATCH_AXIS] = mask->dims[0];
    bias.dims[TN_TOKEN_AXIS] = mask->rank == 3 ? mask->dims[1] : 1;
    bias.dims[TN_ELEMENT_AXIS] = mask->dims[mask->rank - 1];
  }
  TN_TRY(tn_provide_data(call, &bias));
  const int32_t *values = mask->data;
  float filter = ((const tn_multi_head_params *)call->params)->filter;
  for (int64_t i = 0; i < (int64_t)tn_operand_count(&bias); i++) {
    bool is_kept = mask->rank > 1 && values[i] > 0;
    if (mask->rank == 1) {
      int64_t sample = i / scores->size;
      int64_t first = mask->dims[0] > scores->batch ? values[scores->batch + sample] : 0;
      is_kept = i % scores->size >= first && i % scores->size < values[sample];
    }
    ((float *)bias.data)[i] = is_kept ? 0 : filter;
  }
  *result = tn_broadcast_heads(&bias, scores);
  return NULL;
}

static tn_status attend(const tn_call *call, const tn_attention_shapes *shapes, size_t mask,
                        size_t bias, tn_attention *attention) {
  const tn_multi_head_params *params = call->params;
  // A lone query is the newest token, however many keys come with it.
  bool is_causal = params->is_causal && shapes->query.length > 1;
  attention->rule = (tn_attention_rule){params->scale, .left = -1, .right = is_causal ? 0 : -1};
  attention->scores_stage = TN_SCORES_BIASED;
  attention->biases[0] = tn_broadcast_heads(tn_input(call, bias), &shapes->scores);
  TN_TRY(mask_as_bias(call, tn_input(call, mask), &shapes->scores, &attention->biases[1]));
  return tn_attend(call, attention);
}

// Attention. Its past and its present are keys and values stacked.
enum { TOKENS, WEIGHTS, PROJECTION_BIAS, MASK_INDEX, PAST, ADDEND };

static tn_status decode_projecting(const tn_decoder *decoder, void *argument) {
  tn_multi_head_params *params = argument;
  tn_int_source widths = tn_decode_ints(decoder, "qkv_hidden_sizes", -1);
  for (size_t i = 0; i < widths.count; i++) {
    if (widths.count != 3 || widths.values[i] < 1 || widths.values[i] > INT32_MAX)
      return TN_INVALID("its qkv_hidden_sizes are not three sizes from 1 to %d", INT32_MAX);
    params->widths[i] = widths.values[i];
  }
  TN_TRY(TN_REFUSE(decoder, "do_rotary", "past_present_share_buffer"));
  return decode_heads(decoder, params);
}

static tn_status measure_projections(const tn_call *call, tn_attention_shapes *shapes) {
  const tn_multi_head_params *params = call->params;
  TN_TRY(tn_require_rank(call, TOKENS, 3, 3));
  TN_TRY(tn_require_rank(call, WEIGHTS, 2, 2));
  const tn_dim *dims = call->inputs[TOKENS]->dims;
  tn_dim third = tn_dim_div(call->symbols, call->inputs[WEIGHTS]->dims[1], 3);
  tn_head_shape *parts[] = {&shapes->query, &shapes->key, &shapes->value};
  tn_dim total = 0;
  for (size_t i = 0; i < 3; i++) {
    tn_dim width = params->widths[i] ? params->widths[i] : third;
    *parts[i] = (tn_head_shape){dims[0], params->heads, dims[1]};
    TN_TRY(tn_head_size(call, width, params->heads, &parts[i]->size));
    total = tn_dim_add(call->symbols, total, width);
  }
  TN_TRY(tn_require_dims(call, WEIGHTS, TN_DIMS(dims[2], total)));
  return tn_require_dims(call, PROJECTION_BIAS, TN_DIMS(total));
}

static tn_status measure_projecting(const tn_call *call, tn_attention_shapes *shapes) {
  TN_TRY(measure_projections(call, shapes));
  TN_TRY(tn_require_rank(call, PAST, 5, 5));
  const tn_operand *past = tn_input(call, PAST);
  shapes->past_length = past ? past->dims[1 + TN_TOKEN_AXIS] : 0;
  TN_TRY(tn_complete_attention_shapes(call, shapes));
  const tn_head_shape *all = &shapes->all_keys;
  if ((past || call->output_count > 1) && tn_dims_differ(all->size, shapes->value.size))
    return TN_INVALID("its keys and values differ in size, so they cannot share a cache");
  TN_TRY(tn_require_dims(call, PAST,
                         TN_DIMS(2, all->batch, all->heads, shapes->past_length, all->size)));
  TN_TRY(check_mask(call, MASK_INDEX, &shapes->scores));
  TN_TRY(tn_require_score_bias(call, ADDEND, &shapes->scores));
  tn_join_heads(call, &shapes->output, 3, call->outputs[0]);
  if (call->output_count > 1)
    tn_assign_dims(call->outputs[1], TN_DIMS(2, all->batch, all->heads, all->length, all->size));
  return NULL;
}

static tn_status infer_projecting(const tn_call *call) {
  tn_attention_shapes shapes;
  return measure_projecting(call, &shapes);
}

static void unstack(const tn_operand *cache, tn_heads *keys, tn_heads *values) {
  *keys = *values = (tn_heads){cache->type, cache->data, tn_view_dense(4, cache->dims + 1)};
  values->view.offset = (int64_t)tn_view_count(&keys->view);
}

static tn_status run_projecting(const tn_call *call) {
  tn_attention_shapes shapes;
  TN_TRY(measure_projecting(call, &shapes));
  tn_operand packed = {.type = call->inputs[TOKENS]->type};
  tn_part projection = {
      "Gemm",
      {call->inputs[TOKENS], call->inputs[WEIGHTS], tn_input(call, PROJECTION_BIAS)},
      &(tn_matmul_params){.alpha = 1, .beta = 1}};
  TN_TRY(tn_run_part(call, &projection, &packed));
  int64_t width = shapes.query.heads * shapes.query.size;
  tn_attention attention = {.query = tn_find_heads(&packed, &shapes.query, 0),
                            .key = tn_find_heads(&packed, &shapes.key, width),
                            .value = tn_find_heads(&packed, &shapes.value, 2 * width),
                            .output = tn_find_heads(call->outputs[0], &shapes.output, 0)};
  if (tn_input(call, PAST)) unstack(call->inputs[PAST], &attention.past_key, &attention.past_value);
  if (call->output_count > 1)
    unstack(call->outputs[1], &attention.present_key, &attention.present_value);
  return attend(call, &shapes, MASK_INDEX, ADDEND, &attention);
}

// MultiHeadAttention. The last input that is given among the first three may hold the later ones
// too, as [batch, token, head, part, element].
enum { QUERY, KEY, VALUE, BIAS, PADDING_MASK, SCORE_BIAS, PAST_KEY };

static tn_status decode_multi_head(const tn_decoder *decoder, void *params) {
  if (tn_node_input(decoder->node, VALUE) && !tn_node_input(decoder->node, KEY))
    return TN_INVALID("it has a value but no key");
  TN_TRY(decode_heads(decoder, params));
  // ONNX Runtime does not say what the scores of later tokens are.
  if (((tn_multi_head_params *)params)->is_causal)
    TN_TRY(tn_explain(TN_REFUSE(decoder, "qk"), "with 'unidirectional'"));
  return TN_REFUSE(decoder, "cache_indirection");
}

static size_t holder_of(const tn_call *call, size_t part) {
  while (!tn_input(call, part)) part--;
  return part;
}

static tn_status measure_part(const tn_call *call, size_t part, tn_head_shape *shape) {
  int64_t heads = ((const tn_multi_head_params *)call->params)->heads;
  size_t last = holder_of(call, VALUE);
  if (last == VALUE || part < last) {
    TN_TRY(tn_require_rank(call, part, 3, part == QUERY ? 3 : 4));
    return tn_split_heads(call, part, heads, shape);
  }
  TN_TRY(tn_require_rank(call, last, 5, 5));
  const tn_dim *dims = call->inputs[last]->dims;
  *shape = (tn_head_shape){dims[0], heads, dims[1], dims[4]};
  return tn_require_dims(call, last, TN_DIMS(dims[0], dims[1], heads, 3 - (int)last, dims[4]));
}

static tn_status measure_multi_head(const tn_call *call, tn_attention_shapes *shapes) {
  TN_TRY(measure_part(call, QUERY, &shapes->query));
  TN_TRY(measure_part(call, KEY, &shapes->key));
  TN_TRY(measure_part(call, VALUE, &shapes->value));
  TN_TRY(tn_infer_cached_attention(call, PAST_KEY, 3, shapes));
  // With other lengths ONNX Runtime follows no one alignment of the queries with the keys.
  if (((const tn_multi_head_params *)call->params)->is_causal && shapes->query.length != 1 &&
      tn_dims_differ(shapes->query.length, shapes->key.length))
    return tn_fail(TN_UNSUPPORTED,
                   "Tenon does not support 'unidirectional' with %" PRId64 " queries and %" PRId64
                   " new keys",
                   shapes->query.length, shapes->key.length);
  tn_symbols *symbols = call->symbols;
  tn_dim sizes =
      tn_dim_add(symbols, tn_dim_mul(symbols, 2, shapes->query.size), shapes->value.size);
  tn_dim width = tn_dim_mul(symbols, shapes->query.heads, sizes);
  TN_TRY(tn_require_dims(call, BIAS, TN_DIMS(width)));
  if (tn_input(call, BIAS) && !tn_input(call, VALUE))
    return tn_fail(TN_UNSUPPORTED, "Tenon does not support its input 'bias' with packed inputs");
  TN_TRY(check_mask(call, PADDING_MASK, &shapes->scores));
  return tn_require_score_bias(call, SCORE_BIAS, &shapes->scores);
}

static tn_status infer_multi_head(const tn_call *call) {
  tn_attention_shapes shapes;
  return measure_multi_head(call, &shapes);
}

// Keys and values of rank 4 come from a cache, and had their bias when they went in.
static tn_status connect_part(const tn_call *call, const tn_attention_shapes *shapes, size_t part,
                              const tn_head_shape *shape, tn_heads *heads) {
  size_t holder = holder_of(call, part);
  const tn_operand *input = call->inputs[holder];
  tn_operand biased = *input;
  if (tn_input(call, BIAS) && input->rank == 3) {
    size_t first = part * (size_t)(shapes->query.heads * shapes->query.size);
    char *start = (char *)call->inputs[BIAS]->data + first * tn_dtype_size(input->type);
    TN_TRY(tn_add_optional(call, input, &(tn_operand){input->type, 1, {input->dims[2]}, start},
                           &biased));
  }
  *heads = tn_find_heads(&biased, shape, (int64_t)(part - holder) * shape->size);
  return NULL;
}

static tn_status run_multi_head(const tn_call *call) {
  tn_attention_shapes shapes;
  TN_TRY(measure_multi_head(call, &shapes));
  tn_attention attention = {0};
  TN_TRY(connect_part(call, &shapes, QUERY, &shapes.query, &attention.query));
  TN_TRY(connect_part(call, &shapes, KEY, &shapes.key, &attention.key));
  TN_TRY(connect_part(call, &shapes, VALUE, &shapes.value, &attention.value));
  tn_connect_cached_attention(call, PAST_KEY, &shapes, &attention);
  return attend(call, &shapes, PADDING_MASK, SCORE_BIAS, &attention);
}

#define COMMON_ATTRIBUTES                                                 \
  "num_heads: int, mask_filter_value: float = -10000, scale: float = 0, " \
  "unidirectional: int = 0> T = float16|bfloat16|float32"

static const tn_operator operators[] = {
    {TN_CONTRIB("Attention",
                "(input: T, weights: T, bias?: T, mask_index?: int32, past?: T, "
                "attention_bias?: T, past_sequence_length?: int32) -> (output: T, present?: T) "
                "<do_rotary: int = 0, past_present_share_buffer: int = 0, qkv_hidden_sizes?: ints, "
                "rotary_embedding_dim?: int, " COMMON_ATTRIBUTES),
     TN_DECODER(decode_projecting, tn_multi_head_params), .infer = infer_projecting,
     .run = run_projecting},
    {TN_CONTRIB("MultiHeadAttention",
                "(query: T, key?: T, value?: T, bias?: T, key_padding_mask?: int32, "
                "attention_bias?: T, past_key?: T, past_value?: T, past_sequence_length?: int32, "
                "cache_indirection?: int32) -> (output: T, present_key?: T, present_value?: T, "
                "qk?: T) <" COMMON_ATTRIBUTES),
     TN_DECODER(decode_multi_head, tn_multi_head_params), .infer = infer_multi_head,
     .run = run_multi_head},
};
TN_FAMILY(tn_multi_head_attention_family, operators);
