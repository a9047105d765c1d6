// What the parts of the Winograd driver share.
#ifndef TN_KERNELS_WINOGRAD_JOB_H
#define TN_KERNELS_WINOGRAD_JOB_H

#include <stdalign.h>

#include "kernels/winograd.h"
#include "kernels/winograd_transforms.h"

enum {
  MAX_BLOCK_TILES = 128,
  // A tile's inputs go through both passes in stretches of channels that stay in L1.
  STRETCH = 64,

  MAX_TILE_POINTS = TN_MAX_POINTS * TN_MAX_POINTS,
};

// What a thread keeps from one task to the next.
typedef struct workshop {
  alignas(TN_CACHE_LINE) size_t block;  // Whose inputs these are.
  float *inputs;                        // [point][tile][depth]
  float *filters;                       // [point across][depth in the chunk][column]
  float *products;                      // [tile][point][column]
  tn_row_balance *balances;             // [chunk][point][tile]
  float *energies, *corrections;
  float *between_passes;
  const float *halfway[MAX_TILE_POINTS];  // Where the inputs' first pass leaves each point.
} workshop;

typedef struct winograd_job {
  const tn_winograd *convolution;
  void *const *streams;
  const tn_winograd_transforms *down, *across;
  size_t points, depth, chunk;
  size_t filter_depth, matrix_size;  // Of the packed filters.
  bool pairs;
  size_t tiles, blocks, panels, parts;  // Of one group. A task is a part of a block's panels.
  ptrdiff_t ahead;
  size_t input_point_stride, filter_point_stride;
  ptrdiff_t tile_offsets[MAX_BLOCK_TILES];
  workshop *workshops;
} winograd_job;

// Where a tile's first output is, and how many of its outputs exist.
typedef struct tile {
  int64_t plane, y, x;  // Planes are counted through the whole batch.
  size_t height, width;
} tile;

typedef struct tile_block {
  float *streams[TN_MAX_STREAMS];  // At the group's first channel.
  tn_balance balance;
  bool pairs;
  size_t count;
  tile tiles[MAX_BLOCK_TILES];
} tile_block;

// Some columns of the packed filters: [tap][channel][width].
typedef struct panel {
  size_t first, columns, width, size;
  const float *weights, *scales;
} panel;

// The stages of a task, in order. Balancing is for paired products alone.
void tn_transform_inputs(const winograd_job *job, const tile_block *block, workshop *shop);
void tn_balance_inputs(const winograd_job *job, const tile_block *block, workshop *shop);
void tn_multiply_points(const winograd_job *job, const tile_block *block, const panel *p,
                        workshop *shop);
void tn_transform_outputs(const winograd_job *job, const tile_block *block, const panel *p,
                          workshop *shop);
void tn_apply_chain_to_tiles(const tn_winograd *c, const tile_block *block, size_t first,
                             size_t columns);

#endif
