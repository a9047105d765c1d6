// Attention for one query, which streams the keys and then the values where they lie. It serves
// decoding, and it defines what infinities and NaN give, since it normalizes before it mixes.
#include "kernels/vectorized/attention_scores.h"

// How many sums run side by side, to hide the latency of each.
enum { KEYS_AT_ONCE = 4, VECTORS_AT_ONCE = 4 };

INLINE void score_keys(const tn_attention_head *head, size_t depth, const float *query,
                       size_t first, float *scores, const int keys) {
  vec sums[KEYS_AT_ONCE];
  UNROLL for (int k = 0; k < keys; k++) sums[k] = vec_splat(0);
  FOR_VECTORS(at, count, depth, {
    vec x = vec_pad(vec_load_some(query + at, count) * head->scale, count, 0);
    UNROLL for (int k = 0; k < keys; k++) sums[k] =
        vec_fma(x, vec_load_some(float_row(&head->key, first + (size_t)k) + at, count), sums[k]);
  });
  UNROLL for (int k = 0; k < keys; k++) scores[k] = vec_sum(sums[k]);
}

// Returns the largest score, or NaN if there is one.
static float apply_terms(const tn_attention_head *head, size_t query, tn_key_range keys,
                         float *scores) {
  vec largest = vec_splat(-INFINITY);
  FOR_VECTORS(at, count, keys.end - keys.first, {
    vec s = vec_load_some(scores + at, count);
    for (const tn_score_term *term = head->terms; term < head->terms + head->term_count; term++)
      s = apply_term(term->kind, s, load_elements(&term->operand, query, keys.first + at, count),
                     term->fill);
    s = vec_pad(s, count, -INFINITY);
    vec_store(scores + at, s);
    largest = vec_max(largest, s);
  });
  return largest_lane(largest);
}

// The scores are padded to whole vectors.
static void normalize(float *scores, size_t keys, float largest, float sink) {
  vec total = vec_splat(0);
  for (size_t at = 0; at < keys; at += LANES) {
    vec weight = weight_of(vec_load(scores + at) - largest);
    vec_store(scores + at, weight);
    total += weight;
  }
  float factor = 1 / (vec_sum(total) + weight_of(vec_splat(sink - largest))[0]);
  for (size_t at = 0; at < keys; at += LANES)
    vec_store(scores + at, vec_load(scores + at) * factor);
}

// The last vector has `tail` lanes.
INLINE void mix_columns(const tn_attention_head *head, tn_key_range keys, const float *weights,
                        size_t column, float *output, const int vectors, size_t tail) {
  vec sums[VECTORS_AT_ONCE];
  UNROLL for (int v = 0; v < vectors; v++) sums[v] = vec_splat(0);
  for (size_t key = keys.first; key < keys.end; key++) {
    const float *value = float_row(&head->value, key) + column;
    vec weight = vec_splat(*weights++);
    UNROLL for (int v = 0; v < vectors; v++) sums[v] =
        vec_fma(weight, vec_load_some(value + v * LANES, v + 1 < vectors ? LANES : tail), sums[v]);
  }
  UNROLL for (int v = 0; v < vectors; v++)
      vec_store_some(output + column + v * LANES, sums[v], v + 1 < vectors ? LANES : tail);
}

static void mix_values(const tn_attention_head *head, size_t width, tn_key_range keys,
                       const float *weights, float *output) {
  size_t at = 0;
  for (; at + VECTORS_AT_ONCE * LANES <= width; at += VECTORS_AT_ONCE * LANES)
    mix_columns(head, keys, weights, at, output, VECTORS_AT_ONCE, LANES);
  for (; at + 2 * LANES <= width; at += 2 * LANES)
    mix_columns(head, keys, weights, at, output, 2, LANES);
  for (; at < width; at += LANES)
    mix_columns(head, keys, weights, at, output, 1, TN_MIN(width - at, LANES));
}

void TN_FOR_ISA(tn_attend_query)(const tn_attention_sizes *sizes, const tn_attention_head *head,
                                 size_t query, float *scratch) {
  tn_key_range keys = visible_keys(head, query);
  size_t count = keys.end - keys.first;
  const float *x = float_row(&head->query, query);
  float *output = head->output + (ptrdiff_t)query * head->output_stride;
  if (head->undefined == TN_MASKED_QUERY_IS_ZERO) {
    memset(scratch, 0, count * sizeof(float));
    if (apply_terms(head, query, keys, scratch) == -INFINITY) {
      memset(output, 0, sizes->width * sizeof(float));
      return;
    }
  }
  size_t at = 0;
  for (; at + KEYS_AT_ONCE <= count; at += KEYS_AT_ONCE)
    score_keys(head, sizes->depth, x, keys.first + at, scratch + at, KEYS_AT_ONCE);
  for (; at < count; at++) score_keys(head, sizes->depth, x, keys.first + at, scratch + at, 1);
  float largest = apply_terms(head, query, keys, scratch);
  if (head->sink > largest) largest = head->sink;
  if (!isfinite(largest) && head->undefined == TN_UNDEFINED_WEIGHS_NOTHING)
    memset(scratch, 0, count * sizeof(float));
  else
    normalize(scratch, count, largest, head->sink);
  mix_values(head, sizes->width, keys, scratch, output);
}
