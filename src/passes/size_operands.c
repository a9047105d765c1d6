// Operands that were made at an old size to meet one that now changes: masks, class tokens, initial
// states. One that only repeats itself along the axis can be made at any size.
#include "graph/weight.h"
#include "passes/size_trace.h"

enum { EVERY_AXIS = -1, MAX_LOOKBACK = 8 };

static const char *const broadcasting[] = {
    "Add",        "Sub",       "Mul",       "Div",  "Pow",     "Mod",         "And",
    "Or",         "Xor",       "Equal",     "Less", "Greater", "LessOrEqual", "GreaterOrEqual",
    "Max",        "Min",       "Sum",       "Mean", "Where",   "BitShift",    "PRelu",
    "BitwiseAnd", "BitwiseOr", "BitwiseXor"};

bool tn_node_broadcasts(const tn_node *node) {
  return tn_node_is_among(node, broadcasting, TN_COUNT_OF(broadcasting));
}

static bool elements_repeat(const tn_operand *facts, int axis) {
  if (tn_dtype_is_indirect(facts->type)) return false;
  size_t size = tn_dtype_size(facts->type);
  size_t slice = axis == EVERY_AXIS ? size : size * tn_operand_span(facts, axis + 1, facts->rank);
  size_t block = size * tn_operand_span(facts, TN_MAX(axis, 0), facts->rank);
  const char *data = facts->data;
  for (size_t start = 0; start < size * tn_operand_count(facts); start += block)
    if (memcmp(data + start, data + start + slice, block - slice) != 0) return false;
  return true;
}

static tn_status stored_elements_repeat(const tn_value *value, int axis, bool *repeats) {
  const tn_attribute *constant =
      value->producer ? tn_node_attribute(value->producer, "value") : NULL;
  tn_weight *weight = constant ? constant->tensor : value->weight;
  tn_tensor *tensor;
  if (!weight) return NULL;
  TN_TRY(tn_weight_borrow(value->graph->model, weight, &tensor));
  tn_operand facts = tn_operand_of(tensor);
  *repeats = elements_repeat(&facts, axis);
  return NULL;
}

// `axis` counts from the start, and may be EVERY_AXIS.
static tn_status repeats_along(tn_size_trace *trace, const tn_value *value, int axis, int depth,
                               bool *repeats) {
  static const char *const keeping[] = {"Cast", "Identity", "Neg", "Not", "Slice", "Expand"};
  static const char *const moving[] = {"Reshape", "Squeeze", "Unsqueeze", "Transpose",
                                       "Gather",  "Split",   "Tile"};
  const tn_operand *facts = tn_new_facts(trace, value);
  const tn_node *node = value->producer;
  *repeats = tn_node_is(node, "ConstantOfShape") || (axis >= 0 && facts->dims[axis] == 1);
  if (*repeats || facts->rank < 0 || depth > MAX_LOOKBACK) return NULL;
  if (facts->data) {
    *repeats = elements_repeat(facts, axis);
    return NULL;
  }
  if (!node || tn_node_is(node, "Constant")) return stored_elements_repeat(value, axis, repeats);
  if (tn_node_is(node, "Tile") && axis >= 0)
    return repeats_along(trace, node->inputs.items[0], axis, depth + 1, repeats);
  if (tn_node_is_among(node, moving, TN_COUNT_OF(moving)))
    return repeats_along(trace, node->inputs.items[0], EVERY_AXIS, depth + 1, repeats);
  bool is_unary = tn_node_is_among(node, keeping, TN_COUNT_OF(keeping));
  if (tn_node_is(node, "DequantizeLinear")) {
    const tn_operand *scale = tn_new_facts(trace, tn_node_input(node, 1));
    is_unary = tn_operand_is_concrete(scale) && tn_operand_count(scale) == 1;
  }
  *repeats = is_unary || (tn_node_broadcasts(node) && node->inputs.count <= 3);
  for (size_t i = 0; *repeats && i < (is_unary ? 1 : node->inputs.count); i++) {
    int rank = tn_new_facts(trace, node->inputs.items[i])->rank;
    int own = axis == EVERY_AXIS ? axis : axis - (facts->rank - rank);
    if (rank < 0) *repeats = false;
    if (rank >= 0 && (axis == EVERY_AXIS || own >= 0))
      TN_TRY(repeats_along(trace, node->inputs.items[i], own, depth + 1, repeats));
  }
  return NULL;
}

// An axis that changes, and that other operands must match.
typedef struct leader {
  const tn_axis_layout *layout;
  tn_dim old;
} leader;

static leader leader_at(const tn_size_trace *trace, const tn_value *value, int axis) {
  const tn_operand *old = tn_old_facts(trace, value);
  if (axis < 0 || axis >= old->rank) return (leader){0};
  return (leader){tn_traced(trace, value)->axes[axis], old->dims[axis]};
}

// With `broadcasts`, a size of 1 will do.
static tn_status match(tn_size_trace *trace, const tn_node *node, size_t input, int axis,
                       leader lead, bool broadcasts) {
  const tn_value *value = tn_node_input(node, input);
  const tn_operand *facts = tn_new_facts(trace, value);
  if (!lead.layout || axis < 0 || axis >= facts->rank || facts->dims[axis] != lead.old ||
      !tn_dim_is_constant(lead.old) || (broadcasts && lead.old == 1))
    return NULL;
  bool repeats = false;
  if (lead.old != 1 || !tn_traced(trace, value)->is_data)
    TN_TRY(repeats_along(trace, value, axis, 0, &repeats));
  if (!repeats)
    return tn_cannot_follow(node, "its operand '%s' keeps the size %" PRId64 " on axis %d%s",
                            value->name, lead.old, axis,
                            tn_traced(trace, value)->is_data
                                ? "; perhaps the shape of another input must change too"
                                : ", along which its values differ");
  tn_size_edit edit = {TN_EDIT_NARROW, input, .count = facts->rank, .axis = axis};
  if (lead.old != 1) TN_TRY(tn_plan_edit(trace, node, &edit));
  if (broadcasts) return NULL;
  enum { EXPAND_OPSET = 8 };
  if (node->opset < EXPAND_OPSET || !tn_layout_entry(lead.layout, 1, &edit.entries[0]))
    return tn_cannot_follow(node, "its operand '%s' cannot be repeated%s", value->name,
                            node->opset < EXPAND_OPSET ? " before opset 8" : " to the new size");
  edit.kind = TN_EDIT_STRETCH;
  edit.layout = lead.layout;
  return tn_plan_edit(trace, node, &edit);
}

// The axes are counted from the end, from `first_back` on, leaving out `skipped_back`.
static tn_status match_aligned(tn_size_trace *trace, const tn_node *node, int first_back,
                               int skipped_back, bool broadcasts) {
  for (int back = first_back; back <= TN_MAX_RANK; back++) {
    leader lead = {0};
    for (size_t i = 0; i < node->inputs.count && !lead.layout && back != skipped_back; i++) {
      const tn_value *input = node->inputs.items[i];
      lead = leader_at(trace, input, tn_old_facts(trace, input)->rank - back);
    }
    for (size_t i = 0; i < node->inputs.count && lead.layout; i++)
      TN_TRY(match(trace, node, i, tn_new_facts(trace, node->inputs.items[i])->rank - back, lead,
                   broadcasts));
  }
  return NULL;
}

static tn_status match_recurrent(tn_size_trace *trace, const tn_node *node) {
  enum { LENGTHS = 4, HIDDEN_STATE = 5, CELL_STATE = 6 };
  int batch_axis = !tn_int_attribute(node, "layout", 0);
  const tn_value *lengths = tn_node_input(node, LENGTHS);
  const tn_traced_value *traced = tn_traced(trace, lengths);
  if (lengths && !traced->is_data && !traced->follows &&
      leader_at(trace, node->inputs.items[0], !batch_axis).layout)
    return tn_cannot_follow(node, "its sequence lengths '%s' are constants", lengths->name);
  leader lead = leader_at(trace, node->inputs.items[0], batch_axis);
  TN_TRY(match(trace, node, LENGTHS, 0, lead, false));
  TN_TRY(match(trace, node, HIDDEN_STATE, batch_axis, lead, false));
  return match(trace, node, CELL_STATE, batch_axis, lead, false);
}

// A state starts at the size that the body gives it.
static tn_status match_loop_states(tn_size_trace *trace, const tn_node *node) {
  const tn_attribute *body = tn_node_attribute(node, "body");
  bool is_loop = tn_node_is(node, "Loop");
  if (!body || !body->graph || (!is_loop && node->opset < 9)) return NULL;
  size_t end =
      node->inputs.count - (size_t)(is_loop ? 0 : tn_int_attribute(node, "num_scan_inputs", 0));
  for (size_t i = is_loop ? 2 : 0; i < end && i - is_loop < body->graph->outputs.count; i++) {
    const tn_value *state = tn_node_input(node, i);
    const tn_value *next = body->graph->outputs.items[i - is_loop]->value;
    if (tn_traced(trace, state)->is_data) continue;
    for (int axis = 0; axis < tn_new_facts(trace, state)->rank; axis++) {
      leader lead = leader_at(trace, next, axis);
      lead.layout = tn_layout_outside(trace, node, lead.layout);
      if (lead.layout && lead.layout->factors.count == 1 &&
          lead.layout->factors.items[0].old != lead.old)
        continue;
      TN_TRY(match(trace, node, i, axis, lead, false));
    }
  }
  return NULL;
}

static tn_status match_operands(tn_size_trace *trace, const tn_node *node) {
  const tn_value *first = tn_node_input(node, 0);
  if (tn_node_broadcasts(node)) return match_aligned(trace, node, 1, 0, true);
  if (tn_node_is(node, "MatMul")) return match_aligned(trace, node, 3, 0, true);
  if (tn_node_is_recurrent(node)) return match_recurrent(trace, node);
  if (tn_node_is(node, "Loop") || tn_node_is(node, "Scan")) return match_loop_states(trace, node);
  if (tn_node_is(node, "Gemm"))
    return match(trace, node, 2, tn_new_facts(trace, tn_node_input(node, 2))->rank - 2,
                 leader_at(trace, first, tn_int_attribute(node, "transA", 0) != 0), true);
  if (!tn_node_is(node, "Concat")) return NULL;
  int rank = tn_old_facts(trace, tn_node_output(node, 0))->rank;
  return match_aligned(trace, node, 1, rank - tn_axis_of(tn_int_attribute(node, "axis", 1), rank),
                       false);
}

tn_status tn_trace_operands(tn_size_trace *trace, const tn_node *node, tn_status *outcome) {
  TN_TRY(match_operands(trace, node));
  const tn_traced_node *traced = &trace->nodes[node->id];
  size_t count = traced->edits.count;
  if (!count) return NULL;
  // The operands take their edited shapes for this one node.
  tn_inference *inference = &trace->survey.inference;
  tn_operand **facts;
  tn_operand *saved;
  TN_TRY(TN_NEW(trace->arena, facts, count));
  TN_TRY(TN_NEW(trace->arena, saved, count));
  for (size_t i = 0; i < count; i++) {
    const tn_size_edit *edit = &traced->edits.items[i];
    TN_TRY(tn_value_facts(inference, node->inputs.items[edit->input], &facts[i]));
    saved[i] = *facts[i];
    facts[i]->data = facts[i]->tensor = NULL;
    facts[i]->symbols = NULL;
    facts[i]->dims[edit->axis] = edit->layout ? tn_layout_size(trace, edit->layout) : 1;
  }
  tn_status_free(*outcome);
  *outcome = tn_infer_node(inference, node);
  while (count--) *facts[count] = saved[count];
  return NULL;
}

// Where an operand has the batch of one, or could be repeated to it. -1 if neither.
static int sample_axis(const tn_size_trace *trace, const tn_value *value) {
  const tn_operand *old = tn_old_facts(trace, value);
  uint32_t axes = tn_batch_axes(trace, value);
  if (old->rank < 1 || old->rank == TN_MAX_RANK || tn_new_facts(trace, value)->rank != old->rank)
    return -1;
  if (axes)
    return axes & (axes - 1) || old->dims[__builtin_ctz(axes)] != 1 ? -1 : __builtin_ctz(axes);
  return old->dims[0] == 1 && !tn_traced(trace, value)->is_data ? 0 : -1;
}

// The batch goes to a last axis of its own, which the indices never reach and so take whole.
tn_status tn_trace_indexing(tn_size_trace *trace, const tn_node *node, bool *is_planned) {
  enum { DATA, INDICES, UPDATES };
  bool scatters = tn_node_is(node, "ScatterND");
  *is_planned = false;
  if (!scatters && (!tn_node_is(node, "GatherND") || tn_int_attribute(node, "batch_dims", 0)))
    return NULL;
  const tn_value *result = tn_node_output(node, 0);
  const tn_operand *old = tn_old_facts(trace, result);
  if (!result || tn_traced(trace, node->inputs.items[INDICES])->follows) return NULL;
  // What is gathered keeps its old shape, so no other size of the data may change.
  for (int axis = 0; !scatters && axis < TN_MAX_RANK; axis++) {
    const tn_axis_layout *layout = tn_traced(trace, node->inputs.items[DATA])->axes[axis];
    if (layout && !tn_layout_has_batch(layout)) return NULL;
  }
  size_t end = scatters ? UPDATES : DATA;
  int axes[UPDATES + 1];
  leader lead = {0};
  for (size_t i = DATA; i <= end; i += UPDATES) {
    axes[i] = sample_axis(trace, node->inputs.items[i]);
    if (axes[i] < 0) return NULL;
    if (tn_batch_axes(trace, node->inputs.items[i]))
      lead = leader_at(trace, node->inputs.items[i], axes[i]);
  }
  int place = scatters ? axes[DATA] : 0;
  if (!lead.layout || old->rank <= place || old->rank == TN_MAX_RANK || old->dims[place] != 1)
    return NULL;
  for (size_t i = DATA; i <= end; i += UPDATES) {
    int rank = tn_old_facts(trace, node->inputs.items[i])->rank;
    TN_TRY(match(trace, node, i, axes[i], lead, false));
    TN_TRY(tn_plan_edit(trace, node,
                        &(tn_size_edit){TN_EDIT_TO_BACK, i, .count = rank, .axis = axes[i]}));
  }
  tn_operand *facts = tn_result_facts(trace, node);
  tn_copy_shape(facts, scatters ? tn_new_facts(trace, node->inputs.items[DATA]) : old);
  facts->dims[place] = tn_layout_size(trace, lead.layout);
  *is_planned = true;
  return tn_plan_edit(trace, node,
                      &(tn_size_edit){TN_EDIT_FROM_BACK, .count = old->rank, .axis = place});
}
