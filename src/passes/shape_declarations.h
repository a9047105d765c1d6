// Bringing what a model declares in line with new sizes of its inputs.
#ifndef TN_PASSES_SHAPE_DECLARATIONS_H
#define TN_PASSES_SHAPE_DECLARATIONS_H

#include "passes/size_trace.h"

// Forgets the declared sizes that the trace found to change, apart from the main graph's inputs'.
tn_status tn_loosen_declarations(tn_model *model, const tn_size_trace *trace);
// Gives the main graph's outputs and annotations the sizes and names that the survey knows.
tn_status tn_tighten_declarations(tn_model *model, const tn_survey *survey);

// Enters the nodes that inference refuses, for tn_check_no_new_faults.
tn_status tn_note_faults(const tn_survey *survey, tn_arena *arena, tn_map *faults);
// Fails on the first node that can be reached, is refused by inference and is not among `faults`.
tn_status tn_check_no_new_faults(tn_survey *survey, const tn_map *faults);
// Runtimes refuse to load a branch that cannot run, even one that is never taken. This replaces
// such an If with its other branch, and sets `*changed`: a new survey may then show more of them.
tn_status tn_drop_broken_branches(tn_model *model, tn_survey *survey, const tn_map *faults,
                                  bool *changed);

#endif
