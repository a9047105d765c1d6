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

#endif
