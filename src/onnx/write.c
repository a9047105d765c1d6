// Saving a model. Weights stream from where they are to the output without being copied.
#include <inttypes.h>

#include "graph/weight.h"
#include "onnx/codec.h"
#include "onnx/elements.h"
#include "onnx/onnx.h"
#include "onnx/text.h"

enum {
  MAX_PROTOBUF_SIZE = INT32_MAX,
  // Smaller weights stay in a large model, where shape inference can see them.
  MIN_EXTERNAL_SIZE = 1024,
  // ONNX asks for page-aligned offsets, so that readers can map the data.
  PAGE = 4096,
};

// A weight whose stored form changes, and the weight to write in its place.
typedef struct rewrite {
  const tn_weight *original;
  tn_weight written;
} rewrite;

typedef struct writer {
  tn_model *model;
  tn_arena arena;
  tn_map rewrites;  // By the original's address.
  bool over_limit, embeds_all;
  const char *data_path;
  tn_output_file model_file, data_file;
} writer;

static const tn_weight *substitute(void *state, const tn_weight *weight) {
  const rewrite *found = tn_map_get(&((writer *)state)->rewrites, &weight, sizeof(void *));
  return found ? &found->written : weight;
}

// Starts a replacement for `weight` with everything but its elements.
static tn_status start_rewrite(writer *w, const tn_weight *weight, tn_weight **written) {
  rewrite *added;
  TN_TRY(TN_NEW(&w->arena, added, 1));
  *added = (rewrite){weight, {.name = weight->name, .type = weight->type, .dims = weight->dims}};
  *written = &added->written;
  for (size_t i = 0; i < weight->extras.fields.count; i++) {
    tn_wire_field field;
    for (tn_bytes rest = weight->extras.fields.items[i]; tn_wire_take_field(&rest, &field);)
      if (!tn_field_holds_elements(field.number))
        TN_APPEND(&w->arena, added->written.extras.fields, field.encoded);
  }
  return tn_map_put(&w->arena, &w->rewrites, &added->original, sizeof(void *), added);
}

// Adds a length-delimited field as two extras, its header and its payload.
static tn_status add_payload(writer *w, tn_weight *written, uint32_t number, tn_bytes payload) {
  char *header;
  TN_TRY(TN_NEW(&w->arena, header, 1 + TN_MAX_VARINT_BYTES));
  header[0] = (char)(number << 3 | TN_WIRE_BYTES);
  size_t size = 1 + tn_wire_format_varint(payload.size, header + 1);
  TN_APPEND(&w->arena, written->extras.fields, (tn_bytes){header, size});
  TN_APPEND(&w->arena, written->extras.fields, payload);
  return NULL;
}

static tn_status embed_weight(tn_weight *weight, void *state) {
  writer *w = state;
  if (!weight->in_memory && !(weight->is_external && w->embeds_all)) return NULL;
  tn_weight *written;
  TN_TRY(start_rewrite(w, weight, &written));
  if (weight->type == TN_STRING && weight->in_memory) {
    const tn_bytes *strings = weight->tensor->data;
    for (size_t i = 0; i < weight->tensor->count; i++)
      TN_TRY(add_payload(w, written, TN_STRING_DATA, strings[i]));
    return NULL;
  }
  tn_bytes raw;
  TN_TRY(tn_weight_raw_data(w->model, weight, &w->arena, &raw));
  return add_payload(w, written, TN_RAW_DATA, raw);
}

static tn_status add_property(writer *w, tn_weight *written, const char *key, const char *value) {
  tn_property *property;
  TN_TRY(TN_NEW(&w->arena, property, 1));
  *property = (tn_property){.key = key, .value = {value, strlen(value)}};
  TN_APPEND(&w->arena, written->external, property);
  return NULL;
}

static tn_status add_number(writer *w, tn_weight *written, const char *key, uint64_t number) {
  const char *text;
  TN_TRY(tn_arena_format(&w->arena, &text, "%" PRIu64, number));
  return add_property(w, written, key, text);
}

static tn_status move_to_data_file(tn_weight *weight, void *state) {
  writer *w = state;
  if (!weight->is_external && (!w->over_limit || weight->type == TN_STRING)) return NULL;
  tn_bytes raw;
  TN_TRY(tn_weight_raw_data(w->model, weight, &w->arena, &raw));
  if (!weight->is_external && raw.size < MIN_EXTERNAL_SIZE) return NULL;
  if (!w->data_file.stream) TN_TRY(tn_output_open(&w->data_file, w->data_path));
  static const char zeros[PAGE];
  size_t offset = tn_round_up(w->data_file.size, raw.size < PAGE ? TN_CACHE_LINE : PAGE);
  tn_output_write(&w->data_file, zeros, offset - w->data_file.size);
  tn_output_write(&w->data_file, raw.data, raw.size);

  tn_weight *written;
  TN_TRY(start_rewrite(w, weight, &written));
  written->is_external = true;
  const char *slash = strrchr(w->data_path, '/');
  TN_TRY(add_property(w, written, "location", slash ? slash + 1 : w->data_path));
  TN_TRY(add_number(w, written, "offset", offset));
  return add_number(w, written, "length", raw.size);
}

static uint64_t encode(writer *w, tn_output_file *file) {
  tn_encoder encoder = {{.file = file}, substitute, w};
  tn_encode_message(&encoder, &tn_model_message, w->model);
  return encoder.sink.size;
}

static tn_status write_files(writer *w, const char *path, tn_onnx_form form) {
  TN_TRY(tn_arena_format(&w->arena, &w->data_path, "%s.data", path));
  TN_TRY(tn_output_open(&w->model_file, path));
  TN_TRY(tn_visit_weights(&tn_model_message, w->model, embed_weight, w));
  w->over_limit = encode(w, NULL) > MAX_PROTOBUF_SIZE;
  TN_TRY(tn_visit_weights(&tn_model_message, w->model, move_to_data_file, w));
  bool has_data = w->data_file.stream != NULL;
  if (form == TN_ONNX_TEXT)
    TN_TRY(
        tn_explain(tn_print_model(&(tn_encoder){{.file = &w->model_file}, substitute, w}, w->model),
                   "cannot write '%s'", path));
  else if (encode(w, &w->model_file) > MAX_PROTOBUF_SIZE)
    return tn_fail(TN_OVER_LIMIT, "cannot write '%s': it is over 2 GB even without its weights",
                   path);
  TN_TRY(tn_output_sync(&w->model_file));
  if (has_data) TN_TRY(tn_output_commit(&w->data_file));
  return tn_output_commit(&w->model_file);
}

tn_status tn_onnx_write(tn_model *model, const char *path, tn_onnx_form form) {
  writer w = {.model = model, .arena = {.context = model->arena.context}};
  tn_status status = write_files(&w, path, form);
  tn_output_close(&w.model_file);
  tn_output_close(&w.data_file);
  tn_arena_free(&w.arena);
  return status;
}

static tn_status write_bytes(writer *w, tn_tensor **bytes) {
  TN_TRY(tn_visit_weights(&tn_model_message, w->model, embed_weight, w));
  int64_t size = (int64_t)encode(w, NULL);
  if (size > MAX_PROTOBUF_SIZE)
    return tn_fail(
        TN_OVER_LIMIT,
        "the model takes %" PRId64 " bytes, and one over 2 GB can only be saved to a file", size);
  TN_TRY(tn_tensor_create((tn_context *)w->arena.context, TN_UINT8, 1, &size, bytes));
  tn_encode_message(&(tn_encoder){{.memory = (*bytes)->data}, substitute, w}, &tn_model_message,
                    w->model);
  return NULL;
}

tn_status tn_onnx_write_bytes(tn_model *model, tn_tensor **bytes) {
  *bytes = NULL;
  writer w = {.model = model, .arena = {.context = model->arena.context}, .embeds_all = true};
  tn_status status = write_bytes(&w, bytes);
  tn_arena_free(&w.arena);
  return status;
}
