// The command `compare`: two models on the same inputs. The first is the reference.
#ifndef TENON_COMPARE_H
#define TENON_COMPARE_H

#include "tenon/report.h"
#include "tenon/samples.h"

#ifdef __cplusplus
extern "C" {
#endif

// A field left at zero takes its default.
typedef struct tn_compare_options {
  // Any `outputs` are names in both models. The precision applies to the second model only.
  tn_session_options session;
  // They are read for the first model. Without any, sizes and values are found that it runs on.
  tn_samples_options samples;
  // With `has_tolerance`, an output may be off by atol + rtol * its largest magnitude. The default
  // is 1e-4 of that magnitude, 1e-2 after 16-bit floats, and two steps after quantization.
  bool has_tolerance;
  double atol, rtol;
  size_t worst;        // How many samples and changed classes to list. The default is 5.
  const char *labels;  // A file for tn_labels_read.
  bool layers;
  // The most runs to spend on the layers' effects. The default is 256, and less for huge graphs.
  size_t reruns;
  // Asked before each step. Returning true ends the command with TN_CANCELLED.
  bool (*should_stop)(void *state);
  void *state;
} tn_compare_options;

// Over all samples. An error is infinite where shapes, strings, NaNs or infinities differ.
typedef struct tn_output_error {
  const char *name;
  const char *second_name;  // NULL if the second model has no such output.
  double absolute_error;    // The largest.
  double relative_error;    // The largest, each over the largest magnitude in its own sample.
  double norm_error;        // The error's Euclidean norm over the first model's.
  double tolerance;         // On the absolute error, in the sample that came off worst.
  size_t element_count, unequal_count;
  size_t row_count, changed_row_count;  // Rows of scores, and those with another top class.
  const char *mismatch;  // How types, shapes, strings or NaNs differ; NULL if they do not.
  bool matches;
} tn_output_error;

// By the output that is furthest off for its tolerance.
typedef struct tn_sample_error {
  const char *sample;  // As in tn_sample; "0" for a lone one.
  const char *output;
  double absolute_error, relative_error;
  bool matches;
} tn_sample_error;

typedef struct tn_class_change {
  const char *sample, *output;
  size_t row;
  size_t first_class, second_class;
  const char *first_label, *second_label;  // NULL without labels.
} tn_class_change;

// The errors are Euclidean norms over the first model's.
typedef struct tn_layer_error {
  tn_node_label node;        // In the second model.
  const char *value;         // Its result, by the first model's name.
  size_t position;           // Among the layers, in the order that they run.
  double accumulated_error;  // With the second model running by itself.
  double own_error;          // With the layer reading the first model's values.
  double effect;      // Of the own error alone on the first model's outputs, in the worst sample.
  bool is_estimated;  // The effect is the layer's share of that of a group.
} tn_layer_error;

typedef struct tn_comparison {
  bool matches;  // Every sample ran, and every output is within its tolerance.
  size_t sample_count;
  size_t failed_count;  // Further samples, which could not be read or run. Each gets a note.
  const tn_output_error *outputs;
  size_t output_count;
  const tn_sample_error *worst_samples;  // Worst first, and only those that differ.
  size_t worst_sample_count;
  const tn_class_change *class_changes;  // The first few.
  size_t class_change_count;
  bool has_layers;
  const tn_layer_error *layers;  // By descending effect.
  size_t layer_count;
} tn_comparison;

// Inputs and outputs are paired by name, and the rest in order. It is no error that the results
// differ. `options` may be NULL. Free the comparison before the context.
TN_API tn_status tn_compare(tn_model *first, tn_model *second, const tn_compare_options *options,
                            tn_comparison **comparison);
TN_API void tn_comparison_free(tn_comparison *comparison);
TN_API tn_status tn_comparison_write(const tn_comparison *comparison, tn_report_format format,
                                     FILE *stream);

#ifdef __cplusplus
}
#endif
#endif
