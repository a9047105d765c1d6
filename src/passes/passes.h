// Rewrites of a graph that keep its results. Each takes a tidy graph and leaves one.
#ifndef TN_PASSES_PASSES_H
#define TN_PASSES_PASSES_H

#include "analysis/inference.h"

// Operands broadcast as in NumPy from this opset on.
enum { TN_BROADCASTING_OPSET = 7 };

// Replaces calls of functions with their bodies, in subgraphs too. The graph need not be tidy.
tn_status tn_inline_functions(tn_graph *graph);

// Checks that every name is defined once, before and after inlining functions.
tn_status tn_expand_graph(tn_graph *graph);

// Whether anything reads one of the node's outputs.
bool tn_node_is_used(const tn_node *node);
// Removes the nodes that no output depends on, in subgraphs too.
tn_status tn_remove_dead_nodes(tn_graph *graph);

// Computes what does not depend on the inputs' elements, and drops nodes that only pass a value on.
// An If with a constant condition becomes its branch. It infers the whole graph as it goes,
// starting from a fresh `inference`.
tn_status tn_fold_constants(tn_graph *graph, tn_inference *inference);
// The same for nodes that were just added, from position `first` on. It does not tidy the graph.
tn_status tn_fold_nodes_from(tn_inference *inference, tn_graph *graph, size_t first);

// Its steps, for a caller that chooses what to fold.

// Makes a weight of a Constant node's tensor, without reading it, and removes the node. It leaves
// any other node alone.
tn_status tn_lift_constant(tn_inference *inference, tn_node *node);
// Whether an inferred node gives its first input as it is, and nothing else that is read.
bool tn_only_passes_on(const tn_inference *inference, const tn_node *node);
bool tn_outputs_are_known(const tn_inference *inference, const tn_node *node);
// Gives the facts of an inferred node's outputs their elements. The inputs' must be known.
tn_status tn_evaluate_constant_node(tn_inference *inference, const tn_node *node);

// Zeros padded around an image become part of the Conv or the AveragePool that reads it.
tn_status tn_lower_pads(tn_graph *graph, tn_inference *inference);
// The same for one such node, which is removed if that works. The graph is left untidy.
tn_status tn_absorb_pad(tn_inference *inference, tn_node *node, tn_node *pad);

// Turns float32 Affine, Scale and ImageScaler into a Mul and an Add.
tn_status tn_lower_scalers(tn_graph *graph, tn_inference *inference);

// Replaces a product of one-hot rows and constant float32 weights with a Gather. `inference` covers
// the graph before and after.
tn_status tn_recognize_one_hot_products(tn_graph *graph, tn_inference *inference);

// These replace decomposed float32 functions with the standard operator, at that operator's opset.
// `inference` covers the graph before and after.

// Gelu, Swish and HardSwish.
tn_status tn_recognize_activations(tn_graph *graph, tn_inference *inference);
// LayerNormalization and RMSNormalization.
tn_status tn_recognize_layer_norms(tn_graph *graph, tn_inference *inference);

// For the two below: no limit, as for a graph that only the engine will see.
enum { TN_ANY_OPSET = INT32_MAX };
// The same for a model that will be saved: only into forms that every runtime takes at `opset`.
// The inference may be lenient.
tn_status tn_recognize_activations_for(tn_graph *graph, tn_inference *inference, int opset);
tn_status tn_recognize_layer_norms_for(tn_graph *graph, tn_inference *inference, int opset);

// Makes one Mul and Add by constants of two such pairs, as where Caffe's Scale follows its
// BatchNorm.
tn_status tn_merge_affine_pairs(tn_graph *graph, tn_inference *inference);
// Replaces the nodes, of which the first gives the result, with x * scales + shifts in float32.
// Both have the dims of `shape`. The graph is left untidy.
tn_status tn_replace_with_affine(tn_inference *inference, tn_node **replaced, size_t count,
                                 tn_value *x, const tn_operand *shape, const double *scales,
                                 const double *shifts);

#endif
