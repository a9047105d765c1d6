// The inside of a tensor.
#ifndef TN_TENSOR_TENSOR_H
#define TN_TENSOR_TENSOR_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/text.h"
#include "tensor/dtype.h"

struct tn_tensor {
  tn_dtype type;
  int rank;
  int64_t dims[TN_MAX_RANK];
  size_t count;
  void *data;          // Aligned for the type, except in what tn_weight_borrow returns.
  tn_buffer *storage;  // NULL if the data follows this struct or belongs to the user.
  tn_tensor *stock;    // Of a sequence that has grown: the container that holds its items.
  bool is_borrowed;    // The data is not the tensor's own: it is the user's, or a file's.
  bool is_sealed;      // Its strings or items are its own; see tn_tensor_seal.
  atomic_size_t references;
  tn_allocator allocator;
};

// Checks the rank, the signs and that the tensor's size in bytes fits in 63 bits.
tn_status tn_count_elements(int rank, const int64_t *dims, size_t *count);

// A tensor over `data`, which lies inside `storage`. It retains the storage.
tn_status tn_tensor_share(const tn_context *context, tn_dtype type, int rank, const int64_t *dims,
                          tn_buffer *storage, const void *data, tn_tensor **tensor);

// Strings and containers are filled with borrowed pointers. This then copies the characters or
// retains the items. It does nothing to other tensors, or a second time.
tn_status tn_tensor_seal(const tn_context *context, tn_tensor *tensor);
// Replaces the caller's reference with one to a tensor that shares no memory with any other.
tn_status tn_tensor_unshare(const tn_context *context, tn_tensor **tensor);

// A new sequence with one more item. Appending to the result again takes constant time on average.
tn_status tn_sequence_append(const tn_context *context, const tn_tensor *sequence, tn_tensor *item,
                             tn_tensor **longer);

static inline tn_tensor **tn_tensor_items(const tn_tensor *container) { return container->data; }

// Hands the caller's reference to the arena, also when the call fails.
tn_status tn_arena_adopt_tensor(tn_arena *arena, tn_tensor *tensor);

static inline size_t tn_tensor_bytes(const tn_tensor *tensor) {
  return tensor->count * tn_dtype_size(tensor->type);
}

// "[1, 3, 224, 224]"
tn_text tn_dims_text(int rank, const int64_t *dims);

#endif
