#include "analysis/calls.h"
#include "analysis/runnable.h"
#include "graph/edit.h"
#include "passes/passes.h"

// Far above real models.
enum { MAX_CALL_DEPTH = 100, MAX_ADDED_NODES = 1 << 20 };

typedef struct inliner {
  tn_model *model;
  tn_arena scratch;
  tn_function_index functions;
  tn_map expansions;  // By a function's address.
  size_t counted;     // The nodes of the body being measured, and of all that it calls.
  size_t node_limit;
  int depth;
} inliner;

typedef struct expansion {
  const tn_function *function;
  size_t nodes;
} expansion;

static tn_status descend(inliner *self, const tn_function *function) {
  if (self->depth++ < MAX_CALL_DEPTH) return NULL;
  return tn_fail(TN_OVER_LIMIT,
                 "the function '%s' calls itself, or calls are nested more than %d deep",
                 function->name, MAX_CALL_DEPTH);
}

static tn_status count_nodes(tn_graph *graph, void *state);

// How many nodes a call becomes, so that calls which multiply are refused before any is made.
static tn_status measure(inliner *self, tn_function *function, size_t *nodes) {
  expansion *known = tn_map_get(&self->expansions, &function, sizeof(void *));
  if (!known) {
    size_t outer = self->counted;
    self->counted = function->body.outputs.count;
    TN_TRY(descend(self, function));
    TN_TRY(tn_graph_visit_all(&function->body, count_nodes, self));
    self->depth--;
    TN_TRY(tn_arena_copy(&self->scratch, &(expansion){function, self->counted}, sizeof *known,
                         &known));
    TN_TRY(tn_map_put(&self->scratch, &self->expansions, &known->function, sizeof(void *), known));
    self->counted = outer;
  }
  *nodes = known->nodes;
  return NULL;
}

static tn_status count_nodes(tn_graph *graph, void *state) {
  inliner *self = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    if (graph->nodes.items[i]->removed) continue;
    tn_function *function;
    size_t nodes = 0;
    TN_TRY(tn_called_function(&self->functions, graph->nodes.items[i], &function));
    if (function) TN_TRY(measure(self, function, &nodes));
    self->counted = tn_size_add(self->counted, tn_size_add(nodes, 1));
  }
  return NULL;
}

static tn_status inline_graph(tn_graph *graph, void *state);

static tn_status inline_node(inliner *self, tn_node *node) {
  tn_function *function;
  TN_TRY(tn_called_function(&self->functions, node, &function));
  if (!function) return tn_node_visit_graphs(node, inline_graph, self);
  size_t nodes;
  TN_TRY(measure(self, function, &nodes));
  if (tn_size_add(self->model->node_count, nodes) > self->node_limit)
    return tn_fail(TN_OVER_LIMIT, "the model's functions expand to more than %d nodes",
                   MAX_ADDED_NODES);
  TN_TRY(tn_check_call(node, function));
  tn_graph *graph = node->graph;
  size_t first = graph->nodes.count;
  TN_TRY(tn_inline_body(&(tn_inlining){node, &function->body, node->inputs.items,
                                       node->inputs.count, function->attribute_defaults.items,
                                       function->attribute_defaults.count, true}));
  TN_TRY(descend(self, function));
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
