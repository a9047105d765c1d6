// bfloat16 in vectors. A lane holds two numbers: the earlier in its low half.
#ifndef TN_KERNELS_VECTORIZED_BFLOAT16_H
#define TN_KERNELS_VECTORIZED_BFLOAT16_H

#include "kernels/vectorized/vector.h"

INLINE vec vec_earlier_half(vec pairs) { return (vec)((vec_bits)pairs << 16); }
INLINE vec vec_later_half(vec pairs) { return (vec)((vec_bits)pairs & 0xFFFF0000U); }

// To the nearest bfloat16, ties to even. A NaN stays one.
INLINE vec vec_round_to_bfloat16(vec x) {
  vec_bits bits = (vec_bits)x;
  return vec_later_half((vec)((bits + 0x7FFFU + (bits >> 16 & 1U)) | vec_is_nan(x)));
}

// These instructions are spelled out so that the rest of the AVX-512 kernels cannot come to need
// them. Emulation does the same in float32.
#if defined(TN_ISA_avx512) && !defined(TN_EMULATE_AVX512)

// Adds both of each lane's products.
INLINE vec vec_accumulate_pairs(vec sum, vec a, vec b) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// Stores LANES numbers.
INLINE void vec_store_bfloat16(uint16_t *to, vec x) {
  __m256 narrow;
  __asm__("vcvtneps2bf16 %1, %0" : "=x"(narrow) : "v"(x));
  memcpy(to, &narrow, sizeof narrow);
}

#else

INLINE vec vec_accumulate_pairs(vec sum, vec a, vec b) {
  sum = vec_fma(vec_later_half(a), vec_later_half(b), sum);
  return vec_fma(vec_earlier_half(a), vec_earlier_half(b), sum);
}

INLINE void vec_store_bfloat16(uint16_t *to, vec x) {
  vec_bits rounded = (vec_bits)vec_round_to_bfloat16(x);
  uint16_t narrow[LANES];
  for (int i = 0; i < LANES; i++) narrow[i] = (uint16_t)(rounded[i] >> 16);
  memcpy(to, narrow, sizeof narrow);
}

#endif
#endif
