#include "ops/resize.h"

#include <math.h>

#include "ops/resample.h"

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
  static const char *const coordinates[] = {
      "asymmetric",    "half_pixel",           "half_pixel_symmetric", "pytorch_half_pixel",
      "align_corners", "tf_half_pixel_for_nn", "tf_crop_and_resize",   NULL};
  static const char *const roundings[] = {
      "simple", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
  int choices[3];
  TN_TRY(tn_decode_choice(decoder, "mode", filters, &choices[0]));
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

static tn_status decode_resize(const tn_decoder *decoder, void *params) {
  static const char *const aspects[] = {"stretch", "not_larger", "not_smaller", NULL};
  resize_params *resize = params;
  resize->outside_value = tn_decode_float(decoder, "extrapolation_value", 0);
  resize->axes = tn_decode_ints(decoder, "axes", -1);
  resize->scales_input = decoder->schema->input_count > 2 ? 2 : 1;
  const tn_attribute *scales = tn_node_attribute(decoder->node, "scales");
  if (scales)
    resize->fixed_scales = (tn_operand){
        .type = TN_FLOAT32, .rank = 1, .dims = {(tn_dim)scales->reals.count}, scales->reals.items};
  TN_TRY(tn_decode_choice(decoder, "keep_aspect_ratio_policy", aspects, &resize->aspect));
  return decode_method(decoder, &resize->method);
}

// Exporters pass an empty tensor for an input that they mean to leave out.
static const tn_operand *nonempty_input(const tn_call *call, size_t index) {
  const tn_operand *input = tn_input(call, index);
  return input && tn_operand_is_concrete(input) && !tn_operand_count(input) ? NULL : input;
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
  int exponent;
  if (scale == floorf(scale))
    axis->output = tn_dim_mul(symbols, axis->input, (int64_t)scale);
  else if (tn_dim_is_constant(axis->input))
    axis->output = (int64_t)fminf((float)axis->input * scale, 0x1p62F);
  else if (frexpf(scale, &exponent) == 0.5F && exponent > -31)
    axis->output = tn_dim_div(symbols, axis->input, INT64_C(1) << (1 - exponent));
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
  if (sizes) return apply_sizes(call, sizes, plan);
  const tn_operand *scales = params->fixed_scales.data ? &params->fixed_scales
                                                       : nonempty_input(call, params->scales_input);
  if (!scales) return TN_INVALID("it has neither scales nor sizes");
  TN_TRY(check_length("scales", scales, plan->count));
  for (int i = 0; scales->data && i < plan->count; i++)
    TN_TRY(
        scale_axis(call->symbols, ((const float *)scales->data)[i], &plan->axes[plan->chosen[i]]));
  return NULL;
}

static tn_status infer_resize(const tn_call *call) {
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

// NULL for an axis that stays as it is.
static tn_status plan_axis(const tn_call *call, const tn_resample_axis *axis, tn_sample **samples) {
  *samples = NULL;
  if (axis->scale == 1 && axis->crop_start == 0 && axis->crop_end == 1) return NULL;
  return tn_plan_samples(call->scratch, &((const resize_params *)call->params)->method, axis,
                         samples);
}

tn_status tn_resize_only_repeats(const tn_call *call, bool *repeats) {
  const tn_resample_method *method = &((const resize_params *)call->params)->method;
  resizing plan;
  TN_TRY(resolve(call, &plan));
  *repeats = method->filter == TN_NEAREST && method->coordinates != TN_CROP;
  for (int i = 0; *repeats && i < call->inputs[0]->rank; i++) {
    const tn_resample_axis *axis = &plan.axes[i];
    tn_sample *samples;
    TN_TRY(plan_axis(call, axis, &samples));
    *repeats = axis->output % axis->input == 0;
    for (int64_t j = 0; *repeats && samples && j < axis->output; j++)
      *repeats = samples[j].first == j / (axis->output / axis->input);
  }
  return NULL;
}

// `current` is resampled along `axis` into new scratch memory. Nearest sampling only moves
// elements, so it serves every type; the other filters need doubles.
static tn_status resample(const tn_call *call, int axis, const tn_sample *samples,
                          const void *outside, tn_operand *current) {
  size_t size = tn_dtype_size(current->type);
  size_t inner = tn_operand_span(current, axis + 1, current->rank);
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
        for (size_t i = 0; i < inner; i++)
          ((double *)target)[i] += sample->weights[tap] * ((const double *)first)[tap * inner + i];
    }
  }
  return NULL;
}

static tn_status run_resize(const tn_call *call) {
  const resize_params *params = call->params;
  tn_operand current = *call->inputs[0];
  tn_dtype_class kind = tn_dtype_classify(current.type);
  tn_bytes outside = {0};
  bool filters = params->method.filter != TN_NEAREST;
  if (filters) {
    if (kind == TN_CLASS_OTHER)
      return TN_INVALID("%s cannot be filtered", tn_dtype_name(current.type));
    TN_TRY(tn_widen_input(call, call->inputs[0], TN_FLOAT64, &current.data));
    current.type = TN_FLOAT64;
  }
  if (kind != TN_CLASS_OTHER)
    tn_convert(TN_FLOAT64, &params->outside_value, current.type, &outside, 1);
  resizing plan;
  TN_TRY(resolve(call, &plan));
  for (int axis = current.rank; axis--;) {
    tn_sample *samples;
    TN_TRY(plan_axis(call, &plan.axes[axis], &samples));
    if (samples) TN_TRY(resample(call, axis, samples, &outside, &current));
  }
  if (filters && kind != TN_CLASS_FLOAT)
    tn_round_to_range(call->outputs[0]->type, current.data, tn_operand_count(&current));
  tn_narrow_output(call->outputs[0], current.type, current.data);
  return NULL;
}

#define RESIZE                                                                        \
  TN_DECODER(decode_resize, resize_params), .infer = infer_resize, .run = run_resize, \
                                            .shape_inputs = ~TN_INPUT(0)

static const tn_operator operators[] = {
    {TN_OPERATOR("Resize", 10), RESIZE},
    {TN_OPERATOR("Upsample", 7), RESIZE},
};
TN_FAMILY(tn_resize_family, operators);
