#include "passes/opset_rewrite.h"
const tn_opset_rule tn_ml_rules[] = {{0}};
