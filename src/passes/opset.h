// Moving a model from one version of an operator set to another.
#ifndef TN_PASSES_OPSET_H
#define TN_PASSES_OPSET_H

#include "graph/graph.h"

// `domain` is ai.onnx, in any of its spellings, or ai.onnx.ml. Subgraphs and functions are
// converted too, and the IR version is set to match. A model that does not import the domain gains
// the import. What cannot be expressed gives TN_UNSUPPORTED, naming every such node. After any
// error the model may be half converted, and is good only for freeing.
tn_status tn_change_opset(tn_model *model, const char *domain, int version);

#endif
