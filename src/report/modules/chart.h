// A bar chart of a profile, and the table of the module that draws it.
#ifndef TN_REPORT_MODULES_CHART_H
#define TN_REPORT_MODULES_CHART_H

#include <stddef.h>

#include "tenon/status.h"

enum { TN_CHART_MAX_SERIES = 2, TN_CHART_MAX_PANELS = 2 };

// All text is printable UTF-8.
typedef struct tn_chart_bar {
  double length;
  const char *text;  // NULL for no bar.
} tn_chart_bar;

typedef struct tn_chart_row {
  const char *label;
  const char *detail;  // Fainter, and cut at its start if it is long.
  tn_chart_bar bars[TN_CHART_MAX_PANELS][TN_CHART_MAX_SERIES];
} tn_chart_row;

typedef struct tn_chart {
  const char *title, *subtitle;
  const char *panels[TN_CHART_MAX_PANELS];  // Their headings.
  const char *series[TN_CHART_MAX_SERIES];  // The first is the one that matters.
  size_t panel_count, series_count;
  const tn_chart_row *rows;
  size_t row_count;
  // Where there are too many rows: a line about those left out, and a height for every one.
  const char *remainder, *overview_heading;
  const double *overview;
  size_t overview_count;
} tn_chart;

typedef enum tn_chart_format { TN_CHART_PNG, TN_CHART_SVG, TN_CHART_PDF } tn_chart_format;

typedef struct tn_chart_sink {
  void (*write)(void *state, const void *data, size_t size);
  void *state;
} tn_chart_sink;

typedef struct tn_chart_module {
  tn_status (*draw)(const tn_chart *chart, tn_chart_format format, tn_chart_sink sink);
} tn_chart_module;

static inline double tn_chart_longest(const tn_chart *chart, size_t panel, size_t series) {
  double longest = 0;
  for (size_t i = 0; i < chart->row_count; i++)
    if (chart->rows[i].bars[panel][series].length > longest)
      longest = chart->rows[i].bars[panel][series].length;
  return longest;
}

#endif
