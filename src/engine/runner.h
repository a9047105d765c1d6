// Running a plan. A runner keeps what runs reuse, bindings and arenas, for any number of threads.
#ifndef TN_ENGINE_RUNNER_H
#define TN_ENGINE_RUNNER_H

#include <pthread.h>

#include "engine/binding.h"
#include "engine/spares.h"

// Enough for a server's usual batch sizes. Past that, the binding unused for longest goes.
enum { TN_CACHED_BINDINGS = 16 };

// The most recently used first.
typedef struct tn_binding_cache {
  tn_binding *bindings[TN_CACHED_BINDINGS];
} tn_binding_cache;

// What one run borrows.
typedef struct tn_workspace {
  struct tn_workspace *next;
  void *memory;
  size_t size;
  tn_arena run_scratch, step_scratch;
  tn_spares spares;
  struct tn_workspace *inner;  // For the subgraphs that its run calls, once there has been one.
  // By segment: the binding that it used last, and holds a reference to. While shapes stay the
  // same, running a segment takes no lock.
  tn_binding *bindings[];
} tn_workspace;

typedef struct tn_runner {
  const tn_plan *plan;
  pthread_mutex_t lock;      // Held only to look up and to count, never while binding or running.
  tn_binding_cache *caches;  // By segment.
  tn_workspace *idle;
} tn_runner;

// A zeroed runner may be freed.
tn_status tn_runner_start(tn_runner *runner, tn_plan *plan);
void tn_runner_free(tn_runner *runner);

tn_status tn_borrow_workspace(tn_runner *runner, tn_workspace **workspace);
void tn_return_workspace(tn_runner *runner, tn_workspace *workspace);
tn_status tn_inner_workspace(const tn_runner *runner, tn_workspace *outer, tn_workspace **inner);
// Makes the workspace's memory at least this large. Its contents are lost.
tn_status tn_reserve_memory(const tn_context *context, tn_workspace *workspace, size_t size);

// The binding lasts until the next call for this workspace and segment.
tn_status tn_find_binding(tn_runner *runner, tn_workspace *workspace, const tn_segment *segment,
                          tn_tensor *const *inputs, const tn_binding **binding);

// The inputs suit the plan's. The outputs may share memory with them, or with constants.
tn_status tn_run_plan(tn_runner *runner, int threads, tn_tensor *const *inputs, tn_tensor **outputs,
                      const tn_run_options *options);

#endif
