// A message of a model is in two parts: the fields that the graph holds in a struct, and those that
// are still encoded. Any other message has only the second. Fields that ONNX does not define are
// left out, as the text format has no syntax for them.
#include "report/proto_walk.h"

#include "graph/weight.h"
#include "onnx/codec.h"
#include "onnx/elements.h"
#include "onnx/external.h"

// TensorProto's field numbers.
enum { EXTERNAL_DATA = 13, DATA_LOCATION = 14 };

typedef struct walker {
  tn_proto_output *out;
  tn_model *model;
  bool loads_external;
} walker;

typedef struct message {
  const tn_proto_message *schema;
  const tn_bytes *spans;
  size_t span_count;
  const tn_message *layout;  // Of `object`; NULL if there is none.
  const void *object;
  tn_proto_scope scope;
} message;

static tn_status write_message(walker *w, message *outer, const tn_proto_field *field, message *m);

static message held_message(const tn_proto_message *schema, const tn_message *layout,
                            const void *object) {
  const tn_extras *extras = (const void *)((const char *)object + layout->extras_offset);
  return (message){schema, extras->fields.items, extras->fields.count, layout, object};
}

static tn_status write_held(walker *w, message *m, const tn_proto_field *field,
                            const tn_field *held) {
  size_t count = tn_field_item_count(held, m->layout, m->object);
  for (size_t i = 0; i < count; i++) {
    const void *child;
    tn_wire_field item = tn_field_item(held, m->object, i, &child);
    if (child) {
      message inner = held_message(field->type, held->message, child);
      TN_TRY(write_message(w, m, field, &inner));
    } else if (item.type == TN_WIRE_BYTES) {
      TN_TRY(tn_proto_put_bytes(w->out, &m->scope, field, item.payload));
    } else {
      TN_TRY(tn_proto_put_number(w->out, &m->scope, field, item.varint));
    }
  }
  return NULL;
}

// One number, or a packed list of them.
static tn_status write_numbers(walker *w, message *m, const tn_proto_field *field, tn_bytes rest) {
  tn_wire_type type = tn_proto_wire_type(field);
  size_t size = type == TN_WIRE_FIXED32 ? sizeof(float) : sizeof(double);
  while (rest.size) {
    uint64_t bits = 0;
    tn_glance_at(&w->out->glance, rest.data);
    if (type == TN_WIRE_VARINT ? !tn_wire_take_varint(&rest, &bits) : rest.size < size)
      return tn_fail(TN_BAD_MODEL, "the list '%s' is damaged", field->name);
    if (type != TN_WIRE_VARINT) {
      memcpy(&bits, rest.data, size);
      rest = (tn_bytes){rest.data + size, rest.size - size};
    }
    TN_TRY(tn_proto_put_number(w->out, &m->scope, field, bits));
  }
  return NULL;
}

static tn_status write_payloads(walker *w, message *m, const tn_proto_field *field,
                                const tn_bytes *payloads, size_t count) {
  // As protobuf specifies, the pieces of a message are merged, and otherwise the last one counts.
  if (field->kind == TN_PROTO_MESSAGE)
    return write_message(w, m, field, &(message){field->type, payloads, count});
  if (tn_proto_wire_type(field) == TN_WIRE_BYTES)
    return tn_proto_put_bytes(w->out, &m->scope, field, payloads[count - 1]);
  return write_numbers(w, m, field, payloads[count - 1]);
}

static tn_status write_encoded(walker *w, message *m, const tn_proto_field *field,
                               tn_arena *scratch) {
  TN_LIST(tn_bytes) pieces = {0};
  for (size_t i = 0; i < m->span_count; i++) {
    tn_wire_field wire;
    for (tn_bytes rest = m->spans[i]; rest.size;) {
      tn_glance_at(&w->out->glance, rest.data);
      if (!tn_wire_take_field(&rest, &wire)) break;
      if (tn_proto_field_for(m->schema, &wire) != field) continue;
      if (field->repeated)
        TN_TRY(write_payloads(w, m, field, &wire.payload, 1));
      else
        TN_APPEND(scratch, pieces, wire.payload);
    }
  }
  return pieces.count ? write_payloads(w, m, field, pieces.items, pieces.count) : NULL;
}

// A bit for the number of each field that is there.
static tn_status find_encoded(walker *w, const message *m, uint32_t *numbers) {
  *numbers = 0;
  for (size_t i = 0; i < m->span_count; i++) {
    for (tn_bytes rest = m->spans[i]; rest.size;) {
      tn_wire_field wire;
      tn_glance_at(&w->out->glance, rest.data);
      if (!tn_wire_take_field(&rest, &wire))
        return tn_fail(TN_BAD_MODEL, "a %s is damaged", m->schema->name);
      if (tn_proto_field_for(m->schema, &wire)) *numbers |= UINT32_C(1) << wire.number;
    }
  }
  return NULL;
}

static tn_status find_external(tn_model *model, const tn_weight *weight, tn_buffer **file,
                               tn_bytes *raw) {
  size_t count;
  TN_TRY(tn_weight_check(weight, &count));
  return tn_explain(
      tn_find_external_data(model, weight, tn_raw_size((tn_dtype)weight->type, count), file, raw),
      "weight '%s'", tn_or_empty(weight->name));
}

// For a weight whose elements are in memory or in a data file, the fields that say where they are.
static tn_status write_elements(walker *w, message *m, uint32_t number, tn_arena *scratch) {
  tn_weight *weight = (tn_weight *)m->object;
  const tn_proto_field *field = &m->schema->fields[number];
  if (number == DATA_LOCATION && !weight->in_memory)
    return tn_proto_put_number(w->out, &m->scope, field, 0);
  if (weight->type == TN_STRING && weight->in_memory) {
    for (size_t i = 0; number == TN_STRING_DATA && i < weight->tensor->count; i++)
      TN_TRY(tn_proto_put_bytes(w->out, &m->scope, field, ((tn_bytes *)weight->tensor->data)[i]));
    return NULL;
  }
  if (number != TN_RAW_DATA) return NULL;
  tn_bytes raw;
  tn_buffer *file = NULL;
  TN_TRY(weight->in_memory ? tn_weight_raw_data(w->model, weight, scratch, &raw)
                           : find_external(w->model, weight, &file, &raw));
  tn_glance before = w->out->glance;
  w->out->glance = (tn_glance){file};
  tn_status status = tn_proto_put_bytes(w->out, &m->scope, field, raw);
  w->out->glance = before;
  tn_buffer_evict(file, raw.data, raw.size);
  return status;
}

static tn_status write_fields(walker *w, message *m, tn_arena *scratch) {
  const tn_weight *weight = m->layout == &tn_weight_message ? m->object : NULL;
  bool is_elsewhere = weight && (weight->in_memory || (weight->is_external && w->loads_external));
  uint32_t encoded;
  TN_TRY(find_encoded(w, m, &encoded));
  for (uint32_t number = 1; number < m->schema->field_count; number++) {
    const tn_proto_field *field = &m->schema->fields[number];
    const tn_field *held = m->layout && field->name ? tn_find_field(m->layout, number) : NULL;
    if (is_elsewhere &&
        (tn_field_holds_elements(number) || number == EXTERNAL_DATA || number == DATA_LOCATION))
      TN_TRY(write_elements(w, m, number, scratch));
    else if (held)
      TN_TRY(write_held(w, m, field, held));
    else if (encoded >> number & 1)
      TN_TRY(write_encoded(w, m, field, scratch));
  }
  return NULL;
}

static tn_status write_message(walker *w, message *outer, const tn_proto_field *field, message *m) {
  TN_TRY(tn_proto_open(w->out, outer ? &outer->scope : NULL, field));
  tn_arena scratch = {w->out->context};
  tn_status status = write_fields(w, m, &scratch);
  tn_arena_free(&scratch);
  if (!status) tn_proto_close(w->out, &m->scope);
  return status;
}

tn_status tn_write_model_fields(tn_proto_output *out, tn_model *model, bool loads_external) {
  out->glance = (tn_glance){model->source};
  message whole = held_message(&tn_model_proto, &tn_model_message, model);
  return write_message(&(walker){out, model, loads_external}, NULL, NULL, &whole);
}

tn_status tn_write_encoded_fields(tn_proto_output *out, const tn_proto_message *schema,
                                  tn_buffer *file) {
  out->glance = (tn_glance){file};
  return write_message(&(walker){out}, NULL, NULL,
                       &(message){schema, &(tn_bytes){file->data, file->size}, 1});
}
