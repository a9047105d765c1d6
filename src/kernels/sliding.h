// The drivers for depthwise convolution and pooling, over two spatial axes.
#ifndef TN_KERNELS_SLIDING_H
#define TN_KERNELS_SLIDING_H

#include "kernels/chain.h"

// The first streams of the epilogue. Only a convolution has weights, packed as one panel.
enum { TN_SLIDING_OUTPUT, TN_SLIDING_INPUT, TN_SLIDING_WEIGHTS };

// The channels are innermost.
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

enum { TN_MAX_POOLED_LINE = 4096 };

// Pooling without a change of layout, for a map whose pixels lie side by side. The stride across is
// 1 or 2, a padded row is at most TN_MAX_POOLED_LINE long, and the output is row-major.
typedef struct tn_planar_pool {
  const tn_kernels *kernels;
  tn_window_axis down, across;
  size_t batch, channels;
  ptrdiff_t batch_stride, channel_stride, row_stride;  // Of the input.
  const float *divisors;  // An average's taps across, for each column. NULL for a maximum.
  bool count_padding;
} tn_planar_pool;

void tn_planar_pool_run(const tn_planar_pool *pool, tn_team team, const float *input,
                        float *output);

#endif
