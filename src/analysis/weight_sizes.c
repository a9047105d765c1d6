// The parameters and bytes of weights, from their types and shapes.
#include "analysis/cost.h"

static void add(tn_weight_size *total, tn_weight_size part) {
  total->parameters = tn_size_add(total->parameters, part.parameters);
  total->bytes = tn_size_add(total->bytes, part.bytes);
}

static size_t string_bytes(const tn_bytes *strings, size_t count) {
  size_t bytes = 0;
  for (size_t i = 0; i < count; i++) bytes += strings[i].size;
  return bytes;
}

tn_weight_size tn_size_of_weight(const tn_weight *weight) {
  if (!weight || weight->type <= 0 || weight->type >= TN_DTYPE_COUNT) return (tn_weight_size){0};
  size_t count = 1;
  for (size_t i = 0; i < weight->dims.count; i++)
    count = tn_size_mul(count, (size_t)TN_MAX(weight->dims.items[i], 0));
  if (weight->type != TN_STRING) {
    size_t bits = tn_size_mul(count, (size_t)tn_dtype_bits((tn_dtype)weight->type));
    return (tn_weight_size){count, tn_divide_up(bits, 8)};
  }
  if (weight->in_memory) return (tn_weight_size){count, string_bytes(weight->tensor->data, count)};
  return (tn_weight_size){count,
                          string_bytes(weight->extras.fields.items, weight->extras.fields.count)};
}

tn_weight_size tn_size_of_sparse_weight(const tn_sparse_weight *sparse) {
  if (!sparse) return (tn_weight_size){0};
  tn_weight_size size = tn_size_of_weight(sparse->values);
  add(&size, (tn_weight_size){0, tn_size_of_weight(sparse->indices).bytes});
  return size;
}

static tn_weight_size size_of_attribute(const tn_attribute *value) {
  // In a function, the caller's attribute holds the value.
  if (value->reference) return (tn_weight_size){0};
  switch (tn_attribute_kind_of(value)) {
    case TN_ATTRIBUTE_TENSOR: return tn_size_of_weight(value->tensor);
    case TN_ATTRIBUTE_SPARSE_TENSOR: return tn_size_of_sparse_weight(value->sparse_tensor);
    case TN_ATTRIBUTE_FLOAT: return (tn_weight_size){1, sizeof(float)};
    case TN_ATTRIBUTE_INT: return (tn_weight_size){1, sizeof(int64_t)};
    case TN_ATTRIBUTE_STRING: return (tn_weight_size){1, value->string.size};
    case TN_ATTRIBUTE_FLOATS:
      return (tn_weight_size){value->reals.count, value->reals.count * sizeof(float)};
    case TN_ATTRIBUTE_INTS:
      return (tn_weight_size){value->integers.count, value->integers.count * sizeof(int64_t)};
    case TN_ATTRIBUTE_STRINGS:
      return (tn_weight_size){value->strings.count,
                              string_bytes(value->strings.items, value->strings.count)};
    default: return (tn_weight_size){0};
  }
}

static tn_weight_size size_of_node(const tn_node *node) {
  bool holds_value = tn_node_is(node, "Constant") && !node->removed && node->attributes.count;
  return holds_value ? size_of_attribute(node->attributes.items[0]) : (tn_weight_size){0};
}

tn_weight_size tn_size_of_value(const tn_value *value) {
  if (!value) return (tn_weight_size){0};
  if (value->weight) return tn_size_of_weight(value->weight);
  return value->sparse_weight ? tn_size_of_sparse_weight(value->sparse_weight)
                              : size_of_node(value->producer);
}

static tn_status add_graph(tn_graph *graph, void *total) {
  for (size_t i = 0; i < graph->weights.count; i++)
    add(total, tn_size_of_weight(graph->weights.items[i]));
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    add(total, tn_size_of_sparse_weight(graph->sparse_weights.items[i]));
  for (size_t i = 0; i < graph->nodes.count; i++) add(total, size_of_node(graph->nodes.items[i]));
  return NULL;
}

tn_weight_size tn_size_of_model(const tn_model *model) {
  tn_weight_size total = {0};
  // Counting cannot fail.
  if (model->graph) tn_status_free(tn_graph_visit_all(model->graph, add_graph, &total));
  for (size_t i = 0; i < model->functions.count; i++)
    tn_status_free(tn_graph_visit_all(&model->functions.items[i]->body, add_graph, &total));
  return total;
}
