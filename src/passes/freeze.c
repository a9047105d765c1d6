// Turning an input into a weight.
#include "graph/declared.h"
#include "graph/edit.h"
#include "graph/names.h"
#include "passes/interface.h"

static tn_status check_fit(const tn_port *port, const tn_tensor *tensor) {
  tn_declared_dim dims[TN_MAX_RANK] = {0};
  tn_declared_dim *listed[TN_MAX_RANK];
  bool is_empty_by_mistake = false;
  const tn_declared_shape *declared = tn_declared_shape_of(port->type);
  for (int i = 0; i < tensor->rank; i++) {
    dims[i].size = (tn_optional_int){tensor->dims[i], true};
    listed[i] = &dims[i];
    if (!tensor->dims[i] && declared && (size_t)i < declared->dims.count)
      is_empty_by_mistake |= tn_declared_size(declared->dims.items[i]) > 0;
  }
  tn_declared_shape shape = {{listed, (size_t)tensor->rank}};
  tn_type given = {.tensor = &(tn_type_detail){tensor->type, &shape}};
  if (tn_types_agree(port->type, &given) && !is_empty_by_mistake) return NULL;
  return tn_fail(TN_BAD_INPUT, "the input '%s' is %s, but its value is %s%s", port->value->name,
                 tn_declared_text(port->type).chars, tn_dtype_name(tensor->type),
                 tn_dims_text(tensor->rank, tensor->dims).chars);
}

static void drop_default(tn_graph *graph, tn_value *value) {
  size_t kept = 0;
  for (size_t i = 0; i < graph->weights.count; i++)
    if (graph->weights.items[i] != value->weight)
      graph->weights.items[kept++] = graph->weights.items[i];
  graph->weights.count = kept;
  kept = 0;
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    if (graph->sparse_weights.items[i] != value->sparse_weight)
      graph->sparse_weights.items[kept++] = graph->sparse_weights.items[i];
  graph->sparse_weights.count = kept;
  value->sparse_weight = NULL;
}

tn_status tn_freeze_input(tn_model *model, const char *name, tn_tensor *tensor) {
  tn_graph *graph = model->graph;
  tn_port *port;
  TN_TRY(tn_find_named_port(&graph->inputs, "input", name, &port));
  if (tn_dtype_is_container(tensor->type))
    return tn_fail(TN_UNSUPPORTED, "the input '%s' cannot be frozen: a weight cannot be a %s", name,
                   tn_dtype_name(tensor->type));
  TN_TRY(check_fit(port, tensor));
  drop_default(graph, port->value);
  // The caller's tensor may borrow memory that the model outlives.
  tn_tensor *own = tn_tensor_retain(tensor);
  tn_status status = tensor->is_borrowed ? tn_tensor_unshare(model->arena.context, &own) : NULL;
  if (!status) status = tn_value_set_tensor(port->value, own);
  tn_tensor_release(own);
  TN_TRY(status);
  port->value->is_input = false;
  size_t kept = 0;
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (graph->inputs.items[i] != port) graph->inputs.items[kept++] = graph->inputs.items[i];
  graph->inputs.count = kept;
  tn_raise_ir_version(model, TN_PLAIN_WEIGHTS_IR);
  return NULL;
}
