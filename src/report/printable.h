// Making any bytes safe to show.
#ifndef TN_REPORT_PRINTABLE_H
#define TN_REPORT_PRINTABLE_H

#include "tenon/report.h"
#include "tenon/tensor.h"

// Writes each byte of invalid UTF-8 as \xNN, and those of control characters unless they are kept.
void tn_write_escaped(FILE *stream, tn_bytes text, bool keep_controls);

#endif
