// The `bench` command.
#include <stdlib.h>

#include "base/clock.h"
#include "commands/job.h"
#include "commands/samples.h"

enum { DEFAULT_WARMUP = 3, FEWEST_RUNS = 5, DEFAULT_STEPS = 10, LOGGED_RUNS = 9 };

// The result comes first, so that its address is that of the whole.
typedef struct owned_result {
  tn_bench_result result;
  tn_arena arena;
} owned_result;

typedef struct step_times {
  tn_step_report first;  // Its kernel is NULL until the step has run.
  double run_ms[LOGGED_RUNS];
  double median_ms;
} step_times;

typedef struct bench_command {
  const tn_bench_request *request;
  tn_job job;
  tn_tensor *const *inputs;
  tn_arena output_arena;
  TN_LIST(step_times) steps;
  tn_bench_result *result;
  tn_arena *result_arena;
} bench_command;

static double milliseconds(uint64_t nanoseconds) { return (double)nanoseconds / 1e6; }

static int compare_numbers(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Interpolates between neighbours, as numpy.quantile does.
static double quantile(const double *sorted, size_t count, double fraction) {
  double position = fraction * (double)(count - 1);
  size_t below = (size_t)position;
  double gap = sorted[TN_MIN(below + 1, count - 1)] - sorted[below];
  return sorted[below] + (position - (double)below) * gap;
}

static tn_status run_once(bench_command *bench, bool log_steps, double *time_ms) {
  tn_tensor **outputs;
  tn_arena_reset(&bench->output_arena);
  TN_TRY(tn_job_run(&bench->job, bench->inputs, log_steps, &bench->output_arena, &outputs));
  *time_ms = milliseconds(bench->job.last_run.duration_ns);
  return NULL;
}

static tn_status warm_up(bench_command *bench) {
  size_t count = bench->request->warmup ? bench->request->warmup : DEFAULT_WARMUP;
  TN_TRY(run_once(bench, false, &bench->result->first_run_ms));
  double ignored;
  for (size_t i = 1; i < count; i++) TN_TRY(run_once(bench, false, &ignored));
  return NULL;
}

static bool has_run_enough(const tn_bench_request *request, size_t runs, uint64_t start_ns) {
  if (request->runs) return runs >= request->runs;
  double seconds = request->seconds > 0 ? request->seconds : 1;
  return runs >= FEWEST_RUNS && milliseconds(tn_now_ns() - start_ns) >= 1e3 * seconds;
}

static tn_status time_runs(bench_command *bench) {
  TN_LIST(double) times = {0};
  double total_ms = 0;
  uint64_t start_ns = tn_now_ns();
  do {
    double time_ms = 0;
    TN_TRY(run_once(bench, false, &time_ms));
    TN_APPEND(&bench->job.arena, times, time_ms);
    total_ms += time_ms;
  } while (!has_run_enough(bench->request, times.count, start_ns));

  qsort(times.items, times.count, sizeof *times.items, compare_numbers);
  tn_bench_result *result = bench->result;
  result->runs = times.count;
  result->mean_ms = total_ms / (double)times.count;
  result->minimum_ms = times.items[0];
  result->median_ms = quantile(times.items, times.count, 0.5);
  result->p90_ms = quantile(times.items, times.count, 0.9);
  result->maximum_ms = times.items[times.count - 1];
  return NULL;
}

// A step inside a loop counts with all of its turns.
static tn_status add_logged_run(bench_command *bench, size_t run) {
  tn_job *job = &bench->job;
  while (bench->steps.count < job->log.different_count)
    TN_APPEND(&job->arena, bench->steps, (step_times){0});
  for (size_t i = 0; i < job->log.steps.count; i++) {
    const tn_logged_step *logged = &job->log.steps.items[i];
    step_times *step = &bench->steps.items[logged->number];
    step->run_ms[run] += milliseconds(logged->report.duration_ns);
    if (step->first.kernel) continue;
    step->first = logged->report;
    TN_TRY(tn_step_report_keep(&job->arena, &step->first));
  }
  return NULL;
}

// The result outlives the session, so it needs its own copy of everything.
static tn_status keep_text(bench_command *bench, const char *text, const char **copy) {
  return tn_arena_copy(bench->result_arena, text, strlen(text), copy);
}

static tn_status keep_shape(bench_command *bench, tn_shape_info shape, tn_shape_info *copy) {
  *copy = shape;
  size_t size = (size_t)TN_MAX(shape.rank, 0) * sizeof *shape.dims;
  return tn_arena_copy(bench->result_arena, shape.dims, size, &copy->dims);
}

static tn_status keep_step(bench_command *bench, const tn_step_report *report,
                           tn_bench_step *step) {
  tn_node_label *nodes;
  TN_TRY(TN_NEW(bench->result_arena, nodes, report->node_count));
  for (size_t i = 0; i < report->node_count; i++) {
    TN_TRY(keep_text(bench, report->nodes[i].name, &nodes[i].name));
    TN_TRY(keep_text(bench, report->nodes[i].op_type, &nodes[i].op_type));
  }
  step->nodes = nodes;
  step->node_count = report->node_count;
  if (report->output_count) TN_TRY(keep_shape(bench, report->outputs[0], &step->output));
  return keep_text(bench, report->kernel, &step->kernel);
}

static int slowest_first(const void *a, const void *b) {
  return compare_numbers(&((const step_times *)b)->median_ms, &((const step_times *)a)->median_ms);
}

static tn_status list_slowest(bench_command *bench, size_t runs) {
  if (!bench->steps.count) return NULL;
  step_times *times = bench->steps.items;
  double total_ms = 0;
  for (size_t i = 0; i < bench->steps.count; i++) {
    qsort(times[i].run_ms, runs, sizeof(double), compare_numbers);
    times[i].median_ms = quantile(times[i].run_ms, runs, 0.5);
    total_ms += times[i].median_ms;
  }
  qsort(times, bench->steps.count, sizeof *times, slowest_first);

  size_t wanted = bench->request->steps ? bench->request->steps : DEFAULT_STEPS;
  size_t count = TN_MIN(wanted, bench->steps.count);
  tn_bench_step *steps;
  TN_TRY(TN_NEW(bench->result_arena, steps, count));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(keep_step(bench, &times[i].first, &steps[i]));
    steps[i].median_ms = times[i].median_ms;
    steps[i].share = total_ms > 0 ? times[i].median_ms / total_ms : 0;
  }
  bench->result->steps = steps;
  bench->result->step_count = count;
  bench->result->total_step_count = bench->steps.count;
  return NULL;
}

// Reading the clock around each step takes time, which is why these runs are not the timed ones.
static tn_status time_steps(bench_command *bench) {
  size_t runs = TN_MIN(bench->result->runs, LOGGED_RUNS);
  for (size_t run = 0; run < runs; run++) {
    double ignored;
    TN_TRY(run_once(bench, true, &ignored));
    TN_TRY(add_logged_run(bench, run));
  }
  return list_slowest(bench, runs);
}

static tn_status describe_job(bench_command *bench) {
  const tn_job *job = &bench->job;
  tn_bench_input *inputs;
  TN_TRY(TN_NEW(bench->result_arena, inputs, job->input_count));
  for (size_t i = 0; i < job->input_count; i++) {
    const tn_tensor *tensor = bench->inputs[i];
    TN_TRY(keep_text(bench, tn_session_input(job->session, i)->name, &inputs[i].name));
    TN_TRY(keep_shape(bench, (tn_shape_info){tensor->type, tensor->rank, tensor->dims},
                      &inputs[i].shape));
  }
  tn_bench_result *result = bench->result;
  result->inputs = inputs;
  result->input_count = job->input_count;
  result->isa = tn_context_isa(job->context);
  result->threads = tn_session_threads(job->session);
  result->load_ms = milliseconds(job->loading.duration_ns);
  return keep_text(bench, job->options->model, &result->model);
}

static tn_status take_first_sample(bench_command *bench) {
  const tn_sample *sample;
  TN_TRY(tn_samples_next(bench->job.samples, &sample));
  if (!sample) return tn_fail(TN_BAD_INPUT, "there is no sample to time the model on");
  if (sample->error) return tn_fail(TN_BAD_INPUT, "%s", sample->error);
  bench->inputs = sample->inputs;
  if (!sample->path) return NULL;
  return tn_note(&bench->job.options->samples, "timing the first sample, '%s'", sample->path);
}

static tn_status measure(bench_command *bench) {
  TN_TRY(take_first_sample(bench));
  TN_TRY(warm_up(bench));
  TN_TRY(time_runs(bench));
  TN_TRY(time_steps(bench));
  TN_TRY(describe_job(bench));
  return tn_job_finish(&bench->job);
}

tn_status tn_bench(tn_context *context, const tn_bench_request *request, tn_bench_result **result) {
  *result = NULL;
  tn_arena arena = {.context = context};
  owned_result *owned;
  TN_TRY(TN_NEW(&arena, owned, 1));
  owned->arena = arena;
  bench_command bench = {.request = request,
                         .output_arena.context = context,
                         .result = &owned->result,
                         .result_arena = &owned->arena};
  tn_status status = tn_job_open(context, &request->job, &bench.job);
  if (!status) status = measure(&bench);
  tn_arena_free(&bench.output_arena);
  tn_job_close(&bench.job);
  if (status)
    tn_bench_result_free(bench.result);
  else
    *result = bench.result;
  return status;
}

void tn_bench_result_free(tn_bench_result *result) {
  if (result) tn_arena_free(&((owned_result *)result)->arena);
}
