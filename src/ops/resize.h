// Resize and Upsample.
#ifndef TN_OPS_RESIZE_H
#define TN_OPS_RESIZE_H

#include "ops/helpers.h"
#include "ops/resample.h"

// The samples of each axis, in the call's scratch memory; NULL for an axis that stays as it is.
tn_status tn_plan_resize(const tn_call *call, tn_sample *samples[TN_MAX_RANK]);
// Whether they only repeat each element a whole number of times along each axis.
bool tn_resize_only_repeats(const tn_call *call, tn_sample *const *samples);

#endif
