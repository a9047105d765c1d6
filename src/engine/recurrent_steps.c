#include "engine/fast.h"

tn_status tn_lower_recurrences(tn_graph *graph, tn_inference *inference) {
  (void)graph;
  (void)inference;
  return NULL;
}

const tn_fast_operator tn_recurrent_steps[] = {{0}};
