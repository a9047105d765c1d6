#include "ops/ml_vectors.h"

#include <math.h>

// Four sums of four, which is enough to hide the latency of adding.
enum { QUADS = 4, DISTANCE_PANEL = 4 * QUADS };
typedef float quad __attribute__((vector_size(4 * sizeof(float))));

static void fill_panel(const tn_vectors *vectors, const tn_gemm_kernel *kernel, const float *source,
                       size_t count, float *panel) {
  size_t features = vectors->features;
  if (vectors->comparison == TN_BY_PRODUCT) {
    kernel->pack(&(tn_pack_source){1, features, 0, 1, (ptrdiff_t)features}, source, NULL, count,
                 panel);
    return;
  }
  for (size_t i = 0; i < features; i++)
    for (size_t j = 0; j < DISTANCE_PANEL; j++) *panel++ = j < count ? source[j * features + i] : 0;
}

tn_status tn_decode_vectors(const tn_decoder *decoder, const char *name, size_t count,
                            tn_comparison comparison, tn_predictor *predictor,
                            tn_vectors *vectors) {
  tn_column list;
  TN_TRY(tn_decode_column(decoder, TN_NAMES(name), &list));
  if (!list.count || !count || list.count % count)
    return TN_INVALID("its attribute '%s' has %zu values, which do not make %zu rows", name,
                      list.count, count);
  const tn_gemm_kernel *kernel = &decoder->arena->context->kernels->gemm;
  size_t features = list.count / count;
  size_t width = comparison == TN_BY_PRODUCT
                     ? TN_MIN(tn_round_up(count, kernel->lanes), kernel->max_columns)
                     : DISTANCE_PANEL;
  *vectors = (tn_vectors){comparison, count, features, width, width * features, list.items};
  TN_TRY(tn_arena_reserve(decoder->arena, tn_divide_up(count, width),
                          vectors->panel_size * sizeof(float), &vectors->panels));
  for (size_t first = 0; first < count; first += width)
    fill_panel(vectors, kernel, vectors->items + first * features, TN_MIN(width, count - first),
               vectors->panels + first * features);
  predictor->features = features;
  predictor->row_work = (features + count) * sizeof(float);
  predictor->cycles = (double)list.count / 4;
  return NULL;
}

typedef struct comparison_job {
  const tn_vectors *vectors;
  const tn_kernels *kernels;
  const float *features;
  size_t rows;
  float *results;
} comparison_job;

static void measure_distances(const comparison_job *job, const float *panel, size_t count,
                              float *results) {
  size_t features = job->vectors->features;
  for (size_t row = 0; row < job->rows; row++, results += job->vectors->count) {
    quad sums[QUADS] = {0};
    for (size_t i = 0; i < features; i++) {
      for (size_t j = 0; j < QUADS; j++) {
        quad difference;
        memcpy(&difference, panel + i * DISTANCE_PANEL + 4 * j, sizeof difference);
        difference -= job->features[row * features + i];
        sums[j] += difference * difference;
      }
    }
    if (count == DISTANCE_PANEL)
      memcpy(results, sums, sizeof sums);
    else
      memcpy(results, sums, count * sizeof(float));
  }
}

static void compare_panels(const void *argument, size_t begin, size_t end) {
  const comparison_job *job = argument;
  const tn_vectors *vectors = job->vectors;
  ptrdiff_t offsets[TN_MAX_BLOCK_ROWS];
  for (size_t i = 0; i < job->rows; i++) offsets[i] = (ptrdiff_t)(i * vectors->features);
  tn_panel_product product = {.rows = job->rows,
                              .a = job->features,
                              .row_offsets = offsets,
                              .runs = &(tn_row_run){0, vectors->features},
                              .run_count = 1,
                              .depth = vectors->features,
                              .c_stride = (ptrdiff_t)vectors->count,
                              .finish = {.low = -INFINITY, .high = INFINITY}};
  for (size_t panel = begin; panel < end; panel++) {
    size_t first = panel * vectors->panel_width;
    product.columns = TN_MIN(vectors->panel_width, vectors->count - first);
    product.b = vectors->panels + panel * vectors->panel_size;
    product.next_b = product.b + vectors->panel_size;
    product.c = job->results + first;
    if (vectors->comparison == TN_BY_PRODUCT)
      job->kernels->gemm.multiply(&product);
    else
      measure_distances(job, product.b, product.columns, product.c);
  }
}

float *tn_compare_with_vectors(const tn_vectors *vectors, const tn_row_block *block) {
  comparison_job job = {vectors, block->kernels, block->features, block->rows, block->row_work};
  if (block->type != TN_FLOAT32) {
    float *narrowed = job.results + block->rows * vectors->count;
    tn_convert(block->type, block->features, TN_FLOAT32, narrowed, block->rows * vectors->features);
    job.features = narrowed;
  }
  tn_parallel_ranges(block->team, tn_divide_up(vectors->count, vectors->panel_width),
                     (double)(block->rows * vectors->panel_size) / 4, compare_panels, &job);
  return job.results;
}

void tn_multiply_with_vectors(const tn_vectors *vectors, const tn_row_block *block,
                              double *products, size_t stride) {
  if (block->type == TN_FLOAT32) {
    const float *results = tn_compare_with_vectors(vectors, block);
    for (size_t row = 0; row < block->rows; row++)
      for (size_t i = 0; i < vectors->count; i++) products[row * stride + i] = *results++;
    return;
  }
  for (size_t row = 0; row < block->rows; row++) {
    tn_convert(block->type, (const char *)block->features + row * block->row_bytes, TN_FLOAT64,
               block->work, vectors->features);
    const float *item = vectors->items;
    for (size_t i = 0; i < vectors->count; i++) {
      double sum = 0;
      for (size_t j = 0; j < vectors->features; j++) sum += block->work[j] * *item++;
      products[row * stride + i] = sum;
    }
  }
}
