#include "passes/ir_version.h"

#include "analysis/declarations.h"
#include "graph/edit.h"
#include "graph/weight.h"
#include "onnx/link.h"
#include "onnx/wire.h"

// The IR version that each feature came with.
enum {
  IR_OPSETS = 3,
  IR_WEIGHTS_APART = 4,
  IR_QUANTIZATION_NOTES = 5,
  IR_SPARSE_WEIGHTS = 6,
  IR_TRAINING = 7,
  IR_FUNCTIONS = 8,
  IR_OPTIONALS = 8,
  IR_ATTRIBUTE_DEFAULTS = 9,
  IR_OVERLOADS = 10,
  IR_DEVICES = 11,
};

// Fields that the graph keeps without reading them.
enum { GRAPH_QUANTIZATION_FIELD = 14, MODEL_TRAINING_FIELD = 20, MODEL_DEVICES_FIELD = 26 };

// For each IR version, the first opset and the first element type that need it, or zero.
static const struct release {
  int version, opset, ml_opset;
  tn_dtype type;
} releases[] = {
    {4, 9, 0, TN_BFLOAT16},
    {5, 10},
    {6, 11, 2},
    {7, 12},
    {8, 15, 3},
    {9, 19, 4, TN_FLOAT8_E4M3FN},
    {10, 21, 5, TN_UINT4},
    {11, 23, 0, TN_FLOAT4_E2M1},
    {12, 24, 0, TN_FLOAT8_E8M0},
    {13, 25, 0, TN_UINT2},
    {14, 28, 0, TN_FLOAT6_E2M3},
};

typedef struct needs {
  int version;
  int64_t newest_type;
} needs;

static void need(needs *n, bool applies, int version) {
  if (applies) n->version = TN_MAX(n->version, version);
}

static bool has_field(const tn_extras *extras, uint32_t number) {
  for (size_t i = 0; i < extras->fields.count; i++) {
    tn_wire_field field;
    for (tn_bytes rest = extras->fields.items[i]; rest.size && tn_wire_take_field(&rest, &field);)
      if (field.number == number) return true;
  }
  return false;
}

static void note_element(needs *n, int64_t type) { n->newest_type = TN_MAX(n->newest_type, type); }

static void note_type(needs *n, const tn_type *type) {
  while (type) {
    need(n, type->optional || type->sparse_tensor, IR_OPTIONALS);
    const tn_type_detail *details[] = {type->tensor, type->sparse_tensor, type->sequence,
                                       type->optional, type->map};
    type = NULL;
    for (size_t i = 0; i < TN_COUNT_OF(details); i++) {
      if (!details[i]) continue;
      note_element(n, details[i]->element);
      type = details[i]->inner;
    }
  }
}

static void note_node(needs *n, const tn_node *node) {
  for (size_t i = 0; i < node->attributes.count; i++) {
    const tn_attribute *attribute = node->attributes.items[i];
    need(n, attribute->sparse_tensor || attribute->sparse_tensors.count, IR_SPARSE_WEIGHTS);
    need(n, attribute->type || attribute->types.count, IR_OPTIONALS);
    note_type(n, attribute->type);
    if (attribute->tensor) note_element(n, attribute->tensor->type);
    for (size_t j = 0; j < attribute->tensors.count; j++)
      note_element(n, attribute->tensors.items[j]->type);
  }
}

static tn_status note_graph(tn_graph *graph, void *state) {
  needs *n = state;
  const tn_port_list *const lists[] = {&graph->inputs, &graph->outputs, &graph->annotations};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++)
    for (size_t j = 0; j < lists[i]->count; j++) note_type(n, lists[i]->items[j]->type);
  for (size_t i = 0; i < graph->weights.count; i++) note_element(n, graph->weights.items[i]->type);
  for (size_t i = 0; i < graph->nodes.count; i++) note_node(n, graph->nodes.items[i]);
  need(n, graph->owner && graph->weights.count, IR_WEIGHTS_APART);
  need(n, graph->sparse_weights.count, IR_SPARSE_WEIGHTS);
  need(n, has_field(&graph->extras, GRAPH_QUANTIZATION_FIELD), IR_QUANTIZATION_NOTES);
  return NULL;
}

static tn_status note_graphs(tn_graph *graph, void *state) {
  return tn_graph_visit_all(graph, note_graph, state);
}

static bool has_default_inputs(const tn_graph *graph) {
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (tn_value_is_constant(graph->inputs.items[i]->value)) return true;
  return false;
}

static tn_status oldest_version(tn_model *model, int *version) {
  needs n = {IR_OPSETS};
  TN_TRY(note_graphs(model->graph, &n));
  for (size_t i = 0; i < model->functions.count; i++) {
    tn_function *function = model->functions.items[i];
    need(&n, true, IR_FUNCTIONS);
    need(&n, function->attribute_defaults.count, IR_ATTRIBUTE_DEFAULTS);
    need(&n, *tn_or_empty(function->overload), IR_OVERLOADS);
    TN_TRY(tn_function_visit_graphs(function, note_graphs, &n));
  }
  need(&n, model->ir_version >= IR_WEIGHTS_APART && has_default_inputs(model->graph),
       IR_WEIGHTS_APART);
  need(&n, has_field(&model->extras, MODEL_TRAINING_FIELD), IR_TRAINING);
  need(&n, has_field(&model->extras, MODEL_DEVICES_FIELD), IR_DEVICES);
  int opset = tn_opset_version(&model->opsets, "");
  int ml_opset = tn_opset_version(&model->opsets, "ai.onnx.ml");
  for (size_t i = 0; i < TN_COUNT_OF(releases); i++) {
    const struct release *release = &releases[i];
    need(&n,
         (release->opset && opset >= release->opset) ||
             (release->ml_opset && ml_opset >= release->ml_opset) ||
             (release->type && n.newest_type >= release->type),
         release->version);
  }
  *version = n.version;
  return NULL;
}

static tn_status list_weights(tn_graph *graph) {
  tn_arena *arena = &graph->model->arena;
  for (size_t i = 0; i < graph->weights.count; i++) {
    const tn_weight *weight = graph->weights.items[i];
    tn_value *value = tn_graph_find(graph, tn_or_empty(weight->name));
    size_t count;
    if (!value || value->is_input) continue;
    TN_TRY(tn_weight_check(weight, &count));
    tn_operand facts = tn_weight_facts(weight);
    tn_port *port;
    TN_TRY(TN_NEW(arena, port, 1));
    TN_TRY(tn_declare_type(&(tn_inference){0}, &facts, arena, &port->type));
    port->value = value;
    value->is_input = true;
    TN_APPEND(arena, graph->inputs, port);
  }
  return NULL;
}

static tn_status unlist_weights(tn_graph *graph, void *unused) {
  (void)unused;
  tn_graph_unlist_weights(graph);
  return NULL;
}

tn_status tn_match_ir_version(tn_model *model) {
  int version;
  TN_TRY(oldest_version(model, &version));
  if (version < IR_WEIGHTS_APART)
    TN_TRY(list_weights(model->graph));
  else if (model->ir_version < IR_WEIGHTS_APART)
    TN_TRY(tn_graph_visit_all(model->graph, unlist_weights, NULL));
  model->ir_version = version;
  return NULL;
}
