// The operators of ai.onnx.ml that have had more than one version.
#include <math.h>

#include "ops/column.h"
#include "passes/opset_trees.h"
#include "tensor/convert.h"

static void move_attribute(tn_rewrite *r, const char *from, const char *to) {
  const tn_attribute *given = tn_need_attribute(r, from);
  if (!given) return;
  tn_attribute moved = *given;
  moved.name = to;
  tn_node_remove_attribute(r->node, from);
  tn_record(r, tn_node_add_attribute(r->node, &moved));
}

// The first version numbered its classes, and went whichever way its input's type asked.
static void classes_up(tn_rewrite *r) {
  const tn_attribute *classes = tn_need_attribute(r, "classes_strings");
  bool encodes = tn_need_type(r, 0) == TN_STRING;
  r->fold_limit = SIZE_MAX;
  tn_spell(r, "@%s_int64s = Range(int64(0), %zu, 1); @default_%s = _", encodes ? "values" : "keys",
           classes ? classes->strings.count : 0, encodes ? "string" : "int64");
  move_attribute(r, "classes_strings", encodes ? "keys_strings" : "values_strings");
}

static void classes_down(tn_rewrite *r) {
  bool encodes = tn_need_attribute(r, "keys_strings") && tn_need_attribute(r, "values_int64s");
  if (!encodes && !(tn_need_attribute(r, "keys_int64s") && tn_need_attribute(r, "values_strings")))
    tn_refuse_node(r, "the first opset maps only between strings and integers");
  move_attribute(r, encodes ? "keys_strings" : "values_strings", "cats_strings");
  move_attribute(r, encodes ? "values_int64s" : "keys_int64s", "cats_int64s");
  tn_spell(r, "@default_float = _");
  tn_rename_operator(r, "CategoryMapper");
}

static tn_column read_tensor(tn_rewrite *r, const char *name) {
  tn_column column = {0};
  // Strings in the column must outlive the rule.
  tn_decoder decoder = {NULL, r->node, r->before, &r->node->graph->model->arena};
  if (tn_need_attribute(r, name)) tn_record(r, tn_decode_column(&decoder, TN_NAMES(name), &column));
  tn_node_remove_attribute(r->node, name);
  return tn_failed(r) ? (tn_column){0} : column;
}

static tn_status list_column(tn_node *node, const tn_column *column, const char *const names[3],
                             bool must_be_exact) {
  tn_arena *arena = &node->graph->model->arena;
  bool is_real = tn_dtype_classify(column->type) == TN_CLASS_FLOAT;
  tn_attribute list = column->type == TN_STRING
                          ? (tn_attribute){names[2], .kind = TN_ATTRIBUTE_STRINGS}
                      : is_real ? (tn_attribute){names[0], .kind = TN_ATTRIBUTE_FLOATS}
                                : (tn_attribute){names[1], .kind = TN_ATTRIBUTE_INTS};
  if (!list.name)
    return tn_fail(TN_BAD_MODEL, "it has a tensor of %s for '%s'", tn_dtype_name(column->type),
                   names[0]);
  for (size_t i = 0; i < column->count; i++) {
    if (column->type == TN_STRING) {
      TN_APPEND(arena, list.strings, ((const tn_bytes *)column->items)[i]);
    } else if (is_real) {
      double real = tn_element_real(column->type, column->items, i);
      if (must_be_exact && (float)real != real && !isnan(real))
        return tn_fail(TN_UNSUPPORTED, "its '%s' do not fit in float32", list.name);
      TN_APPEND(arena, list.reals, (float)real);
    } else {
      TN_APPEND(arena, list.integers, tn_element_integer(column->type, column->items, i));
    }
  }
  return tn_node_add_attribute(node, &list);
}

static void default_down(tn_rewrite *r) {
  tn_column fallback = read_tensor(r, "default_tensor");
  if (!fallback.count) return;
  r->build.last = r->node;
  if (fallback.type == TN_STRING)
    tn_build_attribute(&r->build, (tn_attribute){"default_string", .kind = TN_ATTRIBUTE_STRING,
                                                 .string = *(const tn_bytes *)fallback.items});
  else if (tn_dtype_classify(fallback.type) == TN_CLASS_FLOAT)
    tn_build_float(&r->build, "default_float", tn_element_real(fallback.type, fallback.items, 0));
  else
    tn_build_int(&r->build, "default_int64", tn_element_integer(fallback.type, fallback.items, 0));
}

// Casts around the node then make up for narrower integers.
static void label_tensors_down(tn_rewrite *r) {
  tn_column keys = read_tensor(r, "keys_tensor");
  tn_column values = read_tensor(r, "values_tensor");
  if (keys.type)
    tn_record(r, list_column(r->node, &keys, TN_NAMES("keys_floats", "keys_int64s", "keys_strings"),
                             true));
  if (values.type)
    tn_record(r, list_column(r->node, &values,
                             TN_NAMES("values_floats", "values_int64s", "values_strings"), true));
  default_down(r);
  if (keys.type == TN_FLOAT64) tn_refuse_node(r, "its keys are float64");
  if (keys.type == TN_INT16 || keys.type == TN_INT32) tn_spell(r, "x0 = int64(x0)");
  if (values.type == TN_FLOAT64) tn_spell(r, "y0 = float64(Self())");
}

// The results are float32 either way, but a threshold that moved could send a row the other way.
static void tree_tensors_down(tn_rewrite *r) {
  static const char *const names[][2] = {{"nodes_values_as_tensor", "nodes_values"},
                                         {"nodes_hitrates_as_tensor", "nodes_hitrates"},
                                         {"base_values_as_tensor", "base_values"},
                                         {"class_weights_as_tensor", "class_weights"},
                                         {"target_weights_as_tensor", "target_weights"}};
  for (size_t i = 0; i < TN_COUNT_OF(names); i++) {
    tn_column column = read_tensor(r, names[i][0]);
    if (column.count)
      tn_record(r, list_column(r->node, &column, TN_NAMES(names[i][1], NULL), i == 0));
  }
}

#define OLDER_ENSEMBLES "TreeEnsembleClassifier TreeEnsembleRegressor"

const tn_opset_rule tn_ml_rules[] = {
    {"LabelEncoder", 2, classes_up, classes_down},
    {OLDER_ENSEMBLES, 3, .down = tree_tensors_down},
    {"LabelEncoder", 4, .down = label_tensors_down},
    {"TreeEnsemble", 5, .down = tn_ensemble_down},
    {OLDER_ENSEMBLES, 5, tn_ensemble_up},
    {0},
};
