// Max and average pooling of maps whose pixels lie side by side: first down the rows of a band,
// into padded lines, then along those.
#include "kernels/sliding.h"
#include "kernels/vectorized/entries.h"

#define EVEN_LANES(i, unused) (2 * (i))

INLINE vec pool_with(vec result, vec x, const bool average) {
  return average ? result + x : vec_max(result, x);
}

INLINE void pool_down(const tn_planar_pool *pool, const float *plane, int64_t y, size_t width,
                      float *line, const bool average) {
  tn_taps taps = tn_window_taps(&pool->down, y);
  ptrdiff_t step = pool->down.dilation * pool->row_stride;
  ptrdiff_t first = tn_window_origin(&pool->down, y) * pool->row_stride + taps.first * step;
  FOR_VECTORS(at, count, width, {
    vec result = vec_splat(average ? 0 : -INFINITY);
    for (int64_t k = 0; k < taps.end - taps.first; k++)
      result = pool_with(result, vec_load_some(plane + first + k * step + at, count), average);
    vec_store_some(line + at, result, count);
  });
}

INLINE void pool_across(const tn_planar_pool *pool, const float *line, int64_t y, float *output,
                        const bool average, const size_t stride) {
  const tn_window_axis across = pool->across;
  float rows = average ? (float)tn_window_divisor(&pool->down, y, pool->count_padding) : 0;
  FOR_VECTORS(at, count, (size_t)across.output, {
    vec result = vec_splat(average ? 0 : -INFINITY);
    const float *tap = line + at * stride;
    for (int64_t k = 0; k < across.kernel; k++, tap += across.dilation) {
      vec x = vec_load(tap);
      if (stride == 2) x = vec_shuffle(x, vec_load(tap + LANES), EVEN_LANES, 0);
      result = pool_with(result, x, average);
    }
    if (average) result /= vec_load_some(pool->divisors + at, count) * rows;
    vec_store_some(output + at, result, count);
  });
}

INLINE void pool_rows(const tn_planar_pool *pool, size_t begin, size_t end, const float *input,
                      float *output, const bool average) {
  const tn_window_axis *across = &pool->across;
  size_t height = (size_t)pool->down.output;
  size_t line = tn_round_up((size_t)tn_padded_size(across), LANES);
  size_t most = TN_MIN(TN_MIN(TN_MAX_POOLED_LINE / line, height), end - begin);
  // The last vectors of a line read past its end, for lanes that are not stored.
  _Alignas(vec) float lines[TN_MAX_POOLED_LINE + 2 * LANES];
  for (size_t at = 0; at < most * line + 2 * LANES; at += LANES)
    vec_store(lines + at, vec_splat(average ? 0 : -INFINITY));
  for (size_t rows; begin < end; begin += rows) {
    size_t plane = begin / height;
    size_t y = begin % height;
    rows = TN_MIN(TN_MIN(most, height - y), end - begin);
    const float *from = input + (ptrdiff_t)(plane / pool->channels) * pool->batch_stride +
                        (ptrdiff_t)(plane % pool->channels) * pool->channel_stride;
    for (size_t i = 0; i < rows; i++)
      pool_down(pool, from, (int64_t)(y + i), (size_t)across->input,
                lines + i * line + across->pad_begin, average);
    for (size_t i = 0; i < rows; i++) {
      float *to = output + (begin + i) * (size_t)across->output;
      if (across->stride == 1)
        pool_across(pool, lines + i * line, (int64_t)(y + i), to, average, 1);
      else
        pool_across(pool, lines + i * line, (int64_t)(y + i), to, average, 2);
    }
  }
}

void TN_FOR_ISA(tn_pool_planar_rows)(const tn_planar_pool *pool, size_t begin, size_t end,
                                     const float *input, float *output) {
  if (pool->divisors)
    pool_rows(pool, begin, end, input, output, true);
  else
    pool_rows(pool, begin, end, input, output, false);
}
