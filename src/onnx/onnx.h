// ONNX files to and from the graph.
#ifndef TN_ONNX_ONNX_H
#define TN_ONNX_ONNX_H

#include "graph/graph.h"

// Takes over the caller's reference to `source`. `path` is where it came from, or NULL.
tn_status tn_onnx_read(const tn_context *context, tn_buffer *source, const char *path,
                       tn_model **model);

typedef enum tn_onnx_part {
  TN_ONNX_MODEL,
  TN_ONNX_GRAPH,
  TN_ONNX_FUNCTION,
  TN_ONNX_TENSOR
} tn_onnx_part;

// The same for a file that holds part of a model. The result has that part alone, as its graph, its
// one function or its one weight.
tn_status tn_onnx_read_part(const tn_context *context, tn_buffer *source, const char *path,
                            tn_onnx_part part, tn_model **model);

// Every writer starts with field 1, the IR version.
static inline bool tn_looks_like_protobuf(tn_bytes file) { return file.size && *file.data == 0x08; }
// The same as tn_onnx_read, on a copy of `file`.
tn_status tn_onnx_read_bytes(const tn_context *context, tn_bytes file, const char *path,
                             tn_model **model);

// Smaller weights stay in a large model, where shape inference can see them.
enum { TN_MIN_EXTERNAL_SIZE = 1024 };

typedef enum tn_onnx_form { TN_ONNX_BINARY, TN_ONNX_TEXT } tn_onnx_form;

// Where weights go: where they were, to a data file if they are large, or into the model.
typedef enum tn_placement { TN_PLACE_AS_FOUND, TN_PLACE_OUTSIDE, TN_PLACE_INSIDE } tn_placement;

// The form that a file of this name has.
tn_onnx_form tn_onnx_form_of(const char *path);
tn_status tn_onnx_write(tn_model *model, const char *path, tn_placement placement);
// As a TN_UINT8 tensor, with every weight inside.
tn_status tn_onnx_write_bytes(tn_model *model, tn_tensor **bytes);
// The bytes that saving would write, external data included but not its padding.
tn_status tn_onnx_measure(tn_model *model, uint64_t *size);

#endif
