// Passing errors up and adding to their messages.
#ifndef TN_BASE_STATUS_H
#define TN_BASE_STATUS_H

#include <stdarg.h>
#include <stddef.h>

#include "tenon/status.h"

#define TN_TRY(expression)                 \
  do {                                     \
    tn_status tried_status = (expression); \
    if (tried_status) return tried_status; \
  } while (0)

#define TN_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Allocates nothing.
__attribute__((returns_nonnull, cold)) tn_status tn_out_of_memory(void);

// Puts "<text>: " before the message and consumes `status`. Success passes through.
TN_PRINTF(2) tn_status tn_explain(tn_status status, const char *format, ...);

// Changes the code `from` to `to`, for callers that know better whose fault an error is.
tn_status tn_reclassify(tn_status status, tn_code from, tn_code to);

// "cannot <action> '<path>': <errno's text>".
__attribute__((returns_nonnull, cold)) tn_status tn_fail_errno(const char *action,
                                                               const char *path);

// Drops an error that the work can go on from. A lack of memory and a cancellation pass through.
static inline tn_status tn_excuse(tn_status status) {
  tn_code code = tn_status_code(status);
  if (code == TN_OUT_OF_MEMORY || code == TN_CANCELLED) return status;
  tn_status_free(status);
  return NULL;
}

#endif
