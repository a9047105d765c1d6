#include "graph/edit.h"

#include <stdlib.h>

static void link_use(tn_use *use) {
  tn_value *value = *use->place;
  if (!value) return;
  use->previous = NULL;
  use->next = value->uses;
  if (use->next) use->next->previous = use;
  value->uses = use;
}

static void unlink_use(tn_use *use) {
  if (!*use->place) return;
  if (use->next) use->next->previous = use->previous;
  *(use->previous ? &use->previous->next : &(*use->place)->uses) = use->next;
}

static tn_status enter_name(tn_value *value) {
  tn_graph *graph = value->graph;
  tn_arena *arena = &graph->model->arena;
  if (graph->owner) TN_TRY(tn_map_put_name(arena, &graph->model->inner_names, value->name, value));
  return tn_map_put_name(arena, &graph->values, value->name, value);
}

tn_status tn_graph_define(tn_graph *graph, tn_value *value) {
  value->graph = graph;
  value->id = graph->model->value_count++;
  value->is_redefinition = tn_map_get_name(&graph->values, value->name) != NULL;
  return value->is_redefinition ? NULL : enter_name(value);
}

static bool is_taken(const tn_graph *graph, const char *name) {
  return tn_graph_find(graph, name) || tn_map_get_name(&graph->model->inner_names, name);
}

tn_status tn_graph_add_value(tn_graph *graph, const char *stem, tn_value **value) {
  tn_arena *arena = &graph->model->arena;
  const char *name = stem;
  for (size_t suffix = graph->model->value_count; is_taken(graph, name); suffix++)
    TN_TRY(tn_arena_format(arena, &name, "%s_%zu", stem, suffix));
  TN_TRY(TN_NEW(arena, *value, 1));
  TN_TRY(tn_arena_copy(arena, name, strlen(name), &(*value)->name));
  return tn_graph_define(graph, *value);
}

tn_status tn_value_rename(tn_value *value, const char *name) {
  tn_arena *arena = &value->graph->model->arena;
  if (!value->is_redefinition)
    TN_TRY(tn_map_put_name(arena, &value->graph->values, value->name, NULL));
  TN_TRY(tn_arena_copy(arena, name, strlen(name), &value->name));
  value->is_redefinition = false;
  if (value->weight) value->weight->name = value->name;
  if (value->sparse_weight && value->sparse_weight->values)
    value->sparse_weight->values->name = value->name;
  return enter_name(value);
}

void tn_value_detach(tn_value *value) {
  tn_node *producer = value->producer;
  for (size_t i = 0; producer && i < producer->outputs.count; i++)
    if (producer->outputs.items[i] == value) producer->outputs.items[i] = NULL;
  value->producer = NULL;
}

tn_status tn_value_set_weight(tn_value *value, const tn_weight *original) {
  tn_weight *weight;
  TN_TRY(tn_arena_copy(&value->graph->model->arena, original, sizeof *original, &weight));
  TN_APPEND(&value->graph->model->arena, value->graph->weights, weight);
  tn_value_detach(value);
  weight->name = value->name;
  value->weight = weight;
  return NULL;
}

tn_status tn_weight_of_tensor(tn_model *model, tn_tensor *tensor, tn_weight **made) {
  TN_TRY(TN_NEW(&model->arena, *made, 1));
  tn_weight *weight = *made;
  for (int i = 0; i < tensor->rank; i++) TN_APPEND(&model->arena, weight->dims, tensor->dims[i]);
  TN_TRY(tn_arena_adopt_tensor(&model->holdings, tn_tensor_retain(tensor)));
  weight->type = tensor->type;
  weight->tensor = tensor;
  weight->in_memory = true;
  return NULL;
}

tn_status tn_value_set_tensor(tn_value *value, tn_tensor *tensor) {
  tn_weight *weight;
  TN_TRY(tn_weight_of_tensor(value->graph->model, tensor, &weight));
  return tn_value_set_weight(value, weight);
}

tn_status tn_node_connect(tn_node *node) {
  TN_TRY(TN_NEW(&node->graph->model->arena, node->uses, node->inputs.count));
  for (size_t i = 0; i < node->inputs.count; i++) {
    node->uses[i] = (tn_use){.place = &node->inputs.items[i], .node = node, .graph = node->graph};
    link_use(&node->uses[i]);
  }
  return NULL;
}

void tn_use_redirect(tn_use *use, tn_value *value) {
  unlink_use(use);
  *use->place = value;
  link_use(use);
}

void tn_node_set_input(tn_node *node, size_t index, tn_value *value) {
  tn_use_redirect(&node->uses[index], value);
}

tn_status tn_node_set_inputs(tn_node *node, tn_value *const *inputs, size_t count) {
  tn_arena *arena = &node->graph->model->arena;
  tn_value **items;
  TN_TRY(tn_arena_copy(arena, inputs, count * sizeof(tn_value *), &items));
  for (size_t i = 0; i < node->inputs.count; i++) unlink_use(&node->uses[i]);
  node->inputs.items = items;
  node->inputs.count = node->inputs.capacity = count;
  tn_status status = tn_node_connect(node);
  if (status) node->inputs.count = 0;
  return status;
}

void tn_port_connect(tn_graph *graph, tn_port *output) {
  output->use = (tn_use){.place = &output->value, .graph = graph};
  link_use(&output->use);
}

tn_status tn_graph_add_node(tn_graph *graph, const tn_node_spec *spec, tn_node **node) {
  tn_arena *arena = &graph->model->arena;
  TN_TRY(TN_NEW(arena, *node, 1));
  tn_node *added = *node;
  *added = (tn_node){.op_type = spec->op_type,
                     .domain = spec->descriptor ? TN_ENGINE_DOMAIN : NULL,
                     .descriptor = spec->descriptor,
                     .opset = spec->opset,
                     .graph = graph,
                     .id = graph->model->node_count++};
  for (size_t i = 0; i < spec->input_count; i++) TN_APPEND(arena, added->inputs, spec->inputs[i]);
  TN_APPEND(arena, added->outputs, spec->output);
  TN_TRY(tn_node_connect(added));
  TN_APPEND(arena, graph->nodes, added);
  tn_value_detach(spec->output);
  spec->output->producer = added;
  return NULL;
}

tn_status tn_node_add_attribute(tn_node *node, const tn_attribute *attribute) {
  tn_arena *arena = &node->graph->model->arena;
  tn_attribute *copy;
  TN_TRY(tn_arena_copy(arena, attribute, sizeof *attribute, &copy));
  // Some readers take a number that is not written out for a missing one.
  enum { FLOAT_FIELD = 2, INT_FIELD = 3 };
  if (copy->kind == TN_ATTRIBUTE_FLOAT && !copy->reference)
    copy->extras.spelled_zeros |= 1U << FLOAT_FIELD;
  if (copy->kind == TN_ATTRIBUTE_INT && !copy->reference)
    copy->extras.spelled_zeros |= 1U << INT_FIELD;
  for (size_t i = 0; i < node->attributes.count; i++) {
    if (strcmp(node->attributes.items[i]->name, copy->name) != 0) continue;
    node->attributes.items[i] = copy;
    return NULL;
  }
  TN_APPEND(arena, node->attributes, copy);
  return NULL;
}

void tn_node_remove_attribute(tn_node *node, const char *name) {
  size_t kept = 0;
  for (size_t i = 0; i < node->attributes.count; i++)
    if (strcmp(tn_or_empty(node->attributes.items[i]->name), name) != 0)
      node->attributes.items[kept++] = node->attributes.items[i];
  node->attributes.count = kept;
}

static int compare_ids(const void *a, const void *b) {
  size_t left = (*(tn_node *const *)a)->id;
  size_t right = (*(tn_node *const *)b)->id;
  return (left > right) - (left < right);
}

tn_status tn_node_take_place_of(tn_node *node, tn_node **replaced, size_t count) {
  qsort(replaced, count, sizeof(tn_node *), compare_ids);
  for (size_t i = 0; i < count; i++) {
    for (size_t j = 0; j < replaced[i]->origins.count; j++)
      TN_APPEND(&node->graph->model->arena, node->origins, replaced[i]->origins.items[j]);
    tn_node_remove(replaced[i]);
  }
  return NULL;
}

tn_status tn_node_rewire(tn_node *node, tn_value *const *inputs, tn_value *const *outputs,
                         tn_node **copy) {
  tn_arena *arena = &node->graph->model->arena;
  TN_TRY(tn_arena_copy(arena, node, sizeof *node, copy));
  tn_node *added = *copy;
  added->id = node->graph->model->node_count++;
  added->inputs.capacity = added->inputs.count;
  added->outputs.capacity = added->outputs.count;
  TN_TRY(
      tn_arena_copy(arena, inputs, node->inputs.count * sizeof(tn_value *), &added->inputs.items));
  TN_TRY(tn_arena_copy(arena, outputs, node->outputs.count * sizeof(tn_value *),
                       &added->outputs.items));
  TN_TRY(tn_node_connect(added));
  TN_APPEND(arena, node->graph->nodes, added);
  tn_node_remove(node);
  for (size_t i = 0; i < added->outputs.count; i++)
    if (outputs[i]) outputs[i]->producer = added;
  return NULL;
}

static tn_type *declared_type(const tn_graph *graph, const tn_value *value) {
  for (const tn_use *use = value ? value->uses : NULL; use; use = use->next)
    if (!use->node && use->graph == graph)
      return ((const tn_port *)((const char *)use - offsetof(tn_port, use)))->type;
  return NULL;
}

tn_status tn_graph_set_outputs(tn_graph *graph, tn_value *const *values, size_t count) {
  tn_arena *arena = &graph->model->arena;
  tn_port_list outputs = {0};
  for (size_t i = 0; i < count; i++) {
    tn_port *port;
    TN_TRY(TN_NEW(arena, port, 1));
    *port = (tn_port){.value = values[i], .type = declared_type(graph, values[i])};
    TN_APPEND(arena, outputs, port);
  }
  for (size_t i = 0; i < graph->outputs.count; i++) unlink_use(&graph->outputs.items[i]->use);
  for (size_t i = 0; i < count; i++) tn_port_connect(graph, outputs.items[i]);
  graph->outputs = outputs;
  return NULL;
}

void tn_value_replace_uses(tn_value *value, tn_value *replacement) {
  while (value != replacement && value->uses) tn_use_redirect(value->uses, replacement);
}

static tn_status disconnect_graph(tn_graph *graph, void *unused) {
  (void)unused;
  for (size_t i = 0; i < graph->nodes.count; i++) tn_node_remove(graph->nodes.items[i]);
  for (size_t i = 0; i < graph->outputs.count; i++) unlink_use(&graph->outputs.items[i]->use);
  return NULL;
}

void tn_node_remove(tn_node *node) {
  if (node->removed) return;
  node->removed = true;
  for (size_t i = 0; i < node->inputs.count; i++) unlink_use(&node->uses[i]);
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i]) node->outputs.items[i]->producer = NULL;
  tn_node_visit_graphs(node, disconnect_graph, NULL);
}

// Also forgets a weight that its value no longer has a use for.
static bool keeps_weight(const tn_graph *graph, const char *name, const void *weight) {
  tn_value *value = tn_map_get_name(&graph->values, tn_or_empty(name));
  if (!value || (value->weight != weight && value->sparse_weight != weight)) return false;
  if (value->uses || value->is_input) return true;
  value->weight = NULL;
  value->sparse_weight = NULL;
  return false;
}

void tn_graph_drop_unused(tn_graph *graph) {
  size_t kept = 0;
  for (size_t i = 0; i < graph->weights.count; i++) {
    tn_weight *weight = graph->weights.items[i];
    if (keeps_weight(graph, weight->name, weight)) graph->weights.items[kept++] = weight;
  }
  graph->weights.count = kept;
  kept = 0;
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    tn_sparse_weight *sparse = graph->sparse_weights.items[i];
    if (sparse->values && keeps_weight(graph, sparse->values->name, sparse))
      graph->sparse_weights.items[kept++] = sparse;
  }
  graph->sparse_weights.count = kept;
  tn_graph_drop_lost_annotations(graph);
}

void tn_graph_drop_lost_annotations(tn_graph *graph) {
  size_t kept = 0;
  for (size_t i = 0; i < graph->annotations.count; i++) {
    tn_port *port = graph->annotations.items[i];
    if (port->value && tn_value_is_defined(port->value)) graph->annotations.items[kept++] = port;
  }
  graph->annotations.count = kept;
}

void tn_raise_ir_version(tn_model *model, int64_t version) {
  bool frees_weights = model->ir_version < TN_PLAIN_WEIGHTS_IR && version >= TN_PLAIN_WEIGHTS_IR;
  model->ir_version = TN_MAX(model->ir_version, version);
  if (frees_weights) tn_graph_unlist_weights(model->graph);
}

size_t tn_graph_unlist_weights(tn_graph *graph) {
  size_t count = graph->inputs.count;
  graph->inputs.count = 0;
  for (size_t i = 0; i < count; i++) {
    tn_port *port = graph->inputs.items[i];
    if (tn_value_is_constant(port->value))
      port->value->is_input = false;
    else
      graph->inputs.items[graph->inputs.count++] = port;
  }
  return count - graph->inputs.count;
}
