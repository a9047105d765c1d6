// Making a model smaller and simpler, in standard operators of its own opset.
#ifndef TN_PASSES_OPTIMIZE_H
#define TN_PASSES_OPTIMIZE_H

#include "tenon/optimize.h"

// The passes only estimate bytes. A caller that finds the file too large starts again, less boldly.
typedef enum tn_boldness {
  TN_SPECULATES,    // It also takes small steps up in size that usually lead to larger ones down.
  TN_KEEPS_BUDGET,  // It makes every rewrite that the estimates allow.
  TN_ONLY_REMOVES,  // It makes no new node or weight.
} tn_boldness;

// The model must have been through tn_repair_model. `max_size` is in bytes, as tn_onnx_measure
// counts them. Declarations that turn out to be stale are added to `repairs`.
tn_status tn_optimize_model(tn_model *model, uint64_t max_size, tn_boldness boldness,
                            size_t repairs[TN_REPAIR_KIND_COUNT]);

#endif
