#include "base/buffer.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"

static_assert(sizeof(tn_buffer) <= TN_CACHE_LINE, "the data follows the header's cache line");

tn_status tn_buffer_create(const tn_context *context, size_t size, tn_buffer **buffer) {
  void *memory;
  TN_TRY(tn_allocate(context, tn_size_add(size, TN_CACHE_LINE), &memory));
  *buffer = memory;
  **buffer = (tn_buffer){.data = (char *)memory + TN_CACHE_LINE,
                         .size = size,
                         .references = 1,
                         .allocator = context->allocator};
  return NULL;
}

static tn_status map_descriptor(const tn_context *context, int descriptor, const char *path,
                                tn_buffer **result) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return tn_fail_errno("read", path);
  if (!S_ISREG(facts.st_mode))
    return tn_fail(TN_IO_ERROR, "cannot read '%s': it is %s, not a file", path,
                   S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device");
  size_t size = (size_t)facts.st_size;
  TN_TRY(
      tn_buffer_create(context, tn_divide_up(size, TN_WINDOW_BYTES) * sizeof(atomic_bool), result));
  if (!size) return NULL;
  void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return tn_fail_errno("map", path);
  tn_buffer *buffer = *result;
  buffer->glanced = memset(buffer->data, 0, buffer->size);
  buffer->data = data;
  buffer->size = size;
  buffer->mapped = true;
  return NULL;
}

tn_status tn_buffer_map_file(const tn_context *context, const char *path, tn_buffer **buffer) {
  *buffer = NULL;
  // O_NONBLOCK keeps a named pipe from hanging the call.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return tn_fail_errno("open", path);
  tn_status status = map_descriptor(context, descriptor, path, buffer);
  close(descriptor);
  if (status) {
    tn_buffer_release(*buffer);
    *buffer = NULL;
  }
  return status;
}

static void advise(const tn_buffer *buffer, const void *start, size_t size, int advice) {
  if (!buffer || !buffer->mapped) return;
  size_t offset = (size_t)((const char *)start - buffer->data);
  size_t before = offset % (size_t)getpagesize();
  madvise(buffer->data + offset - before, before + size, advice);
}

void tn_buffer_evict(const tn_buffer *buffer, const void *start, size_t size) {
  advise(buffer, start, size, MADV_DONTNEED);
}

void tn_buffer_prefetch(const tn_buffer *buffer, const void *start, size_t size) {
  // Linux's MADV_POPULATE_READ, which older headers lack and older kernels refuse harmlessly.
  enum { POPULATE_READ = 22, WORTHWHILE = 64 << 10 };
  if (size >= WORTHWHILE) advise(buffer, start, size, POPULATE_READ);
}

// A field that starts in one window may end in the next, so the neighbours go too.
static void evict_glanced(tn_buffer *buffer) {
  buffer->glanced_count = 0;
  for (size_t start = 0; start < buffer->size; start += TN_WINDOW_BYTES) {
    atomic_bool *glanced = &buffer->glanced[start / TN_WINDOW_BYTES];
    if (!*glanced) continue;
    *glanced = false;
    size_t first = start - TN_MIN(start, TN_WINDOW_BYTES);
    size_t end = TN_MIN(start + 2 * (size_t)TN_WINDOW_BYTES, buffer->size);
    tn_buffer_evict(buffer, buffer->data + first, end - first);
  }
}

void tn_glance_move(tn_glance *glance, const void *place) {
  enum { KEPT_WINDOWS = 3 };
  tn_buffer *buffer = glance->buffer;
  if (!buffer || !buffer->mapped) return;
  size_t offset = (uintptr_t)place - (uintptr_t)buffer->data;
  if (offset >= buffer->size) return;
  glance->window = (uintptr_t)place - offset % TN_WINDOW_BYTES;
  atomic_bool *glanced = &buffer->glanced[offset / TN_WINDOW_BYTES];
  if (*glanced) return;
  if (buffer->glanced_count >= KEPT_WINDOWS + glance->extra_windows) evict_glanced(buffer);
  buffer->glanced_count++;
  *glanced = true;
}

tn_buffer *tn_buffer_retain(tn_buffer *buffer) {
  if (buffer) atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
  return buffer;
}

void tn_buffer_release(void *buffer) {
  tn_buffer *released = buffer;
  if (!released || atomic_fetch_sub(&released->references, 1) != 1) return;
  if (released->mapped) munmap(released->data, released->size);
  released->allocator.release(released->allocator.state, released);
}
