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

// A heap of positions. Making one takes linear time and each pop logarithmic time, so the first few
// of many come cheaply.
typedef struct tn_heap {
  size_t *items;
  size_t count;
  // Negative if `a` comes first. On zero the lower position does.
  int (*compare)(const void *subject, size_t a, size_t b);
  const void *subject;
} tn_heap;

// Turns items in any order into a heap.
void tn_heap_arrange(tn_heap *heap);
// Removes the first of a heap that is not empty.
size_t tn_heap_pop(tn_heap *heap);

#endif
