// Joining two models into one.
#ifndef TENON_MERGE_H
#define TENON_MERGE_H

#include "tenon/model.h"

#ifdef __cplusplus
extern "C" {
#endif

// An output of the first model, and the input of the second that it feeds.
typedef struct tn_join {
  const char *output, *input;
} tn_join;

// With no joins, the two models stand side by side.
typedef struct tn_merge_options {
  const tn_join *joins;
  size_t join_count;
  // Told of an input, an output or a key of the metadata that had to take another name.
  void (*on_note)(void *state, const char *note);
  // Told of each change of opset.
  void (*on_detail)(void *state, const char *detail);
  void *state;
} tn_merge_options;

// The result has the inputs and outputs that were not joined, the first model's first, and the
// higher of each opset. It shares the weights of both, which stay as they were and may be freed.
TN_API tn_status tn_merge(tn_model *first, tn_model *second, const tn_merge_options *options,
                          tn_model **merged);

#ifdef __cplusplus
}
#endif
#endif
