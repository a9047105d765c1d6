// The types that a file declares for its values.
#ifndef TN_GRAPH_DECLARED_H
#define TN_GRAPH_DECLARED_H

#include "base/text.h"
#include "graph/graph.h"

// -1 if the size is not fixed. Exporters write 0 and -1 for a size that they do not know.
static inline int64_t tn_declared_size(const tn_declared_dim *dim) {
  return dim->size.value > 0 ? dim->size.value : -1;
}

// NULL unless the type is a tensor's and has a shape.
static inline tn_declared_shape *tn_declared_shape_of(const tn_type *type) {
  return type && type->tensor ? type->tensor->shape : NULL;
}

// Whether it is none, or one that exporters give to sizes that have nothing to do with each other.
bool tn_size_name_is_placeholder(const char *name);
// Whether onnx.checker takes it for an input or an output of a main graph.
bool tn_type_is_complete(const tn_type *type);
// Whether some value could have both types. NULL is any type.
bool tn_types_agree(const tn_type *a, const tn_type *b);
// Adds to `type`, which may start as NULL, what only `other` says. They may then share parts.
void tn_type_complete(tn_type **type, tn_type *other);
// "float32[batch, 3]" or "sequence of int64[?]"
tn_text tn_declared_text(const tn_type *type);

// Calls `visit` on each input, output and annotation that has a value, in subgraphs too.
tn_status tn_visit_ports(tn_graph *graph, tn_status (*visit)(tn_port *, void *), void *state);
// Calls `visit` on each size of the type, and of what it holds.
tn_status tn_visit_type_dims(const tn_type *type, tn_status (*visit)(tn_declared_dim *, void *),
                             void *state);
// The same for the types of all ports.
tn_status tn_visit_declared_dims(tn_graph *graph, tn_status (*visit)(tn_declared_dim *, void *),
                                 void *state);

#endif
