// Every message of onnx.proto and onnx-data.proto with the names of its fields, for showing files.
// codec.h has the fields that the graph understands.
#ifndef TN_ONNX_PROTO_SCHEMA_H
#define TN_ONNX_PROTO_SCHEMA_H

#include "base/buffer.h"
#include "onnx/wire.h"

typedef enum tn_proto_kind {
  TN_PROTO_INT32,
  TN_PROTO_INT64,
  TN_PROTO_UINT64,
  TN_PROTO_ENUM,
  TN_PROTO_FLOAT,
  TN_PROTO_DOUBLE,
  TN_PROTO_STRING,
  TN_PROTO_BYTES,
  TN_PROTO_MESSAGE,
} tn_proto_kind;

// Messages have fields by number; an enum has its values the same way. A gap has no name.
typedef struct tn_proto_message {
  const char *name;
  const struct tn_proto_field *fields;
  uint32_t field_count;  // At most 32.
} tn_proto_message;

typedef struct tn_proto_field {
  const char *name;
  tn_proto_kind kind;
  bool repeated;
  const tn_proto_message *type;  // Of a message or an enum.
} tn_proto_field;

extern const tn_proto_message tn_model_proto, tn_graph_proto, tn_function_proto, tn_node_proto,
    tn_tensor_proto, tn_sparse_tensor_proto, tn_sequence_proto, tn_optional_proto, tn_map_proto;

// Takes "SparseTensorProto" or "sparse_tensor". The error lists the names.
tn_status tn_find_proto_message(const char *name, const tn_proto_message **message);
// "onnx_ml_pb2" or "onnx_data_pb2": where Python's onnx package defines it.
const char *tn_proto_module(const tn_proto_message *message);

// How one item is stored.
tn_wire_type tn_proto_wire_type(const tn_proto_field *field);
// NULL if the message has no field of that number and wire type.
const tn_proto_field *tn_proto_field_for(const tn_proto_message *message,
                                         const tn_wire_field *wire);

// In message_kind.c. A file does not say which message it holds, and most parse as several, so this
// looks for the one whose fields all fit and make sense. If `*message` is given, only the file's
// framing is checked against it.
tn_status tn_identify_message(tn_buffer *file, const tn_proto_message **message);

#endif
