// Part of vector.h.
#include <immintrin.h>

typedef float vec __attribute__((vector_size(32)));
#define LANES 8
#define REGISTERS 16

INLINE vec vec_splat(float x) { return _mm256_set1_ps(x); }
INLINE vec vec_fma(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vec vec_sqrt(vec x) { return _mm256_sqrt_ps(x); }
// These instructions return their second operand if either is NaN.
INLINE vec vec_at_least(vec low, vec x) { return _mm256_max_ps(low, x); }
INLINE vec vec_at_most(vec high, vec x) { return _mm256_min_ps(high, x); }
#define vec_any(mask) (_mm256_movemask_ps((vec)(mask)) != 0)

INLINE float vec_sum(vec x) {
  __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

INLINE vec vec_load_part(const void *from, size_t count) {
  __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  return _mm256_maskload_ps(from, _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count), lanes));
}

// A masked store is microcoded on AMD's processors, and slower than these three branches.
INLINE void vec_store_part(float *to, vec x, size_t count) {
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if (count & 2) {
    _mm_storeu_si64(to, _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if (count & 1) *to = rest[0];
}
