// Changing a model's opset, sizes, names and inputs. tn_model_save then picks the format by name.
#ifndef TENON_CONVERT_H
#define TENON_CONVERT_H

#include "tenon/samples.h"
#include "tenon/self_check.h"

#ifdef __cplusplus
extern "C" {
#endif

// A field left at zero changes nothing. Names are those of the model as it is given.
typedef struct tn_convert_options {
  int opset;     // Of ai.onnx. The IR version is set to match.
  int ml_opset;  // Of ai.onnx.ml.
  // Each is "NAME=1,3,H,W" for an input or an output, or "NAME=8" for a named size.
  const char *const *shapes;
  size_t shape_count;
  const char *const *renames;  // Each is "OLD=NEW".
  size_t rename_count;
  // Inputs to freeze. Each is "NAME=VALUE", with a literal or a file as in tn_samples_options.
  const char *const *values;
  size_t value_count;
  const tn_named_tensor *tensors;  // The same, from memory.
  size_t tensor_count;
  bool no_check;  // Do not run the result against the original.
} tn_convert_options;

// Gives a new model, which shares the weights; `model` stays as it is. Nodes that the opset cannot
// express give one TN_UNSUPPORTED that names them all, and other results in the check give
// TN_BAD_MODEL. `options` and `check` may be NULL.
TN_API tn_status tn_convert_model(tn_model *model, const tn_convert_options *options,
                                  tn_model **converted, tn_self_check *check);

#ifdef __cplusplus
}
#endif
#endif
