// Floating-point formats of 16 bits and fewer.
#ifndef TN_TENSOR_MINIFLOAT_H
#define TN_TENSOR_MINIFLOAT_H

#include "tenon/tensor.h"

double tn_minifloat_decode(tn_dtype type, unsigned code);
// Rounds to nearest, ties to even. With `saturate`, what lies past the largest finite value of a
// float8 type becomes that value. Formats with neither infinity nor NaN always saturate.
unsigned tn_minifloat_encode(tn_dtype type, double value, bool saturate);

#endif
