// Element types that a version of an operator lacks.
#include "graph/weight.h"
#include "ops/facts.h"
#include "passes/opset_rewrite.h"

// These only move, pick or compare elements, so integers may pass through them as floats.
static const char *const selecting[] = {"Abs",     "ArgMax",  "ArgMin", "Concat",    "Equal",
                                        "Flatten", "Greater", "Less",   "Max",       "MaxPool",
                                        "Min",     "Neg",     "Pad",    "ReduceMax", "ReduceMin",
                                        "Relu",    "Reshape", "Split",  "Tile",      "TopK"};

// For these the type decides the result.
static const char *const rigid[] = {"BitCast",     "BitShift",      "Cast",          "Constant",
                                    "QLinearConv", "QLinearMatMul", "QuantizeLinear"};

static bool is_among(const char *const *names, size_t count, const tn_node *node) {
  for (size_t i = 0; i < count; i++)
    if (tn_node_is(node, names[i])) return true;
  return false;
}

// Whether every element of `narrow` is one of `wide`.
static bool holds_exactly(tn_dtype wide, tn_dtype narrow, bool mixes_classes) {
  tn_dtype_class from = tn_dtype_classify(narrow);
  tn_dtype_class to = tn_dtype_classify(wide);
  if (wide == narrow) return true;
  if (from == TN_CLASS_OTHER) return false;
  int bits = narrow == TN_BOOL ? 1 : tn_dtype_bits(narrow);
  if (bits >= tn_dtype_bits(wide)) return false;
  if (to == TN_CLASS_FLOAT) return from == TN_CLASS_FLOAT || mixes_classes;
  return from == TN_CLASS_UNSIGNED || from == to;
}

static const tn_parameter *parameter_of(const tn_schema *schema, const tn_node *node, size_t port) {
  return port < node->inputs.count ? tn_schema_parameter(schema->inputs, schema->input_count, port)
                                   : tn_schema_parameter(schema->outputs, schema->output_count,
                                                         port - node->inputs.count);
}

// A node's inputs and then its outputs are numbered as its ports.
static const tn_operand *port_facts(const tn_inference *inference, const tn_node *node,
                                    size_t port) {
  const tn_operand *facts = tn_known_facts(
      inference, port < node->inputs.count ? node->inputs.items[port]
                                           : node->outputs.items[port - node->inputs.count]);
  return facts && facts->type ? facts : NULL;
}

static size_t port_count(const tn_node *node) { return node->inputs.count + node->outputs.count; }

// The first port whose type the schema does not allow, by itself or beside an earlier one.
static size_t first_misfit(const tn_inference *inference, const tn_node *node,
                           const tn_schema *schema) {
  tn_dtype shared[TN_MAX_TYPE_VARIABLES] = {0};
  size_t port = 0;
  for (; port < port_count(node); port++) {
    const tn_parameter *parameter = parameter_of(schema, node, port);
    const tn_operand *facts = port_facts(inference, node, port);
    if (!parameter || !facts) continue;
    tn_dtype *earlier = &shared[parameter->variable];
    if (!tn_type_set_allows(parameter->types, facts) ||
        (parameter->variable && *earlier && *earlier != facts->type))
      break;
    *earlier = facts->type;
  }
  return port;
}

bool tn_types_fit(const tn_inference *inference, const tn_node *node, const tn_schema *schema) {
  return first_misfit(inference, node, schema) == port_count(node);
}

tn_status tn_check_signature(const tn_inference *inference, const tn_node *node,
                             const tn_schema *schema) {
  TN_TRY(tn_schema_check_node(schema, node));
  size_t port = first_misfit(inference, node, schema);
  if (port == port_count(node)) return NULL;
  return tn_fail(TN_UNSUPPORTED, "its %s '%s' is %s, which version %d does not allow there",
                 port < node->inputs.count ? "input" : "output",
                 parameter_of(schema, node, port)->name,
                 tn_type_text(port_facts(inference, node, port)).chars, schema->since);
}

static bool goes_with(const tn_parameter *a, const tn_parameter *b) {
  return a == b || (a && b && a->variable && a->variable == b->variable);
}

// The narrowest type, among those that runtimes have kernels for, that holds all of the ports'.
static tn_dtype common_type(const tn_rewrite *r, const tn_parameter *parameter) {
  static const tn_dtype choices[] = {TN_UINT8, TN_INT8, TN_INT32, TN_INT64, TN_FLOAT32, TN_FLOAT64};
  bool mixes_classes = is_among(selecting, TN_COUNT_OF(selecting), r->node);
  for (size_t i = 0; i < TN_COUNT_OF(choices); i++) {
    bool fits = parameter->types->tensors >> choices[i] & 1;
    for (size_t port = 0; fits && port < port_count(r->node); port++) {
      const tn_operand *facts = port_facts(r->conversion->inference, r->node, port);
      if (facts && goes_with(parameter, parameter_of(r->after, r->node, port)))
        fits = holds_exactly(choices[i], facts->type, mixes_classes);
    }
    if (fits) return choices[i];
  }
  return TN_UNDEFINED;
}

static void widen_output(tn_rewrite *r, size_t index, tn_dtype wide) {
  tn_value *narrow = r->node->outputs.items[index];
  tn_value *value;
  tn_operand *facts;
  if (tn_facts_of(r, narrow)->type == wide ||
      !tn_record(r, tn_graph_add_value(r->node->graph, narrow->name, &value)) ||
      !tn_record(r, tn_value_facts(r->conversion->inference, value, &facts)))
    return;
  *facts = (tn_operand){wide};
  tn_copy_shape(facts, tn_facts_of(r, narrow));
  narrow->producer = NULL;
  value->producer = r->node;
  r->node->outputs.items[index] = value;
  r->keeps_node = true;
  r->results[index] =
      tn_term_cast(r, (tn_formula_term){.value = value}, tn_facts_of(r, narrow)->type);
}

static void widen(tn_rewrite *r, const tn_parameter *parameter, tn_dtype wide) {
  tn_node *node = r->node;
  bool follows_input = false;
  for (size_t port = 0; !tn_failed(r) && port < port_count(node); port++) {
    if (!port_facts(r->conversion->inference, node, port) ||
        !goes_with(parameter, parameter_of(r->after, node, port)))
      continue;
    if (port >= node->inputs.count) {
      widen_output(r, port - node->inputs.count, wide);
      continue;
    }
    follows_input = true;
    tn_value *cast = tn_term_cast(r, (tn_formula_term){.value = node->inputs.items[port]}, wide);
    if (cast) tn_node_set_input(node, port, cast);
  }
  if (!follows_input && tn_schema_attribute(r->after, "dtype")) tn_spell(r, "@dtype = %d", wide);
}

// A weight is free of its operator's constraints, as is the result of casting one ahead of time.
static void replace_with_weight(tn_rewrite *r) {
  tn_node *node = r->node;
  tn_value *input = tn_node_input(node, 0);
  const tn_attribute *held = tn_node_attribute(node, "value");
  tn_dtype type = tn_facts_of(r, r->outputs[0])->type;
  tn_value *weight = NULL;
  tn_tensor *tensor;
  if (held && held->tensor) {
    if (tn_record(r, tn_graph_add_value(node->graph, r->outputs[0]->name, &weight)))
      tn_record(r, tn_value_set_weight(weight, held->tensor));
  } else if (tn_node_is(node, "Cast") && input && input->weight && type &&
             tn_dtype_classify((tn_dtype)input->weight->type) != TN_CLASS_OTHER &&
             holds_exactly(type, (tn_dtype)input->weight->type, true) &&
             tn_record(r, tn_weight_load(node->graph->model, input->weight, &tensor))) {
    weight = tn_tensor_value(r, type, tensor->rank, tensor->dims, tensor->type, tensor->data);
  }
  tn_operand *facts;
  if (!weight || !tn_record(r, tn_value_facts(r->conversion->inference, weight, &facts))) return;
  if (tn_value_is_output(r->outputs[0])) {
    r->results[0] = weight;
  } else if (tn_record(r, tn_value_set_weight(r->outputs[0], weight->weight))) {
    tn_node_remove(node);
  }
}

void tn_fit_types(tn_rewrite *r) {
  const tn_inference *inference = r->conversion->inference;
  tn_node *node = r->node;
  // Each round settles one parameter, and those that share its type.
  for (size_t round = 0; round < TN_MAX_TYPE_VARIABLES && !tn_failed(r); round++) {
    size_t port = first_misfit(inference, node, r->after);
    if (port == port_count(node) || tn_node_has_graphs(node)) return;
    if (is_among(rigid, TN_COUNT_OF(rigid), node)) {
      if (r->output_count && r->outputs[0]) replace_with_weight(r);
      return;
    }
    const tn_parameter *parameter = parameter_of(r->after, node, port);
    tn_dtype wide = common_type(r, parameter);
    if (!wide) return;
    widen(r, parameter, wide);
  }
}
