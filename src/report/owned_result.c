#include "report/owned_result.h"

#include <string.h>

tn_status tn_result_create(const tn_context *context, const char *subject, size_t size,
                           void *result) {
  tn_arena arena = {context};
  const char *kept = NULL;
  tn_result_owner *owner;
  if (subject) TN_TRY(tn_arena_copy(&arena, subject, strlen(subject), &kept));
  tn_status status = tn_arena_allocate(&arena, 1, sizeof *owner + size, &owner);
  if (status) {
    tn_arena_free(&arena);
    return status;
  }
  owner->arena = arena;
  owner->subject = kept;
  memcpy(result, &(char *){owner->result}, sizeof(char *));
  return NULL;
}

void tn_result_free(void *result) {
  if (result) tn_arena_free(&tn_result_owner_of(result)->arena);
}
