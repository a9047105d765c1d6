// What binding does to find a segment's shapes, as one flat list.
//
// A run that streams its weights leaves nothing of the graph in the caches, so binding costs what
// it touches. Operands are therefore looked up ahead of time. And where inference knows a list of
// sizes in terms of earlier ones, binding collects those, and the nodes that compute it are
// dropped.
#ifndef TN_ENGINE_SHAPE_TASKS_H
#define TN_ENGINE_SHAPE_TASKS_H

#include "engine/plan.h"

#define TN_NO_SLOT SIZE_MAX

// A constant, or else one of the segment's slots, or else nothing.
typedef struct tn_operand_source {
  const tn_slot *constant;
  size_t slot;
} tn_operand_source;

typedef struct tn_size_source {
  enum { TN_SIZE_IS_CONSTANT, TN_SIZE_IS_DIM, TN_SIZE_IS_ELEMENT } kind;
  size_t slot;
  int64_t number;  // The size itself, or which of the slot's dims or int64 elements it is.
} tn_size_source;

typedef struct tn_shape_task {
  tn_operation operation;
  tn_call call;  // Without its operands.
  tn_node_plan place;
  size_t operand_count;
  const tn_operand_source *operands;  // The inputs, then all of the node's outputs.
  // If not NULL, the one output is an int64 scalar or list of these, and the node is not called.
  const tn_size_source *sizes;
  int rank;
  size_t size_count;
} tn_shape_task;

#endif
