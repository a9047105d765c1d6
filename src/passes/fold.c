#include "graph/edit.h"
#include "ops/helpers.h"
#include "ops/random.h"
#include "passes/passes.h"

tn_status tn_lift_constant(tn_inference *inference, tn_node *node) {
  if (!tn_node_is(node, "Constant")) return NULL;
  const tn_attribute *attribute = tn_node_attribute(node, "value");
  tn_value *output = tn_node_output(node, 0);
  if (node->attributes.count != 1 || !attribute || !attribute->tensor || node->outputs.count != 1 ||
      !output)
    return NULL;
  tn_node_remove(node);
  TN_TRY(tn_value_set_weight(output, attribute->tensor));
  tn_operand *facts;
  return tn_value_facts(inference, output, &facts);
}

bool tn_only_passes_on(const tn_inference *inference, const tn_node *node) {
  const tn_value *output = tn_node_output(node, 0);
  if (!output) return false;
  if (tn_node_is(node, "Dropout")) {
    const tn_value *mask = tn_node_output(node, 1);
    const tn_operand *training = tn_known_facts(inference, tn_node_input(node, 2));
    return !(mask && mask->uses) &&
           tn_dropout_is_off(tn_known_operation(inference, node), training);
  }
  if (!tn_node_is(node, "Cast") && !tn_node_is(node, "CastLike"))
    return tn_node_is(node, "Identity");
  tn_dtype type = tn_known_facts(inference, output)->type;
  return type && type == tn_known_facts(inference, node->inputs.items[0])->type;
}

static bool inputs_are_constant(const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++)
    if (node->inputs.items[i] && !tn_value_is_constant(node->inputs.items[i])) return false;
  return true;
}

bool tn_outputs_are_known(const tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i] && !tn_known_facts(inference, node->outputs.items[i])->tensor)
      return false;
  return true;
}

tn_status tn_evaluate_constant_node(tn_inference *inference, const tn_node *node) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, true, &call));
  // Nothing is kept about outputs without a name, so the call must be inferred again.
  TN_TRY(tn_operation_infer(tn_known_operation(inference, node), &call));
  return tn_operation_evaluate(tn_known_operation(inference, node), &call, &inference->elements);
}

static tn_status fold_subgraph(tn_graph *graph, void *inference) {
  if (tn_graph_failure(inference, graph)) return NULL;
  tn_status status = tn_settle_subgraph(inference, graph, tn_fold_nodes_from(inference, graph, 0));
  if (tn_status_code(status) != TN_BAD_MODEL) return status;
  // Like a fault that inference finds, it counts once the subgraph runs.
  tn_status_free(status);
  return NULL;
}

static tn_status take_branch(tn_inference *inference, tn_node *node, bool condition) {
  tn_graph *graph = node->graph;
  size_t first = graph->nodes.count;
  const tn_graph *branch =
      tn_node_attribute(node, condition ? "then_branch" : "else_branch")->graph;
  TN_TRY(tn_inline_body(&(tn_inlining){node, branch}));
  return tn_fold_nodes_from(inference, graph, first);
}

static tn_status fold_node(tn_inference *inference, tn_node *node) {
  TN_TRY(tn_lift_constant(inference, node));
  if (node->removed) return NULL;
  TN_TRY(tn_infer_node(inference, node));
  const uint8_t *condition =
      tn_node_is(node, "If") ? tn_known_facts(inference, node->inputs.items[0])->data : NULL;
  if (condition) return take_branch(inference, node, *condition);
  if (tn_node_has_graphs(node)) return tn_node_visit_graphs(node, fold_subgraph, inference);
  if (tn_only_passes_on(inference, node) && !tn_value_is_output(node->outputs.items[0])) {
    tn_value_replace_uses(node->outputs.items[0], node->inputs.items[0]);
    tn_node_remove(node);
    return NULL;
  }
  if (!tn_node_is_foldable(inference, node)) return NULL;
  if (!tn_outputs_are_known(inference, node)) {
    if (!inputs_are_constant(node)) return NULL;
    TN_TRY(tn_evaluate_constant_node(inference, node));
  }
  tn_node_remove(node);
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_value *output = node->outputs.items[i];
    if (output) TN_TRY(tn_value_set_tensor(output, tn_known_facts(inference, output)->tensor));
  }
  return NULL;
}

// Nodes added meanwhile are folded by whoever adds them.
tn_status tn_fold_nodes_from(tn_inference *inference, tn_graph *graph, size_t first) {
  for (size_t end = graph->nodes.count; first < end; first++)
    TN_TRY(fold_node(inference, graph->nodes.items[first]));
  return NULL;
}

static tn_status tidy(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

tn_status tn_fold_constants(tn_graph *graph, tn_inference *inference) {
  TN_TRY(tn_infer_inputs(inference, graph));
  TN_TRY(tn_fold_nodes_from(inference, graph, 0));
  TN_TRY(tn_graph_visit_all(graph, tidy, NULL));
  return tn_remove_dead_nodes(graph);
}
