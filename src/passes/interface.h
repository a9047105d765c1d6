// Changing what a model takes and gives: sizes, names and frozen inputs.
//
// Each pass takes a model whose graphs have no removed nodes, and leaves one. After a failure the
// model may be half changed, so work on a copy.
#ifndef TN_PASSES_INTERFACE_H
#define TN_PASSES_INTERFACE_H

#include "graph/graph.h"

// A fixed size, or with a `name` a symbolic one. With neither (-1 and NULL) it stays as it is.
typedef struct tn_size_request {
  int64_t size;
  const char *name;
} tn_size_request;

// `name` is an input or an output, with a size for each axis. Or it is the name of a size, with one
// request, which then holds wherever that name stands.
typedef struct tn_shape_change {
  const char *name;
  const tn_size_request *sizes;
  size_t rank;
} tn_shape_change;

// Reads "1,3,H,W" into the change's sizes and rank. "_" keeps a size, "-1" and "?" set it free, and
// "" is a scalar.
tn_status tn_parse_sizes(tn_arena *arena, const char *text, tn_shape_change *change);

// Outputs, annotations and the constants that had an old size baked in all follow. Where something
// cannot follow, the error names the node.
tn_status tn_change_shapes(tn_model *model, const tn_shape_change *changes, size_t count);

typedef struct tn_renaming {
  const char *from, *to;
} tn_renaming;

// All at once, so two values can swap their names. A value may be inside a subgraph.
tn_status tn_rename_values(tn_model *model, const tn_renaming *renamings, size_t count);

// Turns an input into a weight, and retains the tensor. That must suit the declared type and shape.
tn_status tn_freeze_input(tn_model *model, const char *name, tn_tensor *tensor);

#endif
