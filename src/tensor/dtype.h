// What each element type is.
#ifndef TN_TENSOR_DTYPE_H
#define TN_TENSOR_DTYPE_H

#include "tenon/tensor.h"

// Arithmetic is written once per class, on its widest type: double, int64_t or uint64_t.
typedef enum tn_dtype_class {
  TN_CLASS_OTHER,  // Strings, complex numbers, containers and unknown types.
  TN_CLASS_FLOAT,
  TN_CLASS_SIGNED,
  TN_CLASS_UNSIGNED,  // Includes bool.
} tn_dtype_class;

static inline bool tn_dtype_is_container(tn_dtype type) {
  return type >= TN_SEQUENCE && type <= TN_MAP;
}
// Whether elements point to memory of their own, so that copying their bytes is not enough.
static inline bool tn_dtype_is_indirect(tn_dtype type) {
  return type == TN_STRING || tn_dtype_is_container(type);
}

tn_dtype_class tn_dtype_classify(tn_dtype type);
// TN_FLOAT64, TN_INT64 or TN_UINT64; the type itself for TN_CLASS_OTHER.
tn_dtype tn_dtype_widest(tn_dtype type);
// The type of a complex number's two parts; the type itself for any other.
static inline tn_dtype tn_dtype_part(tn_dtype type) {
  if (type == TN_COMPLEX64) return TN_FLOAT32;
  return type == TN_COMPLEX128 ? TN_FLOAT64 : type;
}
// Bits per element in a file, where narrow types are packed.
int tn_dtype_bits(tn_dtype type);

#endif
