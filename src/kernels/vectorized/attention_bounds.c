// Proving from the masks that some keys have no weight, without computing their scores.
#include "kernels/vectorized/attention_scores.h"

// Both are NaN if an element is.
typedef struct range {
  float low, high;
} range;

static range range_of(const tn_strided_matrix *source, tile t) {
  const tn_strided_matrix matrix = *source;
  float first = element_at(&matrix, offset_in(&matrix, t.row, t.column));
  size_t rows = matrix.row_stride ? t.rows : 1;
  size_t columns = matrix.column_stride ? t.columns : 1;
  if (rows == 1 && columns == 1) return (range){first, first};
  vec low = vec_splat(first);
  vec high = low;
  vec_bits nans = {0};
  for (size_t row = t.row; row < t.row + rows; row++) {
    FOR_VECTORS(at, count, columns, {
      vec x = vec_pad(load_elements(&matrix, row, t.column + at, count), count, first);
      low = vec_at_most(x, low);
      high = vec_at_least(x, high);
      nans |= vec_is_nan(x);
    });
  }
  return (range){-largest_lane((vec)((vec_bits)-low | nans)),
                 largest_lane((vec)((vec_bits)high | nans))};
}

static float magnitude_of(const tn_strided_matrix *matrix, size_t row, size_t rows,
                          size_t columns) {
  range found = range_of(matrix, (tile){row, 0, rows, columns});
  return TN_MAX(-found.low, found.high);
}

// The most that the terms make of scores up to `ceiling`, or NaN. Each term is monotonic in its
// operand and does not fall as the score rises, and rounding keeps that so.
static float raise_ceiling(const tn_attention_head *head, tile scores, float ceiling) {
  for (const tn_score_term *term = head->terms; term < head->terms + head->term_count; term++) {
    range y = range_of(&term->operand, scores);
    bool scales = term->kind == TN_SCORE_MULTIPLY || term->kind == TN_SCORE_DIVIDE ||
                  term->kind == TN_SCORE_CAP;
    if (scales && !(y.low > 0 && y.high < INFINITY)) return NAN;
    vec s = vec_splat(ceiling);
    ceiling = vec_max(apply_term(term->kind, s, vec_splat(y.low), term->fill),
                      apply_term(term->kind, s, vec_splat(y.high), term->fill))[0];
  }
  return ceiling;
}

bool TN_FOR_ISA(tn_keys_are_weightless)(const tn_attention_sizes *sizes,
                                        const tn_attention_head *head, tile scores, float largest) {
  // Causal and padding masks hide this corner last, so it settles nearly every case that fails.
  tile corner = {scores.row + scores.rows - 1, scores.column, 1, 1};
  if (!(raise_ceiling(head, corner, 0) - largest < WEIGHTLESS)) return false;
  float query = magnitude_of(&head->query, scores.row, scores.rows, sizes->depth);
  float key = magnitude_of(&head->key, scores.column, scores.columns, sizes->depth);
  float value = magnitude_of(&head->value, scores.column, scores.columns, sizes->width);
  // Doubling covers the rounding of the sums.
  float ceiling = query * fabsf(head->scale) * key * (float)sizes->depth * 2;
  return isfinite(ceiling) && isfinite(value) &&
         raise_ceiling(head, scores, ceiling) - largest < WEIGHTLESS;
}
