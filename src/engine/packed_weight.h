#ifndef TN_ENGINE_PACKED_WEIGHT_H
#define TN_ENGINE_PACKED_WEIGHT_H

#include "graph/graph.h"
#include "kernels/packing.h"

// A weight in the form that a kernel reads. Groups that need the same form share one.
typedef struct tn_packed_weight {
  tn_weight *weight;
  tn_packing packing;
  bool holds_integers;
  const float *scale;
  float *data;
} tn_packed_weight;

#endif
