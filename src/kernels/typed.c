// An operand that repeats or has gaps is staged: laid out gaplessly, a block at a time. So each
// loop exists in one form, and short rows cost no call each.
#include "kernels/typed.h"

#include <stdalign.h>
#include <string.h>

#include "base/checked.h"

enum {
  STAGE_BYTES = 8 << 10,
  UNSTAGED_ELEMENTS = 1 << 14,
  // From here on a row repays a call of its own.
  LONG_ROW = 128,
};

static unsigned find_staged(const tn_nest *nest) {
  unsigned staged = 0;
  for (int s = 1; s < nest->streams; s++) {
    bool joins_rows =
        nest->block_rows == 1 || tn_nest_row_strides(nest)[s] == (ptrdiff_t)nest->block_columns;
    staged |= (unsigned)(tn_nest_column_strides(nest)[s] != 1 || !joins_rows) << s;
  }
  return staged;
}

void tn_typed_init(tn_typed_job *job, const tn_view *views, int count) {
  tn_nest *nest = &job->nest;
  tn_nest_init(nest, views, count);
  tn_nest_cut(nest, UNSTAGED_ELEMENTS, UNSTAGED_ELEMENTS);
  job->staged = find_staged(nest) & ~job->singles;
  if (!job->staged) return;
  size_t widest = 1;
  bool has_gaps = false;
  for (int s = 1; s < count; s++) {
    widest = TN_MAX(widest, job->sizes[s]);
    has_gaps |= job->staged >> s & 1 && tn_nest_row_strides(nest)[s] &&
                tn_nest_column_strides(nest)[s] == 1;
  }
  bool reads_rows_in_place = has_gaps && nest->dims[nest->rank - 1] >= LONG_ROW;
  tn_nest_cut(nest, STAGE_BYTES / widest, reads_rows_in_place ? 1 : STAGE_BYTES / widest);
  job->staged = find_staged(nest) & ~job->singles;
}

typedef struct stage {
  // What it holds, so that an operand that repeats from block to block is laid out once.
  const char *source;
  size_t rows, columns;
  alignas(TN_CACHE_LINE) char bytes[STAGE_BYTES];
} stage;

// Inlined for each size, so that an element is one move.
static inline __attribute__((always_inline)) void lay_out(stage *s, ptrdiff_t down,
                                                          ptrdiff_t across, ptrdiff_t size) {
  ptrdiff_t columns = (ptrdiff_t)s->columns;
  char *target = s->bytes;
  for (ptrdiff_t row = 0, rows = (ptrdiff_t)s->rows; row < rows; row++, target += columns * size) {
    const char *source = s->source + row * down * size;
    if (across == 1) {
      memcpy(target, source, (size_t)(columns * size));
    } else if (across) {
      for (ptrdiff_t i = 0; i < columns; i++)
        memcpy(target + i * size, source + i * across * size, (size_t)size);
    } else {
      uint64_t element = 0;
      memcpy(&element, source, (size_t)size);
      for (ptrdiff_t i = 0; i < columns; i++) memcpy(target + i * size, &element, (size_t)size);
    }
  }
}

static void fill_stage(stage *s, const tn_typed_job *job, int stream, const tn_block *block,
                       const char *source) {
  if (s->source == source && s->rows >= block->rows &&
      (s->columns == block->columns || (block->rows == 1 && s->columns > block->columns)))
    return;
  s->source = source;
  s->rows = block->rows;
  s->columns = block->columns;
  ptrdiff_t down = tn_nest_row_strides(&job->nest)[stream];
  ptrdiff_t across = tn_nest_column_strides(&job->nest)[stream];
  switch (job->sizes[stream]) {
    case 1: lay_out(s, down, across, 1); break;
    case 2: lay_out(s, down, across, 2); break;
    case 4: lay_out(s, down, across, 4); break;
    default: lay_out(s, down, across, 8);
  }
}

typedef struct typed_call {
  const tn_typed_job *job;
  void *const *streams;
} typed_call;

static void run_blocks(const void *argument, size_t begin, size_t end) {
  const typed_call *call = argument;
  const tn_typed_job *job = call->job;
  stage stages[TN_MAX_TYPED_INPUTS];
  for (size_t i = 0; i < TN_MAX_TYPED_INPUTS; i++) stages[i].source = NULL;
  for (size_t index = begin; index < end; index++) {
    tn_block block = tn_nest_block(&job->nest, index);
    const void *inputs[TN_MAX_TYPED_INPUTS] = {0};
    for (int s = 1; s < job->nest.streams; s++) {
      inputs[s - 1] = (const char *)call->streams[s] + block.offsets[s] * (ptrdiff_t)job->sizes[s];
      if (!(job->staged >> s & 1)) continue;
      fill_stage(&stages[s - 1], job, s, &block, inputs[s - 1]);
      inputs[s - 1] = stages[s - 1].bytes;
    }
    job->loop(block.rows * block.columns,
              (char *)call->streams[0] + block.offsets[0] * (ptrdiff_t)job->sizes[0], inputs);
  }
}

void tn_typed_run(const tn_typed_job *job, tn_team team, void *const *streams) {
  const tn_nest *nest = &job->nest;
  if (nest->block_count == 1 && !job->staged) {
    job->loop(nest->block_rows * nest->block_columns, streams[0], (const void *const *)streams + 1);
    return;
  }
  tn_parallel_ranges(team, nest->block_count,
                     (double)(nest->block_rows * nest->block_columns) * job->element_cycles,
                     run_blocks, &(typed_call){job, streams});
}
