// Padding and cropping of any element type, in one pass over the output.
#ifndef TN_KERNELS_PAD_H
#define TN_KERNELS_PAD_H

#include "base/pool.h"
#include "tensor/view.h"

typedef enum tn_pad_mode { TN_PAD_CONSTANT, TN_PAD_REFLECT, TN_PAD_EDGE, TN_PAD_WRAP } tn_pad_mode;

// `kept` elements of the source follow `before` others, in an output of `size`.
typedef struct tn_pad_axis {
  int64_t size, before, kept, stride;
} tn_pad_axis;

// The last two axes are a matrix, each of whose cells is `run` gapless elements on both sides.
typedef struct tn_pad {
  tn_pad_mode mode;
  int rank;
  int64_t element_size, run, source_offset;
  tn_pad_axis axes[TN_MAX_RANK + 2];
} tn_pad;

// The target is not empty, and is gapless in `order`. The source may have any strides. Negative
// margins crop, and except with a constant they leave something of each axis.
void tn_pad_init(tn_pad *pad, tn_pad_mode mode, size_t element_size, const tn_view *source,
                 tn_axis_order order, const int64_t *before, const int64_t *after);
// The pointers are to each side's first element.
void tn_pad_run(const tn_pad *pad, tn_team team, void *target, const void *source,
                const void *constant);

#endif
