// The two models are changed, as copies, until their lists can simply be put end to end.
#include "tenon/merge.h"

#include <stdio.h>

#include "analysis/calls.h"
#include "graph/builder.h"
#include "graph/declared.h"
#include "graph/names.h"
#include "onnx/copy.h"
#include "onnx/external.h"
#include "onnx/link.h"
#include "ops/helpers.h"
#include "passes/opset.h"
#include "passes/separate.h"
#include "passes/survey.h"

typedef struct joint {
  tn_port *output, *input;
} joint;

typedef struct merger {
  const tn_merge_options *options;
  tn_model *models[2];
  tn_arena arena;
  joint *joints;
  bool *is_joined[2];  // By value id.
  tn_map equal_sizes;
  tn_survey survey;
} merger;

static const char *const ordinals[] = {"first", "second"};

TN_PRINTF(3)
static void tell(const merger *m, void (*listener)(void *, const char *), const char *format, ...) {
  tn_text text;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text.chars, sizeof text.chars, format, arguments);
  va_end(arguments);
  if (listener) listener(m->options->state, text.chars);
}

// Opsets.

typedef struct domain_search {
  const char *domain;
  tn_function_index functions;
} domain_search;

static tn_status refuse_operators(tn_graph *graph, void *state) {
  const domain_search *search = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    if (strcmp(tn_canonical_domain(node->domain), search->domain) != 0) continue;
    tn_function *function;
    TN_TRY(tn_called_function(&search->functions, node, &function));
    if (!function)
      return tn_fail(TN_UNSUPPORTED, "%s may mean something else there", tn_node_text(node).chars);
  }
  return NULL;
}

static void set_import(const tn_opset_list *opsets, const char *domain, int version) {
  for (size_t i = 0; i < opsets->count; i++)
    if (!strcmp(tn_canonical_domain(opsets->items[i]->domain), domain))
      opsets->items[i]->version = version;
}

// Where a domain only names the model's own functions, its version means nothing.
static tn_status relabel_domain(merger *m, tn_model *model, const char *domain, int version) {
  domain_search search = {domain};
  TN_TRY(tn_index_functions(&m->arena, model, &search.functions));
  TN_TRY(tn_graph_visit_all(model->graph, refuse_operators, &search));
  for (size_t i = 0; i < model->functions.count; i++) {
    TN_TRY(tn_graph_visit_all(&model->functions.items[i]->body, refuse_operators, &search));
    set_import(&model->functions.items[i]->opsets, domain, version);
  }
  set_import(&model->opsets, domain, version);
  return NULL;
}

static tn_status reconcile_domain(merger *m, const char *domain) {
  int versions[2];
  for (int side = 0; side < 2; side++) {
    const tn_opset_list *opsets = &m->models[side]->opsets;
    // Files from before IR version 3 import nothing, and mean the first opset.
    versions[side] = opsets->count || *domain ? tn_opset_version(opsets, domain) : 1;
  }
  if (!versions[0] || !versions[1] || versions[0] == versions[1]) return NULL;
  int lower = versions[1] < versions[0];
  const char *name = *domain ? domain : "ai.onnx";
  tell(m, m->options->on_detail, "the %s model goes from opset %d to %d of %s", ordinals[lower],
       versions[lower], versions[!lower], name);
  tn_model *model = m->models[lower];
  bool is_standard = !*domain || !strcmp(domain, "ai.onnx.ml");
  return tn_explain(is_standard ? tn_change_opset(model, domain, versions[!lower])
                                : relabel_domain(m, model, domain, versions[!lower]),
                    "cannot raise the %s model from opset %d to %d of %s", ordinals[lower],
                    versions[lower], versions[!lower], name);
}

static tn_status reconcile_versions(merger *m) {
  tn_model **models = m->models;
  int64_t ir_version = TN_MAX(models[0]->ir_version, models[1]->ir_version);
  TN_TRY(reconcile_domain(m, ""));
  for (size_t i = 0; i < models[1]->opsets.count; i++)
    TN_TRY(reconcile_domain(m, tn_canonical_domain(models[1]->opsets.items[i]->domain)));
  ir_version = TN_MAX(ir_version, TN_MAX(models[0]->ir_version, models[1]->ir_version));
  for (int side = 0; side < 2; side++) tn_raise_ir_version(models[side], ir_version);
  return NULL;
}

// Joints.

static tn_status pair_size_names(merger *m, const tn_type *given, const tn_type *taken) {
  const tn_declared_shape *left = tn_declared_shape_of(given);
  const tn_declared_shape *right = tn_declared_shape_of(taken);
  for (size_t i = 0; left && right && i < left->dims.count; i++) {
    const char *equal = left->dims.items[i]->name;
    const char *name = right->dims.items[i]->name;
    if (name && !tn_size_name_is_placeholder(equal))
      TN_TRY(tn_map_put_name(&m->arena, &m->equal_sizes, name, (void *)equal));
  }
  return NULL;
}

static tn_status check_joint(merger *m, const joint *j) {
  tn_type *given;
  TN_TRY(tn_declare_type(&m->survey.inference, tn_survey_facts(&m->survey, j->output->value),
                         &m->arena, &given));
  tn_type_complete(&given, j->output->type);
  if (tn_types_agree(given, j->input->type)) return pair_size_names(m, given, j->input->type);
  return tn_fail(TN_BAD_MODEL, "the output '%s' is %s, but the input '%s' takes %s",
                 j->output->value->name, tn_declared_text(given).chars, j->input->value->name,
                 tn_declared_text(j->input->type).chars);
}

static tn_status find_joints(merger *m) {
  TN_TRY(TN_NEW(&m->arena, m->joints, m->options->join_count));
  for (int side = 0; side < 2; side++)
    TN_TRY(TN_NEW(&m->arena, m->is_joined[side], m->models[side]->value_count));
  if (m->options->join_count) TN_TRY(tn_survey_start(&m->survey, m->models[0], true));
  for (size_t i = 0; i < m->options->join_count; i++) {
    const tn_join *join = &m->options->joins[i];
    joint *j = &m->joints[i];
    TN_TRY(tn_explain(
        tn_find_named_port(&m->models[0]->graph->outputs, "output", join->output, &j->output),
        "the first model"));
    TN_TRY(tn_explain(
        tn_find_named_port(&m->models[1]->graph->inputs, "input", join->input, &j->input),
        "the second model"));
    if (m->is_joined[1][j->input->value->id])
      return tn_fail(TN_BAD_ARGUMENT, "the input '%s' is fed twice", join->input);
    m->is_joined[0][j->output->value->id] = m->is_joined[1][j->input->value->id] = true;
    TN_TRY(check_joint(m, j));
  }
  return NULL;
}

// The ports stay linked as uses, which nothing looks at from here on.
static void drop_joined(tn_port_list *ports, const bool *is_joined) {
  size_t kept = 0;
  for (size_t i = 0; i < ports->count; i++)
    if (!ports->items[i]->value || !is_joined[ports->items[i]->value->id])
      ports->items[kept++] = ports->items[i];
  ports->count = kept;
}

// An input that is also an output keeps its name, which the caller will ask for.
static tn_status connect(merger *m, const joint *j) {
  tn_value *input = j->input->value;
  tn_graph *graph = input->graph;
  input->weight = NULL;
  input->sparse_weight = NULL;
  if (!tn_value_is_output(input)) return tn_value_rename(input, j->output->value->name);
  tn_builder b = {graph, tn_opset_version(&m->models[1]->opsets, "")};
  tn_value *source;
  TN_TRY(tn_graph_add_value(graph, input->name, &source));
  TN_TRY(tn_value_rename(source, j->output->value->name));
  TN_BUILD(&b, "Identity", source);
  tn_build_result(&b, input);
  return b.error ? b.error : tn_graph_tidy(graph);
}

// The caller will look for the second model's inputs and outputs, so their new names are told.
static tn_status separate_names(merger *m) {
  const tn_graph *graph = m->models[1]->graph;
  size_t input_count = graph->inputs.count;
  size_t count = input_count + graph->outputs.count;
  tn_value *before;
  const tn_value **values;
  TN_TRY(TN_NEW(&m->arena, before, count));
  TN_TRY(TN_NEW(&m->arena, values, count));
  for (size_t i = 0; i < count; i++) {
    values[i] =
        (i < input_count ? graph->inputs.items[i] : graph->outputs.items[i - input_count])->value;
    if (values[i]) before[i] = *values[i];
  }
  TN_TRY(tn_separate_names(m->models[0], m->models[1]));
  for (size_t i = 0; i < count; i++)
    if (values[i] && values[i]->name != before[i].name && !tn_value_is_constant(values[i]))
      tell(m, m->options->on_note, "both models have a '%s'; the second's %s is now '%s'",
           before[i].name, i < input_count ? "input" : "output", values[i]->name);
  return NULL;
}

static tn_status separate_and_connect(merger *m) {
  tn_graph *first = m->models[0]->graph;
  tn_graph *second = m->models[1]->graph;
  drop_joined(&first->annotations, m->is_joined[0]);
  for (size_t i = 0; i < first->outputs.count; i++) {
    tn_port *port = first->outputs.items[i];
    if (port->value && m->is_joined[0][port->value->id] && !port->value->is_input && port->type)
      TN_APPEND(&first->model->arena, first->annotations, port);
  }
  drop_joined(&first->outputs, m->is_joined[0]);
  drop_joined(&second->inputs, m->is_joined[1]);
  drop_joined(&second->annotations, m->is_joined[1]);
  TN_TRY(tn_separate_size_names(m->models[0], m->models[1], &m->equal_sizes));
  TN_TRY(separate_names(m));
  for (size_t i = 0; i < m->options->join_count; i++) TN_TRY(connect(m, &m->joints[i]));
  tn_graph_drop_unused(second);
  return NULL;
}

// The result.

static tn_status add_metadata(merger *m, tn_model *whole, const tn_property_list *added) {
  tn_map keys = {0};
  for (size_t i = 0; i < whole->metadata.count; i++)
    TN_TRY(tn_map_put_name(&m->arena, &keys, tn_or_empty(whole->metadata.items[i]->key),
                           whole->metadata.items[i]));
  for (size_t i = 0; i < added->count; i++) {
    tn_property *property = added->items[i];
    const char *key = tn_or_empty(property->key);
    const tn_property *rival = tn_map_get_name(&keys, key);
    if (rival && !tn_compare_strings(rival->value, property->value)) continue;
    if (rival) {
      TN_TRY(tn_unused_name(&whole->arena, key, &keys, 1, &property->key));
      tell(m, m->options->on_note, "both models have the metadata '%s'; the second's is now '%s'",
           key, property->key);
    }
    TN_TRY(tn_map_put_name(&m->arena, &keys, tn_or_empty(property->key), property));
    TN_APPEND(&whole->arena, whole->metadata, property);
  }
  return NULL;
}

#define APPEND_ALL(arena, list, added)                   \
  for (size_t index = 0; index < (added).count; index++) \
  TN_APPEND(arena, list, (added).items[index])

static tn_status add_graph(tn_arena *arena, tn_graph *whole, const tn_graph *added) {
  APPEND_ALL(arena, whole->nodes, added->nodes);
  APPEND_ALL(arena, whole->inputs, added->inputs);
  APPEND_ALL(arena, whole->outputs, added->outputs);
  APPEND_ALL(arena, whole->annotations, added->annotations);
  APPEND_ALL(arena, whole->weights, added->weights);
  APPEND_ALL(arena, whole->sparse_weights, added->sparse_weights);
  if (!whole->description.size) whole->description = added->description;
  return tn_arena_format(arena, &whole->name, "%s_%s", tn_or_empty(whole->name),
                         tn_or_empty(added->name));
}

static tn_status concatenate(merger *m, tn_model **merged) {
  TN_TRY(tn_model_create(m->arena.context, merged));
  tn_model *whole = *merged;
  tn_model added = {0};
  TN_TRY(tn_copy_unlinked(whole, m->models[0]));
  TN_TRY(tn_copy_message(whole, m->models[1], &tn_model_message, m->models[1], &added));
  TN_TRY(tn_inherit_file_links(whole, m->models[1]));
  TN_TRY(add_graph(&whole->arena, whole->graph, added.graph));
  APPEND_ALL(&whole->arena, whole->functions, added.functions);
  for (size_t i = 0; i < added.opsets.count; i++)
    if (!tn_opset_version(&whole->opsets, added.opsets.items[i]->domain))
      TN_APPEND(&whole->arena, whole->opsets, added.opsets.items[i]);
  if (!whole->description.size) whole->description = added.description;
  TN_TRY(add_metadata(m, whole, &added.metadata));
  TN_TRY(tn_link_model(whole));
  return tn_graph_tidy(whole->graph);
}

static tn_status merge(merger *m, tn_model *first, tn_model *second, tn_model **merged) {
  TN_TRY(tn_model_copy(first, &m->models[0]));
  TN_TRY(tn_model_copy(second, &m->models[1]));
  TN_TRY(reconcile_versions(m));
  TN_TRY(find_joints(m));
  TN_TRY(separate_and_connect(m));
  return concatenate(m, merged);
}

tn_status tn_merge(tn_model *first, tn_model *second, const tn_merge_options *options,
                   tn_model **merged) {
  static const tn_merge_options defaults;
  *merged = NULL;
  merger m = {options ? options : &defaults, .arena = {first->arena.context}};
  tn_status status = merge(&m, first, second, merged);
  if (status) {
    tn_model_free(*merged);
    *merged = NULL;
  }
  tn_survey_free(&m.survey);
  tn_model_free(m.models[0]);
  tn_model_free(m.models[1]);
  tn_arena_free(&m.arena);
  return status;
}
