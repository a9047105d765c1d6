#include "commands/job.h"

#include "base/clock.h"
#include "commands/samples.h"
#include "measure/subject.h"

tn_status tn_job_open(tn_context *context, const tn_job_options *options, tn_job *job) {
  tn_arena empty = {.context = context};
  *job = (tn_job){.context = context,
                  .options = options,
                  .arena = empty,
                  .log = {.run_arena = empty, .lasting_arena = empty}};
  if (!options->model) return tn_fail(TN_BAD_ARGUMENT, "no model is given");

  tn_session_options session = options->session;
  if (session.output_count) TN_TRY(tn_add_state_outputs(&job->arena, &options->samples, &session));

  job->loading.start_ns = tn_now_ns();
  TN_TRY(tn_session_open(context, options->model, &session, &job->session));
  job->loading.duration_ns = tn_now_ns() - job->loading.start_ns;
  job->input_count = tn_session_input_count(job->session);
  job->output_count = tn_session_output_count(job->session);
  job->shown_output_count =
      job->output_count - (session.output_count - options->session.output_count);

  TN_TRY(tn_samples_open(context, job->session, &options->samples, &job->samples));
  return options->profile ? tn_profile_open(&job->profile, options->profile, job->loading) : NULL;
}

void tn_job_close(tn_job *job) {
  tn_profile_close(&job->profile);
  tn_step_log_free(&job->log);
  tn_samples_free(job->samples);
  tn_arena_free(&job->arena);
  tn_session_free(job->session);
}

static bool should_stop(void *state) {
  const tn_job_options *options = ((const tn_job *)state)->options;
  return options->should_stop(options->state);
}

static void log_step(void *state, const tn_step_report *step) {
  tn_job *job = state;
  if (!job->log_status) job->log_status = tn_step_log_add(&job->log, step);
}

tn_status tn_job_run(tn_job *job, tn_tensor *const *inputs, bool log_steps, tn_arena *arena,
                     tn_tensor ***outputs) {
  if (log_steps) tn_step_log_clear(&job->log);
  tn_run_options options = {.should_stop = job->options->should_stop ? should_stop : NULL,
                            .on_step = log_steps ? log_step : NULL,
                            .state = job};
  job->last_run.start_ns = tn_now_ns();
  tn_status status = tn_run_into(job->session, inputs, &options, arena, outputs);
  job->last_run.duration_ns = tn_now_ns() - job->last_run.start_ns;
  if (status)
    tn_status_free(job->log_status);
  else
    status = job->log_status;
  job->log_status = NULL;
  if (status || !log_steps || !job->options->profile) return status;
  return tn_profile_add_run(&job->profile, job->last_run, &job->log);
}

tn_status tn_job_finish(tn_job *job) {
  return job->options->profile ? tn_profile_commit(&job->profile) : NULL;
}
