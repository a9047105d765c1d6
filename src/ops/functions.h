// Scalar functions that several families share.
#ifndef TN_OPS_FUNCTIONS_H
#define TN_OPS_FUNCTIONS_H

#include <math.h>
#include <stddef.h>

// Written with comparisons because fmin and fmax drop NaNs.
static inline double tn_clamp_real(double x, double low, double high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

static inline double tn_logistic(double x) { return 1 / (1 + exp(-x)); }
static inline double tn_soft_plus(double x) { return x > 0 ? x + log1p(exp(-x)) : log1p(exp(x)); }

// A term of an Lp norm, and the norm of the terms' sum. The usual powers avoid pow.
static inline double tn_norm_term(double x, double power) {
  return power == 2 ? x * x : power == 1 ? fabs(x) : pow(fabs(x), power);
}

static inline double tn_norm_root(double sum, double power) {
  return power == 2 ? sqrt(sum) : power == 1 ? sum : pow(sum, 1 / power);
}

static inline double tn_norm(const double *values, size_t count, double power) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += tn_norm_term(values[i], power);
  return tn_norm_root(sum, power);
}

#endif
