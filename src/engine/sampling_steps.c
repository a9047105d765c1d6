// GridSample and DeformConv. With the channels innermost, a point is a blend of a few rows.
#include "engine/product_steps.h"
#include "kernels/lines.h"
#include "ops/sampler.h"

enum {
  MAX_AXES = 3,
  MAX_PIXELS = 64,  // Of a cubic point on that many axes.
  // With fewer channels, changing the layout costs more than vectors save.
  LEAST_CHANNELS = 8,
  AIM_CYCLES = 60,
};

// The first places of a step.
enum { OUTPUT, IMAGES, COORDINATES, MASK };

// Gapless channels-last images, and the points that are read in each.
typedef struct images {
  const tn_line_kernels *kernels;
  tn_sampling sampling;
  int axes;
  tn_dim sizes[MAX_AXES];
  size_t channels, pixels, points, all_points;
} images;

static images describe_images(const tn_binder *binder, const tn_call *call, tn_sampling sampling) {
  const tn_operand *x = call->inputs[0];
  size_t points = tn_operand_span(call->outputs[0], 2, x->rank);
  images result = {.kernels = binder->kernels->lines,
                   .sampling = sampling,
                   .axes = x->rank - 2,
                   .channels = (size_t)x->dims[1],
                   .pixels = tn_operand_span(x, 2, x->rank),
                   .points = points,
                   .all_points = points * (size_t)x->dims[0]};
  memcpy(result.sizes, x->dims + 2, (size_t)result.axes * sizeof *x->dims);
  return result;
}

// The sampler's point, in `count` channels from those at `x` on.
static void read_point(const images *source, const tn_sampler *sampler, double gain, const float *x,
                       size_t count, float *out) {
  const float *rows[MAX_PIXELS];
  float weights[MAX_PIXELS];
  for (size_t i = 0; i < sampler->count; i++) {
    rows[i] = x + sampler->pixels[i].index * source->channels;
    weights[i] = (float)(sampler->pixels[i].weight * gain);
  }
  // Minus zero changes no sum. A point outside is plain zero, times the gain.
  float start = sampler->undefined ? NAN : sampler->count ? -0.0F : (float)(0 * gain);
  source->kernels->blend(sampler->count, rows, weights, start, count, out);
}

typedef struct sampling_job {
  const void *state;
  void *const *memory;
} sampling_job;

static void sample_grid(const void *argument, size_t begin, size_t end) {
  const sampling_job *job = argument;
  const images *source = job->state;
  tn_weighted_pixel pixels[MAX_PIXELS];
  tn_sampler sampler = {&source->sampling, source->axes, source->sizes, pixels};
  const float *x = job->memory[IMAGES];
  const float *grid = job->memory[COORDINATES];
  for (size_t point = begin; point < end; point++) {
    double coordinates[MAX_AXES];
    for (int i = 0; i < source->axes; i++)
      coordinates[i] = grid[point * (size_t)source->axes + (size_t)i];
    tn_aim_at_grid_point(&sampler, coordinates);
    read_point(source, &sampler, 1, x + point / source->points * source->pixels * source->channels,
               source->channels, (float *)job->memory[OUTPUT] + point * source->channels);
  }
}

static tn_status run_grid(const void *state, void *const *memory, const tn_step_context *context) {
  const images *source = state;
  tn_parallel_ranges(context->team, source->all_points, AIM_CYCLES + (double)source->channels / 2,
                     sample_grid, &(sampling_job){state, memory});
  return NULL;
}

static tn_status bind_grid_sample(tn_binder *binder, const tn_group *group, const tn_call *call,
                                  bool *done) {
  const tn_operand *x = call->inputs[0];
  *done = x->rank <= 2 + MAX_AXES && x->dims[1] >= LEAST_CHANNELS &&
          call->inputs[1]->type == TN_FLOAT32;
  if (!*done) return NULL;
  images *state;
  TN_TRY(TN_NEW(binder->kept, state, 1));
  *state = describe_images(binder, call, *(const tn_sampling *)call->params);
  tn_axis_order order = tn_order_channels_last(x->rank);
  tn_region regions[MASK];
  TN_TRY(tn_arrange_input(binder, x, order, &regions[IMAGES]));
  TN_TRY(tn_arrange_input(binder, call->inputs[1], tn_order_row_major(), &regions[COORDINATES]));
  TN_TRY(tn_bind_output(binder, group->result, order, TN_GAPLESS, &regions[OUTPUT]));
  return tn_add_kernel_step(binder, "sample", run_grid, state, regions, MASK);
}

// Each output pixel gets a row of [group of the weights][tap][channel], for a pointwise
// convolution.
typedef struct deforming {
  images source;
  tn_window window;
  tn_dim kernel[MAX_AXES];
  tn_view outputs;  // Their spatial axes.
  size_t offset_groups, taps, depth;
  bool has_mask;
} deforming;

static void sample_patch(const deforming *d, void *const *memory, size_t point) {
  const images *source = &d->source;
  tn_weighted_pixel pixels[MAX_PIXELS];
  tn_sampler sampler = {&source->sampling, source->axes, source->sizes, pixels};
  size_t image = point / source->points;
  size_t pixel = point % source->points;
  size_t members = source->channels / d->offset_groups;
  const float *x = (const float *)memory[IMAGES] + image * source->pixels * source->channels;
  const float *offsets = memory[COORDINATES];
  float *patch = (float *)memory[OUTPUT] + point * d->taps * source->channels;
  int64_t position[TN_MAX_RANK];
  int64_t tap_position[MAX_AXES] = {0};
  tn_view_seek(&d->outputs, pixel, position);
  size_t field = image * d->offset_groups * d->taps;
  for (size_t first = 0; first < source->channels; first += members) {
    for (size_t tap = 0; tap < d->taps; tap++, field++) {
      double shifts[MAX_AXES];
      for (size_t i = 0; i < (size_t)source->axes; i++)
        shifts[i] = offsets[(field * (size_t)source->axes + i) * source->points + pixel];
      tn_aim_at_tap(&sampler, d->window.axes, position, tap_position, shifts);
      double gain = d->has_mask ? ((const float *)memory[MASK])[field * source->points + pixel] : 1;
      for (size_t c = first, count; c < first + members; c += count) {
        count = TN_MIN(first + members - c, d->depth - c % d->depth);
        read_point(source, &sampler, gain, x + c, count,
                   patch + (c / d->depth * d->taps + tap) * d->depth + c % d->depth);
      }
      tn_next_position(source->axes, d->kernel, tap_position);
    }
  }
}

static void sample_patches(const void *argument, size_t begin, size_t end) {
  const sampling_job *job = argument;
  for (size_t point = begin; point < end; point++) sample_patch(job->state, job->memory, point);
}

static tn_status run_deforming(const void *state, void *const *memory,
                               const tn_step_context *context) {
  const deforming *d = state;
  size_t cycles = d->taps * (d->offset_groups * AIM_CYCLES + d->source.channels / 2);
  tn_parallel_ranges(context->team, d->source.all_points, (double)cycles, sample_patches,
                     &(sampling_job){state, memory});
  return NULL;
}

enum { OFFSETS_INPUT = 2, BIAS_INPUT, MASK_INPUT };

static tn_status add_patches(tn_binder *binder, const tn_call *call, tn_region *patches) {
  const tn_operand *weights = call->inputs[1];
  int rank = weights->rank;
  deforming *d;
  TN_TRY(TN_NEW(binder->kept, d, 1));
  *d = (deforming){.source = describe_images(binder, call, (tn_sampling){{.filter = TN_LINEAR}}),
                   .outputs = tn_view_dense(rank - 2, call->outputs[0]->dims + 2),
                   .offset_groups = (size_t)((const tn_window_params *)call->params)->offset_groups,
                   .taps = tn_operand_span(weights, 2, rank),
                   .depth = (size_t)weights->dims[1],
                   .has_mask = tn_input(call, MASK_INPUT) != NULL};
  memcpy(d->kernel, weights->dims + 2, (size_t)(rank - 2) * sizeof *d->kernel);
  TN_TRY(tn_resolve_window(call, weights, &d->window));
  tn_operand shape = *call->outputs[0];
  shape.dims[1] = (int64_t)(d->taps * d->source.channels);
  size_t count;
  TN_TRY(tn_count_elements(rank, shape.dims, &count));
  tn_axis_order order = tn_order_channels_last(rank);
  tn_view view = tn_view_ordered(rank, shape.dims, order);
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, patches));
  tn_region regions[MASK + 1] = {*patches};
  TN_TRY(tn_arrange_input(binder, call->inputs[0], order, &regions[IMAGES]));
  TN_TRY(tn_arrange_input(binder, call->inputs[OFFSETS_INPUT], tn_order_row_major(),
                          &regions[COORDINATES]));
  if (d->has_mask)
    TN_TRY(
        tn_arrange_input(binder, call->inputs[MASK_INPUT], tn_order_row_major(), &regions[MASK]));
  return tn_add_kernel_step(binder, "sample", run_deforming, d, regions,
                            MASK + (size_t)d->has_mask);
}

static bool describe_deformed_filters(const void *params, const tn_kernels *kernels,
                                      const tn_view *weights, tn_weight_form *form) {
  if (weights->rank > 2 + MAX_AXES || !tn_describe_filters(params, kernels, weights, form))
    return false;
  // Folding would take input 2 for the bias.
  form->channel_axis = 0;
  form->suits_winograd = false;
  return !form->packing.one_panel;
}

static tn_status bind_deform_conv(tn_binder *binder, const tn_group *group, const tn_call *call,
                                  bool *done) {
  const tn_operand *output = call->outputs[0];
  tn_region weights = {.view = tn_operand_view(call->inputs[1])};
  tn_weight_form form;
  *done = tn_view_count(&weights.view) &&
          describe_deformed_filters(call->params, binder->kernels, &weights.view, &form);
  if (!*done) return NULL;
  if (!group->weights)
    TN_TRY(tn_arrange_input(binder, call->inputs[1], tn_order_row_major(), &weights));
  tn_streams streams = {{0, 1}, output, true, tn_epilogue_empty(TN_GEMM_STREAMS)};
  TN_TRY(tn_bind_packed(binder, group, &form.packing, &weights, &streams.regions[TN_GEMM_B]));
  TN_TRY(add_patches(binder, call, &streams.regions[TN_GEMM_A]));
  TN_TRY(tn_add_bias(binder, group, tn_input(call, BIAS_INPUT), &streams));
  TN_TRY(tn_absorb_links(binder, group, tn_order_channels_last(output->rank), &streams));
  tn_window pointwise = {output->rank - 2};
  for (int i = 0; i < pointwise.rank; i++)
    pointwise.axes[i] = (tn_window_axis){output->dims[2 + i], output->dims[2 + i], 1, 1, 1};
  form.packing.layout = (tn_pack_source){1, tn_packing_depth(&form.packing)};
  return tn_add_convolution_gemm(binder, &pointwise, &form.packing, &streams);
}

const tn_fast_operator tn_sampling_steps[] = {
    {"DeformConv", bind_deform_conv, .describe_weights = describe_deformed_filters},
    {"GridSample", bind_grid_sample},
    {0},
};
