// In a model made for one sample, a node may work across the first axis without meaning to. With
// more samples it would run, and give each the wrong result.
#include "passes/size_trace.h"

// Operators that combine the elements along an axis, or pick among them.
typedef struct axis_rule {
  const char *op_type;
  int axis;            // Unless the attribute "axis" says otherwise.
  bool and_following;  // So do all later axes.
} axis_rule;

static const axis_rule axis_rules[] = {
    {"Softmax", -1},
    {"LogSoftmax", -1},
    {"Hardmax", -1},
    {"LpNormalization", -1},
    {"TopK", -1},
    {"Split", 0},
    {"Gather", 0},
    {"GatherElements", 0},
    {"ScatterElements", 0},
    {"Scatter", 0},
    {"LayerNormalization", -1, true},
    {"RMSNormalization", -1, true},
    {"Conv", 1, true},
    {"ConvTranspose", 1, true},
    {"GroupNormalization", 1, true},
    {"LRN", 1},
    {"InstanceNormalization", 2, true},
    {"MaxPool", 2, true},
    {"AveragePool", 2, true},
    {"LpPool", 2, true},
    {"Trilu", -2, true},
};

uint32_t tn_batch_axes(const tn_size_trace *trace, const tn_value *value) {
  uint32_t axes = 0;
  for (int axis = 0; axis < TN_MAX_RANK; axis++)
    axes |= (uint32_t)tn_layout_has_batch(tn_traced(trace, value)->axes[axis]) << axis;
  return axes;
}

static uint32_t axis_bit(int64_t axis, int rank) {
  return axis >= -rank && axis < rank ? 1U << tn_axis_of(axis, rank) : 0;
}

static uint32_t axes_by_rule(const tn_node *node, int rank) {
  enum { SINGLE_AXIS_SOFTMAX_OPSET = 13 };
  for (const axis_rule *next = axis_rules; next < axis_rules + TN_COUNT_OF(axis_rules); next++) {
    if (!tn_node_is(node, next->op_type)) continue;
    axis_rule rule = *next;
    if (strstr(rule.op_type, "max") && node->opset < SINGLE_AXIS_SOFTMAX_OPSET)
      rule = (axis_rule){rule.op_type, 1, true};
    uint32_t bit = axis_bit(tn_int_attribute(node, "axis", rule.axis), rank);
    return rule.and_following ? ~(bit - 1) : bit;
  }
  return 0;
}

// The axes of input 0 along which one element's result depends on others.
static uint32_t mixed_axes(tn_size_trace *trace, const tn_node *node) {
  const tn_traced_value *input = tn_traced(trace, tn_node_input(node, 0));
  const tn_operand *facts = tn_new_facts(trace, tn_node_input(node, 0));
  const tn_operand *second = tn_new_facts(trace, tn_node_input(node, 1));
  const tn_traced_node *traced = &trace->nodes[node->id];
  // The batch then passes on an axis that the node does not know of.
  if (traced->edits.count && traced->edits.items[traced->edits.count - 1].kind == TN_EDIT_FROM_BACK)
    return 0;
  if (tn_node_is(node, "CumSum"))
    return second->data ? axis_bit(tn_element_integer(second->type, second->data, 0), facts->rank)
                        : 0;
  if (tn_node_is(node, "MeanVarianceNormalization")) {
    const tn_attribute *axes = tn_node_attribute(node, "axes");
    uint32_t mask = axes ? 0 : 1;
    for (size_t i = 0; axes && i < axes->integers.count; i++)
      mask |= axis_bit(axes->integers.items[i], facts->rank);
    return mask;
  }
  if (tn_node_is(node, "EyeLike")) return UINT32_MAX;
  if (tn_node_is(node, "MatMul")) return axis_bit(-1, facts->rank);
  if (tn_node_is_recurrent(node)) {
    // An input's own first axis may well be the time.
    int time = tn_int_attribute(node, "layout", 0) != 0;
    return input->axes[time] && input->axes[time]->was_reshaped ? 1U << time : 0;
  }
  // Indices that do not grow with the batch reach only its first sample.
  bool has_fixed_indices = !tn_traced(trace, tn_node_input(node, 1))->follows;
  if (tn_node_is(node, "ScatterND") || tn_node_is(node, "GatherND")) {
    tn_dim depth = second->rank > 0 ? second->dims[second->rank - 1] : 0;
    if (tn_int_attribute(node, "batch_dims", 0) || depth <= 0 || depth > TN_MAX_RANK) return 0;
    // Computed indices address the batch rightly only if they count along it.
    return has_fixed_indices || !tn_batch_axes(trace, tn_node_input(node, 1)) ? (1U << depth) - 1
                                                                              : 0;
  }
  if (has_fixed_indices && (tn_node_is(node, "ScatterElements") || tn_node_is(node, "Scatter")))
    return ~0U;
  uint32_t resized = 0;
  const tn_operand *result = tn_new_facts(trace, tn_node_output(node, 0));
  bool resizes = tn_node_is(node, "Pad") || tn_node_is(node, "Resize");
  for (int axis = 0; resizes && axis < TN_MIN(facts->rank, result->rank); axis++) {
    tn_dim growth = tn_dim_sub(trace->symbols, result->dims[axis], facts->dims[axis]);
    resized |= (uint32_t)(growth && tn_dim_is_constant(growth)) << axis;
  }
  return resized | axes_by_rule(node, facts->rank);
}

// The product of the sizes that lie outside the batch on its axis, or 0 if it is not there.
static tn_dim outside_batch(tn_size_trace *trace, const tn_axis_layout *layout) {
  tn_dim size = 1;
  for (size_t i = 0; layout && i < layout->factors.count; i++) {
    if (layout->factors.items[i].is_batch) return size;
    size = tn_dim_mul(trace->symbols, size, layout->factors.items[i].now);
  }
  return 0;
}

// Operands that meet along an axis must have the samples in one order there, and parts that are
// joined along it must be alike.
static bool orders_agree(tn_size_trace *trace, const tn_node *node) {
  bool joins = tn_node_is(node, "Concat");
  int rank = tn_new_facts(trace, tn_node_output(node, 0))->rank;
  if (!joins && !tn_node_broadcasts(node) && !tn_node_is(node, "MatMul")) return true;
  int joined = joins ? rank - tn_axis_of(tn_int_attribute(node, "axis", 1), rank) : 0;
  for (int back = tn_node_is(node, "MatMul") ? 3 : 1; back <= rank; back++) {
    tn_dim order = 0;
    tn_dim size = 0;
    bool are_alike = true;
    for (size_t i = 0; i < node->inputs.count; i++) {
      const tn_operand *facts = tn_new_facts(trace, node->inputs.items[i]);
      if (facts->rank < back) continue;
      int axis = facts->rank - back;
      tn_dim own = outside_batch(trace, tn_traced(trace, node->inputs.items[i])->axes[axis]);
      if (own && order && own != order) return false;
      are_alike &= !size || facts->dims[axis] == size;
      if (own) order = own;
      size = facts->dims[axis];
    }
    if (order && back == joined && !are_alike) return false;
  }
  return true;
}

tn_status tn_check_samples_stay_apart(tn_size_trace *trace, const tn_node *node) {
  const tn_operator *op = tn_node_operator(node);
  bool reads_shape = op->flags & TN_OPERATOR_READS_SHAPE_ONLY && !tn_node_is(node, "EyeLike");
  if (!trace->batches.count || reads_shape) return NULL;
  uint32_t mixed = tn_batch_axes(trace, tn_node_input(node, 0));
  if (mixed) mixed &= mixed_axes(trace, node);
  if (mixed)
    return tn_cannot_follow(node, "it works across axis %d, and would mix the samples of a batch",
                            __builtin_ctz(mixed));
  if (!orders_agree(trace, node))
    return tn_cannot_follow(node, "the samples of a batch do not line up among its operands");
  int most_in = 0;
  for (size_t i = 0; i < node->inputs.count; i++)
    most_in = TN_MAX(most_in, __builtin_popcount(tn_batch_axes(trace, node->inputs.items[i])));
  if (!most_in || op->flags & TN_OPERATOR_DYNAMIC) return NULL;
  int most_out = 0;
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    const tn_operand *facts = tn_new_facts(trace, output);
    if (output && (facts->rank < 0 || facts->rank != tn_old_facts(trace, output)->rank ||
                   tn_dtype_is_container(facts->type)))
      return NULL;
    most_out = TN_MAX(most_out, __builtin_popcount(tn_batch_axes(trace, output)));
  }
  if (most_out == most_in) return NULL;
  return tn_cannot_follow(node, "it would %s the samples of a batch",
                          most_out > most_in ? "pair up" : "drop or combine");
}
