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
  // The usual size is spelled out so that the compiler inlines it.
  return size == sizeof(void *) ? !pointer_at(item) : !memcmp(item, zeros, size);
}

static bool is_present(const tn_field *field, const char *item, const tn_extras *extras) {
  if (field->repeated) return true;
  if (field->kind == TN_FIELD_OPTIONAL_INT) return ((const tn_optional_int *)item)->present;
  bool is_number = field->kind == TN_FIELD_INT || field->kind == TN_FIELD_FLOAT;
  if (is_number && extras->spelled_zeros >> field->number & 1) return true;
  return !is_zero(item, tn_field_item_size(field));
}

size_t tn_field_item_count(const tn_field *field, const tn_message *message, const void *object) {
  any_list list = items_of(field, object);
  const tn_extras *extras = (const void *)((const char *)object + message->extras_offset);
  return is_present(field, list.items, extras) ? list.count : 0;
}

static tn_wire_field name_item(const char *name) {
  return (tn_wire_field){.type = TN_WIRE_BYTES, .payload = {name, strlen(name)}};
}

static tn_wire_field value_item(const tn_value *value) {
  return name_item(value ? value->name : "");
}

tn_wire_field tn_field_item(const tn_field *field, const void *object, size_t index,
                            const void **child) {
  const char *item = items_of(field, object).items + index * tn_field_item_size(field);
  tn_wire_field wire = {.type = TN_WIRE_VARINT};
  *child = NULL;
  switch (field->kind) {
    case TN_FIELD_INT:
    case TN_FIELD_OPTIONAL_INT: wire.varint = *(const uint64_t *)item; break;
    case TN_FIELD_FLOAT:
      wire.type = TN_WIRE_FIXED32;
      memcpy(&wire.varint, item, sizeof(float));
      break;
    case TN_FIELD_NAME: return name_item(pointer_at(item));
    case TN_FIELD_BYTES:
      return (tn_wire_field){.type = TN_WIRE_BYTES, .payload = *(const tn_bytes *)item};
    case TN_FIELD_VALUE: return value_item(pointer_at(item));
    case TN_FIELD_PORT: return value_item(((const tn_port *)pointer_at(item))->value);
    case TN_FIELD_MESSAGE: *child = pointer_at(item); break;
  }
  return wire;
}

static void put_item(tn_encoder *encoder, const tn_field *field, const void *object, size_t index) {
  const void *child;
  tn_wire_field item = tn_field_item(field, object, index, &child);
  if (child) {
    put_child(encoder, field, child);
  } else if (item.type == TN_WIRE_BYTES) {
    tn_wire_put_bytes(&encoder->sink, field->number, item.payload);
  } else {
    tn_wire_put_tag(&encoder->sink, field->number, item.type);
    if (item.type == TN_WIRE_VARINT)
      tn_wire_put_varint(&encoder->sink, item.varint);
    else
      tn_wire_put(&encoder->sink, &item.varint, sizeof(float));
  }
}

void tn_encode_message(tn_encoder *encoder, const tn_message *message, const void *object) {
  const tn_extras *extras = (const void *)((const char *)object + message->extras_offset);
  for (const tn_field *field = message->fields; field < message->fields + message->field_count;
       field++) {
    size_t count = tn_field_item_count(field, message, object);
    for (size_t i = 0; i < count; i++) put_item(encoder, field, object, i);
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
