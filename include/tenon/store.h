// The command `store`: each node of a run as a test in the layout of ONNX's backend tests.
#ifndef TENON_STORE_H
#define TENON_STORE_H

#include "tenon/samples.h"

#ifdef __cplusplus
extern "C" {
#endif

// A field left at zero takes its default.
typedef struct tn_store_options {
  const char *folder;  // The default is the current one.
  // They must give one sample. A spec's free sizes are 8. Without any, sizes and values are found
  // that the model runs on.
  tn_samples_options samples;
  // "CReferenceEvaluator" (the default) and "tenon" are the engine. "ReferenceEvaluator" follows
  // each operator's definition in double precision.
  const char *runtime;
  const char *providers;  // Separated by commas. Only "CPU" and "CPUExecutionProvider" are known.
  int threads;
  // Hears of each node as it is done, by the name that its test will have inside the folder.
  void (*on_test)(void *state, const char *name);
  // Receives each of the model's outputs before the tests appear. Retain a tensor to keep it. An
  // error ends the command.
  tn_status (*on_output)(void *state, const char *name, tn_tensor *value);
  // Asked before each step. Returning true ends the command with TN_CANCELLED.
  bool (*should_stop)(void *state);
  void *state;
} tn_store_options;

// Node i of the main graph gives test_node_<i>_<op_type>/model.onnx, and input_<k>.pb and
// output_<k>.pb in test_data_set_0 beside it. They all appear, or the folder stays as it was.
// `options` may be NULL.
TN_API tn_status tn_store(tn_model *model, const tn_store_options *options);

#ifdef __cplusplus
}
#endif
#endif
