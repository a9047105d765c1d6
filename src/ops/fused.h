// Operators that are a standard one with an activation before or after it.
#ifndef TN_OPS_FUSED_H
#define TN_OPS_FUSED_H

#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/window.h"

typedef struct tn_activation {
  const char *name;  // Of a standard operator; NULL for none.
  tn_formula_params params;
} tn_activation;

// The params of every operator here. Each uses some of the fields.
typedef struct tn_fused_params {
  tn_activation activation;
  tn_window_params window;
  tn_matmul_params product;
  bool moves_first_axis[2];  // For each factor: whether its first axis holds the matrices' rows.
} tn_fused_params;

#endif
