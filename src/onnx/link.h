#ifndef TN_ONNX_LINK_H
#define TN_ONNX_LINK_H

#include "graph/graph.h"

// Turns the names in a freshly decoded model into connected values.
tn_status tn_link_model(tn_model *model);

// Calls `visit` on the function's body, and on the graphs among its attributes' defaults.
tn_status tn_function_visit_graphs(tn_function *function, tn_status (*visit)(tn_graph *, void *),
                                   void *state);

#endif
