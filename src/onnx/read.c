#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "graph/weight.h"
#include "onnx/codec.h"
#include "onnx/elements.h"
#include "onnx/external.h"
#include "onnx/link.h"
#include "onnx/onnx.h"
#include "onnx/value_file.h"

typedef struct impostor {
  size_t offset;
  const char *signature, *description;
} impostor;

// What people end up with in place of a model.
static const impostor impostors[] = {
    {0, "version https://git-lfs",
     "a Git LFS pointer (fetch the real file with 'git lfs pull', or download it)"},
    {0, "<!doctype html", "an HTML page (download the raw file, not the page that shows it)"},
    {0, "<html", "an HTML page (download the raw file, not the page that shows it)"},
    {0, "<", "XML or HTML, or else ONNX text, whose file must be named .onnxtxt"},
    {0, "{", "JSON"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint or an .npz file"},
    {0, "\x1F\x8B", "a gzip archive"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x89PNG", "a PNG picture"},
    {0, "\xFF\xD8\xFF", "a JPEG picture"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF model"},
    {4, "TFL3", "a TensorFlow Lite model"},
    {4, "ORTM", "a model in ONNX Runtime's own .ort format"},
    {8, "{\"", "a safetensors file"},
};

static const char *recognize(tn_bytes file) {
  if (!file.size) return "an empty file";
  while (file.size && *file.data && strchr(" \t\r\n\xEF\xBB\xBF", *file.data))
    file = (tn_bytes){file.data + 1, file.size - 1};
  for (const impostor *next = impostors; next < impostors + TN_COUNT_OF(impostors); next++) {
    size_t length = strlen(next->signature);
    if (file.size >= next->offset + length &&
        !strncasecmp(file.data + next->offset, next->signature, length))
      return next->description;
  }
  return NULL;
}

// Replaces the parser's complaint with a plainer one where the file is no model at all.
static tn_status diagnose(tn_status status, tn_bytes file) {
  if (tn_status_code(status) != TN_BAD_MODEL) return status;
  const char *found = recognize(file);
  if (!found && tn_looks_like_protobuf(file)) return status;
  tn_status_free(status);
  if (found) return tn_fail(TN_BAD_MODEL, "expected an ONNX model, found %s", found);
  tn_text start = {0};
  for (size_t i = 0; i < TN_MIN(file.size, 24); i++) {
    unsigned char byte = (unsigned char)file.data[i];
    tn_text_add(&start, byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x", byte);
  }
  return tn_fail(TN_BAD_MODEL, "expected an ONNX model, found %zu bytes that start with \"%s\"",
                 file.size, start.chars);
}

// External data is opened later, perhaps after the process has changed its directory.
static tn_status remember_path(tn_model *model, const char *path) {
  char directory[PATH_MAX];
  if (*path == '/' || !getcwd(directory, sizeof directory))
    return tn_arena_format(&model->arena, &model->path, "%s", path);
  return tn_arena_format(&model->arena, &model->path, "%s/%s", directory, path);
}

// A model that holds `source` and has nothing decoded yet.
static tn_status start_model(const tn_context *context, tn_buffer *source, const char *path,
                             tn_model **model) {
  *model = NULL;
  tn_status status = tn_model_create(context, model);
  if (status) {
    tn_buffer_release(source);
    return status;
  }
  TN_TRY(tn_arena_adopt(&(*model)->holdings, tn_buffer_release, source));
  (*model)->source = source;
  (*model)->load_weight = tn_onnx_load_weight;
  return path ? remember_path(*model, path) : NULL;
}

static tn_status decode_model(tn_model *model) {
  tn_bytes file = {model->source->data, model->source->size};
  tn_status status = tn_decode_file(&model->arena, model->source, &tn_model_message, model);
  if (!status && !model->graph)
    status = tn_fail(TN_BAD_MODEL, "it holds no graph, so it is truncated or not an ONNX model");
  return status ? diagnose(status, file) : tn_link_model(model);
}

static tn_status decode_part(tn_model *model, tn_onnx_part part) {
  tn_arena *arena = &model->arena;
  TN_TRY(TN_NEW(arena, model->graph, 1));
  const tn_message *message = part == TN_ONNX_GRAPH    ? &tn_graph_message
                              : part == TN_ONNX_TENSOR ? &tn_weight_message
                                                       : &tn_function_message;
  void *object;
  TN_TRY(tn_arena_allocate(arena, 1, message->size, &object));
  TN_TRY(tn_decode_file(arena, model->source, message, object));
  if (part == TN_ONNX_GRAPH) model->graph = object;
  if (part == TN_ONNX_TENSOR) TN_APPEND(arena, model->graph->weights, object);
  if (part == TN_ONNX_FUNCTION) TN_APPEND(arena, model->functions, object);
  return tn_link_model(model);
}

tn_status tn_onnx_read(const tn_context *context, tn_buffer *source, const char *path,
                       tn_model **model) {
  return tn_onnx_read_part(context, source, path, TN_ONNX_MODEL, model);
}

tn_status tn_onnx_read_part(const tn_context *context, tn_buffer *source, const char *path,
                            tn_onnx_part part, tn_model **model) {
  tn_status status = start_model(context, source, path, model);
  if (!status) status = part == TN_ONNX_MODEL ? decode_model(*model) : decode_part(*model, part);
  if (!status) status = tn_hold_data_files(*model);
  if (status) {
    tn_model_free(*model);
    *model = NULL;
  }
  return status;
}

tn_status tn_onnx_read_bytes(const tn_context *context, tn_bytes file, const char *path,
                             tn_model **model) {
  *model = NULL;
  tn_buffer *source;
  TN_TRY(tn_buffer_create(context, file.size, &source));
  if (file.size) memcpy(source->data, file.data, file.size);
  return tn_onnx_read(context, source, path, model);
}

static tn_status decode_file(tn_model *holder, const tn_port_info *port, tn_arena *arena,
                             const char **name, tn_tensor **value) {
  tn_tensor *held;
  TN_TRY(tn_decode_value(holder, (tn_bytes){holder->source->data, holder->source->size}, port, name,
                         &held));
  TN_TRY(tn_arena_format(arena, name, "%s", *name));
  *value = tn_tensor_retain(held);
  return NULL;
}

tn_status tn_onnx_read_value(tn_context *context, const char *path, const tn_port_info *port,
                             tn_arena *arena, const char **name, tn_tensor **value) {
  *value = NULL;
  tn_buffer *source;
  TN_TRY(tn_buffer_map_file(context, path, &source));
  tn_model *holder;
  tn_status status = start_model(context, source, path, &holder);
  if (!status) status = decode_file(holder, port, arena, name, value);
  tn_model_free(holder);
  if (tn_status_code(status) != TN_BAD_MODEL) return status;
  return tn_explain(
      tn_reclassify(status, TN_BAD_MODEL, TN_BAD_INPUT), "'%s' is not an ONNX %s", path,
      port && tn_dtype_is_container(port->type) ? tn_dtype_name(port->type) : "tensor");
}
