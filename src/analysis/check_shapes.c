// Checks types and shapes: those that nodes are given, and those that the file declares.
#include "analysis/checker.h"
#include "analysis/declarations.h"
#include "graph/edit.h"
#include "ops/facts.h"

// A loop's body is inferred more than once, so its faults wait here until the end.
typedef struct tn_node_outcome {
  tn_code code;
  const char *message;
  bool is_of_shapes;  // It came from the shape rule, not from the attributes or the types.
} tn_node_outcome;

// In a loop, a branch may be written for the shapes of later iterations only.
static bool only_last_pass_counts(const tn_node *node) {
  bool in_branch = false;
  for (const tn_node *owner = node->graph->owner; owner; owner = owner->graph->owner) {
    if (in_branch && !tn_node_is(owner, "If")) return true;
    in_branch |= tn_node_is(owner, "If");
  }
  return false;
}

// Exporters guard a branch with a test of the shapes that it needs.
static bool is_never_reached(const tn_inference *inference, const tn_graph *graph) {
  for (; graph->owner; graph = graph->owner->graph) {
    const tn_value *test = tn_node_is(graph->owner, "If") ? tn_node_input(graph->owner, 0) : NULL;
    if (!test || !test->producer || tn_node_is(test->producer, "Constant")) continue;
    const tn_operand *facts = tn_known_facts(inference, test);
    if (!facts || !facts->data || facts->type != TN_BOOL || tn_operand_count(facts) != 1) continue;
    const tn_attribute *taken = tn_node_attribute(
        graph->owner, *(const uint8_t *)facts->data ? "then_branch" : "else_branch");
    if (taken && taken->graph != graph) return true;
  }
  return false;
}

// A shape rule that is given a value of unknown type may fail for that reason alone.
static bool follows_from_a_gap(const tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count && !tn_node_has_graphs(node); i++) {
    const tn_operand *facts = tn_known_facts(inference, node->inputs.items[i]);
    if (facts && !facts->type) return true;
  }
  return false;
}

// Exporters have always written integer constants, which the schema allows from opset 9 only.
static tn_status check_output_types(const tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count && !tn_node_is(node, "Constant"); i++) {
    const tn_operand *facts = tn_known_facts(inference, node->outputs.items[i]);
    if (facts) TN_TRY(tn_operation_check_output(tn_known_operation(inference, node), i, facts));
  }
  return NULL;
}

static tn_status forget_outputs(tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++) {
    if (!node->outputs.items[i]) continue;
    tn_operand *facts;
    TN_TRY(tn_value_facts(inference, node->outputs.items[i], &facts));
    *facts = (tn_operand){.rank = -1};
  }
  return NULL;
}

static bool has_sound_inputs(tn_inference *inference, const tn_node *node) {
  tn_call call;
  tn_status error = tn_inference_call(inference, node, false, &call);
  if (!error) error = tn_operation_infer_types(tn_known_operation(inference, node), &call);
  bool is_sound = !error;
  tn_status_free(error);
  return is_sound;
}

static tn_status judge_node(tn_inference *inference, const tn_node *node, tn_status error) {
  tn_node_outcome *outcome = &((tn_checker *)inference)->outcomes[node->id];
  if (only_last_pass_counts(node)) outcome->message = NULL;
  bool is_of_shapes = error && has_sound_inputs(inference, node);
  if (!error) error = check_output_types(inference, node);
  if (!error || tn_status_code(error) == TN_OUT_OF_MEMORY) return error;
  tn_status status = NULL;
  if (!outcome->message && !(is_of_shapes && follows_from_a_gap(inference, node))) {
    *outcome = (tn_node_outcome){tn_status_code(error), NULL, is_of_shapes};
    status = tn_arena_format(&inference->arena, &outcome->message, "%s", tn_status_message(error));
  }
  tn_status_free(error);
  return status ? status : forget_outputs(inference, node);
}

// A value whose producer is unknown or faulty is taken to be what the file declares.
static tn_status trust_ports(tn_inference *inference, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++) {
    const tn_port *port = ports->items[i];
    if (!port->value || tn_value_is_defined(port->value)) continue;
    tn_operand *facts;
    TN_TRY(tn_value_facts(inference, port->value, &facts));
    tn_operand declared;
    tn_status error = tn_declared_facts(&inference->symbols, port->type, &declared);
    if (tn_status_code(error) == TN_OUT_OF_MEMORY) return error;
    if (!error && !facts->type) *facts = declared;
    tn_status_free(error);
  }
  return NULL;
}

static tn_status prepare_graph(tn_graph *graph, void *inference) {
  TN_TRY(tn_lift_large_constants(graph));
  TN_TRY(trust_ports(inference, &graph->annotations));
  TN_TRY(trust_ports(inference, &graph->outputs));
  return tn_graph_tidy(graph);
}

typedef enum difference { SAME, OTHER_TYPE, OTHER_SHAPE } difference;

static difference compare(const tn_operand *declared, const tn_operand *facts) {
  if (!declared || !facts) return SAME;
  if ((declared->type && facts->type && declared->type != facts->type) ||
      (declared->key_type && facts->key_type && declared->key_type != facts->key_type))
    return OTHER_TYPE;
  if (tn_dtype_is_container(declared->type)) return compare(declared->inner, facts->inner);
  if (declared->rank < 0 || facts->rank < 0) return SAME;
  bool differs = declared->rank != facts->rank;
  for (int i = 0; !differs && i < facts->rank; i++)
    differs = tn_dims_differ(declared->dims[i], facts->dims[i]);
  return differs ? OTHER_SHAPE : SAME;
}

static tn_text facts_text(const tn_inference *inference, const tn_operand *facts) {
  tn_text text = tn_type_text(facts);
  if (!facts->type) text = (tn_text){"a tensor", strlen("a tensor")};
  while (facts->inner) facts = facts->inner;
  if (facts->rank >= 0 && !tn_dtype_is_container(facts->type))
    tn_text_add(&text, " %s", tn_shape_text(&inference->symbols, facts->rank, facts->dims).chars);
  return text;
}

// A declaration that inference contradicts.
typedef struct contradiction {
  difference kind;
  const char *message;
  const tn_value *origin;  // The first of a chain of values that are all declared amiss.
} contradiction;

typedef struct reviewer {
  tn_checker *checker;
  contradiction *contradictions;  // By value id.
} reviewer;

static tn_status compare_ports(reviewer *self, const tn_port_list *ports) {
  tn_inference *inference = &self->checker->inference;
  for (size_t i = 0; i < ports->count; i++) {
    const tn_value *value = ports->items[i]->value;
    if (!value || !tn_value_is_defined(value) || self->contradictions[value->id].kind) continue;
    tn_operand *facts;
    tn_operand declared;
    TN_TRY(tn_value_facts(inference, value, &facts));
    tn_status error = tn_declared_facts(&inference->symbols, ports->items[i]->type, &declared);
    contradiction *found = &self->contradictions[value->id];
    if (error) {
      TN_TRY(tn_add_fault(&self->checker->faults, (tn_fault){value->graph},
                          tn_explain(error, "the declaration of '%s'", value->name)));
      continue;
    }
    // A declaration without an element type still says that the value is a tensor.
    bool is_tensor = ports->items[i]->type && ports->items[i]->type->tensor;
    found->kind =
        is_tensor && tn_dtype_is_container(facts->type) ? OTHER_TYPE : compare(&declared, facts);
    if (!found->kind) continue;
    TN_TRY(tn_arena_format(&inference->arena, &found->message, "'%s' is %s, but is declared as %s",
                           value->name, facts_text(inference, facts).chars,
                           facts_text(inference, &declared).chars));
  }
  return NULL;
}

static tn_status report_contradiction(reviewer *self, const tn_value *value, bool is_unreached) {
  contradiction *found = value ? &self->contradictions[value->id] : NULL;
  if (!found || !found->kind || found->origin) return NULL;
  const tn_node *node = value->producer;
  found->origin = value;
  for (size_t i = 0; node && i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    const contradiction *before = input ? &self->contradictions[input->id] : NULL;
    if (before && before->origin && before->kind == found->kind) found->origin = before->origin;
  }
  tn_text cause = {0};
  tn_text_add(&cause, "declared %zu", found->origin->id);
  tn_status error = TN_INVALID("%s", found->message);
  if (node) error = tn_explain(error, "%s", tn_node_text(node).chars);
  return tn_add_fault(
      &self->checker->faults,
      (tn_fault){value->graph, node, cause.chars, is_unreached && found->kind == OTHER_SHAPE},
      error);
}

static tn_status review_graph(tn_graph *graph, void *state) {
  reviewer *self = state;
  bool is_unreached = is_never_reached(&self->checker->inference, graph);
  const tn_port_list *const lists[] = {&graph->inputs, &graph->annotations, &graph->outputs};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++) TN_TRY(compare_ports(self, lists[i]));
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++)
    for (size_t j = 0; j < lists[i]->count; j++) {
      const tn_value *value = lists[i]->items[j]->value;
      if (value && (!value->producer || value->graph != graph))
        TN_TRY(report_contradiction(self, value, is_unreached));
    }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    const tn_node_outcome *outcome = &self->checker->outcomes[node->id];
    bool is_excused = is_unreached && outcome->is_of_shapes;
    if (outcome->message)
      TN_TRY(tn_add_fault(&self->checker->faults, (tn_fault){.node = node, .is_note = is_excused},
                          tn_fail(outcome->code, "%s%s", outcome->message,
                                  is_excused ? ", but this branch is never taken" : "")));
    TN_TRY(tn_node_visit_graphs(node, review_graph, self));
    for (size_t j = 0; j < node->outputs.count; j++)
      TN_TRY(report_contradiction(self, node->outputs.items[j], is_unreached));
  }
  return NULL;
}

tn_status tn_check_shapes(tn_checker *checker) {
  tn_inference *inference = &checker->inference;
  tn_model *model = inference->model;
  reviewer self = {checker};
  TN_TRY(TN_NEW(&inference->arena, checker->outcomes, model->node_count));
  TN_TRY(TN_NEW(&inference->arena, self.contradictions, model->value_count));
  TN_TRY(tn_graph_visit_all(model->graph, prepare_graph, inference));
  inference->symbols.takes_as_meant = true;
  inference->spares_weights = true;
  inference->after_node = judge_node;
  TN_TRY(tn_infer_graph(inference, model->graph));
  return review_graph(model->graph, &self);
}
