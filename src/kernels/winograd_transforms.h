// The one-dimensional transforms of Winograd's convolution.
//
// A tile of n inputs and a filter of r taps give n - r + 1 outputs for n products, one at each of
// the points 0, a, -a, b, -b, ..., infinity. Filters are evaluated at the points as polynomials,
// with no scaling: all divisors are in the outputs' transform.
#ifndef TN_KERNELS_WINOGRAD_TRANSFORMS_H
#define TN_KERNELS_WINOGRAD_TRANSFORMS_H

#include <math.h>

#include "kernels/microkernel.h"

enum { TN_MAX_POINTS = 8 };

// The positive point of a pair, among 4, 6 or 8 points. Reciprocal pairs keep the error low.
static inline double tn_winograd_point(int points, int pair) {
  if (points == 6) return pair ? M_SQRT1_2 : M_SQRT2;
  return pair == 0 ? 1 : pair == 1 ? 2 : 0.5;
}

// Transforms `lines` lines of inputs. Each input is `length` floats.
typedef struct tn_input_lines {
  size_t lines, length;
  const float *const *inputs;  // [line][point]
  float *out;                  // Written in whole vectors.
  size_t line_stride, point_stride;
  ptrdiff_t ahead;  // In bytes, from each input to one that a later tile will need; or 0.
} tn_input_lines;

// Transforms a window of filters for one row of points. Each tap is `length` floats.
typedef struct tn_filter_window {
  const float *taps;
  size_t rows, columns, row_stride, column_stride;
  float row_point;      // Where each column's polynomial is evaluated.
  bool reaches_degree;  // Otherwise the polynomial across is 0 at infinity.
  size_t length;        // Whole vectors.
  float *out;
  size_t point_stride;
} tn_filter_window;

// Turns products into outputs. The products are [point][length] for the first pass, down a tile,
// and [line][point][length] for the second, across it.
typedef struct tn_output_lines {
  const float *products;
  size_t length;   // Whole vectors.
  size_t outputs;  // Of a whole tile.
  float *out;
  // The second pass stores `kept` outputs of `columns` floats on each line.
  size_t lines, kept, columns;
  ptrdiff_t line_stride, output_stride, residual_line_stride;
  const float *scales;  // In whole vectors, or NULL.
  tn_finish finish;
} tn_output_lines;

typedef struct tn_winograd_transforms {
  void (*inputs)(const tn_input_lines *lines);
  void (*filters)(const tn_filter_window *window);
  void (*outputs_down)(const tn_output_lines *lines);
  // Returns whether every output was finite.
  bool (*outputs_across)(const tn_output_lines *lines);
} tn_winograd_transforms;

typedef struct tn_winograd_kernels {
  tn_winograd_transforms by_points[TN_MAX_POINTS + 1];  // 1, 4, 6 and 8.
} tn_winograd_kernels;

#endif
