// The report of `compare`, as text and as JSON.
#include "report/comparison.h"
#include "report/table.h"

// Beyond these, a terminal gets a count. JSON has every layer.
enum { SHOWN_LAYERS = 1000 };

static tn_cell count_cell(size_t count) { return tn_cell_integer((int64_t)count); }

static const tn_column output_columns[] = {
    {"output", .yields = true},
    {"absolute", 3},
    {"relative", 3},
    {"norm", 3},
    {"tolerance", 3},
    {"unequal", .right_aligned = true},
    {"result"},
    {"remark", .yields = true},
};

static tn_status describe_remarks(const tn_output_error *error, tn_arena *scratch, tn_cell *cell) {
  tn_text text = {0};
  const char *copy;
  if (error->mismatch) tn_text_add(&text, "%s", error->mismatch);
  if (error->changed_row_count)
    tn_text_add(&text, "%s%zu of %zu top classes changed", text.length ? "; " : "",
                error->changed_row_count, error->row_count);
  if (error->second_name && strcmp(error->name, error->second_name) != 0)
    tn_text_add(&text, "%spaired with '%s'", text.length ? "; " : "", error->second_name);
  TN_TRY(tn_arena_copy(scratch, text.chars, text.length, &copy));
  *cell = tn_cell_text(copy);
  return NULL;
}

static tn_status fill_output(const void *state, size_t row, tn_arena *scratch, tn_cell *cells) {
  const tn_output_error *error = &((const tn_comparison *)state)->outputs[row];
  const char *unequal;
  TN_TRY(tn_arena_format(scratch, &unequal, "%zu/%zu", error->unequal_count, error->element_count));
  *cells++ = tn_cell_text(error->name);
  *cells++ = tn_cell_real(error->absolute_error);
  *cells++ = tn_cell_real(error->relative_error);
  *cells++ = tn_cell_real(error->norm_error);
  *cells++ = tn_cell_real(error->tolerance);
  *cells++ = tn_cell_text(unequal);
  *cells++ = tn_cell_text(error->matches ? "ok" : "differs");
  return describe_remarks(error, scratch, cells);
}

static const tn_column output_fields[] = {
    {"name"},       {"second_name"},       {"absolute_error"}, {"relative_error"},
    {"norm_error"}, {"tolerance"},         {"element_count"},  {"unequal_count"},
    {"row_count"},  {"changed_row_count"}, {"mismatch"},       {"matches"},
};

static tn_status fill_output_fields(const void *state, size_t row, tn_arena *scratch,
                                    tn_cell *cells) {
  (void)scratch;
  const tn_output_error *error = &((const tn_comparison *)state)->outputs[row];
  *cells++ = tn_cell_text(error->name);
  *cells++ = tn_cell_text(error->second_name);
  *cells++ = tn_cell_real(error->absolute_error);
  *cells++ = tn_cell_real(error->relative_error);
  *cells++ = tn_cell_real(error->norm_error);
  *cells++ = tn_cell_real(error->tolerance);
  *cells++ = count_cell(error->element_count);
  *cells++ = count_cell(error->unequal_count);
  *cells++ = count_cell(error->row_count);
  *cells++ = count_cell(error->changed_row_count);
  *cells++ = tn_cell_text(error->mismatch);
  *cells = tn_cell_flag(error->matches);
  return NULL;
}

static const tn_column sample_columns[] = {
    {"sample", .yields = true},
    {"output", .yields = true},
    {"absolute_error", 3},
    {"relative_error", 3},
    {"matches"},
};

static tn_status fill_sample(const void *state, size_t row, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const tn_sample_error *error = &((const tn_comparison *)state)->worst_samples[row];
  *cells++ = tn_cell_text(error->sample);
  *cells++ = tn_cell_text(error->output);
  *cells++ = tn_cell_real(error->absolute_error);
  *cells++ = tn_cell_real(error->relative_error);
  *cells = tn_cell_flag(error->matches);
  return NULL;
}

enum { LABEL_COLUMNS = 2 };

static const tn_column class_columns[] = {
    {"sample", .yields = true},
    {"output", .yields = true},
    {"row"},
    {"first_class"},
    {"second_class"},
    {"first_label"},
    {"second_label"},
};

static tn_status fill_class(const void *state, size_t row, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const tn_class_change *change = &((const tn_comparison *)state)->class_changes[row];
  *cells++ = tn_cell_text(change->sample);
  *cells++ = tn_cell_text(change->output);
  *cells++ = count_cell(change->row);
  *cells++ = count_cell(change->first_class);
  *cells++ = count_cell(change->second_class);
  if (!change->first_label) return NULL;
  *cells++ = tn_cell_text(change->first_label);
  *cells = tn_cell_text(change->second_label);
  return NULL;
}

static const tn_column layer_columns[] = {
    {"position"},
    {"node", .yields = true},
    {"op_type"},
    {"value", .yields = true},
    {"accumulated_error", 3},
    {"own_error", 3},
    {"effect", 3},
    {"is_estimated"},
};

static tn_status fill_layer(const void *state, size_t row, tn_arena *scratch, tn_cell *cells) {
  (void)scratch;
  const tn_layer_error *layer = &((const tn_comparison *)state)->layers[row];
  *cells++ = count_cell(layer->position);
  *cells++ = tn_cell_text(layer->node.name);
  *cells++ = tn_cell_text(layer->node.op_type);
  *cells++ = tn_cell_text(layer->value);
  *cells++ = tn_cell_real(layer->accumulated_error);
  *cells++ = tn_cell_real(layer->own_error);
  *cells++ = tn_cell_real(layer->effect);
  *cells = tn_cell_flag(layer->is_estimated);
  return NULL;
}

#define TABLE(c, columns, row_count, fill)                                                      \
  ((tn_table){((const tn_comparison_tally *)(c))->arena.context, columns, TN_COUNT_OF(columns), \
              row_count, fill, c})

static tn_status write_section(const char *title, const tn_table *table, FILE *stream) {
  if (!table->row_count) return NULL;
  fprintf(stream, "\n%s:\n", title);
  return tn_table_write_text(table, tn_terminal_width(stream), stream);
}

static tn_status write_layers(const tn_comparison *c, FILE *stream) {
  tn_table table = TABLE(c, layer_columns, TN_MIN(c->layer_count, SHOWN_LAYERS), fill_layer);
  TN_TRY(write_section("Layers, by their effect on the outputs", &table, stream));
  if (c->layer_count > SHOWN_LAYERS)
    fprintf(stream, "and %zu more, which --json lists\n", c->layer_count - SHOWN_LAYERS);
  if (c->has_layers && !c->layer_count)
    fputs("\nThe models share no floating-point values, so there are no layers to show.\n", stream);
  return NULL;
}

static tn_status write_text(const tn_comparison *c, FILE *stream) {
  TN_TRY(tn_table_write_text(&TABLE(c, output_columns, c->output_count, fill_output),
                             tn_terminal_width(stream), stream));
  if (c->sample_count > 1)
    TN_TRY(write_section("Worst samples",
                         &TABLE(c, sample_columns, c->worst_sample_count, fill_sample), stream));
  tn_table classes = TABLE(c, class_columns, c->class_change_count, fill_class);
  bool has_labels = false;
  for (size_t i = 0; i < classes.row_count; i++)
    has_labels |= c->class_changes[i].first_label != NULL;
  if (!has_labels) classes.column_count -= LABEL_COLUMNS;
  TN_TRY(write_section("Changed top classes", &classes, stream));
  TN_TRY(write_layers(c, stream));
  bool outputs_match = true;
  for (size_t i = 0; i < c->output_count; i++) outputs_match &= c->outputs[i].matches;
  fprintf(stream, "\nThe models %s on %zu sample%s", outputs_match ? "match" : "differ",
          c->sample_count, c->sample_count == 1 ? "" : "s");
  if (c->failed_count) fprintf(stream, "; %zu more could not be run", c->failed_count);
  fputs(".\n", stream);
  return NULL;
}

static tn_status write_member(const char *name, const tn_table *table, FILE *stream) {
  fprintf(stream, ", \"%s\": ", name);
  return tn_table_write_json(table, stream);
}

static tn_status write_json(const tn_comparison *c, FILE *stream) {
  fprintf(stream, "{\"matches\": %s, \"sample_count\": %zu, \"failed_count\": %zu",
          c->matches ? "true" : "false", c->sample_count, c->failed_count);
  TN_TRY(write_member("outputs", &TABLE(c, output_fields, c->output_count, fill_output_fields),
                      stream));
  TN_TRY(write_member("worst_samples",
                      &TABLE(c, sample_columns, c->worst_sample_count, fill_sample), stream));
  TN_TRY(write_member("class_changes", &TABLE(c, class_columns, c->class_change_count, fill_class),
                      stream));
  if (c->has_layers)
    TN_TRY(write_member("layers", &TABLE(c, layer_columns, c->layer_count, fill_layer), stream));
  fputs("}\n", stream);
  return NULL;
}

tn_status tn_comparison_write(const tn_comparison *comparison, tn_report_format format,
                              FILE *stream) {
  return (format == TN_REPORT_JSON ? write_json : write_text)(comparison, stream);
}
