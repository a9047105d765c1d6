// Packing a panel of B: its rows one after another, each padded with zeros to whole vectors.
#include "kernels/vectorized/bfloat16.h"
#include "kernels/vectorized/tile.h"

typedef struct panel {
  float *data;
  size_t width;
  const float *scale;
} panel;

// In a halved panel the rows may come in any order, so each keeps its neighbour's half.
INLINE void put(const panel *to, size_t row, size_t column, size_t count, vec values,
                const bool is_halved) {
  if (to->scale) values *= vec_load_some(to->scale + column, count);
  float *place = to->data + (is_halved ? row / 2 : row) * to->width + column;
  if (is_halved) {
    vec_bits rounded = (vec_bits)vec_round_to_bfloat16(values);
    vec_bits kept = (vec_bits)vec_load(place);
    values = (vec)(row % 2 ? rounded | (kept & 0xFFFFU) : rounded >> 16 | (kept & 0xFFFF0000U));
  }
  vec_store(place, values);
}

// For a source in which each column is gapless, with the outer index running fastest.
INLINE void transpose_columns(const tn_pack_source *layout, const tn_unaligned_float *source,
                              size_t column, size_t count, const panel *to, const bool is_halved) {
  size_t depth = layout->outer_count * layout->inner_count;
  size_t row = 0;
  FOR_VECTORS(at, length, depth, {
    vec square[LANES];
    UNROLL for (size_t i = 0; i < LANES; i++) square[i] =
        i < count
            ? vec_load_some(source + (ptrdiff_t)(column + i) * layout->column_stride + at, length)
            : vec_splat(0);
    vec_transpose(square);
    for (size_t i = 0; i < length; i++) {
      put(to, row, column, count, square[i], is_halved);
      row += layout->inner_count;
      if (row >= depth) row -= depth - 1;
    }
  });
}

INLINE void gather_row(const tn_unaligned_float *from, ptrdiff_t step, size_t columns, size_t row,
                       const panel *to, const bool is_halved) {
  FOR_VECTORS(column, count, columns, {
    vec values = vec_splat(0);
    if (step == 1)
      values = vec_load_some(from + column, count);
    else
      for (size_t i = 0; i < count; i++) values[i] = from[(ptrdiff_t)(column + i) * step];
    put(to, row, column, count, values, is_halved);
  });
}

INLINE void pack(const tn_pack_source *layout, const tn_unaligned_float *source, size_t columns,
                 const panel *to, const bool is_halved) {
  bool has_gapless_columns = layout->inner_stride == (ptrdiff_t)layout->outer_count &&
                             (layout->outer_stride == 1 || layout->outer_count == 1);
  if (has_gapless_columns && layout->column_stride != 1) {
    for (size_t column = 0; column < columns; column += LANES)
      transpose_columns(layout, source, column, TN_MIN(columns - column, LANES), to, is_halved);
    return;
  }
  for (size_t outer = 0, row = 0; outer < layout->outer_count; outer++)
    for (size_t inner = 0; inner < layout->inner_count; inner++, row++)
      gather_row(source + (ptrdiff_t)outer * layout->outer_stride +
                     (ptrdiff_t)inner * layout->inner_stride,
                 layout->column_stride, columns, row, to, is_halved);
}

void TN_FOR_ISA(tn_pack_panel)(const tn_pack_source *layout, const tn_unaligned_float *source,
                               const float *scale, size_t columns, float *data) {
  pack(layout, source, columns, &(panel){data, tn_round_up(columns, LANES), scale}, false);
}

void TN_FOR_ISA(tn_pack_halved_panel)(const tn_pack_source *layout,
                                      const tn_unaligned_float *source, const float *scale,
                                      size_t columns, float *data) {
  size_t width = tn_round_up(columns, LANES);
  size_t depth = layout->outer_count * layout->inner_count;
  if (depth % 2) memset(data + depth / 2 * width, 0, width * sizeof *data);
  pack(layout, source, columns, &(panel){data, width, scale}, true);
}
