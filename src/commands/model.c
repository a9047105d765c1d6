// Loading and saving, by format.
#include "onnx/onnx.h"

tn_status tn_model_load(tn_context *context, const char *path, tn_model **model) {
  *model = NULL;
  tn_buffer *source;
  TN_TRY(tn_buffer_map_file(context, path, &source));
  return tn_explain(tn_onnx_read(context, source, path, model), "%s", path);
}

tn_status tn_model_load_bytes(tn_context *context, const void *data, size_t size,
                              tn_model **model) {
  *model = NULL;
  tn_buffer *source;
  TN_TRY(tn_buffer_create(context, size, &source));
  if (size) memcpy(source->data, data, size);
  return tn_onnx_read(context, source, NULL, model);
}

tn_status tn_model_save(tn_model *model, const char *path) { return tn_onnx_write(model, path); }
