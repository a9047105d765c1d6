// Comparing numbers, and picking the first few of many.
#ifndef TN_OPS_ORDERING_H
#define TN_OPS_ORDERING_H

#include <math.h>

#include "ops/helpers.h"

// Negative, zero or positive. NaN comes after every number and equals itself, as in NumPy's sort.
static inline int tn_compare_wide(tn_dtype wide, tn_wide a, tn_wide b) {
  if (wide == TN_INT64) return (a.integer > b.integer) - (a.integer < b.integer);
  if (wide != TN_FLOAT64) return (a.natural > b.natural) - (a.natural < b.natural);
  if (isunordered(a.real, b.real)) return !isnan(b.real) - !isnan(a.real);
  return (a.real > b.real) - (a.real < b.real);
}

// An element's place in an order: a larger key comes first, and of equal keys the lower position.
typedef struct tn_ranked {
  uint64_t key;
  size_t position;
} tn_ranked;

// A key that orders float32 as tn_compare_wide does.
static inline uint32_t tn_float_key(float value) {
  value += 0;  // The two zeros are equal.
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (bits ^ (-(bits >> 31) | 1U << 31)) | -(uint32_t)(isnan(value) != 0);
}

// Finds the first `count` of `length` numbers that lie `stride` apart, in order: the largest, or
// else the smallest. `count` is from 1 to `length`, and `best` has room for tn_selection_room.
void tn_select_best(tn_dtype type, const void *numbers, size_t stride, size_t length, bool largest,
                    size_t count, tn_ranked *best);
size_t tn_selection_room(size_t length, size_t count);

// Moves the first `count` of `total` items to the front, in order.
void tn_sort_front(tn_ranked *items, size_t total, size_t count);

#endif
