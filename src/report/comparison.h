// Building up the result of `compare`, a sample at a time.
#ifndef TN_REPORT_COMPARISON_H
#define TN_REPORT_COMPARISON_H

#include "measure/subject.h"
#include "tenon/compare.h"

typedef struct tn_compared_output {
  tn_output_traits traits;
  tn_difference total;
  double badness;  // The highest so far: an error over its tolerance.
} tn_compared_output;

// It lives in its own arena.
typedef struct tn_comparison_tally {
  tn_comparison result;  // First, so that the public functions find the rest.
  tn_arena arena;
  const tn_compare_options *options;  // Valid only while samples are added.
  tn_tensor *labels;
  tn_output_error *errors;
  tn_compared_output *outputs;
  TN_LIST(tn_sample_error) worst_samples;
  TN_LIST(double) worst_badnesses;
  TN_LIST(tn_class_change) class_changes;
} tn_comparison_tally;

// The caller fills in the outputs' names and traits, and frees the result even if this fails.
tn_status tn_tally_start(tn_context *context, const tn_compare_options *options,
                         tn_comparison_tally **tally);
tn_status tn_tally_set_output_count(tn_comparison_tally *tally, size_t count);
// `found` is in the order of `expected`, with NULL for an output that the second model lacks.
tn_status tn_tally_add(tn_comparison_tally *tally, const char *sample, tn_tensor *const *expected,
                       tn_tensor *const *found, tn_arena *scratch, double *badness);
void tn_tally_finish(tn_comparison_tally *tally);

#endif
