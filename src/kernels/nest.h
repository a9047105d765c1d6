// A loop nest over several views of one shape, cut into two-dimensional blocks.
#ifndef TN_KERNELS_NEST_H
#define TN_KERNELS_NEST_H

#include "base/pool.h"
#include "tensor/view.h"

enum { TN_MAX_STREAMS = 8 };

// Loops run in the memory order of stream 0, merged where every stream allows it. The last two
// loops are a block's rows and columns.
typedef struct tn_nest {
  int rank, streams;
  size_t dims[TN_MAX_RANK];
  ptrdiff_t strides[TN_MAX_RANK][TN_MAX_STREAMS];
  size_t block_rows, block_columns, block_count;
} tn_nest;

typedef struct tn_block {
  size_t rows, columns;
  ptrdiff_t offsets[TN_MAX_STREAMS];  // From each view's first element.
} tn_block;

void tn_nest_init(tn_nest *nest, const tn_view *views, int count);
// Cuts the nest into blocks of at most `max_columns` columns and about `max_elements` elements.
void tn_nest_cut(tn_nest *nest, size_t max_columns, size_t max_elements);
tn_block tn_nest_block(const tn_nest *nest, size_t index);

static inline const ptrdiff_t *tn_nest_row_strides(const tn_nest *nest) {
  return nest->strides[nest->rank - 2];
}

static inline const ptrdiff_t *tn_nest_column_strides(const tn_nest *nest) {
  return nest->strides[nest->rank - 1];
}

// The strides from one row of a block to the next, and from one column to the next.
typedef struct tn_steps {
  ptrdiff_t down, across;
} tn_steps;

static inline tn_steps tn_nest_steps(const tn_nest *nest, int stream) {
  return (tn_steps){tn_nest_row_strides(nest)[stream], tn_nest_column_strides(nest)[stream]};
}

// Calls `run` on every block, in parallel if blocks of `element_cycles` an element repay it.
void tn_nest_run(const tn_nest *nest, tn_team team, double element_cycles,
                 void (*run)(const void *job, const tn_block *block), const void *job);

#endif
