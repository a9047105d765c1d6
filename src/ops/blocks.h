// DepthToSpace and SpaceToDepth.
#ifndef TN_OPS_BLOCKS_H
#define TN_OPS_BLOCKS_H

#include "ops/helpers.h"

// Splits the axes of the output's and the input's views so that the call is a copy between them.
void tn_split_blocks(const tn_call *call, tn_view *target, tn_view *source);

#endif
