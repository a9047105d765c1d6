#include "kernels/integer_product.h"

#include <stdalign.h>

#include "tensor/dtype.h"

enum {
  // Each panel is read once for this many rows, whose sums stay in L1.
  BLOCK_ROWS = 72,
  MAX_PANEL_COLUMNS = 80,
  TOP_BIT = 0x80,
};

static uint8_t flip_to_unsigned(tn_dtype type) { return type == TN_INT8 ? TOP_BIT : 0; }
static uint8_t flip_to_signed(tn_dtype type) { return type == TN_INT8 ? 0 : TOP_BIT; }

typedef struct staging_job {
  const tn_integer_staging *staging;
  const uint8_t *source;
  uint8_t zero_point;
  uint32_t *words;
  size_t piece_words;
} staging_job;

// NULL for a line in the padding.
static const uint8_t *find_line(const staging_job *job, size_t line) {
  const tn_integer_staging *s = job->staging;
  size_t stride = (size_t)s->dims[s->rank - 1] * s->pieces * s->length;
  size_t offset = 0;
  for (int i = s->rank - 1; i--; line /= (size_t)s->padded_dims[i]) {
    int64_t position = (int64_t)line % s->padded_dims[i] - s->margins[i];
    if (position < 0 || position >= s->dims[i]) return NULL;
    offset += (size_t)position * stride;
    stride *= (size_t)s->dims[i];
  }
  return job->source + offset;
}

static void stage_lines(const void *argument, size_t begin, size_t end) {
  const staging_job *job = argument;
  const tn_integer_staging *s = job->staging;
  uint8_t flip = flip_to_unsigned(s->type);
  size_t total = (size_t)s->padded_dims[s->rank - 1] * s->pieces;
  size_t before = (size_t)s->margins[s->rank - 1] * s->pieces;
  for (size_t line = begin; line < end; line++) {
    const uint8_t *source = find_line(job, line);
    size_t inside = source ? (size_t)s->dims[s->rank - 1] * s->pieces : 0;
    size_t after = total - before - inside;
    uint32_t *words = job->words + line * total * job->piece_words;
    if (before) s->kernels->stage(NULL, before, s->length, flip ^ job->zero_point, words);
    words += before * job->piece_words;
    s->kernels->stage(source, inside, s->length, flip, words);
    words += inside * job->piece_words;
    if (after) s->kernels->stage(NULL, after, s->length, flip ^ job->zero_point, words);
  }
}

void tn_integer_stage(const tn_integer_staging *staging, tn_team team, const uint8_t *source,
                      uint8_t zero_point, uint32_t *words) {
  size_t lines = 1;
  for (int i = 0; i + 1 < staging->rank; i++) lines *= (size_t)staging->padded_dims[i];
  size_t piece_words = tn_divide_up(staging->length, staging->kernels->word_depth);
  size_t pieces = (size_t)staging->padded_dims[staging->rank - 1] * staging->pieces;
  tn_parallel_ranges(team, lines, (double)(pieces * piece_words) / 4, stage_lines,
                     &(staging_job){staging, source, zero_point, words, piece_words});
}

// A packed matrix, measured once for all its panels.
typedef struct packed_shape {
  size_t words, width, panels, size;
} packed_shape;

static packed_shape measure(const tn_integer_packing *packing) {
  const tn_integer_kernels *kernels = packing->kernels;
  size_t words =
      packing->layout.outer_count * tn_divide_up(packing->layout.inner_count, kernels->word_depth);
  size_t width = tn_round_up(packing->columns, kernels->gemm.lanes);
  return (packed_shape){words, width, tn_count_panels(&kernels->gemm, packing->columns),
                        tn_size_mul(width, words + 1)};
}

size_t tn_integer_packed_size(const tn_integer_packing *packing) { return measure(packing).size; }

static size_t panel_columns(const tn_integer_packing *packing, size_t panel) {
  const tn_gemm_kernel *gemm = &packing->kernels->gemm;
  return tn_panel_column(gemm, packing->columns, panel + 1) - panel * gemm->columns;
}

typedef struct pack_job {
  const tn_integer_packing *packing;
  packed_shape shape;
  const uint8_t *source;
  uint32_t *packed;
} pack_job;

static void pack_panels(const void *argument, size_t begin, size_t end) {
  const pack_job *job = argument;
  const tn_integer_packing *packing = job->packing;
  packed_shape shape = job->shape;
  for (size_t unit = begin; unit < end; unit++) {
    size_t matrix = unit / shape.panels;
    size_t panel = unit % shape.panels;
    size_t first = panel * packing->kernels->gemm.columns;
    const uint8_t *source = job->source + matrix * packing->matrix_stride;
    uint32_t *packed = job->packed + matrix * shape.size;
    packing->kernels->pack(
        &packing->layout, source + (ptrdiff_t)first * packing->layout.column_stride,
        flip_to_signed(packing->type), panel_columns(packing, panel), packed + first * shape.words,
        packed + shape.width * shape.words + first);
  }
}

void tn_integer_pack(const tn_integer_packing *packing, tn_team team, const uint8_t *source,
                     uint32_t *packed) {
  packed_shape shape = measure(packing);
  tn_parallel_ranges(team, packing->matrices * shape.panels,
                     (double)shape.size / (double)shape.panels, pack_panels,
                     &(pack_job){packing, shape, source, packed});
}

typedef struct product_job {
  const tn_integer_product *product;
  void *const *streams;
  packed_shape shape;
  size_t block_rows, blocks;
} product_job;

typedef struct row_block {
  size_t matrix, first, count;
  ptrdiff_t offsets[BLOCK_ROWS];
  uint32_t zeros[BLOCK_ROWS], sums[BLOCK_ROWS];
  float scales[BLOCK_ROWS];
  bool is_summed;
} row_block;

static void start_block(const product_job *job, size_t index, row_block *block) {
  const tn_integer_product *p = job->product;
  block->matrix = index / job->blocks;
  block->first = index % job->blocks * job->block_rows;
  block->count = TN_MIN(job->block_rows, p->rows - block->first);
  block->is_summed = false;
  size_t first = block->matrix * p->rows + block->first;
  const uint8_t *zeros = job->streams[TN_INTEGER_A_ZERO];
  const float *scales = job->streams[TN_INTEGER_A_SCALE];
  uint8_t flip = flip_to_unsigned(p->a_type);
  tn_list_rows(&p->views[TN_INTEGER_A_ZERO], first, block->count, block->offsets);
  for (size_t i = 0; i < block->count; i++) block->zeros[i] = zeros[block->offsets[i]] ^ flip;
  tn_list_rows(&p->views[TN_INTEGER_A_SCALE], first, block->count, block->offsets);
  for (size_t i = 0; i < block->count; i++) block->scales[i] = scales[block->offsets[i]];
  tn_list_rows(&p->views[TN_INTEGER_A], first, block->count, block->offsets);
}

// Where a stream of B's has its element for a matrix and a column.
static size_t locate(const tn_integer_product *p, int stream, size_t matrix, size_t column) {
  int64_t position[TN_MAX_RANK];
  size_t start = matrix ? (size_t)tn_view_seek(&p->views[stream], matrix, position) : 0;
  return start + column * p->column_strides[stream];
}

typedef struct column_terms {
  uint32_t zeros[MAX_PANEL_COLUMNS];
  int32_t bias[MAX_PANEL_COLUMNS];
  float scales[MAX_PANEL_COLUMNS];
} column_terms;

// Returns whether any zero point is other than 0.
static bool gather_columns(const product_job *job, size_t matrix, size_t first, size_t count,
                           column_terms *terms) {
  const tn_integer_product *p = job->product;
  const uint8_t *zeros = job->streams[TN_INTEGER_B_ZERO];
  const float *scales = job->streams[TN_INTEGER_B_SCALE];
  const int32_t *bias = job->streams[TN_INTEGER_BIAS];
  zeros += locate(p, TN_INTEGER_B_ZERO, matrix, first);
  scales += locate(p, TN_INTEGER_B_SCALE, matrix, first);
  bias += locate(p, TN_INTEGER_BIAS, matrix, first);
  uint8_t flip = flip_to_unsigned(p->packing.type);
  uint32_t any = 0;
  // Spare lanes repeat the last column.
  for (size_t i = 0, end = tn_round_up(count, p->packing.kernels->gemm.lanes); i < end; i++) {
    size_t column = TN_MIN(i, count - 1);
    terms->zeros[i] =
        (uint32_t)(zeros[column * p->column_strides[TN_INTEGER_B_ZERO]] ^ flip) - TOP_BIT;
    terms->scales[i] = scales[column * p->column_strides[TN_INTEGER_B_SCALE]];
    terms->bias[i] = bias[column * p->column_strides[TN_INTEGER_BIAS]];
    any |= terms->zeros[i];
  }
  return any != 0;
}

static void multiply_panel(const product_job *job, row_block *block, size_t panel) {
  const tn_integer_product *p = job->product;
  const tn_integer_kernels *kernels = p->packing.kernels;
  packed_shape shape = job->shape;
  size_t first = panel * kernels->gemm.columns;
  size_t columns = panel_columns(&p->packing, panel);
  const uint32_t *packed = job->streams[TN_INTEGER_B];
  packed += locate(p, TN_INTEGER_B, block->matrix, 0);
  alignas(TN_CACHE_LINE) uint32_t sums[BLOCK_ROWS * MAX_PANEL_COLUMNS];
  size_t next = panel + 1 < shape.panels ? first + columns : 0;
  tn_panel_product product = {.rows = block->count,
                              .columns = columns,
                              .a = job->streams[TN_INTEGER_A],
                              .row_offsets = block->offsets,
                              .runs = p->runs,
                              .run_count = p->run_count,
                              .depth = shape.words,
                              .b = (const float *)packed + first * shape.words,
                              .next_b = (const float *)packed + next * shape.words,
                              .c = (float *)sums,
                              .c_stride = (ptrdiff_t)tn_round_up(columns, kernels->gemm.lanes)};
  column_terms terms;
  bool needs_row_sums =
      gather_columns(job, block->matrix, first, columns, &terms) && !p->packing.is_depthwise;
  if (needs_row_sums && !block->is_summed) kernels->sum_rows(&product, block->sums);
  block->is_summed |= needs_row_sums;
  if (p->packing.is_depthwise)
    kernels->multiply_depthwise(&product, first, terms.zeros);
  else
    kernels->gemm.multiply(&product);

  size_t offset = block->matrix * p->c_matrix_stride + block->first * p->c_row_stride + first;
  uint8_t flip = flip_to_unsigned(p->c_type);
  kernels->finish(&(tn_integer_end){
      .rows = block->count,
      .columns = columns,
      .depth = p->packing.layout.outer_count * p->packing.layout.inner_count,
      .sums = sums,
      .sums_stride = (size_t)product.c_stride,
      .row_zeros = block->zeros,
      .row_sums = needs_row_sums ? block->sums : NULL,
      .row_scales = block->scales,
      .column_zeros = terms.zeros,
      .column_sums = packed + shape.width * shape.words + first,
      .bias = terms.bias,
      .column_scales = terms.scales,
      .type = p->c_type,
      .scale = *(const float *)job->streams[TN_INTEGER_C_SCALE],
      .zero_point = (*(const uint8_t *)job->streams[TN_INTEGER_C_ZERO] ^ flip) - flip,
      .out = (char *)job->streams[TN_INTEGER_C] + offset * tn_dtype_size(p->c_type),
      .out_stride = p->c_row_stride});
}

// The units are [matrices][blocks][panels].
static void multiply_units(const void *argument, size_t begin, size_t end) {
  const product_job *job = argument;
  row_block block;
  for (size_t unit = begin; unit < end; unit++) {
    size_t panel = unit % job->shape.panels;
    if (unit == begin || !panel) start_block(job, unit / job->shape.panels, &block);
    multiply_panel(job, &block, panel);
  }
}

void tn_integer_multiply(const tn_integer_product *product, tn_team team, void *const *streams) {
  const tn_gemm_kernel *gemm = &product->packing.kernels->gemm;
  product_job job = {product, streams, measure(&product->packing)};
  size_t even = tn_divide_up(product->rows, tn_divide_up(product->rows, BLOCK_ROWS));
  job.block_rows = TN_MIN(tn_round_up(even, gemm->rows), BLOCK_ROWS);
  job.blocks = tn_divide_up(product->rows, job.block_rows);
  double vectors = (double)job.shape.size / (double)(job.shape.panels * gemm->lanes);
  tn_parallel_ranges(team, product->matrices * job.blocks * job.shape.panels,
                     (double)job.block_rows * vectors, multiply_units, &job);
}
