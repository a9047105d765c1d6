// The bytes of a file, and the marks that tell formats apart.
#ifndef TN_FILES_FILE_BYTES_H
#define TN_FILES_FILE_BYTES_H

#include <string.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "tenon/tensor.h"

// The file stays mapped until the arena is freed or reset.
static inline tn_status tn_file_bytes(tn_arena *arena, const char *path, tn_bytes *bytes) {
  tn_buffer *buffer;
  TN_TRY(tn_buffer_map_file(arena->context, path, &buffer));
  *bytes = (tn_bytes){buffer->data, buffer->size};
  return tn_arena_adopt(arena, tn_buffer_release, buffer);
}

static inline bool tn_bytes_start_with(tn_bytes bytes, const char *mark) {
  return bytes.size >= strlen(mark) && !memcmp(bytes.data, mark, strlen(mark));
}

#endif
