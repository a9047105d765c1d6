// A picture is filtered one axis at a time, with weights in fixed point and rounding after each
// pass. That is how Pillow does it, and most models were trained on Pillow's pixels.
#include <math.h>

#include "files/image.h"

enum { WEIGHT_BITS = 22 };

// The source pixels that make one pixel of the result.
typedef struct filter_window {
  size_t first, count;
  int32_t *weights;
} filter_window;

static double triangle(size_t pixel, double centre, double radius) {
  return fmax(0, 1 - fabs(((double)pixel - centre + 0.5) * (1 / radius)));
}

static tn_status make_window(tn_arena *arena, size_t length, double scale, size_t position,
                             filter_window *window) {
  double radius = fmax(scale, 1);
  double centre = ((double)position + 0.5) * scale;
  window->first = (size_t)fmax(centre - radius + 0.5, 0);
  window->count = TN_MIN((size_t)(centre + radius + 0.5), length) - window->first;
  TN_TRY(TN_NEW(arena, window->weights, window->count));
  double total = 0;
  for (size_t i = 0; i < window->count; i++) total += triangle(window->first + i, centre, radius);
  for (size_t i = 0; i < window->count; i++) {
    double weight = triangle(window->first + i, centre, radius) / total;
    window->weights[i] = (int32_t)(weight * (1 << WEIGHT_BITS) + 0.5);
  }
  return NULL;
}

static uint16_t apply_window(const filter_window *window, const uint16_t *line, size_t stride,
                             unsigned white) {
  int64_t sum = 1 << (WEIGHT_BITS - 1);
  for (size_t i = 0; i < window->count; i++)
    sum += (int64_t)window->weights[i] * line[(window->first + i) * stride];
  return (uint16_t)TN_MIN(sum >> WEIGHT_BITS, white);
}

// Filters the middle axis of the pixels, seen as [outer, *length, inner].
static tn_status resize_axis(tn_arena *arena, tn_image *image, size_t outer, size_t *length,
                             size_t inner, tn_image_span span) {
  if (span.scaled == *length && span.count == *length) return NULL;
  uint16_t *target;
  TN_TRY(TN_NEW(arena, target, tn_size_mul(outer * inner, span.count)));
  filter_window *windows;
  TN_TRY(TN_NEW(arena, windows, span.count));
  double scale = (double)*length / (double)span.scaled;
  for (size_t i = 0; i < span.count; i++)
    TN_TRY(make_window(arena, *length, scale, span.first + i, &windows[i]));

  const uint16_t *source = image->pixels;
  image->pixels = target;
  for (size_t block = 0; block < outer; block++, source += *length * inner)
    for (size_t position = 0; position < span.count; position++)
      for (size_t i = 0; i < inner; i++)
        *target++ = apply_window(&windows[position], source + i, inner, image->white);
  *length = span.count;
  return NULL;
}

static tn_status resize_down(tn_arena *arena, tn_image *image, tn_image_span span) {
  return resize_axis(arena, image, 1, &image->height, image->width * image->channels, span);
}

tn_status tn_image_resize(tn_arena *arena, tn_image *image, tn_image_span across,
                          tn_image_span down) {
  // The order shows in the rounding. This is the one that Pillow 13 was seen to choose.
  int64_t lost_rows = (int64_t)image->height - (int64_t)down.scaled;
  int64_t lost_columns = (int64_t)image->width - (int64_t)across.scaled;
  bool down_first = lost_rows > 0 && lost_rows > 2 * lost_columns;
  if (down_first) TN_TRY(resize_down(arena, image, down));
  TN_TRY(resize_axis(arena, image, image->height, &image->width, image->channels, across));
  return down_first ? NULL : resize_down(arena, image, down);
}
