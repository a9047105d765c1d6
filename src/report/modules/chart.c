// Bar charts as PNG, SVG and PDF, through cairo. Lengths are in points.
#include "report/modules/chart.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <cairo.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/module.h"

enum {
  WIDTH = 900,
  MARGIN = 24,
  GAP = 12,
  TITLE_HEIGHT = 72,
  HEADING_HEIGHT = 24,
  OVERVIEW_HEIGHT = 64,
  MAIN_BAR = 12,
  OTHER_BAR = 8,
  ROW_PADDING = 3,
  MAX_LABEL_WIDTH = 220,
  MAX_DETAIL_WIDTH = 260,
  BAR_TEXT_WIDTH = 104,
  PIXELS_PER_POINT = 2,
  MAX_TEXT_BYTES = 512,
};

typedef struct style {
  double size;
  unsigned color;
  bool is_bold;
  bool keeps_end;  // Names of nodes differ at their ends.
} style;

static const style title_style = {17, 0x1B2330, true};
static const style heading_style = {11, 0x1B2330, true};
static const style label_style = {11, 0x1B2330};
static const style note_style = {11, 0x5B6676};
static const style detail_style = {10, 0x5B6676, .keeps_end = true};
static const style bar_styles[] = {{10, 0x1B2330}, {8, 0x5B6676}};
static const unsigned bar_colors[] = {0x2F6FD0, 0xF0B46A};

static void set_color(cairo_t *pen, unsigned color) {
  cairo_set_source_rgb(pen, (color >> 16) / 255.0, (color >> 8 & 255) / 255.0,
                       (color & 255) / 255.0);
}

static void fill(cairo_t *pen, unsigned color, double x, double y, double width, double height) {
  set_color(pen, color);
  cairo_rectangle(pen, x, y, width, height);
  cairo_fill(pen);
}

typedef struct fitted_text {
  char chars[MAX_TEXT_BYTES + sizeof "…"];
  double width;
} fitted_text;

static bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// cairo refuses Unicode's noncharacters, which are valid UTF-8.
static void replace_noncharacters(char *text) {
  for (unsigned char *at = (unsigned char *)text; *at; at++) {
    size_t length = *at >= 0xF0 ? 4 : *at == 0xEF ? 3 : 0;
    if (!length) continue;
    bool ends_plane =
        (at[length - 3] & 0xF) == 0xF && at[length - 2] == 0xBF && at[length - 1] >= 0xBE;
    if (ends_plane || (length == 3 && at[1] == 0xB7 && at[2] >= 0x90 && at[2] <= 0xAF))
      memset(at, '?', length);
  }
}

// Also selects the style's font.
static fitted_text fit(cairo_t *pen, style look, const char *text, double room) {
  cairo_select_font_face(pen, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                         look.is_bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
  cairo_set_font_size(pen, look.size);
  size_t size = strlen(text);
  for (size_t kept = size < MAX_TEXT_BYTES ? size : MAX_TEXT_BYTES;; kept--) {
    if (kept && is_continuation(text[look.keeps_end ? size - kept : kept])) continue;
    fitted_text fitted;
    const char *mark = kept < size ? "…" : "";
    snprintf(fitted.chars, sizeof fitted.chars, "%s%.*s%s", look.keeps_end ? mark : "", (int)kept,
             look.keeps_end ? text + size - kept : text, look.keeps_end ? "" : mark);
    replace_noncharacters(fitted.chars);
    cairo_text_extents_t extents;
    cairo_text_extents(pen, fitted.chars, &extents);
    fitted.width = extents.x_advance;
    if (fitted.width <= room || !kept) return fitted;
  }
}

// `y` is the middle of the line. Returns the text's width.
static double write_text(cairo_t *pen, style look, const char *text, double x, double y,
                         double room) {
  fitted_text fitted = fit(pen, look, text, room);
  set_color(pen, look.color);
  cairo_move_to(pen, x, y + 0.36 * look.size);
  cairo_show_text(pen, fitted.chars);
  return fitted.width;
}

static double row_height(const tn_chart *chart) {
  return 2 * ROW_PADDING + MAIN_BAR + (chart->series_count > 1 ? OTHER_BAR + 1 : 0);
}

static double rows_top(const tn_chart *chart) {
  return TITLE_HEIGHT + HEADING_HEIGHT +
         (chart->overview_count ? HEADING_HEIGHT + OVERVIEW_HEIGHT + GAP : 0);
}

static double rows_bottom(const tn_chart *chart) {
  return rows_top(chart) + (double)chart->row_count * row_height(chart);
}

static void draw_title(cairo_t *pen, const tn_chart *chart) {
  write_text(pen, title_style, chart->title, MARGIN, 28, WIDTH - 2 * MARGIN);
  double right = WIDTH - MARGIN;
  for (size_t i = chart->series_count; chart->series_count > 1 && i--;) {
    right -= fit(pen, note_style, chart->series[i], WIDTH).width;
    write_text(pen, note_style, chart->series[i], right, 52, WIDTH);
    fill(pen, bar_colors[i], right - 15, 47, 10, 10);
    right -= 15 + GAP;
  }
  write_text(pen, note_style, chart->subtitle, MARGIN, 52, right - MARGIN);
}

// Where several heights share a column, the tallest shows.
static void draw_overview(cairo_t *pen, const tn_chart *chart) {
  const size_t width = WIDTH - 2 * MARGIN;
  const double base = TITLE_HEIGHT + HEADING_HEIGHT + OVERVIEW_HEIGHT;
  write_text(pen, heading_style, chart->overview_heading, MARGIN,
             TITLE_HEIGHT + HEADING_HEIGHT / 2.0, (double)width);
  fill(pen, 0xF3F5F8, MARGIN, base - OVERVIEW_HEIGHT, (double)width, OVERVIEW_HEIGHT);
  size_t count = chart->overview_count;
  size_t columns = count < width ? count : width;
  double tallest = 0;
  for (size_t i = 0; i < count; i++) tallest = fmax(tallest, chart->overview[i]);
  double step = (double)width / (double)columns;
  for (size_t column = 0; tallest > 0 && column < columns; column++) {
    double height = 0;
    for (size_t i = column * count / columns; i < (column + 1) * count / columns; i++)
      height = fmax(height, chart->overview[i] / tallest * OVERVIEW_HEIGHT);
    cairo_rectangle(pen, MARGIN + (double)column * step, base - height, step > 3 ? step - 1 : step,
                    height);
  }
  set_color(pen, bar_colors[0]);
  cairo_fill(pen);
}

// Returns where the panels start.
static double draw_labels(cairo_t *pen, const tn_chart *chart) {
  double label_width = 0;
  double detail_width = 0;
  for (size_t i = 0; i < chart->row_count; i++)
    label_width =
        fmax(label_width, fit(pen, label_style, chart->rows[i].label, MAX_LABEL_WIDTH).width);
  for (size_t i = 0; i < chart->row_count; i++) {
    double top = rows_top(chart) + (double)i * row_height(chart);
    double middle = top + row_height(chart) / 2;
    if (i % 2 == 0)
      fill(pen, 0xF3F5F8, MARGIN - 6, top, WIDTH - 2 * MARGIN + 12, row_height(chart));
    write_text(pen, label_style, chart->rows[i].label, MARGIN, middle, MAX_LABEL_WIDTH);
    detail_width =
        fmax(detail_width, write_text(pen, detail_style, chart->rows[i].detail,
                                      MARGIN + label_width + GAP, middle, MAX_DETAIL_WIDTH));
  }
  return ceil(MARGIN + label_width + detail_width + 2 * GAP);
}

static void draw_panel(cairo_t *pen, const tn_chart *chart, size_t panel, double left,
                       double width) {
  write_text(pen, heading_style, chart->panels[panel], left, rows_top(chart) - HEADING_HEIGHT / 2.0,
             width);
  // A slow first run must not flatten the bars that matter, so its bars may be broken off.
  double longest = tn_chart_longest(chart, panel, 0);
  double other = tn_chart_longest(chart, panel, 1);
  longest = longest > 0 ? fmax(longest, fmin(other, 1.5 * longest)) : other;
  double room = width - (panel ? BAR_TEXT_WIDTH / 2.0 : BAR_TEXT_WIDTH);
  for (size_t i = 0; i < chart->row_count; i++) {
    double top = rows_top(chart) + (double)i * row_height(chart) + ROW_PADDING;
    for (size_t series = 0; series < chart->series_count; series++) {
      tn_chart_bar bar = chart->rows[i].bars[panel][series];
      double height = series ? OTHER_BAR : MAIN_BAR;
      double length = longest > 0 ? fmin(bar.length / longest, 1) * room : 0;
      fill(pen, bar_colors[series], left, top, length, height);
      for (int cut = 1; bar.length > longest && cut <= 2; cut++)
        fill(pen, 0xFFFFFF, left + length - 6 * cut, top, 3, height);
      if (bar.text)
        write_text(pen, bar_styles[series], bar.text, left + length + 5, top + height / 2, WIDTH);
      top += height + 1;
    }
  }
  fill(pen, 0x9AA4B2, left - 1, rows_top(chart), 1, rows_bottom(chart) - rows_top(chart));
}

static void draw_chart(cairo_t *pen, const tn_chart *chart) {
  // Unhinted, text has the same widths in every format.
  cairo_font_options_t *options = cairo_font_options_create();
  cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
  cairo_font_options_set_antialias(options, CAIRO_ANTIALIAS_GRAY);
  cairo_set_font_options(pen, options);
  cairo_font_options_destroy(options);
  set_color(pen, 0xFFFFFF);
  cairo_paint(pen);
  draw_title(pen, chart);
  if (chart->overview_count) draw_overview(pen, chart);
  double left = draw_labels(pen, chart);
  double width = WIDTH - MARGIN - left;
  double first_width = chart->panel_count > 1 ? round(0.64 * width) : width;
  draw_panel(pen, chart, 0, left, first_width);
  if (chart->panel_count > 1) draw_panel(pen, chart, 1, left + first_width, width - first_width);
  if (chart->remainder)
    write_text(pen, note_style, chart->remainder, MARGIN, rows_bottom(chart) + HEADING_HEIGHT * 0.7,
               WIDTH - 2 * MARGIN);
}

static cairo_status_t write_bytes(void *state, const unsigned char *data, unsigned size) {
  const tn_chart_sink *sink = state;
  sink->write(sink->state, data, size);
  return CAIRO_STATUS_SUCCESS;
}

static cairo_surface_t *create_surface(tn_chart_format format, int height, tn_chart_sink *sink) {
  if (format == TN_CHART_SVG)
    return cairo_svg_surface_create_for_stream(write_bytes, sink, WIDTH, height);
  if (format == TN_CHART_PDF)
    return cairo_pdf_surface_create_for_stream(write_bytes, sink, WIDTH, height);
  cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, WIDTH * PIXELS_PER_POINT,
                                                      height * PIXELS_PER_POINT);
  cairo_surface_set_device_scale(image, PIXELS_PER_POINT, PIXELS_PER_POINT);
  return image;
}

static tn_status draw(const tn_chart *chart, tn_chart_format format, tn_chart_sink sink) {
  int height = (int)rows_bottom(chart) + (chart->remainder ? HEADING_HEIGHT : 0) + MARGIN;
  cairo_surface_t *surface = create_surface(format, height, &sink);
  cairo_t *pen = cairo_create(surface);
  draw_chart(pen, chart);
  cairo_status_t outcome = cairo_status(pen);
  cairo_destroy(pen);
  if (!outcome && format == TN_CHART_PNG)
    outcome = cairo_surface_write_to_png_stream(surface, write_bytes, &sink);
  cairo_surface_finish(surface);
  if (!outcome) outcome = cairo_surface_status(surface);
  cairo_surface_destroy(surface);
  if (!outcome) return NULL;
  return tn_fail(outcome == CAIRO_STATUS_NO_MEMORY ? TN_OUT_OF_MEMORY : TN_IO_ERROR,
                 "cannot draw the chart: %s", cairo_status_to_string(outcome));
}

TN_MODULE_TABLE(tn_chart_module) = {.draw = draw};
