// A list of faults, for checks that go on after the first.
#ifndef TN_ANALYSIS_FAULTS_H
#define TN_ANALYSIS_FAULTS_H

#include "graph/graph.h"

typedef struct tn_fault {
  const tn_graph *graph;  // NULL takes the node's, or else stands for the model.
  const tn_node *node;
  // Faults of one cause are listed once, and the others counted. It may be NULL.
  const char *cause;
  bool is_note;  // Also set for what Tenon does not support, and what is over its limits.
  const char *message;
  const tn_function *function;
  size_t repeats, number;
} tn_fault;

typedef struct tn_faults {
  tn_arena *arena;
  const tn_function *function;  // The one that is being checked, or NULL.
  TN_LIST(tn_fault *) list;
  tn_map by_cause;
} tn_faults;

// Takes an error into the list, as a fault with those fields that `site` has. It gives the error
// back if `faults` is NULL, or if the model is not to blame. Success passes through.
tn_status tn_add_fault(tn_faults *faults, tn_fault site, tn_status error);

#endif
