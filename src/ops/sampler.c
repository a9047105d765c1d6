#include "ops/sampler.h"

#include "ops/functions.h"

enum { MAX_TAPS = 4 };

static int tap_count(const tn_sampling *sampling) {
  int filter = sampling->method.filter;
  return filter == TN_NEAREST ? 1 : filter == TN_LINEAR ? 2 : MAX_TAPS;
}

tn_status tn_start_sampler(const tn_call *call, const tn_sampling *sampling, tn_sampler *sampler) {
  const tn_operand *input = call->inputs[0];
  *sampler = (tn_sampler){sampling, input->rank - 2, input->dims + 2, .room = 1};
  for (int i = 0; i < sampler->rank; i++)
    sampler->room *= (size_t)tn_clamp(sampler->sizes[i], 1, tap_count(sampling));
  return TN_NEW(call->scratch, sampler->pixels, sampler->room);
}

// The pixel that stands for the whole number `x`, or -1 for none.
static double find_pixel(const tn_sampling *sampling, double x, double size) {
  if (x >= 0 && x < size) return x;
  if (sampling->outside == TN_OUTSIDE_ZEROS || size == 0) return -1;
  if (sampling->outside == TN_OUTSIDE_BORDER || size == 1) return x < 0 ? 0 : size - 1;
  double edge = sampling->align_corners ? 0 : 0.5;
  double span = size - 1 + 2 * edge;
  double phase = fabs(fmod(x, 2 * span) + edge);
  return span - fabs(phase - span) - edge;
}

static size_t weigh_axis(const tn_sampling *sampling, double x, double size,
                         tn_weighted_pixel *pixels) {
  // Further out, every tap would give the same.
  if (sampling->outside != TN_OUTSIDE_REFLECTION) x = tn_clamp_real(x, -MAX_TAPS, size + MAX_TAPS);
  int taps = tap_count(sampling);
  double base = taps == 1 ? nearbyint(x) : floor(x);
  size_t count = 0;
  for (int tap = -((taps - 1) / 2); tap <= taps / 2; tap++) {
    double pixel = find_pixel(sampling, base + tap, size);
    if (pixel < 0) continue;
    size_t at = 0;
    while (at < count && pixels[at].index != (size_t)pixel) at++;
    if (at == count) pixels[count++] = (tn_weighted_pixel){(size_t)pixel, 0};
    pixels[at].weight += taps == 1 ? 1 : tn_filter_weight(&sampling->method, fabs(x - base - tap));
  }
  return count;
}

// The usual point: bilinear, with all four pixels inside.
static bool aim_inside_plane(tn_sampler *sampler, double y, double x) {
  int64_t width = sampler->sizes[1];
  if (!(y >= 0 && y < (double)(sampler->sizes[0] - 1) && x >= 0 && x < (double)(width - 1)))
    return false;
  int64_t row = (int64_t)y;
  int64_t column = (int64_t)x;
  double down[] = {1 - (y - (double)row), y - (double)row};
  double across[] = {1 - (x - (double)column), x - (double)column};
  for (int i = 0; i < 4; i++)
    sampler->pixels[i] = (tn_weighted_pixel){(size_t)((row + i / 2) * width + column + i % 2),
                                             down[i / 2] * across[i % 2]};
  sampler->count = 4;
  return true;
}

void tn_aim_sampler(tn_sampler *sampler, const double *coordinates) {
  bool reflects = sampler->sampling->outside == TN_OUTSIDE_REFLECTION;
  sampler->undefined = false;
  if (sampler->rank == 2 && sampler->sampling->method.filter == TN_LINEAR &&
      aim_inside_plane(sampler, coordinates[0], coordinates[1]))
    return;
  for (int i = 0; i < sampler->rank; i++)
    sampler->undefined |= isnan(coordinates[i]) || (reflects && isinf(coordinates[i]));
  sampler->count = !sampler->undefined;
  sampler->pixels[0] = (tn_weighted_pixel){0, 1};
  // Each axis multiplies the list. Going backwards lets that happen in place.
  for (int i = 0; sampler->count && i < sampler->rank; i++) {
    tn_weighted_pixel along[MAX_TAPS];
    size_t size = (size_t)sampler->sizes[i];
    size_t length = weigh_axis(sampler->sampling, coordinates[i], (double)size, along);
    for (size_t j = sampler->count; j--;) {
      tn_weighted_pixel outer = sampler->pixels[j];
      for (size_t k = 0; k < length; k++)
        sampler->pixels[j * length + k] = (tn_weighted_pixel){outer.index * size + along[k].index,
                                                              outer.weight * along[k].weight};
    }
    sampler->count *= length;
  }
}

void tn_aim_at_grid_point(tn_sampler *sampler, const double *point) {
  double coordinates[TN_MAX_RANK];
  for (int i = 0; i < sampler->rank; i++) {
    double size = (double)sampler->sizes[i];
    double along = (point[sampler->rank - 1 - i] + 1) / 2;
    coordinates[i] = sampler->sampling->align_corners ? along * (size - 1) : along * size - 0.5;
  }
  tn_aim_sampler(sampler, coordinates);
}

void tn_aim_at_tap(tn_sampler *sampler, const tn_window_axis *axes, const int64_t *position,
                   const int64_t *tap, const double *shifts) {
  double coordinates[TN_MAX_RANK];
  for (int i = 0; i < sampler->rank; i++)
    coordinates[i] =
        (double)(tn_window_origin(&axes[i], position[i]) + tap[i] * axes[i].dilation) + shifts[i];
  tn_aim_sampler(sampler, coordinates);
}
