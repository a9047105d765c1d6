#include "commands/made_up_inputs.h"

#include "commands/samples.h"

bool tn_samples_are_given(const tn_samples_options *options) {
  return options->input_count || options->tensor_count || options->next_sample ||
         options->state_count;
}

tn_status tn_make_up_inputs(tn_trial_maker *maker, tn_session *session,
                            const tn_samples_options *options, tn_trial_run *run) {
  *run = (tn_trial_run){.trial.seed = options->seed};
  TN_TRY(tn_search_trials(maker, session, run));
  if (!run->outputs)
    return tn_fail(TN_BAD_INPUT, "no inputs were given, and the model runs on no random ones: %s",
                   maker->failure.chars);
  TN_TRY(tn_avoid_nan(maker, session, run));
  tn_text list = {0};
  for (size_t i = 0; i < maker->inputs->count; i++) {
    tn_text_add_name(&list, maker->inputs->items[i]->value->name);
    tn_text_add(&list, " %s", tn_value_text(run->inputs[i]).chars);
  }
  return tn_note_random_data(options, &list);
}
