// Conversion between element types.
#ifndef TN_TENSOR_CONVERT_H
#define TN_TENSOR_CONVERT_H

#include "tensor/dtype.h"

// Converts as ONNX's Cast does: integers wrap, floats round to nearest even, and floats become
// integers by truncation (NaN gives 0). `saturate` is Cast's attribute for float8 targets.
// Unless the types are equal, neither may be of TN_CLASS_OTHER.
void tn_convert_elements(tn_dtype from, const void *source, tn_dtype to, void *target, size_t count,
                         bool saturate);

static inline void tn_convert(tn_dtype from, const void *source, tn_dtype to, void *target,
                              size_t count) {
  tn_convert_elements(from, source, to, target, count, true);
}

// Rounds to the nearest integer, ties to even, and holds the result inside an integer type's range.
void tn_round_to_range(tn_dtype type, double *values, size_t count);

// Rounds each value to the nearest that a floating-point type holds.
void tn_round_to_precision(tn_dtype type, double *values, size_t count);

// One element of any real type.
double tn_element_real(tn_dtype type, const void *data, size_t index);
int64_t tn_element_integer(tn_dtype type, const void *data, size_t index);

#endif
