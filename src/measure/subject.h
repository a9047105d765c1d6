// A model made ready to be measured against another.
#ifndef TN_MEASURE_SUBJECT_H
#define TN_MEASURE_SUBJECT_H

#include "graph/constant.h"
#include "measure/difference.h"

// What went into a value.
enum {
  TN_TRAIT_HALF = 1 << 0,  // Floating-point numbers of 16 bits.
  TN_TRAIT_QUANTIZED = 1 << 1,
  TN_TRAIT_RANDOM = 1 << 2,
  TN_TRAIT_VARYING = 1 << 3,  // The elements of an input.
};

// What decides how closely an output can be expected to match.
typedef struct tn_output_traits {
  unsigned flags;
  bool is_quantized_integer;
  double step;  // Of the DequantizeLinear that gives it, or 0.
} tn_output_traits;

// A copy that is sorted, has its functions inlined, and has no dead nodes. Each random node gets a
// seed from its output's name, so that its counterpart in another subject draws the same numbers.
typedef struct tn_subject {
  tn_model *model;
  uint8_t *traits;  // By value id.
  // Subjects that agree in this draw alike on the same run of a new session. 0 if none is drawn.
  uint64_t random_signature;
} tn_subject;

// Of `options`, which may be NULL, only the outputs count. Free the subject even if this fails.
tn_status tn_subject_prepare(tn_model *model, const tn_session_options *options,
                             tn_subject *subject);
void tn_subject_free(tn_subject *subject);
// The session takes the subject's model, also when this fails.
tn_status tn_subject_open(tn_subject *subject, const tn_session_options *options, bool as_written,
                          tn_session **session);

// For a value of the subject's main graph.
tn_output_traits tn_subject_traits(const tn_subject *subject, const tn_value *value);
// The looser of the two.
tn_output_traits tn_merge_traits(tn_output_traits a, tn_output_traits b);
// The largest error that still matches: 1e-4 of the magnitude, 1e-2 of it after 16-bit floats, two
// steps after quantization, and none for integers.
double tn_default_bound(tn_output_traits traits, const tn_difference *difference);

typedef struct tn_numbers {
  tn_dtype type;
  const void *data;
  size_t count;
} tn_numbers;

// The elements of a constant scalar or vector. There are none for any other value, or if they
// cannot be read.
tn_numbers tn_stored_numbers(const tn_value *value);
// Goes back through the nodes that only rearrange or cast a value. NULL if no node makes it.
const tn_node *tn_computing_node(const tn_value *value);

// Runs a session. `arena` owns the outputs.
tn_status tn_run_into(tn_session *session, tn_tensor *const *inputs, const tn_run_options *options,
                      tn_arena *arena, tn_tensor ***outputs);

#endif
