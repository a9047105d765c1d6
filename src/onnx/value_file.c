#include "onnx/value_file.h"

#include "graph/weight.h"
#include "onnx/codec.h"
#include "onnx/elements.h"
#include "tensor/convert.h"

// A sequence and an optional number their fields alike: the items' is two more than their kind.
enum { NAME = 1, ITEM_KIND = 2 };
enum { KEY_TYPE = 2, INTEGER_KEYS = 3, STRING_KEYS = 4, VALUES = 5 };
enum { DIMS = 1, ELEMENT_TYPE = 2, TENSOR_NAME = 8 };

static uint32_t kind_of(tn_dtype type) {
  return type == TN_SEQUENCE ? 3 : type == TN_MAP ? 4 : type == TN_OPTIONAL ? 5 : 1;
}

typedef struct stored_map {
  int64_t key_type;
  TN_LIST(int64_t) integers;
  TN_LIST(tn_bytes) strings;
  tn_extras extras;
} stored_map;

static const tn_field map_fields[] = {
    {KEY_TYPE, TN_FIELD_INT, false, offsetof(stored_map, key_type)},
    {INTEGER_KEYS, TN_FIELD_INT, true, offsetof(stored_map, integers)},
    {STRING_KEYS, TN_FIELD_BYTES, true, offsetof(stored_map, strings)},
};
static const tn_message map_message = {sizeof(stored_map), offsetof(stored_map, extras), map_fields,
                                       TN_COUNT_OF(map_fields)};

static tn_status make_container(tn_model *holder, tn_dtype type, tn_tensor *const *items,
                                size_t count, tn_tensor **value) {
  TN_TRY(tn_reclassify(
      tn_tensor_create_container((tn_context *)holder->arena.context, type, items, count, value),
      TN_BAD_ARGUMENT, TN_BAD_MODEL));
  return tn_arena_adopt_tensor(&holder->holdings, *value);
}

static tn_status make_column(tn_model *holder, tn_dtype type, size_t count, tn_tensor **column) {
  TN_TRY(tn_tensor_create((tn_context *)holder->arena.context, type, 1, &(int64_t){(int64_t)count},
                          column));
  return tn_arena_adopt_tensor(&holder->holdings, *column);
}

static tn_status decode_items(tn_model *holder, tn_bytes encoded, tn_dtype type,
                              const tn_port_info *inner, tn_tensor **value) {
  TN_LIST(tn_tensor *) items = {0};
  for (tn_wire_field field; encoded.size;) {
    if (!tn_wire_take_field(&encoded, &field)) return tn_fail(TN_BAD_MODEL, "it is damaged");
    if (field.number == NAME || field.number == ITEM_KIND) continue;
    if (field.number != 2 + kind_of(inner ? inner->type : TN_UNDEFINED) ||
        field.type != TN_WIRE_BYTES)
      return tn_fail(TN_BAD_MODEL, "its field %u holds no item of the input's kind", field.number);
    const char *name;
    TN_APPEND(&holder->arena, items, NULL);
    TN_TRY(tn_decode_value(holder, field.payload, inner, &name, &items.items[items.count - 1]));
  }
  return make_container(holder, type, items.items, items.count, value);
}

// The file has a tensor for each of the map's values.
static tn_status decode_map(tn_model *holder, tn_bytes encoded, const tn_port_info *port,
                            tn_tensor **value) {
  stored_map map = {0};
  TN_TRY(tn_decode_message(&holder->arena, encoded, encoded, &map_message, &map));
  // The table would copy the values, and a tensor's elements must stay in the file.
  tn_bytes listed = {0};
  for (tn_wire_field field; tn_wire_take_field(&encoded, &field);)
    if (field.number == VALUES && field.type == TN_WIRE_BYTES) listed = field.payload;
  tn_tensor *values = NULL;
  TN_TRY(decode_items(holder, listed, TN_SEQUENCE, NULL, &values));
  bool has_strings = port->key_type == TN_STRING;
  size_t count = has_strings ? map.strings.count : map.integers.count;
  if (map.key_type != port->key_type || values->count != count || !port->inner ||
      tn_dtype_is_container(port->inner->type) ||
      (!has_strings && tn_dtype_classify(port->key_type) == TN_CLASS_OTHER))
    return tn_fail(TN_BAD_MODEL, "it does not pair keys of %s with values",
                   tn_dtype_name(port->key_type));
  tn_tensor *columns[2];
  TN_TRY(make_column(holder, port->key_type, count, &columns[0]));
  TN_TRY(make_column(holder, port->inner->type, count, &columns[1]));
  if (count)
    tn_convert(has_strings ? TN_STRING : TN_INT64,
               has_strings ? (void *)map.strings.items : map.integers.items, port->key_type,
               columns[0]->data, count);
  for (size_t i = 0; i < count; i++) {
    const tn_tensor *item = tn_tensor_items(values)[i];
    if (item->type != columns[1]->type || item->count != 1)
      return tn_fail(TN_BAD_MODEL, "a value is not one %s", tn_dtype_name(columns[1]->type));
    memcpy((char *)columns[1]->data + i * tn_tensor_bytes(item), item->data, tn_tensor_bytes(item));
  }
  for (int i = 0; i < 2; i++) TN_TRY(tn_tensor_seal(holder->arena.context, columns[i]));
  return make_container(holder, TN_MAP, columns, 2, value);
}

tn_status tn_decode_value(tn_model *holder, tn_bytes encoded, const tn_port_info *port,
                          const char **name, tn_tensor **value) {
  *name = "";
  if (port && port->type == TN_MAP) return decode_map(holder, encoded, port, value);
  if (port && tn_dtype_is_container(port->type))
    return decode_items(holder, encoded, port->type, port->inner, value);
  tn_weight weight = {0};
  tn_bytes file = {holder->source->data, holder->source->size};
  TN_TRY(tn_decode_message(&holder->arena, file, encoded, &tn_weight_message, &weight));
  *name = tn_or_empty(weight.name);
  return tn_weight_detach(holder, &weight, value);
}

typedef struct writer {
  tn_model *holder;
  tn_wire_sink sink;
} writer;

typedef tn_status message_writer(writer *w, const tn_tensor *value);

static void put_number(writer *w, uint32_t field, int64_t number) {
  tn_wire_put_tag(&w->sink, field, TN_WIRE_VARINT);
  tn_wire_put_varint(&w->sink, (uint64_t)number);
}

// A length comes before its message, so each is measured and then written.
static tn_status put_message(writer *w, uint32_t field, message_writer *put,
                             const tn_tensor *value) {
  writer counter = {w->holder};
  TN_TRY(put(&counter, value));
  tn_wire_put_tag(&w->sink, field, TN_WIRE_BYTES);
  tn_wire_put_varint(&w->sink, counter.sink.size);
  if (w->sink.file) return put(w, value);
  w->sink.size += counter.sink.size;
  return NULL;
}

static tn_status put_tensor(writer *w, const tn_tensor *tensor) {
  for (int i = 0; i < tensor->rank; i++) put_number(w, DIMS, tensor->dims[i]);
  put_number(w, ELEMENT_TYPE, tensor->type);
  if (tensor->type == TN_STRING) {
    for (size_t i = 0; i < tensor->count; i++)
      tn_wire_put_bytes(&w->sink, TN_STRING_DATA, ((const tn_bytes *)tensor->data)[i]);
    return NULL;
  }
  tn_weight weight = {.type = tensor->type,
                      .dims = {(int64_t *)tensor->dims, (size_t)tensor->rank},
                      .tensor = (tn_tensor *)tensor,
                      .in_memory = true};
  tn_bytes raw;
  TN_TRY(tn_weight_raw_data(w->holder, &weight, &w->holder->arena, &raw));
  tn_wire_put_bytes(&w->sink, TN_RAW_DATA, raw);
  return NULL;
}

static tn_status put_scalars(writer *w, const tn_tensor *column) {
  put_number(w, ITEM_KIND, kind_of(column->type));
  for (size_t i = 0; i < column->count; i++) {
    const tn_tensor scalar = {column->type, .count = 1,
                              .data = (char *)column->data + i * tn_dtype_size(column->type)};
    TN_TRY(put_message(w, 2 + kind_of(column->type), put_tensor, &scalar));
  }
  return NULL;
}

static tn_status put_value(writer *w, const tn_tensor *value) {
  if (!tn_dtype_is_container(value->type)) return put_tensor(w, value);
  tn_tensor *const *items = tn_tensor_items(value);
  if (value->type == TN_MAP) {
    const tn_tensor *keys = items[0];
    put_number(w, KEY_TYPE, keys->type);
    for (size_t i = 0; i < keys->count; i++) {
      if (keys->type == TN_STRING)
        tn_wire_put_bytes(&w->sink, STRING_KEYS, ((const tn_bytes *)keys->data)[i]);
      else
        put_number(w, INTEGER_KEYS, tn_element_integer(keys->type, keys->data, i));
    }
    return put_message(w, VALUES, put_scalars, items[1]);
  }
  // onnx reads an optional without a kind as empty, but wants one of any sequence.
  uint32_t kind = kind_of(value->count ? items[0]->type : TN_UNDEFINED);
  if (value->count || value->type == TN_SEQUENCE) put_number(w, ITEM_KIND, kind);
  for (size_t i = 0; i < value->count; i++) TN_TRY(put_message(w, 2 + kind, put_value, items[i]));
  return NULL;
}

tn_status tn_onnx_put_value(tn_context *context, const tn_tensor *value, const char *name,
                            tn_output_file *file) {
  writer w = {.sink.file = file};
  if (name)
    tn_wire_put_bytes(&w.sink, tn_dtype_is_container(value->type) ? NAME : TENSOR_NAME,
                      (tn_bytes){name, strlen(name)});
  TN_TRY(tn_model_create(context, &w.holder));
  tn_status status = put_value(&w, value);
  tn_model_free(w.holder);
  return status;
}

tn_status tn_onnx_write_value(tn_context *context, const tn_tensor *value, const char *path) {
  tn_output_file file;
  tn_status status = tn_output_open(&file, path);
  if (!status) status = tn_onnx_put_value(context, value, NULL, &file);
  if (!status) status = tn_output_commit(&file);
  tn_output_close(&file);
  return status;
}
