// Checks each node and each weight on its own.
#include "analysis/checker.h"
#include "graph/edit.h"
#include "graph/weight.h"
#include "onnx/external.h"
#include "ops/helpers.h"

enum { FIRST_IR_WITH_KINDS = 2 };

static int first_ir_version(int64_t type) {
  // ONNX numbers the types in the order in which they came.
  static const struct {
    tn_dtype first;
    int ir_version;
  } additions[] = {{TN_BFLOAT16, 4},     {TN_FLOAT8_E4M3FN, 9}, {TN_UINT4, 10},
                   {TN_FLOAT4_E2M1, 11}, {TN_FLOAT8_E8M0, 12},  {TN_UINT2, 13},
                   {TN_FLOAT6_E2M3, 14}};
  int version = 0;
  for (size_t i = 0; i < TN_COUNT_OF(additions) && type < TN_DTYPE_COUNT; i++)
    if (type >= additions[i].first) version = additions[i].ir_version;
  return version;
}

tn_status tn_check_type_age(tn_checker *checker, const tn_value *value, int64_t type) {
  int64_t ir_version = value->graph->model->ir_version;
  int needed = first_ir_version(type);
  if (ir_version <= 0 || ir_version >= needed) return NULL;
  return tn_add_fault(&checker->faults, (tn_fault){value->graph, .cause = "type age"},
                      TN_INVALID("'%s' is %s, which needs IR version %d; the model has %" PRId64,
                                 value->name, tn_dtype_name((tn_dtype)type), needed, ir_version));
}

// A data file that is missing or cut short is one fault, however many weights it holds.
static tn_text weight_cause(const tn_weight *weight, tn_status error) {
  tn_text cause = {0};
  const char *location = weight->is_external ? tn_external_location(weight) : NULL;
  if (location && error) tn_text_add(&cause, "data %d %s", tn_status_code(error), location);
  return cause;
}

static const char *unless_empty(const tn_text *text) { return text->length ? text->chars : NULL; }

// The weight's readers are still checked against its type and shape, if those are sound.
static tn_status drop_weight(tn_checker *checker, tn_value *value) {
  const tn_weight *weight = value->weight;
  value->weight = NULL;
  size_t count;
  tn_status unsound = tn_weight_check(weight, &count);
  tn_status_free(unsound);
  if (unsound) return NULL;
  tn_operand *facts;
  TN_TRY(tn_value_facts(&checker->inference, value, &facts));
  *facts = tn_weight_facts(weight);
  return NULL;
}

static tn_status check_weight(tn_checker *checker, tn_graph *graph, const tn_weight *weight) {
  tn_faults *faults = &checker->faults;
  tn_value *value = tn_graph_find(graph, tn_or_empty(weight->name));
  int64_t ir_version = graph->model->ir_version;
  if (!*value->name)
    TN_TRY(tn_add_fault(faults, (tn_fault){graph}, TN_INVALID("a weight has no name")));
  else if (!value->is_input && ir_version > 0 && ir_version < TN_PLAIN_WEIGHTS_IR)
    TN_TRY(tn_add_fault(faults, (tn_fault){graph, .cause = "hidden weights"},
                        TN_INVALID("the weight '%s' is not among the inputs, as it must be before "
                                   "IR version %d",
                                   value->name, TN_PLAIN_WEIGHTS_IR)));
  TN_TRY(tn_check_type_age(checker, value, weight->type));
  tn_status error = tn_weight_verify(graph->model, weight);
  if (!error) return NULL;
  tn_text cause = weight_cause(weight, error);
  TN_TRY(tn_add_fault(faults, (tn_fault){graph, .cause = unless_empty(&cause)}, error));
  return value->weight == weight ? drop_weight(checker, value) : NULL;
}

tn_status tn_check_weights(tn_checker *checker, tn_graph *graph) {
  for (size_t i = 0; i < graph->weights.count; i++)
    TN_TRY(check_weight(checker, graph, graph->weights.items[i]));
  for (size_t i = 0; i < graph->sparse_weights.count; i++) {
    const tn_sparse_weight *sparse = graph->sparse_weights.items[i];
    tn_status error = tn_sparse_weight_expand(graph->model, sparse, NULL);
    if (error)
      tn_graph_find(graph, tn_or_empty(sparse->values ? sparse->values->name : NULL))
          ->sparse_weight = NULL;
    TN_TRY(tn_add_fault(&checker->faults, (tn_fault){graph}, error));
  }
  return NULL;
}

// What holds for any operator's attributes.
static tn_status check_attribute(const tn_checker *checker, const tn_node *node,
                                 const tn_attribute *attribute, tn_text *cause) {
  tn_model *model = node->graph->model;
  const char *name = tn_or_empty(attribute->name);
  if (!*name) return TN_INVALID("it has an attribute without a name");
  if (tn_node_attribute(node, name) != attribute)
    return TN_INVALID("it has two attributes named '%s'", name);
  const char *reference = tn_or_empty(attribute->reference);
  if (*reference && checker->faults.function &&
      !tn_function_has_attribute(checker->faults.function, reference))
    return TN_INVALID("its attribute '%s' refers to '%s', which the function does not have", name,
                      reference);
  bool has_kind = attribute->kind > 0 && attribute->kind < TN_ATTRIBUTE_KIND_COUNT;
  if (!has_kind && model->ir_version >= FIRST_IR_WITH_KINDS)
    return TN_INVALID("its attribute '%s' does not say what type it has", name);
  tn_attribute_kind kind = tn_attribute_kind_of(attribute);
  uint32_t others = tn_attribute_contents(attribute) & ~(1U << kind);
  if (others)
    return TN_INVALID("its attribute '%s' is of type %s, but holds %s", name,
                      tn_attribute_kind_name(kind),
                      tn_attribute_kind_name((tn_attribute_kind)__builtin_ctz(others)));
  tn_status error = NULL;
  if (attribute->tensor) {
    error = tn_weight_verify(model, attribute->tensor);
    *cause = weight_cause(attribute->tensor, error);
  }
  for (size_t i = 0; !error && i < attribute->tensors.count; i++)
    error = tn_weight_verify(model, attribute->tensors.items[i]);
  if (!error && attribute->sparse_tensor)
    error = tn_sparse_weight_expand(model, attribute->sparse_tensor, NULL);
  return tn_explain(error, "its attribute '%s'", name);
}

static const char *domain_text(const char *domain) { return *domain ? domain : "ai.onnx"; }

static tn_status check_import(const tn_checker *checker, const tn_node *node, tn_text *cause) {
  const tn_model *model = node->graph->model;
  const tn_function *function = checker->faults.function;
  const char *domain = tn_canonical_domain(node->domain);
  bool is_implied = !model->opsets.count && model->ir_version < TN_FIRST_IR_WITH_OPSETS;
  int newest = tn_newest_opset(domain);
  tn_status error = NULL;
  if (!is_implied && !tn_opset_version(function ? &function->opsets : &model->opsets, domain))
    error = TN_INVALID("the %s imports no opset for its domain, %s",
                       function ? "function" : "model", domain_text(domain));
  else if (newest && node->opset > newest)
    error = tn_fail(TN_UNSUPPORTED, "it is not checked: Tenon knows %s up to opset %d, not %d",
                    domain_text(domain), newest, node->opset);
  if (error)
    tn_text_add(cause, "import %d %p %s", tn_status_code(error), (const void *)function, domain);
  return error;
}

// What ONNX demands beyond what running needs.
static tn_status check_strictly(const tn_node *node, const tn_schema *schema) {
  if (schema->deprecated)
    return TN_INVALID("the operator was removed from ONNX in opset %d", schema->since);
  size_t inputs = node->inputs.count;
  if (inputs && !tn_schema_parameter(schema->inputs, schema->input_count, inputs - 1))
    return TN_INVALID("it has more than %zu inputs, counting empty names", schema->input_count);
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_parameter *parameter = tn_schema_parameter(schema->outputs, schema->output_count, i);
    if (!parameter)
      return TN_INVALID("it has more than %zu outputs, counting empty names", schema->output_count);
    if (!node->outputs.items[i] && parameter->multiplicity == TN_ONE)
      return TN_INVALID("its output %zu ('%s') has no name", i, parameter->name);
  }
  int outer = tn_opset_version(&node->graph->model->opsets, node->domain);
  const tn_schema *outer_schema = tn_find_schema(schema->domain, schema->name, outer);
  if (outer_schema && outer_schema != schema)
    return TN_INVALID("it is version %d in the function's opset, but version %d in the model's",
                      schema->since, outer_schema->since);
  return NULL;
}

static tn_status check_call(tn_checker *checker, tn_node *node, const tn_function *callee,
                            bool *is_usable) {
  tn_status error = tn_check_call(node, callee);
  *is_usable = !error;
  if (error) return tn_add_fault(&checker->faults, (tn_fault){.node = node}, error);
  if (checker->faults.function)
    TN_APPEND(checker->faults.arena, checker->calls,
              (tn_function_call){checker->faults.function, node, callee});
  return NULL;
}

static tn_status describe_stranger(const tn_node *node, const tn_schema *schema, bool runs) {
  const char *domain = tn_canonical_domain(node->domain);
  int newest = tn_newest_opset(domain);
  if (!schema && tn_find_schema(domain, node->op_type, newest))
    return TN_INVALID("the operator is newer than opset %d of %s", node->opset,
                      domain_text(domain));
  if (!schema && newest)
    return tn_fail(runs ? TN_UNSUPPORTED : TN_BAD_MODEL, "%s has no such operator%s",
                   domain_text(domain), runs ? ", but Tenon runs it" : "");
  if (runs) return NULL;
  return tn_fail(TN_UNSUPPORTED,
                 "Tenon does not know this operator of %s, and takes its results as declared",
                 domain_text(domain));
}

static tn_status check_operator(tn_checker *checker, tn_node *node, bool *is_usable) {
  tn_function *callee;
  TN_TRY(tn_called_function(&checker->functions, node, &callee));
  if (callee) return check_call(checker, node, callee, is_usable);
  const char *domain = tn_canonical_domain(node->domain);
  const tn_schema *schema = tn_find_schema(domain, node->op_type, node->opset);
  tn_status error = schema ? tn_schema_check_node(schema, node) : NULL;
  if (schema && !error) error = check_strictly(node, schema);
  if (error) return tn_blame_node(checker, node, NULL, error);
  bool runs = tn_node_operator(node);
  error = describe_stranger(node, schema, runs);
  *is_usable = runs && tn_status_code(error) != TN_BAD_MODEL;
  if (!error) return NULL;
  tn_text cause = {0};
  tn_text_add(&cause, "operator %d %s:%s", node->opset, domain, node->op_type);
  return tn_blame_node(checker, node, cause.chars, error);
}

tn_status tn_check_node(tn_checker *checker, tn_node *node, bool *is_usable) {
  *is_usable = false;
  if (!*tn_or_empty(node->op_type))
    return tn_blame_node(checker, node, NULL, TN_INVALID("it names no operator"));
  if (!node->inputs.count && !node->outputs.count)
    return tn_blame_node(checker, node, NULL, TN_INVALID("it has neither inputs nor outputs"));
  tn_text cause = {0};
  tn_status error = NULL;
  for (size_t i = 0; !error && i < node->attributes.count; i++)
    error = check_attribute(checker, node, node->attributes.items[i], &cause);
  if (!error) error = check_import(checker, node, &cause);
  if (error) return tn_blame_node(checker, node, unless_empty(&cause), error);
  return check_operator(checker, node, is_usable);
}
