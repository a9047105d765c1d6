// The multiply-adds of a node. They follow from shapes alone, so products that Tenon cannot run
// are counted too, where the file declares their results.
#include "analysis/cost.h"
#include "ops/contrib.h"
#include "ops/equation.h"

typedef struct counter {
  tn_inference *inference;
  const tn_node *node;
  size_t operand;  // The input that the rule's row names.
  bool unknown;    // Set by whatever lacks a shape, so that the formulas need no checks.
} counter;

static const tn_operand *shape_of(counter *c, const tn_value *value, int lowest_rank) {
  static const tn_operand stand_in = {.rank = TN_MAX_RANK};
  const tn_operand *facts = tn_known_facts(c->inference, value);
  if (facts && facts->rank >= lowest_rank) return facts;
  c->unknown = true;
  return &stand_in;
}

static const tn_operand *input(counter *c, size_t index, int lowest_rank) {
  return shape_of(c, tn_node_input(c->node, index), lowest_rank);
}

static const tn_operand *output(counter *c, int lowest_rank) {
  return shape_of(c, tn_node_output(c->node, 0), lowest_rank);
}

static tn_dim times(counter *c, tn_dim a, tn_dim b) {
  return tn_dim_mul(&c->inference->symbols, a, b);
}

static tn_dim plus(counter *c, tn_dim a, tn_dim b) {
  return tn_dim_add(&c->inference->symbols, a, b);
}

static tn_dim size_from(counter *c, const tn_operand *shape, int axis) {
  return tn_dim_product(&c->inference->symbols, shape->dims + axis, shape->rank - axis);
}

static tn_dim size_of(counter *c, const tn_operand *shape) { return size_from(c, shape, 0); }
static tn_dim last_of(const tn_operand *shape) { return shape->dims[shape->rank - 1]; }

static bool has_flag(const counter *c, const char *name) {
  const tn_attribute *attribute = tn_node_attribute(c->node, name);
  return attribute && attribute->integer;
}

static tn_dim convolution(counter *c) {
  return times(c, size_of(c, output(c, 0)), size_from(c, input(c, c->operand, 1), 1));
}

static tn_dim transposed_convolution(counter *c) {
  return times(c, size_of(c, input(c, 0, 0)), size_from(c, input(c, c->operand, 1), 1));
}

static tn_dim gemm(counter *c) {
  return times(c, size_of(c, input(c, 0, 1)), last_of(output(c, 1)));
}

static tn_dim matmul(counter *c) {
  const tn_operand *a = input(c, 0, 1);
  int depth_axis = a->rank - 1;
  if (a->rank > 1 && has_flag(c, "transA"))
    depth_axis = has_flag(c, "transBatchA") ? 0 : a->rank - 2;
  return times(c, size_of(c, output(c, 0)), a->dims[depth_axis]);
}

// Every weight meets every step of every sample once.
static tn_dim recurrent(counter *c) {
  const tn_dim *steps = input(c, 0, 3)->dims;
  return times(c, times(c, steps[0], steps[1]),
               plus(c, size_of(c, input(c, 1, 3)), size_of(c, input(c, 2, 3))));
}

static tn_dim past_length(counter *c) {
  if (!tn_node_input(c->node, c->operand)) return 0;
  const tn_operand *past = input(c, c->operand, 4);
  return past->dims[past->rank - 2];
}

// Each element of the queries, and of the result, meets every key: masks take nothing off. Queries
// that are packed with the keys have the result's size.
static tn_dim attention(counter *c) {
  bool is_packed = !tn_node_input(c->node, 1);
  const tn_operand *keys = input(c, is_packed ? 0 : 1, 3);
  tn_dim results = size_of(c, output(c, 3));
  tn_dim queries = is_packed ? results : size_of(c, input(c, 0, 3));
  return times(c, plus(c, queries, results),
               plus(c, keys->dims[keys->rank == 4 ? 2 : 1], past_length(c)));
}

// The weights' columns make the queries, the keys of the same width, and the values.
static tn_dim projecting_attention(counter *c) {
  tn_symbols *symbols = &c->inference->symbols;
  const tn_operand *tokens = input(c, 0, 3);
  tn_dim columns = last_of(input(c, 1, 2));
  tn_dim widths = tn_dim_div(symbols, plus(c, columns, last_of(output(c, 3))), 2);
  tn_dim pairs = times(c, times(c, tokens->dims[0], tokens->dims[1]),
                       plus(c, tokens->dims[1], past_length(c)));
  return plus(c, times(c, size_of(c, tokens), columns), times(c, pairs, widths));
}

// A token's values update the state, which the delta rules read first, and its queries read it.
static tn_dim linear_attention(counter *c) {
  const tn_attribute *heads = tn_node_attribute(c->node, "q_num_heads");
  c->unknown |= !heads || heads->integer < 1;
  if (c->unknown) return 0;
  tn_dim depth =
      tn_dim_div(&c->inference->symbols, last_of(input(c, 0, 3)), tn_dim_of(heads->integer));
  tn_dim updates = times(c, size_of(c, input(c, 2, 3)), tn_node_input(c->node, c->operand) ? 2 : 1);
  return times(c, depth, plus(c, updates, size_of(c, output(c, 3))));
}

static void mark_labels(const tn_term *term, const tn_operand *shape, bool *marks) {
  tn_labels labels = tn_term_labels(term, shape->rank);
  for (int i = 0; i < labels.count; i++) marks[labels.items[i]] = true;
}

// The factors are taken in pairs from the left, and a label goes once nothing later needs it.
static tn_dim einsum(counter *c) {
  const tn_operation *operation = tn_known_operation(c->inference, c->node);
  c->unknown |= !operation;
  if (!operation) return 0;
  const tn_equation *equation = operation->params;
  size_t last_needed[TN_LABEL_COUNT] = {0};
  size_t count = c->node->inputs.count;
  for (size_t i = 0; i <= count; i++) {
    bool marks[TN_LABEL_COUNT] = {0};
    const tn_operand *shape = i < count ? input(c, i, 0) : output(c, 0);
    if (c->unknown) return 0;
    mark_labels(i < count ? &equation->inputs[i] : &equation->output, shape, marks);
    for (size_t label = 0; label < TN_LABEL_COUNT; label++)
      if (marks[label]) last_needed[label] = i;
  }
  tn_dim sizes[TN_LABEL_COUNT];
  for (size_t label = 0; label < TN_LABEL_COUNT; label++) sizes[label] = 1;
  tn_dim total = 0;
  for (size_t i = 0; i < count; i++) {
    const tn_operand *shape = input(c, i, 0);
    tn_labels labels = tn_term_labels(&equation->inputs[i], shape->rank);
    for (int axis = 0; axis < labels.count; axis++)
      if (sizes[labels.items[axis]] == 1) sizes[labels.items[axis]] = shape->dims[axis];
    if (i) total = plus(c, total, tn_dim_product(&c->inference->symbols, sizes, TN_LABEL_COUNT));
    for (size_t label = 0; label < TN_LABEL_COUNT; label++)
      if (last_needed[label] <= i) sizes[label] = 1;
  }
  return total;
}

static const struct rule {
  const char *domain, *op_type;
  tn_dim (*count)(counter *c);
  size_t operand;  // A convolution's weights, attention's past keys, or linear attention's beta.
} rules[] = {
    {"", "Attention", attention, 4},
    {"", "CausalConvWithState", convolution, 1},
    {"", "Conv", convolution, 1},
    {"", "ConvInteger", convolution, 1},
    {"", "ConvTranspose", transposed_convolution, 1},
    {"", "DeformConv", convolution, 1},
    {"", "Einsum", einsum},
    {"", "GRU", recurrent},
    {"", "Gemm", gemm},
    {"", "GroupedMatMul", matmul},
    {"", "LSTM", recurrent},
    {"", "LinearAttention", linear_attention, 5},
    {"", "MatMul", matmul},
    {"", "MatMulInteger", matmul},
    {"", "QLinearConv", convolution, 3},
    {"", "QLinearMatMul", matmul},
    {"", "RNN", recurrent},
    {"ai.onnx.preview", "FlexAttention", attention, SIZE_MAX},
    {TN_CONTRIB_DOMAIN, "Attention", projecting_attention, 4},
    {TN_CONTRIB_DOMAIN, "DynamicQuantizeLSTM", recurrent},
    {TN_CONTRIB_DOMAIN, "DynamicQuantizeMatMul", matmul},
    {TN_CONTRIB_DOMAIN, "FusedConv", convolution, 1},
    {TN_CONTRIB_DOMAIN, "FusedGemm", gemm},
    {TN_CONTRIB_DOMAIN, "FusedMatMul", matmul},
    {TN_CONTRIB_DOMAIN, "GemmFloat8", gemm},
    {TN_CONTRIB_DOMAIN, "GroupQueryAttention", attention, 3},
    {TN_CONTRIB_DOMAIN, "MatMulBnb4", matmul},
    {TN_CONTRIB_DOMAIN, "MatMulInteger16", matmul},
    {TN_CONTRIB_DOMAIN, "MatMulIntegerToFloat", matmul},
    {TN_CONTRIB_DOMAIN, "MatMulNBits", matmul},
    {TN_CONTRIB_DOMAIN, "MultiHeadAttention", attention, 6},
    {TN_CONTRIB_DOMAIN, "NhwcConv", convolution, 1},
    {TN_CONTRIB_DOMAIN, "QAttention", projecting_attention, 8},
    {TN_CONTRIB_DOMAIN, "QGemm", gemm},
    {TN_CONTRIB_DOMAIN, "QLinearConv", convolution, 3},
};

static const struct rule *rule_for(const tn_node *node) {
  const char *op_type = tn_or_empty(node->op_type);
  for (size_t i = 0; i < TN_COUNT_OF(rules); i++)
    if (*rules[i].op_type == *op_type && !strcmp(rules[i].op_type, op_type) &&
        !strcmp(rules[i].domain, tn_canonical_domain(node->domain)))
      return &rules[i];
  return NULL;
}

bool tn_node_multiply_adds(tn_inference *inference, const tn_node *node, tn_dim *count) {
  *count = 0;
  const struct rule *rule = rule_for(node);
  if (!rule) return true;
  counter c = {inference, node, rule->operand};
  tn_dim found = rule->count(&c);
  tn_status overflow = tn_symbols_take_error(&inference->symbols);
  bool is_known = !c.unknown && !overflow;
  tn_status_free(overflow);
  if (is_known) *count = found;
  return is_known;
}

// Exporters write the largest integer for a Loop that only its condition ends.
static bool find_turns(const tn_inference *inference, const tn_node *node, tn_dim *turns) {
  if (tn_node_is(node, "Loop")) {
    const tn_operand *limit = tn_known_facts(inference, tn_node_input(node, 0));
    if (!limit || limit->type != TN_INT64 || !(limit->data || limit->symbols) ||
        tn_operand_count(limit) != 1)
      return false;
    *turns = limit->data ? tn_dim_of(TN_MAX(*(const int64_t *)limit->data, 0)) : *limit->symbols;
    return *turns < INT32_MAX;
  }
  // Before opset 9 a Scan has a batch axis as well.
  if (!tn_node_is(node, "Scan") || node->opset < 9 || !node->inputs.count) return false;
  const tn_operand *last = tn_known_facts(inference, node->inputs.items[node->inputs.count - 1]);
  const tn_attribute *axes = tn_node_attribute(node, "scan_input_axes");
  int64_t axis = axes && axes->integers.count ? axes->integers.items[axes->integers.count - 1] : 0;
  if (!last || axis < -last->rank || axis >= last->rank) return false;
  *turns = last->dims[tn_axis_of(axis, last->rank)];
  return true;
}

static tn_dim sum_graph(tn_inference *inference, const tn_graph *graph, tn_graph_cost *cost);

static tn_dim sum_subgraphs(tn_inference *inference, const tn_node *node, tn_graph_cost *cost) {
  tn_symbols *symbols = &inference->symbols;
  tn_dim most = 0;
  for (size_t i = 0; i < node->attributes.count; i++) {
    const tn_graph *graph = node->attributes.items[i]->graph;
    tn_dim sum = graph ? sum_graph(inference, graph, cost) : 0;
    if (sum) most = most ? tn_dim_max(symbols, most, sum) : sum;
  }
  if (!most || tn_node_is(node, "If")) return most;
  tn_dim turns;
  if (find_turns(inference, node, &turns)) return tn_dim_mul(symbols, most, turns);
  cost->loops_counted_once++;
  return most;
}

static tn_dim sum_graph(tn_inference *inference, const tn_graph *graph, tn_graph_cost *cost) {
  tn_symbols *symbols = &inference->symbols;
  tn_dim total = 0;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    if (node->removed) continue;
    tn_dim own;
    cost->uninferred_nodes += !tn_known_operation(inference, node);
    cost->uncounted_products += !tn_node_multiply_adds(inference, node, &own);
    tn_dim sum =
        tn_dim_add(symbols, total, tn_dim_add(symbols, own, sum_subgraphs(inference, node, cost)));
    tn_status overflow = tn_symbols_take_error(symbols);
    cost->uncounted_products += overflow != NULL;
    if (!overflow) total = sum;
    tn_status_free(overflow);
  }
  return total;
}

tn_graph_cost tn_graph_multiply_adds(tn_inference *inference, const tn_graph *graph) {
  tn_graph_cost cost = {0};
  cost.multiply_adds = sum_graph(inference, graph, &cost);
  return cost;
}
