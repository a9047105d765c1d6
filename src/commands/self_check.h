// Runs a model before and after a change, on generated inputs, to see that the results stayed.
#ifndef TN_COMMANDS_SELF_CHECK_H
#define TN_COMMANDS_SELF_CHECK_H

#include "tenon/samples.h"
#include "tenon/self_check.h"

// How the change altered the inputs. A field left at zero means that it did not.
//
// Inputs and outputs are paired by name, and the rest by position, so renaming needs no mention.
// Nor does resizing: a size that either model fixes is used for both. Where they fix different
// sizes, the results are compared only if that axis proves to be a batch, and one size is 1.
typedef struct tn_self_check_options {
  // Inputs of the original, by its names, that the changed model holds as constants.
  const tn_named_tensor *frozen;
  size_t frozen_count;
  // For a change that may give a name to another value than had it, as swapping two names does.
  bool pair_by_position;
} tn_self_check_options;

// Fails with TN_BAD_MODEL if the results differ, or if only the original runs. It is no error that
// nothing could be compared: `outcome` then says why. Neither model is changed. `options` may be
// NULL.
tn_status tn_run_self_check(tn_model *original, tn_model *changed,
                            const tn_self_check_options *options, tn_self_check *outcome);

#endif
