// Cast, for other operators.
#ifndef TN_OPS_CAST_H
#define TN_OPS_CAST_H

#include "ops/operator.h"

// An operand's elements as Cast would give them in `type`. They last as long as the scratch arena.
tn_status tn_cast_elements(const tn_call *call, const tn_operand *input, tn_dtype type,
                           const void **elements);

#endif
