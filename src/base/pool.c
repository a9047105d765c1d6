// Workers join a job through one atomic word, the gate. The caller closes the gate when no task is
// left to start and waits only for workers that got in, so a worker that is asleep or has lost its
// core never holds a job up.
#include "base/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/clock.h"

// The gate: the job's number, whether it is open, and how many workers are inside.
#define GATE_WORKERS 0x1FFU
#define GATE_OPEN 0x200U
#define GATE_NEXT_JOB 0x400U

enum {
  // Long enough to span serial steps and back-to-back runs, short enough to cost an idle
  // process nothing that shows.
  SPIN_NS = 500 * 1000,
  SPINS_PER_YIELD = 128,
  // Below this a task costs less than handing it to another core.
  MIN_TASK_CYCLES = 6000,
  TASKS_PER_THREAD = 4,
};

typedef struct worker {
  alignas(TN_CACHE_LINE) atomic_size_t next_task;
  size_t end_task;
  tn_pool *pool;
  pthread_t thread;
  alignas(TN_CACHE_LINE) tn_arena scratch;  // Only the caller allocates from it.
} worker;

struct tn_pool {
  alignas(TN_CACHE_LINE) atomic_uint gate;
  atomic_int team_size;
  tn_member_task_fn run;
  const void *job;

  alignas(TN_CACHE_LINE) atomic_uint alarm;  // Sleeping workers wait for this to change.
  atomic_bool has_sleepers, stopping;

  // Twice the fork count of the process that owns the threads, plus one while they are borrowed.
  alignas(TN_CACHE_LINE) atomic_uint ownership;
  int started;   // Counting the caller, which is worker 0.
  int equipped;  // The workers below this, but for the caller, have an arena.
  worker workers[TN_MAX_THREADS];
};

// Threads do not survive fork, and only a process-wide handler can learn of one.
static atomic_uint fork_count;
static void count_fork(void) { fork_count++; }
static void watch_forks(void) { pthread_atfork(NULL, NULL, count_fork); }

static void relax(unsigned spins) {
  if (spins % SPINS_PER_YIELD == 0) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static void run_tasks(tn_pool *pool, int index) {
  int size = atomic_load_explicit(&pool->team_size, memory_order_relaxed);
  for (int i = 0; i < size; i++) {
    worker *owner = &pool->workers[(index + i) % size];
    while (atomic_load_explicit(&owner->next_task, memory_order_relaxed) < owner->end_task) {
      size_t task = atomic_fetch_add_explicit(&owner->next_task, 1, memory_order_relaxed);
      if (task < owner->end_task) pool->run(pool->job, task, index);
    }
  }
}

static void wake_sleepers(tn_pool *pool) {
  pool->alarm++;
  syscall(SYS_futex, &pool->alarm, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

// Returns the gate once it shows a job other than `last_job`, or the pool is stopping.
static unsigned await_job(tn_pool *pool, unsigned last_job, bool spin) {
  uint64_t deadline = 0;
  for (unsigned spins = 1;; spins++) {
    unsigned gate = pool->gate;
    if (gate / GATE_NEXT_JOB != last_job || pool->stopping) return gate;
    if (spin) {
      relax(spins);
      if (spins % SPINS_PER_YIELD) continue;
      uint64_t now = tn_now_ns();
      if (!deadline) deadline = now + SPIN_NS;
      spin = now < deadline;
      continue;
    }
    unsigned alarm = pool->alarm;
    pool->has_sleepers = true;
    if (pool->gate / GATE_NEXT_JOB == last_job && !pool->stopping)
      syscall(SYS_futex, &pool->alarm, FUTEX_WAIT_PRIVATE, alarm, NULL, NULL, 0);
  }
}

static void *work(void *argument) {
  const worker *self = argument;
  tn_pool *pool = self->pool;
  int index = (int)(self - pool->workers);
  unsigned last_job = UINT_MAX;
  while (!pool->stopping) {
    unsigned gate = await_job(pool, last_job, index < pool->team_size);
    if ((gate & GATE_OPEN) && index < pool->team_size) {
      if (!atomic_compare_exchange_strong(&pool->gate, &gate, gate + 1)) continue;
      run_tasks(pool, index);
      pool->gate--;
    }
    last_job = gate / GATE_NEXT_JOB;
  }
  return NULL;
}

tn_status tn_pool_create(const tn_context *context, tn_pool **pool) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  void *memory;
  TN_TRY(tn_allocate(context, sizeof **pool, &memory));
  *pool = memset(memory, 0, offsetof(tn_pool, workers));
  (*pool)->ownership = 2 * fork_count;
  (*pool)->started = (*pool)->equipped = 1;
  return NULL;
}

void tn_pool_free(const tn_context *context, tn_pool *pool) {
  if (pool && pool->ownership / 2 == fork_count && pool->started > 1) {
    pool->stopping = true;
    wake_sleepers(pool);
    for (int i = 1; i < pool->started; i++) pthread_join(pool->workers[i].thread, NULL);
  }
  for (int i = 1; pool && i < pool->equipped; i++) tn_arena_free(&pool->workers[i].scratch);
  tn_deallocate(context, pool);
}

static void start_workers(tn_pool *pool, int threads) {
  // Workers inherit a full mask, so the host's signals go to the host's threads.
  sigset_t all, callers;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &callers);
  for (; pool->started < threads; pool->started++) {
    worker *added = &pool->workers[pool->started];
    added->pool = pool;
    if (pthread_create(&added->thread, NULL, work, added) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &callers, NULL);
}

tn_team tn_pool_borrow(tn_pool *pool, int threads) {
  const tn_team alone = {NULL, 1};
  if (threads <= 1) return alone;
  unsigned borrowed = 2 * fork_count + 1;
  unsigned before = atomic_exchange(&pool->ownership, borrowed);
  if (before == borrowed) return alone;
  if (before / 2 != borrowed / 2) {
    pool->gate = 0;
    pool->started = 1;
    // A thread that did not survive the fork may have been changing the arenas.
    if (before % 2) pool->equipped = 1;
  }
  threads = TN_MIN(threads, TN_MAX_THREADS);
  if (pool->started < threads) start_workers(pool, threads);
  pool->team_size = TN_MIN(threads, pool->started);
  return (tn_team){pool, pool->team_size};
}

void tn_pool_return(tn_team team) {
  if (team.pool) team.pool->ownership--;
}

tn_arena *tn_member_scratch(tn_team team, int member, tn_arena *own) {
  if (!member) return own;
  tn_pool *pool = team.pool;
  while (pool->equipped <= member)
    pool->workers[pool->equipped++].scratch = (tn_arena){own->context};
  tn_arena_reset(&pool->workers[member].scratch);
  return &pool->workers[member].scratch;
}

void tn_parallel_members(tn_team team, size_t count, tn_member_task_fn run, const void *job) {
  if (team.size <= 1 || count <= 1) {
    for (size_t task = 0; task < count; task++) run(job, task, 0);
    return;
  }
  tn_pool *pool = team.pool;
  size_t size = (size_t)team.size;
  for (size_t i = 0; i < size; i++) {
    worker *owner = &pool->workers[i];
    atomic_store_explicit(&owner->next_task, tn_share_begin(count, size, i), memory_order_relaxed);
    owner->end_task = tn_share_begin(count, size, i + 1);
  }
  pool->run = run;
  pool->job = job;
  pool->gate += GATE_NEXT_JOB + GATE_OPEN;
  if (pool->has_sleepers && atomic_exchange(&pool->has_sleepers, false)) wake_sleepers(pool);
  run_tasks(pool, 0);
  pool->gate -= GATE_OPEN;
  for (unsigned spins = 1; pool->gate & GATE_WORKERS; spins++) relax(spins);
}

typedef struct plain_job {
  tn_task_fn run;
  const void *job;
} plain_job;

static void run_plain(const void *argument, size_t task, int member) {
  (void)member;
  const plain_job *job = argument;
  job->run(job->job, task);
}

void tn_parallel_for(tn_team team, size_t count, tn_task_fn run, const void *job) {
  tn_parallel_members(team, count, run_plain, &(plain_job){run, job});
}

size_t tn_task_count(int threads, size_t units, double cycles) {
  if (threads <= 1) return TN_MIN(units, 1);
  double worthwhile = TN_MIN(cycles / MIN_TASK_CYCLES, (double)threads * TASKS_PER_THREAD);
  size_t count = TN_MAX((size_t)worthwhile, 1);
  if (count > (size_t)threads) count -= count % (size_t)threads;
  return TN_MIN(count, units);
}

typedef struct range_job {
  size_t units, tasks;
  void (*run)(const void *job, size_t begin, size_t end);
  const void *job;
} range_job;

static void run_range(const void *argument, size_t task, int member) {
  (void)member;
  const range_job *job = argument;
  job->run(job->job, tn_share_begin(job->units, job->tasks, task),
           tn_share_begin(job->units, job->tasks, task + 1));
}

void tn_parallel_ranges(tn_team team, size_t count, double unit_cycles,
                        void (*run)(const void *job, size_t begin, size_t end), const void *job) {
  size_t tasks = tn_task_count(team.size, count, (double)count * unit_cycles);
  if (tasks == 1)
    run(job, 0, count);
  else
    tn_parallel_members(team, tasks, run_range, &(range_job){count, tasks, run, job});
}
