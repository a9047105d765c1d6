// Dense, row-major tensors.
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include "tenon/context.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TN_MAX_RANK 16

// Element types, numbered as in ONNX's TensorProto.DataType. In memory an element narrower than
// a byte takes a whole byte and sits in its low bits, as in ml_dtypes.
typedef enum tn_dtype {
  TN_UNDEFINED = 0,
  TN_FLOAT32 = 1,
  TN_UINT8 = 2,
  TN_INT8 = 3,
  TN_UINT16 = 4,
  TN_INT16 = 5,
  TN_INT32 = 6,
  TN_INT64 = 7,
  TN_STRING = 8,
  TN_BOOL = 9,
  TN_FLOAT16 = 10,
  TN_FLOAT64 = 11,
  TN_UINT32 = 12,
  TN_UINT64 = 13,
  TN_COMPLEX64 = 14,
  TN_COMPLEX128 = 15,
  TN_BFLOAT16 = 16,
  TN_FLOAT8_E4M3FN = 17,
  TN_FLOAT8_E4M3FNUZ = 18,
  TN_FLOAT8_E5M2 = 19,
  TN_FLOAT8_E5M2FNUZ = 20,
  TN_UINT4 = 21,
  TN_INT4 = 22,
  TN_FLOAT4_E2M1 = 23,
  TN_FLOAT8_E8M0 = 24,
  TN_UINT2 = 25,
  TN_INT2 = 26,
  TN_FLOAT6_E2M3 = 27,
  TN_FLOAT6_E3M2 = 28,
  TN_DTYPE_COUNT,

  // ONNX's other values are containers: tensors of rank 1 whose elements are `tn_tensor *`.
  TN_SEQUENCE = 64,
  TN_OPTIONAL,  // One element or none.
  TN_MAP,       // Two elements: the keys and the values, each of rank 1.
} tn_dtype;

// An element of a TN_STRING tensor, and any other run of bytes that may contain zeros.
typedef struct tn_bytes {
  const char *data;
  size_t size;
} tn_bytes;

// The name that NumPy or ml_dtypes uses, such as "float32" or "float8_e4m3fn".
TN_API const char *tn_dtype_name(tn_dtype type);
// TN_UNDEFINED if no type has that name.
TN_API tn_dtype tn_dtype_from_name(const char *name);
// The name that ONNX uses inside "tensor(...)", such as "float" or "double".
TN_API const char *tn_dtype_onnx_name(tn_dtype type);
// Bytes per element in memory; 0 for an unknown type.
TN_API size_t tn_dtype_size(tn_dtype type);

typedef struct tn_tensor tn_tensor;

// The elements start uninitialized, on a 64-byte boundary.
TN_API tn_status tn_tensor_create(tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                                  tn_tensor **tensor);
// Copies the strings.
TN_API tn_status tn_tensor_create_strings(tn_context *context, int rank, const int64_t *dims,
                                          const tn_bytes *strings, tn_tensor **tensor);
// A sequence, an optional or a map. It retains the items.
TN_API tn_status tn_tensor_create_container(tn_context *context, tn_dtype type,
                                            tn_tensor *const *items, size_t count,
                                            tn_tensor **tensor);
// Borrows `data`, which must be aligned for its type and outlive the tensor.
TN_API tn_status tn_tensor_wrap(tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                                const void *data, tn_tensor **tensor);
// A new tensor with the elements converted as ONNX's Cast does. Not for strings or complex types.
TN_API tn_status tn_tensor_convert(tn_context *context, const tn_tensor *source, tn_dtype type,
                                   tn_tensor **tensor);
// Tensors are counted: each create, wrap, convert or retain takes one release. NULL is ignored.
TN_API tn_tensor *tn_tensor_retain(tn_tensor *tensor);
TN_API void tn_tensor_release(tn_tensor *tensor);

TN_API tn_dtype tn_tensor_type(const tn_tensor *tensor);
TN_API int tn_tensor_rank(const tn_tensor *tensor);
TN_API const int64_t *tn_tensor_dims(const tn_tensor *tensor);
TN_API size_t tn_tensor_count(const tn_tensor *tensor);
TN_API void *tn_tensor_data(const tn_tensor *tensor);

#ifdef __cplusplus
}
#endif
#endif
