// Einsum of one or two inputs as ReduceSum, Transpose, Reshape and MatMul. A diagonal, or more
// inputs, whose best order depends on the sizes, are left to the descriptor.
#include "engine/draft.h"
#include "ops/equation.h"

typedef struct factor {
  tn_value *value;
  tn_labels labels;
} factor;

static int position_in(const tn_labels *labels, int label) {
  for (int i = 0; i < labels->count; i++)
    if (labels->items[i] == label) return i;
  return -1;
}

static bool has_repeats(const tn_labels *labels) {
  for (int i = 0; i < labels->count; i++)
    if (position_in(labels, labels->items[i]) != i) return true;
  return false;
}

// Those of `labels` that are, or are not, among `others`.
static tn_labels filter(tn_labels labels, const tn_labels *others, bool are_among) {
  tn_labels kept = {0};
  for (int i = 0; i < labels.count; i++)
    if ((position_in(others, labels.items[i]) >= 0) == are_among)
      kept.items[kept.count++] = labels.items[i];
  return kept;
}

static tn_labels unite(tn_labels first, const tn_labels *second) {
  tn_labels added = filter(*second, &first, false);
  for (int i = 0; i < added.count; i++) first.items[first.count++] = added.items[i];
  return first;
}

// Sums over the labels that are not wanted, and puts the rest in order.
static tn_value *arrange(tn_draft *d, factor f, const tn_labels *wanted) {
  int64_t axes[TN_MAX_RANK];
  tn_labels summed = filter(f.labels, wanted, false);
  if (summed.count) {
    for (int i = 0; i < summed.count; i++) axes[i] = position_in(&f.labels, summed.items[i]);
    f.value =
        TN_STEP(d, "ReduceSum", f.value, tn_draft_constant(d, TN_INT64, 1, summed.count, axes));
    tn_draft_int(d, "keepdims", 0);
    f.labels = filter(f.labels, wanted, true);
  }
  if (!memcmp(f.labels.items, wanted->items, (size_t)wanted->count)) return f.value;
  for (int i = 0; i < wanted->count; i++) axes[i] = position_in(&f.labels, wanted->items[i]);
  return tn_draft_transpose(d, f.value, wanted->count, axes);
}

static tn_value *sizes_of(tn_draft *d, tn_value *value, int first, int count) {
  tn_value *sizes = TN_STEP(d, "Shape", value);
  tn_draft_int(d, "start", first);
  tn_draft_int(d, "end", first + count);
  return sizes;
}

static tn_value *reshape(tn_draft *d, tn_value *value, tn_value *batch, tn_value *rows,
                         tn_value *columns) {
  tn_value *shape = TN_STEP(d, "Concat", batch, rows, columns);
  tn_draft_int(d, "axis", 0);
  value = TN_STEP(d, "Reshape", value, shape);
  tn_draft_int(d, "allowzero", 1);
  return value;
}

// How many axes of each kind a factor has, in this order.
typedef struct axis_counts {
  int batch, rows, columns;
} axis_counts;

static tn_value *as_matrices(tn_draft *d, tn_value *value, axis_counts counts) {
  if (counts.rows == 1 && counts.columns == 1) return value;
  tn_value *batch = sizes_of(d, value, 0, counts.batch);
  tn_value *rows = TN_STEP(d, "ReduceProd", sizes_of(d, value, counts.batch, counts.rows));
  tn_value *columns =
      TN_STEP(d, "ReduceProd", sizes_of(d, value, counts.batch + counts.rows, counts.columns));
  return reshape(d, value, batch, rows, columns);
}

// Whether input `index` may have size 1 along a summed label where the other input does not.
static bool may_repeat(const tn_draft *d, const factor *factors, size_t index,
                       const tn_labels *depth) {
  for (int i = 0; i < depth->count; i++) {
    tn_dim sizes[2];
    for (size_t j = 0; j < 2; j++)
      sizes[j] = d->call->inputs[j]->dims[position_in(&factors[j].labels, depth->items[i])];
    if (sizes[0] != sizes[1] && (sizes[index] == 1 || !tn_dim_is_constant(sizes[index])))
      return true;
  }
  return false;
}

static factor multiply(tn_draft *d, const factor *factors, const tn_labels *result) {
  const factor *a = &factors[0];
  const factor *b = &factors[1];
  tn_labels shared = filter(a->labels, &b->labels, true);
  tn_labels batch = filter(*result, &shared, true);
  tn_labels depth = filter(shared, result, false);
  tn_labels rows = filter(filter(*result, &a->labels, true), &shared, false);
  tn_labels columns = filter(filter(*result, &b->labels, true), &shared, false);
  tn_labels left_order = unite(unite(batch, &rows), &depth);
  tn_labels right_order = unite(unite(batch, &depth), &columns);
  tn_value *left = arrange(d, *a, &left_order);
  tn_value *right = arrange(d, *b, &right_order);
  if (may_repeat(d, factors, 0, &depth))
    left = TN_STEP(d, "Expand", left, sizes_of(d, right, batch.count, depth.count));
  if (may_repeat(d, factors, 1, &depth)) {
    int64_t ones[TN_MAX_RANK];
    for (int i = 0; i < columns.count; i++) ones[i] = 1;
    tn_value *sizes = sizes_of(d, left, batch.count + rows.count, depth.count);
    sizes = tn_draft_concat(d, 0, sizes, tn_draft_constant(d, TN_INT64, 1, columns.count, ones));
    right = TN_STEP(d, "Expand", right, sizes);
  }
  // With one matrix on the right, MatMul takes any number of axes for rows.
  bool merges_rows = batch.count || depth.count != 1 || !rows.count;
  tn_value *matrices =
      merges_rows ? as_matrices(d, left, (axis_counts){batch.count, rows.count, depth.count})
                  : left;
  tn_value *product =
      TN_STEP(d, "MatMul", matrices,
              as_matrices(d, right, (axis_counts){batch.count, depth.count, columns.count}));
  if ((merges_rows && rows.count != 1) || columns.count != 1) {
    tn_value *batch_sizes = sizes_of(d, product, 0, batch.count);
    tn_value *row_sizes = sizes_of(d, left, batch.count, rows.count);
    product = reshape(d, product, batch_sizes, row_sizes,
                      sizes_of(d, right, batch.count + depth.count, columns.count));
  }
  return (factor){product, unite(unite(batch, &rows), &columns)};
}

void tn_draft_einsum(tn_draft *d) {
  const tn_call *call = d->call;
  const tn_equation *equation = call->params;
  // The matrices take up to two more axes.
  if (call->input_count > 2 || call->outputs[0]->rank > TN_MAX_RANK - 2) return;
  factor factors[2];
  for (size_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i]->rank < 0) return;
    factors[i] =
        (factor){tn_draft_input(d, i), tn_term_labels(&equation->inputs[i], call->inputs[i]->rank)};
    if (has_repeats(&factors[i].labels)) return;
  }
  tn_labels result = tn_term_labels(&equation->output, call->outputs[0]->rank);
  arrange(d, call->input_count == 2 ? multiply(d, factors, &result) : factors[0], &result);
}

tn_status tn_reword_einsum_error(const tn_node *node, tn_status status) {
  if (!status || !node->origins.count || strcmp(node->origins.items[0].op_type, "Einsum") != 0 ||
      !(tn_node_is(node, "MatMul") || tn_node_is(node, "Expand")) ||
      tn_status_code(status) != TN_BAD_MODEL)
    return status;
  tn_status_free(status);
  return TN_INVALID("%s: an axis of its input 1 has the label of another size in its input 0",
                    tn_node_text(node).chars);
}
