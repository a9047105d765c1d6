#include "ops/dot_products.h"

#include <string.h>

#include "base/checked.h"

// A tile's sums fill half of the 16 vector registers that every target has.
enum { TILE_ROWS = 2, TILE_COLUMNS = 4 };

typedef double pair __attribute__((vector_size(2 * sizeof(double))));

static pair load_pair(const double *values) {
  pair loaded;
  memcpy(&loaded, values, sizeof loaded);
  return loaded;
}

// Inlined, so that `height` is a constant and the sums stay in registers.
static inline __attribute__((always_inline)) void add_tile(const tn_dot_products *p, size_t row,
                                                           size_t height, size_t column) {
  const double *a = p->a + row * p->a_stride;
  const double *b[TILE_COLUMNS];
  for (size_t j = 0; j < TILE_COLUMNS; j++)
    b[j] = p->b + TN_MIN(column + j, p->columns - 1) * p->depth;
  pair sums[TILE_ROWS][TILE_COLUMNS] = {0};
  size_t k = 0;
  for (; k + 2 <= p->depth; k += 2)
    for (size_t i = 0; i < height; i++)
      for (size_t j = 0; j < TILE_COLUMNS; j++)
        sums[i][j] += load_pair(a + i * p->a_stride + k) * load_pair(b[j] + k);
  for (size_t i = 0; i < height; i++) {
    for (size_t j = 0; j < TILE_COLUMNS; j++) {
      double last = k < p->depth ? a[i * p->a_stride + k] * b[j][k] : 0;
      if (column + j < p->columns)
        p->c[(row + i) * p->c_stride + column + j] += sums[i][j][0] + sums[i][j][1] + last;
    }
  }
}

static void add_column_tiles(const void *job, size_t begin, size_t end) {
  const tn_dot_products *p = job;
  for (size_t column = begin * TILE_COLUMNS; column < end * TILE_COLUMNS; column += TILE_COLUMNS) {
    size_t row = 0;
    for (; row + TILE_ROWS <= p->rows; row += TILE_ROWS) add_tile(p, row, TILE_ROWS, column);
    for (; row < p->rows; row++) add_tile(p, row, 1, column);
  }
}

void tn_add_dot_products(tn_team team, const tn_dot_products *products) {
  if (!products->rows || !products->depth) return;
  double tile_cycles = (double)products->rows * (double)products->depth * TILE_COLUMNS / 2;
  tn_parallel_ranges(team, tn_divide_up(products->columns, TILE_COLUMNS), tile_cycles,
                     add_column_tiles, products);
}
