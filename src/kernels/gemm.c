#include "kernels/gemm.h"

#include <math.h>

// Sized for the smallest L2 cache of current x86 and Arm cores, 512 KB.
enum {
  // A panel of this depth stays in L2 beside the block of A and the panel being fetched.
  MAX_PANEL_BYTES = 64 << 10,
  A_BLOCK_BYTES = 192 << 10,
  // With all of B in L2, blocks of A can be small enough for L1.
  RESIDENT_B_BYTES = 192 << 10,
  SMALL_BLOCK_TILES = 8,
  MAX_BLOCK_ROWS = 256,
};

size_t tn_count_panels(const tn_gemm_kernel *kernel, size_t columns) {
  if (columns <= kernel->max_columns) return 1;
  return 1 + tn_divide_up(columns - kernel->max_columns, kernel->columns);
}

static size_t panel_column(const tn_gemm_kernel *kernel, size_t columns, size_t panels,
                           size_t panel) {
  return panel < panels ? panel * kernel->columns : columns;
}

size_t tn_panel_column(const tn_gemm_kernel *kernel, size_t columns, size_t panel) {
  return panel_column(kernel, columns, tn_count_panels(kernel, columns), panel);
}

static size_t count_packed_panels(const tn_packing *packing) {
  return packing->one_panel ? 1 : tn_count_panels(packing->kernel, packing->columns);
}

size_t tn_packed_size(const tn_packing *packing) {
  return tn_size_mul(tn_round_up(packing->columns, packing->kernel->lanes),
                     packing->layout.outer_count * packing->layout.inner_count);
}

static ptrdiff_t offset_of(const tn_view *view, size_t index, int64_t *position) {
  for (int i = view->rank; i--; index /= (size_t)view->dims[i])
    position[i] = (int64_t)(index % (size_t)view->dims[i]);
  return tn_view_locate(view, position, view->rank);
}

typedef struct pack_job {
  const tn_packing *packing;
  const tn_unaligned_float *source;
  const float *scale;
  float *packed;
} pack_job;

static void pack_panels(const void *argument, size_t begin, size_t end) {
  const pack_job *job = argument;
  const tn_packing *packing = job->packing;
  size_t panels = count_packed_panels(packing);
  size_t depth = packing->layout.outer_count * packing->layout.inner_count;
  for (size_t unit = begin; unit < end; unit++) {
    size_t matrix = unit / panels;
    size_t first = panel_column(packing->kernel, packing->columns, panels, unit % panels);
    size_t last = panel_column(packing->kernel, packing->columns, panels, unit % panels + 1);
    int64_t position[TN_MAX_RANK];
    const tn_unaligned_float *source = job->source + offset_of(&packing->batch, matrix, position);
    packing->kernel->pack(
        &packing->layout, source + (ptrdiff_t)first * packing->layout.column_stride,
        job->scale ? job->scale + matrix * packing->columns + first : NULL, last - first,
        job->packed + matrix * tn_packed_size(packing) + first * depth);
  }
}

void tn_pack(const tn_packing *packing, tn_team team, const tn_unaligned_float *source,
             const float *scale, float *packed) {
  size_t panels = count_packed_panels(packing);
  tn_parallel_ranges(team, tn_view_count(&packing->batch) * panels,
                     0.5 * (double)tn_packed_size(packing) / (double)panels, pack_panels,
                     &(pack_job){packing, source, scale, packed});
}

tn_status tn_gemm_plan(tn_gemm *gemm, tn_arena *arena, const tn_row_run *runs, size_t run_count) {
  const tn_gemm_kernel *kernel = &gemm->kernels->gemm;
  gemm->row_count = tn_view_count(&gemm->rows);
  gemm->panel_count = tn_count_panels(kernel, gemm->columns);
  gemm->batch_count = 1;
  for (int i = 0; i < gemm->batch_rank; i++) gemm->batch_count *= gemm->batch_dims[i];
  gemm->depth = 0;
  for (size_t i = 0; i < run_count; i++) gemm->depth += runs[i].length;

  // With one tile of rows nothing is read twice, so blocks would only interrupt the stream of B.
  size_t limit = MAX_PANEL_BYTES / sizeof(float) / kernel->columns;
  size_t blocks = gemm->row_count <= kernel->rows ? 1 : TN_MAX(tn_divide_up(gemm->depth, limit), 1);
  limit = tn_round_up(tn_divide_up(gemm->depth, blocks), TN_CACHE_LINE / sizeof(float));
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

static void list_rows(const tn_view *rows, size_t first, size_t count, ptrdiff_t *offsets) {
  int last = rows->rank - 1;
  while (count) {
    int64_t position[TN_MAX_RANK];
    ptrdiff_t offset = offset_of(rows, first, position);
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

static void multiply_block(const tn_gemm *gemm, float *const *streams, range rows, range panels) {
  const tn_gemm_kernel *kernel = &gemm->kernels->gemm;
  const tn_epilogue *epilogue = &gemm->epilogue;
  ptrdiff_t offsets[MAX_BLOCK_ROWS];
  list_rows(&gemm->rows, rows.begin, rows.end - rows.begin, offsets);
  float *c = streams[TN_GEMM_C] + (ptrdiff_t)rows.begin * epilogue->strides[TN_GEMM_C];
  size_t first_column = panels.begin * kernel->columns;
  tn_panel_product product = {.rows = rows.end - rows.begin,
                              .a = streams[TN_GEMM_A],
                              .row_offsets = offsets,
                              .c_stride = epilogue->strides[TN_GEMM_C]};
  size_t done = 0;
  for (size_t i = 0; i < gemm->depth_blocks.count; i++, done += product.depth) {
    const tn_depth_block *block = &gemm->depth_blocks.items[i];
    bool is_last = i + 1 == gemm->depth_blocks.count;
    product.runs = block->runs;
    product.run_count = block->run_count;
    product.depth = block->depth;
    product.resume = i > 0;
    for (size_t panel = panels.begin; panel < panels.end; panel++) {
      size_t column = panel * kernel->columns;
      product.columns = panel_column(kernel, gemm->columns, gemm->panel_count, panel + 1) - column;
      size_t width = (product.columns + kernel->lanes - 1) & -kernel->lanes;
      product.b = streams[TN_GEMM_B] + column * gemm->depth + done * width;
      size_t next = (column + width) * gemm->depth + (panel + 1 < panels.end ? done * width : 0);
      if (panel + 1 == panels.end && !is_last)
        next = first_column * gemm->depth + (done + block->depth) * TN_MIN(width, kernel->columns);
      product.next_b = streams[TN_GEMM_B] + next;
      product.c = c + column;
      product.finish = tn_epilogue_finish(epilogue, streams, rows.begin, column);
      if (!is_last) product.finish = (tn_finish){product.finish.bias, NULL, 0, -INFINITY, INFINITY};
      kernel->multiply(&product);
    }
  }
  size_t end_column = panel_column(kernel, gemm->columns, gemm->panel_count, panels.end);
  tn_epilogue_apply_chain(gemm->kernels, epilogue, streams, rows.begin, first_column, product.rows,
                          end_column - first_column);
}

// Part `index` of `parts` of `total`, in whole `unit`s where that is possible.
static range share(size_t total, size_t unit, size_t parts, size_t index) {
  size_t units = tn_divide_up(total, unit);
  return (range){index * units / parts * unit, TN_MIN((index + 1) * units / parts * unit, total)};
}

static void multiply_part(const tn_gemm *gemm, float *const *streams, range rows, range panels) {
  const tn_gemm_kernel *kernel = &gemm->kernels->gemm;
  size_t b_bytes = (panels.end - panels.begin) * kernel->columns * gemm->depth * sizeof(float);
  size_t row_bytes = TN_MAX(gemm->depth_blocks.items[0].depth, 1) * sizeof(float);
  size_t tiles = b_bytes <= RESIDENT_B_BYTES
                     ? SMALL_BLOCK_TILES
                     : TN_MAX(TN_MIN(A_BLOCK_BYTES / row_bytes, MAX_BLOCK_ROWS) / kernel->rows, 1);
  size_t count = rows.end - rows.begin;
  // A few rows over the limit are not worth a second pass over B.
  size_t limit = TN_MIN(tiles * kernel->rows * 5 / 4, MAX_BLOCK_ROWS) / kernel->rows * kernel->rows;
  size_t blocks = tn_divide_up(count, count <= limit ? limit : tiles * kernel->rows);
  for (size_t i = 0; i < blocks; i++) {
    range block = share(count, kernel->rows, blocks, i);
    multiply_block(gemm, streams, (range){rows.begin + block.begin, rows.begin + block.end},
                   panels);
  }
}

typedef struct gemm_job {
  const tn_gemm *gemm;
  void *const *streams;
  size_t batch_parts, row_parts, column_parts;
} gemm_job;

static void run_task(const void *argument, size_t task) {
  const gemm_job *job = argument;
  const tn_gemm *gemm = job->gemm;
  range panels = share(gemm->panel_count, 1, job->column_parts, task % job->column_parts);
  task /= job->column_parts;
  range rows =
      share(gemm->row_count, gemm->kernels->gemm.rows, job->row_parts, task % job->row_parts);
  range batch = share(gemm->batch_count, 1, job->batch_parts, task / job->row_parts);
  for (size_t matrix = batch.begin; matrix < batch.end; matrix++) {
    float *streams[TN_MAX_STREAMS] = {0};
    for (int s = 0; s < gemm->epilogue.streams; s++) streams[s] = job->streams[s];
    size_t rest = matrix;
    for (int i = gemm->batch_rank; i--; rest /= gemm->batch_dims[i])
      for (int s = 0; s < gemm->epilogue.streams; s++)
        streams[s] += (ptrdiff_t)(rest % gemm->batch_dims[i]) * gemm->batch_strides[i][s];
    multiply_part(gemm, streams, rows, panels);
  }
}

void tn_gemm_run(const tn_gemm *gemm, tn_team team, void *const *streams) {
  const tn_gemm_kernel *kernel = &gemm->kernels->gemm;
  size_t row_tiles = tn_divide_up(gemm->row_count, kernel->rows);
  // Under a tile of rows, the time goes to reading B, and is no less than for a whole tile.
  double results = (double)(gemm->batch_count * row_tiles * kernel->rows * gemm->columns);
  double cycles = results * ((double)gemm->depth / (double)(2 * kernel->lanes) +
                             tn_chain_cycles(gemm->kernels, &gemm->epilogue.chain));
  size_t tasks = tn_task_count(team.size, SIZE_MAX, cycles);
  gemm_job job = {gemm, streams, TN_MIN(tasks, gemm->batch_count), 1, 1};
  tasks = tn_divide_up(tasks, job.batch_parts);
  // Cutting the longer side leaves each thread the smaller operand to read in full.
  if (gemm->row_count >= gemm->columns) {
    job.row_parts = TN_MIN(tasks, row_tiles);
    job.column_parts = TN_MIN(tasks / job.row_parts, gemm->panel_count);
  } else {
    job.column_parts = TN_MIN(tasks, gemm->panel_count);
    job.row_parts = TN_MIN(tasks / job.column_parts, row_tiles);
  }
  tn_parallel_for(team, job.batch_parts * job.row_parts * job.column_parts, run_task, &job);
}
