// The chart of a profile, for a terminal or a picture.
#ifndef TN_REPORT_TIME_CHART_H
#define TN_REPORT_TIME_CHART_H

#include "base/output_file.h"
#include "report/modules/chart.h"
#include "report/timings.h"

// Bars are times per run, and leave out the time of subgraphs, so that they add up to a run.
tn_status tn_chart_timings(tn_arena *arena, const tn_timings *timings, bool by_node,
                           const char *title, tn_chart *chart);

// Only the first series is shown.
tn_status tn_chart_write_text(const tn_context *context, const tn_chart *chart, FILE *stream);

tn_status tn_chart_format_of(const char *path, tn_chart_format *format);
tn_status tn_chart_draw(const tn_chart *chart, tn_chart_format format, tn_output_file *file);

#endif
