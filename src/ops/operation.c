#include "ops/operation.h"

#include "ops/helpers.h"
#include "ops/registry.h"

static tn_status blame(const tn_node *node, tn_status status) {
  if (!status || tn_status_code(status) == TN_CANCELLED) return status;
  return tn_explain(tn_reclassify(status, TN_BAD_ARGUMENT, TN_BAD_MODEL), "%s",
                    tn_node_text(node).chars);
}

const tn_operator *tn_node_operator(const tn_node *node) {
  return tn_registry_find(node->graph->model->arena.context->registry,
                          tn_canonical_domain(node->domain), tn_or_empty(node->op_type),
                          node->opset);
}

static tn_status resolve(tn_arena *arena, const tn_node *node, tn_operation *operation) {
  const tn_operator *op = tn_node_operator(node);
  const tn_schema *schema = op ? tn_find_schema(op->domain, op->name, node->opset) : NULL;
  if (!schema) return tn_fail(TN_UNSUPPORTED, "the operator is unknown at opset %d", node->opset);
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

static tn_status wrong_type(const char *side, const tn_parameter *parameter, tn_dtype type) {
  tn_text allowed = {0};
  for (int other = 1; other < TN_DTYPE_COUNT; other++)
    if (parameter->types->tensors >> other & 1)
      tn_text_add(&allowed, "%s%s", allowed.length ? ", " : "", tn_dtype_name((tn_dtype)other));
  return tn_fail(TN_BAD_MODEL, "its %s '%s' is %s; expected %s", side, parameter->name,
                 tn_dtype_name(type), allowed.chars);
}

static tn_status infer_types(const tn_schema *schema, const tn_call *call) {
  tn_dtype variables[TN_MAX_TYPE_VARIABLES] = {0};
  for (size_t i = 0; i < call->input_count; i++) {
    tn_dtype type = call->inputs[i] ? call->inputs[i]->type : TN_UNDEFINED;
    if (!type) continue;
    const tn_parameter *parameter = tn_schema_parameter(schema->inputs, schema->input_count, i);
    if (!(parameter->types->tensors >> type & 1)) return wrong_type("input", parameter, type);
    if (type == TN_STRING) return tn_fail(TN_UNSUPPORTED, "Tenon does not run it on strings");
    if (!parameter->variable) continue;
    tn_dtype *shared = &variables[parameter->variable];
    if (*shared && *shared != type)
      return tn_fail(TN_BAD_MODEL, "its input '%s' is %s; expected %s, like an earlier input",
                     parameter->name, tn_dtype_name(type), tn_dtype_name(*shared));
    *shared = type;
  }
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_parameter *parameter = tn_schema_parameter(schema->outputs, schema->output_count, i);
    tn_dtype type = variables[parameter->variable];
    uint32_t allowed = parameter->types->tensors;
    if (!type && __builtin_popcount(allowed) == 1) type = (tn_dtype)__builtin_ctz(allowed);
    *call->outputs[i] = (tn_operand){.type = type, .rank = -1};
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

tn_status tn_operation_run(const tn_operation *operation, const tn_call *call) {
  bool has_work = call->op->flags & TN_OPERATOR_DYNAMIC;
  for (size_t i = 0; !has_work && i < call->output_count; i++)
    has_work = tn_operand_count(call->outputs[i]) > 0;
  return has_work ? blame(operation->node, call->op->run(call)) : NULL;
}

tn_status tn_operation_evaluate(const tn_operation *operation, tn_call *call, tn_arena *keeper) {
  call->keeper = keeper;
  for (size_t i = 0; !(call->op->flags & TN_OPERATOR_DYNAMIC) && i < call->output_count; i++)
    TN_TRY(blame(operation->node, tn_allocate_output(call, i)));
  return tn_operation_run(operation, call);
}
