#include "kernels/gemm.h"

#include <math.h>

// Sized for the smallest L2 cache of current x86 and Arm cores, 512 KB.
enum {
  A_BLOCK_BYTES = 192 << 10,
  // With all of B in L2, blocks of A can be small enough for L1.
  RESIDENT_B_BYTES = 192 << 10,
  L1_BLOCK_BYTES = 16 << 10,
  SMALL_BLOCK_TILES = 8,
  MAX_BLOCK_ROWS = 256,
  // Enough to make the preparing of A a small part of a task.
  PREPARED_COLUMNS = 384,
  // What an element that moves between cores costs, in weights that all of them read.
  MOVED_ELEMENT_WEIGHTS = 5,
  // With fewer tiles of rows, a thread that reads all of B waits for it.
  LEAST_OWN_TILES = 4,
};

tn_status tn_gemm_plan(tn_gemm *gemm, tn_arena *arena, const tn_row_run *runs, size_t run_count) {
  const tn_gemm_kernel *kernel = gemm->kernel;
  gemm->row_count = tn_view_count(&gemm->rows);
  int64_t stride;
  if (tn_view_merged_stride(&gemm->rows, 0, gemm->rows.rank, &stride))
    gemm->rows = (tn_view){1, gemm->rows.offset, {(int64_t)gemm->row_count}, {stride}};
  gemm->panel_count = tn_count_panels(kernel, gemm->columns);
  gemm->batch_count = 1;
  for (int i = 0; i < gemm->batch_rank; i++) gemm->batch_count *= gemm->batch_dims[i];
  gemm->depth = 0;
  for (size_t i = 0; i < run_count; i++) gemm->depth += runs[i].length;

  // Neither the method nor the blocks follow the rows, or a result would depend on its batch.

  gemm->prepared_stride =
      tn_odd_lines(tn_packed_depth(kernel, tn_block_depth(kernel, gemm->depth)));
  size_t limit = tn_block_depth(kernel, gemm->depth);
  size_t blocks = tn_divide_up(gemm->depth, limit);
  // With one tile of rows nothing is read twice, so B is best read straight through.
  gemm->streams_b = gemm->row_count <= kernel->rows && gemm->row_count * blocks <= MAX_BLOCK_ROWS;
  tn_row_run *pieces;
  TN_TRY(TN_NEW(arena, pieces, run_count + blocks));
  tn_depth_block block = {pieces};
  for (size_t i = 0; i < run_count; i++) {
    for (tn_row_run rest = runs[i]; rest.length;) {
      if (block.depth == limit) {
        TN_APPEND(arena, gemm->depth_blocks, block);
        block = (tn_depth_block){pieces};
      }
      size_t taken = TN_MIN(rest.length, limit - block.depth);
      if (!block.run_count || pieces[-1].offset + (ptrdiff_t)pieces[-1].length != rest.offset) {
        *pieces++ = (tn_row_run){rest.offset, 0};
        block.run_count++;
      }
      pieces[-1].length += taken;
      block.depth += taken;
      rest = (tn_row_run){rest.offset + (ptrdiff_t)taken, rest.length - taken};
    }
  }
  TN_APPEND(arena, gemm->depth_blocks, block);
  return NULL;
}

void tn_list_rows(const tn_view *rows, size_t first, size_t count, ptrdiff_t *offsets) {
  int last = rows->rank - 1;
  while (count) {
    int64_t position[TN_MAX_RANK];
    ptrdiff_t offset = tn_view_seek(rows, first, position);
    size_t along = last < 0 ? 1 : TN_MIN(count, (size_t)(rows->dims[last] - position[last]));
    ptrdiff_t step = last < 0 ? 0 : rows->strides[last];
    for (size_t i = 0; i < along; i++) *offsets++ = offset + (ptrdiff_t)i * step;
    first += along;
    count -= along;
  }
}

typedef struct range {
  size_t begin, end;
} range;

// One matrix of the batch, as one thread sees it.
typedef struct matrix {
  const tn_gemm *gemm;
  float *streams[TN_MAX_STREAMS];
  tn_balance balance;
  float *prepared;   // NULL if A is read where it lies.
  bool is_resident;  // Its part of B stays in L2.
} matrix;

static size_t panel_width(const tn_gemm *gemm, size_t panel) {
  size_t columns = panel + 1 < gemm->panel_count ? gemm->kernel->columns
                                                 : gemm->columns - panel * gemm->kernel->columns;
  return (columns + gemm->kernel->lanes - 1) & -gemm->kernel->lanes;
}

static const float *locate_panel(const matrix *m, size_t panel, size_t row) {
  const tn_gemm_kernel *kernel = m->gemm->kernel;
  return m->streams[TN_GEMM_B] + panel * kernel->columns * tn_packed_depth(kernel, m->gemm->depth) +
         tn_packed_depth(kernel, row) * panel_width(m->gemm, panel);
}

// Some rows of A, on their way through the panels.
typedef struct row_block {
  range rows;
  ptrdiff_t offsets[MAX_BLOCK_ROWS], prepared_offsets[MAX_BLOCK_ROWS];
  tn_row_balance balances[MAX_BLOCK_ROWS];
  tn_panel_product product;
  size_t first_slot;  // Of the prepared rows of the current block of the depth.
} row_block;

static void select_depth(const matrix *m, size_t index, row_block *block) {
  const tn_depth_block *depth = &m->gemm->depth_blocks.items[index];
  tn_panel_product *product = &block->product;
  product->runs = depth->runs;
  product->run_count = depth->run_count;
  product->depth = depth->depth;
  product->resume = index > 0;
  block->first_slot = m->gemm->streams_b ? index * product->rows : 0;
  product->row_balances = block->balances + block->first_slot;
}

static void prepare_rows(const matrix *m, size_t index, row_block *block) {
  const tn_gemm *gemm = m->gemm;
  if (!m->prepared) return;
  ptrdiff_t *offsets = block->prepared_offsets + block->first_slot;
  for (size_t i = 0; i < block->product.rows; i++)
    offsets[i] = (ptrdiff_t)((block->first_slot + i) * gemm->prepared_stride);
  tn_balance_target target = {
      gemm->kernel->balance ? m->balance.energies + index * m->balance.block_depth : NULL, 1};
  gemm->kernel->prepare(&block->product, target, m->prepared, offsets,
                        block->balances + block->first_slot);
}

static void multiply_panel(const matrix *m, size_t index, size_t panel, row_block *block) {
  const tn_gemm *gemm = m->gemm;
  const tn_gemm_kernel *kernel = gemm->kernel;
  tn_panel_product *product = &block->product;
  size_t column = panel * kernel->columns;
  product->columns = TN_MIN(panel_width(gemm, panel), gemm->columns - column);
  product->b = locate_panel(m, panel, index * gemm->depth_blocks.items[0].depth);
  product->c = m->streams[TN_GEMM_C] + (ptrdiff_t)block->rows.begin * product->c_stride + column;
  product->finish = tn_epilogue_finish(&gemm->epilogue, m->streams, block->rows.begin, column);
  if (index + 1 < gemm->depth_blocks.count)
    product->finish = (tn_finish){product->finish.bias, NULL, 0, -INFINITY, INFINITY};
  if (kernel->balance) {
    product->scales = m->balance.scales + column;
    product->corrections = m->balance.corrections + index * m->balance.stride + column;
  }
  if (m->prepared)
    tn_multiply_prepared(kernel, product, m->prepared, block->prepared_offsets + block->first_slot);
  else
    kernel->multiply(product);
}

static void stream_panels(const matrix *m, range panels, row_block *block) {
  for (size_t panel = panels.begin; panel < panels.end; panel++) {
    for (size_t i = 0; i < m->gemm->depth_blocks.count; i++) {
      select_depth(m, i, block);
      if (panel == panels.begin) prepare_rows(m, i, block);
      multiply_panel(m, i, panel, block);
    }
  }
}

static void sweep_panels(const matrix *m, range panels, row_block *block) {
  const tn_gemm *gemm = m->gemm;
  tn_panel_product *product = &block->product;
  // With B in cache, the kernel fetches the next block of A instead, if that lies close together.
  ptrdiff_t last = block->offsets[product->rows - 1];
  size_t span = (size_t)(last - block->offsets[0]) + gemm->depth;
  const float *next_a = product->a + last;
  if (m->is_resident && block->rows.end < gemm->row_count &&
      span <= 2 * product->rows * gemm->depth)
    product->next_size = tn_divide_up(span, gemm->depth_blocks.count * (panels.end - panels.begin));
  for (size_t i = 0, done = 0; i < gemm->depth_blocks.count; i++, done += product->depth) {
    select_depth(m, i, block);
    prepare_rows(m, i, block);
    size_t next = done + product->depth;
    for (size_t panel = panels.begin; panel < panels.end; panel++, next_a += product->next_size) {
      product->next_b = product->next_size ? next_a
                        : panel + 1 < panels.end
                            ? locate_panel(m, panel + 1, done)
                            : locate_panel(m, next < gemm->depth ? panels.begin : panel, next);
      multiply_panel(m, i, panel, block);
    }
  }
}

static void multiply_block(const matrix *m, range rows, range panels) {
  const tn_gemm *gemm = m->gemm;
  size_t row_count = rows.end - rows.begin;
  if (!row_count) return;
  row_block block;
  block.rows = rows;
  tn_list_rows(&gemm->rows, rows.begin, row_count, block.offsets);
  block.product = (tn_panel_product){.rows = row_count,
                                     .a = m->streams[TN_GEMM_A],
                                     .row_offsets = block.offsets,
                                     .c_stride = gemm->epilogue.strides[TN_GEMM_C]};
  (gemm->streams_b ? stream_panels : sweep_panels)(m, panels, &block);
  size_t first_column = panels.begin * gemm->kernel->columns;
  tn_epilogue_apply_chain(gemm->kernels, &gemm->epilogue, m->streams, rows.begin, first_column,
                          row_count,
                          tn_panel_column(gemm->kernel, gemm->columns, panels.end) - first_column);
}

// Part `index` of `parts` of `total`, in whole `unit`s where that is possible.
static range share(size_t total, size_t unit, size_t parts, size_t index) {
  size_t units = tn_divide_up(total, unit);
  return (range){index * units / parts * unit, TN_MIN((index + 1) * units / parts * unit, total)};
}

static void multiply_part(matrix *m, range rows, range panels) {
  const tn_gemm *gemm = m->gemm;
  const tn_gemm_kernel *kernel = gemm->kernel;
  size_t b_bytes = (panels.end - panels.begin) * kernel->columns *
                   tn_packed_depth(kernel, gemm->depth) * sizeof(float);
  size_t row_bytes = TN_MAX(gemm->depth_blocks.items[0].depth, 1) * sizeof(float);
  if (m->prepared) row_bytes = tn_packed_depth(kernel, row_bytes);
  // A chain reads the block of results again.
  size_t chain_bytes = gemm->epilogue.chain.count ? gemm->columns * sizeof(float) : 0;
  m->is_resident = b_bytes <= RESIDENT_B_BYTES;
  size_t tiles = m->is_resident
                     ? TN_MAX(TN_MIN(L1_BLOCK_BYTES / (row_bytes + chain_bytes), MAX_BLOCK_ROWS) /
                                  kernel->rows,
                              SMALL_BLOCK_TILES)
                     : TN_MAX(TN_MIN(A_BLOCK_BYTES / row_bytes, MAX_BLOCK_ROWS) / kernel->rows, 1);
  size_t count = rows.end - rows.begin;
  // A few rows over the limit are not worth a second pass over B.
  size_t limit = TN_MIN(tiles * kernel->rows * 5 / 4, MAX_BLOCK_ROWS) / kernel->rows * kernel->rows;
  size_t blocks = tn_divide_up(count, count <= limit ? limit : tiles * kernel->rows);
  for (size_t i = 0; i < blocks; i++) {
    range block = share(count, kernel->rows, blocks, i);
    multiply_block(m, (range){rows.begin + block.begin, rows.begin + block.end}, panels);
  }
}

typedef struct gemm_job {
  const tn_gemm *gemm;
  void *const *streams;
  size_t batch_parts, row_parts, column_parts;
  float **prepared;  // For each thread.
} gemm_job;

static void run_task(const void *argument, size_t task, int member) {
  const gemm_job *job = argument;
  const tn_gemm *gemm = job->gemm;
  range panels = share(gemm->panel_count, 1, job->column_parts, task % job->column_parts);
  task /= job->column_parts;
  range rows = share(gemm->row_count, gemm->kernel->rows, job->row_parts, task % job->row_parts);
  range batch = share(gemm->batch_count, 1, job->batch_parts, task / job->row_parts);
  for (size_t index = batch.begin; index < batch.end; index++) {
    matrix m = {gemm};
    for (int s = 0; s < gemm->epilogue.streams; s++) m.streams[s] = job->streams[s];
    size_t rest = index;
    for (int i = gemm->batch_rank; i--; rest /= gemm->batch_dims[i])
      for (int s = 0; s < gemm->epilogue.streams; s++)
        m.streams[s] += (ptrdiff_t)(rest % gemm->batch_dims[i]) * gemm->batch_strides[i][s];
    if (gemm->kernel->balance)
      m.balance = tn_locate_balance(gemm->kernel, gemm->depth, gemm->columns, m.streams[TN_GEMM_B]);
    if (gemm->kernel->prepare && (!gemm->kernel->balance || *m.balance.suitability > 0))
      m.prepared = job->prepared[member];
    multiply_part(&m, rows, panels);
  }
}

// The steps around a product are cut by rows. Any other cut moves A and C between the cores.
static bool should_keep_rows(const tn_gemm *gemm) {
  bool shares_rows = gemm->batch_count == 1 ||
                     gemm->batch_strides[0][TN_GEMM_C] < gemm->epilogue.strides[TN_GEMM_C];
  return shares_rows && gemm->row_count * (gemm->depth + gemm->columns) * MOVED_ELEMENT_WEIGHTS >=
                            gemm->depth * gemm->columns;
}

static void cut_tasks(gemm_job *job, int threads) {
  const tn_gemm *gemm = job->gemm;
  const tn_gemm_kernel *kernel = gemm->kernel;
  size_t row_tiles = tn_divide_up(gemm->row_count, kernel->rows);
  // Under a tile of rows, the time goes to reading B, and is no less than for a whole tile.
  double results = (double)(gemm->batch_count * row_tiles * kernel->rows * gemm->columns);
  double cycles = results * ((double)gemm->depth / (double)(2 * gemm->kernels->gemm.lanes) +
                             tn_chain_cycles(gemm->kernels, &gemm->epilogue.chain));
  size_t tasks = tn_task_count(threads, SIZE_MAX, cycles);
  if (row_tiles >= LEAST_OWN_TILES * TN_MIN(tasks, (size_t)threads) && should_keep_rows(gemm)) {
    // Every task reads all of B.
    job->row_parts = TN_MIN(tasks, gemm->row_count < gemm->columns ? (size_t)threads : row_tiles);
    return;
  }
  job->batch_parts = TN_MIN(tasks, gemm->batch_count);
  size_t sharers = tn_divide_up((size_t)threads, job->batch_parts);
  tasks = tn_divide_up(tasks, job->batch_parts);
  // Cutting the longer side leaves each thread the smaller operand to read in full.
  if (gemm->row_count >= gemm->columns) {
    job->row_parts = TN_MIN(tasks, row_tiles);
    job->column_parts = TN_MIN(tasks / job->row_parts, gemm->panel_count);
    return;
  }
  // Every part of the columns prepares the rows anew.
  if (gemm->kernel->prepare && row_tiles > 1)
    tasks = TN_MIN(tasks, TN_MAX(gemm->columns / PREPARED_COLUMNS / sharers, 1) * sharers);
  job->column_parts = TN_MIN(tasks, gemm->panel_count);
  job->row_parts = TN_MIN(tasks / job->column_parts, row_tiles);
}

tn_status tn_gemm_run(const tn_gemm *gemm, tn_team team, tn_arena *scratch, void *const *streams) {
  float *prepared[TN_MAX_THREADS];
  gemm_job job = {gemm, streams, 1, 1, 1, prepared};
  if (team.size > 1) cut_tasks(&job, team.size);
  size_t rows =
      TN_MIN(gemm->row_count * (gemm->streams_b ? gemm->depth_blocks.count : 1), MAX_BLOCK_ROWS);
  for (int member = 0; gemm->kernel->prepare && member < TN_MAX(team.size, 1); member++)
    TN_TRY(tn_arena_reserve(tn_member_scratch(team, member, scratch),
                            rows * gemm->prepared_stride + gemm->kernel->lanes, sizeof(float),
                            &prepared[member]));
  tn_parallel_members(team, job.batch_parts * job.row_parts * job.column_parts, run_task, &job);
  return NULL;
}
