// The GEMM microkernel: one body, compiled for every tile that fits the registers.
// Every sum runs in the order of the depth, so no choice of tile or block changes a result.
#include "kernels/vectorized/entries.h"

// The next panel is fetched a little at a time, all through the work on this one. It is an integer
// because it may pass the end of the weights, where a prefetch does nothing.
typedef struct lookahead {
  uintptr_t address, step;
} lookahead;

typedef struct operands {
  const float *a, *b;
  float *c;
  lookahead ahead;
} operands;

#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)

INLINE void accumulate(vec sums[MAX_ROWS][MAX_VECTORS], const float *const *a, ptrdiff_t at,
                       const float *b, const int rows, const int vectors) {
  vec weights[MAX_VECTORS];
  EACH_VECTOR weights[v] = vec_load(b + v * LANES);
  EACH_ROW {
    vec factor = vec_splat(a[r][at]);
    EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], factor, weights[v]);
  }
}

// `tail` is the number of lanes in the last vector.
#define WIDTH(v) ((v) == vectors - 1 ? tail : LANES)

INLINE void start_sums(const tn_panel_product *p, const float *c, vec sums[MAX_ROWS][MAX_VECTORS],
                       const int rows, const int vectors, size_t tail) {
  if (p->resume) {
    EACH_ROW EACH_VECTOR sums[r][v] = vec_load_some(c + r * p->c_stride + v * LANES, WIDTH(v));
    return;
  }
  const float *bias = p->finish.bias;
  EACH_VECTOR {
    vec start = bias ? vec_load_some(bias + v * LANES, WIDTH(v)) : vec_splat(0);
    EACH_ROW sums[r][v] = start;
  }
}

INLINE void store_sums(const tn_panel_product *p, size_t row, float *c,
                       vec sums[MAX_ROWS][MAX_VECTORS], const int rows, const int vectors,
                       size_t tail) {
  if (p->finish.residual) {
    ptrdiff_t stride = p->finish.residual_stride;
    const float *residual = p->finish.residual + (ptrdiff_t)row * stride;
    EACH_ROW EACH_VECTOR sums[r][v] += vec_load_some(residual + r * stride + v * LANES, WIDTH(v));
  }
  float low = p->finish.low;
  float high = p->finish.high;
  if (low != -INFINITY) EACH_ROW EACH_VECTOR sums[r][v] = vec_at_least(vec_splat(low), sums[r][v]);
  if (high != INFINITY) EACH_ROW EACH_VECTOR sums[r][v] = vec_at_most(vec_splat(high), sums[r][v]);
  ptrdiff_t stride = p->c_stride;
  EACH_ROW EACH_VECTOR vec_store_some(c + r * stride + v * LANES, sums[r][v], WIDTH(v));
}

INLINE void multiply_tile(const tn_panel_product *p, operands *o, size_t row, const int rows,
                          const int vectors) {
  size_t tail = p->columns - (size_t)(vectors - 1) * LANES;
  vec sums[MAX_ROWS][MAX_VECTORS];
  start_sums(p, o->c + (ptrdiff_t)row * p->c_stride, sums, rows, vectors, tail);
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r];
  const float *b = o->b;
  uintptr_t fetch = o->ahead.address;
  for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; run++) {
    ptrdiff_t at = run->offset;
    ptrdiff_t end = at + (ptrdiff_t)run->length;
    // Not unrolled: a second loop for the remainder makes GCC spill sums in the first.
    do {
      __builtin_prefetch((const void *)fetch, 0, 2);
      fetch += o->ahead.step;
      accumulate(sums, a, at, b, rows, vectors);
      b += vectors * LANES;
    } while (++at != end);
  }
  o->ahead.address = fetch;
  float *c = o->c + (ptrdiff_t)row * p->c_stride;
  if (tail == LANES)
    store_sums(p, row, c, sums, rows, vectors, LANES);
  else
    store_sums(p, row, c, sums, rows, vectors, tail);
}

typedef void (*tile_function)(const tn_panel_product *p, operands *o, size_t row, size_t count);

// `count` tiles of one shape. Shapes that do not fit the registers compile to nothing.
#define TILES(rows, vectors)                                                                     \
  static void tiles_##rows##x##vectors(const tn_panel_product *p, operands *o, size_t row,       \
                                       size_t count) {                                           \
    if ((vectors) > MAX_VECTORS || (rows) > TILE_ROWS(vectors)) return;                          \
    for (; count--; row += (rows)) multiply_tile(p, o, row, rows, TN_MIN(vectors, MAX_VECTORS)); \
  }
#define TILES_NAME(rows, vectors) tiles_##rows##x##vectors,
#define HEIGHTS(make, v) \
  make(1, v) make(2, v) make(3, v) make(4, v) make(5, v) make(6, v) make(7, v) make(8, v)
#define SHAPES(make) \
  HEIGHTS(make, 1) HEIGHTS(make, 2) HEIGHTS(make, 3) HEIGHTS(make, 4) HEIGHTS(make, 5)

SHAPES(TILES)
static const tile_function tiles[] = {SHAPES(TILES_NAME)};

void TN_FOR_ISA(tn_multiply_panel)(const tn_panel_product *product) {
  static const uint32_t heights[] = {TILE_ROWS(1), TILE_ROWS(2), TILE_ROWS(3), TILE_ROWS(4),
                                     TILE_ROWS(5)};
  uint32_t vectors = (uint32_t)tn_divide_up(product->columns, LANES);
  // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
  uint32_t count = ((uint32_t)product->rows + heights[vectors - 1] - 1) / heights[vectors - 1];
  uint32_t height = (uint32_t)product->rows / count;
  uint32_t taller = (uint32_t)product->rows % count;
  uint32_t row_bytes =
      product->next_size ? (uint32_t)(product->next_size * sizeof(float)) / (uint32_t)product->depth
                         : vectors * sizeof(vec);
  lookahead ahead = {(uintptr_t)product->next_b, TN_MIN((row_bytes + count - 1) / count, 64)};
  const tile_function *by_height = tiles + (vectors - 1) * MAX_ROWS;
  operands at = {product->a, product->b, product->c, ahead};
  for (size_t left = product->repeats;; left--) {
    if (taller) by_height[height](product, &at, 0, taller);
    by_height[height - 1](product, &at, taller * (height + 1), count - taller);
    if (!left) return;
    at.a += product->a_step;
    at.b += product->b_step;
    at.c += product->c_step;
  }
}

void TN_FOR_ISA(tn_pack_panel)(const tn_pack_source *layout, const tn_unaligned_float *source,
                               const float *scale, size_t columns, float *panel) {
  size_t width = tn_round_up(columns, LANES);
  ptrdiff_t step = layout->column_stride;
  // The inner index goes outermost because convolution weights are stored that way.
  for (size_t inner = 0; inner < layout->inner_count; inner++) {
    for (size_t outer = 0; outer < layout->outer_count; outer++) {
      const tn_unaligned_float *from = source + (ptrdiff_t)outer * layout->outer_stride +
                                       (ptrdiff_t)inner * layout->inner_stride;
      float *to = panel + (outer * layout->inner_count + inner) * width;
      FOR_VECTORS(j, count, columns, {
        vec values = vec_splat(0);
        if (step == 1)
          values = vec_load_some(from + j, count);
        else
          UNROLL for (size_t i = 0; i < LANES; i++) if (i < count) values[i] =
              from[(ptrdiff_t)(j + i) * step];
        vec_store(to + j, scale ? values * vec_load_some(scale + j, count) : values);
      });
    }
  }
}
