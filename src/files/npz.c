#include "files/npz.h"

#include "base/module.h"
#include "files/file_bytes.h"
#include "files/modules/zip.h"
#include "files/npy.h"

typedef struct npz_reader {
  tn_context *context;
  tn_arena *arena;
  tn_named_tensors *arrays;
} npz_reader;

// The second mark begins an archive with no members.
bool tn_is_npz(tn_bytes file) {
  return tn_bytes_start_with(file, "PK\3\4") || tn_bytes_start_with(file, "PK\5\6");
}

static tn_status add_array(void *state, const char *name, tn_bytes content) {
  const npz_reader *reader = state;
  tn_named_tensor array;
  TN_TRY(tn_explain(tn_npy_parse(reader->context, content, &array.tensor), "member '%s'", name));
  TN_TRY(tn_arena_adopt_tensor(reader->arena, array.tensor));
  const char *dot = strrchr(name, '.');
  size_t length = dot && !strcmp(dot, ".npy") ? (size_t)(dot - name) : strlen(name);
  TN_TRY(tn_arena_copy(reader->arena, name, length, &array.name));
  TN_APPEND(reader->arena, *reader->arrays, array);
  return NULL;
}

tn_status tn_npz_parse(tn_context *context, tn_bytes file, tn_arena *arena,
                       tn_named_tensors *arrays) {
  static tn_module module = {"zip", "reading .npz files"};
  const tn_zip_module *zip;
  TN_TRY(tn_module_load(&module, &zip));
  return zip->each_member(context, file, add_array, &(npz_reader){context, arena, arrays});
}
