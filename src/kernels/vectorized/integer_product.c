// The kernels of 8-bit products. Words travel as floats, which nothing here does arithmetic on.
#include "kernels/integer_product.h"

#include "kernels/vectorized/integers.h"
#include "kernels/vectorized/tile.h"

INLINE void stage_pieces(const uint8_t *restrict source, size_t count, const size_t length,
                         uint8_t flip, word_part *restrict parts) {
  size_t padded = (length + WORD_DEPTH - 1) / WORD_DEPTH * WORD_DEPTH;
  for (size_t piece = 0; piece < count; piece++, parts += padded) {
    memset(parts + padded - WORD_DEPTH, 0, sizeof(uint32_t));
    for (size_t i = 0; i < length; i++) parts[i] = (source ? source[piece * length + i] : 0) ^ flip;
  }
}

static void stage(const uint8_t *source, size_t count, size_t length, uint8_t flip, void *words) {
  if (count && length % WORD_DEPTH == 0) {
    length *= count;
    count = 1;
  }
  if (!source)
    stage_pieces(NULL, count, length, flip, words);
  else if (length == 3)  // A picture's colours.
    stage_pieces(source, count, 3, flip, words);
  else
    stage_pieces(source, count, length, flip, words);
}

INLINE void pack_row(const uint8_t *restrict source, ptrdiff_t down, const ptrdiff_t across,
                     const ptrdiff_t depth, uint8_t flip, ptrdiff_t columns,
                     uint32_t *restrict row) {
  for (ptrdiff_t column = 0; column < columns; column++) {
    uint32_t word = 0;
    for (ptrdiff_t i = 0; i < depth; i++)
      word |= (uint32_t)(word_part)(int8_t)(source[i * down + column * across] ^ flip)
              << i * PART_BITS;
    row[column] = word;
  }
}

// Words whose every part is 1.
INLINE vec ones(void) { return (vec)((vec_bits){0} + UINT32_MAX / (word_part)-1); }

static void pack(const tn_pack_source *layout, const uint8_t *source, uint8_t flip, size_t columns,
                 uint32_t *panel, uint32_t *sums) {
  size_t width = tn_round_up(columns, LANES);
  ptrdiff_t down = layout->inner_stride;
  ptrdiff_t across = layout->column_stride;
  uint32_t *row = panel;
  for (size_t outer = 0; outer < layout->outer_count; outer++) {
    for (size_t inner = 0; inner < layout->inner_count; inner += WORD_DEPTH, row += width) {
      const uint8_t *from =
          source + (ptrdiff_t)outer * layout->outer_stride + (ptrdiff_t)inner * down;
      ptrdiff_t left = (ptrdiff_t)(layout->inner_count - inner);
      vec_store((float *)row + width - LANES, vec_splat(0));
      if (left < WORD_DEPTH)
        pack_row(from, down, across, left, flip, (ptrdiff_t)columns, row);
      else if (across == 1)
        pack_row(from, down, 1, WORD_DEPTH, flip, (ptrdiff_t)columns, row);
      else
        pack_row(from, down, across, WORD_DEPTH, flip, (ptrdiff_t)columns, row);
    }
  }
  for (size_t column = 0; column < width; column += LANES) {
    vec sum = vec_splat(0);
    for (const uint32_t *words = panel; words < row; words += width)
      sum = vec_accumulate_words(sum, ones(), vec_load(words + column));
    vec_store((float *)sums + column, sum);
  }
}

INLINE void multiply_tile(const tn_panel_product *p, operands *o, size_t row, const int rows,
                          const int vectors) {
  tile_sums sums;
  EACH_ROW EACH_VECTOR sums[r][v] = vec_splat(0);
  add_runs(vec_accumulate_words, p, o, row, sums, rows, vectors);
  ptrdiff_t stride = p->c_stride;
  float *c = o->c + (ptrdiff_t)row * stride;
  EACH_ROW EACH_VECTOR vec_store(c + r * stride + v * LANES, sums[r][v]);
}

// Products of pairs need a register on their way to the sum.
#define INTEGER_ROWS(vectors) TN_MIN((REGISTERS - 2 - (vectors)) / (vectors), MAX_ROWS)
TILE_TABLE(tiles, multiply_tile, INTEGER_ROWS);

static void multiply(const tn_panel_product *product) {
  size_t vectors = vectors_of(product);
  multiply_tiles(&tiles, product, vectors, product->depth, vectors * sizeof(vec));
}

static void sum_rows(const tn_panel_product *p, uint32_t *sums) {
  for (size_t row = 0; row < p->rows; row++) {
    vec_bits lanes = {0};
    for (const tn_row_run *run = p->runs; run < p->runs + p->run_count; run++) {
      const float *a = p->a + p->row_offsets[row] + run->offset;
      FOR_VECTORS(at, count, run->length, {
        lanes += (vec_bits)vec_accumulate_words(vec_splat(0), vec_load_some(a + at, count), ones());
      });
    }
    uint32_t sum = 0;
    for (int i = 0; i < LANES; i++) sum += lanes[i];
    sums[row] = sum;
  }
}

// Each word of the panel has one weight, in its first part. The last row stands in for any missing.
INLINE void multiply_channels(const tn_panel_product *p, size_t first, size_t column,
                              vec_bits zeros, const bool has_zeros) {
  const int rows = REGISTERS / 4;
  for (size_t row = 0; row < p->rows; row += (size_t)rows) {
    vec sums[MAX_ROWS];
    vec_bits inputs[MAX_ROWS];
    const word_part *a[MAX_ROWS];
    EACH_ROW {
      sums[r] = vec_splat(0);
      inputs[r] = (vec_bits){0};
      a[r] = (const word_part *)(p->a + p->row_offsets[TN_MIN(row + (size_t)r, p->rows - 1)]);
    }
    for (size_t tap = 0; tap < p->run_count; tap++) {
      vec weights = vec_load(p->b + (ptrdiff_t)tap * p->c_stride + column);
      ptrdiff_t at = p->runs[tap].offset * WORD_DEPTH + (ptrdiff_t)(first + column);
      EACH_ROW {
        vec_bits x = vec_load_parts(a[r] + at);
        sums[r] = vec_accumulate_words(sums[r], (vec)x, weights);
        if (has_zeros) inputs[r] += x;
      }
    }
    EACH_ROW {
      float *c = p->c + (ptrdiff_t)TN_MIN(row + (size_t)r, p->rows - 1) * p->c_stride;
      vec_store(c + column, (vec)((vec_bits)sums[r] - zeros * inputs[r]));
    }
  }
}

static void multiply_depthwise(const tn_panel_product *product, size_t first,
                               const uint32_t *zeros) {
  tn_panel_product p = *product;
  for (size_t column = 0; column < p.columns; column += LANES) {
    vec_bits some = vec_load_bits(zeros + column);
    if (vec_any(some != 0))
      multiply_channels(&p, first, column, some, true);
    else
      multiply_channels(&p, first, column, some, false);
  }
}

// The definition, in double precision, for the lanes where float32 could round the other way.
static __attribute__((noinline, cold)) void requantize_exactly(const tn_integer_end *end,
                                                               size_t row, size_t column,
                                                               vec_bits totals, vec_bits doubts) {
  double low = end->type == TN_INT8 ? INT8_MIN : 0;
  for (size_t i = 0; i < LANES && column < end->columns; i++, column++) {
    if (!doubts[i]) continue;
    double sum = (double)(int32_t)(totals[i] - (uint32_t)end->bias[column]) + end->bias[column];
    double real = (double)end->row_scales[row] * end->column_scales[column] * sum;
    double code = rint(real / end->scale) + end->zero_point;
    ((uint8_t *)end->out)[row * end->out_stride + column] =
        (uint8_t)(int)(code > low ? TN_MIN(code, low + UINT8_MAX) : low);
  }
}

// NaN for a column whose sum with the bias may wrap, or whose factor may lose digits.
INLINE vec column_factors(const tn_integer_end *end, size_t column) {
  vec factors = vec_load(end->column_scales + column) / end->scale;
  vec size = vec_abs(factors);
  vec_ints bias = (vec_ints)vec_load_bits(end->bias + column);
  int32_t room = INT32_MAX - (int32_t)end->depth * TN_LARGEST_TERM;
  return vec_select((size > 0x1p-60F) & (size < 0x1p60F) & (bias <= room) & (bias >= -room),
                    factors, vec_splat(NAN));
}

INLINE void finish_vector(const tn_integer_end *original, const tn_dtype type, size_t column,
                          size_t count) {
  // Four roundings move a value of up to 256 by no more than 2^-14.
  const float sure = 0.5F - 0x1p-13F;
  tn_integer_end end = *original;
  vec_bits zeros = vec_load_bits(end.column_zeros + column);
  vec_bits centered = vec_load_bits(end.column_sums + column) - zeros * (uint32_t)end.depth;
  vec_bits bias = vec_load_bits(end.bias + column);
  vec factors =
      type == TN_UINT8 ? column_factors(&end, column) : vec_load(end.column_scales + column);
  float low = (float)((end.type == TN_INT8 ? INT8_MIN : 0) - end.zero_point);
  for (size_t row = 0; row < end.rows; row++) {
    vec_bits totals = vec_load_bits(end.sums + row * end.sums_stride + column) + bias -
                      centered * end.row_zeros[row];
    if (end.row_sums) totals -= zeros * end.row_sums[row];
    size_t at = row * end.out_stride + column;
    vec real = vec_from_ints(totals) * factors * end.row_scales[row];
    if (type != TN_UINT8) {
      vec_store_some((float *)end.out + at, type == TN_INT32 ? (vec)totals : real, count);
      continue;
    }
    real = vec_clamp(real, low, low + UINT8_MAX);
    vec rounded = real + ROUNDER;
    vec_store_bytes((uint8_t *)end.out + at, (vec_bits)rounded + (uint32_t)end.zero_point, count);
    vec_bits doubts = ~(vec_bits)(vec_abs(real - (rounded - ROUNDER)) < sure);
    if (vec_any(doubts)) requantize_exactly(original, row, column, totals, doubts);
  }
}

static void finish(const tn_integer_end *end) {
  FOR_VECTORS(column, count, end->columns, {
    if (end->type == TN_INT32)
      finish_vector(end, TN_INT32, column, count);
    else if (end->type == TN_FLOAT32)
      finish_vector(end, TN_FLOAT32, column, count);
    else
      finish_vector(end, TN_UINT8, column, count);
  });
}

const tn_integer_kernels TN_FOR_ISA(tn_integer_kernels) = {
    {.name = "integer", PANEL_SHAPE, .multiply = multiply},
    WORD_DEPTH,
    stage,
    pack,
    sum_rows,
    multiply_depthwise,
    finish};
