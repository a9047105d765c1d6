// A value alone in a file (.pb): a serialized TensorProto, SequenceProto, OptionalProto or
// MapProto.
#ifndef TN_ONNX_VALUE_FILE_H
#define TN_ONNX_VALUE_FILE_H

#include "base/output_file.h"
#include "graph/graph.h"

// A file does not say which message it holds, so `port` does; NULL means a tensor. `name` receives
// a tensor's own name, which may be empty, and lives in `arena`.
tn_status tn_onnx_read_value(tn_context *context, const char *path, const tn_port_info *port,
                             tn_arena *arena, const char **name, tn_tensor **value);
// The same for a part of the holder's source. The holder owns the results.
tn_status tn_decode_value(tn_model *holder, tn_bytes encoded, const tn_port_info *port,
                          const char **name, tn_tensor **value);
tn_status tn_onnx_write_value(tn_context *context, const tn_tensor *value, const char *path);
// The same into an open file. `name` may be NULL.
tn_status tn_onnx_put_value(tn_context *context, const tn_tensor *value, const char *name,
                            tn_output_file *file);

#endif
