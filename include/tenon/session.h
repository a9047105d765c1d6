// Running a model. Any number of threads may run one session at once.
#ifndef TENON_SESSION_H
#define TENON_SESSION_H

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_session tn_session;

// How a float32 model's products and convolutions are computed.
typedef enum tn_precision {
  TN_PRECISION_F32,
  // Their operands are rounded to bfloat16 wherever that is faster. Sums stay float32.
  TN_PRECISION_BF16,
} tn_precision;

// From "f32" or "bf16".
TN_API tn_status tn_parse_precision(const char *name, tn_precision *precision);

// A field left at zero takes its default.
typedef struct tn_session_options {
  // The default is tn_usable_cores(). Results do not depend on this number.
  int threads;
  // Names of any values in the main graph, to return in place of the model's own outputs.
  const char *const *outputs;
  size_t output_count;
  // Evaluates node by node, from each operator's definition and in double precision: slow, but a
  // second opinion on the engine.
  bool node_by_node;
  tn_precision precision;
} tn_session_options;

// `options` may be NULL. The session keeps no hold on the file or the bytes.
TN_API tn_status tn_session_open(tn_context *context, const char *path,
                                 const tn_session_options *options, tn_session **session);
TN_API tn_status tn_session_open_bytes(tn_context *context, const void *data, size_t size,
                                       const tn_session_options *options, tn_session **session);
// Leaves the model as it is, and keeps no hold on it.
TN_API tn_status tn_session_open_model(tn_model *model, const tn_session_options *options,
                                       tn_session **session);
TN_API void tn_session_free(tn_session *session);

// An input or output of a session. It lives as long as the session.
typedef struct tn_port_info {
  const char *name;
  tn_dtype type;
  int rank;                          // -1 if unknown.
  const int64_t *dims;               // -1 where a size is not fixed.
  const char *const *dim_names;      // NULL where a size is fixed or has no name.
  const struct tn_port_info *inner;  // What a container holds; for a map, its values. May be NULL.
  tn_dtype key_type;                 // Of a map.
} tn_port_info;

// Inputs that the file gives a weight for count as weights, not as inputs.
TN_API size_t tn_session_input_count(const tn_session *session);
TN_API size_t tn_session_output_count(const tn_session *session);
TN_API const tn_port_info *tn_session_input(const tn_session *session, size_t index);
TN_API const tn_port_info *tn_session_output(const tn_session *session, size_t index);
// These fail with a message that lists the names that exist.
TN_API tn_status tn_session_find_input(const tn_session *session, const char *name, size_t *index);
TN_API tn_status tn_session_find_output(const tn_session *session, const char *name, size_t *index);

TN_API int tn_session_threads(const tn_session *session);
// For tn_model_summarize and tn_model_metadata.
TN_API const tn_model *tn_session_model(const tn_session *session);

// A node as the model's file has it. A node without a name is called "<op_type>_<position>".
typedef struct tn_node_label {
  const char *name;
  const char *op_type;
} tn_node_label;

typedef struct tn_shape_info {
  tn_dtype type;
  int rank;
  const int64_t *dims;
} tn_shape_info;

// One step of a run. It is valid during the callback; its strings live as long as the session.
typedef struct tn_step_report {
  const char *kernel;          // What ran, such as "gemm", "depthwise" or "copy".
  const tn_node_label *nodes;  // The nodes that the step covers; at least one.
  size_t node_count;
  const tn_shape_info *inputs;
  size_t input_count;
  const tn_shape_info *outputs;
  size_t output_count;
  uint64_t start_ns;  // On CLOCK_MONOTONIC.
  uint64_t duration_ns;
} tn_step_report;

// Callbacks come on the thread that called tn_session_run. Any field may be zero.
typedef struct tn_run_options {
  // Asked before each step. Returning true ends the run with TN_CANCELLED.
  bool (*should_stop)(void *state);
  // Called after each step.
  void (*on_step)(void *state, const tn_step_report *step);
  void *state;
} tn_run_options;

// `inputs` has a tensor for each input, in order; a NULL one is reported as missing. `outputs`
// receives a new tensor for each output, which the caller releases; after a failure all are NULL.
// `options` may be NULL.
TN_API tn_status tn_session_run(tn_session *session, tn_tensor *const *inputs, tn_tensor **outputs,
                                const tn_run_options *options);

#ifdef __cplusplus
}
#endif
#endif
