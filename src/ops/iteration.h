// Running a body again and again, carrying state and collecting the other outputs.
#ifndef TN_OPS_ITERATION_H
#define TN_OPS_ITERATION_H

#include "ops/facts.h"

enum { TN_CONTROL_FLOW = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK };

// A graph attribute with so many inputs and outputs. Inputs past those must have weights.
tn_status tn_decode_body(const tn_decoder *decoder, const char *name, size_t inputs, size_t outputs,
                         const tn_graph **body);

// The node's outputs are the final state, then one for each of the body's outputs after the state.
typedef struct tn_iteration {
  const tn_graph *body;
  size_t state_count;
  size_t first_state_input, first_state_output;  // Among the body's.
} tn_iteration;

// Finds facts that hold for the state in every iteration, and gives them to the node's outputs.
// `inputs` has an entry per input of the body, with those outside the state filled in.
tn_status tn_infer_iterations(const tn_call *call, const tn_iteration *loop,
                              const tn_operand *const *initial, tn_operand *inputs,
                              tn_operand **outputs);
// The facts about `count` of `item` stacked along a new axis.
tn_status tn_describe_stack(const tn_operand *item, int64_t axis, tn_dim count, tn_operand *stack);

// It owns every tensor in it, and is released with the call's scratch arena.
typedef struct tn_iterator {
  const tn_iteration *loop;
  tn_tensor **inputs;   // The caller fills these in before the first iteration.
  tn_tensor **outputs;  // Of the last iteration. The state has moved on to the inputs.
  size_t count;
  TN_LIST(tn_tensor *) collected;  // By iteration, then by output after the state.
} tn_iterator;

tn_status tn_start_iterations(const tn_call *call, const tn_iteration *loop,
                              tn_iterator **iterator);
tn_status tn_iterate(const tn_call *call, tn_iterator *iterator);
// Makes the node's output `index` from the state.
tn_status tn_final_state(const tn_call *call, const tn_iterator *iterator, size_t index);
// What iteration `number` gave for the node's output `index`.
tn_tensor *tn_collected(const tn_iterator *iterator, size_t number, size_t index);
// Makes the node's output `index` from what was collected.
tn_status tn_stack_output(const tn_call *call, const tn_iterator *iterator, size_t index,
                          int64_t axis, bool reversed);

#endif
