// Matrix products in their newer forms.
#include <math.h>

#include "ops/equation.h"
#include "passes/opset_rewrite.h"

static void require_addend(tn_rewrite *r) {
  if (!tn_has_input(r, 2)) tn_spell(r, "x2 = Reshape(like(0, x0), [1])");
}

static void batched_gemm_down(tn_rewrite *r) {
  int rank = tn_input_facts(r, 0)->rank;
  if (rank == 2) return;
  tn_spell(r, "a = x0; b = %s", tn_need_int(r, "transB") ? "Transpose<perm=[1, 0]>(x1)" : "x1");
  if (tn_need_int(r, "transA") && tn_need_rank(r, 0) > 1)
    tn_spell(r, "a = Transpose<perm=[Range(int64(0), %d, 1), %d, %d]>(a)", rank - 2, rank - 1,
             rank - 2);
  double alpha = tn_need_real(r, "alpha");
  double beta = tn_has_input(r, 2) ? tn_need_real(r, "beta") : 0;
  if (tn_dtype_classify(tn_input_facts(r, 0)->type) != TN_CLASS_FLOAT &&
      (floor(alpha) != alpha || floor(beta) != beta))
    tn_refuse_node(r, "it may scale integers by a fraction");
  tn_spell(r, "y0 = MatMul(a, b) * @alpha%s", beta != 0 ? " + x2 * @beta" : "");
}

static void integer_product_down(tn_rewrite *r) {
  tn_spell(r, "zero = int32(x2)");
  if (tn_has_input(r, 2) && tn_need_rank(r, 2) == 1) tn_spell(r, "zero = Unsqueeze(zero, [1])");
  tn_spell(r, "y0 = MatMul(int32(x0) - zero, int32(x1) - int32(x3))");
}

static void grouped_product_down(tn_rewrite *r) {
  tn_spell(r, "chosen = Gather(x1, x2)");
  if (tn_need_int(r, "transB")) tn_spell(r, "chosen = Transpose<perm=[0, 1, 3, 2]>(chosen)");
  tn_spell(r, "y = Squeeze(MatMul(Unsqueeze(x0, [1, 2]), chosen), [2]); y0 = y + %s",
           tn_has_input(r, 3) ? "Gather(x3, x2)" : "_");
}

static int position_of(const tn_labels *labels, uint8_t label) {
  const uint8_t *found = memchr(labels->items, label, (size_t)labels->count);
  return found ? (int)(found - labels->items) : -1;
}

// The labels of `from` that `other` has, or lacks.
static tn_labels filter(const tn_labels *from, const tn_labels *other, bool has) {
  tn_labels kept = {0};
  for (int i = 0; i < from->count; i++)
    if ((position_of(other, from->items[i]) >= 0) == has) kept.items[kept.count++] = from->items[i];
  return kept;
}

static tn_labels join(tn_labels first, const tn_labels *second) {
  for (int i = 0; i < second->count; i++)
    if (position_of(&first, second->items[i]) < 0) first.items[first.count++] = second->items[i];
  return first;
}

// Names `axes`: where each of the wanted labels stands. Returns whether that is its own place.
static bool name_axes(tn_rewrite *r, const tn_labels *own, const tn_labels *wanted) {
  int64_t axes[TN_LABEL_COUNT];
  bool is_in_place = true;
  for (int i = 0; i < wanted->count; i++) {
    axes[i] = position_of(own, wanted->items[i]);
    is_in_place &= axes[i] == i;
  }
  tn_let_list(r, "axes", axes, (size_t)wanted->count);
  return is_in_place;
}

static void arrange(tn_rewrite *r, const char *name, const tn_labels *own,
                    const tn_labels *wanted) {
  if (!name_axes(r, own, wanted)) tn_spell(r, "%s = Transpose<perm=axes>(%s)", name, name);
}

// Takes the diagonal wherever a label repeats, and sums over the labels that are not needed.
static tn_labels simplify(tn_rewrite *r, const char *name, tn_labels own, const tn_labels *needed) {
  for (int i = own.count; i--;) {
    int first = position_of(&own, own.items[i]);
    if (first == i) continue;
    tn_spell(r,
             "shape = Shape(%s); is_own = int64(Range(int64(0), %d, 1) == %d);"
             "at = Reshape(Range(0, size(%s, %d), 1), [-1, Expand(int64(1), [%d])]);"
             "at = Expand(at, shape - is_own * (shape - 1));"
             "%s = Squeeze(GatherElements<axis=%d>(%s, at), [%d])",
             name, own.count, i, name, first, own.count - 1 - first, name, i, name, i);
    memmove(own.items + i, own.items + i + 1, (size_t)(--own.count - i));
  }
  tn_labels summed = filter(&own, needed, false);
  name_axes(r, &own, &summed);
  if (summed.count) tn_spell(r, "%s = ReduceSum<keepdims=0>(%s, axes)", name, name);
  return filter(&own, needed, true);
}

// Names `sizes` and their product `count`.
static void measure(tn_rewrite *r, const char *name, const tn_labels *own, const tn_labels *part) {
  tn_spell(r, "sizes = []; count = int64(1)");
  for (int i = 0; i < part->count; i++)
    tn_spell(r, "n = size(%s, %d); sizes = [sizes, n]; count = %s", name,
             position_of(own, part->items[i]), i ? "count * n" : "n");
}

// Multiplies `a` by `b` as stacks of matrices, and leaves the result in `a`.
static tn_labels contract(tn_rewrite *r, const tn_labels *a, const tn_labels *b,
                          const tn_labels *needed) {
  tn_labels shared = filter(a, b, true);
  tn_labels batch = filter(&shared, needed, true);
  tn_labels depth = filter(&shared, needed, false);
  tn_labels rows = filter(a, b, false);
  tn_labels columns = filter(b, a, false);
  measure(r, "a", a, &rows);
  tn_spell(r, "rows = sizes; height = count");
  measure(r, "b", b, &columns);
  tn_spell(r, "columns = sizes; width = count; batch = Expand(int64(0), [%d])", batch.count);
  measure(r, "a", a, &depth);
  tn_labels left = join(join(batch, &rows), &depth);
  tn_labels right = join(join(batch, &depth), &columns);
  arrange(r, "a", a, &left);
  arrange(r, "b", b, &right);
  if (rows.count != 1 || depth.count != 1) tn_spell(r, "a = Reshape(a, [batch, height, count])");
  if (columns.count != 1 || depth.count != 1) tn_spell(r, "b = Reshape(b, [batch, count, width])");
  tn_spell(r, "a = MatMul(a, b)");
  if (rows.count != 1 || columns.count != 1) tn_spell(r, "a = Reshape(a, [batch, rows, columns])");
  return join(join(batch, &rows), &columns);
}

static void einsum_down(tn_rewrite *r) {
  size_t count = r->node->inputs.count;
  int rank = tn_facts_of(r, r->outputs[0])->rank;
  tn_equation equation;
  tn_labels *labels;
  tn_need_attribute(r, "equation");
  for (size_t i = 0; i < count; i++) tn_need_rank(r, i);
  if (rank < 0) tn_refuse_node(r, "the rank of its result is unknown");
  if (tn_failed(r) || !tn_record(r, TN_NEW(r->scratch, labels, count)) ||
      !tn_record(
          r, tn_decode_equation(&(tn_decoder){NULL, r->node, r->before, r->scratch}, &equation)))
    return;
  for (size_t i = 0; i < count; i++)
    labels[i] = tn_term_labels(&equation.inputs[i], tn_need_rank(r, i));
  tn_labels output = tn_term_labels(&equation.output, rank);
  tn_labels product = {0};
  for (size_t i = 0; i < count; i++) {
    tn_labels later = output;
    for (size_t j = i + 1; j < count; j++) later = join(later, &labels[j]);
    tn_labels needed = join(later, &product);
    tn_spell(r, "%s = x%zu", i ? "b" : "a", i);
    tn_labels own = simplify(r, i ? "b" : "a", labels[i], &needed);
    product = i ? contract(r, &product, &own, &later) : own;
  }
  arrange(r, "a", &product, &output);
  tn_spell(r, "y0 = a");
}

const tn_opset_rule tn_product_rules[] = {
    {"MatMulInteger", 10, .down = integer_product_down},
    {"Gemm", 11, .down = require_addend},
    {"Einsum", 12, .down = einsum_down},
    {"Gemm", 29, .down = batched_gemm_down},
    {"GroupedMatMul", 29, .down = grouped_product_down},
    {0},
};
