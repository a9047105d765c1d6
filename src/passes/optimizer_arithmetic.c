// Element-wise nodes that do nothing, or that two can do as one.
#include <math.h>

#include "passes/optimizer.h"

// Whether every value of `from` is one of `to`. Narrow floats saturate, so they are left out.
static bool holds_exactly(tn_dtype to, tn_dtype from) {
  tn_dtype_class kind = tn_dtype_classify(from);
  int bits = tn_dtype_bits(from);
  bool is_wide_float = to == TN_FLOAT32 || to == TN_FLOAT64;
  if (from == TN_BOOL) return is_wide_float || to == TN_FLOAT16 || to == TN_INT32 || to == TN_INT64;
  if (kind == TN_CLASS_OTHER || bits < 8 || bits >= tn_dtype_bits(to)) return false;
  if (kind == TN_CLASS_FLOAT) return is_wide_float && bits >= 16;
  return is_wide_float || tn_dtype_classify(to) == TN_CLASS_SIGNED || tn_dtype_classify(to) == kind;
}

tn_status tn_simplify_cast(tn_optimizer *o, tn_node *node) {
  tn_dtype type = tn_result_facts(o, node)->type;
  tn_builder b = tn_start_rewrite(node);
  if (tn_node_is(node, "CastLike")) {
    if (!type) return NULL;
    TN_BUILD(&b, "Cast", node->inputs.items[0]);
    for (size_t i = 0; i < node->attributes.count; i++)
      tn_build_attribute(&b, *node->attributes.items[i]);
    tn_build_int(&b, "to", type);
    return tn_finish_rewrite(&b, node);
  }
  const tn_node *source = tn_source(o, node, 0, "Cast");
  if (!source) return NULL;
  tn_dtype first = tn_input_facts(o, source, 0)->type;
  tn_dtype middle = tn_result_facts(o, source)->type;
  if (!first || !middle || !holds_exactly(middle, first)) return NULL;
  if (type == first) return tn_bypass(o, node, source->inputs.items[0]);
  // What does not fit an integer wraps if it comes from one, but not if it comes from a float.
  bool is_alike =
      first == TN_BOOL || tn_dtype_classify(type) == TN_CLASS_FLOAT ||
      (tn_dtype_classify(first) == TN_CLASS_FLOAT) == (tn_dtype_classify(middle) == TN_CLASS_FLOAT);
  if (!is_alike || type == TN_STRING || (tn_dtype_bits(type) < 16 && type != TN_BOOL)) return NULL;
  return tn_reissue_with(o, &b, node, 0, source->inputs.items[0]);
}

// Whether broadcasting with `other` is certain to leave the shape of `x`.
static bool keeps_shape(const tn_operand *x, const tn_operand *other, const tn_operand *result) {
  return other->rank == 0 || tn_same_shape(x, result);
}

tn_status tn_drop_neutral_operand(tn_optimizer *o, tn_node *node) {
  if (!o->may_regroup) return NULL;
  bool adds = tn_node_is(node, "Add") || tn_node_is(node, "Or");
  bool commutes = adds || tn_node_is(node, "Mul") || tn_node_is(node, "And");
  double neutral = adds || tn_node_is(node, "Sub") ? 0 : 1;
  for (size_t kept = 0; kept <= commutes; kept++) {
    if (!keeps_shape(tn_input_facts(o, node, kept), tn_input_facts(o, node, 1 - kept),
                     tn_result_facts(o, node)))
      continue;
    double number;
    bool is_uniform;
    TN_TRY(tn_uniform_value(o, node->inputs.items[1 - kept], &number, &is_uniform));
    if (is_uniform && number == neutral) return tn_bypass(o, node, node->inputs.items[kept]);
  }
  return NULL;
}

tn_status tn_drop_repetition(tn_optimizer *o, tn_node *node) {
  const tn_node *source = tn_source(o, node, 0, node->op_type);
  if (!source) return NULL;
  bool undoes = tn_node_is(node, "Not") || tn_node_is(node, "Neg");
  return tn_bypass(o, node, (undoes ? source : node)->inputs.items[0]);
}

// Whether the node's result keeps its shape with `narrow` in place of the input `index`.
static bool broadcasts_anyway(const tn_optimizer *o, const tn_node *node, size_t index,
                              const tn_operand *narrow) {
  const tn_operand *wide = tn_input_facts(o, node, index);
  if (narrow->rank < 0 || wide->rank < 0) return false;
  for (int back = 1; back <= wide->rank; back++) {
    tn_dim size = wide->dims[wide->rank - back];
    bool is_given = false;
    for (size_t i = 0; i < node->inputs.count; i++) {
      const tn_operand *other = i == index ? narrow : tn_input_facts(o, node, i);
      is_given |= back <= other->rank && (size == 1 || other->dims[other->rank - back] == size);
    }
    if (!is_given) return false;
  }
  return true;
}

tn_status tn_drop_expansion(tn_optimizer *o, tn_node *node) {
  for (size_t i = 0; o->opset >= TN_BROADCASTING_OPSET && i < node->inputs.count; i++) {
    tn_builder b = tn_start_rewrite(node);
    const tn_node *source = tn_source(o, node, i, "Expand");
    if (source && broadcasts_anyway(o, node, i, tn_input_facts(o, source, 0)))
      return tn_reissue_with(o, &b, node, i, source->inputs.items[0]);
    source = tn_source(o, node, i, "ConstantOfShape");
    if (!source || !broadcasts_anyway(o, node, i, &(tn_operand){0})) continue;
    double number;
    bool is_uniform;
    TN_TRY(tn_uniform_value(o, node->inputs.items[i], &number, &is_uniform));
    tn_dtype type = tn_input_facts(o, node, i)->type;
    // A double does not hold every large integer.
    if (is_uniform && (tn_dtype_classify(type) == TN_CLASS_FLOAT || fabs(number) < 0x1p53))
      return tn_reissue_with(o, &b, node, i, tn_build_scalar(&b, type, number));
  }
  return NULL;
}

// x * factor + term, where one of the two is neutral.
typedef struct scalar_step {
  tn_value *x;
  const tn_operand *constant;
  bool adds;
  double number;
} scalar_step;

static bool read_step(const tn_optimizer *o, const tn_node *node, scalar_step *step) {
  bool inverts = tn_node_is(node, "Sub") || tn_node_is(node, "Div");
  step->adds = tn_node_is(node, "Add") || tn_node_is(node, "Sub");
  if (!inverts && !step->adds && !tn_node_is(node, "Mul")) return false;
  size_t place = inverts || !node->inputs.items[0]->weight;
  step->x = node->inputs.items[1 - place];
  const tn_operand *constant = step->constant = tn_input_facts(o, node, place);
  if (!constant->data || tn_operand_count(constant) != 1 ||
      (constant->type != TN_FLOAT32 && constant->type != TN_FLOAT64))
    return false;
  step->number = tn_element_real(constant->type, constant->data, 0);
  if (inverts) step->number = step->adds ? -step->number : 1 / step->number;
  return true;
}

// Factors far from 1 may be there to overflow or to flush small numbers.
static bool is_moderate(double factor) { return fabs(factor) > 1e-9 && fabs(factor) < 1e9; }

tn_status tn_merge_constant_operands(tn_optimizer *o, tn_node *node) {
  scalar_step first;
  scalar_step second;
  if (!o->may_regroup || o->opset < TN_BROADCASTING_OPSET || !read_step(o, node, &second))
    return NULL;
  const tn_node *source = tn_own_source(o, node, second.x != node->inputs.items[0], NULL);
  if (!source || !read_step(o, source, &first) || first.adds != second.adds) return NULL;
  // Adding a large number and taking it away again is a way to round.
  if (!is_moderate(first.number) || !is_moderate(second.number) ||
      (first.adds && first.number * second.number < 0))
    return NULL;
  if (first.adds && (tn_sum_swallows(first.number, second.number) ||
                     tn_sum_swallows(second.number, first.number)))
    return NULL;
  double number = first.adds ? first.number + second.number : first.number * second.number;
  const tn_operand *shape =
      (first.constant->rank > second.constant->rank ? first : second).constant;
  tn_builder b = tn_start_rewrite(node);
  TN_BUILD(&b, first.adds ? "Add" : "Mul", first.x,
           tn_build_constant(&b, shape->type, shape->rank, shape->dims, TN_FLOAT64, &number));
  return tn_finish_rewrite(&b, node);
}

tn_status tn_simplify_where(tn_optimizer *o, tn_node *node) {
  double condition;
  bool is_uniform;
  TN_TRY(tn_uniform_value(o, node->inputs.items[0], &condition, &is_uniform));
  tn_value *const *inputs = node->inputs.items;
  if (is_uniform) {
    tn_value *chosen = inputs[condition != 0 ? 1 : 2];
    if (tn_same_shape(tn_facts(o, chosen), tn_result_facts(o, node)))
      return tn_bypass(o, node, chosen);
  }
  const tn_node *negation = tn_own_source(o, node, 0, "Not");
  if (!negation) return NULL;
  tn_builder b = tn_start_rewrite(node);
  return tn_reissue(&b, node, node,
                    (tn_value *const[]){negation->inputs.items[0], inputs[2], inputs[1]}, 3);
}

// A recurrent layer starts from zeros unless it is told otherwise.
tn_status tn_drop_zero_state(tn_optimizer *o, tn_node *node) {
  enum { FIRST_STATE = 5, LAST_STATE = 6 };
  for (size_t i = FIRST_STATE; i <= LAST_STATE; i++) {
    if (!tn_node_input(node, i)) continue;
    double number;
    bool is_uniform;
    TN_TRY(tn_uniform_value(o, node->inputs.items[i], &number, &is_uniform));
    tn_builder b = tn_start_rewrite(node);
    if (is_uniform && number == 0) return tn_reissue_with(o, &b, node, i, NULL);
  }
  return NULL;
}
