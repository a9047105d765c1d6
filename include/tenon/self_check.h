// What a command that rewrites a model found when it ran the result against the original.
#ifndef TENON_SELF_CHECK_H
#define TENON_SELF_CHECK_H

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// Results that differ are not a verdict but an error of the command.
typedef enum tn_self_check_verdict {
  TN_SELF_CHECK_SKIPPED,  // It was not asked for.
  TN_SELF_CHECK_MATCHED,
  TN_SELF_CHECK_IMPOSSIBLE,
} tn_self_check_verdict;

// It owns no memory.
typedef struct tn_self_check {
  tn_self_check_verdict verdict;
  // Of a match: the largest error in any output, as a share of that output's largest magnitude.
  double error;
  // One sentence for the user, without a full stop: how well the results match, or why they could
  // not be compared. It may hold names from the model. Empty if the check was skipped.
  char summary[512];
} tn_self_check;

// "skipped", "matched" or "impossible".
TN_API const char *tn_self_check_verdict_name(tn_self_check_verdict verdict);

#ifdef __cplusplus
}
#endif
#endif
