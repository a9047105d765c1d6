// Running a session on made-up inputs until some suit it.
#ifndef TN_MEASURE_TRIAL_RUNS_H
#define TN_MEASURE_TRIAL_RUNS_H

#include "measure/difference.h"
#include "measure/trial_inputs.h"

// The maker's arena owns the tensors.
typedef struct tn_trial_run {
  tn_trial trial;
  tn_tensor **inputs;
  tn_tensor **outputs;  // NULL unless the trial ran.
} tn_trial_run;

// It is no error that the trial does not run. The maker keeps the first reason.
tn_status tn_run_trial(tn_trial_maker *maker, tn_session *session, tn_trial_run *run);
// Tries the run's own sizes and all later ones, each with every kind of integers, until one runs.
tn_status tn_search_trials(tn_trial_maker *maker, tn_session *session, tn_trial_run *run);
// Moves a run to positive inputs if those give fewer NaNs and infinities, which say little and
// which right rewrites may treat differently.
tn_status tn_avoid_nan(tn_trial_maker *maker, tn_session *session, tn_trial_run *run);

#endif
