// Weights kept in files beside the model.
#ifndef TN_ONNX_EXTERNAL_H
#define TN_ONNX_EXTERNAL_H

#include "graph/graph.h"

// The data file as the weight names it, or NULL.
const char *tn_external_location(const tn_weight *weight);
// Maps the weight's data file, once per model. `size` serves where the weight gives no length.
tn_status tn_find_external_data(tn_model *model, const tn_weight *weight, size_t size,
                                tn_buffer **storage, tn_bytes *raw);

#endif
