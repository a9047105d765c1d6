#include "ops/normalization.h"

#include <math.h>

#include "ops/elementwise.h"

static tn_status decode_normalization(const tn_decoder *decoder, void *params) {
  int64_t stash = tn_decode_int(decoder, "stash_type", TN_FLOAT32);
  if (stash <= 0 || stash >= TN_DTYPE_COUNT || tn_dtype_classify((tn_dtype)stash) != TN_CLASS_FLOAT)
    return TN_INVALID("its stash_type %" PRId64 " is not a floating-point type", stash);
  *(tn_normalization_params *)params = (tn_normalization_params){
      tn_decode_float(decoder, "epsilon", 0), tn_decode_int(decoder, "axis", -1), (tn_dtype)stash};
  return NULL;
}

static tn_status decode_batch_norm(const tn_decoder *decoder, void *params) {
  if (tn_node_output(decoder->node, 1) || tn_node_output(decoder->node, 2) ||
      tn_node_output(decoder->node, 3) || tn_node_output(decoder->node, 4) ||
      tn_decode_int(decoder, "training_mode", 0))
    return tn_fail(TN_UNSUPPORTED, "Tenon does not run BatchNormalization in training mode");
  return decode_normalization(decoder, params);
}

// Every input after the first has one value per channel.
static tn_status infer_per_channel(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  tn_dim channels = input->rank > 1 ? input->dims[1] : 1;
  for (size_t i = 1; i < call->input_count && call->inputs[i]; i++) {
    const tn_operand *values = call->inputs[i];
    if (values->rank != 1 || tn_dims_differ(values->dims[0], channels))
      return TN_INVALID("its input %zu has the shape %s; expected a value per channel of %s", i,
                        TN_SHAPE(call, values), TN_SHAPE(call, input));
    if (!tn_dim_is_constant(channels)) channels = values->dims[0];
  }
  return tn_infer_same_shape(call);
}

tn_status tn_batch_norm_factors(const tn_call *call, double **scale, double **shift) {
  enum { GAIN, BIAS, MEAN, VARIANCE };
  const double *given[4];
  for (size_t i = 0; i < 4; i++)
    TN_TRY(tn_widen_input(call, call->inputs[1 + i], TN_FLOAT64, &given[i]));
  TN_TRY(tn_wide_output(call, call->inputs[1], scale));
  TN_TRY(tn_wide_output(call, call->inputs[1], shift));
  double epsilon = ((const tn_normalization_params *)call->params)->epsilon;
  for (int64_t c = 0; c < call->inputs[1]->dims[0]; c++) {
    (*scale)[c] = given[GAIN][c] / sqrt(given[VARIANCE][c] + epsilon);
    (*shift)[c] = given[BIAS][c] - given[MEAN][c] * (*scale)[c];
  }
  return NULL;
}

TN_FORMULA(scale_and_shift, real, real, (x * y) + z)

// Writes x * scale + shift to output 0, with one scale and shift per channel.
static void apply_per_channel(const tn_call *call, const tn_operand *x, tn_operand scale,
                              tn_operand shift) {
  scale.rank = shift.rank = x->rank - 1;
  for (int i = 1; i < scale.rank; i++) scale.dims[i] = shift.dims[i] = 1;
  tn_apply_formula(call, scale_and_shift, TN_FLOAT64, (const tn_operand *[]){x, &scale, &shift}, 3,
                   call->outputs[0]);
}

static tn_status run_batch_norm(const tn_call *call) {
  tn_operand scale = {.type = TN_FLOAT64, .dims = {call->inputs[1]->dims[0]}};
  tn_operand shift = scale;
  double *scales;
  double *shifts;
  TN_TRY(tn_batch_norm_factors(call, &scales, &shifts));
  scale.data = scales;
  shift.data = shifts;
  apply_per_channel(call, call->inputs[0], scale, shift);
  return NULL;
}

typedef struct standardized {
  tn_operand values;  // The input with zero mean and unit variance along each line.
  double *means, *inverse_deviations;
} standardized;

// A line is the elements of input 0 that differ only in the axes from `axis` on.
static tn_status standardize(const tn_call *call, int axis, standardized *result) {
  const tn_operand *input = call->inputs[0];
  size_t lines = tn_operand_span(input, 0, axis);
  size_t length = tn_operand_span(input, axis, input->rank);
  double *x;
  TN_TRY(tn_wide_output(call, input, &x));
  TN_TRY(TN_NEW(call->scratch, result->means, lines));
  TN_TRY(TN_NEW(call->scratch, result->inverse_deviations, lines));
  tn_convert(input->type, input->data, TN_FLOAT64, x, lines * length);
  result->values = (tn_operand){.type = TN_FLOAT64, .data = x};
  tn_copy_shape(&result->values, input);
  double epsilon = ((const tn_normalization_params *)call->params)->epsilon;
  for (size_t line = 0; line < lines; line++, x += length) {
    double mean = 0;
    double variance = 0;
    for (size_t i = 0; i < length; i++) mean += x[i];
    mean /= (double)length;
    for (size_t i = 0; i < length; i++) variance += (x[i] - mean) * (x[i] - mean);
    double inverse = 1 / sqrt(variance / (double)length + epsilon);
    for (size_t i = 0; i < length; i++) x[i] = (x[i] - mean) * inverse;
    result->means[line] = mean;
    result->inverse_deviations[line] = inverse;
  }
  return NULL;
}

static tn_status infer_instance_norm(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  return infer_per_channel(call);
}

static tn_status run_instance_norm(const tn_call *call) {
  standardized result;
  TN_TRY(standardize(call, 2, &result));
  apply_per_channel(call, &result.values, *call->inputs[1], *call->inputs[2]);
  return NULL;
}

static tn_status infer_layer_norm(const tn_call *call) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis;
  TN_TRY(tn_normalize_axis(params->axis, input->rank, &axis));
  TN_TRY(tn_require_broadcasts_to(call, 1, input));
  TN_TRY(tn_require_broadcasts_to(call, 2, input));
  for (size_t i = 1; i < call->output_count; i++) {
    call->outputs[i]->type = params->stash;
    tn_drop_axes(call->outputs[i], input, ~0U << axis, true);
  }
  return tn_infer_same_shape(call);
}

static tn_status run_layer_norm(const tn_call *call) {
  int64_t axis = ((const tn_normalization_params *)call->params)->axis;
  standardized result;
  TN_TRY(standardize(call, tn_axis_of(axis, call->inputs[0]->rank), &result));
  tn_operand zero = {.type = TN_FLOAT64, .data = &(double){0}};
  const tn_operand *shift = tn_input(call, 2) ? call->inputs[2] : &zero;
  tn_apply_formula(call, scale_and_shift, TN_FLOAT64,
                   (const tn_operand *[]){&result.values, call->inputs[1], shift}, 3,
                   call->outputs[0]);
  if (call->output_count > 1) tn_narrow_output(call->outputs[1], TN_FLOAT64, result.means);
  if (call->output_count > 2)
    tn_narrow_output(call->outputs[2], TN_FLOAT64, result.inverse_deviations);
  return NULL;
}

#define WITH(decoder) TN_DECODER(decoder, tn_normalization_params)

static const tn_operator operators[] = {
    {TN_OPERATOR("BatchNormalization", 1), WITH(decode_batch_norm), .infer = infer_per_channel,
     .run = run_batch_norm},
    {TN_OPERATOR("InstanceNormalization", 1), WITH(decode_normalization),
     .infer = infer_instance_norm, .run = run_instance_norm},
    {TN_OPERATOR("LayerNormalization", 17), WITH(decode_normalization), .infer = infer_layer_norm,
     .run = run_layer_norm},
};
TN_FAMILY(tn_normalization_family, operators);
