// Mending what exporters get wrong, where it is clear what they meant.
#ifndef TN_PASSES_REPAIR_H
#define TN_PASSES_REPAIR_H

#include "analysis/inference.h"
#include "tenon/optimize.h"

// These add to `repairs`, which has a count for each tn_repair_kind.

// Makes every kind of repair, and leaves the graphs tidy. Fails on what is beyond repair: a cycle,
// or a name that is defined twice or never. Functions are left alone.
tn_status tn_repair_model(tn_model *model, size_t *repairs);
// Only drops the value_info, and corrects the outputs' types, that the inference contradicts.
tn_status tn_repair_declarations(tn_inference *inference, size_t *repairs);
// Raises the IR version if the model has weights that its version wants among the inputs.
tn_status tn_repair_ir_version(tn_model *model, size_t *repairs);

#endif
