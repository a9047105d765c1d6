// Functions and activations of one input.
#include <math.h>

#include "ops/elementwise.h"
#include "ops/functions.h"

#define REAL(name, expression) TN_FORMULA(name, real, real, expression)

static double gelu(double x, int variant) {
  if (variant == TN_GELU_EXACT) return 0.5 * x * erfc(-x * M_SQRT1_2);
  return 0.5 * x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
}

REAL(abs_real, fabs(x))
REAL(acos_real, acos(x))
REAL(acosh_real, acosh(x))
REAL(asin_real, asin(x))
REAL(asinh_real, asinh(x))
REAL(atan_real, atan(x))
REAL(atanh_real, atanh(x))
REAL(ceil_real, ceil(x))
REAL(celu_real, x > 0 ? x : p->alpha * expm1(x / p->alpha))
REAL(clip_real, tn_clamp_real(x, y, z))
REAL(cos_real, cos(x))
REAL(cosh_real, cosh(x))
REAL(elu_real, x < 0 ? p->alpha * expm1(x) : x)
REAL(erf_real, erf(x))
REAL(exp_real, exp(x))
REAL(expm1_real, expm1(x))
REAL(floor_real, floor(x))
REAL(gelu_real, gelu(x, p->variant))
REAL(hard_sigmoid_real, tn_clamp_real((p->alpha * x) + p->beta, 0, 1))
REAL(hard_swish_real, tn_clamp_real(x / 6 + 0.5, 0, 1) * x)
REAL(leaky_relu_real, x < 0 ? p->alpha * x : x)
REAL(log_real, log(x))
REAL(log1p_real, log1p(x))
REAL(mish_real, tanh(tn_soft_plus(x)) * x)
REAL(neg_real, -x)
REAL(reciprocal_real, 1 / x)
REAL(relu_real, x < 0 ? 0 : x)
REAL(round_real, nearbyint(x))
REAL(selu_real, (x > 0 ? x : p->alpha * expm1(x)) * p->beta)
REAL(shrink_real, x<-p->alpha ? x + p->beta : x> p->alpha ? x - p->beta : 0)
REAL(sigmoid_real, tn_logistic(x))
REAL(sign_real, x > 0 ? 1 : x < 0 ? -1 : x)
REAL(sin_real, sin(x))
REAL(sinh_real, sinh(x))
REAL(softplus_real, tn_soft_plus(x))
REAL(softsign_real, x / (1 + fabs(x)))
REAL(sqrt_real, sqrt(x))
REAL(swish_real, tn_logistic(p->alpha *x) * x)
REAL(tan_real, tan(x))
REAL(tanh_real, tanh(x))
REAL(thresholded_relu_real, x > p->alpha ? x : 0)

TN_FORMULA(is_nan_real, real, natural, isnan(x) != 0)
TN_FORMULA(is_inf_real, real, natural, isinf(x) && (x > 0 ? p->beta : p->alpha) != 0)

TN_FORMULA(abs_integer, integer, natural, x < 0 ? -(uint64_t)x : (uint64_t)x)
TN_FORMULA(same_natural, natural, natural, x)
TN_FORMULA(neg_integer, natural, natural, -x)
TN_FORMULA(relu_integer, integer, integer, x < 0 ? 0 : x)
TN_FORMULA(sign_integer, integer, integer, (x > 0) - (x < 0))
TN_FORMULA(sign_natural, natural, natural, x > 0)
TN_FORMULA(not_natural, natural, natural, !x)
TN_FORMULA(invert_integer, natural, natural, ~x)
TN_FORMULA(clip_integer, integer, integer, TN_MIN(TN_MAX(x, y), z))
TN_FORMULA(clip_natural, natural, natural, TN_MIN(TN_MAX(x, y), z))

static bool neg_symbolic(tn_symbols *symbols, const tn_dim *in, tn_dim *out) {
  *out = tn_dim_sub(symbols, 0, in[0]);
  return true;
}

static void decode_pair(const tn_decoder *decoder, const char *alpha, const char *beta,
                        tn_formula_params *params) {
  params->alpha = tn_decode_float(decoder, alpha, 0);
  params->beta = tn_decode_float(decoder, beta, 0);
}

static tn_status decode_alpha_beta(const tn_decoder *decoder, void *params) {
  decode_pair(decoder, "alpha", "beta", params);
  return NULL;
}

static tn_status decode_selu(const tn_decoder *decoder, void *params) {
  decode_pair(decoder, "alpha", "gamma", params);
  return NULL;
}

static tn_status decode_shrink(const tn_decoder *decoder, void *params) {
  decode_pair(decoder, "lambd", "bias", params);
  return NULL;
}

static tn_status decode_is_inf(const tn_decoder *decoder, void *params) {
  *(tn_formula_params *)params =
      (tn_formula_params){(float)tn_decode_int(decoder, "detect_negative", 1),
                          (float)tn_decode_int(decoder, "detect_positive", 1)};
  return NULL;
}

static tn_status decode_gelu(const tn_decoder *decoder, void *params) {
  static const char *const variants[] = {"none", "tanh", NULL};
  return tn_decode_choice(decoder, "approximate", variants,
                          &((tn_formula_params *)params)->variant);
}

static tn_status decode_clip(const tn_decoder *decoder, void *params) {
  *(tn_formula_params *)params = (tn_formula_params){tn_decode_float(decoder, "min", -INFINITY),
                                                     tn_decode_float(decoder, "max", INFINITY)};
  return NULL;
}

static tn_status infer_clip(const tn_call *call) {
  TN_TRY(tn_require_scalar(call, 1));
  TN_TRY(tn_require_scalar(call, 2));
  return tn_infer_same_shape(call);
}

static tn_status run_clip(const tn_call *call) {
  const tn_formula_params *params = call->params;
  // Infinite bounds become the ends of int64_t or uint64_t.
  double limits[] = {params->alpha, params->beta};
  if (tn_dtype_classify(call->inputs[0]->type) == TN_CLASS_UNSIGNED) limits[0] = 0;
  tn_operand bounds[2];
  for (size_t i = 0; i < 2; i++) {
    const tn_operand *given = tn_input(call, 1 + i);
    bounds[i] = given ? (tn_operand){.type = given->type, .data = given->data}
                      : (tn_operand){.type = TN_FLOAT64, .data = &limits[i]};
  }
  tn_call bounded = *call;
  bounded.inputs = (const tn_operand *[]){call->inputs[0], &bounds[0], &bounds[1]};
  bounded.input_count = 3;
  return tn_run_elementwise(&bounded);
}

#define WITH(decoder) TN_DECODER(decoder, tn_formula_params)

static const tn_operator operators[] = {
    {TN_ELEMENTWISE("Abs", 1, abs_real, abs_integer, same_natural)},
    {TN_ELEMENTWISE("Acos", 7, acos_real)},
    {TN_ELEMENTWISE("Acosh", 9, acosh_real)},
    {TN_ELEMENTWISE("Asin", 7, asin_real)},
    {TN_ELEMENTWISE("Asinh", 9, asinh_real)},
    {TN_ELEMENTWISE("Atan", 7, atan_real)},
    {TN_ELEMENTWISE("Atanh", 9, atanh_real)},
    {TN_ELEMENTWISE("BitwiseNot", 18, NULL, invert_integer)},
    {TN_ELEMENTWISE("Ceil", 1, ceil_real)},
    {TN_ELEMENTWISE("Celu", 12, celu_real), WITH(decode_alpha_beta)},
    {TN_OPERATOR("Clip", 1), WITH(decode_clip), .infer = infer_clip, .run = run_clip,
     .detail = &(const tn_elementwise){clip_real, clip_integer, clip_natural}},
    {TN_ELEMENTWISE("Cos", 7, cos_real)},
    {TN_ELEMENTWISE("Cosh", 9, cosh_real)},
    {TN_ELEMENTWISE("Elu", 1, elu_real), WITH(decode_alpha_beta)},
    {TN_ELEMENTWISE("Erf", 9, erf_real)},
    {TN_ELEMENTWISE("Exp", 1, exp_real)},
    {TN_ELEMENTWISE("Expm1", 29, expm1_real)},
    {TN_ELEMENTWISE("Floor", 1, floor_real)},
    {TN_ELEMENTWISE("Gelu", 20, gelu_real), WITH(decode_gelu)},
    {TN_ELEMENTWISE("HardSigmoid", 1, hard_sigmoid_real), WITH(decode_alpha_beta)},
    {TN_ELEMENTWISE("HardSwish", 14, hard_swish_real)},
    {TN_ELEMENTWISE("IsInf", 10, is_inf_real), WITH(decode_is_inf)},
    {TN_ELEMENTWISE("IsNaN", 9, is_nan_real)},
    {TN_ELEMENTWISE("LeakyRelu", 1, leaky_relu_real), WITH(decode_alpha_beta)},
    {TN_ELEMENTWISE("Log", 1, log_real)},
    {TN_ELEMENTWISE("Log1p", 29, log1p_real)},
    {TN_ELEMENTWISE("Mish", 18, mish_real)},
    {TN_ELEMENTWISE("Neg", 1, neg_real, neg_integer, .symbolic = neg_symbolic)},
    {TN_ELEMENTWISE("Not", 1, NULL, not_natural)},
    {TN_ELEMENTWISE("Reciprocal", 1, reciprocal_real)},
    {TN_ELEMENTWISE("Relu", 1, relu_real, relu_integer)},
    {TN_ELEMENTWISE("Round", 11, round_real)},
    {TN_ELEMENTWISE("Selu", 1, selu_real), WITH(decode_selu)},
    {TN_ELEMENTWISE("Shrink", 9, shrink_real), WITH(decode_shrink)},
    {TN_ELEMENTWISE("Sigmoid", 1, sigmoid_real)},
    {TN_ELEMENTWISE("Sign", 9, sign_real, sign_integer, sign_natural)},
    {TN_ELEMENTWISE("Sin", 7, sin_real)},
    {TN_ELEMENTWISE("Sinh", 9, sinh_real)},
    {TN_ELEMENTWISE("Softplus", 1, softplus_real)},
    {TN_ELEMENTWISE("Softsign", 1, softsign_real)},
    {TN_ELEMENTWISE("Sqrt", 1, sqrt_real)},
    {TN_ELEMENTWISE("Swish", 24, swish_real), WITH(decode_alpha_beta)},
    {TN_ELEMENTWISE("Tan", 7, tan_real)},
    {TN_ELEMENTWISE("Tanh", 1, tanh_real)},
    {TN_ELEMENTWISE("ThresholdedRelu", 1, thresholded_relu_real), WITH(decode_alpha_beta),
     .last_opset = 9,
     .signature = "(X: T) -> (Y: T) <alpha: float = 1> T = float16|float32|float64"},
    {TN_ELEMENTWISE("ThresholdedRelu", 10, thresholded_relu_real), WITH(decode_alpha_beta)},
};
TN_FAMILY(tn_unary_family, operators);
