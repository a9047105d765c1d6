// The driver for depthwise convolution and pooling: two spatial axes, channels last.
#ifndef TN_KERNELS_SLIDING_H
#define TN_KERNELS_SLIDING_H

#include "kernels/chain.h"

// The first streams of the epilogue. Only a convolution has weights, packed as one panel.
enum { TN_SLIDING_OUTPUT, TN_SLIDING_INPUT, TN_SLIDING_WEIGHTS };

typedef struct tn_sliding {
  const tn_kernels *kernels;
  void (*kernel)(const tn_window_row *row);
  tn_window_axis down, across;
  size_t batch, channels;                            // Of the output.
  size_t group_channels, group_filters;              // 0 without weights.
  ptrdiff_t batch_stride, row_stride, pixel_stride;  // Of the input.
  bool count_padding;
  tn_epilogue epilogue;  // Its rows are the output's pixels. It has no residual.
} tn_sliding;

void tn_sliding_run(const tn_sliding *sliding, tn_team team, void *const *streams);

#endif
