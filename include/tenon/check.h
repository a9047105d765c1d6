// Everything that is wrong with a model, in one run.
#ifndef TENON_CHECK_H
#define TENON_CHECK_H

#include "tenon/report.h"
#include "tenon/session.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_finding {
  // A note breaks no rule. It marks what could not be checked, such as an unknown operator.
  bool is_note;
  const char *message;
  tn_node_label node;  // Both names are NULL if no node is to blame.
  // "" for the main graph; otherwise a path such as "If_3/then_branch" or "function local:Gelu".
  const char *graph;
  size_t repeats;  // How many more places have the same cause.
} tn_finding;

typedef struct tn_check_result {
  const tn_finding *findings;  // Those without a node first, then by node.
  size_t finding_count;
  size_t fault_count;  // The findings that are not notes.
} tn_check_result;

// Checks the structure, the nodes against their schemas, and the types and shapes. A fault is a
// finding, not an error. Large weights are measured, not loaded.
//
// This takes the model apart, so that one fault does not cause others: only free it afterwards.
TN_API tn_status tn_check(tn_model *model, tn_check_result **result);
TN_API tn_status tn_check_result_write(const tn_check_result *result, tn_report_format format,
                                       FILE *stream);
TN_API void tn_check_result_free(tn_check_result *result);

#ifdef __cplusplus
}
#endif
#endif
