// Sending each stretch of prepared rows to the kernel that takes it.
#include "kernels/gemm.h"

typedef enum row_kind { PREPARED, REFUSED, ZEROS } row_kind;

typedef struct stretch {
  row_kind kind;
  size_t end;
} stretch;

// Zeros count only if they fill a tile, as under a wide padding. Fewer would just break tiles up.
static stretch next_stretch(const tn_row_balance *balances, size_t first, size_t rows,
                            size_t tile) {
  size_t end = first;
  while (end < rows && balances[end].scale < 0) end++;
  if (end > first) return (stretch){REFUSED, end};
  while (end < rows && balances[end].scale == 0) end++;
  if (end - first >= tile) return (stretch){ZEROS, end};
  for (size_t zeros = 0; end < rows && balances[end].scale >= 0; end++) {
    zeros = balances[end].scale == 0 ? zeros + 1 : 0;
    if (zeros == tile) return (stretch){PREPARED, end + 1 - tile};
  }
  return (stretch){PREPARED, end};
}

void tn_multiply_prepared(const tn_gemm_kernel *kernel, const tn_panel_product *product,
                          const float *prepared, const ptrdiff_t *offsets) {
  const tn_row_run whole_row = {0, product->depth};
  stretch s = {PREPARED, product->rows};
  for (size_t first = 0; first < product->rows; first = s.end) {
    if (kernel->balance)
      s = next_stretch(product->row_balances, first, product->rows, kernel->rows);
    tn_panel_product part = *product;
    part.rows = s.end - first;
    part.c += (ptrdiff_t)first * part.c_stride;
    if (part.finish.residual)
      part.finish.residual += (ptrdiff_t)first * part.finish.residual_stride;
    if (s.kind == PREPARED) {
      part.a = prepared;
      part.row_offsets = offsets + first;
      part.runs = &whole_row;
      part.row_balances += first;
      kernel->multiply_prepared(&part);
      continue;
    }
    part.row_offsets += first;
    // A product of no depth only finishes.
    if (s.kind == ZEROS) part.run_count = part.depth = part.next_size = 0;
    kernel->multiply(&part);
  }
}
