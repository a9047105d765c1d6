// Weights kept in files beside the model.
#ifndef TN_ONNX_EXTERNAL_H
#define TN_ONNX_EXTERNAL_H

#include "graph/graph.h"

// The data file as the weight names it, or NULL.
const char *tn_external_location(const tn_weight *weight);
// Maps every data file that can be, without reading it, so that a file replaced later is still read
// as it was when the offsets were. What cannot be mapped is reported when a weight needs it.
tn_status tn_hold_data_files(tn_model *model);
// Gives a model's copy the files as the model mapped them.
tn_status tn_share_data_files(tn_model *copy, const tn_model *model);
// Maps the weight's data file, once per model. `size` serves where the weight gives no length.
tn_status tn_find_external_data(tn_model *model, const tn_weight *weight, size_t size,
                                tn_buffer **storage, tn_bytes *raw);

#endif
