// Folders of samples, and folders of results.
#ifndef TN_FILES_FOLDER_H
#define TN_FILES_FOLDER_H

#include "base/arena.h"

typedef struct tn_folder_entry {
  const char *path;
  const char *name;  // The end of the path: the part below the folder.
} tn_folder_entry;

typedef struct tn_folder_listing {
  TN_LIST(tn_folder_entry) samples;
  size_t other_count;  // Files that by their names are not samples.
  const char *first_other;
} tn_folder_listing;

bool tn_is_folder(const char *path);
// A folder with input_0.pb in it is one sample, as in ONNX's backend tests.
bool tn_is_test_data_set(const char *path);
// Ignores case. `extension` includes the dot.
bool tn_has_extension(const char *path, const char *extension);

// Lists the samples at any depth, by name, with 2 before 10. Hidden files and folders are left out.
tn_status tn_list_samples(tn_arena *arena, const char *folder, tn_folder_listing *listing);

// Creates the folder and its parents, where they are missing.
tn_status tn_make_folders(const char *path);

// Gives each name a different file name, also for file systems that ignore case, made only of
// letters, digits, '-', '_' and inner dots. A name that is already such a one keeps it.
tn_status tn_safe_file_names(tn_arena *arena, const char *const *names, size_t count,
                             const char **file_names);

#endif
