// Running the library without the GIL, while Ctrl-C still works.
#include <time.h>
#include <unistd.h>

#include "native.h"

// Python's signal handlers need the GIL, and getting it from a busy thread takes 5 ms.
enum { POLL_INTERVAL_MS = 100 };

// The coarse clock costs a few nanoseconds, so it can be read at every step.
static int64_t now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void call_release_gil(library_call *call) {
  call->raised = PyErr_Occurred() != NULL;
  call->next_poll_ms = now_ms() + POLL_INTERVAL_MS;
  call->thread = PyEval_SaveThread();
}

void call_take_gil(library_call *call) { PyEval_RestoreThread(call->thread); }

bool call_should_stop(void *state) {
  library_call *call = state;
  if (call->terminate && __atomic_load_n(call->terminate, __ATOMIC_RELAXED)) return true;
  if (call->raised || now_ms() < call->next_poll_ms) return call->raised;
  // Handlers run on the main thread only.
  if (gettid() != getpid()) {
    call->next_poll_ms = INT64_MAX;
    return false;
  }
  call_take_gil(call);
  PyErr_CheckSignals();
  call_release_gil(call);
  return call->raised;
}

bool call_finish(library_call *call, tn_status status) {
  call_take_gil(call);
  if (!PyErr_Occurred()) return succeeded(status);
  tn_status_free(status);
  return false;
}
