// ONNX Runtime's Attention and MultiHeadAttention.
#ifndef TN_OPS_MULTI_HEAD_ATTENTION_H
#define TN_OPS_MULTI_HEAD_ATTENTION_H

#include "ops/helpers.h"

typedef struct tn_multi_head_params {
  int64_t heads;
  int64_t widths[3];  // Of Attention's projections to queries, keys and values; 0 if all equal.
  double scale;
  float filter;  // Added to the score of a masked key.
  bool is_causal;
} tn_multi_head_params;

#endif
