// Making any bytes safe to show.
#ifndef TN_REPORT_PRINTABLE_H
#define TN_REPORT_PRINTABLE_H

#include "tenon/report.h"
#include "tenon/tensor.h"

// Writes each byte of invalid UTF-8 as \xNN, and those of control characters unless they are kept.
void tn_write_escaped(FILE *stream, tn_bytes text, bool keep_controls);
// The same as a string from malloc, or NULL if memory runs out. `size` may be NULL.
char *tn_escaped_copy(tn_bytes text, bool keep_controls, size_t *size);

void tn_write_blanks(FILE *stream, size_t count);
// The length of the first character of a text that is not empty, or 0 if it would be escaped.
size_t tn_printable_length(tn_bytes text);

// The columns that the text takes in a terminal, once escaped.
size_t tn_printable_width(tn_bytes text);
// The longest start, and the longest end, that take at most `width` columns.
tn_bytes tn_printable_head(tn_bytes text, size_t width);
tn_bytes tn_printable_tail(tn_bytes text, size_t width);

#endif
