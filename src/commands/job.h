// What `run` and `bench` share: a session with its samples, and runs that are timed and profiled.
#ifndef TN_COMMANDS_JOB_H
#define TN_COMMANDS_JOB_H

#include "report/profile.h"
#include "tenon/run.h"

typedef struct tn_job {
  tn_context *context;
  const tn_job_options *options;
  tn_arena arena;
  tn_session *session;
  tn_samples *samples;
  size_t input_count, output_count;
  size_t shown_output_count;  // Any outputs after these are there only to feed states.
  tn_time_span loading, last_run;
  tn_step_log log;  // Of the last run that logged its steps.
  tn_status log_status;
  tn_profile profile;
} tn_job;

// Call tn_job_close afterwards, also if this fails.
tn_status tn_job_open(tn_context *context, const tn_job_options *options, tn_job *job);
void tn_job_close(tn_job *job);

// `arena` owns the outputs. A run that logs its steps also goes into the profile, if there is one.
tn_status tn_job_run(tn_job *job, tn_tensor *const *inputs, bool log_steps, tn_arena *arena,
                     tn_tensor ***outputs);
// Puts the profile in place.
tn_status tn_job_finish(tn_job *job);

#endif
