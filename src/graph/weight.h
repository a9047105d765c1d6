// The elements of stored tensors, loaded on first use. The model owns what these return.
#ifndef TN_GRAPH_WEIGHT_H
#define TN_GRAPH_WEIGHT_H

#include "graph/graph.h"

// Checks the type and the shape without touching the elements.
tn_status tn_weight_check(const tn_weight *weight, size_t *count);
// Also checks that the file holds the right amount of data, without loading it.
tn_status tn_weight_verify(tn_model *model, const tn_weight *weight);

// Points into the file where it can, so the elements may be unaligned.
tn_status tn_weight_borrow(tn_model *model, tn_weight *weight, tn_tensor **tensor);
// The elements are aligned for their type.
tn_status tn_weight_load(tn_model *model, tn_weight *weight, tn_tensor **tensor);
// The elements are aligned and do not depend on any file.
tn_status tn_weight_detach(tn_model *model, tn_weight *weight, tn_tensor **tensor);

// The dense form of a sparse weight. The caller releases it. With a NULL `tensor`, it only checks
// that there is one.
tn_status tn_sparse_weight_expand(tn_model *model, const tn_sparse_weight *sparse,
                                  tn_tensor **tensor);

// Whether the value is a float32 constant of one element and at most `max_rank` axes.
bool tn_value_scalar(const tn_value *value, size_t max_rank, float *scalar);

#endif
