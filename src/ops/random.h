// Operators that draw random numbers.
#ifndef TN_OPS_RANDOM_H
#define TN_OPS_RANDOM_H

#include "ops/operation.h"

// Whether a Dropout node is certain to pass its input on unchanged. `training_mode` is what is
// known of its input 2, or NULL if that is left out.
bool tn_dropout_is_off(const tn_operation *dropout, const tn_operand *training_mode);

#endif
