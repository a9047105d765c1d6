// The `run` command.
#include "commands/batch.h"
#include "commands/job.h"
#include "files/npy.h"
#include "onnx/value_file.h"
#include "report/summary.h"

enum { DEFAULT_TOP = 5 };

typedef struct run_command {
  const tn_run_request *request;
  tn_job job;
  tn_batch batch;
  tn_tensor *labels;
  const char **file_names;  // One for each output, without folder or extension.
  size_t done_count, failed_count;
} run_command;

static tn_status no_classes(const run_command *run, const tn_output_result *outputs) {
  tn_text found = {0};
  for (size_t i = 0; i < run->job.shown_output_count; i++) {
    const tn_tensor *tensor = outputs[i].tensor;
    tn_text_add_name(&found, outputs[i].name);
    tn_text_add(&found, " %s has %zu classes", tn_dims_text(tensor->rank, tensor->dims).chars,
                tn_class_count(tensor));
  }
  if (!run->labels) return tn_fail(TN_BAD_ARGUMENT, "no output can be ranked: %s", found.chars);
  return tn_fail(TN_BAD_INPUT, "'%s' has %zu labels, but output %s", run->request->labels,
                 run->labels->count, found.chars);
}

// With labels, only the outputs that they fit are ranked: a detector's scores but not its boxes.
static tn_status rank_outputs(run_command *run, tn_output_result *outputs) {
  if (!run->request->top && !run->labels) return NULL;
  size_t top = run->request->top ? run->request->top : DEFAULT_TOP;
  bool ranked = false;
  for (size_t i = 0; i < run->job.shown_output_count; i++) {
    if (run->labels && tn_class_count(outputs[i].tensor) != run->labels->count) continue;
    TN_TRY(tn_rank_classes(&run->batch.arena, top, run->labels, &outputs[i]));
    ranked |= outputs[i].classes != NULL;
  }
  return ranked ? NULL : no_classes(run, outputs);
}

static tn_status join_path(tn_arena *arena, const char *folder, const char *name,
                           const char *extension, const char **path) {
  const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
  return tn_arena_format(arena, path, "%s%s%s%s", folder, slash, name, extension);
}

static tn_status save_outputs(run_command *run, const tn_sample *sample,
                              tn_output_result *outputs) {
  const char *folder = run->request->output_folder;
  if (!folder) return NULL;
  tn_arena *arena = &run->batch.arena;
  if (!folder[0]) return tn_fail(TN_BAD_ARGUMENT, "the output folder's name is empty");
  if (sample->name) TN_TRY(join_path(arena, folder, sample->name, "", &folder));
  TN_TRY(tn_make_folders(folder));
  for (size_t i = 0; i < run->job.shown_output_count; i++) {
    bool is_array = !tn_dtype_is_container(outputs[i].tensor->type);
    TN_TRY(
        join_path(arena, folder, run->file_names[i], is_array ? ".npy" : ".pb", &outputs[i].file));
    TN_TRY((is_array ? tn_npy_write : tn_onnx_write_value)(run->job.context, outputs[i].tensor,
                                                           outputs[i].file));
  }
  return NULL;
}

static tn_status report_progress(const run_command *run) {
  return tn_report_progress(run->job.context, "run", run->done_count,
                            tn_samples_count(run->job.samples));
}

static tn_status deliver(run_command *run, const tn_sample *sample, tn_sample_result result) {
  result.name = sample->name;
  result.path = sample->path;
  if (run->request->on_result) TN_TRY(run->request->on_result(run->request->job.state, &result));
  run->done_count++;
  run->failed_count += result.error != NULL;
  return sample->name ? report_progress(run) : NULL;
}

static tn_status deliver_outputs(run_command *run, const tn_sample *sample,
                                 tn_tensor *const *tensors) {
  size_t count = run->job.shown_output_count;
  tn_output_result *outputs;
  TN_TRY(TN_NEW(&run->batch.arena, outputs, count));
  for (size_t i = 0; i < count; i++) {
    outputs[i] = (tn_output_result){tn_session_output(run->job.session, i)->name, tensors[i]};
    tn_summarize_output(&outputs[i]);
  }
  TN_TRY(rank_outputs(run, outputs));
  TN_TRY(save_outputs(run, sample, outputs));
  return deliver(run, sample, (tn_sample_result){.outputs = outputs, .output_count = count});
}

static tn_status run_model(run_command *run, tn_tensor *const *inputs, tn_tensor ***outputs) {
  return tn_job_run(&run->job, inputs, run->request->job.profile, &run->batch.arena, outputs);
}

static tn_status run_alone(run_command *run, const tn_sample *sample) {
  tn_tensor **outputs;
  tn_status failure = run_model(run, sample->inputs, &outputs);
  if (!failure) {
    tn_samples_feed_back(run->job.samples, outputs);
    return deliver_outputs(run, sample, outputs);
  }
  if (!sample->name || !tn_is_sample_error(failure)) return failure;
  failure = sample->path ? tn_explain(failure, "'%s'", sample->path)
                         : tn_explain(failure, "sample %s", sample->name);
  tn_status status = deliver(run, sample, (tn_sample_result){.error = tn_status_message(failure)});
  tn_status_free(failure);
  return status;
}

// Finds the sample to blame for the failure of a batch. If there is none, the model is to blame.
static tn_status retry_alone(run_command *run, tn_status failure) {
  size_t count = run->batch.samples.count;
  size_t failed_before = run->failed_count;
  tn_status status = NULL;
  for (size_t i = 0; i < count && !status; i++)
    status = run_alone(run, &run->batch.samples.items[i]);
  if (!status && run->failed_count == failed_before)
    return tn_explain(failure, "the model runs one sample at a time, but not a batch of %zu",
                      count);
  tn_status_free(failure);
  return status;
}

static tn_status run_together(run_command *run) {
  tn_batch *batch = &run->batch;
  tn_tensor **inputs, **outputs;
  TN_TRY(tn_batch_join(batch, &inputs));
  tn_status failure = run_model(run, inputs, &outputs);
  if (failure) return tn_is_sample_error(failure) ? retry_alone(run, failure) : failure;
  for (size_t i = 0; i < batch->samples.count; i++) {
    tn_tensor **parts;
    TN_TRY(tn_batch_part(batch, outputs, run->job.shown_output_count, i, &parts));
    TN_TRY(deliver_outputs(run, &batch->samples.items[i], parts));
  }
  return NULL;
}

static tn_status run_batch(run_command *run) {
  if (run->batch.samples.count == 1) TN_TRY(run_alone(run, run->batch.samples.items));
  if (run->batch.samples.count > 1) TN_TRY(run_together(run));
  tn_batch_clear(&run->batch);
  return NULL;
}

// Results come in the samples' order, so whatever cannot join the batch ends it.
static tn_status take_sample(run_command *run, const tn_sample *sample) {
  size_t size = TN_MAX(run->request->batch, 1);
  TN_TRY(tn_batch_check(&run->batch, sample, size));
  if (sample->error || !tn_batch_accepts(&run->batch, sample)) TN_TRY(run_batch(run));
  if (sample->error) return deliver(run, sample, (tn_sample_result){.error = sample->error});
  TN_TRY(tn_batch_add(&run->batch, sample));
  return run->batch.samples.count == size || !sample->name ? run_batch(run) : NULL;
}

static tn_status prepare_reports(run_command *run) {
  tn_job *job = &run->job;
  if (run->request->labels) {
    TN_TRY(tn_labels_read(job->context, run->request->labels, &run->labels));
    TN_TRY(tn_arena_adopt_tensor(&job->arena, run->labels));
  }
  const char **names;
  TN_TRY(TN_NEW(&job->arena, names, job->shown_output_count));
  TN_TRY(TN_NEW(&job->arena, run->file_names, job->shown_output_count));
  for (size_t i = 0; i < job->shown_output_count; i++)
    names[i] = tn_session_output(job->session, i)->name;
  return tn_safe_file_names(&job->arena, names, job->shown_output_count, run->file_names);
}

static tn_status run_samples(run_command *run) {
  TN_TRY(prepare_reports(run));
  run->batch.reader = run->job.samples;
  for (;;) {
    const tn_sample *sample;
    TN_TRY(tn_samples_next(run->job.samples, &sample));
    if (!sample) break;
    TN_TRY(take_sample(run, sample));
  }
  TN_TRY(run_batch(run));
  TN_TRY(tn_job_finish(&run->job));
  if (!run->failed_count) return NULL;
  return tn_fail(TN_BAD_INPUT, "%zu of %zu samples failed", run->failed_count, run->done_count);
}

tn_status tn_run(tn_context *context, const tn_run_request *request) {
  run_command run = {.request = request, .batch.arena.context = context};
  tn_status status = tn_job_open(context, &request->job, &run.job);
  if (!status) status = run_samples(&run);
  tn_arena_free(&run.batch.arena);
  tn_job_close(&run.job);
  return status;
}
