// A function's body is converted once for all of its callers, so without knowing types, shapes or
// attributes. Where that is not enough, the function is inlined.
#include "analysis/calls.h"
#include "onnx/link.h"
#include "passes/opset_passes.h"
#include "passes/passes.h"
#include "passes/survey.h"

enum { CONSTANT_INTEGERS_OPSET = 9 };

typedef struct record {
  const tn_function *function;
  tn_map supplied;  // See tn_conversion.
  bool must_inline;
} record;

typedef struct census {
  tn_model *model;
  tn_arena *arena;
  tn_function_index index;
  record *records;  // In the order of the model's functions.
  tn_map by_function;
  record *caller;
  bool has_grown;
} census;

static tn_status find_callee(census *c, const tn_node *node, record **callee) {
  tn_function *function;
  TN_TRY(tn_called_function(&c->index, node, &function));
  *callee = tn_map_get(&c->by_function, &function, sizeof(void *));
  return NULL;
}

static tn_status note_omissions(tn_graph *graph, void *state) {
  census *c = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    record *callee;
    TN_TRY(find_callee(c, graph->nodes.items[i], &callee));
    for (size_t j = 0; callee && j < callee->function->attribute_names.count; j++) {
      const char *name = callee->function->attribute_names.items[j];
      const tn_attribute *given = tn_node_attribute(graph->nodes.items[i], name);
      if (!given || *tn_or_empty(given->reference))
        TN_TRY(tn_map_put_name(c->arena, &callee->supplied, name, NULL));
    }
  }
  return NULL;
}

static tn_status take_census(tn_model *model, tn_arena *arena, census *c) {
  *c = (census){model, arena};
  TN_TRY(tn_index_functions(arena, model, &c->index));
  TN_TRY(TN_NEW(arena, c->records, model->functions.count));
  for (size_t i = 0; i < model->functions.count; i++) {
    record *own = &c->records[i];
    const tn_function *function = own->function = model->functions.items[i];
    TN_TRY(tn_map_put(arena, &c->by_function, &own->function, sizeof(void *), own));
    for (size_t j = 0; j < function->attribute_names.count; j++)
      TN_TRY(tn_map_put_name(arena, &own->supplied, function->attribute_names.items[j], own));
    for (size_t j = 0; j < function->attribute_defaults.count; j++)
      TN_TRY(tn_map_put_name(arena, &own->supplied,
                             tn_or_empty(function->attribute_defaults.items[j]->name), own));
  }
  for (size_t i = 0; i < model->functions.count; i++)
    TN_TRY(tn_graph_visit_all(&model->functions.items[i]->body, note_omissions, c));
  return tn_graph_visit_all(model->graph, note_omissions, c);
}

// A function cannot have weights.
static tn_status spell_weights(tn_graph *body, int opset) {
  for (size_t i = 0; i < body->weights.count; i++) {
    tn_weight *weight = body->weights.items[i];
    tn_value *value = tn_graph_find(body, weight->name);
    if (opset < CONSTANT_INTEGERS_OPSET &&
        tn_dtype_classify((tn_dtype)weight->type) != TN_CLASS_FLOAT)
      return tn_fail(TN_UNSUPPORTED, "Constant gives only floats");
    tn_node *node;
    value->weight = NULL;
    TN_TRY(tn_graph_add_node(body, &(tn_node_spec){"Constant", opset, .output = value}, &node));
    TN_TRY(tn_node_add_attribute(
        node, &(tn_attribute){"value", .kind = TN_ATTRIBUTE_TENSOR, .tensor = weight}));
  }
  body->weights.count = 0;
  return tn_graph_tidy(body);
}

static tn_status convert_function(tn_conversion *conversion, tn_function *function) {
  tn_arena *arena = &function->body.model->arena;
  for (size_t i = 0; i < function->attribute_defaults.count; i++)
    if (function->attribute_defaults.items[i]->graph)
      return tn_fail(TN_UNSUPPORTED, "a graph is among its defaults");
  TN_TRY(tn_convert_graph(conversion, &function->body));
  TN_TRY(spell_weights(&function->body, conversion->target));
  if (tn_opset_version(&function->opsets, TN_ML_DOMAIN))
    TN_TRY(tn_import_opset(arena, &function->opsets, TN_ML_DOMAIN, conversion->ml_target));
  return tn_import_opset(arena, &function->opsets, "", conversion->target);
}

// With `failures`, it goes on past the functions that cannot be converted, and marks them there.
static tn_status convert_bodies(const tn_conversion *targets, tn_model *model, census *failures) {
  tn_inference inference;
  tn_inference_start(&inference, model);
  tn_conversion conversion = {&inference, targets->target, targets->ml_target};
  census c;
  tn_status status = take_census(model, &inference.arena, &c);
  for (size_t i = 0; !status && i < model->functions.count; i++) {
    conversion.supplied = &c.records[i].supplied;
    status = convert_function(&conversion, model->functions.items[i]);
    if (!status || !failures) continue;
    failures->records[i].must_inline = failures->has_grown = true;
    status = tn_excuse(status);
  }
  tn_inference_free(&inference);
  return status;
}

typedef struct call_check {
  const tn_inference *inference;
  size_t first_inlined;
} call_check;

static tn_status check_inlined_nodes(tn_graph *graph, void *state) {
  const call_check *check = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    const tn_schema *schema =
        tn_find_schema(tn_canonical_domain(node->domain), tn_or_empty(node->op_type), node->opset);
    if (schema && node->id >= check->first_inlined)
      TN_TRY(tn_check_signature(check->inference, node, schema));
  }
  return NULL;
}

// Callers may give types that the converted bodies no longer take, or leave out inputs.
static tn_status check_calls(tn_model *trial) {
  tn_model *compact;
  TN_TRY(tn_model_copy(trial, &compact));
  tn_survey survey;
  tn_status status = tn_survey_start(&survey, compact, false);
  if (!status)
    status = tn_graph_visit_all(survey.copy->graph, check_inlined_nodes,
                                &(call_check){&survey.inference, compact->node_count});
  tn_survey_free(&survey);
  tn_model_free(compact);
  return status;
}

// Tries on a copy, since a body that fails is left half converted.
static tn_status find_failures(const tn_conversion *targets, census *c) {
  tn_model *trial;
  TN_TRY(tn_model_copy(c->model, &trial));
  tn_status status = convert_bodies(targets, trial, c);
  if (!status && !c->has_grown && (status = check_calls(trial))) {
    for (size_t i = 0; i < c->model->functions.count; i++) c->records[i].must_inline = true;
    c->has_grown = true;
    status = tn_excuse(status);
  }
  tn_model_free(trial);
  return status;
}

static tn_status mark_caller(tn_graph *graph, void *state) {
  census *c = state;
  for (size_t i = 0; !c->caller->must_inline && i < graph->nodes.count; i++) {
    record *callee;
    TN_TRY(find_callee(c, graph->nodes.items[i], &callee));
    if (callee && callee->must_inline) c->caller->must_inline = c->has_grown = true;
  }
  return NULL;
}

static tn_status adopt_imports(tn_model *model, const tn_function *function) {
  for (size_t i = 0; i < function->opsets.count; i++) {
    const tn_opset *import = function->opsets.items[i];
    if (!tn_opset_version(&model->opsets, import->domain))
      TN_TRY(tn_import_opset(&model->arena, &model->opsets, tn_canonical_domain(import->domain),
                             (int)import->version));
  }
  return NULL;
}

// A function that calls one of them would know no more than it, and so is inlined too.
static tn_status inline_failures(census *c) {
  tn_model *model = c->model;
  size_t count = model->functions.count;
  while (c->has_grown) {
    c->has_grown = false;
    for (size_t i = 0; i < count; i++) {
      c->caller = &c->records[i];
      TN_TRY(tn_graph_visit_all(&model->functions.items[i]->body, mark_caller, c));
    }
  }
  model->functions.count = 0;
  for (size_t i = 0; i < count; i++) {
    if (!c->records[i].must_inline) continue;
    model->functions.items[model->functions.count++] = (tn_function *)c->records[i].function;
    TN_TRY(adopt_imports(model, c->records[i].function));
  }
  TN_TRY(tn_inline_functions(model->graph));
  model->functions.count = 0;
  for (size_t i = 0; i < count; i++)
    if (!c->records[i].must_inline)
      model->functions.items[model->functions.count++] = (tn_function *)c->records[i].function;
  return NULL;
}

tn_status tn_convert_functions(const tn_conversion *targets, tn_model *model) {
  for (bool is_settled = false; !is_settled && model->functions.count;) {
    tn_arena arena = {model->arena.context};
    census c;
    tn_status status = take_census(model, &arena, &c);
    if (!status) status = find_failures(targets, &c);
    is_settled = !c.has_grown;
    if (!status) status = is_settled ? convert_bodies(targets, model, NULL) : inline_failures(&c);
    tn_arena_free(&arena);
    TN_TRY(status);
  }
  return NULL;
}
