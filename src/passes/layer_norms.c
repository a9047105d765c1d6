// Layer and RMS normalization as frameworks wrote them before they were operators.
#include "graph/edit.h"
#include "graph/match.h"
#include "graph/weight.h"
#include "ops/reduce.h"
#include "passes/passes.h"

enum { LAYER_NORM_OPSET = 17, RMS_NORM_OPSET = 23 };

// The entries before X are nodes.
enum {
  RESULT,
  SCALED,
  NORMALIZED,
  INVERSE,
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
  ONE,
  ENTRIES
};

// How much the norm does. The longest is tried first, since the others are parts of it.
typedef enum extent { CENTERS_AND_SHIFTS, CENTERS, ONLY_SCALES, EXTENTS } extent;
typedef enum division { DIVIDES, TIMES_RECIPROCAL, TIMES_ONE_OVER, DIVISIONS } division;

static void write_pattern(extent reach, division divides, bool has_power, tn_pattern *pattern) {
  int centered = reach == ONLY_SCALES ? X : CENTERED;
  pattern[SCALED] = (tn_pattern){"Mul", {NORMALIZED, SCALE}};
  pattern[RESULT] =
      reach == CENTERS_AND_SHIFTS ? (tn_pattern){"Add", {SCALED, SHIFT}} : pattern[SCALED];
  pattern[NORMALIZED] = divides == DIVIDES ? (tn_pattern){"Div", {centered, DEVIATION}}
                                           : (tn_pattern){"Mul", {centered, INVERSE}};
  pattern[INVERSE] = divides == TIMES_RECIPROCAL ? (tn_pattern){"Reciprocal", {DEVIATION}}
                                                 : (tn_pattern){"Div", {ONE, DEVIATION}};
  pattern[DEVIATION] = (tn_pattern){"Sqrt", {PADDED}};
  pattern[PADDED] = (tn_pattern){"Add", {VARIANCE, EPSILON}};
  pattern[VARIANCE] = (tn_pattern){"ReduceMean", {SQUARED}};
  pattern[SQUARED] = has_power ? (tn_pattern){"Pow", {centered, EXPONENT}}
                               : (tn_pattern){"Mul", {centered, centered}};
  pattern[CENTERED] = (tn_pattern){"Sub", {X, MEAN}};
  pattern[MEAN] = (tn_pattern){"ReduceMean", {X}};
}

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

// Whether the value, if there is one, is certain not to enlarge x when they broadcast.
static bool fits_inside(const tn_inference *inference, const tn_value *value, const tn_operand *x) {
  if (!value) return true;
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
  size_t count = 0;
  for (int i = 0; i < X; i++)
    if (match->values[i]) replaced[count++] = match->values[i]->producer;
  tn_value *inputs[] = {match->values[X], match->values[SCALE], match->values[SHIFT]};
  tn_value *result = match->values[RESULT];
  tn_node_spec spec = {"RMSNormalization", RMS_NORM_OPSET, inputs, 2, result};
  if (match->values[MEAN])
    spec =
        (tn_node_spec){"LayerNormalization", LAYER_NORM_OPSET, inputs, inputs[2] ? 3 : 2, result};
  tn_node *fused;
  TN_TRY(tn_graph_add_node(result->graph, &spec, &fused));
  TN_TRY(tn_node_add_attribute(
      fused, &(tn_attribute){.name = "axis", .kind = TN_ATTRIBUTE_INT, .integer = axis}));
  TN_TRY(tn_node_add_attribute(
      fused, &(tn_attribute){.name = "epsilon", .kind = TN_ATTRIBUTE_FLOAT, .real = epsilon}));
  TN_TRY(tn_node_take_place_of(fused, replaced, count));
  return tn_infer_node(inference, fused);
}

static bool is_absent_or(const tn_value *value, const tn_operand *x, float expected) {
  float found;
  return !value || (tn_value_scalar(value, (size_t)x->rank, &found) && found == expected);
}

// The operators allow broadcasting, but some runtimes take only a value for each normalized place.
static bool spans_axes(const tn_inference *inference, const tn_value *value, const tn_operand *x,
                       int axis) {
  const tn_operand *own = tn_known_facts(inference, value);
  return !value || (own->rank == x->rank - axis &&
                    !memcmp(own->dims, x->dims + axis, (size_t)own->rank * sizeof *own->dims));
}

static tn_status try_match(tn_inference *inference, const tn_match *match, int opset) {
  tn_value *const *values = match->values;
  if (opset < (values[MEAN] ? LAYER_NORM_OPSET : RMS_NORM_OPSET)) return NULL;
  for (int i = 0; i < X; i++)
    if (values[i] && !tn_known_operation(inference, values[i]->producer)) return NULL;
  const tn_operand *x = tn_known_facts(inference, values[X]);
  int axis;
  TN_TRY(first_reduced_axis(inference, values[VARIANCE]->producer, &axis));
  int mean_axis = axis;
  if (values[MEAN]) TN_TRY(first_reduced_axis(inference, values[MEAN]->producer, &mean_axis));
  float epsilon;
  if (axis < 0 || axis != mean_axis ||
      !tn_value_scalar(values[EPSILON], (size_t)x->rank, &epsilon) ||
      !is_absent_or(values[EXPONENT], x, 2) || !is_absent_or(values[ONE], x, 1) ||
      !fits_inside(inference, values[SCALE], x) || !fits_inside(inference, values[SHIFT], x))
    return NULL;
  if (opset != TN_ANY_OPSET && (!spans_axes(inference, values[SCALE], x, axis) ||
                                !spans_axes(inference, values[SHIFT], x, axis)))
    return NULL;
  return replace(inference, match, axis, epsilon);
}

tn_status tn_recognize_layer_norms_for(tn_graph *graph, tn_inference *inference, int opset) {
  if (opset < LAYER_NORM_OPSET) return NULL;
  size_t count = graph->nodes.count;
  // Backwards, so that a norm is met at its last node.
  for (size_t i = graph->nodes.count; i--;) {
    const tn_node *node = graph->nodes.items[i];
    if (!tn_node_is(node, "Add") && !tn_node_is(node, "Mul")) continue;
    for (int form = 0; !node->removed && form < EXTENTS * DIVISIONS * 2; form++) {
      tn_pattern pattern[ENTRIES] = {0};
      tn_match match;
      write_pattern((extent)(form / 2 / DIVISIONS), (division)(form / 2 % DIVISIONS), form % 2,
                    pattern);
      if (tn_match_pattern(pattern, tn_node_output(node, 0), &match))
        TN_TRY(try_match(inference, &match, opset));
    }
  }
  return graph->nodes.count > count ? tn_graph_tidy(graph) : NULL;
}

tn_status tn_recognize_layer_norms(tn_graph *graph, tn_inference *inference) {
  return tn_recognize_layer_norms_for(graph, inference, TN_ANY_OPSET);
}
