#include "report/owned_result.h"

#include <string.h>

#include "base/output_file.h"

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

tn_status tn_result_note_files(void *result, const tn_model *model) {
  tn_result_owner *owner = tn_result_owner_of(result);
  for (size_t i = 0; i < model->file_links.count; i++) {
    const char *path = model->file_links.items[i].data;
    TN_TRY(tn_arena_copy(&owner->arena, path, strlen(path), &path));
    TN_APPEND(&owner->arena, owner->data_files, path);
  }
  return NULL;
}

tn_status tn_result_spare(const void *result, const char *path) {
  const tn_result_owner *owner = tn_result_owner_of(result);
  for (size_t i = 0; i < owner->data_files.count; i++)
    TN_TRY(tn_output_spare(path, owner->data_files.items[i]));
  return tn_output_spare(path, owner->subject);
}

void tn_result_free(void *result) {
  if (result) tn_arena_free(&tn_result_owner_of(result)->arena);
}
