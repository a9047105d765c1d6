// Exporters spell one activation in many orders and groupings. Rather than list them, this works
// out what a stretch of arithmetic computes: a polynomial in an input x and in g, the result of one
// nonlinear "gate" whose own input is a polynomial in x. That is compared with each known function.
#include <math.h>

#include "graph/builder.h"
#include "graph/weight.h"
#include "ops/elementwise.h"
#include "passes/passes.h"

enum { TERMS = 4, MAX_NODES = 16, MAX_HOPS = 6 };

// terms[i][j] is the coefficient of g^i x^j.
typedef struct polynomial {
  double terms[2][TERMS];
} polynomial;

typedef struct activation {
  const char *gate, *name;
  int opset;
  double gate_input[TERMS];  // NAN is any coefficient, which becomes the attribute "alpha".
  double plain, gated;       // The result is (plain + gated * g) * x.
  float gate_alpha, gate_beta;
  const char *approximation;
} activation;

#define TANH_SCALE 0.7978845608028654  // sqrt(2 / pi)

static const activation activations[] = {
    {"Erf", "Gelu", 20, {0, M_SQRT1_2}, 0.5, 0.5},
    {"Tanh", "Gelu", 20, {0, TANH_SCALE, 0, TANH_SCALE * 0.044715}, 0.5, 0.5, 0, 0, "tanh"},
    {"Sigmoid", "Swish", 24, {0, NAN}, 0, 1},
    {"HardSigmoid", "HardSwish", 14, {0, 1}, 0, 1, 1.0F / 6, 0.5F},
    {"Clip", "HardSwish", 14, {3, 1}, 0, 1.0 / 6, 0, 6},
};

// The nodes between x and a value.
typedef struct stretch {
  const tn_value *x;
  const tn_node *gate;
  size_t rank;  // Constants of at most this rank do not change x's shape.
  tn_node *nodes[MAX_NODES];
  size_t count;
  int budget;
} stretch;

static bool multiply(const polynomial *a, const polynomial *b, polynomial *product) {
  polynomial result = {0};
  for (int i = 0; i < 2 * TERMS; i++) {
    for (int j = 0; j < 2 * TERMS; j++) {
      double term = a->terms[i / TERMS][i % TERMS] * b->terms[j / TERMS][j % TERMS];
      if (term == 0) continue;
      if (i / TERMS + j / TERMS > 1 || i % TERMS + j % TERMS >= TERMS) return false;
      result.terms[i / TERMS + j / TERMS][i % TERMS + j % TERMS] += term;
    }
  }
  *product = result;
  return true;
}

static bool contains(const stretch *s, const tn_node *node) {
  for (size_t i = 0; i < s->count; i++)
    if (s->nodes[i] == node) return true;
  return false;
}

static bool include(stretch *s, tn_node *node) {
  if (contains(s, node)) return true;
  if (s->count == MAX_NODES) return false;
  s->nodes[s->count++] = node;
  return true;
}

static bool is_arithmetic(const tn_node *node) {
  return (tn_node_is(node, "Add") || tn_node_is(node, "Sub") || tn_node_is(node, "Mul") ||
          tn_node_is(node, "Div") || tn_node_is(node, "Pow")) &&
         tn_node_input(node, 0) && tn_node_input(node, 1) && tn_node_output(node, 0);
}

static bool express(stretch *s, const tn_value *value, polynomial *result) {
  *result = (polynomial){0};
  float constant;
  tn_node *node = value->producer;
  if (value == s->x) {
    result->terms[0][1] = 1;
    return true;
  }
  if (tn_value_scalar(value, s->rank, &constant)) {
    result->terms[0][0] = constant;
    return isfinite(constant);
  }
  if (!node || node->graph != s->gate->graph || --s->budget < 0 || !include(s, node)) return false;
  if (node == s->gate) {
    result->terms[1][0] = 1;
    return true;
  }
  polynomial left;
  polynomial right;
  if (!is_arithmetic(node) || !express(s, node->inputs.items[0], &left) ||
      !express(s, node->inputs.items[1], &right))
    return false;
  if (tn_node_is(node, "Mul")) return multiply(&left, &right, result);
  if (tn_node_is(node, "Add") || tn_node_is(node, "Sub")) {
    double sign = tn_node_is(node, "Sub") ? -1 : 1;
    for (int i = 0; i < 2; i++)
      for (int j = 0; j < TERMS; j++)
        result->terms[i][j] = left.terms[i][j] + sign * right.terms[i][j];
    return true;
  }
  if (!tn_value_scalar(node->inputs.items[1], s->rank, &constant) || constant == 0) return false;
  if (tn_node_is(node, "Div")) return multiply(&left, &(polynomial){{{1.0 / constant}}}, result);
  return (constant == 2 || constant == 3) && multiply(&left, &left, result) &&
         (constant == 2 || multiply(result, &left, result));
}

// Files hold these constants rounded to float32, some to six digits.
static bool is_close(double found, double expected) {
  return isnan(expected) || fabs(found - expected) <= 2e-6 * fabs(expected);
}

static bool same_polynomial(const polynomial *found, const polynomial *expected) {
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < TERMS; j++)
      if (!is_close(found->terms[i][j], expected->terms[i][j])) return false;
  return true;
}

static bool gate_fits(const tn_inference *inference, const tn_node *gate, const activation *known) {
  if (!tn_node_is(gate, known->gate) || !tn_known_operation(inference, gate) ||
      !tn_node_output(gate, 0))
    return false;
  const tn_formula_params *params = tn_known_operation(inference, gate)->params;
  if (!params) return true;
  float constants[] = {params->alpha, params->beta};
  for (size_t i = 0; i < 2; i++) {
    const tn_value *given = tn_node_input(gate, 1 + i);
    if (given && !tn_value_scalar(given, 1, &constants[i])) return false;
  }
  return is_close(constants[0], known->gate_alpha) && is_close(constants[1], known->gate_beta);
}

static bool is_sealed(const stretch *s, const tn_value *result) {
  for (size_t i = 0; i < s->count; i++) {
    const tn_value *inner = s->nodes[i]->outputs.items[0];
    for (const tn_use *use = inner->uses; use && inner != result; use = use->next)
      if (!contains(s, use->node)) return false;
  }
  return true;
}

static tn_status replace(tn_inference *inference, const stretch *s, tn_value *result,
                         const activation *known, double alpha) {
  tn_value *x = (tn_value *)s->x;
  tn_node *fused;
  TN_TRY(tn_graph_add_node(result->graph, &(tn_node_spec){known->name, known->opset, &x, 1, result},
                           &fused));
  if (isnan(known->gate_input[1]))
    TN_TRY(tn_node_add_attribute(
        fused, &(tn_attribute){.name = "alpha", .kind = TN_ATTRIBUTE_FLOAT, .real = (float)alpha}));
  if (known->approximation)
    TN_TRY(tn_node_add_attribute(
        fused, &(tn_attribute){.name = "approximate",
                               .kind = TN_ATTRIBUTE_STRING,
                               .string = {known->approximation, strlen(known->approximation)}}));
  TN_TRY(tn_node_take_place_of(fused, (tn_node **)s->nodes, s->count));
  return tn_infer_node(inference, fused);
}

// What is nearest to HardSwish in the opsets that lack it.
static tn_status replace_with_gate(tn_inference *inference, const stretch *s, tn_value *result) {
  tn_builder b = tn_builder_at(result->producer);
  tn_value *gate = TN_BUILD(&b, "HardSigmoid", (tn_value *)s->x);
  tn_build_float(&b, "alpha", 1.0 / 6);
  TN_BUILD(&b, "Mul", (tn_value *)s->x, gate);
  tn_build_result(&b, result);
  TN_TRY(b.error);
  for (size_t i = 0; i < s->count; i++) tn_node_remove(s->nodes[i]);
  TN_TRY(tn_infer_node(inference, gate->producer));
  return tn_infer_node(inference, b.last);
}

// Tries each value after the gate as the function's result.
static tn_status try_input(tn_inference *inference, tn_node *gate, const tn_value *x,
                           const activation *known, int opset) {
  const tn_operand *facts = tn_known_facts(inference, x);
  stretch inner = {x, gate, (size_t)TN_MAX(facts ? facts->rank : 0, 0), .budget = 4 * MAX_NODES};
  polynomial gate_input;
  polynomial expected = {0};
  memcpy(expected.terms[0], known->gate_input, sizeof known->gate_input);
  if (!express(&inner, gate->inputs.items[0], &gate_input) ||
      !same_polynomial(&gate_input, &expected))
    return NULL;
  expected = (polynomial){{{0, known->plain}, {0, known->gated}}};
  tn_value *result = gate->outputs.items[0];
  for (int hop = 0; hop < MAX_HOPS; hop++) {
    const tn_node *user = tn_value_only_user(result);
    if (!is_arithmetic(user)) break;
    result = user->outputs.items[0];
    stretch whole = inner;
    polynomial found;
    if (express(&whole, result, &found) && same_polynomial(&found, &expected) &&
        is_sealed(&whole, result))
      return opset < known->opset
                 ? replace_with_gate(inference, &whole, result)
                 : replace(inference, &whole, result, known, gate_input.terms[0][1]);
  }
  return NULL;
}

// Tries each value before the gate as the function's input.
static tn_status try_gate(tn_inference *inference, tn_node *gate, const activation *known,
                          int opset) {
  if (opset < known->opset && !tn_node_is(gate, "Clip")) return NULL;
  // ONNX Runtime has no Swish.
  if (opset != TN_ANY_OPSET && tn_node_is(gate, "Sigmoid")) return NULL;
  const tn_value *x = gate->inputs.items[0];
  if (tn_known_facts(inference, x)->type != TN_FLOAT32) return NULL;
  for (int hop = 0; hop < MAX_HOPS; hop++) {
    TN_TRY(try_input(inference, gate, x, known, opset));
    if (gate->removed || !is_arithmetic(x->producer)) break;
    x = x->producer->inputs.items[tn_value_is_constant(x->producer->inputs.items[0])];
  }
  return NULL;
}

tn_status tn_recognize_activations_for(tn_graph *graph, tn_inference *inference, int opset) {
  size_t count = graph->nodes.count;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; !node->removed && j < TN_COUNT_OF(activations); j++)
      if (gate_fits(inference, node, &activations[j]))
        TN_TRY(try_gate(inference, node, &activations[j], opset));
  }
  return graph->nodes.count > count ? tn_graph_tidy(graph) : NULL;
}

tn_status tn_recognize_activations(tn_graph *graph, tn_inference *inference) {
  return tn_recognize_activations_for(graph, inference, TN_ANY_OPSET);
}
