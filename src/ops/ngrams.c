// TfIdfVectorizer. Each token becomes its position in the pool, so an n-gram is a short list of
// numbers whatever the tokens' type, and is found by hash.
#include "ops/column.h"

typedef enum weighting { COUNTS, WEIGHTS, WEIGHTED_COUNTS } weighting;

typedef struct ngram_params {
  tn_lookup tokens;
  tn_map ngrams;  // To their entries in `columns`.
  tn_int_source columns;
  size_t shortest, longest, most_skips;
  int64_t width;
  weighting weighting;
  tn_reals weights;
  bool weighs_columns;
} ngram_params;

static tn_status index_ngrams(const tn_decoder *decoder, ngram_params *params) {
  const tn_column *pool = &params->tokens.keys;
  size_t *numbers;
  TN_TRY(TN_NEW(decoder->arena, numbers, pool->count));
  for (size_t i = 0; i < pool->count; i++) numbers[i] = tn_lookup_find(&params->tokens, pool, i);
  tn_int_source starts = tn_decode_ints(decoder, "ngram_counts", -1);
  params->longest = TN_MIN(params->longest, starts.count);
  size_t listed = 0;
  for (size_t length = 1; length <= starts.count; length++) {
    size_t start = (size_t)starts.values[length - 1];
    size_t end = length < starts.count ? (size_t)starts.values[length] : pool->count;
    if (start > end || end > pool->count || (end - start) % length)
      return TN_INVALID(
          "its attribute 'ngram_counts' does not mark off whole %zu-grams in a pool of %zu", length,
          pool->count);
    for (; start < end; start += length, listed++)
      if (listed < params->columns.count)
        TN_TRY(tn_map_put(decoder->arena, &params->ngrams, numbers + start,
                          length * sizeof *numbers, (void *)&params->columns.values[listed]));
  }
  return tn_require_count("ngram_indexes", params->columns.count, listed);
}

static tn_status decode_columns(const tn_decoder *decoder, ngram_params *params) {
  params->columns = tn_decode_ints(decoder, "ngram_indexes", -1);
  for (size_t i = 0; i < params->columns.count; i++) {
    int64_t column = params->columns.values[i];
    if (column < 0 || column == INT64_MAX)
      return TN_INVALID("its attribute 'ngram_indexes' has the value %" PRId64, column);
    params->width = TN_MAX(params->width, column + 1);
  }
  TN_TRY(tn_decode_reals(decoder, "weights", &params->weights));
  // The specification lists the weights in the pool's order. Runtimes and converters all take them
  // in the output's, so that order holds unless the output is too wide for it.
  params->weighs_columns = (size_t)params->width <= params->weights.count;
  if (!params->weights.count) return NULL;
  return tn_require_count("weights", params->weights.count, params->columns.count);
}

static tn_status decode_ngrams(const tn_decoder *decoder, void *argument) {
  ngram_params *params = argument;
  int mode;
  TN_TRY(tn_decode_choice(decoder, "mode", TN_NAMES("TF", "IDF", "TFIDF"), &mode));
  int64_t shortest = tn_decode_int(decoder, "min_gram_length", 0);
  int64_t longest = tn_decode_int(decoder, "max_gram_length", 0);
  int64_t skips = tn_decode_int(decoder, "max_skip_count", 0);
  if (shortest < 1 || longest < shortest || skips < 0)
    return TN_INVALID("it asks for n-grams of %" PRId64 " to %" PRId64 " tokens with up to %" PRId64
                      " skips",
                      shortest, longest, skips);
  *params = (ngram_params){.shortest = (size_t)shortest,
                           .longest = (size_t)longest,
                           .most_skips = (size_t)skips,
                           .weighting = (weighting)mode};
  TN_TRY(decode_columns(decoder, params));
  TN_TRY(tn_require_column(decoder, TN_NAMES("pool_strings", "pool_int64s"), &params->tokens.keys));
  TN_TRY(tn_lookup_build(decoder->arena, &params->tokens));
  return index_ngrams(decoder, params);
}

static tn_status infer_ngrams(const tn_call *call) {
  const ngram_params *params = call->params;
  TN_TRY(tn_require_comparable(call, &params->tokens.keys));
  TN_TRY(tn_require_rank(call, 0, 1, 2));
  tn_operand *output = call->outputs[0];
  tn_copy_shape(output, call->inputs[0]);
  output->dims[output->rank - 1] = params->width;
  return NULL;
}

static void record(const ngram_params *params, const int64_t *column, double *row) {
  size_t place = (size_t)(params->weighs_columns ? *column : column - params->columns.values);
  double weight =
      params->weighting != COUNTS && params->weights.count ? params->weights.items[place] : 1;
  row[*column] = params->weighting == WEIGHTS ? weight : row[*column] + weight;
}

// Counts the n-grams that begin at the first of `count` tokens and take every `step`th.
static void count_from(const ngram_params *params, const size_t *tokens, size_t count, size_t step,
                       size_t *ngram, double *row) {
  // A single token is the same at every step, and counts once.
  size_t shortest = TN_MAX(params->shortest, step > 1 ? 2U : 1U);
  for (size_t length = 1, i = 0; length <= params->longest && i < count; length++, i += step) {
    if (tokens[i] == TN_NOT_FOUND) return;
    ngram[length - 1] = tokens[i];
    const int64_t *column =
        length < shortest ? NULL : tn_map_get(&params->ngrams, ngram, length * sizeof *ngram);
    if (column) record(params, column, row);
  }
}

static tn_status run_ngrams(const tn_call *call) {
  const ngram_params *params = call->params;
  tn_column input = tn_column_of(call->inputs[0]);
  size_t length = (size_t)call->inputs[0]->dims[call->inputs[0]->rank - 1];
  size_t *tokens;
  size_t *ngram;
  double *result;
  TN_TRY(TN_NEW(call->scratch, tokens, length));
  TN_TRY(TN_NEW(call->scratch, ngram, params->longest));
  TN_TRY(tn_wide_output(call, call->outputs[0], &result));
  double *row = result;
  for (size_t first = 0; first < input.count; first += length, row += params->width) {
    for (size_t i = 0; i < length; i++)
      tokens[i] = tn_lookup_find(&params->tokens, &input, first + i);
    for (size_t skips = 0; skips <= TN_MIN(params->most_skips, length); skips++)
      for (size_t i = 0; i < length; i++)
        count_from(params, tokens + i, length - i, skips + 1, ngram, row);
  }
  tn_narrow_output(call->outputs[0], TN_FLOAT64, result);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("TfIdfVectorizer", 9), TN_DECODER(decode_ngrams, ngram_params),
     .infer = infer_ngrams, .run = run_ngrams},
};
TN_FAMILY(tn_ngrams_family, operators);
