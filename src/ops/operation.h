// A node joined to its descriptor, and the drivers that apply it.
#ifndef TN_OPS_OPERATION_H
#define TN_OPS_OPERATION_H

#include "ops/operator.h"

typedef struct tn_operation {
  const tn_node *node;
  const tn_operator *op;
  const tn_schema *schema;
  const void *params;
} tn_operation;

// NULL if the context has no descriptor for the node.
const tn_operator *tn_node_operator(const tn_node *node);
// Checks the node against its schema and decodes it. The params live in `arena`.
tn_status tn_operation_resolve(tn_arena *arena, const tn_node *node, tn_operation *operation);

// A call with an operand for each of the node's inputs and outputs. The caller adds the symbols,
// the scratch arena and the team.
tn_call tn_operation_call(const tn_operation *operation, const tn_operand *const *inputs,
                          tn_operand *const *outputs);
// Whether enough is known of the inputs to run the call.
bool tn_call_has_data(const tn_call *call);

bool tn_type_set_allows(const tn_type_set *types, const tn_operand *value);

// These name the node in their errors.

// Checks the inputs' types and applies the shape rule.
tn_status tn_operation_infer(const tn_operation *operation, const tn_call *call);
// The same without the shape rule.
tn_status tn_operation_infer_types(const tn_operation *operation, const tn_call *call);
// Fails if an attribute gave an output a type that the schema does not allow. Running lets that be.
tn_status tn_operation_check_output(const tn_operation *operation, size_t index,
                                    const tn_operand *output);
// The outputs were inferred from these inputs and have their data, unless the operator is dynamic.
tn_status tn_operation_run(const tn_operation *operation, const tn_call *call);
// The outputs were inferred from these inputs. Each gets a new tensor, which `keeper` owns.
tn_status tn_operation_evaluate(const tn_operation *operation, tn_call *call, tn_arena *keeper);
// All of it at once, from a tensor for each of the node's inputs to one for each output.
// `surroundings` gives the team, the host and the scratch arena, which owns the outputs.
tn_status tn_operation_apply(const tn_operation *operation, const tn_call *surroundings,
                             tn_tensor *const *inputs, tn_tensor **outputs);

#endif
