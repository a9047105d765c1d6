// Inputs for a command that was given none, where any that the model runs on will do.
#ifndef TN_COMMANDS_MADE_UP_INPUTS_H
#define TN_COMMANDS_MADE_UP_INPUTS_H

#include "measure/trial_runs.h"
#include "tenon/samples.h"

bool tn_samples_are_given(const tn_samples_options *options);
// Searches with the options' seed, and tells their on_note what was found. Fails if nothing runs.
tn_status tn_make_up_inputs(tn_trial_maker *maker, tn_session *session,
                            const tn_samples_options *options, tn_trial_run *run);

#endif
