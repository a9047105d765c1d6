#include "tenon/shapes.h"

#include "analysis/runnable.h"
#include "passes/passes.h"

typedef struct reporter {
  tn_inference inference;  // First, so that the visitor finds the rest.
  tn_status (*on_value)(void *state, const tn_port_info *value);
  void *state;
} reporter;

static tn_status describe(tn_inference *inference, const char *name, const tn_operand *facts,
                          const tn_port_info **result) {
  tn_arena *arena = &inference->scratch;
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
  return facts->inner ? describe(inference, name, facts->inner, &info->inner) : NULL;
}

static tn_status report_value(reporter *self, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(&self->inference, value);
  if (!facts) return NULL;
  const tn_port_info *info;
  tn_arena_reset(&self->inference.scratch);
  TN_TRY(describe(&self->inference, value->name, facts, &info));
  return self->on_value(self->state, info);
}

static tn_status report_graph(tn_graph *graph, void *state) {
  reporter *self = state;
  if (tn_graph_failure(&self->inference, graph)) return NULL;
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(report_value(self, graph->inputs.items[i]->value));
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->outputs.count; j++)
      TN_TRY(report_value(self, graph->nodes.items[i]->outputs.items[j]));
  return NULL;
}

tn_status tn_infer_shapes(tn_model *model,
                          tn_status (*on_value)(void *state, const tn_port_info *value),
                          void *state) {
  TN_TRY(tn_expand_graph(model->graph));
  TN_TRY(tn_check_operators(model->graph));
  reporter self = {.on_value = on_value, .state = state};
  tn_inference_start(&self.inference, model);
  self.inference.symbols.takes_as_meant = true;
  tn_status status = tn_infer_graph(&self.inference, model->graph);
  if (!status) status = tn_graph_visit_all(model->graph, report_graph, &self);
  tn_inference_free(&self.inference);
  return status;
}
