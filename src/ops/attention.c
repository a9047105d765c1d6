// Attention and FlexAttention.
#include <math.h>

#include "ops/attention_core.h"
#include "ops/composition.h"
#include "ops/iteration.h"

static tn_status decode_rule(const tn_decoder *decoder, tn_attention_rule *rule) {
  int64_t precision = tn_decode_int(decoder, "softmax_precision", TN_UNDEFINED);
  if (precision != TN_UNDEFINED && precision != TN_FLOAT16 && precision != TN_BFLOAT16 &&
      precision != TN_FLOAT32 && precision != TN_FLOAT64)
    return TN_INVALID("its softmax_precision is %" PRId64
                      "; expected float16, bfloat16, float32 or float64",
                      precision);
  *rule = (tn_attention_rule){tn_decode_float(decoder, "scale", NAN),
                              tn_decode_float(decoder, "softcap", 0),
                              tn_decode_int(decoder, "left_window_size", -1),
                              tn_decode_int(decoder, "right_window_size", -1), (tn_dtype)precision};
  if (rule->left < -1 || rule->right < -1)
    return TN_INVALID("its window's sizes are %" PRId64 " and %" PRId64 "; expected -1 or more",
                      rule->left, rule->right);
  if (tn_decode_int(decoder, "is_causal", 0)) rule->right = 0;
  return NULL;
}

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, LENGTHS };

static tn_status split_inputs(const tn_call *call, int64_t heads, int64_t shared_heads,
                              tn_attention_shapes *shapes) {
  TN_TRY(tn_split_heads(call, QUERY, heads, &shapes->query));
  for (size_t i = KEY; i <= VALUE; i++)
    TN_TRY(tn_require_rank(call, i, call->inputs[QUERY]->rank, call->inputs[QUERY]->rank));
  TN_TRY(tn_split_heads(call, KEY, shared_heads, &shapes->key));
  return tn_split_heads(call, VALUE, shared_heads, &shapes->value);
}

static tn_attention connect_inputs(const tn_call *call, const tn_attention_rule *rule,
                                   const tn_attention_shapes *shapes) {
  return (tn_attention){*rule, tn_find_heads(call->inputs[QUERY], &shapes->query, 0),
                        tn_find_heads(call->inputs[KEY], &shapes->key, 0),
                        tn_find_heads(call->inputs[VALUE], &shapes->value, 0)};
}

typedef struct attention_params {
  tn_attention_rule rule;
  int64_t heads, shared_heads;
  tn_score_stage reported;
  bool pads_mask;  // Since opset 24 a short last axis, even of size 1, masks the remaining keys.
} attention_params;

static tn_status decode_attention(const tn_decoder *decoder, void *argument) {
  attention_params *params = argument;
  int64_t mode = tn_decode_int(decoder, "qk_matmul_output_mode", 0);
  if (mode < TN_SCORES_SCALED || mode > TN_SCORES_NORMALIZED)
    return TN_INVALID("its qk_matmul_output_mode is %" PRId64 "; expected 0 to 3", mode);
  if (tn_node_input(decoder->node, LENGTHS) && tn_node_input(decoder->node, PAST_KEY))
    return TN_INVALID("it has both nonpad_kv_seqlen and past_key");
  params->reported = (tn_score_stage)mode;
  params->pads_mask = decoder->schema->since >= 24;
  TN_TRY(tn_decode_head_count(decoder, "q_num_heads", &params->heads));
  TN_TRY(tn_decode_head_count(decoder, "kv_num_heads", &params->shared_heads));
  return decode_rule(decoder, &params->rule);
}

// The shape that the mask is repeated to.
static tn_head_shape mask_shape(const tn_call *call, const tn_attention_shapes *shapes) {
  const tn_operand *mask = tn_input(call, MASK);
  tn_head_shape shape = shapes->scores;
  if (mask && mask->rank && ((const attention_params *)call->params)->pads_mask)
    shape.size = tn_dim_min(call->symbols, shape.size, mask->dims[mask->rank - 1]);
  return shape;
}

static tn_status measure_attention(const tn_call *call, tn_attention_shapes *shapes) {
  const attention_params *params = call->params;
  TN_TRY(split_inputs(call, params->heads, params->shared_heads, shapes));
  TN_TRY(tn_infer_cached_attention(call, PAST_KEY, call->inputs[QUERY]->rank, shapes));
  tn_head_shape mask = mask_shape(call, shapes);
  TN_TRY(tn_require_score_bias(call, MASK, &mask));
  return tn_require_dims(call, LENGTHS, TN_DIMS(shapes->query.batch));
}

static tn_status infer_attention(const tn_call *call) {
  tn_attention_shapes shapes;
  return measure_attention(call, &shapes);
}

// In a cache that is kept outside the operator, the queries are the last of the valid tokens.
static tn_status find_spans(const tn_call *call, const tn_attention_shapes *shapes,
                            const tn_key_span **result) {
  const int64_t *lengths = call->inputs[LENGTHS]->data;
  tn_key_span *spans;
  TN_TRY(TN_NEW(call->scratch, spans, (size_t)shapes->key.batch));
  for (int64_t i = 0; i < shapes->key.batch; i++) {
    TN_TRY(tn_check_within("nonpad_kv_seqlen", lengths[i], 0, shapes->key.length));
    spans[i] = (tn_key_span){0, shapes->key.length, lengths[i], lengths[i] - shapes->query.length};
  }
  *result = spans;
  return NULL;
}

static tn_status run_attention(const tn_call *call) {
  const attention_params *params = call->params;
  tn_attention_shapes shapes;
  TN_TRY(measure_attention(call, &shapes));
  tn_attention attention = connect_inputs(call, &params->rule, &shapes);
  tn_connect_cached_attention(call, PAST_KEY, &shapes, &attention);
  tn_head_shape mask = mask_shape(call, &shapes);
  attention.biases[0] = tn_broadcast_heads(tn_input(call, MASK), &mask);
  attention.scores_stage = params->reported;
  if (tn_input(call, LENGTHS)) TN_TRY(find_spans(call, &shapes, &attention.spans));
  return tn_attend(call, &attention);
}

// FlexAttention stops the core at these stages and hands all the scores to a graph.
static const struct {
  const char *name;
  tn_score_stage stage;
} modifiers[] = {{"score_mod", TN_SCORES_SCALED}, {"prob_mod", TN_SCORES_NORMALIZED}};

typedef struct flex_params {
  tn_attention_rule rule;
  const tn_graph *graphs[TN_COUNT_OF(modifiers)];
} flex_params;

static tn_status decode_flex(const tn_decoder *decoder, void *argument) {
  flex_params *params = argument;
  for (size_t i = 0; i < TN_COUNT_OF(modifiers); i++)
    if (tn_node_attribute(decoder->node, modifiers[i].name))
      TN_TRY(tn_decode_body(decoder, modifiers[i].name, 1, 1, &params->graphs[i]));
  return decode_rule(decoder, &params->rule);
}

// Sets the output's shape too. `scores` is what the graphs take.
static tn_status measure_flex(const tn_call *call, tn_attention_shapes *shapes,
                              tn_operand *scores) {
  tn_dtype type = call->inputs[QUERY]->type;
  tn_dtype precision = ((const flex_params *)call->params)->rule.precision;
  if (!precision && type) precision = type == TN_FLOAT64 ? TN_FLOAT64 : TN_FLOAT32;
  *scores = (tn_operand){.type = precision};
  *shapes = (tn_attention_shapes){0};
  bool is_ranked = true;
  for (size_t i = QUERY; i <= VALUE; i++) {
    TN_TRY(tn_require_rank(call, i, 4, 4));
    is_ranked &= call->inputs[i]->rank >= 0;
  }
  if (!is_ranked) {
    TN_TRY(tn_set_unknown_dims(call, scores, 4));
    return tn_set_unknown_dims(call, call->outputs[0], 4);
  }
  TN_TRY(split_inputs(call, 0, 0, shapes));
  TN_TRY(tn_complete_attention_shapes(call, shapes));
  tn_join_heads(call, &shapes->scores, 4, scores);
  tn_join_heads(call, &shapes->output, 4, call->outputs[0]);
  return NULL;
}

static tn_status check_modified(const tn_call *call, size_t modifier, const tn_operand *scores,
                                const tn_operand *result) {
  bool fits = (!result->type || !scores->type || result->type == scores->type) &&
              (result->rank < 0 || result->rank == scores->rank);
  for (int i = 0; fits && i < result->rank; i++)
    fits = !tn_dims_differ(result->dims[i], scores->dims[i]);
  if (fits) return NULL;
  return TN_INVALID("its '%s' gives %s %s; expected %s %s", modifiers[modifier].name,
                    tn_type_text(result).chars, TN_SHAPE(call, result), tn_type_text(scores).chars,
                    TN_SHAPE(call, scores));
}

static tn_status infer_flex(const tn_call *call) {
  const flex_params *params = call->params;
  tn_attention_shapes shapes;
  tn_operand scores;
  TN_TRY(measure_flex(call, &shapes, &scores));
  for (size_t i = 0; i < TN_COUNT_OF(modifiers); i++) {
    if (!params->graphs[i] || !call->host->infer) continue;
    tn_operand result;
    TN_TRY(call->host->infer(call->host, params->graphs[i], &scores, &result));
    TN_TRY(check_modified(call, i, &scores, &result));
  }
  return NULL;
}

static tn_status run_flex(const tn_call *call) {
  const flex_params *params = call->params;
  tn_attention_shapes shapes;
  tn_operand facts;
  TN_TRY(measure_flex(call, &shapes, &facts));
  tn_attention attention = connect_inputs(call, &params->rule, &shapes);
  for (size_t i = 0; i < TN_COUNT_OF(modifiers); i++) {
    if (!params->graphs[i]) continue;
    tn_operand scores = facts;
    TN_TRY(tn_provide_data(call, &scores));
    tn_attention partial = attention;
    partial.scores = tn_find_heads(&scores, &shapes.scores, 0);
    partial.scores_stage = modifiers[i].stage;
    TN_TRY(tn_attend(call, &partial));
    tn_tensor *tensor;
    TN_TRY(call->host->run(call->host, params->graphs[i], &scores.tensor, &tensor));
    TN_TRY(tn_arena_adopt_tensor(call->scratch, tensor));
    tn_operand result = tn_operand_of(tensor);
    TN_TRY(check_modified(call, i, &facts, &result));
    attention.given = tn_find_heads(&result, &shapes.scores, 0);
    attention.given_stage = modifiers[i].stage;
  }
  TN_TRY(tn_allocate_output(call, 0));
  attention.output = tn_find_heads(call->outputs[0], &shapes.output, 0);
  return tn_attend(call, &attention);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Attention", 23), TN_DECODER(decode_attention, attention_params),
     .infer = infer_attention, .run = run_attention},
    {TN_OPERATOR_IN("ai.onnx.preview", "FlexAttention", 1), TN_DECODER(decode_flex, flex_params),
     .infer = infer_flex, .run = run_flex, .flags = TN_CONTROL_FLOW},
};
TN_FAMILY(tn_attention_family, operators);
