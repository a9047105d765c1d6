#include "ops/composition.h"

#include <limits.h>

#include "ops/registry.h"

static tn_call call_of(const tn_call *whole, const tn_part *part, tn_operand *const *outputs,
                       size_t count) {
  tn_call call = *whole;
  call.op = tn_registry_find(whole->scratch->context->registry, "", part->name, INT_MAX);
  call.params = part->params;
  call.inputs = part->inputs;
  call.input_count = TN_MAX_PART_INPUTS;
  while (!part->inputs[call.input_count - 1]) call.input_count--;
  call.outputs = outputs;
  call.output_count = count;
  return call;
}

tn_status tn_infer_part_into(const tn_call *call, const tn_part *part, tn_operand *const *outputs,
                             size_t count) {
  tn_call inner = call_of(call, part, outputs, count);
  return inner.op->infer(&inner);
}

tn_status tn_infer_part(const tn_call *call, const tn_part *part, tn_operand *output) {
  return tn_infer_part_into(call, part, &output, 1);
}

tn_status tn_provide_data(const tn_call *call, tn_operand *operand) {
  if (operand->data) return NULL;
  tn_tensor *tensor;
  TN_TRY(tn_scratch_tensor(call, operand->type, operand->rank, operand->dims, &tensor));
  *operand = tn_operand_of(tensor);
  return NULL;
}

tn_status tn_run_part_into(const tn_call *call, const tn_part *part, tn_operand *const *outputs,
                           size_t count) {
  tn_call inner = call_of(call, part, outputs, count);
  TN_TRY(inner.op->infer(&inner));
  bool has_work = false;
  for (size_t i = 0; i < count; i++) {
    TN_TRY(tn_provide_data(call, outputs[i]));
    has_work |= tn_operand_count(outputs[i]) > 0;
  }
  return has_work ? inner.op->run(&inner) : NULL;
}

tn_status tn_run_part(const tn_call *call, const tn_part *part, tn_operand *output) {
  return tn_run_part_into(call, part, &output, 1);
}

tn_status tn_add_optional(const tn_call *call, const tn_operand *value, const tn_operand *addend,
                          tn_operand *sum) {
  *sum = addend ? (tn_operand){.type = value->type} : *value;
  return addend ? tn_run_part(call, &(tn_part){"Add", {value, addend}}, sum) : NULL;
}
