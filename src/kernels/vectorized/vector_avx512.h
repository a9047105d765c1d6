// Part of vector.h.
#ifndef TN_EMULATE_AVX512
#include <immintrin.h>
#endif

typedef float vec __attribute__((vector_size(64)));
#define LANES 16
#define REGISTERS 32

INLINE vec vec_splat(float x) { return _mm512_set1_ps(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec x) { return _mm512_sqrt_ps(x); }
// These instructions return their second operand if either is NaN.
INLINE vec vec_at_least(vec low, vec x) { return _mm512_max_ps(low, x); }
INLINE vec vec_at_most(vec high, vec x) { return _mm512_min_ps(high, x); }
INLINE float vec_sum(vec x) { return _mm512_reduce_add_ps(x); }
#define vec_any(mask) (_mm512_test_epi32_mask((__m512i)(mask), _mm512_set1_epi32(1)) != 0)

INLINE vec vec_load_part(const void *from, size_t count) {
  return _mm512_maskz_loadu_ps((uint16_t)((1U << count) - 1), from);
}

INLINE void vec_store_part(float *to, vec x, size_t count) {
  _mm512_mask_storeu_ps(to, (uint16_t)((1U << count) - 1), x);
}
