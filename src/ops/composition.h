// Operators that are standard ones applied in turn, each through its own descriptor.
#ifndef TN_OPS_COMPOSITION_H
#define TN_OPS_COMPOSITION_H

#include "ops/helpers.h"

enum { TN_MAX_PART_INPUTS = 3 };

// One application of a standard operator, at its newest version. It must not be dynamic.
typedef struct tn_part {
  const char *name;
  const tn_operand *inputs[TN_MAX_PART_INPUTS];  // NULL where left out.
  const void *params;                            // As its decoder would give them.
} tn_part;

// Types are not checked against the part's schema: the caller sets those of the outputs.
tn_status tn_infer_part(const tn_call *call, const tn_part *part, tn_operand *output);
// Infers, then runs. An output without data gets scratch memory. An element-wise part may write
// over an input of its output's shape and type.
tn_status tn_run_part(const tn_call *call, const tn_part *part, tn_operand *output);
// The same for a part with several outputs.
tn_status tn_infer_part_into(const tn_call *call, const tn_part *part, tn_operand *const *outputs,
                             size_t count);
tn_status tn_run_part_into(const tn_call *call, const tn_part *part, tn_operand *const *outputs,
                           size_t count);

// Gives an operand scratch memory for its type and dims, unless it has data already.
tn_status tn_provide_data(const tn_call *call, tn_operand *operand);
// `value` plus `addend`, which broadcasts to it, in scratch memory; `value` itself for NULL.
tn_status tn_add_optional(const tn_call *call, const tn_operand *value, const tn_operand *addend,
                          tn_operand *sum);

#endif
