// A survey that also knows the values inside each call of a function.
#ifndef TN_PASSES_CALL_SURVEY_H
#define TN_PASSES_CALL_SURVEY_H

#include "passes/survey.h"

// It must not move once started.
typedef struct tn_call_survey {
  tn_survey survey;
  tn_model *model;  // The one to walk: the one given, or a copy if it has functions.
  bool owns_model;
  tn_arena arena;
  tn_map twins;  // By path, the surveyed nodes that stand for a node of a function.
} tn_call_survey;

// Free the survey even if this fails.
tn_status tn_call_survey_start(tn_call_survey *self, tn_model *model);
void tn_call_survey_free(tn_call_survey *self);

// A call is known by its path: "" for the main graph, or NULL for a function on its own. Gives the
// path inside `caller`, or NULL if that call could not be followed.
tn_status tn_call_survey_enter(tn_call_survey *self, const char *path, const tn_node *caller,
                               const char **inner);

// The surveyed node that stands for `node` in a call, or NULL. Not for a node that is a call.
const tn_node *tn_call_survey_twin(const tn_call_survey *self, const char *path,
                                   const tn_node *node);

// Sets what is known of the node's inputs and outputs in a table by value id.
void tn_call_survey_note(const tn_call_survey *self, const char *path, const tn_node *node,
                         const tn_operand **facts);

#endif
