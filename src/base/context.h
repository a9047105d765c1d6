// The inside of a context, and allocation through it.
#ifndef TN_BASE_CONTEXT_H
#define TN_BASE_CONTEXT_H

#include "base/status.h"
#include "tenon/context.h"

enum { TN_CACHE_LINE = 64 };

struct tn_context {
  tn_allocator allocator;
  size_t max_allocation;
  tn_progress_fn progress;
  void *progress_state;
  struct tn_pool *pool;
  const struct tn_kernels *kernels;
  struct tn_registry *registry;
};

// A context with the options applied, and no pool, kernels or operators yet.
tn_context tn_context_from_options(const tn_context_options *options);

// Uninitialized memory on a cache-line boundary.
tn_status tn_allocate(const tn_context *context, size_t size, void **memory);
void tn_deallocate(const tn_context *context, void *memory);

// Fails with TN_CANCELLED if the user's callback asks to stop.
tn_status tn_report_progress(const tn_context *context, const char *task, uint64_t done,
                             uint64_t total);

#endif
