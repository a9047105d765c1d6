// Which function a node calls: one of the model's, or else one that the user registered.
#ifndef TN_ANALYSIS_CALLS_H
#define TN_ANALYSIS_CALLS_H

#include "graph/graph.h"

typedef struct tn_function_index {
  tn_arena *arena;
  tn_map functions;
} tn_function_index;

// Of two functions with one domain, name and overload, the later counts.
tn_status tn_index_functions(tn_arena *arena, const tn_model *model, tn_function_index *index);
// These give NULL if there is none.
tn_status tn_find_function(const tn_function_index *index, const char *domain, const char *name,
                           const char *overload, tn_function **function);
tn_status tn_called_function(const tn_function_index *index, const tn_node *node,
                             tn_function **function);

bool tn_function_has_attribute(const tn_function *function, const char *name);
// Fails if the node has inputs, outputs or attributes that the function cannot take.
tn_status tn_check_call(const tn_node *node, const tn_function *function);

#endif
