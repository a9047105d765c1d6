// Ensembles of decision trees.
#include <math.h>

#include "ops/forest.h"
#include "ops/ml.h"

// Numbered as in TreeEnsemble.
typedef enum aggregate { AVERAGE, SUM, MINIMUM, MAXIMUM } aggregate;

typedef struct ensemble {
  tn_predictor predictor;
  tn_forest forest;
  aggregate aggregate;
  tn_reals base_values;
  bool gives_probability;  // Of a single score for two classes; otherwise it is a margin.
} ensemble;

static void count_votes(const ensemble *model, const double *row, double *scores) {
  const tn_forest *forest = &model->forest;
  size_t width = model->predictor.width;
  // fmin and fmax pass over NaN, which marks a target without a vote.
  bool selects = model->aggregate >= MINIMUM;
  for (size_t i = 0; selects && i < width; i++) scores[i] = NAN;
  for (size_t tree = 0; tree < forest->tree_count; tree++) {
    tn_tree_range votes = tn_forest_walk(forest, tree, row)->votes;
    for (const tn_tree_vote *vote = forest->votes + votes.first; votes.count--; vote++) {
      double *score = &scores[vote->target];
      *score = !selects                      ? *score + vote->weight
               : model->aggregate == MINIMUM ? fmin(*score, vote->weight)
                                             : fmax(*score, vote->weight);
    }
  }
  for (size_t i = 0; model->aggregate != SUM && i < width; i++) {
    if (selects && isnan(scores[i])) scores[i] = 0;
    if (!selects && forest->tree_count) scores[i] /= (double)forest->tree_count;
  }
}

static size_t score_targets(const void *params, const double *row, double *scores, double *work) {
  (void)work;
  const ensemble *model = params;
  count_votes(model, row, scores);
  for (size_t i = 0; i < model->base_values.count; i++) scores[i] += model->base_values.items[i];
  return tn_top_score(scores, model->predictor.width);
}

static size_t score_two_classes(const void *params, const double *row, double *scores,
                                double *work) {
  (void)work;
  const ensemble *model = params;
  count_votes(model, row, scores);
  scores[1] += scores[0];
  if (model->base_values.count) scores[1] += model->base_values.items[model->base_values.count - 1];
  scores[0] = (model->gives_probability ? 1 : 0) - scores[1];
  return scores[1] > scores[0];
}

static tn_status decode_ensemble(const tn_decoder *decoder, ensemble *model) {
  tn_predictor *predictor = &model->predictor;
  const tn_forest *forest = &model->forest;
  TN_TRY(tn_decode_forest(decoder, &model->forest));
  int64_t width = predictor->labels.count
                      ? (int64_t)predictor->labels.count
                      : tn_decode_int(decoder, "n_targets", (int64_t)TN_MAX(forest->targets, 1));
  if (width < 1 || width > INT32_MAX || forest->targets > (size_t)width)
    return TN_INVALID("it has %" PRId64 " targets or classes, and its leaves need %zu", width,
                      forest->targets);
  predictor->width = (size_t)width;
  predictor->features = forest->features;
  predictor->ignores_rest = true;
  predictor->cycles = 60.0 * (double)forest->tree_count;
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
  for (size_t i = 0; i < model->forest.vote_count; i++) {
    has_one_score &= model->forest.votes[i].target == model->forest.votes[0].target;
    has_negative |= model->forest.votes[i].weight < 0;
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
