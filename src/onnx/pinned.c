// The weights that other readers look for only inside the model.
#include "onnx/external.h"

typedef struct pinner {
  bool over_limit;
  tn_arena *arena;
  tn_map *pinned;
} pinner;

static tn_status pin(tn_weight *weight, pinner *p) {
  tn_weight **key;
  if (!weight) return NULL;
  TN_TRY(tn_arena_copy(p->arena, &weight, sizeof(void *), &key));
  return tn_map_put(p->arena, p->pinned, key, sizeof(void *), weight);
}

static tn_status pin_sparse(pinner *p, const tn_sparse_weight *sparse) {
  if (!sparse) return NULL;
  TN_TRY(pin(sparse->indices, p));
  return p->over_limit ? NULL : pin(sparse->values, p);
}

static tn_weight *weight_behind(const tn_value *value) {
  if (!value || !tn_node_is(value->producer, "Constant")) return value ? value->weight : NULL;
  const tn_attribute *attribute = tn_node_attribute(value->producer, "value");
  return attribute ? attribute->tensor : NULL;
}

// Neither onnx nor ONNX Runtime opens a data file for a sparse tensor or during shape inference,
// and the latter does not for the attributes of ai.onnx.ml.
static tn_status pin_in_graph(tn_graph *graph, void *state) {
  pinner *p = state;
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    TN_TRY(pin_sparse(p, graph->sparse_weights.items[i]));
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    if (tn_node_is(node, "Split") || tn_node_is(node, "SplitToSequence"))
      TN_TRY(pin(weight_behind(tn_node_input(node, 1)), p));
    if (tn_node_is(node, "OneHot") && node->opset < 11)
      TN_TRY(pin(weight_behind(tn_node_input(node, 0)), p));
    bool is_classical = !strcmp(tn_or_empty(node->domain), "ai.onnx.ml");
    for (size_t j = 0; j < node->attributes.count; j++) {
      TN_TRY(pin_sparse(p, node->attributes.items[j]->sparse_tensor));
      if (is_classical && !p->over_limit) TN_TRY(pin(node->attributes.items[j]->tensor, p));
    }
  }
  return NULL;
}

tn_status tn_pin_weights(tn_model *model, bool over_limit, tn_arena *arena, tn_map *pinned) {
  pinner *p = &(pinner){over_limit, arena, pinned};
  for (size_t i = 0; i < model->functions.count; i++) {
    tn_function *function = model->functions.items[i];
    TN_TRY(tn_graph_visit_all(&function->body, pin_in_graph, p));
    for (size_t j = 0; j < function->attribute_defaults.count; j++)
      TN_TRY(pin(function->attribute_defaults.items[j]->tensor, p));
  }
  return tn_graph_visit_all(model->graph, pin_in_graph, p);
}
