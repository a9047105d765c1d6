// Which float32 element-wise nodes have a vector kernel, and how they are spelled as links.
#include <math.h>

#include "engine/plan.h"
#include "graph/weight.h"
#include "ops/elementwise.h"

typedef struct unary_spelling {
  const char *op_type;
  tn_link link;  // Where the operator has attributes, they replace alpha and beta.
} unary_spelling;

static const unary_spelling unary_spellings[] = {
    {"Abs", {TN_LINK_ABS}},
    {"Ceil", {TN_LINK_CEIL}},
    {"Celu", {TN_LINK_CELU}},
    {"Clip", {TN_LINK_CLAMP}},
    {"Cos", {TN_LINK_COS}},
    {"Elu", {TN_LINK_ELU}},
    {"Erf", {TN_LINK_ERF}},
    {"Exp", {TN_LINK_EXP}},
    {"Floor", {TN_LINK_FLOOR}},
    {"Gelu", {TN_LINK_GELU}},
    {"HardSigmoid", {TN_LINK_HARD_SIGMOID}},
    {"HardSwish", {TN_LINK_HARD_SWISH}},
    {"LeakyRelu", {TN_LINK_LEAKY}},
    {"Log", {TN_LINK_LOG}},
    {"Mish", {TN_LINK_MISH}},
    {"Neg", {TN_LINK_MUL, -1}},
    {"Reciprocal", {TN_LINK_DIV_INTO, 1}},
    {"Relu", {TN_LINK_CLAMP, 0, INFINITY}},
    {"Round", {TN_LINK_ROUND}},
    {"Selu", {TN_LINK_ELU}},
    {"Sigmoid", {TN_LINK_SIGMOID}},
    {"Sign", {TN_LINK_SIGN}},
    {"Sin", {TN_LINK_SIN}},
    {"Softplus", {TN_LINK_SOFTPLUS}},
    {"Softsign", {TN_LINK_SOFTSIGN}},
    {"Sqrt", {TN_LINK_SQRT}},
    {"Swish", {TN_LINK_SWISH}},
    {"Tanh", {TN_LINK_TANH}},
    {"ThresholdedRelu", {TN_LINK_THRESHOLD}},
};

typedef struct binary_spelling {
  const char *op_type;
  tn_link_kind from_first, from_second;  // By which input is the running value.
} binary_spelling;

// TN_LINK_TAKE marks an order that has no kernel.
static const binary_spelling binary_spellings[] = {
    {"Add", TN_LINK_ADD, TN_LINK_ADD},      {"Sum", TN_LINK_ADD, TN_LINK_ADD},
    {"Sub", TN_LINK_SUB, TN_LINK_SUB_FROM}, {"Mul", TN_LINK_MUL, TN_LINK_MUL},
    {"Div", TN_LINK_DIV, TN_LINK_DIV_INTO}, {"Max", TN_LINK_MAX, TN_LINK_MAX},
    {"Min", TN_LINK_MIN, TN_LINK_MIN},      {"PRelu", TN_LINK_LEAKY, TN_LINK_TAKE},
    {"Pow", TN_LINK_POW, TN_LINK_TAKE},
};

static bool describe_unary(const tn_operation *operation, tn_link *link) {
  const tn_formula_params *params = operation->params;
  if (params) *link = (tn_link){link->kind, params->alpha, params->beta};
  if (params && link->kind == TN_LINK_GELU && params->variant == TN_GELU_TANH)
    link->kind = TN_LINK_GELU_TANH;
  if (tn_node_is(operation->node, "Elu")) link->beta = 1;
  if (link->kind == TN_LINK_CELU && link->alpha <= 0) return false;
  const tn_value *low = tn_node_input(operation->node, 1);
  const tn_value *high = tn_node_input(operation->node, 2);
  return (!low || tn_value_scalar(low, TN_MAX_RANK, &link->alpha)) &&
         (!high || tn_value_scalar(high, TN_MAX_RANK, &link->beta)) && !isnan(link->alpha) &&
         !isnan(link->beta);
}

static tn_link simplify_power(tn_link power) {
  if (power.alpha == 1) return (tn_link){TN_LINK_MUL, 1};
  if (power.alpha == -1) return (tn_link){TN_LINK_DIV_INTO, 1};
  if (power.alpha == 2) return (tn_link){TN_LINK_SQUARE};
  return power.alpha == 3 ? (tn_link){TN_LINK_CUBE} : power;
}

static bool describe_binary(const binary_spelling *spelling, tn_fused_link *link) {
  tn_value *const *inputs = link->node->inputs.items;
  bool is_first = inputs[0] == link->source;
  link->link.kind = is_first ? spelling->from_first : spelling->from_second;
  const tn_value *other = inputs[is_first];
  if (other == link->source && link->link.kind == TN_LINK_MUL)
    link->link.kind = TN_LINK_SQUARE;
  else if (!tn_value_scalar(other, TN_MAX_RANK, &link->link.alpha))
    link->operand = other;
  if (link->link.kind == TN_LINK_POW && !link->operand) link->link = simplify_power(link->link);
  return link->link.kind != TN_LINK_TAKE;
}

bool tn_describe_link(const tn_plan *plan, const tn_node *node, const tn_value *source,
                      tn_fused_link *link) {
  const tn_value *output = tn_node_output(node, 0);
  if (!output || !node->inputs.count || tn_known_facts(plan->inference, output)->type != TN_FLOAT32)
    return false;
  const tn_value *first = node->inputs.items[0];
  *link = (tn_fused_link){.node = node, .source = source ? source : first, .output = output};
  for (size_t i = 0; node->inputs.count == 2 && i < TN_COUNT_OF(binary_spellings); i++) {
    const binary_spelling *spelling = &binary_spellings[i];
    if (!tn_node_is(node, spelling->op_type)) continue;
    const tn_formula_params *params = tn_known_operation(plan->inference, node)->params;
    if (params && params->has_axis) return false;
    // Pow's exponent has a type of its own.
    if (tn_known_facts(plan->inference, node->inputs.items[1])->type != TN_FLOAT32) return false;
    if (!source && tn_value_is_constant(first) && spelling->from_second != TN_LINK_TAKE)
      link->source = node->inputs.items[1];
    // Inside a chain the running value is never stored, so it cannot be an operand too.
    return describe_binary(spelling, link) && !(source && link->operand == source);
  }
  if (link->source != first) return false;
  for (size_t i = 0; i < TN_COUNT_OF(unary_spellings); i++) {
    if (!tn_node_is(node, unary_spellings[i].op_type)) continue;
    link->link = unary_spellings[i].link;
    return describe_unary(tn_known_operation(plan->inference, node), &link->link);
  }
  return false;
}
