// Scaling and shifting by constants, as a Mul and an Add.
#include <math.h>

#include "graph/edit.h"
#include "graph/match.h"
#include "graph/weight.h"
#include "ops/helpers.h"
#include "passes/passes.h"

// Larger constants may be shared, and are not worth a second copy.
enum { MAX_FACTORS = 1 << 16 };

// Node i reads the constant at FACTORS + i.
enum { LAST_ADD, LAST_MUL, FIRST_ADD, FIRST_MUL, FACTORS, X = 2 * FACTORS, ENTRIES };

static const tn_pattern pattern[ENTRIES] = {
    [LAST_ADD] = {"Add", {LAST_MUL, FACTORS + LAST_ADD}},
    [LAST_MUL] = {"Mul", {FIRST_ADD, FACTORS + LAST_MUL}},
    [FIRST_ADD] = {"Add", {FIRST_MUL, FACTORS + FIRST_ADD}},
    [FIRST_MUL] = {"Mul", {X, FACTORS + FIRST_MUL}},
};

static bool has_like_constants(const tn_inference *inference, const tn_match *match) {
  const tn_operand *shape = tn_known_facts(inference, match->values[FACTORS]);
  for (int i = 0; i < FACTORS; i++) {
    const tn_value *value = match->values[FACTORS + i];
    const tn_operand *own = tn_known_facts(inference, value);
    // Old opsets have attributes that change how they broadcast.
    if (!value->weight || match->values[i]->producer->attributes.count || own->type != TN_FLOAT32 ||
        own->rank != shape->rank ||
        memcmp(own->dims, shape->dims, (size_t)own->rank * sizeof *own->dims) != 0)
      return false;
  }
  return tn_operand_count(shape) <= MAX_FACTORS;
}

static tn_status add_constant(tn_graph *graph, const tn_operand *shape, const double *elements,
                              tn_value **constant) {
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(graph, "affine_factor", constant));
  TN_TRY(tn_tensor_create((tn_context *)graph->model->arena.context, TN_FLOAT32, shape->rank,
                          shape->dims, &tensor));
  tn_convert(TN_FLOAT64, elements, TN_FLOAT32, tensor->data, tensor->count);
  tn_status status = tn_value_set_tensor(*constant, tensor);
  tn_tensor_release(tensor);
  return status;
}

tn_status tn_replace_with_affine(tn_inference *inference, tn_node **replaced, size_t count,
                                 tn_value *x, const tn_operand *shape, const double *scales,
                                 const double *shifts) {
  tn_graph *graph = replaced[0]->graph;
  tn_value *result = replaced[0]->outputs.items[0];
  tn_value *factors[2] = {x};
  tn_value *terms[2];
  TN_TRY(add_constant(graph, shape, scales, &factors[1]));
  TN_TRY(add_constant(graph, shape, shifts, &terms[1]));
  TN_TRY(tn_graph_add_value(graph, "affine_scaled", &terms[0]));
  tn_node *scale;
  tn_node *shift;
  TN_TRY(tn_graph_add_node(
      graph, &(tn_node_spec){"Mul", TN_BROADCASTING_OPSET, factors, 2, terms[0]}, &scale));
  TN_TRY(tn_graph_add_node(graph, &(tn_node_spec){"Add", TN_BROADCASTING_OPSET, terms, 2, result},
                           &shift));
  TN_TRY(tn_node_take_place_of(scale, replaced, count));
  shift->origins = scale->origins;
  TN_TRY(tn_infer_node(inference, scale));
  return tn_infer_node(inference, shift);
}

static tn_status merge(tn_inference *inference, const tn_match *match, tn_arena *scratch) {
  const tn_operand shape = *tn_known_facts(inference, match->values[FACTORS]);
  size_t count = tn_operand_count(&shape);
  tn_node *replaced[FACTORS];
  const float *given[FACTORS];
  for (int i = 0; i < FACTORS; i++) {
    replaced[i] = match->values[i]->producer;
    tn_tensor *tensor;
    TN_TRY(tn_weight_load(replaced[i]->graph->model, match->values[FACTORS + i]->weight, &tensor));
    given[i] = tensor->data;
  }
  double *scales;
  double *shifts;
  TN_TRY(TN_NEW(scratch, scales, count));
  TN_TRY(TN_NEW(scratch, shifts, count));
  for (size_t i = 0; i < count; i++) {
    scales[i] = (double)given[FIRST_MUL][i] * given[LAST_MUL][i];
    shifts[i] = (double)given[FIRST_ADD][i] * given[LAST_MUL][i] + given[LAST_ADD][i];
    // Factors that leave float32's range together may each be harmless alone.
    if ((scales[i] != 0 && !isnormal((float)scales[i])) || !isfinite((float)shifts[i])) return NULL;
  }
  // In the order of the arithmetic, and once for a pair that stands for one node.
  tn_label_list labels = {0};
  for (int i = FACTORS; i--;) {
    tn_label_list *own = &replaced[i]->origins;
    bool is_repeat = i < FIRST_MUL && own->items == replaced[i + 1]->origins.items;
    for (size_t j = 0; !is_repeat && j < own->count; j++)
      TN_APPEND(&replaced[i]->graph->model->arena, labels, own->items[j]);
    own->count = 0;
  }
  replaced[0]->origins = labels;
  return tn_replace_with_affine(inference, replaced, FACTORS, match->values[X], &shape, scales,
                                shifts);
}

tn_status tn_merge_affine_pairs(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    tn_match match;
    if (!tn_match_pattern(pattern, tn_node_output(graph->nodes.items[i], 0), &match)) continue;
    // Either input of the first Mul fits either entry.
    tn_value *first = match.values[X];
    if (first->weight) {
      match.values[X] = match.values[FACTORS + FIRST_MUL];
      match.values[FACTORS + FIRST_MUL] = first;
    }
    if (!has_like_constants(inference, &match)) continue;
    tn_arena scratch = {graph->model->arena.context};
    tn_status status = merge(inference, &match, &scratch);
    tn_arena_free(&scratch);
    TN_TRY(status);
  }
  return tn_graph_tidy(graph);
}
