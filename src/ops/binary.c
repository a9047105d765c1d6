// Arithmetic, comparison and logic on inputs that broadcast.
#include <math.h>

#include "ops/elementwise.h"

// Signed integers wrap as unsigned ones do, so they share those formulas.
#define ARITHMETIC(name, expression)              \
  TN_FORMULA(name##_real, real, real, expression) \
  TN_FORMULA(name##_integer, natural, natural, expression)
#define COMPARISON(name, expression)                       \
  TN_FORMULA(name##_real, real, natural, expression)       \
  TN_FORMULA(name##_integer, integer, natural, expression) \
  TN_FORMULA(name##_natural, natural, natural, expression)

ARITHMETIC(add, x + y)
ARITHMETIC(sub, x - y)
ARITHMETIC(mul, (x * y))
COMPARISON(equal, x == y)
COMPARISON(greater, x > y)
COMPARISON(greater_equal, x >= y)
COMPARISON(less, x < y)
COMPARISON(less_equal, x <= y)

// Integer division by zero gives 0, as in NumPy, where the processor would trap.
static int64_t divide(int64_t x, int64_t y) {
  if (y == -1) return (int64_t) - (uint64_t)x;
  return y ? x / y : 0;
}

// Mod's variant 0 takes the sign of the divisor, and 1 that of the dividend.
static int64_t integer_remainder(int64_t x, int64_t y, int variant) {
  int64_t rest = y == 0 || y == -1 ? 0 : x % y;
  return !variant && rest && (rest < 0) != (y < 0) ? rest + y : rest;
}

static double real_remainder(double x, double y, int variant) {
  double rest = fmod(x, y);
  if (variant) return rest;
  if (rest == 0) return copysign(0, y);
  return (rest < 0) != (y < 0) ? rest + y : rest;
}

static uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  uint64_t square = (uint64_t)base;
  for (uint64_t rest = (uint64_t)exponent; rest; rest >>= 1, square *= square)
    if (rest & 1) result *= square;
  return result;
}

TN_FORMULA(div_real, real, real, x / y)
TN_FORMULA(div_integer, integer, integer, divide(x, y))
TN_FORMULA(div_natural, natural, natural, y ? x / y : 0)
TN_FORMULA(mod_real, real, real, real_remainder(x, y, p->variant))
TN_FORMULA(mod_integer, integer, integer, integer_remainder(x, y, p->variant))
TN_FORMULA(mod_natural, natural, natural, y ? x % y : 0)
TN_FORMULA(pow_real, real, real, pow(x, y))
TN_FORMULA(pow_integer, integer, natural, integer_power(x, y))
TN_FORMULA(max_real, real, real, x > y || isnan(x) ? x : y)
TN_FORMULA(max_integer, integer, integer, TN_MAX(x, y))
TN_FORMULA(max_natural, natural, natural, TN_MAX(x, y))
TN_FORMULA(min_real, real, real, x < y || isnan(x) ? x : y)
TN_FORMULA(min_integer, integer, integer, TN_MIN(x, y))
TN_FORMULA(min_natural, natural, natural, TN_MIN(x, y))
TN_FORMULA(prelu_real, real, real, x < 0 ? x * y : x)
TN_FORMULA(prelu_integer, integer, natural, (uint64_t)x *(x < 0 ? (uint64_t)y : 1))
TN_FORMULA(prelu_natural, natural, natural, x)
TN_FORMULA(and_integer, natural, natural, (x & y))
TN_FORMULA(or_integer, natural, natural, x | y)
TN_FORMULA(xor_integer, natural, natural, x ^ y)

// Bits that a narrower type has no room for are dropped when the result is stored.
enum { SHIFT_LEFT, SHIFT_RIGHT };
TN_FORMULA(shift_natural, natural, natural, y > 63 ? 0 : p->variant == SHIFT_LEFT ? x << y : x >> y)
TN_FORMULA(shift_integer, natural, natural,
           p->variant == SHIFT_RIGHT ? (uint64_t)((int64_t)x >> TN_MIN(y, 63))
           : y > 63                  ? 0
                                     : x << y)

static tn_status decode_shift(const tn_decoder *decoder, void *params) {
  static const char *const directions[] = {"LEFT", "RIGHT", NULL};
  return tn_decode_choice(decoder, "direction", directions,
                          &((tn_formula_params *)params)->variant);
}

#define SYMBOLIC(name, function)                                         \
  static bool name(tn_symbols *symbols, const tn_dim *in, tn_dim *out) { \
    *out = function(symbols, in[0], in[1]);                              \
    return true;                                                         \
  }

SYMBOLIC(add_symbolic, tn_dim_add)
SYMBOLIC(sub_symbolic, tn_dim_sub)
SYMBOLIC(mul_symbolic, tn_dim_mul)
SYMBOLIC(max_symbolic, tn_dim_max)
SYMBOLIC(min_symbolic, tn_dim_min)

// Div rounds towards zero, where sizes round down.
static bool div_symbolic(tn_symbols *symbols, const tn_dim *in, tn_dim *out) {
  if (!in[1] || !tn_dim_is_nonnegative(symbols, in[1])) return false;
  tn_dim above = tn_dim_max(symbols, in[0], 0);
  tn_dim below = tn_dim_max(symbols, tn_dim_sub(symbols, 0, in[0]), 0);
  *out = tn_dim_sub(symbols, tn_dim_div(symbols, above, in[1]), tn_dim_div(symbols, below, in[1]));
  return true;
}

// Exporters compare sizes with -1, which a size never is.
static bool equal_symbolic(tn_symbols *symbols, const tn_dim *in, tn_dim *out) {
  tn_dim difference = tn_dim_sub(symbols, in[0], in[1]);
  *out = difference == 0;
  return tn_dim_is_constant(difference) ||
         tn_dim_is_nonnegative(symbols, tn_dim_sub(symbols, difference, 1)) ||
         tn_dim_is_nonnegative(symbols, tn_dim_sub(symbols, -1, difference));
}

static tn_status decode_axis(const tn_decoder *decoder, void *params) {
  tn_formula_params *formula = params;
  // PRelu's slopes were one per channel.
  formula->axis = tn_decode_int(decoder, "axis", 1);
  formula->has_axis =
      tn_node_is(decoder->node, "PRelu") ||
      (tn_node_attribute(decoder->node, "axis") && tn_decode_int(decoder, "broadcast", 0));
  return NULL;
}

// An old operator is today's, with sizes of 1 after input 1's own.
static tn_status call_aligned(const tn_call *call, bool runs) {
  const tn_formula_params *params = call->params;
  tn_operand second = *call->inputs[1];
  int rank = call->inputs[0]->rank;
  if (params->has_axis && second.rank && second.rank < rank) {
    int axis;
    TN_TRY(tn_normalize_axis(params->axis, rank, &axis));
    while (axis + second.rank < rank) second.dims[second.rank++] = 1;
  }
  tn_call aligned = *call;
  aligned.inputs = (const tn_operand *[]){call->inputs[0], &second};
  return runs ? tn_run_elementwise(&aligned) : tn_infer_elementwise(&aligned);
}

static tn_status infer_aligned(const tn_call *call) { return call_aligned(call, false); }
static tn_status run_aligned(const tn_call *call) { return call_aligned(call, true); }

static tn_status run_equal(const tn_call *call) {
  if (call->inputs[0]->type != TN_STRING) return tn_run_elementwise(call);
  const tn_operand *output = call->outputs[0];
  for (size_t i = 0; i < tn_operand_count(output); i++) {
    tn_bytes pair[2];
    for (size_t side = 0; side < 2; side++)
      pair[side] = ((const tn_bytes *)call->inputs[side]
                        ->data)[tn_broadcast_index(call->inputs[side], output, i)];
    ((bool *)output->data)[i] = tn_compare_strings(pair[0], pair[1]) == 0;
  }
  return NULL;
}

static tn_status decode_mod(const tn_decoder *decoder, void *params) {
  ((tn_formula_params *)params)->variant = tn_decode_int(decoder, "fmod", 0) != 0;
  return NULL;
}

static tn_status run_pow(const tn_call *call) {
  if (tn_dtype_classify(call->inputs[1]->type) != TN_CLASS_FLOAT) return tn_run_elementwise(call);
  tn_apply_formula(call, pow_real, TN_FLOAT64, call->inputs, 2, call->outputs[0]);
  return NULL;
}

// MXNet's exporter kept writing one slope per channel after opset 7 gave that another meaning.
static tn_status suggest_slope_shape(const tn_call *call, tn_status error) {
  const tn_operand *x = call->inputs[0];
  tn_operand slope = *call->inputs[1];
  if (slope.rank != 1 || x->rank < 3 || tn_dims_differ(slope.dims[0], x->dims[1])) return error;
  while (slope.rank < x->rank - 1) slope.dims[slope.rank++] = 1;
  tn_status advice = TN_INVALID("%s; for one slope per channel, reshape it to %s",
                                tn_status_message(error), TN_SHAPE(call, &slope));
  tn_status_free(error);
  return advice;
}

static tn_status infer_prelu(const tn_call *call) {
  tn_status error = tn_require_broadcasts_to(call, 1, call->inputs[0]);
  return error ? suggest_slope_shape(call, error) : tn_infer_same_shape(call);
}

static tn_status run_mean(const tn_call *call) {
  TN_TRY(tn_run_elementwise(call));
  double count = (double)call->input_count;
  const tn_operand *pair[] = {call->outputs[0], &(tn_operand){.type = TN_FLOAT64, .data = &count}};
  tn_apply_formula(call, div_real, TN_FLOAT64, pair, 2, call->outputs[0]);
  return NULL;
}

#define CLASSES(name) name##_real, name##_integer, name##_natural

#define BEFORE_OPSET_7(name, ...)                                                      \
  {                                                                                    \
    TN_OPERATOR(name, 1), .last_opset = 6, TN_DECODER(decode_axis, tn_formula_params), \
                          .infer = infer_aligned, .run = run_aligned,                  \
                          .detail = &(const tn_elementwise) {                          \
      __VA_ARGS__                                                                      \
    }                                                                                  \
  }

static const tn_operator operators[] = {
    BEFORE_OPSET_7("Add", add_real, add_integer),
    BEFORE_OPSET_7("And", NULL, and_integer),
    BEFORE_OPSET_7("Div", CLASSES(div)),
    BEFORE_OPSET_7("Equal", CLASSES(equal)),
    BEFORE_OPSET_7("Greater", CLASSES(greater)),
    BEFORE_OPSET_7("Less", CLASSES(less)),
    BEFORE_OPSET_7("Mul", mul_real, mul_integer),
    BEFORE_OPSET_7("Or", NULL, or_integer),
    BEFORE_OPSET_7("Pow", pow_real),
    BEFORE_OPSET_7("PRelu", CLASSES(prelu)),
    BEFORE_OPSET_7("Sub", sub_real, sub_integer),
    BEFORE_OPSET_7("Xor", NULL, xor_integer),
    {TN_ELEMENTWISE("Add", 7, add_real, add_integer, .symbolic = add_symbolic)},
    {TN_ELEMENTWISE("And", 7, NULL, and_integer)},
    {TN_ELEMENTWISE("BitShift", 11, NULL, shift_integer, shift_natural),
     TN_DECODER(decode_shift, tn_formula_params)},
    {TN_ELEMENTWISE("BitwiseAnd", 18, NULL, and_integer)},
    {TN_ELEMENTWISE("BitwiseOr", 18, NULL, or_integer)},
    {TN_ELEMENTWISE("BitwiseXor", 18, NULL, xor_integer)},
    {TN_ELEMENTWISE("Div", 7, CLASSES(div), div_symbolic)},
    {TN_OPERATOR("Equal", 7), .infer = tn_infer_elementwise, .run = run_equal,
     .detail = &(const tn_elementwise){CLASSES(equal), equal_symbolic}},
    {TN_ELEMENTWISE("Greater", 7, CLASSES(greater))},
    {TN_ELEMENTWISE("GreaterOrEqual", 12, CLASSES(greater_equal))},
    {TN_ELEMENTWISE("Less", 7, CLASSES(less))},
    {TN_ELEMENTWISE("LessOrEqual", 12, CLASSES(less_equal))},
    {TN_ELEMENTWISE("Max", 1, CLASSES(max), max_symbolic, .folds = true)},
    {TN_OPERATOR("Mean", 1), .infer = tn_infer_elementwise, .run = run_mean,
     .detail = &(const tn_elementwise){add_real, .folds = true}},
    {TN_ELEMENTWISE("Min", 1, CLASSES(min), min_symbolic, .folds = true)},
    {TN_ELEMENTWISE("Mod", 10, CLASSES(mod)), TN_DECODER(decode_mod, tn_formula_params)},
    {TN_ELEMENTWISE("Mul", 7, mul_real, mul_integer, .symbolic = mul_symbolic)},
    {TN_ELEMENTWISE("Or", 7, NULL, or_integer)},
    {TN_OPERATOR("Pow", 7), .infer = tn_infer_elementwise, .run = run_pow,
     .detail = &(const tn_elementwise){pow_real, pow_integer}},
    {TN_OPERATOR("PRelu", 7), .infer = infer_prelu, .run = tn_run_elementwise,
     .detail = &(const tn_elementwise){CLASSES(prelu)}},
    {TN_ELEMENTWISE("Sub", 7, sub_real, sub_integer, .symbolic = sub_symbolic)},
    {TN_ELEMENTWISE("Sum", 1, add_real, .folds = true)},
    {TN_ELEMENTWISE("Xor", 7, NULL, xor_integer)},
};
TN_FAMILY(tn_binary_family, operators);
