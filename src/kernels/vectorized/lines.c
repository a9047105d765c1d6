// Reductions, searches, softmax and normalizations, each as a few passes over a bundle of lines.
// A pass over one line waits for the pass before it; in a bundle, the other lines fill that time.
#include "kernels/copy.h"
#include "kernels/vectorized/folds.h"

enum {
  // Rows up to this long are turned into columns, which need no folding across lanes.
  SHORT_ROW = 16,
};

typedef struct bundle {
  tn_lines lines;
  const float *x;
  float *out;  // NULL unless each element has a result.
  size_t first;
} bundle;

static void for_bundles(const tn_lines *lines, const float *x, float *out,
                        void (*run)(const bundle *, const void *), const void *job) {
  bool turns = !lines->are_columns && lines->length <= SHORT_ROW;
  size_t most = MAX_BUNDLE;
  if (!lines->are_columns && !turns)
    most = (size_t)tn_clamp(BUNDLE_ELEMENTS / (int64_t)lines->length, 1, MAX_BUNDLE);
  for (size_t first = 0; first < lines->count; first += most) {
    ptrdiff_t offset = (ptrdiff_t)first * (lines->are_columns ? 1 : lines->stride);
    bundle part = {*lines, x + offset, out ? out + offset : NULL, first};
    size_t count = part.lines.count = TN_MIN(most, lines->count - first);
    if (!turns) {
      run(&part, job);
      continue;
    }
    _Alignas(vec) float tile[SHORT_ROW * MAX_BUNDLE];
    tn_copy_matrix(sizeof(float), lines->length, count, tile, (tn_steps){MAX_BUNDLE, 1}, part.x,
                   (tn_steps){1, lines->stride});
    run(&(bundle){{count, lines->length, MAX_BUNDLE, true}, tile, tile, first}, job);
    if (out)
      tn_copy_matrix(sizeof(float), count, lines->length, part.out, (tn_steps){lines->stride, 1},
                     tile, (tn_steps){1, MAX_BUNDLE});
  }
}

#define CASE(kind) \
  case kind: fold_lines(kind, call); break

static void run_pass(pass kind, const bundle *part, const float *centers, float *results) {
  pass_call call = {part->lines, part->x, centers, part->out, results};
  switch (kind) {
    CASE(SUM);
    CASE(MAXIMUM);
    CASE(MINIMUM);
    CASE(PEAK);
    CASE(PRODUCT);
    CASE(ABSOLUTE_SUM);
    CASE(SQUARE_SUM);
    CASE(SQUARED_DISTANCES);
    CASE(LESSER_EXPONENTIALS);
    CASE(STORED_EXPONENTIALS);
  }
}

#define EACH_LINE for (size_t i = 0; i < part->lines.count; i++)

static void take_logarithms(float *values, size_t total) {
  FOR_VECTORS(at, count, total,
              { vec_store_some(values + at, vec_log(vec_load_some(values + at, count)), count); });
}

// log(sum(exp(x - peak))). The peak's own 1 is kept out of the sum, where it would swamp the rest.
static void find_log_sums(const bundle *part, const float *peaks, float *results) {
  float sums[2 * MAX_BUNDLE];
  const float *ties = sums + MAX_BUNDLE;
  run_pass(LESSER_EXPONENTIALS, part, peaks, sums);
  FOR_VECTORS(at, count, part->lines.count, {
    vec rest = vec_load_some(sums + at, count) + (vec_load_some(ties + at, count) - 1.0F);
    vec_store_some(results + at,
                   vec_select(rest < vec_splat(1), vec_log1p_near_zero(rest), vec_log(rest + 1.0F)),
                   count);
  });
}

typedef struct fold_job {
  tn_fold fold;
  float scale, *out;
} fold_job;

static void fold_bundle(const bundle *part, const void *argument) {
  static const pass first_passes[] = {[TN_FOLD_SUM] = SUM,
                                      [TN_FOLD_MAX] = MAXIMUM,
                                      [TN_FOLD_MIN] = MINIMUM,
                                      [TN_FOLD_PRODUCT] = PRODUCT,
                                      [TN_FOLD_ABSOLUTE_SUM] = ABSOLUTE_SUM,
                                      [TN_FOLD_SQUARE_SUM] = SQUARE_SUM,
                                      [TN_FOLD_LENGTH] = SQUARE_SUM,
                                      [TN_FOLD_LOG_SUM] = SUM,
                                      [TN_FOLD_LOG_SUM_EXP] = MAXIMUM};
  fold_job job = *(const fold_job *)argument;
  float *out = job.out + part->first;
  run_pass(first_passes[job.fold], part, NULL, out);
  if (job.fold == TN_FOLD_LENGTH) EACH_LINE out[i] = sqrtf(out[i]);
  if (job.fold == TN_FOLD_LOG_SUM) take_logarithms(out, part->lines.count);
  if (job.fold == TN_FOLD_LOG_SUM_EXP) {
    float sums[MAX_BUNDLE];
    find_log_sums(part, out, sums);
    EACH_LINE if (isfinite(out[i])) out[i] += sums[i];
  }
  if (job.scale != 1) EACH_LINE out[i] *= job.scale;
}

static void fold(tn_fold kind, const tn_lines *lines, const float *x, float scale, float *out) {
  for_bundles(lines, x, NULL, fold_bundle, &(fold_job){kind, scale, out});
}

// Two passes: the mean of squares less the squared mean would cancel on data far from zero.
static void find_moments(const bundle *part, float *means, float *squares) {
  run_pass(SUM, part, NULL, means);
  EACH_LINE means[i] /= (float)part->lines.length;
  run_pass(SQUARED_DISTANCES, part, means, squares);
}

static void measure_bundle(const bundle *part, const void *job) {
  float *const *results = job;
  find_moments(part, results[0] + part->first, results[1] + part->first);
}

static void measure(const tn_lines *lines, const float *x, float *means, float *squares) {
  for_bundles(lines, x, NULL, measure_bundle, (float *[]){means, squares});
}

typedef enum ending { TIMES_FACTOR, LESS_FACTOR, SCALED, SCALED_AND_SHIFTED } ending;

// Values by line are a vector across columns and one number along a row. Values by position in
// the line are the other way around.
INLINE vec load_or_repeat(const bool loads, const float *values, size_t row, size_t at,
                          size_t count) {
  return loads ? vec_load_some(values + at, count) : vec_splat(values[row]);
}

INLINE void finish_lines(const ending kind, const bool are_columns, bundle part, tn_normalizer norm,
                         const float *restrict centers, const float *restrict factors) {
  size_t rows = are_columns ? part.lines.length : part.lines.count;
  size_t columns = are_columns ? part.lines.count : part.lines.length;
  for (size_t row = 0; row < rows; row++) {
    const float *x = part.x + (ptrdiff_t)row * part.lines.stride;
    float *out = part.out + (ptrdiff_t)row * part.lines.stride;
    FOR_VECTORS(at, count, columns, {
      vec value =
          vec_load_some(x + at, count) - load_or_repeat(are_columns, centers, row, at, count);
      vec factor = load_or_repeat(are_columns, factors, row, at, count);
      value = kind == LESS_FACTOR ? value - factor : value * factor;
      if (kind == SCALED) value *= load_or_repeat(!are_columns, norm.scale, row, at, count);
      if (kind == SCALED_AND_SHIFTED)
        value = vec_fma(value, load_or_repeat(!are_columns, norm.scale, row, at, count),
                        load_or_repeat(!are_columns, norm.shift, row, at, count));
      vec_store_some(out + at, value, count);
    });
  }
}

INLINE void finish(const ending kind, const bundle *part, const tn_normalizer *norm,
                   const float *centers, const float *factors) {
  if (part->lines.are_columns)
    finish_lines(kind, true, *part, *norm, centers, factors);
  else
    finish_lines(kind, false, *part, *norm, centers, factors);
}

static void normalize_bundle(const bundle *part, const void *job) {
  static const float zeros[MAX_BUNDLE];
  const tn_normalizer *norm = job;
  float found[MAX_BUNDLE];
  float factors[MAX_BUNDLE];
  const float *centers = zeros;
  bundle source = *part;
  switch (norm->kind) {
    case TN_NORM_LOG_SOFTMAX:
      run_pass(PEAK, part, NULL, found);
      find_log_sums(part, found, factors);
      finish(LESS_FACTOR, part, norm, found, factors);
      return;
    case TN_NORM_SOFTMAX:
      run_pass(PEAK, part, NULL, found);
      run_pass(STORED_EXPONENTIALS, part, found, factors);
      source.x = part->out;
      break;
    case TN_NORM_STANDARD:
      find_moments(part, found, factors);
      centers = found;
      break;
    default: run_pass(norm->kind == TN_NORM_L1 ? ABSOLUTE_SUM : SQUARE_SUM, part, NULL, factors);
  }
  if (norm->kind == TN_NORM_STANDARD || norm->kind == TN_NORM_ROOT_MEAN_SQUARE)
    EACH_LINE factors[i] = sqrtf(factors[i] / (float)part->lines.length + norm->epsilon);
  if (norm->kind == TN_NORM_L2) EACH_LINE factors[i] = sqrtf(factors[i]);
  // A line of zeros stays so.
  if (norm->kind >= TN_NORM_L1) EACH_LINE if (factors[i] == 0) factors[i] = INFINITY;
  EACH_LINE factors[i] = 1 / factors[i];
  if (norm->shift)
    finish(SCALED_AND_SHIFTED, &source, norm, centers, factors);
  else if (norm->scale)
    finish(SCALED, &source, norm, centers, factors);
  else
    finish(TIMES_FACTOR, &source, norm, centers, factors);
}

static void normalize(const tn_normalizer *normalizer, const tn_lines *lines, const float *x,
                      float *out) {
  for_bundles(lines, x, out, normalize_bundle, normalizer);
}

typedef struct search_job {
  tn_search search;
  int64_t *positions;
} search_job;

// A line has a NaN only if its extreme is one.
INLINE vec_bits matches(vec x, vec extreme) { return (vec_bits)(x == extreme) | vec_is_nan(x); }

static size_t search_row(const float *x, size_t length, float extreme, bool last) {
  size_t skipped = 0;
  for (; skipped + LANES <= length; skipped += LANES)
    if (vec_any(
            matches(vec_load(x + (last ? length - LANES - skipped : skipped)), vec_splat(extreme))))
      break;
  size_t at = last ? length - 1 - skipped : skipped;
  // The bound matters only if another thread is changing the input.
  while (++skipped < length && x[at] != extreme && !isnan(x[at])) at = last ? at - 1 : at + 1;
  return at;
}

static void search_bundle(const bundle *part, const void *argument) {
  const search_job *job = argument;
  const tn_lines *lines = &part->lines;
  bool last = job->search.last;
  int64_t *positions = job->positions + part->first;
  float extremes[MAX_BUNDLE];
  run_pass(job->search.largest ? MAXIMUM : MINIMUM, part, NULL, extremes);
  if (!lines->are_columns) {
    EACH_LINE positions[i] = (int64_t)search_row(part->x + (ptrdiff_t)i * lines->stride,
                                                 lines->length, extremes[i], last);
    return;
  }
  FOR_VECTORS(at, count, lines->count, {
    vec extreme = vec_load_some(extremes + at, count);
    vec_bits found = {0};
    // The match that is wanted comes last, and so stays.
    for (size_t step = 0; step < lines->length; step++) {
      uint32_t row = (uint32_t)(last ? step : lines->length - 1 - step);
      vec_bits mask = matches(vec_load_some(part->x + row * lines->stride + at, count), extreme);
      found = (mask & row) | (~mask & found);
    }
    for (size_t lane = 0; lane < count; lane++) positions[at + lane] = found[lane];
  });
}

static void search(tn_search kind, const tn_lines *lines, const float *x, int64_t *positions) {
  for_bundles(lines, x, NULL, search_bundle, &(search_job){kind, positions});
}

INLINE void blend_rows(const size_t rows, const float *const *restrict x,
                       const float *restrict weights, float start, size_t length,
                       float *restrict out) {
  FOR_VECTORS(at, count, length, {
    vec sum = vec_splat(start);
    for (size_t i = 0; i < rows; i++)
      sum = vec_fma(vec_load_some(x[i] + at, count), vec_splat(weights[i]), sum);
    vec_store_some(out + at, sum, count);
  });
}

static void blend(size_t count, const float *const *rows, const float *weights, float start,
                  size_t length, float *out) {
  enum { BILINEAR = 4 };
  if (count == BILINEAR)
    blend_rows(BILINEAR, rows, weights, start, length, out);
  else
    blend_rows(count, rows, weights, start, length, out);
}

const tn_line_kernels TN_FOR_ISA(tn_line_kernels) = {fold, measure, normalize, search, blend};
