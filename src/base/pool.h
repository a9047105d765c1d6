// The thread pool.
#ifndef TN_BASE_POOL_H
#define TN_BASE_POOL_H

#include "base/arena.h"

enum { TN_MAX_THREADS = 256 };

typedef struct tn_pool tn_pool;

// The threads that one caller has borrowed, the caller included. A zeroed team is the caller alone.
typedef struct tn_team {
  tn_pool *pool;
  int size;
} tn_team;

// Starts no threads until a team needs them.
tn_status tn_pool_create(const tn_context *context, tn_pool **pool);
void tn_pool_free(const tn_context *context, tn_pool *pool);

// Never waits: the team is smaller if the pool is busy or threads cannot be started.
tn_team tn_pool_borrow(tn_pool *pool, int threads);
void tn_pool_return(tn_team team);

typedef void (*tn_task_fn)(const void *job, size_t task);

// Runs tasks 0 to count - 1 and returns when all are done. Each thread starts on its own share of
// the tasks, in order, so consecutive jobs over the same data find it in the same core's cache;
// a thread that finishes early takes tasks from the others.
void tn_parallel_for(tn_team team, size_t count, tn_task_fn run, const void *job);

// The same for tasks that need scratch memory: `member` numbers the thread, below the team's size.
typedef void (*tn_member_task_fn)(const void *job, size_t task, int member);
void tn_parallel_members(tn_team team, size_t count, tn_member_task_fn run, const void *job);

// The arena for one member's scratch memory: the caller's `own`, or a worker's, emptied. A shared
// arena would give each job's workers lines that another core has just written.
tn_arena *tn_member_scratch(tn_team team, int member, tn_arena *own);

// About what it costs to fetch a float that another core wrote. Work on elements counts as at least
// this much, so that it is shared out and the elements stay where they are.
#define TN_MOVED_ELEMENT_CYCLES 0.6

// Into how many tasks to cut `units` of work that take about `cycles` in all.
size_t tn_task_count(int threads, size_t units, double cycles);

// Runs units 0 to count - 1 in ranges, on as many threads as units of `unit_cycles` repay.
void tn_parallel_ranges(tn_team team, size_t count, double unit_cycles,
                        void (*run)(const void *job, size_t begin, size_t end), const void *job);

#endif
