// Where a value lies while a segment runs.
#ifndef TN_ENGINE_SLOT_H
#define TN_ENGINE_SLOT_H

#include "ops/operator.h"

// A run has a table of base addresses: zero, its arena, and the segment's inputs and outputs.
enum { TN_BASE_ABSOLUTE, TN_BASE_ARENA, TN_BASE_FIRST_INPUT };

typedef struct tn_storage {
  size_t base;
  uintptr_t offset;
  // For the arena's plan.
  size_t size;
  size_t first_step, last_step, bay;
  bool is_placed;
} tn_storage;

// Layout is a matter of strides: channels-last, a transpose and a slice are all just views.
typedef struct tn_region {
  tn_storage *storage;  // NULL until the value is bound.
  tn_dtype type;
  tn_view view;
} tn_region;

typedef struct tn_slot {
  tn_operand facts;  // Its data is set if it is known when binding.
  tn_region region;
  const tn_region *copy;  // The same elements in another layout, if a step needed that.
} tn_slot;

// Makes the slot's region a dense view of `storage`.
static inline void tn_slot_place(tn_slot *slot, tn_storage *storage) {
  slot->region =
      (tn_region){storage, slot->facts.type, tn_view_dense(slot->facts.rank, slot->facts.dims)};
}

// Storage for memory that is already there.
static inline tn_status tn_fixed_storage(tn_arena *arena, const void *memory,
                                         tn_storage **storage) {
  TN_TRY(TN_NEW(arena, *storage, 1));
  (*storage)->offset = (uintptr_t)memory;
  return NULL;
}

#endif
