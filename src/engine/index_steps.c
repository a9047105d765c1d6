// Indices that are known when binding often step evenly: exporters write a subscript, an unfolding
// or an assignment to a slice that way. What they select is then a view.
#include "engine/fast.h"
#include "kernels/copy.h"
#include "ops/indices.h"
#include "ops/scatter.h"

// Tuples of `depth` coordinates along the data's axes from `axis` on. The first `rank` axes of the
// indices count the tuples.
typedef struct tuples {
  const tn_operand *indices;
  int rank, axis, depth;
} tuples;

// False for a coordinate out of range, which the descriptor is left to report.
static bool locate(const tuples *t, const tn_view *data, size_t tuple, int64_t *offset) {
  *offset = 0;
  for (int i = 0; i < t->depth; i++) {
    int64_t size = data->dims[t->axis + i];
    int64_t index = tn_element_integer(t->indices->type, t->indices->data,
                                       tuple * (size_t)t->depth + (size_t)i);
    if (index < -size || index >= size) return false;
    *offset += (index < 0 ? index + size : index) * data->strides[t->axis + i];
  }
  return true;
}

// The view of the tuples' first elements, if there is one.
static bool fit_lattice(const tuples *t, const tn_view *data, tn_view *lattice) {
  *lattice = tn_view_dense(t->rank, t->indices->dims);
  size_t count = tn_view_count(lattice);
  if (!t->indices->data || !count || !locate(t, data, 0, &lattice->offset)) return false;
  int64_t offset;
  for (int i = 0; i < t->rank; i++) {
    if (!locate(t, data, lattice->dims[i] > 1 ? (size_t)lattice->strides[i] : 0, &offset))
      return false;
    lattice->strides[i] = offset - lattice->offset;
  }
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t i = 0; i < count; i++, tn_next_position(t->rank, lattice->dims, position))
    if (!locate(t, data, i, &offset) || offset != tn_view_locate(lattice, position, t->rank))
      return false;
  return true;
}

static void append_axes(tn_view *view, const tn_view *source, int first, int end) {
  for (int i = first; i < end; i++, view->rank++) {
    view->dims[view->rank] = source->dims[i];
    view->strides[view->rank] = source->strides[i];
  }
}

// Narrows a view of the data to what the tuples select. Fails, changing nothing, if that is no
// view.
static bool select_view(const tuples *t, tn_view *view) {
  tn_view lattice;
  if (!fit_lattice(t, view, &lattice)) return false;
  tn_view selection = {.offset = view->offset + lattice.offset};
  append_axes(&selection, view, 0, t->axis);
  append_axes(&selection, &lattice, 0, lattice.rank);
  append_axes(&selection, view, t->axis + t->depth, view->rank);
  *view = selection;
  return true;
}

static tuples tuples_along_last_axis(const tn_operand *indices) {
  return (tuples){indices, indices->rank - 1, 0, (int)indices->dims[indices->rank - 1]};
}

static bool bind_selection(const tn_call *call, tuples t) {
  tn_region region = tn_operand_slot(call->inputs[0])->region;
  if (!select_view(&t, &region.view)) return false;
  tn_operand_slot(call->outputs[0])->region = region;
  return true;
}

static tn_status bind_gather(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  (void)binder, (void)group;
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, call->inputs[0]->rank);
  *done = bind_selection(call, (tuples){call->inputs[1], call->inputs[1]->rank, axis, 1});
  return NULL;
}

static tn_status bind_gather_tuples(tn_binder *binder, const tn_group *group, const tn_call *call,
                                    bool *done) {
  (void)binder, (void)group;
  bool has_batch_axes = *(const int64_t *)call->params;
  *done = !has_batch_axes && bind_selection(call, tuples_along_last_axis(call->inputs[1]));
  return NULL;
}

// True if each axis steps past all that the finer ones reach.
static bool has_distinct_elements(const tn_view *view) {
  for (int i = 0; i < view->rank; i++) {
    int64_t stride = imaxabs(view->strides[i]);
    int64_t reach = 0;
    for (int j = 0; j < view->rank; j++)
      if (j != i && imaxabs(view->strides[j]) <= stride)
        reach += imaxabs(view->strides[j]) * (view->dims[j] - 1);
    if (view->dims[i] > 1 && stride <= reach) return false;
  }
  return true;
}

static tn_status run_keep(const void *state, void *const *memory, const tn_step_context *context) {
  if (memory[0] != memory[1]) tn_copy_run(state, context->team, memory[0], memory[1]);
  return NULL;
}

// Not an ordinary copy: those may be merged and reordered, and this one is partly overwritten. It
// costs nothing where the target takes over the memory of a source that is not needed again.
static tn_status keep_data(tn_binder *binder, const tn_region *target, const tn_region *source) {
  tn_copy *copy;
  tn_step *step;
  TN_TRY(TN_NEW(binder->kept, copy, 1));
  tn_copy_init(copy, tn_dtype_size(target->type), &target->view, &source->view);
  TN_TRY(tn_add_step(binder, "copy", run_keep, copy, &step));
  step->works_in_place = tn_view_same_layout(&target->view, &source->view);
  TN_TRY(tn_step_writes(binder, step, target));
  return tn_step_reads(binder, step, source);
}

static tn_status bind_scatter_tuples(tn_binder *binder, const tn_group *group, const tn_call *call,
                                     bool *done) {
  tuples t = tuples_along_last_axis(call->inputs[1]);
  tn_view selection = tn_operand_view(call->inputs[0]);
  *done = group->result && tn_scatter_replaces(call) && select_view(&t, &selection) &&
          has_distinct_elements(&selection);
  if (!*done) return NULL;
  tn_region target;
  TN_TRY(tn_bind_output(binder, group->result, tn_order_row_major(), TN_GAPLESS, &target));
  if (tn_view_count(&selection) < tn_view_count(&target.view))
    TN_TRY(keep_data(binder, &target, &tn_operand_slot(call->inputs[0])->region));
  selection.offset += target.view.offset;
  target.view = selection;
  return tn_add_copy(binder, &target, &tn_operand_slot(call->inputs[2])->region);
}

// One copy, with an extra axis for each that is tiled, which the source repeats along.
static tn_status bind_tile(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  tn_region source = tn_operand_slot(call->inputs[0])->region;
  int rank = source.view.rank;
  *done = group->result && 2 * rank <= TN_MAX_RANK;
  if (!*done) return NULL;
  tn_region target;
  TN_TRY(tn_bind_output(binder, group->result, tn_view_order(&source.view), TN_GAPS_BETWEEN_ROWS,
                        &target));
  for (int i = 0; i < rank; i++) {
    int64_t repeats = target.view.dims[i] / source.view.dims[i];
    if (repeats == 1) continue;
    int extra = target.view.rank++;
    source.view.rank++;
    source.view.dims[extra] = target.view.dims[extra] = repeats;
    source.view.strides[extra] = 0;
    target.view.dims[i] = source.view.dims[i];
    target.view.strides[extra] = target.view.strides[i] * source.view.dims[i];
  }
  return tn_add_copy(binder, &target, &source);
}

const tn_fast_operator tn_index_steps[] = {
    {"Gather", bind_gather, true},
    {"GatherND", bind_gather_tuples, true},
    {"ScatterND", bind_scatter_tuples, true},
    {"Tile", bind_tile, true},
    {0},
};
