// What the engine needs to know of ConvInteger, MatMulInteger, QLinearConv and QLinearMatMul.
#ifndef TN_OPS_QUANTIZED_PRODUCTS_H
#define TN_OPS_QUANTIZED_PRODUCTS_H

#include "ops/helpers.h"

// The last inputs of the two that requantize.
enum { TN_PRODUCT_SCALE = 6, TN_PRODUCT_ZERO_POINT, TN_PRODUCT_BIAS };

// A descriptor's `detail`: which inputs hold what, for the left and the right factor.
typedef struct tn_product_form {
  bool is_convolution;
  size_t factors[2], zero_points[2], scales[2];
} tn_product_form;

// Input `index`, a scale or a zero point of one side's factor, shaped to broadcast to that factor.
tn_operand tn_align_with_factor(const tn_call *call, int side, size_t index);

#endif
