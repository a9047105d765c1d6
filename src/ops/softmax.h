// Softmax, LogSoftmax and Hardmax.
#ifndef TN_OPS_SOFTMAX_H
#define TN_OPS_SOFTMAX_H

#include "ops/helpers.h"

typedef struct tn_softmax_params {
  int64_t axis;
  bool flattens;
} tn_softmax_params;

// The axes from `first` to `end` - 1 are normalized together. Before opset 13 that is every axis
// from the attribute's on; since, that axis alone.
void tn_softmax_axes(const tn_call *call, int *first, int *end);

#endif
