// Scalar functions that several families share.
#ifndef TN_OPS_FUNCTIONS_H
#define TN_OPS_FUNCTIONS_H

#include <math.h>

// Written with comparisons because fmin and fmax drop NaNs.
static inline double tn_clamp_real(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

static inline double tn_logistic(double x) { return 1 / (1 + exp(-x)); }
static inline double tn_soft_plus(double x) { return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)); }

#endif
