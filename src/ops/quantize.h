// Linear quantization: real = (quantized - zero point) * scale.
#ifndef TN_OPS_QUANTIZE_H
#define TN_OPS_QUANTIZE_H

#include "ops/helpers.h"

typedef struct tn_quantize_params {
  int64_t axis;
  int64_t block_size;               // 0 for a scale per tensor or per position along the axis.
  tn_dtype output_type, precision;  // Undefined where the inputs decide.
  bool saturate;
} tn_quantize_params;

// QuantizeLinear's run function, for the operators that end with it. Input 0 may be of any real
// type.
tn_status tn_run_quantize(const tn_call *call);

// DynamicQuantizeLinear's scale and zero point for a range that includes 0.
void tn_quantize_range(float low, float high, float *scale, uint8_t *zero_point);

#endif
