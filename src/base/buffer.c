#include "base/buffer.h"

#include <assert.h>
#include <fcntl.h>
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

static tn_status map_descriptor(int descriptor, const char *path, tn_buffer *buffer) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return tn_fail_errno("read", path);
  if (!S_ISREG(facts.st_mode))
    return tn_fail(TN_IO_ERROR, "cannot read '%s': it is %s, not a file", path,
                   S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device");
  if (facts.st_size == 0) return NULL;
  void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (data == MAP_FAILED) return tn_fail_errno("map", path);
  buffer->data = data;
  buffer->size = (size_t)facts.st_size;
  buffer->mapped = true;
  return NULL;
}

tn_status tn_buffer_map_file(const tn_context *context, const char *path, tn_buffer **buffer) {
  *buffer = NULL;
  // O_NONBLOCK keeps a named pipe from hanging the call.
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return tn_fail_errno("open", path);
  tn_status status = tn_buffer_create(context, 0, buffer);
  if (!status) status = map_descriptor(descriptor, path, *buffer);
  close(descriptor);
  if (status) {
    tn_buffer_release(*buffer);
    *buffer = NULL;
  }
  return status;
}

void tn_buffer_evict(const tn_buffer *buffer, const void *start, size_t size) {
  if (!buffer || !buffer->mapped) return;
  size_t offset = (size_t)((const char *)start - buffer->data);
  size_t before = offset % (size_t)getpagesize();
  madvise(buffer->data + offset - before, before + size, MADV_DONTNEED);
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
