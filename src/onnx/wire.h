// Protobuf's wire format: tags, varints and lengths.
#ifndef TN_ONNX_WIRE_H
#define TN_ONNX_WIRE_H

#include "base/output_file.h"
#include "tenon/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in place");

typedef enum tn_wire_type {
  TN_WIRE_VARINT = 0,
  TN_WIRE_FIXED64 = 1,
  TN_WIRE_BYTES = 2,
  TN_WIRE_FIXED32 = 5,
} tn_wire_type;

typedef struct tn_wire_field {
  uint32_t number;
  tn_wire_type type;
  uint64_t varint;
  tn_bytes payload;  // The field without its tag and length.
  tn_bytes encoded;  // The whole field.
} tn_wire_field;

// These take from the front of `rest`.
bool tn_wire_take_varint(tn_bytes *rest, uint64_t *value);
// On failure `rest` is unchanged, and `field` holds as much as was understood: a payload larger
// than `rest` means that the input was cut short.
bool tn_wire_take_field(tn_bytes *rest, tn_wire_field *field);

enum { TN_MAX_VARINT_BYTES = 10 };
// Three messages make one level of subgraph. Protobuf's own parsers stop at 100.
enum { TN_MAX_MESSAGE_DEPTH = 200 };

// Returns how many bytes it wrote.
size_t tn_wire_format_varint(uint64_t value, char *bytes);

// Counts what it is given, and writes it too if it has a file or memory.
typedef struct tn_wire_sink {
  tn_output_file *file;
  uint64_t size;
  char *memory;
} tn_wire_sink;

void tn_wire_put(tn_wire_sink *sink, const void *data, size_t size);
void tn_wire_put_varint(tn_wire_sink *sink, uint64_t value);
void tn_wire_put_tag(tn_wire_sink *sink, uint32_t number, tn_wire_type type);
void tn_wire_put_bytes(tn_wire_sink *sink, uint32_t number, tn_bytes bytes);

#endif
