// Adding standard nodes and constants to a graph.
//
// Building never fails on the spot: it records the first error, and gives NULL from then on. Nodes
// are appended, so the graph needs tn_graph_tidy afterwards.
#ifndef TN_GRAPH_BUILDER_H
#define TN_GRAPH_BUILDER_H

#include "graph/edit.h"

typedef struct tn_builder {
  tn_graph *graph;
  int opset;              // Of the default domain.
  const char *stem;       // New values are named after this; NULL for after their operator.
  tn_label_list origins;  // The nodes of the file that new ones stand for.
  tn_node *last;
  tn_status error;
} tn_builder;

// For nodes that take the place of `node`, or go beside it.
tn_builder tn_builder_at(const tn_node *node);

// Returns its output 0. A NULL input is left out. `op_type` must outlive the model.
tn_value *tn_build_node(tn_builder *b, const char *op_type, tn_value *const *inputs, size_t count);
#define TN_BUILD(b, op_type, ...)                             \
  tn_build_node(b, op_type, (tn_value *const[]){__VA_ARGS__}, \
                sizeof((tn_value *const[]){__VA_ARGS__}) / sizeof(tn_value *))

// These apply to the last node. Names must outlive the model; lists and strings are copied.
tn_value *tn_build_output(tn_builder *b);
void tn_build_attribute(tn_builder *b, tn_attribute attribute);
void tn_build_int(tn_builder *b, const char *name, int64_t value);
void tn_build_float(tn_builder *b, const char *name, double value);
void tn_build_string(tn_builder *b, const char *name, const char *value);
void tn_build_ints(tn_builder *b, const char *name, const int64_t *values, size_t count);
// Makes `result` its output 0, taking that from any other producer.
void tn_build_result(tn_builder *b, tn_value *result);

// A weight of `type`, from elements of the type `given`.
tn_value *tn_build_constant(tn_builder *b, tn_dtype type, int rank, const int64_t *dims,
                            tn_dtype given, const void *elements);
tn_value *tn_build_scalar(tn_builder *b, tn_dtype type, double value);
// A weight of int64 and rank 1.
tn_value *tn_build_list(tn_builder *b, const int64_t *values, size_t count);
#define TN_BUILD_LIST(b, ...)                      \
  tn_build_list(b, (const int64_t[]){__VA_ARGS__}, \
                sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

#endif
