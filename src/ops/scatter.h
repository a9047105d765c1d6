// What the engine needs to know of the scattering operators.
#ifndef TN_OPS_SCATTER_H
#define TN_OPS_SCATTER_H

#include "ops/operator.h"

// Whether the updates take the elements' place, with no reduction.
bool tn_scatter_replaces(const tn_call *call);

#endif
