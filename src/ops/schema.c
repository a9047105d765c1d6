#include "ops/schema.h"

#include "ops/schema_table.inc"

static int compare(const tn_schema *schema, const char *domain, const char *name) {
  int order = strcmp(schema->domain, domain);
  return order ? order : strcmp(schema->name, name);
}

const tn_schema *tn_find_schema(const char *domain, const char *name, int opset) {
  // The table is sorted by domain, name and version: find the last row that is not too late.
  size_t low = 0;
  for (size_t high = TN_COUNT_OF(schemas); low < high;) {
    size_t middle = (low + high) / 2;
    int order = compare(&schemas[middle], domain, name);
    if (order < 0 || (order == 0 && schemas[middle].since <= opset))
      low = middle + 1;
    else
      high = middle;
  }
  return low && !compare(&schemas[low - 1], domain, name) ? &schemas[low - 1] : NULL;
}

const tn_schema *tn_next_schema(const tn_schema *schema) {
  const tn_schema *next = schema + 1;
  return next < schemas + TN_COUNT_OF(schemas) && !compare(next, schema->domain, schema->name)
             ? next
             : NULL;
}

int tn_newest_opset(const char *domain) {
  int newest = 0;
  for (const tn_schema *schema = schemas; schema < schemas + TN_COUNT_OF(schemas); schema++)
    if (schema->since > newest && !strcmp(schema->domain, domain)) newest = schema->since;
  return newest;
}

const tn_attribute_rule *tn_schema_attribute(const tn_schema *schema, const char *name) {
  for (size_t i = 0; i < schema->attribute_count; i++)
    if (!strcmp(schema->attributes[i].name, name)) return &schema->attributes[i];
  return NULL;
}

const tn_parameter *tn_schema_parameter(const tn_parameter *list, size_t count, size_t index) {
  if (!list || !count) return NULL;
  const tn_parameter *last = &list[count - 1];
  return index < count || last->multiplicity == TN_MANY ? &list[TN_MIN(index, count - 1)] : NULL;
}

static tn_status check_values(const char *side, tn_value *const *values, size_t count,
                              const tn_parameter *list, size_t list_count, size_t minimum) {
  for (size_t i = 0; i < TN_MAX(count, minimum); i++) {
    const tn_parameter *parameter = tn_schema_parameter(list, list_count, i);
    bool given = i < count && values[i];
    if (!parameter && given)
      return tn_fail(TN_BAD_MODEL, "it has %zu %ss; at most %zu are allowed", count, side,
                     list_count);
    // An unused output may be left without a name.
    bool needed =
        parameter && parameter->multiplicity != TN_ONE_OR_NONE && (*side == 'i' || i >= count);
    if (needed && !given)
      return tn_fail(TN_BAD_MODEL, "its %s %zu ('%s') is missing", side, i, parameter->name);
  }
  return NULL;
}

const char *tn_attribute_kind_name(tn_attribute_kind kind) {
  static const char *const names[TN_ATTRIBUTE_KIND_COUNT] = {
      "undefined",      "float", "int",     "string",  "tensor", "graph",
      "floats",         "ints",  "strings", "tensors", "graphs", "sparse tensor",
      "sparse tensors", "type",  "types"};
  return names[kind];
}

static bool is_in_function(const tn_node *node) {
  while (node->graph->owner) node = node->graph->owner;
  return node->graph != node->graph->model->graph;
}

static tn_status check_attribute(const tn_schema *schema, const tn_node *node,
                                 const tn_attribute *attribute) {
  const char *name = tn_or_empty(attribute->name);
  const tn_attribute_rule *rule = tn_schema_attribute(schema, name);
  // ONNX leaves names that start with two underscores to tools.
  if (!rule && (schema->takes_any_attribute || !strncmp(name, "__", 2))) return NULL;
  if (!rule)
    return tn_fail(TN_BAD_MODEL, "it has an attribute '%s', which version %d of %s does not take",
                   name, schema->since, schema->name);
  bool refers = attribute->reference && *attribute->reference;
  if (refers && !is_in_function(node))
    return tn_fail(TN_BAD_MODEL, "its attribute '%s' refers to '%s' outside a function", name,
                   attribute->reference);
  tn_attribute_kind kind = tn_attribute_kind_of(attribute);
  if (kind != rule->kind && kind != TN_ATTRIBUTE_UNDEFINED)
    return tn_fail(TN_BAD_MODEL, "its attribute '%s' is of type %s; expected %s", name,
                   tn_attribute_kind_name(kind), tn_attribute_kind_name(rule->kind));
  if (refers) return NULL;
  if ((rule->kind == TN_ATTRIBUTE_TENSOR && !attribute->tensor) ||
      (rule->kind == TN_ATTRIBUTE_SPARSE_TENSOR && !attribute->sparse_tensor) ||
      (rule->kind == TN_ATTRIBUTE_GRAPH && !attribute->graph))
    return tn_fail(TN_BAD_MODEL, "its attribute '%s' holds no %s", name,
                   tn_attribute_kind_name(rule->kind));
  return NULL;
}

tn_status tn_schema_check_node(const tn_schema *schema, const tn_node *node) {
  TN_TRY(check_values("input", node->inputs.items, node->inputs.count, schema->inputs,
                      schema->input_count, schema->min_inputs));
  TN_TRY(check_values("output", node->outputs.items, node->outputs.count, schema->outputs,
                      schema->output_count, schema->min_outputs));
  for (size_t i = 0; i < node->attributes.count; i++)
    TN_TRY(check_attribute(schema, node, node->attributes.items[i]));
  for (size_t i = 0; i < schema->attribute_count; i++) {
    const tn_attribute_rule *rule = &schema->attributes[i];
    if (rule->required && !tn_node_attribute(node, rule->name))
      return tn_fail(TN_BAD_MODEL, "its attribute '%s' is missing", rule->name);
  }
  return NULL;
}
