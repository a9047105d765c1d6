// What a Constant node or an initializer holds, described without loading it.
#ifndef TN_GRAPH_CONSTANT_H
#define TN_GRAPH_CONSTANT_H

#include "graph/graph.h"

// The type and the sizes are as the file gives them, so they may be faulty.
typedef struct tn_constant {
  int64_t type;
  size_t rank;
  // One of these three holds the elements. The last is an attribute's own number, string or list.
  tn_weight *weight;
  tn_sparse_weight *sparse;
  const void *elements;
  int64_t length;  // Of `elements`.
} tn_constant;

tn_constant tn_constant_of_weight(tn_weight *weight);
tn_constant tn_constant_of_sparse_weight(tn_sparse_weight *sparse);
// False for NULL, another operator, or a Constant whose value is missing or a function's caller's.
bool tn_constant_of_node(const tn_node *node, tn_constant *constant);
// Of an initializer or a Constant node's result. False for any other value, or NULL.
bool tn_constant_of_value(const tn_value *value, tn_constant *constant);

// Lasts as long as `constant`.
const int64_t *tn_constant_dims(const tn_constant *constant);
// The product of the sizes. It saturates, and takes a negative size for 0.
size_t tn_constant_count(const tn_constant *constant);

#endif
