// Tables as files: CSV, JSON and xlsx.
#include "report/table.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/module.h"
#include "base/output_file.h"
#include "files/folder.h"
#include "report/json.h"
#include "report/modules/xlsx.h"
#include "report/printable.h"
#include "tensor/numerals.h"

static tn_status visit_row(const tn_table *table, size_t row, tn_arena *scratch,
                           tn_row_visitor visit, void *state) {
  tn_arena_reset(scratch);
  tn_cell *cells;
  TN_TRY(TN_NEW(scratch, cells, table->column_count));
  for (size_t i = 0; !row && i < table->column_count; i++)
    cells[i] = tn_cell_text(table->columns[i].name);
  if (row) TN_TRY(table->fill(table->source, row - 1, scratch, cells));
  return visit(state, row, cells, scratch);
}

tn_status tn_table_visit(const tn_table *table, tn_row_visitor visit, void *state) {
  tn_arena scratch = {table->context};
  tn_status status = NULL;
  for (size_t row = 0; row <= table->row_count && !status; row++)
    status = visit_row(table, row, &scratch, visit, state);
  tn_arena_free(&scratch);
  return status;
}

typedef struct row_writer {
  const tn_table *table;
  FILE *stream;
  const tn_json_module *json;
  const tn_xlsx_module *xlsx;
  tn_workbook *book;
} row_writer;

static bool is_one_of(char character, const char *set) {
  return character && strchr(set, character);
}

// Some spreadsheets skip blanks before they look.
static bool reads_as_formula(tn_bytes text) {
  size_t start = 0;
  while (start < text.size && is_one_of(text.data[start], " \n")) start++;
  return start < text.size && is_one_of(text.data[start], "=+-@\t\r");
}

// A semicolon or a tab ends a cell in some locales, so text with one is quoted too.
static void write_csv_text(FILE *stream, tn_bytes text) {
  bool quoted = false;
  for (size_t i = 0; i < text.size && !quoted; i++) quoted = is_one_of(text.data[i], ",;\"\t\r\n");
  if (quoted) fputc('"', stream);
  if (reads_as_formula(text)) fputc('\'', stream);
  size_t written = 0;
  for (size_t i = 0; quoted && i < text.size; i++) {
    if (!is_one_of(text.data[i], "\"\t\r\n")) continue;
    tn_write_escaped(stream, (tn_bytes){text.data + written, i - written}, false);
    if (text.data[i] == '"') fputc('"', stream);
    fputc(text.data[i], stream);
    written = i + 1;
  }
  tn_write_escaped(stream, (tn_bytes){text.data + written, text.size - written}, false);
  if (quoted) fputc('"', stream);
}

static tn_status write_csv_row(void *state, size_t row, const tn_cell *cells, tn_arena *scratch) {
  (void)row, (void)scratch;
  const row_writer *writer = state;
  for (size_t i = 0; i < writer->table->column_count; i++) {
    const tn_cell *cell = &cells[i];
    if (i) fputc(',', writer->stream);
    if (cell->kind == TN_CELL_TEXT && cell->text.size) write_csv_text(writer->stream, cell->text);
    if (cell->kind == TN_CELL_INTEGER) fprintf(writer->stream, "%" PRId64, cell->integer);
    if (cell->kind == TN_CELL_REAL && !isnan(cell->real))
      fputs(tn_real_text(cell->real, true).chars, writer->stream);
  }
  fputc('\n', writer->stream);
  return NULL;
}

tn_status tn_table_write_csv(const tn_table *table, FILE *stream) {
  return tn_table_visit(table, write_csv_row, &(row_writer){table, stream});
}

static tn_json_value *cell_json(const tn_json_module *json, const tn_cell *cell) {
  if (cell->is_flag) return json->pack("b", *cell->text.data == 'y');
  switch (cell->kind) {
    case TN_CELL_TEXT: return tn_json_bytes(json, cell->text);
    case TN_CELL_INTEGER: return tn_json_integer(json, cell->integer);
    case TN_CELL_REAL: return tn_json_real(json, cell->real);
    default: return json->pack("n");
  }
}

static tn_status write_json_row(void *state, size_t row, const tn_cell *cells, tn_arena *scratch) {
  (void)scratch;
  const row_writer *writer = state;
  const tn_json_module *json = writer->json;
  if (!row) return NULL;
  tn_json_value *object = json->pack("{}");
  for (size_t i = 0; i < writer->table->column_count; i++)
    object = json->set(object, writer->table->columns[i].name, cell_json(json, &cells[i]));
  if (row > 1) fputs(", ", writer->stream);
  return tn_json_write(json, object, writer->stream);
}

tn_status tn_table_write_json(const tn_table *table, FILE *stream) {
  row_writer writer = {table, stream};
  TN_TRY(tn_json_load(&writer.json));
  fputc('[', stream);
  TN_TRY(tn_table_visit(table, write_json_row, &writer));
  fputc(']', stream);
  return NULL;
}

static tn_status put_text(const row_writer *writer, size_t row, size_t column, tn_bytes text) {
  char *escaped = tn_escaped_copy(text, false, NULL);
  if (!escaped) return tn_out_of_memory();
  writer->xlsx->put_text(writer->book, row, column, escaped);
  free(escaped);
  return NULL;
}

// A number that a spreadsheet's doubles cannot hold goes in as text.
static tn_status put_cell(const row_writer *writer, size_t row, size_t column, tn_cell cell) {
  static const int64_t exact = INT64_C(1) << 53;
  tn_text number;
  if (cell.kind == TN_CELL_INTEGER && (cell.integer > exact || cell.integer < -exact)) {
    number = tn_numeral_of(TN_INT64, &cell.integer);
    cell = tn_cell_text(number.chars);
  }
  if (cell.kind == TN_CELL_INTEGER) cell = tn_cell_real((double)cell.integer);
  if (cell.kind == TN_CELL_REAL && isinf(cell.real))
    cell = tn_cell_text(cell.real > 0 ? "inf" : "-inf");
  if (cell.kind == TN_CELL_REAL && !isnan(cell.real))
    writer->xlsx->put_number(writer->book, row, column, cell.real);
  return cell.kind == TN_CELL_TEXT ? put_text(writer, row, column, cell.text) : NULL;
}

static tn_status write_xlsx_row(void *state, size_t row, const tn_cell *cells, tn_arena *scratch) {
  (void)scratch;
  const row_writer *writer = state;
  for (size_t i = 0; i < writer->table->column_count; i++)
    TN_TRY(put_cell(writer, row, i, cells[i]));
  return NULL;
}

// The library writes only to a name, so it is given the one that the open file has for now.
static tn_status write_xlsx(const tn_table *table, tn_output_file *file) {
  static tn_module module = {"xlsx", "writing spreadsheets"};
  row_writer writer = {table};
  TN_TRY(tn_module_load(&module, &writer.xlsx));
  writer.book = writer.xlsx->open(file->temporary[0] ? file->temporary : file->path);
  if (!writer.book) return tn_out_of_memory();
  tn_status status = tn_table_visit(table, write_xlsx_row, &writer);
  file->error = writer.xlsx->close(writer.book);
  return status;
}

static tn_status write_file(const tn_table *table, tn_output_file *file) {
  if (tn_has_extension(file->path, ".xlsx")) return write_xlsx(table, file);
  if (tn_has_extension(file->path, ".json")) {
    TN_TRY(tn_table_write_json(table, file->stream));
    fputc('\n', file->stream);
  } else {
    TN_TRY(tn_table_write_csv(table, file->stream));
  }
  if (fflush(file->stream) || ferror(file->stream)) file->error = errno ? errno : EIO;
  return NULL;
}

tn_status tn_table_save(const tn_table *table, const char *path) {
  tn_output_file file;
  tn_status status = tn_output_open(&file, path);
  if (!status) status = write_file(table, &file);
  if (!status) status = tn_output_commit(&file);
  tn_output_close(&file);
  return status;
}

tn_status tn_table_check_path(const char *path, const char *subject) {
  TN_TRY(tn_output_spare(path, subject));
  if (tn_has_extension(path, ".csv") || tn_has_extension(path, ".xlsx") ||
      tn_has_extension(path, ".json"))
    return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "the name of the table '%s' must end in .csv, .xlsx or .json",
                 path);
}
