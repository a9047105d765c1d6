// MatMul and Gemm: alpha * A B + beta * C.
#ifndef TN_OPS_MATMUL_H
#define TN_OPS_MATMUL_H

#include "ops/helpers.h"

typedef struct tn_matmul_params {
  float alpha, beta;
  bool transpose_a, transpose_b;
  bool a_is_matrix;  // Gemm takes no other rank before opset 29.
} tn_matmul_params;

// Turns views of the two inputs and the output into views of one rank, at least 2, with the same
// leading axes: [..., M, K], [..., K, N] and [..., M, N].
void tn_matmul_views(const tn_matmul_params *params, tn_view *a, tn_view *b, tn_view *product);

// MatMul's shape rule and run function, for the operators that are built on it.
tn_status tn_infer_matmul(const tn_call *call);
tn_status tn_run_matmul(const tn_call *call);

#endif
