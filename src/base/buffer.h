// Counted storage: a block of the heap or a mapped file.
#ifndef TN_BASE_BUFFER_H
#define TN_BASE_BUFFER_H

#include <stdatomic.h>

#include "base/context.h"

typedef struct tn_buffer {
  char *data;
  size_t size;
  bool mapped;
  atomic_uint glanced_count;
  atomic_bool *glanced;  // For each window of a mapped file; see tn_glance.
  atomic_size_t references;
  tn_allocator allocator;  // A copy, so that a buffer can outlive its context.
} tn_buffer;

// The data is uninitialized and starts on a cache line.
tn_status tn_buffer_create(const tn_context *context, size_t size, tn_buffer **buffer);
// Maps a regular file for reading. Its pages are read only when touched.
tn_status tn_buffer_map_file(const tn_context *context, const char *path, tn_buffer **buffer);

// Takes part of a mapped file out of the process's memory until it is read again. Does nothing for
// any other buffer, or for NULL.
void tn_buffer_evict(const tn_buffer *buffer, const void *start, size_t size);
// The reverse, for a part that is about to be read whole: it saves a fault for every few pages.
void tn_buffer_prefetch(const tn_buffer *buffer, const void *start, size_t size);

// Reading one byte of a mapped file can bring a whole window around it into the process's memory.
// Code that reads a little here and there says where it goes, and the windows that it has been to
// are evicted whenever there are too many.
enum { TN_WINDOW_BYTES = 2 << 20 };

// Start one zeroed, apart from the first two members.
typedef struct tn_glance {
  tn_buffer *buffer;     // NULL, or a buffer that is not a file, turns it off.
  size_t extra_windows;  // How many may stay beyond a few.
  uintptr_t window;      // The address of the last one.
} tn_glance;

void tn_glance_move(tn_glance *glance, const void *place);

// Before reading at `place`. One that is outside the buffer is ignored.
static inline void tn_glance_at(tn_glance *glance, const void *place) {
  if ((uintptr_t)place - glance->window >= TN_WINDOW_BYTES) tn_glance_move(glance, place);
}

tn_buffer *tn_buffer_retain(tn_buffer *buffer);
// Takes a tn_buffer or NULL; the signature suits tn_arena_adopt.
void tn_buffer_release(void *buffer);

#endif
