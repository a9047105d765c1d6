// The result of `display` as text, as JSON and as a file.
#include <inttypes.h>

#include "base/output_file.h"
#include "files/folder.h"
#include "report/json.h"
#include "report/owned_result.h"
#include "report/printable.h"
#include "report/table.h"
#include "tenon/display.h"

static const tn_column all_columns[] = {
    {"level"},  {"name"},   {"kind"},    {"type"},        {"elem_type"},    {"shape"},
    {"domain"}, {"inputs"}, {"outputs"}, {"input_types"}, {"output_types"},
};

static tn_status fill_all(const void *rows, size_t index, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const tn_display_row *row = &((const tn_display_row *)rows)[index];
  const char *const texts[] = {row->name,        row->kind,        row->type,   row->elem_type,
                               row->shape,       row->domain,      row->inputs, row->outputs,
                               row->input_types, row->output_types};
  cells[0] = tn_cell_integer(row->level);
  for (size_t i = 0; i < TN_COUNT_OF(texts); i++) cells[i + 1] = tn_cell_text(texts[i]);
  return NULL;
}

// A node's outputs, and all the types, are in the rows of the values.
static const tn_column main_columns[] = {
    {"kind"}, {"type"}, {"name"}, {"elem_type"}, {"shape"}, {"inputs", .yields = true},
};

enum { INDENT = 2, NARROWEST_WITH_INPUTS = 100 };

static tn_status fill_narrow(const void *rows, size_t index, tn_arena *scratch, tn_cell *cells) {
  const tn_display_row *row = &((const tn_display_row *)rows)[index];
  bool is_scalar = !*row->shape && !strcmp(row->type, "tensor") && strcmp(row->kind, "Op") != 0;
  const char *texts[] = {row->kind, row->type, row->name, row->elem_type,
                         is_scalar ? "scalar" : row->shape};
  if (row->level)
    TN_TRY(tn_arena_format(scratch, &texts[0], "%*s%s", INDENT * row->level, "", row->kind));
  for (size_t i = 0; i < TN_COUNT_OF(texts); i++) cells[i] = tn_cell_text(texts[i]);
  return NULL;
}

static tn_status fill_main(const void *rows, size_t index, tn_arena *scratch, tn_cell *cells) {
  cells[TN_COUNT_OF(main_columns) - 1] = tn_cell_text(((const tn_display_row *)rows)[index].inputs);
  return fill_narrow(rows, index, scratch, cells);
}

static tn_table whole_table(const tn_display_result *result) {
  return (tn_table){tn_result_owner_of(result)->arena.context,
                    all_columns,
                    TN_COUNT_OF(all_columns),
                    result->row_count,
                    fill_all,
                    result->rows};
}

static void write_amount(FILE *stream, const char *label, uint64_t amount, const char *unit) {
  static const char prefixes[] = "kMGTPE";
  fprintf(stream, "%-15s%" PRIu64, label, amount);
  double scaled = (double)amount;
  size_t steps = 0;
  for (; amount >= 1000 && scaled >= 999.5; steps++) scaled /= 1000;
  if (steps) fprintf(stream, " (%.3g %c%s)", scaled, prefixes[steps - 1], unit);
  fputc('\n', stream);
}

static void write_remark(FILE *stream, const char *remark, size_t count) {
  if (count) fprintf(stream, "%s: %zu\n", remark, count);
}

static void write_totals(FILE *stream, const tn_display_result *result) {
  fputc('\n', stream);
  write_remark(stream, "unknown or faulty nodes (see 'tenon check')", result->uninferred_nodes);
  write_remark(stream, "products of unknown shape, not counted", result->uncounted_products);
  write_remark(stream, "loops of unknown length, counted once", result->loops_counted_once);
  write_amount(stream, "parameters:", result->parameters, "");
  write_amount(stream, "bytes:", result->bytes, "B");
  if (result->multiply_adds >= 0) {
    write_amount(stream, "multiply-adds:", (uint64_t)result->multiply_adds, "");
    return;
  }
  const char *formula = result->multiply_adds_formula;
  fputs("multiply-adds: ", stream);
  tn_write_printable(stream, strcmp(formula, "?") ? formula : "? (they depend on the sizes)");
  fputc('\n', stream);
}

static tn_status write_json(const tn_display_result *result, FILE *stream) {
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  tn_table table = whole_table(result);
  fputs("{\"rows\": ", stream);
  TN_TRY(tn_table_write_json(&table, stream));
  fprintf(stream, ", \"parameters\": %" PRIu64 ", \"bytes\": %" PRIu64 ", \"multiply_adds\": ",
          result->parameters, result->bytes);
  if (result->multiply_adds >= 0)
    fprintf(stream, "%" PRId64, result->multiply_adds);
  else
    TN_TRY(tn_json_write(json, tn_json_text(json, result->multiply_adds_formula), stream));
  fprintf(
      stream,
      ", \"uncounted_products\": %zu, \"loops_counted_once\": %zu, \"uninferred_nodes\": %zu}\n",
      result->uncounted_products, result->loops_counted_once, result->uninferred_nodes);
  return NULL;
}

tn_status tn_display_result_write(const tn_display_result *result, tn_report_format format,
                                  FILE *stream) {
  if (format == TN_REPORT_JSON) return write_json(result, stream);
  size_t width = tn_terminal_width(stream);
  bool is_narrow = width && width < NARROWEST_WITH_INPUTS;
  tn_table table = whole_table(result);
  table.columns = main_columns;
  table.column_count = TN_COUNT_OF(main_columns) - is_narrow;
  table.fill = is_narrow ? fill_narrow : fill_main;
  TN_TRY(tn_table_write_text(&table, width, stream));
  write_totals(stream, result);
  return NULL;
}

tn_status tn_display_result_write_fixed(const tn_display_result *result, int tab, FILE *stream) {
  if (tab < 1) return tn_fail(TN_BAD_ARGUMENT, "a column's width is %d; expected 1 or more", tab);
  for (size_t i = 0; i < result->row_count && !ferror(stream); i++) {
    const tn_display_row *row = &result->rows[i];
    const char *const texts[] = {row->kind,         row->type,   row->name,
                                 row->elem_type,    row->shape,  row->input_types,
                                 row->output_types, row->inputs, row->outputs};
    tn_write_blanks(stream, (size_t)row->level * (size_t)tab);
    for (size_t j = 0; j < TN_COUNT_OF(texts); j++) {
      tn_bytes cut = tn_printable_head((tn_bytes){texts[j], strlen(texts[j])}, (size_t)tab - 1);
      tn_write_escaped(stream, cut, false);
      tn_write_blanks(stream, (size_t)tab - tn_printable_width(cut));
    }
    fputc('\n', stream);
  }
  return NULL;
}

tn_status tn_display_result_save(const tn_display_result *result, const char *path) {
  TN_TRY(tn_result_spare(result, path));
  if (!tn_has_extension(path, ".csv") && !tn_has_extension(path, ".xlsx"))
    return tn_fail(TN_BAD_ARGUMENT, "the name of the table '%s' must end in .csv or .xlsx", path);
  tn_table table = whole_table(result);
  return tn_table_save(&table, path);
}
