// A context holds what would otherwise be global: operators, allocator, limits and threads.
#ifndef TENON_CONTEXT_H
#define TENON_CONTEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_context tn_context;

// Both functions may be called from several threads at once.
typedef struct tn_allocator {
  // Returns NULL on failure. `alignment` is a power of two.
  void *(*allocate)(void *state, size_t size, size_t alignment);
  void (*release)(void *state, void *memory);
  void *state;
} tn_allocator;

// Reports `done` of `total` units of a long task. Returning false cancels the task.
typedef bool (*tn_progress_fn)(void *state, const char *task, uint64_t done, uint64_t total);

// A field left at zero takes its default.
typedef struct tn_context_options {
  tn_allocator allocator;
  // The largest single tensor or arena, in bytes. The default is the machine's memory.
  size_t max_allocation;
  tn_progress_fn progress;
  void *progress_state;
} tn_context_options;

// `options` may be NULL. Fails if TENON_ISA names kernels that this processor cannot run.
TN_API tn_status tn_context_create(const tn_context_options *options, tn_context **context);
// Free models and sessions first. Tensors may outlive their context.
TN_API void tn_context_free(tn_context *context);

// The kernels in use: "avx512", "avx2", "neon" or "plain".
TN_API const char *tn_context_isa(const tn_context *context);

// The number of cores that the process may use, given its affinity and its cgroup's quota.
TN_API int tn_usable_cores(void);

#ifdef __cplusplus
}
#endif
#endif
