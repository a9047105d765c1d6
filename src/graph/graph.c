// Looking things up in a graph.
#include "graph/graph.h"

#include <limits.h>

const char *tn_canonical_domain(const char *domain) {
  return !domain || !strcmp(domain, "ai.onnx") ? "" : domain;
}

int tn_opset_version(const tn_opset_list *opsets, const char *domain) {
  domain = tn_canonical_domain(domain);
  for (size_t i = opsets->count; i--;)
    if (!strcmp(tn_canonical_domain(opsets->items[i]->domain), domain))
      return (int)tn_clamp(opsets->items[i]->version, 0, INT_MAX);
  return 0;
}

bool tn_node_is(const tn_node *node, const char *op_type) {
  return node && !strcmp(tn_or_empty(node->op_type), op_type) &&
         !*tn_canonical_domain(node->domain);
}

bool tn_node_is_among(const tn_node *node, const char *const *op_types, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tn_node_is(node, op_types[i])) return true;
  return false;
}

tn_text tn_node_text(const tn_node *node) {
  tn_text text = {0};
  tn_node_label label = {tn_or_empty(node->name), tn_or_empty(node->op_type)};
  if (node->origins.count) label = node->origins.items[0];
  tn_text_add(&text, "node '%s' (%s)", label.name, label.op_type);
  return text;
}

const tn_attribute *tn_node_attribute(const tn_node *node, const char *name) {
  for (size_t i = 0; i < node->attributes.count; i++)
    if (!strcmp(tn_or_empty(node->attributes.items[i]->name), name))
      return node->attributes.items[i];
  return NULL;
}

int64_t tn_int_attribute(const tn_node *node, const char *name, int64_t otherwise) {
  const tn_attribute *attribute = tn_node_attribute(node, name);
  return attribute ? attribute->integer : otherwise;
}

uint32_t tn_attribute_contents(const tn_attribute *attribute) {
  const bool holds[] = {
      [TN_ATTRIBUTE_FLOAT] = attribute->real != 0,
      [TN_ATTRIBUTE_INT] = attribute->integer != 0,
      [TN_ATTRIBUTE_STRING] = attribute->string.data != NULL,
      [TN_ATTRIBUTE_TENSOR] = attribute->tensor != NULL,
      [TN_ATTRIBUTE_GRAPH] = attribute->graph != NULL,
      [TN_ATTRIBUTE_FLOATS] = attribute->reals.count != 0,
      [TN_ATTRIBUTE_INTS] = attribute->integers.count != 0,
      [TN_ATTRIBUTE_STRINGS] = attribute->strings.count != 0,
      [TN_ATTRIBUTE_TENSORS] = attribute->tensors.count != 0,
      [TN_ATTRIBUTE_GRAPHS] = attribute->graphs.count != 0,
  };
  uint32_t kinds = 0;
  for (size_t kind = 0; kind < TN_COUNT_OF(holds); kind++) kinds |= (uint32_t)holds[kind] << kind;
  return kinds;
}

tn_attribute_kind tn_attribute_kind_of(const tn_attribute *attribute) {
  if (attribute->kind > 0 && attribute->kind < TN_ATTRIBUTE_KIND_COUNT)
    return (tn_attribute_kind)attribute->kind;
  uint32_t kinds = tn_attribute_contents(attribute);
  return kinds ? (tn_attribute_kind)__builtin_ctz(kinds) : TN_ATTRIBUTE_UNDEFINED;
}

tn_status tn_node_visit_graphs(const tn_node *node, tn_status (*visit)(tn_graph *, void *),
                               void *state) {
  for (size_t i = 0; i < node->attributes.count; i++) {
    const tn_attribute *attribute = node->attributes.items[i];
    if (attribute->graph) TN_TRY(visit(attribute->graph, state));
    for (size_t j = 0; j < attribute->graphs.count; j++)
      TN_TRY(visit(attribute->graphs.items[j], state));
  }
  return NULL;
}

typedef struct graph_visitor {
  tn_status (*visit)(tn_graph *, void *);
  void *state;
} graph_visitor;

static tn_status visit_inside_out(tn_graph *graph, void *argument) {
  const graph_visitor *visitor = argument;
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->removed)
      TN_TRY(tn_node_visit_graphs(graph->nodes.items[i], visit_inside_out, argument));
  return visitor->visit(graph, visitor->state);
}

tn_status tn_graph_visit_all(tn_graph *graph, tn_status (*visit)(tn_graph *, void *), void *state) {
  return visit_inside_out(graph, &(graph_visitor){visit, state});
}

bool tn_node_has_graphs(const tn_node *node) {
  for (size_t i = 0; i < node->attributes.count; i++)
    if (node->attributes.items[i]->graph || node->attributes.items[i]->graphs.count) return true;
  return false;
}

tn_attribute_info tn_attribute_describe(const tn_attribute *attribute) {
  tn_attribute_kind kind = tn_attribute_kind_of(attribute);
  const tn_attribute_info forms[TN_ATTRIBUTE_KIND_COUNT] = {
      [TN_ATTRIBUTE_INT] = {.count = 1, .items = &attribute->integer},
      [TN_ATTRIBUTE_FLOAT] = {.count = 1, .items = &attribute->real},
      [TN_ATTRIBUTE_STRING] = {.count = 1, .items = &attribute->string},
      [TN_ATTRIBUTE_GRAPH] = {.count = attribute->graph != NULL, .items = &attribute->graph},
      [TN_ATTRIBUTE_INTS] = {.count = attribute->integers.count,
                             .items = attribute->integers.items},
      [TN_ATTRIBUTE_FLOATS] = {.count = attribute->reals.count, .items = attribute->reals.items},
      [TN_ATTRIBUTE_STRINGS] = {.count = attribute->strings.count,
                                .items = attribute->strings.items},
      [TN_ATTRIBUTE_GRAPHS] = {.count = attribute->graphs.count, .items = attribute->graphs.items},
  };
  return (tn_attribute_info){tn_or_empty(attribute->name), kind, forms[kind].count,
                             forms[kind].items};
}

tn_value *tn_graph_find(const tn_graph *graph, const char *name) {
  for (; graph; graph = graph->owner ? graph->owner->graph : NULL) {
    tn_value *value = tn_map_get_name(&graph->values, name);
    if (value) return value;
  }
  return NULL;
}

bool tn_value_is_output(const tn_value *value) {
  for (const tn_use *use = value->uses; use; use = use->next)
    if (!use->node) return true;
  return false;
}

tn_node *tn_value_only_user(const tn_value *value) {
  if (!value->uses) return NULL;
  for (const tn_use *use = value->uses; use; use = use->next)
    if (use->node != value->uses->node || use->graph != value->graph) return NULL;
  return value->uses->node;
}
