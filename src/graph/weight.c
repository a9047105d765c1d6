#include "graph/weight.h"

#include <inttypes.h>

#include "tensor/convert.h"

static tn_status explain(tn_status status, const tn_weight *weight) {
  if (!status || !weight->name || !*weight->name) return status;
  return tn_explain(status, "weight '%s'", weight->name);
}

static tn_status count_elements(const int64_t *dims, size_t rank, size_t *count) {
  return tn_reclassify(tn_count_elements((int)TN_MIN(rank, INT32_MAX), dims, count),
                       TN_BAD_ARGUMENT, TN_BAD_MODEL);
}

tn_status tn_weight_check(const tn_weight *weight, size_t *count) {
  if (weight->type <= 0 || weight->type >= TN_DTYPE_COUNT)
    return explain(tn_fail(TN_BAD_MODEL, "%" PRId64 " is not an element type", weight->type),
                   weight);
  return explain(count_elements(weight->dims.items, weight->dims.count, count), weight);
}

tn_status tn_weight_verify(tn_model *model, const tn_weight *weight) {
  size_t count;
  TN_TRY(tn_weight_check(weight, &count));
  return weight->tensor ? NULL : explain(model->load_weight(model, weight, NULL), weight);
}

static tn_status keep(tn_model *model, tn_weight *weight, tn_tensor *tensor) {
  TN_TRY(tn_arena_adopt_tensor(&model->holdings, tensor));
  weight->tensor = tensor;
  return NULL;
}

tn_status tn_weight_borrow(tn_model *model, tn_weight *weight, tn_tensor **tensor) {
  if (!weight->tensor) {
    size_t count;
    TN_TRY(tn_weight_check(weight, &count));
    TN_TRY(explain(model->load_weight(model, weight, tensor), weight));
    TN_TRY(keep(model, weight, *tensor));
  }
  *tensor = weight->tensor;
  return NULL;
}

static tn_status replace_with_copy(tn_model *model, tn_weight *weight, tn_tensor **tensor) {
  const tn_tensor *borrowed = weight->tensor;
  TN_TRY(tn_tensor_convert((tn_context *)model->arena.context, borrowed, borrowed->type, tensor));
  return keep(model, weight, *tensor);
}

tn_status tn_weight_load(tn_model *model, tn_weight *weight, tn_tensor **tensor) {
  TN_TRY(tn_weight_borrow(model, weight, tensor));
  size_t alignment = TN_MIN(tn_dtype_size((*tensor)->type), sizeof(int64_t));
  return (uintptr_t)(*tensor)->data % alignment ? replace_with_copy(model, weight, tensor) : NULL;
}

tn_status tn_weight_detach(tn_model *model, tn_weight *weight, tn_tensor **tensor) {
  TN_TRY(tn_weight_borrow(model, weight, tensor));
  return (*tensor)->is_borrowed ? replace_with_copy(model, weight, tensor) : NULL;
}

// Indices are either one flat position per value or one row of coordinates per value. `dense` may
// be NULL.
static tn_status scatter_values(const tn_sparse_weight *sparse, size_t count, tn_tensor *dense) {
  const tn_tensor *values = sparse->values->tensor;
  const tn_tensor *indices = sparse->indices->tensor;
  bool flat = indices->rank == 1;
  size_t per_value = flat ? 1 : sparse->dims.count;
  if (tn_dtype_classify(indices->type) != TN_CLASS_SIGNED ||
      indices->count != values->count * per_value)
    return tn_fail(TN_BAD_MODEL, "%zu sparse values have indices of type %s and shape %s",
                   values->count, tn_dtype_name(indices->type),
                   tn_dims_text(indices->rank, indices->dims).chars);
  size_t size = tn_dtype_size(values->type);
  size_t index_size = tn_dtype_size(indices->type);
  if (dense) memset(dense->data, 0, tn_tensor_bytes(dense));
  tn_glance glance = {indices->storage};
  const char *next = indices->data;
  for (size_t i = 0; i < values->count; i++) {
    int64_t position = 0;
    for (size_t axis = 0; axis < per_value; axis++, next += index_size) {
      tn_glance_at(&glance, next);
      int64_t aligned;
      int64_t index = tn_element_integer(indices->type, memcpy(&aligned, next, index_size), 0);
      int64_t extent = flat ? (int64_t)count : sparse->dims.items[axis];
      if (index < 0 || index >= extent)
        return tn_fail(TN_BAD_MODEL, "the sparse index %" PRId64 " is outside the shape %s", index,
                       tn_dims_text((int)sparse->dims.count, sparse->dims.items).chars);
      position = position * extent + index;
    }
    if (dense)
      memcpy((char *)dense->data + (size_t)position * size, (char *)values->data + i * size, size);
  }
  return NULL;
}

tn_status tn_sparse_weight_expand(tn_model *model, const tn_sparse_weight *sparse,
                                  tn_tensor **tensor) {
  if (!sparse->values || !sparse->indices)
    return tn_fail(TN_BAD_MODEL, "a sparse tensor lacks its values or its indices");
  tn_tensor *values;
  tn_tensor *indices;
  size_t count;
  TN_TRY(tn_weight_borrow(model, sparse->values, &values));
  TN_TRY(tn_weight_borrow(model, sparse->indices, &indices));
  TN_TRY(explain(count_elements(sparse->dims.items, sparse->dims.count, &count), sparse->values));
  if (!tensor) return explain(scatter_values(sparse, count, NULL), sparse->values);
  TN_TRY(tn_tensor_create((tn_context *)model->arena.context, values->type, (int)sparse->dims.count,
                          sparse->dims.items, tensor));
  tn_status status = scatter_values(sparse, count, *tensor);
  if (!status) status = tn_tensor_seal(model->arena.context, *tensor);
  if (status) tn_tensor_release(*tensor);
  return explain(status, sparse->values);
}

bool tn_value_scalar(const tn_value *value, size_t max_rank, float *scalar) {
  tn_weight *weight = value ? value->weight : NULL;
  if (!weight || weight->type != TN_FLOAT32 || weight->dims.count > max_rank) return false;
  for (size_t i = 0; i < weight->dims.count; i++)
    if (weight->dims.items[i] != 1) return false;
  tn_tensor *tensor;
  tn_status status = tn_weight_borrow(value->graph->model, weight, &tensor);
  bool loaded = !status;
  if (loaded) memcpy(scalar, tensor->data, sizeof *scalar);
  // Whoever needs the weight will meet the same error and can report it.
  tn_status_free(status);
  return loaded;
}
