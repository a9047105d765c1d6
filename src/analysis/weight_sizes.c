// The parameters and bytes of weights, from their types and shapes.
#include "analysis/cost.h"
#include "graph/constant.h"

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
  tn_constant constant = tn_constant_of_weight((tn_weight *)weight);
  size_t count = tn_constant_count(&constant);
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

static tn_weight_size size_of_node(const tn_node *node) {
  tn_constant constant;
  if (!tn_constant_of_node(node, &constant)) return (tn_weight_size){0};
  if (constant.weight) return tn_size_of_weight(constant.weight);
  if (constant.sparse) return tn_size_of_sparse_weight(constant.sparse);
  size_t count = (size_t)constant.length;
  return (tn_weight_size){count, constant.type == TN_STRING
                                     ? string_bytes(constant.elements, count)
                                     : count * tn_dtype_size((tn_dtype)constant.type)};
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
