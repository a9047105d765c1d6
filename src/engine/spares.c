#include "engine/spares.h"

enum { LEAST_BYTES = 32 << 10 };

// A free buffer that suits; or else the place for a new one, which is best that of a free buffer.
static tn_buffer **choose_place(tn_spares *spares, size_t bytes, bool *suits) {
  tn_buffer **place = NULL;
  *suits = false;
  for (tn_buffer **next = spares->buffers; next < spares->buffers + spares->capacity; next++) {
    if (!*next && !place) place = next;
    if (!*next || (*next)->references > 1) continue;
    *suits = (*next)->size >= bytes && (*next)->size / 2 <= bytes;
    if (*suits) return next;
    if (!place || !*place) place = next;
  }
  return place ? place : &spares->buffers[spares->next_evicted++ % spares->capacity];
}

tn_status tn_create_result(const tn_context *context, tn_spares *spares, const tn_shape_info *shape,
                           size_t bytes, tn_tensor **tensor) {
  // A result that grows a little on every run, as a cache of keys does, still fits the next time.
  size_t room = tn_size_add(bytes, bytes / 8);
  if (bytes < LEAST_BYTES || room > context->max_allocation / 2)
    return tn_tensor_create((tn_context *)context, shape->type, shape->rank, shape->dims, tensor);
  bool suits;
  tn_buffer **place = choose_place(spares, bytes, &suits);
  if (!suits) {
    tn_buffer_release(*place);
    *place = NULL;
    TN_TRY(tn_buffer_create(context, room, place));
  }
  TN_TRY(tn_tensor_share(context, shape->type, shape->rank, shape->dims, *place, (*place)->data,
                         tensor));
  (*tensor)->is_borrowed = false;
  return NULL;
}

void tn_spares_release(tn_spares *spares) {
  for (size_t i = 0; i < spares->capacity; i++) tn_buffer_release(spares->buffers[i]);
}
