#include "onnx/codec.h"

typedef struct decoder {
  tn_arena *arena;
  tn_bytes file;
  int depth;
  tn_glance glance;
} decoder;

typedef TN_LIST(char) any_list;

static tn_status malformed(const decoder *d, const char *where, const char *what) {
  return tn_fail(TN_BAD_MODEL, "%s at byte %zu", what, (size_t)(where - d->file.data));
}

static tn_status unreadable_field(const decoder *d, tn_bytes rest, const tn_wire_field *field) {
  if (!field->payload.data || rest.data + rest.size != d->file.data + d->file.size)
    return malformed(d, rest.data, "malformed protobuf");
  size_t start = (size_t)(field->payload.data - d->file.data);
  return tn_fail(TN_BAD_MODEL, "the file is truncated: it has %zu bytes and needs at least %zu",
                 d->file.size, tn_size_add(start, field->payload.size));
}

static tn_wire_type wire_type(const tn_field *field) {
  if (field->kind == TN_FIELD_INT || field->kind == TN_FIELD_OPTIONAL_INT) return TN_WIRE_VARINT;
  return field->kind == TN_FIELD_FLOAT ? TN_WIRE_FIXED32 : TN_WIRE_BYTES;
}

static tn_status decode_name(const decoder *d, tn_bytes text, const char **name) {
  if (memchr(text.data, 0, text.size)) return malformed(d, text.data, "a name has a zero byte");
  return tn_arena_copy(d->arena, text.data, text.size, name);
}

static tn_status decode_value(const decoder *d, tn_bytes text, tn_value **value) {
  TN_TRY(TN_NEW(d->arena, *value, 1));
  return decode_name(d, text, &(*value)->name);
}

static tn_status decode_fields(decoder *d, tn_bytes rest, const tn_message *message, char *object);

static tn_status decode_child(decoder *d, tn_bytes encoded, const tn_message *message, void *item) {
  if (d->depth == TN_MAX_MESSAGE_DEPTH)
    return tn_fail(TN_OVER_LIMIT, "messages are nested more than %d deep", TN_MAX_MESSAGE_DEPTH);
  // A message that comes in two pieces is merged, as protobuf specifies.
  char *child;
  memcpy(&child, item, sizeof child);
  if (!child) TN_TRY(tn_arena_allocate(d->arena, 1, message->size, &child));
  memcpy(item, &child, sizeof child);
  d->depth++;
  TN_TRY(decode_fields(d, encoded, message, child));
  d->depth--;
  return NULL;
}

static tn_status decode_item(decoder *d, const tn_field *field, const tn_wire_field *wire,
                             void *item) {
  switch (field->kind) {
    case TN_FIELD_INT: *(int64_t *)item = (int64_t)wire->varint; break;
    case TN_FIELD_OPTIONAL_INT:
      *(tn_optional_int *)item = (tn_optional_int){(int64_t)wire->varint, true};
      break;
    case TN_FIELD_FLOAT: memcpy(item, wire->payload.data, sizeof(float)); break;
    case TN_FIELD_NAME: return decode_name(d, wire->payload, item);
    case TN_FIELD_BYTES: {
      tn_bytes *bytes = item;
      bytes->size = wire->payload.size;
      return tn_arena_copy(d->arena, wire->payload.data, bytes->size, &bytes->data);
    }
    case TN_FIELD_VALUE: return decode_value(d, wire->payload, item);
    case TN_FIELD_PORT: {
      tn_port **port = item;
      TN_TRY(TN_NEW(d->arena, *port, 1));
      return decode_value(d, wire->payload, &(*port)->value);
    }
    case TN_FIELD_MESSAGE: return decode_child(d, wire->payload, field->message, item);
  }
  return NULL;
}

static tn_status append_item(decoder *d, const tn_field *field, const tn_wire_field *wire,
                             void *member) {
  size_t size = tn_field_item_size(field);
  TN_TRY(tn_list_grow(d->arena, member, size));
  any_list list;
  memcpy(&list, member, sizeof list);
  return decode_item(d, field, wire, list.items + (list.count - 1) * size);
}

static tn_status append_packed(decoder *d, const tn_field *field, tn_bytes rest, void *member) {
  while (rest.size) {
    tn_wire_field item = {.payload = rest};
    if (field->kind == TN_FIELD_FLOAT && rest.size >= sizeof(float))
      rest = (tn_bytes){rest.data + sizeof(float), rest.size - sizeof(float)};
    else if (field->kind == TN_FIELD_FLOAT || !tn_wire_take_varint(&rest, &item.varint))
      return malformed(d, rest.data, "a malformed list of numbers");
    TN_TRY(append_item(d, field, &item, member));
  }
  return NULL;
}

static tn_status keep_extra(const decoder *d, tn_extras *extras, tn_bytes encoded) {
  tn_bytes *last = extras->fields.count ? &extras->fields.items[extras->fields.count - 1] : NULL;
  if (last && last->data + last->size == encoded.data)
    last->size += encoded.size;
  else
    TN_APPEND(d->arena, extras->fields, encoded);
  return NULL;
}

const tn_field *tn_find_field(const tn_message *message, uint32_t number) {
  for (size_t i = 0; i < message->field_count; i++)
    if (message->fields[i].number == number) return &message->fields[i];
  return NULL;
}

static tn_status decode_fields(decoder *d, tn_bytes rest, const tn_message *message, char *object) {
  tn_extras *extras = (void *)(object + message->extras_offset);
  while (rest.size) {
    tn_wire_field wire;
    tn_glance_at(&d->glance, rest.data);
    if (!tn_wire_take_field(&rest, &wire)) return unreadable_field(d, rest, &wire);
    const tn_field *field = tn_find_field(message, wire.number);
    bool fits = field && wire.type == wire_type(field);
    if (fits && field->repeated) {
      TN_TRY(append_item(d, field, &wire, object + field->offset));
    } else if (fits) {
      TN_TRY(decode_item(d, field, &wire, object + field->offset));
      extras->spelled_zeros |= 1U << field->number;
    } else if (field && field->repeated && wire.type == TN_WIRE_BYTES) {
      TN_TRY(append_packed(d, field, wire.payload, object + field->offset));
    } else {
      TN_TRY(keep_extra(d, extras, wire.encoded));
    }
  }
  return NULL;
}

tn_status tn_decode_message(tn_arena *arena, tn_bytes file, tn_bytes encoded,
                            const tn_message *message, void *object) {
  return decode_fields(&(decoder){arena, file, 0}, encoded, message, object);
}

tn_status tn_decode_file(tn_arena *arena, tn_buffer *file, const tn_message *message,
                         void *object) {
  tn_bytes bytes = {file->data, file->size};
  return decode_fields(&(decoder){arena, bytes, 0, {file}}, bytes, message, object);
}
