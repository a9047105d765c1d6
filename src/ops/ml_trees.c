// Ensembles of decision trees.
#include <math.h>

#include "ops/forest_walk.h"
#include "ops/ml.h"

// Numbered as in TreeEnsemble.
typedef enum aggregate { AVERAGE, SUM, MINIMUM, MAXIMUM } aggregate;

typedef struct ensemble {
  tn_predictor predictor;
  tn_walk_forest forest;
  const tn_tree_vote *votes;
  size_t vote_count;
  aggregate aggregate;
  tn_reals base_values;
  bool gives_probability;  // Of a single score for two classes; otherwise it is a margin.
} ensemble;

// Walks that are made before their votes are counted. Counting them in the order of the trees keeps
// the sums the same however the walks were shared out.
enum { PENDING_WALKS = 4096 };

static void add_votes(const ensemble *model, const uint32_t *leaves, size_t trees,
                      const tn_row_block *block) {
  const tn_tree_range *ranges = model->forest.votes;
  const tn_tree_vote *votes = model->votes;
  size_t width = model->predictor.width;
  aggregate kind = model->aggregate;
  double *end = block->scores + block->rows * width;
  double *scores = block->scores;
  for (size_t i = 0, count = trees * block->rows; i < count; i++) {
    tn_tree_range range = ranges[leaves[i]];
    for (const tn_tree_vote *vote = votes + range.first; range.count--; vote++) {
      double *score = &scores[vote->target];
      // A NaN marks a target without a vote.
      if (kind < MINIMUM)
        *score += vote->weight;
      else if (isnan(*score) || (kind == MINIMUM ? vote->weight < *score : vote->weight > *score))
        *score = vote->weight;
    }
    scores = scores + width == end ? block->scores : scores + width;
  }
}

static void count_votes(const ensemble *model, const tn_row_block *block) {
  const tn_walk_forest *forest = &model->forest;
  for (size_t row = 0; row < block->rows; row++) {
    const void *features = (const char *)block->features + row * block->row_bytes;
    if (block->type != TN_FLOAT32) {
      tn_convert(block->type, features, TN_FLOAT64, block->work, model->predictor.features);
      features = block->work;
    }
    tn_make_keys(forest, block->type == TN_FLOAT32 ? TN_FLOAT32 : TN_FLOAT64, features, row,
                 block->row_work);
  }
  double *scores = block->scores;
  size_t count = block->rows * model->predictor.width;
  bool selects = model->aggregate >= MINIMUM;
  for (size_t i = 0; selects && i < count; i++) scores[i] = NAN;
  uint32_t leaves[PENDING_WALKS];
  for (size_t first = 0, trees; first < forest->tree_count; first += trees) {
    trees = TN_MIN(PENDING_WALKS / TN_MAX(block->rows, 1), forest->tree_count - first);
    tn_walk_trees(forest, block->team, first, trees, block->row_work, block->rows, leaves);
    add_votes(model, leaves, trees, block);
  }
  for (size_t i = 0; model->aggregate != SUM && i < count; i++) {
    if (selects && isnan(scores[i])) scores[i] = 0;
    if (!selects && forest->tree_count) scores[i] /= (double)forest->tree_count;
  }
}

static void score_targets(const void *params, const tn_row_block *block) {
  const ensemble *model = params;
  count_votes(model, block);
  for (size_t row = 0; row < block->rows; row++) {
    double *scores = block->scores + row * model->predictor.width;
    for (size_t i = 0; i < model->base_values.count; i++) scores[i] += model->base_values.items[i];
    block->labels[row] = tn_top_score(scores, model->predictor.width);
  }
}

static void score_two_classes(const void *params, const tn_row_block *block) {
  const ensemble *model = params;
  const tn_reals *base = &model->base_values;
  count_votes(model, block);
  for (size_t row = 0; row < block->rows; row++) {
    double *scores = block->scores + 2 * row;
    scores[1] += scores[0];
    if (base->count) scores[1] += base->items[base->count - 1];
    scores[0] = (model->gives_probability ? 1 : 0) - scores[1];
    block->labels[row] = scores[1] > scores[0];
  }
}

static tn_status decode_ensemble(const tn_decoder *decoder, ensemble *model) {
  tn_predictor *predictor = &model->predictor;
  tn_arena scratch = {decoder->arena->context};
  tn_forest forest;
  tn_status status = tn_decode_forest(decoder, &scratch, &forest);
  if (!status) status = tn_prepare_walks(decoder->arena, &forest, &model->forest);
  tn_arena_free(&scratch);
  TN_TRY(status);
  int64_t width = predictor->labels.count
                      ? (int64_t)predictor->labels.count
                      : tn_decode_int(decoder, "n_targets", (int64_t)TN_MAX(forest.targets, 1));
  if (width < 1 || width > INT32_MAX || forest.targets > (size_t)width)
    return TN_INVALID("it has %" PRId64 " targets or classes, and its leaves need %zu", width,
                      forest.targets);
  model->votes = forest.votes;
  model->vote_count = forest.vote_count;
  predictor->width = (size_t)width;
  predictor->features = predictor->work_size = forest.features;
  predictor->row_work = model->forest.keys.count * sizeof(uint64_t);
  predictor->ignores_rest = true;
  predictor->cycles = TN_WALK_CYCLES * (double)forest.tree_count;
  predictor->score = score_targets;
  return tn_decode_reals(decoder, "base_values", &model->base_values);
}

static tn_status check_base_values(const ensemble *model) {
  if (!model->base_values.count) return NULL;
  return tn_require_count("base_values", model->base_values.count, model->predictor.width);
}

static tn_status decode_numbered(const tn_decoder *decoder, void *params) {
  ensemble *model = params;
  int64_t kind = tn_decode_int(decoder, "aggregate_function", SUM);
  int64_t transform = tn_decode_int(decoder, "post_transform", TN_TRANSFORM_NONE);
  if (kind < AVERAGE || kind > MAXIMUM)
    return TN_INVALID("its attribute 'aggregate_function' is %" PRId64 "; expected 0 to 3", kind);
  if (transform < TN_TRANSFORM_NONE || transform > TN_TRANSFORM_PROBIT)
    return TN_INVALID("its attribute 'post_transform' is %" PRId64 "; expected 0 to 4", transform);
  model->aggregate = (aggregate)kind;
  model->predictor.transform = (tn_transform)transform;
  return decode_ensemble(decoder, model);
}

static tn_status decode_regressor(const tn_decoder *decoder, void *params) {
  ensemble *model = params;
  int kind;
  TN_TRY(tn_decode_choice(decoder, "aggregate_function", TN_NAMES("AVERAGE", "SUM", "MIN", "MAX"),
                          &kind));
  model->aggregate = (aggregate)kind;
  TN_TRY(tn_decode_transform(decoder, &model->predictor));
  TN_TRY(decode_ensemble(decoder, model));
  return check_base_values(model);
}

// The specification leaves this out, but converters rely on it: where the leaves of a binary
// classifier all vote for one class, their sum is the score of the second.
static tn_status decode_classifier(const tn_decoder *decoder, void *params) {
  ensemble *model = params;
  tn_predictor *predictor = &model->predictor;
  model->aggregate = SUM;
  TN_TRY(tn_decode_transform(decoder, predictor));
  TN_TRY(tn_decode_labels(decoder, &predictor->labels));
  TN_TRY(decode_ensemble(decoder, model));
  bool has_one_score = predictor->width == 2;
  bool has_negative = false;
  for (size_t i = 0; i < model->vote_count; i++) {
    has_one_score &= model->votes[i].target == model->votes[0].target;
    has_negative |= model->votes[i].weight < 0;
  }
  if (!has_one_score) return check_base_values(model);
  predictor->score = score_two_classes;
  model->gives_probability = predictor->transform == TN_TRANSFORM_PROBIT ||
                             (predictor->transform == TN_TRANSFORM_NONE && !has_negative);
  return model->base_values.count == 1 ? NULL : check_base_values(model);
}

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("TreeEnsemble", 5), TN_PREDICTOR(decode_numbered, ensemble)},
    {TN_ML_OPERATOR("TreeEnsembleClassifier", 1), TN_PREDICTOR(decode_classifier, ensemble)},
    {TN_ML_OPERATOR("TreeEnsembleRegressor", 1), TN_PREDICTOR(decode_regressor, ensemble)},
};
TN_FAMILY(tn_ml_trees_family, operators);
