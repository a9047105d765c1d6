// Convolution over channels-last pixels, depthwise or in groups narrower than a vector. Vectors run
// along the channels; a tile is several neighbouring pixels, which share most of what they load.
#include "kernels/vectorized/entries.h"

enum { PIXELS = 8, MAX_WIDTH = 7 };

#define EACH_PIXEL UNROLL for (int p = 0; p < PIXELS; p++)

// A tile's place in the row. Columns count from its first window's first tap.
typedef struct tile {
  int64_t pixel, pixels;
  int64_t origin;
  int64_t first_column, end_column;  // Those inside the input.
} tile;

// One vector of the input's channels. With groups, each lane picks a channel of its own group.
typedef struct source {
  const float *input;
  size_t count;
  bool is_grouped;
  vec_bits picks;
} source;

INLINE vec load_source(const source *s, ptrdiff_t offset) {
  vec x = vec_load_some(s->input + offset, s->count);
  return s->is_grouped ? vec_permute(x, s->picks) : x;
}

// For a width and stride known here, each input column is loaded once for all the taps that use it.
INLINE void add_shared_columns(vec *sums, const source *s, ptrdiff_t step, const float *weights,
                               size_t tap_stride, const tile *t, const int width, const int stride,
                               const bool at_edge) {
  vec taps[MAX_WIDTH];
  UNROLL for (int k = 0; k < width; k++) taps[k] = vec_load(weights + k * tap_stride);
  ptrdiff_t offset = t->origin * step;
  UNROLL for (int column = 0; column < (PIXELS - 1) * stride + width; column++) {
    if (!at_edge || (column >= t->first_column && column < t->end_column)) {
      vec x = load_source(s, offset);
      EACH_PIXEL {
        int k = column - p * stride;
        if (k >= 0 && k < width) sums[p] = vec_accumulate(sums[p], x, taps[k]);
      }
    }
    offset += step;
  }
}

INLINE void add_any_columns(vec *sums, const tn_window_row *row, const source *s,
                            const float *weights, size_t tap_stride, const tile *t) {
  const tn_window_axis *across = row->across;
  for (int64_t k = 0; k < across->kernel; k++) {
    vec tap = vec_load(weights + (size_t)k * tap_stride);
    EACH_PIXEL {
      int64_t column = p * across->stride + k * across->dilation;
      if (column >= t->first_column && column < t->end_column)
        sums[p] = vec_fma(load_source(s, (t->origin + column) * row->pixel_stride), tap, sums[p]);
    }
  }
}

// What the code is compiled for. A width of 0 stands for any window.
typedef struct shape {
  int width, stride;
  bool is_grouped;
} shape;

INLINE void convolve_vector(const tn_window_row *row, const tile *t, size_t channel, size_t count,
                            const shape form, const bool at_edge) {
  static const uint32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  size_t depth = form.is_grouped ? row->group_channels : 1;
  int shift = form.is_grouped ? __builtin_ctzl(row->group_filters) : 0;
  size_t tap_stride = depth * row->padded_channels;
  vec sums[PIXELS];
  vec bias = row->finish.bias ? vec_load_some(row->finish.bias + channel, count) : vec_splat(0);
  EACH_PIXEL sums[p] = bias;
  for (size_t y = 0; y < row->input_rows; y++) {
    source s = {row->input + (ptrdiff_t)y * row->row_stride + (channel >> shift) * depth,
                (count >> shift) * depth, form.is_grouped,
                ((vec_bits)vec_load(lane_numbers) >> shift) * (uint32_t)depth};
    const float *weights = row->weights + y * (size_t)row->across->kernel * tap_stride + channel;
    for (size_t i = 0; i < depth; i++, s.picks += 1, weights += row->padded_channels) {
      if (form.width)
        add_shared_columns(sums, &s, row->pixel_stride, weights, tap_stride, t, form.width,
                           form.stride, at_edge);
      else
        add_any_columns(sums, row, &s, weights, tap_stride, t);
    }
  }
  float *output = row->output + t->pixel * row->output_stride + channel;
  EACH_PIXEL if (!at_edge || p < t->pixels)
      vec_store_some(output + p * row->output_stride,
                     vec_clamp(sums[p], row->finish.low, row->finish.high), count);
}

INLINE void convolve_row(const tn_window_row *given, const shape form) {
  // Stores cannot change a local copy, so its fields can stay in registers.
  const tn_window_row row = *given;
  const tn_window_axis *across = row.across;
  int64_t span = (PIXELS - 1) * across->stride + (across->kernel - 1) * across->dilation + 1;
  size_t whole = row.channels / LANES * LANES;
  for (int64_t pixel = 0; pixel < across->output; pixel += PIXELS) {
    int64_t origin = tn_window_origin(across, pixel);
    tile t = {pixel, TN_MIN(across->output - pixel, PIXELS), origin, -origin,
              across->input - origin};
    if (form.width && t.pixels == PIXELS && origin >= 0 && span <= t.end_column)
      for (size_t c = 0; c < whole; c += LANES) convolve_vector(&row, &t, c, LANES, form, false);
    else
      for (size_t c = 0; c < whole; c += LANES) convolve_vector(&row, &t, c, LANES, form, true);
    if (whole < row.channels) convolve_vector(&row, &t, whole, row.channels % LANES, form, true);
  }
}

#define SHAPE(name, ...)                                                 \
  static __attribute__((noinline)) void name(const tn_window_row *row) { \
    convolve_row(row, (shape){__VA_ARGS__});                             \
  }

SHAPE(convolve_3, 3, 1)
SHAPE(convolve_3_by_2, 3, 2)
SHAPE(convolve_5, 5, 1)
SHAPE(convolve_5_by_2, 5, 2)
SHAPE(convolve_7, 7, 1)
SHAPE(convolve_any, 0, 0)
SHAPE(convolve_groups_3, 3, 1, true)
SHAPE(convolve_groups_3_by_2, 3, 2, true)
SHAPE(convolve_groups, 0, 0, true)

void TN_FOR_ISA(tn_depthwise_row)(const tn_window_row *row) {
  int64_t width = row->across->dilation == 1 ? row->across->kernel : 0;
  int64_t stride = row->across->stride;
  if (row->group_filters > 1 && width == 3 && stride <= 2)
    (stride == 1 ? convolve_groups_3 : convolve_groups_3_by_2)(row);
  else if (row->group_filters > 1)
    convolve_groups(row);
  else if (width == 3 && stride <= 2)
    (stride == 1 ? convolve_3 : convolve_3_by_2)(row);
  else if (width == 5 && stride <= 2)
    (stride == 1 ? convolve_5 : convolve_5_by_2)(row);
  else
    (width == 7 && stride == 1 ? convolve_7 : convolve_any)(row);
}
