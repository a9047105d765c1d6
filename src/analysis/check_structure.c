// Checks a model's header, its ports, the scopes of its names, its order and its functions.
#include <inttypes.h>

#include "analysis/checker.h"
#include "analysis/runnable.h"
#include "graph/edit.h"
#include "onnx/link.h"

enum { NEWEST_IR_VERSION = 14 };

#define FAULT(checker, where, ...) \
  tn_add_fault(&(checker)->faults, (tn_fault){.graph = where}, tn_fail(TN_BAD_MODEL, __VA_ARGS__))

tn_status tn_blame_node(tn_checker *checker, const tn_node *node, const char *cause,
                        tn_status error) {
  if (!error) return NULL;
  return tn_add_fault(&checker->faults, (tn_fault){.node = node, .cause = cause},
                      tn_explain(error, "%s", tn_node_text(node).chars));
}

static tn_status check_header(tn_checker *checker, const tn_model *model) {
  if (model->ir_version <= 0)
    TN_TRY(FAULT(checker, NULL, "the model has no IR version"));
  else if (model->ir_version < TN_FIRST_IR_WITH_OPSETS && model->opsets.count)
    TN_TRY(FAULT(checker, NULL, "the model imports opsets, which IR version %" PRId64 " cannot",
                 model->ir_version));
  else if (model->ir_version > NEWEST_IR_VERSION)
    TN_TRY(
        tn_add_fault(&checker->faults, (tn_fault){0},
                     tn_fail(TN_UNSUPPORTED, "the IR version is %" PRId64 "; Tenon knows up to %d",
                             model->ir_version, NEWEST_IR_VERSION)));
  tn_map keys = {0};
  for (size_t i = 0; i < model->metadata.count; i++) {
    const char *key = tn_or_empty(model->metadata.items[i]->key);
    if (tn_map_get_name(&keys, key))
      TN_TRY(FAULT(checker, NULL, "the model's metadata has the key '%s' twice", key));
    TN_TRY(tn_map_put_name(checker->faults.arena, &keys, key, model->metadata.items[i]));
  }
  return NULL;
}

// The main graph's ports must give at least a type and a rank. Returns what is missing, or NULL.
static const char *missing_part(const tn_type *type) {
  if (!type) return "type";
  const tn_type_detail *tensor = type->tensor ? type->tensor : type->sparse_tensor;
  if (tensor && (tensor->element <= 0 || tensor->element >= TN_DTYPE_COUNT))
    return "valid element type";
  if (tensor) return tensor->shape ? NULL : "shape";
  if (type->map && !type->map->element) return "type for its keys";
  const tn_type_detail *container = type->sequence ? type->sequence : type->optional;
  if (type->map) container = type->map;
  // An opaque type is among the fields that the graph does not interpret.
  if (!container) return type->extras.fields.count ? NULL : "type";
  return container->inner ? NULL : "type for its items";
}

static tn_status check_ports(tn_checker *checker, tn_graph *graph, const tn_port_list *ports,
                             const char *side) {
  for (size_t i = 0; i < ports->count; i++) {
    tn_port *port = ports->items[i];
    if (!port->value || !*port->value->name) {
      // Already reported. Inference needs a value there.
      if (port->value) continue;
      TN_TRY(tn_graph_add_value(graph, "", &port->value));
      if (ports == &graph->outputs) tn_port_connect(graph, port);
      continue;
    }
    const char *name = port->value->name;
    const char *missing = graph == graph->model->graph ? missing_part(port->type) : NULL;
    if (missing) TN_TRY(FAULT(checker, graph, "the %s '%s' declares no %s", side, name, missing));
    if (port->type && port->type->tensor)
      TN_TRY(tn_check_type_age(checker, port->value, port->type->tensor->element));
    if (port->value->graph != graph && tn_value_is_defined(port->value))
      TN_TRY(FAULT(checker, graph, "the output '%s' is an outer graph's value; add an Identity",
                   name));
  }
  return NULL;
}

// Nodes of one graph have rising ids in the file's order.
static bool hides_outer_value(tn_node *node, const tn_value *value) {
  const tn_node *owner = node->graph->owner;
  const tn_value *outer = owner ? tn_graph_find(owner->graph, value->name) : NULL;
  if (!outer || !tn_value_is_defined(outer)) return false;
  const tn_use place = {.node = node, .graph = node->graph};
  return !outer->producer || outer->producer->id < tn_use_node_in(outer->graph, &place)->id;
}

// It is not known which definition of such a name its readers mean, so they get neither.
static tn_status detach_ambiguous_values(tn_checker *checker, tn_graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->outputs.count; j++) {
      tn_value *value = node->outputs.items[j];
      if (!value || (!value->is_redefinition && !hides_outer_value(node, value))) continue;
      if (!value->is_redefinition)
        TN_TRY(tn_blame_node(
            checker, node, NULL,
            tn_fail(TN_BAD_MODEL, "it defines '%s', as an outer graph already does", value->name)));
      tn_value_detach(tn_graph_find(graph, value->name));
    }
  }
  return NULL;
}

// Each cycle is one fault, and so is all the other disorder of a graph.
static tn_status report_early_reads(tn_checker *checker, const tn_value *value,
                                    const bool *is_cyclic) {
  const tn_node *producer = value->producer;
  const tn_node *first = value->graph->nodes.items[0];
  for (const tn_use *use = value->uses; use; use = use->next) {
    const tn_node *reader = tn_use_node_in(value->graph, use);
    if (!reader || reader->id > producer->id) continue;
    bool closes_cycle = is_cyclic[reader->id - first->id] && is_cyclic[producer->id - first->id];
    tn_text cause = {0};
    tn_text_add(&cause, "order %d %zu", closes_cycle, closes_cycle ? producer->id : first->id);
    TN_TRY(tn_blame_node(checker, reader, cause.chars,
                         tn_fail(TN_BAD_MODEL, "it reads '%s' from %s, which %s", value->name,
                                 tn_node_text(producer).chars,
                                 closes_cycle ? "depends on it: the graph has a cycle"
                                              : "comes later: the nodes must be sorted")));
  }
  return NULL;
}

static tn_status check_order(tn_checker *checker, tn_graph *graph, bool *is_cyclic) {
  TN_TRY(tn_graph_find_cycles(graph, is_cyclic));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->outputs.count; j++)
      if (node->outputs.items[j])
        TN_TRY(report_early_reads(checker, node->outputs.items[j], is_cyclic));
  }
  return NULL;
}

// The graphs inside this one come first, so that none of them misses what this one takes out.
static tn_status check_graph(tn_graph *graph, void *state) {
  tn_checker *checker = state;
  bool is_function = checker->faults.function && graph == &checker->faults.function->body;
  if (!is_function && !*tn_or_empty(graph->name))
    TN_TRY(FAULT(checker, graph, "the graph has no name"));
  TN_TRY(tn_check_graph_definitions(graph, &checker->faults));
  TN_TRY(check_ports(checker, graph, &graph->inputs, "input"));
  TN_TRY(check_ports(checker, graph, &graph->outputs, "output"));
  TN_TRY(tn_check_weights(checker, graph));
  bool *is_usable;
  bool *is_cyclic;
  TN_TRY(TN_NEW(checker->faults.arena, is_usable, graph->nodes.count));
  TN_TRY(TN_NEW(checker->faults.arena, is_cyclic, graph->nodes.count));
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(tn_check_node(checker, graph->nodes.items[i], &is_usable[i]));
  TN_TRY(detach_ambiguous_values(checker, graph));
  TN_TRY(check_order(checker, graph, is_cyclic));
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!is_usable[i] || is_cyclic[i]) tn_node_remove(graph->nodes.items[i]);
  return tn_graph_tidy(graph);
}

static tn_status check_all_graphs(tn_graph *graph, void *checker) {
  return tn_graph_visit_all(graph, check_graph, checker);
}

static tn_status check_function(tn_checker *checker, tn_function *function) {
  checker->faults.function = function;
  tn_graph *body = &function->body;
  tn_function *chosen;
  TN_TRY(tn_find_function(&checker->functions, function->domain, function->name, function->overload,
                          &chosen));
  if (!*tn_or_empty(function->name))
    TN_TRY(FAULT(checker, body, "the function has no name"));
  else if (chosen != function)
    TN_TRY(FAULT(checker, body, "the function is defined twice"));
  tn_map names = {0};
  for (size_t i = 0; i < function->attribute_names.count; i++) {
    const char *name = function->attribute_names.items[i];
    if (tn_map_get_name(&names, name))
      TN_TRY(FAULT(checker, body, "the function has two attributes named '%s'", name));
    TN_TRY(tn_map_put_name(checker->faults.arena, &names, name, function));
  }
  return tn_function_visit_graphs(function, check_all_graphs, checker);
}

// A function's place in a depth-first walk over the calls.
typedef struct visit {
  const tn_function *function;
  size_t next_call;
  struct visit *waiting;  // The one below this one on the path.
  bool is_seen, is_on_path;
} visit;

static tn_status follow_calls(tn_checker *checker, const tn_map *visits, visit *top) {
  while (top) {
    top->is_seen = true;
    top->is_on_path = top->next_call < checker->calls.count &&
                      checker->calls.items[top->next_call].caller == top->function;
    if (!top->is_on_path) {
      top = top->waiting;
      continue;
    }
    const tn_function_call *call = &checker->calls.items[top->next_call++];
    visit *callee = tn_map_get(visits, &call->callee, sizeof(void *));
    if (callee && callee->is_on_path) {
      checker->faults.function = call->caller;
      TN_TRY(tn_blame_node(checker, call->node, NULL,
                           tn_fail(TN_BAD_MODEL, "through it, the function calls itself")));
      tn_node_remove(call->node);
    } else if (callee && !callee->is_seen) {
      callee->waiting = top;
      top = callee;
    }
  }
  return NULL;
}

static tn_status check_recursion(tn_checker *checker) {
  tn_map by_function = {0};
  visit *visits;
  TN_TRY(TN_NEW(checker->faults.arena, visits, checker->calls.count));
  for (size_t i = 0; i < checker->calls.count; i++) {
    const tn_function *caller = checker->calls.items[i].caller;
    if (i && checker->calls.items[i - 1].caller == caller) continue;
    visits[i] = (visit){caller, i};
    TN_TRY(tn_map_put(checker->faults.arena, &by_function, &visits[i].function, sizeof(void *),
                      &visits[i]));
  }
  for (size_t i = 0; i < checker->calls.count; i++)
    if (visits[i].function && !visits[i].is_seen)
      TN_TRY(follow_calls(checker, &by_function, &visits[i]));
  return NULL;
}

tn_status tn_check_structure(tn_checker *checker) {
  tn_model *model = checker->inference.model;
  TN_TRY(check_header(checker, model));
  TN_TRY(tn_index_functions(checker->faults.arena, model, &checker->functions));
  TN_TRY(check_all_graphs(model->graph, checker));
  for (size_t i = 0; i < model->functions.count; i++)
    TN_TRY(check_function(checker, model->functions.items[i]));
  TN_TRY(check_recursion(checker));
  checker->faults.function = NULL;
  return NULL;
}
