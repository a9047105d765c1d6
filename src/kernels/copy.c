#include "kernels/copy.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/image.h"
#include "kernels/transpose.h"

enum {
  BLOCK_ELEMENTS = 4096,
  // A transposing block reads this many cache lines at once, few enough to stay in L1 even when
  // the stride maps them to few sets.
  TRANSPOSE_COLUMNS = 16,
  SHORT_ROW = 8,
  // Up to this many bytes, a call of memcpy costs more than the copying.
  SHORT_RUN = 128,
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
  copy->kernels = NULL;
  tn_nest_init(&copy->nest, (const tn_view[]){*target, *source}, 2);
  bool transposes = prepare_transpose(&copy->nest);
  // With few rows, the source's lines are used up at once and need not stay anywhere.
  bool is_tall = transposes && copy->nest.dims[copy->nest.rank - 2] > SHORT_ROW;
  size_t width = copy->nest.dims[copy->nest.rank - 1];
  size_t columns = width < 2 * TRANSPOSE_COLUMNS ? width : TRANSPOSE_COLUMNS;
  tn_nest_cut(&copy->nest, is_tall ? columns : BLOCK_ELEMENTS / (transposes ? SHORT_ROW : 1),
              BLOCK_ELEMENTS);
}

#define INLINE static inline __attribute__((always_inline))

// `bytes` is at least `piece`. The last piece overlaps the one before.
INLINE void copy_pieces(char *target, const char *source, size_t bytes, size_t piece) {
  for (size_t at = 0; at + piece < bytes; at += piece) {
    memcpy(target + at, source + at, piece);
    // Keeps the compiler from turning the loop back into a call.
    __asm__("" : "+r"(at));
  }
  memcpy(target + bytes - piece, source + bytes - piece, piece);
}

INLINE void copy_run(char *target, const char *source, size_t bytes) {
  if (bytes > SHORT_RUN || bytes < 4)
    memcpy(target, source, bytes);
  else if (bytes >= 16)
    copy_pieces(target, source, bytes, 16);
  else if (bytes >= 8)
    copy_pieces(target, source, bytes, 8);
  else
    copy_pieces(target, source, bytes, 4);
}

// Inlined for each size, so that an element is one move.
INLINE void copy_elements(ptrdiff_t size, ptrdiff_t rows, ptrdiff_t columns, char *target,
                          tn_steps to, const char *source, tn_steps from) {
  if (to.across == 1 && from.across == 1 && columns > 1 && columns * size >= 4) {
    for (ptrdiff_t row = 0; row < rows; row++)
      copy_run(target + row * to.down * size, source + row * from.down * size,
               (size_t)(columns * size));
    return;
  }
  if (columns < SHORT_ROW && rows > columns) {
    ptrdiff_t longer = rows;
    rows = columns;
    columns = longer;
    to = (tn_steps){to.across, to.down};
    from = (tn_steps){from.across, from.down};
  }
  for (ptrdiff_t row = 0; row < rows; row++) {
    char *first = target + row * to.down * size;
    const char *given = source + row * from.down * size;
    if (to.across == 1 && !from.across && size <= (ptrdiff_t)sizeof(uint64_t)) {
      // From a local, which the stores cannot change, so that the loop is vectorized.
      uint64_t element = 0;
      memcpy(&element, given, (size_t)size);
      for (ptrdiff_t i = 0; i < columns; i++) memcpy(first + i * size, &element, (size_t)size);
      continue;
    }
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < columns; i++)
      memcpy(first + i * to.across * size, given + i * from.across * size, (size_t)size);
  }
}

void tn_copy_matrix(size_t element_size, size_t rows, size_t columns, void *target, tn_steps to,
                    const void *source, tn_steps from) {
  bool transposes = to.across == 1 && from.down == 1 && (from.across || columns < SHORT_ROW);
  if (element_size == 4 && transposes &&
      tn_transpose(rows, columns, target, to.down, source, from.across))
    return;
  if (element_size == 1 && transposes &&
      tn_transpose_bytes(rows, columns, target, to.down, source, from.across))
    return;
  ptrdiff_t height = (ptrdiff_t)rows;
  ptrdiff_t width = (ptrdiff_t)columns;
  switch (element_size) {
    case 1: copy_elements(1, height, width, target, to, source, from); break;
    case 2: copy_elements(2, height, width, target, to, source, from); break;
    case 4: copy_elements(4, height, width, target, to, source, from); break;
    case 8: copy_elements(8, height, width, target, to, source, from); break;
    default: copy_elements((ptrdiff_t)element_size, height, width, target, to, source, from);
  }
}

typedef struct copy_job {
  const tn_copy *copy;
  char *target;
  const char *source;
} copy_job;

// As in a channel shuffle.
static bool interleaves(const tn_copy *copy) {
  size_t width = copy->nest.dims[copy->nest.rank - 1];
  tn_steps to = tn_nest_steps(&copy->nest, 0);
  return copy->kernels && copy->element_size == sizeof(float) &&
         (width == 2 || width == 4 || width == TN_MAX_INTERLEAVED) && to.across == 1 &&
         to.down == (ptrdiff_t)width && tn_nest_steps(&copy->nest, 1).down == 1;
}

static void copy_block(const void *argument, const tn_block *block) {
  const copy_job *job = argument;
  const tn_nest *nest = &job->copy->nest;
  ptrdiff_t size = (ptrdiff_t)job->copy->element_size;
  tn_copy_matrix((size_t)size, block->rows, block->columns, job->target + block->offsets[0] * size,
                 tn_nest_steps(nest, 0), job->source + block->offsets[1] * size,
                 tn_nest_steps(nest, 1));
}

static void interleave_block(const void *argument, const tn_block *block) {
  const copy_job *job = argument;
  const tn_kernels *kernels = job->copy->kernels;
  if (block->rows < kernels->gemm.lanes)
    copy_block(job, block);
  else
    kernels->image->interleave(
        block->columns, block->rows, (const float *)job->source + block->offsets[1],
        tn_nest_steps(&job->copy->nest, 1).across, (float *)job->target + block->offsets[0]);
}

void tn_copy_run(const tn_copy *copy, tn_team team, void *target, const void *source) {
  double cycles = tn_nest_column_strides(&copy->nest)[1] == 1 ? 0.25 : 0.5;
  tn_nest_run(&copy->nest, team, cycles, interleaves(copy) ? interleave_block : copy_block,
              &(copy_job){copy, target, source});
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
