// Copying between any two views of one shape.
#ifndef TN_KERNELS_COPY_H
#define TN_KERNELS_COPY_H

#include "kernels/nest.h"

typedef struct tn_copy {
  tn_nest nest;
  size_t element_size;
  const struct tn_kernels *kernels;  // If set after tn_copy_init, they speed up some shapes.
} tn_copy;

void tn_copy_init(tn_copy *copy, size_t element_size, const tn_view *target, const tn_view *source);
// The pointers are to each view's first element.
void tn_copy_run(const tn_copy *copy, tn_team team, void *target, const void *source);

// Both at once. Here the pointers are to the memory that the views' offsets start from.
void tn_copy_view(tn_team team, size_t element_size, void *target, const tn_view *target_view,
                  const void *source, const tn_view *source_view);

// One block, on the caller's thread.
void tn_copy_matrix(size_t element_size, size_t rows, size_t columns, void *target, tn_steps to,
                    const void *source, tn_steps from);

#endif
