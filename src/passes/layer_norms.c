// Layer normalization as frameworks wrote it before it was an operator.
#include "graph/edit.h"
#include "graph/match.h"
#include "graph/weight.h"
#include "ops/reduce.h"
#include "passes/passes.h"

enum {
  SHIFTED,
  SCALED,
  NORMALIZED,
  DEVIATION,
  PADDED,
  VARIANCE,
  SQUARED,
  CENTERED,
  MEAN,
  X,
  SHIFT,
  SCALE,
  EPSILON,
  EXPONENT,
  ENTRIES
};

#define LAYER_NORM(...)                                                              \
  {                                                                                  \
    [SHIFTED] = {"Add", {SCALED, SHIFT}}, [SCALED] = {"Mul", {NORMALIZED, SCALE}},   \
    [NORMALIZED] = {"Div", {CENTERED, DEVIATION}}, [DEVIATION] = {"Sqrt", {PADDED}}, \
    [PADDED] = {"Add", {VARIANCE, EPSILON}}, [VARIANCE] = {"ReduceMean", {SQUARED}}, \
    [SQUARED] = {__VA_ARGS__}, [CENTERED] = {"Sub", {X, MEAN}}, [MEAN] = {           \
      "ReduceMean",                                                                  \
      {X}                                                                            \
    }                                                                                \
  }

static const tn_pattern patterns[][ENTRIES] = {
    LAYER_NORM("Pow", {CENTERED, EXPONENT}),
    LAYER_NORM("Mul", {CENTERED, CENTERED}),
};

// The first of the trailing axes that a mean runs over, keeping their places; otherwise -1.
static tn_status first_reduced_axis(tn_inference *inference, const tn_node *mean, int *axis) {
  *axis = -1;
  const tn_value *axes = tn_node_input(mean, 1);
  tn_call call;
  TN_TRY(tn_inference_call(inference, mean, false, &call));
  int rank = call.inputs[0]->rank;
  if (rank < 1 || call.outputs[0]->rank != rank || (axes && !tn_value_is_constant(axes)))
    return NULL;
  uint32_t mask;
  TN_TRY(tn_reduced_axes(&call, &mask));
  if (mask && mask + (mask & -mask) == 1U << rank) *axis = __builtin_ctz(mask);
  return NULL;
}

// Whether the value is certain not to enlarge x when they broadcast.
static bool fits_inside(const tn_inference *inference, const tn_value *value, const tn_operand *x) {
  const tn_operand *own = tn_known_facts(inference, value);
  if (own->rank < 0 || own->rank > x->rank) return false;
  for (int back = 1; back <= own->rank; back++) {
    tn_dim size = own->dims[own->rank - back];
    if (size != 1 && size != x->dims[x->rank - back]) return false;
  }
  return true;
}

static tn_status replace(tn_inference *inference, const tn_match *match, int axis, float epsilon) {
  tn_node *replaced[X];
  for (int i = 0; i < X; i++) replaced[i] = match->values[i]->producer;
  tn_value *inputs[] = {match->values[X], match->values[SCALE], match->values[SHIFT]};
  tn_value *result = match->values[SHIFTED];
  tn_node *fused;
  TN_TRY(tn_graph_add_node(result->graph,
                           &(tn_node_spec){"LayerNormalization", 17, inputs, 3, result}, &fused));
  TN_TRY(tn_node_add_attribute(
      fused, &(tn_attribute){.name = "axis", .kind = TN_ATTRIBUTE_INT, .integer = axis}));
  TN_TRY(tn_node_add_attribute(
      fused, &(tn_attribute){.name = "epsilon", .kind = TN_ATTRIBUTE_FLOAT, .real = epsilon}));
  TN_TRY(tn_node_take_place_of(fused, replaced, X));
  return tn_infer_node(inference, fused);
}

static tn_status try_match(tn_inference *inference, const tn_match *match) {
  const tn_operand *x = tn_known_facts(inference, match->values[X]);
  int axis;
  int variance_axis;
  TN_TRY(first_reduced_axis(inference, match->values[MEAN]->producer, &axis));
  TN_TRY(first_reduced_axis(inference, match->values[VARIANCE]->producer, &variance_axis));
  float epsilon;
  float exponent = 2;
  if (axis < 0 || axis != variance_axis ||
      !tn_value_scalar(match->values[EPSILON], (size_t)x->rank, &epsilon) ||
      (match->values[EXPONENT] &&
       !tn_value_scalar(match->values[EXPONENT], (size_t)x->rank, &exponent)) ||
      exponent != 2 || !fits_inside(inference, match->values[SCALE], x) ||
      !fits_inside(inference, match->values[SHIFT], x))
    return NULL;
  return replace(inference, match, axis, epsilon);
}

tn_status tn_recognize_layer_norms(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_match match;
    for (size_t j = 0; !node->removed && j < TN_COUNT_OF(patterns); j++)
      if (tn_match_pattern(patterns[j], tn_node_output(node, 0), &match))
        TN_TRY(try_match(inference, &match));
  }
  return tn_graph_tidy(graph);
}
