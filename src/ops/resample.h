// Resampling along one axis: which inputs make each output, and with what weights.
#ifndef TN_OPS_RESAMPLE_H
#define TN_OPS_RESAMPLE_H

#include "base/arena.h"

// The choices are in the order of the decoder's lists.
typedef struct tn_resample_method {
  enum { TN_NEAREST, TN_LINEAR, TN_CUBIC } filter;
  enum {
    TN_ASYMMETRIC,
    TN_HALF_PIXEL,
    TN_HALF_PIXEL_SYMMETRIC,
    TN_PYTORCH_HALF_PIXEL,
    TN_ALIGN_CORNERS,
    TN_HALF_PIXEL_FOR_NEAREST,
    TN_CROP,
  } coordinates;
  enum {
    TN_ROUND_BY_DIRECTION,  // Before opset 11: down when enlarging, up when shrinking.
    TN_ROUND_HALF_DOWN,
    TN_ROUND_HALF_UP,
    TN_ROUND_DOWN,
    TN_ROUND_UP,
  } rounding;
  double cubic_a;
  bool antialias, exclude_outside;
} tn_resample_method;

typedef struct tn_resample_axis {
  int64_t input, output;
  double scale;
  double crop_start, crop_end;
} tn_resample_axis;

// Output `i` is the weighted sum of `count` inputs from `first`. A count of 0 lies outside the
// crop.
typedef struct tn_sample {
  int64_t first, count;
  const double *weights;
} tn_sample;

// Of the linear or the cubic filter, at a distance that is not negative.
double tn_filter_weight(const tn_resample_method *method, double distance);

tn_status tn_plan_samples(tn_arena *arena, const tn_resample_method *method,
                          const tn_resample_axis *axis, tn_sample **samples);

#endif
