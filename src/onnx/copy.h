// Copying a model's structure. Weights are shared, so a copy costs the same whatever their size.
#ifndef TN_ONNX_COPY_H
#define TN_ONNX_COPY_H

#include "onnx/codec.h"

// Fills the zeroed `copy` as decoding would, so its values are only names until it is linked. It
// lives in `target` and does not depend on `source`. Removed nodes are left out.
tn_status tn_copy_message(tn_model *target, tn_model *source, const tn_message *message,
                          const void *object, void *copy);
// tn_model_copy, for a model that may be in the middle of being edited.
tn_status tn_copy_model(tn_model *model, tn_model **copy);
// Fills an empty model with all of another, for tn_link_model to finish.
tn_status tn_copy_unlinked(tn_model *copy, tn_model *model);

#endif
