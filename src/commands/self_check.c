// The self-check's course: find inputs that run, compare, and look twice before refusing.
#include <math.h>
#include <stdio.h>

#include "commands/self_check_state.h"

enum {
  MAX_SAMPLES = 2,
  CHEAP_SAMPLE = 4096,  // Elements up to which a second set of sizes is tried too.
  NUDGE_COUNT = 3,
  NEAR_MISS = 10,      // Times the bound.
  LABEL_SHARE = 1000,  // One in this many integers may flip, as labels do at a near tie.
};

// About as much as rounding moves a value on its way through a model.
#define ROUNDING_NUDGE 0x1p-20
// Enough to move a value off a threshold.
#define THRESHOLD_NUDGE 0x1p-8
// An error above this share of the magnitude is not called a match, whatever explains it.
#define GROSS_ERROR 0.1

typedef struct sample {
  tn_trial_run run;  // Of the original.
  tn_tensor **found;
} sample;

typedef struct check {
  tn_self_checker checker;
  tn_self_check *outcome;
  sample samples[MAX_SAMPLES];
  size_t sample_count;
  size_t compared, left_out;
  bool is_ill_conditioned;
} check;

const char *tn_self_check_verdict_name(tn_self_check_verdict verdict) {
  if (verdict == TN_SELF_CHECK_MATCHED) return "matched";
  return verdict == TN_SELF_CHECK_IMPOSSIBLE ? "impossible" : "skipped";
}

static tn_status give_up(check *c, const char *reason, tn_status cause) {
  c->outcome->verdict = TN_SELF_CHECK_IMPOSSIBLE;
  snprintf(c->outcome->summary, sizeof c->outcome->summary,
           "the results could not be checked: %s%s%s", reason, cause ? ": " : "",
           cause ? tn_status_message(cause) : "");
  return tn_excuse(cause);
}

static tn_status blame_change(tn_status status) {
  tn_code code = tn_status_code(status);
  if (code == TN_OUT_OF_MEMORY || code == TN_CANCELLED) return status;
  return tn_explain(tn_reclassify(status, code, TN_BAD_MODEL),
                    "the original runs, but the result does not");
}

static tn_status find_samples(check *c) {
  tn_trial_maker *maker = &c->checker.maker;
  tn_session *session = c->checker.session;
  tn_trial_run *first = &c->samples[0].run;
  tn_trial_run *second = &c->samples[1].run;
  TN_TRY(tn_search_trials(maker, session, first));
  if (!first->outputs) return NULL;
  TN_TRY(tn_avoid_nan(maker, session, &c->samples[c->sample_count++].run));
  bool varies_sizes =
      maker->uses_sizes && !first->trial.sizes && maker->element_count <= CHEAP_SAMPLE;
  second->trial = first->trial;
  second->trial.other_branch = true;
  second->trial.sizes = varies_sizes;
  if (maker->uses_other_branch)
    TN_TRY(tn_search_trials(maker, session, second));
  else if (varies_sizes)
    TN_TRY(tn_run_trial(maker, session, second));
  return second->outputs ? tn_avoid_nan(maker, session, &c->samples[c->sample_count++].run) : NULL;
}

static double bound_of(const check *c, const sample *s, size_t index, const tn_difference *d) {
  const tn_watched_value *watched = &c->checker.watched.items[index];
  double bound = tn_default_bound(watched->traits, d);
  if (!watched->logits) return bound;
  // Logits that are within b of the right ones change a probability p by less than 2 b p.
  tn_difference logits =
      tn_measure_difference(s->run.outputs[watched->logits], s->found[watched->logits]);
  if (tn_difference_is_unbounded(&logits)) return bound;
  double logit_bound = tn_default_bound(c->checker.watched.items[watched->logits].traits, &logits);
  return fmax(bound, 2 * logit_bound * tn_difference_magnitude(d));
}

static bool is_left_out(const check *c, size_t index, const tn_difference *d) {
  const tn_watched_value *watched = &c->checker.watched.items[index];
  return (watched->is_probe && (d->is_incomparable || d->types_differ)) ||
         (watched->traits.flags & TN_TRAIT_RANDOM && !c->checker.draws_alike);
}

// `miss` is how far the original is from itself.
static bool matches(const check *c, const sample *s, size_t index, const tn_difference *miss) {
  tn_difference d = tn_measure_difference(s->run.outputs[index], s->found[index]);
  if (!d.types_differ && !d.is_incomparable && !d.unequal) return true;
  if (is_left_out(c, index, &d)) return true;
  if (d.types_differ) return false;
  if (tn_difference_is_unbounded(&d)) return tn_difference_is_unbounded(miss);
  if (!d.has_floats && c->checker.maker.uses_floats &&
      d.unequal <= TN_MAX(d.count / LABEL_SHARE, 4 * miss->unequal))
    return true;
  return d.largest_error <= fmax(bound_of(c, s, index, &d), 4 * miss->largest_error);
}

// The number of watched values if all match. `misses` may be NULL.
static size_t first_mismatch(const check *c, const sample *s, const tn_difference *misses) {
  size_t index = 0;
  while (index < c->checker.watched.count &&
         matches(c, s, index, misses ? &misses[index] : &(tn_difference){0}))
    index++;
  return index;
}

static bool all_match(const check *c, const sample *s, const tn_difference *misses) {
  return first_mismatch(c, s, misses) == c->checker.watched.count;
}

static tn_status refuse(const check *c, const sample *s, size_t index) {
  const tn_watched_value *watched = &c->checker.watched.items[index];
  tn_difference d = tn_measure_difference(s->run.outputs[index], s->found[index]);
  tn_text how = tn_mismatch_text(s->run.outputs[index], s->found[index], &d);
  if (!how.length)
    tn_text_add(&how, "the error is %.3g, where the largest magnitude is %.3g and %.3g is allowed",
                d.largest_error, tn_difference_magnitude(&d), bound_of(c, s, index, &d));
  return tn_fail(TN_BAD_MODEL, "the result differs from the original in the %s '%s': %s",
                 watched->is_probe ? "value" : "output", watched->names[TN_ORIGINAL], how.chars);
}

static tn_status open_side(check *c, int side) {
  tn_status status = tn_self_check_open(&c->checker, side, c->checker.is_small);
  return side == TN_CHANGED ? blame_change(status) : status;
}

// Only a new session repeats its random numbers.
static tn_status rerun_original(check *c, tn_trial_run *run) {
  if (c->checker.is_random || c->checker.open_side != TN_ORIGINAL)
    TN_TRY(open_side(c, TN_ORIGINAL));
  return tn_run_trial(&c->checker.maker, c->checker.session, run);
}

static tn_status run_changed(check *c, sample *s) {
  if (c->checker.is_random || c->checker.open_side != TN_CHANGED) TN_TRY(open_side(c, TN_CHANGED));
  return blame_change(tn_self_check_run(&c->checker, s->run.inputs, &s->found));
}

// Notes how far another run of the original is from the sample. Each field keeps its largest value.
static tn_status add_misses(check *c, const sample *s, tn_trial trial, tn_difference *misses) {
  tn_trial_run other = {trial};
  TN_TRY(rerun_original(c, &other));
  for (size_t i = 0; other.outputs && i < c->checker.watched.count; i++) {
    tn_difference miss = tn_measure_difference(s->run.outputs[i], other.outputs[i]);
    size_t unequal = TN_MAX(miss.unequal, misses[i].unequal);
    tn_add_difference(&misses[i], &miss);
    misses[i].unequal = unequal;
  }
  return NULL;
}

static tn_status measure_conditioning(check *c, const sample *s, tn_difference *misses) {
  tn_trial nudged = s->run.trial;
  nudged.nudge = ROUNDING_NUDGE;
  for (; nudged.nudge_seed < NUDGE_COUNT && !all_match(c, s, misses); nudged.nudge_seed++)
    TN_TRY(add_misses(c, s, nudged, misses));
  return NULL;
}

// A value that rounding took across a threshold is not there on inputs nearby.
static tn_status step_aside(check *c, sample *s, const tn_difference *misses) {
  sample nearby = {{s->run.trial}};
  nearby.run.trial.nudge = THRESHOLD_NUDGE;
  TN_TRY(rerun_original(c, &nearby.run));
  if (!nearby.run.outputs) return NULL;
  TN_TRY(run_changed(c, &nearby));
  if (all_match(c, &nearby, misses)) *s = nearby;
  return NULL;
}

// A run node by node is slow, so it is kept for errors that rounding could well explain.
static tn_status ask_definitions(check *c, const sample *s, tn_difference *misses) {
  size_t index = first_mismatch(c, s, misses);
  tn_difference d = tn_measure_difference(s->run.outputs[index], s->found[index]);
  if (c->checker.is_small || c->checker.is_random || tn_difference_is_unbounded(&d) ||
      d.largest_error > NEAR_MISS * bound_of(c, s, index, &d))
    return NULL;
  TN_TRY(tn_self_check_open(&c->checker, TN_ORIGINAL, true));
  TN_TRY(add_misses(c, s, s->run.trial, misses));
  c->checker.open_side = -1;
  return NULL;
}

static tn_status look_again(check *c, sample *s) {
  tn_difference *misses;
  TN_TRY(TN_NEW(&c->checker.arena, misses, c->checker.watched.count));
  if (c->checker.maker.uses_floats) {
    TN_TRY(measure_conditioning(c, s, misses));
    if (!all_match(c, s, misses)) TN_TRY(step_aside(c, s, misses));
  }
  if (!all_match(c, s, misses)) TN_TRY(ask_definitions(c, s, misses));
  if (!all_match(c, s, misses)) return refuse(c, s, first_mismatch(c, s, misses));
  c->is_ill_conditioned |= !all_match(c, s, NULL);
  return NULL;
}

static void tally(check *c, const sample *s) {
  for (size_t i = 0; i < c->checker.watched.count; i++) {
    if (c->checker.watched.items[i].is_probe) continue;
    tn_difference d = tn_measure_difference(s->run.outputs[i], s->found[i]);
    if (tn_relative_largest_error(&d) > 0 && is_left_out(c, i, &d)) {
      c->left_out++;
      continue;
    }
    c->compared += !d.has_floats || d.finite || !d.count;
    double error = d.has_floats ? tn_relative_largest_error(&d) : tn_overall_error(&d);
    c->outcome->error = fmax(c->outcome->error, error);
  }
}

static tn_status conclude(check *c) {
  double error = c->outcome->error;
  c->outcome->error = 0;
  if (!c->compared)
    return give_up(c,
                   c->left_out ? "the outputs come from random operators"
                               : "the original gives only NaN or infinity on generated inputs",
                   NULL);
  if (c->is_ill_conditioned && error > GROSS_ERROR)
    return give_up(c, "on generated inputs, rounding alone changes the original's results", NULL);
  *c->outcome = (tn_self_check){TN_SELF_CHECK_MATCHED, error};
  tn_text text = {0};
  tn_text_add(&text, "the results match on generated inputs");
  tn_text_add(&text, error > 0 ? ", with a relative error of %.2g" : ", exactly", error);
  if (c->is_ill_conditioned) tn_text_add(&text, ", about what rounding does to the original");
  if (c->left_out) tn_text_add(&text, "; outputs that come from random operators were left out");
  memcpy(c->outcome->summary, text.chars, text.length);
  return NULL;
}

static tn_status compare_samples(check *c) {
  for (size_t i = 0; c->checker.is_random && i < c->sample_count; i++) {
    TN_TRY(rerun_original(c, &c->samples[i].run));
    if (!c->samples[i].run.outputs) return give_up(c, "the original runs only by chance", NULL);
  }
  for (size_t i = 0; i < c->sample_count; i++) TN_TRY(run_changed(c, &c->samples[i]));
  for (size_t i = 0; i < c->sample_count; i++) {
    if (!all_match(c, &c->samples[i], NULL)) TN_TRY(look_again(c, &c->samples[i]));
    tally(c, &c->samples[i]);
  }
  return conclude(c);
}

static tn_status failure_of(const tn_trial_maker *maker) {
  return tn_fail(TN_BAD_INPUT, "%s", maker->failure.chars);
}

// Results that are not copies prove nothing, since the axis may not be a batch.
static tn_status run_resized(check *c) {
  static const char no_common_size[] = "both models run, but no input has sizes that both take";
  tn_self_checker *checker = &c->checker;
  sample *s = &c->samples[0];
  tn_tensor **others;
  bool is_spread;
  TN_TRY(tn_self_check_spread_inputs(checker, s->run.inputs, &others, &is_spread));
  if (is_spread) {
    tn_status status = tn_self_check_run(checker, s->run.inputs, &s->run.outputs);
    if (status) return give_up(c, "the original does not run on copies of a sample", status);
  }
  TN_TRY(open_side(c, TN_CHANGED));
  if (!is_spread) {
    tn_trial_maker maker = {&checker->arena, &checker->inputs[TN_CHANGED]};
    tn_trial_run run = {0};
    TN_TRY(tn_search_trials(&maker, checker->session, &run));
    return run.outputs ? give_up(c, no_common_size, NULL) : blame_change(failure_of(&maker));
  }
  double error;
  TN_TRY(blame_change(tn_self_check_run(checker, others, &s->found)));
  TN_TRY(tn_self_check_match_copies(checker, s->run.outputs, s->found, &error));
  if (isinf(error)) return give_up(c, no_common_size, NULL);
  c->outcome->error = error;
  c->compared = 1;
  return conclude(c);
}

// A size of 1 that was made free must take 2 as well.
static tn_status run_freed(check *c) {
  tn_tensor **others;
  tn_tensor **found;
  bool is_spread;
  TN_TRY(tn_self_check_spread_inputs(&c->checker, c->samples[0].run.inputs, &others, &is_spread));
  if (!is_spread) return NULL;
  if (c->checker.open_side != TN_CHANGED) TN_TRY(open_side(c, TN_CHANGED));
  return blame_change(tn_self_check_run(&c->checker, others, &found));
}

static tn_status run_check(check *c) {
  static const char no_run[] = "the original does not run";
  tn_self_checker *checker = &c->checker;
  tn_status status = tn_self_check_prepare(checker, TN_ORIGINAL);
  if (status) return give_up(c, no_run, status);
  status = tn_self_check_prepare(checker, TN_CHANGED);
  if (status) return tn_explain(status, "the result is broken");
  TN_TRY(tn_self_check_pair(checker));
  status = open_side(c, TN_ORIGINAL);
  if (status) return give_up(c, no_run, status);
  TN_TRY(find_samples(c));
  if (!c->sample_count)
    return give_up(c, "the original does not run on generated inputs", failure_of(&checker->maker));
  if (checker->maker.has_conflict) return run_resized(c);
  TN_TRY(compare_samples(c));
  return c->samples[0].run.outputs ? run_freed(c) : NULL;
}

tn_status tn_run_self_check(tn_model *original, tn_model *changed,
                            const tn_self_check_options *options, tn_self_check *outcome) {
  static const tn_self_check_options no_options;
  *outcome = (tn_self_check){0};
  check c = {{.arena = {original->arena.context},
              .options = options ? options : &no_options,
              .models = {original, changed}},
             outcome};
  tn_status status = run_check(&c);
  if (status) *outcome = (tn_self_check){0};
  tn_self_checker_free(&c.checker);
  return status;
}
