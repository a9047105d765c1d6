// The table of the text module. All text is UTF-8.
#ifndef TN_OPS_MODULES_TEXT_H
#define TN_OPS_MODULES_TEXT_H

#include "tenon/tensor.h"

// Changing case makes text at most this many times longer.
enum { TN_CASE_GROWTH = 2 };

typedef struct tn_text_module {
  // The syntax is RE2's. Any number of threads may use a pattern at once.
  tn_status (*compile)(tn_bytes text, void **pattern);
  void (*free_pattern)(void *pattern);
  // Whether each string matches as a whole. One that is not UTF-8 does not.
  tn_status (*match)(const void *pattern, const tn_bytes *strings, size_t count, uint8_t *matches);
  // Letter by letter, so the number of letters stays.
  tn_status (*change_case)(tn_bytes text, bool to_upper, bool is_turkic, char *result,
                           size_t *size);
} tn_text_module;

#endif
