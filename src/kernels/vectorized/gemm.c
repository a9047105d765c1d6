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
  add_runs(vec_accumulate, p, o, row, sums, rows, vectors);
  store_sums(p, o, row, from_zero, sums, rows, vectors);
}

TILE_TABLE(tiles, multiply_tile, TILE_ROWS);

void TN_FOR_ISA(tn_multiply_panel)(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&tiles, product, vectors, product->depth, vectors * sizeof(vec));
}
