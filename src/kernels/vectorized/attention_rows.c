// Preparing the rows that attention reads: gathering them, and rotary embedding.
#include "kernels/vectorized/attention_scores.h"

void TN_FOR_ISA(tn_gather_matrix)(const tn_strided_matrix *source, size_t rows, size_t columns,
                                  float *target) {
  const tn_strided_matrix matrix = {source->data, source->row_stride, source->column_stride};
  if (matrix.column_stride == 1 || matrix.row_stride != 1) {
    for (size_t row = 0; row < rows; row++, target += columns)
      FOR_VECTORS(at, count, columns,
                  { vec_store_some(target + at, load_elements(&matrix, row, at, count), count); });
    return;
  }
  const tn_strided_matrix transposed = {matrix.data, matrix.column_stride, 1};
  for (size_t row = 0; row < rows; row += LANES) {
    size_t height = TN_MIN(rows - row, LANES);
    FOR_VECTORS(at, count, columns, {
      vec lines[LANES];
      load_columns(&transposed, (tile){at, row, count, height}, lines);
      for (size_t i = 0; i < height; i++)
        vec_store_some(target + (row + i) * columns + at, lines[i], count);
    });
  }
}

#define NEIGHBOUR(i, unused) ((i) ^ 1)
// Lane i / 2 of the first vector for even lanes, and of the second for odd ones.
#define ALTERNATING(i, unused) ((i) / 2 + (i) % 2 * LANES)

void TN_FOR_ISA(tn_rotate_pairs)(size_t pairs, bool interleaved, const float *cosines,
                                 const float *sines, const float *x, float *out) {
  if (interleaved) {
    FOR_VECTORS(at, count, 2 * pairs, {
      vec cosine = vec_load_part(cosines + at / 2, tn_divide_up(count, 2));
      vec sine = vec_load_part(sines + at / 2, tn_divide_up(count, 2));
      vec own = vec_load_some(x + at, count);
      vec across = vec_shuffle(-sine, sine, ALTERNATING, 0) * vec_shuffle(own, own, NEIGHBOUR, 0);
      vec_store_some(out + at, vec_fma(vec_shuffle(cosine, cosine, ALTERNATING, 0), own, across),
                     count);
    });
    return;
  }
  FOR_VECTORS(at, count, pairs, {
    vec cosine = vec_load_some(cosines + at, count);
    vec sine = vec_load_some(sines + at, count);
    vec real = vec_load_some(x + at, count);
    vec imaginary = vec_load_some(x + pairs + at, count);
    vec_store_some(out + at, vec_fma(cosine, real, -sine * imaginary), count);
    vec_store_some(out + pairs + at, vec_fma(cosine, imaginary, sine * real), count);
  });
}
