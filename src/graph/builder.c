#include "graph/builder.h"

#include "tensor/convert.h"

static tn_arena *arena_of(const tn_builder *b) { return &b->graph->model->arena; }

tn_builder tn_builder_at(const tn_node *node) {
  const tn_value *output = tn_node_output(node, 0);
  return (tn_builder){node->graph, node->opset, output ? output->name : NULL, node->origins};
}

static tn_value *add_value(tn_builder *b, const char *kind) {
  tn_value *value = NULL;
  if (!b->error) b->error = tn_graph_add_value(b->graph, b->stem ? b->stem : kind, &value);
  return b->error ? NULL : value;
}

tn_value *tn_build_node(tn_builder *b, const char *op_type, tn_value *const *inputs, size_t count) {
  tn_node_spec spec = {op_type, b->opset, inputs, count, add_value(b, op_type)};
  while (spec.input_count && !inputs[spec.input_count - 1]) spec.input_count--;
  if (!b->error) b->error = tn_graph_add_node(b->graph, &spec, &b->last);
  if (b->error) return NULL;
  b->last->origins = b->origins;
  // The list is shared, so it must be copied before it grows.
  b->last->origins.capacity = b->origins.count;
  return spec.output;
}

static tn_status append_output(tn_node *node, tn_value *output) {
  TN_APPEND(&node->graph->model->arena, node->outputs, output);
  output->producer = node;
  return NULL;
}

tn_value *tn_build_output(tn_builder *b) {
  tn_value *output = b->error ? NULL : add_value(b, b->last->op_type);
  if (output) b->error = append_output(b->last, output);
  return b->error ? NULL : output;
}

void tn_build_attribute(tn_builder *b, tn_attribute attribute) {
  if (!b->error) b->error = tn_node_add_attribute(b->last, &attribute);
}

void tn_build_int(tn_builder *b, const char *name, int64_t value) {
  tn_build_attribute(b, (tn_attribute){name, .kind = TN_ATTRIBUTE_INT, .integer = value});
}

void tn_build_float(tn_builder *b, const char *name, double value) {
  tn_build_attribute(b, (tn_attribute){name, .kind = TN_ATTRIBUTE_FLOAT, .real = (float)value});
}

void tn_build_string(tn_builder *b, const char *name, const char *value) {
  tn_attribute attribute = {name, .kind = TN_ATTRIBUTE_STRING, .string.size = strlen(value)};
  if (!b->error)
    b->error = tn_arena_copy(arena_of(b), value, attribute.string.size, &attribute.string.data);
  tn_build_attribute(b, attribute);
}

void tn_build_ints(tn_builder *b, const char *name, const int64_t *values, size_t count) {
  tn_attribute attribute = {name, .kind = TN_ATTRIBUTE_INTS, .integers.count = count};
  if (!b->error)
    b->error =
        tn_arena_copy(arena_of(b), values, count * sizeof *values, &attribute.integers.items);
  tn_build_attribute(b, attribute);
}

void tn_build_result(tn_builder *b, tn_value *result) {
  if (b->error) return;
  tn_value_detach(b->last->outputs.items[0]);
  tn_value_detach(result);
  b->last->outputs.items[0] = result;
  result->producer = b->last;
}

tn_value *tn_build_constant(tn_builder *b, tn_dtype type, int rank, const int64_t *dims,
                            tn_dtype given, const void *elements) {
  tn_value *value = add_value(b, "constant");
  tn_tensor *tensor = NULL;
  if (!b->error)
    b->error = tn_tensor_create((tn_context *)arena_of(b)->context, type, rank, dims, &tensor);
  if (b->error) return NULL;
  if (tensor->count) tn_convert(given, elements, type, tensor->data, tensor->count);
  b->error = tn_value_set_tensor(value, tensor);
  tn_tensor_release(tensor);
  return b->error ? NULL : value;
}

tn_value *tn_build_scalar(tn_builder *b, tn_dtype type, double value) {
  return tn_build_constant(b, type, 0, NULL, TN_FLOAT64, &value);
}

tn_value *tn_build_list(tn_builder *b, const int64_t *values, size_t count) {
  return tn_build_constant(b, TN_INT64, 1, &(int64_t){(int64_t)count}, TN_INT64, values);
}
