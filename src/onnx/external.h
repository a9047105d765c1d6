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
// Records that `heir` was made from the same files as `model`.
tn_status tn_inherit_file_links(tn_model *heir, const tn_model *model);
// The file of a model that went into this one and would be harmed if `path` were overwritten, or
// NULL. `replaced` is a model's file that is overwritten along with it, or NULL if `path` is that.
const char *tn_model_that_needs(const tn_model *model, const char *path, const char *replaced);
// Whether a file is at `path` although `replaced`, which went into this model, has its data
// elsewhere.
bool tn_is_another_models_data(const tn_model *model, const char *path, const char *replaced);
// Fails with TN_BAD_ARGUMENT if a report at `path` would replace the model's file or a data file.
tn_status tn_spare_model_files(const char *path, tn_model *model);
// Maps the weight's data file, once per model. `size` serves where the weight gives no length.
tn_status tn_find_external_data(tn_model *model, const tn_weight *weight, size_t size,
                                tn_buffer **storage, tn_bytes *raw);

// Enters, by address, the weights that should not move to a data file. Fewer of them are entered
// for a model that is `over_limit`, which cannot be saved otherwise.
tn_status tn_pin_weights(tn_model *model, bool over_limit, tn_arena *arena, tn_map *pinned);

#endif
