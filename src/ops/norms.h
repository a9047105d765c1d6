// Operators that divide by a norm: LpNormalization along an axis, and LRN over nearby channels.
#ifndef TN_OPS_NORMS_H
#define TN_OPS_NORMS_H

#include <stdint.h>

typedef struct tn_lp_params {
  int64_t axis;
  double power;
} tn_lp_params;

typedef struct tn_response_params {
  double alpha, beta, bias;
  int64_t size;
} tn_response_params;

#endif
