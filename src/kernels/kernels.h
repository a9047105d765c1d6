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
  TN_LINK_LOG,
  TN_LINK_SOFTPLUS,
  TN_LINK_MISH,
  TN_LINK_ELU,   // beta * (x < 0 ? alpha * (exp(x) - 1) : x)
  TN_LINK_CELU,  // x < 0 ? alpha * (exp(x / alpha) - 1) : x, for alpha > 0
  TN_LINK_SIN,
  TN_LINK_COS,
  TN_LINK_SOFTSIGN,
  TN_LINK_SQRT,
  TN_LINK_ROUND,
  TN_LINK_FLOOR,
  TN_LINK_CEIL,
  TN_LINK_SIGN,
  TN_LINK_THRESHOLD,  // x > alpha ? x : 0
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
  TN_LINK_POW,
  TN_LINK_MAX,
  TN_LINK_MIN,
  TN_LINK_LEAKY,  // x < 0 ? x * y : x
} tn_link_kind;

typedef struct tn_link {
  tn_link_kind kind;
  float alpha, beta;
  int stream;  // Which of a chain's operands is y; 0 means the number alpha.
} tn_link;

// Several links in one pass: (x + sign * before) * scale + after, between `low` and `high`.
// Either `before`, or `scale` and `after` together, may have no data.
typedef struct tn_affine {
  tn_plane before, scale, after;
  float sign, low, high;
} tn_affine;

struct tn_planar_pool;

typedef struct tn_kernels {
  const char *name;
  tn_gemm_kernel gemm;
  tn_product_kernels products;
  // `x` does not repeat, and may be the same as `out`.
  void (*apply_link)(const tn_link *link, size_t rows, size_t columns, tn_plane x, tn_plane y,
                     float *out, ptrdiff_t out_stride);
  void (*apply_affine)(const tn_affine *affine, size_t rows, size_t columns, tn_plane x, float *out,
                       ptrdiff_t out_stride);
  void (*depthwise_row)(const tn_window_row *row);
  void (*max_pool_row)(const tn_window_row *row);
  void (*average_pool_row)(const tn_window_row *row);
  // The output's rows from `begin` to `end`, counted through all planes.
  void (*pool_planar_rows)(const struct tn_planar_pool *pool, size_t begin, size_t end,
                           const float *input, float *output);
  // Each of these is described beside its driver.
  const struct tn_attention_kernels *attention;
  const struct tn_image_kernels *image;
  const struct tn_line_kernels *lines;
  const struct tn_recurrent_kernels *recurrent;
  const struct tn_typed_kernels *typed;
  const struct tn_winograd_kernels *winograd;
} tn_kernels;

// The sets that this processor can run, best first; NULL past the last, which is plain C.
const tn_kernels *tn_supported_kernels(size_t index);
// The set called `name`, or the best for NULL or "".
tn_status tn_select_kernels(const char *name, const tn_kernels **kernels);

#endif
