// Loading and saving, by format.
#include "onnx/copy.h"
#include "onnx/onnx.h"
#include "onnx/text.h"
#include "tenon/edit.h"

// Takes over the caller's reference to `file`.
static tn_status read_file(tn_context *context, tn_buffer *file, const char *path,
                           tn_model **model) {
  if (tn_onnx_form_of(path) == TN_ONNX_BINARY) return tn_onnx_read(context, file, path, model);
  tn_buffer *protobuf;
  tn_status status = tn_text_to_protobuf(context, (tn_bytes){file->data, file->size}, &protobuf);
  tn_buffer_release(file);
  return status ? status : tn_onnx_read(context, protobuf, path, model);
}

tn_status tn_model_load(tn_context *context, const char *path, tn_model **model) {
  *model = NULL;
  tn_buffer *file;
  TN_TRY(tn_buffer_map_file(context, path, &file));
  return tn_explain(read_file(context, file, path, model), "%s", path);
}

tn_status tn_model_load_bytes(tn_context *context, const void *data, size_t size,
                              tn_model **model) {
  return tn_onnx_read_bytes(context, (tn_bytes){data, size}, NULL, model);
}

tn_status tn_model_save(tn_model *model, const char *path) {
  TN_TRY(tn_edit_finish(model));
  return tn_onnx_write(model, path, TN_PLACE_AS_FOUND);
}

tn_status tn_model_save_bytes(tn_model *model, tn_tensor **bytes) {
  *bytes = NULL;
  TN_TRY(tn_edit_finish(model));
  return tn_onnx_write_bytes(model, bytes);
}

tn_status tn_model_copy(tn_model *model, tn_model **copy) {
  *copy = NULL;
  TN_TRY(tn_edit_finish(model));
  return tn_copy_model(model, copy);
}
