// Conversions between the common types, as plain loops that the compiler vectorizes.
#include "kernels/typed.h"
#include "kernels/vectorized/vector.h"
#include "tensor/convert.h"
#include "tensor/half.h"

#define CAST(name, from, to, expression)                                          \
  static void name(size_t count, void *restrict out, const void *const *inputs) { \
    const from *source = inputs[0];                                               \
    for (size_t i = 0; i < count; i++) {                                          \
      from x = source[i];                                                         \
      ((to *)out)[i] = (to)(expression);                                          \
    }                                                                             \
  }

#if defined(TN_ISA_avx512) && !defined(TN_EMULATE_AVX512)
#define HALF_INSTRUCTION(name) _mm512_##name
typedef __m256i vec_halves;
#elif defined(TN_ISA_avx2)
#define HALF_INSTRUCTION(name) _mm256_##name
typedef __m128i vec_halves;
#endif

#ifdef HALF_INSTRUCTION

static void float_to_half(size_t total, void *restrict out, const void *const *inputs) {
  const float *source = inputs[0];
  FOR_VECTORS(at, count, total, {
    vec x = vec_load_some(source + at, count);
    // The instruction would keep the top of a NaN's payload.
    if (vec_any(vec_is_nan(x)))
      x = vec_blend(vec_is_nan(x), vec_with_sign_of(vec_splat(NAN), x), x);
    vec_halves halves = HALF_INSTRUCTION(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT);
    memcpy((uint16_t *)out + at, &halves, count * sizeof(uint16_t));
  });
}

static void half_to_float(size_t total, void *restrict out, const void *const *inputs) {
  const uint16_t *source = inputs[0];
  FOR_VECTORS(at, count, total, {
    vec_halves halves = {0};
    memcpy(&halves, source + at, count * sizeof(uint16_t));
    vec_store_some((float *)out + at, HALF_INSTRUCTION(cvtph_ps)(halves), count);
  });
}

#else

CAST(float_to_half, float, uint16_t, narrow_to_half(x))
CAST(half_to_float, uint16_t, float, widen_half(x))

#endif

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
CAST(float_to_brain, float, uint16_t, narrow_to_brain(x))
CAST(double_to_float, double, float, x)
CAST(brain_to_float, uint16_t, float, widen_brain(x))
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
