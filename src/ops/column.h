// Attributes that list strings or numbers, and finding elements in them by hash.
#ifndef TN_OPS_COLUMN_H
#define TN_OPS_COLUMN_H

#include "ops/helpers.h"

typedef struct tn_column {
  tn_dtype type;  // TN_UNDEFINED if no attribute was there.
  size_t count;
  const void *items;
} tn_column;

#define TN_NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static inline tn_column tn_column_of(const tn_operand *operand) {
  return (tn_column){operand->type, tn_operand_count(operand), operand->data};
}

// Whichever of the attributes has elements: a list or a tensor. Two are an error.
tn_status tn_decode_column(const tn_decoder *decoder, const char *const *names, tn_column *column);
// The same, where having none of the attributes is an error too.
tn_status tn_require_column(const tn_decoder *decoder, const char *const *names, tn_column *column);

typedef struct tn_reals {
  size_t count;
  const double *items;
} tn_reals;

// The numbers in the attribute `name`, or in `name`_as_tensor.
tn_status tn_decode_reals(const tn_decoder *decoder, const char *name, tn_reals *reals);
// Fails unless the attribute `name`, which has `count` values, has `expected`.
tn_status tn_require_count(const char *name, size_t count, size_t expected);
// Fails unless input 0 holds strings just if the column does.
tn_status tn_require_comparable(const tn_call *call, const tn_column *keys);

// Copies an element into an array of the column's type.
static inline void tn_column_copy(const tn_column *column, size_t from, void *target, size_t to) {
  if (column->type == TN_FLOAT32) {
    memcpy((float *)target + to, (const char *)column->items + from * sizeof(float), sizeof(float));
  } else if (column->type == TN_INT64) {
    memcpy((int64_t *)target + to, (const char *)column->items + from * sizeof(int64_t),
           sizeof(int64_t));
  } else {
    size_t size = tn_dtype_size(column->type);
    memcpy((char *)target + to * size, (const char *)column->items + from * size, size);
  }
}

// Numbers are compared as the keys' class of type; NaN equals NaN. Of equal keys, the last counts.
typedef struct tn_lookup {
  tn_column keys;
  tn_map positions;
  tn_wide *rooms;
  // For integer keys that lie close together: the position of each number from `lowest` on.
  size_t *table, span;
  int64_t lowest;
} tn_lookup;

#define TN_NOT_FOUND SIZE_MAX

// Indexes `lookup->keys`, whose elements it borrows.
tn_status tn_lookup_build(tn_arena *arena, tn_lookup *lookup);
// Where element `index` of `elements` stands among the keys, or TN_NOT_FOUND.
size_t tn_lookup_by_hash(const tn_lookup *lookup, const tn_column *elements, size_t index);

// The same, as fast as the keys allow.
static inline size_t tn_lookup_find(const tn_lookup *lookup, const tn_column *elements,
                                    size_t index) {
  if (!lookup->table || elements->type != TN_INT64)
    return tn_lookup_by_hash(lookup, elements, index);
  size_t place = ((const uint64_t *)elements->items)[index] - (uint64_t)lookup->lowest;
  return place < lookup->span ? lookup->table[place] : TN_NOT_FOUND;
}

#endif
