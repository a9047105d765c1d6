// The types and symbolic shapes of a model's values.
#ifndef TENON_SHAPES_H
#define TENON_SHAPES_H

#include "tenon/session.h"

#ifdef __cplusplus
extern "C" {
#endif

// Calls `on_value` for each input and each node's output, subgraphs first. An error from it ends
// the walk. The description lasts for the call.
//
// A size that is not fixed has an expression as its name, such as "2*seq" or "past+seq". Those are
// made of the inputs' size names, +, -, *, floor(a/b), min, max and broadcast(a,b), which is a
// unless that is 1. A size that depends on data is "unknown<number>". The name is NULL only where
// an expression is too long to show. Inputs' sizes of one name count as equal here.
//
// This changes the model: it sorts the nodes and replaces calls of functions with their bodies.
TN_API tn_status tn_infer_shapes(tn_model *model,
                                 tn_status (*on_value)(void *state, const tn_port_info *value),
                                 void *state);

#ifdef __cplusplus
}
#endif
#endif
