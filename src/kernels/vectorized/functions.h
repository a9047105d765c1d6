// Transcendental functions on vectors. NaN gives NaN. The polynomials are minimax fits, and
// tests/c/test_links.c holds each function to its error bound.
#ifndef TN_KERNELS_VECTORIZED_FUNCTIONS_H
#define TN_KERNELS_VECTORIZED_FUNCTIONS_H

#include <float.h>

#include "kernels/vectorized/vector.h"

// The coefficients start with the highest power.
INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
  vec sum = vec_splat(coefficients[0]);
  UNROLL for (int i = 1; i < count; i++) sum = vec_fma(sum, x, vec_splat(coefficients[i]));
  return sum;
}

// A number as n + rest, for an integer n.
typedef struct split_exponent {
  vec power;  // 2^n, which is 0 for n = -127 and infinite for n = 128.
  vec rest;
} split_exponent;

// Adding 1.5 * 2^23 rounds to an integer and leaves it, with the exponent's bias, in the low bits.
#define EXPONENT_ROUNDER (0x1.8p23F + 127)

// `x` is from -127 to 128, and the rest from -0.5 to 0.5.
INLINE split_exponent vec_split_binary(vec x) {
  vec biased = x + EXPONENT_ROUNDER;
  return (split_exponent){(vec)((vec_bits)biased << 23), x - (biased - EXPONENT_ROUNDER)};
}

// 2^x for |x| <= 0.5, within 9.1e-8 of itself.
INLINE vec vec_exp2_near_zero(vec x) {
  static const float curve[] = {0.00132647273F, 0.00967151299F, 0.0555073358F,
                                0.240222424F,   0.693147004F,   1};
  return vec_polynomial(x, curve, TN_COUNT_OF(curve));
}

// exp(x) = 2 * power * exp(rest), with |rest| <= ln(2) / 2. Halving keeps the power finite where x
// is near overflow, and makes it 0 at EXP_LOWEST.
#define EXP_LOWEST (-87.3F)
#define EXP_HIGHEST 89.0F
INLINE split_exponent vec_split_exp(vec x) {
  const vec rounder = vec_splat(EXPONENT_ROUNDER - 1);
  vec biased = vec_fma(x, vec_splat((float)M_LOG2E), rounder);
  vec n = biased - rounder;
  // ln(2) in two parts, the first short enough that its product with n is exact.
  vec rest = vec_fma(n, vec_splat(-0x1.62e4p-1F), x);
  return (split_exponent){(vec)((vec_bits)biased << 23),
                          vec_fma(n, vec_splat((float)(0x1.62e4p-1 - M_LN2)), rest)};
}

// `x` is from EXP_LOWEST to EXP_HIGHEST. Results under 1.7e-38 are 0, which keeps slow subnormal
// numbers out of what follows.
INLINE vec vec_exp_in_range(vec x) {
  // 2 * exp(r), within 9.1e-8 of itself.
  static const float curve[] = {0.0165806301F, 0.0837958604F, 0.333352715F,
                                0.999983013F,  1.9999994F,    2};
  split_exponent parts = vec_split_exp(x);
  return parts.power * vec_polynomial(parts.rest, curve, TN_COUNT_OF(curve));
}

INLINE vec vec_exp(vec x) { return vec_exp_in_range(vec_clamp(x, EXP_LOWEST, EXP_HIGHEST)); }

// For x <= 0, as in a softmax.
INLINE vec vec_exp_below_zero(vec x) {
  return vec_exp_in_range(vec_at_least(vec_splat(EXP_LOWEST), x));
}

// exp(x) - 1, accurate near 0, for |x| <= 80.
INLINE vec vec_expm1(vec x) {
  // (exp(r) - 1 - r) / r^2; exp(r) - 1 is within 1.4e-8 of itself.
  static const float curve[] = {0.00138825225F, 0.008366514F, 0.0416672006F, 0.166665435F,
                                0.49999997F};
  split_exponent parts = vec_split_exp(x);
  vec r = parts.rest;
  vec power = parts.power + parts.power;
  return vec_fma(power, vec_fma(vec_polynomial(r, curve, TN_COUNT_OF(curve)), r * r, r),
                 power - 1.0F);
}

// numerator / (1 + exp(-x)). Far below zero the divisor jumps to infinity, past subnormal results.
INLINE vec vec_over_logistic(vec numerator, vec x) {
  vec divisor = vec_exp_below_zero(-x) + 1.0F;
  return numerator / vec_select(x < vec_splat(-80), vec_splat(INFINITY), divisor);
}

// 1 + 2^x, which is infinite from x = 128 on.
INLINE vec vec_one_plus_exp2(vec x) {
  x = vec_clamp(x, -126, 128);
#ifdef TN_ISA_avx512
  // A table of 2^(i / 32) fits two registers, and leaves a parabola within 5.3e-8 of the rest.
  static const float powers[] = {
      1,           1.0218972F,  1.04427373F, 1.06714046F, 1.09050775F, 1.1143868F,  1.13878858F,
      1.1637249F,  1.18920708F, 1.21524739F, 1.24185777F, 1.26905096F, 1.29683959F, 1.32523668F,
      1.35425556F, 1.38390994F, 1.41421354F, 1.44518077F, 1.47682619F, 1.50916445F, 1.54221082F,
      1.5759809F,  1.61049032F, 1.64575553F, 1.68179286F, 1.71861935F, 1.75625217F, 1.79470909F,
      1.8340081F,  1.87416768F, 1.91520655F, 1.95714414F};
  static const float curve[] = {0.240228862F, 0.693157315F, 1};
  vec biased = x + 0x1.8p18F;
  vec coarse = biased - 0x1.8p18F;
  vec power = _mm512_scalef_ps(
      _mm512_permutex2var_ps(vec_load(powers), (__m512i)biased, vec_load(powers + LANES)), coarse);
  return vec_fma(power, vec_polynomial(x - coarse, curve, TN_COUNT_OF(curve)), vec_splat(1));
#else
  split_exponent parts = vec_split_binary(x);
  return vec_fma(parts.power, vec_exp2_near_zero(parts.rest), vec_splat(1));
#endif
}

// numerator / (1 + 2^x). Cheaper than vec_over_logistic, but the rounding of x itself shows in
// results that are tiny beside the numerator.
INLINE vec vec_over_binary_logistic(vec numerator, vec x) {
  return numerator / vec_one_plus_exp2(x);
}

INLINE vec vec_swish(vec x, float alpha) {
  return vec_over_binary_logistic(x, x * (float)(-M_LOG2E * alpha));
}

// 2^r = (even + r) / (even - r) for even = r * coth(r * ln(2) / 2). That division merges with the
// one in (exp(2x) - 1) / (exp(2x) + 1), and nothing cancels near zero.
INLINE vec vec_tanh(vec x) {
  static const float curve[] = {-0.000921117782F, 0.115524158F, 2.88539004F};
  split_exponent parts = vec_split_binary(vec_clamp(x * (float)(2 * M_LOG2E), -30, 30));
  vec r = parts.rest;
  vec even = vec_polynomial(r * r, curve, TN_COUNT_OF(curve));
  vec less = parts.power - 1.0F;
  vec more = parts.power + 1.0F;
  return vec_fma(less, even, more * r) / vec_fma(more, even, less * r);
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

// x * Phi(x) is |x| * (1 - tail) above zero and |x| * (0 - tail) below, for tail = Phi(-|x|).
// Nothing cancels, and minus infinity gives NaN as it does by the definition.
INLINE vec vec_gelu(vec x) {
  // log2(Phi(-t)); max(t, 1) * Phi(-t) from it is within 1.8e-8. A fit's error does not average out
  // in
  // the next layer's sums, so it must be well under that of rounding. At the limit it reaches -127.
  static const float curve[] = {-2.33494598e-06F, 3.37377787e-05F, -0.000161293647F,
                                -0.000191703992F, 0.00712686591F,  -0.0525336154F,
                                -0.459198296F,    -1.151106F,      -1};
  const float limit = 10.1796875F;
  vec size = vec_abs(x);
  split_exponent tail = vec_split_binary(
      vec_polynomial(vec_at_most(vec_splat(limit), size), curve, TN_COUNT_OF(curve)));
  vec step = vec_select(x > vec_splat(0), vec_splat(1), vec_splat(0));
  return size * vec_fma(-tail.power, vec_exp2_near_zero(tail.rest), step);
}

// (1 + tanh(u)) / 2 is the logistic function of 2u.
INLINE vec vec_gelu_tanh(vec x) {
  const double scale = -M_2_SQRTPI * M_SQRT2 * M_LOG2E;
  return vec_over_binary_logistic(
      x, x * vec_fma(x * x, vec_splat((float)(scale * 0.044715)), vec_splat((float)scale)));
}

// log(1 + x) for x from -0.3 to 1, as 2 * atanh(s) with s = x / (2 + x).
INLINE vec vec_log1p_near_zero(vec x) {
  static const float curve[] = {0.280244589F, 0.279991418F, 0.400216997F, 0.666664124F};
  vec s = x / (x + 2.0F);
  vec square = s * s;
  return vec_fma(s, vec_fma(square, vec_polynomial(square, curve, TN_COUNT_OF(curve)), -x), x);
}

// A positive, normal number as 2^exponent * exp(rest), with |rest| <= ln(2) / 2.
typedef struct split_logarithm {
  vec exponent, rest;
} split_logarithm;

INLINE split_logarithm vec_split_log(vec x) {
  typedef int32_t integers __attribute__((vector_size(sizeof(vec))));
  vec_bits scale = ((vec_bits)x - (vec_bits)vec_splat((float)M_SQRT1_2)) & 0xFF800000U;
  return (split_logarithm){__builtin_convertvector((integers)scale >> 23, vec),
                           vec_log1p_near_zero((vec)((vec_bits)x - scale) - 1.0F)};
}

INLINE vec vec_log(vec x) {
  vec_bits is_tiny = (vec_bits)(x < vec_splat(FLT_MIN));
  split_logarithm parts = vec_split_log(x * vec_blend(is_tiny, vec_splat(0x1p23F), vec_splat(1)));
  vec exponent = parts.exponent - vec_blend(is_tiny, vec_splat(23), vec_splat(0));
  vec result = vec_fma(exponent, vec_splat((float)M_LN2), parts.rest);
  result = vec_select(x == vec_splat(0), vec_splat(-INFINITY), result);
  result = vec_select(x < vec_splat(INFINITY), result, x);
  return (vec)((vec_bits)result | (vec_bits)(x < vec_splat(0)));
}

INLINE vec vec_softplus(vec x) {
  return vec_at_least(vec_splat(0), x) + vec_log1p_near_zero(vec_exp_below_zero(-vec_abs(x)));
}

// tanh(log(1 + e)) = e * (e + 2) / (e * (e + 2) + 2)
INLINE vec vec_mish(vec x) {
  vec e = vec_exp_in_range(vec_clamp(x, EXP_LOWEST, 20));
  vec grown = e * (e + 2.0F);
  return x * (grown / (grown + 2.0F));
}

// x^y. The error grows with y, so lanes with a large y go to libm, with the special cases.
INLINE vec vec_pow(vec x, vec y) {
  split_logarithm base = vec_split_log(x);
  // The product with y's first 12 bits is exact.
  vec head = (vec)((vec_bits)y & 0xFFFFF000U);
  vec large = head * base.exponent;
  vec small = vec_fma(y * (float)M_LOG2E, base.rest, (y - head) * base.exponent);
  vec total = large + small;
  vec whole = total + EXPONENT_ROUNDER - EXPONENT_ROUNDER;
  vec result = vec_split_binary(total).power * vec_exp2_near_zero(large - whole + small);
  vec_bits is_usual = (vec_bits)((x >= vec_splat(FLT_MIN)) & (x < vec_splat(INFINITY)) &
                                 (vec_abs(y) <= vec_splat(4)) & (vec_abs(total) < vec_splat(125)));
  // Rectified data is full of zeros, and so are the lanes past a tail.
  vec_bits is_zero = (vec_bits)(((vec_bits)x == 0) & (y > vec_splat(0)));
  result = vec_blend(is_zero, x, result);
  is_usual |= is_zero;
  if (vec_any(~is_usual))
    for (int i = 0; i < LANES; i++)
      if (!is_usual[i]) result[i] = powf(x[i], y[i]);
  return result;
}

// With x = (n + shift) * pi + r for an integer n, both are sin(r) with a sign from n.
INLINE vec vec_sine(vec x, const bool is_cosine) {
  static const float curve[] = {2.60402385e-06F, -0.00019808847F, 0.00833305623F, -0.166666597F};
  // Up to the limit, the products of all but the last part are exact.
  static const float pi[] = {0x1.92p1F, 0x1.fb4p-11F, 0x1.444p-23F, 0x1.68c234p-38F};
  const float limit = 12000;
  const float shift = is_cosine ? -0.5F : 0;
  vec biased = vec_fma(x, vec_splat((float)M_1_PI), vec_splat(-shift)) + 0x1.8p23F;
  vec turns = biased - 0x1.8p23F + shift;
  vec r = x;
  UNROLL for (size_t i = 0; i < TN_COUNT_OF(pi); i++) r = vec_fma(turns, vec_splat(-pi[i]), r);
  vec square = r * r;
  vec result = vec_fma(vec_polynomial(square, curve, TN_COUNT_OF(curve)) * square, r, r);
  result = (vec)((vec_bits)result ^ (vec_bits)biased << 31);
  if (vec_any(vec_abs(x) > vec_splat(limit)))
    for (int i = 0; i < LANES; i++)
      if (fabsf(x[i]) > limit) result[i] = is_cosine ? cosf(x[i]) : sinf(x[i]);
  return result;
}

#endif
