// The float32 kernels of one instruction set. Their one source is in vectorized/.
// Strides count floats. No kernel reads or writes outside what its arguments describe.
#ifndef TN_KERNELS_KERNELS_H
#define TN_KERNELS_KERNELS_H

#include "base/status.h"
#include "kernels/window.h"

// Weights may lie at any address in a mapped file.
typedef float tn_unaligned_float __attribute__((aligned(1)));

// Rows of values that an element-wise operation reads.
typedef struct tn_plane {
  const float *data;
  ptrdiff_t stride;
  bool repeats;  // One value stands for a whole row.
} tn_plane;

// An operation on the running value x. From TN_LINK_TAKE on, it has a second operand y.
typedef enum tn_link_kind {
  TN_LINK_CLAMP,  // Between alpha and beta.
  TN_LINK_SIGMOID,
  TN_LINK_SWISH,         // x * sigmoid(alpha * x)
  TN_LINK_HARD_SIGMOID,  // alpha * x + beta, between 0 and 1
  TN_LINK_HARD_SWISH,
  TN_LINK_TANH,
  TN_LINK_ERF,
  TN_LINK_GELU,
  TN_LINK_GELU_TANH,
  TN_LINK_EXP,
  TN_LINK_SQRT,
  TN_LINK_ABS,
  TN_LINK_SQUARE,
  TN_LINK_CUBE,
  TN_LINK_TAKE,  // y
  TN_LINK_ADD,
  TN_LINK_SUB,
  TN_LINK_SUB_FROM,  // y - x
  TN_LINK_MUL,
  TN_LINK_DIV,
  TN_LINK_DIV_INTO,  // y / x
  TN_LINK_MAX,
  TN_LINK_MIN,
  TN_LINK_LEAKY,  // x < 0 ? x * y : x
} tn_link_kind;

typedef struct tn_link {
  tn_link_kind kind;
  float alpha, beta;
  int stream;  // Which of a chain's operands is y; 0 means the number alpha.
} tn_link;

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

// C = A B for some rows of A and one packed panel of B.
typedef struct tn_panel_product {
  size_t rows, columns;
  const float *a;
  const ptrdiff_t *row_offsets;
  const tn_row_run *runs;
  size_t run_count, depth;  // The depth is the runs' total length.
  const float *b;           // `depth` rows of the columns, padded to whole vectors.
  const float *next_b;      // What the next call will read, to be fetched meanwhile.
  float *c;
  ptrdiff_t c_stride;
  bool resume;  // The sums start from C, not from the bias.
  tn_finish finish;
} tn_panel_product;

// A matrix to pack. Its row number `outer * inner_count + inner` is at
// `outer * outer_stride + inner * inner_stride`.
typedef struct tn_pack_source {
  size_t outer_count, inner_count;
  ptrdiff_t outer_stride, inner_stride, column_stride;
} tn_pack_source;

// A microkernel and the packing that it reads.
typedef struct tn_gemm_kernel {
  // Panels are `columns` wide, but the last takes all that is left if that is `max_columns` or
  // less.
  size_t lanes, columns, max_columns;
  size_t rows;  // Of the main tile.
  // `scale` has a factor per column, or is NULL.
  void (*pack)(const tn_pack_source *layout, const tn_unaligned_float *source, const float *scale,
               size_t columns, float *panel);
  void (*multiply)(const tn_panel_product *product);
} tn_gemm_kernel;

// One output row of a sliding window over channels-last pixels.
typedef struct tn_window_row {
  const tn_window_axis *across;
  size_t channels;
  const float *input;  // Column 0 of the first input row that the window covers.
  size_t input_rows;
  ptrdiff_t row_stride, pixel_stride;
  float *output;
  ptrdiff_t output_stride;
  const float *weights;  // Depthwise: [input_rows][across->kernel][tap_stride].
  size_t tap_stride;     // The channels, padded to whole vectors.
  tn_finish finish;      // Depthwise; without a residual.
  int64_t row_divisor;   // Average: the share of the divisor that the rows make.
  bool count_padding;    // Average.
} tn_window_row;

typedef enum tn_fold { TN_FOLD_SUM, TN_FOLD_MAX, TN_FOLD_MIN } tn_fold;

typedef struct tn_kernels {
  const char *name;
  tn_gemm_kernel gemm;
  // `x` does not repeat, and may be the same as `out`.
  void (*apply_link)(const tn_link *link, size_t rows, size_t columns, tn_plane x, tn_plane y,
                     float *out, ptrdiff_t out_stride);
  void (*depthwise_row)(const tn_window_row *row);
  void (*max_pool_row)(const tn_window_row *row);
  void (*average_pool_row)(const tn_window_row *row);
  // These fold gapless rows into one value each, or strided rows into one row, and scale the
  // result.
  void (*fold_rows)(tn_fold fold, size_t rows, size_t columns, const float *x, float scale,
                    float *out);
  void (*fold_columns)(tn_fold fold, size_t rows, size_t columns, const float *x, ptrdiff_t stride,
                       float scale, float *out);
  // Gapless rows. `shift` may be NULL.
  void (*softmax_rows)(size_t rows, size_t columns, const float *x, float *out);
  void (*normalize_rows)(size_t rows, size_t columns, const float *x, const float *scale,
                         const float *shift, float epsilon, float *out);
} tn_kernels;

// The sets that this processor can run, best first; NULL past the last, which is plain C.
const tn_kernels *tn_supported_kernels(size_t index);
// The set called `name`, or the best for NULL or "".
tn_status tn_select_kernels(const char *name, const tn_kernels **kernels);

#endif
