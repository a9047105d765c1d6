// Operators that only move elements. Most need no step at all.
#include "engine/fast.h"
#include "ops/helpers.h"

// An order in which the view can be reshaped to `shape`. It is row-major, which suits further
// Reshapes, except that the innermost axis stays so, along with the axes that this one mixes it
// with. A channel shuffle therefore stays channels-last.
static tn_axis_order order_for_reshaping(const tn_view *view, const tn_operand *shape) {
  tn_axis_order order = tn_view_order(view);
  int place = view->rank - 1;
  while (place > 0 && view->dims[order.axes[place]] == 1) place--;
  int innermost = order.axes[place];
  int64_t old_span = 1;
  int64_t new_span = 1;
  int first = 0;
  int end = 0;
  for (int next = 0; end < view->rank;) {
    old_span *= view->dims[end++];
    while (new_span < old_span && next < shape->rank) new_span *= shape->dims[next++];
    if (new_span != old_span) continue;
    if (end > innermost) break;
    first = end;
  }
  order = tn_order_row_major();
  for (int i = first, after = view->rank - end; i < view->rank; i++)
    order.axes[i] = (uint8_t)(i < first + after ? i + end - first : i - after);
  return order;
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
