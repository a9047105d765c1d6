// Many files that appear in a folder together or not at all.
#ifndef TN_FILES_STAGED_FOLDER_H
#define TN_FILES_STAGED_FOLDER_H

#include "base/arena.h"

// Files are written to a hidden folder inside the target.
typedef struct tn_staged_folder {
  tn_arena arena;
  const char *target;
  const char *stage;       // Put the files here, laid out as they are to be in the target.
  const char *hidden;      // Holds the stage, and what is replaced until all is in place.
  size_t existing_length;  // Of the start of `target` that was there before.
  TN_LIST(const char *) retired;
  TN_LIST(const char *) moves;  // Each from, then to.
  // The caller sets this for many files, and then does not sync each. The commit syncs the whole
  // file system in their place, which also waits for what other programs wrote.
  bool syncs_at_once;
  bool is_committed;
} tn_staged_folder;

// Creates the target where it is missing. Close the folder even if this fails.
tn_status tn_staged_open(tn_staged_folder *folder, const tn_context *context, const char *target);
// Has the commit remove a file of the target, given by its whole path.
tn_status tn_staged_retire(tn_staged_folder *folder, const char *path);
// Merges the stage into the target. Files of the same name are replaced, and others stay.
tn_status tn_staged_commit(tn_staged_folder *folder);
// Unless the commit succeeded, the target is then as it was. A zeroed folder is fine.
void tn_staged_close(tn_staged_folder *folder);

#endif
