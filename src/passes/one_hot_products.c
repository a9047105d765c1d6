// A product of one-hot rows and a constant matrix picks rows of that matrix. Exporters write an
// embedding that way: MatMul(Cast(Equal(x, [k, k + 1, ...])), weights).
#include <math.h>

#include "graph/edit.h"
#include "graph/match.h"
#include "graph/weight.h"
#include "ops/elementwise.h"
#include "passes/passes.h"

enum { OPSET = 13 };
enum { PRODUCT, CAST, EQUAL, LEFT, RIGHT, WEIGHTS };

static const tn_pattern pattern[] = {
    [PRODUCT] = {"MatMul", {CAST, WEIGHTS}},
    [CAST] = {"Cast", {EQUAL}},
    [EQUAL] = {"Equal", {LEFT, RIGHT}},
    [WEIGHTS] = {0},
};

typedef struct lookup {
  tn_inference *inference;
  tn_match match;
  tn_value *x;
  int64_t first_key;
  tn_tensor *weights;
} lookup;

// Whether all elements along the last axis are one and the same.
static bool repeats_along_rows(const tn_inference *inference, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(inference, value);
  if (facts->rank < 1) return false;
  return facts->dims[facts->rank - 1] == 1 ||
         (tn_node_is(value->producer, "Expand") &&
          repeats_along_rows(inference, value->producer->inputs.items[0]));
}

// The keys must be a row of consecutive integers, one for each row of the weights.
static tn_status check_keys(lookup *l, const tn_value *value, bool *suits) {
  *suits = false;
  tn_tensor *keys;
  TN_TRY(tn_weight_load(l->inference->model, value->weight, &keys));
  int64_t rows = l->weights->dims[0];
  if (keys->type == TN_UINT64 || keys->type == TN_BOOL ||
      tn_dtype_classify(keys->type) == TN_CLASS_FLOAT ||
      tn_dtype_classify(keys->type) == TN_CLASS_OTHER || rows < 2 || keys->count != (size_t)rows ||
      keys->dims[keys->rank - 1] != rows || keys->rank > tn_known_facts(l->inference, l->x)->rank)
    return NULL;
  l->first_key = tn_element_integer(keys->type, keys->data, 0);
  *suits = l->first_key >= INT32_MIN && l->first_key <= INT32_MAX;
  for (int64_t i = 1; *suits && i < rows; i++)
    *suits = tn_element_integer(keys->type, keys->data, (size_t)i) == l->first_key + i;
  return NULL;
}

static tn_status check_match(lookup *l, bool *suits) {
  tn_value *const *values = l->match.values;
  bool keys_are_left = !values[RIGHT]->weight;
  const tn_value *keys = values[keys_are_left ? LEFT : RIGHT];
  const tn_operand *weights = tn_known_facts(l->inference, values[WEIGHTS]);
  const tn_formula_params *equal =
      tn_known_operation(l->inference, values[EQUAL]->producer)->params;
  l->x = values[keys_are_left ? RIGHT : LEFT];
  *suits = keys->weight && values[WEIGHTS]->weight && weights->type == TN_FLOAT32 &&
           weights->rank == 2 && !(equal && equal->has_axis) &&
           repeats_along_rows(l->inference, l->x);
  if (!*suits) return NULL;
  TN_TRY(tn_weight_load(l->inference->model, values[WEIGHTS]->weight, &l->weights));
  TN_TRY(check_keys(l, keys, suits));
  // Zero times an infinity would reach every row.
  for (size_t i = 0; *suits && i < l->weights->count; i++)
    *suits = isfinite(((const float *)l->weights->data)[i]);
  return NULL;
}

// Its elements are zeros, after the first `size` bytes.
static tn_status add_constant(const lookup *l, const tn_operand *shape, const void *data,
                              size_t size, tn_value **value) {
  tn_tensor *tensor;
  TN_TRY(tn_graph_add_value(l->match.values[PRODUCT]->graph, "lookup_constant", value));
  TN_TRY(tn_tensor_create((tn_context *)l->inference->arena.context, shape->type, shape->rank,
                          shape->dims, &tensor));
  memset(tensor->data, 0, tn_tensor_bytes(tensor));
  if (size) memcpy(tensor->data, data, size);
  tn_status status = tn_value_set_tensor(*value, tensor);
  tn_tensor_release(tensor);
  return status;
}

// Applies an operator to `l->x` and the number, if one is given. The result becomes `l->x`.
static tn_status apply(lookup *l, const char *op_type, const int64_t *number,
                       const tn_attribute *attribute) {
  const tn_node *product = l->match.values[PRODUCT]->producer;
  tn_value *inputs[2] = {l->x};
  if (number) TN_TRY(add_constant(l, &(tn_operand){TN_INT64}, number, sizeof *number, &inputs[1]));
  TN_TRY(tn_graph_add_value(product->graph, "lookup_index", &l->x));
  tn_node *node;
  TN_TRY(tn_graph_add_node(product->graph,
                           &(tn_node_spec){op_type, OPSET, inputs, number ? 2 : 1, l->x}, &node));
  node->origins = l->match.values[EQUAL]->producer->origins;
  if (attribute) TN_TRY(tn_node_add_attribute(node, attribute));
  return tn_infer_node(l->inference, node);
}

// The table gets a last row of zeros, which the indices -1 and `rows` both name.
static tn_status replace(lookup *l) {
  int64_t rows = l->weights->dims[0];
  TN_TRY(apply(l, "Gather", &(int64_t){0},
               &(tn_attribute){"axis", .kind = TN_ATTRIBUTE_INT, .integer = -1}));
  TN_TRY(
      apply(l, "Cast", NULL, &(tn_attribute){"to", .kind = TN_ATTRIBUTE_INT, .integer = TN_INT64}));
  TN_TRY(apply(l, "Max", &(int64_t){l->first_key - 1}, NULL));
  TN_TRY(apply(l, "Min", &(int64_t){l->first_key + rows}, NULL));
  if (l->first_key) TN_TRY(apply(l, "Sub", &l->first_key, NULL));
  tn_value *const *values = l->match.values;
  tn_value *inputs[2] = {[1] = l->x};
  TN_TRY(add_constant(l, &(tn_operand){TN_FLOAT32, 2, {rows + 1, l->weights->dims[1]}},
                      l->weights->data, tn_tensor_bytes(l->weights), &inputs[0]));
  tn_node *replaced[] = {values[PRODUCT]->producer, values[CAST]->producer,
                         values[EQUAL]->producer};
  tn_node *gather;
  TN_TRY(tn_graph_add_node(values[PRODUCT]->graph,
                           &(tn_node_spec){"Gather", OPSET, inputs, 2, values[PRODUCT]}, &gather));
  TN_TRY(tn_node_take_place_of(gather, replaced, TN_COUNT_OF(replaced)));
  return tn_infer_node(l->inference, gather);
}

tn_status tn_recognize_one_hot_products(tn_graph *graph, tn_inference *inference) {
  for (size_t i = 0, count = graph->nodes.count; i < count; i++) {
    const tn_node *node = graph->nodes.items[i];
    lookup l = {inference};
    bool suits = tn_node_is(node, "MatMul") && tn_node_output(node, 0) &&
                 tn_match_pattern(pattern, node->outputs.items[0], &l.match);
    if (suits) TN_TRY(check_match(&l, &suits));
    if (suits) TN_TRY(replace(&l));
  }
  return tn_graph_tidy(graph);
}
