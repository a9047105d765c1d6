// Plain loops, which the compiler vectorizes for each instruction set.
#include "kernels/typed.h"

#include "base/checked.h"
#include "kernels/vectorized/vector.h"

// Defines a loop that stores `expression`, over `x`, `y` and `z`, the elements of `arity` inputs.
#define LOOP(name, arity, result_type, x_type, y_type, z_type, expression)          \
  static void name(size_t count, void *restrict out, const void *const *inputs) {   \
    const void *xs = inputs[0], *ys = inputs[(arity) > 1], *zs = inputs[(arity)-1]; \
    for (size_t i = 0; i < count; i++) {                                            \
      x_type x = ((const x_type *)xs)[i];                                           \
      y_type y = ((const y_type *)ys)[i];                                           \
      z_type z = ((const z_type *)zs)[i];                                           \
      (void)y, (void)z;                                                             \
      ((result_type *)out)[i] = (result_type)(expression);                          \
    }                                                                               \
  }
#define UNARY(name, result_type, type, expression) \
  LOOP(name, 1, result_type, type, type, type, expression)
#define BINARY(name, result_type, type, expression) \
  LOOP(name, 2, result_type, type, type, type, expression)

#define COMPARISONS(type)                     \
  BINARY(equal_##type, uint8_t, type, x == y) \
  BINARY(less_##type, uint8_t, type, x < y)   \
  BINARY(less_equal_##type, uint8_t, type, x <= y)
#define ARITHMETIC(type)                \
  BINARY(add_##type, type, type, x + y) \
  BINARY(sub_##type, type, type, x - y) \
  BINARY(mul_##type, type, type, (x * y))
#define BITWISE(type)                     \
  BINARY(and_##type, type, type, (x & y)) \
  BINARY(or_##type, type, type, x | y)    \
  BINARY(xor_##type, type, type, x ^ y)
#define EXTREMES(type)                         \
  BINARY(max_##type, type, type, TN_MAX(x, y)) \
  BINARY(min_##type, type, type, TN_MIN(x, y))
// Results wrap, and division by zero gives 0.
#define SIGNED(type)                                                 \
  UNARY(neg_##type, u##type, u##type, -x)                            \
  UNARY(abs_##type, u##type, type, x < 0 ? -(u##type)x : (u##type)x) \
  BINARY(div_##type, u##type, type, y == -1 ? -(u##type)x : (u##type)(y ? x / y : 0))
#define WHERE(type) LOOP(where_##type, 3, type, uint8_t, type, type, x ? y : z)

// `low` and `high` are whole numbers. NaN becomes `low`.
INLINE int32_t round_within(float x, float low, float high) {
  x = x > low ? x : low;
  x = x < high ? x : high;
  // Floats of this size are whole numbers, so the sum is rounded to one, which its last bits hold.
  x += 0x1.8p23F;
  int32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits - 0x4B400000;
}

#define QUANTIZATION(type, low, high)                                \
  LOOP(quantize_##type, 3, type, float, float, type,                 \
       round_within(x / y, (float)((low)-z), (float)((high)-z)) + z) \
  LOOP(dequantize_##type, 3, float, type, float, type, (float)(x - z) * y)

// clang-format off
COMPARISONS(float) COMPARISONS(double) COMPARISONS(uint8_t) COMPARISONS(int8_t)
COMPARISONS(int32_t) COMPARISONS(int64_t)
// Signed integers wrap as unsigned ones do, so they share those loops.
ARITHMETIC(double) ARITHMETIC(uint8_t) ARITHMETIC(uint32_t) ARITHMETIC(uint64_t)
BITWISE(uint8_t) BITWISE(uint32_t) BITWISE(uint64_t)
EXTREMES(int32_t) EXTREMES(int64_t)
SIGNED(int32_t) SIGNED(int64_t)
WHERE(uint8_t) WHERE(uint16_t) WHERE(uint32_t) WHERE(uint64_t)
QUANTIZATION(uint8_t, 0, UINT8_MAX) QUANTIZATION(int8_t, INT8_MIN, INT8_MAX)
QUANTIZATION(uint16_t, 0, UINT16_MAX) QUANTIZATION(int16_t, INT16_MIN, INT16_MAX)

BINARY(div_double, double, double, x / y)
UNARY(is_nan_float, uint8_t, float, isnan(x) != 0)
// Any byte other than 0 is true.
UNARY(not_bool, uint8_t, uint8_t, !x)
BINARY(and_bool, uint8_t, uint8_t, (x != 0) & (y != 0))
BINARY(or_bool, uint8_t, uint8_t, (x | y) != 0)
BINARY(xor_bool, uint8_t, uint8_t, !x != !y)
BINARY(equal_bool, uint8_t, uint8_t, !x == !y)

#define ORDERED(name)                                                                  \
  [TN_FLOAT32] = name##_float, [TN_FLOAT64] = name##_double, [TN_UINT8] = name##_uint8_t, \
  [TN_INT8] = name##_int8_t, [TN_INT32] = name##_int32_t, [TN_INT64] = name##_int64_t
#define WRAPPING(name)                                                                       \
  [TN_UINT8] = name##_uint8_t, [TN_INT8] = name##_uint8_t, [TN_UINT32] = name##_uint32_t,    \
  [TN_INT32] = name##_uint32_t, [TN_UINT64] = name##_uint64_t, [TN_INT64] = name##_uint64_t
#define INDICES(name) [TN_INT32] = name##_int32_t, [TN_INT64] = name##_int64_t
#define QUANTIZED(name)                                     \
  [TN_UINT8] = name##_uint8_t, [TN_INT8] = name##_int8_t,   \
  [TN_UINT16] = name##_uint16_t, [TN_INT16] = name##_int16_t
    // clang-format on

    static void find_range(size_t count, const float *x, float *low, float *high) {
  // Enough lanes to hide the latency of each minimum and maximum.
  enum { WIDTH = 4 * LANES };
  float lows[WIDTH] = {0};
  float highs[WIDTH] = {0};
  for (size_t first = 0; first < count; first += WIDTH) {
    for (size_t i = 0, run = TN_MIN(count - first, WIDTH); i < run; i++) {
      lows[i] = TN_MIN(x[first + i], lows[i]);
      highs[i] = TN_MAX(x[first + i], highs[i]);
    }
  }
  *low = *high = 0;
  for (size_t i = 0; i < WIDTH; i++) {
    *low = TN_MIN(lows[i], *low);
    *high = TN_MAX(highs[i], *high);
  }
}

extern const tn_typed_loop TN_FOR_ISA(tn_cast_loops)[TN_DTYPE_COUNT][TN_DTYPE_COUNT];

const tn_typed_kernels TN_FOR_ISA(tn_typed_kernels) = {
    {
        [TN_TYPED_EQUAL] = {ORDERED(equal), [TN_BOOL] = equal_bool},
        [TN_TYPED_LESS] = {ORDERED(less)},
        [TN_TYPED_LESS_EQUAL] = {ORDERED(less_equal)},
        [TN_TYPED_IS_NAN] = {[TN_FLOAT32] = is_nan_float},
        [TN_TYPED_NOT] = {[TN_BOOL] = not_bool},
        [TN_TYPED_AND] = {WRAPPING(and), [TN_BOOL] = and_bool},
        [TN_TYPED_OR] = {WRAPPING(or), [TN_BOOL] = or_bool},
        [TN_TYPED_XOR] = {WRAPPING(xor), [TN_BOOL] = xor_bool},
        [TN_TYPED_ADD] = {WRAPPING(add), [TN_FLOAT64] = add_double},
        [TN_TYPED_SUB] = {WRAPPING(sub), [TN_FLOAT64] = sub_double},
        [TN_TYPED_MUL] = {WRAPPING(mul), [TN_FLOAT64] = mul_double},
        [TN_TYPED_DIV] = {INDICES(div), [TN_FLOAT64] = div_double},
        [TN_TYPED_MAX] = {INDICES(max)},
        [TN_TYPED_MIN] = {INDICES(min)},
        [TN_TYPED_NEG] = {INDICES(neg)},
        [TN_TYPED_ABS] = {INDICES(abs)},
        [TN_TYPED_WHERE] = {WRAPPING(where), [TN_BOOL] = where_uint8_t,
                            [TN_FLOAT16] = where_uint16_t, [TN_BFLOAT16] = where_uint16_t,
                            [TN_FLOAT32] = where_uint32_t, [TN_FLOAT64] = where_uint64_t},
        [TN_TYPED_QUANTIZE] = {QUANTIZED(quantize)},
        [TN_TYPED_DEQUANTIZE] = {QUANTIZED(dequantize)},
    },
    TN_FOR_ISA(tn_cast_loops),
    find_range};
