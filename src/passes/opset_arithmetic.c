// Element-wise operators, and the windows of signal processing.
#include <float.h>

#include "passes/opset_rewrite.h"

static bool is_integral(tn_dtype type) {
  tn_dtype_class kind = tn_dtype_classify(type);
  return kind == TN_CLASS_SIGNED || kind == TN_CLASS_UNSIGNED;
}

// No float holds these exactly, so a cast cannot stand in for a version that lacks them.
static bool has_long_integers(const tn_rewrite *r) {
  tn_dtype type = tn_input_facts(r, 0)->type;
  return type == TN_INT64 || type == TN_UINT64;
}

static void clip_up(tn_rewrite *r) {
  if (tn_node_attribute(r->node, "min")) tn_spell(r, "x1 <- @min");
  if (tn_node_attribute(r->node, "max")) tn_spell(r, "x2 <- @max");
}

static void spell_clip(tn_rewrite *r) {
  tn_spell(r, "y = %s; y0 = %s", tn_has_input(r, 1) ? "Max(x0, x1)" : "x0",
           tn_has_input(r, 2) ? "Min(y, x2)" : "y");
}

static void clip_down(tn_rewrite *r) {
  // The attributes' defaults are float32's limits.
  bool fits = tn_input_facts(r, 0)->type != TN_FLOAT64;
  double bounds[] = {-FLT_MAX, FLT_MAX};
  for (size_t i = 0; i < 2; i++)
    if (tn_has_input(r, 1 + i)) fits &= tn_input_bounds(r, 1 + i, &(double){0}, &bounds[i]);
  if (fits && bounds[0] <= bounds[1])
    tn_spell(r, "@min <- x1; @max <- x2");
  else
    spell_clip(r);
}

static void integer_clip_down(tn_rewrite *r) {
  if (is_integral(tn_input_facts(r, 0)->type)) spell_clip(r);
}

static void extreme_down(tn_rewrite *r) {
  if (!is_integral(tn_input_facts(r, 0)->type) || tn_dtype_bits(tn_input_facts(r, 0)->type) < 32)
    return;
  // Runtimes have a Where for int64, through which the other types pass unharmed.
  tn_spell(r, "y = x0");
  for (size_t i = 1; i < r->node->inputs.count; i++)
    tn_spell(r, "y = like(Where(x%zu %s y, int64(x%zu), int64(y)), x0)", i,
             tn_node_is(r->node, "Max") ? ">" : "<", i);
  tn_spell(r, "y0 = y");
}

static void relu_down(tn_rewrite *r) {
  if (is_integral(tn_input_facts(r, 0)->type)) tn_spell(r, "y0 = Max(x0, 0)");
}

// Where two integers round to one float64, their difference is small enough to tell them apart.
static void order_down(tn_rewrite *r) {
  if (tn_input_facts(r, 0)->type != TN_INT64) return;
  tn_spell(r,
           "%s; gap = float32(float64(low) - float64(high));"
           "y0 = gap < 0 | !(gap > 0) & float32(low - high) < 0",
           tn_node_is(r->node, "Less") ? "low = x0; high = x1" : "low = x1; high = x0");
}

static void equal_down(tn_rewrite *r) {
  tn_dtype type = tn_input_facts(r, 0)->type;
  if (tn_dtype_classify(type) == TN_CLASS_FLOAT)
    tn_spell(r, "y0 = !(x0 < x1 | x0 > x1 | IsNaN(x0) | IsNaN(x1))");
  else if (has_long_integers(r))
    tn_spell(r, "x0 = int64(x0); x1 = int64(x1)");
}

static void power_down(tn_rewrite *r) {
  tn_dtype base = tn_input_facts(r, 0)->type;
  tn_dtype exponent = tn_input_facts(r, 1)->type;
  if (is_integral(base))
    tn_spell(r, "y0 = Self(float64(x0), float64(x1))");
  else if (base && is_integral(exponent))
    tn_spell(r, "base = wide(x0); y0 = Self(base, like(x1, base))");
}

// Where a remainder needs the divisor added, to take its sign.
#define SIGNS_DIFFER "rest < 0 & x1 > 0 | rest > 0 & x1 < 0"

static void real_modulo_down(tn_rewrite *r) {
  if (tn_need_int(r, "fmod") || is_integral(tn_need_type(r, 0))) return;
  tn_spell(r, "rest = Mod<fmod=1>(x0, x1); y0 = Where(" SIGNS_DIFFER ", rest + x1, rest)");
}

static void modulo_down(tn_rewrite *r) {
  if (!is_integral(tn_need_type(r, 0)))
    tn_refuse_node(r, "no older operator gives an exact remainder of floats");
  bool floors = !tn_need_int(r, "fmod") && tn_dtype_classify(tn_need_type(r, 0)) == TN_CLASS_SIGNED;
  tn_spell(r, "rest = x0 - x0 / x1 * x1; %s",
           floors ? "y0 = rest + like(" SIGNS_DIFFER ", x1) * x1" : "y0 = rest");
}

// A shift by the whole width or more was left undefined.
static void shift_down(tn_rewrite *r) {
  double least;
  double greatest;
  int bits = tn_dtype_bits(tn_need_type(r, 0));
  if (!tn_input_bounds(r, 1, &least, &greatest) || greatest >= bits)
    tn_spell(r, "keeps = like(float32(x1) < %d, x0); y0 = Self() * keeps", bits);
}

static void infinity_down(tn_rewrite *r) {
  tn_let_real(r, "largest", tn_need_type(r, 0) == TN_FLOAT64 ? DBL_MAX : FLT_MAX);
  tn_spell(r, "x = wide(x0); y0 = x > %s | x < %s",
           tn_need_int(r, "detect_positive") ? "largest" : "inf",
           tn_need_int(r, "detect_negative") ? "-largest" : "-inf");
}

static void gelu_down(tn_rewrite *r) {
  tn_spell(r, "x = wide(x0); y0 = x * (%s + 1) * 0.5",
           tn_need_choice(r, "approximate", "tanh")
               ? "Tanh((x + x * x * x * 0.044715) * 0.7978845608028654)"
               : "Erf(x / 1.4142135623730951)");
}

static void dropout_down(tn_rewrite *r) {
  double least;
  double greatest;
  if (tn_has_input(r, 2) && !(tn_input_bounds(r, 2, &least, &greatest) && greatest == 0) &&
      !(tn_input_bounds(r, 1, &least, &greatest) && greatest == 0))
    tn_refuse_node(r, "it may be in training mode, which older opsets leave to the runtime");
  if (tn_uses_output(r, 1))
    tn_spell(r, "y0 = x0; y1 = Expand(bool(1), Shape(x0))");
  else if (tn_constant_of(r, tn_node_input(r->node, 1)))
    tn_spell(r, "@ratio = float32(x1)");
  tn_spell(r, "x2 = _; x1 = _; @seed = _");
}

static void dropout_up(tn_rewrite *r) {
  if (tn_node_attribute(r->node, "ratio")) tn_spell(r, "x1 = float32(@ratio); @ratio = _");
}

// The mask had the data's type.
static void dropout_mask(tn_rewrite *r) {
  if (!tn_uses_output(r, 1))
    tn_set_output_count(r, 1);
  else
    tn_spell(r, "y0 = x0; y1 = Expand(%s, Shape(x0))",
             r->next_opset < 10 ? "bool(1)" : "like(1, x0)");
}

static void bernoulli_down(tn_rewrite *r) {
  tn_spell(r, "p = wide(x0); hits = RandomUniformLike<seed=@seed>(p) < p");
  if (tn_need_attribute(r, "dtype"))
    tn_spell(r, "y0 = Cast<to=@dtype>(hits)");
  else
    tn_spell(r, "y0 = like(hits, x0)");
}

static void spell_window(tn_rewrite *r, const char *formula) {
  tn_spell(r,
           "n = Reshape(float32(x0), []);"
           "angle = Range(0, n, 1) * (6.283185307179586 / (n - %d));"
           "y0 = Cast<to=@output_datatype>(%s)",
           !tn_need_int(r, "periodic"), formula);
}

static void blackman_down(tn_rewrite *r) {
  spell_window(r, "0.42 - Cos(angle) * 0.5 + Cos(angle * 2) * 0.08");
}

static void hann_down(tn_rewrite *r) { spell_window(r, "0.5 - Cos(angle) * 0.5"); }

static void name_old_coefficients(tn_rewrite *r) {
  tn_let_real(r, "alpha", 25.0F / 46);
  tn_let_real(r, "beta", 21.0F / 46);
}

static void hamming_down(tn_rewrite *r) {
  name_old_coefficients(r);
  if (r->after && (float)tn_need_real(r, "alpha") == 25.0F / 46 &&
      (float)tn_need_real(r, "beta") == 21.0F / 46)
    tn_spell(r, "@alpha = _; @beta = _");
  else
    spell_window(r, r->after ? "@alpha - Cos(angle) * @beta" : "alpha - Cos(angle) * beta");
}

static void fourier_down(tn_rewrite *r) {
  int64_t axes[TN_MAX_RANK] = {-2};
  if (tn_input_facts(r, 0)->rank < 0) {
    tn_spell(r, "@axis = %s; x2 = _", tn_has_input(r, 2) ? "x2" : "-2");
    return;
  }
  if (tn_has_input(r, 2)) tn_need_axes(r, 2, tn_need_rank(r, 0), axes);
  tn_spell(r, "@axis = %d; x2 = _", tn_need_axis(r, axes[0], tn_need_rank(r, 0)));
}

const tn_opset_rule tn_arithmetic_rules[] = {
    {"Greater Less", 9, .down = order_down},
    {"Acosh", 9, .down_formula = "x = wide(x0); y0 = Log(x + Sqrt(x - 1) * Sqrt(x + 1))"},
    {"Cosh", 9,
     .down_formula =
         "half = Exp(Abs(wide(x0)) * 0.5); y0 = half * 0.5 * half + 0.5 / (half * half)"},
    {"IsNaN", 9, .down_formula = "x = wide(x0); y0 = !(x < inf | x > -inf)"},
    {"Shrink", 9,
     .down_formula = "x = wide(x0); y0 = (x - Sign(x) * @bias) * like(Abs(x) > @lambd, x)"},
    {"Sign", 9, .down_formula = "x = wide(x0); y0 = like(x > 0, x) - like(x < 0, x)"},
    {"Sinh", 9,
     .down_formula = "x = Abs(wide(x0)); e = Expm1:29(x); y0 = Sign(wide(x0)) * (e + Where(x > 20, "
                     "1, e / (e + 1))) * 0.5"},
    {"Asinh", 9,
     .down_formula = "x = Abs(wide(x0)); y0 = Sign(wide(x0)) * Where(x > 100000000, Log(x) + "
                     "0.6931471805599453, Log1p:29(x + x * x / (Sqrt(x * x + 1) + 1)))"},
    {"Atanh", 9, .down_formula = "x = wide(x0); y0 = (Log1p:29(x) - Log1p:29(-x)) * 0.5"},
    {"Dropout", 10, dropout_mask, dropout_mask},
    {"IsInf", 10, .down = infinity_down},
    {"Mod", 10, .down = modulo_down},
    {"ThresholdedRelu", 10, .down_formula = "y0 = Where(x0 > @alpha, x0, 0)"},
    {"Clip", 11, clip_up, clip_down},
    {"Equal", 11, .down = equal_down},
    // The fraction of an infinity is NaN, which fails both comparisons.
    {"Round", 11,
     .down_formula =
         "x = wide(x0); low = Floor(x); part = x - low; is_odd = low > Floor(low * 0.5) * 2;"
         "y0 = low + like(part > 0.5 | is_odd & !(part < 0.5), x)"},
    {"Celu", 12,
     .down_formula = "y0 = Relu(x0) - Relu(-((Exp(-Relu(-x0) / @alpha) - 1) * @alpha))"},
    {"Clip", 12, .down = integer_clip_down},
    {"Dropout", 12, dropout_up, dropout_down},
    {"GreaterOrEqual", 12, .down_formula = "y0 = x0 > x1 | x0 == x1"},
    {"LessOrEqual", 12, .down_formula = "y0 = x0 < x1 | x0 == x1"},
    {"Max Min", 12, .down = extreme_down},
    {"Pow", 12, .down = power_down},
    {"HardSwish", 14, .down_formula = "y0 = x0 * HardSigmoid<alpha=0.16666666666666666>(x0)"},
    {"Relu", 14, .down = relu_down},
    {"Bernoulli", 15, .down = bernoulli_down},
    {"BlackmanWindow", 17, .down = blackman_down},
    {"HammingWindow", 17, .down = hamming_down},
    {"HannWindow", 17, .down = hann_down},
    {"Mish", 18, .down_formula = "x = wide(x0); y0 = x * Tanh(Softplus(x))"},
    {"BitwiseNot", 18, .down_formula = "y0 = like(-1, x0) - x0"},
    {"DFT", 20, NULL, fourier_down, "x2 = int64(@axis); @axis = _"},
    {"Gelu", 20, .down = gelu_down},
    {"Swish", 24, .down_formula = "x = wide(x0); y0 = x * Sigmoid(x * @alpha)"},
    {"BitShift", 28, .down = shift_down},
    {"Mod", 28, .down = real_modulo_down},
    {"SwiGLU", 28, .down_formula = "y0 = Swish<alpha=@alpha>(wide(x0)) * wide(x1)"},
    // Dividing by what the rounding left of x cancels that rounding, here and in Log1p.
    {"Expm1", 29,
     .down_formula = "x = wide(x0); u = Exp(x); v = u - 1;"
                     "y0 = Where(u == 1, x, Where(Abs(x) > 0.5, v, v * (x / Log(u))))"},
    {"GeGLU", 29, .down_formula = "y0 = Gelu<approximate=@approximate>(wide(x0)) * wide(x1)"},
    {"HammingWindow", 29, name_old_coefficients, hamming_down, "@alpha = alpha; @beta = beta"},
    {"Log1p", 29,
     .down_formula =
         "x = wide(x0); u = x + 1; y0 = Where(u == 1 | x == inf, x, Log(u) * (x / (u - 1)))"},
    {0},
};
