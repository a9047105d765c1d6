// Means and variances over some of a tensor's axes, and what normalizations do with them.
#ifndef TN_OPS_MOMENTS_H
#define TN_OPS_MOMENTS_H

#include "ops/helpers.h"

// Doubles in scratch memory, with size 1 along the measured axes.
typedef struct tn_moments {
  tn_operand means, spreads;
} tn_moments;

// The spreads are the variances. Unless `centered`, the means are taken to be 0.
tn_status tn_measure_moments(const tn_call *call, const tn_operand *x, uint32_t axes, bool centered,
                             tn_moments *moments);
// Turns each variance into 1 / sqrt(variance + epsilon).
void tn_invert_spreads(tn_moments *moments, double epsilon);
// output = (x - mean) * spread
void tn_standardize(const tn_call *call, const tn_operand *x, const tn_moments *moments,
                    const tn_operand *output);
// output = x * scale + shift, with broadcasting. `shift` may be NULL.
void tn_scale_and_shift(const tn_call *call, const tn_operand *x, const tn_operand *scale,
                        const tn_operand *shift, const tn_operand *output);

#endif
