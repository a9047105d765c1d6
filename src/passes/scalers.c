// The removed operators Affine, Scale and ImageScaler, as a Mul and an Add.
#include "graph/edit.h"
#include "ops/elementwise.h"
#include "passes/passes.h"

static tn_status lower(tn_inference *inference, tn_node *node, tn_arena *scratch) {
  const tn_formula_params *params = tn_known_operation(inference, node)->params;
  const tn_attribute *bias = tn_node_attribute(node, "bias");
  size_t channels = bias ? bias->reals.count : 0;
  const tn_operand *x = tn_known_facts(inference, node->inputs.items[0]);
  // As a Mul, a symbolic channel count could broadcast where it should be an error.
  if (x->type != TN_FLOAT32 || x->rank < 0 || (channels && !tn_dim_is_constant(x->dims[1])))
    return NULL;
  tn_operand shape = {.rank = channels ? 3 : 0, .dims = {(tn_dim)channels, 1, 1}};
  size_t count = tn_operand_count(&shape);
  double *scales;
  double *shifts;
  TN_TRY(TN_NEW(scratch, scales, count));
  TN_TRY(TN_NEW(scratch, shifts, count));
  for (size_t i = 0; i < count; i++) {
    scales[i] = params->alpha;
    shifts[i] = channels ? bias->reals.items[i] : tn_node_is(node, "Affine") ? params->beta : -0.0;
  }
  return tn_replace_with_affine(inference, &node, 1, node->inputs.items[0], &shape, scales, shifts);
}

tn_status tn_lower_scalers(tn_graph *graph, tn_inference *inference) {
  tn_arena scratch = {graph->model->arena.context};
  tn_status status = NULL;
  for (size_t i = 0, count = graph->nodes.count; !status && i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (tn_node_is(node, "Affine") || tn_node_is(node, "Scale") || tn_node_is(node, "ImageScaler"))
      status = lower(inference, node, &scratch);
  }
  tn_arena_free(&scratch);
  return status ? status : tn_graph_tidy(graph);
}
