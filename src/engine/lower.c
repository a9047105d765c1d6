// Batch normalization with constant statistics is a Mul and an Add. As those, it folds into the
// weights before it or joins a chain, with no code of its own in the engine.
#include "engine/plan.h"
#include "graph/edit.h"
#include "ops/normalization.h"
#include "passes/passes.h"

static tn_status lower(tn_inference *inference, tn_node *node) {
  for (size_t i = 1; i < node->inputs.count; i++)
    if (node->inputs.items[i] && !tn_value_is_constant(node->inputs.items[i])) return NULL;
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, true, &call));
  if (((const tn_normalization_params *)call.params)->training || call.inputs[1]->rank != 1)
    return NULL;
  // As a Mul, a symbolic channel count could broadcast where it should be an error.
  const tn_operand *x = call.inputs[0];
  if (x->type != TN_FLOAT32 || x->rank < 2 || !tn_dim_is_constant(x->dims[1])) return NULL;
  double *scales;
  double *shifts;
  TN_TRY(tn_batch_norm_factors(&call, &scales, &shifts));
  tn_operand shape = {.rank = x->rank - 1, .dims = {call.inputs[1]->dims[0]}};
  for (int i = 1; i < shape.rank; i++) shape.dims[i] = 1;
  return tn_replace_with_affine(inference, &node, 1, node->inputs.items[0], &shape, scales, shifts);
}

tn_status tn_lower_batch_norms(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (tn_node_is(graph->nodes.items[i], "BatchNormalization"))
      TN_TRY(lower(inference, graph->nodes.items[i]));
  TN_TRY(tn_graph_tidy(graph));
  return tn_merge_affine_pairs(graph, inference);
}
