// What comes before a public result in memory, for the functions that are given only the result.
#ifndef TN_REPORT_OWNED_RESULT_H
#define TN_REPORT_OWNED_RESULT_H

#include <stdalign.h>

#include "base/arena.h"

typedef struct tn_result_owner {
  tn_arena arena;       // Holds the result and all that it points to.
  const char *subject;  // The file that the result describes, or NULL.
  alignas(max_align_t) char result[];
} tn_result_owner;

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
