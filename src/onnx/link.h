#ifndef TN_ONNX_LINK_H
#define TN_ONNX_LINK_H

#include "graph/graph.h"

// Turns the names in a freshly decoded model into connected values.
tn_status tn_link_model(tn_model *model);

#endif
