// The plain GEMM microkernel.
#include "kernels/vectorized/tile.h"

INLINE void multiply_tile(const tn_panel_product *p, operands *o, size_t row, const int rows,
                          const int vectors) {
  tile_sums sums;
  // A later block of the depth is summed apart, which keeps the error of a long sum down.
  bool from_zero = p->scales || p->resume;
  if (from_zero)
    EACH_ROW EACH_VECTOR sums[r][v] = vec_splat(0);
  else
    start_sums(p, o, row, sums, rows, vectors);
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r];
  const float *b = o->b;
  uintptr_t fetch = o->fetch;
  for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; run++) {
    ptrdiff_t at = run->offset;
    ptrdiff_t end = at + (ptrdiff_t)run->length;
    // Not unrolled: a second loop for the remainder makes GCC spill sums in the first.
    do {
      fetch_ahead(&fetch, o->fetch_step);
      add_step(sums, a, at, b, rows, vectors);
      b += vectors * LANES;
    } while (++at != end);
  }
  o->fetch = fetch;
  store_sums(p, o, row, from_zero, sums, rows, vectors);
}

TILE_TABLE(tiles, multiply_tile, TILE_ROWS);

void TN_FOR_ISA(tn_multiply_panel)(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&tiles, product, vectors, product->depth, vectors * sizeof(vec));
}
