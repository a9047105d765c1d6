// Protobuf messages to and from the graph's own structs, driven by the tables in messages.c.
// Fields that a table does not list are kept, encoded, in the struct's tn_extras.
#ifndef TN_ONNX_CODEC_H
#define TN_ONNX_CODEC_H

#include "graph/graph.h"
#include "onnx/wire.h"

typedef enum tn_field_kind {
  TN_FIELD_INT,           // int64_t
  TN_FIELD_OPTIONAL_INT,  // tn_optional_int
  TN_FIELD_FLOAT,         // float
  TN_FIELD_NAME,          // const char *
  TN_FIELD_BYTES,         // tn_bytes, copied and ended with a zero byte
  TN_FIELD_VALUE,         // A name, held as a tn_value * that has nothing else until it is linked
  TN_FIELD_PORT,          // The same, inside a tn_port *
  TN_FIELD_MESSAGE,       // A pointer to the message's struct
} tn_field_kind;

typedef struct tn_field {
  uint32_t number;
  tn_field_kind kind;
  bool repeated;  // The member is a TN_LIST.
  size_t offset;
  const struct tn_message *message;
} tn_field;

typedef struct tn_message {
  size_t size, extras_offset;
  const tn_field *fields;  // By ascending number.
  size_t field_count;
} tn_message;

extern const tn_message tn_model_message, tn_graph_message, tn_function_message, tn_node_message,
    tn_weight_message;

// Fills in the zeroed struct `object`. `file` contains `encoded` and gives errors their offsets.
tn_status tn_decode_message(tn_arena *arena, tn_bytes file, tn_bytes encoded,
                            const tn_message *message, void *object);
// The same for a whole file, little of which stays in memory.
tn_status tn_decode_file(tn_arena *arena, tn_buffer *file, const tn_message *message, void *object);

typedef struct tn_encoder {
  tn_wire_sink sink;
  // Asked for each weight in turn, more than once. It gives the weight to write in its place.
  const tn_weight *(*substitute)(void *state, const tn_weight *weight);
  void *state;
  // Optional. It writes a weight's extras, its elements among them, to the sink's file.
  void (*stream)(void *state, const tn_weight *written, tn_bytes extra);
} tn_encoder;

void tn_encode_message(tn_encoder *encoder, const tn_message *message, const void *object);

// Calls `visit` on every tn_weight inside `object`, in file order.
tn_status tn_visit_weights(const tn_message *message, void *object,
                           tn_status (*visit)(tn_weight *, void *), void *state);

// NULL if the message keeps that field encoded.
const tn_field *tn_find_field(const tn_message *message, uint32_t number);
// How many items of a field would be written, and each of them: a message's struct through
// `child`, or else a number's bits as the varint, or the payload.
size_t tn_field_item_count(const tn_field *field, const tn_message *message, const void *object);
tn_wire_field tn_field_item(const tn_field *field, const void *object, size_t index,
                            const void **child);

// The size of one item of a field in memory.
size_t tn_field_item_size(const tn_field *field);

#endif
