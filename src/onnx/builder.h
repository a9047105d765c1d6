// A protobuf message built in memory, front to back, without knowing its parts' lengths ahead.
#ifndef TN_ONNX_BUILDER_H
#define TN_ONNX_BUILDER_H

#include "base/buffer.h"
#include "onnx/wire.h"

// Start one as `tn_builder builder = {.context = context}`. Adding never fails on the spot: the
// first failed allocation is kept for tn_build_finish. Lowering `size` takes back what was added.
typedef struct tn_builder {
  const tn_context *context;
  tn_buffer *buffer;
  size_t size;
  tn_status error;
} tn_builder;

void tn_build_raw(tn_builder *builder, const void *data, size_t size);
void tn_build_varint(tn_builder *builder, uint64_t value);
void tn_build_tag(tn_builder *builder, uint32_t number, tn_wire_type type);
void tn_build_int(tn_builder *builder, uint32_t number, int64_t value);

// What is added between these two is the payload of field `number`.
size_t tn_build_open(tn_builder *builder, uint32_t number);
void tn_build_close(tn_builder *builder, size_t opened);

// Hands over the message, or frees it if `status`, which passes through, is an error.
tn_status tn_build_finish(tn_builder *builder, tn_status status, tn_buffer **message);

#endif
