// Tensors seen as [batch, head, token, element], however their heads are packed.
#ifndef TN_OPS_HEADS_H
#define TN_OPS_HEADS_H

#include "ops/helpers.h"

typedef struct tn_head_shape {
  tn_dim batch, heads, length, size;
} tn_head_shape;

// The same axes of a view.
enum { TN_BATCH_AXIS, TN_HEAD_AXIS, TN_TOKEN_AXIS, TN_ELEMENT_AXIS };

// An attribute that counts heads; 0 if it is absent and not required.
tn_status tn_decode_head_count(const tn_decoder *decoder, const char *name, int64_t *count);

// The size of each of `heads` heads that share `width` elements.
tn_status tn_head_size(const tn_call *call, tn_dim width, tn_dim heads, tn_dim *size);
// An input that is [batch, head, token, element] or [batch, token, heads * element].
// `heads` may be 0 for the first.
tn_status tn_split_heads(const tn_call *call, size_t index, tn_dim heads, tn_head_shape *shape);
// The reverse, for rank 3 or 4.
void tn_join_heads(const tn_call *call, const tn_head_shape *shape, int rank, tn_operand *output);
// Fails unless each of `shared` heads serves the same number of `heads`.
tn_status tn_require_head_groups(tn_dim heads, tn_dim shared);

// Elements of one token lie together, or all repeat one. A zeroed tn_heads is an absent tensor.
typedef struct tn_heads {
  tn_dtype type;
  void *data;
  tn_view view;
} tn_heads;

// An operand of rank 4 or less, repeated to `shape`. NULL gives an absent tensor.
tn_heads tn_broadcast_heads(const tn_operand *operand, const tn_head_shape *shape);
// Heads that start at element `first` of each token of [batch, token, ...], or of each head of
// [batch, token, head, part, element]. An operand of rank 4 is taken as it is.
tn_heads tn_find_heads(const tn_operand *operand, const tn_head_shape *shape, int64_t first);

// `row` is a batch, a head and a token.
void *tn_element_of(const tn_heads *heads, const int64_t *row, int64_t element);
// The row's elements from `first` to `end` - 1 go to or come from the same places in `values`.
void tn_load_row(const tn_heads *heads, const int64_t *row, int64_t first, int64_t end,
                 double *values);
void tn_store_row(const tn_heads *heads, const int64_t *row, const double *values);

#endif
