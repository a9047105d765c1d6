// Resampling along one axis, and normalization over channels and groups of them.
#ifndef TN_KERNELS_IMAGE_H
#define TN_KERNELS_IMAGE_H

#include "kernels/lines.h"

// An output is the weighted sum of `count` inputs from `first` on. The count is not 0.
typedef struct tn_filter {
  size_t first, count;
  const float *weights;
} tn_filter;

// x / (bias + scale * sum of squares)^power
typedef struct tn_response {
  float bias, scale, power;
} tn_response;

enum { TN_MAX_INTERLEAVED = 8 };

typedef struct tn_image_kernels {
  // Inputs and outputs are gapless runs of `inner` floats.
  void (*resample)(const tn_filter *taps, size_t outputs, size_t inner, const float *x, float *out);
  // The squares for x[i] are those of window[i + k * step], for k from 0 to `size` - 1.
  void (*respond)(tn_response response, size_t total, const float *window, size_t size, size_t step,
                  const float *x, float *out);
  // out[row * width + i] = x[i * stride + row], bit for bit. The width is 2, 4 or 8, and the rows
  // fill a vector.
  void (*interleave)(size_t width, size_t rows, const float *x, ptrdiff_t stride, float *out);
} tn_image_kernels;

// Each line becomes one of `outputs` elements.
typedef struct tn_resampling {
  const tn_kernels *kernels;
  tn_line_layout layout;
  size_t outputs;
  const tn_filter *taps;
} tn_resampling;

void tn_resample(const tn_resampling *plan, tn_team team, const float *x, float *out);

// Local response normalization. The lines run along the channels.
typedef struct tn_response_plan {
  const tn_kernels *kernels;
  tn_response response;
  size_t size;
  tn_line_layout layout;
} tn_response_plan;

void tn_respond(const tn_response_plan *plan, tn_team team, const float *x, float *out);

// A line is one channel of one sample, and `members` consecutive ones share their moments.
typedef struct tn_group_norm {
  const tn_kernels *kernels;
  size_t groups, members;
  bool scales_groups;  // The scales and shifts are by group, not by channel.
  float epsilon;
  tn_line_layout layout;
} tn_group_norm;

enum { TN_GROUP_FACTORS = 3 };

// The room that `factors` needs, which includes some to work in.
size_t tn_group_norm_floats(const tn_group_norm *norm);
// Writes every line's mean, then its scale, then its shift: y = (x - mean) * scale + shift.
void tn_find_group_factors(const tn_group_norm *norm, tn_team team, const float *x,
                           const float *scales, const float *shifts, float *factors);

#endif
