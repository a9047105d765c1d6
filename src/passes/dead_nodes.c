#include "graph/edit.h"
#include "passes/passes.h"

bool tn_node_is_used(const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i] && node->outputs.items[i]->uses) return true;
  return false;
}

static tn_status remove_dead_nodes(tn_graph *graph, void *unused) {
  (void)unused;
  // Backwards, so that one sweep follows a dead chain to its start.
  for (size_t i = graph->nodes.count; i--;)
    if (!tn_node_is_used(graph->nodes.items[i])) tn_node_remove(graph->nodes.items[i]);
  return tn_graph_tidy(graph);
}

tn_status tn_remove_dead_nodes(tn_graph *graph) {
  return tn_graph_visit_all(graph, remove_dead_nodes, NULL);
}
