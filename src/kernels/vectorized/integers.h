// Small integers in the 32-bit lanes of a vector.
#ifndef TN_KERNELS_VECTORIZED_INTEGERS_H
#define TN_KERNELS_VECTORIZED_INTEGERS_H

#include "kernels/vectorized/vector.h"

typedef int32_t vec_ints __attribute__((vector_size(sizeof(vec))));

// A word holds four bytes for AVX-512 VNNI, and elsewhere two bytes widened to 16 bits, because
// the older instructions for bytes saturate.
#ifdef TN_ISA_avx512
typedef uint8_t word_part;
#else
typedef uint16_t word_part;
#endif
enum { WORD_DEPTH = sizeof(uint32_t) / sizeof(word_part), PART_BITS = 8 * sizeof(word_part) };

#if defined(TN_ISA_avx512) && !defined(TN_EMULATE_AVX512)

// Adds the products of the unsigned parts of `a` and the signed parts of `b`. It is spelled out so
// that the rest of the AVX-512 kernels cannot come to need VNNI.
INLINE vec vec_accumulate_words(vec sum, vec a, vec b) {
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}

// A part for each lane.
INLINE vec_bits vec_load_parts(const void *from) {
  return (vec_bits)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

// The low bytes of the first `count` lanes.
INLINE void vec_store_bytes(uint8_t *to, vec_bits x, size_t count) {
  __m128i bytes = _mm512_cvtepi32_epi8((__m512i)x);
  if (count == LANES)
    memcpy(to, &bytes, LANES);
  else
    _mm_mask_storeu_epi8(to, (uint16_t)((1U << count) - 1), bytes);
}

#elif defined(TN_ISA_avx2)

INLINE vec vec_accumulate_words(vec sum, vec a, vec b) {
  __m256i products = _mm256_madd_epi16((__m256i)a, (__m256i)b);
  __asm__("vpaddd %1, %0, %0" : "+x"(sum) : "x"(products));
  return sum;
}

INLINE vec_bits vec_load_parts(const void *from) {
  return (vec_bits)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

INLINE void vec_store_bytes(uint8_t *to, vec_bits x, size_t count) {
  __m256i halves = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi32(0x0C080400));
  __m128i bytes =
      _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
  memcpy(to, &bytes, count);
}

#else

INLINE vec vec_accumulate_words(vec sum, vec a, vec b) {
  vec_bits total = (vec_bits)sum;
  UNROLL for (int shift = 0; shift < 32; shift += PART_BITS) total +=
      ((vec_bits)a >> shift & 0xFFU) * (vec_bits)((vec_ints)((vec_bits)b << (24 - shift)) >> 24);
  return (vec)total;
}

INLINE vec_bits vec_load_parts(const void *from) {
  word_part __attribute__((vector_size(LANES * sizeof(word_part)))) parts;
  memcpy(&parts, from, sizeof parts);
  return __builtin_convertvector(parts, vec_bits);
}

INLINE void vec_store_bytes(uint8_t *to, vec_bits x, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = (uint8_t)x[i];
}

#endif

INLINE vec_bits vec_load_bits(const void *from) { return (vec_bits)vec_load(from); }
INLINE vec vec_from_ints(vec_bits x) { return __builtin_convertvector((vec_ints)x, vec); }

// Floats of this size are whole numbers, so a sum with it is rounded to one, in its last bits.
#define ROUNDER 0x1.8p23F

#endif
