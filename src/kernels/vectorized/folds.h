// One pass over some rows or columns that leaves a number for each.
#ifndef TN_KERNELS_VECTORIZED_FOLDS_H
#define TN_KERNELS_VECTORIZED_FOLDS_H

#include "kernels/lines.h"
#include "kernels/vectorized/functions.h"
#include "kernels/vectorized/integers.h"

enum {
  ABREAST = 4,
  MAX_BUNDLE = 64,
  BUNDLE_ELEMENTS = 2048,  // With their results, rows of this many elements stay in L1.
  // Sums are taken in stretches of this many terms, so rounding grows with neither a long row's
  // length nor a tall column's height, but with a small fraction of it.
  STRETCH = 128,
};

typedef enum pass {
  SUM,
  MAXIMUM,
  MINIMUM,
  PEAK,  // A cheaper maximum, which may miss a NaN.
  PRODUCT,
  ABSOLUTE_SUM,
  SQUARE_SUM,
  // These subtract each line's center first. For exponentials it is the maximum.
  SQUARED_DISTANCES,
  LESSER_EXPONENTIALS,  // Without the ties, which equal it and are counted apart.
  STORED_EXPONENTIALS,
} pass;

INLINE float identity(const pass kind) {
  if (kind == MAXIMUM || kind == PEAK) return -INFINITY;
  return kind == MINIMUM ? INFINITY : kind == PRODUCT ? 1 : 0;
}

INLINE vec combine(const pass kind, vec a, vec b) {
  if (kind == MAXIMUM) return vec_max(a, b);
  if (kind == MINIMUM) return vec_min(a, b);
  return kind == PEAK ? vec_at_least(b, a) : kind == PRODUCT ? a * b : a + b;
}

#define PARTNER(i, distance) (((i) ^ (distance)) % LANES)

INLINE float fold_lanes(const pass kind, vec x) {
  if (identity(kind) == 0) return vec_sum(x);
  if (LANES > 8) x = combine(kind, x, vec_shuffle(x, x, PARTNER, 8));
  if (LANES > 4) x = combine(kind, x, vec_shuffle(x, x, PARTNER, 4));
  x = combine(kind, x, vec_shuffle(x, x, PARTNER, 2));
  return combine(kind, x, vec_shuffle(x, x, PARTNER, 1))[0];
}

INLINE vec load_term(const pass kind, const float *x, float *out, ptrdiff_t at, size_t count,
                     vec center, vec_bits *ties) {
  vec values = vec_load_some(x + at, count);
  if (kind >= SQUARED_DISTANCES) values -= center;
  if (kind == ABSOLUTE_SUM) return vec_abs(values);
  if (kind == SQUARE_SUM || kind == SQUARED_DISTANCES) return values * values;
  vec_bits is_tie = (vec_bits)(vec_pad(values, count, 1) == vec_splat(0));
  // Lanes past the count must not overflow: with a negative maximum they are above zero.
  if (kind >= LESSER_EXPONENTIALS) values = vec_exp_below_zero(vec_pad(values, count, 0));
  if (kind == STORED_EXPONENTIALS) vec_store_some(out + at, values, count);
  if (kind != LESSER_EXPONENTIALS) return values;
  // The passes before and after this one have no arithmetic to hide a wait for memory behind. The
  // addresses are integers because they may lie outside the operands.
  uintptr_t offset = (uintptr_t)at * sizeof(float);
  __builtin_prefetch((const void *)((uintptr_t)(out ? out : x) + offset), 1);
  __builtin_prefetch((const void *)((uintptr_t)x + offset + BUNDLE_ELEMENTS * sizeof(float)));
  *ties -= is_tie;
  return vec_blend(is_tie, vec_splat(0), values);
}

INLINE float fold_row(const pass kind, const float *x, float *out, ptrdiff_t first, size_t length,
                      vec center, float *tie_count) {
  vec_bits ties = {0};
  const ptrdiff_t step = ABREAST * LANES;
  vec total = vec_splat(identity(kind));
  ptrdiff_t end = first + (ptrdiff_t)length;
  while (first + step <= end) {
    vec parts[ABREAST];
    UNROLL for (int i = 0; i < ABREAST; i++) parts[i] = vec_splat(identity(kind));
    for (ptrdiff_t stop = TN_MIN(end, first + STRETCH * step); first + step <= stop; first += step)
      UNROLL for (int i = 0; i < ABREAST; i++) parts[i] =
          combine(kind, parts[i], load_term(kind, x, out, first + i * LANES, LANES, center, &ties));
    total = combine(
        kind, total,
        combine(kind, combine(kind, parts[0], parts[1]), combine(kind, parts[2], parts[3])));
  }
  FOR_VECTORS(at, count, (size_t)(end - first), {
    vec terms = load_term(kind, x, out, first + (ptrdiff_t)at, count, center, &ties);
    total = combine(kind, total, vec_pad(terms, count, identity(kind)));
  });
  if (kind == LESSER_EXPONENTIALS) *tie_count = vec_sum(vec_from_ints(ties));
  return fold_lanes(kind, total);
}

typedef struct pass_call {
  tn_lines lines;
  const float *x, *centers;
  float *out, *results;  // Any counts of ties are MAX_BUNDLE after the results.
} pass_call;

INLINE void fold_vectors(const pass kind, pass_call call, size_t column, const int vectors,
                         size_t count) {
  vec totals[ABREAST];
  vec parts[ABREAST];
  vec centers[ABREAST];
  vec_bits ties[ABREAST] = {0};
  UNROLL for (int v = 0; v < vectors; v++) {
    totals[v] = centers[v] = vec_splat(identity(kind));
    if (kind >= SQUARED_DISTANCES)
      centers[v] = vec_load_some(call.centers + column + v * LANES, count);
  }
  ptrdiff_t at = (ptrdiff_t)column;
  for (size_t row = 0; row < call.lines.length;) {
    UNROLL for (int v = 0; v < vectors; v++) parts[v] = vec_splat(identity(kind));
    for (size_t end = TN_MIN(call.lines.length, row + STRETCH); row < end;
         row++, at += call.lines.stride)
      UNROLL for (int v = 0; v < vectors; v++) parts[v] =
          combine(kind, parts[v],
                  load_term(kind, call.x, call.out, at + v * LANES, count, centers[v], &ties[v]));
    UNROLL for (int v = 0; v < vectors; v++) totals[v] = combine(kind, totals[v], parts[v]);
  }
  UNROLL for (int v = 0; v < vectors; v++)
      vec_store_some(call.results + column + v * LANES, totals[v], count);
  UNROLL for (int v = 0; kind == LESSER_EXPONENTIALS && v < vectors; v++)
      vec_store_some(call.results + MAX_BUNDLE + column + v * LANES, vec_from_ints(ties[v]), count);
}

INLINE void fold_lines(const pass kind, pass_call call) {
  size_t done = 0;
  if (!call.lines.are_columns) {
    for (; done < call.lines.count; done++)
      call.results[done] =
          fold_row(kind, call.x, call.out, (ptrdiff_t)done * call.lines.stride, call.lines.length,
                   vec_splat(kind >= SQUARED_DISTANCES ? call.centers[done] : 0),
                   kind == LESSER_EXPONENTIALS ? call.results + MAX_BUNDLE + done : NULL);
    return;
  }
  for (; done + ABREAST * LANES <= call.lines.count; done += ABREAST * LANES)
    fold_vectors(kind, call, done, ABREAST, LANES);
  if (done + 2 * LANES <= call.lines.count) {
    fold_vectors(kind, call, done, 2, LANES);
    done += 2 * LANES;
  }
  FOR_VECTORS(at, count, call.lines.count - done,
              { fold_vectors(kind, call, done + at, 1, count); });
}

#endif
