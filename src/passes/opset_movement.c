// Operators that make constants, or only change shapes and move elements.
#include <math.h>

#include "graph/weight.h"
#include "passes/opset_rewrite.h"
#include "tensor/convert.h"

// What an old opset cannot compute is stored instead, up to this many elements.
enum { MAX_STORED_ELEMENTS = 1 << 20 };

static tn_status tensor_of_facts(tn_model *model, const tn_operand *facts, tn_tensor **tensor) {
  TN_TRY(tn_tensor_create((tn_context *)model->arena.context, facts->type, facts->rank, facts->dims,
                          tensor));
  TN_TRY(tn_arena_adopt_tensor(&model->holdings, *tensor));
  if (!(*tensor)->count) return NULL;
  memcpy((*tensor)->data, facts->data, tn_tensor_bytes(*tensor));
  return tn_tensor_seal(model->arena.context, *tensor);
}

static tn_status hold_tensor(tn_node *node, const tn_attribute *given) {
  tn_model *model = node->graph->model;
  tn_tensor *tensor;
  if (given->sparse_tensor) {
    TN_TRY(tn_sparse_weight_expand(model, given->sparse_tensor, &tensor));
    TN_TRY(tn_arena_adopt_tensor(&model->holdings, tensor));
  } else {
    const tn_operand forms[] = {
        [TN_ATTRIBUTE_FLOAT] = {TN_FLOAT32, .data = (void *)&given->real},
        [TN_ATTRIBUTE_INT] = {TN_INT64, .data = (void *)&given->integer},
        [TN_ATTRIBUTE_STRING] = {TN_STRING, .data = (void *)&given->string},
        [TN_ATTRIBUTE_FLOATS] = {TN_FLOAT32, 1, {(tn_dim)given->reals.count}, given->reals.items},
        [TN_ATTRIBUTE_INTS] = {TN_INT64, 1, {(tn_dim)given->integers.count}, given->integers.items},
        [TN_ATTRIBUTE_STRINGS] = {
            TN_STRING, 1, {(tn_dim)given->strings.count}, given->strings.items}};
    if ((size_t)given->kind >= TN_COUNT_OF(forms) || !forms[given->kind].type) return NULL;
    TN_TRY(tensor_of_facts(model, &forms[given->kind], &tensor));
  }
  tn_attribute held = {"value", .kind = TN_ATTRIBUTE_TENSOR};
  TN_TRY(tn_weight_of_tensor(model, tensor, &held.tensor));
  tn_node_remove_attribute(node, given->name);
  return tn_node_add_attribute(node, &held);
}

static void constant_down(tn_rewrite *r) {
  for (size_t i = 0; i < r->before->attribute_count; i++) {
    const char *name = r->before->attributes[i].name;
    const tn_attribute *given =
        tn_schema_attribute(r->after, name) ? NULL : tn_need_attribute(r, name);
    if (given) tn_record(r, hold_tensor(r->node, given));
  }
}

static void fill_down(tn_rewrite *r) {
  const tn_attribute *given = tn_need_attribute(r, "value");
  tn_dtype type = given ? (tn_dtype)given->tensor->type : TN_FLOAT32;
  tn_tensor *tensor = NULL;
  if (r->after && type < TN_DTYPE_COUNT && r->after->outputs->types->tensors >> type & 1) return;
  if (given && !tn_record(r, tn_weight_load(r->node->graph->model, given->tensor, &tensor))) return;
  if (tensor && tensor->count != 1) tn_refuse_node(r, "its value has %zu elements", tensor->count);
  const void *element = tensor ? tensor->data : &(float){0};
  tn_let(r, "value", (tn_formula_term){.value = tn_tensor_value(r, type, 0, NULL, type, element)});
  tn_spell(r, "y0 = Expand(value, x0)");
}

static void expand_down(tn_rewrite *r) {
  int own = tn_need_rank(r, 0);
  int64_t wanted = tn_known_size(tn_input_facts(r, 1), 0);
  if (wanted < 0 || wanted > TN_MAX_RANK) tn_refuse_node(r, "the rank of its result is unknown");
  if (tn_failed(r)) return;
  tn_spell(r, "y = x0; shape = x1");
  if (own < wanted) tn_spell(r, "y = Unsqueeze(y, Range(int64(0), %ld, 1))", wanted - own);
  if (own > wanted) tn_spell(r, "shape = [Expand(int64(1), [%ld]), x1]", own - wanted);
  if (own || wanted) tn_spell(r, "y = Tile(y, int64(Shape(y) == 1) * (shape - 1) + 1)");
  tn_spell(r, "y0 = y");
}

static void range_down(tn_rewrite *r) {
  const tn_operand *facts = tn_facts_of(r, r->outputs[0]);
  bool is_fixed = tn_operand_is_concrete(facts) && tn_operand_count(facts) <= MAX_STORED_ELEMENTS;
  for (size_t i = 0; i < 3; i++) is_fixed &= tn_constant_of(r, tn_node_input(r->node, i)) != NULL;
  if (is_fixed) {
    r->fold_limit = MAX_STORED_ELEMENTS;
    tn_spell(r, "y0 = Range(x0, x1, x2)");
    return;
  }
  tn_spell(r,
           "ratio = (float64(x1) - float64(x0)) / float64(x2); whole = int64(ratio);"
           "count = (whole + int64(float64(whole) < ratio)) * int64(ratio > 0);"
           "steps = Reshape(NonZero(Expand(float32(1), [count])), [-1]);"
           "y0 = like(steps, x0) * x2 + x0");
}

// A size of 0 used to copy the input's. As -1 it comes out the same, if it is the only one.
static void reshape_down(tn_rewrite *r) {
  if (!tn_need_int(r, "allowzero")) return;
  tn_spell(r, "@allowzero = _");
  const tn_operand *shape = tn_input_facts(r, 1);
  const tn_operand *data = tn_input_facts(r, 0);
  if (tn_operand_is_concrete(data) && tn_operand_count(data)) return;
  const tn_dim *sizes = shape->data && shape->type == TN_INT64 ? shape->data : shape->symbols;
  bool is_plain = sizes;
  size_t zeros = 0;
  for (size_t i = 0; sizes && i < tn_operand_count(shape); i++) {
    if (sizes[i] == -1) return;
    if ((int)i < data->rank && sizes[i] == data->dims[i]) continue;
    is_plain &= tn_dim_is_constant(sizes[i]) && sizes[i];
    zeros += !sizes[i];
  }
  if (zeros)
    tn_spell(r, "y0 = Expand(like(0, x0), x1)");
  else if (!is_plain)
    tn_spell(r, "x1 = x1 - int64(x1 == 0)");
}

static void shape_down(tn_rewrite *r) {
  bool has_end = tn_node_attribute(r->node, "end");
  if (!has_end && !tn_node_attribute(r->node, "start")) return;
  tn_spell(r,
           "starts = [int64(@start)]; ends = [int64(%s)]; @start = _; @end = _;"
           "y0 = Slice(Self(), starts, ends)",
           has_end ? "@end" : "end");
}

static bool is_fixed_or_referred(tn_rewrite *r, size_t input) {
  const tn_value *value = tn_node_input(r->node, input);
  return !value || tn_constant_of(r, value) || tn_node_is(value->producer, "Constant");
}

// With computed axes, each size finds its place by counting the axes before it.
static void unsqueeze_down(tn_rewrite *r) {
  if (is_fixed_or_referred(r, 1)) {
    tn_spell(r, "@axes <- x1");
    return;
  }
  tn_spell(
      r,
      "sizes = Shape(x0); axes = Reshape(x1, [-1, 1]); rank = size(sizes, 0) + Size(x1);"
      "places = Range(0, rank, 1); is_new = ReduceSum<keepdims=0>(int64(Mod(axes, rank) == "
      "places), [0]);"
      "y0 = Reshape<allowzero=1>(x0, Gather:10([1, sizes], CumSum(1 - is_new, 0) * (1 - is_new)))");
}

static void squeeze_down(tn_rewrite *r) {
  if (!tn_known_size(tn_input_facts(r, 1), 0))
    tn_spell(r, "x1 = _");
  else if (is_fixed_or_referred(r, 1))
    tn_spell(r, "@axes <- x1");
  else
    tn_spell(r,
             "sizes = Shape(x0); rank = size(sizes, 0); axes = Mod(Reshape(x1, [-1, 1]), rank);"
             "goes = ReduceSum<keepdims=0>(int64(axes == Range(0, rank, 1)), [0]);"
             "y0 = Reshape<allowzero=1>(x0, Compress<axis=0>(sizes, goes == 0))");
}

static void split_up(tn_rewrite *r) {
  if (!tn_has_input(r, 1)) tn_spell(r, "@num_outputs = %zu", r->output_count);
}

static void uneven_split_down(tn_rewrite *r) {
  if (!tn_need_attribute(r, "num_outputs")) return;
  int64_t axis = tn_need_int(r, "axis");
  int64_t parts = (int64_t)r->output_count;
  int64_t size = tn_known_size(tn_input_facts(r, 0), (int)tn_clamp(axis, -99, 99));
  tn_spell(r, "@num_outputs = _");
  if (size >= 0 && size % parts == 0) return;
  tn_spell(r,
           "whole = size(x0, %ld); part = (whole + %ld) / %ld;"
           "ends = Min(Range(0, int64(%ld), 1) * part, whole);"
           "x1 = Slice(ends, [1], [end]) - Slice(ends, [0], [-1])",
           axis, parts - 1, parts, parts + 1);
}

static void split_down(tn_rewrite *r) {
  if (is_fixed_or_referred(r, 1)) {
    tn_spell(r, "@split <- x1");
    return;
  }
  tn_spell(r, "stop = int64([0])");
  for (size_t i = 0; i < r->output_count; i++)
    tn_spell(
        r, "start = stop; stop = start + Gather(x1, [%zu]); y%zu = Slice(x0, start, stop, [@axis])",
        i, i);
}

// Steps and computed bounds become the indices of a Gather for each axis.
static void slice_down(tn_rewrite *r) {
  double least = 1;
  double greatest = 1;
  if (tn_has_input(r, 4) && !tn_input_bounds(r, 4, &least, &greatest)) tn_need_constant(r, 4);
  if (least >= 1 && greatest <= 1 && is_fixed_or_referred(r, 1) && is_fixed_or_referred(r, 2)) {
    tn_spell(r, "@starts <- x1; @ends <- x2; @axes <- x3; x4 = _");
    return;
  }
  const tn_operand *axes = tn_has_input(r, 3) ? tn_need_constant(r, 3) : NULL;
  const tn_operand *steps = tn_has_input(r, 4) ? tn_need_constant(r, 4) : NULL;
  int64_t count = tn_known_size(axes ? axes : tn_input_facts(r, 1), 0);
  if (count < 0 || count > TN_MAX_RANK || (steps && (int64_t)tn_operand_count(steps) != count))
    tn_refuse_node(r, "the number of its axes is unknown");
  tn_spell(r, "y = x0");
  for (size_t i = 0; !tn_failed(r) && i < (size_t)count; i++) {
    int64_t axis = axes ? tn_element_integer(axes->type, axes->data, i) : (int64_t)i;
    int64_t step = steps ? tn_element_integer(steps->type, steps->data, i) : 1;
    tn_spell(r,
             "n = size(x0, %ld); first = int64(Gather(x1, %zu)); last = int64(Gather(x2, %zu));"
             "first = Clip(first + int64(first < 0) * n, 0, n - %d);"
             "last = Clip(last + int64(last < 0) * n, %d, n - %d);"
             "y = Gather:10<axis=%ld>(y, Range(first, last, %ld))",
             axis, i, i, step < 0, -(step < 0), step < 0, axis, step);
  }
  tn_spell(r, "y0 = y");
}

static void slice_axes_down(tn_rewrite *r) {
  double least;
  double greatest;
  if (tn_has_input(r, 3) && (!tn_input_bounds(r, 3, &least, &greatest) || least < 0))
    tn_spell(r, "x3 = x3 + like(x3 < 0, x3) * %d", tn_need_rank(r, 0));
}

static void pad_up(tn_rewrite *r) {
  tn_spell(r, "x1 <- @pads");
  if (tn_node_attribute(r->node, "value")) tn_spell(r, "x2 <- @value");
}

// Padding along each axis in turn, for what the attributes cannot say.
static void pad_by_axis(tn_rewrite *r, const char *formula) {
  int rank = tn_need_rank(r, 0);
  const tn_operand *pads = tn_constant_of(r, tn_node_input(r->node, 1));
  const int64_t *sizes = pads && tn_operand_count(pads) == 2 * (size_t)rank ? pads->data : NULL;
  tn_spell(r, "y = x0");
  for (int i = 0; i < rank; i++) {
    if (sizes && !sizes[i] && !sizes[rank + i]) continue;
    tn_spell(r, "axis = %d; before = Gather(x1, axis); after = Gather(x1, %d)", i, rank + i);
    // What is cut off is not mirrored or repeated.
    if (!tn_need_choice(r, "mode", "constant"))
      tn_spell(r,
               "y = Slice(y, [Relu(-before)], [size(y, axis) - Relu(-after)], [axis]);"
               "before = Relu(before); after = Relu(after)");
    tn_spell(r, "n = size(y, axis); at = Range(-before, n + after, 1); %s", formula);
  }
  tn_spell(r, "y0 = y");
}

static bool fits_float32(const tn_operand *constant) {
  if (!constant || tn_operand_count(constant) != 1) return false;
  double value = tn_element_real(constant->type, constant->data, 0);
  return isnan(value) || (float)value == value;
}

static void pad_down(tn_rewrite *r) {
  bool has_value = tn_has_input(r, 2) && tn_need_choice(r, "mode", "constant");
  if (tn_input_facts(r, 0)->type != TN_INT64 && is_fixed_or_referred(r, 1) &&
      (!has_value || fits_float32(tn_constant_of(r, tn_node_input(r->node, 2))))) {
    tn_spell(r, "@pads <- x1; %s", has_value ? "@value <- x2" : "x2 = _");
  } else if (tn_need_choice(r, "mode", "edge")) {
    pad_by_axis(r, "y = Gather:10<axis=axis>(y, Clip(at, 0, n - 1))");
  } else if (tn_need_choice(r, "mode", "reflect")) {
    pad_by_axis(r,
                "period = Max(n * 2 - 2, 1); at = Mod(at, period);"
                "y = Gather:10<axis=axis>(y, Min(at, period - at))");
  } else {
    tn_spell(r, "value = %s", has_value ? "Reshape(x2, [])" : "like(0, x0)");
    pad_by_axis(r,
                "shape = Shape(y); is_own = int64(Range(0, size(shape, 0), 1) == axis);"
                "y = Concat<axis=axis>(y, Expand(value, shape - is_own * (shape - 1)));"
                "y = Gather:10<axis=axis>(y, Where(at < 0 | at > n, n, at))");
  }
}

static void pad_axes_down(tn_rewrite *r) {
  if (!tn_has_input(r, 3)) return;
  int rank = tn_need_rank(r, 0);
  tn_spell(
      r,
      "chosen = int64(Mod(Reshape(int64(x3), [-1, 1]), %d) == Range(int64(0), %d, 1));"
      "x1 = Reshape(ReduceSum<keepdims=0>(Reshape(x1, [2, -1, 1]) * chosen, [1]), [-1]); x3 = _",
      rank, rank);
}

static void pad_wrap_down(tn_rewrite *r) {
  if (!tn_need_choice(r, "mode", "wrap")) return;
  pad_axes_down(r);
  pad_by_axis(r, "y = Gather:10<axis=axis>(y, Mod(at, n))");
}

static void depth_to_space_down(tn_rewrite *r) {
  if (!tn_need_choice(r, "mode", "CRD")) return;
  tn_spell(r,
           "b = int64(@blocksize); h = size(x0, 2); w = size(x0, 3);"
           "y = Transpose<perm=[0, 1, 4, 2, 5, 3]>(Reshape(x0, [0, -1, b, b, h, w]));"
           "y0 = Reshape(y, [0, 0, h * b, w * b])");
}

static void space_to_depth_down(tn_rewrite *r) {
  if (!tn_need_choice(r, "mode", "CRD")) return;
  tn_spell(r,
           "b = int64(@blocksize); h = size(x0, 2) / b; w = size(x0, 3) / b;"
           "y = Transpose<perm=[0, 1, 3, 5, 2, 4]>(Reshape(x0, [0, 0, h, b, w, b]));"
           "y0 = Reshape(y, [0, -1, h, w])");
}

static void center_crop_down(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  tn_spell(r, "axes = Range(int64(0), %d, 1)", rank);
  if (tn_need_attribute(r, "axes")) tn_spell(r, "axes = @axes");
  tn_spell(r,
           "growth = int64(x1) - Gather(Shape(x0), axes); before = growth / 2;"
           "y0 = Pad(x0, [before, growth - before], _, axes)");
}

const tn_opset_rule tn_movement_rules[] = {
    {"Expand", 8, .down = expand_down},
    {"ConstantOfShape", 9, .down = fill_down},
    {"Slice", 10, NULL, slice_down, "x1 <- @starts; x2 <- @ends; x3 <- @axes"},
    {"Constant", 11, .down = constant_down},
    {"DepthToSpace", 11, .down = depth_to_space_down},
    {"Pad", 11, pad_up, pad_down},
    {"Range", 11, .down = range_down},
    {"Slice", 11, .down = slice_axes_down},
    {"Constant", 12, .down = constant_down},
    {"Split", 13, NULL, split_down, "x1 <- @split"},
    {"Squeeze", 13, NULL, squeeze_down, "x1 <- @axes"},
    {"Unsqueeze", 13, NULL, unsqueeze_down, "x1 <- @axes"},
    {"Reshape", 14, .down = reshape_down},
    {"Shape", 15, .down = shape_down},
    {"CenterCropPad", 18, .down = center_crop_down},
    {"Pad", 18, .down = pad_axes_down},
    {"Split", 18, split_up, uneven_split_down},
    {"Pad", 19, .down = pad_wrap_down},
    {"ConstantOfShape", 20, .down = fill_down},
    {"Range", 27, .down_formula = "@stash_type = _"},
    {"SpaceToDepth", 28, .down = space_to_depth_down},
    {0},
};
