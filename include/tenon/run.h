// The commands `run` and `bench`. In their options, a field left at zero takes its default.
#ifndef TENON_RUN_H
#define TENON_RUN_H

#include "tenon/report.h"
#include "tenon/samples.h"

#ifdef __cplusplus
extern "C" {
#endif

// A model and what to run it on.
typedef struct tn_job_options {
  const char *model;  // A path.
  tn_session_options session;

  tn_samples_options samples;
  const char *profile;  // A file to write, in the format of ONNX Runtime's profiles.
  // Asked before each step. Returning true ends the command with TN_CANCELLED.
  bool (*should_stop)(void *state);
  void *state;
} tn_job_options;

typedef struct tn_ranked_class {
  size_t index;
  double score;       // The output's own value.
  const char *label;  // NULL without labels.
} tn_ranked_class;

typedef struct tn_output_result {
  const char *name;
  tn_tensor *tensor;
  // Of the finite elements; NaN if there are none or the type is not a real number.
  double minimum, maximum, mean;
  size_t non_finite_count;
  // `row_count` rows of `class_count` classes each, best first; NULL if the output is not ranked.
  const tn_ranked_class *classes;
  size_t row_count, class_count;
  const char *file;  // Where the tensor was saved, or NULL.
} tn_output_result;

// Valid during the callback. Retain a tensor to keep it longer.
typedef struct tn_sample_result {
  const char *name, *path;  // As in tn_sample.
  const char *error;        // Why the sample has no outputs, or NULL.
  const tn_output_result *outputs;
  size_t output_count;
} tn_sample_result;

typedef struct tn_run_request {
  tn_job_options job;
  // Up to this many consecutive samples of equal shapes are joined along their first axis and run
  // together. The default is 1.
  size_t batch;
  size_t top;                 // How many classes to rank. The default is 5 with labels, else none.
  const char *labels;         // A file for tn_labels_read.
  const char *output_folder;  // Receives a .npy file for each output, or .pb for a container.
  // Called for each sample, in order, with the job's state. An error ends the command.
  tn_status (*on_result)(void *state, const tn_sample_result *result);
} tn_run_request;

// Runs the model on every sample. A sample from a folder or callback that cannot be read or run
// is reported to on_result and passed over, and at the end the call fails with TN_BAD_INPUT. Such
// samples are counted to the context's progress callback, with a total of 0 if it is unknown.
TN_API tn_status tn_run(tn_context *context, const tn_run_request *request);
TN_API tn_status tn_sample_result_write(const tn_sample_result *result, tn_report_format format,
                                        FILE *stream);

typedef struct tn_bench_request {
  tn_job_options job;  // Only the first sample is used.
  size_t warmup;       // Runs before the timed ones, the very first included. The default is 3.
  size_t runs;         // The default is as many as fit in `seconds`, and at least 5.
  double seconds;      // The default is 1.
  size_t steps;        // How many of the slowest steps to list. The default is 10.
} tn_bench_request;

typedef struct tn_bench_input {
  const char *name;
  tn_shape_info shape;
} tn_bench_input;

typedef struct tn_bench_step {
  const char *kernel;
  const tn_node_label *nodes;
  size_t node_count;
  tn_shape_info output;  // The first one; its type is TN_UNDEFINED if there is none.
  double median_ms;      // For one run of the model.
  double share;          // Of the time of all steps, from 0 to 1.
} tn_bench_step;

typedef struct tn_bench_result {
  const char *model;
  const char *isa;
  int threads;
  const tn_bench_input *inputs;
  size_t input_count;
  double load_ms, first_run_ms;
  size_t runs;
  double median_ms, mean_ms, minimum_ms, p90_ms, maximum_ms;
  // Slowest first. Steps are timed in runs of their own, after the runs above.
  const tn_bench_step *steps;
  size_t step_count;
  size_t total_step_count;
} tn_bench_result;

// Times the model. Free the result before the context.
TN_API tn_status tn_bench(tn_context *context, const tn_bench_request *request,
                          tn_bench_result **result);
TN_API void tn_bench_result_free(tn_bench_result *result);
TN_API tn_status tn_bench_result_write(const tn_bench_result *result, tn_report_format format,
                                       FILE *stream);

#ifdef __cplusplus
}
#endif
#endif
