// Text for messages, built without allocating.
#ifndef TN_BASE_TEXT_H
#define TN_BASE_TEXT_H

#include "base/status.h"

// Starts zeroed. What does not fit is cut and marked with "...". Returned by value, it lasts to
// the end of the statement, which is long enough for `tn_fail(..., "%s", describe(x).chars)`.
typedef struct tn_text {
  char chars[504];
  size_t length;
} tn_text;

TN_PRINTF(2) void tn_text_add(tn_text *text, const char *format, ...);
// Adds `'name'` to a list separated by commas.
void tn_text_add_name(tn_text *text, const char *name);

#endif
