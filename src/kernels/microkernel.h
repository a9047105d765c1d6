// What the innermost loops of products, convolutions and pools are called with.
#ifndef TN_KERNELS_MICROKERNEL_H
#define TN_KERNELS_MICROKERNEL_H

#include <math.h>

#include "kernels/window.h"

// Weights may lie at any address in a mapped file.
typedef float tn_unaligned_float __attribute__((aligned(1)));

// Products of such weights may be meant to be exact. Learned weights end this at once.
static inline bool tn_are_integers(const tn_unaligned_float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (values[i] != rintf(values[i])) return false;
  return true;
}

// What a matrix product or a depthwise convolution applies before its results leave registers.
typedef struct tn_finish {
  const float *bias;      // One per column, or NULL.
  const float *residual;  // Or NULL.
  ptrdiff_t residual_stride;
  float low, high;
} tn_finish;

// A stretch of one row of A. A convolution's row is several, one for each row of its window.
typedef struct tn_row_run {
  ptrdiff_t offset;
  size_t length;  // Not 0.
} tn_row_run;

// What preparing a row of A leaves beside it.
typedef struct tn_row_balance {
  float scale;  // Negative if the row is refused, and left to the plain kernel.
  // Added once before the sum and once after, which halves how far the sum strays on the way.
  float correction;
} tn_row_balance;

// C = A B for some rows of A and one packed panel of B.
typedef struct tn_panel_product {
  size_t rows, columns;
  const float *a;
  const ptrdiff_t *row_offsets;
  const tn_row_run *runs;
  size_t run_count, depth;  // The depth is the runs' total length.
  const float *b;           // `depth` rows of the columns, padded to whole vectors.
  const float *next_b;      // What the next call will read, to be fetched meanwhile; or NULL.
  size_t next_size;         // In floats; 0 for as many as `b` has.
  float *c;
  ptrdiff_t c_stride;
  bool resume;          // The sums are added to C, not to the bias.
  const float *scales;  // A factor for each column's sums, in whole vectors; or NULL.
  // For a paired product: what cancels the pairs' extra terms in each column, and each row's own.
  const float *corrections;
  const tn_row_balance *row_balances;
  tn_finish finish;
  // The product is done this many more times, on operands that are each a step further on.
  size_t repeats;
  ptrdiff_t a_step, b_step, c_step;
} tn_panel_product;

// A matrix to pack. Its row number `outer * inner_count + inner` is at
// `outer * outer_stride + inner * inner_stride`.
typedef struct tn_pack_source {
  size_t outer_count, inner_count;
  ptrdiff_t outer_stride, inner_stride, column_stride;
  // If `period` is not 0, the columns start again after that many, one element further on.
  size_t period;
  size_t first_column;  // Of the panel.
} tn_pack_source;

// Where a column of the panel starts.
static inline ptrdiff_t tn_source_column(const tn_pack_source *layout, size_t column) {
  column += layout->first_column;
  if (!layout->period) return (ptrdiff_t)column * layout->column_stride;
  return (ptrdiff_t)(column % layout->period) * layout->column_stride +
         (ptrdiff_t)(column / layout->period);
}

// What a paired product keeps of a matrix beside its panels. See vectorized/gemm_paired.c.
typedef struct tn_balance {
  float *scales;
  float *corrections;  // [block of the depth][stride]
  size_t stride, block_depth;
  float *energies;     // For each row, its mean square in the panel where that is least; up to 1.
  float *suitability;  // 1, or 0 if the matrix is to be multiplied plainly.
} tn_balance;

// The rows of B that a block of A will meet.
typedef struct tn_balance_target {
  const float *energies;
  float size;  // How many times larger they are than when they were balanced.
} tn_balance_target;

// A microkernel and the packing that it reads.
typedef struct tn_gemm_kernel {
  const char *name;
  // Panels are `columns` wide, but the last takes all that is left if that is `max_columns` or
  // less.
  size_t lanes, columns, max_columns;
  size_t rows;                   // Of the main tile.
  size_t max_depth, depth_unit;  // Of a block of the depth.
  bool is_halved;                // B is in bfloat16, and two of its rows share the floats of one.
  // `scale` has a factor per column, or is NULL.
  void (*pack)(const tn_pack_source *layout, const tn_unaligned_float *source, const float *scale,
               size_t columns, float *panel);
  // NULL if A must always be prepared.
  void (*multiply)(const tn_panel_product *product);

  // The rest is for kernels that work on a copy of A.
  // Copies each row's runs into one, at its offset in `prepared`, and may write a vector past it.
  // `target` and `balances` are for a kernel that balances, which can also work in place.
  void (*prepare)(const tn_panel_product *product, tn_balance_target target, float *prepared,
                  const ptrdiff_t *offsets, tn_row_balance *balances);
  // The product's `a` and offsets are the copy's. It is not repeated.
  void (*multiply_prepared)(const tn_panel_product *product);
  // Follows `pack`, with `balance` pointing at the panel's first column.
  void (*balance)(float *panel, size_t depth, size_t columns, const tn_balance *balance);
  // Finds the corrections alone, for one block of a panel that is balanced already.
  void (*correct)(const float *panel, size_t depth, size_t columns, float *corrections);
} tn_gemm_kernel;

// The other ways to multiply by constant weights. One that the instruction set lacks is NULL.
typedef struct tn_product_kernels {
  const tn_gemm_kernel *narrow, *paired, *halved, *bfloat16;
} tn_product_kernels;

// One output row of a sliding window over channels-last pixels.
typedef struct tn_window_row {
  const tn_window_axis *across;
  size_t channels;     // Of the output.
  const float *input;  // Column 0 of the first input row that the window covers.
  size_t input_rows;
  ptrdiff_t row_stride, pixel_stride;
  float *output;
  ptrdiff_t output_stride;
  const float
      *weights;  // Depthwise: [input_rows][across->kernel][group_channels][padded_channels].
  size_t padded_channels;
  // Depthwise: 1 and 1, or small groups. Their filters divide a vector, and are no fewer than their
  // channels.
  size_t group_channels, group_filters;
  tn_finish finish;     // Depthwise; without a residual.
  int64_t row_divisor;  // Average: the share of the divisor that the rows make.
  bool count_padding;   // Average.
} tn_window_row;

#endif
