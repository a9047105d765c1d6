#include "engine/session.h"

#include "analysis/evaluate.h"
#include "analysis/runnable.h"
#include "engine/ports.h"
#include "engine/runner.h"
#include "graph/edit.h"
#include "passes/passes.h"

struct tn_session {
  tn_model *model;  // Its arena holds the session.
  int threads;
  bool node_by_node;
  tn_inference inference;
  tn_plan plan;
  tn_runner runner;
  tn_port_list input_ports;
  tn_port_info *inputs, *outputs;
};

tn_status tn_parse_precision(const char *name, tn_precision *precision) {
  *precision = !strcmp(name, "bf16") ? TN_PRECISION_BF16 : TN_PRECISION_F32;
  if (*precision == TN_PRECISION_BF16 || !strcmp(name, "f32")) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "the precision is '%s'; expected f32 or bf16", name);
}

tn_status tn_choose_outputs(tn_graph *graph, const tn_session_options *options) {
  tn_value **values;
  TN_TRY(TN_NEW(&graph->model->arena, values, options->output_count));
  for (size_t i = 0; i < options->output_count; i++) {
    values[i] = tn_graph_find(graph, options->outputs[i]);
    if (values[i] && tn_value_is_defined(values[i])) continue;
    tn_text names = {0};
    for (size_t j = 0; j < graph->outputs.count; j++)
      tn_text_add_name(&names, graph->outputs.items[j]->value->name);
    return tn_fail(TN_BAD_ARGUMENT, "the model has no value named '%s'; its own outputs are %s",
                   options->outputs[i], names.chars);
  }
  TN_TRY(tn_graph_set_outputs(graph, values, options->output_count));
  // What comes after the chosen values need not even be runnable.
  return tn_remove_dead_nodes(graph);
}

static tn_status prepare(tn_session *session, const tn_session_options *options, bool as_written) {
  tn_graph *graph = session->model->graph;
  if (options->threads < 0 || options->threads > TN_MAX_THREADS)
    return tn_fail(TN_BAD_ARGUMENT,
                   "%d threads were asked for; expected 1 to %d, or 0 for all cores",
                   options->threads, TN_MAX_THREADS);
  if (options->precision != TN_PRECISION_F32 && options->precision != TN_PRECISION_BF16)
    return tn_fail(TN_BAD_ARGUMENT,
                   "the precision is %d; expected TN_PRECISION_F32 or TN_PRECISION_BF16",
                   (int)options->precision);
  session->threads = options->threads ? options->threads : tn_usable_cores();
  TN_TRY(tn_expand_graph(graph));
  if (options->output_count) TN_TRY(tn_choose_outputs(graph, options));
  if (!graph->outputs.count) return tn_fail(TN_BAD_MODEL, "the model has no outputs");
  TN_TRY(tn_check_operators(graph));
  TN_TRY(tn_remove_dead_nodes(graph));
  tn_inference *inference = &session->inference;
  tn_inference_start(inference, session->model);
  session->node_by_node = options->node_by_node;
  if (session->node_by_node) {
    TN_TRY(tn_prepare_evaluation(inference, graph));
  } else {
    TN_TRY(tn_plan_compile(&session->plan, inference, graph, session->threads, options->precision,
                           as_written));
    TN_TRY(tn_runner_start(&session->runner, &session->plan));
  }
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (!tn_value_is_constant(graph->inputs.items[i]->value))
      TN_APPEND(&session->model->arena, session->input_ports, graph->inputs.items[i]);
  TN_TRY(tn_describe_ports(inference, &session->input_ports, &session->inputs));
  TN_TRY(tn_describe_ports(inference, &graph->outputs, &session->outputs));
  tn_model_release_weights(session->model);
  return NULL;
}

static tn_status create(tn_model *model, const tn_session_options *options, bool as_written,
                        tn_session **session) {
  *session = NULL;
  tn_session *made;
  tn_status status = TN_NEW(&model->arena, made, 1);
  if (status) {
    tn_model_free(model);
    return status;
  }
  made->model = model;
  status = prepare(made, options ? options : &(tn_session_options){0}, as_written);
  if (status)
    tn_session_free(made);
  else
    *session = made;
  return status;
}

tn_status tn_session_create(tn_model *model, const tn_session_options *options,
                            tn_session **session) {
  return create(model, options, false, session);
}

tn_status tn_session_create_as_written(tn_model *model, const tn_session_options *options,
                                       tn_session **session) {
  return create(model, options, true, session);
}

void tn_session_free(tn_session *session) {
  if (!session) return;
  tn_runner_free(&session->runner);
  tn_plan_free(&session->plan);
  tn_inference_free(&session->inference);
  tn_model_free(session->model);
}

size_t tn_session_input_count(const tn_session *session) { return session->input_ports.count; }
size_t tn_session_output_count(const tn_session *session) {
  return session->model->graph->outputs.count;
}
int tn_session_threads(const tn_session *session) { return session->threads; }
const tn_model *tn_session_model(const tn_session *session) { return session->model; }

const tn_port_info *tn_session_input(const tn_session *session, size_t index) {
  return index < tn_session_input_count(session) ? &session->inputs[index] : NULL;
}

const tn_port_info *tn_session_output(const tn_session *session, size_t index) {
  return index < tn_session_output_count(session) ? &session->outputs[index] : NULL;
}

static tn_status find_port(const tn_port_info *ports, size_t count, const char *side,
                           const char *name, size_t *index) {
  for (*index = 0; *index < count; ++*index)
    if (!strcmp(ports[*index].name, name)) return NULL;
  tn_text names = {0};
  for (size_t i = 0; i < count; i++) tn_text_add_name(&names, ports[i].name);
  return tn_fail(TN_BAD_INPUT, "the model has no %s named '%s'; its %ss are %s", side, name, side,
                 count ? names.chars : "none");
}

tn_status tn_session_find_input(const tn_session *session, const char *name, size_t *index) {
  return find_port(session->inputs, tn_session_input_count(session), "input", name, index);
}

tn_status tn_session_find_output(const tn_session *session, const char *name, size_t *index) {
  return tn_reclassify(
      find_port(session->outputs, tn_session_output_count(session), "output", name, index),
      TN_BAD_INPUT, TN_BAD_ARGUMENT);
}

// The model compiled, so what fails now does so for these inputs.
static tn_status blame_inputs(const tn_session *session, tn_tensor *const *inputs,
                              tn_status status) {
  if (tn_status_code(status) != TN_BAD_MODEL || !tn_session_input_count(session)) return status;
  tn_text shapes = {0};
  for (size_t i = 0; i < tn_session_input_count(session); i++) {
    tn_text_add_name(&shapes, session->inputs[i].name);
    tn_text_add(&shapes, " %s", tn_dims_text(inputs[i]->rank, inputs[i]->dims).chars);
  }
  return tn_explain(tn_reclassify(status, TN_BAD_MODEL, TN_BAD_INPUT), "the model cannot run on %s",
                    shapes.chars);
}

tn_status tn_session_run(tn_session *session, tn_tensor *const *inputs, tn_tensor **outputs,
                         const tn_run_options *options) {
  static const tn_run_options no_options;
  if (!options) options = &no_options;
  size_t output_count = tn_session_output_count(session);
  for (size_t i = 0; i < output_count; i++) outputs[i] = NULL;
  for (size_t i = 0; i < tn_session_input_count(session); i++)
    TN_TRY(tn_check_input(&session->inputs[i],
                          tn_known_facts(&session->inference, session->input_ports.items[i]->value),
                          inputs[i]));
  tn_status status =
      session->node_by_node
          ? tn_evaluate_graph(&session->inference, session->model->graph, options, inputs, outputs)
          : tn_run_plan(&session->runner, session->threads, inputs, outputs, options);
  // The caller may write to an output, and may free the inputs.
  for (size_t i = 0; !status && i < output_count; i++)
    status = tn_tensor_unshare(session->model->arena.context, &outputs[i]);
  for (size_t i = 0; status && i < output_count; i++) {
    tn_tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return blame_inputs(session, inputs, status);
}
