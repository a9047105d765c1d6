// Sizes that are constants or expressions over named sizes.
//
// A tn_dim is an int64_t. One narrow range far below zero holds handles to expressions; every
// other value is itself. So an array of concrete sizes is already an array of dims, and arithmetic
// on constants allocates nothing. Expressions are kept in one canonical form, a sum of products,
// and interned, so equal handles mean equal sizes.
#ifndef TN_GRAPH_DIM_H
#define TN_GRAPH_DIM_H

#include "base/map.h"
#include "base/text.h"
#include "tenon/operator.h"

#define TN_FIRST_HANDLE (INT64_MIN + (INT64_C(1) << 32))
#define TN_HANDLE_COUNT (UINT64_C(1) << 32)

// Start one as `tn_symbols symbols = {.arena = arena}`. Arithmetic never fails on the spot: it
// records the first overflow or failed allocation, for tn_symbols_take_error.
typedef struct tn_symbols {
  tn_arena *arena;
  TN_LIST(struct tn_atom *) atoms;
  TN_LIST(struct tn_sum *) sums;
  tn_map atom_index, sum_index;
  tn_status error;
  // Takes a model as its author meant it: input sizes of one name are equal, and a computed size in
  // a Reshape is a size, never the 0 or -1 that it might come to. For showing, never for running.
  bool takes_as_meant;
} tn_symbols;

tn_status tn_symbols_take_error(tn_symbols *symbols);

static inline bool tn_dim_is_constant(tn_dim dim) {
  return (uint64_t)dim - (uint64_t)TN_FIRST_HANDLE >= TN_HANDLE_COUNT;
}

// An integer from a file or a tensor. One that would pass for a handle moves down a little,
// which no shape rule can notice.
static inline tn_dim tn_dim_of(int64_t value) {
  return tn_dim_is_constant(value) ? value : TN_FIRST_HANDLE - 1;
}

// Whether the two are certain to be different.
static inline bool tn_dims_differ(tn_dim a, tn_dim b) {
  return a != b && tn_dim_is_constant(a) && tn_dim_is_constant(b);
}

// A size unlike any other. It takes `name`, or a made-up one for NULL.
tn_dim tn_dim_fresh(tn_symbols *symbols, const char *name);

tn_dim tn_dim_add(tn_symbols *symbols, tn_dim a, tn_dim b);
tn_dim tn_dim_sub(tn_symbols *symbols, tn_dim a, tn_dim b);
tn_dim tn_dim_mul(tn_symbols *symbols, tn_dim a, tn_dim b);
// Rounds down.
tn_dim tn_dim_div(tn_symbols *symbols, tn_dim a, tn_dim b);
// Rounds up; `b` is positive.
tn_dim tn_dim_div_up(tn_symbols *symbols, tn_dim a, tn_dim b);
tn_dim tn_dim_min(tn_symbols *symbols, tn_dim a, tn_dim b);
tn_dim tn_dim_max(tn_symbols *symbols, tn_dim a, tn_dim b);
// The size that two sizes broadcast to, given that they do.
tn_dim tn_dim_broadcast(tn_symbols *symbols, tn_dim a, tn_dim b);
tn_dim tn_dim_product(tn_symbols *symbols, const tn_dim *dims, int count);

// Whether the dim is certain to be at least zero, given that sizes are.
bool tn_dim_is_nonnegative(const tn_symbols *symbols, tn_dim dim);

// The name that tn_dim_fresh was given, if the dim is exactly that size; otherwise NULL.
const char *tn_dim_given_name(const tn_symbols *symbols, tn_dim dim);
// "2*seq+1"
tn_text tn_dim_text(const tn_symbols *symbols, tn_dim dim);
// "[batch, 3, 224, 224]"
tn_text tn_shape_text(const tn_symbols *symbols, int rank, const tn_dim *dims);

#endif
