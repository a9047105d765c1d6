// A file that appears whole or not at all.
#ifndef TN_BASE_OUTPUT_FILE_H
#define TN_BASE_OUTPUT_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/status.h"

// Written under a temporary name beside its target. A target that is a device or a pipe, such as
// /dev/stdout, is written in place.
typedef struct tn_output_file {
  FILE *stream;
  char *buffer;
  uint64_t size;
  uint64_t started;  // How much of it the disk was told to take so far.
  int error;         // The errno of the first failed write, which tn_output_sync reports.
  bool skips_sync;   // Set after opening, by a caller that syncs many files at once.
  char path[PATH_MAX];
  char temporary[PATH_MAX];
} tn_output_file;

// Fails with TN_BAD_ARGUMENT if `path` is the file `subject`, by whatever name. Either may be NULL.
tn_status tn_output_spare(const char *path, const char *subject);

tn_status tn_output_open(tn_output_file *file, const char *path);
void tn_output_write(tn_output_file *file, const void *data, size_t size);
// Sets the disk to work on what was written, without waiting. Large writes do this by themselves.
void tn_output_start_sync(tn_output_file *file);
// Puts the bytes on disk. Sync every file of a set before committing any.
tn_status tn_output_sync(tn_output_file *file);
// Syncs if that is still to do, and gives the file its name.
tn_status tn_output_commit(tn_output_file *file);
// Removes what was not committed. Call it after every open, failed or not; a zeroed file is fine.
void tn_output_close(tn_output_file *file);

#endif
