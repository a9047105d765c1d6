#include "onnx/encoding.h"

#include <string.h>

#include "base/checked.h"

enum { FIRST_CAPACITY = 4096 };

static bool make_room(tn_encoding *encoding, size_t added) {
  if (encoding->error) return false;
  size_t needed = tn_size_add(encoding->size, added);
  if (encoding->buffer && needed <= encoding->buffer->size) return true;
  tn_buffer *larger;
  encoding->error = tn_buffer_create(
      encoding->context, TN_MAX(tn_size_add(needed, needed / 2), FIRST_CAPACITY), &larger);
  if (encoding->error) return false;
  if (encoding->buffer) memcpy(larger->data, encoding->buffer->data, encoding->size);
  tn_buffer_release(encoding->buffer);
  encoding->buffer = larger;
  return true;
}

static void insert(tn_encoding *encoding, size_t position, const void *data, size_t size) {
  if (!make_room(encoding, size)) return;
  char *place = encoding->buffer->data + position;
  memmove(place + size, place, encoding->size - position);
  memcpy(place, data, size);
  encoding->size += size;
}

static void insert_varint(tn_encoding *encoding, size_t position, uint64_t value) {
  char bytes[TN_MAX_VARINT_BYTES];
  insert(encoding, position, bytes, tn_wire_format_varint(value, bytes));
}

void tn_encoding_raw(tn_encoding *encoding, const void *data, size_t size) {
  insert(encoding, encoding->size, data, size);
}

void tn_encoding_varint(tn_encoding *encoding, uint64_t value) {
  insert_varint(encoding, encoding->size, value);
}

void tn_encoding_tag(tn_encoding *encoding, uint32_t number, tn_wire_type type) {
  tn_encoding_varint(encoding, (uint64_t)number << 3 | type);
}

void tn_encoding_int(tn_encoding *encoding, uint32_t number, int64_t value) {
  tn_encoding_tag(encoding, number, TN_WIRE_VARINT);
  tn_encoding_varint(encoding, (uint64_t)value);
}

size_t tn_encoding_open(tn_encoding *encoding, uint32_t number) {
  tn_encoding_tag(encoding, number, TN_WIRE_BYTES);
  return encoding->size;
}

void tn_encoding_close(tn_encoding *encoding, size_t opened) {
  insert_varint(encoding, opened, encoding->size - opened);
}

tn_status tn_encoding_finish(tn_encoding *encoding, tn_status status, tn_buffer **message) {
  if (status)
    tn_status_free(encoding->error);
  else if (!make_room(encoding, 0))
    status = encoding->error;
  if (status) {
    tn_buffer_release(encoding->buffer);
    return status;
  }
  encoding->buffer->size = encoding->size;
  *message = encoding->buffer;
  return NULL;
}
