// Plain loops, which the compiler vectorizes for each instruction set.
#include "kernels/typed.h"

#include "base/checked.h"
#include "kernels/vectorized/integers.h"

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

// A NaN in `x` gives the bound. Only NEON's minimum and maximum pass on one from either side.
#ifdef TN_ISA_neon
INLINE vec vec_smaller_number(vec x, vec bound) { return vec_select(x < bound, x, bound); }
INLINE vec vec_larger_number(vec x, vec bound) { return vec_select(x > bound, x, bound); }
#else
INLINE vec vec_smaller_number(vec x, vec bound) { return vec_at_most(x, bound); }
INLINE vec vec_larger_number(vec x, vec bound) { return vec_at_least(x, bound); }
#endif

// `low` and `high` are whole numbers. NaN becomes `low`.
INLINE int32_t round_within(float x, float low, float high) {
  x = x > low ? x : low;
  x = x < high ? x : high;
  x += ROUNDER;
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

    INLINE void widen_range(vec x, vec *low, vec *high) {
  *low = vec_smaller_number(x, *low);
  *high = vec_larger_number(x, *high);
}

INLINE void quantize_evenly(size_t total, uint8_t *out, const void *const *inputs, int least,
                            int zero) {
  const float *x = inputs[0];
  float scale = *(const float *)inputs[1];
  vec low = vec_splat((float)(least - zero));
  FOR_VECTORS(at, count, total, {
    vec quotient = vec_load_some(x + at, count) / scale;
    quotient = vec_at_most(low + UINT8_MAX, vec_larger_number(quotient, low));
    vec_store_bytes(out + at, (vec_bits)(quotient + ROUNDER) + (uint32_t)zero, count);
  });
}

static void quantize_evenly_uint8(size_t count, void *out, const void *const *inputs) {
  quantize_evenly(count, out, inputs, 0, *(const uint8_t *)inputs[2]);
}

static void quantize_evenly_int8(size_t count, void *out, const void *const *inputs) {
  quantize_evenly(count, out, inputs, INT8_MIN, *(const int8_t *)inputs[2]);
}

static void find_range(size_t total, const float *x, float *low, float *high) {
  // Enough vectors to hide the latency of each minimum and maximum.
  enum { ABREAST = 4, STEP = ABREAST * LANES };
  vec lows[ABREAST] = {0};
  vec highs[ABREAST] = {0};
  for (; total >= STEP; total -= STEP, x += STEP) {
    UNROLL for (size_t i = 0; i < ABREAST; i++)
        widen_range(vec_load(x + i * LANES), &lows[i], &highs[i]);
  }
  FOR_VECTORS(at, count, total, { widen_range(vec_load_some(x + at, count), lows, highs); });
  UNROLL for (size_t i = 1; i < ABREAST; i++) {
    widen_range(lows[i], lows, highs);
    widen_range(highs[i], lows, highs);
  }
  *low = *high = 0;
  for (int i = 0; i < LANES; i++) {
    *low = TN_MIN(lows[0][i], *low);
    *high = TN_MAX(highs[0][i], *high);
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
        [TN_TYPED_QUANTIZE_EVENLY] =
            {[TN_UINT8] = quantize_evenly_uint8, [TN_INT8] = quantize_evenly_int8},
        [TN_TYPED_DEQUANTIZE] = {QUANTIZED(dequantize)},
    },
    TN_FOR_ISA(tn_cast_loops),
    find_range};
