// A protobuf message built in memory, front to back, without knowing its parts' lengths ahead.
#ifndef TN_ONNX_ENCODING_H
#define TN_ONNX_ENCODING_H

#include "base/buffer.h"
#include "onnx/wire.h"

// Start one as `tn_encoding encoding = {.context = context}`. Adding never fails on the spot: the
// first failed allocation is kept for tn_encoding_finish. Lowering `size` takes back what was
// added.
typedef struct tn_encoding {
  const tn_context *context;
  tn_buffer *buffer;
  size_t size;
  tn_status error;
} tn_encoding;

void tn_encoding_raw(tn_encoding *encoding, const void *data, size_t size);
void tn_encoding_varint(tn_encoding *encoding, uint64_t value);
void tn_encoding_tag(tn_encoding *encoding, uint32_t number, tn_wire_type type);
void tn_encoding_int(tn_encoding *encoding, uint32_t number, int64_t value);

// What is added between these two is the payload of field `number`.
size_t tn_encoding_open(tn_encoding *encoding, uint32_t number);
void tn_encoding_close(tn_encoding *encoding, size_t opened);

// Hands over the message, or frees it if `status`, which passes through, is an error.
tn_status tn_encoding_finish(tn_encoding *encoding, tn_status status, tn_buffer **message);

#endif
