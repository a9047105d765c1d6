// Building and changing a graph. These keep producers and uses consistent.
#ifndef TN_GRAPH_EDIT_H
#define TN_GRAPH_EDIT_H

#include "graph/graph.h"

// Enters a value that so far has only its name. A second value of one name is marked, not refused.
tn_status tn_graph_define(tn_graph *graph, tn_value *value);
// A new, undefined value with a name that starts with `stem` and is not taken.
tn_status tn_graph_add_value(tn_graph *graph, const char *stem, tn_value **value);

// The caller sees to it that the name is free.
tn_status tn_value_rename(tn_value *value, const char *name);

// A weight without a name, for an attribute. It retains the tensor.
tn_status tn_weight_of_tensor(tn_model *model, tn_tensor *tensor, tn_weight **made);
// Makes the value a constant, in place of any producer. It retains the tensor.
tn_status tn_value_set_tensor(tn_value *value, tn_tensor *tensor);
// The same for a stored tensor, whose elements are not touched.
tn_status tn_value_set_weight(tn_value *value, const tn_weight *original);
// Takes the value from its producer, which then leaves that output out.
void tn_value_detach(tn_value *value);

#define TN_ENGINE_DOMAIN "tenon"

typedef struct tn_node_spec {
  const char *op_type;
  int opset;  // Of the default domain.
  tn_value *const *inputs;
  size_t input_count;
  tn_value *output;                      // It is taken over from any producer that it has.
  const struct tn_operator *descriptor;  // Makes it a node of TN_ENGINE_DOMAIN.
} tn_node_spec;

tn_status tn_graph_add_node(tn_graph *graph, const tn_node_spec *spec, tn_node **node);
// Copies `attribute`, but not what it points to, in place of any of the same name.
tn_status tn_node_add_attribute(tn_node *node, const tn_attribute *attribute);
void tn_node_remove_attribute(tn_node *node, const char *name);
// Removes the `replaced` nodes and records that `node` stands for them. It reorders the array.
tn_status tn_node_take_place_of(tn_node *node, tn_node **replaced, size_t count);

// Puts a copy of the node in its place, with other inputs and outputs, as many as it had. The
// outputs must have no other producer, and the node no subgraph.
tn_status tn_node_rewire(tn_node *node, tn_value *const *inputs, tn_value *const *outputs,
                         tn_node **copy);

// Registers the node as a user of each of its inputs.
tn_status tn_node_connect(tn_node *node);
// NULL leaves an input out.
void tn_node_set_input(tn_node *node, size_t index, tn_value *value);
tn_status tn_node_set_inputs(tn_node *node, tn_value *const *inputs, size_t count);
// Registers the port as a user of its value.
void tn_port_connect(tn_graph *graph, tn_port *output);
// Replaces the graph's outputs. Their declared types are kept where the graph has any.
tn_status tn_graph_set_outputs(tn_graph *graph, tn_value *const *values, size_t count);

void tn_use_redirect(tn_use *use, tn_value *value);
// Points every use at `replacement`, graph outputs included, which changes their names.
void tn_value_replace_uses(tn_value *value, tn_value *replacement);
// Its outputs become undefined unless something took them over.
void tn_node_remove(tn_node *node);

// Drops the weights that nothing reads, unless they are inputs, and the annotations of values that
// are gone. Subgraphs are left alone.
void tn_graph_drop_unused(tn_graph *graph);
void tn_graph_drop_lost_annotations(tn_graph *graph);
// Takes the weights out of the inputs, and returns how many there were.
size_t tn_graph_unlist_weights(tn_graph *graph);

enum { TN_PLAIN_WEIGHTS_IR = 4 };

// Before IR version 4 every weight had to be listed as an input. From then on that makes it only a
// default, so on the way there such inputs are dropped. A lower version changes nothing.
void tn_raise_ir_version(tn_model *model, int64_t version);

// Replaces `caller` with a copy of `body`, appended to its graph. The body's inputs become
// `inputs`, and are left out past `input_count`. Attributes that refer to others take the caller's,
// or else those among `defaults`. With `prefix`, the new nodes' labels start with the caller's
// name.
typedef struct tn_inlining {
  tn_node *caller;
  const tn_graph *body;
  tn_value *const *inputs;
  size_t input_count;
  tn_attribute *const *defaults;
  size_t default_count;
  bool prefix;
} tn_inlining;

tn_status tn_inline_body(const tn_inlining *inlining);
// Fails if the caller has more inputs or outputs than the body.
tn_status tn_check_call_arity(const tn_node *caller, const tn_graph *body, size_t input_count);

void tn_graph_drop_removed(tn_graph *graph);
// Drops removed nodes and puts producers before their users, moving as little as it can.
// Fails if the graph has a cycle.
tn_status tn_graph_tidy(tn_graph *graph);
// Marks, by position, nodes that lie on cycles: enough of them that the others form none.
tn_status tn_graph_find_cycles(tn_graph *graph, bool *is_cyclic);
// The node of `graph` that a use belongs to: a subgraph's uses count as its owner's. NULL for an
// output of `graph`.
tn_node *tn_use_node_in(const tn_graph *graph, const tn_use *use);

#endif
