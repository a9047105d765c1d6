#include "kernels/nest.h"

#include <string.h>

#include "base/checked.h"

static bool continues(const tn_nest *nest, const tn_view *views, int axis) {
  for (int s = 0; nest->rank && s < nest->streams; s++)
    if (nest->strides[nest->rank - 1][s] != views[s].strides[axis] * views[0].dims[axis])
      return false;
  return nest->rank > 0;
}

void tn_nest_init(tn_nest *nest, const tn_view *views, int count) {
  nest->rank = 0;
  nest->streams = count;
  tn_axis_order order = tn_view_order(&views[0]);
  for (int i = 0; i < views[0].rank; i++) {
    int axis = order.axes[i];
    if (views[0].dims[axis] == 1) continue;
    if (!continues(nest, views, axis)) nest->dims[nest->rank++] = 1;
    nest->dims[nest->rank - 1] *= (size_t)views[0].dims[axis];
    for (int s = 0; s < count; s++) nest->strides[nest->rank - 1][s] = views[s].strides[axis];
  }
  for (; nest->rank < 2; nest->rank++) {
    nest->dims[1] = nest->rank ? nest->dims[0] : 1;
    for (int s = 0; s < count; s++) nest->strides[1][s] = nest->rank ? nest->strides[0][s] : 1;
    nest->dims[0] = 1;
    memcpy(nest->strides[0], nest->strides[1], sizeof nest->strides[0]);
  }
}

void tn_nest_cut(tn_nest *nest, size_t max_columns, size_t max_elements) {
  size_t rows = nest->dims[nest->rank - 2];
  size_t columns = nest->dims[nest->rank - 1];
  nest->block_columns = TN_MAX(TN_MIN(columns, max_columns), 1);
  nest->block_rows = TN_MAX(TN_MIN(rows, max_elements / nest->block_columns), 1);
  nest->block_count =
      tn_divide_up(rows, nest->block_rows) * tn_divide_up(columns, nest->block_columns);
  for (int i = 0; i < nest->rank - 2; i++) nest->block_count *= nest->dims[i];
}

tn_block tn_nest_block(const tn_nest *nest, size_t index) {
  tn_block block = {0};
  for (int i = nest->rank; i--;) {
    bool is_column = i == nest->rank - 1;
    bool is_row = i == nest->rank - 2;
    size_t step = is_column ? nest->block_columns : is_row ? nest->block_rows : 1;
    size_t start = 0;
    if (index && step < nest->dims[i]) {
      size_t steps = tn_divide_up(nest->dims[i], step);
      start = index % steps * step;
      index /= steps;
      for (int s = 0; s < nest->streams; s++)
        block.offsets[s] += (ptrdiff_t)start * nest->strides[i][s];
    }
    if (is_column) block.columns = TN_MIN(step, nest->dims[i] - start);
    if (is_row) block.rows = TN_MIN(step, nest->dims[i] - start);
  }
  return block;
}

typedef struct nest_job {
  const tn_nest *nest;
  void (*run)(const void *job, const tn_block *block);
  const void *job;
} nest_job;

static void run_blocks(const void *argument, size_t begin, size_t end) {
  const nest_job *job = argument;
  const tn_nest *nest = job->nest;
  // Where a block is a whole matrix it may be tiny, so the next is found without dividing.
  int outer = nest->rank - 3;
  bool is_whole = outer >= 0 && nest->block_rows == nest->dims[outer + 1] &&
                  nest->block_columns == nest->dims[outer + 2];
  for (size_t index = begin; index < end;) {
    tn_block block = tn_nest_block(nest, index);
    size_t stop = is_whole ? TN_MIN(end, tn_round_up(index + 1, nest->dims[outer])) : index + 1;
    job->run(job->job, &block);
    while (++index < stop) {
      for (int s = 0; s < nest->streams; s++) block.offsets[s] += nest->strides[outer][s];
      job->run(job->job, &block);
    }
  }
}

void tn_nest_run(const tn_nest *nest, tn_team team, double element_cycles,
                 void (*run)(const void *job, const tn_block *block), const void *job) {
  double block_cycles = (double)(nest->block_rows * nest->block_columns) *
                        TN_MAX(element_cycles, TN_MOVED_ELEMENT_CYCLES);
  tn_parallel_ranges(team, nest->block_count, block_cycles, run_blocks,
                     &(nest_job){nest, run, job});
}
