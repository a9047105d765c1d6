// Operators that normalize by statistics: batch, instance, group, layer, RMS and mean-variance.
#ifndef TN_OPS_NORMALIZATION_H
#define TN_OPS_NORMALIZATION_H

#include "ops/helpers.h"

typedef struct tn_normalization_params {
  double epsilon;
  int64_t axis;    // Layer and RMS normalization take the axes from this one on.
  tn_dtype stash;  // The type of LayerNormalization's statistics.

  // BatchNormalization.
  bool training;
  bool per_activation;  // Its parameters may have every axis of the input but the first.
  double momentum;

  // GroupNormalization.
  int64_t groups;
  bool scales_groups;  // The scale and the bias have a value per group, not per channel.
} tn_normalization_params;

// Reads the epsilon, the axis and the stash type.
tn_status tn_decode_normalization(const tn_decoder *decoder, void *params);

// Outside training, BatchNormalization is x * scale + shift. These come from inputs 1 to 4, which
// must have their data. They have those inputs' shape and live in the call's scratch memory.
tn_status tn_batch_norm_factors(const tn_call *call, double **scale, double **shift);

#endif
