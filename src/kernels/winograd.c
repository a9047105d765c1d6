// The Winograd driver. A thread transforms a block of tiles, then takes the filters a panel at a
// time: it transforms them, multiplies at every point, and turns the products into outputs.
#include "kernels/winograd.h"

#include <string.h>

#include "kernels/winograd_job.h"

enum {
  // Each block transforms the filters anew, which costs more than outgrowing L2 does.
  BLOCK_BYTES = 256 << 10,
  MIN_BLOCK_TILES = 84,
  // The transformed filters of one point. Smaller chunks would stay in L1, but gain less by that
  // than their shorter sums lose.
  CHUNK_BYTES = 64 << 10,
  // An input above this is not all in L2, so each tile fetches for the next.
  CACHED_INPUT_BYTES = 512 << 10,
};

static size_t place_tile(const tn_winograd_axis *axis, size_t index, int64_t *first) {
  size_t grids = axis->points > 1 ? (size_t)axis->window.dilation : 1;
  *first = (int64_t)(index % grids + index / grids * grids * axis->outputs);
  size_t left = (size_t)TN_MAX(axis->window.output - *first, 0);
  return TN_MIN(tn_divide_up(left, grids), axis->outputs);
}

static void list_tiles(const winograd_job *job, size_t index, tile_block *block) {
  const tn_winograd *c = job->convolution;
  size_t group = index / job->blocks;
  memset(block->streams, 0, sizeof block->streams);
  for (int s = 0; s < c->epilogue.streams; s++) {
    size_t step = s == TN_GEMM_A           ? c->channels
                  : s == TN_GEMM_B         ? job->matrix_size
                  : c->epilogue.repeats[s] ? 0
                                           : c->filters;
    block->streams[s] = (float *)job->streams[s] + group * step;
  }
  block->balance = c->kernel->balance ? tn_locate_balance(c->kernel, job->filter_depth, c->filters,
                                                          block->streams[TN_GEMM_B])
                                      : (tn_balance){0};
  block->pairs = job->pairs && block->balance.suitability && *block->balance.suitability > 0;
  size_t first = tn_share_begin(job->tiles, job->blocks, index % job->blocks);
  block->count = tn_share_begin(job->tiles, job->blocks, index % job->blocks + 1) - first;
  for (size_t i = 0; i < block->count; i++) {
    tile *t = &block->tiles[i];
    size_t row = (first + i) / c->across.tiles;
    t->plane = (int64_t)(row / c->down.tiles);
    t->height = place_tile(&c->down, row % c->down.tiles, &t->y);
    t->width = place_tile(&c->across, (first + i) % c->across.tiles, &t->x);
  }
}

static void run_task(const void *argument, size_t task, int member) {
  const winograd_job *job = argument;
  const tn_winograd *c = job->convolution;
  const tn_gemm_kernel *kernel = c->kernel;
  workshop *shop = &job->workshops[member];
  tile_block block;
  list_tiles(job, task / job->parts, &block);
  if (shop->block != task / job->parts) {
    tn_transform_inputs(job, &block, shop);
    if (block.pairs) tn_balance_inputs(job, &block, shop);
  }
  shop->block = task / job->parts;
  size_t begin = tn_share_begin(job->panels, job->parts, task % job->parts);
  size_t end = tn_share_begin(job->panels, job->parts, task % job->parts + 1);

  for (size_t i = begin; i < end; i++) {
    panel p = {tn_panel_column(kernel, c->filters, i)};
    p.columns = tn_panel_column(kernel, c->filters, i + 1) - p.first;
    p.width = tn_round_up(p.columns, kernel->lanes);
    p.size = job->filter_depth * p.width;
    p.weights = block.streams[TN_GEMM_B] + p.first * job->filter_depth;
    p.scales = kernel->balance ? block.balance.scales + p.first : NULL;
    tn_multiply_points(job, &block, &p, shop);
    tn_transform_outputs(job, &block, &p, shop);
  }
  size_t first = tn_panel_column(kernel, c->filters, begin);
  if (c->epilogue.chain.count)
    tn_apply_chain_to_tiles(c, &block, first, tn_panel_column(kernel, c->filters, end) - first);
}

static void cut_tasks(winograd_job *job, int threads) {
  const tn_winograd *c = job->convolution;
  size_t tile_bytes = job->points * job->depth * sizeof(float);
  size_t most =
      (size_t)tn_clamp((int64_t)(BLOCK_BYTES / tile_bytes), MIN_BLOCK_TILES, MAX_BLOCK_TILES);
  job->blocks = tn_divide_up(job->tiles, most);
  size_t tasks = tn_task_count(threads, SIZE_MAX, tn_winograd_cycles(c) * (double)c->batch);
  size_t sharers = TN_MIN((size_t)threads, tasks);
  // Threads that share a block each transform its inputs, and those that do not each transform
  // the filters. The first is cheaper where there are few tiles for many filters.
  size_t even = tn_round_up(job->blocks * c->groups, sharers) / c->groups;
  if (job->tiles / even * 8 >= TN_MIN(c->filters, most * 4) || job->panels < sharers)
    job->blocks = TN_MIN(even, job->tiles);
  job->parts = TN_MIN(tn_divide_up(tasks, job->blocks * c->groups), job->panels);
}

static tn_status equip(winograd_job *job, tn_team team, tn_arena *own) {
  const tn_winograd *c = job->convolution;
  const tn_gemm_kernel *kernel = c->kernel;
  size_t tiles = tn_divide_up(job->tiles, job->blocks);
  size_t width = tn_round_up(TN_MIN(c->filters, kernel->max_columns), kernel->lanes);
  size_t chunks = tn_divide_up(job->depth, CHUNK_BYTES / sizeof(float) / kernel->columns);
  job->chunk = TN_MIN(tn_round_up(tn_divide_up(job->depth, chunks), kernel->lanes), job->depth);
  job->input_point_stride = tn_odd_lines(tiles * job->depth + kernel->lanes);
  job->filter_point_stride = tn_odd_lines(job->chunk * width);
  for (size_t i = 0; i < tiles; i++) job->tile_offsets[i] = (ptrdiff_t)(i * job->depth);
  int threads = TN_MAX(team.size, 1);
  TN_TRY(tn_arena_reserve(own, (size_t)threads, sizeof(workshop), &job->workshops));
  for (int member = 0; member < threads; member++) {
    workshop *shop = &job->workshops[member];
    tn_arena *scratch = tn_member_scratch(team, member, own);
    shop->block = SIZE_MAX;
    size_t point_bytes = job->points * sizeof(float);
    TN_TRY(tn_arena_reserve(scratch, TN_MAX(width, STRETCH), point_bytes, &shop->between_passes));
    for (size_t i = 0; i < job->points; i++) shop->halfway[i] = shop->between_passes + i * STRETCH;
    TN_TRY(tn_arena_reserve(scratch, job->filter_point_stride, c->across.points * sizeof(float),
                            &shop->filters));
    TN_TRY(tn_arena_reserve(scratch, tiles * width, point_bytes, &shop->products));
    TN_TRY(tn_arena_reserve(scratch, job->input_point_stride, point_bytes, &shop->inputs));
    shop->balances = NULL;
    if (!job->pairs) continue;
    TN_TRY(tn_arena_reserve(scratch, chunks * job->points, tiles * sizeof *shop->balances,
                            &shop->balances));
    TN_TRY(tn_arena_reserve(scratch, job->depth, sizeof(float), &shop->energies));
    TN_TRY(tn_arena_reserve(scratch, width, sizeof(float), &shop->corrections));
  }
  return NULL;
}

tn_status tn_winograd_run(const tn_winograd *c, tn_team team, tn_arena *scratch,
                          void *const *streams) {
  const tn_winograd_transforms *transforms = c->kernels->winograd->by_points;
  size_t filter_depth =
      (size_t)(c->deep.window.kernel * c->down.window.kernel * c->across.window.kernel) *
      c->channels;
  winograd_job job = {
      .convolution = c,
      .streams = streams,
      .down = &transforms[c->down.points],
      .across = &transforms[c->across.points],
      .points = c->down.points * c->across.points,
      .depth = tn_winograd_depth(c),
      .filter_depth = filter_depth,
      .matrix_size = tn_packed_size(&(tn_packing){c->kernel, {1, filter_depth}, c->filters}),
      .pairs = tn_winograd_pairs(c),
      .tiles = c->batch * (size_t)c->deep.window.output * c->down.tiles * c->across.tiles,
      .panels = tn_count_panels(c->kernel, c->filters)};
  if ((size_t)c->batch_stride * c->batch * sizeof(float) > CACHED_INPUT_BYTES)
    job.ahead = (ptrdiff_t)(c->across.outputs * sizeof(float)) * c->across.window.stride *
                c->across.input_stride;
  cut_tasks(&job, TN_MAX(team.size, 1));
  TN_TRY(equip(&job, team, scratch));
  tn_parallel_members(team, c->groups * job.blocks * job.parts, run_task, &job);
  return NULL;
}
