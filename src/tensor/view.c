#include "tensor/view.h"

#include <stdlib.h>

#include "base/checked.h"

tn_axis_order tn_order_row_major(void) {
  tn_axis_order order;
  for (int i = 0; i < TN_MAX_RANK; i++) order.axes[i] = (uint8_t)i;
  return order;
}

tn_axis_order tn_order_channels_last(int rank) {
  tn_axis_order order = tn_order_row_major();
  for (int i = 1; i < rank; i++) order.axes[i] = (uint8_t)(i + 1 < rank ? i + 1 : 1);
  return order;
}

tn_axis_order tn_view_order(const tn_view *view) {
  uint8_t places[TN_MAX_RANK];
  uint8_t sorted[TN_MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < view->rank; axis++) {
    if (view->dims[axis] == 1 || !view->strides[axis]) continue;
    int at = count;
    for (; at > 0 && llabs(view->strides[sorted[at - 1]]) < llabs(view->strides[axis]); at--)
      sorted[at] = sorted[at - 1];
    sorted[at] = places[count++] = (uint8_t)axis;
  }
  tn_axis_order order = tn_order_row_major();
  for (int i = 0; i < count; i++) order.axes[places[i]] = sorted[i];
  return order;
}

tn_view tn_view_ordered(int rank, const int64_t *dims, tn_axis_order order) {
  tn_view view = {.rank = rank};
  int64_t stride = 1;
  for (int i = rank; i--;) {
    int axis = order.axes[i];
    view.dims[axis] = dims[axis];
    view.strides[axis] = stride;
    stride *= TN_MAX(dims[axis], 1);
  }
  return view;
}

tn_view tn_view_dense(int rank, const int64_t *dims) {
  return tn_view_ordered(rank, dims, tn_order_row_major());
}

size_t tn_view_count(const tn_view *view) {
  size_t count = 1;
  for (int i = 0; i < view->rank; i++) count *= (size_t)view->dims[i];
  return count;
}

int64_t tn_view_locate(const tn_view *view, const int64_t *position, int axes) {
  int64_t offset = view->offset;
  for (int i = 0; i < axes; i++) offset += position[i] * view->strides[i];
  return offset;
}

bool tn_view_merged_stride(const tn_view *view, int first, int end, int64_t *stride) {
  int64_t merged = 1;
  *stride = 1;
  for (int i = end; i-- > first;) {
    if (view->dims[i] == 1) continue;
    if (merged == 1) *stride = view->strides[i];
    if (view->strides[i] != *stride * merged) return false;
    merged *= view->dims[i];
  }
  return true;
}

int64_t tn_view_seek(const tn_view *view, size_t index, int64_t *position) {
  for (int i = view->rank; i--; index /= (size_t)view->dims[i])
    position[i] = (int64_t)(index % (size_t)view->dims[i]);
  return tn_view_locate(view, position, view->rank);
}

bool tn_view_is_dense(const tn_view *view) {
  int64_t stride;
  return !tn_view_count(view) ||
         (tn_view_merged_stride(view, 0, view->rank, &stride) && stride == 1);
}

bool tn_view_same_layout(const tn_view *a, const tn_view *b) {
  for (int i = 0; i < a->rank; i++)
    if (a->dims[i] != 1 && a->strides[i] != b->strides[i]) return false;
  return a->offset == b->offset;
}

tn_view tn_view_broadcast(const tn_view *view, int rank, const int64_t *dims) {
  tn_view repeated = {.rank = rank, .offset = view->offset};
  for (int i = 0; i < rank; i++) {
    int own = i - (rank - view->rank);
    repeated.dims[i] = dims[i];
    repeated.strides[i] = own >= 0 && view->dims[own] != 1 ? view->strides[own] : 0;
  }
  return repeated;
}

bool tn_view_reshape(tn_view *view, int rank, const int64_t *dims) {
  tn_view reshaped = tn_view_dense(rank, dims);
  reshaped.offset = view->offset;
  // From the inside out, each run of old axes that spans the same elements as a run of new axes
  // must be walkable with one stride.
  int old_end = view->rank;
  for (int new_end = tn_view_is_dense(view) ? 0 : rank; new_end > 0;) {
    int old_first = old_end;
    int new_first = new_end - 1;
    int64_t old_span = 1;
    for (int64_t new_span = dims[new_first]; old_span != new_span;) {
      if (old_span < new_span)
        old_span *= view->dims[--old_first];
      else
        new_span *= dims[--new_first];
    }
    int64_t stride;
    if (!tn_view_merged_stride(view, old_first, old_end, &stride)) return false;
    for (; new_end > new_first; stride *= dims[new_end]) reshaped.strides[--new_end] = stride;
    old_end = old_first;
  }
  *view = reshaped;
  return true;
}
