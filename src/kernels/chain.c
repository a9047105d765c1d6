#include "kernels/chain.h"

#include <math.h>
#include <string.h>

#include "kernels/copy.h"

// A block and an operand of its size stay in a 32 KB L1 cache from link to link.
enum { BLOCK_ELEMENTS = 2048 };
// Rows up to NARROW_ROW long would leave most lanes idle, so they are laid end to end in tiles.
enum { NARROW_ROW = 8, TILE_ELEMENTS = 1024 };

double tn_chain_cycles(const tn_kernels *kernels, const tn_chain *chain) {
  double cycles = 0;
  for (size_t i = 0; i < chain->count; i++) {
    tn_link_kind kind = chain->links[i].kind;
    cycles += (kind >= TN_LINK_SIGMOID && kind <= TN_LINK_SQRT) || kind == TN_LINK_POW ? 8 : 2;
  }
  return cycles / (double)kernels->gemm.lanes;
}

static tn_plane operand_of(const tn_link *link, const tn_plane *planes) {
  return link->stream ? planes[link->stream] : (tn_plane){&link->alpha, 0, true};
}

// Describes as many links from `link` on as fit one affine pass, and returns the next.
static const tn_link *gather_affine(const tn_link *link, const tn_link *end, const tn_plane *planes,
                                    tn_affine *affine) {
  // Adding -0 changes nothing, not even a zero's sign.
  static const float nothing = -0.0F;
  *affine = (tn_affine){.low = -INFINITY, .high = INFINITY};
  if (link->kind == TN_LINK_ADD || link->kind == TN_LINK_SUB) {
    affine->sign = link->kind == TN_LINK_ADD ? 1 : -1;
    affine->before = operand_of(link++, planes);
  }
  if (link < end && link->kind == TN_LINK_MUL) {
    affine->scale = operand_of(link++, planes);
    affine->after = (tn_plane){&nothing, 0, true};
    if (link < end && link->kind == TN_LINK_ADD) affine->after = operand_of(link++, planes);
  }
  if (link < end && link->kind == TN_LINK_CLAMP) {
    affine->low = link->alpha;
    affine->high = link++->beta;
  }
  return link;
}

void tn_chain_apply(const tn_kernels *kernels, const tn_chain *chain, size_t rows, size_t columns,
                    const tn_plane *planes, float *out, ptrdiff_t out_stride) {
  tn_plane result = {out, out_stride, false};
  tn_plane x = planes[0];
  if (x.repeats) {
    kernels->apply_link(&(tn_link){TN_LINK_TAKE}, rows, columns, result, x, out, out_stride);
    x = result;
  }
  const tn_link *end = chain->links + chain->count;
  for (const tn_link *link = chain->links; link < end; x = result) {
    tn_affine affine;
    const tn_link *next = link + 1 < end ? gather_affine(link, end, planes, &affine) : link;
    if (next > link + 1) {
      kernels->apply_affine(&affine, rows, columns, x, out, out_stride);
      link = next;
    } else {
      kernels->apply_link(link, rows, columns, x, operand_of(link, planes), out, out_stride);
      link++;
    }
  }
}

void tn_map_init(tn_map_job *job, const tn_view *views, int count) {
  tn_nest_init(&job->nest, views, count);
  size_t rows = job->nest.dims[job->nest.rank - 2];
  size_t columns = job->nest.dims[job->nest.rank - 1];
  job->is_narrow = columns <= NARROW_ROW && columns % job->kernels->gemm.lanes && rows > NARROW_ROW;
  tn_nest_cut(&job->nest, BLOCK_ELEMENTS, job->is_narrow ? TILE_ELEMENTS : BLOCK_ELEMENTS);
}

typedef struct map_call {
  const tn_map_job *job;
  void *const *streams;
} map_call;

static void map_block(const void *argument, const tn_block *block) {
  const map_call *call = argument;
  const tn_nest *nest = &call->job->nest;
  tn_plane planes[TN_MAX_STREAMS] = {0};
  for (int s = 1; s < nest->streams; s++)
    planes[s] = (tn_plane){(const float *)call->streams[s] + block->offsets[s],
                           tn_nest_row_strides(nest)[s], !tn_nest_column_strides(nest)[s]};
  planes[0] = planes[1];
  tn_chain_apply(call->job->kernels, &call->job->chain, block->rows, block->columns, planes,
                 (float *)call->streams[0] + block->offsets[0], tn_nest_row_strides(nest)[0]);
}

// The block as one row, in `tile` unless it lies so already.
static tn_plane flatten(const tn_block *block, const float *first, tn_steps steps, float *tile) {
  tn_steps gapless = {(ptrdiff_t)block->columns, 1};
  if (steps.down == steps.across * gapless.down) return (tn_plane){first, 0, !steps.across};
  size_t rows = steps.down ? block->rows : 1;
  tn_copy_matrix(sizeof(float), rows, block->columns, tile, gapless, first, steps);
  for (; rows < block->rows; rows *= 2)
    memcpy(tile + rows * block->columns, tile,
           TN_MIN(rows, block->rows - rows) * block->columns * sizeof(float));
  return (tn_plane){tile};
}

static void map_narrow_block(const void *argument, const tn_block *block) {
  const map_call *call = argument;
  const tn_nest *nest = &call->job->nest;
  _Alignas(TN_CACHE_LINE) float tiles[TN_MAX_STREAMS][TILE_ELEMENTS];
  tn_plane planes[TN_MAX_STREAMS] = {0};
  for (int s = 1; s < nest->streams; s++)
    planes[s] = flatten(block, (const float *)call->streams[s] + block->offsets[s],
                        tn_nest_steps(nest, s), tiles[s]);
  planes[0] = planes[1];
  float *out = (float *)call->streams[0] + block->offsets[0];
  tn_steps steps = tn_nest_steps(nest, 0);
  tn_steps gapless = {(ptrdiff_t)block->columns, 1};
  bool has_gaps = steps.down != gapless.down;
  tn_chain_apply(call->job->kernels, &call->job->chain, 1, block->rows * block->columns, planes,
                 has_gaps ? tiles[0] : out, 0);
  if (has_gaps)
    tn_copy_matrix(sizeof(float), block->rows, block->columns, out, steps, tiles[0], gapless);
}

void tn_map_run(const tn_map_job *job, tn_team team, void *const *streams) {
  tn_nest_run(&job->nest, team, tn_chain_cycles(job->kernels, &job->chain),
              job->is_narrow ? map_narrow_block : map_block, &(map_call){job, streams});
}

tn_epilogue tn_epilogue_empty(int streams) {
  return (tn_epilogue){.low = -INFINITY, .high = INFINITY, .streams = streams};
}

void tn_epilogue_add(tn_epilogue *epilogue, tn_link link, bool takes_residual) {
  bool in_registers =
      !epilogue->chain.count && epilogue->low == -INFINITY && epilogue->high == INFINITY;
  if (in_registers && link.kind == TN_LINK_CLAMP) {
    epilogue->low = link.alpha;
    epilogue->high = link.beta;
  } else if (in_registers && takes_residual && !epilogue->residual_stream &&
             link.kind == TN_LINK_ADD && link.stream && !epilogue->repeats[link.stream]) {
    epilogue->residual_stream = link.stream;
  } else {
    epilogue->chain.links[epilogue->chain.count++] = link;
  }
}

static float *locate(const tn_epilogue *epilogue, float *const *streams, int stream, size_t row,
                     size_t column) {
  return streams[stream] + (ptrdiff_t)row * epilogue->strides[stream] +
         (epilogue->repeats[stream] ? 0 : column);
}

tn_finish tn_epilogue_finish(const tn_epilogue *epilogue, float *const *streams, size_t row,
                             size_t column) {
  int residual = epilogue->residual_stream;
  return (tn_finish){epilogue->bias_stream ? streams[epilogue->bias_stream] + column : NULL,
                     residual ? locate(epilogue, streams, residual, row, column) : NULL,
                     epilogue->strides[residual], epilogue->low, epilogue->high};
}

void tn_epilogue_apply_chain(const tn_kernels *kernels, const tn_epilogue *epilogue,
                             float *const *streams, size_t row, size_t column, size_t rows,
                             size_t columns) {
  const tn_chain *chain = &epilogue->chain;
  if (!chain->count) return;
  size_t step = TN_MAX(BLOCK_ELEMENTS / columns, 1);
  for (size_t end = row + rows; row < end; row += step) {
    tn_plane planes[TN_MAX_STREAMS];
    float *result = locate(epilogue, streams, 0, row, column);
    planes[0] = (tn_plane){result, epilogue->strides[0], false};
    for (size_t i = 0; i < chain->count; i++) {
      int s = chain->links[i].stream;
      if (s)
        planes[s] = (tn_plane){locate(epilogue, streams, s, row, column), epilogue->strides[s],
                               epilogue->repeats[s]};
    }
    tn_chain_apply(kernels, chain, TN_MIN(step, end - row), columns, planes, result,
                   epilogue->strides[0]);
  }
}
