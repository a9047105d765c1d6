// The result of `stat` as tables. As in onnx-extended, a file has the columns that some row uses,
// in the order of their first use.
#include <stdlib.h>

#include "base/output_file.h"
#include "report/owned_result.h"
#include "report/shown_type.h"
#include "report/table.h"
#include "tenon/stat.h"

enum {
  BINS = TN_HISTOGRAM_BINS,
  // More than the names, all the statistics of tensors and those of trees together.
  MOST_COLUMNS = 2 * BINS + TN_TREE_RULE_KINDS + 24,
};

// Gives each cell of a row its column. Without `cells`, it adds the columns that are new.
enum { NAME_ROOM = sizeof "hist_x_-2147483648" };

typedef struct sheet {
  const tn_stat_result *result;
  tn_column columns[MOST_COLUMNS];
  size_t column_count;
  char count_names[BINS][NAME_ROOM], edge_names[BINS + 1][NAME_ROOM];
  const size_t *chosen;  // The rows of the result that the table has; NULL for all.
} sheet;

typedef struct row_builder {
  sheet *sheet;
  tn_arena *arena;
  tn_cell *cells;
  size_t guess;  // Cells mostly come in the columns' order.
} row_builder;

static void put(row_builder *b, const char *name, tn_cell cell) {
  sheet *s = b->sheet;
  for (size_t tries = 0; tries < s->column_count; tries++) {
    size_t column = b->guess++ % s->column_count;
    if (strcmp(s->columns[column].name, name) != 0) continue;
    if (b->cells) b->cells[column] = cell;
    return;
  }
  if (!b->cells) s->columns[s->column_count++] = (tn_column){name};
}

static tn_cell amount(uint64_t count) { return tn_cell_integer((int64_t)count); }

static tn_status put_tensor(row_builder *b, const tn_tensor_statistics *tensor) {
  const tn_distribution *values = &tensor->values;
  const char *shape = NULL;
  if (b->cells) TN_TRY(tn_tuple_text(b->arena, (size_t)tensor->rank, tensor->dims, &shape));
  put(b, "size", amount(tensor->size));
  put(b, "shape", tn_cell_text(shape));
  put(b, "dtype", tn_cell_text(tn_dtype_name(tensor->type)));
  put(b, "min", tn_cell_real(values->min));
  put(b, "max", tn_cell_real(values->max));
  put(b, "mean", tn_cell_real(values->mean));
  put(b, "median", tn_cell_real(values->median));
  put(b, "n_distinct", amount(values->distinct));
  if (!values->has_histogram || b->sheet->chosen) return NULL;
  for (size_t i = 0; i < BINS; i++) put(b, b->sheet->count_names[i], amount(values->counts[i]));
  for (size_t i = 0; i <= BINS; i++)
    put(b, b->sheet->edge_names[i], tn_cell_real(values->edges[i]));
  return NULL;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static tn_status put_trees(row_builder *b, const tn_tree_statistics *trees) {
  const char *names[TN_TREE_RULE_KINDS];
  for (size_t i = 0; i < trees->rule_count; i++) names[i] = trees->rules[i].name;
  qsort(names, trees->rule_count, sizeof *names, compare_names);
  const char *text;
  TN_TRY(tn_join_text(b->arena, names, trees->rule_count, ",", &text));
  put(b, "kind", tn_cell_text(trees->is_classifier ? "Classifier" : "Regressor"));
  put(b, "n_trees", amount(trees->trees));
  put(b, "n_outputs", tn_cell_integer(trees->outputs));
  put(b, "max_featureid", trees->features ? tn_cell_integer(trees->max_feature) : (tn_cell){0});
  put(b, "n_features", amount(trees->features));
  put(b, "n_rules", amount(trees->rule_count));
  put(b, "rules", tn_cell_text(text));
  for (size_t i = 0; i < trees->rule_count && !b->sheet->chosen; i++) {
    TN_TRY(tn_arena_format(b->arena, &text, "hist_rules__%s", trees->rules[i].name));
    put(b, text, amount(trees->rules[i].count));
  }
  return NULL;
}

static tn_status fill(const void *source, size_t index, tn_arena *arena, tn_cell *cells) {
  row_builder b = {(sheet *)source, arena, cells};
  if (b.sheet->chosen) index = b.sheet->chosen[index];
  const tn_stat_row *row = &b.sheet->result->rows[index];
  put(&b, "index", amount(index));
  put(&b, "joined_name", tn_cell_text(row->name));
  TN_TRY(row->tensor ? put_tensor(&b, row->tensor) : put_trees(&b, row->trees));
  if (cells && row->tensor) put(&b, "sparse", amount(row->tensor->is_sparse));
  return NULL;
}

// With `chosen`, the table is for a terminal: it has those rows, and no histograms.
static tn_status lay_out(tn_arena *arena, const tn_stat_result *result, const size_t *chosen,
                         size_t row_count, tn_table *table) {
  sheet *s;
  TN_TRY(TN_NEW(arena, s, 1));
  *s = (sheet){result, {{"index"}, {"joined_name", .yields = true}}, 2, .chosen = chosen};
  for (int i = 0; i < BINS; i++)
    snprintf(s->count_names[i], sizeof *s->count_names, "hist_y_%d", i);
  for (int i = 0; i <= BINS; i++) snprintf(s->edge_names[i], sizeof *s->edge_names, "hist_x_%d", i);
  bool has_tensors = false;
  for (size_t i = 0; i < row_count; i++) {
    TN_TRY(fill(s, i, arena, NULL));
    has_tensors |= !chosen && result->rows[i].tensor;
  }
  // onnx-extended's files lack this one, so it must not move the others.
  if (has_tensors) s->columns[s->column_count++] = (tn_column){"sparse"};
  *table = (tn_table){arena->context, s->columns, s->column_count, row_count, fill, s};
  return NULL;
}

// The tensors, and then the trees, which share few columns.
static tn_status write_text(tn_arena *arena, const tn_stat_result *result, FILE *stream) {
  size_t *chosen;
  TN_TRY(TN_NEW(arena, chosen, result->row_count));
  if (!result->row_count) fputs("No constants or tree ensembles.\n", stream);
  for (int of_trees = 0; of_trees < 2; of_trees++) {
    size_t count = 0;
    for (size_t i = 0; i < result->row_count; i++)
      if ((result->rows[i].trees != NULL) == of_trees) chosen[count++] = i;
    if (!count) continue;
    if (of_trees && count < result->row_count) fputc('\n', stream);
    tn_table table;
    TN_TRY(lay_out(arena, result, chosen, count, &table));
    TN_TRY(tn_table_write_text(&table, tn_terminal_width(stream), stream));
  }
  return NULL;
}

static tn_status write_json(tn_arena *arena, const tn_stat_result *result, FILE *stream) {
  tn_table table;
  TN_TRY(lay_out(arena, result, NULL, result->row_count, &table));
  fputs("{\"rows\": ", stream);
  TN_TRY(tn_table_write_json(&table, stream));
  fputs("}\n", stream);
  return NULL;
}

tn_status tn_stat_result_write(const tn_stat_result *result, tn_report_format format,
                               FILE *stream) {
  tn_arena arena = {tn_result_owner_of(result)->arena.context};
  tn_status status = format == TN_REPORT_JSON ? write_json(&arena, result, stream)
                                              : write_text(&arena, result, stream);
  tn_arena_free(&arena);
  return status;
}

tn_status tn_stat_result_save(const tn_stat_result *result, const char *path) {
  const tn_result_owner *owner = tn_result_owner_of(result);
  TN_TRY(tn_result_spare(result, path));
  tn_arena arena = {owner->arena.context};
  tn_table table;
  tn_status status = lay_out(&arena, result, NULL, result->row_count, &table);
  if (!status) status = tn_table_save(&table, path);
  tn_arena_free(&arena);
  return status;
}
