// Which axis of a Reshape's result each changing size goes to.
//
// The elements keep their order, so a factor belongs to the axis whose span of positions holds its
// own. One that was 1 has no span, and where it sits between two axes custom has to decide.
#include <stdlib.h>

#include "passes/size_trace.h"

typedef struct reshaping {
  tn_size_trace *trace;
  const tn_node *node;
  tn_operand old_input, input;
  tn_traced_value traced_input;
  const tn_operand *old;  // The result as it was,
  tn_operand *now;        // and as it would be without an edit.
  tn_ints target;
  int open_axis;                   // That of the -1, or -1.
  tn_dim starts[TN_MAX_RANK + 1];  // The product of the old sizes before each axis.
  tn_dim filled[TN_MAX_RANK];      // That product where each axis's layout ends so far.
  tn_axis_layout *layouts[TN_MAX_RANK];
  uint32_t absorbing;  // The axes that take up a factor which is split among several.
  int last_axis;       // Where the last factor went.
  bool moves_batch;
} reshaping;

// A factor of the input, with the product of the old sizes before it.
typedef struct placed {
  tn_size_factor factor;
  tn_dim start, end;
  int units_before;  // Factors of size 1 right before it.
  bool is_last;
} placed;

static bool is_computed(const reshaping *r, int axis) {
  return axis != r->open_axis && r->now->dims[axis] != r->old->dims[axis];
}

static bool starts_before(const reshaping *r, int axis, const placed *p) {
  return tn_size_divides(r->trace, r->starts[axis], p->start);
}

static bool ends_after(const reshaping *r, int axis, const placed *p) {
  return tn_size_divides(r->trace, p->end, r->starts[axis + 1]);
}

static bool feeds_time_first(const reshaping *r) {
  const tn_node *user = tn_value_only_user(r->node->outputs.items[0]);
  return tn_node_is_recurrent(user) && !tn_int_attribute(user, "layout", 0);
}

// Among several axes of size 1, factors keep their order.
static int preferred_unit(const reshaping *r, const placed *p) {
  if (p->factor.is_batch && !r->moves_batch && feeds_time_first(r)) return 1;
  return p->is_last && !p->factor.is_batch ? TN_MAX_RANK : p->units_before;
}

static int choose_axis(const reshaping *r, const placed *p) {
  enum { NEIGHBOUR = 1, OPEN, UNIT, COMPUTED };
  int best = -1;
  int best_claim = 0;
  int units = 0;
  for (int axis = 0; axis < r->old->rank; axis++) {
    if (!starts_before(r, axis, p) || !ends_after(r, axis, p)) continue;
    int claim = axis == r->open_axis ? OPEN : NEIGHBOUR;
    if (r->old->dims[axis] == 1) claim = UNIT;
    if (is_computed(r, axis) && tn_size_divides(r->trace, p->factor.now, r->now->dims[axis]))
      claim = COMPUTED;
    // Of two neighbours the later takes it, as in batch * heads, unless that holds the features.
    bool wins_tie = claim == UNIT ? units <= preferred_unit(r, p) : axis < r->old->rank - 1;
    units += claim == UNIT;
    if (axis < r->last_axis || claim < best_claim || (claim == best_claim && !wins_tie)) continue;
    best = axis;
    best_claim = claim;
  }
  return best;
}

static tn_status fill_up_to(reshaping *r, int axis, tn_dim end) {
  tn_dim gap = tn_dim_div(r->trace->symbols, end, r->filled[axis]);
  if (gap != 1) TN_APPEND(r->trace->arena, r->layouts[axis]->factors, (tn_size_factor){gap, gap});
  return NULL;
}

static tn_status cannot_place(const reshaping *r, const char *reason) {
  return tn_cannot_follow(r->node, "it makes %s of %s, and %s",
                          tn_shape_text(r->trace->symbols, r->old->rank, r->old->dims).chars,
                          TN_SHAPE(r->trace, tn_old_facts(r->trace, r->node->inputs.items[0])),
                          reason);
}

// A factor that is split among several axes needs one of them to be free already.
static tn_status absorb(reshaping *r, const placed *p) {
  int first = r->old->rank - 1;
  while (first > 0 && !starts_before(r, first, p)) first--;
  uint32_t free_axes = 0;
  for (int axis = TN_MAX(first, 0); axis < r->old->rank; axis++) {
    free_axes |= (uint32_t)(axis == r->open_axis || is_computed(r, axis)) << axis;
    if (ends_after(r, axis, p)) break;
  }
  r->absorbing |= free_axes;
  // A size that was unknown before is not known to change.
  if (free_axes || (!tn_dim_is_constant(p->factor.old) && !p->factor.is_batch)) return NULL;
  return cannot_place(r, "nothing tells which of those sizes should change");
}

static tn_status place(reshaping *r, const placed *p) {
  int axis = choose_axis(r, p);
  if (axis < 0) return absorb(r, p);
  bool is_guess = p->factor.is_batch && p->factor.old == 1 && !is_computed(r, axis);
  if (is_guess && r->old->dims[0] == 1 && r->old->dims[axis] != 1)
    return cannot_place(r, "the batch would have to move to the front");
  r->last_axis = axis;
  if (!r->layouts[axis]) {
    TN_TRY(TN_NEW(r->trace->arena, r->layouts[axis], 1));
    r->layouts[axis]->was_reshaped = true;
    r->filled[axis] = r->starts[axis];
  }
  TN_TRY(fill_up_to(r, axis, p->start));
  TN_APPEND(r->trace->arena, r->layouts[axis]->factors, p->factor);
  r->filled[axis] = p->end;
  return NULL;
}

static tn_status place_factors(reshaping *r) {
  const tn_operand *old = &r->old_input;
  placed p = {.start = 1};
  for (int axis = 0; axis < old->rank; axis++) {
    const tn_axis_layout *layout = r->traced_input.axes[axis];
    for (size_t i = 0; i < (layout ? layout->factors.count : 1); i++) {
      p.factor = layout ? layout->factors.items[i] : (tn_size_factor){old->dims[axis]};
      p.end = tn_dim_mul(r->trace->symbols, p.start, p.factor.old);
      p.is_last = axis && axis == old->rank - 1;
      if (p.factor.source) TN_TRY(place(r, &p));
      p.units_before = p.factor.old == 1 ? p.units_before + 1 : 0;
      p.start = p.end;
    }
  }
  for (int axis = 0; axis < r->old->rank; axis++)
    if (r->layouts[axis]) TN_TRY(fill_up_to(r, axis, r->starts[axis + 1]));
  return NULL;
}

static bool already_fits(const reshaping *r) {
  const tn_operand *input = &r->input;
  if (r->open_axis < 0 && tn_dim_product(r->trace->symbols, input->dims, input->rank) ==
                              tn_dim_product(r->trace->symbols, r->now->dims, r->now->rank))
    return true;
  // A computed size that no factor explains shows that the model has its own idea.
  for (int axis = 0; axis < r->old->rank; axis++)
    if (is_computed(r, axis) && !r->layouts[axis] && !(r->absorbing >> axis & 1)) return true;
  return false;
}

// A 0 or a -1 says it if possible, so that the target stays a constant.
static tn_status rewrite_target(reshaping *r, uint32_t stale) {
  tn_size_edit edit = tn_list_edit(r->node, "shape", 1, &r->target);
  const tn_operand *input = &r->input;
  int open = r->open_axis;
  bool may_open = open < 0;
  if (open >= 0 && !r->layouts[open] && !(r->absorbing >> open & 1)) {
    r->now->dims[open] = r->old->dims[open];
    may_open = tn_dim_is_constant(r->old->dims[open]);
    if (may_open) edit.entries[open].constant = r->old->dims[open];
    open = -1;
  }
  for (int axis = 0; axis < edit.count; axis++) {
    if (!(stale >> axis & 1)) continue;
    r->now->dims[axis] = tn_layout_size(r->trace, r->layouts[axis]);
    if (axis < input->rank && input->dims[axis] == r->now->dims[axis]) {
      edit.entries[axis] = (tn_list_entry){0};
    } else if (may_open) {
      edit.entries[axis] = (tn_list_entry){-1};
      may_open = false;
    } else if (edit.attribute || !tn_layout_entry(r->layouts[axis], 1, &edit.entries[axis])) {
      return cannot_place(r, edit.attribute ? "before opset 5 it cannot compute several new sizes"
                                            : "more of those sizes change than can be expressed");
    }
  }
  if (open >= 0) {
    tn_symbols *symbols = r->trace->symbols;
    r->now->dims[open] = 1;
    r->now->dims[open] = tn_dim_div(symbols, tn_dim_product(symbols, input->dims, input->rank),
                                    tn_dim_product(symbols, r->now->dims, r->now->rank));
  }
  return tn_plan_edit(r->trace, r->node, &edit);
}

static tn_status follow_target(reshaping *r) {
  r->starts[0] = 1;
  for (int axis = 0; axis < r->old->rank; axis++) {
    if (r->old->dims[axis] == 0) return NULL;
    if (r->target.items[axis] == -1) r->open_axis = axis;
    r->starts[axis + 1] = tn_dim_mul(r->trace->symbols, r->starts[axis], r->old->dims[axis]);
  }
  TN_TRY(place_factors(r));
  uint32_t stale = 0;
  for (int axis = 0; axis < r->old->rank; axis++)
    if (r->layouts[axis] && axis != r->open_axis && !(r->absorbing >> axis & 1))
      stale |= (uint32_t)(tn_layout_size(r->trace, r->layouts[axis]) != r->now->dims[axis]) << axis;
  if (stale && !already_fits(r)) TN_TRY(rewrite_target(r, stale));
  for (int axis = 0; axis < r->old->rank; axis++)
    if (r->layouts[axis] && tn_layout_size(r->trace, r->layouts[axis]) == r->now->dims[axis])
      r->trace->values[r->node->outputs.items[0]->id].axes[axis] = r->layouts[axis];
  return NULL;
}

// The one batch of the input, if that was of size 1. It may share an axis with sizes that stay.
typedef struct unit_batch {
  int axis;
  const tn_size_factor *factor;
  int64_t start;  // The product of the old sizes before it.
} unit_batch;

static bool find_unit_batch(const reshaping *r, unit_batch *batch) {
  size_t changing = 0;
  *batch = (unit_batch){0};
  for (int axis = 0; axis < r->input.rank; axis++) {
    const tn_axis_layout *layout = r->traced_input.axes[axis];
    int64_t start = (int64_t)tn_operand_span(&r->old_input, 0, axis);
    for (size_t i = 0; layout && i < layout->factors.count; i++) {
      const tn_size_factor *factor = &layout->factors.items[i];
      if (!tn_dim_is_constant(factor->old)) return false;
      if (factor->is_batch && (batch->factor || factor->old != 1)) return false;
      if (factor->is_batch) *batch = (unit_batch){axis, factor, start};
      changing += factor->source != NULL;
      start *= factor->old;
    }
  }
  return batch->factor && (changing == 1 || r->old_input.dims[batch->axis] == 1);
}

// Simplifiers turn a Transpose that only moves an axis of size 1 into a Reshape. That is what this
// was if the result has an axis of size 1, but none where the batch would fall.
static bool hides_transpose(const reshaping *r, unit_batch *batch, int *to) {
  if (!r->target.constant || !tn_operand_is_concrete(r->old) ||
      !tn_operand_is_concrete(&r->old_input) || !find_unit_batch(r, batch))
    return false;
  *to = -1;
  for (int axis = r->old->rank; axis--;) {
    if (r->old->dims[axis] != 1) continue;
    if ((int64_t)tn_operand_span(r->old, 0, axis) == batch->start) return false;
    if (*to != 1 || !feeds_time_first(r)) *to = axis;
  }
  return *to >= 0;
}

// Sees the input as [before, batch, after].
static tn_status isolate_batch(reshaping *r, unit_batch *batch) {
  int64_t after = (int64_t)tn_operand_count(&r->old_input) / TN_MAX(batch->start, 1);
  tn_axis_layout *layout;
  TN_TRY(TN_NEW(r->trace->arena, layout, 1));
  TN_APPEND(r->trace->arena, layout->factors, *batch->factor);
  tn_assign_dims(&r->old_input, TN_DIMS(batch->start, 1, after));
  tn_assign_dims(&r->input, TN_DIMS(batch->start, batch->factor->now, after));
  r->traced_input = (tn_traced_value){.axes = {NULL, layout}};
  batch->axis = 1;
  return tn_plan_edit(
      r->trace, r->node,
      &(tn_size_edit){TN_EDIT_REGROUP, .count = 3, .entries = {{batch->start}, {-1}, {after}}});
}

static void move_item(void *items, size_t size, int from, int to) {
  char *bytes = items;
  char moved[sizeof(tn_dim)];
  memcpy(moved, bytes + (size_t)from * size, size);
  memmove(bytes + (size_t)(from < to ? from : to + 1) * size,
          bytes + (size_t)(from < to ? from + 1 : to) * size, (size_t)abs(from - to) * size);
  memcpy(bytes + (size_t)to * size, moved, size);
}

// Each sample is reshaped with the batch in front, which gives what it got alone.
static tn_status move_batch(reshaping *r, unit_batch batch, int to) {
  if (r->old_input.dims[batch.axis] != 1) TN_TRY(isolate_batch(r, &batch));
  int from = batch.axis;
  tn_operand old = *r->old;
  move_item(r->old_input.dims, sizeof(tn_dim), from, 0);
  move_item(r->input.dims, sizeof(tn_dim), from, 0);
  move_item(r->traced_input.axes, sizeof(void *), from, 0);
  move_item(old.dims, sizeof(tn_dim), to, 0);
  tn_copy_shape(r->now, &old);
  r->old = &old;
  r->target.items = old.dims;
  r->moves_batch = true;
  tn_status status = follow_target(r);
  r->old = NULL;
  r->target.items = NULL;
  TN_TRY(status);
  move_item(r->now->dims, sizeof(tn_dim), 0, to);
  move_item(r->trace->values[r->node->outputs.items[0]->id].axes, sizeof(void *), 0, to);
  if (from)
    TN_TRY(tn_plan_edit(r->trace, r->node,
                        &(tn_size_edit){TN_EDIT_TO_FRONT, .count = r->input.rank, .axis = from}));
  if (!to) return NULL;
  return tn_plan_edit(r->trace, r->node,
                      &(tn_size_edit){TN_EDIT_FROM_FRONT, .count = old.rank, .axis = to});
}

tn_status tn_trace_reshape(tn_size_trace *trace, const tn_node *node) {
  const tn_value *input = node->inputs.items[0];
  reshaping r = {trace,
                 node,
                 *tn_old_facts(trace, input),
                 *tn_new_facts(trace, input),
                 *tn_traced(trace, input),
                 tn_old_facts(trace, node->outputs.items[0]),
                 tn_result_facts(trace, node),
                 .open_axis = -1};
  TN_TRY(tn_traced_list(trace, node, "shape", 1, false, &r.target));
  if (!tn_traced(trace, input)->follows || !r.target.items || r.old->rank != r.target.count)
    return NULL;
  if (r.input.rank >= 0 && r.input.rank == r.old_input.rank) {
    unit_batch batch;
    int to;
    return hides_transpose(&r, &batch, &to) ? move_batch(&r, batch, to) : follow_target(&r);
  }
  if (!r.target.count || r.target.items[0] <= 0) return NULL;
  return tn_cannot_follow(node, "its target is fixed, and the shape of '%s' cannot be worked out",
                          input->name);
}

tn_status tn_trace_flatten(tn_size_trace *trace, const tn_node *node) {
  const tn_traced_value *input = tn_traced(trace, node->inputs.items[0]);
  const tn_operand *facts = tn_new_facts(trace, node->inputs.items[0]);
  int split = tn_axis_of(tn_int_attribute(node, "axis", 1), facts->rank);
  tn_axis_layout *halves;
  TN_TRY(TN_NEW(trace->arena, halves, 2));
  for (int axis = 0; axis < facts->rank; axis++) {
    tn_axis_layout *half = &halves[axis >= split];
    const tn_axis_layout *layout = input->axes[axis];
    if (layout) trace->values[node->outputs.items[0]->id].axes[axis >= split] = half;
    for (size_t i = 0; i < (layout ? layout->factors.count : 1); i++)
      TN_APPEND(trace->arena, half->factors,
                layout ? layout->factors.items[i]
                       : (tn_size_factor){facts->dims[axis], facts->dims[axis]});
  }
  return NULL;
}
