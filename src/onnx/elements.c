#include "onnx/elements.h"

#include "graph/weight.h"
#include "onnx/external.h"
#include "onnx/wire.h"

// A weight up to this size is copied, so that reading it later brings no part of its file back.
enum { COPIED_BYTES = 1024 };

// Many weights take memory anyway, and may be visited in any order.
static tn_glance glance_over(const tn_model *model, tn_buffer *file) {
  enum { VALUES_PER_WINDOW = 4096 };
  return (tn_glance){file, model->value_count / VALUES_PER_WINDOW};
}

// Walks the occurrences of one field among a weight's extras.
typedef struct field_walk {
  const tn_weight *weight;
  uint32_t number;
  tn_glance glance;
  size_t next_span;
  tn_bytes rest;
} field_walk;

static field_walk start_walk(const tn_model *model, const tn_weight *weight, uint32_t number) {
  return (field_walk){weight, number, glance_over(model, tn_weight_file(model, weight))};
}

static bool next_payload(field_walk *walk, tn_bytes *payload) {
  for (;;) {
    tn_wire_field field;
    if (walk->rest.size) tn_glance_at(&walk->glance, walk->rest.data);
    if (!tn_wire_take_field(&walk->rest, &field)) {
      if (walk->next_span == walk->weight->extras.fields.count) return false;
      walk->rest = walk->weight->extras.fields.items[walk->next_span++];
    } else if (field.number == walk->number) {
      *payload = field.payload;
      return true;
    }
  }
}

typedef struct field_extent {
  size_t pieces, bytes;
  tn_bytes last;
} field_extent;

static field_extent measure_field(const tn_model *model, const tn_weight *weight, uint32_t number) {
  field_extent extent = {0};
  for (field_walk walk = start_walk(model, weight, number); next_payload(&walk, &extent.last);
       extent.pieces++)
    extent.bytes += extent.last.size;
  return extent;
}

uint32_t tn_element_field(tn_dtype type) {
  switch (type) {
    case TN_FLOAT32:
    case TN_COMPLEX64: return TN_FLOAT_DATA;
    case TN_FLOAT64:
    case TN_COMPLEX128: return TN_DOUBLE_DATA;
    case TN_STRING: return TN_STRING_DATA;
    case TN_INT64: return TN_INT64_DATA;
    case TN_UINT32:
    case TN_UINT64: return TN_UINT64_DATA;
    default: return TN_INT32_DATA;
  }
}

size_t tn_elements_per_varint(tn_dtype type) { return (size_t)TN_MAX(8 / tn_dtype_bits(type), 1); }

size_t tn_raw_size(tn_dtype type, size_t count) {
  size_t bits = (size_t)tn_dtype_bits(type);
  return count / 8 * bits + tn_divide_up(count % 8 * bits, 8);
}

// Narrow elements form one stream of bits, least significant first.
static void unpack_bits(const uint8_t *packed, unsigned bits, size_t count, uint8_t *elements) {
  for (size_t i = 0; i < count; i++) {
    size_t byte = i * bits / 8;
    unsigned shift = i * bits % 8;
    unsigned window = packed[byte] | (shift + bits > 8 ? (unsigned)packed[byte + 1] << 8 : 0);
    elements[i] = (uint8_t)(window >> shift & ((1U << bits) - 1));
  }
}

static void pack_bits(const uint8_t *elements, unsigned bits, size_t count, uint8_t *zeroed) {
  for (size_t i = 0; i < count; i++) {
    unsigned window = (elements[i] & ((1U << bits) - 1)) << (i * bits % 8);
    zeroed[i * bits / 8] |= (uint8_t)window;
    if (window >> 8) zeroed[i * bits / 8 + 1] |= (uint8_t)(window >> 8);
  }
}

typedef struct loader {
  tn_model *model;
  const tn_weight *weight;
  tn_dtype type;
  size_t count;
  tn_tensor **tensor;
} loader;

static tn_status wrong_amount(const loader *load, size_t found, size_t needed, const char *unit) {
  return tn_fail(
      TN_BAD_MODEL, "it holds %zu %s, but %s %s needs %zu", found, unit, tn_dtype_name(load->type),
      tn_dims_text((int)load->weight->dims.count, load->weight->dims.items).chars, needed);
}

static tn_status create(const loader *load) {
  return tn_tensor_create((tn_context *)load->model->arena.context, load->type,
                          (int)load->weight->dims.count, load->weight->dims.items, load->tensor);
}

static tn_status check_raw_size(const loader *load, size_t size) {
  size_t needed = tn_raw_size(load->type, load->count);
  return size == needed ? NULL : wrong_amount(load, size, needed, "bytes");
}

static tn_status load_raw(const loader *load, tn_buffer *storage, tn_bytes raw) {
  TN_TRY(check_raw_size(load, raw.size));
  if (!load->tensor) return NULL;
  int bits = tn_dtype_bits(load->type);
  if (bits >= 8 && (raw.size > COPIED_BYTES || !storage->mapped))
    return tn_tensor_share(load->model->arena.context, load->type, (int)load->weight->dims.count,
                           load->weight->dims.items, storage, raw.data, load->tensor);
  TN_TRY(create(load));
  tn_glance glance = glance_over(load->model, storage);
  tn_glance_at(&glance, raw.data);
  if (bits >= 8)
    memcpy((*load->tensor)->data, raw.data, raw.size);
  else
    unpack_bits((const uint8_t *)raw.data, (unsigned)bits, load->count, (*load->tensor)->data);
  return NULL;
}

// Packed or not, the payloads of a fixed-width field are the raw data in pieces.
static tn_status load_fixed(const loader *load, uint32_t number) {
  field_extent extent = measure_field(load->model, load->weight, number);
  if (extent.pieces == 1)
    return load_raw(load, tn_weight_file(load->model, load->weight), extent.last);
  TN_TRY(check_raw_size(load, extent.bytes));
  if (!load->tensor) return NULL;
  TN_TRY(create(load));
  char *next = (*load->tensor)->data;
  tn_bytes piece;
  for (field_walk walk = start_walk(load->model, load->weight, number); next_payload(&walk, &piece);
       next += piece.size)
    memcpy(next, piece.data, piece.size);
  return NULL;
}

// Counts the field's varints, and stores them if `elements` is given.
static size_t read_varints(const loader *load, uint32_t number, size_t per_varint, char *elements) {
  size_t size = tn_dtype_size(load->type);
  size_t found = 0;
  tn_bytes piece;
  for (field_walk walk = start_walk(load->model, load->weight, number);
       next_payload(&walk, &piece);) {
    for (uint64_t varint; tn_wire_take_varint(&piece, &varint); found++) {
      tn_glance_at(&walk.glance, piece.data);
      if (!elements) continue;
      size_t first = found * per_varint;
      if (per_varint == 1)
        memcpy(elements + first * size, &varint, size);
      else
        unpack_bits((const uint8_t *)&varint, 8 / (unsigned)per_varint,
                    TN_MIN(per_varint, load->count - first), (uint8_t *)elements + first);
    }
  }
  return found;
}

static tn_status load_varints(const loader *load, uint32_t number) {
  size_t per_varint = tn_elements_per_varint(load->type);
  size_t found = read_varints(load, number, per_varint, NULL);
  size_t needed = tn_divide_up(load->count, per_varint);
  if (found != needed) return wrong_amount(load, found, needed, "numbers");
  if (!load->tensor) return NULL;
  TN_TRY(create(load));
  read_varints(load, number, per_varint, (*load->tensor)->data);
  return NULL;
}

static tn_status load_strings(const loader *load) {
  field_extent extent = measure_field(load->model, load->weight, TN_STRING_DATA);
  if (extent.pieces != load->count)
    return wrong_amount(load, extent.pieces, load->count, "strings");
  if (!load->tensor) return NULL;
  TN_TRY(create(load));
  tn_bytes *string = (*load->tensor)->data;
  tn_bytes piece;
  for (field_walk walk = start_walk(load->model, load->weight, TN_STRING_DATA);
       next_payload(&walk, &piece);)
    *string++ = piece;
  tn_status status = tn_tensor_seal(load->model->arena.context, *load->tensor);
  if (status) tn_tensor_release(*load->tensor);
  return status;
}

// Finds raw data, inside the file or outside. `*storage` stays NULL if the weight has none.
static tn_status find_raw(tn_model *model, const tn_weight *weight, size_t count,
                          tn_buffer **storage, tn_bytes *raw) {
  *storage = NULL;
  if (weight->is_external)
    return tn_find_external_data(model, weight, tn_raw_size((tn_dtype)weight->type, count), storage,
                                 raw);
  *raw = measure_field(model, weight, TN_RAW_DATA).last;
  if (raw->size) *storage = tn_weight_file(model, weight);
  return NULL;
}

// Loading takes the first place that it finds, and lets the others be.
static tn_status check_stored_once(const tn_model *model, const tn_weight *weight) {
  static const uint32_t fields[] = {TN_FLOAT_DATA, TN_INT32_DATA,  TN_STRING_DATA, TN_INT64_DATA,
                                    TN_RAW_DATA,   TN_DOUBLE_DATA, TN_UINT64_DATA};
  int places = weight->is_external != 0;
  for (size_t i = 0; i < TN_COUNT_OF(fields); i++)
    places += measure_field(model, weight, fields[i]).bytes > 0;
  if (places <= 1) return NULL;
  return tn_fail(TN_BAD_MODEL, "it has elements in %d places; expected one", places);
}

tn_status tn_onnx_load_weight(tn_model *model, const tn_weight *weight, tn_tensor **tensor) {
  loader load = {model, weight, (tn_dtype)weight->type, 0, tensor};
  TN_TRY(tn_weight_check(weight, &load.count));
  if (!tensor) TN_TRY(check_stored_once(model, weight));
  if (load.type == TN_STRING) return load_strings(&load);
  tn_buffer *storage;
  tn_bytes raw;
  TN_TRY(find_raw(model, weight, load.count, &storage, &raw));
  if (storage) return load_raw(&load, storage, raw);
  uint32_t number = tn_element_field(load.type);
  return number == TN_FLOAT_DATA || number == TN_DOUBLE_DATA ? load_fixed(&load, number)
                                                             : load_varints(&load, number);
}

static tn_status find_stored(tn_model *model, const tn_weight *weight, size_t count,
                             tn_arena *arena, tn_buffer **storage, tn_bytes *raw) {
  if (!weight->in_memory) TN_TRY(find_raw(model, weight, count, storage, raw));
  if (*storage) return NULL;
  tn_tensor *tensor = weight->tensor;
  if (!tensor) {
    TN_TRY(model->load_weight(model, weight, &tensor));
    TN_TRY(tn_arena_adopt_tensor(arena, tensor));
  }
  *raw = (tn_bytes){tensor->data, tn_raw_size(tensor->type, count)};
  int bits = tn_dtype_bits(tensor->type);
  if (bits >= 8) {
    *storage = tensor->storage;
    return NULL;
  }
  uint8_t *packed;
  TN_TRY(TN_NEW(arena, packed, raw->size));
  pack_bits(tensor->data, (unsigned)bits, count, packed);
  raw->data = (const char *)packed;
  return NULL;
}

tn_status tn_weight_stored_data(tn_model *model, const tn_weight *weight, tn_arena *arena,
                                tn_buffer **storage, tn_bytes *raw) {
  size_t count;
  *storage = NULL;
  TN_TRY(tn_weight_check(weight, &count));
  return tn_explain(find_stored(model, weight, count, arena, storage, raw), "weight '%s'",
                    tn_or_empty(weight->name));
}

tn_status tn_weight_raw_data(tn_model *model, tn_weight *weight, tn_arena *arena, tn_bytes *raw) {
  tn_buffer *storage;
  return tn_weight_stored_data(model, weight, arena, &storage, raw);
}
