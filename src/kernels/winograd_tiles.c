// Winograd's tiles on their way in from the input's pixels, and out to the output's.
#include "kernels/winograd_job.h"

// The plane of the input that a tap of the deep axis reads, or NULL in the padding.
static const float *locate_plane(const tn_winograd *c, const tile_block *block, int64_t plane,
                                 int64_t tap) {
  const tn_window_axis *deep = &c->deep.window;
  int64_t z = tn_window_origin(deep, plane % deep->output) + tap * deep->dilation;
  if (z < 0 || z >= deep->input) return NULL;
  return block->streams[TN_GEMM_A] + plane / deep->output * c->batch_stride +
         z * c->deep.input_stride;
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

static void transform_tile(const winograd_job *job, const workshop *shop, const tile *t,
                           const float *image, float *out) {
  const tn_winograd *c = job->convolution;
  const tn_winograd_axis *across = &c->across;
  // Away from the edges, the phases across are one run of memory, and share vectors.
  int64_t origin = tn_window_origin(&across->window, t->x);
  int64_t reach = (int64_t)(across->points - 1) * across->window.stride + (int64_t)across->phases;
  bool is_one_run = across->input_stride == (ptrdiff_t)c->channels &&
                    across->window.dilation == 1 && origin >= 0 &&
                    origin + reach <= across->window.input;
  size_t together = is_one_run ? across->phases : 1;
  size_t length = together * c->channels;
  for (size_t phase_y = 0; phase_y < c->down.phases; phase_y++) {
    input_line rows = {0};
    if (image) locate_inputs(&c->down, t->y, phase_y, &rows);
    for (size_t phase_x = 0; phase_x < across->phases; phase_x += together, out += length) {
      input_line columns;
      locate_inputs(across, t->x, phase_x, &columns);
      for (size_t at = 0; at < length; at += STRETCH)
        transform_stretch(job, shop, image ? image + at : shop->inputs, &rows, &columns,
                          TN_MIN(length - at, STRETCH), out + at);
    }
  }
}

void tn_transform_inputs(const winograd_job *job, const tile_block *block, workshop *shop) {
  const tn_winograd *c = job->convolution;
  size_t step = job->depth / (size_t)c->deep.window.kernel;
  float *out = shop->inputs;
  for (const tile *t = block->tiles; t < block->tiles + block->count; t++)
    for (int64_t tap = 0; tap < c->deep.window.kernel; tap++, out += step)
      transform_tile(job, shop, t, locate_plane(c, block, t->plane, tap), out);
}

static size_t pixel_of(const tn_winograd *c, const tile *t, size_t y, size_t x) {
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  return (size_t)((t->plane * down->output + t->y + (int64_t)y * down->dilation) * across->output +
                  t->x + (int64_t)x * across->dilation);
}

// The transforms would turn an infinity into NaN, and spread either over the whole tile.
static void convolve_pixel_directly(const tn_winograd *c, const tile_block *block, const panel *p,
                                    size_t pixel) {
  static const float zero = 0;
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  int64_t row = (int64_t)pixel / across->output;

  tn_finish finish = tn_epilogue_finish(&c->epilogue, block->streams, pixel, p->first);
  tn_panel_product product = {
      .rows = 1,
      .columns = p->columns,
      .row_offsets = &(ptrdiff_t){0},
      .run_count = 1,
      .scales = p->scales,
      .c = block->streams[TN_GEMM_C] + (ptrdiff_t)pixel * c->epilogue.strides[TN_GEMM_C] + p->first,
      .finish = {finish.bias, .low = -INFINITY, .high = INFINITY}};
  int64_t plane_taps = down->kernel * across->kernel;
  for (int64_t tap = 0; tap < c->deep.window.kernel * plane_taps; tap++) {
    const float *image = locate_plane(c, block, row / down->output, tap / plane_taps);
    int64_t y = tn_window_origin(down, row % down->output) +
                tap % plane_taps / across->kernel * down->dilation;
    int64_t x = tn_window_origin(across, (int64_t)pixel % across->output) +
                tap % across->kernel * across->dilation;
    if (!image || y < 0 || y >= down->input || x < 0 || x >= across->input) continue;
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

void tn_transform_outputs(const winograd_job *job, const tile_block *block, const panel *p,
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
void tn_apply_chain_to_tiles(const tn_winograd *c, const tile_block *block, size_t first,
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
