// What the public functions that change a graph have in common.
#ifndef TN_COMMANDS_EDIT_H
#define TN_COMMANDS_EDIT_H

#include "graph/graph.h"
#include "tenon/edit.h"

// Marks the model as changed, and returns its arena.
tn_arena *tn_start_edit(const tn_graph *graph);
// Fails inside a removed node, and unless the value is NULL or of this graph or one around it.
tn_status tn_check_visible(const tn_graph *graph, const tn_value *value);

#endif
