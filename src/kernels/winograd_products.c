// Winograd's filters, transformed a piece at a time, and the products at each point.
#include <string.h>

#include "kernels/winograd_job.h"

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
    size_t phase_y = phase / c->across.phases % c->down.phases;
    size_t first_row =
        phase / c->across.phases / c->down.phases * (size_t)c->down.window.kernel + phase_y;
    size_t phase_x = phase % c->across.phases;
    count = TN_MIN(end - begin, c->channels - channel);
    tn_filter_window window = {
        .taps = p->weights + first_row * row_size + phase_x * tap_size + channel * p->width,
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

// A channel's energy is the mean of its taps'.
void tn_balance_inputs(const winograd_job *job, const tile_block *block, workshop *shop) {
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

void tn_multiply_points(const winograd_job *job, const tile_block *block, const panel *p,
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
