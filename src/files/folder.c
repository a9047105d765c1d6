#include "files/folder.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/map.h"

// Leaves room within NAME_MAX for a number and an extension.
enum { LONGEST_FILE_NAME = 200 };

bool tn_is_folder(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

bool tn_is_test_data_set(const char *path) {
  char first[PATH_MAX];
  return snprintf(first, sizeof first, "%s/input_0.pb", path) < PATH_MAX && !access(first, F_OK);
}

bool tn_has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && !strcasecmp(dot, extension);
}

static bool is_sample_file(const char *name) {
  static const char *const extensions[] = {".npy",  ".npz", ".pb",   ".bmp", ".j2k", ".jp2",
                                           ".jpeg", ".jpg", ".pbm",  ".pgm", ".png", ".pnm",
                                           ".ppm",  ".tif", ".tiff", ".webp"};
  for (size_t i = 0; i < TN_COUNT_OF(extensions); i++)
    if (tn_has_extension(name, extensions[i])) return true;
  return false;
}

static int compare_entries(const FTSENT **a, const FTSENT **b) {
  return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static tn_status add_entry(tn_arena *arena, const FTSENT *entry, size_t folder_length,
                           bool is_sample, tn_folder_listing *listing) {
  if (!is_sample && listing->other_count++) return NULL;
  char *path;
  TN_TRY(tn_arena_copy(arena, entry->fts_path, entry->fts_pathlen, &path));
  const char *name = path + folder_length + strspn(path + folder_length, "/");
  if (is_sample)
    TN_APPEND(arena, listing->samples, (tn_folder_entry){path, name});
  else
    listing->first_other = name;
  return NULL;
}

static tn_status walk(tn_arena *arena, FTS *tree, const char *folder, tn_folder_listing *listing) {
  for (;;) {
    errno = 0;
    FTSENT *entry = fts_read(tree);
    if (!entry) return errno ? tn_fail_errno("list", folder) : NULL;
    int kind = entry->fts_info;
    if (kind == FTS_DNR || kind == FTS_ERR) {
      errno = entry->fts_errno;
      return tn_fail_errno("list", entry->fts_path);
    }
    if (entry->fts_level == FTS_ROOTLEVEL || kind == FTS_DP || kind == FTS_DC) continue;
    if (entry->fts_name[0] == '.') {
      fts_set(tree, entry, FTS_SKIP);
    } else if (kind != FTS_D) {
      TN_TRY(add_entry(arena, entry, strlen(folder), is_sample_file(entry->fts_name), listing));
    } else if (tn_is_test_data_set(entry->fts_path)) {
      fts_set(tree, entry, FTS_SKIP);
      TN_TRY(add_entry(arena, entry, strlen(folder), true, listing));
    }
  }
}

tn_status tn_list_samples(tn_arena *arena, const char *folder, tn_folder_listing *listing) {
  *listing = (tn_folder_listing){0};
  // Data sets are often folders of links, so links are followed; fts notices cycles.
  char *const roots[] = {(char *)folder, NULL};
  FTS *tree = fts_open(roots, FTS_LOGICAL, compare_entries);
  if (!tree) return tn_fail_errno("list", folder);
  tn_status status = walk(arena, tree, folder, listing);
  fts_close(tree);
  return status;
}

tn_status tn_make_folders(const char *path) {
  char prefix[PATH_MAX];
  errno = ENAMETOOLONG;
  if (strlen(path) >= sizeof prefix) return tn_fail_errno("create the folder", path);
  const char *end = path;
  do {
    end += strspn(end, "/");
    end += strcspn(end, "/");
    *(char *)mempcpy(prefix, path, (size_t)(end - path)) = '\0';
    if (mkdir(prefix, 0777) == 0) continue;
    int error = errno;
    if (tn_is_folder(prefix)) continue;
    errno = error;
    return tn_fail_errno("create the folder", prefix);
  } while (*end);
  return NULL;
}

static tn_status replace_unsafe(tn_arena *arena, const char *name, char **safe) {
  static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  if (!name[0]) name = "_";
  TN_TRY(tn_arena_copy(arena, name, strnlen(name, LONGEST_FILE_NAME), safe));
  for (char *next = *safe; *(next += strspn(next, allowed));) *next = '_';
  // A leading dot would hide the file, and a leading dash would make it an option.
  if (**safe == '.' || **safe == '-') **safe = '_';
  return NULL;
}

// Takes `name` if no name that differs from it only by case is taken.
static tn_status claim(tn_arena *arena, tn_map *taken, const char *name, const char **claimed) {
  char *key;
  TN_TRY(tn_arena_copy(arena, name, strlen(name), &key));
  for (char *next = key; *next; next++)
    if (*next >= 'A' && *next <= 'Z') *next += 'a' - 'A';
  if (tn_map_get_name(taken, key)) return NULL;
  *claimed = name;
  return tn_map_put_name(arena, taken, key, key);
}

tn_status tn_safe_file_names(tn_arena *arena, const char *const *names, size_t count,
                             const char **file_names) {
  tn_map taken = {0};
  char **safe;
  TN_TRY(TN_NEW(arena, safe, count));
  for (size_t i = 0; i < count; i++) {
    file_names[i] = NULL;
    TN_TRY(replace_unsafe(arena, names[i], &safe[i]));
    if (!strcmp(safe[i], names[i])) TN_TRY(claim(arena, &taken, safe[i], &file_names[i]));
  }
  for (size_t i = 0; i < count; i++) {
    const char *candidate = safe[i];
    // Numbering from the name's position keeps many equal names from all trying 2, 3, 4...
    for (size_t number = i; !file_names[i]; number++) {
      TN_TRY(claim(arena, &taken, candidate, &file_names[i]));
      if (!file_names[i]) TN_TRY(tn_arena_format(arena, &candidate, "%s_%zu", safe[i], number));
    }
  }
  return NULL;
}
