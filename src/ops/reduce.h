// The Reduce operators and global pooling, which is a reduction over the spatial axes.
#ifndef TN_OPS_REDUCE_H
#define TN_OPS_REDUCE_H

#include "ops/helpers.h"

typedef enum tn_reduction {
  TN_REDUCE_SUM,
  TN_REDUCE_MEAN,
  TN_REDUCE_MAX,
  TN_REDUCE_MIN,
  TN_REDUCE_PRODUCT,
  TN_REDUCE_L1,
  TN_REDUCE_L2,
  TN_REDUCE_SUM_SQUARE,
  TN_REDUCE_LOG_SUM,
  TN_REDUCE_LOG_SUM_EXP,
} tn_reduction;

typedef struct tn_reduce_params {
  tn_reduction reduction;
  tn_int_source axes;
  bool keep_dims, empty_is_none, spatial;
} tn_reduce_params;

// A bit for each axis that the call reduces. Its list of axes must be constant.
tn_status tn_reduced_axes(const tn_call *call, uint32_t *mask);
// The input's elements in a wide type, with those that differ only along the axes in `mask` side by
// side. `lines` is the address of a pointer.
tn_status tn_gather_lines(const tn_call *call, const tn_operand *input, uint32_t mask,
                          tn_dtype wide, void *lines);

#endif
