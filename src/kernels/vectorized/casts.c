// Conversions between the common types, as plain loops that the compiler vectorizes.
#include "kernels/typed.h"
#include "kernels/vectorized/vector.h"
#include "tensor/convert.h"

#define CAST(name, from, to, expression)                                          \
  static void name(size_t count, void *restrict out, const void *const *inputs) { \
    const from *source = inputs[0];                                               \
    for (size_t i = 0; i < count; i++) {                                          \
      from x = source[i];                                                         \
      ((to *)out)[i] = (to)(expression);                                          \
    }                                                                             \
  }

INLINE uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

INLINE float float_of(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

// By masks: behind a branch, the compiler would not vectorize arithmetic on floats.
INLINE uint32_t choose(bool condition, uint32_t yes, uint32_t no) {
  return no ^ ((yes ^ no) & -(uint32_t)condition);
}

enum {
  FLOAT_MAGNITUDE = 0x7FFFFFFF,
  FLOAT_INFINITY = 0x7F800000,
  HALF_SIGN = 0x8000,
  HALF_INFINITY = 0x7C00,
  HALF_NAN = 0x7E00,
  HALF_SMALLEST_NORMAL = 0x400,
  HALF_SHIFT = 13,            // How many more bits of mantissa a float has.
  REBIAS = (127 - 15) << 23,  // The difference of the exponents' biases.
  BRAIN_SHIFT = 16,
  BRAIN_NAN = 0x7FC0,
};

INLINE float widen_half(uint16_t half) {
  int32_t magnitude = half & ~HALF_SIGN;
  uint32_t shifted = (uint32_t)magnitude << HALF_SHIFT;
  uint32_t normal = choose(magnitude < HALF_INFINITY, shifted + REBIAS, shifted | FLOAT_INFINITY);
  uint32_t subnormal = bits_of((float)magnitude * 0x1p-24F);
  return float_of(choose(magnitude < HALF_SMALLEST_NORMAL, subnormal, normal) |
                  (uint32_t)(half & HALF_SIGN) << 16);
}

// Rounds to nearest, ties to even. A mantissa that rounds up carries into the exponent.
INLINE uint32_t drop_bits(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

INLINE uint32_t narrow_to_half(float x) {
  uint32_t magnitude = bits_of(x) & FLOAT_MAGNITUDE;
  uint32_t code = drop_bits(magnitude - REBIAS, HALF_SHIFT);
  code = choose(code < HALF_INFINITY, code, HALF_INFINITY);
  // Floats from 0.5 on lie as far apart as subnormal halves do.
  uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
  code = choose(magnitude < bits_of(0x1p-14F), subnormal, code);
  return choose(magnitude > FLOAT_INFINITY, HALF_NAN, code) | (bits_of(x) >> 16 & HALF_SIGN);
}

INLINE uint32_t narrow_to_brain(float x) {
  uint32_t magnitude = bits_of(x) & FLOAT_MAGNITUDE;
  return choose(magnitude > FLOAT_INFINITY, BRAIN_NAN, drop_bits(magnitude, BRAIN_SHIFT)) |
         (bits_of(x) >> 16 & HALF_SIGN);
}

// C leaves the conversion of a float beyond int32_t undefined, so a run with one goes the long way.
#define TRUNCATION(name, to, type)                                                \
  static void name(size_t count, void *restrict out, const void *const *inputs) { \
    const float *source = inputs[0];                                              \
    int exceeds = 0;                                                              \
    for (size_t i = 0; i < count; i++)                                            \
      exceeds |= (bits_of(source[i]) & FLOAT_MAGNITUDE) >= bits_of(0x1p31F);      \
    if (exceeds)                                                                  \
      tn_convert(TN_FLOAT32, source, type, out, count);                           \
    else                                                                          \
      for (size_t i = 0; i < count; i++) ((to *)out)[i] = (to)(int32_t)source[i]; \
  }

TRUNCATION(float_to_byte, uint8_t, TN_UINT8)
TRUNCATION(float_to_int32, int32_t, TN_INT32)
TRUNCATION(float_to_int64, int64_t, TN_INT64)

CAST(float_to_bool, float, uint8_t, x != 0)
CAST(float_to_double, float, double, x)
CAST(float_to_half, float, uint16_t, narrow_to_half(x))
CAST(float_to_brain, float, uint16_t, narrow_to_brain(x))
CAST(double_to_float, double, float, x)
CAST(half_to_float, uint16_t, float, widen_half(x))
CAST(brain_to_float, uint16_t, float, float_of((uint32_t)x << BRAIN_SHIFT))
CAST(byte_to_bool, uint8_t, uint8_t, x != 0)
CAST(bool_to_int32, uint8_t, int32_t, x != 0)
CAST(bool_to_int64, uint8_t, int64_t, x != 0)
CAST(bool_to_float, uint8_t, float, x != 0)
CAST(uint8_to_int32, uint8_t, int32_t, x)
CAST(uint8_to_int64, uint8_t, int64_t, x)
CAST(uint8_to_float, uint8_t, float, x)
// NOLINTBEGIN(bugprone-signed-char-misuse,cert-str34-c)
CAST(int8_to_int32, int8_t, int32_t, x)
CAST(int8_to_float, int8_t, float, x)
// NOLINTEND(bugprone-signed-char-misuse,cert-str34-c)
CAST(int16_to_float, int16_t, float, x)
CAST(int32_to_bool, int32_t, uint8_t, x != 0)
CAST(int32_to_byte, int32_t, uint8_t, x)
CAST(int32_to_int64, int32_t, int64_t, x)
CAST(int32_to_float, int32_t, float, x)
CAST(int32_to_double, int32_t, double, x)
CAST(int64_to_bool, int64_t, uint8_t, x != 0)
CAST(int64_to_int32, int64_t, uint32_t, x)
CAST(int64_to_float, int64_t, float, x)
CAST(int64_to_double, int64_t, double, x)

const tn_typed_loop TN_FOR_ISA(tn_cast_loops)[TN_DTYPE_COUNT][TN_DTYPE_COUNT] = {
    [TN_FLOAT32] = {[TN_BOOL] = float_to_bool,
                    [TN_UINT8] = float_to_byte,
                    [TN_INT8] = float_to_byte,
                    [TN_INT32] = float_to_int32,
                    [TN_INT64] = float_to_int64,
                    [TN_FLOAT64] = float_to_double,
                    [TN_FLOAT16] = float_to_half,
                    [TN_BFLOAT16] = float_to_brain},
    [TN_FLOAT64] = {[TN_FLOAT32] = double_to_float},
    [TN_FLOAT16] = {[TN_FLOAT32] = half_to_float},
    [TN_BFLOAT16] = {[TN_FLOAT32] = brain_to_float},
    [TN_BOOL] = {[TN_UINT8] = byte_to_bool,
                 [TN_INT8] = byte_to_bool,
                 [TN_INT32] = bool_to_int32,
                 [TN_INT64] = bool_to_int64,
                 [TN_FLOAT32] = bool_to_float},
    [TN_UINT8] = {[TN_BOOL] = byte_to_bool,
                  [TN_INT32] = uint8_to_int32,
                  [TN_INT64] = uint8_to_int64,
                  [TN_FLOAT32] = uint8_to_float},
    [TN_INT8] =
        {[TN_BOOL] = byte_to_bool, [TN_INT32] = int8_to_int32, [TN_FLOAT32] = int8_to_float},
    [TN_INT16] = {[TN_FLOAT32] = int16_to_float},
    [TN_INT32] = {[TN_BOOL] = int32_to_bool,
                  [TN_UINT8] = int32_to_byte,
                  [TN_INT8] = int32_to_byte,
                  [TN_INT64] = int32_to_int64,
                  [TN_FLOAT32] = int32_to_float,
                  [TN_FLOAT64] = int32_to_double},
    [TN_INT64] = {[TN_BOOL] = int64_to_bool,
                  [TN_INT32] = int64_to_int32,
                  [TN_FLOAT32] = int64_to_float,
                  [TN_FLOAT64] = int64_to_double},
};
