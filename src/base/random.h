// SplitMix64 (Steele, Lea and Flood, 2014), which gives the same numbers on every system.
#ifndef TN_BASE_RANDOM_H
#define TN_BASE_RANDOM_H

#include <stdint.h>

// The state after `count` more numbers. Threads can thus share out one stream.
static inline uint64_t tn_random_skip(uint64_t state, uint64_t count) {
  return state + count * 0x9E3779B97F4A7C15;
}

static inline uint64_t tn_random_bits(uint64_t *state) {
  uint64_t bits = *state = tn_random_skip(*state, 1);
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// A state that depends on `text` too.
static inline uint64_t tn_random_mix(uint64_t state, const char *text) {
  for (; *text; text++) state = tn_random_bits(&state) ^ (uint8_t)*text;
  return state;
}

// At least 0 and less than 1.
static inline double tn_random_fraction(uint64_t *state) {
  return (double)(tn_random_bits(state) >> 11) * 0x1p-53;
}

#endif
