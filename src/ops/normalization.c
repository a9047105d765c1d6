#include "ops/normalization.h"

#include <math.h>

#include "ops/moments.h"

tn_status tn_decode_normalization(const tn_decoder *decoder, void *params) {
  int64_t stash = tn_decode_int(decoder, "stash_type", TN_FLOAT32);
  if (stash <= 0 || stash >= TN_DTYPE_COUNT || tn_dtype_classify((tn_dtype)stash) != TN_CLASS_FLOAT)
    return TN_INVALID("its stash_type %" PRId64 " is not a floating-point type", stash);
  *(tn_normalization_params *)params = (tn_normalization_params){
      tn_decode_float(decoder, "epsilon", 0), tn_decode_int(decoder, "axis", -1), (tn_dtype)stash};
  return NULL;
}

// Standardizes `x`, then scales and shifts it into output 0, which is taken to have its shape.
// Leaves the spreads inverted.
static tn_status normalize(const tn_call *call, const tn_operand *x, tn_moments *moments,
                           const tn_operand *scale, const tn_operand *shift) {
  tn_operand standard = {.type = TN_FLOAT64};
  tn_operand output = *call->outputs[0];
  tn_copy_shape(&standard, x);
  tn_copy_shape(&output, x);
  TN_TRY(tn_wide_output(call, x, &standard.data));
  tn_invert_spreads(moments, ((const tn_normalization_params *)call->params)->epsilon);
  tn_standardize(call, x, moments, &standard);
  tn_scale_and_shift(call, &standard, scale, shift, &output);
  return NULL;
}

// Gives values that start at the input's channel axis the trailing axes that broadcasting needs.
static tn_operand from_channel_axis(const tn_call *call, const tn_operand *values) {
  tn_operand aligned = *values;
  aligned.rank = call->inputs[0]->rank - 1;
  for (int i = values->rank; i < aligned.rank; i++) aligned.dims[i] = 1;
  return aligned;
}

static tn_status normalize_channels(const tn_call *call, tn_moments *moments) {
  tn_operand scale = from_channel_axis(call, call->inputs[1]);
  tn_operand shift = from_channel_axis(call, call->inputs[2]);
  return normalize(call, call->inputs[0], moments, &scale, &shift);
}

// Every input after the first has one shape, which `shape` tells as far as it can.
static tn_status require_parameters(const tn_call *call, tn_operand *shape) {
  for (size_t i = 1; i < call->input_count && call->inputs[i]; i++) {
    TN_TRY(tn_require_shape(call, i, shape));
    if (tn_operand_is_concrete(call->inputs[i])) tn_copy_shape(shape, call->inputs[i]);
  }
  return tn_infer_same_shape(call);
}

static tn_status decode_batch_norm(const tn_decoder *decoder, void *params) {
  tn_normalization_params *norm = params;
  TN_TRY(tn_decode_normalization(decoder, params));
  bool has_statistics = false;
  for (size_t i = 1; i < decoder->node->outputs.count; i++)
    has_statistics |= tn_node_output(decoder->node, i) != NULL;
  // Before opset 14 the outputs tell the mode. Old files that leave out `is_test` mean inference,
  // whatever its default.
  norm->training = tn_decode_int(decoder, "training_mode", has_statistics) != 0;
  if (tn_node_attribute(decoder->node, "is_test"))
    norm->training = !tn_decode_int(decoder, "is_test", 0);
  if (has_statistics && !norm->training)
    return TN_INVALID("it has statistics among its outputs, but is not in training mode");
  norm->per_activation = !tn_decode_int(decoder, "spatial", 1);
  norm->momentum = tn_decode_float(decoder, "momentum", 0);
  return NULL;
}

static tn_status infer_batch_norm(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  tn_operand shape = {.rank = 1, .dims = {1}};
  // MXNet's exporter wrote spatial=0 on layers with a value per channel, so the rank decides.
  if (((const tn_normalization_params *)call->params)->per_activation && call->inputs[1]->rank > 1)
    shape.rank = TN_MAX(input->rank - 1, 1);
  for (int i = 0; i < TN_MIN(shape.rank, input->rank - 1); i++) shape.dims[i] = input->dims[1 + i];
  TN_TRY(require_parameters(call, &shape));
  for (size_t i = 1; i < call->output_count; i++) tn_copy_shape(call->outputs[i], &shape);
  return NULL;
}

tn_status tn_batch_norm_factors(const tn_call *call, double **scale, double **shift) {
  enum { GAIN, BIAS, MEAN, VARIANCE };
  const double *given[4];
  for (size_t i = 0; i < 4; i++)
    TN_TRY(tn_widen_input(call, call->inputs[1 + i], TN_FLOAT64, &given[i]));
  TN_TRY(tn_wide_output(call, call->inputs[1], scale));
  TN_TRY(tn_wide_output(call, call->inputs[1], shift));
  double epsilon = ((const tn_normalization_params *)call->params)->epsilon;
  for (size_t c = 0; c < tn_operand_count(call->inputs[1]); c++) {
    (*scale)[c] = given[GAIN][c] / sqrt(given[VARIANCE][c] + epsilon);
    (*shift)[c] = given[BIAS][c] - given[MEAN][c] * (*scale)[c];
  }
  return NULL;
}

// Outputs 1 and 2 are the running mean and variance. Before opset 14, 3 and 4 are the batch's own.
static tn_status train_batch_norm(const tn_call *call) {
  double momentum = ((const tn_normalization_params *)call->params)->momentum;
  uint32_t kept = ((1U << call->inputs[1]->rank) - 1) << 1;
  tn_moments moments;
  TN_TRY(tn_measure_moments(call, call->inputs[0], ~kept, true, &moments));
  for (size_t i = 1; i < call->output_count; i++) {
    const tn_operand *output = call->outputs[i];
    const double *current = i % 2 ? moments.means.data : moments.spreads.data;
    const double *earlier;
    double *result;
    TN_TRY(tn_widen_input(call, i <= 2 ? call->inputs[2 + i] : NULL, TN_FLOAT64, &earlier));
    TN_TRY(tn_wide_output(call, output, &result));
    for (size_t c = 0; c < tn_operand_count(output); c++)
      result[c] = earlier ? earlier[c] * momentum + current[c] * (1 - momentum) : current[c];
    tn_narrow_output(output, TN_FLOAT64, result);
  }
  return normalize_channels(call, &moments);
}

static tn_status run_batch_norm(const tn_call *call) {
  if (((const tn_normalization_params *)call->params)->training) return train_batch_norm(call);
  tn_operand scale = from_channel_axis(call, call->inputs[1]);
  scale.type = TN_FLOAT64;
  tn_operand shift = scale;
  double *scales;
  double *shifts;
  TN_TRY(tn_batch_norm_factors(call, &scales, &shifts));
  scale.data = scales;
  shift.data = shifts;
  tn_scale_and_shift(call, call->inputs[0], &scale, &shift, call->outputs[0]);
  return NULL;
}

static tn_status infer_instance_norm(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  return require_parameters(call, &(tn_operand){.rank = 1, .dims = {call->inputs[0]->dims[1]}});
}

static tn_status run_instance_norm(const tn_call *call) {
  tn_moments moments;
  TN_TRY(tn_measure_moments(call, call->inputs[0], ~0U << 2, true, &moments));
  return normalize_channels(call, &moments);
}

static tn_status decode_group_norm(const tn_decoder *decoder, void *params) {
  tn_normalization_params *norm = params;
  TN_TRY(tn_decode_normalization(decoder, params));
  norm->groups = tn_decode_int(decoder, "num_groups", 0);
  norm->scales_groups = decoder->schema->since < 21;
  return norm->groups > 0 ? NULL : TN_INVALID("it has %" PRId64 " groups", norm->groups);
}

static tn_status infer_group_norm(const tn_call *call) {
  const tn_normalization_params *params = call->params;
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  tn_dim channels = call->inputs[0]->dims[1];
  if (tn_dim_is_constant(channels) && channels % params->groups)
    return TN_INVALID("the channels of the shape %s do not make %" PRId64 " equal groups",
                      TN_SHAPE(call, call->inputs[0]), params->groups);
  return require_parameters(
      call, &(tn_operand){.rank = 1, .dims = {params->scales_groups ? params->groups : channels}});
}

static tn_operand reshaped(const tn_operand *operand, int rank, const tn_dim *dims) {
  tn_operand result = {.type = operand->type, .rank = rank, .data = operand->data};
  memcpy(result.dims, dims, (size_t)rank * sizeof *dims);
  return result;
}

static tn_status run_group_norm(const tn_call *call) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_dim members = input->dims[1] / params->groups;
  tn_dim plane = (tn_dim)tn_operand_span(input, 2, input->rank);
  tn_dim per_parameter[] = {params->groups, params->scales_groups ? 1 : members, 1};
  tn_operand x = reshaped(input, 4, (tn_dim[]){input->dims[0], params->groups, members, plane});
  tn_operand scale = reshaped(call->inputs[1], 3, per_parameter);
  tn_operand shift = reshaped(call->inputs[2], 3, per_parameter);
  tn_moments moments;
  TN_TRY(tn_measure_moments(call, &x, ~0U << 2, true, &moments));
  return normalize(call, &x, &moments, &scale, &shift);
}

static tn_status infer_layer_norm(const tn_call *call) {
  const tn_normalization_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  for (size_t i = 1; i < call->output_count; i++) call->outputs[i]->type = params->stash;
  if (input->rank < 0) return NULL;
  int axis;
  TN_TRY(tn_normalize_axis(params->axis, input->rank, &axis));
  TN_TRY(tn_require_broadcasts_to(call, 1, input));
  TN_TRY(tn_require_broadcasts_to(call, 2, input));
  for (size_t i = 1; i < call->output_count; i++)
    tn_drop_axes(call->outputs[i], input, ~0U << axis, true);
  return tn_infer_same_shape(call);
}

static tn_status normalize_layer(const tn_call *call, bool centered) {
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(((const tn_normalization_params *)call->params)->axis, input->rank);
  tn_moments moments;
  TN_TRY(tn_measure_moments(call, input, ~0U << axis, centered, &moments));
  TN_TRY(normalize(call, input, &moments, call->inputs[1], tn_input(call, 2)));
  if (call->output_count > 1) tn_narrow_output(call->outputs[1], TN_FLOAT64, moments.means.data);
  if (call->output_count > 2) tn_narrow_output(call->outputs[2], TN_FLOAT64, moments.spreads.data);
  return NULL;
}

static tn_status run_layer_norm(const tn_call *call) { return normalize_layer(call, true); }
static tn_status run_rms_norm(const tn_call *call) { return normalize_layer(call, false); }

typedef struct mean_variance_params {
  tn_int_source axes;  // Empty for all.
  double epsilon;      // Added after the square root, unlike the others'.
  bool scales;
} mean_variance_params;

static tn_status decode_mean_variance(const tn_decoder *decoder, void *params) {
  static const int64_t all_but_channels[] = {0, 2, 3};
  tn_int_source axes = tn_decode_ints(decoder, "axes", -1);
  if (!axes.present && !tn_decode_int(decoder, "across_channels", 0))
    axes = (tn_int_source){true, -1, TN_COUNT_OF(all_but_channels), all_but_channels};
  *(mean_variance_params *)params =
      (mean_variance_params){axes, tn_decode_float(decoder, "epsilon", 1e-9F),
                             tn_decode_int(decoder, "normalize_variance", 1) != 0};
  return NULL;
}

static tn_status mean_variance_axes(const tn_call *call, uint32_t *mask) {
  tn_ints axes;
  TN_TRY(tn_source_ints(call, &((const mean_variance_params *)call->params)->axes, &axes));
  TN_TRY(tn_axes_mask(&axes, call->inputs[0]->rank, mask));
  if (!axes.count) *mask = ~0U;
  return NULL;
}

static tn_status infer_mean_variance(const tn_call *call) {
  uint32_t mask;
  TN_TRY(mean_variance_axes(call, &mask));
  return tn_infer_same_shape(call);
}

static tn_status run_mean_variance(const tn_call *call) {
  const mean_variance_params *params = call->params;
  uint32_t mask;
  tn_moments moments;
  TN_TRY(mean_variance_axes(call, &mask));
  TN_TRY(tn_measure_moments(call, call->inputs[0], mask, true, &moments));
  double *spreads = moments.spreads.data;
  for (size_t i = 0; i < tn_operand_count(&moments.spreads); i++)
    spreads[i] = params->scales ? 1 / (sqrt(spreads[i]) + params->epsilon) : 1;
  tn_standardize(call, call->inputs[0], &moments, call->outputs[0]);
  return NULL;
}

#define WITH(decoder) TN_DECODER(decoder, tn_normalization_params)
#define LAYER \
  WITH(tn_decode_normalization), .infer = infer_layer_norm, .flags = TN_OPERATOR_ANY_RANK
#define MEAN_VARIANCE                                                                   \
  TN_DECODER(decode_mean_variance, mean_variance_params), .infer = infer_mean_variance, \
                                                          .run = run_mean_variance

static const tn_operator operators[] = {
    {TN_OPERATOR("BatchNormalization", 1), WITH(decode_batch_norm), .infer = infer_batch_norm,
     .run = run_batch_norm},
    {TN_OPERATOR("GroupNormalization", 18), WITH(decode_group_norm), .infer = infer_group_norm,
     .run = run_group_norm},
    {TN_OPERATOR("InstanceNormalization", 1), WITH(tn_decode_normalization),
     .infer = infer_instance_norm, .run = run_instance_norm},
    // ONNX Runtime's optimizer wrote this into the default domain before ONNX had it.
    {TN_OPERATOR("LayerNormalization", 1), .last_opset = 16, LAYER, .run = run_layer_norm,
     .signature = "(X: floats, Scale: V, B?: V) -> (Y: V, Mean?: floats, InvStdDev?: floats) "
                  "<axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1, ...> V = floats"},
    {TN_OPERATOR("LayerNormalization", 17), LAYER, .run = run_layer_norm},
    {TN_OPERATOR("MeanVarianceNormalization", 1), .last_opset = 8, MEAN_VARIANCE,
     .signature =
         "(input: T) -> (output: T) <across_channels: int = 0, normalize_variance: int = 1> "
         "T = float16|float32|float64"},
    {TN_OPERATOR("MeanVarianceNormalization", 9), MEAN_VARIANCE},
    {TN_OPERATOR("RMSNormalization", 23), LAYER, .run = run_rms_norm},
};
TN_FAMILY(tn_normalization_family, operators);
