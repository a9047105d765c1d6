// Taking Reshapes and Transposes from between a product and the arithmetic after it, which can then
// join the product's step; and from around a norm.
#include "engine/draft.h"
#include "engine/permutation.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "passes/passes.h"

enum { MAX_CHAIN = 8 };

// The node of `graph` that makes the value for one use alone.
static tn_node *private_producer(const tn_graph *graph, const tn_value *value) {
  return value && value->graph == graph && value->uses && !value->uses->next ? value->producer
                                                                             : NULL;
}

static const tn_operand *facts_of(const tn_draft *d, const tn_value *value) {
  return tn_known_facts(d->inference, value);
}

// Reshape(Gemm(Reshape(x), weights, bias)), where the second Reshape asks for x's leading axes.
static void draft_linear(tn_draft *d) {
  const tn_node *gemm = d->node->inputs.items[0]->producer;
  const tn_matmul_params *params = tn_known_operation(d->inference, gemm)->params;
  tn_value *x = gemm->inputs.items[0]->producer->inputs.items[0];
  const tn_operand *rows = facts_of(d, x);
  const tn_operand *weights = facts_of(d, gemm->inputs.items[1]);
  const tn_operand *bias = facts_of(d, tn_node_input(gemm, 2));
  const tn_operand *shape = tn_input(d->call, 1);
  if (params->transpose_a || params->transpose_b || params->alpha != 1 || params->beta != 1 ||
      weights->rank != 2 || (bias && bias->rank != 1) || !shape || rows->rank < 2 ||
      rows->rank != d->call->outputs[0]->rank)
    return;
  const tn_dim *sizes = shape->data ? shape->data : shape->symbols;
  int last = rows->rank - 1;
  // A constant 0 asks for one of the product's own sizes.
  for (int i = 0; i <= last; i++)
    if (!sizes || !sizes[i] || sizes[i] != (i < last ? rows->dims[i] : weights->dims[1])) return;
  if (tn_dims_differ(rows->dims[last], weights->dims[0])) return;
  d->stands_for = gemm;
  tn_draft_add_optional(d, TN_STEP(d, "MatMul", x, gemm->inputs.items[1]), tn_node_input(gemm, 2));
}

static bool ends_reshaped(const tn_node *node, const char *op_type) {
  if (!tn_node_is(node, "Reshape")) return false;
  const tn_node *inner = private_producer(node->graph, node->inputs.items[0]);
  return tn_node_is(inner, op_type) &&
         tn_node_is(private_producer(node->graph, inner->inputs.items[0]), "Reshape");
}

// PyTorch writes group norm as Reshape(InstanceNormalization(Reshape(x))), with the groups as
// channels. A channels-last x would be copied for each Reshape.
static void draft_group_norm(tn_draft *d) {
  const tn_node *norm = d->node->inputs.items[0]->producer;
  tn_value *x = norm->inputs.items[0]->producer->inputs.items[0];
  const tn_operand *image = facts_of(d, x);
  const tn_operand *groups = facts_of(d, norm->inputs.items[0]);
  const tn_operand *shape = tn_input(d->call, 1);
  if (!shape || groups->rank < 3 || image->rank < 3 || image->rank != d->call->outputs[0]->rank ||
      groups->dims[0] != image->dims[0] || !tn_dim_is_constant(image->dims[1]) ||
      !tn_dim_is_constant(groups->dims[1]) || !groups->dims[1] || image->dims[1] % groups->dims[1])
    return;
  const tn_dim *sizes = shape->data ? shape->data : shape->symbols;
  for (int i = 0; i < image->rank; i++)
    if (!sizes || !sizes[i] || sizes[i] != image->dims[i]) return;
  const tn_normalization_params *params = tn_known_operation(d->inference, norm)->params;
  d->stands_for = norm;
  TN_STEP(d, "GroupNormalization", x, norm->inputs.items[1], norm->inputs.items[2]);
  tn_draft_int(d, "num_groups", groups->dims[1]);
  tn_draft_float(d, "epsilon", params->epsilon);
}

static bool is_arithmetic(const tn_node *node) {
  return tn_node_is(node, "Add") || tn_node_is(node, "Sub") || tn_node_is(node, "Mul") ||
         tn_node_is(node, "Div");
}

// Only products with weights count: attention chooses its layout by the Transpose after it.
static bool may_end_product_step(const tn_graph *graph, const tn_value *value, int depth) {
  const tn_node *node = private_producer(graph, value);
  if (tn_node_is(node, "MatMul") || tn_node_is(node, "Gemm") || tn_node_is(node, "Conv"))
    return tn_value_is_constant(node->inputs.items[1]);
  if (depth == MAX_CHAIN) return false;
  if (tn_node_is(node, "Relu") || tn_node_is(node, "Gelu") || tn_node_is(node, "Swish"))
    return may_end_product_step(graph, node->inputs.items[0], depth + 1);
  return is_arithmetic(node) && (may_end_product_step(graph, node->inputs.items[0], depth + 1) ||
                                 may_end_product_step(graph, node->inputs.items[1], depth + 1));
}

// A Transpose of a product that the arithmetic node alone reads, or NULL.
static tn_node *transposed_product(const tn_node *node) {
  for (size_t i = 0; is_arithmetic(node) && i < 2; i++) {
    tn_node *transpose = private_producer(node->graph, node->inputs.items[i]);
    if (tn_node_is(transpose, "Transpose") &&
        may_end_product_step(node->graph, transpose->inputs.items[0], 0))
      return transpose;
  }
  return NULL;
}

// Transpose(a) + b is Transpose(a + b transposed the other way), and Transposes cost nothing.
static void draft_transposed_arithmetic(tn_draft *d) {
  const tn_node *transpose = transposed_product(d->node);
  const tn_formula_params *params = d->call->params;
  size_t side = tn_draft_input(d, 0)->producer != transpose;
  int rank = d->call->outputs[0]->rank;
  int missing = rank - d->call->inputs[!side]->rank;
  if ((params && params->has_axis) || d->call->inputs[side]->rank != rank) return;
  const tn_operand *source = d->call->inputs[side];
  tn_call transposing =
      tn_operation_call(tn_known_operation(d->inference, transpose), &source, NULL);
  tn_axis_order order = tn_permutation_of(&transposing);
  int64_t forward[TN_MAX_RANK];
  int64_t back[TN_MAX_RANK];
  int64_t leading[TN_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    forward[i] = order.axes[i];
    back[order.axes[i]] = leading[i] = i;
  }
  tn_value *other = tn_draft_input(d, !side);
  if (missing)
    other = TN_STEP(d, "Unsqueeze", other, tn_draft_constant(d, TN_INT64, 1, missing, leading));
  tn_value *inputs[2];
  inputs[side] = transpose->inputs.items[0];
  inputs[!side] = tn_draft_transpose(d, other, rank, back);
  tn_draft_transpose(d, TN_STEP(d, d->node->op_type, inputs[0], inputs[1]), rank, forward);
}

tn_status tn_lower_views(tn_graph *graph, tn_inference *inference) {
  bool changed = false;
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    if (node->removed) continue;
    tn_node *transpose = transposed_product(node);
    if (transpose)
      TN_TRY(tn_lower_by_draft(inference, node, draft_transposed_arithmetic));
    else if (ends_reshaped(node, "Gemm"))
      TN_TRY(tn_lower_by_draft(inference, node, draft_linear));
    else if (ends_reshaped(node, "InstanceNormalization"))
      TN_TRY(tn_lower_by_draft(inference, node, draft_group_norm));
    if (transpose && node->removed) tn_node_remove(transpose);
    changed |= node->removed;
  }
  if (!changed) return NULL;
  TN_TRY(tn_graph_tidy(graph));
  return tn_remove_dead_nodes(graph);
}
