// Products with bfloat16 weights and float32 sums. One kernel widens the weights, which pays where
// memory is the limit. The other narrows A too, for processors that multiply bfloat16 faster.
#include "kernels/vectorized/bfloat16.h"
#include "kernels/vectorized/tile.h"

// Widening takes a register.
#define HALVED_ROWS(vectors) TN_MIN((REGISTERS - 2 - (vectors)) / (vectors), MAX_ROWS)

// A's rows are one run, of even length.
INLINE void multiply_halved(const tn_panel_product *p, operands *o, size_t row, const int rows,
                            const int vectors) {
  tile_sums sums;
  EACH_ROW EACH_VECTOR sums[r][v] = vec_splat(0);
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r] + p->runs->offset;
  const float *b = o->b;
  uintptr_t fetch = o->fetch;
  for (size_t at = 0; at < p->depth; at += 2, b += vectors * LANES) {
    fetch_ahead(&fetch, o->fetch_step);
    UNROLL for (size_t half = 0; half < 2; half++) {
      vec weights[MAX_VECTORS];
      EACH_VECTOR {
        vec pairs = vec_load(b + v * LANES);
        weights[v] = half ? vec_later_half(pairs) : vec_earlier_half(pairs);
      }
      EACH_ROW {
        vec factor = vec_load_splat(&a[r][at + half]);
        EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], factor, weights[v]);
      }
      // Loading the pairs again is cheaper than spilling sums to keep them.
      __asm__("" : "+r"(b));
    }
  }
  o->fetch = fetch;
  store_sums(p, o, row, true, sums, rows, vectors);
}

TILE_TABLE(halved_tiles, multiply_halved, HALVED_ROWS);

static void widen_and_multiply(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&halved_tiles, product, vectors, product->depth / 2, vectors * sizeof(vec));
}

const tn_gemm_kernel TN_FOR_ISA(tn_halved_kernel) = {.name = "gemm bf16 weights",
                                                     PANEL_SHAPE,
                                                     .max_depth = 2 * PANEL_DEPTH,
                                                     .depth_unit = 16,
                                                     .is_halved = true,
                                                     .pack = TN_FOR_ISA(tn_pack_halved_panel),
                                                     .multiply = widen_and_multiply};

#ifdef TN_ISA_avx512

// The runs follow one another with no gaps, and zeros follow the last.
static void narrow_rows(const tn_panel_product *p, tn_balance_target target, float *prepared,
                        const ptrdiff_t *offsets, tn_row_balance *balances) {
  (void)target;
  (void)balances;
  for (size_t row = 0; row < p->rows; row++) {
    uint16_t *to = (uint16_t *)(prepared + offsets[row]);
    for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; to += run++->length) {
      const float *from = p->a + p->row_offsets[row] + run->offset;
      FOR_VECTORS(at, count, run->length,
                  { vec_store_bfloat16(to + at, vec_load_some(from + at, count)); });
    }
    memset(to, 0, sizeof *to);
  }
}

INLINE void multiply_pairs(const tn_panel_product *p, operands *o, size_t row, const int rows,
                           const int vectors) {
  tile_sums sums;
  EACH_ROW EACH_VECTOR sums[r][v] = vec_splat(0);
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r];
  const float *b = o->b;
  uintptr_t fetch = o->fetch;
  for (size_t at = 0; at != (p->depth + 1) / 2; at++, b += vectors * LANES) {
    fetch_ahead(&fetch, o->fetch_step);
    add_step(vec_accumulate_pairs, sums, a, (ptrdiff_t)at, b, rows, vectors);
  }
  o->fetch = fetch;
  store_sums(p, o, row, true, sums, rows, vectors);
}

TILE_TABLE(pair_tiles, multiply_pairs, TILE_ROWS);

static void multiply_narrowed(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&pair_tiles, product, vectors, (product->depth + 1) / 2, vectors * sizeof(vec));
}

const tn_gemm_kernel TN_FOR_ISA(tn_bfloat16_kernel) = {.name = "gemm bf16",
                                                       PANEL_SHAPE,
                                                       .max_depth = 2 * PANEL_DEPTH,
                                                       .depth_unit = 32,
                                                       .is_halved = true,
                                                       .pack = TN_FOR_ISA(tn_pack_halved_panel),
                                                       .prepare = narrow_rows,
                                                       .multiply_prepared = multiply_narrowed};

#endif
