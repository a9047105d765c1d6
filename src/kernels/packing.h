// The form in which a GEMM reads B: panels of a few vectors' width, one after another.
#ifndef TN_KERNELS_PACKING_H
#define TN_KERNELS_PACKING_H

#include "base/pool.h"
#include "kernels/microkernel.h"
#include "tensor/view.h"

size_t tn_count_panels(const tn_gemm_kernel *kernel, size_t columns);
// The first column of a panel; for the one after the last, the number of columns.
size_t tn_panel_column(const tn_gemm_kernel *kernel, size_t columns, size_t panel);

// The floats that one column of this depth takes.
static inline size_t tn_packed_depth(const tn_gemm_kernel *kernel, size_t depth) {
  return kernel->is_halved ? (depth + 1) / 2 : depth;
}

// The depth is summed in blocks of this size, and a last one that is no larger.
size_t tn_block_depth(const tn_gemm_kernel *kernel, size_t depth);
// What follows the panels of a matrix, if its kernel balances it.
tn_balance tn_locate_balance(const tn_gemm_kernel *kernel, size_t depth, size_t columns,
                             float *packed);

// Packing one matrix, or a batch of them one after another.
typedef struct tn_packing {
  const tn_gemm_kernel *kernel;
  tn_pack_source layout;
  size_t columns;
  bool one_panel;  // However wide: a depthwise convolution's weights, with a row per tap.
  tn_view batch;   // Where each matrix starts in the source.
} tn_packing;

static inline size_t tn_packing_depth(const tn_packing *packing) {
  return packing->layout.outer_count * packing->layout.inner_count;
}

// The floats that one packed matrix takes.
size_t tn_packed_size(const tn_packing *packing);
// `scale` has a factor for each column of each matrix, or is NULL.
void tn_pack(const tn_packing *packing, tn_team team, const tn_unaligned_float *source,
             const float *scale, float *packed);

#endif
