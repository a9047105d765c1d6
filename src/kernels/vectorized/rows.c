// Reductions, softmax and layer normalization.
#include "kernels/vectorized/entries.h"
#include "kernels/vectorized/functions.h"

enum {
  ABREAST = 4,
  // Sums are taken in stretches of this many terms, so rounding grows with neither a long row's
  // length nor a tall column's height, but with a small fraction of it.
  STRETCH = 128,
};

INLINE float identity(const tn_fold fold) {
  return fold == TN_FOLD_SUM ? 0 : fold == TN_FOLD_MAX ? -INFINITY : INFINITY;
}

INLINE vec combine(const tn_fold fold, vec a, vec b) {
  return fold == TN_FOLD_SUM ? a + b : fold == TN_FOLD_MAX ? vec_max(a, b) : vec_min(a, b);
}

INLINE float fold_lanes(const tn_fold fold, vec x) {
  if (fold == TN_FOLD_SUM) return vec_sum(x);
  float lanes[LANES];
  vec_store(lanes, x);
  UNROLL for (int half = LANES / 2; half; half /= 2) {
    UNROLL for (int i = 0; i < half; i++) {
      float other = lanes[half + i];
      lanes[i] = (fold == TN_FOLD_MAX ? lanes[i] > other : lanes[i] < other) ? lanes[i] : other;
    }
  }
  return vec_sum((vec)vec_is_nan(x)) == 0 ? lanes[0] : NAN;
}

// What is done to each element before it is folded. Exponentials are also stored.
typedef enum term { AS_IT_IS, SQUARED_DISTANCE, EXPONENTIAL } term;

INLINE vec load_term(const term kind, const float *x, size_t at, size_t count, float center,
                     float *out) {
  vec values = vec_load_some(x + at, count);
  if (kind == AS_IT_IS) return values;
  values -= center;
  if (kind == SQUARED_DISTANCE) return values * values;
  values = vec_exp(values);
  vec_store_some(out + at, values, count);
  return values;
}

INLINE float fold_row(const tn_fold fold, const term kind, const float *x, size_t length,
                      float center, float *out) {
  vec total = vec_splat(identity(fold));
  size_t done = 0;
  while (done + ABREAST * LANES <= length) {
    vec parts[ABREAST];
    UNROLL for (int i = 0; i < ABREAST; i++) parts[i] = vec_splat(identity(fold));
    size_t end = TN_MIN(length, done + STRETCH * ABREAST * LANES);
    for (; done + ABREAST * LANES <= end; done += ABREAST * LANES)
      UNROLL for (size_t i = 0; i < ABREAST; i++) parts[i] =
          combine(fold, parts[i], load_term(kind, x, done + i * LANES, LANES, center, out));
    total = combine(
        fold, total,
        combine(fold, combine(fold, parts[0], parts[1]), combine(fold, parts[2], parts[3])));
  }
  FOR_VECTORS(at, count, length - done, {
    total =
        combine(fold, total,
                vec_pad(load_term(kind, x, done + at, count, center, out), count, identity(fold)));
  });
  return fold_lanes(fold, total);
}

void TN_FOR_ISA(tn_fold_rows)(tn_fold fold, size_t rows, size_t columns, const float *x,
                              float scale, float *out) {
  for (size_t row = 0; row < rows; row++, x += columns) {
    if (fold == TN_FOLD_SUM)
      out[row] = fold_row(TN_FOLD_SUM, AS_IT_IS, x, columns, 0, NULL) * scale;
    else if (fold == TN_FOLD_MAX)
      out[row] = fold_row(TN_FOLD_MAX, AS_IT_IS, x, columns, 0, NULL) * scale;
    else
      out[row] = fold_row(TN_FOLD_MIN, AS_IT_IS, x, columns, 0, NULL) * scale;
  }
}

INLINE void fold_vectors(const tn_fold fold, size_t rows, const float *x, ptrdiff_t stride,
                         float scale, float *out, const int vectors, size_t count) {
  vec totals[ABREAST];
  vec parts[ABREAST];
  UNROLL for (int v = 0; v < vectors; v++) totals[v] = vec_splat(identity(fold));
  for (size_t row = 0; row < rows;) {
    UNROLL for (int v = 0; v < vectors; v++) parts[v] = vec_splat(identity(fold));
    for (size_t end = TN_MIN(rows, row + STRETCH); row < end; row++)
      UNROLL for (int v = 0; v < vectors; v++) parts[v] =
          combine(fold, parts[v], vec_load_some(x + (ptrdiff_t)row * stride + v * LANES, count));
    UNROLL for (int v = 0; v < vectors; v++) totals[v] = combine(fold, totals[v], parts[v]);
  }
  UNROLL for (int v = 0; v < vectors; v++)
      vec_store_some(out + v * LANES, totals[v] * scale, count);
}

INLINE void fold_columns(const tn_fold fold, size_t rows, size_t columns, const float *x,
                         ptrdiff_t stride, float scale, float *out) {
  size_t done = 0;
  for (; done + ABREAST * LANES <= columns; done += ABREAST * LANES)
    fold_vectors(fold, rows, x + done, stride, scale, out + done, ABREAST, LANES);
  FOR_VECTORS(at, count, columns - done, {
    fold_vectors(fold, rows, x + done + at, stride, scale, out + done + at, 1, count);
  });
}

void TN_FOR_ISA(tn_fold_columns)(tn_fold fold, size_t rows, size_t columns, const float *x,
                                 ptrdiff_t stride, float scale, float *out) {
  if (fold == TN_FOLD_SUM)
    fold_columns(TN_FOLD_SUM, rows, columns, x, stride, scale, out);
  else if (fold == TN_FOLD_MAX)
    fold_columns(TN_FOLD_MAX, rows, columns, x, stride, scale, out);
  else
    fold_columns(TN_FOLD_MIN, rows, columns, x, stride, scale, out);
}

// Each pass over a row waits for the one before, so the passes go over a few rows at a time.
enum { ROWS_TOGETHER = 8 };

void TN_FOR_ISA(tn_softmax_rows)(size_t rows, size_t columns, const float *x, float *out) {
  for (size_t first = 0; first < rows; first += ROWS_TOGETHER) {
    size_t together = TN_MIN(rows - first, ROWS_TOGETHER);
    float found[ROWS_TOGETHER];
    for (size_t i = 0; i < together; i++)
      found[i] = fold_row(TN_FOLD_MAX, AS_IT_IS, x + (first + i) * columns, columns, 0, NULL);
    for (size_t i = 0; i < together; i++)
      found[i] = 1 / fold_row(TN_FOLD_SUM, EXPONENTIAL, x + (first + i) * columns, columns,
                              found[i], out + (first + i) * columns);
    for (size_t i = 0; i < together; i++) {
      float *row = out + (first + i) * columns;
      FOR_VECTORS(at, count, columns,
                  { vec_store_some(row + at, vec_load_some(row + at, count) * found[i], count); });
    }
  }
}

void TN_FOR_ISA(tn_normalize_rows)(size_t rows, size_t columns, const float *x, const float *scale,
                                   const float *shift, float epsilon, float *out) {
  for (; rows--; x += columns, out += columns) {
    // Two passes: the mean of squares less the squared mean would cancel on data far from zero.
    float mean = fold_row(TN_FOLD_SUM, AS_IT_IS, x, columns, 0, NULL) / (float)columns;
    float variance =
        fold_row(TN_FOLD_SUM, SQUARED_DISTANCE, x, columns, mean, NULL) / (float)columns;
    float inverse = 1 / sqrtf(variance + epsilon);
    FOR_VECTORS(at, count, columns, {
      vec normal = (vec_load_some(x + at, count) - mean) * inverse;
      vec offset = shift ? vec_load_some(shift + at, count) : vec_splat(0);
      vec_store_some(out + at, vec_fma(normal, vec_load_some(scale + at, count), offset), count);
    });
  }
}
