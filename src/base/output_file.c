#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum { BUFFER_SIZE = 64 << 10, SYNC_STEP = 4 << 20 };

// Such a name stands for a descriptor even where that leads to a regular file.
static bool names_descriptor(const char *path) {
  static const char *const prefixes[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/",
                                         "/proc/self/fd/"};
  for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
    if (!strncmp(path, prefixes[i], strlen(prefixes[i]))) return true;
  return false;
}

// Unlike mkstemp, this lets the umask decide who may read a new file.
static int create_temporary(tn_output_file *file, mode_t mode) {
  const char *slash = strrchr(file->path, '/');
  int folder_length = slash ? (int)(slash - file->path) + 1 : 0;
  int descriptor = -1;
  do {
    int length = snprintf(file->temporary, PATH_MAX, "%.*s.tenon-%d-%" PRIx64, folder_length,
                          file->path, (int)getpid(), tn_now_ns());
    errno = ENAMETOOLONG;
    if (length < PATH_MAX)
      descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  } while (descriptor < 0 && errno == EEXIST);
  if (descriptor < 0) file->temporary[0] = '\0';
  return descriptor;
}

tn_status tn_output_spare(const char *path, const char *subject) {
  struct stat target;
  struct stat source;
  if (!path || !subject || stat(path, &target) || stat(subject, &source) ||
      target.st_dev != source.st_dev || target.st_ino != source.st_ino)
    return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "'%s' would overwrite the file that it describes", path);
}

tn_status tn_output_open(tn_output_file *file, const char *path) {
  *file = (tn_output_file){0};
  errno = ENAMETOOLONG;
  if (snprintf(file->path, PATH_MAX, "%s", path) >= PATH_MAX) return tn_fail_errno("write", path);
  struct stat old;
  bool exists = stat(path, &old) == 0;
  int descriptor = names_descriptor(path) || (exists && !S_ISREG(old.st_mode))
                       ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
                       : create_temporary(file, exists ? old.st_mode & 0777 : 0666);
  if (descriptor < 0) return tn_fail_errno("write", path);
  file->stream = fdopen(descriptor, "wb");
  if (!file->stream) {
    close(descriptor);
    return tn_out_of_memory();
  }
  // Without one, the stream's own small buffer serves.
  file->buffer = malloc(BUFFER_SIZE);
  if (file->buffer) (void)setvbuf(file->stream, file->buffer, _IOFBF, BUFFER_SIZE);
  return NULL;
}

// The disk then works while the rest is copied, and the last sync has little left to wait for.
static void start_writing_back(tn_output_file *file, uint64_t end) {
  if (file->temporary[0] && !file->error)
    (void)sync_file_range(fileno(file->stream), (off_t)file->started, (off_t)(end - file->started),
                          SYNC_FILE_RANGE_WRITE);
  file->started = end;
}

void tn_output_start_sync(tn_output_file *file) {
  if (!file->error && fflush(file->stream) != 0) file->error = errno;
  start_writing_back(file, file->size);
}

void tn_output_write(tn_output_file *file, const void *data, size_t size) {
  if (size && !file->error && fwrite_unlocked(data, 1, size, file->stream) != size)
    file->error = errno;
  file->size += size;
  // It keeps clear of the end, where pages are still to be filled.
  if (file->size - file->started >= SYNC_STEP + BUFFER_SIZE)
    start_writing_back(file, (file->size - BUFFER_SIZE) / SYNC_STEP * SYNC_STEP);
}

tn_status tn_output_sync(tn_output_file *file) {
  if (file->stream) {
    if (!file->error && fflush(file->stream) != 0) file->error = errno;
    if (!file->error && file->temporary[0] && !file->skips_sync && fsync(fileno(file->stream)) != 0)
      file->error = errno;
    if (fclose(file->stream) != 0 && !file->error) file->error = errno;
    file->stream = NULL;
  }
  errno = file->error;
  return file->error ? tn_fail_errno("write", file->path) : NULL;
}

tn_status tn_output_commit(tn_output_file *file) {
  TN_TRY(tn_output_sync(file));
  if (file->temporary[0] && rename(file->temporary, file->path) != 0)
    return tn_fail_errno("write", file->path);
  file->temporary[0] = '\0';
  return NULL;
}

void tn_output_close(tn_output_file *file) {
  if (file->stream) (void)fclose(file->stream);
  if (file->temporary[0]) unlink(file->temporary);
  free(file->buffer);
  file->buffer = NULL;
  file->stream = NULL;
  file->temporary[0] = '\0';
}
