// Products with too few columns to fill a vector. Vectors run along the depth instead, and B is
// packed a column at a time.
#include "kernels/vectorized/tile.h"

#define MAX_COLUMNS TN_MIN(MAX_VECTORS, LANES / 2)
#define NARROW_ROWS(columns) ((columns) > MAX_COLUMNS ? 0 : TILE_ROWS(columns))

static void pack_columns(const tn_pack_source *layout, const tn_unaligned_float *source,
                         const float *scale, size_t columns, float *panel) {
  for (size_t column = 0; column < columns; column++)
    for (ptrdiff_t outer = 0; outer < (ptrdiff_t)layout->outer_count; outer++)
      for (ptrdiff_t inner = 0; inner < (ptrdiff_t)layout->inner_count; inner++)
        *panel++ = source[tn_source_column(layout, column) + outer * layout->outer_stride +
                          inner * layout->inner_stride] *
                   (scale ? scale[column] : 1);
}

// Here a tile has a vector for each column.
INLINE void multiply_narrow(const tn_panel_product *p, operands *o, size_t row, const int rows,
                            const int vectors) {
  tile_sums parts;
  EACH_ROW EACH_VECTOR parts[r][v] = vec_splat(0);
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r];
  const float *b = o->b;
  for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; b += run++->length) {
    FOR_VECTORS(at, count, run->length, {
      vec weights[MAX_VECTORS];
      EACH_VECTOR weights[v] = vec_load_some(b + (size_t)v * p->depth + at, count);
      EACH_ROW {
        vec x = vec_load_some(a[r] + run->offset + at, count);
        EACH_VECTOR parts[r][v] = vec_accumulate(parts[r][v], x, weights[v]);
      }
    });
  }
  tile_sums sums;
  start_sums(p, o, row, sums, rows, 1);
  EACH_ROW {
    vec totals = vec_splat(0);
    EACH_VECTOR totals[v % LANES] = vec_sum(parts[r][v]);
    sums[r][0] += totals;
  }
  store_sums(p, o, row, false, sums, rows, 1);
}

TILE_TABLE(tiles, multiply_narrow, NARROW_ROWS);

static void multiply(const tn_panel_product *product) {
  multiply_tiles(&tiles, product, product->columns, 1, 0);
}

const tn_gemm_kernel TN_FOR_ISA(tn_narrow_kernel) = {.name = "gemm narrow",
                                                     .lanes = 1,
                                                     .columns = MAX_COLUMNS,
                                                     .max_columns = MAX_COLUMNS,
                                                     .rows = MAX_ROWS,
                                                     .max_depth = SIZE_MAX,
                                                     .depth_unit = 1,
                                                     .pack = pack_columns,
                                                     .multiply = multiply};
