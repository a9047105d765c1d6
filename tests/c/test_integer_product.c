// 8-bit products that end in float32, on every instruction set and next to guard pages.
#include "kernels/integer_product.h"
#include "support.h"

enum { ROWS = 11, DEPTH = 7, A_ZERO = 200, B_ZERO = -3 };

static void check_product(const tn_integer_kernels *kernels, size_t columns) {
  uint8_t *a = (uint8_t *)guarded_floats(ROWS * DEPTH);
  int8_t *b = (int8_t *)guarded_floats(DEPTH * columns);
  float *b_scales = guarded_floats(columns);
  float *c = guarded_floats(ROWS * columns);
  size_t words = tn_divide_up(DEPTH, kernels->word_depth);
  uint32_t *staged = (uint32_t *)guarded_floats(ROWS * words);
  tn_integer_stage(&(tn_integer_staging){kernels, TN_UINT8, 2, {ROWS, 1}, {ROWS, 1}, {0}, 1, DEPTH},
                   (tn_team){0}, a, A_ZERO, staged);
  const tn_view each_row = {1, 0, {ROWS}};
  tn_integer_product product = {
      .packing = {kernels, TN_INT8, {1, DEPTH, 0, (ptrdiff_t)columns, 1}, 1, 0, columns},
      .a_type = TN_UINT8,
      .c_type = TN_FLOAT32,
      .matrices = 1,
      .rows = ROWS,
      .runs = &(tn_row_run){0, words},
      .run_count = 1,
      .views = {[TN_INTEGER_A] = {1, 0, {ROWS}, {(int64_t)words}}, each_row, each_row},
      .column_strides = {[TN_INTEGER_B_SCALE] = 1},
      .c_row_stride = columns};
  uint32_t *packed = (uint32_t *)guarded_floats(tn_integer_packed_size(&product.packing));
  tn_integer_pack(&product.packing, (tn_team){0}, (const uint8_t *)b, packed);
  int32_t bias = 1000;
  float half = 0.5F;
  tn_integer_multiply(&product, (tn_team){0},
                      (void *[]){c, staged, &(uint8_t){A_ZERO}, &half, packed, &(int8_t){B_ZERO},
                                 b_scales, &bias, &(uint8_t){0}, &half});
  for (size_t i = 0; i < ROWS * columns; i++) {
    int sum = bias;
    for (size_t k = 0; k < DEPTH; k++)
      sum += (a[i / columns * DEPTH + k] - A_ZERO) * (b[k * columns + i % columns] - B_ZERO);
    assert_true(c[i] == (float)sum * b_scales[i % columns] * half);
  }
}

static void scaled_sums_on_every_tail(void **state) {
  (void)state;
  const tn_kernels *kernels;
  FOR_EACH_ISA(kernels) {
    for (size_t columns = 1; columns < 100; columns += 7)
      check_product(tn_integer_kernels_for(kernels), columns);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST(scaled_sums_on_every_tail)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
