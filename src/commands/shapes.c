#include "tenon/shapes.h"

#include "analysis/declarations.h"
#include "analysis/runnable.h"
#include "passes/passes.h"
#include "tenon/edit.h"

typedef struct reporter {
  tn_inference inference;  // First, so that the visitor finds the rest.
  tn_status (*on_value)(void *state, const tn_port_info *value);
  void *state;
} reporter;

static tn_status report_value(reporter *self, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(&self->inference, value);
  if (!facts) return NULL;
  const tn_port_info *info;
  tn_arena_reset(&self->inference.scratch);
  TN_TRY(tn_describe_facts(&self->inference, &self->inference.scratch, value->name, facts, &info));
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
  TN_TRY(tn_edit_finish(model));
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
