// Saving a model. Weights stream from where they are to the output without being copied.
#include <inttypes.h>
#include <strings.h>

#include "graph/weight.h"
#include "onnx/codec.h"
#include "onnx/elements.h"
#include "onnx/external.h"
#include "onnx/onnx.h"
#include "onnx/text.h"

enum {
  MAX_PROTOBUF_SIZE = INT32_MAX,
  // ONNX asks for page-aligned offsets, so that readers can map the data.
  PAGE = 4096,
  // How much of a mapped file may be in memory while it is copied.
  SLICE = 4 << 20,
};

// A weight whose stored form changes, and the weight to write in its place.
typedef struct rewrite {
  const tn_weight *original;
  tn_weight written;
} rewrite;

typedef struct writer {
  tn_model *model;
  tn_placement placement;
  tn_arena arena;
  tn_arena scratch;      // For one weight's decoded elements.
  tn_map rewrites;       // By the original's address.
  tn_map pinned;         // Likewise: weights that other readers look for only inside the model.
  uint64_t inner_bytes;  // Of the weights that are inside so far.
  bool has_external, over_limit;
  // What was copied from a mapped file and is still in memory.
  const tn_buffer *resident_file;
  const char *resident_start, *resident_end;
  tn_status interruption;
  const char *data_path;
  tn_output_file model_file, data_file;
} writer;

static const tn_weight *substitute(void *state, const tn_weight *weight) {
  const rewrite *found = tn_map_get(&((writer *)state)->rewrites, &weight, sizeof(void *));
  return found ? &found->written : weight;
}

static void evict(writer *w) {
  tn_buffer_evict(w->resident_file, w->resident_start,
                  (size_t)(w->resident_end - w->resident_start));
  w->resident_file = NULL;
  if (!w->interruption) w->interruption = tn_report_progress(w->arena.context, "saving", 0, 0);
}

// Neighbouring weights leave memory together, which saves a system call for each small one.
static void note_resident(writer *w, const tn_buffer *file, const char *start, size_t size) {
  if (w->resident_file && (file != w->resident_file || start < w->resident_end)) evict(w);
  if (!w->resident_file) w->resident_start = start;
  w->resident_file = file;
  w->resident_end = start + size;
  if (w->resident_end - w->resident_start >= SLICE) evict(w);
}

static void stream_bytes(writer *w, tn_output_file *output, const tn_buffer *file, tn_bytes bytes) {
  bool is_mapped =
      file && file->mapped && (uintptr_t)bytes.data - (uintptr_t)file->data < file->size;
  size_t done = 0;
  for (size_t size; done < bytes.size && !w->interruption && !output->error; done += size) {
    size = TN_MIN(bytes.size - done, SLICE);
    if (is_mapped) tn_buffer_prefetch(file, bytes.data + done, size);
    tn_output_write(output, bytes.data + done, size);
    if (is_mapped) note_resident(w, file, bytes.data + done, size);
  }
}

static void stream_extra(void *state, const tn_weight *written, tn_bytes extra) {
  writer *w = state;
  stream_bytes(w, &w->model_file, tn_weight_file(w->model, written), extra);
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

static tn_status embed_elements(writer *w, const tn_weight *weight) {
  tn_weight *written;
  TN_TRY(start_rewrite(w, weight, &written));
  if (weight->type == TN_STRING && weight->in_memory) {
    const tn_bytes *strings = weight->tensor->data;
    for (size_t i = 0; i < weight->tensor->count; i++)
      TN_TRY(add_payload(w, written, TN_STRING_DATA, strings[i]));
    return NULL;
  }
  tn_bytes raw;
  TN_TRY(tn_weight_stored_data(w->model, weight, &w->arena, &written->file, &raw));
  return add_payload(w, written, TN_RAW_DATA, raw);
}

static tn_status embed_weight(tn_weight *weight, void *state) {
  writer *w = state;
  bool changes = weight->is_external ? w->placement == TN_PLACE_INSIDE : weight->in_memory;
  if (changes) TN_TRY(embed_elements(w, weight));
  const tn_weight *written = changes ? substitute(w, weight) : weight;
  for (size_t i = 0; i < written->extras.fields.count; i++)
    w->inner_bytes += written->extras.fields.items[i].size;
  w->has_external |= written->is_external != 0;
  return NULL;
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

static bool goes_outside(const writer *w, const tn_weight *weight) {
  if (weight->is_external && w->placement == TN_PLACE_AS_FOUND) return true;
  if (!w->over_limit && w->placement != TN_PLACE_OUTSIDE) return false;
  if (weight->type == TN_STRING || tn_map_get(&w->pinned, &weight, sizeof(void *))) return false;
  size_t count;
  tn_status fault = tn_weight_check(weight, &count);
  bool is_large = !fault && tn_raw_size((tn_dtype)weight->type, count) >= TN_MIN_EXTERNAL_SIZE;
  tn_status_free(fault);
  return is_large;
}

// "<path>.data", unless another model needs the file of that name.
static tn_status open_data_file(writer *w) {
  const char *path = w->model_file.path;
  if (!w->model_file.temporary[0])
    return tn_fail(TN_IO_ERROR, "cannot put a data file beside '%s', a pipe or device", path);
  TN_TRY(tn_arena_format(&w->arena, &w->data_path, "%s.data", path));
  for (size_t i = 1; tn_model_that_needs(w->model, w->data_path, path) ||
                     tn_is_another_models_data(w->model, w->data_path, path);
       i++)
    TN_TRY(tn_arena_format(&w->arena, &w->data_path, "%s.%zu.data", path, i));
  return tn_output_open(&w->data_file, w->data_path);
}

static tn_status move_to_data_file(writer *w, const tn_weight *weight) {
  tn_buffer *file;
  tn_bytes raw;
  tn_arena_reset(&w->scratch);
  TN_TRY(tn_weight_stored_data(w->model, weight, &w->scratch, &file, &raw));
  if (!w->data_path) TN_TRY(open_data_file(w));
  static const char zeros[PAGE];
  size_t offset = tn_round_up(w->data_file.size, raw.size < PAGE ? TN_CACHE_LINE : PAGE);
  tn_output_write(&w->data_file, zeros, offset - w->data_file.size);
  stream_bytes(w, &w->data_file, file, raw);

  tn_weight *written;
  TN_TRY(start_rewrite(w, weight, &written));
  written->is_external = true;
  const char *slash = strrchr(w->data_path, '/');
  TN_TRY(add_property(w, written, "location", slash ? slash + 1 : w->data_path));
  TN_TRY(add_number(w, written, "offset", offset));
  return add_number(w, written, "length", raw.size);
}

static tn_status place_weight(tn_weight *weight, void *state) {
  writer *w = state;
  if (w->interruption) return NULL;
  if (goes_outside(w, weight)) return move_to_data_file(w, weight);
  return weight->is_external ? embed_elements(w, weight) : NULL;
}

static uint64_t encode(writer *w, tn_output_file *file) {
  tn_encoder encoder = {{.file = file}, substitute, w, file ? stream_extra : NULL};
  tn_encode_message(&encoder, &tn_model_message, w->model);
  return encoder.sink.size;
}

static tn_status place_weights(writer *w) {
  TN_TRY(tn_visit_weights(&tn_model_message, w->model, embed_weight, w));
  // Measuring costs as much as writing, and a model with few weights is far from the limit.
  uint64_t size = w->inner_bytes > MAX_PROTOBUF_SIZE / 8 ? encode(w, NULL) : w->inner_bytes;
  w->over_limit = size > MAX_PROTOBUF_SIZE;
  if (w->placement == TN_PLACE_INSIDE && w->over_limit)
    return tn_fail(TN_OVER_LIMIT,
                   "with its weights inside the model takes %" PRIu64
                   " bytes, and protobuf allows 2 GB",
                   size);
  if (w->placement == TN_PLACE_INSIDE) return NULL;
  bool moves = w->over_limit || w->placement == TN_PLACE_OUTSIDE;
  if (!moves && !w->has_external) return NULL;
  if (moves) TN_TRY(tn_pin_weights(w->model, w->over_limit, &w->arena, &w->pinned));
  return tn_visit_weights(&tn_model_message, w->model, place_weight, w);
}

tn_onnx_form tn_onnx_form_of(const char *path) {
  const char *suffix = tn_or_empty(strrchr(path, '.'));
  // The onnx package takes both.
  return !strcasecmp(suffix, ".onnxtxt") || !strcasecmp(suffix, ".onnxtext") ? TN_ONNX_TEXT
                                                                             : TN_ONNX_BINARY;
}

static tn_status write_files(writer *w, const char *path) {
  const char *owner = tn_model_that_needs(w->model, path, NULL);
  if (owner)
    return tn_fail(TN_BAD_ARGUMENT, "cannot write '%s': it holds the weights of '%s'", path, owner);
  TN_TRY(tn_output_open(&w->model_file, path));
  TN_TRY(place_weights(w));
  if (tn_onnx_form_of(path) == TN_ONNX_TEXT)
    TN_TRY(
        tn_explain(tn_print_model(&(tn_encoder){{.file = &w->model_file}, substitute, w}, w->model),
                   "cannot write '%s'", path));
  else if (encode(w, &w->model_file) > MAX_PROTOBUF_SIZE)
    return tn_fail(TN_OVER_LIMIT, "cannot write '%s': it is over 2 GB even without its weights",
                   path);
  tn_status interruption = w->interruption;
  w->interruption = NULL;
  TN_TRY(interruption);
  tn_output_start_sync(&w->model_file);
  if (w->data_path) TN_TRY(tn_output_sync(&w->data_file));
  TN_TRY(tn_output_sync(&w->model_file));
  if (w->data_path) TN_TRY(tn_output_commit(&w->data_file));
  return tn_output_commit(&w->model_file);
}

tn_status tn_onnx_write(tn_model *model, const char *path, tn_placement placement) {
  writer w = {model, placement, {model->arena.context}, {model->arena.context}};
  tn_status status = write_files(&w, path);
  tn_status_free(w.interruption);
  tn_output_close(&w.model_file);
  tn_output_close(&w.data_file);
  tn_arena_free(&w.scratch);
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
  writer w = {model, TN_PLACE_INSIDE, {model->arena.context}};
  tn_status status = write_bytes(&w, bytes);
  tn_arena_free(&w.arena);
  return status;
}

static tn_status add_external_size(tn_weight *weight, void *size) {
  size_t count;
  if (!weight->is_external || weight->in_memory) return NULL;
  TN_TRY(tn_weight_check(weight, &count));
  *(uint64_t *)size += tn_raw_size((tn_dtype)weight->type, count);
  return NULL;
}

tn_status tn_onnx_measure(tn_model *model, uint64_t *size) {
  writer w = {.model = model, .arena = {.context = model->arena.context}};
  tn_status status = tn_visit_weights(&tn_model_message, model, embed_weight, &w);
  *size = status ? 0 : encode(&w, NULL);
  tn_arena_free(&w.arena);
  return status ? status : tn_visit_weights(&tn_model_message, model, add_external_size, size);
}
