// Telling which of ONNX's messages a file holds.
#include "base/checked.h"
#include "onnx/elements.h"
#include "onnx/proto_schema.h"

#define FIELD(number) (UINT32_C(1) << (number))

// What a reading of the file as one kind of message found. The masks are of its own fields.
typedef struct reading {
  tn_glance glance;
  bool has_strangers;  // Fields, at any depth, that ONNX does not define.
  uint32_t present, repeated;
  uint64_t second;  // Field 2: a tensor's element type, or the kind of a container's items.
} reading;

static void note_field(reading *r, const tn_wire_field *wire) {
  r->repeated |= r->present & FIELD(wire->number);
  r->present |= FIELD(wire->number);
  if (wire->number == 2) r->second = wire->varint;
}

static bool is_whole_list(const tn_proto_field *field, const tn_wire_field *wire) {
  tn_bytes list = wire->payload;
  if (wire->type != TN_WIRE_BYTES || !list.size) return true;
  switch (tn_proto_wire_type(field)) {
    case TN_WIRE_VARINT: return !(list.data[list.size - 1] & 0x80);
    case TN_WIRE_FIXED32: return list.size % sizeof(float) == 0;
    case TN_WIRE_FIXED64: return list.size % sizeof(double) == 0;
    default: return true;
  }
}

static bool parses(reading *r, const tn_proto_message *message, tn_bytes rest, int depth) {
  if (depth > TN_MAX_MESSAGE_DEPTH) return false;
  while (rest.size) {
    tn_wire_field wire;
    tn_glance_at(&r->glance, rest.data);
    if (!tn_wire_take_field(&rest, &wire)) return false;
    const tn_proto_field *field = tn_proto_field_for(message, &wire);
    if (!field) {
      // A later version of ONNX may add numbers, but it cannot store a known one another way.
      if (wire.number < message->field_count && message->fields[wire.number].name) return false;
      r->has_strangers = true;
      continue;
    }
    if (!depth) note_field(r, &wire);
    if (!is_whole_list(field, &wire)) return false;
    if (field->kind == TN_PROTO_MESSAGE && !parses(r, field->type, wire.payload, depth + 1))
      return false;
  }
  return true;
}

static bool has_all(const reading *r, uint32_t fields) { return (r->present & fields) == fields; }

// The items' field is two more than their kind.
static bool is_sequence(const reading *r) {
  enum { LAST_KIND = 5 };
  uint32_t allowed = FIELD(1) | FIELD(2) | FIELD(TN_MIN(r->second, LAST_KIND) + 2);
  return r->second <= LAST_KIND && !(r->present & ~allowed) && !(r->repeated & FIELD(1));
}

static bool is_map(const reading *r) {
  uint32_t other_keys = r->second == TN_STRING ? FIELD(3) : FIELD(4);
  return has_all(r, FIELD(2) | FIELD(5)) && !(r->present & other_keys);
}

// Its elements are where its type puts them.
static bool is_tensor(const reading *r) {
  if (!r->second || r->second >= TN_DTYPE_COUNT) return false;
  for (uint32_t number = TN_FLOAT_DATA; number <= TN_UINT64_DATA; number++)
    if (tn_field_holds_elements(number) && has_all(r, FIELD(number)) && number != TN_RAW_DATA &&
        number != tn_element_field((tn_dtype)r->second))
      return false;
  return true;
}

static bool is_model(const reading *r) { return has_all(r, FIELD(7)); }
static bool is_sparse_tensor(const reading *r) {
  return has_all(r, FIELD(1) | FIELD(2) | FIELD(3));
}
static bool is_node(const reading *r) { return has_all(r, FIELD(2) | FIELD(4)); }

// It has nodes, initializers, inputs or outputs.
static bool is_graph(const reading *r) {
  return r->present & (FIELD(1) | FIELD(5) | FIELD(11) | FIELD(12));
}

// It has a name, and outputs or nodes.
static bool is_function(const reading *r) {
  return has_all(r, FIELD(1)) && (r->present & (FIELD(5) | FIELD(7)));
}

// The first that fits best is taken. An optional has the very bytes of a sequence of one item or
// none, so it is never guessed.
static const struct candidate {
  const tn_proto_message *message;
  bool (*makes_sense)(const reading *r);
} candidates[] = {
    {&tn_sequence_proto, is_sequence},
    {&tn_map_proto, is_map},
    {&tn_tensor_proto, is_tensor},
    {&tn_model_proto, is_model},
    {&tn_function_proto, is_function},
    {&tn_graph_proto, is_graph},
    {&tn_sparse_tensor_proto, is_sparse_tensor},
    {&tn_node_proto, is_node},
};

// A message that makes sense may have fields from a later ONNX, and a faulty one should be shown.
static int score(tn_buffer *file, const struct candidate *candidate) {
  reading r = {{file}};
  if (!parses(&r, candidate->message, (tn_bytes){file->data, file->size}, 0) || !r.present)
    return 0;
  return 2 * candidate->makes_sense(&r) + !r.has_strangers;
}

tn_status tn_identify_message(tn_buffer *file, const tn_proto_message **message) {
  enum { BEST_SCORE = 3 };
  if (*message) {
    if (parses(&(reading){{file}}, *message, (tn_bytes){file->data, file->size}, 0)) return NULL;
    return tn_fail(TN_BAD_MODEL, "it is damaged, or is not a %s", (*message)->name);
  }
  int best = 0;
  for (size_t i = 0; i < TN_COUNT_OF(candidates) && best < BEST_SCORE; i++) {
    int found = score(file, &candidates[i]);
    if (found > best) *message = candidates[i].message;
    best = TN_MAX(best, found);
  }
  if (best) return NULL;
  return tn_fail(TN_BAD_MODEL,
                 file->size ? "it is damaged, or holds none of ONNX's messages" : "it is empty");
}
