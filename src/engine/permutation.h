// Reading a Transpose's order of axes.
#ifndef TN_ENGINE_PERMUTATION_H
#define TN_ENGINE_PERMUTATION_H

#include "ops/operator.h"

// The axis of the input that each of the output's axes is. The call's shape rule has succeeded.
static inline tn_axis_order tn_permutation_of(const tn_call *call) {
  tn_view numbered = {call->inputs[0]->rank};
  for (int i = 0; i < numbered.rank; i++) numbered.strides[i] = i;
  bool possible;
  tn_status_free(call->op->restride(call, 0, &numbered, &possible));
  tn_axis_order order = tn_order_row_major();
  for (int i = 0; i < numbered.rank; i++) order.axes[i] = (uint8_t)numbered.strides[i];
  return order;
}

#endif
