// Winograd's transforms for 1, 4, 6 and 8 points. Vectors run along the channels.
#include "kernels/vectorized/vector.h"
#include "kernels/winograd_transforms.h"

enum { MAX_PAIRS = TN_MAX_POINTS / 2 - 1 };

#define EACH_POINT UNROLL for (int i = 0; i < points; i++)
#define EACH_PAIR UNROLL for (int p = 0; p < points / 2 - 1; p++)

// With z = x^2, `all` is the monic polynomial whose roots are the pairs' squares, and `others[p]`
// the one that leaves pair p out. Coefficients start with the lowest power and omit the leading 1.
// A divisor is the product of a point's distances from the other finite points.
typedef struct point_set {
  float all[MAX_PAIRS], others[MAX_PAIRS][MAX_PAIRS - 1];
  double zero_divisor, divisors[MAX_PAIRS];
} point_set;

static const point_set point_sets[TN_MAX_POINTS + 1] = {
    [1] = {.zero_divisor = 1},
    [4] = {{-1}, {{0}}, -1, {2}},
    [6] = {{1, -2.5F}, {{-0.5F}, {-2}}, 1, {6, -1.5}},
    [8] = {{-1, 5.25F, -5.25F}, {{1, -4.25F}, {0.25F, -1.25F}, {4, -5}}, -1, {-4.5, 90, 1.40625}},
};

// Every second input, weighted by a monic polynomial's coefficients.
INLINE vec weigh(const vec *inputs, const float *coefficients, const int degree) {
  vec sum = inputs[2 * degree];
  UNROLL for (int k = 0; k < degree; k++) sum =
      vec_fma(inputs[2 * k], vec_splat(coefficients[k]), sum);
  return sum;
}

INLINE void transform_input_vector(const float *const *from, size_t at, size_t count, float *out,
                                   size_t stride, const int points) {
  const point_set *set = &point_sets[points];
  const int pairs = TN_MAX(points / 2 - 1, 0);
  vec inputs[TN_MAX_POINTS];
  EACH_POINT inputs[i] = vec_load_some(from[i] + at, count);
  vec_store(out, weigh(inputs, set->all, pairs));
  EACH_PAIR {
    vec point = vec_splat((float)tn_winograd_point(points, p));
    vec even = weigh(inputs + 2, set->others[p], pairs - 1);
    vec odd = weigh(inputs + 1, set->others[p], pairs - 1);
    vec_store(out + (size_t)(2 * p + 1) * stride, vec_fma(odd, point, even));
    vec_store(out + (size_t)(2 * p + 2) * stride, vec_fma(odd, -point, even));
  }
  if (pairs) vec_store(out + (size_t)(points - 1) * stride, weigh(inputs + 1, set->all, pairs));
}

INLINE void transform_inputs(const tn_input_lines *given, const int points) {
  // Stores cannot change a local copy, so its fields can stay in registers.
  tn_input_lines l = *given;
  for (; l.lines--; l.inputs += points, l.out += l.line_stride) {
    const float *from[TN_MAX_POINTS];
    EACH_POINT from[i] = l.inputs[i];
    FOR_VECTORS(at, count, l.length, {
      if (l.ahead)
        EACH_POINT __builtin_prefetch(
            (const void *)((uintptr_t)(from[i] + at) + (uintptr_t)l.ahead), 0, 2);
      transform_input_vector(from, at, count, l.out + at, l.point_stride, points);
    });
  }
}

INLINE void transform_filter_window(const tn_filter_window w, const size_t rows,
                                    const size_t columns, const int points) {
  for (size_t at = 0; at < w.length; at += LANES) {
    // Horner's rule on the even and the odd powers.
    vec parts[2][MAX_PAIRS] = {0};
    vec first = vec_splat(0);
    vec last = first;
    UNROLL for (size_t x = TN_MAX_POINTS - 1; x--;) {
      if (x >= columns) continue;
      const float *column = w.taps + x * w.column_stride + at;
      first = vec_load(column + (rows - 1) * w.row_stride);
      for (size_t y = rows - 1; y--;)
        first = vec_fma(first, vec_splat(w.row_point), vec_load(column + y * w.row_stride));
      if (x == columns - 1 && w.reaches_degree) last = first;
      EACH_PAIR {
        vec square = vec_splat((float)pow(tn_winograd_point(points, p), 2));
        parts[x % 2][p] = x + 2 >= columns ? first : vec_fma(parts[x % 2][p], square, first);
      }
    }
    float *out = w.out + at;
    vec_store(out, first);
    EACH_PAIR {
      vec point = vec_splat((float)tn_winograd_point(points, p));
      vec_store(out + (size_t)(2 * p + 1) * w.point_stride,
                vec_fma(parts[1][p], point, parts[0][p]));
      vec_store(out + (size_t)(2 * p + 2) * w.point_stride,
                vec_fma(parts[1][p], -point, parts[0][p]));
    }
    if (points > 1) vec_store(out + (size_t)(points - 1) * w.point_stride, last);
  }
}

INLINE void transform_filters(const tn_filter_window *w, const int points) {
  bool is_3_wide = points > 1 && w->columns == 3 && w->reaches_degree;
  if (is_3_wide && w->rows == 3)
    transform_filter_window(*w, 3, 3, points);
  else if (is_3_wide && w->rows == 1)
    transform_filter_window(*w, 1, 3, points);
  else
    transform_filter_window(*w, w->rows, w->columns, points);
}

// A line's products, with each pair as its sum and its difference.
typedef struct folded_line {
  vec at_zero, at_infinity, parts[2][MAX_PAIRS];
} folded_line;

INLINE folded_line fold_line(const float *products, size_t stride, const int points) {
  folded_line line = {vec_load(products), vec_load(products + (size_t)(points - 1) * stride)};
  EACH_PAIR {
    vec plus = vec_load(products + (size_t)(2 * p + 1) * stride);
    vec minus = vec_load(products + (size_t)(2 * p + 2) * stride);
    line.parts[0][p] = plus + minus;
    line.parts[1][p] = plus - minus;
  }
  return line;
}

INLINE vec output_of(const folded_line *line, const int k, size_t outputs, const int points) {
  const point_set *set = &point_sets[points];
  vec sum = line->at_zero * (float)(1 / set->zero_divisor);
  EACH_PAIR {
    vec weight = vec_splat((float)(pow(tn_winograd_point(points, p), k) / set->divisors[p]));
    vec part = line->parts[k % 2][p];
    sum = k && !p ? part * weight : vec_fma(part, weight, sum);
  }
  return k && (size_t)k + 1 == outputs ? sum + line->at_infinity : sum;
}

#define EACH_OUTPUT(count) \
  UNROLL for (int k = 0; k < TN_MAX(points - 1, 1); k++) if ((size_t)k < (count))

INLINE void transform_down(const tn_output_lines l, const size_t outputs, const int points) {
  for (size_t at = 0; at < l.length; at += LANES) {
    folded_line line = fold_line(l.products + at, l.length, points);
    EACH_OUTPUT(outputs)
    vec_store(l.out + (size_t)k * l.length + at, output_of(&line, k, outputs, points));
  }
}

// Returns zero, or NaN in the lanes where an output is not finite.
INLINE vec finish_vector(const tn_output_lines *l, size_t at, size_t count, const size_t outputs,
                         const size_t kept, const int points) {
  const tn_finish *finish = &l->finish;
  vec bias = finish->bias ? vec_load_some(finish->bias + at, count) : vec_splat(0);
  vec scale = l->scales ? vec_load(l->scales + at) : vec_splat(1);
  vec total = vec_splat(0);
  for (ptrdiff_t y = 0; y < (ptrdiff_t)l->lines; y++) {
    folded_line line =
        fold_line(l->products + (size_t)(y * points) * l->length + at, l->length, points);
    vec line_total = vec_splat(0);
    EACH_OUTPUT(kept) {
      vec result = output_of(&line, k, outputs, points);
      line_total = k ? line_total + result : result;
      result = vec_fma(result, scale, bias);
      if (finish->residual)
        result += vec_load_some(
            finish->residual + y * l->residual_line_stride + k * finish->residual_stride + at,
            count);
      vec_store_some(l->out + y * l->line_stride + k * l->output_stride + at,
                     vec_clamp(result, finish->low, finish->high), count);
    }
    total += line_total;
  }
  return total * 0.0F;
}

INLINE bool transform_across(const tn_output_lines l, const size_t outputs, const size_t kept,
                             const int points) {
  vec probe = vec_splat(0);
  FOR_VECTORS(at, count, l.columns,
              { probe += finish_vector(&l, at, count, outputs, kept, points); });
  return vec_sum(probe) == 0;
}

// Whole tiles of 3-tap filters get code of their own.
#define TRANSFORMS(points)                                                                  \
  static void inputs_##points(const tn_input_lines *l) { transform_inputs(l, points); }     \
  static void filters_##points(const tn_filter_window *w) { transform_filters(w, points); } \
  static void down_##points(const tn_output_lines *l) {                                     \
    if (l->outputs + 2 == (points))                                                         \
      transform_down(*l, (size_t)((points)-2), points);                                     \
    else                                                                                    \
      transform_down(*l, l->outputs, points);                                               \
  }                                                                                         \
  static bool across_##points(const tn_output_lines *l) {                                   \
    return l->outputs + 2 == (points) && l->kept == l->outputs                              \
               ? transform_across(*l, (size_t)((points)-2), (size_t)((points)-2), points)   \
               : transform_across(*l, l->outputs, l->kept, points);                         \
  }
#define ENTRY(points) [points] = {inputs_##points, filters_##points, down_##points, across_##points}

TRANSFORMS(1)
TRANSFORMS(4)
TRANSFORMS(6)
TRANSFORMS(8)

const tn_winograd_kernels TN_FOR_ISA(tn_winograd_kernels) = {
    {ENTRY(1), ENTRY(4), ENTRY(6), ENTRY(8)}};
