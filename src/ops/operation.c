#include "ops/operation.h"

#include "ops/facts.h"
#include "ops/registry.h"
#include "ops/signature.h"

static tn_status blame(const tn_node *node, tn_status status) {
  if (!status || tn_status_code(status) == TN_CANCELLED) return status;
  return tn_explain(tn_reclassify(status, TN_BAD_ARGUMENT, TN_BAD_MODEL), "%s",
                    tn_node_text(node).chars);
}

const tn_operator *tn_node_operator(const tn_node *node) {
  if (node->descriptor) return node->descriptor;
  return tn_registry_find(node->graph->model->arena.context->registry,
                          tn_canonical_domain(node->domain), tn_or_empty(node->op_type),
                          node->opset);
}

static tn_status find_schema(tn_arena *arena, const tn_operator *op, int opset,
                             const tn_schema **schema) {
  *schema = op->signature ? NULL : tn_find_schema(op->domain, op->name, opset);
  if (*schema) return NULL;
  tn_schema *own;
  TN_TRY(TN_NEW(arena, own, 1));
  *own = (tn_schema){op->domain, op->name, op->first_opset};
  *schema = own;
  return tn_parse_signature(
      arena, op->signature ? op->signature : "(input*: any) -> (output*: any) <...>", own);
}

static tn_status resolve(tn_arena *arena, const tn_node *node, tn_operation *operation) {
  const tn_operator *op = tn_node_operator(node);
  if (!op) return tn_fail(TN_UNSUPPORTED, "the operator is unknown at opset %d", node->opset);
  const tn_schema *schema;
  TN_TRY(find_schema(arena, op, node->opset, &schema));
  TN_TRY(tn_schema_check_node(schema, node));
  void *params = NULL;
  if (op->decode) {
    TN_TRY(tn_arena_allocate(arena, 1, op->params_size, &params));
    TN_TRY(op->decode(&(tn_decoder){op, node, schema, arena}, params));
  }
  *operation = (tn_operation){node, op, schema, params};
  return NULL;
}

tn_status tn_operation_resolve(tn_arena *arena, const tn_node *node, tn_operation *operation) {
  return blame(node, resolve(arena, node, operation));
}

// A bit for the element type, or every bit where that is not known.
static uint32_t element_bits(const tn_operand *operand) {
  return operand && operand->type && operand->type < TN_DTYPE_COUNT ? 1U << operand->type : ~0U;
}

bool tn_type_set_allows(const tn_type_set *types, const tn_operand *value) {
  const tn_operand *inner = value->inner;
  if (types->maps &&
      (value->type == TN_MAP || (value->type == TN_SEQUENCE && (!inner || inner->type == TN_MAP))))
    return true;
  switch (value->type) {
    case TN_MAP: return false;
    case TN_SEQUENCE: return types->sequences & element_bits(inner);
    case TN_OPTIONAL:
      if (inner && inner->type == TN_SEQUENCE)
        return types->optional_sequences & element_bits(inner->inner);
      return (types->optional_tensors | (inner ? 0 : types->optional_sequences)) &
             element_bits(inner);
    default: return types->tensors & element_bits(value);
  }
}

static tn_status wrong_type(const char *side, const tn_parameter *parameter,
                            const tn_operand *value) {
  const tn_type_set *types = parameter->types;
  tn_text allowed = {0};
  for (int other = 1; other < TN_DTYPE_COUNT; other++)
    if (types->tensors >> other & 1)
      tn_text_add(&allowed, "%s%s", allowed.length ? ", " : "", tn_dtype_name((tn_dtype)other));
  if (!allowed.length)
    tn_text_add(&allowed, types->sequences ? "a sequence" : types->maps ? "a map" : "an optional");
  if (value->type == TN_SEQUENCE && types->sequences)
    tn_text_add(&allowed, " of another element type");
  return tn_fail(TN_BAD_MODEL, "its %s '%s' is %s; expected %s", side, parameter->name,
                 tn_type_text(value).chars, allowed.chars);
}

static tn_status infer_types(const tn_schema *schema, const tn_call *call) {
  const tn_operand *variables[TN_MAX_TYPE_VARIABLES] = {0};
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    if (!input || !input->type) continue;
    const tn_parameter *parameter = tn_schema_parameter(schema->inputs, schema->input_count, i);
    if (!tn_type_set_allows(parameter->types, input)) return wrong_type("input", parameter, input);
    if (!parameter->variable) continue;
    const tn_operand **shared = &variables[parameter->variable];
    if (*shared && (*shared)->type != input->type)
      return tn_fail(TN_BAD_MODEL, "its input '%s' is %s; expected %s, like an earlier input",
                     parameter->name, tn_type_text(input).chars, tn_type_text(*shared).chars);
    *shared = input;
  }
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_parameter *parameter = tn_schema_parameter(schema->outputs, schema->output_count, i);
    const tn_operand *like = variables[parameter->variable];
    const tn_type_set *types = parameter->types;
    tn_operand *output = call->outputs[i];
    *output = (tn_operand){.rank = -1};
    if (like)
      *output = (tn_operand){like->type, -1, .inner = like->inner, .key_type = like->key_type};
    else if (__builtin_popcount(types->tensors) == 1 && !types->sequences)
      output->type = (tn_dtype)__builtin_ctz(types->tensors);
  }
  return NULL;
}

static bool inputs_are_ranked(const tn_call *call) {
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i] && (call->inputs[i]->rank < 0 || !call->inputs[i]->type)) return false;
  return true;
}

static tn_status infer(const tn_operation *operation, const tn_call *call) {
  TN_TRY(infer_types(operation->schema, call));
  if (!(call->op->flags & TN_OPERATOR_ANY_RANK) && !inputs_are_ranked(call)) return NULL;
  tn_status status = call->op->infer(call);
  // After an overflow the rule worked with stand-ins, so its own complaint would mislead.
  if (call->symbols->error) {
    tn_status_free(status);
    return tn_symbols_take_error(call->symbols);
  }
  for (size_t i = 0; !status && i < call->output_count; i++)
    status = tn_check_operand_size(call->outputs[i]);
  return status;
}

tn_call tn_operation_call(const tn_operation *operation, const tn_operand *const *inputs,
                          tn_operand *const *outputs) {
  const tn_node *node = operation->node;
  // Outputs left without a name at the end are as good as absent, if the schema can do without
  // them.
  size_t output_count = node->outputs.count;
  const tn_schema *schema = operation->schema;
  for (; output_count && !node->outputs.items[output_count - 1]; output_count--) {
    const tn_parameter *last =
        tn_schema_parameter(schema->outputs, schema->output_count, output_count - 1);
    if (output_count == 1 || (last && last->multiplicity != TN_ONE_OR_NONE)) break;
  }
  return (tn_call){operation->op,      operation->params, inputs,
                   node->inputs.count, outputs,           output_count};
}

bool tn_call_has_data(const tn_call *call) {
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    if (!input || input->data) continue;
    if (!(call->op->flags & TN_OPERATOR_READS_SHAPE_ONLY) || !tn_operand_is_concrete(input))
      return false;
  }
  return true;
}

tn_status tn_operation_infer(const tn_operation *operation, const tn_call *call) {
  return blame(operation->node, infer(operation, call));
}

tn_status tn_operation_infer_types(const tn_operation *operation, const tn_call *call) {
  return blame(operation->node, infer_types(operation->schema, call));
}

tn_status tn_operation_check_output(const tn_operation *operation, size_t index,
                                    const tn_operand *output) {
  const tn_schema *schema = operation->schema;
  const tn_parameter *parameter = tn_schema_parameter(schema->outputs, schema->output_count, index);
  if (!output->type || tn_type_set_allows(parameter->types, output)) return NULL;
  return blame(operation->node, wrong_type("output", parameter, output));
}

tn_status tn_operation_run(const tn_operation *operation, const tn_call *call) {
  bool has_work = call->op->flags & TN_OPERATOR_DYNAMIC;
  for (size_t i = 0; !has_work && i < call->output_count; i++)
    has_work = tn_operand_count(call->outputs[i]) > 0;
  return has_work ? blame(operation->node, call->op->run(call)) : NULL;
}

tn_status tn_operation_evaluate(const tn_operation *operation, tn_call *call, tn_arena *keeper) {
  call->keeper = keeper;
  for (size_t i = 0; !(call->op->flags & TN_OPERATOR_DYNAMIC) && i < call->output_count; i++) {
    if (!tn_operand_is_concrete(call->outputs[i]))
      return blame(operation->node,
                   TN_INVALID("its inputs do not determine its outputs' types and shapes"));
    TN_TRY(blame(operation->node, tn_allocate_output(call, i)));
  }
  TN_TRY(tn_operation_run(operation, call));
  for (size_t i = 0; i < call->output_count; i++) {
    if (!call->outputs[i]->tensor)
      return blame(operation->node, TN_INVALID("it gave no output %zu", i));
    TN_TRY(tn_tensor_seal(keeper->context, call->outputs[i]->tensor));
  }
  return NULL;
}

tn_status tn_operation_apply(const tn_operation *operation, const tn_call *surroundings,
                             tn_tensor *const *inputs, tn_tensor **outputs) {
  const tn_node *node = operation->node;
  size_t input_count = node->inputs.count;
  size_t count = input_count + node->outputs.count;
  tn_operand *operands;
  tn_operand **pointers;
  TN_TRY(TN_NEW(surroundings->scratch, operands, count));
  TN_TRY(TN_NEW(surroundings->scratch, pointers, count));
  for (size_t i = 0; i < count; i++) {
    if (i < input_count && inputs[i]) operands[i] = tn_operand_of(inputs[i]);
    if (i >= input_count || inputs[i]) pointers[i] = &operands[i];
  }
  tn_symbols symbols = {surroundings->scratch};
  tn_call call =
      tn_operation_call(operation, (const tn_operand **)pointers, pointers + input_count);
  call.symbols = &symbols;
  call.scratch = surroundings->scratch;
  call.team = surroundings->team;
  call.host = surroundings->host;
  tn_status status = tn_operation_infer(operation, &call);
  if (!status) status = tn_operation_evaluate(operation, &call, call.scratch);
  tn_status_free(tn_symbols_take_error(&symbols));
  for (size_t i = 0; !status && i < node->outputs.count; i++)
    outputs[i] = pointers[input_count + i]->tensor;
  return status;
}
