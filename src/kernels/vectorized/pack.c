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
  const tn_unaligned_float *starts[LANES] = {0};
  for (size_t i = 0; i < count; i++) starts[i] = source + tn_source_column(layout, column + i);
  size_t row = 0;
  FOR_VECTORS(at, length, depth, {
    vec square[LANES];
    UNROLL for (size_t i = 0; i < LANES; i++) square[i] =
        i < count ? vec_load_some(starts[i] + at, length) : vec_splat(0);
    vec_transpose(square);
    for (size_t i = 0; i < length; i++) {
      put(to, row, column, count, square[i], is_halved);
      row += layout->inner_count;
      if (row >= depth) row -= depth - 1;
    }
  });
}

INLINE const tn_unaligned_float *source_row(const tn_pack_source *layout,
                                            const tn_unaligned_float *source, size_t outer,
                                            size_t inner) {
  return source + (ptrdiff_t)outer * layout->outer_stride + (ptrdiff_t)inner * layout->inner_stride;
}

#define EACH_SOURCE_ROW                                                 \
  for (size_t outer = 0, row = 0; outer < layout->outer_count; outer++) \
    for (size_t inner = 0; inner < layout->inner_count; inner++, row++)

INLINE void gather_columns(const tn_pack_source *layout, const tn_unaligned_float *source,
                           size_t column, size_t count, const panel *to, const bool is_halved) {
  ptrdiff_t starts[LANES];
  for (size_t i = 0; i < count; i++) starts[i] = tn_source_column(layout, column + i);
  EACH_SOURCE_ROW {
    const tn_unaligned_float *from = source_row(layout, source, outer, inner);
    float values[LANES] = {0};
    for (size_t i = 0; i < count; i++) values[i] = from[starts[i]];
    put(to, row, column, count, vec_load(values), is_halved);
  }
}

INLINE void pack(const tn_pack_source *layout, const tn_unaligned_float *source, size_t columns,
                 const panel *to, const bool is_halved) {
  if (layout->column_stride == 1 && !layout->period) {
    EACH_SOURCE_ROW {
      const tn_unaligned_float *from =
          source_row(layout, source, outer, inner) + layout->first_column;
      FOR_VECTORS(column, count, columns,
                  { put(to, row, column, count, vec_load_some(from + column, count), is_halved); });
    }
    return;
  }
  bool has_gapless_columns = layout->inner_stride == (ptrdiff_t)layout->outer_count &&
                             (layout->outer_stride == 1 || layout->outer_count == 1);
  for (size_t column = 0; column < columns; column += LANES) {
    size_t count = TN_MIN(columns - column, LANES);
    if (has_gapless_columns)
      transpose_columns(layout, source, column, count, to, is_halved);
    else
      gather_columns(layout, source, column, count, to, is_halved);
  }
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
