#include "kernels/copy.h"

#include <stdlib.h>
#include <string.h>

enum {
  BLOCK_ELEMENTS = 4096,
  // A transposing block reads this many cache lines at once, few enough to stay in L1 even when
  // the stride maps them to few sets.
  TRANSPOSE_COLUMNS = 16,
  SHORT_ROW = 8,
};

// Makes the loop along which the source is densest the blocks' rows.
static bool prepare_transpose(tn_nest *nest) {
  int rows = nest->rank - 2;
  int densest = nest->rank - 1;
  for (int i = 0; i <= rows; i++) {
    ptrdiff_t stride = labs(nest->strides[i][1]);
    if (nest->dims[i] > 1 && stride && stride < labs(nest->strides[densest][1])) densest = i;
  }
  if (densest > rows) return false;
  tn_nest before = *nest;
  for (int i = densest; i <= rows; i++) {
    int from = i < rows ? i + 1 : densest;
    nest->dims[i] = before.dims[from];
    memcpy(nest->strides[i], before.strides[from], sizeof nest->strides[i]);
  }
  return true;
}

void tn_copy_init(tn_copy *copy, size_t element_size, const tn_view *target,
                  const tn_view *source) {
  copy->element_size = element_size;
  tn_nest_init(&copy->nest, (const tn_view[]){*target, *source}, 2);
  bool transposes = prepare_transpose(&copy->nest);
  tn_nest_cut(&copy->nest, transposes ? TRANSPOSE_COLUMNS : BLOCK_ELEMENTS, BLOCK_ELEMENTS);
}

typedef struct copy_job {
  const tn_copy *copy;
  char *target;
  const char *source;
} copy_job;

// Inlined for each size, so that an element is one move.
static inline __attribute__((always_inline)) void copy_elements(const copy_job *job,
                                                                const tn_block *block,
                                                                ptrdiff_t size) {
  const ptrdiff_t *outer = tn_nest_row_strides(&job->copy->nest);
  const ptrdiff_t *inner = tn_nest_column_strides(&job->copy->nest);
  ptrdiff_t outer_count = (ptrdiff_t)block->rows;
  ptrdiff_t inner_count = (ptrdiff_t)block->columns;
  if (inner_count < SHORT_ROW && outer_count > inner_count) {
    outer = inner;
    inner = tn_nest_row_strides(&job->copy->nest);
    outer_count = inner_count;
    inner_count = (ptrdiff_t)block->rows;
  }
  ptrdiff_t target_step = inner[0] * size;
  ptrdiff_t source_step = inner[1] * size;
  for (ptrdiff_t i = 0; i < outer_count; i++) {
    char *target = job->target + (block->offsets[0] + i * outer[0]) * size;
    const char *source = job->source + (block->offsets[1] + i * outer[1]) * size;
    if (target_step == size && source_step == size) {
      memcpy(target, source, (size_t)(inner_count * size));
      continue;
    }
    if (target_step == size && !source_step && size <= (ptrdiff_t)sizeof(uint64_t)) {
      // From a local, which the stores cannot change, so that the loop is vectorized.
      uint64_t element = 0;
      memcpy(&element, source, (size_t)size);
      for (ptrdiff_t j = 0; j < inner_count; j++) memcpy(target + j * size, &element, (size_t)size);
      continue;
    }
#pragma GCC unroll 4
    for (ptrdiff_t j = 0; j < inner_count; j++)
      memcpy(target + j * target_step, source + j * source_step, (size_t)size);
  }
}

static void copy_block(const void *argument, const tn_block *block) {
  const copy_job *job = argument;
  switch (job->copy->element_size) {
    case 1: copy_elements(job, block, 1); break;
    case 2: copy_elements(job, block, 2); break;
    case 4: copy_elements(job, block, 4); break;
    case 8: copy_elements(job, block, 8); break;
    default: copy_elements(job, block, (ptrdiff_t)job->copy->element_size);
  }
}

void tn_copy_run(const tn_copy *copy, tn_team team, void *target, const void *source) {
  double cycles = tn_nest_column_strides(&copy->nest)[1] == 1 ? 0.25 : 1;
  tn_nest_run(&copy->nest, team, cycles, copy_block, &(copy_job){copy, target, source});
}

void tn_copy_view(tn_team team, size_t element_size, void *target, const tn_view *target_view,
                  const void *source, const tn_view *source_view) {
  if (!tn_view_count(target_view)) return;
  tn_copy copy;
  tn_copy_init(&copy, element_size, target_view, source_view);
  ptrdiff_t size = (ptrdiff_t)element_size;
  tn_copy_run(&copy, team, (char *)target + target_view->offset * size,
              (const char *)source + source_view->offset * size);
}
