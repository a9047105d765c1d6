// The rows of `display`, in the file's own order, with the facts from a survey.
#include "tenon/display.h"

#include "analysis/cost.h"
#include "passes/survey.h"
#include "report/owned_result.h"
#include "report/shown_type.h"

typedef struct lister {
  tn_survey survey;
  tn_arena *arena;  // The result's.
  tn_arena scratch;
  tn_shown_type *types;  // By value id, as they are needed.
  tn_display_row *rows;
  size_t row_count;
  int level;
} lister;

static tn_status keep(lister *self, const char *text, const char **kept) {
  *kept = "";
  return text && *text ? tn_arena_copy(self->arena, text, strlen(text), kept) : NULL;
}

static tn_status add_row(lister *self, const char *kind, const char *name,
                         const tn_shown_type *type) {
  tn_display_row *row = &self->rows[self->row_count++];
  *row = (tn_display_row){self->level, "", kind, "", "", "", "", "", "", "", ""};
  if (type) {
    row->type = type->type;
    row->elem_type = type->elem_type;
    row->shape = type->shape;
  }
  return keep(self, name, &row->name);
}

static const char *name_of(const tn_value *value) { return value ? tn_or_empty(value->name) : ""; }

// NULL for a value that is left out.
static tn_status type_of(lister *self, const tn_value *value, tn_shown_type **type) {
  *type = value ? &self->types[value->id] : NULL;
  if (!value || (*type)->type) return NULL;
  const tn_inference *inference = &self->survey.inference;
  const tn_value *surveyed = self->survey.values[value->id];
  return tn_show_type(self->arena, &inference->symbols,
                      (tn_type_sources){tn_survey_facts(&self->survey, value),
                                        surveyed ? inference->declared.items[surveyed->id] : NULL},
                      *type);
}

static tn_status add_ports(lister *self, const char *kind, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++) {
    const tn_port *port = ports->items[i];
    tn_type_sources sources = {tn_survey_facts(&self->survey, port->value), port->type, true};
    tn_shown_type type;
    TN_TRY(tn_show_type(self->arena, &self->survey.inference.symbols, sources, &type));
    TN_TRY(add_row(self, kind, name_of(port->value), &type));
  }
  return NULL;
}

static tn_status add_constant(lister *self, const char *kind, const tn_weight *named,
                              tn_constant constant) {
  tn_shown_type type;
  TN_TRY(tn_show_constant(self->arena, &constant, &type));
  return add_row(self, kind, named ? named->name : NULL, &type);
}

static tn_status list_values(lister *self, tn_value *const *values, size_t count,
                             const char **names, const char **types) {
  tn_arena_reset(&self->scratch);
  const char **parts;
  TN_TRY(TN_NEW(&self->scratch, parts, count));
  for (size_t i = 0; i < count; i++) parts[i] = name_of(values[i]);
  TN_TRY(tn_join_text(self->arena, parts, count, ",", names));
  for (size_t i = 0; i < count; i++) {
    tn_shown_type *type;
    TN_TRY(type_of(self, values[i], &type));
    parts[i] = type ? type->brief : "";
  }
  return tn_join_text(self->arena, parts, count, ",", types);
}

static tn_status add_graph(lister *self, const tn_graph *graph);

static tn_status add_subgraph(lister *self, const tn_attribute *attribute, const tn_graph *graph) {
  self->level++;
  TN_TRY(add_row(self, "attribute", attribute->name, NULL));
  TN_TRY(add_graph(self, graph));
  self->level--;
  return NULL;
}

static tn_status add_node(lister *self, const tn_node *node) {
  tn_display_row *row = &self->rows[self->row_count];
  TN_TRY(add_row(self, "Op", node->name, NULL));
  TN_TRY(keep(self, node->op_type, &row->type));
  TN_TRY(keep(self, node->domain, &row->domain));
  TN_TRY(
      list_values(self, node->inputs.items, node->inputs.count, &row->inputs, &row->input_types));
  TN_TRY(list_values(self, node->outputs.items, node->outputs.count, &row->outputs,
                     &row->output_types));
  for (size_t i = 0; i < node->attributes.count; i++) {
    const tn_attribute *attribute = node->attributes.items[i];
    if (attribute->graph) TN_TRY(add_subgraph(self, attribute, attribute->graph));
    for (size_t j = 0; j < attribute->graphs.count; j++)
      TN_TRY(add_subgraph(self, attribute, attribute->graphs.items[j]));
  }
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_shown_type *type;
    TN_TRY(type_of(self, node->outputs.items[i], &type));
    TN_TRY(add_row(self, "result", name_of(node->outputs.items[i]), type));
  }
  return NULL;
}

static tn_status add_graph(lister *self, const tn_graph *graph) {
  TN_TRY(add_ports(self, "input", &graph->inputs));
  for (size_t i = 0; i < graph->weights.count; i++) {
    tn_weight *weight = graph->weights.items[i];
    TN_TRY(add_constant(self, "initializer", weight, tn_constant_of_weight(weight)));
  }
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    tn_sparse_weight *sparse = graph->sparse_weights.items[i];
    TN_TRY(add_constant(self, "sparse_initializer", sparse->values,
                        tn_constant_of_sparse_weight(sparse)));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(add_node(self, graph->nodes.items[i]));
  return add_ports(self, "output", &graph->outputs);
}

// A subgraph has a row of its own.
static tn_status count_rows(tn_graph *graph, void *count) {
  size_t *rows = count;
  *rows += 1 + graph->inputs.count + graph->weights.count + graph->sparse_weights.count +
           graph->outputs.count;
  for (size_t i = 0; i < graph->nodes.count; i++) *rows += 1 + graph->nodes.items[i]->outputs.count;
  return NULL;
}

static tn_status add_totals(lister *self, const tn_model *model, tn_display_result *result) {
  tn_inference *inference = &self->survey.inference;
  tn_weight_size size = tn_size_of_model(model);
  tn_graph_cost cost = tn_graph_multiply_adds(inference, self->survey.copy->graph);
  result->parameters = size.parameters;
  result->bytes = size.bytes;
  result->multiply_adds = tn_dim_is_constant(cost.multiply_adds) ? cost.multiply_adds : -1;
  result->uncounted_products = cost.uncounted_products;
  result->loops_counted_once = cost.loops_counted_once;
  result->uninferred_nodes = cost.uninferred_nodes;
  return keep(self, tn_formula_text(&inference->symbols, cost.multiply_adds).chars,
              &result->multiply_adds_formula);
}

static tn_status fill_result(lister *self, tn_model *model, tn_display_result *result) {
  TN_TRY(tn_survey_start(&self->survey, model, true));
  // The rows need nothing more from the file.
  if (model->source) tn_buffer_evict(model->source, model->source->data, model->source->size);
  size_t most_rows = 0;
  TN_TRY(tn_graph_visit_all(model->graph, count_rows, &most_rows));
  TN_TRY(TN_NEW(self->arena, self->rows, most_rows));
  TN_TRY(TN_NEW(&self->survey.inference.arena, self->types, model->value_count));
  TN_TRY(add_graph(self, model->graph));
  result->rows = self->rows;
  result->row_count = self->row_count;
  return add_totals(self, model, result);
}

tn_status tn_display(tn_model *model, tn_display_result **result) {
  *result = NULL;
  TN_TRY(tn_result_create(model->arena.context, model->path, sizeof **result, result));
  lister self = {.arena = &tn_result_owner_of(*result)->arena, .scratch = {model->arena.context}};
  tn_status status = tn_result_note_files(*result, model);
  if (!status) status = fill_result(&self, model, *result);
  tn_survey_free(&self.survey);
  tn_arena_free(&self.scratch);
  if (status) {
    tn_result_free(*result);
    *result = NULL;
  }
  return status;
}

void tn_display_result_free(tn_display_result *result) { tn_result_free(result); }
