// Memory for segments' large outputs. malloc gives such blocks back to the system, and faulting
// them in again on every run can cost more than filling them.
#ifndef TN_ENGINE_SPARES_H
#define TN_ENGINE_SPARES_H

#include "tenon/session.h"
#include "tensor/tensor.h"

// A reference to each of the latest buffers. One that has no other is free to serve again.
typedef struct tn_spares {
  tn_buffer **buffers;  // NULL where there is none.
  size_t capacity, next_evicted;
} tn_spares;

// Like tn_tensor_create, for a type of plain numbers that take `bytes` in all. The tensor may
// outlive the spares.
tn_status tn_create_result(const tn_context *context, tn_spares *spares, const tn_shape_info *shape,
                           size_t bytes, tn_tensor **tensor);
void tn_spares_release(tn_spares *spares);

#endif
