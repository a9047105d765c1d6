// Nodes that change only a shape or the order of axes.
#include "passes/optimizer.h"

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

static tn_status reshape_directly(tn_optimizer *o, tn_node *node, const tn_node *source) {
  tn_value *x = source->inputs.items[0];
  const tn_operand *from = tn_facts(o, x);
  const tn_operand *to = tn_result_facts(o, node);
  tn_builder b = tn_start_rewrite(node);
  if (ignores_input_shape(o, node)) return tn_reissue_with(o, &b, node, 0, x);
  tn_short_list list;
  if (adds_unit_axes(from, to, &list) || merge_unit_axes(o, source, node, &list))
    tn_build_reshaping(&b, "Unsqueeze", x, &list);
  else if (adds_unit_axes(to, from, &list))
    tn_build_reshaping(&b, "Squeeze", x, &list);
  else if (o->opset >= 5 && tn_constant_target(o, from, to, -1, &list))
    tn_build_reshaping(&b, "Reshape", x, &list);
  else
    return NULL;
  return tn_finish_rewrite(&b, node);
}

tn_status tn_merge_reshapes(tn_optimizer *o, tn_node *node) {
  if (!only_reshapes(o, node)) return NULL;
  TN_TRY(tn_drop_if_same_shape(o, node));
  const tn_node *source = node->removed ? NULL : tn_source(o, node, 0, NULL);
  if (!source || !only_reshapes(o, source)) return NULL;
  if (tn_same_shape(tn_input_facts(o, source, 0), tn_result_facts(o, node)))
    return tn_bypass(o, node, source->inputs.items[0]);
  return tn_own_source(o, node, 0, NULL) ? reshape_directly(o, node, source) : NULL;
}

static bool is_in_order(const tn_short_list *order) {
  for (size_t i = 0; i < order->count; i++)
    if (order->items[i] != (int64_t)i) return false;
  return true;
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
  if (!between) return tn_bypass(o, node, x);
  tn_value *inputs[] = {x, tn_node_input(between, 1), tn_node_input(between, 2)};
  return tn_reissue(&b, node, between, inputs, TN_COUNT_OF(inputs));
}
