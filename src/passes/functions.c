#include "analysis/runnable.h"
#include "graph/edit.h"
#include "passes/passes.h"

// Far above real models, and low enough that calls which multiply are refused within seconds.
enum { MAX_CALL_DEPTH = 100, MAX_ADDED_NODES = 1 << 20 };

typedef struct inliner {
  tn_model *model;
  tn_arena scratch;
  tn_map functions;
  size_t node_limit;
  int depth;
} inliner;

static tn_status function_key(inliner *self, const char *domain, const char *name,
                              const char *overload, const char **key) {
  return tn_arena_format(&self->scratch, key, "%s\n%s\n%s", tn_canonical_domain(domain),
                         tn_or_empty(name), tn_or_empty(overload));
}

// A model's own definition comes first, except that it cannot redefine a standard operator.
static tn_status find_function(inliner *self, const tn_node *node, const tn_function **function) {
  *function = NULL;
  if (!self->functions.count || (tn_node_operator(node) && !*tn_canonical_domain(node->domain)))
    return NULL;
  const char *key;
  TN_TRY(function_key(self, node->domain, node->op_type, node->overload, &key));
  *function = tn_map_get_name(&self->functions, key);
  return NULL;
}

static tn_status inline_graph(tn_graph *graph, void *state);

static tn_status inline_node(inliner *self, tn_node *node) {
  const tn_function *function;
  TN_TRY(find_function(self, node, &function));
  if (!function) return tn_node_visit_graphs(node, inline_graph, self);
  if (self->depth == MAX_CALL_DEPTH)
    return tn_fail(TN_OVER_LIMIT,
                   "the function '%s' calls itself, or calls are nested more than %d deep",
                   function->name, MAX_CALL_DEPTH);
  if (self->model->node_count > self->node_limit)
    return tn_fail(TN_OVER_LIMIT, "the model's functions expand to more than %d nodes",
                   MAX_ADDED_NODES);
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

static tn_status inline_all(inliner *self, tn_graph *graph) {
  for (size_t i = 0; i < self->model->functions.count; i++) {
    tn_function *function = self->model->functions.items[i];
    const char *key;
    TN_TRY(function_key(self, function->domain, function->name, function->overload, &key));
    TN_TRY(tn_map_put_name(&self->scratch, &self->functions, key, function));
  }
  return inline_graph(graph, self);
}

tn_status tn_inline_functions(tn_graph *graph) {
  tn_model *model = graph->model;
  inliner self = {model, {model->arena.context}, .node_limit = model->node_count + MAX_ADDED_NODES};
  tn_status status = inline_all(&self, graph);
  tn_arena_free(&self.scratch);
  return status;
}

tn_status tn_expand_graph(tn_graph *graph) {
  TN_TRY(tn_check_definitions(graph));
  size_t before = graph->model->node_count;
  TN_TRY(tn_inline_functions(graph));
  return graph->model->node_count == before ? NULL : tn_check_definitions(graph);
}
