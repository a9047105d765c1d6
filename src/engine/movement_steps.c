// Operators that only move elements. Most need no step at all.
#include "engine/fast.h"
#include "ops/resize.h"

static tn_status bind_view(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  (void)group;
  for (size_t i = 0; i < call->output_count; i++) {
    tn_region *region = &tn_operand_slot(call->outputs[i])->region;
    *region = tn_operand_slot(call->inputs[0])->region;
    TN_TRY(call->op->restride(call, i, &region->view, done));
    if (*done) continue;
    TN_TRY(tn_arrange_input(binder, call->inputs[0], tn_order_row_major(), region));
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

// Enlarging by whole factors is a copy with an extra axis for each, which the source repeats along.
static tn_status bind_resize(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  int rank = call->inputs[0]->rank;
  if (2 * rank <= TN_MAX_RANK) TN_TRY(tn_resize_only_repeats(call, done));
  if (!*done) return NULL;
  tn_region source = tn_operand_slot(call->inputs[0])->region;
  tn_region target;
  TN_TRY(tn_bind_output(binder, group->result, tn_view_order(&source.view), TN_GAPS_BETWEEN_ROWS,
                        &target));
  for (int i = 0; i < rank; i++) {
    int64_t factor = target.view.dims[i] / source.view.dims[i];
    if (factor == 1) continue;
    int extra = target.view.rank++;
    source.view.rank++;
    source.view.dims[extra] = target.view.dims[extra] = factor;
    source.view.strides[extra] = 0;
    target.view.strides[extra] = target.view.strides[i];
    target.view.dims[i] = source.view.dims[i];
    target.view.strides[i] *= factor;
  }
  return tn_add_copy(binder, &target, &source);
}

const tn_fast_operator tn_movement_steps[] = {
    {"Concat", bind_concat, true},
    {"Resize", bind_resize, true},
    {"Upsample", bind_resize, true},
    {0},
};
