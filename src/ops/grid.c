// GridSample and AffineGrid. A grid's coordinates run from -1 to 1, the last axis first.
#include <math.h>

#include "ops/sampler.h"

static tn_status decode_grid(const tn_decoder *decoder, void *params) {
  static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
  static const char *const planar_filters[] = {"nearest", "bilinear", "bicubic", NULL};
  static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
  int filter;
  int outside;
  TN_TRY(tn_decode_choice(decoder, "mode", decoder->schema->since < 20 ? planar_filters : filters,
                          &filter));
  TN_TRY(tn_decode_choice(decoder, "padding_mode", paddings, &outside));
  *(tn_sampling *)params = (tn_sampling){{.filter = filter, .cubic_a = -0.75},
                                         outside,
                                         tn_decode_int(decoder, "align_corners", 0) != 0};
  return NULL;
}

static tn_status infer_grid_sample(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *grid = call->inputs[1];
  tn_operand *output = call->outputs[0];
  if (input->type == TN_STRING && ((const tn_sampling *)call->params)->method.filter != TN_NEAREST)
    return TN_INVALID("strings cannot be interpolated; its mode must be 'nearest'");
  TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
  TN_TRY(tn_require_rank(call, 1, 3, TN_MAX_RANK));
  if (input->rank < 0 || grid->rank < 0)
    TN_TRY(tn_set_unknown_dims(call, output, TN_MAX(input->rank, grid->rank)));
  if (grid->rank >= 0) {
    if (tn_dims_differ(grid->dims[grid->rank - 1], grid->rank - 2) ||
        (input->rank >= 0 &&
         (input->rank != grid->rank || tn_dims_differ(input->dims[0], grid->dims[0]))))
      return TN_INVALID("its grid of the shape %s does not fit an input of the shape %s",
                        TN_SHAPE(call, grid), TN_SHAPE(call, input));
    output->rank = grid->rank;
    output->dims[0] = grid->dims[0];
    for (int i = 2; i < grid->rank; i++) output->dims[i] = grid->dims[i - 1];
  }
  if (input->rank < 0) return NULL;
  if (grid->rank < 0 || !tn_dim_is_constant(grid->dims[0])) output->dims[0] = input->dims[0];
  output->dims[1] = input->dims[1];
  return NULL;
}

static void aim_at(tn_sampler *sampler, const double *point) {
  double coordinates[TN_MAX_RANK];
  for (int i = 0; i < sampler->rank; i++) {
    double size = (double)sampler->sizes[i];
    double along = (point[sampler->rank - 1 - i] + 1) / 2;
    coordinates[i] = sampler->sampling->align_corners ? along * (size - 1) : along * size - 0.5;
  }
  tn_aim_sampler(sampler, coordinates);
}

// Nearest sampling only moves elements, so it serves every type. The other filters need doubles.
typedef struct grid_job {
  tn_sampler sampler;
  size_t channels, input_plane, output_plane;
  size_t element_size, parts;
  const void *x;
  void *y;
  tn_bytes undefined;  // An element: NaN if the type has one.
} grid_job;

static void move_point(const grid_job *job, size_t image, size_t pixel) {
  static const tn_bytes zero;
  const tn_sampler *sampler = &job->sampler;
  for (size_t plane = image * job->channels; plane < (image + 1) * job->channels; plane++) {
    const void *source = sampler->undefined ? &job->undefined : &zero;
    if (sampler->count)
      source = (const char *)job->x +
               (plane * job->input_plane + sampler->pixels[0].index) * job->element_size;
    memcpy((char *)job->y + (plane * job->output_plane + pixel) * job->element_size, source,
           job->element_size);
  }
}

static void filter_point(const grid_job *job, size_t image, size_t pixel) {
  for (size_t plane = image * job->channels; plane < (image + 1) * job->channels; plane++)
    for (size_t part = 0; part < job->parts; part++)
      ((double *)job->y)[(plane * job->output_plane + pixel) * job->parts + part] = tn_read_sampler(
          &job->sampler, job->x, plane * job->input_plane * job->parts + part, job->parts);
}

// Integers are truncated, so weights that add up to just under 1 must not cost a whole unit.
static void snap_to_integers(double *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (fabs(values[i] - nearbyint(values[i])) <= 0x1p-44 * fmax(fabs(values[i]), 1))
      values[i] = nearbyint(values[i]);
}

static tn_status run_grid_sample(const tn_call *call) {
  const tn_sampling *sampling = call->params;
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  tn_operand x = tn_real_parts(input);
  tn_operand y = tn_real_parts(output);
  bool filters = sampling->method.filter != TN_NEAREST;
  bool is_float = tn_dtype_classify(y.type) == TN_CLASS_FLOAT;
  grid_job job = {.channels = (size_t)input->dims[1],
                  .input_plane = tn_operand_span(input, 2, input->rank),
                  .output_plane = tn_operand_span(output, 2, output->rank),
                  .element_size = tn_dtype_size(input->type),
                  .parts = (size_t)y.dims[1],
                  .x = input->data,
                  .y = output->data};
  const double *point;
  TN_TRY(tn_widen_input(call, call->inputs[1], TN_FLOAT64, &point));
  TN_TRY(tn_start_sampler(call, sampling, &job.sampler));
  if (filters) {
    TN_TRY(tn_widen_input(call, &x, TN_FLOAT64, &job.x));
    TN_TRY(tn_wide_output(call, &y, &job.y));
  }
  if (is_float) tn_convert(TN_FLOAT64, (double[]){NAN, NAN}, y.type, &job.undefined, job.parts);
  for (size_t image = 0; image < (size_t)output->dims[0]; image++) {
    for (size_t pixel = 0; pixel < job.output_plane; pixel++, point += job.sampler.rank) {
      aim_at(&job.sampler, point);
      (filters ? filter_point : move_point)(&job, image, pixel);
    }
  }
  if (filters && !is_float) snap_to_integers(job.y, tn_operand_count(&y));
  if (filters) tn_narrow_output(&y, TN_FLOAT64, job.y);
  return NULL;
}

static tn_status infer_affine_grid(const tn_call *call) {
  const tn_operand *theta = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_ints size;
  TN_TRY(tn_require_rank(call, 0, 3, 3));
  TN_TRY(tn_require_rank(call, 1, 1, 1));
  TN_TRY(tn_operand_ints(call, call->inputs[1], &size));
  if (size.count < 0 && theta->rank > 0 && tn_dim_is_constant(theta->dims[1]))
    size.count = theta->dims[1] + 2;
  if (size.count < 0) return NULL;
  if (size.count != 4 && size.count != 5)
    return TN_INVALID("it makes a grid for rank %" PRId64 "; expected 4 or 5", size.count);
  int axes = (int)size.count - 2;
  TN_TRY(tn_set_dims(call, output, &size));
  TN_TRY(tn_require_dims(call, 0, TN_DIMS(output->dims[0], axes, axes + 1)));
  if (theta->rank > 0 && !tn_dim_is_constant(output->dims[0])) output->dims[0] = theta->dims[0];
  memmove(output->dims + 1, output->dims + 2, (size_t)axes * sizeof(tn_dim));
  output->dims[axes + 1] = axes;
  return NULL;
}

// A lone pixel is in the middle, as in PyTorch.
static double grid_coordinate(int64_t index, int64_t size, bool align_corners) {
  return size == 1 ? 0 : (double)(2 * index + 1 - size) / (double)(size - align_corners);
}

static tn_status run_affine_grid(const tn_call *call) {
  bool align_corners = ((const tn_sampling *)call->params)->align_corners;
  const tn_operand *output = call->outputs[0];
  int axes = output->rank - 2;
  const double *theta;
  double *y;
  TN_TRY(tn_widen_input(call, call->inputs[0], TN_FLOAT64, &theta));
  TN_TRY(tn_wide_output(call, output, &y));
  int64_t position[TN_MAX_RANK] = {0};
  double *point = y;
  do {
    const double *row = theta + position[0] * axes * (axes + 1);
    for (int i = 0; i < axes; i++, point++, row += axes + 1) {
      for (int j = 0; j < axes; j++)
        *point +=
            row[j] * grid_coordinate(position[axes - j], output->dims[axes - j], align_corners);
      *point += row[axes];
    }
  } while (tn_next_position(axes + 1, output->dims, position));
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

#define GRID TN_DECODER(decode_grid, tn_sampling), .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("AffineGrid", 20), GRID, .infer = infer_affine_grid, .shape_inputs = TN_INPUT(1),
     .run = run_affine_grid},
    {TN_OPERATOR("GridSample", 16), GRID, .infer = infer_grid_sample, .run = run_grid_sample},
};
TN_FAMILY(tn_grid_family, operators);
