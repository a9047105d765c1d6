// The attention operators' core on the tiled float32 kernels.
#include <math.h>

#include "kernels/attention.h"
#include "ops/attention_core.h"
#include "ops/composition.h"

typedef struct float_attention {
  const tn_attention *attention;
  tn_heads keys, values;  // Past and new together.
  float softcap;
} float_attention;

bool tn_kernels_can_attend(const tn_call *call, const tn_attention *attention) {
  const tn_attention *a = attention;
  for (size_t i = 0; i < TN_COUNT_OF(a->biases); i++) {
    tn_dtype type = a->biases[i].type;
    if (type && type != TN_FLOAT32 && type != TN_BOOL) return false;
  }
  return call->kernels && a->query.type == TN_FLOAT32 && a->value.type == TN_FLOAT32 &&
         a->query.view.dims[TN_ELEMENT_AXIS] && !a->scores.type && !a->given.type &&
         (!a->rule.precision || a->rule.precision == TN_FLOAT32);
}

static tn_strided_matrix matrix_of(const tn_heads *heads, int64_t sample, int64_t head) {
  const int64_t *strides = heads->view.strides;
  return (tn_strided_matrix){tn_element_of(heads, (int64_t[]){sample, head, 0}, 0),
                             strides[TN_TOKEN_AXIS], strides[TN_ELEMENT_AXIS],
                             heads->type == TN_BOOL};
}

static void describe_head(const void *argument, size_t index, tn_attention_head *head) {
  const float_attention *f = argument;
  const tn_attention *a = f->attention;
  int64_t heads = a->query.view.dims[TN_HEAD_AXIS];
  int64_t sample = (int64_t)index / heads;
  int64_t own = (int64_t)index % heads;
  int64_t shared = own / (heads / a->key.view.dims[TN_HEAD_AXIS]);
  tn_key_span span = tn_span_of(a, sample);
  tn_strided_matrix output = matrix_of(&a->output, sample, own);
  *head = (tn_attention_head){.keys = (size_t)span.visible,
                              .query = matrix_of(&a->query, sample, own),
                              .key = matrix_of(&f->keys, sample, shared),
                              .value = matrix_of(&f->values, sample, shared),
                              .output = (float *)output.data,
                              .output_stride = output.row_stride,
                              .scale = (float)tn_scale_of(a),
                              .sink = a->sinks ? (float)a->sinks[own] : -INFINITY,
                              .position = span.position,
                              .left = a->rule.left,
                              .right = a->rule.right,
                              .undefined = TN_MASKED_QUERY_IS_ZERO};
  if (f->softcap != 0)
    head->terms[head->term_count++] = (tn_score_term){TN_SCORE_CAP, .operand = {&f->softcap}};
  for (const tn_heads *bias = a->biases; bias < a->biases + TN_COUNT_OF(a->biases); bias++) {
    if (!bias->type) continue;
    head->keys = TN_MIN(head->keys, (size_t)bias->view.dims[TN_ELEMENT_AXIS]);
    head->terms[head->term_count++] =
        (tn_score_term){bias->type == TN_BOOL ? TN_SCORE_MASK : TN_SCORE_ADD,
                        .operand = matrix_of(bias, sample, own)};
  }
}

// The kernels read a head as one matrix, so a cache that the node does not give out is made anyway.
static tn_status join_tokens(const tn_call *call, const tn_attention *attention,
                             const tn_heads *past, const tn_heads *present, size_t most_keys,
                             tn_heads *tokens) {
  if (!past->view.dims[TN_TOKEN_AXIS] && !present->type) return NULL;
  tn_heads fresh = *tokens;
  *tokens = *present;
  if (present->type) return NULL;
  tn_operand joined = {.type = TN_FLOAT32};
  tn_assign_dims(&joined, 4, fresh.view.dims);
  joined.dims[TN_TOKEN_AXIS] = (int64_t)most_keys;
  TN_TRY(tn_provide_data(call, &joined));
  *tokens = (tn_heads){joined.type, joined.data, tn_operand_view(&joined)};
  tn_update_cache(call->team, attention, past, &fresh, tokens);
  return NULL;
}

tn_status tn_attend_by_kernels(const tn_call *call, const tn_attention *attention,
                               size_t most_keys) {
  const tn_attention *a = attention;
  float_attention f = {a, a->key, a->value, (float)a->rule.softcap};
  TN_TRY(join_tokens(call, a, &a->past_key, &a->present_key, most_keys, &f.keys));
  TN_TRY(join_tokens(call, a, &a->past_value, &a->present_value, most_keys, &f.values));
  const int64_t *dims = a->query.view.dims;
  tn_attention_sizes sizes = {(size_t)(dims[TN_BATCH_AXIS] * dims[TN_HEAD_AXIS]),
                              (size_t)dims[TN_TOKEN_AXIS], most_keys, (size_t)dims[TN_ELEMENT_AXIS],
                              (size_t)a->value.view.dims[TN_ELEMENT_AXIS]};
  return tn_attention_run(call->kernels, &sizes, describe_head, &f, call->team, call->scratch);
}
