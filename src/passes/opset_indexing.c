// Axes and indices that count from the back, and operators that pick or place elements by index.
#include "passes/opset_rewrite.h"

static void count_from_front(tn_rewrite *r, const char *name, int added_axes) {
  const tn_attribute *given = tn_need_attribute(r, name);
  if (!given) return;
  size_t count = given->kind == TN_ATTRIBUTE_INT ? 1 : given->integers.count;
  int64_t axes[TN_MAX_RANK];
  bool changes = false;
  for (size_t i = 0; i < count && count <= TN_MAX_RANK; i++) {
    axes[i] = given->kind == TN_ATTRIBUTE_INT ? given->integer : given->integers.items[i];
    changes |= axes[i] < 0;
    if (axes[i] < 0) axes[i] = tn_need_axis(r, axes[i], tn_need_rank(r, 0) + added_axes);
  }
  if (!changes) return;
  tn_let_list(r, "axes", axes, count);
  tn_spell(r, "@%s = axes", name);
}

static void axes_down(tn_rewrite *r) {
  const tn_attribute *axes = tn_need_attribute(r, "axes");
  bool adds = axes && tn_node_is(r->node, "Unsqueeze");
  int64_t only = axes && axes->integers.count == 1 ? axes->integers.items[0] : 0;
  if (only < 0 && only >= -TN_MAX_RANK && tn_input_facts(r, 0)->rank < 0 &&
      (adds || tn_node_is(r->node, "Squeeze"))) {
    int64_t next = only == -1 ? INT64_MAX : only + 1;
    tn_spell(r,
             "shape = Shape(x0); y0 = Reshape<allowzero=1>(x0, [Slice(shape, [0], [%ld]), "
             "%sSlice(shape, [%ld], [end])])",
             adds ? next : only, adds ? "1, " : "", next);
    return;
  }
  count_from_front(r, "axes", adds ? (int)TN_MIN(axes->integers.count, TN_MAX_RANK) : 0);
  count_from_front(r, "axis", tn_node_is(r->node, "OneHot"));
}

static bool may_be_negative(tn_rewrite *r, size_t input) {
  double least;
  double greatest;
  return !tn_input_bounds(r, input, &least, &greatest) || least < 0;
}

static void indices_down(tn_rewrite *r) {
  if (may_be_negative(r, 1))
    tn_spell(r, "x1 = x1 + like(x1 < 0, x1) * like(size(x0, %ld), x1)", tn_need_int(r, "axis"));
}

static void one_hot_indices_down(tn_rewrite *r) {
  // An index below -depth must stay outside.
  if (may_be_negative(r, 0))
    tn_spell(r,
             "depth = Reshape(int64(x1), []); at = int64(x0);"
             "at = at + int64(at < 0) * depth; x0 = Where(at < 0, depth, at)");
}

static void one_hot_down(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0) + 1;
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), rank);
  tn_spell(r,
           "classes = Range(0, Reshape(int64(x1), []), 1);"
           "classes = Reshape(classes, [-1, Expand(int64(1), [%d])]);"
           "y0 = Gather:10(x2, int64(Unsqueeze(int64(x0), [%d]) == classes))",
           rank - 1 - axis, axis);
}

// Names `places`: for each element of x1, where in the flattened x0 it points along the axis.
static void find_places(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), rank);
  indices_down(r);
  tn_spell(r, "stride = int64(1); places = _");
  for (int i = rank; i--;) {
    if (i == axis)
      tn_spell(r, "at = int64(x1)");
    else
      tn_spell(r, "at = Reshape(Range(0, size(x1, %d), 1), [-1, Expand(int64(1), [%d])])", i,
               rank - 1 - i);
    tn_spell(r, "places = at * stride + places; stride = stride * size(x0, %d)", i);
  }
}

static void gather_elements_down(tn_rewrite *r) {
  find_places(r);
  tn_spell(r, "y0 = Gather:10(Reshape(x0, [-1]), places)");
}

// Names `rows`, which is x0 with the axes that x1 indexes made one, and `places` among them.
static void find_rows(tn_rewrite *r, int64_t batch_axes) {
  int rank = tn_need_rank(r, 1);
  int64_t depth = tn_known_size(tn_input_facts(r, 1), -1);
  if (depth < 1 || depth > TN_MAX_RANK || batch_axes < 0 || batch_axes >= rank)
    tn_refuse_node(r, "the length of its index tuples is unknown");
  if (tn_failed(r)) return;
  tn_spell(r, "stride = int64(1); places = _");
  for (int64_t i = batch_axes + depth; i--;) {
    tn_spell(r, "n = size(x0, %ld)", i);
    if (i >= batch_axes)
      tn_spell(r, "at = Gather<axis=%d>(x1, %ld); at = at + int64(at < 0) * n", rank - 1,
               i - batch_axes);
    else
      tn_spell(r, "at = Reshape(Range(0, n, 1), [-1, Expand(int64(1), [%ld])])", rank - 2 - i);
    tn_spell(r, "places = at * stride + places; stride = stride * n");
  }
  tn_spell(r, "rows = Reshape(x0, [stride, Slice(Shape(x0), [%ld], [end])])", batch_axes + depth);
}

static void gather_tuples_down(tn_rewrite *r) {
  int64_t batch_axes = tn_need_int(r, "batch_dims");
  if (r->after && !batch_axes) return;
  find_rows(r, batch_axes);
  tn_spell(r, "y0 = Gather:10(rows, places)");
}

static void scatter_tuples_down(tn_rewrite *r) {
  find_rows(r, 0);
  tn_spell(r,
           "rows = Flatten(rows); updates = Reshape(x2, [-1, size(rows, 1)]);"
           "places = Expand(Reshape(places, [-1, 1]), Shape(updates));"
           "y0 = Reshape(Scatter:9(rows, places, updates), Shape(x0))");
}

static void scatter_up(tn_rewrite *r) { tn_rename_operator(r, "ScatterElements"); }

static void scatter_down(tn_rewrite *r) {
  indices_down(r);
  axes_down(r);
  tn_rename_operator(r, "Scatter");
}

static void extreme_reductions_down(tn_rewrite *r) {
  if (tn_need_choice(r, "reduction", "max") || tn_need_choice(r, "reduction", "min"))
    tn_refuse_node(r, "the reductions 'max' and 'min' came in opset 18");
}

static void mean_reduction_down(tn_rewrite *r) {
  if (!tn_need_choice(r, "reduction", "mean")) return;
  const char *head =
      tn_node_is(r->node, "ScatterND") ? "ScatterND<" : "ScatterElements<axis=@axis, ";
  bool is_real = tn_dtype_classify(tn_need_type(r, 0)) == TN_CLASS_FLOAT;
  if (!is_real && tn_dtype_bits(tn_need_type(r, 0)) == 64)
    tn_refuse_node(r, "a sum of 64-bit integers for the reduction 'mean' could overflow");
  const char *widen = is_real ? "wide" : "int64";
  tn_spell(r, "data = %s(x0); sum = %sreduction='add'>(data, x1, %s(x2)); one = like(1, data)",
           widen, head, widen);
  tn_spell(r, "n = %sreduction='add'>(Expand(one, Shape(x0)), x1, Expand(one, Shape(x2)))", head);
  tn_spell(r, "y0 = %s / n", is_real ? "sum" : "(sum - Mod(sum, n))");
}

static void cache_update_down(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), rank);
  tn_spell(r, "at = Reshape(Range(0, size(x1, %d), 1), [-1, Expand(int64(1), [%d])])", axis,
           rank - 1 - axis);
  if (tn_has_input(r, 2))
    tn_spell(r, "at = at + Reshape(x2, [-1, Expand(int64(1), [%d])])", rank - 1);
  if (tn_need_choice(r, "mode", "circular")) tn_spell(r, "at = Mod(at, size(x0, %d))", axis);
  tn_spell(r, "y0 = ScatterElements<axis=%d>(x0, Expand(at, Shape(x1)), x1)", axis);
}

// Arithmetic would spread infinities and NaNs from the side that is not chosen.
static void where_down(tn_rewrite *r) {
  tn_dtype type = tn_need_type(r, 1);
  if (type == TN_BOOL)
    tn_spell(r, "y0 = x0 & x1 | !x0 & x2");
  else if (type == TN_INT32 || type == TN_INT64)
    tn_spell(r, "y0 = like(x0, x1) * x1 + like(!x0, x1) * x2");
  else
    tn_spell(r,
             "n = Size(x1); first = Reshape(Range(0, n, 1), Shape(x1));"
             "second = Reshape(Range(n, n + Size(x2), 1), Shape(x2));"
             "both = Concat<axis=0>(Reshape(x1, [-1]), Reshape(x2, [-1]));"
             "y0 = Gather:10(both, Where(x0, first, second))");
}

// Names `offsets`: each element's column minus its row.
#define OFFSETS "offsets = Range(0, size(x0, -1), 1) - Unsqueeze(Range(0, size(x0, -2), 1), [1]);"

static void triangle_down(tn_rewrite *r) {
  tn_spell(r, OFFSETS "k = %s; outside = offsets %s k",
           tn_has_input(r, 1) ? "Reshape(x1, [])" : "0", tn_need_int(r, "upper") ? "<" : ">");
  // Runtimes often lack a Where on booleans.
  tn_spell(r, "y0 = %s",
           tn_input_facts(r, 0)->type == TN_BOOL ? "x0 & !outside" : "Where(outside, 0, x0)");
}

static void eye_down(tn_rewrite *r) {
  tn_dtype type =
      tn_need_attribute(r, "dtype") ? (tn_dtype)tn_need_int(r, "dtype") : tn_need_type(r, 0);
  tn_spell(r, OFFSETS "y0 = %s(offsets == @k)", tn_dtype_name(type));
}

static void reverse_sequence_down(tn_rewrite *r) {
  int time = tn_need_int(r, "time_axis") != 0;
  tn_spell(r,
           "steps = Unsqueeze(Range(0, size(x0, %d), 1), [%d]); lengths = Unsqueeze(x1, [%d]);"
           "at = Where(steps < lengths, lengths - 1 - steps, steps);"
           "at = Reshape(at, [0, 0, Expand(int64(1), [%d])]);"
           "y0 = GatherElements<axis=%d>(x0, Expand(at, Shape(x0)))",
           time, !time, time, TN_MAX(tn_need_rank(r, 0) - 2, 0), time);
}

const tn_opset_rule tn_indexing_rules[] = {
    {"EyeLike", 9, .down = eye_down},
    {"OneHot", 9, .down = one_hot_down},
    {"Where", 9, .down = where_down},
    {"ReverseSequence", 10, .down = reverse_sequence_down},
    {"ArgMax ArgMin Compress Concat Flatten Hardmax LogSoftmax OneHot ReduceL1 ReduceL2 "
     "ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare Softmax Split Squeeze TopK Unsqueeze",
     11, .down = axes_down},
    {"Gather", 11, .down = indices_down},
    {"GatherElements", 11, .down = gather_elements_down},
    {"GatherND", 11, .down = gather_tuples_down},
    {"OneHot", 11, .down = one_hot_indices_down},
    {"Scatter", 11, scatter_up},
    {"ScatterElements", 11, .down = scatter_down},
    {"ScatterND", 11, .down = scatter_tuples_down},
    {"GatherND", 12, .down = gather_tuples_down},
    {"Trilu", 14, .down = triangle_down},
    {"ScatterElements ScatterND", 18, .down = extreme_reductions_down},
    {"TensorScatter", 24, .down = cache_update_down},
    {"ScatterElements ScatterND", 29, .down = mean_reduction_down},
    {0},
};
