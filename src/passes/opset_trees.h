// Between TreeEnsemble and the regressor and the classifier that it replaced.
#ifndef TN_PASSES_OPSET_TREES_H
#define TN_PASSES_OPSET_TREES_H

#include "passes/opset_rewrite.h"

void tn_ensemble_up(tn_rewrite *r);
void tn_ensemble_down(tn_rewrite *r);

#endif
