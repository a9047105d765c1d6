// Reading an image of any rank between its pixels, at coordinates that come from data.
#ifndef TN_OPS_SAMPLER_H
#define TN_OPS_SAMPLER_H

#include <math.h>

#include "kernels/window.h"
#include "ops/helpers.h"
#include "ops/resample.h"

typedef struct tn_sampling {
  tn_resample_method method;  // Its filter and cubic_a count.
  enum { TN_OUTSIDE_ZEROS, TN_OUTSIDE_BORDER, TN_OUTSIDE_REFLECTION } outside;
  bool align_corners;  // Reflection is about the centers of the edge pixels, not their far sides.
} tn_sampling;

typedef struct tn_weighted_pixel {
  size_t index;
  double weight;
} tn_weighted_pixel;

// A point, as the distinct pixels that make its value in every channel.
typedef struct tn_sampler {
  const tn_sampling *sampling;
  int rank;
  const tn_dim *sizes;
  tn_weighted_pixel *pixels;
  size_t count, room;
  bool undefined;  // A coordinate is NaN, or infinite and reflected. The value is NaN.
} tn_sampler;

// For the axes of input 0 after the batch and the channels.
tn_status tn_start_sampler(const tn_call *call, const tn_sampling *sampling, tn_sampler *sampler);
// A coordinate for each axis, in which the centers of pixels are whole numbers. Any values are
// safe.
void tn_aim_sampler(tn_sampler *sampler, const double *coordinates);
// A grid's coordinates run from -1 to 1, the last axis first.
void tn_aim_at_grid_point(tn_sampler *sampler, const double *point);
// A tap of the window at `position`, shifted along each axis.
void tn_aim_at_tap(tn_sampler *sampler, const tn_window_axis *axes, const int64_t *position,
                   const int64_t *tap, const double *shifts);
// The value in the channel whose pixels are `stride` apart from `values[first]` on.
static inline double tn_read_sampler(const tn_sampler *sampler, const double *values, size_t first,
                                     size_t stride) {
  double sum = sampler->undefined ? NAN : 0;
  for (size_t i = 0; i < sampler->count; i++)
    sum += values[first + sampler->pixels[i].index * stride] * sampler->pixels[i].weight;
  return sum;
}

#endif
