// The thin layer between the kernels and an instruction set. The build compiles this folder once
// per set, with TN_ISA naming it.
//
// `vec` is a compiler vector of floats, so + - * / and comparisons work on it directly. Each set's
// header adds what operators cannot say:
//   LANES, REGISTERS
//   vec_splat, vec_fma(a, b, c) = a * b + c, vec_sqrt
//   vec_load_part, vec_store_part   the first 1 to LANES - 1 lanes; the others load as zero
//   vec_at_least(low, x), vec_at_most(high, x)   a NaN in x stays; one in the bound may not
//   vec_sum
//   vec_any(mask)   whether a comparison held in any lane
#ifndef TN_KERNELS_VECTORIZED_VECTOR_H
#define TN_KERNELS_VECTORIZED_VECTOR_H

#include <math.h>
#include <string.h>

#include "kernels/kernels.h"

// For functions whose arguments are constants at each call, so that their loops unroll.
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

#define TN_PASTE(name, isa) name##_##isa
#define TN_SUFFIXED(name, isa) TN_PASTE(name, isa)
// A name that differs between the sets, so that all can be linked together.
#define TN_FOR_ISA(name) TN_SUFFIXED(name, TN_ISA)

#if defined(TN_ISA_avx512)
#include "kernels/vectorized/vector_avx512.h"
#elif defined(TN_ISA_avx2)
#include "kernels/vectorized/vector_avx2.h"
#elif defined(TN_ISA_neon)
#include "kernels/vectorized/vector_neon.h"
#else
#include "kernels/vectorized/vector_plain.h"
#endif

typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(1), may_alias));

INLINE vec vec_load(const void *from) { return *(const unaligned_vec *)from; }
INLINE void vec_store(float *to, vec x) { *(unaligned_vec *)to = x; }

// sum + a * b, left in sum's register. Given the choice, GCC overwrites a factor instead, and then
// shuffles and spills the sums of a tile: a quarter of a GEMM's speed.
INLINE vec vec_accumulate(vec sum, vec a, vec b) {
#if defined(TN_ISA_avx2) || (defined(TN_ISA_avx512) && !defined(TN_EMULATE_AVX512))
  __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return vec_fma(a, b, sum);
#endif
}

// The float at `from` in every lane. On Zen 4 the instruction for floats takes a turn on an add
// unit, and the one for integers does not: a third of a paired product's speed.
INLINE vec vec_load_splat(const float *from) {
#if defined(TN_ISA_avx2) || (defined(TN_ISA_avx512) && !defined(TN_EMULATE_AVX512))
  vec x;
  __asm__("vpbroadcastd %1, %0" : "=v"(x) : "m"(*from));
  return x;
#else
  return vec_splat(*from);
#endif
}

// `count` is from 1 to LANES.
INLINE vec vec_load_some(const void *from, size_t count) {
  return count == LANES ? vec_load(from) : vec_load_part(from, count);
}

INLINE void vec_store_some(float *to, vec x, size_t count) {
  if (count == LANES)
    vec_store(to, x);
  else
    vec_store_part(to, x, count);
}

// `condition` is the result of a comparison.
#define vec_select(condition, yes, no) vec_blend((vec_bits)(condition), yes, no)
INLINE vec vec_blend(vec_bits mask, vec yes, vec no) {
  return (vec)((mask & (vec_bits)yes) | (~mask & (vec_bits)no));
}

// `x` with the lanes from `count` on replaced.
INLINE vec vec_pad(vec x, size_t count, float filler) {
  static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  if (count == LANES) return x;
  return vec_select(vec_load(lane_numbers) < vec_splat((float)count), x, vec_splat(filler));
}

INLINE vec vec_abs(vec x) { return (vec)((vec_bits)x & 0x7FFFFFFFU); }
INLINE vec vec_with_sign_of(vec magnitude, vec x) {
  return (vec)((vec_bits)vec_abs(magnitude) | ((vec_bits)x & 0x80000000U));
}

INLINE vec vec_clamp(vec x, float low, float high) {
  return vec_at_most(vec_splat(high), vec_at_least(vec_splat(low), x));
}

INLINE vec_bits vec_is_nan(vec x) {
  return (vec_bits)(x != x);  // NOLINT(misc-redundant-expression)
}

// All bits set is a NaN, so these pass on a NaN from either side.
INLINE vec vec_max(vec a, vec b) { return (vec)((vec_bits)vec_at_least(b, a) | vec_is_nan(b)); }
INLINE vec vec_min(vec a, vec b) { return (vec)((vec_bits)vec_at_most(b, a) | vec_is_nan(b)); }

// To the nearest integer, ties to even: a float of 2^23 or more has no fraction.
INLINE vec vec_round(vec x) {
  vec size = vec_abs(x);
  return vec_select(size < vec_splat(0x1p23F), vec_with_sign_of(size + 0x1p23F - 0x1p23F, x), x);
}

// The vector whose lane i is lane source(i, n) of `a` and `b` laid end to end.
#define FOUR_LANES(source, n, i) \
  source(i, n), source((i) + 1, n), source((i) + 2, n), source((i) + 3, n)
#define EIGHT_LANES(source, n, i) FOUR_LANES(source, n, i), FOUR_LANES(source, n, (i) + 4)
#if LANES == 4
#define ALL_LANES(source, n) FOUR_LANES(source, n, 0)
#elif LANES == 8
#define ALL_LANES(source, n) EIGHT_LANES(source, n, 0)
#else
#define ALL_LANES(source, n) EIGHT_LANES(source, n, 0), EIGHT_LANES(source, n, 8)
#endif
#define vec_shuffle(a, b, source, n) __builtin_shufflevector(a, b, ALL_LANES(source, n))

// Lane i is lane indices[i] of x.
INLINE vec vec_permute(vec x, vec_bits indices) {
#ifdef __clang__
  vec picked = x;
  for (int i = 0; i < LANES; i++) picked[i] = x[indices[i]];
  return picked;
#else
  return __builtin_shuffle(x, indices);
#endif
}

// Within each four lanes, those from `first` on of either vector in turn.
#define INTERLEAVED(i, first) (((i) & ~3) + (first) + (i) % 4 / 2 + (i) % 2 * LANES)
// The even or the odd blocks of `size` lanes, from either vector in turn.
#define EVEN_BLOCKS(i, size) ((i) & (size) ? LANES + (i) - (size) : (i))
#define ODD_BLOCKS(i, size) (EVEN_BLOCKS(i, size) + (size))

#define EXCHANGE_BLOCKS(rows, size)                                                    \
  UNROLL for (int i = 0; i < LANES; i++) if (!(i & (size))) {                          \
    vec even = vec_shuffle((rows)[i], (rows)[i + (size)], EVEN_BLOCKS, size);          \
    (rows)[i + (size)] = vec_shuffle((rows)[i], (rows)[i + (size)], ODD_BLOCKS, size); \
    (rows)[i] = even;                                                                  \
  }

// Transposes a square of LANES vectors in place.
INLINE void vec_transpose(vec rows[LANES]) {
  UNROLL for (int i = 0; i < LANES; i += 4) {
    vec pairs[4];
    UNROLL for (int j = 0; j < 4; j += 2) {
      pairs[j] = vec_shuffle(rows[i + j], rows[i + j + 1], INTERLEAVED, 0);
      pairs[j + 1] = vec_shuffle(rows[i + j], rows[i + j + 1], INTERLEAVED, 2);
    }
    UNROLL for (int j = 0; j < 2; j++) {
      rows[i + 2 * j] = vec_shuffle(pairs[j], pairs[j + 2], EVEN_BLOCKS, 2);
      rows[i + 2 * j + 1] = vec_shuffle(pairs[j], pairs[j + 2], ODD_BLOCKS, 2);
    }
  }
#if LANES > 4
  EXCHANGE_BLOCKS(rows, 4)
#endif
#if LANES > 8
  EXCHANGE_BLOCKS(rows, 8)
#endif
}

#define ADD_BLOCKS(rows, size)                                        \
  UNROLL for (int i = 0; i < LANES; i += 2 * (size))(rows)[i] =       \
      vec_shuffle((rows)[i], (rows)[i + (size)], EVEN_BLOCKS, size) + \
      vec_shuffle((rows)[i], (rows)[i + (size)], ODD_BLOCKS, size);

// Lane i is the sum of rows[i]. The rows are spoiled.
INLINE vec vec_sum_each(vec rows[LANES]) {
  ADD_BLOCKS(rows, 1)
  ADD_BLOCKS(rows, 2)
#if LANES > 4
  ADD_BLOCKS(rows, 4)
#endif
#if LANES > 8
  ADD_BLOCKS(rows, 8)
#endif
  return rows[0];
}

// Runs the statements for each vector of `total` floats, with its position and its number of lanes.
// They are compiled twice, so that whole vectors pay nothing for the tail.
#define FOR_VECTORS(position, count, total, ...)                 \
  do {                                                           \
    size_t position = 0;                                         \
    for (; (position) + LANES <= (total); (position) += LANES) { \
      const size_t count = LANES;                                \
      __VA_ARGS__                                                \
    }                                                            \
    if ((position) < (total)) {                                  \
      const size_t count = (total) % LANES;                      \
      __VA_ARGS__                                                \
    }                                                            \
  } while (0)

#endif
