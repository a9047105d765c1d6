#include "analysis/inference.h"

#include "graph/constant.h"
#include "graph/weight.h"
#include "ops/facts.h"

static tn_status infer_subgraph(tn_host *host, const tn_graph *graph, const tn_operand *inputs,
                                tn_operand *outputs);

static const tn_operand *host_facts(tn_host *host, const tn_value *value) {
  return tn_known_facts((const tn_inference *)host, value);
}

void tn_inference_start(tn_inference *inference, tn_model *model) {
  const tn_context *context = model->arena.context;
  *inference =
      (tn_inference){{infer_subgraph, NULL, host_facts}, model, {context}, {context}, {context},
                     {.arena = &inference->arena}};
}

void tn_inference_drop_elements(tn_inference *inference) {
  for (size_t i = 0; i < inference->facts.count; i++) {
    tn_operand *facts = inference->facts.items[i];
    if (facts) facts->data = facts->tensor = NULL;
  }
  tn_arena_free(&inference->elements);
}

void tn_inference_free(tn_inference *inference) {
  tn_arena_free(&inference->elements);
  tn_status_free(tn_symbols_take_error(&inference->symbols));
  tn_arena_free(&inference->arena);
  tn_arena_free(&inference->scratch);
}

const tn_operand *tn_known_facts(const tn_inference *inference, const tn_value *value) {
  return value && value->id < inference->facts.count ? inference->facts.items[value->id] : NULL;
}

const tn_operation *tn_known_operation(const tn_inference *inference, const tn_node *node) {
  return node && node->id < inference->operations.count ? inference->operations.items[node->id]
                                                        : NULL;
}

static tn_status load_constant(tn_inference *inference, const tn_value *value, tn_operand *facts) {
  tn_tensor *tensor;
  if (value->weight) {
    TN_TRY(tn_weight_load(inference->model, value->weight, &tensor));
  } else {
    TN_TRY(tn_sparse_weight_expand(inference->model, value->sparse_weight, &tensor));
    TN_TRY(tn_arena_adopt_tensor(&inference->elements, tensor));
  }
  *facts = tn_operand_of(tensor);
  return NULL;
}

tn_operand tn_weight_facts(const tn_weight *weight) {
  tn_operand facts = {.type = (tn_dtype)weight->type, .rank = (int)weight->dims.count};
  for (int i = 0; i < facts.rank; i++) facts.dims[i] = weight->dims.items[i];
  return facts;
}

static tn_status describe_sparingly(tn_inference *inference, const tn_value *value,
                                    tn_operand *facts) {
  tn_constant constant = value->weight ? tn_constant_of_weight(value->weight)
                                       : tn_constant_of_sparse_weight(value->sparse_weight);
  tn_weight outline = {value->name, constant.type,
                       .dims = {(int64_t *)tn_constant_dims(&constant), constant.rank}};
  size_t count;
  TN_TRY(tn_weight_check(&outline, &count));
  *facts = tn_weight_facts(&outline);
  if (count > TN_MAX_SYMBOLIC_ELEMENTS) return NULL;
  return tn_excuse(load_constant(inference, value, facts));
}

static tn_status describe_constant(tn_inference *inference, const tn_value *value,
                                   tn_operand *facts) {
  if (inference->spares_weights) return describe_sparingly(inference, value, facts);
  const tn_weight *weight = value->weight;
  size_t count = 0;
  if (weight) TN_TRY(tn_weight_check(weight, &count));
  if (count <= TN_MAX_SYMBOLIC_ELEMENTS) return load_constant(inference, value, facts);
  *facts = tn_weight_facts(weight);
  return NULL;
}

tn_status tn_value_facts(tn_inference *inference, const tn_value *value, tn_operand **facts) {
  while (inference->facts.count <= value->id) TN_APPEND(&inference->arena, inference->facts, NULL);
  *facts = inference->facts.items[value->id];
  if (*facts) return NULL;
  TN_TRY(TN_NEW(&inference->arena, *facts, 1));
  (*facts)->rank = -1;
  if (tn_value_is_constant(value)) TN_TRY(describe_constant(inference, value, *facts));
  inference->facts.items[value->id] = *facts;
  return NULL;
}

// Exporters give these names to sizes that have nothing to do with each other.
static bool is_placeholder(const char *name) {
  return !name || !strcmp(name, "None") || !strcmp(name, "?") || *name == '-';
}

static tn_status share_named_sizes(tn_inference *inference, tn_map *by_name, tn_operand *facts) {
  for (int i = 0; i < facts->rank; i++) {
    const char *name = tn_dim_given_name(&inference->symbols, facts->dims[i]);
    if (is_placeholder(name)) continue;
    const tn_dim *first = tn_map_get_name(by_name, name);
    if (first)
      facts->dims[i] = *first;
    else
      TN_TRY(tn_map_put_name(&inference->arena, by_name, name, &facts->dims[i]));
  }
  return NULL;
}

tn_status tn_infer_inputs(tn_inference *inference, const tn_graph *graph) {
  tn_map by_name = {0};
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const tn_port *port = graph->inputs.items[i];
    if (!port->value || tn_value_is_constant(port->value)) continue;
    tn_operand *facts;
    TN_TRY(tn_value_facts(inference, port->value, &facts));
    TN_TRY(tn_explain(tn_declared_facts(&inference->symbols, port->type, facts), "input '%s'",
                      port->value->name));
    if (inference->symbols.takes_as_meant) TN_TRY(share_named_sizes(inference, &by_name, facts));
  }
  return NULL;
}

static tn_status resolve(tn_inference *inference, const tn_node *node, tn_operation **operation) {
  while (inference->operations.count <= node->id)
    TN_APPEND(&inference->arena, inference->operations, NULL);
  *operation = inference->operations.items[node->id];
  if (*operation) return NULL;
  TN_TRY(TN_NEW(&inference->arena, *operation, 1));
  TN_TRY(tn_operation_resolve(&inference->arena, node, *operation));
  inference->operations.items[node->id] = *operation;
  return NULL;
}

tn_status tn_inference_call(tn_inference *inference, const tn_node *node, bool load,
                            tn_call *call) {
  tn_operation *operation;
  TN_TRY(resolve(inference, node, &operation));
  tn_arena_reset(&inference->scratch);
  tn_operand **inputs;
  tn_operand **outputs;
  TN_TRY(TN_NEW(&inference->scratch, inputs, node->inputs.count));
  TN_TRY(TN_NEW(&inference->scratch, outputs, node->outputs.count));
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *value = node->inputs.items[i];
    if (!value) continue;
    TN_TRY(tn_value_facts(inference, value, &inputs[i]));
    bool wanted = load || tn_mask_has(operation->op->shape_inputs, i);
    if (wanted && tn_value_is_constant(value) && !inputs[i]->data)
      TN_TRY(load_constant(inference, value, inputs[i]));
  }
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *value = node->outputs.items[i];
    TN_TRY(value ? tn_value_facts(inference, value, &outputs[i])
                 : TN_NEW(&inference->scratch, outputs[i], 1));
  }
  *call = tn_operation_call(operation, (const tn_operand **)inputs, outputs);
  call->symbols = &inference->symbols;
  call->scratch = &inference->scratch;
  call->host = &inference->host;
  return NULL;
}

static bool outputs_are_small(const tn_call *call) {
  for (size_t i = 0; i < call->output_count; i++)
    if (!tn_operand_is_concrete(call->outputs[i]) ||
        tn_operand_count(call->outputs[i]) > TN_MAX_SYMBOLIC_ELEMENTS)
      return false;
  return true;
}

static bool can_move_symbols(const tn_call *call) {
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    if (input && !input->data && !(input->symbols && tn_mask_has(call->op->moved_inputs, i)))
      return false;
  }
  return call->op->moved_inputs;
}

// A dim is an int64_t, so an operator that only moves elements can be run on symbols.
static tn_status move_symbols(tn_inference *inference, const tn_operation *operation,
                              const tn_call *call) {
  const tn_operand **inputs;
  tn_operand **outputs;
  TN_TRY(TN_NEW(call->scratch, inputs, call->input_count));
  TN_TRY(TN_NEW(call->scratch, outputs, call->output_count));
  for (size_t i = 0; i < call->input_count; i++) {
    inputs[i] = call->inputs[i];
    if (!inputs[i] || !tn_mask_has(call->op->moved_inputs, i)) continue;
    tn_ints elements;
    tn_operand *stand_in;
    TN_TRY(tn_operand_ints(call, inputs[i], &elements));
    TN_TRY(tn_arena_copy(call->scratch, inputs[i], sizeof *stand_in, &stand_in));
    stand_in->type = TN_INT64;
    stand_in->data = (void *)elements.items;
    inputs[i] = stand_in;
  }
  for (size_t i = 0; i < call->output_count; i++) {
    tn_dim *elements;
    TN_TRY(TN_NEW(&inference->arena, elements, tn_operand_count(call->outputs[i])));
    TN_TRY(tn_arena_copy(call->scratch, call->outputs[i], sizeof *outputs[i], &outputs[i]));
    outputs[i]->type = TN_INT64;
    call->outputs[i]->symbols = outputs[i]->data = elements;
  }
  tn_call moving = *call;
  moving.inputs = inputs;
  moving.outputs = outputs;
  return tn_operation_run(operation, &moving);
}

// Symbols that turn out to be all constants are ordinary data.
static tn_status settle_symbols(tn_inference *inference, tn_call *call, size_t index) {
  tn_operand *output = call->outputs[index];
  if (!output->symbols) return NULL;
  for (size_t i = 0; i < tn_operand_count(output); i++)
    if (!tn_dim_is_constant(output->symbols[i])) return NULL;
  call->keeper = &inference->elements;
  TN_TRY(tn_allocate_output(call, index));
  tn_narrow_output(output, TN_INT64, output->symbols);
  output->symbols = NULL;
  return NULL;
}

bool tn_node_is_foldable(const tn_inference *inference, const tn_node *node) {
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_operand *facts = tn_known_facts(inference, node->outputs.items[i]);
    if (facts && (!facts->type || tn_dtype_is_container(facts->type))) return false;
  }
  return !(tn_known_operation(inference, node)->op->flags & TN_OPERATOR_RANDOM) &&
         !tn_node_has_graphs(node);
}

tn_status tn_infer_node(tn_inference *inference, const tn_node *node) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, false, &call));
  const tn_operation *operation = tn_known_operation(inference, node);
  TN_TRY(tn_operation_infer(operation, &call));
  if (!tn_node_is_foldable(inference, node) || !outputs_are_small(&call)) return NULL;
  if (tn_call_has_data(&call)) {
    for (size_t i = 0; i < call.output_count; i++) call.outputs[i]->symbols = NULL;
    return tn_operation_evaluate(operation, &call, &inference->elements);
  }
  if (can_move_symbols(&call)) TN_TRY(move_symbols(inference, operation, &call));
  for (size_t i = 0; i < call.output_count; i++) TN_TRY(settle_symbols(inference, &call, i));
  return NULL;
}

tn_status tn_infer_nodes(tn_inference *inference, const tn_graph *graph) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_status outcome = tn_infer_node(inference, node);
    TN_TRY(inference->after_node ? inference->after_node(inference, node, outcome) : outcome);
  }
  return NULL;
}

tn_status tn_infer_graph(tn_inference *inference, const tn_graph *graph) {
  TN_TRY(tn_infer_inputs(inference, graph));
  return tn_infer_nodes(inference, graph);
}

static tn_status infer_body(tn_inference *inference, const tn_graph *graph,
                            const tn_operand *inputs, tn_operand *outputs) {
  tn_operand *facts;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    if (!graph->inputs.items[i]->value || tn_value_is_constant(graph->inputs.items[i]->value))
      continue;
    TN_TRY(tn_value_facts(inference, graph->inputs.items[i]->value, &facts));
    *facts = tn_without_elements(&inputs[i]);
  }
  TN_TRY(tn_infer_nodes(inference, graph));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    if (!graph->outputs.items[i]->value) return tn_fail(TN_BAD_MODEL, "output %zu has no name", i);
    TN_TRY(tn_value_facts(inference, graph->outputs.items[i]->value, &facts));
    outputs[i] = *facts;
  }
  return NULL;
}

static tn_status record_outcome(tn_inference *inference, const tn_graph *graph, tn_status status) {
  if (!status && !tn_graph_failure(inference, graph)) return NULL;
  const char *message = NULL;
  const tn_graph **key;
  if (status) TN_TRY(tn_arena_format(&inference->arena, &message, "%s", tn_status_message(status)));
  TN_TRY(tn_arena_copy(&inference->arena, &graph, sizeof(void *), &key));
  return tn_map_put(&inference->arena, &inference->failures, key, sizeof(void *), (void *)message);
}

tn_status tn_settle_subgraph(tn_inference *inference, const tn_graph *graph, tn_status status) {
  // No input is known yet, so what a run would blame on one, such as an index, is the model's.
  status = tn_reclassify(status, TN_BAD_INPUT, TN_BAD_MODEL);
  tn_status recorded = record_outcome(inference, graph, status);
  if (recorded) tn_status_free(status);
  return recorded ? recorded : status;
}

static tn_status infer_subgraph(tn_host *host, const tn_graph *graph, const tn_operand *inputs,
                                tn_operand *outputs) {
  tn_inference *inference = (tn_inference *)host;
  // The owner's call is still using the scratch arena.
  tn_arena owners = inference->scratch;
  inference->scratch = (tn_arena){owners.context};
  tn_status status = infer_body(inference, graph, inputs, outputs);
  tn_arena_free(&inference->scratch);
  inference->scratch = owners;
  return tn_settle_subgraph(inference, graph, status);
}

const char *tn_graph_failure(const tn_inference *inference, const tn_graph *graph) {
  return tn_map_get(&inference->failures, &graph, sizeof(void *));
}

typedef struct sound_visitor {
  tn_inference *inference;
  tn_status (*visit)(tn_graph *, tn_inference *);
} sound_visitor;

static tn_status visit_if_sound(tn_graph *graph, void *argument) {
  const sound_visitor *visitor = argument;
  if (tn_graph_failure(visitor->inference, graph)) return NULL;
  TN_TRY(visitor->visit(graph, visitor->inference));
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(tn_node_visit_graphs(graph->nodes.items[i], visit_if_sound, argument));
  return NULL;
}

tn_status tn_visit_sound_graphs(tn_inference *inference, tn_graph *graph,
                                tn_status (*visit)(tn_graph *, tn_inference *)) {
  return visit_if_sound(graph, &(sound_visitor){inference, visit});
}
