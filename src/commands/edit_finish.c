// Making an edited model whole again.
#include "analysis/runnable.h"
#include "graph/declared.h"
#include "graph/edit.h"
#include "ops/facts.h"
#include "passes/survey.h"
#include "tenon/edit.h"

static tn_status sort(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

typedef struct refresher {
  tn_survey survey;
  tn_map input_sizes;  // By name.
} refresher;

static tn_status note_input_size(tn_declared_dim *dim, void *state) {
  refresher *r = state;
  return dim->name ? tn_map_put_name(&r->survey.inference.arena, &r->input_sizes, dim->name, dim)
                   : NULL;
}

// A runtime takes a declared size on trust, so one stays only if it is confirmed or says nothing.
static bool is_stale_size(const refresher *r, tn_dim declared, tn_dim found) {
  if (tn_dim_is_constant(declared)) return declared != found;
  const tn_symbols *symbols = &r->survey.inference.symbols;
  const char *name = tn_dim_given_name(symbols, declared);
  return name && tn_map_get_name(&r->input_sizes, name) &&
         strcmp(name, tn_or_empty(tn_dim_given_name(symbols, found))) != 0;
}

static bool is_stale(const refresher *r, const tn_operand *declared, const tn_operand *facts) {
  if (declared->type != facts->type) return true;
  if (tn_dtype_is_container(facts->type))
    return declared->inner && facts->inner && facts->inner->type &&
           is_stale(r, declared->inner, facts->inner);
  if (facts->rank < 0) return false;
  bool differs = declared->rank != facts->rank;
  for (int i = 0; !differs && i < facts->rank; i++)
    differs = is_stale_size(r, declared->dims[i], facts->dims[i]);
  return differs;
}

static tn_status refresh_port(refresher *r, tn_port *port, bool needs_rank) {
  const tn_operand *facts = tn_survey_facts(&r->survey, port->value);
  tn_operand declared;
  TN_TRY(tn_declared_facts(&r->survey.inference.symbols, port->type, &declared));
  if (!facts->type || ((needs_rank || facts->rank >= 0) && !is_stale(r, &declared, facts)))
    return NULL;
  return tn_declare_type(&r->survey.inference, facts, &port->value->graph->model->arena,
                         &port->type);
}

static tn_status refresh_graph(tn_graph *graph, void *state) {
  tn_graph_drop_lost_annotations(graph);
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (graph->inputs.items[i]->value->weight)
      TN_TRY(refresh_port(state, graph->inputs.items[i], true));
  for (size_t i = 0; i < graph->annotations.count; i++)
    TN_TRY(refresh_port(state, graph->annotations.items[i], false));
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(refresh_port(state, graph->outputs.items[i], !graph->owner));
  tn_model *model = graph->model;
  for (size_t i = 0; model->ir_version < TN_PLAIN_WEIGHTS_IR && i < graph->weights.count; i++)
    if (!tn_graph_value_at(graph, TN_ROLE_WEIGHT, i)->is_input)
      tn_raise_ir_version(model, TN_PLAIN_WEIGHTS_IR);
  return NULL;
}

static tn_status refresh_model(refresher *r, tn_model *model) {
  TN_TRY(tn_survey_start(&r->survey, model, true));
  for (size_t i = 0; i < model->graph->inputs.count; i++)
    TN_TRY(tn_visit_type_dims(model->graph->inputs.items[i]->type, note_input_size, r));
  return tn_graph_visit_all(model->graph, refresh_graph, r);
}

tn_status tn_edit_finish(tn_model *model) {
  tn_model_forget_survey(model);
  if (!model->has_open_edits) return NULL;
  TN_TRY(tn_graph_visit_all(model->graph, sort, NULL));
  TN_TRY(tn_check_definitions(model->graph));
  refresher r = {0};
  tn_status status = refresh_model(&r, model);
  tn_survey_free(&r.survey);
  model->has_open_edits = status != NULL;
  return status;
}
