#include "engine/fast.h"

tn_status tn_fuse_attention(tn_graph *graph, tn_inference *inference) {
  (void)graph;
  (void)inference;
  return NULL;
}

const tn_fast_operator tn_attention_steps[] = {{0}};
