#include "onnx/builder.h"

#include <string.h>

#include "base/checked.h"

enum { FIRST_CAPACITY = 4096 };

static bool make_room(tn_builder *builder, size_t added) {
  if (builder->error) return false;
  size_t needed = tn_size_add(builder->size, added);
  if (builder->buffer && needed <= builder->buffer->size) return true;
  tn_buffer *larger;
  builder->error = tn_buffer_create(
      builder->context, TN_MAX(tn_size_add(needed, needed / 2), FIRST_CAPACITY), &larger);
  if (builder->error) return false;
  if (builder->buffer) memcpy(larger->data, builder->buffer->data, builder->size);
  tn_buffer_release(builder->buffer);
  builder->buffer = larger;
  return true;
}

static void insert(tn_builder *builder, size_t position, const void *data, size_t size) {
  if (!make_room(builder, size)) return;
  char *place = builder->buffer->data + position;
  memmove(place + size, place, builder->size - position);
  memcpy(place, data, size);
  builder->size += size;
}

static void insert_varint(tn_builder *builder, size_t position, uint64_t value) {
  char bytes[TN_MAX_VARINT_BYTES];
  insert(builder, position, bytes, tn_wire_format_varint(value, bytes));
}

void tn_build_raw(tn_builder *builder, const void *data, size_t size) {
  insert(builder, builder->size, data, size);
}

void tn_build_varint(tn_builder *builder, uint64_t value) {
  insert_varint(builder, builder->size, value);
}

void tn_build_tag(tn_builder *builder, uint32_t number, tn_wire_type type) {
  tn_build_varint(builder, (uint64_t)number << 3 | type);
}

void tn_build_int(tn_builder *builder, uint32_t number, int64_t value) {
  tn_build_tag(builder, number, TN_WIRE_VARINT);
  tn_build_varint(builder, (uint64_t)value);
}

size_t tn_build_open(tn_builder *builder, uint32_t number) {
  tn_build_tag(builder, number, TN_WIRE_BYTES);
  return builder->size;
}

void tn_build_close(tn_builder *builder, size_t opened) {
  insert_varint(builder, opened, builder->size - opened);
}

tn_status tn_build_finish(tn_builder *builder, tn_status status, tn_buffer **message) {
  if (status)
    tn_status_free(builder->error);
  else if (!make_room(builder, 0))
    status = builder->error;
  if (status) {
    tn_buffer_release(builder->buffer);
    return status;
  }
  builder->buffer->size = builder->size;
  *message = builder->buffer;
  return NULL;
}
