// The paired microkernel; see paired.h.
#include "kernels/vectorized/paired.h"

#ifdef HAS_PAIRED_KERNEL

// A pair holds two rows of B, two values of A and two sums of those in registers.
#define PAIRED_ROWS(vectors) \
  ((vectors) > PAIRED_VECTORS ? 0 : TN_MIN((REGISTERS - 4 - 2 * (vectors)) / (vectors), MAX_ROWS))

// A group has this many turns at fetching.
enum { TURNS = REGISTERS == 32 ? 3 : 2 };
enum { STREAM_AHEAD = 2048 };

INLINE void add_pair(tile_sums sums, const float *const *a, size_t at, const float *b,
                     const int rows, const int vectors) {
  vec first[MAX_VECTORS];
  vec second[MAX_VECTORS];
  EACH_VECTOR first[v] = vec_load(b + v * LANES);
  EACH_VECTOR second[v] = vec_load(b + (vectors + v) * LANES);
  EACH_ROW {
    vec a0 = vec_load_splat(a[r] + at);
    vec a1 = vec_load_splat(a[r] + at + 1);
    EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], a0 + second[v], a1 + first[v]);
  }
}

INLINE void multiply_paired(const tn_panel_product *p, operands *o, size_t row, const int rows,
                            const int vectors) {
  const float *a[MAX_ROWS];
  EACH_ROW a[r] = o->a + p->row_offsets[row + (size_t)r] + p->runs->offset;
  const tn_row_balance *balances = p->row_balances + row;
  tile_sums sums;
  EACH_ROW {
    vec correction = vec_load_splat(&balances[r].correction);
    EACH_VECTOR sums[r][v] = vec_load(p->corrections + v * LANES) + correction;
  }
  const float *b = o->b;
  uintptr_t fetch = o->fetch;
  size_t at = 0;
  for (; at + GROUP <= p->depth; at += GROUP, b += GROUP * vectors * LANES) {
    // The processor does not follow this loop's long steps through a panel that is not in cache.
    if (!o->fetch_step)
      UNROLL for (size_t i = 0; i < GROUP * vectors * sizeof(vec); i += TN_CACHE_LINE)
          __builtin_prefetch((const char *)b + STREAM_AHEAD + i, 0, 2);
    fetch_ahead(&fetch, o->fetch_step);
    if (TURNS > 2) fetch_ahead(&fetch, o->fetch_step);
    add_pair(sums, a, at, b, rows, vectors);
    fetch_ahead(&fetch, o->fetch_step);
    UNROLL for (int k = 2; k < GROUP; k++) add_step(vec_accumulate, sums, a, (ptrdiff_t)at + k,
                                                    b + k * vectors * LANES, rows, vectors);
  }
  o->fetch = fetch;
  for (; at != p->depth; at++, b += vectors * LANES)
    add_step(vec_accumulate, sums, a, (ptrdiff_t)at, b, rows, vectors);
  EACH_ROW {
    vec scale = vec_load_splat(&balances[r].scale);
    vec rest = scale * vec_load_splat(&balances[r].correction);
    EACH_VECTOR sums[r][v] = vec_fma(sums[r][v], scale, rest);
  }
  store_sums(p, o, row, true, sums, rows, vectors);
}

TILE_TABLE(tiles, multiply_paired, PAIRED_ROWS);

static void multiply_prepared(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&tiles, product, vectors, TN_MAX(product->depth / GROUP, 1) * TURNS,
                 GROUP * vectors * sizeof(vec) / TURNS);
}

const tn_gemm_kernel TN_FOR_ISA(tn_paired_kernel) = {
    .name = "gemm paired",
    .lanes = LANES,
    .columns = MAIN_VECTORS * LANES,
    .max_columns = PAIRED_VECTORS * LANES,
    .rows = PAIRED_ROWS(MAIN_VECTORS),
    // Deeper blocks are a little faster, but less exact than a plain product.
    .max_depth = 256,
    .depth_unit = 16,
    .pack = TN_FOR_ISA(tn_pack_panel),
    .multiply = TN_FOR_ISA(tn_multiply_panel),
    .prepare = TN_FOR_ISA(tn_balance_rows),
    .multiply_prepared = multiply_prepared,
    .balance = TN_FOR_ISA(tn_balance_panel),
    .correct = TN_FOR_ISA(tn_correct_panel)};

#endif
