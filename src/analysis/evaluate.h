// Running a graph node by node, through the descriptors alone: no folding, fusion or kernels.
// It is slow, and is what the engine is checked against.
#ifndef TN_ANALYSIS_EVALUATE_H
#define TN_ANALYSIS_EVALUATE_H

#include "analysis/inference.h"

// Infers the graph and loads its constants, so that evaluating changes nothing and needs no file.
tn_status tn_prepare_evaluation(tn_inference *inference, tn_graph *graph);

// `inputs` has a tensor for each input that has no weight. The caller releases the outputs.
// Each result is checked against the facts that inference found for it.
tn_status tn_evaluate_graph(const tn_inference *inference, const tn_graph *graph,
                            const tn_run_options *options, tn_tensor *const *inputs,
                            tn_tensor **outputs);

// Applies one node as a step of a run, asking and telling the run's callbacks.
// See tn_operation_apply.
tn_status tn_apply_as_step(const tn_operation *operation, const tn_call *surroundings,
                           const tn_run_options *options, tn_tensor *const *inputs,
                           tn_tensor **outputs);
tn_status tn_check_stop(const tn_run_options *options);
// Fails if a tensor is not what inference found the value to be.
tn_status tn_check_against_facts(const tn_inference *inference, const tn_value *value,
                                 const tn_tensor *tensor);

#endif
