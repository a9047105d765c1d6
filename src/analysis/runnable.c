#include "analysis/runnable.h"

#include "ops/operation.h"

static tn_status check_use(tn_faults *faults, tn_graph *graph, const tn_value *value,
                           const tn_node *user) {
  if (!value || tn_value_is_defined(value)) return NULL;
  tn_text cause = {0};
  tn_text_add(&cause, "undefined %s", value->name);
  return tn_add_fault(faults, (tn_fault){graph, user, cause.chars},
                      user
                          ? tn_fail(TN_BAD_MODEL, "%s reads '%s', which nothing defines",
                                    tn_node_text(user).chars, value->name)
                          : tn_fail(TN_BAD_MODEL, "nothing produces the output '%s'", value->name));
}

static tn_status check_port(tn_faults *faults, tn_graph *graph, const tn_port *port) {
  tn_status error = NULL;
  if (!port->value || !*port->value->name)
    error = tn_fail(TN_BAD_MODEL, "an input or output of the graph has no name");
  else if (port->value->is_redefinition)
    error = tn_fail(TN_BAD_MODEL, "the graph has two inputs named '%s'", port->value->name);
  return error ? tn_add_fault(faults, (tn_fault){graph}, error)
               : check_use(faults, graph, port->value, NULL);
}

static tn_status check_node(tn_faults *faults, const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++)
    TN_TRY(check_use(faults, node->graph, node->inputs.items[i], node));
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (!output || !output->is_redefinition) continue;
    TN_TRY(tn_add_fault(faults, (tn_fault){.node = node},
                        tn_fail(TN_BAD_MODEL, "%s defines '%s', which is already defined",
                                tn_node_text(node).chars, output->name)));
  }
  return NULL;
}

tn_status tn_check_graph_definitions(tn_graph *graph, void *faults) {
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(check_port(faults, graph, graph->inputs.items[i]));
  for (size_t i = 0; i < graph->weights.count; i++) {
    const char *name = tn_or_empty(graph->weights.items[i]->name);
    if (tn_graph_find(graph, name)->weight == graph->weights.items[i]) continue;
    TN_TRY(tn_add_fault(faults, (tn_fault){graph},
                        tn_fail(TN_BAD_MODEL, "the graph has two weights named '%s'", name)));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(check_node(faults, graph->nodes.items[i]));
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(check_port(faults, graph, graph->outputs.items[i]));
  return NULL;
}

tn_status tn_check_definitions(tn_graph *graph) {
  return tn_graph_visit_all(graph, tn_check_graph_definitions, NULL);
}

typedef struct unknown_operator {
  const char *name;
  const tn_node *first;
  size_t count;
} unknown_operator;

typedef struct survey {
  tn_arena arena;
  tn_map by_name;
  TN_LIST(unknown_operator *) unknown;
} survey;

static tn_status note_unknown(survey *found, const tn_node *node) {
  const char *domain = tn_canonical_domain(node->domain);
  const char *name;
  TN_TRY(tn_arena_format(&found->arena, &name, "%s%s%s", domain, *domain ? ":" : "",
                         tn_or_empty(node->op_type)));
  // PyTorch's fallback for what it could not export. Its own name tells the user little.
  const tn_attribute *wrapped = tn_node_attribute(node, "operator");
  if (!strcmp(tn_or_empty(node->op_type), "ATen") && wrapped && wrapped->string.size)
    TN_TRY(tn_arena_format(&found->arena, &name, "%s wrapping '%s'", name, wrapped->string.data));
  unknown_operator *entry = tn_map_get_name(&found->by_name, name);
  if (!entry) {
    TN_TRY(TN_NEW(&found->arena, entry, 1));
    *entry = (unknown_operator){name, node, 0};
    TN_TRY(tn_map_put_name(&found->arena, &found->by_name, name, entry));
    TN_APPEND(&found->arena, found->unknown, entry);
  }
  entry->count++;
  return NULL;
}

static tn_status survey_graph(tn_graph *graph, void *state) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    if (!tn_node_operator(node)) TN_TRY(note_unknown(state, node));
    TN_TRY(tn_node_visit_graphs(node, survey_graph, state));
  }
  return NULL;
}

static tn_status report_unknown(survey *found) {
  TN_LIST(char) list = {0};
  for (size_t i = 0; i < found->unknown.count; i++) {
    const unknown_operator *entry = found->unknown.items[i];
    tn_text line = {0};
    tn_text_add(&line, "%s%s (", i ? "; " : "", entry->name);
    tn_text_add(&line, entry->first->opset ? "opset %d" : "its opset is not imported",
                entry->first->opset);
    tn_text_add(&line, ", node '%s'", entry->first->origins.items[0].name);
    tn_text_add(&line, entry->count > 1 ? " and %zu more)" : ")", entry->count - 1);
    for (size_t j = 0; j < line.length; j++) TN_APPEND(&found->arena, list, line.chars[j]);
  }
  return tn_fail(
      TN_UNSUPPORTED,
      "the model uses %zu operator%s that Tenon cannot run: %.*s. Define %s with --functions FILE, "
      "--plugin FILE or tenon.register_operator; see docs/custom-operators.md",
      found->unknown.count, found->unknown.count > 1 ? "s" : "", (int)list.count, list.items,
      found->unknown.count > 1 ? "them" : "it");
}

tn_status tn_check_opset_is_known(const tn_model *model) {
  // A later opset may change what any operator means.
  int opset = tn_opset_version(&model->opsets, "");
  if (opset > tn_newest_opset(""))
    return tn_fail(TN_UNSUPPORTED, "the model uses opset %d; Tenon knows opsets up to %d", opset,
                   tn_newest_opset(""));
  return NULL;
}

tn_status tn_check_operators(tn_graph *graph) {
  TN_TRY(tn_check_opset_is_known(graph->model));
  survey found = {.arena = {graph->model->arena.context}};
  tn_status status = survey_graph(graph, &found);
  if (!status && found.unknown.count) status = report_unknown(&found);
  tn_arena_free(&found.arena);
  return status;
}
