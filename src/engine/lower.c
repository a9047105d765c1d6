// Batch normalization with constant statistics is a Mul and an Add. As those, it folds into the
// weights before it or joins a chain, with no code of its own in the engine.
#include "engine/plan.h"
#include "graph/edit.h"
#include "ops/normalization.h"

// The earliest opset in which Mul and Add broadcast as NumPy does.
enum { BROADCASTING_OPSET = 7 };

static tn_status add_channel_constant(tn_graph *graph, const tn_call *call, const double *values,
                                      tn_value **constant) {
  int rank = call->inputs[0]->rank - 1;
  int64_t dims[TN_MAX_RANK] = {call->inputs[1]->dims[0]};
  for (int i = 1; i < rank; i++) dims[i] = 1;
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(graph, "batch_norm_factor", constant));
  TN_TRY(tn_tensor_create((tn_context *)call->scratch->context, TN_FLOAT32, rank, dims, &tensor));
  tn_convert(TN_FLOAT64, values, TN_FLOAT32, tensor->data, tensor->count);
  tn_status status = tn_value_set_tensor(*constant, tensor);
  tn_tensor_release(tensor);
  return status;
}

static tn_status lower(tn_inference *inference, tn_node *node) {
  for (size_t i = 1; i < node->inputs.count; i++)
    if (node->inputs.items[i] && !tn_value_is_constant(node->inputs.items[i])) return NULL;
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, true, &call));
  if (((const tn_normalization_params *)call.params)->training || call.inputs[1]->rank != 1)
    return NULL;
  // As a Mul, a symbolic channel count could broadcast where it should be an error.
  const tn_operand *x = call.inputs[0];
  if (x->type != TN_FLOAT32 || x->rank < 2 || !tn_dim_is_constant(x->dims[1])) return NULL;
  double *scales;
  double *shifts;
  TN_TRY(tn_batch_norm_factors(&call, &scales, &shifts));
  tn_graph *graph = node->graph;
  tn_value *factors[2] = {node->inputs.items[0]};
  tn_value *terms[2];
  TN_TRY(add_channel_constant(graph, &call, scales, &factors[1]));
  TN_TRY(add_channel_constant(graph, &call, shifts, &terms[1]));
  TN_TRY(tn_graph_add_value(graph, "batch_norm_scaled", &terms[0]));
  tn_node *scale;
  tn_node *shift;
  TN_TRY(tn_graph_add_node(graph, &(tn_node_spec){"Mul", BROADCASTING_OPSET, factors, 2, terms[0]},
                           &scale));
  TN_TRY(tn_graph_add_node(
      graph, &(tn_node_spec){"Add", BROADCASTING_OPSET, terms, 2, node->outputs.items[0]}, &shift));
  TN_TRY(tn_node_take_place_of(scale, &node, 1));
  shift->origins = scale->origins;
  TN_TRY(tn_infer_node(inference, scale));
  return tn_infer_node(inference, shift);
}

tn_status tn_lower_batch_norms(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (tn_node_is(graph->nodes.items[i], "BatchNormalization"))
      TN_TRY(lower(inference, graph->nodes.items[i]));
  return tn_graph_tidy(graph);
}
