// float16 and bfloat16 to and from float32, in a form that compilers vectorize.
#ifndef TN_TENSOR_HALF_H
#define TN_TENSOR_HALF_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static inline float float_of(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

// By masks: behind a branch, the compiler would not vectorize arithmetic on floats.
static inline uint32_t choose(bool condition, uint32_t yes, uint32_t no) {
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

static inline float widen_half(uint16_t half) {
  int32_t magnitude = half & ~HALF_SIGN;
  uint32_t shifted = (uint32_t)magnitude << HALF_SHIFT;
  uint32_t normal = choose(magnitude < HALF_INFINITY, shifted + REBIAS, shifted | FLOAT_INFINITY);
  uint32_t subnormal = bits_of((float)magnitude * 0x1p-24F);
  return float_of(choose(magnitude < HALF_SMALLEST_NORMAL, subnormal, normal) |
                  (uint32_t)(half & HALF_SIGN) << 16);
}

// Rounds to nearest, ties to even. A mantissa that rounds up carries into the exponent.
static inline uint32_t drop_bits(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static inline uint32_t narrow_to_half(float x) {
  uint32_t magnitude = bits_of(x) & FLOAT_MAGNITUDE;
  uint32_t code = drop_bits(magnitude - REBIAS, HALF_SHIFT);
  code = choose(code < HALF_INFINITY, code, HALF_INFINITY);
  // Floats from 0.5 on lie as far apart as subnormal halves do.
  uint32_t subnormal = bits_of(float_of(magnitude) + 0.5F) - bits_of(0.5F);
  code = choose(magnitude < bits_of(0x1p-14F), subnormal, code);
  return choose(magnitude > FLOAT_INFINITY, HALF_NAN, code) | (bits_of(x) >> 16 & HALF_SIGN);
}

static inline uint32_t narrow_to_brain(float x) {
  uint32_t magnitude = bits_of(x) & FLOAT_MAGNITUDE;
  return choose(magnitude > FLOAT_INFINITY, BRAIN_NAN, drop_bits(magnitude, BRAIN_SHIFT)) |
         (bits_of(x) >> 16 & HALF_SIGN);
}

static inline float widen_brain(uint16_t brain) { return float_of((uint32_t)brain << BRAIN_SHIFT); }

#endif
