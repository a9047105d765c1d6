// Batch, instance and layer normalization.
#ifndef TN_OPS_NORMALIZATION_H
#define TN_OPS_NORMALIZATION_H

#include "ops/helpers.h"

typedef struct tn_normalization_params {
  double epsilon;
  int64_t axis;    // LayerNormalization normalizes the axes from this one on.
  tn_dtype stash;  // The type of its statistics.
} tn_normalization_params;

// BatchNormalization is x * scale + shift per channel. These come from inputs 1 to 4, which must
// have their data, and live in the call's scratch memory.
tn_status tn_batch_norm_factors(const tn_call *call, double **scale, double **shift);

#endif
