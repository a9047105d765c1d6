// What a rule can find out about its node.
#include "passes/opset_rewrite.h"

#include <math.h>
#include <stdio.h>

#include "graph/weight.h"
#include "tensor/convert.h"

// Larger constants count as unknown, so that weights stay in their files.
enum { MAX_READ_ELEMENTS = 1 << 16 };

bool tn_record(tn_rewrite *r, tn_status status) {
  if (r->build.error)
    tn_status_free(status);
  else
    r->build.error = status;
  return !r->build.error;
}

void tn_refuse_node(tn_rewrite *r, const char *format, ...) {
  tn_text reason;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason.chars, sizeof reason.chars, format, arguments);
  va_end(arguments);
  tn_record(r, tn_fail(TN_UNSUPPORTED, "%s", reason.chars));
}

static bool refers_to_caller(const tn_node *node) {
  for (size_t i = 0; i < node->attributes.count; i++)
    if (*tn_or_empty(node->attributes.items[i]->reference)) return true;
  return false;
}

tn_status tn_learn_node(tn_conversion *conversion, const tn_node *node) {
  tn_inference *inference = conversion->inference;
  if (refers_to_caller(node) || tn_node_has_graphs(node)) return NULL;
  tn_status status = tn_infer_node(inference, node);
  // The node may yet change, and be inferred again.
  if (node->id < inference->operations.count) inference->operations.items[node->id] = NULL;
  for (size_t i = 0; status && i < node->outputs.count; i++) {
    tn_operand *facts = (tn_operand *)tn_known_facts(inference, node->outputs.items[i]);
    if (facts) *facts = (tn_operand){.rank = -1};
  }
  return tn_excuse(status);
}

const tn_operand *tn_facts_of(const tn_rewrite *r, const tn_value *value) {
  static const tn_operand unknown = {.rank = -1};
  const tn_operand *facts = tn_known_facts(r->conversion->inference, value);
  return facts ? facts : &unknown;
}

const tn_operand *tn_input_facts(const tn_rewrite *r, size_t input) {
  return tn_facts_of(r, tn_node_input(r->node, input));
}

bool tn_uses_output(const tn_rewrite *r, size_t output) {
  return output < r->output_count && r->outputs[output] && r->outputs[output]->uses;
}

int64_t tn_known_size(const tn_operand *facts, int axis) {
  if (axis < 0) axis += facts->rank;
  return axis >= 0 && axis < facts->rank && tn_dim_is_constant(facts->dims[axis])
             ? facts->dims[axis]
             : -1;
}

// The weight behind an initializer or a Constant node.
static tn_weight *stored_tensor(const tn_value *value) {
  if (!tn_node_is(value->producer, "Constant")) return value->weight;
  const tn_attribute *held = tn_node_attribute(value->producer, "value");
  return held ? held->tensor : NULL;
}

const tn_operand *tn_constant_of(tn_rewrite *r, const tn_value *value) {
  tn_operand *facts = (tn_operand *)tn_known_facts(r->conversion->inference, value);
  if (!facts || !tn_operand_is_concrete(facts) || tn_dtype_classify(facts->type) == TN_CLASS_OTHER)
    return NULL;
  if (facts->data || !tn_operand_count(facts)) return facts;
  tn_weight *weight = stored_tensor(value);
  tn_tensor *tensor;
  if (!weight || tn_operand_count(facts) > MAX_READ_ELEMENTS ||
      !tn_record(r, tn_weight_load(r->node->graph->model, weight, &tensor)))
    return NULL;
  *facts = tn_operand_of(tensor);
  return facts;
}

bool tn_input_bounds(tn_rewrite *r, size_t input, double *least, double *greatest) {
  const tn_operand *constant = tn_constant_of(r, tn_node_input(r->node, input));
  *least = INFINITY;
  *greatest = -INFINITY;
  for (size_t i = 0; constant && i < tn_operand_count(constant); i++) {
    double element = tn_element_real(constant->type, constant->data, i);
    *least = fmin(*least, element);
    *greatest = fmax(*greatest, element);
  }
  return constant;
}

static const char *input_name(const tn_rewrite *r, size_t input) {
  const tn_parameter *parameter =
      r->before ? tn_schema_parameter(r->before->inputs, r->before->input_count, input) : NULL;
  return parameter ? parameter->name : "input";
}

int tn_need_rank(tn_rewrite *r, size_t input) {
  int rank = tn_input_facts(r, input)->rank;
  if (rank < 0) tn_refuse_node(r, "the rank of its input '%s' is unknown", input_name(r, input));
  return TN_MAX(rank, 0);
}

tn_dtype tn_need_type(tn_rewrite *r, size_t input) {
  tn_dtype type = tn_input_facts(r, input)->type;
  if (!type) tn_refuse_node(r, "the type of its input '%s' is unknown", input_name(r, input));
  return type ? type : TN_FLOAT32;
}

int tn_need_axis(tn_rewrite *r, int64_t axis, int rank) {
  int found = 0;
  return tn_record(r, tn_normalize_axis(axis, rank, &found)) ? found : 0;
}

const tn_operand *tn_need_constant(tn_rewrite *r, size_t input) {
  static const tn_operand empty = {.type = TN_INT64, .rank = 1};
  const tn_operand *constant = tn_constant_of(r, tn_node_input(r->node, input));
  if (!constant) tn_refuse_node(r, "its input '%s' is not a constant", input_name(r, input));
  return constant ? constant : &empty;
}

int tn_need_axes(tn_rewrite *r, size_t input, int rank, int64_t axes[TN_MAX_RANK]) {
  const tn_operand *given = tn_has_input(r, input) ? tn_need_constant(r, input) : NULL;
  size_t count = given ? tn_operand_count(given) : (size_t)rank;
  if (count > (size_t)rank) tn_refuse_node(r, "it has %zu axes for a rank of %d", count, rank);
  for (size_t i = 0; !tn_failed(r) && i < count; i++)
    axes[i] =
        given ? tn_need_axis(r, tn_element_integer(given->type, given->data, i), rank) : (int64_t)i;
  return tn_failed(r) ? 0 : (int)count;
}

const tn_attribute *tn_need_attribute(tn_rewrite *r, const char *name) {
  const tn_attribute *given = tn_node_attribute(r->node, name);
  if (!given || !*tn_or_empty(given->reference)) return given;
  tn_refuse_node(r, "its attribute '%s' depends on the function's caller", name);
  return NULL;
}

static tn_formula_term need_term(tn_rewrite *r, const char *name) {
  tn_need_attribute(r, name);
  return tn_attribute_term(r, name);
}

int64_t tn_need_int(tn_rewrite *r, const char *name) { return need_term(r, name).integer; }

double tn_need_real(tn_rewrite *r, const char *name) { return need_term(r, name).real; }

bool tn_need_choice(tn_rewrite *r, const char *name, const char *choice) {
  return !strcmp(tn_or_empty(need_term(r, name).string), choice);
}

int64_t tn_need_entry(tn_rewrite *r, const char *name, size_t index, int64_t fallback) {
  const tn_attribute *list = tn_need_attribute(r, name);
  return list && index < list->integers.count ? list->integers.items[index] : fallback;
}

static tn_status name_output(tn_node *node, size_t index) {
  if (index == node->outputs.count) TN_APPEND(&node->graph->model->arena, node->outputs, NULL);
  tn_value **output = &node->outputs.items[index];
  if (!*output) TN_TRY(tn_graph_add_value(node->graph, "unused", output));
  (*output)->producer = node;
  return NULL;
}

void tn_set_output_count(tn_rewrite *r, size_t count) {
  tn_node *node = r->node;
  while (!tn_failed(r) && node->outputs.count > count) {
    tn_value *last = node->outputs.items[--node->outputs.count];
    if (last && last->uses)
      tn_refuse_node(r, "its output %zu has no counterpart", node->outputs.count);
    if (last) last->producer = NULL;
  }
  for (size_t i = 0; !tn_failed(r) && i < count; i++) tn_record(r, name_output(node, i));
}

void tn_rename_operator(tn_rewrite *r, const char *op_type) {
  r->node->op_type = op_type;
  r->after = tn_find_schema(tn_canonical_domain(r->node->domain), op_type, r->next_opset);
}
