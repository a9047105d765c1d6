#include "tenon/plot.h"

#include <math.h>
#include <stdlib.h>

#include "report/table.h"
#include "report/time_chart.h"

// onnx-extended's columns, in its order.
enum { NODE_INDEX, OP_NAME, PROVIDER, PHASE, SHAPES, DURATION, COUNT, RATIO, COLUMN_COUNT };
static const char *const column_names[COLUMN_COUNT] = {
    "args_node_index",       "args_op_name", "args_provider", "it==0",
    "args_input_type_shape", "dur",          "count",         "ratio"};
static const char *const kind_names[] = {
    [TN_PLOT_PROFILE_OP] = "profile_op", [TN_PLOT_PROFILE_NODE] = "profile_node"};

typedef struct owned_result {
  tn_plot_result result;  // First, so that the caller's pointer leads to the rest.
  tn_arena arena;
  tn_plot_kind kind;
  tn_chart chart;
  tn_table table;
  tn_column columns[COLUMN_COUNT];
  int contents[COLUMN_COUNT];  // Which of all the columns each of the table's is.
} owned_result;

tn_status tn_plot_kind_from_name(const char *name, tn_plot_kind *kind) {
  for (size_t i = 0; i < TN_COUNT_OF(kind_names); i++) {
    *kind = (tn_plot_kind)i;
    if (!strcmp(name, kind_names[i])) return NULL;
  }
  return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a kind of plot; use profile_op or profile_node",
                 name);
}

static int compare_keys(const tn_plot_row *left, const tn_plot_row *right) {
  if (left->node_index != right->node_index) return left->node_index < right->node_index ? -1 : 1;
  int order = strcmp(left->op_type, right->op_type);
  if (!order) order = strcmp(left->provider, right->provider);
  if (!order) order = right->is_first_run - left->is_first_run;
  return order ? order : strcmp(left->input_shapes, right->input_shapes);
}

static int compare_nodes(const void *a, const void *b) { return compare_keys(b, a); }

static int compare_operators(const void *a, const void *b) {
  double difference =
      ((const tn_plot_row *)a)->microseconds - ((const tn_plot_row *)b)->microseconds;
  return difference != 0 ? (difference > 0) - (difference < 0) : compare_keys(a, b);
}

static tn_status make_rows(owned_result *self, const tn_timings *timings) {
  bool by_node = self->kind == TN_PLOT_PROFILE_NODE;
  tn_timed_step_list groups;
  TN_TRY(tn_group_steps(&self->arena, timings, by_node ? TN_BY_INDEX : TN_BY_OPERATOR, &groups));
  tn_plot_row *rows;
  TN_TRY(TN_NEW(&self->arena, rows, groups.count * TN_PHASE_COUNT));
  size_t count = 0;
  double total = 0;
  for (size_t i = 0; i < groups.count; i++) {
    const tn_timed_step *group = groups.items[i];
    for (int phase = 0; phase < TN_PHASE_COUNT; phase++) {
      tn_phase_time time = group->phases[phase];
      if (!time.calls) continue;
      rows[count++] =
          (tn_plot_row){group->index,          group->op_type, group->provider, group->shapes,
                        phase == TN_FIRST_RUN, time.total_us,  time.calls};
      total += time.total_us;
    }
  }
  for (size_t i = 0; total > 0 && i < count; i++) rows[i].ratio = rows[i].microseconds / total;
  qsort(rows, count, sizeof *rows, by_node ? compare_nodes : compare_operators);
  self->result = (tn_plot_result){rows, count, timings->run_count};
  return NULL;
}

static tn_status fill_row(const void *source, size_t index, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const owned_result *self = source;
  const tn_plot_row *row = &self->result.rows[index];
  bool is_whole = row->microseconds == floor(row->microseconds) && row->microseconds < 0x1p63;
  const tn_cell all[COLUMN_COUNT] = {
      [NODE_INDEX] = tn_cell_integer(row->node_index),
      [OP_NAME] = tn_cell_text(row->op_type),
      [PROVIDER] = tn_cell_text(row->provider),
      [PHASE] = tn_cell_text(row->is_first_run ? "t=0" : "t>=1"),
      [SHAPES] = tn_cell_text(row->input_shapes),
      [DURATION] =
          is_whole ? tn_cell_integer((int64_t)row->microseconds) : tn_cell_real(row->microseconds),
      [COUNT] = tn_cell_integer((int64_t)row->count),
      [RATIO] = tn_cell_real(row->ratio),
  };
  for (size_t i = 0; i < self->table.column_count; i++) cells[i] = all[self->contents[i]];
  return NULL;
}

static void make_table(owned_result *self, bool with_shape) {
  size_t count = 0;
  for (int column = 0; column < COLUMN_COUNT; column++) {
    if (column == (self->kind == TN_PLOT_PROFILE_NODE ? COUNT : NODE_INDEX)) continue;
    if (column == SHAPES && !with_shape) continue;
    self->contents[count] = column;
    self->columns[count++].name = column_names[column];
  }
  self->table =
      (tn_table){self->arena.context, self->columns, count, self->result.row_count, fill_row, self};
}

// The picture gets its name only once the table is safe, so a failure leaves neither.
static tn_status save(const owned_result *self, const tn_plot_options *options,
                      tn_chart_format format, tn_output_file *picture) {
  if (options->picture) {
    TN_TRY(tn_output_open(picture, options->picture));
    TN_TRY(tn_chart_draw(&self->chart, format, picture));
    TN_TRY(tn_output_sync(picture));
  }
  if (options->table) TN_TRY(tn_table_save(&self->table, options->table));
  // Only now can two spellings of a new file be told to be one.
  TN_TRY(tn_output_spare(options->picture, options->table));
  return options->picture ? tn_output_commit(picture) : NULL;
}

static tn_status plot(owned_result *self, const char *profile, const tn_plot_options *options) {
  if ((size_t)options->kind >= TN_COUNT_OF(kind_names))
    return tn_fail(TN_BAD_ARGUMENT, "%d is not a kind of plot", (int)options->kind);
  self->kind = options->kind;
  tn_chart_format format = TN_CHART_PNG;
  TN_TRY(tn_output_spare(options->table, profile));
  TN_TRY(tn_output_spare(options->picture, profile));
  if (options->picture) TN_TRY(tn_chart_format_of(options->picture, &format));
  if (options->picture && options->table && !strcmp(options->picture, options->table))
    return tn_fail(TN_BAD_ARGUMENT, "'%s' cannot be both the table and the picture",
                   options->table);
  tn_timings timings;
  TN_TRY(tn_timings_read(&self->arena, profile, options->with_shape, &timings));
  TN_TRY(make_rows(self, &timings));
  make_table(self, options->with_shape);
  TN_TRY(tn_chart_timings(&self->arena, &timings, self->kind == TN_PLOT_PROFILE_NODE,
                          options->title ? options->title : basename(profile), &self->chart));
  tn_output_file picture = {0};
  tn_status status = save(self, options, format, &picture);
  tn_output_close(&picture);
  return status;
}

tn_status tn_plot(tn_context *context, const char *profile, const tn_plot_options *options,
                  tn_plot_result **result) {
  *result = NULL;
  tn_arena arena = {context};
  owned_result *self;
  TN_TRY(TN_NEW(&arena, self, 1));
  self->arena = arena;
  tn_status status = plot(self, profile, options ? options : &(tn_plot_options){0});
  if (status)
    tn_plot_result_free(&self->result);
  else
    *result = &self->result;
  return status;
}

tn_status tn_plot_result_write(const tn_plot_result *result, tn_report_format format,
                               FILE *stream) {
  const owned_result *self = (const owned_result *)result;
  if (format == TN_REPORT_TEXT)
    return tn_chart_write_text(self->arena.context, &self->chart, stream);
  fprintf(stream, "{\"kind\": \"%s\", \"runs\": %zu, \"rows\": ", kind_names[self->kind],
          result->run_count);
  TN_TRY(tn_table_write_json(&self->table, stream));
  fputs("}\n", stream);
  return NULL;
}

tn_status tn_plot_result_write_csv(const tn_plot_result *result, FILE *stream) {
  return tn_table_write_csv(&((const owned_result *)result)->table, stream);
}

void tn_plot_result_free(tn_plot_result *result) {
  if (result) tn_arena_free(&((owned_result *)result)->arena);
}
