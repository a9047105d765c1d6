// A descriptor from outside the library, wrapped so that its mistakes become errors.
#ifndef TN_OPS_USER_OPERATOR_H
#define TN_OPS_USER_OPERATOR_H

#include "ops/operator.h"

// Checks `given`, which may come from another version of Tenon, and copies it into the arena.
tn_status tn_adopt_operator(tn_arena *arena, const tn_operator *given, const tn_operator **op);
bool tn_operator_is_adopted(const tn_operator *op);

// What the functions in tenon/plugin.h find behind a tn_call.
typedef struct tn_user_call {
  tn_call call;
  bool *is_allocated;  // For each output while running; NULL in a shape rule.
} tn_user_call;

#endif
