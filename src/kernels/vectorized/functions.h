// Transcendental functions on vectors. NaN gives NaN. The polynomials are minimax fits, and
// tests/c/test_links.c holds each function to its error bound.
#ifndef TN_KERNELS_VECTORIZED_FUNCTIONS_H
#define TN_KERNELS_VECTORIZED_FUNCTIONS_H

#include "kernels/vectorized/vector.h"

// The coefficients start with the highest power.
INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
  vec sum = vec_splat(coefficients[0]);
  UNROLL for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(coefficients[i]));
  return sum;
}

// exp(x) = half_power * 2 * (1 + excess). Halving keeps the power finite where x is near overflow.
typedef struct split_exp {
  vec half_power, excess;
} split_exp;

// `x` is from EXP_LOWEST to EXP_HIGHEST.
#define EXP_LOWEST (-86.5F)
#define EXP_HIGHEST 89.0F
INLINE split_exp vec_split_exp(vec x) {
  // (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2; exp(r) - 1 is within 1.4e-8 of itself.
  static const float curve[] = {0.00138825225F, 0.008366514F, 0.0416672006F, 0.166665435F,
                                0.49999997F};
  // Adding 1.5 * 2^23 rounds to an integer n and leaves it, with the exponent's bias, in the low
  // bits.
  const vec rounder = vec_splat(0x1.8p23F + 126);
  vec biased = vec_fma(x, vec_splat((float)M_LOG2E), rounder);
  vec n = biased - rounder;
  // ln(2) in two parts, the first short enough that its product with n is exact.
  vec r = vec_fma(n, vec_splat(-0x1.62e4p-1F), x);
  r = vec_fma(n, vec_splat((float)(0x1.62e4p-1 - M_LN2)), r);
  return (split_exp){(vec)((vec_bits)biased << 23),
                     vec_fma(vec_polynomial(r, curve, TN_COUNT_OF(curve)), r * r, r)};
}

INLINE vec vec_exp_in_range(vec x) {
  split_exp parts = vec_split_exp(x);
  return parts.half_power * vec_fma(parts.excess, vec_splat(2), vec_splat(2));
}

// Results under 3e-38 are 0, which keeps slow subnormal numbers out of what follows.
INLINE vec vec_exp(vec x) {
  vec result = vec_exp_in_range(vec_clamp(x, EXP_LOWEST, EXP_HIGHEST));
  return vec_select(x < vec_splat(EXP_LOWEST), vec_splat(0), result);
}

// exp(x) - 1, accurate near 0, for |x| <= 80.
INLINE vec vec_expm1(vec x) {
  split_exp parts = vec_split_exp(x);
  vec power = parts.half_power + parts.half_power;
  return vec_fma(power, parts.excess, power - 1.0F);
}

// numerator / (1 + exp(-x)). Far below zero the divisor jumps to infinity, for the same reason.
INLINE vec vec_over_logistic(vec numerator, vec x) {
  vec divisor = vec_exp_in_range(vec_clamp(-x, EXP_LOWEST, EXP_HIGHEST)) + 1.0F;
  return numerator / vec_select(x < vec_splat(-80), vec_splat(INFINITY), divisor);
}

INLINE vec vec_tanh(vec x) {
  vec grown = vec_expm1(vec_clamp(x + x, -20, 20));
  return grown / (grown + 2.0F);
}

// Past this, erf rounds to 1.
#define ERF_LIMIT 4.0F
// log(erfc(t)) for t from 0 to ERF_LIMIT; erf(t) from it is within 3.6e-8 of itself.
INLINE vec vec_log_erfc(vec t) {
  static const float curve[] = {-4.07021034e-05F, 0.000380956772F, -0.00125161884F,
                                -0.000205898978F, 0.0193218514F,   -0.102814458F,
                                -0.636616468F,    -1.12837923F};
  return t * vec_polynomial(t, curve, TN_COUNT_OF(curve));
}

INLINE vec vec_erf(vec x) {
  return vec_with_sign_of(vec_expm1(vec_log_erfc(vec_at_most(vec_splat(ERF_LIMIT), vec_abs(x)))),
                          x);
}

// x * Phi(x) = max(x, 0) - |x| * erfc(|x| / sqrt(2)) / 2, which does not cancel below zero.
INLINE vec vec_gelu(vec x) {
  const float half_root = (float)M_SQRT1_2;
  vec t = vec_at_most(vec_splat(ERF_LIMIT), vec_abs(x) * half_root);
  vec tail = vec_exp_in_range(vec_log_erfc(t)) * t;
  // Past the limit the tail is 0, except that minus infinity times 0 is NaN by the definition too.
  tail = vec_select(t == vec_splat(ERF_LIMIT), vec_at_most(vec_splat(0), x) * 0.0F, tail);
  return vec_fma(tail, vec_splat(-half_root), vec_at_least(vec_splat(0), x));
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
INLINE vec vec_gelu_tanh(vec x) {
  const float scale = (float)(M_2_SQRTPI * M_SQRT2);
  return vec_over_logistic(x, x * vec_fma(x * x, vec_splat(scale * 0.044715F), vec_splat(scale)));
}

#endif
