// The `store` command. Each node runs as the very model that is saved, so memory holds one node's
// session and the values that later nodes read.
#include "tenon/store.h"

#include <unistd.h>

#include "analysis/evaluate.h"
#include "analysis/runnable.h"
#include "base/output_file.h"
#include "commands/made_up_inputs.h"
#include "commands/node_model.h"
#include "engine/session.h"
#include "files/folder.h"
#include "files/staged_folder.h"
#include "graph/edit.h"
#include "graph/weight.h"
#include "measure/pairing.h"
#include "measure/subject.h"
#include "onnx/value_file.h"

enum { FREE_SIZE = 8, DEFINED_MASK_OPSET = 12, MANY_NODES = 64 };

typedef struct storer {
  const tn_store_options *options;
  tn_session_options session;
  tn_run_options run;
  tn_context *context;
  tn_arena arena, scratch;
  tn_model *model;  // A sorted copy.
  tn_function_index functions;
  size_t *positions;  // In the file, by node id.
  // By value id. A step is a node's place in the sorted graph, from 1.
  tn_held_value *held;
  size_t *last_steps, *listed_steps;
  size_t step;
  tn_node_case test;
  tn_staged_folder folder;
} storer;

static tn_status choose(const char *kind, const char *name, size_t length, const char *const *known,
                        size_t count, size_t *choice) {
  tn_text names = {0};
  for (*choice = 0; *choice < count; ++*choice) {
    if (strlen(known[*choice]) == length && !strncmp(name, known[*choice], length)) return NULL;
    tn_text_add_name(&names, known[*choice]);
  }
  return tn_fail(TN_BAD_ARGUMENT, "there is no %s '%.*s'; the %ss are %s", kind, (int)length, name,
                 kind, names.chars);
}

static tn_status read_options(storer *s) {
  static const char *const runtimes[] = {"CReferenceEvaluator", "tenon", "ReferenceEvaluator"};
  static const char *const providers[] = {"CPU", "CPUExecutionProvider"};
  const char *runtime = s->options->runtime ? s->options->runtime : runtimes[0];
  size_t choice;
  TN_TRY(choose("runtime", runtime, strlen(runtime), runtimes, TN_COUNT_OF(runtimes), &choice));
  s->session = (tn_session_options){s->options->threads,
                                    .node_by_node = choice == TN_COUNT_OF(runtimes) - 1};
  s->run = (tn_run_options){s->options->should_stop, .state = s->options->state};
  for (const char *next = tn_or_empty(s->options->providers); *(next += strspn(next, ", "));) {
    size_t length = strcspn(next, ", ");
    TN_TRY(choose("provider", next, length, providers, TN_COUNT_OF(providers), &choice));
    next += length;
  }
  return NULL;
}

static tn_status list_read(storer *s, const tn_value *value) {
  if (!value || value->graph != s->model->graph || s->listed_steps[value->id] == s->step)
    return NULL;
  s->listed_steps[value->id] = s->step;
  s->held[value->id].value = value;
  TN_APPEND(&s->scratch, s->test.reads, &s->held[value->id]);
  return NULL;
}

static tn_status list_inputs(storer *s, const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++) TN_TRY(list_read(s, node->inputs.items[i]));
  return NULL;
}

static tn_status list_captured(tn_graph *graph, void *state) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    TN_TRY(list_inputs(state, graph->nodes.items[i]));
    TN_TRY(tn_node_visit_graphs(graph->nodes.items[i], list_captured, state));
  }
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(list_read(state, graph->outputs.items[i]->value));
  return NULL;
}

static tn_status start_step(storer *s, size_t step) {
  s->step = step;
  s->test = (tn_node_case){s->model->graph->nodes.items[step - 1], &s->functions};
  TN_TRY(list_inputs(s, s->test.node));
  s->test.input_count = s->test.reads.count;
  return tn_node_visit_graphs(s->test.node, list_captured, s);
}

static tn_status tidy(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

// Before opset 12, ONNX leaves open what a Dropout's mask holds in inference, and runtimes differ.
static void drop_open_mask(tn_node *node) {
  const tn_value *mask = tn_node_is(node, "Dropout") ? tn_node_output(node, 1) : NULL;
  if (mask && !mask->uses && node->opset < DEFINED_MASK_OPSET) node->outputs.count = 1;
}

static tn_status plan(storer *s) {
  tn_graph *graph = s->model->graph;
  size_t value_count = s->model->value_count;
  TN_TRY(tn_check_definitions(graph));
  TN_TRY(TN_NEW(&s->arena, s->positions, s->model->node_count));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    s->positions[graph->nodes.items[i]->id] = i;
    drop_open_mask(graph->nodes.items[i]);
  }
  TN_TRY(tn_graph_visit_all(graph, tidy, NULL));
  TN_TRY(tn_index_functions(&s->arena, s->model, &s->functions));
  TN_TRY(TN_NEW(&s->arena, s->held, value_count));
  TN_TRY(TN_NEW(&s->arena, s->last_steps, value_count));
  TN_TRY(TN_NEW(&s->arena, s->listed_steps, value_count));
  for (size_t step = 1; step <= graph->nodes.count; step++, tn_arena_reset(&s->scratch))
    TN_TRY(start_step(s, step));
  memcpy(s->last_steps, s->listed_steps, value_count * sizeof *s->last_steps);
  memset(s->listed_steps, 0, value_count * sizeof *s->listed_steps);
  for (size_t i = 0; i < graph->outputs.count; i++)
    s->last_steps[graph->outputs.items[i]->value->id] = SIZE_MAX;
  return NULL;
}

static void hold_inputs(storer *s, const tn_port_list *ports, tn_tensor *const *inputs) {
  for (size_t i = 0; i < ports->count; i++) {
    const tn_port *port = ports->items[i];
    s->held[port->value->id] =
        (tn_held_value){port->value, tn_tensor_retain(inputs[i]), port->type};
  }
}

// The session gives its inputs back, and so checks them against their declared types.
static tn_status read_inputs(storer *s, const tn_port_list *ports, tn_session *session,
                             tn_samples *samples) {
  const tn_sample *sample;
  tn_tensor **inputs;
  if (tn_samples_count(samples) > 1)
    return tn_fail(TN_BAD_ARGUMENT, "store takes one sample, and %zu are given",
                   tn_samples_count(samples));
  TN_TRY(tn_samples_next(samples, &sample));
  if (!sample || sample->error)
    return tn_fail(TN_BAD_INPUT, "%s", sample ? sample->error : "no sample is given");
  TN_TRY(tn_run_into(session, sample->inputs, NULL, &s->scratch, &inputs));
  hold_inputs(s, ports, inputs);
  return NULL;
}

static tn_status take_given_inputs(storer *s, const tn_port_list *ports) {
  tn_samples_options options = s->options->samples;
  tn_model *echo;
  tn_session *session;
  tn_samples *samples;
  if (!ports->count) return tn_fail(TN_BAD_ARGUMENT, "inputs are given, but the model has none");
  if (!options.free_size) options.free_size = FREE_SIZE;
  options.ignores_tensor_names = true;
  TN_TRY(tn_make_inputs_model(s->model, ports, &echo));
  TN_TRY(tn_session_create(echo, &(tn_session_options){1, .node_by_node = true}, &session));
  tn_status status = tn_samples_open(s->context, session, &options, &samples);
  if (!status) status = read_inputs(s, ports, session, samples);
  tn_samples_free(samples);
  tn_session_free(session);
  return status;
}

static tn_status take_inputs(storer *s) {
  tn_port_list ports;
  TN_TRY(tn_list_fed_inputs(&s->scratch, s->model->graph, &ports));
  if (tn_samples_are_given(&s->options->samples)) return take_given_inputs(s, &ports);
  if (!ports.count) return NULL;
  tn_trial_maker maker = {&s->scratch, &ports, &s->run};
  tn_trial_run run;
  tn_session *session;
  TN_TRY(tn_session_open_model(s->model, &(tn_session_options){s->session.threads}, &session));
  tn_status status = tn_make_up_inputs(&maker, session, &s->options->samples, &run);
  if (!status) hold_inputs(s, &ports, run.inputs);
  tn_session_free(session);
  return status;
}

static tn_status hold_weight(storer *s, tn_held_value *held) {
  tn_tensor *tensor;
  if (held->tensor) return NULL;
  held->is_constant = true;
  if (held->value->sparse_weight)
    return tn_sparse_weight_expand(s->model, held->value->sparse_weight, &held->tensor);
  tn_weight *weight = held->value->weight;
  // Unlike tn_weight_borrow, this leaves no decoded copy with the model.
  TN_TRY(tn_weight_verify(s->model, weight));
  if (!weight->tensor) return s->model->load_weight(s->model, weight, &held->tensor);
  TN_TRY(tn_weight_borrow(s->model, weight, &tensor));
  held->tensor = tn_tensor_retain(tensor);
  return NULL;
}

static void let_go(storer *s, const tn_held_values *values) {
  for (size_t i = 0; i < values->count; i++) {
    tn_held_value *held = values->items[i];
    if (s->last_steps[held->value->id] > s->step) continue;
    tn_buffer_evict(held->tensor->storage, held->tensor->data, tn_tensor_bytes(held->tensor));
    tn_tensor_release(held->tensor);
    held->tensor = NULL;
  }
}

// Without a name, `value` holds the file's bytes.
static tn_status write_file(const storer *s, const char *path, const char *name,
                            const tn_tensor *value) {
  tn_output_file file;
  tn_status status = tn_output_open(&file, path);
  file.skips_sync = s->folder.syncs_at_once;
  if (!status && name) status = tn_onnx_put_value(s->context, value, name, &file);
  if (!status && !name) tn_output_write(&file, value->data, value->count);
  if (!status) status = tn_output_commit(&file);
  tn_output_close(&file);
  return status;
}

static tn_status value_path(storer *s, const char *root, const char *test, const char *side,
                            size_t index, const char **path) {
  return tn_arena_format(&s->scratch, path, "%s/%s/test_data_set_0/%s_%zu.pb", root, test, side,
                         index);
}

static tn_status write_values(storer *s, const char *test, const char *side,
                              const tn_held_values *values) {
  const char *path;
  for (size_t i = 0; i < values->count; i++) {
    TN_TRY(value_path(s, s->folder.stage, test, side, i, &path));
    TN_TRY(write_file(s, path, values->items[i]->value->name, values->items[i]->tensor));
  }
  // Further files from an earlier test of this name would break the new one.
  for (size_t i = values->count;; i++) {
    TN_TRY(value_path(s, s->folder.target, test, side, i, &path));
    if (access(path, F_OK) != 0 || tn_is_folder(path)) return NULL;
    TN_TRY(tn_staged_retire(&s->folder, path));
  }
}

static tn_status write_test(storer *s, const char *test) {
  const char *path;
  tn_tensor *bytes;
  TN_TRY(tn_arena_format(&s->scratch, &path, "%s/%s/model.onnx", s->folder.target, test));
  TN_TRY(tn_output_spare(path, s->model->path));
  TN_TRY(tn_arena_format(&s->scratch, &path, "%s/%s/test_data_set_0", s->folder.stage, test));
  TN_TRY(tn_make_folders(path));
  TN_TRY(tn_arena_format(&s->scratch, &path, "%s/%s/model.onnx", s->folder.stage, test));
  TN_TRY(tn_model_save_bytes(s->test.model, &bytes));
  TN_TRY(tn_arena_adopt_tensor(&s->scratch, bytes));
  TN_TRY(write_file(s, path, NULL, bytes));
  TN_TRY(write_values(s, test, "input", &s->test.inputs));
  return write_values(s, test, "output", &s->test.outputs);
}

static tn_status store_node(storer *s, size_t step) {
  const char *wanted;
  const char *name;
  TN_TRY(start_step(s, step));
  const tn_node *node = s->test.node;
  TN_TRY(tn_arena_format(&s->scratch, &wanted, "test_node_%zu_%s", s->positions[node->id],
                         tn_or_empty(node->op_type)));
  TN_TRY(tn_safe_file_names(&s->scratch, &wanted, 1, &name));
  tn_status status = tn_check_stop(&s->run);
  for (size_t i = 0; i < s->test.reads.count && !status; i++)
    status = hold_weight(s, s->test.reads.items[i]);
  if (!status)
    status = tn_run_node_case(&s->test, &s->session, &s->run, s->held, &s->scratch, &s->arena);
  TN_TRY(tn_explain(status, "%s", name));
  // A node without outputs leaves nothing to test.
  if (s->test.outputs.count) TN_TRY(write_test(s, name));
  if (s->test.outputs.count && s->options->on_test) s->options->on_test(s->options->state, name);
  let_go(s, &s->test.reads);
  let_go(s, &s->test.outputs);
  return tn_report_progress(s->context, "store", step, s->model->graph->nodes.count);
}

static tn_status deliver_outputs(storer *s) {
  const tn_port_list *outputs = &s->model->graph->outputs;
  for (size_t i = 0; s->options->on_output && i < outputs->count; i++) {
    tn_held_value *held = &s->held[outputs->items[i]->value->id];
    held->value = outputs->items[i]->value;
    TN_TRY(hold_weight(s, held));
    TN_TRY(tn_tensor_unshare(s->context, &held->tensor));
    TN_TRY(s->options->on_output(s->options->state, held->value->name, held->tensor));
  }
  return NULL;
}

static tn_status store(storer *s, tn_model *model) {
  TN_TRY(read_options(s));
  TN_TRY(tn_model_copy(model, &s->model));
  TN_TRY(plan(s));
  TN_TRY(take_inputs(s));
  tn_arena_free(&s->scratch);
  TN_TRY(tn_staged_open(&s->folder, s->context, s->options->folder ? s->options->folder : "."));
  s->folder.syncs_at_once = s->model->graph->nodes.count >= MANY_NODES;
  for (size_t step = 1; step <= s->model->graph->nodes.count; step++, tn_arena_reset(&s->scratch))
    TN_TRY(store_node(s, step));
  TN_TRY(deliver_outputs(s));
  return tn_staged_commit(&s->folder);
}

tn_status tn_store(tn_model *model, const tn_store_options *options) {
  static const tn_store_options no_options;
  tn_context *context = (tn_context *)model->arena.context;
  storer s = {options ? options : &no_options, .context = context, .arena = {context},
              .scratch = {context}};
  tn_status status = store(&s, model);
  tn_staged_close(&s.folder);
  tn_arena_free(&s.scratch);
  for (size_t i = 0; s.held && i < s.model->value_count; i++) tn_tensor_release(s.held[i].tensor);
  tn_arena_free(&s.arena);
  tn_model_free(s.model);
  return status;
}
