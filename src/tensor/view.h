// A way of reading memory as a tensor: any order of axes, any steps, repeats and reversals.
#ifndef TN_TENSOR_VIEW_H
#define TN_TENSOR_VIEW_H

#include "tenon/tensor.h"

// The offset and the strides count elements.
typedef struct tn_view {
  int rank;
  int64_t offset;
  int64_t dims[TN_MAX_RANK];
  int64_t strides[TN_MAX_RANK];
} tn_view;

// Axes from the outermost in memory to the innermost.
typedef struct tn_axis_order {
  uint8_t axes[TN_MAX_RANK];
} tn_axis_order;

tn_axis_order tn_order_row_major(void);
// Axis 1 innermost: NHWC for a tensor whose axes are NCHW.
tn_axis_order tn_order_channels_last(int rank);
// Axes of size 1 and repeated axes say nothing about order, and keep their places.
tn_axis_order tn_view_order(const tn_view *view);

// Gapless views.
tn_view tn_view_dense(int rank, const int64_t *dims);
tn_view tn_view_ordered(int rank, const int64_t *dims, tn_axis_order order);

size_t tn_view_count(const tn_view *view);
// The offset of the element at `position` along the first `axes` axes and 0 along the rest.
int64_t tn_view_locate(const tn_view *view, const int64_t *position, int axes);
// The offset and the position of element number `index` in row-major order.
int64_t tn_view_seek(const tn_view *view, size_t index, int64_t *position);
// Whether the view is gapless and row-major.
bool tn_view_is_dense(const tn_view *view);
// Whether both read the same elements in the same order. Their dims are equal.
bool tn_view_same_layout(const tn_view *a, const tn_view *b);

// Repeats the view to `dims`, to which its own broadcast.
tn_view tn_view_broadcast(const tn_view *view, int rank, const int64_t *dims);
// Gives the same elements new dims. Fails, changing nothing, if that takes a copy.
bool tn_view_reshape(tn_view *view, int rank, const int64_t *dims);
// The one stride that walks axes `first` to `end` - 1 as a single axis, if there is one.
bool tn_view_merged_stride(const tn_view *view, int first, int end, int64_t *stride);

#endif
