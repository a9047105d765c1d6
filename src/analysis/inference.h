// Types, symbolic shapes and small values for a graph, worked out node by node in order.
#ifndef TN_ANALYSIS_INFERENCE_H
#define TN_ANALYSIS_INFERENCE_H

#include "ops/operation.h"

// It refers to itself, so it must not move once started.
typedef struct tn_inference {
  tn_host host;  // First, so that its callbacks find the rest.
  tn_model *model;
  tn_arena arena;     // Facts, symbols and decoded operations.
  tn_arena elements;  // The tensors that facts point to.
  tn_arena scratch;   // Reset for each node.
  tn_symbols symbols;
  TN_LIST(tn_operand *) facts;         // By value id.
  TN_LIST(tn_operation *) operations;  // By node id.
  TN_LIST(const tn_type *) declared;   // By value id, for tn_infer_leniently.
  tn_map failures;                     // From a subgraph's address to why it cannot run, as text.
  tn_status (*after_node)(struct tn_inference *inference, const tn_node *node, tn_status outcome);
  // For looking at a model: a large sparse weight is not expanded until it is needed, and a weight
  // whose elements cannot be read still has its shape.
  bool spares_weights;
  int restarts;  // Subgraphs of faulty nodes that tn_infer_leniently is inside.
} tn_inference;

void tn_inference_start(tn_inference *inference, tn_model *model);
// Frees the known elements. Types, shapes and operations stay.
void tn_inference_drop_elements(tn_inference *inference);
void tn_inference_free(tn_inference *inference);

// Takes the inputs' declared types. Every size that is not fixed gets a symbol of its own: equal
// names in a file are no proof of equal sizes.
tn_status tn_infer_inputs(tn_inference *inference, const tn_graph *graph);
// The node's inputs must have been inferred.
tn_status tn_infer_node(tn_inference *inference, const tn_node *node);
// Every node in order, telling `after_node` if that is set.
tn_status tn_infer_nodes(tn_inference *inference, const tn_graph *graph);
// The inputs, then the nodes.
tn_status tn_infer_graph(tn_inference *inference, const tn_graph *graph);

// Records how work on a subgraph ended, for tn_graph_failure, and passes the status on.
tn_status tn_settle_subgraph(tn_inference *inference, const tn_graph *graph, tn_status status);
// Why inference failed in a subgraph, or NULL. An If can still run if that branch is not taken.
const char *tn_graph_failure(const tn_inference *inference, const tn_graph *graph);
// Calls `visit` on the graph, then on every subgraph that did not fail.
tn_status tn_visit_sound_graphs(tn_inference *inference, tn_graph *graph,
                                tn_status (*visit)(tn_graph *, tn_inference *));
// Whether the node's outputs may be computed ahead of a run and kept as constants.
bool tn_node_is_foldable(const tn_inference *inference, const tn_node *node);

// The type and the shape of a weight that tn_weight_check accepts.
tn_operand tn_weight_facts(const tn_weight *weight);
// Facts about a constant are made on first use, and hold its elements only if it is small.
tn_status tn_value_facts(tn_inference *inference, const tn_value *value, tn_operand **facts);
// NULL for what has not been inferred.
const tn_operand *tn_known_facts(const tn_inference *inference, const tn_value *value);
const tn_operation *tn_known_operation(const tn_inference *inference, const tn_node *node);

// A call of an inferred node on the facts. It lasts until the next call on `inference`.
// With `load`, constant inputs of any size have their elements.
tn_status tn_inference_call(tn_inference *inference, const tn_node *node, bool load, tn_call *call);

#endif
