// Strings and containers, whose elements point elsewhere.
#include <string.h>

#include "tensor/tensor.h"

static tn_status own_strings(const tn_context *context, tn_tensor *tensor) {
  tn_bytes *strings = tensor->data;
  size_t size = 0;
  for (size_t i = 0; i < tensor->count; i++) size = tn_size_add(size, strings[i].size);
  TN_TRY(tn_buffer_create(context, size, &tensor->storage));
  char *next = tensor->storage->data;
  for (size_t i = 0; i < tensor->count; next += strings[i++].size) {
    if (strings[i].size) memcpy(next, strings[i].data, strings[i].size);
    strings[i].data = next;
  }
  return NULL;
}

tn_status tn_tensor_seal(const tn_context *context, tn_tensor *tensor) {
  if (!tn_dtype_is_indirect(tensor->type) || tensor->is_sealed || tensor->is_borrowed) return NULL;
  if (tensor->type == TN_STRING) TN_TRY(own_strings(context, tensor));
  for (size_t i = 0; tensor->type != TN_STRING && i < tensor->count; i++)
    tn_tensor_retain(tn_tensor_items(tensor)[i]);
  tensor->is_sealed = true;
  return NULL;
}

static tn_status create_sealed(const tn_context *context, tn_dtype type, int rank,
                               const int64_t *dims, const void *elements, tn_tensor **tensor) {
  TN_TRY(tn_tensor_create((tn_context *)context, type, rank, dims, tensor));
  if ((*tensor)->count) memcpy((*tensor)->data, elements, tn_tensor_bytes(*tensor));
  tn_status status = tn_tensor_seal(context, *tensor);
  if (status) {
    tn_tensor_release(*tensor);
    *tensor = NULL;
  }
  return status;
}

tn_status tn_tensor_create_strings(tn_context *context, int rank, const int64_t *dims,
                                   const tn_bytes *strings, tn_tensor **tensor) {
  return create_sealed(context, TN_STRING, rank, dims, strings, tensor);
}

tn_status tn_tensor_create_container(tn_context *context, tn_dtype type, tn_tensor *const *items,
                                     size_t count, tn_tensor **tensor) {
  *tensor = NULL;
  bool fits =
      type == TN_SEQUENCE || (type == TN_OPTIONAL && count <= 1) || (type == TN_MAP && count == 2);
  for (size_t i = 0; fits && i < count; i++) fits = items[i] != NULL;
  if (fits && type == TN_MAP)
    fits = items[0]->rank == 1 && items[1]->rank == 1 && items[0]->count == items[1]->count;
  if (!fits)
    return tn_fail(TN_BAD_ARGUMENT, "these %zu items do not make a %s", count, tn_dtype_name(type));
  return create_sealed(context, type, 1, &(int64_t){(int64_t)count}, items, tensor);
}

// Sequences that begin alike share a stock, whose free places are NULL. A place goes to whichever
// sequence first grows into it, and never changes again.
static bool take_next_place(const tn_tensor *sequence, tn_tensor *item) {
  tn_tensor *vacant = NULL;
  return sequence->stock && sequence->count < sequence->stock->count &&
         __atomic_compare_exchange_n(&tn_tensor_items(sequence)[sequence->count], &vacant, item,
                                     false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static tn_status create_stock(const tn_context *context, const tn_tensor *sequence, tn_tensor *item,
                              tn_tensor **stock) {
  size_t count = sequence->count;
  TN_TRY(tn_tensor_create((tn_context *)context, TN_SEQUENCE, 1, &(int64_t){2 * (int64_t)count + 1},
                          stock));
  for (size_t i = 0; i < count; i++) tn_tensor_items(*stock)[i] = tn_tensor_items(sequence)[i];
  tn_tensor_items(*stock)[count] = item;
  return tn_tensor_seal(context, *stock);
}

tn_status tn_sequence_append(const tn_context *context, const tn_tensor *sequence, tn_tensor *item,
                             tn_tensor **longer) {
  tn_tensor *stock = sequence->stock;
  if (take_next_place(sequence, item)) {
    tn_tensor_retain(item);
    tn_tensor_retain(stock);
  } else {
    TN_TRY(create_stock(context, sequence, item, &stock));
  }
  tn_status status = tn_tensor_share(
      context, TN_SEQUENCE, 1, &(int64_t){(int64_t)sequence->count + 1}, NULL, stock->data, longer);
  if (status) {
    tn_tensor_release(stock);
    return status;
  }
  (*longer)->stock = stock;
  (*longer)->is_borrowed = false;
  (*longer)->is_sealed = true;
  return NULL;
}

tn_status tn_tensor_unshare(const tn_context *context, tn_tensor **tensor) {
  tn_tensor *shared = *tensor;
  if (shared->is_borrowed || shared->stock || shared->references > 1) {
    tn_tensor *copy;
    TN_TRY(create_sealed(context, shared->type, shared->rank, shared->dims, shared->data, &copy));
    tn_tensor_release(shared);
    *tensor = copy;
  }
  for (size_t i = 0; tn_dtype_is_container((*tensor)->type) && i < (*tensor)->count; i++)
    TN_TRY(tn_tensor_unshare(context, &tn_tensor_items(*tensor)[i]));
  return NULL;
}
