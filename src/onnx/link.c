// A graph's definitions are entered before any name is resolved, so node order does not matter.
#include "onnx/link.h"

#include "graph/edit.h"

typedef struct scope {
  tn_model *model;
  const tn_opset_list *opsets;
  tn_node *owner;
} scope;

// A weight shares its value with an input of the same name.
static tn_status value_for_weight(tn_graph *graph, const char *name, tn_value **value) {
  name = tn_or_empty(name);
  *value = tn_map_get_name(&graph->values, name);
  if (*value && !tn_value_is_constant(*value)) return NULL;
  TN_TRY(TN_NEW(&graph->model->arena, *value, 1));
  (*value)->name = name;
  return tn_graph_define(graph, *value);
}

static tn_status define_sources(tn_graph *graph) {
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tn_value *value = graph->inputs.items[i]->value;
    if (!value) continue;
    value->is_input = true;
    TN_TRY(tn_graph_define(graph, value));
  }
  tn_value *value;
  for (size_t i = 0; i < graph->weights.count; i++) {
    TN_TRY(value_for_weight(graph, graph->weights.items[i]->name, &value));
    value->weight = graph->weights.items[i];
  }
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    tn_sparse_weight *sparse = graph->sparse_weights.items[i];
    TN_TRY(value_for_weight(graph, sparse->values ? sparse->values->name : NULL, &value));
    value->sparse_weight = sparse;
  }
  return NULL;
}

static tn_status define_node(const scope *outer, tn_graph *graph, size_t position) {
  tn_arena *arena = &outer->model->arena;
  tn_node *node = graph->nodes.items[position];
  node->graph = graph;
  node->id = outer->model->node_count++;
  node->opset = tn_opset_version(outer->opsets, node->domain);
  if (!node->opset) node->opset = tn_opset_version(&outer->model->opsets, node->domain);
  // Files from before IR version 3 import nothing, and mean the first opset.
  if (!outer->model->opsets.count && !node->opset) node->opset = 1;
  tn_node_label label = {node->name, tn_or_empty(node->op_type)};
  if (!label.name || !*label.name)
    TN_TRY(tn_arena_format(arena, &label.name, "%s_%zu", label.op_type, position));
  TN_APPEND(arena, node->origins, label);
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_value **output = &node->outputs.items[i];
    if (!*(*output)->name) {
      *output = NULL;
      continue;
    }
    (*output)->producer = node;
    TN_TRY(tn_graph_define(graph, *output));
  }
  return NULL;
}

// A name that nothing defines becomes an undefined value of the graph that uses it.
static tn_status resolve(tn_graph *graph, tn_value **value) {
  if (!*value) return NULL;
  tn_value *found = tn_graph_find(graph, (*value)->name);
  if (!found) return tn_graph_define(graph, *value);
  *value = found;
  return NULL;
}

static tn_status link_graph(tn_graph *graph, void *state);

static tn_status link_node(const scope *outer, tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++) {
    if (!*node->inputs.items[i]->name) node->inputs.items[i] = NULL;
    TN_TRY(resolve(node->graph, &node->inputs.items[i]));
  }
  TN_TRY(tn_node_connect(node));
  return tn_node_visit_graphs(node, link_graph, &(scope){outer->model, outer->opsets, node});
}

static tn_status link_graph(tn_graph *graph, void *state) {
  const scope *outer = state;
  graph->model = outer->model;
  graph->owner = outer->owner;
  TN_TRY(define_sources(graph));
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(define_node(outer, graph, i));
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(link_node(outer, graph->nodes.items[i]));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    TN_TRY(resolve(graph, &graph->outputs.items[i]->value));
    tn_port_connect(graph, graph->outputs.items[i]);
  }
  for (size_t i = 0; i < graph->annotations.count; i++)
    TN_TRY(resolve(graph, &graph->annotations.items[i]->value));
  return NULL;
}

tn_status tn_function_visit_graphs(tn_function *function, tn_status (*visit)(tn_graph *, void *),
                                   void *state) {
  TN_TRY(visit(&function->body, state));
  const tn_node holder = {
      .attributes = {function->attribute_defaults.items, function->attribute_defaults.count}};
  return tn_node_visit_graphs(&holder, visit, state);
}

tn_status tn_link_model(tn_model *model) {
  TN_TRY(link_graph(model->graph, &(scope){model, &model->opsets, NULL}));
  for (size_t i = 0; i < model->functions.count; i++) {
    tn_function *function = model->functions.items[i];
    TN_TRY(
        tn_function_visit_graphs(function, link_graph, &(scope){model, &function->opsets, NULL}));
  }
  return NULL;
}
