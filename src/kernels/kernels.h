// The float32 kernels of one instruction set. Their one source is in vectorized/.
// Strides count floats. No kernel reads or writes outside what its arguments describe.
#ifndef TN_KERNELS_KERNELS_H
#define TN_KERNELS_KERNELS_H

#include "base/status.h"
#include "kernels/microkernel.h"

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
  // Each of these is described beside its driver.
  const struct tn_attention_kernels *attention;
  const struct tn_recurrent_kernels *recurrent;
  const struct tn_typed_kernels *typed;
  const struct tn_winograd_kernels *winograd;
} tn_kernels;

// The sets that this processor can run, best first; NULL past the last, which is plain C.
const tn_kernels *tn_supported_kernels(size_t index);
// The set called `name`, or the best for NULL or "".
tn_status tn_select_kernels(const char *name, const tn_kernels **kernels);

#endif
