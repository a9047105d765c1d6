#include "analysis/declarations.h"

#include "graph/constant.h"
#include "graph/edit.h"
#include "ops/facts.h"

static tn_status declare_shape(const tn_inference *inference, const tn_operand *facts,
                               tn_arena *arena, tn_declared_shape **shape) {
  if (facts->rank < 0) return NULL;
  TN_TRY(TN_NEW(arena, *shape, 1));
  for (int i = 0; i < facts->rank; i++) {
    tn_declared_dim *dim;
    TN_TRY(TN_NEW(arena, dim, 1));
    TN_APPEND(arena, (*shape)->dims, dim);
    if (tn_mask_has(facts->varying, (size_t)i)) continue;
    const char *name = tn_dim_given_name(&inference->symbols, facts->dims[i]);
    if (name) TN_TRY(tn_arena_copy(arena, name, strlen(name), &dim->name));
    if (tn_dim_is_constant(facts->dims[i])) dim->size = (tn_optional_int){facts->dims[i], true};
  }
  return NULL;
}

tn_status tn_declare_type(const tn_inference *inference, const tn_operand *facts, tn_arena *arena,
                          tn_type **type) {
  *type = NULL;
  if (!facts || !facts->type) return NULL;
  tn_type_detail *detail;
  TN_TRY(TN_NEW(arena, detail, 1));
  if (tn_dtype_is_container(facts->type)) {
    TN_TRY(tn_declare_type(inference, facts->inner, arena, &detail->inner));
    if (!detail->inner) return NULL;
    if (facts->type == TN_MAP) detail->element = facts->key_type;
  } else {
    detail->element = facts->type;
    TN_TRY(declare_shape(inference, facts, arena, &detail->shape));
  }
  TN_TRY(TN_NEW(arena, *type, 1));
  switch (facts->type) {
    case TN_SEQUENCE: (*type)->sequence = detail; break;
    case TN_OPTIONAL: (*type)->optional = detail; break;
    case TN_MAP: (*type)->map = detail; break;
    default: (*type)->tensor = detail;
  }
  return NULL;
}

tn_status tn_describe_facts(const tn_inference *inference, tn_arena *arena, const char *name,
                            const tn_operand *facts, const tn_port_info **result) {
  tn_port_info *info;
  int64_t *dims;
  const char **names;
  TN_TRY(TN_NEW(arena, info, 1));
  TN_TRY(TN_NEW(arena, dims, TN_MAX_RANK));
  TN_TRY(TN_NEW(arena, names, TN_MAX_RANK));
  *info = (tn_port_info){name, facts->type, facts->rank, dims, names, NULL, facts->key_type};
  *result = info;
  for (int i = 0; i < facts->rank; i++) {
    dims[i] = tn_dim_is_constant(facts->dims[i]) ? facts->dims[i] : -1;
    if (dims[i] >= 0) continue;
    tn_text text = tn_dim_text(&inference->symbols, facts->dims[i]);
    if (!strstr(text.chars, "..."))
      TN_TRY(tn_arena_copy(arena, text.chars, text.length, &names[i]));
  }
  return facts->inner ? tn_describe_facts(inference, arena, name, facts->inner, &info->inner)
                      : NULL;
}

tn_status tn_lift_large_constants(tn_graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    tn_value *output = tn_node_output(node, 0);
    tn_constant held;
    if (!tn_constant_of_node(node, &held) || !(held.weight || held.sparse) || !output ||
        node->attributes.count > 1 || tn_constant_count(&held) <= TN_MAX_SYMBOLIC_ELEMENTS)
      continue;
    tn_node_remove(node);
    if (held.weight) TN_TRY(tn_value_set_weight(output, held.weight));
    output->sparse_weight = held.sparse;
  }
  return NULL;
}

static tn_status note_declarations(tn_graph *graph, void *state) {
  tn_inference *inference = state;
  const tn_port_list *const lists[] = {&graph->annotations, &graph->inputs, &graph->outputs};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++) {
    for (size_t j = 0; j < lists[i]->count; j++) {
      const tn_port *port = lists[i]->items[j];
      if (port->value && port->type) inference->declared.items[port->value->id] = port->type;
    }
  }
  return NULL;
}

static tn_status take_declared(tn_inference *inference, const tn_value *value) {
  if (!value || tn_value_is_constant(value)) return NULL;
  tn_operand *facts;
  TN_TRY(tn_value_facts(inference, value, &facts));
  const tn_type *type =
      value->id < inference->declared.count ? inference->declared.items[value->id] : NULL;
  *facts = (tn_operand){.rank = -1};
  tn_status status = tn_declared_facts(&inference->symbols, type, facts);
  if (status) *facts = (tn_operand){.rank = -1};
  return tn_excuse(status);
}

static tn_status infer_unreached(tn_graph *graph, void *state);

// Where a sound node's inputs were unknown, what the file declares lets inference go on.
static tn_status fill_gaps(tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *value = node->outputs.items[i];
    tn_operand *facts = (tn_operand *)tn_known_facts(inference, value);
    if (!facts || (facts->type && facts->rank >= 0)) continue;
    tn_operand found = *facts;
    TN_TRY(take_declared(inference, value));
    if (tn_dtype_is_container(facts->type) && !found.type && found.rank < 0) continue;
    if (found.rank < 0 && !tn_dtype_is_container(facts->type)) tn_copy_shape(&found, facts);
    if (!found.type && !tn_dtype_is_container(facts->type)) found.type = facts->type;
    *facts = found;
  }
  return NULL;
}

// A node whose shapes clash still has the types that its schema gives.
static tn_status salvage_types(tn_inference *inference, const tn_node *node) {
  tn_call call;
  tn_status status = tn_inference_call(inference, node, false, &call);
  if (!status) status = tn_operation_infer_types(tn_known_operation(inference, node), &call);
  TN_TRY(tn_excuse(status));
  return fill_gaps(inference, node);
}

static tn_status excuse_node(tn_inference *inference, const tn_node *node, tn_status outcome) {
  bool is_shown = inference->symbols.takes_as_meant;
  if (!outcome) return is_shown ? fill_gaps(inference, node) : NULL;
  TN_TRY(tn_excuse(outcome));
  for (size_t i = 0; i < node->outputs.count; i++)
    TN_TRY(take_declared(inference, node->outputs.items[i]));
  if (is_shown && tn_known_operation(inference, node)) TN_TRY(salvage_types(inference, node));
  if (node->id < inference->operations.count) inference->operations.items[node->id] = NULL;
  return tn_node_visit_graphs(node, infer_unreached, inference);
}

static bool was_visited(const tn_inference *inference, const tn_graph *graph) {
  return graph->nodes.count && tn_known_facts(inference, tn_node_output(graph->nodes.items[0], 0));
}

// A subgraph whose owner could not say what it is given. If the owner has been through it already,
// each level of faulty owners doubles the work, so only the outer ones start again.
static tn_status infer_unreached(tn_graph *graph, void *state) {
  enum { MOST_RESTARTS = 2 };
  tn_inference *inference = state;
  if (inference->restarts >= MOST_RESTARTS && was_visited(inference, graph)) return NULL;
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(take_declared(inference, graph->inputs.items[i]->value));
  inference->restarts++;
  tn_status status = tn_infer_nodes(inference, graph);
  inference->restarts--;
  return status;
}

void tn_inference_excuse_faults(tn_inference *inference) { inference->after_node = excuse_node; }

// A session takes a declared 0 for a size that is not known, as some exporters mean it.
static void keep_empty_axes(tn_inference *inference, const tn_graph *graph) {
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const tn_port *port = graph->inputs.items[i];
    const tn_declared_shape *shape =
        port->type && port->type->tensor ? port->type->tensor->shape : NULL;
    tn_operand *facts = (tn_operand *)tn_known_facts(inference, port->value);
    if (!shape || !facts || (size_t)facts->rank != shape->dims.count ||
        tn_value_is_constant(port->value))
      continue;
    for (int axis = 0; axis < facts->rank; axis++) {
      tn_optional_int size = shape->dims.items[axis]->size;
      if (size.present && !size.value) facts->dims[axis] = 0;
    }
  }
}

tn_status tn_infer_leniently(tn_inference *inference, tn_graph *graph) {
  inference->declared.count = graph->model->value_count;
  TN_TRY(TN_NEW(&inference->arena, inference->declared.items, inference->declared.count));
  TN_TRY(tn_graph_visit_all(graph, note_declarations, inference));
  inference->spares_weights = true;
  tn_inference_excuse_faults(inference);
  tn_status status = tn_infer_inputs(inference, graph);
  if (inference->symbols.takes_as_meant) keep_empty_axes(inference, graph);
  if (!status) return tn_infer_nodes(inference, graph);
  TN_TRY(tn_excuse(status));
  return infer_unreached(graph, inference);
}
