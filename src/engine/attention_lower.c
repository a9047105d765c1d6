// ONNX Runtime's Attention and MultiHeadAttention as standard nodes. Their projections and biases
// then join the products, and the rest is found again as a pattern.
#include <math.h>

#include "engine/draft.h"
#include "ops/multi_head_attention.h"

// The inputs of either attention operator that bear on the scores.
typedef struct score_inputs {
  size_t mask, past, bias;
} score_inputs;

static bool has_simple_mask(const tn_draft *d, score_inputs inputs) {
  const tn_operand *mask = tn_input(d->call, inputs.mask);
  if (!mask || mask->rank != 1) return !mask || mask->rank == 2;
  // A list must be known to hold one length for each sample, and no starts.
  const tn_node *source = tn_draft_input(d, inputs.mask)->producer;
  return mask->dims[0] == d->call->inputs[0]->dims[0] ||
         (source && !strcmp(source->op_type, "EmbedLayerNormalization"));
}

// Whether this is an encoder's attention: no cache, and no mask that depends on the query.
static bool is_plain_attention(const tn_draft *d, score_inputs inputs) {
  for (size_t i = 1; i < d->node->outputs.count; i++)
    if (tn_node_output(d->node, i)) return false;
  return !((const tn_multi_head_params *)d->call->params)->is_causal &&
         !tn_draft_input(d, inputs.past) && has_simple_mask(d, inputs);
}

static tn_value *integer(tn_draft *d, int64_t value) {
  return tn_draft_constant(d, TN_INT64, 0, 1, &value);
}

// Of [batch, head, token, element].
static tn_value *token_count(tn_draft *d, tn_value *heads) {
  return TN_STEP(d, "Gather", TN_STEP(d, "Shape", heads), integer(d, 2));
}

static tn_value *count_up(tn_draft *d, tn_value *start, tn_value *end) {
  return TN_STEP(d, "Range", start, end, integer(d, 1));
}

// [batch, key].
static tn_value *keys_to_keep(tn_draft *d, size_t mask, tn_value *keys) {
  tn_value *zero = tn_draft_constant(d, TN_INT32, 0, 1, &(int32_t){0});
  if (d->call->inputs[mask]->rank == 2) return TN_STEP(d, "Greater", tn_draft_input(d, mask), zero);
  tn_value *places = TN_STEP(d, "CastLike", count_up(d, integer(d, 0), token_count(d, keys)), zero);
  return TN_STEP(d, "Less", places,
                 TN_STEP(d, "Unsqueeze", tn_draft_input(d, mask), TN_STEP_INTS(d, 1)));
}

// The queries are the last of the tokens.
static tn_value *hide_later_keys(tn_draft *d, tn_value *scores, tn_value *queries, tn_value *keys) {
  tn_value *total = token_count(d, keys);
  tn_value *own = count_up(d, TN_STEP(d, "Sub", total, token_count(d, queries)), total);
  own = TN_STEP(d, "Unsqueeze", own, TN_STEP_INTS(d, 1));
  tn_value *seen = TN_STEP(d, "LessOrEqual", count_up(d, integer(d, 0), total), own);
  return TN_STEP(d, "Where", seen, scores, tn_draft_scalar(d, -INFINITY));
}

enum { QUERY, KEY, VALUE, PARTS };

// The past and the present are keys and values stacked.
static void extend_cache(tn_draft *d, tn_value *past, tn_value **heads) {
  tn_value *present = tn_node_output(d->node, 1);
  if (!past && !present) return;
  tn_value *cache = tn_draft_concat(d, 0, TN_STEP(d, "Unsqueeze", heads[KEY], TN_STEP_INTS(d, 0)),
                                    TN_STEP(d, "Unsqueeze", heads[VALUE], TN_STEP_INTS(d, 0)));
  if (past) cache = tn_draft_concat(d, 3, past, cache);
  if (present) cache = d->steps[d->count - 1].output = present;
  for (int i = KEY; i <= VALUE; i++) {
    tn_value *starts = TN_STEP_INTS(d, i - KEY);
    tn_value *half = TN_STEP(d, "Slice", cache, starts, TN_STEP_INTS(d, i - KEY + 1));
    heads[i] = TN_STEP(d, "Squeeze", half, TN_STEP_INTS(d, 0));
  }
}

// The parts are [batch, token, width].
static void attend(tn_draft *d, tn_value *const *parts, const int64_t *widths,
                   score_inputs inputs) {
  const tn_multi_head_params *params = d->call->params;
  tn_value *heads[PARTS];
  for (int i = 0; i < PARTS; i++) {
    tn_value *shape = TN_STEP_INTS(d, 0, 0, params->heads, widths[i] / params->heads);
    heads[i] = tn_draft_transpose(d, TN_STEP(d, "Reshape", parts[i], shape), TN_DIMS(0, 2, 1, 3));
  }
  extend_cache(d, tn_draft_input(d, inputs.past), heads);
  tn_value *penalty = NULL;
  if (tn_draft_input(d, inputs.mask)) {
    tn_value *kept = keys_to_keep(d, inputs.mask, heads[KEY]);
    penalty = TN_STEP(d, "Where", kept, tn_draft_scalar(d, 0), tn_draft_scalar(d, params->filter));
    penalty = TN_STEP(d, "Unsqueeze", penalty, TN_STEP_INTS(d, 1, 2));
  }
  double scale = params->scale;
  if (isnan(scale)) scale = sqrt((double)params->heads / (double)widths[QUERY]);
  tn_value *scores =
      TN_STEP(d, "MatMul", heads[QUERY], tn_draft_transpose(d, heads[KEY], TN_DIMS(0, 1, 3, 2)));
  scores = TN_STEP(d, "Mul", scores, tn_draft_scalar(d, scale));
  scores = tn_draft_add_optional(d, scores, tn_draft_input(d, inputs.bias));
  scores = tn_draft_add_optional(d, scores, penalty);
  if (params->is_causal) scores = hide_later_keys(d, scores, heads[QUERY], heads[KEY]);
  tn_value *mixed = TN_STEP(d, "MatMul", TN_STEP(d, "Softmax", scores), heads[VALUE]);
  TN_STEP(d, "Reshape", tn_draft_transpose(d, mixed, TN_DIMS(0, 2, 1, 3)),
          TN_STEP_INTS(d, 0, 0, widths[VALUE]));
}

static tn_value *slice_part(tn_draft *d, tn_value *packed, const int64_t *widths, int part) {
  int64_t start = part * widths[QUERY];
  tn_value *starts = TN_STEP_INTS(d, start);
  tn_value *ends = TN_STEP_INTS(d, start + widths[part]);
  return TN_STEP(d, "Slice", packed, starts, ends, TN_STEP_INTS(d, -1));
}

void tn_draft_projecting_attention(tn_draft *d) {
  enum { TOKENS, WEIGHTS, BIAS };
  const score_inputs inputs = {.mask = 3, .past = 4, .bias = 5};
  const int64_t *given = ((const tn_multi_head_params *)d->call->params)->widths;
  tn_dim columns = d->call->inputs[WEIGHTS]->dims[1];
  if (!has_simple_mask(d, inputs) || !tn_dim_is_constant(columns) || !columns) return;
  tn_value *packed = TN_STEP(d, "MatMul", tn_draft_input(d, TOKENS), tn_draft_input(d, WEIGHTS));
  packed = tn_draft_add_optional(d, packed, tn_draft_input(d, BIAS));
  tn_value *parts[PARTS];
  int64_t widths[PARTS];
  for (int i = 0; i < PARTS; i++) {
    widths[i] = given[i] ? given[i] : columns / PARTS;
    parts[i] = slice_part(d, packed, widths, i);
  }
  attend(d, parts, widths, inputs);
}

void tn_draft_multi_head_attention(tn_draft *d) {
  const score_inputs inputs = {.mask = 4, .bias = 5, .past = 6};
  if (!is_plain_attention(d, inputs)) return;
  int64_t widths[PARTS];
  for (size_t i = 0; i < PARTS; i++) {
    const tn_operand *part = tn_input(d->call, i);
    if (!part || part->rank != 3 || !tn_dim_is_constant(part->dims[2]) || !part->dims[2]) return;
    widths[i] = part->dims[2];
  }
  tn_value *bias = tn_draft_input(d, PARTS);
  tn_value *parts[PARTS];
  for (int i = 0; i < PARTS; i++)
    parts[i] = tn_draft_add_optional(d, tn_draft_input(d, (size_t)i),
                                     bias ? slice_part(d, bias, widths, i) : NULL);
  attend(d, parts, widths, inputs);
}
