// Operators that only move elements. Most need no step at all.
#include <stdlib.h>

#include "engine/fast.h"
#include "ops/helpers.h"

// The order nearest to the view's own in which it can be reshaped to `shape`. Axes that the
// reshaping mixes stay together, where the innermost of them was, so a channel shuffle stays
// channels-last.
static tn_axis_order order_for_reshaping(const tn_view *view, const tn_operand *shape) {
  tn_view ranked = *view;
  int64_t old_span = 1;
  int64_t new_span = 1;
  for (int first = 0, end = 1, next = 0; end <= view->rank; end++) {
    old_span *= view->dims[end - 1];
    while (new_span < old_span && next < shape->rank) new_span *= shape->dims[next++];
    if (new_span != old_span) continue;
    int64_t least = INT64_MAX;
    for (int i = first; i < end; i++)
      if (view->dims[i] > 1) least = TN_MIN(least, llabs(view->strides[i]));
    if (!least) return tn_order_row_major();
    for (; first < end; first++) ranked.strides[first] = least;
  }
  return tn_view_order(&ranked);
}

static tn_status bind_view(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  (void)group;
  for (size_t i = 0; i < call->output_count; i++) {
    tn_region *region = &tn_operand_slot(call->outputs[i])->region;
    *region = tn_operand_slot(call->inputs[0])->region;
    TN_TRY(call->op->restride(call, i, &region->view, done));
    if (*done) continue;
    tn_axis_order order = order_for_reshaping(&region->view, call->outputs[i]);
    TN_TRY(tn_arrange_input(binder, call->inputs[0], order, region));
    TN_TRY(call->op->restride(call, i, &region->view, done));
  }
  return NULL;
}

const tn_fast_operator tn_view_step = {NULL, bind_view, true};

// Copies only the inputs that were not written in place.
static tn_status bind_concat(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  tn_region part = tn_operand_slot(call->outputs[0])->region;
  if (!part.storage) {
    const tn_operand *largest = call->inputs[0];
    for (size_t i = 1; i < call->input_count; i++)
      if (tn_operand_count(call->inputs[i]) > tn_operand_count(largest)) largest = call->inputs[i];
    TN_TRY(tn_bind_output(binder, group->result,
                          tn_view_order(&tn_operand_slot(largest)->region.view),
                          TN_GAPS_BETWEEN_ROWS, &part));
  }
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, part.view.rank);
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_region *source = &tn_operand_slot(call->inputs[i])->region;
    part.view.dims[axis] = source->view.dims[axis];
    if (source->storage != part.storage || !tn_view_same_layout(&source->view, &part.view))
      TN_TRY(tn_add_copy(binder, &part, source));
    part.view.offset += part.view.dims[axis] * part.view.strides[axis];
  }
  *done = true;
  return NULL;
}

const tn_fast_operator tn_movement_steps[] = {
    {"Concat", bind_concat, true},
    {0},
};
