#include "analysis/inference.h"

#include "graph/weight.h"
#include "ops/helpers.h"

void tn_inference_start(tn_inference *inference, tn_model *model) {
  const tn_context *context = model->arena.context;
  *inference = (tn_inference){model, {context}, {context}, {context}, {.arena = &inference->arena}};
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

static tn_status describe_constant(tn_inference *inference, const tn_value *value,
                                   tn_operand *facts) {
  const tn_weight *weight = value->weight;
  size_t count = 0;
  if (weight) TN_TRY(tn_weight_check(weight, &count));
  if (count <= TN_MAX_SYMBOLIC_ELEMENTS) return load_constant(inference, value, facts);
  *facts = (tn_operand){.type = (tn_dtype)weight->type, .rank = (int)weight->dims.count};
  memcpy(facts->dims, weight->dims.items, weight->dims.count * sizeof(int64_t));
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

static tn_status describe_input(tn_inference *inference, const tn_type_detail *declared,
                                tn_operand *facts) {
  if (declared->element > 0 && declared->element < TN_DTYPE_COUNT)
    facts->type = (tn_dtype)declared->element;
  if (!declared->shape) return NULL;
  TN_TRY(tn_check_rank_limit((int64_t)declared->shape->dims.count));
  facts->rank = (int)declared->shape->dims.count;
  for (int i = 0; i < facts->rank; i++) {
    const tn_declared_dim *dim = declared->shape->dims.items[i];
    // Exporters write 0 and -1 for a size that they do not know.
    facts->dims[i] = dim->size.value > 0 ? dim->size.value
                                         : tn_dim_fresh(&inference->symbols,
                                                        dim->name && *dim->name ? dim->name : NULL);
  }
  TN_TRY(tn_symbols_take_error(&inference->symbols));
  return tn_check_operand_size(facts);
}

tn_status tn_infer_inputs(tn_inference *inference, const tn_graph *graph) {
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const tn_port *port = graph->inputs.items[i];
    if (!port->value || tn_value_is_constant(port->value) || !port->type || !port->type->tensor)
      continue;
    tn_operand *facts;
    TN_TRY(tn_value_facts(inference, port->value, &facts));
    TN_TRY(tn_explain(describe_input(inference, port->type->tensor, facts), "input '%s'",
                      port->value->name));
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
    if (wanted && value->weight && !inputs[i]->data)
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

tn_status tn_infer_node(tn_inference *inference, const tn_node *node) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, false, &call));
  const tn_operation *operation = tn_known_operation(inference, node);
  TN_TRY(tn_operation_infer(operation, &call));
  if (!outputs_are_small(&call)) return NULL;
  if (tn_call_has_data(&call)) {
    for (size_t i = 0; i < call.output_count; i++) call.outputs[i]->symbols = NULL;
    return tn_operation_evaluate(operation, &call, &inference->elements);
  }
  if (can_move_symbols(&call)) TN_TRY(move_symbols(inference, operation, &call));
  for (size_t i = 0; i < call.output_count; i++) TN_TRY(settle_symbols(inference, &call, i));
  return NULL;
}

tn_status tn_infer_graph(tn_inference *inference, const tn_graph *graph) {
  TN_TRY(tn_infer_inputs(inference, graph));
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(tn_infer_node(inference, graph->nodes.items[i]));
  return NULL;
}
