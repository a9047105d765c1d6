// What stands between a graph and running it, before types and shapes are looked at.
#ifndef TN_ANALYSIS_RUNNABLE_H
#define TN_ANALYSIS_RUNNABLE_H

#include "analysis/faults.h"

// Fails on a name that is defined twice or never.
tn_status tn_check_definitions(tn_graph *graph);
// The same without subgraphs. Given a tn_faults, it lists them all instead of failing.
tn_status tn_check_graph_definitions(tn_graph *graph, void *faults);
tn_status tn_check_opset_is_known(const tn_model *model);
// Fails with one message that lists every operator without a descriptor, subgraphs included.
tn_status tn_check_operators(tn_graph *graph);

#endif
