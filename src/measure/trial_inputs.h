// Made-up inputs for a model that nobody has described. No one guess suits every model, so they
// are numbered, likeliest first, and the caller tries them in turn.
#ifndef TN_MEASURE_TRIAL_INPUTS_H
#define TN_MEASURE_TRIAL_INPUTS_H

#include "graph/graph.h"

typedef enum tn_trial_integers {
  TN_TRIAL_VARIED,
  TN_TRIAL_BINARY,
  TN_TRIAL_ONES,
  TN_TRIAL_ZEROS,
  TN_TRIAL_INTEGERS_COUNT,
} tn_trial_integers;

enum { TN_TRIAL_SIZES_COUNT = 14 };

typedef struct tn_trial {
  uint64_t seed;
  int sizes;  // Below TN_TRIAL_SIZES_COUNT.
  tn_trial_integers integers;
  bool is_positive;   // Floats lie between 0 and 1, and not between -1 and 1.
  bool other_branch;  // Lone flags and numbers take values that should switch an If.
  // Moves each float by up to this share of itself, in a way that `nudge_seed` decides.
  double nudge;
  uint64_t nudge_seed;
} tn_trial;

typedef struct tn_trial_maker {
  tn_arena *arena;
  const tn_port_list *inputs;
  const tn_run_options *run;    // May be NULL.
  tn_map fixed_sizes;           // By the size's name.
  const tn_type **constraints;  // By input.
  bool has_conflict;            // A constraint fixes a size that its input fixes otherwise.
  tn_text failure;              // Why the first trial that did not run failed.
  // Set by tn_make_trial: whether the trial's fields of these names made any difference.
  bool uses_sizes, uses_integers, uses_floats, uses_other_branch;
  size_t element_count;  // Of the last trial.
} tn_trial_maker;

// Gives every input's size of the same name as `dim` that size.
tn_status tn_trial_fix_size(tn_trial_maker *maker, const tn_declared_dim *dim, int64_t size);
// Where the input leaves a size free and `type` fixes it, that size is used.
tn_status tn_trial_constrain(tn_trial_maker *maker, size_t input, const tn_type *type);
// `arena` owns the tensors. Fails with TN_OVER_LIMIT where guessed sizes multiply to too much.
tn_status tn_make_trial(tn_trial_maker *maker, const tn_trial *trial, tn_arena *arena,
                        tn_tensor ***inputs);

#endif
