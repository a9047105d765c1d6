// The inside of what a descriptor's functions are given. tenon/operator.h has the descriptor.
#ifndef TN_OPS_OPERATOR_H
#define TN_OPS_OPERATOR_H

#include "base/pool.h"
#include "graph/dim.h"
#include "ops/schema.h"
#include "tenon/operator.h"
#include "tensor/view.h"

// Integer tensors up to this size carry their elements through shape inference.
enum { TN_MAX_SYMBOLIC_ELEMENTS = 64 };

// What is known of a value. A run function knows everything: constant dims and dense data.
typedef struct tn_operand {
  tn_dtype type;  // TN_UNDEFINED if unknown.
  int rank;       // -1 if unknown.
  tn_dim dims[TN_MAX_RANK];
  void *data;             // The elements, if known.
  const tn_dim *symbols;  // Otherwise perhaps the elements as expressions over sizes.
  tn_tensor *tensor;      // What holds `data`, where a tensor does.
  // A container has rank 1, and its length as its size. Shape inference also knows what its items
  // have in common; a run function looks at the items themselves.
  const struct tn_operand *inner;
  tn_dtype key_type;  // Of a map, whose `inner` is its values.
  uint32_t varying;   // In `inner`: a bit for each axis whose size may differ between items.
  // NULL for dense data. Only operands that are reached through ops/heads.h are given others.
  const int64_t *strides;
} tn_operand;

// How an operator reaches the graphs in its attributes. The arrays have an entry for each of the
// graph's inputs or outputs.
typedef struct tn_host {
  // NULL while running. The outputs' facts last as long as the call's symbols.
  tn_status (*infer)(struct tn_host *host, const tn_graph *graph, const tn_operand *inputs,
                     tn_operand *outputs);
  // NULL during inference. The caller releases the outputs.
  tn_status (*run)(struct tn_host *host, const tn_graph *graph, tn_tensor *const *inputs,
                   tn_tensor **outputs);
  // What inference found, for results that an empty loop must give a shape. May return NULL.
  const tn_operand *(*facts)(struct tn_host *host, const tn_value *value);
} tn_host;

// One application of an operator, for its shape rule or its run function.
struct tn_call {
  const struct tn_operator *op;
  const void *params;
  const tn_operand *const *inputs;  // NULL where an optional one is left out.
  size_t input_count;
  tn_operand *const *outputs;  // Never NULL, even where the node leaves one out.
  size_t output_count;
  tn_symbols *symbols;
  tn_arena *scratch;  // Lasts until the function returns.
  tn_arena *keeper;   // Owns the tensors that tn_allocate_output makes.
  tn_team team;
  tn_host *host;  // For operators with graph attributes, which are dynamic.
  // Set by the engine for attention and rotary embedding, whose float32 arithmetic these then do.
  const struct tn_kernels *kernels;
};

struct tn_decoder {
  const struct tn_operator *op;
  const tn_node *node;  // Already checked against the schema.
  const tn_schema *schema;
  tn_arena *arena;  // Lasts as long as the params.
};

// A mask's top bit stands for all later inputs too.
static inline bool tn_mask_has(uint32_t mask, size_t input) {
  return mask >> TN_MIN(input, 31) & 1;
}

// Each file of descriptors defines one family, which registry.c lists.
typedef struct tn_family {
  const tn_operator *operators;
  size_t count;
} tn_family;

#define TN_FAMILY(name, table) const tn_family name = {table, TN_COUNT_OF(table)}

#endif
