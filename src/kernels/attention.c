// Cuts attention into blocks of one head's queries, and chooses a kernel for each.
#include "kernels/attention.h"

enum { QUERY, KEY, VALUE, PARTS };

// One thread's memory. Heads that share keys and values share their copies too.
typedef struct worker {
  float *scratch;
  float *copies[PARTS];
  const void *copied_from[PARTS];
  size_t copied_rows[PARTS];
} worker;

typedef struct attention_job {
  const tn_attention_kernels *kernels;
  const tn_attention_sizes *sizes;
  tn_describe_head_fn describe;
  const void *state;
  size_t blocked_queries;  // The others go one at a time.
  size_t blocks, tasks;
  bool copies[PARTS];
  worker *workers;
} attention_job;

static size_t columns_of(const tn_attention_sizes *sizes, int part) {
  return part == VALUE ? sizes->width : sizes->depth;
}

static tn_strided_matrix *part_of(tn_attention_head *head, int part) {
  return part == QUERY ? &head->query : part == KEY ? &head->key : &head->value;
}

// Rows that lie far apart compete for a few sets of each cache, which matters if they are reread.
static bool needs_copy(const attention_job *job, const tn_strided_matrix *matrix, int part) {
  size_t columns = columns_of(job->sizes, part);
  return (matrix->column_stride != 1 && columns > 1) ||
         (part != QUERY && job->blocks > 2 && matrix->row_stride != (ptrdiff_t)columns);
}

static void start_head(const attention_job *job, worker *w, size_t index, tn_attention_head *head) {
  job->describe(job->state, index, head);
  for (int part = 0; part < PARTS; part++) {
    if (!job->copies[part]) continue;
    tn_strided_matrix *matrix = part_of(head, part);
    size_t rows = part == QUERY ? job->sizes->queries : head->keys;
    size_t columns = columns_of(job->sizes, part);
    if (w->copied_from[part] != matrix->data || w->copied_rows[part] != rows)
      job->kernels->gather(matrix, rows, columns, w->copies[part]);
    w->copied_from[part] = matrix->data;
    w->copied_rows[part] = rows;
    *matrix = (tn_strided_matrix){w->copies[part], (ptrdiff_t)columns, 1};
  }
}

// The last block also takes the queries that go one at a time.
static void attend_block(const attention_job *job, const tn_attention_head *head, size_t block,
                         float *scratch) {
  const tn_attention_kernels *kernels = job->kernels;
  size_t first = block * kernels->block_queries;
  size_t count = TN_MIN(kernels->block_queries, job->blocked_queries - first);
  uint64_t doubtful = count ? kernels->attend_block(job->sizes, head, first, count, scratch) : 0;
  for (; doubtful; doubtful &= doubtful - 1)
    kernels->attend_query(job->sizes, head, first + (size_t)__builtin_ctzll(doubtful), scratch);
  if (block + 1 < job->blocks) return;
  for (size_t query = job->blocked_queries; query < job->sizes->queries; query++)
    kernels->attend_query(job->sizes, head, query, scratch);
}

static void attend_blocks(const void *argument, size_t task, int member) {
  const attention_job *job = argument;
  worker *w = &job->workers[member];
  size_t units = job->sizes->heads * job->blocks;
  size_t end = tn_share_begin(units, job->tasks, task + 1);
  for (size_t unit = tn_share_begin(units, job->tasks, task); unit < end;) {
    tn_attention_head head;
    start_head(job, w, unit / job->blocks, &head);
    for (size_t block = unit % job->blocks; block < job->blocks && unit < end; block++, unit++)
      attend_block(job, &head, block, w->scratch);
  }
}

static tn_status equip(const attention_job *job, tn_arena *arena, worker *w) {
  const tn_attention_sizes *sizes = job->sizes;
  const tn_attention_kernels *kernels = job->kernels;
  size_t block =
      tn_size_mul(sizes->depth + sizes->width + kernels->chunk_keys, kernels->block_queries);
  TN_TRY(tn_arena_reserve(arena, TN_MAX(block, sizes->most_keys + kernels->lanes), sizeof(float),
                          &w->scratch));
  for (int part = 0; part < PARTS; part++) {
    size_t rows = part == QUERY ? sizes->queries : sizes->most_keys;
    if (job->copies[part])
      TN_TRY(tn_arena_reserve(arena, tn_size_mul(rows, columns_of(sizes, part)), sizeof(float),
                              &w->copies[part]));
  }
  return NULL;
}

tn_status tn_attention_run(const tn_kernels *kernels, const tn_attention_sizes *sizes,
                           tn_describe_head_fn describe, const void *state, tn_team team,
                           tn_arena *scratch) {
  attention_job job = {kernels->attention, sizes, describe, state, sizes->queries};
  size_t lanes = job.kernels->lanes;
  // A vector of queries costs about as much as a third as many single ones.
  if (sizes->queries % lanes <= lanes / 4) job.blocked_queries -= sizes->queries % lanes;
  job.blocks = TN_MAX(tn_divide_up(job.blocked_queries, job.kernels->block_queries), 1);
  tn_attention_head head;
  describe(state, 0, &head);
  for (int part = 0; part < PARTS; part++)
    job.copies[part] = needs_copy(&job, part_of(&head, part), part);
  // Fetching the keys and values costs as much as using them for a few queries.
  double cycles = (double)sizes->heads * (double)(sizes->queries + lanes) *
                  (double)sizes->most_keys * (double)(sizes->depth + sizes->width + 16) /
                  (double)(2 * lanes);
  job.tasks = tn_task_count(team.size, sizes->heads * job.blocks, cycles);
  size_t members = job.tasks > 1 ? (size_t)team.size : 1;
  TN_TRY(TN_NEW(scratch, job.workers, members));
  for (size_t i = 0; i < members; i++)
    TN_TRY(equip(&job, tn_member_scratch(team, (int)i, scratch), &job.workers[i]));
  tn_parallel_members(team, job.tasks, attend_blocks, &job);
  return NULL;
}
