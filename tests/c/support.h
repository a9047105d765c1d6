// What the C tests share.
#ifndef TN_TESTS_SUPPORT_H
#define TN_TESTS_SUPPORT_H

// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on

#include "base/arena.h"
#include "kernels/kernels.h"

#define assert_ok(call) check_status(call, TN_OK, NULL, __FILE__, __LINE__)
#define assert_fails(call, code, fragment) check_status(call, code, fragment, __FILE__, __LINE__)
void check_status(tn_status status, tn_code code, const char *fragment, const char *file, int line);

// A context and an arena that last for one test. List a test as TEST(name).
extern tn_context *context;
extern tn_arena arena;
int start_test(void **state);
int end_test(void **state);
#define TEST(name) cmocka_unit_test_setup_teardown(name, start_test, end_test)

// Every test starts from the same seed. Both ends are included.
int64_t random_between(int64_t low, int64_t high);
float random_float(void);  // From -1 to 1.

// Random floats that end where an inaccessible page begins, so that a vector too many faults.
float *guarded_floats(size_t count);
float *copy_of(const float *values, size_t count);

// Fails unless |actual - expected| <= bound, or both are the same infinity, or both are NaN.
void assert_close(double actual, double expected, double bound, const char *what, size_t index);

// Every instruction set that the machine runs, and the plain C kernels that they are held to.
#define FOR_EACH_ISA(kernels) for (size_t isa = 0; ((kernels) = tn_supported_kernels(isa)); isa++)
const tn_kernels *plain_kernels(void);

// One past the widest vector, times the most vectors that any loop takes at once.
enum { EVERY_TAIL = 16 * 8 + 17 };

// A file in the project, by its path from the root.
const char *project_file(const char *path);
// A path in a folder that is removed after the test.
const char *temporary_path(const char *name);

// The state of an allocator made of the two functions below.
typedef struct ledger {
  atomic_long made, live;
  long failing;  // The allocation to refuse, counting from 1.
} ledger;

void *counted_allocate(void *state, size_t size, size_t alignment);
void counted_release(void *state, void *memory);
// Runs the task once for each of its allocations, which then fails. Nothing may leak.
void refuse_each_allocation(tn_status (*task)(tn_context *owner, const float *pixels),
                            const float *pixels);

#endif
