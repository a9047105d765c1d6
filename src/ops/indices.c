#include "ops/indices.h"

#include <stdatomic.h>

tn_status tn_check_element_indices(const tn_call *call, int64_t axis) {
  const tn_operand *data = call->inputs[0];
  const tn_operand *indices = call->inputs[1];
  if (data->rank < 0) return NULL;
  int along;
  TN_TRY(tn_normalize_axis(axis, data->rank, &along));
  TN_TRY(tn_require_rank(call, 1, data->rank, data->rank));
  for (int i = 0; i < indices->rank; i++)
    if (i != along && tn_dims_differ(indices->dims[i], data->dims[i]) &&
        indices->dims[i] > data->dims[i])
      return TN_INVALID("its indices of the shape %s reach past axis %d of the shape %s",
                        TN_SHAPE(call, indices), i, TN_SHAPE(call, data));
  return NULL;
}

// Finds the places of `count` indices from number `first` on.
static tn_status locate_some(const tn_call *call, int64_t axis, size_t first, size_t count,
                             size_t *starts) {
  const tn_operand *indices = call->inputs[1];
  tn_view view = tn_operand_view(call->inputs[0]);
  int along = tn_axis_of(axis, view.rank);
  int last = view.rank - 1;
  size_t stride = (size_t)view.strides[along];
  int64_t size = view.dims[along];
  view.strides[along] = 0;
  size_t step = (size_t)view.strides[last];
  int64_t position[TN_MAX_RANK] = {0};
  int64_t rest = (int64_t)first;
  for (int i = last; rest; rest /= indices->dims[i--]) position[i] = rest % indices->dims[i];
  const int64_t *values = (const int64_t *)starts;
  if (indices->type == TN_INT64)
    values = (const int64_t *)indices->data + first;
  else
    for (size_t i = 0; i < count; i++)
      starts[i] = (size_t)((const int32_t *)indices->data)[first + i];
  for (size_t i = 0; i < count;
       position[last] = 0, tn_next_position(last, indices->dims, position)) {
    size_t own = (size_t)tn_view_locate(&view, position, view.rank);
    size_t end = TN_MIN(count, i + (size_t)(indices->dims[last] - position[last]));
// Indices from the front are the usual case, and need one comparison.
#pragma GCC unroll 4
    for (; i < end; i++, own += step) {
      if ((uint64_t)values[i] >= (uint64_t)size) break;
      starts[i] = own + (size_t)values[i] * stride;
    }
    for (; i < end; i++, own += step) {
      size_t index;
      TN_TRY(tn_resolve_index(values[i], size, &index));
      starts[i] = own + index * stride;
    }
  }
  return NULL;
}

tn_status tn_locate_elements(const tn_call *call, int64_t axis, tn_places *places) {
  *places = (tn_places){tn_operand_count(call->inputs[1]), 1};
  TN_TRY(tn_arena_reserve(call->scratch, places->count, sizeof(size_t), &places->starts));
  return locate_some(call, axis, 0, places->count, places->starts);
}

// Inlined for the usual sizes, so that moving an element takes no call.
static inline __attribute__((always_inline)) void move_sized(char *target, const char *source,
                                                             const size_t *starts, size_t count,
                                                             size_t bytes, bool scatters) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; i++)
    memcpy(target + (scatters ? starts[i] : i) * bytes, source + (scatters ? i : starts[i]) * bytes,
           bytes);
}

static inline __attribute__((always_inline)) void move_runs(char *target, const char *source,
                                                            const size_t *starts, size_t count,
                                                            size_t bytes, bool scatters) {
  switch (bytes) {
    case 1: move_sized(target, source, starts, count, 1, scatters); break;
    case 2: move_sized(target, source, starts, count, 2, scatters); break;
    case 4: move_sized(target, source, starts, count, 4, scatters); break;
    case 8: move_sized(target, source, starts, count, 8, scatters); break;
    case 16: move_sized(target, source, starts, count, 16, scatters); break;
    default: move_sized(target, source, starts, count, bytes, scatters);
  }
}

typedef struct element_job {
  const tn_call *call;
  int64_t axis;
  atomic_bool *failed;
} element_job;

static void take_elements(const void *argument, size_t begin, size_t end) {
  enum { BLOCK = 2048 };
  const element_job *job = argument;
  const tn_operand *output = job->call->outputs[0];
  size_t size = tn_dtype_size(output->type);
  size_t starts[BLOCK];
  for (; begin < end; begin += BLOCK) {
    size_t count = TN_MIN(end - begin, BLOCK);
    tn_status status = locate_some(job->call, job->axis, begin, count, starts);
    if (status) {
      tn_status_free(status);
      *job->failed = true;
      return;
    }
    move_runs((char *)output->data + begin * size, job->call->inputs[0]->data, starts, count, size,
              false);
  }
}

tn_status tn_take_elements(const tn_call *call, int64_t axis) {
  atomic_bool failed = false;
  tn_parallel_ranges(call->team, tn_operand_count(call->inputs[1]), 3, take_elements,
                     &(element_job){call, axis, &failed});
  // Going through them in order finds the first bad index, whatever the threads.
  return failed ? tn_locate_elements(call, axis, &(tn_places){0}) : NULL;
}

tn_status tn_infer_tuple_selection(const tn_call *call, int64_t batch_rank, tn_operand *selection) {
  const tn_operand *data = call->inputs[0];
  const tn_operand *indices = call->inputs[1];
  selection->rank = -1;
  if (data->rank < 0 || indices->rank < 0) return NULL;
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  TN_TRY(tn_require_rank(call, 1, 1, TN_MAX_RANK));
  bool fits = batch_rank >= 0 && batch_rank < TN_MIN(data->rank, indices->rank);
  for (int i = 0; fits && i < batch_rank; i++)
    fits = !tn_dims_differ(data->dims[i], indices->dims[i]);
  if (!fits)
    return TN_INVALID("the shapes %s and %s do not share %" PRId64 " batch axes",
                      TN_SHAPE(call, data), TN_SHAPE(call, indices), batch_rank);
  tn_dim depth = indices->dims[indices->rank - 1];
  if (!tn_dim_is_constant(depth)) return NULL;
  if (depth > data->rank - batch_rank)
    return TN_INVALID("its indices of the shape %s have too many coordinates for the shape %s",
                      TN_SHAPE(call, indices), TN_SHAPE(call, data));
  TN_TRY(tn_check_rank_limit(indices->rank - 1 + data->rank - batch_rank - depth));
  tn_copy_shape(selection, indices);
  selection->rank--;
  for (int64_t i = batch_rank + depth; i < data->rank; i++)
    selection->dims[selection->rank++] = data->dims[i];
  return NULL;
}

tn_status tn_locate_tuples(const tn_call *call, int batch_rank, tn_places *places) {
  const tn_operand *data = call->inputs[0];
  const tn_operand *indices = call->inputs[1];
  int last = indices->rank - 1;
  int end = batch_rank + (int)indices->dims[last];
  const int64_t *values;
  *places = (tn_places){tn_operand_span(indices, 0, last), tn_operand_span(data, end, data->rank)};
  TN_TRY(tn_widen_input(call, indices, TN_INT64, &values));
  TN_TRY(tn_arena_reserve(call->scratch, places->count, sizeof(size_t), &places->starts));
  size_t per_batch = tn_operand_span(indices, batch_rank, last);
  for (size_t i = 0, batch = 0, count = places->count; i < count; batch++) {
    for (size_t stop = i + per_batch; i < stop; i++) {
      size_t start = batch;
      for (int axis = batch_rank; axis < end; axis++) {
        size_t index;
        TN_TRY(tn_resolve_index(*values++, data->dims[axis], &index));
        start = start * (size_t)data->dims[axis] + index;
      }
      places->starts[i] = start;
    }
  }
  return NULL;
}

// The same places in each of several parts of the data.
typedef struct run_job {
  const tn_places *places;
  size_t run_bytes, part_bytes;
  const char *source;
  char *target;
} run_job;

static void take_runs(const void *argument, size_t begin, size_t end) {
  const run_job *job = argument;
  size_t per_part = job->places->count;
  const char *part = job->source + begin / per_part * job->part_bytes;
  for (size_t first = begin % per_part; begin < end; first = 0, part += job->part_bytes) {
    size_t count = TN_MIN(end - begin, per_part - first);
    move_runs(job->target + begin * job->run_bytes, part, job->places->starts + first, count,
              job->run_bytes, false);
    begin += count;
  }
}

static void take_from_parts(const tn_call *call, const tn_places *places, size_t parts,
                            size_t runs_in_part) {
  size_t bytes = places->length * tn_dtype_size(call->inputs[0]->type);
  tn_parallel_ranges(call->team, parts * places->count, 2 + (double)bytes / 16, take_runs,
                     &(run_job){places, bytes, runs_in_part * bytes, call->inputs[0]->data,
                                call->outputs[0]->data});
}

void tn_take_places(const tn_call *call, const tn_places *places) {
  take_from_parts(call, places, 1, 0);
}

void tn_take_slices(const tn_call *call, const tn_operand *data, int axis, size_t *indices,
                    size_t count) {
  if (!tn_operand_count(call->outputs[0])) return;
  tn_places places = {count, tn_operand_span(data, axis + 1, data->rank), indices};
  take_from_parts(call, &places, tn_operand_span(data, 0, axis), (size_t)data->dims[axis]);
}

void tn_put_places(const tn_operand *output, const tn_places *places, const void *runs) {
  move_runs(output->data, runs, places->starts, places->count,
            places->length * tn_dtype_size(output->type), true);
}

tn_status tn_decode_slicing(const tn_decoder *decoder, void *params) {
  *(tn_slicing *)params = (tn_slicing){tn_node_attribute(decoder->node, "axis") != NULL,
                                       tn_decode_int(decoder, "axis", 0)};
  return NULL;
}

tn_status tn_infer_selected_slices(const tn_call *call) {
  const tn_slicing *slicing = call->params;
  tn_operand *output = call->outputs[0];
  if (!slicing->has_axis) return tn_set_unknown_dims(call, output, 1);
  if (call->inputs[0]->rank < 0) return NULL;
  int axis;
  tn_copy_shape(output, call->inputs[0]);
  TN_TRY(tn_normalize_axis(slicing->axis, output->rank, &axis));
  output->dims[axis] = tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

tn_operand tn_sliced_input(const tn_call *call, int *axis) {
  const tn_slicing *slicing = call->params;
  tn_operand input = *call->inputs[0];
  *axis = tn_axis_of(slicing->axis, input.rank);
  if (slicing->has_axis) return input;
  input.dims[0] = tn_dim_product(call->symbols, input.dims, input.rank);
  input.rank = 1;
  return input;
}
