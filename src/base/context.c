#include "base/context.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checked.h"

enum { HUGE_PAGE = 2 << 20 };

// Slack after a block would hide an overrun from AddressSanitizer.
#ifdef __SANITIZE_ADDRESS__
enum { CHECKS_BOUNDS = true };
#else
enum { CHECKS_BOUNDS = false };
#endif

// The address to free lies just before each block. posix_memalign goes past malloc's cache of small
// blocks, and costs several times as much as aligning by hand.
static void *system_allocate(void *state, size_t size, size_t alignment) {
  (void)state;
  size_t padded = tn_size_add(size, alignment);
  // Huge pages make the first touch of weights and arenas several times cheaper.
  bool huge = size >= HUGE_PAGE;
  void *whole = NULL;
  if (!huge && !CHECKS_BOUNDS)
    whole = malloc(padded);
  else if (posix_memalign(&whole, huge ? HUGE_PAGE : alignment, padded) != 0)
    return NULL;
  if (!whole) return NULL;
  if (huge) madvise(whole, padded, MADV_HUGEPAGE);
  void **memory = (void **)((char *)whole + alignment - ((uintptr_t)whole & (alignment - 1)));
  memory[-1] = whole;
  return memory;
}

static void system_release(void *state, void *memory) {
  (void)state;
  free(((void **)memory)[-1]);
}

tn_context tn_context_from_options(const tn_context_options *options) {
  tn_context_options given = options ? *options : (tn_context_options){0};
  tn_context context = {.allocator = given.allocator,
                        .max_allocation = given.max_allocation,
                        .progress = given.progress,
                        .progress_state = given.progress_state};
  if (!context.allocator.allocate)
    context.allocator = (tn_allocator){system_allocate, system_release, NULL};
  if (!context.max_allocation)
    context.max_allocation = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
  return context;
}

tn_status tn_allocate(const tn_context *context, size_t size, void **memory) {
  *memory = NULL;
  if (size == SIZE_MAX) return tn_fail(TN_OVER_LIMIT, "a size does not fit in 64 bits");
  if (size > context->max_allocation)
    return tn_fail(TN_OVER_LIMIT, "%zu bytes are needed at once, over the limit of %zu", size,
                   context->max_allocation);
  *memory = context->allocator.allocate(context->allocator.state, TN_MAX(size, 1), TN_CACHE_LINE);
  return *memory ? NULL : tn_out_of_memory();
}

void tn_deallocate(const tn_context *context, void *memory) {
  if (memory) context->allocator.release(context->allocator.state, memory);
}

tn_status tn_report_progress(const tn_context *context, const char *task, uint64_t done,
                             uint64_t total) {
  if (!context->progress || context->progress(context->progress_state, task, done, total))
    return NULL;
  return tn_fail(TN_CANCELLED, "%s was cancelled", task);
}
