// Loading and saving models.
#ifndef TENON_MODEL_H
#define TENON_MODEL_H

#include "tenon/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_model tn_model;

// Numbered as in ONNX's AttributeProto.
typedef enum tn_attribute_kind {
  TN_ATTRIBUTE_UNDEFINED = 0,
  TN_ATTRIBUTE_FLOAT = 1,
  TN_ATTRIBUTE_INT = 2,
  TN_ATTRIBUTE_STRING = 3,
  TN_ATTRIBUTE_TENSOR = 4,
  TN_ATTRIBUTE_GRAPH = 5,
  TN_ATTRIBUTE_FLOATS = 6,
  TN_ATTRIBUTE_INTS = 7,
  TN_ATTRIBUTE_STRINGS = 8,
  TN_ATTRIBUTE_TENSORS = 9,
  TN_ATTRIBUTE_GRAPHS = 10,
  TN_ATTRIBUTE_SPARSE_TENSOR = 11,
  TN_ATTRIBUTE_SPARSE_TENSORS = 12,
  TN_ATTRIBUTE_TYPE = 13,
  TN_ATTRIBUTE_TYPES = 14,
  TN_ATTRIBUTE_KIND_COUNT
} tn_attribute_kind;

typedef struct tn_attribute_info {
  const char *name;
  tn_attribute_kind kind;  // TN_ATTRIBUTE_UNDEFINED if there is no such attribute.
  size_t count;            // 1 unless it is a list.
  // Of int64_t, float, tn_bytes, `tn_graph *` or, for one tensor, `tn_tensor *`. NULL for the other
  // kinds.
  const void *items;
} tn_attribute_info;

// Reads the structure and maps the weights without touching them. A model that breaks ONNX's
// rules still loads, as long as its bytes parse.
// A name that ends in .onnxtxt means ONNX's text syntax, here and when saving.
TN_API tn_status tn_model_load(tn_context *context, const char *path, tn_model **model);
// Copies `data`. Such a model has no folder, so it cannot reach external data.
TN_API tn_status tn_model_load_bytes(tn_context *context, const void *data, size_t size,
                                     tn_model **model);
// The file appears whole or not at all, and may be the one that was loaded. Weights that were
// external go to "<path>.data", and so do all large weights of a model over 2 GB.
TN_API tn_status tn_model_save(tn_model *model, const char *path);
// The model's protobuf, with every weight inside, as a TN_UINT8 tensor that the caller releases.
TN_API tn_status tn_model_save_bytes(tn_model *model, tn_tensor **bytes);
// The two can be changed and freed apart. They share the weights, so their size does not matter.
TN_API tn_status tn_model_copy(tn_model *model, tn_model **copy);
TN_API void tn_model_free(tn_model *model);

// Strings are never NULL and live as long as the model.
typedef struct tn_model_summary {
  int64_t ir_version;
  int64_t model_version;
  const char *producer_name;
  const char *producer_version;
  const char *domain;
  const char *description;
  const char *graph_name;
  const char *graph_description;
  size_t metadata_count;
} tn_model_summary;

TN_API tn_model_summary tn_model_summarize(const tn_model *model);
// `index` is below the summary's metadata_count.
TN_API void tn_model_metadata(const tn_model *model, size_t index, const char **key,
                              tn_bytes *value);

#ifdef __cplusplus
}
#endif
#endif
