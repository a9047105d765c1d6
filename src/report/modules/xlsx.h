// The table of the xlsx module.
#ifndef TN_REPORT_MODULES_XLSX_H
#define TN_REPORT_MODULES_XLSX_H

#include <stddef.h>

typedef struct tn_workbook tn_workbook;

// Rows come in order, and go on to a new sheet when one is full. Errors wait for `close`.
typedef struct tn_xlsx_module {
  // NULL if memory is short.
  tn_workbook *(*open)(const char *path);
  // The text is UTF-8. It is never taken for a formula, and is cut to what a cell holds.
  void (*put_text)(tn_workbook *book, size_t row, size_t column, char *text);
  void (*put_number)(tn_workbook *book, size_t row, size_t column, double number);
  // Writes the file and frees the book. Returns 0 or an errno.
  int (*close)(tn_workbook *book);
} tn_xlsx_module;

#endif
