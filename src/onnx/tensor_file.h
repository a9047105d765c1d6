// A tensor alone in a file, as a serialized TensorProto (.pb).
#ifndef TN_ONNX_TENSOR_FILE_H
#define TN_ONNX_TENSOR_FILE_H

#include "tensor/tensor.h"

// `name` receives the tensor's own name, which may be empty, and lives in `arena`.
tn_status tn_onnx_read_tensor(tn_context *context, const char *path, tn_arena *arena,
                              const char **name, tn_tensor **tensor);

#endif
