// Resize and Upsample.
#ifndef TN_OPS_RESIZE_H
#define TN_OPS_RESIZE_H

#include "ops/helpers.h"

// Whether the call only repeats each element a whole number of times along each axis.
tn_status tn_resize_only_repeats(const tn_call *call, bool *repeats);

#endif
