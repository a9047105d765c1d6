#include "report/time_chart.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "report/printable.h"

// More rows than this cannot be taken in at a glance, so only the slowest are drawn.
enum { MAX_ROWS = 48, SLOWEST_ROWS = 32, MAX_FUSED_NAMES = 3 };

typedef struct charter {
  tn_arena *arena;
  const tn_timings *timings;
  tn_chart *chart;
  tn_phase phases[TN_CHART_MAX_SERIES];
  double totals[TN_CHART_MAX_SERIES];
  bool names_providers;
} charter;

typedef struct ranked_step {
  const tn_timed_step *step;
  double time;
  size_t position;
} ranked_step;

static tn_status keep_printable(tn_arena *arena, const char *text, const char **kept) {
  size_t size;
  char *escaped = tn_escaped_copy((tn_bytes){text, strlen(text)}, false, &size);
  tn_status status = escaped ? tn_arena_copy(arena, escaped, size, kept) : tn_out_of_memory();
  free(escaped);
  return status;
}

static tn_text duration_text(double microseconds) {
  static const char *const units[] = {"µs", "ms", "s"};
  size_t unit = 0;
  for (; microseconds >= 999.5 && unit + 1 < TN_COUNT_OF(units); unit++) microseconds /= 1000;
  tn_text text = {0};
  tn_text_add(&text, microseconds < 999.5 ? "%.3g %s" : "%.0f %s", microseconds, units[unit]);
  return text;
}

static double time_of(const charter *self, const tn_timed_step *step, size_t series) {
  tn_phase phase = self->phases[series];
  return tn_per_run(self->timings, phase, step->phases[phase].own_us);
}

static double percent(const charter *self, double time, size_t series) {
  return self->totals[series] > 0 ? 100 * time / self->totals[series] : 0;
}

// "12  Conv+Add+Relu"
static tn_status label_row(const charter *self, const tn_timed_step *step, tn_chart_row *row) {
  tn_text label = {0};
  if (step->index >= 0) tn_text_add(&label, "%" PRId64 "  ", step->index);
  tn_text_add(&label, "%s", step->op_type);
  size_t named = step->nodes.count > MAX_FUSED_NAMES ? MAX_FUSED_NAMES - 1 : step->nodes.count;
  for (size_t i = 1; i < named; i++) tn_text_add(&label, "+%s", step->nodes.items[i].op_type);
  if (named < step->nodes.count) tn_text_add(&label, "+%zu more", step->nodes.count - named);
  if (self->names_providers) tn_text_add(&label, " (%s)", step->provider);
  TN_TRY(keep_printable(self->arena, label.chars, &row->label));
  const char *detail;
  TN_TRY(tn_arena_format(self->arena, &detail, "%s%s%s%s%s", step->name, *step->kernel ? " · " : "",
                         step->kernel, *step->name && *step->shapes ? "  " : "", step->shapes));
  return keep_printable(self->arena, detail, &row->detail);
}

static tn_status fill_row(const charter *self, const tn_timed_step *step, tn_chart_row *row) {
  for (size_t series = 0; series < TN_MIN(self->chart->series_count, TN_CHART_MAX_SERIES);
       series++) {
    tn_phase phase = self->phases[series];
    if (!step->phases[phase].calls) continue;
    tn_chart_bar *time = &row->bars[0][series];
    tn_chart_bar *calls = &row->bars[1][series];
    time->length = time_of(self, step, series);
    calls->length = tn_per_run(self->timings, phase, (double)step->phases[phase].calls);
    tn_text text = duration_text(time->length);
    if (!series) tn_text_add(&text, "  %4.1f%%", percent(self, time->length, series));
    TN_TRY(tn_arena_copy(self->arena, text.chars, text.length, &time->text));
    TN_TRY(tn_arena_format(self->arena, &calls->text,
                           calls->length == floor(calls->length) ? "%.0f" : "%.2f", calls->length));
  }
  return label_row(self, step, row);
}

static int compare_times(const void *a, const void *b) {
  const ranked_step *left = a;
  const ranked_step *right = b;
  if (left->time != right->time) return left->time > right->time ? -1 : 1;
  return left->position < right->position ? -1 : 1;
}

static tn_status describe_remainder(const charter *self, const ranked_step *ranked, size_t count,
                                    const char *noun) {
  double time = 0;
  for (size_t i = SLOWEST_ROWS; i < count; i++) time += ranked[i].time;
  return tn_arena_format(
      self->arena, &self->chart->remainder,
      "The %d slowest are shown. The other %zu %s take %s (%.1f%%), at most %s each.", SLOWEST_ROWS,
      count - SLOWEST_ROWS, noun, duration_text(time).chars, percent(self, time, 0),
      duration_text(ranked[SLOWEST_ROWS].time).chars);
}

static tn_status add_overview(const charter *self, const ranked_step *steps, size_t count) {
  double *heights;
  TN_TRY(TN_NEW(self->arena, heights, count));
  for (size_t i = 0; i < count; i++) heights[i] = steps[i].time;
  self->chart->overview = heights;
  self->chart->overview_count = count;
  return tn_arena_format(self->arena, &self->chart->overview_heading,
                         "All %zu nodes, in the order in which they ran", count);
}

// The kernel is named only where it tells apart the steps of one node, which follow each other.
static void drop_needless_kernels(const tn_timed_step_list *groups) {
  for (size_t i = 0; i < groups->count; i++) {
    const char *name = groups->items[i]->name;
    if ((!i || strcmp(name, groups->items[i - 1]->name) != 0) &&
        (i + 1 == groups->count || strcmp(name, groups->items[i + 1]->name) != 0))
      groups->items[i]->kernel = "";
  }
}

static tn_status add_rows(charter *self, const tn_timed_step_list *groups, bool by_node) {
  ranked_step *ranked;
  TN_TRY(TN_NEW(self->arena, ranked, groups->count));
  for (size_t i = 0; i < groups->count; i++) {
    const tn_timed_step *step = groups->items[i];
    ranked[i] = (ranked_step){step, time_of(self, step, 0), i};
    for (size_t series = 0; series < TN_CHART_MAX_SERIES; series++)
      self->totals[series] += time_of(self, step, series);
    self->names_providers |= strcmp(step->provider, groups->items[0]->provider) != 0;
  }
  bool is_long = groups->count > MAX_ROWS;
  if (is_long && by_node) TN_TRY(add_overview(self, ranked, groups->count));
  if (is_long || !by_node) qsort(ranked, groups->count, sizeof *ranked, compare_times);
  if (is_long) TN_TRY(describe_remainder(self, ranked, groups->count, by_node ? "nodes" : "rows"));
  tn_chart_row *rows;
  self->chart->row_count = is_long ? SLOWEST_ROWS : groups->count;
  TN_TRY(TN_NEW(self->arena, rows, self->chart->row_count));
  self->chart->rows = rows;
  for (size_t i = 0; i < self->chart->row_count; i++)
    TN_TRY(fill_row(self, ranked[i].step, &rows[i]));
  return NULL;
}

static tn_status add_subtitle(const charter *self) {
  size_t later_runs = self->timings->run_count - 1;
  tn_text text = duration_text(self->totals[0]);
  if (!later_runs) tn_text_add(&text, " in the only run, which includes warming up");
  if (later_runs == 1) tn_text_add(&text, " in the second run");
  if (later_runs > 1) tn_text_add(&text, " per run, the mean of %zu", later_runs);
  if (later_runs) tn_text_add(&text, "; %s in the first run", duration_text(self->totals[1]).chars);
  return tn_arena_copy(self->arena, text.chars, text.length, &self->chart->subtitle);
}

tn_status tn_chart_timings(tn_arena *arena, const tn_timings *timings, bool by_node,
                           const char *title, tn_chart *chart) {
  *chart = (tn_chart){.panels = {"Time per run", "Calls per run"},
                      .series = {"later runs (t>=1)", "first run (t=0)"},
                      .panel_count = by_node ? 1 : 2,
                      .series_count = timings->run_count > 1 ? 2 : 1};
  charter self = {arena, timings, chart, {tn_usual_phase(timings), TN_FIRST_RUN}};
  tn_timed_step_list groups;
  TN_TRY(tn_group_steps(arena, timings, by_node ? TN_BY_NODE : TN_BY_OPERATOR, &groups));
  drop_needless_kernels(&groups);
  TN_TRY(keep_printable(arena, title, &chart->title));
  TN_TRY(add_rows(&self, &groups, by_node));
  return add_subtitle(&self);
}
