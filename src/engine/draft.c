#include "engine/draft.h"

#include <assert.h>

#include "passes/passes.h"

enum { CLIP_ATTRIBUTES_OPSET = 6, SCALES_PER_GROUP_OPSET = 18 };

static tn_arena *arena_of(const tn_draft *d) { return &d->node->graph->model->arena; }

int tn_draft_opset(const char *op_type) {
  if (!strcmp(op_type, "GroupNormalization")) return SCALES_PER_GROUP_OPSET;
  return strcmp(op_type, "Clip") ? TN_DRAFT_OPSET : CLIP_ATTRIBUTES_OPSET;
}

tn_value *tn_draft_add(tn_draft *d, tn_draft_step next) {
  if (!d->error) d->error = tn_graph_add_value(d->node->graph, next.op_type, &next.output);
  next.stands_for = d->stands_for;
  assert(d->count < TN_MAX_DRAFT_STEPS);
  d->steps[d->count++] = next;
  return next.output;
}

static tn_status append_attribute(tn_arena *arena, tn_draft_step *last, tn_attribute attribute) {
  TN_APPEND(arena, last->attributes, attribute);
  return NULL;
}

void tn_draft_attribute(tn_draft *d, tn_attribute attribute) {
  if (!d->error) d->error = append_attribute(arena_of(d), &d->steps[d->count - 1], attribute);
}

void tn_draft_float(tn_draft *d, const char *name, double value) {
  tn_draft_attribute(d, (tn_attribute){name, .kind = TN_ATTRIBUTE_FLOAT, .real = (float)value});
}

void tn_draft_int(tn_draft *d, const char *name, int64_t value) {
  tn_draft_attribute(d, (tn_attribute){name, .kind = TN_ATTRIBUTE_INT, .integer = value});
}

static tn_status define_constant(tn_graph *graph, tn_dtype type, int rank, int64_t count,
                                 const void *elements, tn_value **value) {
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(graph, "constant", value));
  TN_TRY(tn_tensor_create((tn_context *)graph->model->arena.context, type, rank, &count, &tensor));
  tn_convert(type, elements, type, tensor->data, tensor->count);
  tn_status status = tn_value_set_tensor(*value, tensor);
  tn_tensor_release(tensor);
  return status;
}

tn_value *tn_draft_constant(tn_draft *d, tn_dtype type, int rank, int count, const void *elements) {
  tn_value *value = NULL;
  if (!d->error) d->error = define_constant(d->node->graph, type, rank, count, elements, &value);
  return value;
}

tn_value *tn_draft_scalar(tn_draft *d, double value) {
  return tn_draft_constant(d, TN_FLOAT32, 0, 1, &(float){(float)value});
}

tn_value *tn_draft_transpose(tn_draft *d, tn_value *value, int rank, const int64_t *order) {
  tn_attribute perm = {"perm", .kind = TN_ATTRIBUTE_INTS, .integers.count = (size_t)rank};
  if (!d->error)
    d->error =
        tn_arena_copy(arena_of(d), order, (size_t)rank * sizeof *order, &perm.integers.items);
  tn_value *result = TN_STEP(d, "Transpose", value);
  tn_draft_attribute(d, perm);
  return result;
}

tn_value *tn_draft_concat(tn_draft *d, int axis, tn_value *first, tn_value *second) {
  tn_value *result = TN_STEP(d, "Concat", first, second);
  tn_draft_int(d, "axis", axis);
  return result;
}

tn_value *tn_draft_add_optional(tn_draft *d, tn_value *value, tn_value *addend) {
  return addend ? TN_STEP(d, "Add", value, addend) : value;
}

static tn_status add_node(tn_graph *graph, const tn_draft_step *next) {
  size_t count = 0;
  while (count < TN_MAX_STEP_INPUTS && next->inputs[count]) count++;
  tn_node_spec spec = {next->op_type, tn_draft_opset(next->op_type), next->inputs, count,
                       next->output};
  tn_node *node;
  TN_TRY(tn_graph_add_node(graph, &spec, &node));
  node->origins = next->stands_for->origins;
  for (size_t i = 0; i < next->attributes.count; i++)
    TN_TRY(tn_node_add_attribute(node, &next->attributes.items[i]));
  return NULL;
}

tn_status tn_lower_by_draft(tn_inference *inference, tn_node *node, void (*fill)(tn_draft *d)) {
  tn_call call;
  TN_TRY(tn_inference_call(inference, node, false, &call));
  // Only float32 has kernels. The drafts rely on what the shape rule checked, given every rank.
  if (!tn_node_output(node, 0) || call.outputs[0]->type != TN_FLOAT32 || call.outputs[0]->rank < 0)
    return NULL;
  tn_draft d = {inference, node, &call, node};
  fill(&d);
  if (d.error || !d.count) return d.error;
  d.steps[d.count - 1].output = tn_node_output(node, 0);
  size_t first = node->graph->nodes.count;
  for (size_t i = 0; i < d.count; i++) TN_TRY(add_node(node->graph, &d.steps[i]));
  tn_node_remove(node);
  // A weight that the draft rearranges is still a constant, and so is packed ahead of time.
  return tn_fold_nodes_from(inference, node->graph, first);
}
