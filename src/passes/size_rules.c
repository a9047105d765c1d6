// Sizes that were baked into the lists that operators other than Reshape take.
#include "passes/size_trace.h"

// Broadcasting keeps the input's size where the target has 1.
static tn_status trace_expand(tn_size_trace *trace, const tn_node *node) {
  const tn_value *input = node->inputs.items[0];
  const tn_operand *facts = tn_new_facts(trace, input);
  tn_operand *result = tn_result_facts(trace, node);
  tn_ints target;
  TN_TRY(tn_traced_list(trace, node, "shape", 1, false, &target));
  if (!target.items || result->rank < 0) return NULL;
  tn_size_edit edit = tn_list_edit(node, "shape", 1, &target);
  bool changes = false;
  for (int back = 1; back <= TN_MIN(edit.count, facts->rank); back++) {
    int axis = facts->rank - back;
    tn_dim size = target.items[edit.count - back];
    if (!tn_traced(trace, input)->axes[axis] || size == 1) continue;
    if (size != tn_old_facts(trace, input)->dims[axis]) continue;
    edit.entries[edit.count - back] = (tn_list_entry){1};
    result->dims[result->rank - back] = facts->dims[axis];
    changes = true;
  }
  return changes ? tn_plan_edit(trace, node, &edit) : NULL;
}

// What a constant size of a Resize stood for: the input's own, that of an earlier map which it is
// to match, or a multiple. NULL if it is simply the size that is wanted.
static const tn_axis_layout *resized_like(const tn_size_trace *trace, const tn_node *node, int axis,
                                          int64_t size, int64_t *times) {
  const tn_operand *old = tn_old_facts(trace, node->inputs.items[0]);
  const tn_axis_layout *own = tn_traced(trace, node->inputs.items[0])->axes[axis];
  *times = 1;
  if (size == old->dims[axis]) return own;
  const tn_axis_layout *earlier = tn_layout_of_old_size(trace, node, old->rank - axis, size);
  if (earlier) return earlier;
  if (!own || old->dims[axis] <= 0 || size % old->dims[axis]) return NULL;
  *times = size / old->dims[axis];
  return own;
}

static tn_status trace_resize(tn_size_trace *trace, const tn_node *node) {
  enum { SIZES = 3 };
  tn_operand *result = tn_result_facts(trace, node);
  const tn_attribute *axes = tn_node_attribute(node, "axes");
  tn_ints sizes;
  TN_TRY(tn_traced_list(trace, node, "sizes", SIZES, false, &sizes));
  if (!sizes.items || tn_new_facts(trace, node->inputs.items[0])->rank < 0) return NULL;
  tn_size_edit edit = tn_list_edit(node, "sizes", SIZES, &sizes);
  bool changes = false;
  for (int i = 0; i < edit.count; i++) {
    if (edit.entries[i].is_kept) continue;
    bool is_listed = axes && (size_t)i < axes->integers.count;
    int axis = is_listed ? tn_axis_of(axes->integers.items[i], result->rank) : i;
    int64_t times;
    const tn_axis_layout *layout = resized_like(trace, node, axis, sizes.items[i], &times);
    if (!layout) continue;
    if (!tn_layout_entry(layout, times, &edit.entries[i]))
      return tn_cannot_follow(node, "its size along axis %d cannot be computed", axis);
    result->dims[axis] = tn_dim_mul(trace->symbols, times, tn_layout_size(trace, layout));
    changes = true;
  }
  return changes ? tn_plan_edit(trace, node, &edit) : NULL;
}

enum { STARTS, ENDS, AXES, STEPS, SLICE_LISTS };

// An end that was the axis's own size meant "to the end".
static tn_status trace_slice_axis(tn_size_trace *trace, const tn_node *node, const tn_ints *lists,
                                  int index, tn_size_edit *edit, bool *changes) {
  const tn_value *input = node->inputs.items[0];
  const tn_operand *facts = tn_new_facts(trace, input);
  int axis = lists[AXES].count ? tn_axis_of(lists[AXES].items[index], facts->rank) : index;
  const tn_axis_layout *layout = tn_traced(trace, input)->axes[axis];
  tn_dim start = lists[STARTS].items[index];
  tn_dim end = lists[ENDS].items[index];
  if (!layout || !tn_dim_is_constant(start) || !tn_dim_is_constant(end)) return NULL;
  tn_dim old = tn_old_facts(trace, input)->dims[axis];
  int64_t step = lists[STEPS].count ? lists[STEPS].items[index] : 1;
  bool is_batch = tn_layout_has_batch(layout);
  bool reaches_end = end >= INT32_MAX || end == old || (is_batch && old > 0 && end > old);
  if (is_batch && !(start == 0 && step == 1 && reaches_end))
    return tn_cannot_follow(node, "it takes a fixed part of axis %d, which holds the batch", axis);
  if (step < 0 && (end == -old - 1 || (start > 0 && start == old - 1)))
    return tn_cannot_follow(node, "it reverses axis %d between bounds that hold the old size",
                            axis);
  if (!reaches_end || end >= INT32_MAX || step < 0) return NULL;
  if (start > 0 && start == old - 1)
    return tn_cannot_follow(node, "its start %" PRId64 " may or may not mean the last on axis %d",
                            start, axis);
  edit->entries[index].constant = INT32_MAX;
  tn_dim length = start < 0 ? -start : tn_dim_sub(trace->symbols, facts->dims[axis], start);
  tn_result_facts(trace, node)->dims[axis] = tn_dim_div_up(trace->symbols, length, step);
  *changes = true;
  return NULL;
}

static tn_status trace_slice(tn_size_trace *trace, const tn_node *node) {
  static const char *const names[SLICE_LISTS] = {"starts", "ends", "axes", "steps"};
  tn_ints lists[SLICE_LISTS];
  for (size_t i = 0; i < SLICE_LISTS; i++)
    TN_TRY(tn_traced_list(trace, node, names[i], 1 + i, false, &lists[i]));
  if (!lists[STARTS].items || !lists[ENDS].items || !lists[AXES].constant ||
      !lists[STEPS].constant || tn_new_facts(trace, node->inputs.items[0])->rank < 0)
    return NULL;
  tn_size_edit edit = tn_list_edit(node, names[ENDS], 1 + ENDS, &lists[ENDS]);
  bool changes = false;
  for (int i = 0; i < edit.count; i++)
    TN_TRY(trace_slice_axis(trace, node, lists, i, &edit, &changes));
  return changes ? tn_plan_edit(trace, node, &edit) : NULL;
}

// Without axes, its rank would depend on the new sizes.
static tn_status trace_squeeze(tn_size_trace *trace, const tn_node *node) {
  enum { AXES_INPUT_OPSET = 13 };
  const tn_value *input = node->inputs.items[0];
  const tn_operand *old = tn_old_facts(trace, input);
  const tn_operand *facts = tn_new_facts(trace, input);
  tn_ints axes;
  TN_TRY(tn_traced_list(trace, node, "axes", 1, false, &axes));
  if (axes.count || facts->rank != old->rank || !tn_operand_is_concrete(old) ||
      tn_operand_is_concrete(facts))
    return NULL;
  tn_size_edit edit = {TN_EDIT_LIST, 1, node->opset < AXES_INPUT_OPSET ? "axes" : NULL};
  uint32_t dropped = 0;
  for (int axis = 0; axis < old->rank; axis++) {
    if (old->dims[axis] != 1) continue;
    if (tn_traced(trace, input)->axes[axis])
      return tn_cannot_follow(node, "it drops axis %d, which is no longer of size 1", axis);
    edit.entries[edit.count++].constant = axis;
    dropped |= 1U << axis;
  }
  if (!dropped)
    return tn_cannot_follow(node, "it has no axes, so it would drop a size that came to be 1");
  tn_drop_axes(tn_result_facts(trace, node), facts, dropped, false);
  return tn_plan_edit(trace, node, &edit);
}

// Constant indices into a flattened batch reach its first sample. With the batch on a last axis of
// its own, they reach all.
static tn_status gather_from_each_sample(tn_size_trace *trace, const tn_node *node) {
  const tn_value *data = node->inputs.items[0];
  const tn_axis_layout *layout = tn_traced(trace, data)->axes[0];
  const tn_operand *old = tn_old_facts(trace, data);
  const tn_operand *indices = tn_new_facts(trace, node->inputs.items[1]);
  const tn_size_factor *batch = &layout->factors.items[0];
  tn_operand *result = tn_result_facts(trace, node);
  if (!batch->is_batch || batch->old != 1 || indices->rank < 1 || indices->dims[0] != 1 ||
      tn_traced(trace, node->inputs.items[1])->follows || !tn_operand_is_concrete(old) ||
      TN_MAX(old->rank, result->rank) == TN_MAX_RANK)
    return NULL;
  const tn_operand *now = tn_new_facts(trace, data);
  int64_t count = (int64_t)tn_operand_count(old);
  if (tn_dim_product(trace->symbols, now->dims, now->rank) !=
      tn_dim_mul(trace->symbols, count, batch->now))
    return NULL;
  tn_size_edit edits[] = {{TN_EDIT_REGROUP, .count = 2, .entries = {{-1}, {count}}},
                          {TN_EDIT_TO_FRONT, .count = 2, .axis = 1},
                          {TN_EDIT_REGROUP, .count = old->rank + 1},
                          {TN_EDIT_FROM_BACK, .count = result->rank}};
  for (int axis = 0; axis <= old->rank; axis++)
    edits[2].entries[axis].constant = axis < old->rank ? old->dims[axis] : -1;
  for (size_t i = 0; i < TN_COUNT_OF(edits); i++) TN_TRY(tn_plan_edit(trace, node, &edits[i]));
  result->dims[0] = batch->now;
  return NULL;
}

// An exporter may have counted the last position from the start.
static tn_status trace_gather(tn_size_trace *trace, const tn_node *node) {
  const tn_operand *old = tn_old_facts(trace, node->inputs.items[0]);
  const tn_operand *indices = tn_new_facts(trace, node->inputs.items[1]);
  if (!tn_int_attribute(node, "axis", 0) && tn_batch_axes(trace, node->inputs.items[0]) == 1)
    return gather_from_each_sample(trace, node);
  if (old->rank <= 0 || !indices->data || tn_operand_count(indices) != 1) return NULL;
  int axis = tn_axis_of(tn_int_attribute(node, "axis", 0), old->rank);
  int64_t index = tn_element_integer(indices->type, indices->data, 0);
  if (!tn_traced(trace, node->inputs.items[0])->axes[axis] || index <= 0 ||
      index != old->dims[axis] - 1)
    return NULL;
  return tn_cannot_follow(node, "its index %" PRId64 " may or may not mean the last on axis %d",
                          index, axis);
}

static int64_t listed(const tn_node *node, const char *name, int index, int64_t otherwise) {
  const tn_attribute *list = tn_node_attribute(node, name);
  return list && (size_t)index < list->integers.count ? list->integers.items[index] : otherwise;
}

static bool spatial_sizes_change(const tn_size_trace *trace, const tn_node *node) {
  for (int axis = 2; axis < TN_MAX_RANK; axis++)
    if (tn_traced(trace, node->inputs.items[0])->axes[axis]) return true;
  return false;
}

// Its output_shape gives way to the pads that it stood for.
static tn_status trace_transposed_convolution(tn_size_trace *trace, const tn_node *node) {
  if (!tn_node_attribute(node, "output_shape") || !spatial_sizes_change(trace, node)) return NULL;
  const tn_operand *old = tn_old_facts(trace, node->inputs.items[0]);
  const tn_operand *kernel = tn_old_facts(trace, node->inputs.items[1]);
  const tn_attribute *mode = tn_node_attribute(node, "auto_pad");
  bool is_upper = mode && !strcmp(tn_or_empty(mode->string.data), "SAME_UPPER");
  tn_operand *result = tn_result_facts(trace, node);
  int count = old->rank - 2;
  tn_size_edit pads = {TN_EDIT_LIST, .attribute = "pads", .count = 2 * count};
  tn_size_edit extra = {TN_EDIT_LIST, .attribute = "output_padding", .count = count};
  for (int i = 0; i < count; i++) {
    int axis = 2 + i;
    int64_t stride = listed(node, "strides", i, 1);
    int64_t added = listed(node, "output_padding", i, 0);
    bool is_known = pads.count <= TN_MAX_RANK && kernel->rank == old->rank &&
                    tn_dim_is_constant(old->dims[axis]) && tn_operand_is_concrete(kernel);
    int64_t total = !is_known ? 0
                              : stride * (old->dims[axis] - 1) + added + 1 - result->dims[axis] +
                                    (kernel->dims[axis] - 1) * listed(node, "dilations", i, 1);
    added -= TN_MIN(total, 0);
    if (!is_known || added >= stride) return tn_cannot_follow(node, "its output_shape is fixed");
    total = TN_MAX(total, 0);
    pads.entries[i].constant = is_upper ? total / 2 : total - total / 2;
    pads.entries[count + i].constant = total - pads.entries[i].constant;
    extra.entries[i].constant = added;
    tn_dim growth = tn_dim_sub(
        trace->symbols, tn_new_facts(trace, node->inputs.items[0])->dims[axis], old->dims[axis]);
    result->dims[axis] =
        tn_dim_add(trace->symbols, result->dims[axis], tn_dim_mul(trace->symbols, stride, growth));
  }
  TN_TRY(tn_plan_edit(trace, node, &pads));
  return tn_plan_edit(trace, node, &extra);
}

static tn_status trace_unpooling(tn_size_trace *trace, const tn_node *node) {
  const tn_value *shape = tn_node_input(node, 2);
  const tn_traced_value *traced = tn_traced(trace, shape);
  if (!shape || traced->follows || traced->is_data || !spatial_sizes_change(trace, node))
    return NULL;
  return tn_cannot_follow(node, "its output_shape is fixed");
}

tn_status tn_trace_lists(tn_size_trace *trace, const tn_node *node) {
  static const struct {
    const char *op_type;
    tn_status (*rule)(tn_size_trace *, const tn_node *);
  } rules[] = {
      {"Reshape", tn_trace_reshape},  {"Flatten", tn_trace_flatten},
      {"Expand", trace_expand},       {"Resize", trace_resize},
      {"Slice", trace_slice},         {"Squeeze", trace_squeeze},
      {"Gather", trace_gather},       {"ConvTranspose", trace_transposed_convolution},
      {"MaxUnpool", trace_unpooling},
  };
  for (size_t i = 0; i < TN_COUNT_OF(rules); i++)
    if (tn_node_is(node, rules[i].op_type)) return rules[i].rule(trace, node);
  return NULL;
}
