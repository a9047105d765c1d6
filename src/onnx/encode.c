#include "onnx/codec.h"

typedef TN_LIST(char) any_list;

// A field that is not repeated counts as a list of one.
static any_list items_of(const tn_field *field, const void *object) {
  any_list list = {(char *)object + field->offset, 1, 1};
  if (field->repeated) memcpy(&list, (const char *)object + field->offset, sizeof list);
  return list;
}

static void *pointer_at(const char *item) {
  void *pointer;
  memcpy(&pointer, item, sizeof pointer);
  return pointer;
}

static void put_name(tn_encoder *encoder, uint32_t number, const char *name) {
  tn_wire_put_bytes(&encoder->sink, number, (tn_bytes){name, strlen(name)});
}

static void put_int(tn_encoder *encoder, uint32_t number, int64_t value) {
  tn_wire_put_tag(&encoder->sink, number, TN_WIRE_VARINT);
  tn_wire_put_varint(&encoder->sink, (uint64_t)value);
}

// A length comes before its message, so each message is measured and then written. Measuring
// touches no weights, and costs the structure's size once per level of nesting.
static void put_child(tn_encoder *encoder, const tn_field *field, const void *child) {
  if (field->message == &tn_weight_message) child = encoder->substitute(encoder->state, child);
  tn_encoder counter = {{0}, encoder->substitute, encoder->state};
  tn_encode_message(&counter, field->message, child);
  tn_wire_put_tag(&encoder->sink, field->number, TN_WIRE_BYTES);
  tn_wire_put_varint(&encoder->sink, counter.sink.size);
  if (encoder->sink.file || encoder->sink.memory)
    tn_encode_message(encoder, field->message, child);
  else
    encoder->sink.size += counter.sink.size;
}

static bool is_zero(const char *item, size_t size) {
  static const char zeros[sizeof(tn_bytes)];
  return !memcmp(item, zeros, size);
}

static bool is_present(const tn_field *field, const char *item, const tn_extras *extras) {
  if (field->repeated) return true;
  if (field->kind == TN_FIELD_OPTIONAL_INT) return ((const tn_optional_int *)item)->present;
  bool is_number = field->kind == TN_FIELD_INT || field->kind == TN_FIELD_FLOAT;
  if (is_number && extras->spelled_zeros >> field->number & 1) return true;
  return !is_zero(item, tn_field_item_size(field));
}

static void put_item(tn_encoder *encoder, const tn_field *field, const char *item) {
  const tn_value *value = NULL;
  switch (field->kind) {
    case TN_FIELD_INT:
    case TN_FIELD_OPTIONAL_INT: put_int(encoder, field->number, *(const int64_t *)item); break;
    case TN_FIELD_FLOAT:
      tn_wire_put_tag(&encoder->sink, field->number, TN_WIRE_FIXED32);
      tn_wire_put(&encoder->sink, item, sizeof(float));
      break;
    case TN_FIELD_NAME: put_name(encoder, field->number, pointer_at(item)); break;
    case TN_FIELD_BYTES:
      tn_wire_put_bytes(&encoder->sink, field->number, *(const tn_bytes *)item);
      break;
    case TN_FIELD_VALUE:
    case TN_FIELD_PORT:
      value = field->kind == TN_FIELD_PORT ? ((const tn_port *)pointer_at(item))->value
                                           : pointer_at(item);
      put_name(encoder, field->number, value ? value->name : "");
      break;
    case TN_FIELD_MESSAGE: put_child(encoder, field, pointer_at(item)); break;
  }
}

void tn_encode_message(tn_encoder *encoder, const tn_message *message, const void *object) {
  const tn_extras *extras = (const void *)((const char *)object + message->extras_offset);
  for (const tn_field *field = message->fields; field < message->fields + message->field_count;
       field++) {
    any_list list = items_of(field, object);
    for (size_t i = 0; i < list.count; i++) {
      const char *item = list.items + i * tn_field_item_size(field);
      if (is_present(field, item, extras)) put_item(encoder, field, item);
    }
  }
  for (size_t i = 0; i < extras->fields.count; i++) {
    tn_bytes extra = extras->fields.items[i];
    if (message == &tn_weight_message && encoder->stream) {
      encoder->stream(encoder->state, object, extra);
      encoder->sink.size += extra.size;
    } else {
      tn_wire_put(&encoder->sink, extra.data, extra.size);
    }
  }
}

tn_status tn_visit_weights(const tn_message *message, void *object,
                           tn_status (*visit)(tn_weight *, void *), void *state) {
  if (message == &tn_weight_message) return visit(object, state);
  for (const tn_field *field = message->fields; field < message->fields + message->field_count;
       field++) {
    if (field->kind != TN_FIELD_MESSAGE) continue;
    any_list list = items_of(field, object);
    for (size_t i = 0; i < list.count; i++) {
      void *child = pointer_at(list.items + i * sizeof child);
      if (child) TN_TRY(tn_visit_weights(field->message, child, visit, state));
    }
  }
  return NULL;
}
