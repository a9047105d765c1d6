// Tables of typed cells, written for a terminal, as CSV, as xlsx or as JSON.
#ifndef TN_REPORT_TABLE_H
#define TN_REPORT_TABLE_H

#include <stdio.h>
#include <string.h>

#include "base/arena.h"
#include "tenon/tensor.h"

// A zeroed cell is empty.
typedef struct tn_cell {
  enum { TN_CELL_EMPTY, TN_CELL_TEXT, TN_CELL_INTEGER, TN_CELL_REAL } kind;
  bool is_flag;  // The text "yes" or "no", which JSON has as true or false.
  union {
    tn_bytes text;  // Any bytes: each writer escapes what it must.
    int64_t integer;
    double real;
  };
} tn_cell;

// NULL gives an empty cell.
static inline tn_cell tn_cell_text(const char *text) {
  return text ? (tn_cell){TN_CELL_TEXT, .text = {text, strlen(text)}} : (tn_cell){0};
}

static inline tn_cell tn_cell_flag(bool flag) {
  tn_cell cell = tn_cell_text(flag ? "yes" : "no");
  cell.is_flag = true;
  return cell;
}

static inline tn_cell tn_cell_integer(int64_t integer) {
  return (tn_cell){TN_CELL_INTEGER, .integer = integer};
}

static inline tn_cell tn_cell_real(double real) { return (tn_cell){TN_CELL_REAL, .real = real}; }

// Apart from the name, these concern only terminals. Files get every digit and character.
typedef struct tn_column {
  const char *name;
  int digits;          // Significant digits of a real; 0 means 4.
  bool right_aligned;  // A column that holds a number is so anyway.
  bool yields;         // In a narrow terminal it is cut before the others.
} tn_column;

// A table holds no rows: a writer asks for each, perhaps twice, so its size costs no memory.
typedef struct tn_table {
  const tn_context *context;
  const tn_column *columns;
  size_t column_count, row_count;
  // Sets a row's cells, which start empty. `scratch` lasts until the next call.
  tn_status (*fill)(const void *source, size_t row, tn_arena *scratch, tn_cell *cells);
  const void *source;
} tn_table;

// The columns of the terminal that `stream` is, or 0 if it is none.
size_t tn_terminal_width(FILE *stream);

// A header and aligned rows. Text is cut in the middle to fit `width`; 0 is no limit.
tn_status tn_table_write_text(const tn_table *table, size_t width, FILE *stream);
// Text that a spreadsheet would take for a formula gets an apostrophe in front. NaN is empty.
tn_status tn_table_write_csv(const tn_table *table, FILE *stream);
// An array with an object for each row, without a line's end. Empty cells, NaN and the infinities
// are null.
tn_status tn_table_write_json(const tn_table *table, FILE *stream);

// Fails with TN_BAD_ARGUMENT unless the name ends in .csv, .xlsx or .json, or if it is the file
// `subject`, which the table describes and which may be NULL. Call it before the work.
tn_status tn_table_check_path(const char *path, const char *subject);
// The file appears whole or not at all. Its name picks the format, and an unknown one is CSV.
tn_status tn_table_save(const tn_table *table, const char *path);

// For writers: calls `visit` with the names of the columns as row 0, then with each row from 1.
typedef tn_status (*tn_row_visitor)(void *state, size_t row, const tn_cell *cells,
                                    tn_arena *scratch);
tn_status tn_table_visit(const tn_table *table, tn_row_visitor visit, void *state);

#endif
