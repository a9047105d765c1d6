// Copying a body into a graph: a function in place of its call, or a branch in place of its If.
#include "graph/edit.h"

// Each level costs stack in every walk. Files cannot nest this deep, but calls could.
enum { MAX_GRAPH_DEPTH = 128 };
// The first in which Identity takes every type.
enum { IDENTITY_OPSET = 25 };

typedef struct copier {
  const tn_inlining *inlining;
  tn_arena *arena;  // The model's.
  tn_arena scratch;
  tn_map copies;  // From an original value's address to its counterpart.
} copier;

typedef struct counterpart {
  const tn_value *original;
  tn_value *copy;  // NULL for an input that the caller leaves out.
} counterpart;

static tn_status pair(copier *c, const tn_value *original, tn_value *copy) {
  counterpart *added;
  TN_TRY(tn_arena_copy(&c->scratch, &(counterpart){original, copy}, sizeof *added, &added));
  return tn_map_put(&c->scratch, &c->copies, &added->original, sizeof(void *), added);
}

// A value from outside the body stands for itself.
static tn_value *copy_of(const copier *c, tn_value *original) {
  const counterpart *found = tn_map_get(&c->copies, &original, sizeof(void *));
  return found ? found->copy : original;
}

static tn_status add_counterpart(copier *c, tn_graph *target, const tn_value *original) {
  if (!original) return NULL;
  tn_value *copy;
  TN_TRY(tn_graph_add_value(target, original->name, &copy));
  copy->is_input = original->is_input;
  copy->is_redefinition = original->is_redefinition;
  copy->sparse_weight = original->sparse_weight;
  if (original->weight) TN_TRY(tn_value_set_weight(copy, original->weight));
  return pair(c, original, copy);
}

static tn_status copy_nodes(copier *c, const tn_graph *source, tn_graph *target);

static tn_status copy_ports(copier *c, const tn_port_list *ports, tn_port_list *copies) {
  for (size_t i = 0; i < ports->count; i++) {
    tn_port *port;
    TN_TRY(TN_NEW(c->arena, port, 1));
    *port = (tn_port){.value = copy_of(c, ports->items[i]->value), .type = ports->items[i]->type};
    TN_APPEND(c->arena, *copies, port);
  }
  return NULL;
}

static tn_status copy_graph(copier *c, tn_node *owner, tn_graph **graph) {
  int depth = 0;
  for (const tn_node *outer = owner; outer; outer = outer->graph->owner) depth++;
  if (depth > MAX_GRAPH_DEPTH)
    return tn_fail(TN_OVER_LIMIT, "subgraphs are nested more than %d deep", MAX_GRAPH_DEPTH);
  const tn_graph *source = *graph;
  TN_TRY(TN_NEW(c->arena, *graph, 1));
  tn_graph *copy = *graph;
  *copy = (tn_graph){.name = source->name, .model = owner->graph->model, .owner = owner};
  for (size_t i = 0; i < source->inputs.count; i++)
    TN_TRY(add_counterpart(c, copy, source->inputs.items[i]->value));
  TN_TRY(copy_nodes(c, source, copy));
  TN_TRY(copy_ports(c, &source->inputs, &copy->inputs));
  TN_TRY(copy_ports(c, &source->outputs, &copy->outputs));
  for (size_t i = 0; i < copy->outputs.count; i++) tn_port_connect(copy, copy->outputs.items[i]);
  return NULL;
}

static const tn_attribute *referred_attribute(const tn_inlining *inlining, const char *name) {
  const tn_attribute *given = tn_node_attribute(inlining->caller, name);
  for (size_t i = 0; !given && i < inlining->default_count; i++)
    if (!strcmp(tn_or_empty(inlining->defaults[i]->name), name)) given = inlining->defaults[i];
  return given;
}

static tn_status copy_attribute(copier *c, tn_node *node, const tn_attribute *original) {
  const tn_attribute *source = original;
  if (original->reference && *original->reference)
    source = referred_attribute(c->inlining, original->reference);
  if (!source) return NULL;
  tn_attribute copy = *source;
  copy.name = original->name;
  if (copy.graph) TN_TRY(copy_graph(c, node, &copy.graph));
  memset(&copy.graphs, 0, sizeof copy.graphs);
  for (size_t i = 0; i < source->graphs.count; i++) {
    TN_APPEND(c->arena, copy.graphs, source->graphs.items[i]);
    TN_TRY(copy_graph(c, node, &copy.graphs.items[i]));
  }
  return tn_node_add_attribute(node, &copy);
}

static tn_status copy_node(copier *c, const tn_node *original, tn_graph *target) {
  tn_node *node;
  TN_TRY(TN_NEW(c->arena, node, 1));
  *node = (tn_node){.op_type = original->op_type,
                    .domain = original->domain,
                    .overload = original->overload,
                    .opset = original->opset,
                    .graph = target,
                    .id = target->model->node_count++};
  for (size_t i = 0; i < original->origins.count; i++) {
    tn_node_label label = original->origins.items[i];
    if (c->inlining->prefix)
      TN_TRY(tn_arena_format(c->arena, &label.name, "%s/%s",
                             c->inlining->caller->origins.items[0].name, label.name));
    TN_APPEND(c->arena, node->origins, label);
  }
  for (size_t i = 0; i < original->inputs.count; i++)
    TN_APPEND(c->arena, node->inputs, copy_of(c, original->inputs.items[i]));
  for (size_t i = 0; i < original->outputs.count; i++) {
    tn_value *output = copy_of(c, original->outputs.items[i]);
    TN_APPEND(c->arena, node->outputs, output);
    if (output) output->producer = node;
  }
  TN_TRY(tn_node_connect(node));
  TN_APPEND(c->arena, target->nodes, node);
  for (size_t i = 0; i < original->attributes.count; i++)
    TN_TRY(copy_attribute(c, node, original->attributes.items[i]));
  return NULL;
}

static tn_status copy_nodes(copier *c, const tn_graph *source, tn_graph *target) {
  for (size_t i = 0; i < source->weights.count; i++) {
    const tn_value *value = tn_graph_find(source, tn_or_empty(source->weights.items[i]->name));
    if (!value->is_input) TN_TRY(add_counterpart(c, target, value));
  }
  for (size_t i = 0; i < source->sparse_weights.count; i++) {
    const tn_weight *values = source->sparse_weights.items[i]->values;
    TN_TRY(add_counterpart(c, target,
                           tn_graph_find(source, tn_or_empty(values ? values->name : NULL))));
  }
  for (size_t i = 0; i < source->nodes.count; i++)
    for (size_t j = 0;
         !source->nodes.items[i]->removed && j < source->nodes.items[i]->outputs.count; j++)
      TN_TRY(add_counterpart(c, target, source->nodes.items[i]->outputs.items[j]));
  for (size_t i = 0; i < source->nodes.count; i++)
    if (!source->nodes.items[i]->removed) TN_TRY(copy_node(c, source->nodes.items[i], target));
  return NULL;
}

tn_status tn_check_call_arity(const tn_node *caller, const tn_graph *body, size_t input_count) {
  if (input_count <= body->inputs.count && caller->outputs.count <= body->outputs.count)
    return NULL;
  return tn_fail(TN_BAD_MODEL,
                 "%s has %zu inputs and %zu outputs, but its definition has %zu and %zu",
                 tn_node_text(caller).chars, input_count, caller->outputs.count, body->inputs.count,
                 body->outputs.count);
}

static tn_status inline_body(copier *c) {
  const tn_inlining *inlining = c->inlining;
  const tn_graph *body = inlining->body;
  tn_node *caller = inlining->caller;
  TN_TRY(tn_check_call_arity(caller, body, inlining->input_count));
  for (size_t i = 0; i < body->inputs.count; i++)
    if (!tn_value_is_constant(body->inputs.items[i]->value))
      TN_TRY(pair(c, body->inputs.items[i]->value,
                  i < inlining->input_count ? inlining->inputs[i] : NULL));
  TN_TRY(copy_nodes(c, body, caller->graph));
  // The caller's outputs keep their names and their users.
  for (size_t i = 0; i < caller->outputs.count; i++) {
    if (!caller->outputs.items[i]) continue;
    tn_value *result = copy_of(c, body->outputs.items[i]->value);
    tn_node *identity;
    TN_TRY(tn_graph_add_node(
        caller->graph,
        &(tn_node_spec){"Identity", IDENTITY_OPSET, &result, 1, caller->outputs.items[i]},
        &identity));
    identity->origins = caller->origins;
  }
  tn_node_remove(caller);
  return NULL;
}

tn_status tn_inline_body(const tn_inlining *inlining) {
  tn_arena *arena = &inlining->caller->graph->model->arena;
  copier c = {inlining, arena, {arena->context}};
  tn_status status = inline_body(&c);
  tn_arena_free(&c.scratch);
  return status;
}
