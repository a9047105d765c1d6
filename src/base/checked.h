// Size arithmetic that reports overflow, and small integer helpers.
#ifndef TN_BASE_CHECKED_H
#define TN_BASE_CHECKED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TN_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define TN_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TN_MAX(a, b) ((a) > (b) ? (a) : (b))

// Saturate at SIZE_MAX, which no allocation accepts, so a chain of them needs one check.
static inline size_t tn_size_add(size_t a, size_t b) {
  size_t sum;
  return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t tn_size_mul(size_t a, size_t b) {
  size_t product;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t tn_divide_up(size_t a, size_t b) { return a / b + (a % b != 0); }

static inline size_t tn_round_up(size_t a, size_t multiple) {
  return tn_size_mul(tn_divide_up(a, multiple), multiple);
}

static inline int64_t tn_clamp(int64_t value, int64_t low, int64_t high) {
  return value < low ? low : TN_MIN(value, high);
}

// Where part `index` begins when `total` is cut into `parts` that differ by at most one.
static inline size_t tn_share_begin(size_t total, size_t parts, size_t index) {
  return total / parts * index + TN_MIN(index, total % parts);
}

#endif
