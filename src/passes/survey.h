// What can be known about the values of any model, however broken, without changing it.
#ifndef TN_PASSES_SURVEY_H
#define TN_PASSES_SURVEY_H

#include "analysis/declarations.h"

// It works on a copy that is sorted and has its functions inlined. It must not move once started.
typedef struct tn_survey {
  tn_inference inference;  // Of the copy.
  tn_model *copy;
  tn_value **values;  // The copy's, by the ids of the model's.
  tn_node **nodes;    // Likewise. Calls of functions and large Constants are marked removed.
  size_t value_count;
} tn_survey;

// See tn_symbols for `takes_as_meant`. Free the survey even if this fails.
tn_status tn_survey_start(tn_survey *survey, tn_model *model, bool takes_as_meant);
void tn_survey_free(tn_survey *survey);

// For a value that the model had when surveyed. Never NULL, but the type and rank may be unknown.
const tn_operand *tn_survey_facts(const tn_survey *survey, const tn_value *value);

#endif
