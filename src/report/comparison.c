#include "report/comparison.h"

#include <math.h>

#include "report/summary.h"

enum {
  DEFAULT_WORST = 5,
  MAX_SCORE_RANK = 3,  // More axes make a picture or a feature map.
};

tn_status tn_tally_start(tn_context *context, const tn_compare_options *options,
                         tn_comparison_tally **tally) {
  tn_arena arena = {context};
  *tally = NULL;
  TN_TRY(TN_NEW(&arena, *tally, 1));
  **tally = (tn_comparison_tally){.arena = arena, .options = options};
  if (options->has_tolerance && !(options->atol >= 0 && options->rtol >= 0))
    return tn_fail(TN_BAD_ARGUMENT, "atol is %g and rtol is %g; expected at least 0", options->atol,
                   options->rtol);
  if (!options->labels) return NULL;
  TN_TRY(tn_labels_read(context, options->labels, &(*tally)->labels));
  return tn_arena_adopt_tensor(&(*tally)->arena, (*tally)->labels);
}

void tn_comparison_free(tn_comparison *comparison) {
  if (!comparison) return;
  tn_arena arena = ((tn_comparison_tally *)comparison)->arena;
  tn_arena_free(&arena);
}

tn_status tn_tally_set_output_count(tn_comparison_tally *tally, size_t count) {
  TN_TRY(TN_NEW(&tally->arena, tally->errors, count));
  TN_TRY(TN_NEW(&tally->arena, tally->outputs, count));
  tally->result.outputs = tally->errors;
  tally->result.output_count = count;
  return NULL;
}

static size_t list_limit(const tn_comparison_tally *tally) {
  return tally->options->worst ? tally->options->worst : DEFAULT_WORST;
}

static bool holds_scores(const tn_tensor *tensor) {
  int rank = tensor->rank;
  while (rank > MAX_SCORE_RANK && tensor->dims[rank - 1] == 1) rank--;
  return rank <= MAX_SCORE_RANK && tn_dtype_classify(tensor->type) == TN_CLASS_FLOAT &&
         tn_class_count(tensor) > 1;
}

static tn_status compare_classes(tn_comparison_tally *tally, const char *sample,
                                 tn_output_error *error, tn_output_result *ranked,
                                 tn_arena *scratch) {
  const tn_tensor *labels = tally->labels;
  if (labels && labels->count != tn_class_count(ranked[0].tensor)) labels = NULL;
  for (int i = 0; i < 2; i++) TN_TRY(tn_rank_classes(scratch, 1, labels, &ranked[i]));
  if (!ranked[0].classes || !ranked[1].classes) return NULL;
  error->row_count += ranked[0].row_count;
  for (size_t row = 0; row < ranked[0].row_count; row++) {
    tn_ranked_class first = ranked[0].classes[row];
    tn_ranked_class second = ranked[1].classes[row];
    if (first.index == second.index) continue;
    error->changed_row_count++;
    if (tally->class_changes.count == list_limit(tally)) continue;
    tn_class_change change = {NULL,         error->name, row,         first.index,
                              second.index, first.label, second.label};
    TN_TRY(tn_arena_format(&tally->arena, &change.sample, "%s", sample));
    TN_APPEND(&tally->arena, tally->class_changes, change);
  }
  return NULL;
}

static double tolerance_of(const tn_comparison_tally *tally, size_t index, const tn_difference *d) {
  const tn_compare_options *options = tally->options;
  if (!options->has_tolerance) return tn_default_bound(tally->outputs[index].traits, d);
  double magnitude = tn_difference_magnitude(d);
  return options->atol + (magnitude > 0 ? options->rtol * magnitude : 0);
}

// Above 1 is a failure. Where nothing is tolerated, the size of the error still sets the order.
static double badness_of(const tn_difference *d, double tolerance) {
  if (tn_difference_is_unbounded(d) || d->kinds_differ) return INFINITY;
  if (!d->unequal) return 0;
  if (tolerance > 0) return fmax(fmin(d->largest_error / tolerance, 1e30), 1e-300);
  return 2 + 1e6 * fmin(tn_overall_error(d), 1e6);
}

static tn_status add_output(tn_comparison_tally *tally, size_t index, const tn_tensor *expected,
                            const tn_tensor *found, tn_sample_error *part, double *badness) {
  tn_output_error *error = &tally->errors[index];
  tn_compared_output *output = &tally->outputs[index];
  tn_difference d =
      found ? tn_measure_difference(expected, found) : (tn_difference){.is_incomparable = true};
  double tolerance = tolerance_of(tally, index, &d);
  *badness = badness_of(&d, tolerance);
  *part = (tn_sample_error){NULL, error->name,
                            tn_difference_is_unbounded(&d) ? INFINITY : d.largest_error,
                            tn_relative_largest_error(&d), *badness <= 1};
  tn_add_difference(&output->total, &d);
  error->absolute_error = fmax(error->absolute_error, part->absolute_error);
  error->relative_error = fmax(error->relative_error, part->relative_error);
  if (tally->result.sample_count && *badness <= output->badness) return NULL;
  output->badness = *badness;
  error->tolerance = tolerance;
  error->mismatch = found ? NULL : "the second model has no such output";
  tn_text mismatch = found ? tn_mismatch_text(expected, found, &d) : (tn_text){0};
  if (!mismatch.length) return NULL;
  return tn_arena_copy(&tally->arena, mismatch.chars, mismatch.length, &error->mismatch);
}

static tn_status rank_sample(tn_comparison_tally *tally, const char *sample, tn_sample_error error,
                             double badness) {
  size_t place = tally->worst_samples.count;
  if (place < list_limit(tally)) {
    TN_APPEND(&tally->arena, tally->worst_samples, error);
    TN_APPEND(&tally->arena, tally->worst_badnesses, badness);
  } else if (badness <= tally->worst_badnesses.items[--place]) {
    return NULL;
  }
  for (; place && tally->worst_badnesses.items[place - 1] < badness; place--) {
    tally->worst_samples.items[place] = tally->worst_samples.items[place - 1];
    tally->worst_badnesses.items[place] = tally->worst_badnesses.items[place - 1];
  }
  tally->worst_samples.items[place] = error;
  tally->worst_badnesses.items[place] = badness;
  return tn_arena_format(&tally->arena, &tally->worst_samples.items[place].sample, "%s", sample);
}

tn_status tn_tally_add(tn_comparison_tally *tally, const char *sample, tn_tensor *const *expected,
                       tn_tensor *const *found, tn_arena *scratch, double *badness) {
  tn_sample_error worst = {0};
  *badness = 0;
  for (size_t i = 0; i < tally->result.output_count; i++) {
    tn_sample_error part;
    double own;
    TN_TRY(add_output(tally, i, expected[i], found[i], &part, &own));
    if (!found[i]) continue;
    if (own > *badness) {
      worst = part;
      *badness = own;
    }
    if (holds_scores(expected[i]) && tn_are_comparable(expected[i], found[i]))
      TN_TRY(compare_classes(tally, sample, &tally->errors[i],
                             (tn_output_result[]){{.tensor = expected[i]}, {.tensor = found[i]}},
                             scratch));
  }
  tally->result.sample_count++;
  return *badness > 0 ? rank_sample(tally, sample, worst, *badness) : NULL;
}

void tn_tally_finish(tn_comparison_tally *tally) {
  tn_comparison *result = &tally->result;
  result->matches = result->sample_count && !result->failed_count;
  for (size_t i = 0; i < result->output_count; i++) {
    tn_output_error *error = &tally->errors[i];
    const tn_compared_output *output = &tally->outputs[i];
    error->norm_error = tn_relative_norm_error(&output->total);
    error->element_count = output->total.count;
    error->unequal_count = output->total.unequal;
    error->matches = output->badness <= 1;
    result->matches &= error->matches;
  }
  result->worst_samples = tally->worst_samples.items;
  result->worst_sample_count = tally->worst_samples.count;
  result->class_changes = tally->class_changes.items;
  result->class_change_count = tally->class_changes.count;
  tally->options = NULL;
}
