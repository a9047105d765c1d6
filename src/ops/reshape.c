// Operators that give the same elements, in the same order, another shape.
#include "ops/helpers.h"

static tn_status restride_reshape(const tn_call *call, size_t output, tn_view *view,
                                  bool *possible) {
  *possible = tn_view_reshape(view, call->outputs[output]->rank, call->outputs[output]->dims);
  return NULL;
}

typedef struct reshape_params {
  tn_int_source shape;
  bool allow_zero;
} reshape_params;

static tn_status decode_reshape(const tn_decoder *decoder, void *params) {
  *(reshape_params *)params = (reshape_params){tn_decode_ints(decoder, "shape", 1),
                                               tn_decode_int(decoder, "allowzero", 0) != 0};
  return NULL;
}

static tn_status cannot_reshape(const tn_call *call, const tn_ints *shape) {
  return TN_INVALID("the shape %s cannot become %s", TN_SHAPE(call, call->inputs[0]),
                    tn_shape_text(call->symbols, (int)shape->count, shape->items).chars);
}

// Whether a computed entry of the target is the size itself, whatever it comes to.
static bool is_literal(const tn_call *call, int axis, tn_dim size) {
  const tn_operand *input = call->inputs[0];
  if (call->symbols->takes_as_meant || (axis < input->rank && size == input->dims[axis]))
    return true;
  tn_dim least = !((const reshape_params *)call->params)->allow_zero;
  return tn_dim_is_nonnegative(call->symbols, tn_dim_sub(call->symbols, size, least));
}

static tn_status infer_reshape(const tn_call *call) {
  const reshape_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_symbols *symbols = call->symbols;
  tn_ints shape;
  TN_TRY(tn_source_ints(call, &params->shape, &shape));
  TN_TRY(tn_set_dims(call, output, &shape));
  if (!shape.items) return NULL;
  int open_axis = -1;
  for (int i = 0; i < output->rank; i++) {
    tn_dim *size = &output->dims[i];
    if (!tn_dim_is_constant(*size)) {
      if (!is_literal(call, i, *size)) *size = tn_dim_fresh(symbols, NULL);
    } else if (*size == 0 && !params->allow_zero) {
      if (input->rank >= 0 && i >= input->rank) return cannot_reshape(call, &shape);
      *size = input->rank < 0 ? tn_dim_fresh(symbols, NULL) : input->dims[i];
    } else if (*size == -1 && open_axis < 0) {
      open_axis = i;
      *size = 1;
    } else if (*size < 0) {
      return cannot_reshape(call, &shape);
    }
  }
  if (input->rank < 0) {
    if (open_axis >= 0) output->dims[open_axis] = tn_dim_fresh(symbols, NULL);
    return NULL;
  }
  tn_dim total = tn_dim_product(symbols, input->dims, input->rank);
  tn_dim given = tn_dim_product(symbols, output->dims, output->rank);
  if (open_axis >= 0) {
    if (!given) return cannot_reshape(call, &shape);
    output->dims[open_axis] = tn_dim_div(symbols, total, given);
    given = tn_dim_mul(symbols, given, output->dims[open_axis]);
  }
  return tn_dims_differ(total, given) ? cannot_reshape(call, &shape) : NULL;
}

static tn_status infer_flatten(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  if (input->rank < 0) return tn_set_unknown_dims(call, output, 2);
  int64_t given = ((const tn_axis_params *)call->params)->axis;
  int axis = input->rank;
  if (given != input->rank) TN_TRY(tn_normalize_axis(given, input->rank, &axis));
  output->rank = 2;
  output->dims[0] = tn_dim_product(call->symbols, input->dims, axis);
  output->dims[1] = tn_dim_product(call->symbols, input->dims + axis, input->rank - axis);
  return NULL;
}

static tn_status decode_axes(const tn_decoder *decoder, void *params) {
  *(tn_int_source *)params = tn_decode_ints(decoder, "axes", 1);
  return NULL;
}

static tn_status infer_squeeze(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_ints axes;
  TN_TRY(tn_source_ints(call, call->params, &axes));
  if (!axes.constant)
    return tn_set_unknown_dims(call, output,
                               axes.count < 0 ? -1 : TN_MAX(input->rank - axes.count, -1));
  uint32_t mask;
  TN_TRY(tn_axes_mask(&axes, input->rank, &mask));
  if (!mask && !tn_operand_is_concrete(input)) return NULL;
  output->rank = 0;
  for (int i = 0; i < input->rank; i++) {
    bool dropped = mask ? mask >> i & 1 : input->dims[i] == 1;
    if (dropped && tn_dims_differ(input->dims[i], 1))
      return TN_INVALID("axis %d of the shape %s is not of size 1", i, TN_SHAPE(call, input));
    if (!dropped) output->dims[output->rank++] = input->dims[i];
  }
  return NULL;
}

static tn_status infer_unsqueeze(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_ints axes;
  TN_TRY(tn_source_ints(call, call->params, &axes));
  if (!axes.constant)
    return tn_set_unknown_dims(call, output, axes.count < 0 ? -1 : input->rank + axes.count);
  TN_TRY(tn_check_rank_limit(input->rank + axes.count));
  output->rank = input->rank + (int)axes.count;
  uint32_t mask;
  TN_TRY(tn_axes_mask(&axes, output->rank, &mask));
  for (int i = 0, next = 0; i < output->rank; i++)
    output->dims[i] = mask >> i & 1 ? 1 : input->dims[next++];
  return NULL;
}

#define RESHAPES .run = tn_run_restrided, .restride = restride_reshape, .moved_inputs = TN_INPUT(0)

static const tn_operator operators[] = {
    {TN_OPERATOR("Flatten", 1), TN_DECODER(tn_decode_axis, tn_axis_params), .infer = infer_flatten,
     RESHAPES, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("Identity", 1), .infer = tn_infer_same_shape, RESHAPES},
    {TN_OPERATOR("Reshape", 1), TN_DECODER(decode_reshape, reshape_params), .infer = infer_reshape,
     .shape_inputs = TN_INPUT(1), RESHAPES, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("Squeeze", 1), TN_DECODER(decode_axes, tn_int_source), .infer = infer_squeeze,
     .shape_inputs = TN_INPUT(1), RESHAPES},
    {TN_OPERATOR("Unsqueeze", 1), TN_DECODER(decode_axes, tn_int_source), .infer = infer_unsqueeze,
     .shape_inputs = TN_INPUT(1), RESHAPES},
};
TN_FAMILY(tn_reshape_family, operators);
