// Optionals. Where these operators take one, any other value counts as an optional that holds it.
#include "ops/facts.h"

typedef struct optional_params {
  const tn_type *type;
} optional_params;

static tn_status decode_optional(const tn_decoder *decoder, void *params) {
  const tn_attribute *type = tn_node_attribute(decoder->node, "type");
  if (!type && !tn_node_input(decoder->node, 0))
    return TN_INVALID("it has neither an input nor the attribute 'type'");
  ((optional_params *)params)->type = type ? type->type : NULL;
  return NULL;
}

static tn_status infer_optional(const tn_call *call) {
  const tn_operand *input = tn_input(call, 0);
  if (input) return tn_describe_container(call, call->outputs[0], TN_OPTIONAL, 1, input);
  tn_operand item;
  TN_TRY(tn_declared_facts(call->symbols, ((const optional_params *)call->params)->type, &item));
  return tn_describe_container(call, call->outputs[0], TN_OPTIONAL, 0, &item);
}

static tn_status infer_has_element(const tn_call *call) {
  call->outputs[0]->rank = 0;
  return NULL;
}

static tn_status run_has_element(const tn_call *call) {
  const tn_operand *input = tn_input(call, 0);
  *(uint8_t *)call->outputs[0]->data = input && (input->type != TN_OPTIONAL || input->dims[0]);
  return NULL;
}

static tn_status infer_get_element(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  bool is_optional = input->type == TN_OPTIONAL;
  if (is_optional && tn_container_length(call, input) == 0)
    return TN_INVALID("its optional has no element");
  *call->outputs[0] = is_optional ? tn_describe_item(call, input) : tn_without_elements(input);
  return NULL;
}

static tn_status run_get_element(const tn_call *call) {
  tn_tensor *input = call->inputs[0]->tensor;
  return tn_share_output(call, 0, input->type == TN_OPTIONAL ? tn_tensor_items(input)[0] : input);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Optional", 15), TN_DECODER(decode_optional, optional_params),
     .infer = infer_optional, .run = tn_run_contain_inputs, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("OptionalHasElement", 15), .infer = infer_has_element, .run = run_has_element,
     .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_READS_SHAPE_ONLY},
    {TN_OPERATOR("OptionalGetElement", 15), .infer = infer_get_element, .run = run_get_element,
     .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_DYNAMIC},
};
TN_FAMILY(tn_optional_family, operators);
