// Zip archives, through libzip.
#include "files/modules/zip.h"

#include <zip.h>

#include "base/module.h"

static tn_status archive_error(zip_error_t *error) {
  return tn_fail(zip_error_code_zip(error) == ZIP_ER_MEMORY ? TN_OUT_OF_MEMORY : TN_BAD_INPUT,
                 "the archive is damaged or cut short (%s)", zip_error_strerror(error));
}

static tn_status unpack(zip_t *archive, const zip_stat_t *facts, void *content) {
  zip_file_t *member = zip_fopen_index(archive, facts->index, 0);
  if (!member) return archive_error(zip_get_error(archive));
  // libzip compares the checksum only when a read meets the end.
  char beyond;
  bool whole = zip_fread(member, content, facts->size) == (zip_int64_t)facts->size &&
               zip_fread(member, &beyond, 1) == 0;
  zip_error_t *error = zip_file_get_error(member);
  if (!whole && zip_error_code_zip(error) == ZIP_ER_OK) zip_error_set(error, ZIP_ER_INCONS, 0);
  tn_status status = whole ? NULL : archive_error(error);
  zip_fclose(member);
  return status;
}

static tn_status visit_member(tn_context *context, zip_t *archive, zip_uint64_t index,
                              tn_zip_member_fn visit, void *state) {
  zip_stat_t facts;
  if (zip_stat_index(archive, index, 0, &facts) != 0) return archive_error(zip_get_error(archive));
  // As a tensor, the memory comes from the context and counts against its limit.
  int64_t size = facts.size > INT64_MAX ? INT64_MAX : (int64_t)facts.size;
  tn_tensor *content;
  TN_TRY(tn_tensor_create(context, TN_UINT8, 1, &size, &content));
  tn_status status = unpack(archive, &facts, tn_tensor_data(content));
  if (!status) status = visit(state, facts.name, (tn_bytes){tn_tensor_data(content), facts.size});
  tn_tensor_release(content);
  return status;
}

static tn_status each_member(tn_context *context, tn_bytes file, tn_zip_member_fn visit,
                             void *state) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t *source = zip_source_buffer_create(file.data, file.size, 0, &error);
  zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
  tn_status status = archive ? NULL : archive_error(&error);
  zip_error_fini(&error);
  if (!archive) {
    zip_source_free(source);
    return status;
  }
  zip_int64_t count = zip_get_num_entries(archive, 0);
  for (zip_int64_t i = 0; i < count && !status; i++)
    status = visit_member(context, archive, (zip_uint64_t)i, visit, state);
  zip_discard(archive);
  return status;
}

TN_MODULE_TABLE(tn_zip_module) = {each_member};
