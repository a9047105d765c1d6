#include "engine/binder.h"

#include "kernels/copy.h"
#include "ops/helpers.h"

// How many Concats, each feeding the next, may share one buffer.
enum { MAX_NESTED_JOINS = 64 };

tn_slot *tn_slot_of(const tn_binder *binder, const tn_value *value) {
  const tn_value_plan *planned = &binder->plan->values[value->id];
  if (planned->constant) return (tn_slot *)planned->constant;
  if (planned->segment == binder->segment) return &binder->slots[planned->slot];
  const size_t *slot = tn_map_get(&binder->segment->input_slots, &value->id, sizeof value->id);
  return &binder->slots[*slot];
}

tn_status tn_add_labels(tn_arena *arena, tn_label_list *labels, const tn_node *node) {
  const tn_label_list *own = &node->origins;
  if (labels->count && labels->items[labels->count - 1].name == own->items[own->count - 1].name)
    return NULL;
  for (size_t i = 0; i < own->count; i++) TN_APPEND(arena, *labels, own->items[i]);
  return NULL;
}

tn_status tn_new_region(tn_binder *binder, tn_dtype type, const tn_view *view, tn_region *region) {
  tn_storage *storage;
  TN_TRY(TN_NEW(binder->kept, storage, 1));
  *storage = (tn_storage){TN_BASE_ARENA, .size = tn_view_count(view) * tn_dtype_size(type)};
  *region = (tn_region){storage, type, *view};
  return NULL;
}

static bool is_gapless(const tn_view *view, tn_axis_order order) {
  tn_view gapless = tn_view_ordered(view->rank, view->dims, order);
  gapless.offset = view->offset;
  return tn_view_same_layout(view, &gapless) || !tn_view_count(view);
}

static bool has_even_rows(const tn_view *view, tn_axis_order order) {
  tn_view sorted = {view->rank};
  for (int i = 0; i < view->rank; i++) {
    sorted.dims[i] = view->dims[order.axes[i]];
    sorted.strides[i] = view->strides[order.axes[i]];
  }
  int last = view->rank - 1;
  int64_t stride;
  return sorted.dims[last] > 1 && sorted.strides[last] == 1 &&
         tn_view_merged_stride(&sorted, 0, last, &stride);
}

static tn_status place_value(tn_binder *binder, const tn_value *value, tn_axis_order order,
                             tn_gaps gaps, int depth) {
  tn_slot *slot = tn_slot_of(binder, value);
  const tn_node *join = binder->plan->values[value->id].joined_by;
  if (join && depth < MAX_NESTED_JOINS && tn_operand_count(&slot->facts)) {
    const tn_call *call = tn_call_of(binder, join);
    const tn_region *whole = &tn_operand_slot(call->outputs[0])->region;
    if (!whole->storage)
      TN_TRY(place_value(binder, join->outputs.items[0], order, TN_GAPS_BETWEEN_ROWS, depth + 1));
    int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, slot->facts.rank);
    slot->region = *whole;
    tn_view *part = &slot->region.view;
    part->dims[axis] = slot->facts.dims[axis];
    for (size_t i = 0; call->inputs[i] != &slot->facts; i++)
      part->offset += call->inputs[i]->dims[axis] * part->strides[axis];
    if (is_gapless(part, order) || (gaps == TN_GAPS_BETWEEN_ROWS && has_even_rows(part, order)))
      return NULL;
  }
  tn_view view = tn_view_ordered(slot->facts.rank, slot->facts.dims, order);
  return tn_new_region(binder, slot->facts.type, &view, &slot->region);
}

tn_status tn_bind_output(tn_binder *binder, const tn_value *value, tn_axis_order order,
                         tn_gaps gaps, tn_region *region) {
  TN_TRY(place_value(binder, value, order, gaps, 0));
  *region = tn_slot_of(binder, value)->region;
  return NULL;
}

tn_status tn_arrange(tn_binder *binder, tn_axis_order order, tn_region *region) {
  if (is_gapless(&region->view, order)) return NULL;
  tn_region source = *region;
  tn_view view = tn_view_ordered(source.view.rank, source.view.dims, order);
  TN_TRY(tn_new_region(binder, source.type, &view, region));
  return tn_add_copy(binder, region, &source);
}

tn_status tn_arrange_input(tn_binder *binder, const tn_operand *input, tn_axis_order order,
                           tn_region *region) {
  tn_slot *slot = tn_operand_slot(input);
  *region = slot->copy && is_gapless(&slot->copy->view, order) ? *slot->copy : slot->region;
  if (is_gapless(&region->view, order)) return NULL;
  TN_TRY(tn_arrange(binder, order, region));
  bool is_shared = slot->facts.data;
  return is_shared ? NULL : tn_arena_copy(&binder->work, region, sizeof *region, &slot->copy);
}

tn_status tn_add_step(tn_binder *binder, const char *kernel, tn_step_fn run, const void *state,
                      tn_step **step) {
  TN_TRY(TN_NEW(binder->kept, *step, 1));
  **step = (tn_step){.run = run, .state = state, .kernel = kernel, .labels = binder->labels};
  TN_APPEND(binder->kept, binder->binding->steps, *step);
  return NULL;
}

static tn_status add_place(tn_binder *binder, tn_step *step, const tn_region *region,
                           tn_shape_info *shape) {
  const tn_view *view = &region->view;
  TN_APPEND(binder->kept, step->places,
            (tn_place){region->storage, view->offset * (ptrdiff_t)tn_dtype_size(region->type)});
  binder->binding->max_places = TN_MAX(binder->binding->max_places, step->places.count);
  *shape = (tn_shape_info){region->type, view->rank};
  return tn_arena_copy(binder->kept, view->dims, (size_t)TN_MAX(view->rank, 0) * sizeof(int64_t),
                       &shape->dims);
}

tn_status tn_step_reads(tn_binder *binder, tn_step *step, const tn_region *region) {
  tn_shape_info shape;
  TN_TRY(add_place(binder, step, region, &shape));
  if (shape.rank >= 0) TN_APPEND(binder->kept, step->inputs, shape);
  return NULL;
}

tn_status tn_step_writes(tn_binder *binder, tn_step *step, const tn_region *region) {
  tn_shape_info shape;
  TN_TRY(add_place(binder, step, region, &shape));
  if (shape.rank >= 0) TN_APPEND(binder->kept, step->outputs, shape);
  return NULL;
}

tn_status tn_add_kernel_step(tn_binder *binder, const char *kernel, tn_step_fn run,
                             const void *state, const tn_region *regions, size_t count) {
  tn_step *step;
  TN_TRY(tn_add_step(binder, kernel, run, state, &step));
  TN_TRY(tn_step_writes(binder, step, &regions[0]));
  for (size_t i = 1; i < count; i++) TN_TRY(tn_step_reads(binder, step, &regions[i]));
  return NULL;
}

static tn_status run_copy(const void *state, void *const *memory, const tn_step_context *context) {
  tn_copy_run(state, context->team, memory[0], memory[1]);
  return NULL;
}

tn_status tn_add_copy(tn_binder *binder, const tn_region *target, const tn_region *source) {
  if (!tn_view_count(&target->view)) return NULL;
  tn_bound_copy *bound;
  TN_TRY(TN_NEW(&binder->work, bound, 1));
  *bound = (tn_bound_copy){binder->binding->steps.count, *target, *source};
  TN_APPEND(&binder->work, binder->copies, bound);
  tn_copy *copy;
  TN_TRY(TN_NEW(binder->kept, copy, 1));
  tn_copy_init(copy, tn_dtype_size(target->type), &target->view, &source->view);
  copy->kernels = binder->kernels;
  return tn_add_kernel_step(binder, "copy", run_copy, copy, (const tn_region[]){*target, *source},
                            2);
}
