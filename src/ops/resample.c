#include "ops/resample.h"

#include <math.h>

static double source_coordinate(const tn_resample_method *method, const tn_resample_axis *axis,
                                double x) {
  double input = (double)axis->input;
  double output = (double)axis->output;
  double centered = (x + 0.5) / axis->scale;
  switch (method->coordinates) {
    case TN_ASYMMETRIC: return x / axis->scale;
    case TN_HALF_PIXEL_FOR_NEAREST: return centered;
    case TN_HALF_PIXEL: return centered - 0.5;
    case TN_PYTORCH_HALF_PIXEL: return output > 1 ? centered - 0.5 : 0;
    case TN_HALF_PIXEL_SYMMETRIC: return (input - output / axis->scale) / 2 + centered - 0.5;
    case TN_ALIGN_CORNERS: return output > 1 ? x * (input - 1) / (output - 1) : 0;
    default: {
      double along = output > 1 ? x / (output - 1) : 0.5;
      return (axis->crop_start + along * (axis->crop_end - axis->crop_start)) * (input - 1);
    }
  }
}

static int64_t nearest_index(const tn_resample_method *method, const tn_resample_axis *axis,
                             double exact) {
  // Scales are float32, so a coordinate this close to a tie or a whole number was meant as one.
  double x = (float)exact;
  bool up = method->rounding == TN_ROUND_UP ||
            (method->rounding == TN_ROUND_BY_DIRECTION && axis->scale < 1);
  double index = up ? ceil(x) : floor(x);
  if (method->rounding == TN_ROUND_HALF_DOWN) index = ceil(x - 0.5);
  if (method->rounding == TN_ROUND_HALF_UP) index = floor(x + 0.5);
  return (int64_t)fmin(fmax(index, 0), (double)axis->input - 1);
}

double tn_filter_weight(const tn_resample_method *method, double distance) {
  if (method->filter == TN_LINEAR) return fmax(1 - distance, 0);
  double a = method->cubic_a;
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

// Taps past either end fall on the edge element, unless they are excluded.
static tn_status weigh(tn_arena *arena, const tn_resample_method *method,
                       const tn_resample_axis *axis, double x, tn_sample *sample) {
  double squeeze = method->antialias ? fmin(axis->scale, 1) : 1;
  double reach = (method->filter == TN_LINEAR ? 1 : 2) / squeeze;
  int64_t low = (int64_t)floor(x - reach) + 1;
  int64_t high = (int64_t)ceil(x + reach) - 1;
  sample->first = tn_clamp(low, 0, axis->input - 1);
  sample->count = tn_clamp(high, 0, axis->input - 1) - sample->first + 1;
  double *weights;
  TN_TRY(TN_NEW(arena, weights, (size_t)sample->count));
  double total = 0;
  for (int64_t tap = low; tap <= high; tap++) {
    int64_t inside = tn_clamp(tap, 0, axis->input - 1);
    if (method->exclude_outside && inside != tap) continue;
    double weight = tn_filter_weight(method, fabs((double)tap - x) * squeeze);
    weights[inside - sample->first] += weight;
    total += weight;
  }
  for (int64_t i = 0; i < sample->count; i++) weights[i] /= total;
  sample->weights = weights;
  return NULL;
}

tn_status tn_plan_samples(tn_arena *arena, const tn_resample_method *method,
                          const tn_resample_axis *axis, tn_sample **samples) {
  static const double whole = 1;
  TN_TRY(TN_NEW(arena, *samples, (size_t)axis->output));
  for (int64_t i = 0; i < axis->output; i++) {
    double x = source_coordinate(method, axis, (double)i);
    if (method->coordinates == TN_CROP && !(x >= 0 && (float)x <= (float)(axis->input - 1)))
      continue;
    if (method->filter == TN_NEAREST)
      (*samples)[i] = (tn_sample){nearest_index(method, axis, x), 1, &whole};
    else
      TN_TRY(weigh(arena, method, axis, x, &(*samples)[i]));
  }
  return NULL;
}
