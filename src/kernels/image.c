#include "kernels/image.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "kernels/copy.h"

enum { PADDED_FLOATS = 4096 };

typedef struct image_job {
  const void *plan;
  const float *x;
  float *out;
} image_job;

// The units are [outer][outputs].
static void resample_range(const void *argument, size_t begin, size_t end) {
  const image_job *job = argument;
  const tn_resampling *plan = job->plan;
  size_t inner = plan->layout.inner;
  const float *x = job->x + begin / plan->outputs * plan->layout.length * inner;
  for (size_t first = begin % plan->outputs; begin < end; first = 0) {
    size_t count = TN_MIN(plan->outputs - first, end - begin);
    plan->kernels->image->resample(plan->taps + first, count, inner, x, job->out + begin * inner);
    begin += count;
    x += plan->layout.length * inner;
  }
}

void tn_resample(const tn_resampling *plan, tn_team team, const float *x, float *out) {
  size_t usual_taps = plan->taps[plan->outputs / 2].count;
  double vectors = (double)tn_divide_up(plan->layout.inner, plan->kernels->gemm.lanes);
  tn_parallel_ranges(team, plan->layout.outer * plan->outputs, vectors * (double)(usual_taps + 2),
                     resample_range, &(image_job){plan, x, out});
}

// Each channel is a plane, and its neighbours are whole planes away.
static void respond_by_planes(const void *argument, size_t begin, size_t end) {
  const image_job *job = argument;
  const tn_response_plan *plan = job->plan;
  size_t inner = plan->layout.inner;
  for (size_t plane = begin; plane < end; plane++) {
    size_t channel = plane % plan->layout.length;
    size_t before = TN_MIN(channel, (plan->size - 1) / 2);
    size_t after = TN_MIN(plan->layout.length - 1 - channel, plan->size / 2);
    plan->kernels->image->respond(plan->response, inner, job->x + (plane - before) * inner,
                                  before + 1 + after, inner, job->x + plane * inner,
                                  job->out + plane * inner);
  }
}

// Pixels are copied between zeros, so that the first and last channels need no code of their own.
static void respond_by_pixels(const void *argument, size_t begin, size_t end) {
  const image_job *job = argument;
  const tn_response_plan *plan = job->plan;
  size_t channels = plan->layout.length;
  size_t width = channels + plan->size - 1;
  size_t most = TN_MIN(PADDED_FLOATS / width, end - begin);
  float padded[PADDED_FLOATS];
  memset(padded, 0, most * width * sizeof(float));
  while (begin < end) {
    size_t pixels = TN_MIN(most, end - begin);
    tn_copy_matrix(sizeof(float), pixels, channels, padded + (plan->size - 1) / 2,
                   (tn_steps){(ptrdiff_t)width, 1}, job->x + begin * channels,
                   (tn_steps){(ptrdiff_t)channels, 1});
    for (size_t i = 0; i < pixels; i++, begin++)
      plan->kernels->image->respond(plan->response, channels, padded + i * width, plan->size, 1,
                                    job->x + begin * channels, job->out + begin * channels);
  }
}

void tn_respond(const tn_response_plan *plan, tn_team team, const float *x, float *out) {
  const tn_line_layout *layout = &plan->layout;
  image_job job = {plan, x, out};
  if (layout->inner == 1 && layout->length + plan->size - 1 <= PADDED_FLOATS)
    tn_parallel_ranges(team, layout->outer, 2.0 * (double)layout->length, respond_by_pixels, &job);
  else
    tn_parallel_ranges(team, layout->outer * layout->length, 2.0 * (double)layout->inner,
                       respond_by_planes, &job);
}

typedef struct moments_job {
  const tn_line_kernels *kernels;
  const float *x;
  float *means, *squares;
} moments_job;

static void measure_lines(const void *argument, const tn_lines *lines, size_t offset,
                          size_t index) {
  const moments_job *job = argument;
  job->kernels->measure(lines, job->x + offset, job->means + index, job->squares + index);
}

// Joins the pieces of the lines from `first` to `end` - 1. The squares of the whole are those of
// the pieces, and those of the pieces' means about the whole's.
static void join_moments(const tn_line_layout *layout, const moments_job *job, size_t first,
                         size_t end, double *mean, double *variance) {
  size_t lines = layout->outer * layout->inner;
  double origin = job->means[first];
  double sum = 0;
  double squares = 0;
  for (size_t start = 0, at = 0; start < layout->length; start += layout->piece, at += lines) {
    double count = (double)TN_MIN(layout->piece, layout->length - start);
    for (size_t line = at + first; line < at + end; line++) {
      double distance = job->means[line] - origin;
      sum += count * distance;
      squares += job->squares[line] + count * distance * distance;
    }
  }
  double share = 1 / (double)(layout->length * (end - first));
  *mean = origin + sum * share;
  *variance = (squares - sum * sum * share) * share;
}

size_t tn_group_norm_floats(const tn_group_norm *norm) {
  return (TN_GROUP_FACTORS + 2 * tn_line_pieces(&norm->layout)) * norm->layout.outer *
         norm->layout.inner;
}

void tn_find_group_factors(const tn_group_norm *norm, tn_team team, const float *x,
                           const float *scales, const float *shifts, float *factors) {
  const tn_line_layout *layout = &norm->layout;
  size_t lines = layout->outer * layout->inner;
  float *means = factors + TN_GROUP_FACTORS * lines;
  moments_job job = {norm->kernels->lines, x, means, means + tn_line_pieces(layout) * lines};
  tn_visit_lines(layout, team, 4 / (double)norm->kernels->gemm.lanes, measure_lines, &job);
  for (size_t first = 0, group = 0; first < lines; first += norm->members) {
    double mean;
    double variance;
    join_moments(layout, &job, first, first + norm->members, &mean, &variance);
    float inverse = 1 / sqrtf((float)variance + norm->epsilon);
    for (size_t member = 0; member < norm->members; member++) {
      size_t given = norm->scales_groups ? group : group * norm->members + member;
      factors[first + member] = (float)mean;
      factors[lines + first + member] = scales[given] * inverse;
      factors[2 * lines + first + member] = shifts[given];
    }
    if (++group == norm->groups) group = 0;
  }
}
