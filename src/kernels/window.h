// How a window slides along one axis, for convolution and pooling.
#ifndef TN_KERNELS_WINDOW_H
#define TN_KERNELS_WINDOW_H

#include "base/checked.h"

typedef struct tn_window_axis {
  int64_t input, output;  // Sizes.
  int64_t kernel, stride, dilation;
  int64_t pad_begin, pad_end;
} tn_window_axis;

// Where tap 0 of the window at `position` falls. It is negative in the padding.
static inline int64_t tn_window_origin(const tn_window_axis *axis, int64_t position) {
  return position * axis->stride - axis->pad_begin;
}

static inline int64_t tn_padded_size(const tn_window_axis *axis) {
  int64_t reach = (axis->output - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
  return TN_MAX(reach, axis->pad_begin + axis->input);
}

typedef struct tn_taps {
  int64_t first, end;
} tn_taps;

// The taps of the window at `position` that fall from `low` to `high` - 1.
static inline tn_taps tn_window_taps_within(const tn_window_axis *axis, int64_t position,
                                            int64_t low, int64_t high) {
  int64_t origin = tn_window_origin(axis, position);
  tn_taps taps = {0, axis->kernel};
  if (origin < low) taps.first = (low - origin + axis->dilation - 1) / axis->dilation;
  if (origin + (axis->kernel - 1) * axis->dilation >= high)
    taps.end = (high - origin + axis->dilation - 1) / axis->dilation;
  taps.end = TN_MAX(taps.end, taps.first);
  return taps;
}

static inline tn_taps tn_window_taps(const tn_window_axis *axis, int64_t position) {
  return tn_window_taps_within(axis, position, 0, axis->input);
}

// How many taps an average divides by. A window may overhang even the padding.
static inline int64_t tn_window_divisor(const tn_window_axis *axis, int64_t position,
                                        bool count_padding) {
  tn_taps taps = count_padding ? tn_window_taps_within(axis, position, -axis->pad_begin,
                                                       axis->input + axis->pad_end)
                               : tn_window_taps(axis, position);
  return taps.end - taps.first;
}

#endif
