#include "analysis/calls.h"
#include "analysis/runnable.h"
#include "graph/edit.h"
#include "passes/passes.h"

// Far above real models, and low enough that calls which multiply are refused within seconds.
enum { MAX_CALL_DEPTH = 100, MAX_ADDED_NODES = 1 << 20 };

typedef struct inliner {
  tn_model *model;
  tn_arena scratch;
  tn_function_index functions;
  size_t node_limit;
  int depth;
} inliner;

static tn_status inline_graph(tn_graph *graph, void *state);

static tn_status inline_node(inliner *self, tn_node *node) {
  tn_function *function;
  TN_TRY(tn_called_function(&self->functions, node, &function));
  if (!function) return tn_node_visit_graphs(node, inline_graph, self);
  if (self->depth == MAX_CALL_DEPTH)
    return tn_fail(TN_OVER_LIMIT,
                   "the function '%s' calls itself, or calls are nested more than %d deep",
                   function->name, MAX_CALL_DEPTH);
  if (self->model->node_count > self->node_limit)
    return tn_fail(TN_OVER_LIMIT, "the model's functions expand to more than %d nodes",
                   MAX_ADDED_NODES);
  TN_TRY(tn_check_call(node, function));
  tn_graph *graph = node->graph;
  size_t first = graph->nodes.count;
  TN_TRY(tn_inline_body(&(tn_inlining){node, &function->body, node->inputs.items,
                                       node->inputs.count, function->attribute_defaults.items,
                                       function->attribute_defaults.count, true}));
  self->depth++;
  for (size_t end = graph->nodes.count; first < end; first++)
    TN_TRY(inline_node(self, graph->nodes.items[first]));
  self->depth--;
  return NULL;
}

static tn_status inline_graph(tn_graph *graph, void *state) {
  for (size_t i = 0, end = graph->nodes.count; i < end; i++)
    TN_TRY(inline_node(state, graph->nodes.items[i]));
  return tn_graph_tidy(graph);
}

tn_status tn_inline_functions(tn_graph *graph) {
  tn_model *model = graph->model;
  inliner self = {model, {model->arena.context}, .node_limit = model->node_count + MAX_ADDED_NODES};
  tn_status status = tn_index_functions(&self.scratch, model, &self.functions);
  if (!status) status = inline_graph(graph, &self);
  tn_arena_free(&self.scratch);
  return status;
}

tn_status tn_expand_graph(tn_graph *graph) {
  TN_TRY(tn_check_definitions(graph));
  size_t before = graph->model->node_count;
  TN_TRY(tn_inline_functions(graph));
  return graph->model->node_count == before ? NULL : tn_check_definitions(graph);
}
