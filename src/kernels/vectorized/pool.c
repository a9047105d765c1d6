// Max and average pooling over channels-last pixels.
#include "kernels/vectorized/entries.h"

// Several vectors of channels share the loops over a window, which are short.
enum { ABREAST = 4 };

typedef struct window {
  const float *corner;
  size_t rows, columns;
  ptrdiff_t row_stride, column_stride;
  float scale;
} window;

INLINE void pool_vectors(const window *w, size_t channel, float *output, const int vectors,
                         size_t count, const bool average) {
  vec results[ABREAST];
  UNROLL for (int v = 0; v < vectors; v++) results[v] = vec_splat(average ? 0 : -INFINITY);
  for (size_t y = 0; y < w->rows; y++) {
    for (size_t x = 0; x < w->columns; x++) {
      const float *pixel =
          w->corner + (ptrdiff_t)y * w->row_stride + (ptrdiff_t)x * w->column_stride;
      UNROLL for (int v = 0; v < vectors; v++) {
        vec values = vec_load_some(pixel + channel + v * LANES, count);
        results[v] = average ? results[v] + values : vec_max(results[v], values);
      }
    }
  }
  UNROLL for (int v = 0; v < vectors; v++) vec_store_some(
      output + channel + v * LANES, average ? results[v] * w->scale : results[v], count);
}

INLINE void pool_row(const tn_window_row *row, const bool average) {
  const tn_window_axis *across = row->across;
  size_t channels = row->channels;
  window w = {row->input, row->input_rows, 0, row->row_stride,
              across->dilation * row->pixel_stride};
  for (int64_t pixel = 0; pixel < across->output; pixel++) {
    tn_taps taps = tn_window_taps(across, pixel);
    w.columns = (size_t)(taps.end - taps.first);
    int64_t first = tn_window_origin(across, pixel) + taps.first * across->dilation;
    if (w.columns) w.corner = row->input + first * row->pixel_stride;
    if (average)
      w.scale =
          1 / (float)(row->row_divisor * tn_window_divisor(across, pixel, row->count_padding));
    float *output = row->output + pixel * row->output_stride;
    size_t done = 0;
    for (; done + ABREAST * LANES <= channels; done += ABREAST * LANES)
      pool_vectors(&w, done, output, ABREAST, LANES, average);
    FOR_VECTORS(at, count, channels - done,
                { pool_vectors(&w, done + at, output, 1, count, average); });
  }
}

void TN_FOR_ISA(tn_max_pool_row)(const tn_window_row *row) { pool_row(row, false); }
void TN_FOR_ISA(tn_average_pool_row)(const tn_window_row *row) { pool_row(row, true); }
