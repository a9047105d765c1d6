#include "tenon/convert.h"

#include "analysis/runnable.h"
#include "commands/self_check.h"
#include "graph/declared.h"
#include "graph/edit.h"
#include "graph/names.h"
#include "passes/interface.h"
#include "passes/opset.h"
#include "tenon/edit.h"

typedef struct job {
  const tn_convert_options *options;
  tn_model *model;  // The copy that is being changed.
  tn_arena arena;
  TN_LIST(tn_named_tensor) frozen;
} job;

// A name may hold '=' itself, so the longest one that the model has wins.
static tn_status split_setting(job *j, const char *text, const char *form, const char **name,
                               const char **rest) {
  const char *equals = strchr(text, '=');
  if (!equals || equals == text) return tn_fail(TN_BAD_ARGUMENT, "'%s' should read %s", text, form);
  for (const char *next = equals; next; next = strchr(next + 1, '='))
    if (tn_map_get(&j->model->graph->values, text, (size_t)(next - text))) equals = next;
  *rest = equals + 1;
  return tn_arena_copy(&j->arena, text, (size_t)(equals - text), name);
}

static tn_status change_shapes(job *j) {
  size_t count = j->options->shape_count;
  tn_shape_change *changes;
  TN_TRY(TN_NEW(&j->arena, changes, count));
  for (size_t i = 0; i < count; i++) {
    const char *sizes = "";
    TN_TRY(split_setting(j, j->options->shapes[i], "NAME=SIZES", &changes[i].name, &sizes));
    TN_TRY(tn_parse_sizes(&j->arena, sizes, &changes[i]));
  }
  return count ? tn_change_shapes(j->model, changes, count) : NULL;
}

static tn_status rename_values(job *j) {
  size_t count = j->options->rename_count;
  tn_renaming *renamings;
  TN_TRY(TN_NEW(&j->arena, renamings, count));
  for (size_t i = 0; i < count; i++)
    TN_TRY(
        split_setting(j, j->options->renames[i], "OLD=NEW", &renamings[i].from, &renamings[i].to));
  return count ? tn_rename_values(j->model, renamings, count) : NULL;
}

// The sample reader needs a session, so it gets one of a model that only gives the input back.
static tn_status keep_only_input(tn_graph *graph, const char *name) {
  tn_port *port;
  TN_TRY(tn_find_named_port(&graph->inputs, "input", name, &port));
  for (size_t i = 0; i < graph->nodes.count; i++) tn_node_remove(graph->nodes.items[i]);
  graph->nodes.count = graph->annotations.count = 0;
  graph->weights.count = graph->sparse_weights.count = 0;
  port->value->weight = NULL;
  port->value->sparse_weight = NULL;
  graph->inputs.items[0] = port;
  graph->inputs.count = 1;
  return tn_graph_set_outputs(graph, &port->value, 1);
}

static tn_status take_value(job *j, tn_samples *samples, const char *name) {
  const tn_sample *sample;
  TN_TRY(tn_samples_next(samples, &sample));
  if (!sample || sample->name || !sample->inputs[0])
    return tn_fail(TN_BAD_ARGUMENT, "the input '%s' needs one value, not a folder", name);
  TN_TRY(tn_arena_adopt_tensor(&j->arena, tn_tensor_retain(sample->inputs[0])));
  TN_APPEND(&j->arena, j->frozen, (tn_named_tensor){name, sample->inputs[0]});
  return NULL;
}

static tn_status read_value(job *j, const char *setting) {
  tn_context *context = (tn_context *)j->arena.context;
  const char *name = "";
  const char *text;
  TN_TRY(split_setting(j, setting, "NAME=VALUE", &name, &text));
  tn_model *echo;
  TN_TRY(tn_model_copy(j->model, &echo));
  tn_session *session = NULL;
  tn_samples *samples = NULL;
  tn_status status = keep_only_input(echo->graph, name);
  if (!status) status = tn_session_open_model(echo, &(tn_session_options){.threads = 1}, &session);
  if (!status)
    status = tn_samples_open(context, session, &(tn_samples_options){&setting, 1}, &samples);
  if (!status) status = take_value(j, samples, name);
  tn_samples_free(samples);
  tn_session_free(session);
  tn_model_free(echo);
  return status;
}

// A scalar has no size for --shape to change, and may rule out a branch that the new sizes break.
static bool is_scalar_input(const job *j, const char *name) {
  const tn_port_list *inputs = &j->model->graph->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    const tn_declared_shape *shape = tn_declared_shape_of(inputs->items[i]->type);
    const tn_value *value = inputs->items[i]->value;
    if (value && !strcmp(value->name, name)) return shape && !shape->dims.count;
  }
  return false;
}

static tn_status change_interface(job *j) {
  const tn_convert_options *options = j->options;
  size_t count = options->value_count + options->tensor_count;
  bool *is_frozen;
  TN_TRY(TN_NEW(&j->arena, is_frozen, count));
  for (int is_late = 0; is_late < 2; is_late++) {
    if (is_late) TN_TRY(change_shapes(j));
    for (size_t i = 0; i < count; i++) {
      const tn_named_tensor *given =
          i < options->value_count ? NULL : &options->tensors[i - options->value_count];
      const char *name = given ? given->name : "";
      const char *text;
      if (!given) TN_TRY(split_setting(j, options->values[i], "NAME=VALUE", &name, &text));
      if (is_frozen[i] || (!is_late && !is_scalar_input(j, name))) continue;
      if (given) TN_APPEND(&j->arena, j->frozen, *given);
      if (!given) TN_TRY(read_value(j, options->values[i]));
      TN_TRY(tn_freeze_input(j->model, name, j->frozen.items[j->frozen.count - 1].tensor));
      is_frozen[i] = true;
    }
  }
  return rename_values(j);
}

// The opset comes last, since fixed sizes and frozen inputs let more be expressed.
static tn_status convert(job *j, tn_model *original, tn_self_check *check) {
  const tn_convert_options *options = j->options;
  TN_TRY(tn_edit_finish(original));
  TN_TRY(tn_model_copy(original, &j->model));
  TN_TRY(tn_check_definitions(j->model->graph));
  TN_TRY(change_interface(j));
  if (options->ml_opset) TN_TRY(tn_change_opset(j->model, "ai.onnx.ml", options->ml_opset));
  if (options->opset) TN_TRY(tn_change_opset(j->model, "", options->opset));
  bool has_changed = options->opset || options->ml_opset || options->shape_count ||
                     options->rename_count || j->frozen.count;
  if (options->no_check || !has_changed) return NULL;
  tn_self_check_options pairing = {j->frozen.items, j->frozen.count, options->rename_count > 0};
  return tn_run_self_check(original, j->model, &pairing, check);
}

tn_status tn_convert_model(tn_model *model, const tn_convert_options *options, tn_model **converted,
                           tn_self_check *check) {
  job j = {options ? options : &(tn_convert_options){0}, .arena = {model->arena.context}};
  tn_self_check outcome = {0};
  tn_status status = convert(&j, model, &outcome);
  tn_arena_free(&j.arena);
  if (status) tn_model_free(j.model);
  *converted = status ? NULL : j.model;
  if (check) *check = outcome;
  return status;
}
