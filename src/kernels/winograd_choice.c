// The cost model that picks a Winograd tile, or the direct method. Its unit is the time of one
// multiply-add on a vector; the other costs were fitted to single layers.

#include "kernels/product_choice.h"
#include "kernels/winograd.h"
#include "kernels/winograd_transforms.h"

// Of one sample. Fewer do not repay the corrections of the transformed filters.
enum { LEAST_PAIRED_TILES = 8 };

bool tn_winograd_set_points(tn_winograd_axis *axis, size_t points) {
  const tn_window_axis *window = &axis->window;
  axis->points = points;
  if (points == 1) {
    axis->phases = (size_t)window->kernel;
    axis->taps = axis->outputs = 1;
    axis->tiles = (size_t)window->output;
    return true;
  }
  axis->phases = (size_t)TN_MIN(window->stride, window->kernel);
  axis->taps = tn_divide_up((size_t)window->kernel, (size_t)window->stride);
  if ((window->stride > 1 && window->dilation > 1) || axis->taps == 1 || points <= axis->taps)
    return false;
  axis->outputs = points - axis->taps + 1;
  size_t grids = (size_t)window->dilation;
  axis->tiles = grids * tn_divide_up(tn_divide_up((size_t)window->output, grids), axis->outputs);
  return true;
}

static double count_tiles(const tn_winograd *c) {
  return (double)c->deep.window.output * (double)c->down.tiles * (double)c->across.tiles;
}

bool tn_winograd_pairs(const tn_winograd *c) {
  return c->kernel->balance && count_tiles(c) >= LEAST_PAIRED_TILES &&
         tn_pairing_pays(c->kernels, c->filters, tn_winograd_depth(c));
}

static double vectors(const tn_winograd *c, size_t count) {
  return (double)tn_divide_up(count, c->kernel->lanes);
}

// For one row.
static double product_cost(const tn_winograd *c, double depth, bool is_paired) {
  if (!is_paired) return vectors(c, c->filters) * (depth * 1.04 + 4);
  double step = c->kernel->lanes < 16 ? 0.9 : 0.74;
  return vectors(c, c->filters) * (depth * step + 6) + depth / (double)c->kernel->lanes * 8 + 20;
}

static double direct_cost(const tn_winograd *c) {
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  double depth = (double)c->deep.window.kernel * (double)down->kernel * (double)across->kernel *
                 (double)c->channels;
  double padding = vectors(c, c->channels) * 4 * (double)(down->stride * across->stride);
  return (double)c->deep.window.output * (double)down->output * (double)across->output *
         (product_cost(c, depth, c->kernel->balance) + padding);
}

static double transformed_cost(const tn_winograd *c) {
  bool is_paired = tn_winograd_pairs(c);
  double tiles = count_tiles(c);
  double points = (double)(c->down.points * c->across.points);
  double depth = (double)tn_winograd_depth(c);
  // The phases across share vectors, and a call's fixed cost shows where there are few channels.
  double inputs = (double)c->deep.window.kernel * (double)c->down.phases *
                  (points * (vectors(c, c->across.phases * c->channels) * 8 + 6) + 120);
  double outputs = vectors(c, c->filters) * (points * 5 + 40) + 60;
  // The filters are transformed again for each block of about 64 tiles.
  double filters = depth * vectors(c, c->filters) * points * (is_paired ? 6 : 5);
  // Fewer than four rows cannot keep the units busy.
  double products = TN_MAX(tiles, 4) * points * product_cost(c, depth, is_paired);
  return tiles * (inputs + outputs) + products + TN_MAX(tiles / 64, 1) * filters;
}

double tn_winograd_cycles(const tn_winograd *c) {
  return (double)c->groups * transformed_cost(c) / 2;
}

// Eight points have four times the error of six, and gain little for few taps.
static bool try_points(tn_winograd_axis *axis, size_t points) {
  return tn_winograd_set_points(axis, points) && (points < TN_MAX_POINTS || axis->taps > 4);
}

bool tn_winograd_choose(tn_winograd *convolution) {
  static const size_t sizes[] = {1, 4, 6, TN_MAX_POINTS};
  // A near tie goes to the direct method, which is more exact.
  double least = 0.9 * direct_cost(convolution);
  bool found = false;
  tn_winograd trial = *convolution;
  for (size_t y = 0; y < TN_COUNT_OF(sizes); y++) {
    for (size_t x = !y; x < TN_COUNT_OF(sizes); x++) {
      if (!try_points(&trial.down, sizes[y]) || !try_points(&trial.across, sizes[x])) continue;
      double cost = transformed_cost(&trial);
      if (cost >= least) continue;
      least = cost;
      *convolution = trial;
      found = true;
    }
  }
  return found;
}
