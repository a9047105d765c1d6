// What the GEMM microkernels share: a tile of sums in registers, its start and its end, and the
// table that holds a kernel's body compiled for every tile that fits.
#ifndef TN_KERNELS_VECTORIZED_TILE_H
#define TN_KERNELS_VECTORIZED_TILE_H

#include "base/context.h"
#include "kernels/vectorized/vector.h"

// A tile's sums, one row of B and one value of A must fit the registers, and it needs eight sums or
// more to hide the latency of two FMA units. Each row also holds a pointer.
#define MAIN_VECTORS (REGISTERS / 8)
#define MAX_VECTORS (MAIN_VECTORS + 1)
#define MAX_ROWS 8
#define TILE_ROWS(vectors) TN_MIN((REGISTERS - 1 - (vectors)) / (vectors), MAX_ROWS)

// A panel of 64 KB stays in the smallest L2 cache, beside a block of A and the panel being fetched.
#define PANEL_DEPTH ((64 << 10) / sizeof(vec) / MAIN_VECTORS)
#define PANEL_SHAPE                                                                    \
  .lanes = LANES, .columns = MAIN_VECTORS * LANES, .max_columns = MAX_VECTORS * LANES, \
  .rows = TILE_ROWS(MAIN_VECTORS)

__typeof__(*((tn_gemm_kernel *)0)->pack) TN_FOR_ISA(tn_pack_panel),
    TN_FOR_ISA(tn_pack_halved_panel);
void TN_FOR_ISA(tn_multiply_panel)(const tn_panel_product *product);
extern const tn_gemm_kernel TN_FOR_ISA(tn_narrow_kernel), TN_FOR_ISA(tn_paired_kernel),
    TN_FOR_ISA(tn_halved_kernel), TN_FOR_ISA(tn_bfloat16_kernel);

typedef struct operands {
  const float *a, *b;
  float *c;
  // The next panel is fetched a little at a time, all through the work on this one. The address is
  // an integer because it may pass the end of the weights, where a prefetch does nothing.
  uintptr_t fetch, fetch_step;
} operands;

typedef vec tile_sums[MAX_ROWS][MAX_VECTORS];

#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)

INLINE void fetch_ahead(uintptr_t *fetch, uintptr_t step) {
  __builtin_prefetch((const void *)*fetch, 0, 2);
  *fetch += step;
}

// Adds the products of a lane's floats, bfloat16 pairs or integer words. A constant at each call.
typedef vec (*accumulator)(vec sum, vec a, vec b);

// One step of the depth.
INLINE void add_step(accumulator accumulate, tile_sums sums, const float *const *a, ptrdiff_t at,
                     const float *b, const int rows, const int vectors) {
  vec weights[MAX_VECTORS];
  EACH_VECTOR weights[v] = vec_load(b + v * LANES);
  EACH_ROW {
    vec factor = vec_load_splat(a[r] + at);
    EACH_VECTOR sums[r][v] = accumulate(sums[r][v], factor, weights[v]);
  }
}

// Every step of every run.
INLINE void add_runs(accumulator accumulate, const tn_panel_product *p, operands *o, size_t row,
                     tile_sums sums, const int rows, const int vectors) {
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
      add_step(accumulate, sums, a, at, b, rows, vectors);
      b += vectors * LANES;
    } while (++at != end);
  }
  o->fetch = fetch;
}

// The lanes that vector v has, where the last has `tail`.
#define WIDTH(v) ((v) == vectors - 1 ? tail : LANES)

INLINE size_t tail_of(const tn_panel_product *p, const int vectors) {
  return p->columns - (size_t)(vectors - 1) * LANES;
}

// Sets the sums to what the products are added to, or else scales them and adds that.
INLINE void load_sums(const tn_panel_product *p, const float *c, tile_sums sums, const int rows,
                      const int vectors, size_t tail, const bool adds) {
  vec scales[MAX_VECTORS];
  EACH_VECTOR scales[v] = adds && p->scales ? vec_load(p->scales + v * LANES) : vec_splat(1);
  const float *bias = p->finish.bias;
  if (p->resume) {
    EACH_ROW EACH_VECTOR {
      vec start = vec_load_some(c + r * p->c_stride + v * LANES, WIDTH(v));
      sums[r][v] = adds ? vec_fma(sums[r][v], scales[v], start) : start;
    }
    return;
  }
  EACH_VECTOR {
    vec start = bias ? vec_load_some(bias + v * LANES, WIDTH(v)) : vec_splat(0);
    EACH_ROW sums[r][v] = adds ? vec_fma(sums[r][v], scales[v], start) : start;
  }
}

INLINE void start_sums(const tn_panel_product *p, const operands *o, size_t row, tile_sums sums,
                       const int rows, const int vectors) {
  load_sums(p, o->c + (ptrdiff_t)row * p->c_stride, sums, rows, vectors, tail_of(p, vectors),
            false);
}

INLINE void store_lanes(const tn_panel_product *p, size_t row, float *c, bool from_zero,
                        tile_sums sums, const int rows, const int vectors, size_t tail) {
  if (from_zero) load_sums(p, c, sums, rows, vectors, tail, true);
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

// Sums that began `from_zero`, and not with start_sums, may have scales.
INLINE void store_sums(const tn_panel_product *p, const operands *o, size_t row, bool from_zero,
                       tile_sums sums, const int rows, const int vectors) {
  float *c = o->c + (ptrdiff_t)row * p->c_stride;
  size_t tail = tail_of(p, vectors);
  if (tail == LANES)
    store_lanes(p, row, c, from_zero, sums, rows, vectors, LANES);
  else
    store_lanes(p, row, c, from_zero, sums, rows, vectors, tail);
}

// Multiplies `count` tiles of one shape.
typedef void (*tile_function)(const tn_panel_product *p, operands *o, size_t row, size_t count);

#define EACH_HEIGHT(make, v, ...)                                                                 \
  make(1, v, __VA_ARGS__) make(2, v, __VA_ARGS__) make(3, v, __VA_ARGS__) make(4, v, __VA_ARGS__) \
      make(5, v, __VA_ARGS__) make(6, v, __VA_ARGS__) make(7, v, __VA_ARGS__)                     \
          make(8, v, __VA_ARGS__)
#define EACH_SHAPE(make, ...)       \
  EACH_HEIGHT(make, 1, __VA_ARGS__) \
  EACH_HEIGHT(make, 2, __VA_ARGS__) \
  EACH_HEIGHT(make, 3, __VA_ARGS__) \
  EACH_HEIGHT(make, 4, __VA_ARGS__) EACH_HEIGHT(make, 5, __VA_ARGS__)

// Shapes that do not fit the registers compile to nothing.
#define TILE_FUNCTION(rows, vectors, body, height)                                          \
  static void body##_##rows##x##vectors(const tn_panel_product *p, operands *o, size_t row, \
                                        size_t count) {                                     \
    if ((vectors) > MAX_VECTORS || (rows) > height(vectors)) return;                        \
    for (; count--; row += (rows)) body(p, o, row, rows, TN_MIN(vectors, MAX_VECTORS));     \
  }
#define TILE_NAME(rows, vectors, body, height) body##_##rows##x##vectors,

typedef struct tile_table {
  uint32_t heights[5];
  tile_function functions[5 * MAX_ROWS];
} tile_table;

// `body` multiplies one tile, and `height` gives the most rows for a number of vectors.
#define TILE_TABLE(table, body, height)                                                     \
  EACH_SHAPE(TILE_FUNCTION, body, height)                                                   \
  static const tile_table table = {{height(1), height(2), height(3), height(4), height(5)}, \
                                   {EACH_SHAPE(TILE_NAME, body, height)}}

// A tile takes `steps` steps through the panel. Each reads `step_bytes` and may fetch one line.
INLINE void multiply_tiles(const tile_table *table, const tn_panel_product *product, size_t vectors,
                           size_t steps, size_t step_bytes) {
  uint32_t most = table->heights[vectors - 1];
  // Tiles of nearly equal height: a last one of a row or two would wait on its own sums.
  uint32_t count = ((uint32_t)product->rows + most - 1) / most;
  uint32_t height = (uint32_t)product->rows / count;
  uint32_t taller = (uint32_t)product->rows % count;
  if (product->next_size)
    step_bytes = (uint32_t)(product->next_size * sizeof(float)) / (uint32_t)steps;
  const tile_function *by_height = table->functions + (vectors - 1) * MAX_ROWS;
  operands at = {product->a, product->b, product->c, (uintptr_t)product->next_b,
                 TN_MIN(((uint32_t)step_bytes + count - 1) / count, TN_CACHE_LINE)};
  // Fetching a small part of a second stream would only hinder the processor's own fetching of the
  // first.
  if (!product->next_b || step_bytes > count * 2 * TN_CACHE_LINE) {
    at.fetch = (uintptr_t)product->b;
    at.fetch_step = 0;
  }
  for (size_t left = product->repeats;; left--) {
    if (taller) by_height[height](product, &at, 0, taller);
    by_height[height - 1](product, &at, taller * (height + 1), count - taller);
    if (!left) return;
    at.a += product->a_step;
    at.b += product->b_step;
    at.c += product->c_step;
  }
}

INLINE size_t vectors_of(const tn_panel_product *product) {
  return tn_divide_up(product->columns, LANES);
}

#endif
