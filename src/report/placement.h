// Which nodes of a model the steps of a profile stand for.
#ifndef TN_REPORT_PLACEMENT_H
#define TN_REPORT_PLACEMENT_H

#include "graph/graph.h"
#include "report/timings.h"

// Start one as `tn_placement placement = {.arena = arena}`.
typedef struct tn_placement {
  tn_arena *arena;
  tn_map by_label, by_runtime_label, by_output;
  struct tn_placed_node **by_id;  // Of the main graph and its subgraphs, once allocated.
} tn_placement;

typedef TN_LIST(size_t) tn_node_numbers;

// Adds a node under the caller's `number`. `prefix` is "" or names the calls around it, "a/b/".
// `runtime_index` counts the nodes before it in its graph, apart from Constant nodes.
tn_status tn_placement_add(tn_placement *placement, const tn_node *node, const char *prefix,
                           size_t runtime_index, size_t number);

// The step's own node comes first, then those that were fused into it. A name that several nodes
// could have gives none.
tn_status tn_placement_find(tn_placement *placement, const tn_timed_step *step,
                            tn_node_numbers *numbers);

#endif
