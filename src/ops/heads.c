#include "ops/heads.h"

tn_status tn_decode_head_count(const tn_decoder *decoder, const char *name, int64_t *count) {
  int lowest = tn_schema_attribute(decoder->schema, name)->required;
  *count = tn_decode_int(decoder, name, 0);
  if (*count >= lowest && *count <= INT32_MAX) return NULL;
  return TN_INVALID("its attribute '%s' is %" PRId64 "; expected %d to %d", name, *count, lowest,
                    INT32_MAX);
}

tn_status tn_head_size(const tn_call *call, tn_dim width, tn_dim heads, tn_dim *size) {
  *size = 0;
  if (!heads) return TN_INVALID("its heads are packed in one axis, but their number is not given");
  if (tn_dim_is_constant(width) && tn_dim_is_constant(heads) && width % heads)
    return TN_INVALID("a width of %" PRId64 " does not split into %" PRId64 " heads", width, heads);
  *size = tn_dim_div(call->symbols, width, heads);
  return NULL;
}

tn_status tn_split_heads(const tn_call *call, size_t index, tn_dim heads, tn_head_shape *shape) {
  const tn_dim *dims = call->inputs[index]->dims;
  TN_TRY(tn_require_rank(call, index, 3, 4));
  if (call->inputs[index]->rank == 4) {
    *shape = (tn_head_shape){dims[0], heads ? heads : dims[1], dims[2], dims[3]};
    return tn_require_dims(call, index, TN_DIMS(dims[0], shape->heads, dims[2], dims[3]));
  }
  *shape = (tn_head_shape){dims[0], heads, dims[1]};
  return tn_explain(tn_head_size(call, dims[2], heads, &shape->size), "input %zu", index);
}

void tn_join_heads(const tn_call *call, const tn_head_shape *shape, int rank, tn_operand *output) {
  if (rank == 4) {
    tn_assign_dims(output, TN_DIMS(shape->batch, shape->heads, shape->length, shape->size));
    return;
  }
  tn_dim width = tn_dim_mul(call->symbols, shape->heads, shape->size);
  tn_assign_dims(output, TN_DIMS(shape->batch, shape->length, width));
}

tn_status tn_require_head_groups(tn_dim heads, tn_dim shared) {
  if (!tn_dim_is_constant(heads) || !tn_dim_is_constant(shared) ||
      (shared ? heads % shared : heads) == 0)
    return NULL;
  return TN_INVALID("its %" PRId64 " heads cannot share %" PRId64 " key heads evenly", heads,
                    shared);
}

static tn_view view_of(const tn_operand *operand) {
  tn_view view = tn_operand_view(operand);
  for (int i = 0; operand->strides && i < view.rank; i++) view.strides[i] = operand->strides[i];
  return view;
}

tn_heads tn_broadcast_heads(const tn_operand *operand, const tn_head_shape *shape) {
  if (!operand) return (tn_heads){0};
  tn_view own = view_of(operand);
  return (tn_heads){
      operand->type, operand->data,
      tn_view_broadcast(&own, TN_DIMS(shape->batch, shape->heads, shape->length, shape->size))};
}

tn_heads tn_find_heads(const tn_operand *operand, const tn_head_shape *shape, int64_t first) {
  if (!operand) return (tn_heads){0};
  tn_view own = view_of(operand);
  if (operand->rank == 4) return (tn_heads){operand->type, operand->data, own};
  int64_t head_stride = operand->rank == 5 ? own.strides[2] : shape->size;
  tn_view view = {4,
                  first,
                  {shape->batch, shape->heads, shape->length, shape->size},
                  {own.strides[0], head_stride, own.strides[1], 1}};
  return (tn_heads){operand->type, operand->data, view};
}

void *tn_element_of(const tn_heads *heads, const int64_t *row, int64_t element) {
  int64_t index = tn_view_locate(&heads->view, row, TN_ELEMENT_AXIS) +
                  element * heads->view.strides[TN_ELEMENT_AXIS];
  return (char *)heads->data + (size_t)index * tn_dtype_size(heads->type);
}

void tn_load_row(const tn_heads *heads, const int64_t *row, int64_t first, int64_t end,
                 double *values) {
  if (first >= end) return;
  bool repeats = !heads->view.strides[TN_ELEMENT_AXIS];
  tn_convert(heads->type, tn_element_of(heads, row, first), TN_FLOAT64, values + first,
             repeats ? 1 : (size_t)(end - first));
  for (int64_t i = first + 1; repeats && i < end; i++) values[i] = values[first];
}

void tn_store_row(const tn_heads *heads, const int64_t *row, const double *values) {
  size_t count = (size_t)heads->view.dims[TN_ELEMENT_AXIS];
  if (count) tn_convert(TN_FLOAT64, values, heads->type, tn_element_of(heads, row, 0), count);
}
