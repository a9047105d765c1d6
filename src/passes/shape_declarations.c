#include "passes/shape_declarations.h"

#include "graph/declared.h"
#include "graph/edit.h"

static tn_status forget_size(tn_declared_dim *dim, void *unused) {
  (void)unused;
  dim->size = (tn_optional_int){0};
  return NULL;
}

static void loosen_type(const tn_type *type, const tn_operand *old, const tn_operand *now) {
  const tn_declared_shape *shape = tn_declared_shape_of(type);
  const tn_type_detail *container = !type ? NULL : type->sequence ? type->sequence : type->optional;
  if (container && old->inner && now->inner) {
    loosen_type(container->inner, old->inner, now->inner);
  } else if (!shape || now->rank != old->rank || (size_t)now->rank != shape->dims.count) {
    tn_visit_type_dims(type, forget_size, NULL);
  } else {
    for (int axis = 0; axis < now->rank; axis++)
      if (now->dims[axis] != old->dims[axis]) forget_size(shape->dims.items[axis], NULL);
  }
}

static tn_status loosen_port(tn_port *port, void *state) {
  const tn_size_trace *trace = state;
  if (port->value->id >= trace->survey.value_count) return NULL;
  const tn_value *value = trace->survey.values[port->value->id];
  if (tn_traced(trace, value)->follows)
    loosen_type(port->type, tn_old_facts(trace, value), tn_new_facts(trace, value));
  return NULL;
}

tn_status tn_loosen_declarations(tn_model *model, const tn_size_trace *trace) {
  for (size_t i = 0; i < model->functions.count; i++)
    TN_TRY(tn_visit_declared_dims(&model->functions.items[i]->body, forget_size, NULL));
  return tn_visit_ports(model->graph, loosen_port, (void *)trace);
}

// A size that is an expression over the inputs' is named after that.
static tn_status name_expression(tn_model *model, const tn_survey *survey, tn_dim size,
                                 tn_declared_dim *dim) {
  tn_text text = tn_dim_text(&survey->inference.symbols, size);
  if (strstr(text.chars, "unknown") || strstr(text.chars, "...")) return NULL;
  return tn_arena_copy(&model->arena, text.chars, text.length, &dim->name);
}

static tn_status tighten_port(tn_model *model, const tn_survey *survey, tn_port *port,
                              bool is_output) {
  const tn_operand *facts = tn_survey_facts(survey, port->value);
  tn_type *found;
  TN_TRY(tn_declare_type(&survey->inference, facts, &model->arena, &found));
  const tn_declared_shape *known = tn_declared_shape_of(found);
  const tn_declared_shape *shape = tn_declared_shape_of(port->type);
  if (!known) return NULL;
  if (!shape || shape->dims.count != known->dims.count) {
    port->type = found;
    shape = known;
  }
  for (size_t axis = 0; axis < known->dims.count; axis++) {
    tn_declared_dim *dim = shape->dims.items[axis];
    const tn_declared_dim *inferred = known->dims.items[axis];
    if (inferred->size.present || inferred->name)
      *dim = (tn_declared_dim){inferred->size, inferred->name, dim->extras};
    else if (is_output && !dim->size.present && !dim->name)
      TN_TRY(name_expression(model, survey, facts->dims[axis], dim));
  }
  return NULL;
}

tn_status tn_tighten_declarations(tn_model *model, const tn_survey *survey) {
  const tn_graph *graph = model->graph;
  for (size_t i = 0; i < graph->annotations.count; i++)
    TN_TRY(tighten_port(model, survey, graph->annotations.items[i], false));
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(tighten_port(model, survey, graph->outputs.items[i], true));
  return NULL;
}

// Nodes are known by their first output, which keeps its name through edits.
static const char *fault_key(const tn_inference *inference, const tn_node *node) {
  if (tn_known_operation(inference, node) || !tn_node_operator(node)) return NULL;
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i]) return node->outputs.items[i]->name;
  return NULL;
}

typedef struct fault_list {
  const tn_inference *inference;
  tn_arena *arena;
  tn_map *faults;
} fault_list;

static tn_status note_graph_faults(tn_graph *graph, void *state) {
  const fault_list *list = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const char *key = fault_key(list->inference, graph->nodes.items[i]);
    if (!key) continue;
    TN_TRY(tn_arena_copy(list->arena, key, strlen(key), &key));
    TN_TRY(tn_map_put_name(list->arena, list->faults, key, (void *)key));
  }
  return NULL;
}

tn_status tn_note_faults(const tn_survey *survey, tn_arena *arena, tn_map *faults) {
  return tn_graph_visit_all(survey->copy->graph, note_graph_faults,
                            &(fault_list){&survey->inference, arena, faults});
}

typedef struct fault_check {
  tn_inference *inference;
  const tn_map *faults;
  bool includes_skipped;
} fault_check;

static tn_status check_graph(tn_graph *graph, void *state) {
  const fault_check *check = state;
  if (!check->includes_skipped && tn_branch_is_skipped(check->inference, graph)) return NULL;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_status inner = tn_node_visit_graphs(node, check_graph, state);
    const tn_operand *condition = tn_known_facts(check->inference, tn_node_input(node, 0));
    if (inner && !graph->owner && tn_node_is(node, "If") && !(condition && condition->data))
      return tn_explain(inner, "unless you freeze what decides %s", tn_node_text(node).chars);
    TN_TRY(inner);
    const char *key = fault_key(check->inference, node);
    if (key && !tn_map_get_name(check->faults, key)) TN_TRY(tn_infer_node(check->inference, node));
  }
  return NULL;
}

tn_status tn_check_no_new_faults(tn_survey *survey, const tn_map *faults) {
  return check_graph(survey->copy->graph, &(fault_check){&survey->inference, faults});
}

typedef struct pruner {
  fault_check check;
  const tn_survey *survey;
  bool changed;
} pruner;

static tn_status find_way_out(pruner *p, const tn_node *node, const tn_graph **taken) {
  const tn_node *copy = p->survey->nodes[node->id];
  *taken = NULL;
  if (!tn_node_is(node, "If") || node->attributes.count != 2) return NULL;
  for (size_t i = 0; i < 2; i++) {
    tn_graph *branch = copy->attributes.items[i]->graph;
    if (!branch || !tn_branch_is_skipped(p->check.inference, branch)) continue;
    tn_status fault = check_graph(branch, &p->check);
    const tn_graph *other = node->attributes.items[!i]->graph;
    // A copy of a branch would not list its sparse weights.
    if (fault && other && !other->sparse_weights.count) *taken = other;
    TN_TRY(tn_excuse(fault));
  }
  return NULL;
}

static tn_status prune_graph(tn_graph *graph, void *state) {
  pruner *p = state;
  size_t count = graph->nodes.count;
  for (size_t i = 0; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    const tn_graph *taken;
    TN_TRY(find_way_out(p, node, &taken));
    TN_TRY(taken ? tn_inline_body(&(tn_inlining){node, taken})
                 : tn_node_visit_graphs(node, prune_graph, p));
    p->changed |= taken != NULL;
    if (taken && taken->weights.count) tn_raise_ir_version(graph->model, TN_PLAIN_WEIGHTS_IR);
  }
  return graph->nodes.count == count ? NULL : tn_graph_tidy(graph);
}

tn_status tn_drop_broken_branches(tn_model *model, tn_survey *survey, const tn_map *faults,
                                  bool *changed) {
  pruner p = {{&survey->inference, faults, true}, survey};
  tn_status status = prune_graph(model->graph, &p);
  *changed = p.changed;
  return status;
}
