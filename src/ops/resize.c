#include "ops/resize.h"

#include <math.h>

typedef enum aspect_policy { STRETCH, NOT_LARGER, NOT_SMALLER } aspect_policy;

typedef struct resize_params {
  tn_resample_method method;
  int aspect;
  double outside_value;
  tn_int_source axes;
  size_t scales_input;
  tn_operand fixed_scales;  // Upsample's attribute, if it has data.
} resize_params;

static tn_status decode_method(const tn_decoder *decoder, tn_resample_method *method) {
  static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
  static const char *const planar_filters[] = {"nearest", "bilinear", NULL};
  static const char *const coordinates[] = {
      "asymmetric",    "half_pixel",           "half_pixel_symmetric", "pytorch_half_pixel",
      "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize",   NULL};
  static const char *const roundings[] = {
      "simple", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
  int choices[3];
  bool planar = decoder->schema->since < 7;
  TN_TRY(tn_decode_choice(decoder, "mode", planar ? planar_filters : filters, &choices[0]));
  TN_TRY(tn_decode_choice(decoder, "coordinate_transformation_mode", coordinates, &choices[1]));
  TN_TRY(tn_decode_choice(decoder, "nearest_mode", roundings, &choices[2]));
  *method = (tn_resample_method){choices[0],
                                 choices[1],
                                 choices[2],
                                 tn_decode_float(decoder, "cubic_coeff_a", 0),
                                 tn_decode_int(decoder, "antialias", 0) != 0,
                                 tn_decode_int(decoder, "exclude_outside", 0) != 0};
  return NULL;
}

static tn_status decode_fixed_scales(const tn_decoder *decoder, tn_operand *scales) {
  const tn_attribute *listed = tn_node_attribute(decoder->node, "scales");
  *scales = (tn_operand){.type = TN_FLOAT32, .rank = 1};
  if (listed) {
    scales->dims[0] = (tn_dim)listed->reals.count;
    scales->data = listed->reals.items;
  }
  if (!tn_node_attribute(decoder->node, "height_scale")) return NULL;
  float planar[] = {1, 1, tn_decode_float(decoder, "height_scale", 1),
                    tn_decode_float(decoder, "width_scale", 1)};
  scales->dims[0] = TN_COUNT_OF(planar);
  return tn_arena_copy(decoder->arena, planar, sizeof planar, &scales->data);
}

static tn_status decode_resize(const tn_decoder *decoder, void *params) {
  static const char *const aspects[] = {"stretch", "not_larger", "not_smaller", NULL};
  resize_params *resize = params;
  resize->outside_value = tn_decode_float(decoder, "extrapolation_value", 0);
  resize->axes = tn_decode_ints(decoder, "axes", -1);
  resize->scales_input = decoder->schema->input_count > 2 ? 2 : 1;
  TN_TRY(decode_fixed_scales(decoder, &resize->fixed_scales));
  TN_TRY(tn_decode_choice(decoder, "keep_aspect_ratio_policy", aspects, &resize->aspect));
  return decode_method(decoder, &resize->method);
}

// Exporters pass an empty tensor for an input that they mean to leave out.
static const tn_operand *nonempty_input(const tn_call *call, size_t index) {
  const tn_operand *input = tn_input(call, index);
  return input && tn_operand_is_concrete(input) && !tn_operand_count(input) ? NULL : input;
}

static const tn_operand *given_scales(const tn_call *call) {
  const resize_params *params = call->params;
  return params->fixed_scales.data ? &params->fixed_scales
                                   : nonempty_input(call, params->scales_input);
}

// The axes that the lists of scales or sizes refer to. With symbolic shapes, sizes are dims.
typedef struct resizing {
  int count;
  int chosen[TN_MAX_RANK];
  tn_resample_axis axes[TN_MAX_RANK];  // By the input's axis.
} resizing;

static tn_status check_length(const char *name, const tn_operand *list, int expected) {
  if (!tn_operand_is_concrete(list) || tn_operand_count(list) == (size_t)expected) return NULL;
  return TN_INVALID("its '%s' has %zu values; expected %d", name, tn_operand_count(list), expected);
}

static tn_status scale_axis(tn_symbols *symbols, float scale, tn_resample_axis *axis) {
  if (!(scale > 0 && scale < 0x1p31)) return TN_INVALID("it has a scale of %g", scale);
  axis->scale = scale;
  // A short binary fraction, such as 1.5, is exact. Other scales need the size, to round as the
  // float32 product does.
  int shift = 0;
  while (shift < 30 && ldexpf(scale, shift) != floorf(ldexpf(scale, shift))) shift++;
  float numerator = ldexpf(scale, shift);
  if (numerator == floorf(numerator) && (!shift || numerator < 256))
    axis->output = tn_dim_div(symbols, tn_dim_mul(symbols, axis->input, (int64_t)numerator),
                              INT64_C(1) << shift);
  else if (tn_dim_is_constant(axis->input))
    axis->output = (int64_t)fminf((float)axis->input * scale, 0x1p62F);
  return NULL;
}

static void keep_aspect(tn_symbols *symbols, aspect_policy policy, resizing *plan) {
  double scale = policy == NOT_LARGER ? INFINITY : 0;
  for (int i = 0; i < plan->count; i++) {
    double own = plan->axes[plan->chosen[i]].scale;
    scale = isnan(own) || (policy == NOT_LARGER) == (own < scale) ? own : scale;
    if (isnan(scale)) break;
  }
  for (int i = 0; i < plan->count; i++) {
    tn_resample_axis *axis = &plan->axes[plan->chosen[i]];
    axis->scale = scale;
    axis->output = isnan(scale) ? tn_dim_fresh(symbols, NULL)
                                : (int64_t)fmin(floor(scale * (double)axis->input + 0.5), 0x1p62);
  }
}

static tn_status apply_sizes(const tn_call *call, const tn_operand *given, resizing *plan) {
  tn_ints sizes;
  TN_TRY(check_length("sizes", given, plan->count));
  TN_TRY(tn_operand_ints(call, given, &sizes));
  for (int i = 0; sizes.items && i < plan->count; i++) {
    tn_resample_axis *axis = &plan->axes[plan->chosen[i]];
    axis->output = sizes.items[i];
    if (!tn_dim_is_constant(axis->input) || !tn_dim_is_constant(axis->output)) continue;
    if (axis->output < 0 || (!axis->input && axis->output))
      return TN_INVALID("a size of %" PRId64 " cannot become %" PRId64, axis->input, axis->output);
    axis->scale = axis->input ? (double)axis->output / (double)axis->input : 1;
  }
  aspect_policy policy = (aspect_policy)((const resize_params *)call->params)->aspect;
  if (policy != STRETCH) keep_aspect(call->symbols, policy, plan);
  return NULL;
}

static tn_status apply_crop(const tn_call *call, resizing *plan) {
  const tn_operand *region = nonempty_input(call, 1);
  if (!region) return NULL;
  TN_TRY(check_length("roi", region, 2 * plan->count));
  for (int i = 0; region->data && i < plan->count; i++) {
    tn_resample_axis *axis = &plan->axes[plan->chosen[i]];
    axis->crop_start = tn_element_real(region->type, region->data, (size_t)i);
    axis->crop_end = tn_element_real(region->type, region->data, (size_t)plan->count + (size_t)i);
  }
  return NULL;
}

static tn_status resolve(const tn_call *call, resizing *plan) {
  const resize_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_ints listed;
  uint32_t mask;
  TN_TRY(tn_source_ints(call, &params->axes, &listed));
  TN_TRY(tn_axes_mask(&listed, input->rank, &mask));
  plan->count = listed.count ? (int)listed.count : input->rank;
  for (int i = 0; i < input->rank; i++)
    plan->axes[i] = (tn_resample_axis){input->dims[i], input->dims[i], 1, 0, 1};
  for (int i = 0; i < plan->count; i++) {
    plan->chosen[i] = listed.count ? tn_axis_of(listed.items[i], input->rank) : i;
    plan->axes[plan->chosen[i]].output = -1;
    plan->axes[plan->chosen[i]].scale = NAN;
  }
  if (params->method.coordinates == TN_CROP) TN_TRY(apply_crop(call, plan));
  const tn_operand *sizes = nonempty_input(call, 3);
  const tn_operand *scales = given_scales(call);
  if (sizes && scales && tn_operand_is_concrete(sizes) && tn_operand_is_concrete(scales))
    return TN_INVALID("it has both scales and sizes");
  if (sizes) return apply_sizes(call, sizes, plan);
  if (!scales) return TN_INVALID("it has neither scales nor sizes");
  TN_TRY(check_length("scales", scales, plan->count));
  for (int i = 0; scales->data && i < plan->count; i++)
    TN_TRY(
        scale_axis(call->symbols, ((const float *)scales->data)[i], &plan->axes[plan->chosen[i]]));
  return NULL;
}

// Unless 'axes' picks some, the scales or the sizes have a value for each axis.
static tn_status infer_rank(const tn_call *call) {
  const resize_params *params = call->params;
  const tn_operand *list = nonempty_input(call, 3);
  if (!list) list = given_scales(call);
  if (params->axes.count || !list || !tn_operand_is_concrete(list)) return NULL;
  return tn_set_unknown_dims(call, call->outputs[0], (int64_t)tn_operand_count(list));
}

static tn_status infer_resize(const tn_call *call) {
  if (call->inputs[0]->type == TN_STRING &&
      ((const resize_params *)call->params)->method.filter != TN_NEAREST)
    return TN_INVALID("strings cannot be interpolated; its mode must be 'nearest'");
  if (call->inputs[0]->rank < 0) return infer_rank(call);
  resizing plan;
  TN_TRY(resolve(call, &plan));
  tn_operand *output = call->outputs[0];
  output->rank = call->inputs[0]->rank;
  for (int i = 0; i < output->rank; i++)
    output->dims[i] = plan.axes[i].output < 0 && tn_dim_is_constant(plan.axes[i].output)
                          ? tn_dim_fresh(call->symbols, NULL)
                          : plan.axes[i].output;
  return NULL;
}

tn_status tn_plan_resize(const tn_call *call, tn_sample *samples[TN_MAX_RANK]) {
  const tn_resample_method *method = &((const resize_params *)call->params)->method;
  resizing plan;
  TN_TRY(resolve(call, &plan));
  for (int i = 0; i < call->inputs[0]->rank; i++) {
    const tn_resample_axis *axis = &plan.axes[i];
    samples[i] = NULL;
    if (axis->scale != 1 || axis->crop_start != 0 || axis->crop_end != 1)
      TN_TRY(tn_plan_samples(call->scratch, method, axis, &samples[i]));
  }
  return NULL;
}

bool tn_resize_only_repeats(const tn_call *call, tn_sample *const *samples) {
  if (((const resize_params *)call->params)->method.filter != TN_NEAREST) return false;
  for (int i = 0; i < call->inputs[0]->rank; i++) {
    int64_t input = call->inputs[0]->dims[i];
    int64_t output = call->outputs[0]->dims[i];
    if (output % input) return false;
    for (int64_t j = 0; samples[i] && j < output; j++)
      if (!samples[i][j].count || samples[i][j].first != j / (output / input)) return false;
  }
  return true;
}

// `current` is resampled along `axis` into new scratch memory. Nearest sampling only moves
// elements, so it serves every type; the other filters need elements that are one or two doubles.
static tn_status resample(const tn_call *call, int axis, const tn_sample *samples,
                          const void *outside, tn_operand *current) {
  size_t size = tn_dtype_size(current->type);
  size_t inner = tn_operand_span(current, axis + 1, current->rank);
  size_t reals = inner * size / sizeof(double);
  size_t outer = tn_operand_span(current, 0, axis);
  size_t source_bytes = (size_t)current->dims[axis] * inner * size;
  const char *source = current->data;
  current->dims[axis] = call->outputs[0]->dims[axis];
  size_t count;
  TN_TRY(tn_count_elements(current->rank, current->dims, &count));
  TN_TRY(tn_arena_allocate(call->scratch, count, size, &current->data));
  for (char *target = current->data; outer--; source += source_bytes) {
    for (const tn_sample *sample = samples; sample < samples + current->dims[axis];
         sample++, target += inner * size) {
      const char *first = source + (size_t)sample->first * inner * size;
      for (size_t i = 0; !sample->count && i < inner; i++) memcpy(target + i * size, outside, size);
      if (sample->count == 1) memcpy(target, first, inner * size);
      for (size_t tap = 0; sample->count > 1 && tap < (size_t)sample->count; tap++)
        for (size_t i = 0; i < reals; i++)
          ((double *)target)[i] += sample->weights[tap] * ((const double *)first)[tap * reals + i];
    }
  }
  return NULL;
}

static tn_status run_resize(const tn_call *call) {
  const resize_params *params = call->params;
  tn_operand current = *call->inputs[0];
  tn_operand parts = tn_real_parts(&current);
  tn_bytes outside = {0};
  bool filters = params->method.filter != TN_NEAREST;
  if (filters) {
    TN_TRY(tn_widen_input(call, &parts, TN_FLOAT64, &current.data));
    current.type = parts.dims[1] == 2 ? TN_COMPLEX128 : TN_FLOAT64;
  }
  tn_dtype working = filters ? TN_FLOAT64 : parts.type;
  if (working != TN_STRING) tn_convert(TN_FLOAT64, &params->outside_value, working, &outside, 1);
  tn_sample *samples[TN_MAX_RANK];
  TN_TRY(tn_plan_resize(call, samples));
  for (int axis = current.rank; axis--;)
    if (samples[axis]) TN_TRY(resample(call, axis, samples[axis], &outside, &current));
  parts = tn_real_parts(call->outputs[0]);
  if (filters && tn_dtype_classify(parts.type) != TN_CLASS_FLOAT)
    tn_round_to_range(parts.type, current.data, tn_operand_count(&current));
  tn_narrow_output(&parts, working, current.data);
  return NULL;
}

#define RESIZE                                                                        \
  TN_DECODER(decode_resize, resize_params), .infer = infer_resize, .run = run_resize, \
                                            .shape_inputs = ~TN_INPUT(0),             \
                                            .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("Resize", 10), RESIZE},
    {TN_OPERATOR("Upsample", 1), RESIZE},
};
TN_FAMILY(tn_resize_family, operators);
