#include "measure/required_sizes.h"

#include "graph/constant.h"

// This also bounds the depth of the recursion.
enum { MAX_READERS = 32 };

// Input 0 of the operator has, at `axis`, the size of its input 1 at `weight_axis`. Negative axes
// count from the end.
static const struct {
  const char *op_type;
  int axis, weight_axis;
} rules[] = {
    {"BatchNormalization", 1, 0},
    {"Conv", 1, 1},
    {"ConvTranspose", 1, 0},
    {"GRU", -1, -1},
    {"Gemm", 1, 0},
    {"InstanceNormalization", 1, 0},
    {"LSTM", -1, -1},
    {"LayerNormalization", -1, -1},
    {"MatMul", -1, -2},
    {"RNN", -1, -1},
};

static const char *const keeping_shape[] = {
    "Abs",       "Cast", "Clip", "DequantizeLinear", "Dropout", "Exp",     "Identity",
    "LeakyRelu", "Log",  "Neg",  "QuantizeLinear",   "Relu",    "Sigmoid", "Softmax",
    "Sqrt",      "Tanh"};
static const char *const broadcasting[] = {"Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub"};

typedef struct walk {
  int rank;
  int64_t *sizes;
  int readers_left;
} walk;

static void require(walk *w, int axis, const tn_constant *weight, int weight_axis, int64_t factor) {
  if (axis < 0) axis += w->rank;
  if (weight_axis < 0) weight_axis += (int)weight->rank;
  if (axis < 0 || axis >= w->rank || weight_axis < 0 || weight_axis >= (int)weight->rank) return;
  int64_t size;
  if (!__builtin_mul_overflow(tn_constant_dims(weight)[weight_axis], factor, &size) && size > 0)
    w->sizes[axis] = size;
}

static void apply_rules(walk *w, const tn_node *node, const tn_constant *weight) {
  for (size_t i = 0; i < TN_COUNT_OF(rules); i++) {
    if (!tn_node_is(node, rules[i].op_type)) continue;
    require(w, rules[i].axis - (tn_int_attribute(node, "transA", 0) != 0), weight,
            rules[i].weight_axis + (tn_int_attribute(node, "transB", 0) != 0),
            tn_node_is(node, "Conv") ? tn_int_attribute(node, "group", 1) : 1);
  }
}

static void visit_readers(walk *w, const tn_value *value) {
  for (const tn_use *use = value ? value->uses : NULL; use && w->readers_left > 0;
       use = use->next) {
    const tn_node *node = use->node;
    w->readers_left--;
    if (!node) continue;
    bool is_first = tn_node_input(node, 0) == value;
    tn_constant weight;
    bool has_weight =
        tn_constant_of_value(tn_node_input(node, is_first), &weight) && weight.rank <= TN_MAX_RANK;
    if (is_first && has_weight) apply_rules(w, node, &weight);
    // An old operator's attribute `axis` aligns the two in another way.
    bool broadcasts = has_weight && (int)weight.rank <= w->rank &&
                      !tn_node_attribute(node, "axis") &&
                      tn_node_is_among(node, broadcasting, TN_COUNT_OF(broadcasting));
    for (int i = -1; broadcasts && i >= -(int)weight.rank; i--)
      if (tn_constant_dims(&weight)[(int)weight.rank + i] > 1) require(w, i, &weight, i, 1);
    if (broadcasts ||
        (is_first && tn_node_is_among(node, keeping_shape, TN_COUNT_OF(keeping_shape))))
      visit_readers(w, tn_node_output(node, 0));
  }
}

void tn_find_required_sizes(const tn_value *input, int rank, int64_t *sizes) {
  visit_readers(&(walk){rank, sizes, MAX_READERS}, input);
}
