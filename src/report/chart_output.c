// A chart as bars in a terminal, or as a picture.
#include <math.h>

#include "base/module.h"
#include "base/text.h"
#include "files/folder.h"
#include "report/table.h"
#include "report/time_chart.h"

// The table would cut a bar like any text, so it is kept short enough to be cut last.
enum { WIDE_BAR = 24, NARROW_BAR = 10, WIDE_TERMINAL = 130, EIGHTHS = 8 };

typedef struct text_chart {
  const tn_chart *chart;
  double bar_columns;
} text_chart;

static tn_text bar_text(double columns) {
  static const char *const blocks[EIGHTHS] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  long eighths = lround(columns * EIGHTHS);
  tn_text text = {0};
  for (long i = 0; i < eighths / EIGHTHS; i++) tn_text_add(&text, "█");
  tn_text_add(&text, "%s", blocks[eighths % EIGHTHS]);
  return text;
}

static bool has_details(const tn_chart *chart) {
  for (size_t i = 0; i < chart->row_count; i++)
    if (*chart->rows[i].detail) return true;
  return false;
}

static tn_status fill_row(const void *source, size_t index, tn_arena *scratch, tn_cell *cells) {
  const text_chart *self = source;
  const tn_chart *chart = self->chart;
  const tn_chart_row *row = &chart->rows[index];
  *cells++ = tn_cell_text(row->label);
  if (has_details(chart)) *cells++ = tn_cell_text(row->detail);
  if (chart->panel_count > 1) *cells++ = tn_cell_text(row->bars[1][0].text);
  *cells++ = tn_cell_text(row->bars[0][0].text);
  double longest = tn_chart_longest(chart, 0, 0);
  tn_text bar = bar_text(longest > 0 ? row->bars[0][0].length / longest * self->bar_columns : 0);
  const char *kept;
  TN_TRY(tn_arena_copy(scratch, bar.chars, bar.length, &kept));
  *cells = tn_cell_text(kept);
  return NULL;
}

tn_status tn_chart_write_text(const tn_context *context, const tn_chart *chart, FILE *stream) {
  bool by_node = chart->panel_count == 1;
  tn_column columns[5] = {{by_node ? "node" : "operator"}};
  size_t count = 1;
  if (has_details(chart))
    columns[count++] = (tn_column){by_node ? "name" : "inputs", .yields = true};
  if (!by_node) columns[count++] = (tn_column){"calls", .right_aligned = true};
  columns[count++] = (tn_column){"time per run", .right_aligned = true};
  columns[count++] = (tn_column){""};
  size_t width = tn_terminal_width(stream);
  text_chart self = {chart,
                     width && width < WIDE_TERMINAL && has_details(chart) ? NARROW_BAR : WIDE_BAR};
  fprintf(stream, "%s\n%s\n\n", chart->title, chart->subtitle);
  TN_TRY(tn_table_write_text(
      &(tn_table){context, columns, count, chart->row_count, fill_row, &self}, width, stream));
  if (chart->remainder) fprintf(stream, "\n%s\n", chart->remainder);
  return NULL;
}

tn_status tn_chart_format_of(const char *path, tn_chart_format *format) {
  static const char *const extensions[] = {
      [TN_CHART_PNG] = ".png", [TN_CHART_SVG] = ".svg", [TN_CHART_PDF] = ".pdf"};
  for (size_t i = 0; i < TN_COUNT_OF(extensions); i++) {
    *format = (tn_chart_format)i;
    if (tn_has_extension(path, extensions[i])) return NULL;
  }
  return tn_fail(TN_BAD_ARGUMENT, "the name of the picture '%s' must end in .png, .svg or .pdf",
                 path);
}

static void write_bytes(void *file, const void *data, size_t size) {
  tn_output_write(file, data, size);
}

tn_status tn_chart_draw(const tn_chart *chart, tn_chart_format format, tn_output_file *file) {
  static tn_module module = {"chart", "drawing charts"};
  const tn_chart_module *painter;
  TN_TRY(tn_module_load(&module, &painter));
  return painter->draw(chart, format, (tn_chart_sink){write_bytes, file});
}
