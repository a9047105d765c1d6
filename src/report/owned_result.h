// What comes before a public result in memory, for the functions that are given only the result.
#ifndef TN_REPORT_OWNED_RESULT_H
#define TN_REPORT_OWNED_RESULT_H

#include <stdalign.h>

#include "graph/graph.h"

typedef struct tn_result_owner {
  tn_arena arena;                    // Holds the result and all that it points to.
  const char *subject;               // The file that the result describes, or NULL.
  TN_LIST(const char *) data_files;  // Those that hold its weights.
  alignas(max_align_t) char result[];
} tn_result_owner;

// Notes the files that hold the model's weights, for tn_result_spare.
tn_status tn_result_note_files(void *result, const tn_model *model);
// Fails if a report at `path` would replace a file of the model that the result describes.
tn_status tn_result_spare(const void *result, const char *path);

// Stores a zeroed result of `size` bytes in the pointer that `result` points to.
tn_status tn_result_create(const tn_context *context, const char *subject, size_t size,
                           void *result);
// Takes NULL too.
void tn_result_free(void *result);

static inline tn_result_owner *tn_result_owner_of(const void *result) {
  void *owner = (char *)result - offsetof(tn_result_owner, result);
  return owner;
}

#endif
