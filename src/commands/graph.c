// Reading a graph through the public interface.
#include "graph/edit.h"
#include "graph/names.h"
#include "graph/weight.h"
#include "passes/survey.h"

tn_graph *tn_model_graph(const tn_model *model) { return model->graph; }

size_t tn_graph_nodes(tn_graph *graph, tn_node *const **nodes) {
  tn_graph_drop_removed(graph);
  *nodes = graph->nodes.items;
  return graph->nodes.count;
}

size_t tn_graph_value_count(const tn_graph *graph, tn_value_role role) {
  if (role == TN_ROLE_WEIGHT) return graph->weights.count + graph->sparse_weights.count;
  return role == TN_ROLE_INPUT ? graph->inputs.count : graph->outputs.count;
}

tn_value *tn_graph_value_at(const tn_graph *graph, tn_value_role role, size_t index) {
  if (index >= tn_graph_value_count(graph, role)) return NULL;
  if (role != TN_ROLE_WEIGHT)
    return (role == TN_ROLE_INPUT ? graph->inputs : graph->outputs).items[index]->value;
  const tn_weight *weight = index < graph->weights.count
                                ? graph->weights.items[index]
                                : graph->sparse_weights.items[index - graph->weights.count]->values;
  return tn_graph_find(graph, tn_or_empty(weight ? weight->name : NULL));
}

tn_status tn_graph_value_named(tn_graph *graph, const char *name, tn_value **value) {
  *value = tn_graph_find(graph, name);
  return *value && ((*value)->uses || tn_value_is_defined(*value))
             ? NULL
             : tn_find_named_value(graph, name, value);
}

tn_node_info tn_node_describe(const tn_node *node) {
  tn_node_label label = {node->name, tn_or_empty(node->op_type)};
  if (!label.name || !*label.name)
    label.name = node->origins.count ? node->origins.items[0].name : "";
  return (tn_node_info){label,
                        tn_canonical_domain(node->domain),
                        node->opset,
                        node->inputs.items,
                        node->outputs.items,
                        node->inputs.count,
                        node->outputs.count,
                        node->attributes.count,
                        node->removed};
}

tn_status tn_node_read_attribute(const tn_node *node, size_t index, tn_attribute_info *attribute) {
  if (index >= node->attributes.count)
    return tn_fail(TN_BAD_ARGUMENT, "%s has no attribute number %zu", tn_node_text(node).chars,
                   index);
  tn_weight *stored = node->attributes.items[index]->tensor;
  *attribute = tn_attribute_describe(node->attributes.items[index]);
  if (attribute->kind != TN_ATTRIBUTE_TENSOR || !stored) return NULL;
  tn_tensor *tensor;
  TN_TRY(tn_weight_load(node->graph->model, stored, &tensor));
  attribute->count = 1;
  attribute->items = &stored->tensor;
  return NULL;
}

tn_value_info tn_value_describe(const tn_value *value) {
  return (tn_value_info){value->name, value->producer, value->is_input, tn_value_is_output(value),
                         tn_value_is_constant(value)};
}

size_t tn_value_readers(const tn_value *value, tn_node **readers, size_t room) {
  size_t count = 0;
  for (const tn_use *use = value->uses; use; use = use->next) count += use->node != NULL;
  // The latest use comes first.
  size_t place = count;
  for (const tn_use *use = value->uses; use; use = use->next)
    if (use->node && --place < room) readers[place] = use->node;
  return count;
}

static void free_survey(void *survey) { tn_survey_free(survey); }

static tn_status survey_model(tn_model *model) {
  if (model->survey) return NULL;
  tn_survey *survey;
  TN_TRY(TN_NEW(&model->survey_arena, survey, 1));
  TN_TRY(tn_arena_adopt(&model->survey_arena, free_survey, survey));
  TN_TRY(tn_survey_start(survey, model, true));
  model->survey = survey;
  return NULL;
}

tn_status tn_value_shape(tn_value *value, const tn_port_info **shape) {
  tn_model *model = value->graph->model;
  size_t count;
  // A weight says what it is, so edits that only look at weights need no inference.
  if (value->weight) {
    TN_TRY(tn_weight_check(value->weight, &count));
    tn_operand facts = tn_weight_facts(value->weight);
    return tn_describe_facts(NULL, &model->survey_arena, value->name, &facts, shape);
  }
  TN_TRY(survey_model(model));
  return tn_describe_facts(&model->survey->inference, &model->survey_arena, value->name,
                           tn_survey_facts(model->survey, value), shape);
}

static tn_status evaluate_constant(tn_inference *inference, const tn_node *node,
                                   tn_tensor **tensor) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, true, &call));
  TN_TRY(tn_operation_infer(tn_known_operation(inference, node), &call));
  TN_TRY(tn_operation_evaluate(tn_known_operation(inference, node), &call, &inference->elements));
  *tensor = tn_tensor_retain(call.outputs[0]->tensor);
  return NULL;
}

tn_status tn_value_read(tn_value *value, tn_tensor **tensor) {
  *tensor = NULL;
  tn_model *model = value->graph->model;
  if (value->sparse_weight) return tn_sparse_weight_expand(model, value->sparse_weight, tensor);
  if (value->weight) {
    tn_tensor *held;
    TN_TRY(tn_weight_load(model, value->weight, &held));
    *tensor = tn_tensor_retain(held);
    return NULL;
  }
  if (!tn_node_is(value->producer, "Constant"))
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is neither a weight nor a constant; run the model for it",
                   value->name);
  tn_inference inference;
  tn_inference_start(&inference, model);
  tn_status status = evaluate_constant(&inference, value->producer, tensor);
  tn_inference_free(&inference);
  return status;
}
