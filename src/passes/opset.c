#include "passes/opset.h"

#include "passes/ir_version.h"
#include "passes/opset_passes.h"
#include "passes/survey.h"

enum { SHAPE_RULES_OPSET = 6 };

// The opsets that ai.onnx.ml's versions came with, for a model that had no use for ai.onnx so far.
static const int companion_opsets[] = {[1] = 9, 11, 16, 20, 21};

tn_status tn_import_opset(tn_arena *arena, tn_opset_list *opsets, const char *domain, int version) {
  bool found = false;
  for (size_t i = 0; i < opsets->count; i++) {
    if (strcmp(tn_canonical_domain(opsets->items[i]->domain), domain) != 0) continue;
    opsets->items[i]->version = version;
    found = true;
  }
  if (found) return NULL;
  tn_opset *added;
  TN_TRY(tn_arena_copy(arena, &(tn_opset){domain, version}, sizeof *added, &added));
  TN_APPEND(arena, *opsets, added);
  return NULL;
}

static tn_status tidy(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

// Makes the survey's inference one of the model itself, so that it can go on with new nodes.
static tn_status take_over(tn_survey *survey, tn_model *model) {
  tn_inference *inference = &survey->inference;
  tn_operand **facts;
  TN_TRY(TN_NEW(&inference->arena, facts, survey->value_count));
  for (size_t id = 0; id < survey->value_count; id++)
    facts[id] = (tn_operand *)tn_known_facts(inference, survey->values[id]);
  inference->facts.items = facts;
  inference->facts.count = inference->facts.capacity = survey->value_count;
  inference->operations.count = inference->declared.count = 0;
  inference->after_node = NULL;
  inference->model = model;
  return NULL;
}

static tn_status declare_value(tn_inference *inference, tn_value *value, bool *is_declared) {
  if (!value || is_declared[value->id]) return NULL;
  tn_arena *arena = &inference->model->arena;
  tn_port *port;
  TN_TRY(TN_NEW(arena, port, 1));
  port->value = value;
  TN_TRY(tn_declare_type(inference, tn_known_facts(inference, value), arena, &port->type));
  if (port->type) TN_APPEND(arena, value->graph->annotations, port);
  return NULL;
}

typedef struct declarer {
  tn_inference *inference;
  bool *is_declared;  // By value id.
} declarer;

static tn_status declare_values(tn_graph *graph, void *state) {
  declarer *d = state;
  const tn_port_list *const lists[] = {&graph->outputs, &graph->annotations};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++)
    for (size_t j = 0; j < lists[i]->count; j++)
      if (lists[i]->items[j]->value) d->is_declared[lists[i]->items[j]->value->id] = true;
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->outputs.count; j++)
      TN_TRY(declare_value(d->inference, graph->nodes.items[i]->outputs.items[j], d->is_declared));
  return NULL;
}

// Many of the first versions have no shape rule, so a checker needs to be told their results.
static tn_status declare_results(tn_inference *inference) {
  declarer d = {inference};
  TN_TRY(TN_NEW(&inference->arena, d.is_declared, inference->model->value_count));
  return tn_graph_visit_all(inference->model->graph, declare_values, &d);
}

static tn_status convert_main_graph(tn_conversion conversion, tn_model *model) {
  tn_survey survey;
  conversion.inference = &survey.inference;
  tn_status status = tn_survey_start(&survey, model, false);
  if (!status) status = take_over(&survey, model);
  if (!status) status = tn_convert_graph(&conversion, model->graph);
  if (!status && conversion.target < SHAPE_RULES_OPSET) status = declare_results(&survey.inference);
  tn_survey_free(&survey);
  return status;
}

static tn_status note_default_domain(tn_graph *graph, void *is_used) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    *(bool *)is_used |= !*tn_canonical_domain(graph->nodes.items[i]->domain);
  return NULL;
}

static tn_status change_opset(tn_model *model, const char *domain, int version) {
  // Files from before IR version 3 import nothing, and mean the first opset.
  if (!model->opsets.count) TN_TRY(tn_import_opset(&model->arena, &model->opsets, "", 1));
  tn_conversion targets = {
      .target = *domain ? tn_opset_version(&model->opsets, "") : version,
      .ml_target = *domain ? version : tn_opset_version(&model->opsets, TN_ML_DOMAIN)};
  if (*domain && targets.target > tn_newest_opset(""))
    return tn_fail(TN_UNSUPPORTED, "the model's opset of ai.onnx is unknown");
  if (!targets.target)
    targets.target = companion_opsets[tn_clamp(version, 1, TN_COUNT_OF(companion_opsets) - 1)];
  for (size_t i = 0; !targets.ml_target && i < model->functions.count; i++)
    targets.ml_target = tn_opset_version(&model->functions.items[i]->opsets, TN_ML_DOMAIN);
  TN_TRY(tn_graph_visit_all(model->graph, tidy, NULL));
  for (size_t i = 0; i < model->functions.count; i++)
    TN_TRY(tn_graph_visit_all(&model->functions.items[i]->body, tidy, NULL));
  TN_TRY(tn_convert_functions(&targets, model));
  TN_TRY(convert_main_graph(targets, model));
  bool uses_default_domain = false;
  TN_TRY(tn_graph_visit_all(model->graph, note_default_domain, &uses_default_domain));
  if (uses_default_domain)
    TN_TRY(tn_import_opset(&model->arena, &model->opsets, "", targets.target));
  TN_TRY(tn_import_opset(&model->arena, &model->opsets, domain, version));
  return tn_match_ir_version(model);
}

tn_status tn_change_opset(tn_model *model, const char *domain, int version) {
  domain = tn_canonical_domain(domain);
  if (*domain && strcmp(domain, TN_ML_DOMAIN) != 0)
    return tn_fail(TN_BAD_ARGUMENT, "only ai.onnx and ai.onnx.ml can change their opset, not '%s'",
                   domain);
  const char *name = *domain ? TN_ML_DOMAIN : "ai.onnx";
  int newest = tn_newest_opset(domain);
  if (version < 1 || version > newest)
    return tn_fail(TN_BAD_ARGUMENT, "%s has the opsets 1 to %d, not %d", name, newest, version);
  int current = tn_opset_version(&model->opsets, domain);
  if (current > newest)
    return tn_fail(TN_UNSUPPORTED, "the model has opset %d of %s, and the newest known is %d",
                   current, name, newest);
  tn_status status = change_opset(model, *domain ? TN_ML_DOMAIN : "", version);
  if (tn_status_code(status) != TN_UNSUPPORTED) return status;
  return tn_explain(status, "cannot convert to opset %d of %s", version, name);
}
