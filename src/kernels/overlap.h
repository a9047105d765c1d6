// The second half of a transposed convolution: adding what each tap of each input pixel gives to
// the output pixel that it falls on. Channels are innermost.
#ifndef TN_KERNELS_OVERLAP_H
#define TN_KERNELS_OVERLAP_H

#include "kernels/chain.h"

// The first streams of the epilogue. There is a term for each tap, input pixel and channel.
enum { TN_OVERLAP_OUTPUT, TN_OVERLAP_TERMS, TN_OVERLAP_STREAMS };

typedef struct tn_overlap {
  const tn_kernels *kernels;
  size_t batch, channels;
  int rank;
  // Of the convolution that is undone, so an axis's `input` is the size of the result.
  tn_window_axis axes[TN_MAX_RANK - 2];
  ptrdiff_t tap_stride, pixel_stride;  // Of the terms.
  tn_epilogue epilogue;                // Its rows are the output's pixels. It has no residual.
} tn_overlap;

void tn_overlap_run(const tn_overlap *overlap, tn_team team, void *const *streams);

#endif
