#include "measure/subject.h"

#include <math.h>

#include "base/random.h"
#include "engine/session.h"
#include "graph/edit.h"
#include "graph/weight.h"
#include "passes/passes.h"
#include "tensor/convert.h"

// A chain that only moves elements is followed this far, which keeps the cost per output constant.
enum { MAX_MOVES = 16 };

static unsigned type_traits(int64_t type) {
  return type == TN_FLOAT16 || type == TN_BFLOAT16 ? TN_TRAIT_HALF : 0;
}

static unsigned value_traits(const tn_subject *subject, const tn_value *value) {
  if (!value) return 0;
  return value->weight ? type_traits(value->weight->type) : subject->traits[value->id];
}

// Users' operators and ONNX Runtime's follow the same custom in their names.
static bool is_quantizing(const tn_node *node) {
  const char *name = tn_or_empty(node->op_type);
  return strcasestr(name, "quant") || !strncmp(name, "QLinear", strlen("QLinear")) ||
         !strcmp(name, "QGemm") || !strcmp(name, "QAttention") || strstr(name, "NBits");
}

static bool is_random(const tn_node *node) {
  if (tn_node_is(node, "Dropout")) {
    const tn_attribute *is_test = tn_node_attribute(node, "is_test");
    tn_numbers mode = tn_stored_numbers(tn_node_input(node, 2));
    if (mode.count == 1) return tn_element_real(mode.type, mode.data, 0) != 0;
    return tn_node_input(node, 2) || (is_test && !is_test->integer);
  }
  const tn_operator *op = tn_node_operator(node);
  return op && op->flags & TN_OPERATOR_RANDOM;
}

static tn_status seed_node(tn_subject *subject, tn_node *node) {
  const tn_value *output = tn_node_output(node, 0);
  uint64_t hash = tn_random_mix(tn_random_mix(0, node->op_type), output ? output->name : "");
  bool is_dropout = tn_node_is(node, "Dropout");
  bool takes_seed = !*tn_canonical_domain(node->domain) && (!is_dropout || tn_node_input(node, 2));
  subject->random_signature += takes_seed ? hash | 1 : (uintptr_t)node;
  if (!takes_seed || tn_node_attribute(node, "seed")) return NULL;
  int32_t seed = (int32_t)(hash >> 41);
  return tn_node_add_attribute(
      node, is_dropout ? &(tn_attribute){"seed", .kind = TN_ATTRIBUTE_INT, .integer = seed}
                       : &(tn_attribute){"seed", .kind = TN_ATTRIBUTE_FLOAT, .real = (float)seed});
}

static unsigned own_traits(const tn_node *node) {
  const tn_attribute *target = tn_node_is(node, "Cast") ? tn_node_attribute(node, "to") : NULL;
  const tn_attribute *value = tn_node_attribute(node, "value");
  return (target ? type_traits(target->integer) : 0) |
         (value && value->tensor ? type_traits(value->tensor->type) : 0) |
         (is_quantizing(node) ? TN_TRAIT_QUANTIZED : 0) | (is_random(node) ? TN_TRAIT_RANDOM : 0);
}

typedef struct tracer {
  tn_subject *subject;
  unsigned reached;  // The traits of the outputs of the graphs traced.
} tracer;

static tn_status trace_graph(tn_graph *graph, void *state) {
  tracer *outer = state;
  tn_subject *subject = outer->subject;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    const tn_port *port = graph->inputs.items[i];
    int64_t type = port->type && port->type->tensor ? port->type->tensor->element : TN_UNDEFINED;
    subject->traits[port->value->id] = (uint8_t)(type_traits(type) | TN_TRAIT_VARYING);
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    tracer inner = {subject, own_traits(node)};
    if (inner.reached & TN_TRAIT_RANDOM) TN_TRY(seed_node(subject, node));
    TN_TRY(tn_node_visit_graphs(node, trace_graph, &inner));
    for (size_t j = 0; !tn_node_is(node, "Shape") && j < node->inputs.count; j++)
      inner.reached |= value_traits(subject, node->inputs.items[j]);
    for (size_t j = 0; j < node->outputs.count; j++)
      if (node->outputs.items[j])
        subject->traits[node->outputs.items[j]->id] = (uint8_t)inner.reached;
  }
  for (size_t i = 0; i < graph->outputs.count; i++)
    outer->reached |= value_traits(subject, graph->outputs.items[i]->value);
  return NULL;
}

tn_status tn_subject_prepare(tn_model *model, const tn_session_options *options,
                             tn_subject *subject) {
  *subject = (tn_subject){0};
  TN_TRY(tn_model_copy(model, &subject->model));
  tn_graph *graph = subject->model->graph;
  TN_TRY(tn_expand_graph(graph));
  if (options && options->output_count) TN_TRY(tn_choose_outputs(graph, options));
  TN_TRY(tn_remove_dead_nodes(graph));
  TN_TRY(TN_NEW(&subject->model->arena, subject->traits, subject->model->value_count));
  return trace_graph(graph, &(tracer){subject});
}

void tn_subject_free(tn_subject *subject) {
  tn_model_free(subject->model);
  subject->model = NULL;
}

tn_status tn_subject_open(tn_subject *subject, const tn_session_options *options, bool as_written,
                          tn_session **session) {
  tn_model *model = subject->model;
  subject->model = NULL;
  return (as_written ? tn_session_create_as_written : tn_session_create)(model, options, session);
}

const tn_node *tn_computing_node(const tn_value *value) {
  static const char *const moving[] = {"Cast",    "DepthToSpace", "Flatten",   "Identity",
                                       "Reshape", "Squeeze",      "Transpose", "Unsqueeze"};
  const tn_node *node = value->producer;
  for (int i = 0; node && i < MAX_MOVES && tn_node_is_among(node, moving, TN_COUNT_OF(moving)); i++)
    node = tn_node_input(node, 0) ? tn_node_input(node, 0)->producer : NULL;
  return node;
}

tn_numbers tn_stored_numbers(const tn_value *value) {
  tn_constant constant;
  if (!tn_constant_of_value(value, &constant) || constant.rank > 1 || constant.sparse ||
      tn_dtype_classify((tn_dtype)constant.type) == TN_CLASS_OTHER)
    return (tn_numbers){0};
  if (!constant.weight)
    return (tn_numbers){(tn_dtype)constant.type, constant.elements, tn_constant_count(&constant)};
  tn_tensor *tensor;
  tn_status status = tn_weight_load(value->graph->model, constant.weight, &tensor);
  tn_numbers numbers =
      status ? (tn_numbers){0} : (tn_numbers){tensor->type, tensor->data, tensor->count};
  tn_status_free(status);
  return numbers;
}

tn_output_traits tn_subject_traits(const tn_subject *subject, const tn_value *value) {
  const tn_node *node = tn_computing_node(value);
  tn_output_traits traits = {value_traits(subject, value), node && is_quantizing(node)};
  if (!node || !tn_node_is(node, "DequantizeLinear")) return traits;
  tn_numbers scales = tn_stored_numbers(tn_node_input(node, 1));
  for (size_t i = 0; i < scales.count; i++)
    traits.step = fmax(traits.step, fabs(tn_element_real(scales.type, scales.data, i)));
  return traits;
}

tn_output_traits tn_merge_traits(tn_output_traits a, tn_output_traits b) {
  return (tn_output_traits){a.flags | b.flags, a.is_quantized_integer || b.is_quantized_integer,
                            fmax(a.step, b.step)};
}

double tn_default_bound(tn_output_traits traits, const tn_difference *difference) {
  if (!difference->has_floats) return traits.is_quantized_integer ? 2 : 0;
  double bound = tn_difference_magnitude(difference) * (traits.flags & TN_TRAIT_HALF ? 1e-2 : 1e-4);
  if (!(traits.flags & TN_TRAIT_QUANTIZED)) return bound;
  // An output that is not itself quantized has the step that eight bits would give it.
  double step = traits.step > 0 ? traits.step : (difference->highest - difference->lowest) / 255;
  // Two steps, once dequantized and rounded, can be a little more than twice the scale.
  return fmax(bound, 2.001 * step);
}

typedef struct output_set {
  size_t count;
  tn_tensor *tensors[];
} output_set;

static void release_outputs(void *object) {
  output_set *set = object;
  for (size_t i = 0; i < set->count; i++) tn_tensor_release(set->tensors[i]);
}

tn_status tn_run_into(tn_session *session, tn_tensor *const *inputs, const tn_run_options *options,
                      tn_arena *arena, tn_tensor ***outputs) {
  size_t count = tn_session_output_count(session);
  output_set *set;
  TN_TRY(tn_arena_allocate(arena, 1, sizeof *set + count * sizeof *set->tensors, &set));
  set->count = count;
  TN_TRY(tn_arena_adopt(arena, release_outputs, set));
  *outputs = set->tensors;
  return tn_session_run(session, inputs, set->tensors, options);
}
