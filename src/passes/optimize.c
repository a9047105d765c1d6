// The rounds of `optimize`, and which rules each operator is offered to.
#include "analysis/declarations.h"
#include "onnx/onnx.h"
#include "passes/optimizer.h"
#include "passes/repair.h"

enum {
  MAX_ROUNDS = 24,
  // Of rewrites of nodes that rewrites made. What lies deeper waits for the next round.
  MAX_DEPTH = 80,
  MAX_RULES = 6,
  FIRST_STEP_LIMIT = 1024,
  // Larger weights are compared last, since one that is shared cannot take a scale in.
  SMALL_WEIGHT = 512,
  // How much of what was saved may be spent again, so that large savings are kept.
  MAX_RESPENT = 1 << 20,
};

static tn_rule drop_identity, absorb_pad;

#define RESHAPING tn_merge_reshapes, tn_flatten_dense_layer
#define ARITHMETIC \
  tn_drop_neutral_operand, tn_drop_expansion, tn_fold_into_layer, tn_merge_constant_operands

static const struct {
  const char *op_type;
  tn_rule *rules[MAX_RULES];
} rule_table[] = {
    {"Add", {ARITHMETIC, tn_make_gemm}},
    {"Mul", {ARITHMETIC}},
    {"Sub", {ARITHMETIC}},
    {"Div", {ARITHMETIC}},
    {"Abs", {tn_drop_repetition}},
    {"And", {tn_drop_neutral_operand, tn_drop_expansion}},
    {"BatchNormalization", {tn_fold_into_layer}},
    {"Cast", {tn_simplify_cast}},
    {"CastLike", {tn_simplify_cast}},
    {"Concat", {tn_simplify_concat}},
    {"Conv", {absorb_pad, tn_fold_input_scale}},
    {"Equal", {tn_drop_expansion}},
    {"Expand", {tn_drop_if_same_shape}},
    {"Flatten", {RESHAPING}},
    {"Gemm", {tn_absorb_transposes}},
    {"Greater", {tn_drop_expansion}},
    {"GRU", {tn_drop_zero_state}},
    {"Less", {tn_drop_expansion}},
    {"LSTM", {tn_drop_zero_state}},
    {"Neg", {tn_drop_repetition}},
    {"Not", {tn_drop_repetition}},
    {"Or", {tn_drop_neutral_operand, tn_drop_expansion}},
    {"Pad", {tn_simplify_pad}},
    {"Pow", {tn_drop_neutral_operand}},
    {"Relu", {tn_drop_repetition}},
    {"Reshape", {RESHAPING, tn_fix_reshape_target}},
    {"RNN", {tn_drop_zero_state}},
    {"Slice", {tn_simplify_slice, tn_make_split}},
    {"Split", {tn_simplify_split}},
    {"Squeeze", {RESHAPING}},
    {"Tile", {tn_drop_if_same_shape}},
    {"Transpose", {tn_merge_transposes, RESHAPING}},
    {"Unsqueeze", {RESHAPING}},
    {"Where", {tn_simplify_where, tn_drop_expansion}},
};

static tn_status drop_identity(tn_optimizer *o, tn_node *node) {
  bool is_alone = node->inputs.count == 1 && (tn_node_is(node, "Sum") || tn_node_is(node, "Max") ||
                                              tn_node_is(node, "Min") || tn_node_is(node, "Mean"));
  if (!is_alone && !tn_only_passes_on(&o->inference, node)) return NULL;
  return tn_bypass(o, node, node->inputs.items[0]);
}

static tn_status absorb_pad(tn_optimizer *o, tn_node *node) {
  tn_node *pad = tn_source(o, node, 0, "Pad");
  if (!pad || pad->graph != node->graph) return NULL;
  TN_TRY(tn_absorb_pad(&o->inference, node, pad));
  if (node->removed) tn_retire(node);
  return NULL;
}

// Computing a node may show it to be faulty.
static bool is_open(const tn_optimizer *o, const tn_node *node) {
  return !node->removed && tn_known_operation(&o->inference, node);
}

// A rule that meets a faulty weight gives up before it changes the graph.
static tn_status apply_rules(tn_optimizer *o, tn_node *node, tn_rule *const *rules, size_t count) {
  for (size_t i = 0; i < count && rules[i] && is_open(o, node); i++)
    TN_TRY(tn_excuse(rules[i](o, node)));
  return NULL;
}

static tn_status rewrite(tn_optimizer *o, tn_node *node) {
  if (o->boldness == TN_ONLY_REMOVES)
    return tn_notes(o, node->outputs.items[0]).is_output ? NULL : drop_identity(o, node);
  static tn_rule *const general[] = {drop_identity, tn_precompute, tn_shorten_size_arithmetic};
  TN_TRY(apply_rules(o, node, general, TN_COUNT_OF(general)));
  for (size_t i = 0; i < TN_COUNT_OF(rule_table); i++)
    if (*rule_table[i].op_type == *node->op_type && tn_node_is(node, rule_table[i].op_type))
      TN_TRY(apply_rules(o, node, rule_table[i].rules, MAX_RULES));
  return is_open(o, node) ? tn_merge_duplicate(o, node) : NULL;
}

static tn_status sweep(tn_graph *graph, void *optimizer);

static tn_status offer(tn_optimizer *o, tn_node *node, bool may_rewrite) {
  tn_arena_reset(&o->scratch);
  // The recognizers give their nodes other versions, which a file cannot say. The Identity after a
  // branch that was taken keeps its own, which takes every type, for as long as it lasts.
  if (!*tn_canonical_domain(node->domain) && !tn_node_is(node, "Identity")) node->opset = o->opset;
  if (o->boldness != TN_ONLY_REMOVES) TN_TRY(tn_excuse(tn_lift_constant(&o->inference, node)));
  if (node->removed) return NULL;
  if (o->boldness != TN_ONLY_REMOVES) TN_TRY(tn_share_weights(o, node, SMALL_WEIGHT));
  TN_TRY(o->inference.after_node(&o->inference, node, tn_infer_node(&o->inference, node)));
  tn_function *function = NULL;
  if (o->model->functions.count) TN_TRY(tn_called_function(&o->round.functions, node, &function));
  const char *domain = tn_canonical_domain(node->domain);
  // Others may be random, or have effects, whatever Tenon can run under their names.
  bool is_standard = !function && (!*domain || !strcmp(domain, "ai.onnx.ml"));
  may_rewrite &= is_standard && tn_known_operation(&o->inference, node) && tn_node_output(node, 0);
  if (!tn_node_has_graphs(node)) return may_rewrite ? rewrite(o, node) : NULL;
  if (may_rewrite && o->boldness != TN_ONLY_REMOVES) TN_TRY(tn_take_constant_branch(o, node));
  return node->removed ? NULL : tn_node_visit_graphs(node, sweep, o);
}

static tn_status offer_from(tn_optimizer *o, tn_graph *graph, size_t first, int depth) {
  for (size_t end = graph->nodes.count; first < end; first++) {
    tn_node *node = graph->nodes.items[first];
    if (node->removed) continue;
    size_t added = graph->nodes.count;
    TN_TRY(offer(o, node, depth < MAX_DEPTH));
    o->round.changes += node->removed || graph->nodes.count > added;
    TN_TRY(offer_from(o, graph, added, depth + 1));
  }
  return NULL;
}

static tn_status sweep(tn_graph *graph, void *optimizer) {
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(tn_set_notes(optimizer, graph->outputs.items[i]->value, (tn_value_notes){true}));
  return offer_from(optimizer, graph, 0, 0);
}

static tn_status recognize(tn_graph *graph, void *optimizer) {
  tn_optimizer *o = optimizer;
  TN_TRY(tn_graph_tidy(graph));
  if (o->boldness == TN_ONLY_REMOVES) return NULL;
  size_t before = o->model->node_count;
  TN_TRY(tn_recognize_layer_norms_for(graph, &o->inference, o->opset));
  TN_TRY(tn_recognize_activations_for(graph, &o->inference, o->opset));
  o->round.changes += o->model->node_count - before;
  return NULL;
}

static tn_status share_large_weights(tn_graph *graph, void *optimizer) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(tn_share_weights(optimizer, graph->nodes.items[i], INT64_MAX));
  return NULL;
}

// The onnx package cannot infer the type of a subgraph's output that is a weight.
static tn_status declare_constant_outputs(tn_graph *graph, void *optimizer) {
  const tn_optimizer *o = optimizer;
  for (size_t i = 0; i < graph->outputs.count; i++) {
    tn_port *port = graph->outputs.items[i];
    if (port->value->weight && tn_facts(o, port->value)->type &&
        !(port->type && port->type->tensor && port->type->tensor->element))
      TN_TRY(
          tn_declare_type(&o->inference, tn_facts(o, port->value), &o->model->arena, &port->type));
  }
  return NULL;
}

static tn_status drop_unused(tn_graph *graph, void *unused) {
  (void)unused;
  tn_graph_drop_unused(graph);
  // A weight states its own type.
  size_t kept = 0;
  for (size_t i = 0; i < graph->annotations.count; i++) {
    tn_port *port = graph->annotations.items[i];
    if (!port->value->weight || !port->value->weight->in_memory || port->extras.fields.count)
      graph->annotations.items[kept++] = port;
  }
  graph->annotations.count = kept;
  return NULL;
}

static tn_status run_round(tn_optimizer *o, size_t *repairs) {
  tn_graph *graph = o->model->graph;
  TN_TRY(tn_index_functions(&o->inference.arena, o->model, &o->round.functions));
  tn_inference_excuse_faults(&o->inference);
  TN_TRY(tn_excuse(tn_infer_inputs(&o->inference, graph)));
  TN_TRY(sweep(graph, o));
  TN_TRY(tn_graph_visit_all(graph, recognize, o));
  TN_TRY(tn_remove_dead_nodes(graph));
  if (!o->round.changes && o->may_regroup && o->boldness != TN_ONLY_REMOVES)
    TN_TRY(tn_graph_visit_all(graph, share_large_weights, o));
  TN_TRY(tn_graph_visit_all(graph, declare_constant_outputs, o));
  TN_TRY(tn_graph_visit_all(graph, drop_unused, NULL));
  return tn_repair_declarations(&o->inference, repairs);
}

static tn_status run_rounds(tn_optimizer *o, int64_t max_size, size_t *repairs) {
  uint64_t size;
  TN_TRY(tn_onnx_measure(o->model, &size));
  int64_t granted = TN_MAX(max_size - (int64_t)size, 0);
  o->allowance = max_size - (int64_t)size;
  for (int number = 0; number < MAX_ROUNDS; number++) {
    o->may_regroup = number > 0;
    o->round = (tn_round){0};
    tn_inference_start(&o->inference, o->model);
    tn_status status = run_round(o, repairs);
    tn_inference_free(&o->inference);
    TN_TRY(status);
    bool goes_on = o->round.changes || !o->may_regroup;
    if (o->round.least_refused) {
      TN_TRY(tn_onnx_measure(o->model, &size));
      max_size = TN_MIN(max_size, (int64_t)size + granted + MAX_RESPENT);
      o->allowance = max_size - (int64_t)size;
      goes_on |= o->round.least_refused <= o->allowance;
      if (o->may_regroup) o->step_limit = TN_MAX(o->step_limit, 4 * o->round.least_refused);
    }
    if (!goes_on) break;
  }
  return NULL;
}

tn_status tn_optimize_model(tn_model *model, uint64_t max_size, tn_boldness boldness,
                            size_t repairs[TN_REPAIR_KIND_COUNT]) {
  tn_optimizer o = {model, tn_opset_version(&model->opsets, ""), boldness,
                    .step_limit = FIRST_STEP_LIMIT, .scratch = {model->arena.context}};
  tn_status status = run_rounds(&o, (int64_t)TN_MIN(max_size, INT64_MAX / 8), repairs);
  tn_arena_free(&o.scratch);
  return status;
}
