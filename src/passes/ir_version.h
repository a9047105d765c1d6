#ifndef TN_PASSES_IR_VERSION_H
#define TN_PASSES_IR_VERSION_H

#include "graph/graph.h"

// Gives the model the oldest IR version that its opsets, types and features allow. Version 3 lists
// every weight among the inputs, so weights join the inputs on the way there and leave them on the
// way back.
tn_status tn_match_ir_version(tn_model *model);

#endif
