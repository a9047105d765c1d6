// A model as one HTML page that needs nothing else.
#ifndef TENON_VIEW_H
#define TENON_VIEW_H

#include <stddef.h>

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_view_options {
  const char *profile;  // A profile of ONNX Runtime's or Tenon's, for the time of each node.
  const char *title;    // By default, the model's file name.
} tn_view_options;

typedef struct tn_view_summary {
  size_t node_count;  // On the page, which shows a function's body once for each call.
  // The profile's steps, and those among them that name no node, such as a runtime's own fusions.
  size_t step_count, unplaced_step_count;
} tn_view_summary;

// Takes any model that loads, and reads only its small weights. `options` and `summary` may be
// NULL. The page appears whole or not at all.
TN_API tn_status tn_view_model(tn_model *model, const char *page, const tn_view_options *options,
                               tn_view_summary *summary);

#ifdef __cplusplus
}
#endif
#endif
