// What a model costs: the multiply-adds of its products, and the size of its weights.
#ifndef TN_ANALYSIS_COST_H
#define TN_ANALYSIS_COST_H

#include "analysis/inference.h"

// The multiply-adds of one run of a node of the inferred model, by the textbook's method and
// without its subgraphs. They may be symbolic. Only products count: convolutions, matrix products,
// Einsum, attention and recurrent layers; other nodes give 0. Returns false, and 0, for a product
// whose shapes are not known or whose count overflows.
bool tn_node_multiply_adds(tn_inference *inference, const tn_node *node, tn_dim *count);

typedef struct tn_graph_cost {
  tn_dim multiply_adds;
  size_t uncounted_products, loops_counted_once;
  size_t uninferred_nodes;
} tn_graph_cost;

// The sum over one run. An If costs as much as its dearer branch, and a loop as its body times the
// most turns that it can take, where that is known.
tn_graph_cost tn_graph_multiply_adds(tn_inference *inference, const tn_graph *graph);

// Both saturate. A sparse tensor counts the values that it stores, and the bytes of its indices.
typedef struct tn_weight_size {
  uint64_t parameters;
  uint64_t bytes;  // Packed as in raw data. For strings, as the file holds them.
} tn_weight_size;

// None of these reads any elements. A weight with a faulty type or shape counts as nothing.
tn_weight_size tn_size_of_weight(const tn_weight *weight);
tn_weight_size tn_size_of_sparse_weight(const tn_sparse_weight *sparse);
// An initializer, or the result of a Constant node; nothing for other values and for NULL.
tn_weight_size tn_size_of_value(const tn_value *value);
// Initializers and Constant nodes, in subgraphs too, and once in each function.
tn_weight_size tn_size_of_model(const tn_model *model);

#endif
