#include "onnx/wire.h"

#include <string.h>

static void skip(tn_bytes *rest, size_t size) {
  rest->data += size;
  rest->size -= size;
}

bool tn_wire_take_varint(tn_bytes *rest, uint64_t *value) {
  *value = 0;
  for (size_t i = 0; i < rest->size && i < TN_MAX_VARINT_BYTES; i++) {
    uint8_t byte = (uint8_t)rest->data[i];
    *value |= (uint64_t)(byte & 0x7F) << (7 * i);
    if (byte < 0x80) {
      skip(rest, i + 1);
      return true;
    }
  }
  return false;
}

bool tn_wire_take_field(tn_bytes *rest, tn_wire_field *field) {
  *field = (tn_wire_field){0};
  tn_bytes after = *rest;
  uint64_t tag;
  if (!tn_wire_take_varint(&after, &tag) || tag > UINT32_MAX || tag < 8) return false;
  field->number = (uint32_t)tag >> 3;
  field->type = (tn_wire_type)(tag & 7);
  tn_bytes before_varint = after;
  uint64_t size = 0;
  switch (field->type) {
    case TN_WIRE_VARINT:
      if (!tn_wire_take_varint(&after, &field->varint)) return false;
      size = before_varint.size - after.size;
      after = before_varint;
      break;
    case TN_WIRE_BYTES:
      if (!tn_wire_take_varint(&after, &size)) return false;
      break;
    case TN_WIRE_FIXED64: size = 8; break;
    case TN_WIRE_FIXED32: size = 4; break;
    default: return false;
  }
  field->payload = (tn_bytes){after.data, size};
  if (size > after.size) return false;
  skip(&after, size);
  field->encoded = (tn_bytes){rest->data, rest->size - after.size};
  *rest = after;
  return true;
}

void tn_wire_put(tn_wire_sink *sink, const void *data, size_t size) {
  if (sink->memory && size) memcpy(sink->memory + sink->size, data, size);
  if (sink->file) tn_output_write(sink->file, data, size);
  sink->size += size;
}

size_t tn_wire_format_varint(uint64_t value, char *bytes) {
  size_t size = 0;
  for (; value >= 0x80; value >>= 7) bytes[size++] = (char)(value | 0x80);
  bytes[size++] = (char)value;
  return size;
}

void tn_wire_put_varint(tn_wire_sink *sink, uint64_t value) {
  char bytes[TN_MAX_VARINT_BYTES];
  tn_wire_put(sink, bytes, tn_wire_format_varint(value, bytes));
}

void tn_wire_put_tag(tn_wire_sink *sink, uint32_t number, tn_wire_type type) {
  tn_wire_put_varint(sink, (uint64_t)number << 3 | type);
}

void tn_wire_put_bytes(tn_wire_sink *sink, uint32_t number, tn_bytes bytes) {
  tn_wire_put_tag(sink, number, TN_WIRE_BYTES);
  tn_wire_put_varint(sink, bytes.size);
  tn_wire_put(sink, bytes.data, bytes.size);
}
