#include "ops/indices.h"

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

tn_status tn_locate_elements(const tn_call *call, int64_t axis, tn_places *places) {
  const tn_operand *indices = call->inputs[1];
  const int64_t *values;
  *places = (tn_places){tn_operand_count(indices), 1};
  TN_TRY(tn_widen_input(call, indices, TN_INT64, &values));
  TN_TRY(TN_NEW(call->scratch, places->starts, places->count));
  tn_view view = tn_operand_view(call->inputs[0]);
  int along = tn_axis_of(axis, view.rank);
  int last = view.rank - 1;
  size_t stride = (size_t)view.strides[along];
  view.strides[along] = 0;
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t i = 0; i < places->count; tn_next_position(last, indices->dims, position)) {
    int64_t own = tn_view_locate(&view, position, last);
    for (int64_t j = 0; j < indices->dims[last]; j++, i++, own += view.strides[last]) {
      size_t index;
      TN_TRY(tn_resolve_index(values[i], view.dims[along], &index));
      places->starts[i] = (size_t)own + index * stride;
    }
  }
  return NULL;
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
  TN_TRY(TN_NEW(call->scratch, places->starts, places->count));
  size_t per_batch = tn_operand_span(indices, batch_rank, last);
  for (size_t i = 0; i < places->count; i++) {
    size_t start = batch_rank ? i / per_batch : 0;
    for (int axis = batch_rank; axis < end; axis++) {
      size_t index;
      TN_TRY(tn_resolve_index(*values++, data->dims[axis], &index));
      start = start * (size_t)data->dims[axis] + index;
    }
    places->starts[i] = start;
  }
  return NULL;
}

char *tn_copy_places(char *target, const char *source, const tn_places *places,
                     size_t element_size) {
  size_t bytes = places->length * element_size;
  for (size_t i = 0; i < places->count; i++, target += bytes) {
    const char *run = source + places->starts[i] * bytes;
    // With the usual sizes spelled out, copying an element takes no call.
    switch (bytes) {
      case 4: memcpy(target, run, 4); break;
      case 8: memcpy(target, run, 8); break;
      default: memcpy(target, run, bytes);
    }
  }
  return target;
}

void tn_take_slices(const tn_operand *data, int axis, size_t *indices, size_t count,
                    const tn_operand *output) {
  if (!tn_operand_count(output)) return;
  tn_places places = {count, tn_operand_span(data, axis + 1, data->rank), indices};
  size_t size = tn_dtype_size(data->type);
  const char *source = data->data;
  char *target = output->data;
  for (size_t outer = tn_operand_span(data, 0, axis); outer--;) {
    target = tn_copy_places(target, source, &places, size);
    source += (size_t)data->dims[axis] * places.length * size;
  }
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
