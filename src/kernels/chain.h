// Several element-wise operations applied to a block while it is in cache. A chain is a step of its
// own, or the end of a matrix product or a depthwise convolution.
#ifndef TN_KERNELS_CHAIN_H
#define TN_KERNELS_CHAIN_H

#include "kernels/kernels.h"
#include "kernels/nest.h"

enum { TN_MAX_LINKS = 12 };

typedef struct tn_chain {
  size_t count;
  tn_link links[TN_MAX_LINKS];
} tn_chain;

// About how many cycles the chain takes per element.
double tn_chain_cycles(const tn_kernels *kernels, const tn_chain *chain);

// `planes` are the operands by stream. Stream 0 is where the running value starts; it may be `out`.
void tn_chain_apply(const tn_kernels *kernels, const tn_chain *chain, size_t rows, size_t columns,
                    const tn_plane *planes, float *out, ptrdiff_t out_stride);

// A chain over whole tensors. Stream 0 of the nest is the output and stream 1 the first value.
// Along a block's columns the output's stride is 1, and every other is 1 or 0.
typedef struct tn_map_job {
  const tn_kernels *kernels;
  tn_chain chain;
  tn_nest nest;
  bool is_narrow;
} tn_map_job;

// The job has its kernels.
void tn_map_init(tn_map_job *job, const tn_view *views, int count);
// `streams` point to each view's first element.
void tn_map_run(const tn_map_job *job, tn_team team, void *const *streams);

// What follows the sums of a product or a convolution: a residual and a clamp in registers, then
// a chain. Every operand is a plane of the same rows and columns as the result.
typedef struct tn_epilogue {
  int bias_stream, residual_stream;  // 0 for none.
  float low, high;
  tn_chain chain;
  int streams;
  ptrdiff_t strides[TN_MAX_STREAMS];
  bool repeats[TN_MAX_STREAMS];
} tn_epilogue;

// An epilogue that does nothing, with `streams` streams taken. Stream 0 is the result.
tn_epilogue tn_epilogue_empty(int streams);
// Adds a link, in registers if it can go there. Its stream, if any, is already described.
// The chain must have room.
void tn_epilogue_add(tn_epilogue *epilogue, tn_link link, bool takes_residual);
// `streams` point to row 0 and column 0. The results from `row` and `column` on are meant.
tn_finish tn_epilogue_finish(const tn_epilogue *epilogue, float *const *streams, size_t row,
                             size_t column);
void tn_epilogue_apply_chain(const tn_kernels *kernels, const tn_epilogue *epilogue,
                             float *const *streams, size_t row, size_t column, size_t rows,
                             size_t columns);

#endif
