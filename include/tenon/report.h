// What the writers of reports have in common.
#ifndef TENON_REPORT_H
#define TENON_REPORT_H

#include <stdio.h>

#include "tenon/status.h"

#ifdef __cplusplus
extern "C" {
#endif

// A writer leaves errors of its stream for the caller to find with fflush and ferror.
typedef enum tn_report_format {
  TN_REPORT_TEXT,
  TN_REPORT_JSON,  // One line.
} tn_report_format;

// Writes text that may come from a model or a file name so that a terminal shows it and does not
// obey it: each byte of a control character or of invalid UTF-8 becomes \xNN.
TN_API void tn_write_printable(FILE *stream, const char *text);

#ifdef __cplusplus
}
#endif
#endif
