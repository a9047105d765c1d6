// What attention's kernels share: reading matrices, applying terms and weighing scores.
#ifndef TN_KERNELS_VECTORIZED_ATTENTION_SCORES_H
#define TN_KERNELS_VECTORIZED_ATTENTION_SCORES_H

#include <float.h>

#include "kernels/attention.h"
#include "kernels/vectorized/functions.h"

#define ATTENTION_ENTRY(member) __typeof__(*((tn_attention_kernels *)0)->member)

ATTENTION_ENTRY(attend_query) TN_FOR_ISA(tn_attend_query);
ATTENTION_ENTRY(gather) TN_FOR_ISA(tn_gather_matrix);
ATTENTION_ENTRY(rotate) TN_FOR_ISA(tn_rotate_pairs);

typedef struct tile {
  size_t row, column, rows, columns;
} tile;

// Whether each of these queries' scores for these keys is sure to lie further than WEIGHTLESS below
// `largest`, with values that are finite. Leaving the keys out then changes no bit of a result.
bool TN_FOR_ISA(tn_keys_are_weightless)(const tn_attention_sizes *sizes,
                                        const tn_attention_head *head, tile scores, float largest);

INLINE tn_key_range visible_keys(const tn_attention_head *head, size_t query) {
  return tn_keys_in_window(head->position + (int64_t)query, head->left, head->right,
                           (int64_t)head->keys);
}

INLINE const float *float_row(const tn_strided_matrix *matrix, size_t row) {
  return (const float *)matrix->data + (ptrdiff_t)row * matrix->row_stride;
}

INLINE ptrdiff_t offset_in(const tn_strided_matrix *matrix, size_t row, size_t column) {
  return (ptrdiff_t)row * matrix->row_stride + (ptrdiff_t)column * matrix->column_stride;
}

INLINE float element_at(const tn_strided_matrix *matrix, ptrdiff_t offset) {
  return matrix->is_boolean ? (float)(((const uint8_t *)matrix->data)[offset] != 0)
                            : ((const float *)matrix->data)[offset];
}

// A boolean loads as 0 or 1.
INLINE vec load_booleans(const uint8_t *from) {
  int32_t __attribute__((vector_size(sizeof(vec)))) wide = {0};
  UNROLL for (int i = 0; i < LANES; i++) wide[i] = from[i];
  return vec_select(wide != 0, vec_splat(1), vec_splat(0));
}

// From 1 to LANES elements of a row. The other lanes hold anything.
INLINE vec load_elements(const tn_strided_matrix *matrix, size_t row, size_t column, size_t count) {
  ptrdiff_t offset = offset_in(matrix, row, column);
  if (matrix->column_stride == 1) {
    if (!matrix->is_boolean) return vec_load_some((const float *)matrix->data + offset, count);
    if (count == LANES) return load_booleans((const uint8_t *)matrix->data + offset);
  }
  if (!matrix->column_stride) return vec_splat(element_at(matrix, offset));
  float elements[LANES] = {0};
  for (size_t i = 0; i < count; i++)
    elements[i] = element_at(matrix, offset + (ptrdiff_t)i * matrix->column_stride);
  return vec_load(elements);
}

// A vector for each column of a tile of at most LANES by LANES. Its last row fills the other lanes.
INLINE void load_columns(const tn_strided_matrix *matrix, tile t, vec columns[LANES]) {
  if (t.rows == LANES && t.columns == LANES && matrix->column_stride == 1 && !matrix->is_boolean) {
    UNROLL for (size_t i = 0; i < LANES; i++) columns[i] =
        vec_load(float_row(matrix, t.row + i) + t.column);
  } else {
    vec rows[LANES];
    for (size_t i = 0; i < LANES; i++)
      rows[i] = load_elements(matrix, t.row + TN_MIN(i, t.rows - 1), t.column, t.columns);
    UNROLL for (size_t i = 0; i < LANES; i++) columns[i] = rows[i];
  }
  vec_transpose(columns);
}

INLINE vec apply_term(tn_score_kind kind, vec s, vec y, float fill) {
  switch (kind) {
    case TN_SCORE_ADD: return s + y;
    case TN_SCORE_SUBTRACT: return s - y;
    case TN_SCORE_MULTIPLY: return s * y;
    case TN_SCORE_DIVIDE: return s / y;
    case TN_SCORE_AT_LEAST: return vec_max(s, y);
    case TN_SCORE_CAP: return y * vec_tanh(s / y);
    case TN_SCORE_MASK: return vec_select(y != 0, s, s - INFINITY);
    case TN_SCORE_KEEP: return vec_select(y != 0, s, vec_splat(fill));
    default: return vec_select(y != 0, vec_splat(fill), s);
  }
}

// NaN if any lane is.
INLINE float largest_lane(vec x) {
  float largest = x[0];
  for (int i = 1; i < LANES; i++) largest = x[i] > largest ? x[i] : largest;
  return isnan(vec_sum(vec_abs(x))) ? NAN : largest;
}

#define WEIGHTLESS (-87.25F)

// exp(x) for x <= 0, within 2e-7 + |x| * 8e-8 of itself. It is exactly 1 at 0, 0 from WEIGHTLESS
// down, and never subnormal. A weight's error counts in proportion to the weight, so this does
// without vec_exp's second step of reduction.
INLINE vec weight_of(vec x) {
  // 2 * 2^f for |f| <= 1/2.
  static const float curve[] = {0.00265294547F, 0.0193430259F, 0.111014675F,
                                0.480444842F,   1.38629396F,   2};
  // As in vec_split_exp. At the bound, the power's bits are all 0.
  const vec rounder = vec_splat(0x1.8p23F + 126);
  const vec log2e = vec_splat((float)M_LOG2E);
  x = vec_at_least(vec_splat(WEIGHTLESS), x);
  vec biased = vec_fma(x, log2e, rounder);
  vec fraction = vec_fma(x, log2e, rounder - biased);
  return (vec)((vec_bits)biased << 23) * vec_polynomial(fraction, curve, TN_COUNT_OF(curve));
}

#endif
