// Bringing the operands of a paired product to one size, and finding its corrections.
#include "kernels/vectorized/paired.h"

// The root mean square that both operands get. Weights are usually about that, so the plain
// kernel's sums keep their range.
static const float common_size = 1.0F / 32;
// Below this share of the energy that equal rows of B would give, an error grows over four times.
static const float least_energy = 1.0F / 16;
// A column's mean magnitude below this is as good as zero.
static const float negligible = 0x1p-100F;

enum { INTEGER_ROWS = 8 };

INLINE vec nearest_power_of_two(vec x) {
  return (vec)((vec_bits)(x * (float)M_SQRT2) & 0x7F800000U);
}
INLINE vec invert_power_of_two(vec x) { return (vec)(0x7F000000U - (vec_bits)x); }
INLINE vec count_where(vec_bits condition) { return (vec)(condition & (vec_bits)vec_splat(1)); }

// Packing threads share these.
static void lower_to(float *shared, float value) {
  float seen;
  __atomic_load(shared, &seen, __ATOMIC_RELAXED);
  while (value < seen && !__atomic_compare_exchange(shared, &seen, &value, true, __ATOMIC_RELAXED,
                                                    __ATOMIC_RELAXED)) {
  }
}

// A whole panel is the usual case, and gets code of its own.
#define FOR_WIDTH(columns, function, ...)       \
  (tn_divide_up(columns, LANES) == MAIN_VECTORS \
       ? function(__VA_ARGS__, MAIN_VECTORS)    \
       : function(__VA_ARGS__, (int)tn_divide_up(columns, LANES)))
#define EACH_PANEL_VECTOR UNROLL for (int v = 0; v < PAIRED_VECTORS; v++) if (v < vectors)

INLINE void correct(const float *panel, size_t depth, float *corrections, const int vectors) {
  vec sums[PAIRED_VECTORS] = {0};
  for (size_t left = depth / GROUP; left--; panel += GROUP * vectors * LANES)
    EACH_PANEL_VECTOR sums[v] =
        vec_fma(vec_load(panel + v * LANES), vec_load(panel + (vectors + v) * LANES), sums[v]);
  EACH_PANEL_VECTOR vec_store(corrections + v * LANES, -sums[v]);
}

void TN_FOR_ISA(tn_correct_panel)(const float *panel, size_t depth, size_t columns,
                                  float *corrections) {
  FOR_WIDTH(columns, correct, panel, depth, corrections);
}

INLINE bool balance(float *panel, size_t depth, const tn_balance *to, const int vectors) {
  size_t width = (size_t)vectors * LANES;
  bool is_suitable = !tn_are_integers(panel, TN_MIN(depth, INTEGER_ROWS) * width);
  vec means[PAIRED_VECTORS] = {0};
  vec factors[PAIRED_VECTORS] = {0};
  for (size_t row = 0; row < depth; row++)
    EACH_PANEL_VECTOR means[v] += vec_abs(vec_load(panel + row * width + v * LANES));
  vec live = vec_splat(0);
  EACH_PANEL_VECTOR {
    means[v] /= (float)depth;
    vec_bits is_in_range = (vec_bits)(means[v] < 0x1p40F);
    is_suitable &= !vec_any(~is_in_range);
    // A normal distribution's root mean square is 1.25 times its mean magnitude.
    vec size = vec_at_least(vec_splat(negligible), means[v]) * (1.25F / common_size);
    vec scale = vec_blend(is_in_range, nearest_power_of_two(size), vec_splat(1));
    factors[v] = invert_power_of_two(scale);
    // A column of zeros gives exact zeros.
    vec_store(to->scales + v * LANES, vec_select(means[v] == 0, vec_splat(0), scale));
    live += count_where((vec_bits)(means[v] > negligible));
  }
  float unit_energy = vec_sum(live) * common_size * common_size;
  vec near_zeros[PAIRED_VECTORS] = {0};
  for (size_t first = 0; first < depth; first += LANES) {
    size_t count = TN_MIN(depth - first, LANES);
    vec squares[LANES] = {0};
    for (size_t i = 0; i < count; i++) {
      float *row = panel + (first + i) * width;
      EACH_PANEL_VECTOR {
        vec x = vec_load(row + v * LANES) * factors[v];
        vec_store(row + v * LANES, x);
        squares[i] = vec_fma(x, x, squares[i]);
        near_zeros[v] += count_where((vec_bits)(vec_abs(x) < common_size / 128));
      }
    }
    vec energies = vec_sum_each(squares) / unit_energy;
    for (size_t i = 0; unit_energy > 0 && i < count; i++)
      lower_to(to->energies + first + i, energies[i]);
  }
  EACH_PANEL_VECTOR is_suitable &=
      !vec_any((vec_bits)((near_zeros[v] > (float)depth / 4) & (means[v] > negligible)));
  return is_suitable;
}

void TN_FOR_ISA(tn_balance_panel)(float *panel, size_t depth, size_t columns,
                                  const tn_balance *to) {
  if (!FOR_WIDTH(columns, balance, panel, depth, to)) lower_to(to->suitability, 0);
  for (size_t first = 0; first < depth; first += to->block_depth) TN_FOR_ISA(tn_correct_panel)
  (panel + first * tn_round_up(columns, LANES), TN_MIN(depth - first, to->block_depth), columns,
   to->corrections + first / to->block_depth * to->stride);
}

// Up to LANES rows at once, so that sums over lanes and the work on them are vectors too.
typedef struct row_sums {
  vec squares[LANES], energies[LANES], pairs[LANES];
} row_sums;

#define STARTS_PAIR(i) ((i) % GROUP == 0)
#define FIVE(i)                                                                     \
  STARTS_PAIR(i), STARTS_PAIR((i) + 1), STARTS_PAIR((i) + 2), STARTS_PAIR((i) + 3), \
      STARTS_PAIR((i) + 4)
static const float pair_starts[] = {FIVE(0), FIVE(5), FIVE(10), FIVE(15)};

enum { ABREAST = REGISTERS / 8 };
#define EACH_ABREAST UNROLL for (size_t r = 0; r < ABREAST; r++)

// `ahead` is fetched meanwhile.
INLINE void measure_rows(const float *const *a, const float *const *ahead, size_t depth,
                         const float *energies, row_sums *sums, size_t first) {
  vec squares[ABREAST] = {0};
  vec weighted[ABREAST] = {0};
  vec pairs[ABREAST] = {0};
  // Pairs start below this.
  size_t end = depth / GROUP * GROUP;
  size_t phase = 0;
  FOR_VECTORS(at, count, depth, {
    vec energy = vec_load_some(energies + at, count);
    vec starts = vec_load(pair_starts + phase);
    bool is_inside = at + LANES < end;
    size_t neighbours = is_inside ? LANES : TN_MAX(end, at + 1) - at - 1;
    EACH_ABREAST {
      __builtin_prefetch(ahead[r] + at);
      vec x = vec_load_some(a[r] + at, count);
      vec square = x * x;
      squares[r] += square;
      weighted[r] = vec_fma(square, energy, weighted[r]);
      if (neighbours)
        pairs[r] = vec_fma(x * starts, vec_load_some(a[r] + at + 1, neighbours), pairs[r]);
    }
    phase = (phase + LANES) % GROUP;
  });
  EACH_ABREAST {
    sums->squares[first + r] = squares[r];
    sums->energies[first + r] = weighted[r];
    sums->pairs[first + r] = pairs[r];
  }
}

static bool are_zeros(const float *values, size_t count) {
  vec_bits is_other = {0};
  FOR_VECTORS(at, lanes, count,
              { is_other |= (vec_bits)(vec_load_some(values + at, lanes) != 0); });
  return !vec_any(is_other);
}

static void join_runs(const tn_panel_product *p, size_t row, float *joined) {
  for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; joined += run++->length) {
    const float *from = p->a + p->row_offsets[row] + run->offset;
    FOR_VECTORS(at, count, run->length,
                { vec_store(joined + at, vec_load_some(from + at, count)); });
  }
}

void TN_FOR_ISA(tn_balance_rows)(const tn_panel_product *p, tn_balance_target target,
                                 float *prepared, const ptrdiff_t *offsets,
                                 tn_row_balance *balances) {
  size_t depth = p->depth;
  bool joins = p->run_count > 1;
  for (size_t first = 0; first < p->rows; first += LANES) {
    size_t rows = TN_MIN(p->rows - first, LANES);
    const float *a[LANES + ABREAST];
    for (size_t i = 0; i < LANES + ABREAST; i++) {
      size_t row = TN_MIN(first + i, p->rows - 1);
      a[i] = joins ? prepared + offsets[row] : p->a + p->row_offsets[row] + p->runs->offset;
      if (joins && i < rows) join_runs(p, row, prepared + offsets[row]);
    }
    row_sums sums;
    for (size_t i = 0; i < LANES; i += ABREAST)
      measure_rows(a + i, a + i + ABREAST, i < rows ? depth : 0, target.energies, &sums, i);
    vec squares = vec_sum_each(sums.squares);
    vec size = vec_sqrt(squares / (float)depth);
    vec_bits is_fit = (vec_bits)((size > 0x1p-30F) & (size < 0x1p30F) &
                                 (vec_sum_each(sums.energies) > squares * least_energy));
    vec scales = nearest_power_of_two(size / (common_size * target.size));
    vec factors = invert_power_of_two(scales);
    vec corrections = -vec_sum_each(sums.pairs) * factors * factors * 0.5F;
    for (size_t i = 0; i < rows; i++) {
      balances[first + i] = (tn_row_balance){scales[i], corrections[i]};
      // Padding gives rows of zeros. Refusing them would break up the tiles.
      bool is_zero = !is_fit[i] && are_zeros(a[i], depth);
      if (!is_fit[i]) balances[first + i] = (tn_row_balance){is_zero ? 0 : -1};
      if (!is_fit[i] && !is_zero) continue;
      const float *from = a[i];
      float *to = prepared + offsets[first + i];
      float factor = factors[i];
      FOR_VECTORS(at, count, depth,
                  { vec_store_some(to + at, vec_load_some(from + at, count) * factor, count); });
    }
  }
}
