// Reductions, softmax and layer normalization against their definitions and the plain C kernels.
#include <float.h>
#include <math.h>

#include "kernels/lines.h"
#include "support.h"

static void fold_matrix(const tn_kernels *kernels, tn_fold fold, size_t rows, size_t columns,
                        const float *x, float scale, float *by_row, float *by_column) {
  ptrdiff_t stride = (ptrdiff_t)columns;
  if (by_row) kernels->lines->fold(fold, &(tn_lines){rows, columns, stride}, x, scale, by_row);
  if (by_column)
    kernels->lines->fold(fold, &(tn_lines){columns, rows, stride, true}, x, scale, by_column);
}

static double fold_line(tn_fold fold, const float *x, size_t length, size_t stride) {
  double result = x[0];
  for (size_t i = 1; i < length; i++) {
    double next = x[i * stride];
    result = fold == TN_FOLD_SUM || isnan(result + next) ? result + next
             : fold == TN_FOLD_MAX                       ? fmax(result, next)
                                                         : fmin(result, next);
  }
  return result;
}

static void check_folds(size_t rows, size_t columns, const float *x) {
  float *out[2][2] = {{guarded_floats(rows), guarded_floats(columns)},
                      {guarded_floats(rows), guarded_floats(columns)}};
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (tn_fold fold = TN_FOLD_SUM; fold <= TN_FOLD_MIN; fold++) {
      for (int plain = 0; plain < 2; plain++) {
        fold_matrix(plain ? plain_kernels() : kernels, fold, rows, columns, x, 0.5F, out[plain][0],
                    out[plain][1]);
      }
      for (size_t i = 0; i < rows + columns; i++) {
        bool is_column = i >= rows;
        size_t at = is_column ? i - rows : i;
        double expected = 0.5 * (is_column ? fold_line(fold, x + at, rows, columns)
                                           : fold_line(fold, x + at * columns, columns, 1));
        double bound =
            fold == TN_FOLD_SUM ? 4 * FLT_EPSILON * (double)(is_column ? rows : columns) : 0;
        assert_close(out[0][is_column][at], expected, bound, kernels->name, i);
        assert_close(out[0][is_column][at], out[1][is_column][at], 2 * bound, kernels->name, i);
      }
    }
  }
}

static void folds_on_every_tail(void **state) {
  (void)state;
  for (size_t columns = 1; columns <= EVERY_TAIL; columns++, tn_arena_reset(&arena)) {
    float *x = guarded_floats(3 * columns);
    // One row of each sign, where a lane that loads as zero would win.
    for (size_t i = 0; i < columns; i++) x[columns + i] = -(x[i] = fabsf(x[i]) / 2 + 0.1F);
    check_folds(3, columns, x);
    x[random_between(0, 3 * (int64_t)columns - 1)] = NAN;
    check_folds(3, columns, x);
  }
}

static void long_sums_stay_accurate(void **state) {
  (void)state;
  enum { COUNT = 1 << 20 };
  float *x = guarded_floats(COUNT);
  for (size_t i = 0; i < COUNT; i++) x[i] = x[i] / 4 + 0.75F;
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    float sums[2];
    fold_matrix(kernels, TN_FOLD_SUM, 1, COUNT, x, 1, &sums[0], NULL);
    fold_matrix(kernels, TN_FOLD_SUM, COUNT, 1, x, 1, NULL, &sums[1]);
    for (size_t i = 0; i < 2; i++)
      assert_close(sums[i], fold_line(TN_FOLD_SUM, x, COUNT, 1), 1e-5 * COUNT, kernels->name, i);
  }
}

enum { ROWS = 11 };

static void normalize_rows(const tn_kernels *kernels, tn_normalizer normalizer, size_t columns,
                           const float *x, float *out) {
  kernels->lines->normalize(&normalizer, &(tn_lines){ROWS, columns, (ptrdiff_t)columns}, x, out);
}

static void softmax_on_every_tail(void **state) {
  (void)state;
  for (size_t columns = 1; columns <= EVERY_TAIL; columns++, tn_arena_reset(&arena)) {
    size_t size = ROWS * columns;
    float *x = guarded_floats(size);
    for (size_t i = 0; i < size; i++) x[i] = 4 * x[i] + (i / columns % 2 ? 300.0F : -300.0F);
    x[columns - 1] = -FLT_MAX;
    x[2 * columns] = -INFINITY;
    x[3 * columns] = NAN;
    float *plain = guarded_floats(size);
    float *out = guarded_floats(size);
    normalize_rows(plain_kernels(), (tn_normalizer){TN_NORM_SOFTMAX}, columns, x, plain);
    const tn_kernels *kernels;
    FOR_EACH_ISA(kernels) {
      normalize_rows(kernels, (tn_normalizer){TN_NORM_SOFTMAX}, columns, x, out);
      for (size_t first = 0; first < size; first += columns) {
        double top = fold_line(TN_FOLD_MAX, x + first, columns, 1);
        double total = 0;
        for (size_t i = first; i < first + columns; i++) total += exp(x[i] - top);
        for (size_t i = first; i < first + columns; i++) {
          double expected = exp(x[i] - top) / total;
          assert_close(out[i], expected, 8 * FLT_EPSILON * expected, kernels->name, i);
          assert_close(out[i], plain[i], 16 * FLT_EPSILON * expected, kernels->name, i);
        }
      }
    }
  }
}

static void layer_norm_on_every_tail(void **state) {
  (void)state;
  for (size_t columns = 1; columns <= EVERY_TAIL; columns++, tn_arena_reset(&arena)) {
    size_t size = ROWS * columns;
    float *x = guarded_floats(size);
    // Far from zero, where a one-pass variance would lose every digit.
    for (size_t i = 0; i < size; i++) x[i] += 1000;
    const float *scale = guarded_floats(columns);
    const float *shift = columns % 2 ? guarded_floats(columns) : NULL;
    float *plain = guarded_floats(size);
    float *out = guarded_floats(size);
    normalize_rows(plain_kernels(), (tn_normalizer){TN_NORM_STANDARD, 0.01F, scale, shift}, columns,
                   x, plain);
    const tn_kernels *kernels;
    FOR_EACH_ISA(kernels) {
      normalize_rows(kernels, (tn_normalizer){TN_NORM_STANDARD, 0.01F, scale, shift}, columns, x,
                     out);
      for (size_t first = 0; first < size; first += columns) {
        double mean = fold_line(TN_FOLD_SUM, x + first, columns, 1) / (double)columns;
        double squares = 0;
        for (size_t i = first; i < first + columns; i++) squares += (x[i] - mean) * (x[i] - mean);
        double deviation = sqrt(squares / (double)columns + 0.01F);
        double bound = 3 * FLT_EPSILON * mean / deviation;  // The mean's own rounding.
        for (size_t i = 0; i < columns; i++) {
          double expected = (x[first + i] - mean) / deviation * scale[i] + (shift ? shift[i] : 0);
          assert_close(out[first + i], expected, bound, kernels->name, first + i);
          assert_close(out[first + i], plain[first + i], 2 * bound, kernels->name, first + i);
        }
      }
    }
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(folds_on_every_tail), TEST(long_sums_stay_accurate),
                                     TEST(softmax_on_every_tail), TEST(layer_norm_on_every_tail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
