// Convolutions and matrix products of quantized tensors. Each subtracts the zero points and runs
// Conv or MatMul in double precision, where sums of products of bytes are exact.
#include "ops/quantized_products.h"

#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/quantize.h"

enum { NONE = 255 };

static const tn_matmul_params plain_product = {.alpha = 1, .beta = 1};

// `inputs` has the two factors and the bias.
static tn_call inner_call(const tn_call *call, const tn_operand *const *inputs,
                          tn_operand *const *output) {
  tn_call inner = *call;
  if (!((const tn_product_form *)call->op->detail)->is_convolution) inner.params = &plain_product;
  inner.inputs = inputs;
  inner.input_count = 3;
  inner.outputs = output;
  return inner;
}

tn_operand tn_align_with_factor(const tn_call *call, int side, size_t index) {
  const tn_product_form *form = call->op->detail;
  int rank = call->inputs[form->factors[side]]->rank;
  tn_operand aligned = *call->inputs[index];
  // A vector runs along a convolution's filters, or along the left matrix's rows.
  int vector_rank = form->is_convolution ? rank : TN_MIN(rank, 2 - side);
  if (aligned.rank == 1)
    while (aligned.rank < vector_rank) aligned.dims[aligned.rank++] = 1;
  return aligned;
}

// It may vary along any axis that is not summed over, except that a convolution's input has one.
static tn_status check_parameter(const tn_call *call, int side, size_t index) {
  const tn_product_form *form = call->op->detail;
  if (!tn_input(call, index)) return NULL;
  if (form->is_convolution && !side) TN_TRY(tn_require_scalar(call, index));
  if (form->is_convolution) TN_TRY(tn_require_rank(call, index, 0, 1));
  const tn_operand *factor = call->inputs[form->factors[side]];
  tn_operand aligned = tn_align_with_factor(call, side, index);
  int summed = form->is_convolution ? 0 : TN_MIN(1 + side, factor->rank);
  for (int back = 1; back <= aligned.rank; back++) {
    tn_dim size = aligned.dims[aligned.rank - back];
    if (back > factor->rank ||
        (size != 1 && tn_dims_differ(size, back == summed ? 1 : factor->dims[factor->rank - back])))
      return TN_INVALID("its input %zu has the shape %s, which does not suit a factor of %s", index,
                        TN_SHAPE(call, call->inputs[index]), TN_SHAPE(call, factor));
  }
  return NULL;
}

static tn_status infer_product(const tn_call *call) {
  const tn_product_form *form = call->op->detail;
  const tn_operand *inputs[] = {call->inputs[form->factors[0]], call->inputs[form->factors[1]],
                                tn_input(call, TN_PRODUCT_BIAS)};
  tn_call inner = inner_call(call, inputs, call->outputs);
  TN_TRY((form->is_convolution ? tn_infer_conv : tn_infer_matmul)(&inner));
  for (int side = 0; side < 2; side++) {
    TN_TRY(check_parameter(call, side, form->zero_points[side]));
    TN_TRY(check_parameter(call, side, form->scales[side]));
  }
  TN_TRY(tn_require_scalar(call, TN_PRODUCT_SCALE));
  return tn_require_scalar(call, TN_PRODUCT_ZERO_POINT);
}

TN_FORMULA(subtract, real, real, x - y)
TN_FORMULA(rescale, real, real, (y * z) * x)

static tn_status new_reals(const tn_call *call, const tn_operand *shape, tn_operand *reals) {
  *reals = (tn_operand){TN_FLOAT64};
  tn_copy_shape(reals, shape);
  return tn_wide_output(call, reals, &reals->data);
}

static tn_status center(const tn_call *call, int side, tn_operand *centered) {
  const tn_product_form *form = call->op->detail;
  const tn_operand *factor = call->inputs[form->factors[side]];
  *centered = *factor;
  if (!tn_input(call, form->zero_points[side]) || !tn_operand_count(factor)) return NULL;
  tn_operand zero_point = tn_align_with_factor(call, side, form->zero_points[side]);
  TN_TRY(new_reals(call, factor, centered));
  tn_apply_formula(call, subtract, TN_FLOAT64, (const tn_operand *[]){factor, &zero_point}, 2,
                   centered);
  return NULL;
}

// One side's scale, shaped to broadcast to the product.
static tn_operand product_scale(const tn_call *call, int side) {
  const tn_product_form *form = call->op->detail;
  tn_operand scale = tn_align_with_factor(call, side, form->scales[side]);
  if (tn_operand_count(&scale) == 1) {
    scale.rank = 0;
  } else if (form->is_convolution) {
    scale.rank--;
  } else if (call->inputs[form->factors[!side]]->rank == 1 && scale.rank > 1) {
    // The product lacks the axis that a vector on the other side would have given it.
    tn_operand whole = scale;
    tn_drop_axes(&scale, &whole, 1U << (whole.rank - 1 - side), false);
  }
  return scale;
}

static tn_status requantize(const tn_call *call, const tn_operand *sums) {
  tn_operand scales[] = {product_scale(call, 0), product_scale(call, 1)};
  tn_apply_formula(call, rescale, TN_FLOAT64, (const tn_operand *[]){sums, scales, scales + 1}, 3,
                   sums);
  tn_call quantizing = *call;
  quantizing.params = &(tn_quantize_params){.precision = TN_FLOAT64, .saturate = true};
  quantizing.inputs = (const tn_operand *[]){sums, call->inputs[TN_PRODUCT_SCALE],
                                             call->inputs[TN_PRODUCT_ZERO_POINT]};
  quantizing.input_count = 3;
  return tn_run_quantize(&quantizing);
}

static tn_status run_product(const tn_call *call) {
  const tn_product_form *form = call->op->detail;
  tn_operand factors[2];
  tn_operand sums;
  for (int side = 0; side < 2; side++) TN_TRY(center(call, side, &factors[side]));
  TN_TRY(new_reals(call, call->outputs[0], &sums));
  const tn_operand *inputs[] = {factors, factors + 1, tn_input(call, TN_PRODUCT_BIAS)};
  tn_operand *output = &sums;
  tn_call inner = inner_call(call, inputs, &output);
  TN_TRY((form->is_convolution ? tn_run_conv : tn_run_matmul)(&inner));
  if (tn_input(call, TN_PRODUCT_SCALE)) return requantize(call, &sums);
  tn_narrow_output(call->outputs[0], TN_FLOAT64, sums.data);
  return NULL;
}

static const tn_product_form integer_convolution = {true, {0, 1}, {2, 3}, {NONE, NONE}};
static const tn_product_form integer_product = {false, {0, 1}, {2, 3}, {NONE, NONE}};
static const tn_product_form linear_convolution = {true, {0, 3}, {2, 5}, {1, 4}};
static const tn_product_form linear_product = {false, {0, 3}, {2, 5}, {1, 4}};

#define PRODUCT(form) .infer = infer_product, .run = run_product, .detail = &(form)
#define WINDOW TN_DECODER(tn_decode_window, tn_window_params)

static const tn_operator operators[] = {
    {TN_OPERATOR("ConvInteger", 10), WINDOW, PRODUCT(integer_convolution)},
    {TN_OPERATOR("MatMulInteger", 10), PRODUCT(integer_product)},
    {TN_OPERATOR("QLinearConv", 10), WINDOW, PRODUCT(linear_convolution)},
    {TN_OPERATOR("QLinearMatMul", 10), PRODUCT(linear_product)},
};
TN_FAMILY(tn_quantized_products_family, operators);
