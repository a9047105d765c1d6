#include "files/staged_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "files/folder.h"

enum { OPEN_FOLDERS = 8 };

// Cuts off the last name, and the slashes around it.
static size_t parent_length(const char *path, size_t length) {
  while (length && path[length - 1] == '/') length--;
  while (length && path[length - 1] != '/') length--;
  return length;
}

static size_t existing_length(const char *target) {
  char path[PATH_MAX];
  size_t length = strnlen(target, PATH_MAX - 1);
  for (struct stat found; length; length = parent_length(target, length)) {
    *(char *)mempcpy(path, target, length) = '\0';
    if (lstat(path, &found) == 0) break;
  }
  return length;
}

tn_status tn_staged_open(tn_staged_folder *folder, const tn_context *context, const char *target) {
  *folder = (tn_staged_folder){{context}};
  if (!*target) return tn_fail(TN_BAD_ARGUMENT, "the output folder's name is empty");
  const char *hidden;
  folder->existing_length = existing_length(target);
  TN_TRY(tn_arena_format(&folder->arena, &folder->target, "%s", target));
  TN_TRY(tn_make_folders(target));
  TN_TRY(tn_arena_format(&folder->arena, &hidden, "%s/.tenon-XXXXXX", target));
  if (!mkdtemp((char *)hidden)) return tn_fail_errno("write in", target);
  folder->hidden = hidden;
  TN_TRY(tn_arena_format(&folder->arena, &folder->stage, "%s/new", hidden));
  return tn_make_folders(folder->stage);
}

tn_status tn_staged_retire(tn_staged_folder *folder, const char *path) {
  TN_TRY(tn_arena_format(&folder->arena, &path, "%s", path));
  TN_APPEND(&folder->arena, folder->retired, path);
  return NULL;
}

// The record is made first, so that no move goes unrecorded for lack of memory.
static tn_status move(tn_staged_folder *folder, const char *from, const char *to,
                      const char *concerned) {
  size_t count = folder->moves.count;
  tn_status status = tn_list_grow(&folder->arena, &folder->moves, sizeof from);
  if (!status) status = tn_list_grow(&folder->arena, &folder->moves, sizeof to);
  if (!status && rename(from, to) != 0) status = tn_fail_errno("write", concerned);
  if (status) {
    folder->moves.count = count;
    return status;
  }
  folder->moves.items[count] = from;
  folder->moves.items[count + 1] = to;
  return NULL;
}

static tn_status set_aside(tn_staged_folder *folder, const char *path) {
  const char *aside;
  TN_TRY(tn_arena_format(&folder->arena, &aside, "%s/%zu", folder->hidden, folder->moves.count));
  return move(folder, path, aside, path);
}

static tn_status merge_folder(tn_staged_folder *folder, const char *from, const char *to);

// A link is never followed, so nothing is written outside the target.
static tn_status merge_entry(tn_staged_folder *folder, const char *from, const char *to,
                             const char *name) {
  struct stat old;
  TN_TRY(tn_arena_format(&folder->arena, &from, "%s/%s", from, name));
  TN_TRY(tn_arena_format(&folder->arena, &to, "%s/%s", to, name));
  if (lstat(to, &old) != 0) return move(folder, from, to, to);
  if (tn_is_folder(from) != S_ISDIR(old.st_mode))
    return tn_fail(TN_IO_ERROR, "cannot write '%s': %s is in the way", to,
                   S_ISDIR(old.st_mode) ? "a folder" : "a file or a link");
  if (S_ISDIR(old.st_mode)) return merge_folder(folder, from, to);
  TN_TRY(set_aside(folder, to));
  return move(folder, from, to, to);
}

static int is_named(const struct dirent *entry) {
  return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static tn_status merge_folder(tn_staged_folder *folder, const char *from, const char *to) {
  struct dirent **entries;
  int count = scandir(from, &entries, is_named, NULL);
  if (count < 0) return tn_fail_errno("read", from);
  tn_status status = NULL;
  for (int i = 0; i < count; i++) {
    if (!status) status = merge_entry(folder, from, to, entries[i]->d_name);
    free(entries[i]);
  }
  free(entries);
  return status;
}

static tn_status sync_stage(const tn_staged_folder *folder) {
  int descriptor = open(folder->stage, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  tn_status status =
      descriptor < 0 || syncfs(descriptor) != 0 ? tn_fail_errno("write in", folder->target) : NULL;
  if (descriptor >= 0) close(descriptor);
  return status;
}

tn_status tn_staged_commit(tn_staged_folder *folder) {
  if (folder->syncs_at_once) TN_TRY(sync_stage(folder));
  TN_TRY(merge_folder(folder, folder->stage, folder->target));
  for (size_t i = 0; i < folder->retired.count; i++)
    TN_TRY(set_aside(folder, folder->retired.items[i]));
  folder->is_committed = true;
  return NULL;
}

static int remove_entry(const char *path, const struct stat *found, int kind, struct FTW *place) {
  (void)found, (void)kind, (void)place;
  (void)remove(path);
  return 0;
}

static bool undo_moves(const tn_staged_folder *folder) {
  bool is_undone = true;
  for (size_t i = folder->moves.count; i; i -= 2)
    is_undone &= rename(folder->moves.items[i - 1], folder->moves.items[i - 2]) == 0;
  return is_undone;
}

static void remove_created(tn_staged_folder *folder) {
  char *path = (char *)folder->target;
  for (size_t length = strlen(path); length > folder->existing_length;
       length = parent_length(path, length)) {
    path[length] = '\0';
    if (rmdir(path) != 0 && errno != ENOENT && errno != EINVAL) return;
  }
}

void tn_staged_close(tn_staged_folder *folder) {
  // If a file could not be put back, the hidden folder has its only copy.
  if (folder->hidden && (folder->is_committed || undo_moves(folder)))
    (void)nftw(folder->hidden, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  if (folder->target && !folder->is_committed) remove_created(folder);
  tn_arena_free(&folder->arena);
}
