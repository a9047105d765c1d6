// What there is to say about an output's values.
#ifndef TN_REPORT_SUMMARY_H
#define TN_REPORT_SUMMARY_H

#include "tenon/run.h"
#include "tensor/tensor.h"

// Sets the minimum, maximum, mean and count of non-finite elements from the output's tensor.
void tn_summarize_output(tn_output_result *output);

// The size of the axis of classes, or 0 if the tensor cannot hold scores. That axis is the last
// one, but for trailing sizes of 1 after the second axis, as in [batch, classes, 1, 1].
size_t tn_class_count(const tn_tensor *scores);
// Ranks each row of an output that has classes. Equal scores keep their order, and NaN comes last.
// `labels` is NULL, or has an element for each class.
tn_status tn_rank_classes(tn_arena *arena, size_t top, const tn_tensor *labels,
                          tn_output_result *output);

#endif
