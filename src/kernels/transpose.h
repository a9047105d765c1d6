// Transposing matrices of four-byte elements, and of bytes.
#ifndef TN_KERNELS_TRANSPOSE_H
#define TN_KERNELS_TRANSPOSE_H

#include <stdbool.h>
#include <stddef.h>

// target[row * target_stride + column] = source[column * source_stride + row]. The two do not
// overlap, and may be unaligned. Returns false, having done nothing, for a shape that is too narrow
// for vectors.
bool tn_transpose(size_t rows, size_t columns, void *target, ptrdiff_t target_stride,
                  const void *source, ptrdiff_t source_stride);
bool tn_transpose_bytes(size_t rows, size_t columns, void *target, ptrdiff_t target_stride,
                        const void *source, ptrdiff_t source_stride);

#endif
