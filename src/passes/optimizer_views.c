// Nodes that change only a shape or the order of axes.
#include "passes/optimizer.h"

enum { RESHAPE_INPUT_OPSET = 5 };

tn_status tn_drop_if_same_shape(tn_optimizer *o, tn_node *node) {
  if (!tn_same_shape(tn_input_facts(o, node, 0), tn_result_facts(o, node))) return NULL;
  return tn_bypass(o, node, node->inputs.items[0]);
}

static bool read_permutation(const tn_optimizer *o, const tn_node *node, tn_short_list *order) {
  if (!tn_read_list(o, node, "perm", 1, order)) return false;
  int rank = tn_input_facts(o, node, 0)->rank;
  if (!order->count) {
    for (int axis = rank; axis-- > 0;) order->items[order->count++] = axis;
    return rank >= 0;
  }
  // Inference has not looked at the list if the input's rank is unknown.
  for (size_t i = 0; i < order->count; i++)
    if (order->items[i] < 0 || order->items[i] >= (int64_t)order->count) return false;
  return true;
}

// Whether the result has the input's elements in the same order.
static bool only_reshapes(const tn_optimizer *o, const tn_node *node) {
  if (!tn_node_is(node, "Transpose"))
    return tn_node_is(node, "Reshape") || tn_node_is(node, "Squeeze") ||
           tn_node_is(node, "Unsqueeze") || tn_node_is(node, "Flatten");
  const tn_operand *input = tn_input_facts(o, node, 0);
  tn_short_list order;
  if (input->rank < 0 || !read_permutation(o, node, &order)) return false;
  int64_t last = -1;
  for (size_t i = 0; i < order.count; i++) {
    if (input->dims[order.items[i]] == 1) continue;
    if (order.items[i] < last) return false;
    last = order.items[i];
  }
  return true;
}

// Whether `longer` is `shorter` with axes of size 1 put in, and which.
static bool adds_unit_axes(const tn_operand *shorter, const tn_operand *longer,
                           tn_short_list *axes) {
  axes->count = 0;
  int matched = 0;
  for (int i = 0; i < longer->rank; i++) {
    if (matched < shorter->rank && shorter->dims[matched] == longer->dims[i])
      matched++;
    else if (longer->dims[i] == 1)
      axes->items[axes->count++] = i;
    else
      return false;
  }
  return matched == shorter->rank && axes->count;
}

// Whether a Reshape's target means the same for any input of as many elements.
static bool ignores_input_shape(const tn_optimizer *o, const tn_node *node) {
  tn_short_list target;
  if (!tn_node_is(node, "Reshape")) return false;
  if (tn_int_attribute(node, "allowzero", 0)) return true;
  if (!tn_read_list(o, node, "shape", 1, &target)) return false;
  for (size_t i = 0; i < target.count; i++)
    if (!target.items[i]) return false;
  return true;
}

// Two Unsqueezes need no shapes to become one.
static bool merge_unit_axes(const tn_optimizer *o, const tn_node *first, const tn_node *second,
                            tn_short_list *axes) {
  tn_short_list lists[2];
  if (!tn_node_is(first, "Unsqueeze") || !tn_node_is(second, "Unsqueeze") ||
      !tn_read_list(o, first, "axes", 1, &lists[0]) ||
      !tn_read_list(o, second, "axes", 1, &lists[1]))
    return false;
  uint32_t masks[2] = {0};
  for (int i = 0; i < 2; i++) {
    for (size_t j = 0; j < lists[i].count; j++) {
      if (lists[i].items[j] < 0 || lists[i].items[j] >= TN_MAX_RANK) return false;
      masks[i] |= 1U << lists[i].items[j];
    }
  }
  axes->count = 0;
  for (int axis = 0, inner = 0; axis < 2 * TN_MAX_RANK; axis++)
    if (masks[1] >> axis & 1 || masks[0] >> inner++ & 1) axes->items[axes->count++] = axis;
  return axes->count;
}

// Whether it treats every element of input 0 alike, wherever that lies, and keeps the shape.
static bool ignores_positions(const tn_optimizer *o, const tn_node *node) {
  static const char *const op_types[] = {
      "Abs",  "Add",         "Cast",      "Clip",      "Div",      "Elu",  "Erf", "Exp",
      "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Log",      "Mul",  "Neg", "Not",
      "Pow",  "Relu",        "Sigmoid",   "Sqrt",      "Softplus", "Tanh", "Sub"};
  for (size_t i = 1; node && i < node->inputs.count; i++) {
    const tn_operand *other = tn_input_facts(o, node, i);
    if (node->inputs.items[i] &&
        (other->rank < 0 || other->rank > 1 || (other->rank == 1 && other->dims[0] != 1)))
      return false;
  }
  for (size_t i = 0; i < TN_COUNT_OF(op_types); i++)
    if (tn_node_is(node, op_types[i])) return true;
  return false;
}

// Builds one node that gives `x` the shape of the node's result, if there is such a node. `source`
// is the one that reads `x` now.
static bool build_direct_reshape(tn_optimizer *o, tn_builder *b, const tn_node *node,
                                 const tn_node *source, tn_value *x) {
  const tn_operand *from = tn_facts(o, x);
  const tn_operand *to = tn_result_facts(o, node);
  tn_short_list list;
  if (ignores_input_shape(o, node)) {
    TN_BUILD(b, "Reshape", x, tn_node_input(node, 1));
    for (size_t i = 0; i < node->attributes.count; i++)
      tn_build_attribute(b, *node->attributes.items[i]);
  } else if (adds_unit_axes(from, to, &list) || merge_unit_axes(o, source, node, &list)) {
    tn_build_reshaping(b, "Unsqueeze", x, &list);
  } else if (adds_unit_axes(to, from, &list)) {
    tn_build_reshaping(b, "Squeeze", x, &list);
  } else if (o->opset >= RESHAPE_INPUT_OPSET && tn_constant_target(o, from, to, -1, &list)) {
    tn_build_reshaping(b, "Reshape", x, &list);
  } else {
    return false;
  }
  return true;
}

// Puts `between`, on `x`, in the node's place.
static tn_status move_past(tn_builder *b, tn_node *node, tn_node *between, tn_value *x) {
  tn_value *inputs[] = {x, tn_node_input(between, 1), tn_node_input(between, 2)};
  return tn_reissue(b, node, between, inputs, TN_COUNT_OF(inputs));
}

tn_status tn_merge_reshapes(tn_optimizer *o, tn_node *node) {
  if (!only_reshapes(o, node)) return NULL;
  TN_TRY(tn_drop_if_same_shape(o, node));
  if (node->removed) return NULL;
  const tn_operand *result = tn_result_facts(o, node);
  tn_node *between = tn_own_source(o, node, 0, NULL);
  // An operand with one axis would give that to a scalar.
  if (!ignores_positions(o, between) || result->rank < 1) between = NULL;
  const tn_node *reader = between ? between : node;
  const tn_node *source = tn_source(o, reader, 0, NULL);
  if (!source || !only_reshapes(o, source)) return NULL;
  tn_value *x = source->inputs.items[0];
  tn_builder b = tn_start_rewrite(node);
  if (tn_same_shape(tn_facts(o, x), result))
    return between ? move_past(&b, node, between, x) : tn_bypass(o, node, x);
  // Runtimes have few ways to reshape float8 and the types after it.
  if (tn_facts(o, x)->type >= TN_FLOAT8_E4M3FN) return NULL;
  if (!tn_own_source(o, reader, 0, NULL) || (between && tn_result_facts(o, source)->rank < 1) ||
      !build_direct_reshape(o, &b, node, source, x))
    return NULL;
  TN_TRY(b.error);
  return between ? move_past(&b, node, between, b.last->outputs.items[0])
                 : tn_finish_rewrite(&b, node);
}

// Between two changes of shape, a dense layer on many axes can be a Gemm at no cost.
tn_status tn_flatten_dense_layer(tn_optimizer *o, tn_node *node) {
  const tn_node *sum =
      o->may_regroup && only_reshapes(o, node) ? tn_own_source(o, node, 0, "Add") : NULL;
  if (!sum) return NULL;
  size_t place = sum->inputs.items[0]->weight != NULL;
  const tn_node *product = tn_own_source(o, sum, place, "MatMul");
  const tn_node *source = product ? tn_own_source(o, product, 0, NULL) : NULL;
  if (!source || !only_reshapes(o, source) || !tn_suits_gemm(o, product)) return NULL;
  const tn_operand *rows = tn_result_facts(o, source);
  const tn_operand *weights = tn_input_facts(o, product, 1);
  const tn_operand *bias = tn_input_facts(o, sum, 1 - place);
  tn_short_list target;
  if (rows->rank < 3 || weights->rank != 2 || !tn_operand_is_concrete(weights) ||
      !tn_operand_count(weights) || bias->rank != 1 || bias->dims[0] != weights->dims[1] ||
      !tn_constant_target(o, &(tn_operand){0}, tn_result_facts(o, node), -1, &target))
    return NULL;
  tn_builder b = tn_start_rewrite(node);
  tn_value *flat =
      TN_BUILD(&b, "Reshape", source->inputs.items[0], TN_BUILD_LIST(&b, -1, weights->dims[0]));
  flat = TN_BUILD(&b, "Gemm", flat, product->inputs.items[1], sum->inputs.items[1 - place]);
  tn_build_reshaping(&b, "Reshape", flat, &target);
  return tn_finish_rewrite(&b, node);
}

static bool is_in_order(const tn_short_list *order) {
  for (size_t i = 0; i < order->count; i++)
    if (order->items[i] != (int64_t)i) return false;
  return true;
}

tn_status tn_merge_transposes(tn_optimizer *o, tn_node *node) {
  tn_short_list order;
  if (!read_permutation(o, node, &order)) return NULL;
  if (is_in_order(&order)) return tn_bypass(o, node, node->inputs.items[0]);
  tn_node *between = tn_own_source(o, node, 0, NULL);
  if (!ignores_positions(o, between)) between = NULL;
  const tn_node *source = tn_source(o, between ? between : node, 0, "Transpose");
  tn_short_list first;
  if (!source || !read_permutation(o, source, &first) || first.count != order.count) return NULL;
  for (size_t i = 0; i < order.count; i++) order.items[i] = first.items[order.items[i]];
  tn_value *x = source->inputs.items[0];
  tn_builder b = tn_start_rewrite(node);
  if (!is_in_order(&order)) {
    if (!tn_own_source(o, between ? between : node, 0, NULL)) return NULL;
    x = TN_BUILD(&b, "Transpose", x);
    tn_build_ints(&b, "perm", order.items, order.count);
    if (!between) return tn_finish_rewrite(&b, node);
  }
  return between ? move_past(&b, node, between, x) : tn_bypass(o, node, x);
}
