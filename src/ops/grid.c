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

// A task aims at a block of one image's points, then reads them in one channel after another.
enum { BLOCK_POINTS = 128, BLOCK_TAPS = 1024, CHANNEL_GROUP = 4 };

// Nearest sampling only moves elements, so it serves every type. The other filters read float32 or
// doubles.
typedef struct grid_job {
  const tn_operand *grid;
  tn_sampler sampler;
  size_t channels, input_plane, output_plane;
  size_t element_size, parts;
  bool filters, reads_floats;
  const void *x;
  void *y;
  tn_bytes undefined;  // An element: NaN if the type has one.
  size_t block, blocks_per_image;
  tn_weighted_pixel *rooms;  // For each thread, room for the pixels of a block.
} grid_job;

static void move_points(const grid_job *job, const tn_sampler *points, size_t count, size_t from,
                        size_t to) {
  static const tn_bytes zero;
  size_t size = job->element_size;
  for (size_t i = 0; i < count; i++) {
    const void *source = points[i].undefined ? &job->undefined : &zero;
    if (points[i].count) source = (const char *)job->x + (from + points[i].pixels[0].index) * size;
    if (size == sizeof(float))
      memcpy((float *)job->y + to + i, source, sizeof(float));
    else
      memcpy((char *)job->y + (to + i) * size, source, size);
  }
}

static void filter_points(const grid_job *job, const tn_sampler *points, size_t count, size_t from,
                          size_t to) {
  for (size_t i = 0; i < count; i++)
    for (size_t part = 0; part < job->parts; part++)
      ((double *)job->y)[(to + i) * job->parts + part] =
          tn_read_sampler(&points[i], job->x, from * job->parts + part, job->parts);
}

// Inlined for each number of channels, which share the loads of the indices and the weights.
static inline __attribute__((always_inline)) void filter_floats(const grid_job *job,
                                                                const tn_sampler *points,
                                                                size_t count, size_t from,
                                                                size_t to, size_t channels) {
  const float *x = (const float *)job->x + from;
  float *y = (float *)job->y + to;
  for (const tn_sampler *point = points; point < points + count; point++, y++) {
    double sums[CHANNEL_GROUP];
    for (size_t c = 0; c < channels; c++) sums[c] = point->undefined ? NAN : 0;
    for (const tn_weighted_pixel *tap = point->pixels; tap < point->pixels + point->count; tap++)
      for (size_t c = 0; c < channels; c++)
        sums[c] += x[c * job->input_plane + tap->index] * tap->weight;
    for (size_t c = 0; c < channels; c++) y[c * job->output_plane] = (float)sums[c];
  }
}

static void sample_block(const void *argument, size_t task, int member) {
  const grid_job *job = argument;
  size_t image = task / job->blocks_per_image;
  size_t first = task % job->blocks_per_image * job->block;
  size_t count = TN_MIN(job->output_plane - first, job->block);
  size_t rank = (size_t)job->sampler.rank;
  double grid[BLOCK_POINTS * TN_MAX_RANK];
  tn_convert(job->grid->type,
             (const char *)job->grid->data +
                 (image * job->output_plane + first) * rank * tn_dtype_size(job->grid->type),
             TN_FLOAT64, grid, count * rank);
  tn_sampler points[BLOCK_POINTS];
  for (size_t i = 0; i < count; i++) {
    points[i] = job->sampler;
    points[i].pixels = job->rooms + ((size_t)member * job->block + i) * job->sampler.room;
    tn_aim_at_grid_point(&points[i], grid + i * rank);
  }
  for (size_t plane = image * job->channels, end = plane + job->channels; plane < end; plane++) {
    size_t from = plane * job->input_plane;
    size_t to = plane * job->output_plane + first;
    if (!job->reads_floats) {
      (job->filters ? filter_points : move_points)(job, points, count, from, to);
    } else if (end - plane < CHANNEL_GROUP) {
      filter_floats(job, points, count, from, to, 1);
    } else {
      filter_floats(job, points, count, from, to, CHANNEL_GROUP);
      plane += CHANNEL_GROUP - 1;
    }
  }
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
  bool is_float = tn_dtype_classify(y.type) == TN_CLASS_FLOAT;
  grid_job job = {.grid = call->inputs[1],
                  .channels = (size_t)input->dims[1],
                  .input_plane = tn_operand_span(input, 2, input->rank),
                  .output_plane = tn_operand_span(output, 2, output->rank),
                  .element_size = tn_dtype_size(input->type),
                  .parts = (size_t)y.dims[1],
                  .filters = sampling->method.filter != TN_NEAREST,
                  .x = input->data,
                  .y = output->data};
  job.reads_floats = job.filters && input->type == TN_FLOAT32;
  bool widens = job.filters && !job.reads_floats;
  if (widens) {
    TN_TRY(tn_widen_input(call, &x, TN_FLOAT64, &job.x));
    TN_TRY(tn_wide_output(call, &y, &job.y));
  }
  if (is_float) tn_convert(TN_FLOAT64, (double[]){NAN, NAN}, y.type, &job.undefined, job.parts);
  TN_TRY(tn_start_sampler(call, sampling, &job.sampler));
  job.block = (size_t)tn_clamp((int64_t)(BLOCK_TAPS / job.sampler.room), 1, BLOCK_POINTS);
  job.blocks_per_image = tn_divide_up(job.output_plane, job.block);
  TN_TRY(tn_arena_reserve(call->scratch, (size_t)TN_MAX(call->team.size, 1) * job.block,
                          job.sampler.room * sizeof *job.rooms, &job.rooms));
  tn_parallel_members(call->team, (size_t)output->dims[0] * job.blocks_per_image, sample_block,
                      &job);
  if (widens && !is_float) snap_to_integers(job.y, tn_operand_count(&y));
  if (widens) tn_narrow_output(&y, TN_FLOAT64, job.y);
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
