// Arithmetic on float16 and bfloat16 runs in float32, where the kernels are. A value is rounded to
// its own type only where something else reads it, so results are at least as exact as the model's.
#include "engine/plan.h"
#include "graph/edit.h"
#include "graph/weight.h"
#include "passes/passes.h"

enum { CAST_OPSET = 13 };

// In all of these an output's type follows from the inputs', and no result jumps at a threshold.
static const char *const computing[] = {"Abs",
                                        "Add",
                                        "Attention",
                                        "AveragePool",
                                        "BatchNormalization",
                                        "Clip",
                                        "Conv",
                                        "ConvTranspose",
                                        "Cos",
                                        "Div",
                                        "Einsum",
                                        "Elu",
                                        "Erf",
                                        "Exp",
                                        "GRU",
                                        "Gelu",
                                        "Gemm",
                                        "GlobalAveragePool",
                                        "GlobalMaxPool",
                                        "GroupNormalization",
                                        "HardSigmoid",
                                        "HardSwish",
                                        "InstanceNormalization",
                                        "LRN",
                                        "LSTM",
                                        "LayerNormalization",
                                        "LeakyRelu",
                                        "Log",
                                        "LogSoftmax",
                                        "MatMul",
                                        "Max",
                                        "MaxPool",
                                        "Min",
                                        "Mish",
                                        "Mul",
                                        "Neg",
                                        "PRelu",
                                        "Pow",
                                        "RMSNormalization",
                                        "RNN",
                                        "Reciprocal",
                                        "ReduceMax",
                                        "ReduceMean",
                                        "ReduceMin",
                                        "ReduceSum",
                                        "Relu",
                                        "Resize",
                                        "Sigmoid",
                                        "Sin",
                                        "Softmax",
                                        "Softplus",
                                        "Sqrt",
                                        "Sub",
                                        "Sum",
                                        "Swish",
                                        "Tanh",
                                        NULL};
// These are widened only to pass on a value that is wide already.
static const char *const moving[] = {"Concat",    "DepthToSpace", "Expand", "Flatten", "Pad",
                                     "Reshape",   "Slice",        "Split",  "Squeeze", "Transpose",
                                     "Unsqueeze", "Where",        NULL};

typedef struct widener {
  tn_graph *graph;
  tn_inference *inference;
  tn_value **wide;  // By the id of a value that the graph had at the start.
} widener;

static bool is_among(const tn_node *node, const char *const *names) {
  while (*names && !tn_node_is(node, *names)) names++;
  return *names;
}

static bool is_half(const widener *w, const tn_value *value) {
  const tn_operand *facts = value ? tn_known_facts(w->inference, value) : NULL;
  return facts && (facts->type == TN_FLOAT16 || facts->type == TN_BFLOAT16);
}

static bool should_widen(const widener *w, const tn_node *node) {
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (input && w->wide[input->id] && !input->weight && is_among(node, moving)) return true;
  }
  return is_among(node, computing);
}

static tn_status add_cast(widener *w, const tn_node *reason, tn_value *from, tn_dtype type,
                          tn_value *to) {
  tn_node *cast;
  TN_TRY(tn_graph_add_node(w->graph, &(tn_node_spec){"Cast", CAST_OPSET, &from, 1, to}, &cast));
  cast->origins = reason->origins;
  TN_TRY(tn_node_add_attribute(cast,
                               &(tn_attribute){"to", .kind = TN_ATTRIBUTE_INT, .integer = type}));
  return tn_infer_node(w->inference, cast);
}

static tn_status widen_constant(tn_value *value, tn_value *wide) {
  tn_model *model = value->graph->model;
  tn_tensor *narrow;
  tn_tensor *tensor;
  TN_TRY(tn_weight_load(model, value->weight, &narrow));
  TN_TRY(tn_tensor_convert((tn_context *)model->arena.context, narrow, TN_FLOAT32, &tensor));
  tn_status status = tn_value_set_tensor(wide, tensor);
  tn_tensor_release(tensor);
  return status;
}

static tn_status widen_input(widener *w, const tn_node *node, tn_value *value, tn_value **result) {
  *result = value;
  if (!is_half(w, value)) return NULL;
  tn_value **wide = &w->wide[value->id];
  if (!*wide) {
    TN_TRY(tn_graph_add_value(w->graph, value->name, wide));
    TN_TRY(value->weight ? widen_constant(value, *wide)
                         : add_cast(w, node, value, TN_FLOAT32, *wide));
  }
  *result = *wide;
  return NULL;
}

static tn_status widen_node(widener *w, tn_node *node) {
  tn_arena *arena = &w->graph->model->arena;
  tn_value **inputs;
  tn_value **outputs;
  TN_TRY(TN_NEW(arena, inputs, node->inputs.count));
  TN_TRY(TN_NEW(arena, outputs, node->outputs.count));
  for (size_t i = 0; i < node->inputs.count; i++)
    TN_TRY(widen_input(w, node, node->inputs.items[i], &inputs[i]));
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_value *output = outputs[i] = node->outputs.items[i];
    if (!is_half(w, output)) continue;
    TN_TRY(tn_graph_add_value(w->graph, output->name, &outputs[i]));
    w->wide[output->id] = outputs[i];
  }
  tn_node *copy;
  TN_TRY(tn_node_rewire(node, inputs, outputs, &copy));
  TN_TRY(tn_infer_node(w->inference, copy));
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_value *output = node->outputs.items[i];
    if (output != outputs[i])
      TN_TRY(add_cast(w, node, outputs[i], tn_known_facts(w->inference, output)->type, output));
  }
  return NULL;
}

tn_status tn_widen_halves(tn_graph *graph, tn_inference *inference) {
  widener w = {graph, inference};
  size_t count = graph->nodes.count;
  for (size_t i = 0; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (!is_half(&w, tn_node_output(node, 0))) continue;
    if (!w.wide) TN_TRY(TN_NEW(&inference->arena, w.wide, graph->model->value_count));
    if (should_widen(&w, node)) TN_TRY(widen_node(&w, node));
  }
  if (graph->nodes.count == count) return NULL;
  TN_TRY(tn_graph_tidy(graph));
  return tn_remove_dead_nodes(graph);
}
