#include "passes/survey.h"

#include "graph/edit.h"
#include "onnx/copy.h"
#include "passes/passes.h"

static void pair_value(tn_survey *survey, const tn_value *value, tn_value *copy) {
  if (value) survey->values[value->id] = copy;
}

static void pair_weight(tn_survey *survey, const tn_graph *graph, const tn_graph *copy,
                        const tn_weight *weight) {
  const char *name = tn_or_empty(weight ? weight->name : NULL);
  pair_value(survey, tn_graph_find(graph, name), tn_graph_find(copy, name));
}

static void pair_graph(tn_survey *survey, const tn_graph *graph, const tn_graph *copy);

static void pair_node(tn_survey *survey, const tn_node *node, tn_node *copy) {
  survey->nodes[node->id] = copy;
  for (size_t i = 0; i < node->outputs.count; i++)
    pair_value(survey, node->outputs.items[i], copy->outputs.items[i]);
  for (size_t i = 0; i < node->attributes.count; i++) {
    const tn_attribute *own = node->attributes.items[i];
    const tn_attribute *copied = copy->attributes.items[i];
    if (own->graph) pair_graph(survey, own->graph, copied->graph);
    for (size_t j = 0; j < own->graphs.count; j++)
      pair_graph(survey, own->graphs.items[j], copied->graphs.items[j]);
  }
}

static void pair_graph(tn_survey *survey, const tn_graph *graph, const tn_graph *copy) {
  for (size_t i = 0; i < graph->inputs.count; i++)
    pair_value(survey, graph->inputs.items[i]->value, copy->inputs.items[i]->value);
  for (size_t i = 0; i < graph->weights.count; i++)
    pair_weight(survey, graph, copy, graph->weights.items[i]);
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    pair_weight(survey, graph, copy, graph->sparse_weights.items[i]->values);
  for (size_t i = 0, copied = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->removed)
      pair_node(survey, graph->nodes.items[i], copy->nodes.items[copied++]);
}

static tn_status prepare(tn_graph *graph, void *unused) {
  (void)unused;
  TN_TRY(tn_lift_large_constants(graph));
  return tn_excuse(tn_graph_tidy(graph));
}

// Inference describes only the constants that a node reads.
static tn_status describe_constants(tn_survey *survey) {
  for (size_t id = 0; id < survey->value_count; id++) {
    tn_operand *facts;
    if (tn_value_is_constant(survey->values[id]))
      TN_TRY(tn_excuse(tn_value_facts(&survey->inference, survey->values[id], &facts)));
  }
  return NULL;
}

tn_status tn_survey_start(tn_survey *survey, tn_model *model, bool takes_as_meant) {
  *survey = (tn_survey){.value_count = model->value_count};
  TN_TRY(tn_copy_model(model, &survey->copy));
  tn_graph *graph = survey->copy->graph;
  tn_inference_start(&survey->inference, survey->copy);
  survey->inference.symbols.takes_as_meant = takes_as_meant;
  TN_TRY(TN_NEW(&survey->inference.arena, survey->values, model->value_count));
  TN_TRY(TN_NEW(&survey->inference.arena, survey->nodes, model->node_count));
  pair_graph(survey, model->graph, graph);
  TN_TRY(tn_excuse(tn_inline_functions(graph)));
  TN_TRY(tn_graph_visit_all(graph, prepare, NULL));
  TN_TRY(tn_infer_leniently(&survey->inference, graph));
  return describe_constants(survey);
}

void tn_survey_free(tn_survey *survey) {
  if (survey->copy) tn_inference_free(&survey->inference);
  tn_model_free(survey->copy);
}

const tn_operand *tn_survey_facts(const tn_survey *survey, const tn_value *value) {
  static const tn_operand unknown = {.rank = -1};
  const tn_value *copy =
      value && value->id < survey->value_count ? survey->values[value->id] : NULL;
  const tn_operand *facts = tn_known_facts(&survey->inference, copy);
  return facts ? facts : &unknown;
}
