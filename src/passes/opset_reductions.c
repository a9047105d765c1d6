// Operators that work along axes: reductions, softmax, ranking and losses.
#include "passes/opset_rewrite.h"

// What each reduction makes of a single element.
static const struct reduction {
  const char *op_type, *of_one;
} reductions[] = {
    {"ReduceL1", "Abs(x0)"},
    {"ReduceL2", "Abs(x0)"},
    {"ReduceLogSum", "Log(x0)"},
    {"ReduceSumSquare", "x0 * x0"},
    {NULL, "x0"},
};

static void reduction_up(tn_rewrite *r) { tn_spell(r, "x1 <- @axes"); }

// Each axis becomes two, with its size in the second if it is to be reduced and else in the first.
static void reduce_computed_axes(tn_rewrite *r) {
  int rank = tn_need_rank(r, 0);
  tn_spell(r,
           "places = Range(int64(0), %d, 1); sizes = Shape(x0);"
           "goes = ReduceSum<keepdims=0>(int64(Mod(Reshape(x1, [-1, 1]), %d) == places), [0]);"
           "goes = int64(goes > 0) + int64(Size(x1) == 0) * %d; kept = sizes - goes * (sizes - 1);"
           "y = Reshape<allowzero=1>(x0, Reshape(Concat<axis=1>(Unsqueeze(kept, [1]),"
           "  Unsqueeze(goes * (sizes - 1) + 1, [1])), [-1]));"
           "y = %s<keepdims=0>(y, places * 2 + 1)",
           rank, TN_MAX(rank, 1), !tn_need_int(r, "noop_with_empty_axes"), r->node->op_type);
  tn_spell(r, "y0 = %s",
           tn_need_int(r, "keepdims")
               ? "y"
               : "Reshape<allowzero=1>(y, Compress<axis=0>(sizes, goes == 0))");
}

static void reduction_down(tn_rewrite *r) {
  const struct reduction *kind = reductions;
  while (kind->op_type && !tn_node_is(r->node, kind->op_type)) kind++;
  const tn_value *axes = tn_node_input(r->node, 1);
  if (!axes || !tn_known_size(tn_facts_of(r, axes), 0)) {
    if (tn_need_int(r, "noop_with_empty_axes"))
      tn_spell(r, "y0 = %s", kind->of_one);
    else
      tn_spell(r, "x1 = _");
  } else if (tn_constant_of(r, axes) || tn_node_is(axes->producer, "Constant")) {
    if (!tn_constant_of(r, axes) && tn_need_int(r, "noop_with_empty_axes")) tn_need_constant(r, 1);
    tn_spell(r, "@axes <- x1; @noop_with_empty_axes = _");
  } else {
    reduce_computed_axes(r);
  }
}

// As floats, so that the extreme of nothing lies on the right side of 0.
static void boolean_extreme_down(tn_rewrite *r) {
  if (tn_input_facts(r, 0)->type == TN_BOOL) tn_spell(r, "y0 = Self(float32(x0), x1) > 0");
}

// Newer versions take only floats, which is what runtimes computed in.
static void logarithm_up(tn_rewrite *r) {
  tn_dtype type = tn_input_facts(r, 0)->type;
  if (type && tn_dtype_classify(type) != TN_CLASS_FLOAT) tn_spell(r, "y0 = Self(float64(x0), x1)");
}

static bool is_last_axis(tn_rewrite *r) {
  const tn_operand *facts = tn_input_facts(r, 0);
  int64_t axis = tn_need_int(r, "axis");
  if (axis == -1) return true;
  if (facts->rank < 0) return false;
  // The old operator took an axis one past the end.
  if (axis == facts->rank) return false;
  for (int i = tn_need_axis(r, axis, facts->rank) + 1; i < facts->rank; i++)
    if (facts->dims[i] != 1) return false;
  return true;
}

// Before opset 13 these worked on all the axes from `axis` on, as one.
static void softmax_up(tn_rewrite *r) {
  if (is_last_axis(r)) return;
  tn_spell(r,
           "shape = Shape(x0); rows = Flatten<axis=@axis>(x0); @axis = -1;"
           "y0 = Reshape%s(Self(rows), shape)",
           tn_operand_is_concrete(tn_input_facts(r, 0)) && tn_operand_count(tn_input_facts(r, 0))
               ? ""
               : "<allowzero=1>");
}

static void softmax_down(tn_rewrite *r) {
  if (is_last_axis(r)) return;
  int rank = tn_input_facts(r, 0)->rank;
  if (rank < 0 && !tn_node_is(r->node, "Hardmax")) {
    tn_spell(r,
             "x = wide(x0); x = x - ReduceMax(x, [@axis]); e = Exp(x); sum = ReduceSum(e, "
             "[@axis]); y0 = %s",
             tn_node_is(r->node, "Softmax") ? "e / sum" : "x - Log(sum)");
    return;
  }
  int64_t order[TN_MAX_RANK] = {0};
  int axis = tn_need_axis(r, tn_need_int(r, "axis"), tn_need_rank(r, 0));
  for (int i = 0; i < rank; i++) order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
  tn_let_list(r, "order", order, (size_t)TN_MAX(rank, 0));
  tn_spell(r, "@axis = %d; y0 = Transpose<perm=order>(Self(Transpose<perm=order>(x0)))", rank - 1);
}

static void last_index_down(tn_rewrite *r) {
  if (!tn_need_int(r, "select_last_index")) return;
  tn_spell(r,
           "@select_last_index = _; last = size(x0, %ld) - 1; y0 = last - Self(Slice(x0, [-1], "
           "[-end], [@axis], [-1]))",
           tn_need_int(r, "axis"));
}

static void top_down(tn_rewrite *r) {
  bool largest = tn_need_int(r, "largest");
  tn_spell(r, "@sorted = _; @largest = _");
  if (largest) return;
  if (tn_dtype_classify(tn_need_type(r, 0)) == TN_CLASS_UNSIGNED)
    tn_spell(r, "all = like(-1, x0); values, y1 = Self(all - x0, x1); y0 = all - values");
  else if (tn_dtype_classify(tn_need_type(r, 0)) == TN_CLASS_SIGNED)
    tn_spell(r, "values, y1 = Self(-1 - x0, x1); y0 = -1 - values");
  else
    tn_spell(r, "values, y1 = Self(-x0, x1); y0 = -values");
}

// A running total in as many steps as the axis has binary digits: each step joins every element
// with the one a power of two before it.
static void accumulate(tn_rewrite *r, int64_t given_axis, const char *neutral, const char *join) {
  int axis = tn_need_axis(r, given_axis, tn_need_rank(r, 0));
  int64_t size = tn_known_size(tn_input_facts(r, 0), axis);
  if (size < 0) tn_refuse_node(r, "the size of its axis is not fixed");
  bool reverses = tn_need_int(r, "reverse");
  tn_spell(r,
           "axis = %d; y = wide(x0); shape = Shape(y); neutral = like(%s, y);"
           "is_own = int64(Range(int64(0), %d, 1) == axis)",
           axis, neutral, tn_need_rank(r, 0));
  for (int64_t step = tn_need_int(r, "exclusive") ? 0 : 1; step < size;
       step = step ? 2 * step : 1) {
    int64_t shift = TN_MAX(step, 1);
    tn_spell(r, "gap = Expand(neutral, shape - is_own * (shape - %ld))", shift);
    if (reverses)
      tn_spell(r, "z = Concat<axis=axis>(Slice(y, [%ld], [end], [axis]), gap)", shift);
    else
      tn_spell(r, "z = Concat<axis=axis>(gap, Slice(y, [0], [%ld], [axis]))", size - shift);
    tn_spell(r, "%s", step ? join : "y = z");
  }
  tn_spell(r, "y0 = y");
}

static void running_total_down(tn_rewrite *r) {
  int64_t axes[TN_MAX_RANK] = {0};
  bool adds = tn_node_is(r->node, "CumSum");
  tn_need_axes(r, 1, tn_need_rank(r, 0), axes);
  if (tn_known_size(tn_input_facts(r, 0), (int)axes[0]) >= 0) {
    accumulate(r, axes[0], adds ? "0" : "1", adds ? "y = y + z" : "y = y * z");
    return;
  }
  // With no fixed size, each result is a reduction of its own masked copy of the axis.
  bool reverses = tn_need_int(r, "reverse");
  tn_spell(
      r,
      "axis = %ld; at = Range(0, size(x0, axis), 1); ones = Expand(int64(1), [%ld]);"
      "gap = Reshape(at, [-1, 1, ones]) - Reshape(at, [-1, ones]); counts = %sgap > %d;"
      "y0 = %s<keepdims=0>(Where(counts, Unsqueeze(wide(x0), [axis]), like(%d, wide(x0))), [%ld])",
      axes[0], TN_MAX(tn_need_rank(r, 0) - 1 - axes[0], 0), reverses ? "-" : "",
      tn_need_int(r, "exclusive") ? 0 : -1, adds ? "ReduceSum" : "ReduceProd", !adds, axes[0] + 1);
}

static void running_logarithm_down(tn_rewrite *r) {
  accumulate(r, tn_need_int(r, "axis"), "-inf",
             "top = Max(y, z); y = Where(IsNaN(y) | IsNaN(z), y + z,"
             "  Where(IsInf(top), top, top + Log1p:29(Exp(Min(y, z) - top))))");
}

static void spell_loss(tn_rewrite *r) {
  tn_spell(r, "target = int64(x1); weights = _");
  bool ignores = tn_need_attribute(r, "ignore_index");
  if (ignores) tn_spell(r, "ignored = target == @ignore_index; target = Where(ignored, 0, target)");
  tn_spell(r, "loss = -Squeeze(GatherElements<axis=1>(scores, Unsqueeze(target, [1])), [1])");
  if (tn_has_input(r, 2))
    tn_spell(r, "weights = Gather(wide(x2), target); loss = loss * weights");
  else
    tn_spell(r, "weights = Expand(like(1, loss), Shape(target))");
  if (ignores) tn_spell(r, "loss = Where(ignored, 0, loss); weights = Where(ignored, 0, weights)");
  if (!tn_need_choice(r, "reduction", "none")) tn_spell(r, "loss = ReduceSum<keepdims=0>(loss)");
  if (tn_need_choice(r, "reduction", "mean"))
    tn_spell(r, "loss = loss / ReduceSum<keepdims=0>(weights)");
  tn_spell(r, "y0 = loss");
}

static void likelihood_down(tn_rewrite *r) {
  tn_spell(r, "scores = wide(x0)");
  spell_loss(r);
}

static void cross_entropy_down(tn_rewrite *r) {
  tn_spell(r, "scores = LogSoftmax<axis=1>(wide(x0)); y1 = scores");
  spell_loss(r);
}

const tn_opset_rule tn_reduction_rules[] = {
    {"TopK", 10, .up_formula = "x1 = [int64(@k)]; @k = _", .down_formula = "@k <- x1"},
    {"CumSum", 11, .down = running_total_down},
    {"TopK", 11, .down = top_down},
    {"ArgMax ArgMin", 12, .down = last_index_down},
    {"NegativeLogLikelihoodLoss", 12, .down = likelihood_down},
    {"SoftmaxCrossEntropyLoss", 12, .down = cross_entropy_down},
    {"Hardmax LogSoftmax Softmax", 13, softmax_up, softmax_down},
    {"ReduceSum", 13, reduction_up, reduction_down},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, reduction_up, reduction_down},
    {"ReduceMax ReduceMin", 20, .down = boolean_extreme_down},
    {"CumProd", 26, .down = running_total_down},
    {"ReduceLogSum ReduceLogSumExp", 28, logarithm_up},
    {"LogCumSumExp", 29, .down = running_logarithm_down},
    {0},
};
