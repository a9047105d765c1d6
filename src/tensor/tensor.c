#include "tensor/tensor.h"

#include <inttypes.h>
#include <string.h>

#include "tensor/convert.h"

// Leaves room for the widest element, so a count times an element's size never overflows.
#define MAX_ELEMENTS ((size_t)INT64_MAX / 32)

tn_text tn_dims_text(int rank, const int64_t *dims) {
  tn_text text = {0};
  tn_text_add(&text, "[");
  for (int i = 0; i < rank; i++) tn_text_add(&text, "%s%" PRId64, i ? ", " : "", dims[i]);
  tn_text_add(&text, "]");
  return text;
}

tn_status tn_count_elements(int rank, const int64_t *dims, size_t *count) {
  if (rank < 0 || rank > TN_MAX_RANK)
    return tn_fail(TN_OVER_LIMIT, "a tensor has rank %d; the limit is %d", rank, TN_MAX_RANK);
  // Zeros are left out of the check, so that strides of an empty tensor cannot overflow either.
  size_t extent = 1;
  bool empty = false;
  for (int i = 0; i < rank; i++) {
    if (dims[i] < 0)
      return tn_fail(TN_BAD_ARGUMENT, "the shape %s has a negative size",
                     tn_dims_text(rank, dims).chars);
    empty |= dims[i] == 0;
    extent = tn_size_mul(extent, (size_t)TN_MAX(dims[i], 1));
  }
  if (extent > MAX_ELEMENTS)
    return tn_fail(TN_OVER_LIMIT, "the shape %s is too large to address",
                   tn_dims_text(rank, dims).chars);
  *count = empty ? 0 : extent;
  return NULL;
}

static tn_status create(const tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                        bool with_data, tn_tensor **tensor) {
  *tensor = NULL;
  size_t size = tn_dtype_size(type);
  if (!size) return tn_fail(TN_BAD_ARGUMENT, "%d is not an element type", (int)type);
  size_t count = 0;
  TN_TRY(tn_count_elements(rank, dims, &count));
  size_t header = tn_round_up(sizeof **tensor, TN_CACHE_LINE);
  void *memory;
  TN_TRY(tn_allocate(context, header + (with_data ? count * size : 0), &memory));
  tn_tensor *made = memory;
  // From a constant, because a struct of this size is zeroed by an instruction that starts slowly.
  static const tn_tensor blank = {.references = 1};
  memcpy(made, &blank, sizeof blank);
  made->type = type;
  made->rank = rank;
  made->count = count;
  made->data = (char *)memory + header;
  made->is_borrowed = !with_data;
  made->allocator = context->allocator;
  for (int i = 0; i < rank; i++) made->dims[i] = dims[i];
  if (with_data && tn_dtype_is_indirect(type)) memset(made->data, 0, tn_tensor_bytes(made));
  *tensor = made;
  return NULL;
}

tn_status tn_tensor_create(tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                           tn_tensor **tensor) {
  return create(context, type, rank, dims, true, tensor);
}

tn_status tn_tensor_share(const tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                          tn_buffer *storage, const void *data, tn_tensor **tensor) {
  TN_TRY(create(context, type, rank, dims, false, tensor));
  (*tensor)->storage = tn_buffer_retain(storage);
  if (data) (*tensor)->data = (void *)data;
  return NULL;
}

tn_status tn_tensor_wrap(tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                         const void *data, tn_tensor **tensor) {
  *tensor = NULL;
  size_t count = 0;
  TN_TRY(tn_count_elements(rank, dims, &count));
  if (!data && count)
    return tn_fail(TN_BAD_ARGUMENT, "a tensor of %zu elements has no data", count);
  return tn_tensor_share(context, type, rank, dims, NULL, data, tensor);
}

tn_status tn_tensor_convert(tn_context *context, const tn_tensor *source, tn_dtype type,
                            tn_tensor **tensor) {
  *tensor = NULL;
  bool same = source->type == type && !tn_dtype_is_indirect(type);
  if (!same && (tn_dtype_classify(source->type) == TN_CLASS_OTHER ||
                tn_dtype_classify(type) == TN_CLASS_OTHER))
    return tn_fail(TN_UNSUPPORTED, "cannot convert %s to %s", tn_dtype_name(source->type),
                   tn_dtype_name(type));
  TN_TRY(tn_tensor_create(context, type, source->rank, source->dims, tensor));
  tn_convert(source->type, source->data, type, (*tensor)->data, source->count);
  return NULL;
}

tn_tensor *tn_tensor_retain(tn_tensor *tensor) {
  if (tensor) atomic_fetch_add_explicit(&tensor->references, 1, memory_order_relaxed);
  return tensor;
}

void tn_tensor_release(tn_tensor *tensor) {
  if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1) return;
  if (tensor->stock)
    tn_tensor_release(tensor->stock);
  else if (tensor->is_sealed && tn_dtype_is_container(tensor->type))
    for (size_t i = 0; i < tensor->count; i++) tn_tensor_release(tn_tensor_items(tensor)[i]);
  tn_buffer_release(tensor->storage);
  tensor->allocator.release(tensor->allocator.state, tensor);
}

static void release_adopted(void *tensor) { tn_tensor_release(tensor); }

tn_status tn_arena_adopt_tensor(tn_arena *arena, tn_tensor *tensor) {
  return tn_arena_adopt(arena, release_adopted, tensor);
}

tn_dtype tn_tensor_type(const tn_tensor *tensor) { return tensor->type; }
int tn_tensor_rank(const tn_tensor *tensor) { return tensor->rank; }
const int64_t *tn_tensor_dims(const tn_tensor *tensor) { return tensor->dims; }
size_t tn_tensor_count(const tn_tensor *tensor) { return tensor->count; }
void *tn_tensor_data(const tn_tensor *tensor) { return tensor->data; }
