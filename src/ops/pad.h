// Pad.
#ifndef TN_OPS_PAD_H
#define TN_OPS_PAD_H

#include "kernels/pad.h"
#include "ops/helpers.h"

// Plans the call for an input with the given view and an output in the given order. `constant` gets
// the element to pad with if there is no input 2.
tn_status tn_plan_pad(const tn_call *call, const tn_view *source, tn_axis_order order, tn_pad *pad,
                      tn_bytes *constant);

// Whether a call on an input of known rank only adds zeros, by amounts that are known.
tn_status tn_pads_with_zeros(const tn_call *call, int64_t *before, int64_t *after, bool *does);

#endif
