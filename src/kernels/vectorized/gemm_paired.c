// Winograd's paired product, for processors whose add units lie idle beside their FMA units:
//
//   a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1
//
// The last two terms sum to one correction for each row and one for each column. A group of steps
// takes its first two that way and the rest plainly, which keeps both kinds of unit busy.
//
// The sums a + b lose the smaller of the two, so B's columns and A's rows are scaled by powers of
// two to one size. A result's error is then about that of a plain product of dense vectors of the
// same lengths. That is no good where the result should be much smaller or exact, so:
//  - a matrix is unsuitable if a column has many zeros, has its weight in a few rows, or is not
//    finite, or if all of a panel is integers;
//  - a row of A is refused if it is not finite, or if its large values meet small weights.
#include "kernels/vectorized/tile.h"

#if defined(TN_ISA_avx512) || defined(TN_ISA_avx2)

// A pair holds two rows of B, two values of A and two sums of those in registers.
#define PAIRED_ROWS(vectors) \
  TN_MAX(TN_MIN((REGISTERS - 4 - 2 * (vectors)) / (vectors), MAX_ROWS), 1)

enum {
  GROUP = REGISTERS == 32 ? 3 : 4,
  MAX_DEPTH = 288,
  // After a prepared row's values.
  ROW_SCALE = MAX_DEPTH,
  ROW_CORRECTION,
  // Both operands end with a root mean square near 2 to the minus this. Weights are usually about
  // that, so the plain kernel's sums keep their range.
  SIZE_EXPONENT = 5,
};
_Static_assert((int)ROW_CORRECTION < TN_PREPARED_STRIDE, "a block must fit a prepared row");

static const float common_square = 1.0F / (1 << 2 * SIZE_EXPONENT);
// Below this share of the energy that equal rows of B would give, an error grows over four times.
static const float least_energy = 1.0F / 16;

// The power of two nearest to x, or just under it.
INLINE vec nearest_power(vec x) { return (vec)((vec_bits)(x * (float)M_SQRT2) & 0x7F800000U); }

INLINE bool any_lane(vec_bits condition) {
  return vec_sum(vec_blend(condition, vec_splat(1), vec_splat(0))) > 0;
}

// Packing threads share these.
static void lower_to(float *shared, float value) {
  float seen;
  __atomic_load(shared, &seen, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange(shared, &seen, &value, true, __ATOMIC_RELAXED,
                                                    __ATOMIC_RELAXED)) {
  }
}

// Sets each column's scale, and its mean magnitude once scaled. Returns whether the columns suit.
static bool measure_columns(const float *panel, size_t depth, size_t vectors, float *scales,
                            vec *means) {
  vec zeros[MAX_VECTORS] = {0};
  vec_bits has_fraction = {0};
  for (size_t row = 0; row < depth; row++) {
    for (size_t v = 0; v < vectors; v++, panel += LANES) {
      vec size = vec_abs(vec_load(panel));
      means[v] += size;
      zeros[v] += vec_select(size == 0, vec_splat(1), vec_splat(0));
      has_fraction |= (vec_bits)(size + 0x1p23F - 0x1p23F != size);
    }
  }
  vec_bits is_unsuitable = {0};
  for (size_t v = 0; v < vectors; v++) {
    vec mean = means[v] / (float)depth;
    vec_bits is_in_range = (vec_bits)(mean < 0x1p40F);
    // A normal distribution's root mean square is 1.25 times its mean magnitude.
    vec scale =
        nearest_power(vec_at_least(vec_splat(0x1p-100F), mean * (1.25F * (1 << SIZE_EXPONENT))));
    scale = vec_blend(is_in_range, scale, vec_splat(1));
    vec_store(scales + v * LANES, scale);
    means[v] = mean / scale;
    is_unsuitable |= ~is_in_range | (vec_bits)((zeros[v] > (float)depth / 8) & (mean > 0x1p-100F));
  }
  return any_lane(has_fraction) && !any_lane(is_unsuitable);
}

static void balance_panel(float *panel, size_t depth, size_t columns, const tn_balance *balance) {
  size_t vectors = tn_divide_up(columns, LANES);
  size_t width = vectors * LANES;
  vec means[MAX_VECTORS] = {0};
  vec squares[MAX_VECTORS] = {0};
  vec factors[MAX_VECTORS];
  bool is_suitable = measure_columns(panel, depth, vectors, balance->scales, means);
  float live_columns = 0;
  for (size_t v = 0; v < vectors; v++) {
    vec scale = vec_load(balance->scales + v * LANES);
    factors[v] = 1 / scale;
    live_columns += vec_sum(vec_select(means[v] > 0x1p-10F, vec_splat(1), vec_splat(0)));
    // A column of zeros gives exact zeros.
    vec_store(balance->scales + v * LANES, vec_select(means[v] == 0, vec_splat(0), scale));
  }
  for (size_t first = 0; first < depth; first += balance->block_depth) {
    size_t count = TN_MIN(depth - first, balance->block_depth);
    vec corrections[MAX_VECTORS] = {0};
    for (size_t i = 0; i < count; i++, panel += width) {
      vec energy = vec_splat(0);
      bool ends_pair = i % GROUP == 1 && i - 1 + GROUP <= count;
      for (size_t v = 0; v < vectors; v++) {
        vec x = vec_load(panel + v * LANES) * factors[v];
        vec_store(panel + v * LANES, x);
        squares[v] = vec_fma(x, x, squares[v]);
        energy = vec_fma(x, x, energy);
        if (ends_pair)
          corrections[v] = vec_fma(x, -vec_load(panel - width + v * LANES), corrections[v]);
      }
      if (live_columns > 0)
        lower_to(balance->energies + first + i, vec_sum(energy) / (live_columns * common_square));
    }
    memcpy(balance->corrections + first / balance->block_depth * balance->stride, corrections,
           width * sizeof(float));
  }
  for (size_t v = 0; v < vectors; v++)
    is_suitable &= !any_lane((vec_bits)((squares[v] > means[v] * means[v] * (16 * (float)depth)) &
                                        (means[v] > 0x1p-10F)));
  if (!is_suitable) lower_to(balance->suitability, 0);
}

// The sum of a0 a1 over the pairs.
INLINE float sum_pairs(const float *a, size_t depth) {
#define STARTS_PAIR(i) ((i) % GROUP == 0)
#define FIVE(i) \
  STARTS_PAIR(i), STARTS_PAIR(i + 1), STARTS_PAIR(i + 2), STARTS_PAIR(i + 3), STARTS_PAIR(i + 4)
  static const float starts[] = {FIVE(0), FIVE(5), FIVE(10), FIVE(15)};
  vec sums = vec_splat(0);
  size_t phase = 0;
  FOR_VECTORS(at, count, TN_MAX(depth / GROUP * GROUP, 1) - 1, {
    sums = vec_fma(vec_load_some(a + at, count) * vec_load(starts + phase),
                   vec_load_some(a + at + 1, count), sums);
    phase += LANES % GROUP;
    if (phase >= GROUP) phase -= GROUP;
  });
  return vec_sum(sums);
}

// `a` may be `prepared`. Returns whether the row is fit to pair.
INLINE bool prepare_row(const float *a, size_t depth, const float *energies, float *prepared) {
  vec squares = vec_splat(0);
  vec excess = vec_splat(0);
  FOR_VECTORS(at, count, depth, {
    vec x = vec_load_some(a + at, count);
    squares = vec_fma(x, x, squares);
    excess = vec_fma(x * x, vec_load_some(energies + at, count) - least_energy, excess);
  });
  float square = vec_sum(squares) / (float)depth;
  if (!(square > 0x1p-60F && square < 0x1p60F && vec_sum(excess) > 0)) return false;
  float scale = nearest_power(vec_splat(sqrtf(square / common_square)))[0];
  float factor = 1 / scale;
  prepared[ROW_SCALE] = scale;
  prepared[ROW_CORRECTION] = -sum_pairs(a, depth) * factor * factor;
  FOR_VECTORS(at, count, depth,
              { vec_store(prepared + at, vec_load_some(a + at, count) * factor); });
  return true;
}

static void prepare_rows(const tn_panel_product *p, const float *energies, float *prepared,
                         bool *is_refused) {
  for (size_t row = 0; row < p->rows; row++, prepared += TN_PREPARED_STRIDE) {
    const float *a = p->a + p->row_offsets[row];
    float *joined = prepared;
    for (size_t i = 0; p->run_count > 1 && i < p->run_count; joined += p->runs[i++].length)
      FOR_VECTORS(at, count, p->runs[i].length,
                  { vec_store(joined + at, vec_load_some(a + p->runs[i].offset + at, count)); });
    is_refused[row] = !prepare_row(p->run_count > 1 ? prepared : a + p->runs->offset, p->depth,
                                   energies, prepared);
  }
}

INLINE void add_plain_step(tile_sums sums, const float *a, const float *b, const int rows,
                           const int vectors) {
  vec weights[MAX_VECTORS];
  EACH_VECTOR weights[v] = vec_load(b + v * LANES);
  EACH_ROW {
    vec factor = vec_load_splat(&a[r * TN_PREPARED_STRIDE]);
    EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], factor, weights[v]);
  }
}

INLINE void add_pair(tile_sums sums, const float *a, const float *b, const int rows,
                     const int vectors) {
  vec first[MAX_VECTORS];
  vec second[MAX_VECTORS];
  EACH_VECTOR first[v] = vec_load(b + v * LANES);
  EACH_VECTOR second[v] = vec_load(b + (vectors + v) * LANES);
  EACH_ROW {
    vec a0 = vec_load_splat(&a[r * TN_PREPARED_STRIDE]);
    vec a1 = vec_load_splat(&a[r * TN_PREPARED_STRIDE + 1]);
    EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], a0 + second[v], a1 + first[v]);
  }
}

INLINE void multiply_paired(const tn_panel_product *p, operands *o, size_t row, const int rows,
                            const int vectors) {
  const float *start = o->a + row * TN_PREPARED_STRIDE;
  const float *a = start;
  const float *b = o->b;
  tile_sums sums;
  EACH_ROW EACH_VECTOR sums[r][v] =
      vec_load(p->corrections + v * LANES) + a[r * TN_PREPARED_STRIDE + ROW_CORRECTION];
  uintptr_t fetch = o->fetch;
  for (const float *end = a + p->depth / GROUP * GROUP; a != end;
       a += GROUP, b += GROUP * vectors * LANES) {
    fetch_ahead(&fetch, o->fetch_step);
    add_pair(sums, a, b, rows, vectors);
    fetch_ahead(&fetch, o->fetch_step);
    UNROLL for (int k = 2; k < GROUP; k++)
        add_plain_step(sums, a + k, b + k * vectors * LANES, rows, vectors);
  }
  o->fetch = fetch;
  for (; a != start + p->depth; a++, b += vectors * LANES)
    add_plain_step(sums, a, b, rows, vectors);
  EACH_ROW EACH_VECTOR sums[r][v] *= start[r * TN_PREPARED_STRIDE + ROW_SCALE];
  store_sums(p, o, row, true, sums, rows, vectors);
}

TILE_TABLE(tiles, multiply_paired, PAIRED_ROWS);

static void multiply_prepared(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&tiles, product, vectors, 1, GROUP * vectors * sizeof(vec) / 2);
}

const tn_gemm_kernel TN_FOR_ISA(tn_paired_kernel) = {.name = "gemm paired",
                                                     .lanes = LANES,
                                                     .columns = MAIN_VECTORS * LANES,
                                                     .max_columns = MAIN_VECTORS * LANES,
                                                     .rows = PAIRED_ROWS(MAIN_VECTORS),
                                                     .max_depth = MAX_DEPTH,
                                                     .depth_unit = 48,
                                                     .pack = TN_FOR_ISA(tn_pack_panel),
                                                     .multiply = TN_FOR_ISA(tn_multiply_panel),
                                                     .least_rows = 8,
                                                     .prepare = prepare_rows,
                                                     .multiply_prepared = multiply_prepared,
                                                     .balance = balance_panel};

#endif
