#include "measure/trial_runs.h"

#include "measure/subject.h"

static void free_arena(void *arena) { tn_arena_free(arena); }

tn_status tn_run_trial(tn_trial_maker *maker, tn_session *session, tn_trial_run *run) {
  tn_arena *tensors;
  TN_TRY(TN_NEW(maker->arena, tensors, 1));
  tensors->context = maker->arena->context;
  TN_TRY(tn_arena_adopt(maker->arena, free_arena, tensors));
  tn_status status = tn_make_trial(maker, &run->trial, tensors, &run->inputs);
  if (!status) status = tn_run_into(session, run->inputs, maker->run, tensors, &run->outputs);
  if (!status) return NULL;
  tn_arena_free(tensors);
  run->inputs = run->outputs = NULL;
  if (!maker->failure.length) tn_text_add(&maker->failure, "%s", tn_status_message(status));
  return tn_excuse(status);
}

tn_status tn_search_trials(tn_trial_maker *maker, tn_session *session, tn_trial_run *run) {
  for (; run->trial.sizes < TN_TRIAL_SIZES_COUNT; run->trial.sizes++) {
    for (int i = 0; i < (maker->uses_integers ? TN_TRIAL_INTEGERS_COUNT : 1); i++) {
      run->trial.integers = (tn_trial_integers)i;
      TN_TRY(tn_run_trial(maker, session, run));
      if (run->outputs) return NULL;
    }
    if (!maker->uses_sizes) break;
  }
  return NULL;
}

static size_t count_not_finite(const tn_session *session, const tn_trial_run *run) {
  size_t count = 0;
  for (size_t i = 0; i < tn_session_output_count(session); i++) {
    tn_difference own = tn_measure_difference(run->outputs[i], run->outputs[i]);
    if (own.has_floats) count += own.count - own.finite;
  }
  return count;
}

tn_status tn_avoid_nan(tn_trial_maker *maker, tn_session *session, tn_trial_run *run) {
  size_t before =
      maker->uses_floats && !run->trial.is_positive ? count_not_finite(session, run) : 0;
  if (!before) return NULL;
  tn_trial_run positive = {run->trial};
  positive.trial.is_positive = true;
  TN_TRY(tn_run_trial(maker, session, &positive));
  if (positive.outputs && count_not_finite(session, &positive) < before) *run = positive;
  return NULL;
}
