// One node of a model as a model of its own.
#ifndef TN_COMMANDS_NODE_MODEL_H
#define TN_COMMANDS_NODE_MODEL_H

#include "analysis/calls.h"

// A value of the whole model, once it is computed.
typedef struct tn_held_value {
  const tn_value *value;
  tn_tensor *tensor;
  tn_type *type;     // Needed only for a container, whose tensor does not tell it.
  bool is_constant;  // No input of the whole model goes into it.
} tn_held_value;

typedef TN_LIST(tn_held_value *) tn_held_values;

typedef struct tn_node_case {
  const tn_node *node;
  const tn_function_index *functions;
  // The node's inputs, each once. Then, from `input_count` on, the other values that its subgraphs
  // read.
  tn_held_values reads;
  size_t input_count;
  // The results, from tn_run_node_case. The model's inputs and outputs are in these orders.
  tn_model *model;
  tn_held_values inputs, outputs;
} tn_node_case;

// Builds the model and runs it. `held` has an entry for each value's id, and those of the node's
// outputs get a tensor each, which the caller releases, and their types in `lasting`. All else is
// in `scratch`.
tn_status tn_run_node_case(tn_node_case *test, const tn_session_options *options,
                           const tn_run_options *run, tn_held_value *held, tn_arena *scratch,
                           tn_arena *lasting);

// A model that gives these inputs of `model` back, and does nothing else.
tn_status tn_make_inputs_model(tn_model *model, const tn_port_list *inputs, tn_model **made);

#endif
