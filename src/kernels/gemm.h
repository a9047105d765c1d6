// The GEMM driver: blocking, threading and the epilogue around a microkernel.
//
// B is packed into panels. A is read where it lies: its rows may be anywhere, and each is a list
// of runs. That makes a convolution over channels-last pixels a GEMM, with no im2col buffer.
#ifndef TN_KERNELS_GEMM_H
#define TN_KERNELS_GEMM_H

#include "base/arena.h"
#include "kernels/chain.h"
#include "kernels/packing.h"

// Multiplies rows that the kernel has prepared, and by its plain method those that it refused.
void tn_multiply_prepared(const tn_gemm_kernel *kernel, const tn_panel_product *product,
                          const float *prepared, const ptrdiff_t *offsets);

// The offsets of `count` of a view's elements, from number `first` on.
void tn_list_rows(const tn_view *rows, size_t first, size_t count, ptrdiff_t *offsets);

// Strides that are an odd number of cache lines spread rows over the cache's sets.
static inline size_t tn_odd_lines(size_t floats) {
  const size_t line = TN_CACHE_LINE / sizeof(float);
  return (tn_divide_up(floats, line) | 1) * line;
}

// The first streams of a product's epilogue.
enum { TN_GEMM_C, TN_GEMM_A, TN_GEMM_B, TN_GEMM_STREAMS };

// Runs that are summed in one call of the microkernel.
typedef struct tn_depth_block {
  const tn_row_run *runs;
  size_t run_count, depth;
} tn_depth_block;

typedef struct tn_gemm {
  const tn_kernels *kernels;
  const tn_gemm_kernel *kernel;  // The one that B is packed for.
  tn_view rows;                  // Where each row of A starts.
  size_t columns;
  int batch_rank;
  size_t batch_dims[TN_MAX_RANK];
  ptrdiff_t batch_strides[TN_MAX_RANK][TN_MAX_STREAMS];
  tn_epilogue epilogue;

  // Set by tn_gemm_plan.
  size_t depth, batch_count, row_count, panel_count;
  bool streams_b;
  size_t prepared_stride;
  TN_LIST(tn_depth_block) depth_blocks;
} tn_gemm;

// Finishes a description that has every field above filled in. Neighbouring runs are joined.
tn_status tn_gemm_plan(tn_gemm *gemm, tn_arena *arena, const tn_row_run *runs, size_t run_count);
tn_status tn_gemm_run(const tn_gemm *gemm, tn_team team, tn_arena *scratch, void *const *streams);

#endif
