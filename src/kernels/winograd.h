// Winograd convolution over channels-last pixels, for windows of up to 7 taps a side.
//
// It reads the same packed weights as the direct convolution, and transforms them a piece at a
// time as it goes. That costs as much as five or six more tiles, and spares memory, its bandwidth
// and loading time a fourfold growth of the weights. It also leaves the tile free until binding.
//
// A strided convolution is a dense one with fewer taps, whose channels are the input's at each
// phase of the stride. A dilated one is a dense one on each of several interleaved grids. A tile of
// one point leaves its axis untransformed, with each tap as a phase.
#ifndef TN_KERNELS_WINOGRAD_H
#define TN_KERNELS_WINOGRAD_H

#include "kernels/gemm.h"

typedef struct tn_winograd_axis {
  tn_window_axis window;
  ptrdiff_t input_stride;
  // Set by tn_winograd_choose.
  size_t phases, taps, points, outputs, tiles;
} tn_winograd_axis;

// Its streams are a GEMM's. The epilogue's rows are the output's pixels.
typedef struct tn_winograd {
  const tn_kernels *kernels;
  const tn_gemm_kernel *kernel;         // The plain one or the paired one.
  tn_winograd_axis deep, down, across;  // The first always has one point.
  size_t batch, groups;
  size_t channels, filters;  // Of one group.
  ptrdiff_t batch_stride;    // Of the input.
  tn_epilogue epilogue;
} tn_winograd;

// Of the product at each point.
static inline size_t tn_winograd_depth(const tn_winograd *c) {
  return (size_t)c->deep.window.kernel * c->down.phases * c->across.phases * c->channels;
}

// Picks the cheapest tile, from one sample's sizes alone. False if the direct method is cheaper.
bool tn_winograd_choose(tn_winograd *convolution);
// Gives the axis a tile of 1, 4, 6 or 8 points. False if its window does not suit that.
bool tn_winograd_set_points(tn_winograd_axis *axis, size_t points);
// Whether its products are paired, with the tile that is set.
bool tn_winograd_pairs(const tn_winograd *convolution);
// About how many cycles one sample takes with the tile that is set.
double tn_winograd_cycles(const tn_winograd *convolution);

tn_status tn_winograd_run(const tn_winograd *convolution, tn_team team, tn_arena *scratch,
                          void *const *streams);

#endif
