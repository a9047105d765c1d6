// Writing the fields of protobuf messages in protobuf's text format or as its JSON.
#ifndef TN_REPORT_PROTO_OUTPUT_H
#define TN_REPORT_PROTO_OUTPUT_H

#include "onnx/proto_schema.h"
#include "report/json.h"

// Numbers need the C locale.
typedef struct tn_proto_output {
  const tn_context *context;
  FILE *stream;
  const tn_json_module *json;  // NULL for the text format.
  tn_glance glance;            // Over the file that long values are read from.
  int depth;
  size_t unpolled;  // Bytes or items since the last look at whether to stop.
} tn_proto_output;

// A message that is being written. It starts zeroed.
typedef struct tn_proto_scope {
  const tn_proto_field *last;
} tn_proto_scope;

// The items of one field come together. A number is given as its bits.
tn_status tn_proto_put_number(tn_proto_output *out, tn_proto_scope *scope,
                              const tn_proto_field *field, uint64_t bits);
tn_status tn_proto_put_bytes(tn_proto_output *out, tn_proto_scope *scope,
                             const tn_proto_field *field, tn_bytes bytes);
// The outermost message has no scope around it and no field.
tn_status tn_proto_open(tn_proto_output *out, tn_proto_scope *outer, const tn_proto_field *field);
void tn_proto_close(tn_proto_output *out, const tn_proto_scope *inner);

#endif
