// Copying a model's structure. Weights are shared, so a copy costs the same whatever their size.
#ifndef TN_ONNX_COPY_H
#define TN_ONNX_COPY_H

#include "onnx/codec.h"

// Fills the zeroed `copy` as decoding would, so its values are only names until it is linked. It
// lives in `target` and does not depend on `source`. Its graphs must have no removed nodes.
tn_status tn_copy_message(tn_model *target, tn_model *source, const tn_message *message,
                          const void *object, void *copy);

#endif
