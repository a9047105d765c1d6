// Making an edited model whole again.
#include "analysis/runnable.h"
#include "graph/edit.h"
#include "ops/facts.h"
#include "passes/survey.h"
#include "tenon/edit.h"

static tn_status sort(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

// A fixed size is also stale where the value now has one of the inputs' free sizes.
static bool is_stale(const tn_symbols *symbols, const tn_operand *declared,
                     const tn_operand *facts) {
  if (declared->type != facts->type) return true;
  if (tn_dtype_is_container(facts->type))
    return declared->inner && facts->inner && facts->inner->type &&
           is_stale(symbols, declared->inner, facts->inner);
  if (facts->rank < 0) return false;
  bool differs = declared->rank != facts->rank;
  for (int i = 0; !differs && i < facts->rank; i++)
    differs = tn_dims_differ(declared->dims[i], facts->dims[i]) ||
              (tn_dim_is_constant(declared->dims[i]) && tn_dim_given_name(symbols, facts->dims[i]));
  return differs;
}

static tn_status refresh_port(tn_survey *survey, tn_port *port) {
  const tn_operand *facts = tn_survey_facts(survey, port->value);
  tn_symbols *symbols = &survey->inference.symbols;
  tn_operand declared;
  TN_TRY(tn_declared_facts(symbols, port->type, &declared));
  if (!facts->type || !is_stale(symbols, &declared, facts)) return NULL;
  return tn_declare_type(&survey->inference, facts, &port->value->graph->model->arena, &port->type);
}

static tn_status refresh_graph(tn_graph *graph, void *survey) {
  tn_graph_drop_lost_annotations(graph);
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (graph->inputs.items[i]->value->weight) TN_TRY(refresh_port(survey, graph->inputs.items[i]));
  for (size_t i = 0; i < graph->annotations.count; i++)
    TN_TRY(refresh_port(survey, graph->annotations.items[i]));
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(refresh_port(survey, graph->outputs.items[i]));
  tn_model *model = graph->model;
  for (size_t i = 0; model->ir_version < TN_PLAIN_WEIGHTS_IR && i < graph->weights.count; i++)
    if (!tn_graph_value_at(graph, TN_ROLE_WEIGHT, i)->is_input)
      tn_raise_ir_version(model, TN_PLAIN_WEIGHTS_IR);
  return NULL;
}

tn_status tn_edit_finish(tn_model *model) {
  tn_model_forget_survey(model);
  if (!model->has_open_edits) return NULL;
  TN_TRY(tn_graph_visit_all(model->graph, sort, NULL));
  TN_TRY(tn_check_definitions(model->graph));
  tn_survey survey;
  tn_status status = tn_survey_start(&survey, model, true);
  if (!status) status = tn_graph_visit_all(model->graph, refresh_graph, &survey);
  tn_survey_free(&survey);
  model->has_open_edits = status != NULL;
  return status;
}
