// The Winograd driver. A thread transforms a block of tiles, then takes the filters a panel at a
// time: it transforms them, multiplies at every point, and turns the products into outputs.
#include "kernels/winograd.h"

#include <stdalign.h>
#include <string.h>

#include "kernels/winograd_transforms.h"

enum {
  // Each block transforms the filters anew, which costs more than outgrowing L2 does.
  BLOCK_BYTES = 256 << 10,
  MIN_BLOCK_TILES = 84,
  MAX_BLOCK_TILES = 128,
  // The transformed filters of one point. Smaller chunks would stay in L1, but gain less by that
  // than their shorter sums lose.
  CHUNK_BYTES = 64 << 10,
  // An input above this is not all in L2, so each tile fetches for the next.
  CACHED_INPUT_BYTES = 512 << 10,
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
  int64_t sample, y, x;
  size_t height, width;
} tile;

typedef struct tile_block {
  float *streams[TN_MAX_STREAMS];  // At the group's first channel.
  tn_balance balance;
  bool pairs;
  size_t count;
  tile tiles[MAX_BLOCK_TILES];
} tile_block;

static size_t place_tile(const tn_winograd_axis *axis, size_t index, int64_t *first) {
  size_t grids = axis->points > 1 ? (size_t)axis->window.dilation : 1;
  *first = (int64_t)(index % grids + index / grids * grids * axis->outputs);
  size_t left = (size_t)TN_MAX(axis->window.output - *first, 0);
  return TN_MIN(tn_divide_up(left, grids), axis->outputs);
}

static void list_tiles(const winograd_job *job, size_t index, tile_block *block) {
  const tn_winograd *c = job->convolution;
  size_t group = index / job->blocks;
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
  block->pairs = job->pairs && *block->balance.suitability > 0;
  size_t first = tn_share_begin(job->tiles, job->blocks, index % job->blocks);
  block->count = tn_share_begin(job->tiles, job->blocks, index % job->blocks + 1) - first;
  for (size_t i = 0; i < block->count; i++) {
    tile *t = &block->tiles[i];
    size_t row = (first + i) / c->across.tiles;
    t->sample = (int64_t)(row / c->down.tiles);
    t->height = place_tile(&c->down, row % c->down.tiles, &t->y);
    t->width = place_tile(&c->across, (first + i) % c->across.tiles, &t->x);
  }
}

// The offset of each of a tile's inputs along an axis, and a bit for each that is inside the input.
typedef struct input_line {
  ptrdiff_t offsets[TN_MAX_POINTS];
  uint32_t inside;
} input_line;

static void locate_inputs(const tn_winograd_axis *axis, int64_t first, size_t phase,
                          input_line *line) {
  const tn_window_axis *window = &axis->window;
  int64_t at = tn_window_origin(window, first) + (int64_t)phase * window->dilation;
  line->inside = 0;
  for (size_t i = 0; i < axis->points; i++, at += window->stride * window->dilation) {
    bool is_inside = at >= 0 && at < window->input;
    line->inside |= (uint32_t)is_inside << i;
    line->offsets[i] = is_inside ? at * axis->input_stride : 0;
  }
}

// Both passes over `length` floats of each of a tile's pixels. What a whole vector writes past them
// is overwritten by the next phase or tile.
static void transform_stretch(const winograd_job *job, const workshop *shop, const float *image,
                              const input_line *rows, const input_line *columns, size_t length,
                              float *out) {
  static const float zeros[STRETCH];
  const tn_winograd *c = job->convolution;
  size_t height = c->down.points;
  size_t width = c->across.points;
  const float *pixels[MAX_TILE_POINTS];
  for (size_t y = 0; y < height; y++) {
    const float *row = image + rows->offsets[y];
    uint32_t inside = rows->inside >> y & 1 ? columns->inside : 0;
    for (size_t x = 0; x < width; x++)
      pixels[x * height + y] = inside >> x & 1 ? row + columns->offsets[x] : zeros;
  }
  job->down->inputs(&(tn_input_lines){width, length, pixels, shop->between_passes, STRETCH,
                                      width * STRETCH, job->ahead});
  size_t lanes = c->kernel->lanes;
  job->across->inputs(&(tn_input_lines){height, (length + lanes - 1) & -lanes, shop->halfway, out,
                                        width * job->input_point_stride, job->input_point_stride});
}

static void transform_inputs(const winograd_job *job, const tile_block *block, workshop *shop) {
  const tn_winograd *c = job->convolution;
  const tn_winograd_axis *across = &c->across;
  float *out = shop->inputs;
  for (const tile *t = block->tiles; t < block->tiles + block->count; t++) {
    const float *image = block->streams[TN_GEMM_A] + t->sample * c->batch_stride;
    // Away from the edges, the phases across are one run of memory, and share vectors.
    int64_t origin = tn_window_origin(&across->window, t->x);
    bool is_one_run =
        across->input_stride == (ptrdiff_t)c->channels && across->window.dilation == 1 &&
        origin >= 0 &&
        origin + (int64_t)(across->points - 1) * across->window.stride + (int64_t)across->phases <=
            across->window.input;
    size_t together = is_one_run ? across->phases : 1;
    size_t length = together * c->channels;
    for (size_t phase_y = 0; phase_y < c->down.phases; phase_y++) {
      input_line rows;
      locate_inputs(&c->down, t->y, phase_y, &rows);
      for (size_t phase_x = 0; phase_x < across->phases; phase_x += together, out += length) {
        input_line columns;
        locate_inputs(across, t->x, phase_x, &columns);
        for (size_t at = 0; at < length; at += STRETCH)
          transform_stretch(job, shop, image + at, &rows, &columns, TN_MIN(length - at, STRETCH),
                            out + at);
      }
    }
  }
}

// Some columns of the packed filters: [tap][channel][width].
typedef struct panel {
  size_t first, columns, width, size;
  const float *weights, *scales;
} panel;

static size_t taps_of_phase(const tn_winograd_axis *axis, size_t phase) {
  return axis->points == 1
             ? 1
             : tn_divide_up((size_t)axis->window.kernel - phase, (size_t)axis->window.stride);
}

// For one row of points, and the depth from `begin` to `end`.
static void transform_filters(const winograd_job *job, const panel *p, size_t point, size_t begin,
                              size_t end, float *out) {
  const tn_winograd *c = job->convolution;
  size_t tap_size = c->channels * p->width;
  size_t row_size = (size_t)c->across.window.kernel * tap_size;
  for (size_t count; begin < end; begin += count, out += count * p->width) {
    size_t phase = begin / c->channels;
    size_t channel = begin % c->channels;
    size_t phase_y = phase / c->across.phases;
    size_t phase_x = phase % c->across.phases;
    count = TN_MIN(end - begin, c->channels - channel);
    tn_filter_window window = {
        .taps = p->weights + phase_y * row_size + phase_x * tap_size + channel * p->width,
        .rows = taps_of_phase(&c->down, phase_y),
        .columns = taps_of_phase(&c->across, phase_x),
        .row_stride = (size_t)c->down.window.stride * row_size,
        .column_stride = (size_t)c->across.window.stride * tap_size,
        .length = count * p->width,
        .out = out,
        .point_stride = job->filter_point_stride};
    window.reaches_degree = window.columns == c->across.taps;
    if (point && point + 1 < c->down.points) {
      float positive = (float)tn_winograd_point((int)c->down.points, (int)(point - 1) / 2);
      window.row_point = point % 2 ? positive : -positive;
    } else {
      // At 0 a polynomial is its first coefficient, and at infinity its last.
      if (point && window.rows < c->down.taps) window.columns = 0;
      if (point) window.taps += (window.rows - 1) * window.row_stride;
      window.rows = 1;
    }
    job->across->filters(&window);
  }
}

// How much larger than its taps a filter of random taps is at a point.
static float growth_at(const tn_winograd_axis *axis, size_t point) {
  if (!point || point + 1 == axis->points) return 1;
  float x = (float)tn_winograd_point((int)axis->points, (int)(point - 1) / 2);
  float sum = 0;
  for (size_t i = 0; i < axis->taps; i++) sum = sum * x * x + 1;
  return sqrtf(sum);
}

// Readies the transformed inputs for paired products. A channel's energy is the mean of its taps'.
static void balance_inputs(const winograd_job *job, const tile_block *block, workshop *shop) {
  const tn_winograd *c = job->convolution;
  float share = (float)c->channels / (float)job->filter_depth;
  memset(shop->energies, 0, c->channels * sizeof(float));
  for (size_t tap = 0; tap < job->filter_depth; tap += c->channels)
    for (size_t i = 0; i < c->channels; i++)
      shop->energies[i] += block->balance.energies[tap + i] * share;
  for (size_t i = c->channels; i < job->depth; i++)
    shop->energies[i] = shop->energies[i - c->channels];
  for (size_t point = 0; point < job->points; point++) {
    float size = growth_at(&c->down, point / c->across.points) *
                 growth_at(&c->across, point % c->across.points);
    for (size_t done = 0; done < job->depth; done += job->chunk) {
      tn_row_run run = {0, TN_MIN(job->depth - done, job->chunk)};
      float *inputs = shop->inputs + point * job->input_point_stride + done;
      tn_panel_product rows = {block->count, .a = inputs,    .row_offsets = job->tile_offsets,
                               .runs = &run, .run_count = 1, .depth = run.length};
      c->kernel->prepare(&rows, (tn_balance_target){shop->energies + done, size}, inputs,
                         job->tile_offsets,
                         shop->balances + (done / job->chunk * job->points + point) * block->count);
    }
  }
}

static void multiply_paired(const tn_gemm_kernel *kernel, tn_panel_product product,
                            float *corrections) {
  size_t count = product.repeats + 1;
  product.repeats = 0;
  product.corrections = corrections;
  while (count--) {
    kernel->correct(product.b, product.depth, product.columns, corrections);
    tn_multiply_prepared(kernel, &product, product.a, product.row_offsets);
    product.a += product.a_step;
    product.b += product.b_step;
    product.c += product.c_step;
    product.next_b += product.next_size;
    product.row_balances += product.rows;
  }
}

static void multiply_points(const winograd_job *job, const tile_block *block, const panel *p,
                            workshop *shop) {
  const tn_winograd *c = job->convolution;
  size_t across = c->across.points;
  tn_row_run run = {0};
  tn_panel_product product = {.rows = block->count,
                              .columns = p->width,
                              .row_offsets = job->tile_offsets,
                              .runs = &run,
                              .run_count = 1,
                              .b = shop->filters,
                              .next_b = p->weights + p->size,
                              .c_stride = (ptrdiff_t)(job->points * p->width),
                              .row_balances = shop->balances,
                              .finish = {.low = -INFINITY, .high = INFINITY},
                              .repeats = across - 1,
                              .a_step = (ptrdiff_t)job->input_point_stride,
                              .b_step = (ptrdiff_t)job->filter_point_stride,
                              .c_step = (ptrdiff_t)p->width};
  for (size_t done = 0; done < job->depth; done += run.length) {
    product.depth = run.length = TN_MIN(job->depth - done, job->chunk);
    product.resume = done > 0;
    product.next_size = p->size * run.length / (job->depth * job->points) + 1;
    for (size_t y = 0; y < c->down.points; y++) {
      transform_filters(job, p, y, done, done + run.length, shop->filters);
      product.a = shop->inputs + y * across * job->input_point_stride + done;
      product.c = shop->products + y * across * p->width;
      if (block->pairs) {
        multiply_paired(c->kernel, product, shop->corrections);
        product.row_balances += across * block->count;
      } else {
        c->kernel->multiply(&product);
      }
      product.next_b += product.next_size * across;
    }
  }
}

static size_t pixel_of(const tn_winograd *c, const tile *t, size_t y, size_t x) {
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  return (size_t)((t->sample * down->output + t->y + (int64_t)y * down->dilation) * across->output +
                  t->x + (int64_t)x * across->dilation);
}

// The transforms would turn an infinity into NaN, and spread either over the whole tile.
static void convolve_pixel_directly(const tn_winograd *c, const tile_block *block, const panel *p,
                                    size_t pixel) {
  static const float zero = 0;
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  int64_t row = (int64_t)pixel / across->output;
  const float *image = block->streams[TN_GEMM_A] + row / down->output * c->batch_stride;
  tn_finish finish = tn_epilogue_finish(&c->epilogue, block->streams, pixel, p->first);
  tn_panel_product product = {
      .rows = 1,
      .columns = p->columns,
      .row_offsets = &(ptrdiff_t){0},
      .run_count = 1,
      .scales = p->scales,
      .c = block->streams[TN_GEMM_C] + (ptrdiff_t)pixel * c->epilogue.strides[TN_GEMM_C] + p->first,
      .finish = {finish.bias, .low = -INFINITY, .high = INFINITY}};
  for (int64_t tap = 0; tap < down->kernel * across->kernel; tap++) {
    int64_t y = tn_window_origin(down, row % down->output) + tap / across->kernel * down->dilation;
    int64_t x = tn_window_origin(across, (int64_t)pixel % across->output) +
                tap % across->kernel * across->dilation;
    if (y < 0 || y >= down->input || x < 0 || x >= across->input) continue;
    product.a = image + y * c->down.input_stride + x * c->across.input_stride;
    product.b = p->weights + (size_t)tap * c->channels * p->width;
    product.depth = c->channels;
    product.runs = &(tn_row_run){0, c->channels};
    c->kernel->multiply(&product);
    product.resume = true;
  }
  // A product of no depth only finishes.
  product.a = &zero;
  product.run_count = product.depth = 0;
  product.finish = finish;
  c->kernel->multiply(&product);
}

static void transform_outputs(const winograd_job *job, const tile_block *block, const panel *p,
                              workshop *shop) {
  const tn_winograd *c = job->convolution;
  const tn_epilogue *epilogue = &c->epilogue;
  ptrdiff_t pixel_step = c->across.window.dilation;
  ptrdiff_t line_step = c->down.window.dilation * c->across.window.output;
  tn_output_lines first_pass = {shop->products, c->across.points * p->width, c->down.outputs,
                                shop->between_passes};
  tn_output_lines second_pass = {
      .products = shop->between_passes,
      .length = p->width,
      .outputs = c->across.outputs,
      .scales = p->scales,
      .columns = p->columns,
      .line_stride = line_step * epilogue->strides[TN_GEMM_C],
      .output_stride = pixel_step * epilogue->strides[TN_GEMM_C],
      .residual_line_stride = line_step * epilogue->strides[epilogue->residual_stream]};
  for (const tile *t = block->tiles; t < block->tiles + block->count;
       t++, first_pass.products += job->points * p->width) {
    if (!t->height || !t->width) continue;
    size_t pixel = pixel_of(c, t, 0, 0);
    job->down->outputs_down(&first_pass);
    second_pass.lines = t->height;
    second_pass.kept = t->width;
    second_pass.out =
        block->streams[TN_GEMM_C] + (ptrdiff_t)pixel * epilogue->strides[TN_GEMM_C] + p->first;
    second_pass.finish = tn_epilogue_finish(epilogue, block->streams, pixel, p->first);
    second_pass.finish.residual_stride *= pixel_step;
    if (job->across->outputs_across(&second_pass)) continue;
    for (size_t i = 0; i < t->height * t->width; i++)
      convolve_pixel_directly(c, block, p, pixel_of(c, t, i / t->width, i % t->width));
  }
}

// Neighbouring tiles' rows are taken together, unless other grids lie between their pixels.
static void apply_chain(const tn_winograd *c, const tile_block *block, size_t first,
                        size_t columns) {
  bool is_dense = c->across.window.dilation == 1 || c->across.points == 1;
  const tile *end = block->tiles + block->count;
  for (const tile *t = block->tiles, *next; t < end; t = next) {
    size_t width = t->width;
    for (next = t + 1; is_dense && next < end && next->x; next++) width += next->width;
    size_t together = is_dense ? width : 1;
    for (size_t y = 0; y < t->height; y++)
      for (size_t x = 0; x < width; x += together)
        tn_epilogue_apply_chain(c->kernels, &c->epilogue, block->streams, pixel_of(c, t, y, x),
                                first, together, columns);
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
    transform_inputs(job, &block, shop);
    if (block.pairs) balance_inputs(job, &block, shop);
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
    multiply_points(job, &block, &p, shop);
    transform_outputs(job, &block, &p, shop);
  }
  size_t first = tn_panel_column(kernel, c->filters, begin);
  if (c->epilogue.chain.count)
    apply_chain(c, &block, first, tn_panel_column(kernel, c->filters, end) - first);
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

static tn_status equip(winograd_job *job, int threads, tn_arena *scratch) {
  const tn_winograd *c = job->convolution;
  const tn_gemm_kernel *kernel = c->kernel;
  size_t tiles = tn_divide_up(job->tiles, job->blocks);
  size_t width = tn_round_up(TN_MIN(c->filters, kernel->max_columns), kernel->lanes);
  size_t chunks = tn_divide_up(job->depth, CHUNK_BYTES / sizeof(float) / kernel->columns);
  job->chunk = TN_MIN(tn_round_up(tn_divide_up(job->depth, chunks), kernel->lanes), job->depth);
  job->input_point_stride = tn_odd_lines(tiles * job->depth + kernel->lanes);
  job->filter_point_stride = tn_odd_lines(job->chunk * width);
  for (size_t i = 0; i < tiles; i++) job->tile_offsets[i] = (ptrdiff_t)(i * job->depth);
  TN_TRY(tn_arena_reserve(scratch, (size_t)threads, sizeof(workshop), &job->workshops));
  for (workshop *shop = job->workshops; shop < job->workshops + threads; shop++) {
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
  size_t filter_depth = (size_t)(c->down.window.kernel * c->across.window.kernel) * c->channels;
  winograd_job job = {
      .convolution = c,
      .streams = streams,
      .down = &transforms[c->down.points],
      .across = &transforms[c->across.points],
      .points = c->down.points * c->across.points,
      .depth = c->down.phases * c->across.phases * c->channels,
      .filter_depth = filter_depth,
      .matrix_size = tn_packed_size(&(tn_packing){c->kernel, {1, filter_depth}, c->filters}),
      .pairs = tn_winograd_pairs(c),
      .tiles = c->batch * c->down.tiles * c->across.tiles,
      .panels = tn_count_panels(c->kernel, c->filters)};
  if ((size_t)c->batch_stride * c->batch * sizeof(float) > CACHED_INPUT_BYTES)
    job.ahead = (ptrdiff_t)(c->across.outputs * sizeof(float)) * c->across.window.stride *
                c->across.input_stride;
  int threads = TN_MAX(team.size, 1);
  cut_tasks(&job, threads);
  TN_TRY(equip(&job, threads, scratch));
  tn_parallel_members(team, c->groups * job.blocks * job.parts, run_task, &job);
  return NULL;
}
