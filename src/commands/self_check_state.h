// The inside of the self-check: what is compared, and how each model is run.
#ifndef TN_COMMANDS_SELF_CHECK_STATE_H
#define TN_COMMANDS_SELF_CHECK_STATE_H

#include "commands/self_check.h"
#include "measure/subject.h"
#include "measure/trial_runs.h"

// Arrays of two are indexed by these.
enum { TN_ORIGINAL, TN_CHANGED };

// An output, or a probe: a value that an output would hide an error in, as a Softmax does its
// logits, or a Concat its smaller parts.
typedef struct tn_watched_value {
  const char *names[2];
  tn_output_traits traits;
  bool is_probe;
  size_t logits;  // Of a Softmax: the position of the probe on its input. Otherwise 0.
} tn_watched_value;

typedef struct tn_self_checker {
  tn_arena arena;
  const tn_self_check_options *options;
  tn_model *models[2];
  tn_subject subjects[2];
  tn_session *session;  // Only one is open at a time.
  int open_side;
  tn_port_list inputs[2];
  size_t *input_sources;  // For each of the changed model's inputs, the original's.
  tn_trial_maker maker;   // Of the original's inputs.
  TN_LIST(tn_watched_value) watched;
  bool is_small;  // Both can run node by node, which shares no pass with the optimizer.
  bool is_random, draws_alike;
} tn_self_checker;

tn_status tn_self_check_prepare(tn_self_checker *checker, int side);
// Pairs the inputs and the outputs of the prepared subjects.
tn_status tn_self_check_pair(tn_self_checker *checker);
// Closes any session first.
tn_status tn_self_check_open(tn_self_checker *checker, int side, bool node_by_node);
// Runs the open session on the original's inputs. There is a result for each watched value.
tn_status tn_self_check_run(tn_self_checker *checker, tn_tensor *const *inputs,
                            tn_tensor ***results);
void tn_self_checker_free(tn_self_checker *checker);

// Makes `others`, the original's `inputs` at the sizes that the changed model fixes, or at 2 where
// it frees a size of 1. It changes `inputs` to be copies along the same axes. `is_spread` is false
// if no size differs, or if copies cannot bridge the difference.
tn_status tn_self_check_spread_inputs(tn_self_checker *checker, tn_tensor **inputs,
                                      tn_tensor ***others, bool *is_spread);
// The relative error between results that are copies of each other; infinite if they do not match.
tn_status tn_self_check_match_copies(tn_self_checker *checker, tn_tensor *const *expected,
                                     tn_tensor *const *found, double *error);

#endif
