// Conv's shape rule and run function, for the operators that are built on it. They take
// tn_window_params, and operands of any mix of real types.
#ifndef TN_OPS_CONV_H
#define TN_OPS_CONV_H

#include "ops/window.h"

tn_status tn_infer_conv(const tn_call *call);
tn_status tn_run_conv(const tn_call *call);

#endif
