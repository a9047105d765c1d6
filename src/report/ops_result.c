// The report of `ops`, as text and as JSON.
#include <string.h>

#include "base/checked.h"
#include "base/text.h"
#include "report/json.h"
#include "tenon/ops.h"

static void domain_cell(const tn_operator_row *row, tn_text *cell) {
  tn_text_add(cell, "%s", row->domain);
}

static void name_cell(const tn_operator_row *row, tn_text *cell) {
  tn_text_add(cell, "%s", row->name);
}

static void opsets_cell(const tn_operator_row *row, tn_text *cell) {
  for (size_t i = 0; i < row->opset_count; i++) {
    tn_opset_range range = row->opsets[i];
    tn_text_add(cell, "%s%d", i ? ", " : "", range.first);
    if (range.last != range.first) tn_text_add(cell, range.last ? "-%d" : "+", range.last);
  }
}

static void opset_cell(const tn_operator_row *row, tn_text *cell) {
  tn_text_add(cell, row->opset ? "%d" : "none", row->opset);
}

static void count_cell(const tn_operator_row *row, tn_text *cell) {
  tn_text_add(cell, "%zu", row->count);
}

static void runs_cell(const tn_operator_row *row, tn_text *cell) {
  tn_text_add(cell, row->is_function ? "function" : row->runs ? "yes" : "no");
  if (row->runs || !row->opset_count) return;
  tn_text_add(cell, ", only at opset ");
  opsets_cell(row, cell);
}

typedef struct column {
  const char *heading;
  void (*fill)(const tn_operator_row *row, tn_text *cell);
  bool in_support_table, in_model_table;
} column;

static const column columns[] = {
    {"domain", domain_cell, true, true},  {"operator", name_cell, true, true},
    {"opsets", opsets_cell, true, false}, {"opset", opset_cell, false, true},
    {"nodes", count_cell, false, true},   {"runs", runs_cell, false, true},
};

// A NULL row is the headings.
static tn_text cell_text(const column *which, const tn_operator_row *row) {
  tn_text cell = {0};
  if (row)
    which->fill(row, &cell);
  else
    tn_text_add(&cell, "%s", which->heading);
  return cell;
}

static void write_row(FILE *stream, const tn_ops_result *result, const tn_operator_row *row,
                      const size_t *widths) {
  int padding = 0;
  for (size_t i = 0; i < TN_COUNT_OF(columns); i++) {
    if (!(result->is_of_model ? columns[i].in_model_table : columns[i].in_support_table)) continue;
    tn_text cell = cell_text(&columns[i], row);
    fprintf(stream, "%*s", padding, "");
    tn_write_printable(stream, cell.chars);
    padding = (int)(widths[i] - cell.length) + 2;
  }
  fputc('\n', stream);
}

static void write_text(FILE *stream, const tn_ops_result *result) {
  size_t widths[TN_COUNT_OF(columns)];
  for (size_t i = 0; i < TN_COUNT_OF(columns); i++) {
    widths[i] = strlen(columns[i].heading);
    for (size_t j = 0; j < result->row_count; j++)
      widths[i] = TN_MAX(widths[i], cell_text(&columns[i], result->rows[j]).length);
  }
  write_row(stream, result, NULL, widths);
  for (size_t i = 0; i < result->row_count; i++) write_row(stream, result, result->rows[i], widths);
  if (result->is_of_model)
    fprintf(stream, "\nTenon %s run this model.\n", result->obstacle ? "cannot" : "can");
}

static tn_json_value *row_json(const tn_json_module *json, const tn_operator_row *row,
                               bool is_of_model) {
  tn_json_value *opsets = json->pack("[]");
  for (size_t i = 0; i < row->opset_count; i++) {
    tn_opset_range range = row->opsets[i];
    opsets =
        json->append(opsets, json->pack(range.last ? "[ii]" : "[in]", range.first, range.last));
  }
  tn_json_value *object = json->pack("{so so so}", "domain", tn_json_text(json, row->domain),
                                     "name", tn_json_text(json, row->name), "opsets", opsets);
  if (!is_of_model) return object;
  object = json->set(object, "opset", tn_json_integer(json, row->opset));
  object = json->set(object, "count", tn_json_integer(json, (int64_t)row->count));
  object = json->set(object, "is_function", json->pack("b", row->is_function));
  return json->set(object, "runs", json->pack("b", row->runs));
}

static tn_json_value *result_json(const tn_json_module *json, const tn_ops_result *result) {
  tn_json_value *rows = json->pack("[]");
  for (size_t i = 0; i < result->row_count; i++)
    rows = json->append(rows, row_json(json, result->rows[i], result->is_of_model));
  tn_json_value *object = json->pack("{so}", "operators", rows);
  if (result->is_of_model) object = json->set(object, "runs", json->pack("b", !result->obstacle));
  if (!result->obstacle) return object;
  return json->set(object, "obstacle", tn_json_text(json, result->obstacle));
}

tn_status tn_ops_result_write(const tn_ops_result *result, tn_report_format format, FILE *stream) {
  if (format == TN_REPORT_TEXT) {
    write_text(stream, result);
    return NULL;
  }
  const tn_json_module *json;
  TN_TRY(tn_json_load(&json));
  return tn_json_write_line(json, result_json(json, result), stream);
}
