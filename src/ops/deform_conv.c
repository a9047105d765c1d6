// Deformable convolution: each tap reads the input at an offset of its own, between pixels.
#include "ops/conv.h"
#include "ops/dot_products.h"
#include "ops/sampler.h"

enum { INPUT, WEIGHTS, OFFSETS, BIAS, MASK };

static tn_status infer_deform_conv(const tn_call *call) {
  int64_t groups = ((const tn_window_params *)call->params)->offset_groups;
  const tn_operand *input = call->inputs[INPUT];
  const tn_operand *weights = call->inputs[WEIGHTS];
  tn_call plain = *call;
  plain.inputs = (const tn_operand *[]){input, weights, tn_input(call, BIAS)};
  plain.input_count = 3;
  TN_TRY(tn_infer_conv(&plain));
  if (input->rank < 0 || weights->rank < 0) return NULL;
  if (tn_dim_is_constant(input->dims[1]) && input->dims[1] % groups)
    return TN_INVALID("the channels of the shape %s do not make %" PRId64 " equal offset groups",
                      TN_SHAPE(call, input), groups);
  int axes = input->rank - 2;
  tn_operand expected = *call->outputs[0];
  expected.dims[1] =
      tn_dim_mul(call->symbols, tn_dim_product(call->symbols, weights->dims + 2, axes), groups);
  TN_TRY(tn_require_shape(call, MASK, &expected));
  expected.dims[1] = tn_dim_mul(call->symbols, expected.dims[1], axes);
  return tn_require_shape(call, OFFSETS, &expected);
}

// Pixels are multiplied this many at a time, so that the weights are read once for all of them.
enum { BLOCK_PIXELS = 32 };

typedef struct deforming {
  tn_window window;
  tn_sampler sampler;
  const tn_dim *kernel_sizes;
  size_t channels, offset_groups;
  size_t depth;  // The channels in a group of the weights.
  size_t input_plane, kernel_plane, output_plane;
  size_t block;  // The pixels that `patches` has room for.
  const double *x, *offsets, *mask;
  double *patches;  // [group of the weights][pixel][depth][tap]
} deforming;

// Samples every channel and tap for one output pixel, into row `row` of the patches.
static void sample_patch(deforming *job, size_t image, size_t pixel, const int64_t *position,
                         size_t row) {
  size_t axes = (size_t)job->window.rank;
  size_t members = job->channels / job->offset_groups;
  int64_t tap_position[TN_MAX_RANK] = {0};
  for (size_t group = 0; group < job->offset_groups; group++) {
    for (size_t tap = 0; tap < job->kernel_plane; tap++) {
      size_t field = (image * job->offset_groups + group) * job->kernel_plane + tap;
      double shifts[TN_MAX_RANK];
      for (size_t i = 0; i < axes; i++)
        shifts[i] = job->offsets[(field * axes + i) * job->output_plane + pixel];
      tn_aim_at_tap(&job->sampler, job->window.axes, position, tap_position, shifts);
      double gain = job->mask ? job->mask[field * job->output_plane + pixel] : 1;
      for (size_t c = group * members; c < (group + 1) * members; c++) {
        size_t patch = c / job->depth * job->block + row;
        job->patches[(patch * job->depth + c % job->depth) * job->kernel_plane + tap] =
            gain * tn_read_sampler(&job->sampler, job->x,
                                   (image * job->channels + c) * job->input_plane, 1);
      }
      tn_next_position(job->window.rank, job->kernel_sizes, tap_position);
    }
  }
}

static tn_status start_deforming(const tn_call *call, deforming *job) {
  static const tn_sampling bilinear = {{.filter = TN_LINEAR}, TN_OUTSIDE_ZEROS};
  const tn_operand *input = call->inputs[INPUT];
  const tn_operand *weights = call->inputs[WEIGHTS];
  size_t pixels = tn_operand_span(call->outputs[0], 2, input->rank);
  *job =
      (deforming){.kernel_sizes = weights->dims + 2,
                  .channels = (size_t)input->dims[1],
                  .offset_groups = (size_t)((const tn_window_params *)call->params)->offset_groups,
                  .depth = (size_t)weights->dims[1],
                  .input_plane = tn_operand_span(input, 2, input->rank),
                  .kernel_plane = tn_operand_span(weights, 2, input->rank),
                  .output_plane = pixels,
                  .block = TN_MIN(pixels, BLOCK_PIXELS)};
  TN_TRY(tn_resolve_window(call, weights, &job->window));
  TN_TRY(tn_start_sampler(call, &bilinear, &job->sampler));
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &job->x));
  TN_TRY(tn_widen_input(call, call->inputs[OFFSETS], TN_FLOAT64, &job->offsets));
  TN_TRY(tn_widen_input(call, tn_input(call, MASK), TN_FLOAT64, &job->mask));
  return TN_NEW(call->scratch, job->patches, job->block * job->channels * job->kernel_plane);
}

static tn_status run_deform_conv(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  deforming job;
  const double *w;
  double *y;
  TN_TRY(start_deforming(call, &job));
  TN_TRY(tn_widen_input(call, call->inputs[WEIGHTS], TN_FLOAT64, &w));
  TN_TRY(tn_start_from_bias(call, BIAS, &y));
  size_t groups = (size_t)((const tn_window_params *)call->params)->groups;
  size_t filters = (size_t)output->dims[1] / groups;
  size_t length = job.depth * job.kernel_plane;
  size_t pixels = job.output_plane;
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t image = 0; length && image < (size_t)output->dims[0]; image++) {
    for (size_t first = 0; first < pixels; first += job.block) {
      size_t count = TN_MIN(pixels - first, job.block);
      for (size_t row = 0; row < count; row++) {
        sample_patch(&job, image, first + row, position, row);
        tn_next_position(job.window.rank, output->dims + 2, position);
      }
      for (size_t g = 0; g < groups; g++)
        tn_add_dot_products(
            call->team,
            &(tn_dot_products){filters, count, length, w + g * filters * length, length,
                               job.patches + g * job.block * length,
                               y + (image * groups + g) * filters * pixels + first, pixels});
    }
  }
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("DeformConv", 19), TN_DECODER(tn_decode_window, tn_window_params),
     .infer = infer_deform_conv, .run = run_deform_conv, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_deform_conv_family, operators);
