// Attention in float32: softmax(terms(scale Q K^T)) V, without the matrix of scores.
#ifndef TN_KERNELS_ATTENTION_H
#define TN_KERNELS_ATTENTION_H

#include "base/arena.h"
#include "base/pool.h"
#include "kernels/kernels.h"

// Strides count elements, and may be zero or negative.
typedef struct tn_strided_matrix {
  const void *data;
  ptrdiff_t row_stride, column_stride;
  bool is_boolean;  // Bytes, in place of floats.
} tn_strided_matrix;

// What becomes of a score s, given the operand's element y for its query and key.
typedef enum tn_score_kind {
  TN_SCORE_ADD,
  TN_SCORE_SUBTRACT,
  TN_SCORE_MULTIPLY,
  TN_SCORE_DIVIDE,
  TN_SCORE_AT_LEAST,
  TN_SCORE_CAP,   // y * tanh(s / y)
  TN_SCORE_MASK,  // y ? s : s - infinity
  TN_SCORE_KEEP,  // y ? s : fill
  TN_SCORE_FILL,  // y ? fill : s
} tn_score_kind;

typedef struct tn_score_term {
  tn_score_kind kind;
  float fill;
  tn_strided_matrix operand;  // [query][key]
} tn_score_term;

enum { TN_MAX_SCORE_TERMS = 8 };

// A softmax over a NaN, over infinity, or over minus infinity alone is undefined.
typedef enum tn_undefined_softmax {
  TN_UNDEFINED_IS_NAN,
  TN_UNDEFINED_WEIGHS_NOTHING,  // Every weight is 0.
  TN_MASKED_QUERY_IS_ZERO,      // The result is 0 if the terms mask every key, and otherwise NaN.
} tn_undefined_softmax;

typedef struct tn_attention_head {
  size_t keys;
  tn_strided_matrix query, key, value;  // A row for each token.
  float *output;
  ptrdiff_t output_stride;
  float scale;
  float sink;  // A score that takes its share of the softmax but has no value, or minus infinity.
  // Query i sees the keys from position + i - left to position + i + right, with -1 for no limit.
  // The other keys have no bearing on it, whatever they hold.
  int64_t position, left, right;
  tn_undefined_softmax undefined;
  size_t term_count;
  tn_score_term terms[TN_MAX_SCORE_TERMS];
} tn_attention_head;

// What all the heads have in common.
typedef struct tn_attention_sizes {
  size_t heads, queries, most_keys;  // Only the last may be 0.
  size_t depth, width;               // Of a key and of a value.
} tn_attention_sizes;

// The keys from `first` to `end` - 1.
typedef struct tn_key_range {
  size_t first, end;
} tn_key_range;

static inline tn_key_range tn_keys_in_window(int64_t position, int64_t left, int64_t right,
                                             int64_t keys) {
  int64_t end = right >= 0 && right < keys - position ? TN_MAX(position + right + 1, 0) : keys;
  int64_t first = left >= 0 && left < position ? position - left : 0;
  return (tn_key_range){(size_t)TN_MIN(first, end), (size_t)end};
}

// Except for `gather`, these need the elements of each query, key and value to lie together.
typedef struct tn_attention_kernels {
  size_t lanes, block_queries, chunk_keys;
  // Up to `block_queries` queries at once. Returns a bit for each whose result is not finite, and
  // so has to come from `attend_query`. `scratch` is aligned, with `block_queries` floats for each
  // of depth + width + chunk_keys.
  uint64_t (*attend_block)(const tn_attention_sizes *sizes, const tn_attention_head *head,
                           size_t first, size_t count, float *scratch);
  // `scratch` has a float for each key, and one more vector.
  void (*attend_query)(const tn_attention_sizes *sizes, const tn_attention_head *head, size_t query,
                       float *scratch);
  // Copies floats into gapless rows.
  void (*gather)(const tn_strided_matrix *source, size_t rows, size_t columns, float *target);
  // Turns pairs of neighbours, or of elements `pairs` apart.
  void (*rotate)(size_t pairs, bool interleaved, const float *cosines, const float *sines,
                 const float *x, float *out);
} tn_attention_kernels;

typedef void (*tn_describe_head_fn)(const void *state, size_t index, tn_attention_head *head);

// `describe` is called from any thread, and gives every head the same strides. Results do not
// depend on the team.
tn_status tn_attention_run(const tn_kernels *kernels, const tn_attention_sizes *sizes,
                           tn_describe_head_fn describe, const void *state, tn_team team,
                           tn_arena *scratch);

#endif
