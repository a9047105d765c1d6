#include "analysis/evaluate.h"

#include "base/clock.h"
#include "graph/weight.h"
#include "ops/facts.h"

tn_status tn_check_stop(const tn_run_options *options) {
  if (!options->should_stop || !options->should_stop(options->state)) return NULL;
  return tn_fail(TN_CANCELLED, "the run was cancelled");
}

tn_status tn_check_against_facts(const tn_inference *inference, const tn_value *value,
                                 const tn_tensor *tensor) {
  const tn_operand *facts = tn_known_facts(inference, value);
  if (tn_tensor_fits(tensor, facts)) return NULL;
  return tn_fail(TN_BAD_INPUT, "'%s' came out as %s %s, but its shape rule gave %s %s", value->name,
                 tn_dtype_name(tensor->type), tn_dims_text(tensor->rank, tensor->dims).chars,
                 tn_type_text(facts).chars,
                 tn_shape_text(&inference->symbols, facts->rank, facts->dims).chars);
}

static tn_status list_shapes(tn_arena *arena, tn_tensor *const *tensors, size_t count,
                             const tn_shape_info **shapes, size_t *listed) {
  TN_LIST(tn_shape_info) list = {0};
  for (size_t i = 0; i < count; i++)
    if (tensors[i])
      TN_APPEND(arena, list, (tn_shape_info){tensors[i]->type, tensors[i]->rank, tensors[i]->dims});
  *shapes = list.items;
  *listed = list.count;
  return NULL;
}

tn_status tn_apply_as_step(const tn_operation *operation, const tn_call *surroundings,
                           const tn_run_options *options, tn_tensor *const *inputs,
                           tn_tensor **outputs) {
  const tn_node *node = operation->node;
  TN_TRY(tn_check_stop(options));
  uint64_t start = options->on_step ? tn_now_ns() : 0;
  TN_TRY(tn_operation_apply(operation, surroundings, inputs, outputs));
  // The steps inside a subgraph have reported its time already.
  if (!options->on_step || tn_node_has_graphs(node)) return NULL;
  tn_step_report report = {"reference", node->origins.items, node->origins.count, .start_ns = start,
                           .duration_ns = tn_now_ns() - start};
  TN_TRY(list_shapes(surroundings->scratch, inputs, node->inputs.count, &report.inputs,
                     &report.input_count));
  TN_TRY(list_shapes(surroundings->scratch, outputs, node->outputs.count, &report.outputs,
                     &report.output_count));
  options->on_step(options->state, &report);
  return NULL;
}

static tn_status load_constant(tn_inference *inference, const tn_value *value) {
  if (!value || !value->weight) return NULL;
  tn_operand *facts;
  tn_tensor *tensor;
  TN_TRY(tn_value_facts(inference, value, &facts));
  TN_TRY(tn_weight_detach(inference->model, value->weight, &tensor));
  *facts = tn_operand_of(tensor);
  return tn_arena_adopt_tensor(&inference->elements, tn_tensor_retain(tensor));
}

static tn_status load_constants(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->inputs.count; j++)
      TN_TRY(load_constant(inference, graph->nodes.items[i]->inputs.items[j]));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    tn_operand *facts;
    TN_TRY(tn_value_facts(inference, graph->outputs.items[i]->value, &facts));
    TN_TRY(load_constant(inference, graph->outputs.items[i]->value));
  }
  return NULL;
}

tn_status tn_prepare_evaluation(tn_inference *inference, tn_graph *graph) {
  TN_TRY(tn_infer_graph(inference, graph));
  return tn_visit_sound_graphs(inference, graph, load_constants);
}

typedef struct evaluator {
  tn_host host;  // First, so that its callbacks find the rest.
  const tn_inference *inference;
  const tn_run_options *options;
  tn_tensor **values;  // By id.
  size_t *reads_left;  // By id: when it reaches 0, the tensor is released.
} evaluator;

static void define(evaluator *e, const tn_value *value, tn_tensor *tensor) {
  tn_tensor_release(e->values[value->id]);
  e->values[value->id] = tn_tensor_retain(tensor);
  // Uses by outputs and subgraphs are never counted off, so those values stay.
  e->reads_left[value->id] = 0;
  for (const tn_use *use = value->uses; use; use = use->next) e->reads_left[value->id]++;
}

static tn_tensor *look_up(const evaluator *e, const tn_value *value) {
  if (!value) return NULL;
  return tn_value_is_constant(value) ? tn_known_facts(e->inference, value)->tensor
                                     : e->values[value->id];
}

static tn_status evaluate_node(evaluator *e, const tn_node *node, tn_arena *scratch) {
  tn_tensor **inputs;
  tn_tensor **outputs;
  TN_TRY(TN_NEW(scratch, inputs, node->inputs.count));
  TN_TRY(TN_NEW(scratch, outputs, node->outputs.count));
  for (size_t i = 0; i < node->inputs.count; i++) inputs[i] = look_up(e, node->inputs.items[i]);
  TN_TRY(tn_apply_as_step(tn_known_operation(e->inference, node),
                          &(tn_call){.scratch = scratch, .host = &e->host}, e->options, inputs,
                          outputs));
  for (size_t i = 0; i < node->outputs.count; i++) {
    if (!node->outputs.items[i]) continue;
    TN_TRY(tn_check_against_facts(e->inference, node->outputs.items[i], outputs[i]));
    define(e, node->outputs.items[i], outputs[i]);
  }
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (!input || input->graph != node->graph || !e->values[input->id] ||
        --e->reads_left[input->id])
      continue;
    tn_tensor_release(e->values[input->id]);
    e->values[input->id] = NULL;
  }
  return NULL;
}

static tn_status evaluate(tn_host *host, const tn_graph *graph, tn_tensor *const *inputs,
                          tn_tensor **outputs) {
  evaluator *e = (evaluator *)host;
  const char *failure = tn_graph_failure(e->inference, graph);
  if (failure) return tn_fail(TN_BAD_MODEL, "%s", failure);
  TN_TRY(tn_check_stop(e->options));
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (!tn_value_is_constant(graph->inputs.items[i]->value))
      define(e, graph->inputs.items[i]->value, *inputs++);
  tn_arena scratch = {e->inference->arena.context};
  tn_status status = NULL;
  for (size_t i = 0; !status && i < graph->nodes.count; i++, tn_arena_reset(&scratch))
    status = evaluate_node(e, graph->nodes.items[i], &scratch);
  tn_arena_free(&scratch);
  for (size_t i = 0; !status && i < graph->outputs.count; i++)
    outputs[i] = tn_tensor_retain(look_up(e, graph->outputs.items[i]->value));
  return status;
}

static const tn_operand *known_facts(tn_host *host, const tn_value *value) {
  return tn_known_facts(((const evaluator *)host)->inference, value);
}

tn_status tn_evaluate_graph(const tn_inference *inference, const tn_graph *graph,
                            const tn_run_options *options, tn_tensor *const *inputs,
                            tn_tensor **outputs) {
  size_t count = graph->model->value_count;
  tn_arena arena = {inference->arena.context};
  evaluator e = {{NULL, evaluate, known_facts}, inference, options};
  tn_status status = TN_NEW(&arena, e.values, count);
  if (!status) status = TN_NEW(&arena, e.reads_left, count);
  if (!status) status = evaluate(&e.host, graph, inputs, outputs);
  for (size_t i = 0; e.values && i < count; i++) tn_tensor_release(e.values[i]);
  tn_arena_free(&arena);
  return status;
}
