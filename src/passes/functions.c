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

static bool takes_attribute(const tn_function *function, const char *name) {
  for (size_t i = 0; i < function->attribute_names.count; i++)
    if (!strcmp(function->attribute_names.items[i], name)) return true;
  for (size_t i = 0; i < function->attribute_defaults.count; i++)
    if (!strcmp(tn_or_empty(function->attribute_defaults.items[i]->name), name)) return true;
  // ONNX leaves these names to tools.
  return !strncmp(name, "__", 2);
}

// A registered function was written apart from the model, so an attribute that it overlooks may
// well change what the node means.
static tn_status check_registered_call(const tn_node *node, const tn_function *function) {
  for (size_t i = 0; i < node->attributes.count; i++) {
    const char *name = tn_or_empty(node->attributes.items[i]->name);
    if (!takes_attribute(function, name))
      return tn_fail(TN_BAD_MODEL, "%s has an attribute '%s', which the function does not declare",
                     tn_node_text(node).chars, name);
  }
  return NULL;
}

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
  if (function->body.model != self->model) TN_TRY(check_registered_call(node, function));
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
