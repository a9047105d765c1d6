// Picking elements by index.
#include "ops/indices.h"

static tn_status infer_gather(const tn_call *call) {
  const tn_operand *data = call->inputs[0];
  const tn_operand *indices = call->inputs[1];
  tn_operand *output = call->outputs[0];
  int axis;
  TN_TRY(tn_normalize_axis(((const tn_axis_params *)call->params)->axis, data->rank, &axis));
  TN_TRY(tn_check_rank_limit(data->rank - 1 + indices->rank));
  output->rank = 0;
  for (int i = 0; i < data->rank; i++) {
    if (i != axis) output->dims[output->rank++] = data->dims[i];
    for (int j = 0; i == axis && j < indices->rank; j++)
      output->dims[output->rank++] = indices->dims[j];
  }
  return NULL;
}

static tn_status run_gather(const tn_call *call) {
  const tn_operand *data = call->inputs[0];
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, data->rank);
  size_t count = tn_operand_count(call->inputs[1]);
  const int64_t *given;
  size_t *indices;
  TN_TRY(tn_widen_input(call, call->inputs[1], TN_INT64, &given));
  TN_TRY(tn_arena_reserve(call->scratch, count, sizeof *indices, &indices));
  for (size_t i = 0; i < count; i++)
    TN_TRY(tn_resolve_index(given[i], data->dims[axis], &indices[i]));
  tn_take_slices(call, data, axis, indices, count);
  return NULL;
}

static tn_status infer_gather_elements(const tn_call *call) {
  TN_TRY(tn_check_element_indices(call, ((const tn_axis_params *)call->params)->axis));
  if (call->inputs[1]->rank < 0)
    return tn_set_unknown_dims(call, call->outputs[0], call->inputs[0]->rank);
  tn_copy_shape(call->outputs[0], call->inputs[1]);
  return NULL;
}

static tn_status run_gather_elements(const tn_call *call) {
  return tn_take_elements(call, ((const tn_axis_params *)call->params)->axis);
}

static tn_status decode_batch_rank(const tn_decoder *decoder, void *params) {
  *(int64_t *)params = tn_decode_int(decoder, "batch_dims", 0);
  return NULL;
}

static tn_status infer_gather_tuples(const tn_call *call) {
  return tn_infer_tuple_selection(call, *(const int64_t *)call->params, call->outputs[0]);
}

static tn_status run_gather_tuples(const tn_call *call) {
  tn_places places;
  TN_TRY(tn_locate_tuples(call, (int)*(const int64_t *)call->params, &places));
  tn_take_places(call, &places);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Gather", 1), TN_DECODER(tn_decode_axis, tn_axis_params), .infer = infer_gather,
     .run = run_gather, .moved_inputs = TN_INPUT(0)},
    {TN_OPERATOR("GatherElements", 11), TN_DECODER(tn_decode_axis, tn_axis_params),
     .infer = infer_gather_elements, .run = run_gather_elements, .moved_inputs = TN_INPUT(0),
     .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("GatherND", 11), TN_DECODER(decode_batch_rank, int64_t),
     .infer = infer_gather_tuples, .run = run_gather_tuples, .moved_inputs = TN_INPUT(0)},
};
TN_FAMILY(tn_gather_family, operators);
