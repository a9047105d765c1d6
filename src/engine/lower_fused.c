// ONNX Runtime's fused operators and Einsum, taken apart into simpler standard ones. The engine
// then fuses those in its own way and gives them its kernels. What is left whole keeps its
// descriptor. The standard nodes broadcast, so a size that turns out to be 1 where the fused
// operator wants it equal to another is accepted here.
#include "engine/draft.h"
#include "ops/contrib.h"
#include "ops/fused.h"
#include "ops/normalization.h"

// Those of the node's attributes that the step's operator takes too.
static void inherit_attributes(tn_draft *d) {
  const tn_schema *schema = tn_find_schema("", d->steps[d->count - 1].op_type, TN_DRAFT_OPSET);
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const tn_attribute *attribute = tn_node_attribute(d->node, schema->attributes[i].name);
    if (attribute) tn_draft_attribute(d, *attribute);
  }
}

static void activate(tn_draft *d, tn_value *value) {
  const tn_activation *activation = &((const tn_fused_params *)d->call->params)->activation;
  if (!activation->name) return;
  TN_STEP(d, activation->name, value);
  const tn_schema *schema = tn_find_schema("", activation->name, tn_draft_opset(activation->name));
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const char *name = schema->attributes[i].name;
    bool is_first = !strcmp(name, "alpha") || !strcmp(name, "min");
    if (schema->attributes[i].kind == TN_ATTRIBUTE_FLOAT)
      tn_draft_float(d, name, is_first ? activation->params.alpha : activation->params.beta);
    else if (activation->params.variant == TN_GELU_TANH)
      tn_draft_attribute(d,
                         (tn_attribute){name, .kind = TN_ATTRIBUTE_STRING, .string = {"tanh", 4}});
  }
}

// Each of these drafts steps whose last gives output 0, or none to leave the node alone.

static void draft_biased(tn_draft *d) {
  activate(d, tn_draft_add_optional(d, tn_draft_input(d, 0), tn_draft_input(d, 1)));
}

static tn_value *add_head(tn_draft *d, const char *op_type) {
  tn_value *result =
      TN_STEP(d, op_type, tn_draft_input(d, 0), tn_draft_input(d, 1), tn_draft_input(d, 2));
  inherit_attributes(d);
  return result;
}

static void draft_conv(tn_draft *d) {
  activate(d, tn_draft_add_optional(d, add_head(d, "Conv"), tn_draft_input(d, 3)));
}

static void draft_gemm(tn_draft *d) { activate(d, add_head(d, "Gemm")); }

static tn_value *arrange_factor(tn_draft *d, size_t index, bool transposes) {
  bool moves = ((const tn_fused_params *)d->call->params)->moves_first_axis[index];
  if (!moves && !transposes) return tn_draft_input(d, index);
  int rank = d->call->inputs[index]->rank;
  int64_t order[TN_MAX_RANK];
  for (int i = 0; i < rank - 2; i++) order[i] = i + moves;
  order[rank - 2 + transposes] = moves ? 0 : rank - 2;
  order[rank - 1 - transposes] = rank - 1;
  return tn_draft_transpose(d, tn_draft_input(d, index), rank, order);
}

static void draft_matmul(tn_draft *d) {
  const tn_fused_params *params = d->call->params;
  if (d->call->inputs[0]->rank < 2 || d->call->inputs[1]->rank < 2) return;
  // Gemm's constant weights are packed ahead of time even if they are transposed.
  if (d->call->inputs[1]->rank == 2 && !params->moves_first_axis[0]) {
    add_head(d, "Gemm");
    return;
  }
  tn_value *a = arrange_factor(d, 0, params->product.transpose_a);
  tn_value *b = arrange_factor(d, 1, params->product.transpose_b);
  tn_value *product = TN_STEP(d, "MatMul", a, b);
  if (params->product.alpha != 1)
    TN_STEP(d, "Mul", product, tn_draft_scalar(d, params->product.alpha));
}

static void draft_skip_norm(tn_draft *d) {
  enum { INPUT, SKIP, SCALE, SHIFT };
  const char *norm = d->call->op->detail;
  bool shifts = !strcmp(norm, "LayerNormalization");
  enum { MEAN = 1, INVERSE_DEVIATION, SUM };
  if (tn_node_output(d->node, MEAN) || tn_node_output(d->node, INVERSE_DEVIATION)) return;
  // The bias goes first, so that it can fold into the product before it.
  TN_STEP(d, "Add",
          tn_draft_add_optional(d, tn_draft_input(d, INPUT), tn_draft_input(d, SHIFT + shifts)),
          tn_draft_input(d, SKIP));
  tn_draft_step *sum = &d->steps[d->count - 1];
  if (tn_node_output(d->node, SUM)) sum->output = tn_node_output(d->node, SUM);
  TN_STEP(d, norm, sum->output, tn_draft_input(d, SCALE), shifts ? tn_draft_input(d, SHIFT) : NULL);
  tn_draft_float(d, "epsilon", ((const tn_normalization_params *)d->call->params)->epsilon);
}

static bool is_variadic(const tn_node *node) {
  return tn_node_is(node, "Mean") ||
         (node->inputs.count > 2 &&
          (tn_node_is(node, "Sum") || tn_node_is(node, "Max") || tn_node_is(node, "Min")));
}

// Two inputs at a time are links of a chain.
static void draft_variadic(tn_draft *d) {
  size_t count = d->node->inputs.count;
  bool averages = tn_node_is(d->node, "Mean");
  if (count > TN_MAX_DRAFT_STEPS) return;
  tn_value *result = tn_draft_input(d, 0);
  for (size_t i = 1; i < count; i++)
    result = TN_STEP(d, averages ? "Sum" : d->node->op_type, result, tn_draft_input(d, i));
  if (averages) TN_STEP(d, "Div", result, tn_draft_scalar(d, (double)count));
}

static const struct {
  const char *name;
  void (*fill)(tn_draft *d);
} rules[] = {
    {"Attention", tn_draft_projecting_attention},
    {"BiasGelu", draft_biased},
    {"FastGelu", draft_biased},
    {"FusedConv", draft_conv},
    {"FusedGemm", draft_gemm},
    {"FusedMatMul", draft_matmul},
    {"Gelu", draft_biased},
    {"MultiHeadAttention", tn_draft_multi_head_attention},
    {"QuickGelu", draft_biased},
    {"SkipLayerNormalization", draft_skip_norm},
    {"SkipSimplifiedLayerNormalization", draft_skip_norm},
};

tn_status tn_lower_fused_operators(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    tn_node *node = graph->nodes.items[i];
    const tn_operation *operation = tn_known_operation(inference, node);
    if (node->removed || !operation) continue;
    if (tn_node_is(node, "Einsum")) TN_TRY(tn_lower_by_draft(inference, node, tn_draft_einsum));
    if (is_variadic(node)) TN_TRY(tn_lower_by_draft(inference, node, draft_variadic));
    if (strcmp(operation->op->domain, TN_CONTRIB_DOMAIN) != 0) continue;
    for (size_t j = 0; j < TN_COUNT_OF(rules); j++)
      if (!strcmp(operation->op->name, rules[j].name))
        TN_TRY(tn_lower_by_draft(inference, node, rules[j].fill));
  }
  return tn_graph_tidy(graph);
}
