#include "base/status.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

// Errors use malloc, not a context's allocator, because they can outlive or precede any context.
struct tn_error {
  tn_code code;
  char *message;
};

static const struct tn_error out_of_memory = {TN_OUT_OF_MEMORY, "out of memory"};

tn_status tn_out_of_memory(void) { return (tn_status)&out_of_memory; }

tn_code tn_status_code(tn_status status) { return status ? status->code : TN_OK; }

const char *tn_status_message(tn_status status) { return status ? status->message : "success"; }

void tn_status_free(tn_status status) {
  if (!status || status == &out_of_memory) return;
  free(status->message);
  free(status);
}

static tn_status make_error(tn_code code, const char *format, va_list arguments) {
  tn_status status = malloc(sizeof *status);
  if (!status || vasprintf(&status->message, format, arguments) < 0) {
    free(status);
    return tn_out_of_memory();
  }
  status->code = code;
  return status;
}

tn_status tn_fail(tn_code code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  tn_status status = make_error(code, format, arguments);
  va_end(arguments);
  return status;
}

tn_status tn_explain(tn_status status, const char *format, ...) {
  if (!status || status == &out_of_memory) return status;
  va_list arguments;
  va_start(arguments, format);
  tn_status prefix = make_error(status->code, format, arguments);
  va_end(arguments);
  if (prefix == &out_of_memory) return status;
  tn_status explained = tn_fail(status->code, "%s: %s", prefix->message, status->message);
  tn_status_free(prefix);
  tn_status_free(status);
  return explained;
}

tn_status tn_reclassify(tn_status status, tn_code from, tn_code to) {
  if (status && status != &out_of_memory && status->code == from) status->code = to;
  return status;
}

tn_status tn_fail_errno(const char *action, const char *path) {
  return tn_fail(errno == ENOMEM ? TN_OUT_OF_MEMORY : TN_IO_ERROR, "cannot %s '%s': %m", action,
                 path);
}

const char *tn_version(void) { return TN_VERSION; }
