// Work along one axis of float32 data: reductions, searches, softmax and normalizations.
#ifndef TN_KERNELS_LINES_H
#define TN_KERNELS_LINES_H

#include "base/checked.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "tensor/view.h"

// `count` lines of `length` elements: the rows or the columns of a matrix whose rows are `stride`
// apart. Neither number is 0.
typedef struct tn_lines {
  size_t count, length;
  ptrdiff_t stride;
  bool are_columns;
} tn_lines;

typedef enum tn_fold {
  TN_FOLD_SUM,
  TN_FOLD_MAX,
  TN_FOLD_MIN,
  TN_FOLD_PRODUCT,
  TN_FOLD_ABSOLUTE_SUM,
  TN_FOLD_SQUARE_SUM,
  TN_FOLD_LENGTH,  // The root of the sum of squares.
  TN_FOLD_LOG_SUM,
  TN_FOLD_LOG_SUM_EXP,
} tn_fold;

typedef enum tn_norm_kind {
  TN_NORM_SOFTMAX,
  TN_NORM_LOG_SOFTMAX,
  TN_NORM_STANDARD,  // To a mean of 0 and a variance of 1.
  TN_NORM_ROOT_MEAN_SQUARE,
  TN_NORM_L1,
  TN_NORM_L2,
} tn_norm_kind;

typedef struct tn_normalizer {
  tn_norm_kind kind;
  float epsilon;
  // One for each element of a line. `shift`, or both, may be NULL.
  const float *scale, *shift;
} tn_normalizer;

// NaN counts as beyond every number, in the direction of the search.
typedef struct tn_search {
  bool largest, last;
} tn_search;

// A line's results do not depend on the other lines.
typedef struct tn_line_kernels {
  // One scaled result for each line.
  void (*fold)(tn_fold fold, const tn_lines *lines, const float *x, float scale, float *out);
  // Each line's mean, and the sum of the squared distances from it.
  void (*measure)(const tn_lines *lines, const float *x, float *means, float *squares);
  // `out` is laid out as `x` is.
  void (*normalize)(const tn_normalizer *normalizer, const tn_lines *lines, const float *x,
                    float *out);
  // The lines are shorter than 2^32.
  void (*search)(tn_search search, const tn_lines *lines, const float *x, int64_t *positions);
  // `start` plus the weighted sum of any number of rows.
  void (*blend)(size_t count, const float *const *rows, const float *weights, float start,
                size_t length, float *out);
} tn_line_kernels;

// Gapless memory as [outer][length][inner], with lines along `length`. Each is cut into pieces of
// at most `piece` elements, which count as lines of their own.
typedef struct tn_line_layout {
  size_t outer, length, inner, piece;
} tn_line_layout;

// For `shape` stored gaplessly in `order`. The lines run along the innermost axes of `mask` that
// lie side by side, which are returned as a mask. They are not cut.
uint32_t tn_lay_out_lines(const tn_view *shape, tn_axis_order order, uint32_t mask,
                          tn_line_layout *layout);
// The same for one axis, which keeps its place even if its size is 1.
tn_line_layout tn_lines_along(const tn_view *shape, tn_axis_order order, int axis);
// Cuts lines into pieces that stay in cache. `outer` has no say, so a sample's sums do not depend
// on its batch.
void tn_cut_long_lines(tn_line_layout *layout);

static inline size_t tn_line_pieces(const tn_line_layout *layout) {
  return tn_divide_up(layout->length, layout->piece);
}

// `offset` is that of the lines' first element, and `index` the number of the first in
// [pieces][outer][inner].
typedef void (*tn_line_visitor)(const void *job, const tn_lines *lines, size_t offset,
                                size_t index);

// Visits every line once, in parallel if elements of `element_cycles` repay it.
void tn_visit_lines(const tn_line_layout *layout, tn_team team, double element_cycles,
                    tn_line_visitor visit, const void *job);

#endif
