// Attention for a block of queries, with a query in each lane.
//
// The scores of a chunk of keys are K Q^T, and the results gather as V^T P^T. So keys and values
// are read one number at a time, as they lie, and the softmax never works across lanes. It is the
// online one: what earlier chunks gave is scaled down when a larger score turns up.
#include "kernels/vectorized/attention_scores.h"

enum {
  BLOCK_VECTORS = REGISTERS > 16 ? 3 : 2,
  BLOCK = BLOCK_VECTORS * LANES,
  CHUNK = 96,  // Its scores stay in the first cache, beside the queries and the results.
  TALLEST = 8,
};
#define HEIGHT(vectors) TN_MIN((REGISTERS - 1 - (vectors)) / (vectors), TALLEST)
#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)

// The matrices have BLOCK floats in each row, of which `vectors` vectors are in use.
typedef struct block {
  const tn_attention_sizes *sizes;
  const tn_attention_head *head;
  size_t first, count;
  int vectors;
  float *queries, *results, *scores;  // By element, by element and by key.
  vec largest[BLOCK_VECTORS], total[BLOCK_VECTORS];
} block;

// C = A B, or with `decay` C = C * decay + A B.
typedef struct product {
  const float *a;
  ptrdiff_t stride;  // Between A's rows, or between its columns if it is transposed.
  size_t depth;      // Not 0.
  const float *b;
  float *c;
  const vec *decay;
} product;

INLINE void multiply_tile(const product *p, size_t row, const bool transposed, const int rows,
                          const int vectors) {
  vec sums[TALLEST][BLOCK_VECTORS];
  float *c = p->c + row * BLOCK;
  EACH_ROW EACH_VECTOR sums[r][v] = vec_splat(0);
  ptrdiff_t row_step = transposed ? 1 : p->stride;
  ptrdiff_t step = transposed ? p->stride : 1;
  const float *a = p->a + (ptrdiff_t)row * row_step;
  const float *b = p->b;
  const float *end = b + p->depth * BLOCK;
  ptrdiff_t at = 0;
  do {
    vec lanes[BLOCK_VECTORS];
    EACH_VECTOR lanes[v] = vec_load(b + v * LANES);
    EACH_ROW {
      vec factor = vec_splat(a[r * row_step + at]);
      EACH_VECTOR sums[r][v] = vec_accumulate(sums[r][v], factor, lanes[v]);
    }
    at += step;
  } while ((b += BLOCK) != end);
  // Each chunk is summed by itself, so rounding errors do not grow with the number of keys.
  if (transposed && p->decay)
    EACH_ROW EACH_VECTOR sums[r][v] =
        vec_fma(vec_load(c + r * BLOCK + v * LANES), p->decay[v], sums[r][v]);
  EACH_ROW EACH_VECTOR vec_store(c + r * BLOCK + v * LANES, sums[r][v]);
}

typedef void (*tile_function)(const product *p, size_t row, size_t count);

// `count` tiles of one shape. Shapes that do not fit the registers compile to nothing.
#define TILES(transposed, rows, vectors)                                            \
  static void tiles_##transposed##_##rows##x##vectors(const product *p, size_t row, \
                                                      size_t count) {               \
    if ((vectors) > BLOCK_VECTORS || (rows) > HEIGHT(vectors)) return;              \
    for (; count--; row += (rows))                                                  \
      multiply_tile(p, row, transposed, rows, TN_MIN(vectors, BLOCK_VECTORS));      \
  }
#define TILES_NAME(transposed, rows, vectors) tiles_##transposed##_##rows##x##vectors,
#define HEIGHTS(make, t, v)                                                           \
  make(t, 1, v) make(t, 2, v) make(t, 3, v) make(t, 4, v) make(t, 5, v) make(t, 6, v) \
      make(t, 7, v) make(t, 8, v)
#define SHAPES(make, t) HEIGHTS(make, t, 1) HEIGHTS(make, t, 2) HEIGHTS(make, t, 3)

SHAPES(TILES, 0)
SHAPES(TILES, 1)
static const tile_function tiles[2][3 * TALLEST] = {{SHAPES(TILES_NAME, 0)},
                                                    {SHAPES(TILES_NAME, 1)}};

// In tiles of nearly equal height: a last one of a row or two would wait on its own sums.
INLINE void multiply(const product *p, bool transposed, size_t rows, int vectors) {
  size_t count = tn_divide_up(rows, (size_t)HEIGHT(vectors));
  size_t height = rows / count;
  size_t taller = rows % count;
  const tile_function *by_height = tiles[transposed] + (vectors - 1) * TALLEST;
  if (taller) by_height[height](p, 0, taller);
  by_height[height - 1](p, taller * (height + 1), count - taller);
}

// The queries of one vector, and up to LANES of `columns` columns from `column` on.
INLINE tile tile_of(const block *b, int vector, size_t column, size_t columns) {
  size_t row = (size_t)vector * LANES;
  return (tile){b->first + row, column, TN_MIN(b->count - row, LANES), TN_MIN(columns, LANES)};
}

static void load_queries(const block *b) {
  tn_strided_matrix query = {b->head->query.data, b->head->query.row_stride, 1};
  size_t depth = b->sizes->depth;
  float scale = b->head->scale;
  for (int v = 0; v < b->vectors; v++) {
    float *to = b->queries + v * LANES;
    FOR_VECTORS(at, count, depth, {
      vec columns[LANES];
      load_columns(&query, tile_of(b, v, at, count), columns);
      UNROLL for (size_t i = 0; i < LANES; i++) if (i < count)
          vec_store(to + (at + i) * BLOCK, columns[i] * scale);
    });
  }
}

INLINE void apply_to_chunk(const block *b, const tn_score_term *term, tn_score_kind kind,
                           size_t first, size_t keys, const int vectors) {
  const tn_strided_matrix operand = term->operand;
  float fill = term->fill;
  float *scores = b->scores;
  if (!operand.row_stride) {
    for (size_t key = 0; key < keys; key++, scores += BLOCK) {
      vec y = vec_splat(element_at(&operand, offset_in(&operand, 0, first + key)));
      EACH_VECTOR vec_store(scores + v * LANES,
                            apply_term(kind, vec_load(scores + v * LANES), y, fill));
    }
    return;
  }
  for (int v = 0; v < vectors; v++) {
    FOR_VECTORS(key, count, keys, {
      vec y[LANES];
      load_columns(&operand, tile_of(b, v, first + key, count), y);
      float *s = scores + key * BLOCK + v * LANES;
      for (size_t i = 0; i < count; i++, s += BLOCK)
        vec_store(s, apply_term(kind, vec_load(s), y[i], fill));
    });
  }
}

static void apply_terms(const block *b, size_t first, size_t keys) {
  for (size_t i = 0; i < b->head->term_count; i++) {
    const tn_score_term *term = &b->head->terms[i];
    if (term->kind == TN_SCORE_ADD && b->vectors == BLOCK_VECTORS)
      apply_to_chunk(b, term, TN_SCORE_ADD, first, keys, BLOCK_VECTORS);
    else
      apply_to_chunk(b, term, term->kind, first, keys, b->vectors);
  }
}

static void apply_window(const block *b, size_t first, size_t keys) {
  size_t end = first + keys;
  if (visible_keys(b->head, b->first).end >= end &&
      visible_keys(b->head, b->first + b->count - 1).first <= first)
    return;
  for (size_t lane = 0; lane < b->count; lane++) {
    tn_key_range seen = visible_keys(b->head, b->first + lane);
    for (size_t key = first; key < TN_MIN(seen.first, end); key++)
      b->scores[(key - first) * BLOCK + lane] = -INFINITY;
    for (size_t key = TN_MAX(seen.end, first); key < end; key++)
      b->scores[(key - first) * BLOCK + lane] = -INFINITY;
  }
}

// Turns the scores into weights, and gives the factor for what earlier chunks gave. A NaN may drop
// out of the maximum, but it stays in its weight.
INLINE void weigh(block *b, size_t keys, vec *decay, const int vectors) {
  float *scores = b->scores;
  vec largest[BLOCK_VECTORS];
  vec total[BLOCK_VECTORS];
  EACH_VECTOR largest[v] = b->largest[v];
  for (size_t key = 0; key < keys; key += 2) {
    const float *one = scores + key * BLOCK;
    const float *other = scores + TN_MIN(key + 1, keys - 1) * BLOCK;
    EACH_VECTOR largest[v] = vec_at_least(
        vec_at_least(vec_load(one + v * LANES), vec_load(other + v * LANES)), largest[v]);
  }
  EACH_VECTOR total[v] = vec_splat(0);
  for (float *s = scores; s < scores + keys * BLOCK; s += BLOCK) {
    EACH_VECTOR {
      vec weight = weight_of(vec_load(s + v * LANES) - largest[v]);
      vec_store(s + v * LANES, weight);
      total[v] += weight;
    }
  }
  EACH_VECTOR {
    decay[v] = weight_of(b->largest[v] - largest[v]);
    b->total[v] = vec_fma(b->total[v], decay[v], total[v]);
    b->largest[v] = largest[v];
  }
}

INLINE void attend_chunk(block *b, size_t first, size_t keys, bool resumes, const int vectors) {
  const tn_attention_head *head = b->head;
  multiply(&(product){float_row(&head->key, first), head->key.row_stride, b->sizes->depth,
                      b->queries, b->scores},
           false, keys, vectors);
  apply_terms(b, first, keys);
  apply_window(b, first, keys);
  vec decay[BLOCK_VECTORS];
  weigh(b, keys, decay, vectors);
  multiply(&(product){float_row(&head->value, first), head->value.row_stride, keys, b->scores,
                      b->results, resumes ? decay : NULL},
           true, b->sizes->width, vectors);
}

static bool can_skip(const block *b, size_t first, size_t keys) {
  if (!b->head->term_count) return false;
  vec least = b->largest[0];
  for (int v = 1; v < b->vectors; v++) least = vec_min(least, b->largest[v]);
  return TN_FOR_ISA(tn_keys_are_weightless)(
      b->sizes, b->head, (tile){b->first, first, b->count, keys}, -largest_lane(-least));
}

static uint64_t store_results(const block *b) {
  uint64_t doubtful = 0;
  ptrdiff_t stride = b->head->output_stride;
  for (int v = 0; v < b->vectors; v++) {
    tile queries = tile_of(b, v, 0, 0);
    float *output = b->head->output + (ptrdiff_t)queries.row * stride;
    const float *results = b->results + v * LANES;
    vec factor = 1.0F / b->total[v];
    vec zeros = vec_splat(0);  // Or NaN, where an element is not finite.
    FOR_VECTORS(at, count, b->sizes->width, {
      vec rows[LANES];
      UNROLL for (size_t i = 0; i < LANES; i++) rows[i] =
          vec_load(results + (at + TN_MIN(i, count - 1)) * BLOCK) * factor;
      vec sum = rows[0];
      UNROLL for (size_t i = 1; i < LANES; i++) sum += rows[i];
      zeros += sum * 0.0F;
      vec_transpose(rows);
      UNROLL for (size_t i = 0; i < LANES; i++) if (i < queries.rows)
          vec_store_some(output + (ptrdiff_t)i * stride + at, rows[i], count);
    });
    if (vec_sum(zeros) == 0) continue;
    for (size_t i = 0; i < queries.rows; i++)
      doubtful |= (uint64_t)(zeros[i] != 0) << ((size_t)v * LANES + i);
  }
  return doubtful;
}

static uint64_t attend_block(const tn_attention_sizes *sizes, const tn_attention_head *head,
                             size_t first, size_t count, float *scratch) {
  tn_key_range keys = {visible_keys(head, first).first, visible_keys(head, first + count - 1).end};
  if (keys.first == keys.end) return (UINT64_C(1) << count) - 1;
  block b = {sizes, head, first, count, (int)tn_divide_up(count, LANES), scratch};
  b.results = b.queries + sizes->depth * BLOCK;
  b.scores = b.results + sizes->width * BLOCK;
  // The maximum starts finite, so that a chunk of masked keys weighs 0 and not NaN.
  vec start = vec_splat(TN_MAX(head->sink, -FLT_MAX));
  vec sink = weight_of(head->sink - start);
  for (int v = 0; v < b.vectors; v++) {
    b.largest[v] = start;
    b.total[v] = sink;
  }
  load_queries(&b);
  for (size_t at = keys.first; at < keys.end; at += CHUNK) {
    size_t length = TN_MIN(keys.end - at, CHUNK);
    bool resumes = at > keys.first;
    if (resumes && can_skip(&b, at, length)) continue;
    if (b.vectors == BLOCK_VECTORS)
      attend_chunk(&b, at, length, resumes, BLOCK_VECTORS);
    else if (b.vectors == 1)
      attend_chunk(&b, at, length, resumes, 1);
    else
      attend_chunk(&b, at, length, resumes, 2);
  }
  return store_results(&b);
}

const tn_attention_kernels TN_FOR_ISA(tn_attention_kernels) = {
    .lanes = LANES,
    .block_queries = BLOCK,
    .chunk_keys = CHUNK,
    .attend_block = attend_block,
    .attend_query = TN_FOR_ISA(tn_attend_query),
    .gather = TN_FOR_ISA(tn_gather_matrix),
    .rotate = TN_FOR_ISA(tn_rotate_pairs),
};
