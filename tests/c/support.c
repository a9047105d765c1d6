#include "support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

tn_context *context;
tn_arena arena;
static uint64_t random_state;
static char *temporary_folder;

void check_status(tn_status status, tn_code code, const char *fragment, const char *file,
                  int line) {
  bool expected =
      tn_status_code(status) == code && (!fragment || strstr(tn_status_message(status), fragment));
  if (!expected) print_error("code %d: %s\n", tn_status_code(status), tn_status_message(status));
  tn_status_free(status);
  if (expected) return;
  _fail(file, line);
  abort();
}

int start_test(void **state) {
  (void)state;
  random_state = 1;
  assert_ok(tn_context_create(NULL, &context));
  arena = (tn_arena){context};
  return 0;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
  (void)facts, (void)kind, (void)walk;
  return remove(path);
}

int end_test(void **state) {
  (void)state;
  if (temporary_folder) nftw(temporary_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  temporary_folder = NULL;
  tn_arena_free(&arena);
  tn_context_free(context);
  return 0;
}

static uint32_t next_random(void) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return (uint32_t)(random_state >> 32);
}

int64_t random_between(int64_t low, int64_t high) { return low + next_random() % (high - low + 1); }
float random_float(void) { return (float)(next_random() * 0x1p-31 - 1); }

typedef struct mapping {
  char *start;
  size_t size;
} mapping;

static void unmap(void *held) { munmap(((mapping *)held)->start, ((mapping *)held)->size); }

static float *guarded_room(size_t count) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  size_t usable = tn_round_up(count * sizeof(float), page);
  mapping *held;
  assert_ok(TN_NEW(&arena, held, 1));
  held->size = usable + page;
  held->start = mmap(NULL, held->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(held->start != MAP_FAILED);
  assert_ok(tn_arena_adopt(&arena, unmap, held));
  assert_int_equal(mprotect(held->start + usable, page, PROT_NONE), 0);
  return (float *)(held->start + usable) - count;
}

float *guarded_floats(size_t count) {
  float *values = guarded_room(count);
  for (size_t i = 0; i < count; i++) values[i] = random_float();
  return values;
}

float *copy_of(const float *values, size_t count) {
  return memcpy(guarded_room(count), values, count * sizeof *values);
}

void assert_close(double actual, double expected, double bound, const char *what, size_t index) {
  if (actual == expected || (isnan(actual) && isnan(expected))) return;
  if (isfinite(expected) && fabs(actual - expected) <= bound) return;
  fail_msg("%s, element %zu: %.9g, expected %.9g within %.3g", what, index, actual, expected,
           bound);
}

const tn_kernels *plain_kernels(void) {
  const tn_kernels *kernels;
  assert_ok(tn_select_kernels("plain", &kernels));
  return kernels;
}

const char *project_file(const char *path) {
  const char *joined;
  assert_ok(tn_arena_format(&arena, &joined, "%s/%s", PROJECT_FOLDER, path));
  return joined;
}

const char *temporary_path(const char *name) {
  static char folder[sizeof "/tmp/tenon-test-XXXXXX"];
  if (!temporary_folder)
    temporary_folder = mkdtemp(memcpy(folder, "/tmp/tenon-test-XXXXXX", sizeof folder));
  assert_non_null(temporary_folder);
  const char *joined;
  assert_ok(tn_arena_format(&arena, &joined, "%s/%s", temporary_folder, name));
  return joined;
}
