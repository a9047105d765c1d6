// Picking elements by index.
#include "ops/helpers.h"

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

// The indices along an axis of `size`, checked, with negative ones counted from the end.
static tn_status load_indices(const tn_call *call, const tn_operand *indices, int64_t size,
                              int64_t **loaded) {
  size_t count = tn_operand_count(indices);
  TN_TRY(TN_NEW(call->scratch, *loaded, count));
  tn_convert(indices->type, indices->data, TN_INT64, *loaded, count);
  for (int64_t *index = *loaded; index < *loaded + count; index++) {
    if (*index < -size || *index >= size)
      return tn_fail(TN_BAD_INPUT, "the index %" PRId64 " is out of range for a size of %" PRId64,
                     *index, size);
    if (*index < 0) *index += size;
  }
  return NULL;
}

static tn_status run_gather(const tn_call *call) {
  const tn_operand *data = call->inputs[0];
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, data->rank);
  int64_t *indices;
  TN_TRY(load_indices(call, call->inputs[1], data->dims[axis], &indices));
  size_t count = tn_operand_count(call->inputs[1]);
  size_t slice = tn_operand_span(data, axis + 1, data->rank) * tn_dtype_size(data->type);
  const char *source = data->data;
  char *target = call->outputs[0]->data;
  for (size_t outer = tn_operand_span(data, 0, axis); outer--;) {
    for (size_t i = 0; i < count; i++, target += slice)
      memcpy(target, source + (size_t)indices[i] * slice, slice);
    source += (size_t)data->dims[axis] * slice;
  }
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Gather", 1), TN_DECODER(tn_decode_axis, tn_axis_params), .infer = infer_gather,
     .run = run_gather, .moved_inputs = TN_INPUT(0)},
};
TN_FAMILY(tn_gather_family, operators);
