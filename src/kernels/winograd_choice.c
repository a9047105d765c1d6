// The cost model that picks a Winograd tile, or the direct method.
#include <stdlib.h>

#include "kernels/winograd.h"
#include "kernels/winograd_transforms.h"

bool tn_winograd_set_points(tn_winograd_axis *axis, size_t points) {
  const tn_window_axis *window = &axis->window;
  if (window->stride > 1 && window->dilation > 1) return false;
  axis->phases = (size_t)TN_MIN(window->stride, window->kernel);
  axis->taps = tn_divide_up((size_t)window->kernel, (size_t)window->stride);
  if (axis->taps == 1 ? points != 1 : points <= axis->taps) return false;
  axis->points = points;
  axis->outputs = points - axis->taps + 1;
  size_t grids = (size_t)window->dilation;
  axis->tiles = grids * tn_divide_up(tn_divide_up((size_t)window->output, grids), axis->outputs);
  return true;
}

static double vectors(const tn_winograd *c, size_t count) {
  return (double)tn_divide_up(count, c->kernels->gemm.lanes);
}

// Two units multiply and add, and each sum costs a few cycles to start and store.
static double product_cycles(const tn_winograd *c, double depth) {
  return vectors(c, c->filters) * (depth / 2 + 2);
}

static double direct_cycles(const tn_winograd *c) {
  const tn_window_axis *down = &c->down.window;
  const tn_window_axis *across = &c->across.window;
  return (double)c->groups * (double)down->output * (double)across->output *
         product_cycles(c, (double)down->kernel * (double)across->kernel * (double)c->channels);
}

// Per vector, for one pass. A call's fixed cost shows where there are few channels.
static double pass_cycles(const tn_winograd_axis *axis) { return axis->points == 8 ? 2 : 1.5; }

double tn_winograd_cycles(const tn_winograd *c) {
  double tiles = (double)c->down.tiles * (double)c->across.tiles;
  double points = (double)(c->down.points * c->across.points);
  double phases = (double)(c->down.phases * c->across.phases);
  double depth = phases * (double)c->channels;
  double passes = pass_cycles(&c->down) + pass_cycles(&c->across);
  double inputs = phases * (points * (vectors(c, c->channels) * passes + 3) + 60);
  double outputs = vectors(c, c->filters) * (points * passes * 0.8 + 30);
  // The filters are transformed again for each block of about 48 tiles.
  double taps = (double)(c->down.taps * c->across.taps);
  double filters =
      depth * vectors(c, c->filters) * (points * 0.6 + taps * (double)c->down.points * 0.5);
  // Fewer than four rows cannot keep the units busy.
  double products = TN_MAX(tiles, 4) * points * product_cycles(c, depth);
  return (double)c->groups *
         (tiles * (inputs + outputs) + products + TN_MAX(tiles / 48, 1) * filters);
}

bool tn_winograd_choose(tn_winograd *convolution) {
  static const size_t sizes[] = {1, 4, 6, TN_MAX_POINTS};
  // A near tie goes to the direct method, which is more exact.
  double least = 0.85 * direct_cycles(convolution);
  if (getenv("W_ALL")) least *= 100;
  if (getenv("W_NONE")) return false;
  bool found = false;
  tn_winograd trial = *convolution;
  for (size_t y = 0; y < TN_COUNT_OF(sizes); y++) {
    for (size_t x = 0; x < TN_COUNT_OF(sizes); x++) {
      if (!tn_winograd_set_points(&trial.down, sizes[y]) ||
          !tn_winograd_set_points(&trial.across, sizes[x]))
        continue;
      if (!getenv("W_8") &&
          ((sizes[y] == 8 && trial.down.taps <= 3) || (sizes[x] == 8 && trial.across.taps <= 3)))
        continue;
      double cycles = tn_winograd_cycles(&trial);
      if (cycles >= least) continue;
      least = cycles;
      *convolution = trial;
      found = true;
    }
  }
  return found;
}
