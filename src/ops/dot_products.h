// The matrix product inside operators that are more than one: recurrent layers, and transposed and
// deformable convolution.
#ifndef TN_OPS_DOT_PRODUCTS_H
#define TN_OPS_DOT_PRODUCTS_H

#include "base/pool.h"

// C += A B^T. The rows of A and of B are `depth` long, and B's are gapless.
typedef struct tn_dot_products {
  size_t rows, columns, depth;
  const double *a;
  size_t a_stride;
  const double *b;
  double *c;
  size_t c_stride;
} tn_dot_products;

// Every sum runs in one order, whatever its place in C and the number of threads.
void tn_add_dot_products(tn_team team, const tn_dot_products *products);

#endif
