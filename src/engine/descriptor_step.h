// Steps for descriptors that can use kernels and take operands by stride.
#ifndef TN_ENGINE_DESCRIPTOR_STEP_H
#define TN_ENGINE_DESCRIPTOR_STEP_H

#include "engine/fast.h"

typedef struct tn_descriptor_form {
  const char *name;            // Of the step's kernel, for profiles.
  const tn_kernels *kernels;   // For the call.
  uint32_t strided_inputs;     // These are read where they lie, if their last axis is gapless.
  const tn_axis_order *order;  // Of output 0, with its last axis innermost; NULL for row-major.
} tn_descriptor_form;

tn_status tn_bind_descriptor_as(tn_binder *binder, const tn_operation *operation,
                                const tn_call *call, const tn_descriptor_form *form);

#endif
