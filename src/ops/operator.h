// An operator is one descriptor: a decoder, a shape rule and a run function.
#ifndef TN_OPS_OPERATOR_H
#define TN_OPS_OPERATOR_H

#include "base/pool.h"
#include "graph/dim.h"
#include "ops/schema.h"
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
} tn_operand;

// One application of an operator, for its shape rule or its run function.
typedef struct tn_call {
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
} tn_call;

typedef struct tn_decoder {
  const struct tn_operator *op;
  const tn_node *node;  // Already checked against the schema.
  const tn_schema *schema;
  tn_arena *arena;  // Lasts as long as the params.
} tn_decoder;

enum {
  // The outputs' shapes depend on the data: `run` sets them and calls tn_allocate_output.
  TN_OPERATOR_DYNAMIC = 1 << 0,
  // It reads its inputs' shapes and never their elements.
  TN_OPERATOR_READS_SHAPE_ONLY = 1 << 1,
  // Its shape rule copes with inputs of unknown rank. Other rules are not called for those.
  TN_OPERATOR_ANY_RANK = 1 << 2,
};

#define TN_INPUT(index) (1U << (index))
#define TN_ALL_INPUTS (~0U)

// A mask's top bit stands for all later inputs too.
static inline bool tn_mask_has(uint32_t mask, size_t input) {
  return mask >> TN_MIN(input, 31) & 1;
}

typedef struct tn_operator {
  size_t size;  // sizeof(tn_operator), which lets the struct grow.
  const char *domain, *name;
  int first_opset, last_opset;  // A last opset of 0 is the newest.
  unsigned flags;

  // Turns the attributes, at any opset, into a zeroed struct of `params_size` bytes. Nothing else
  // knows about versions. Optional.
  tn_status (*decode)(const tn_decoder *decoder, void *params);
  size_t params_size;

  // Sets each output's rank and dims, for symbolic and constant shapes alike, and rejects inputs
  // that `run` could not take. Types that the schema implies are already checked and set.
  tn_status (*infer)(const tn_call *call);
  // The inputs whose elements decide the outputs' shapes.
  uint32_t shape_inputs;

  // Fills the outputs. It is not called if they are all empty, unless the operator is dynamic.
  tn_status (*run)(const tn_call *call);

  // Optional. For an output that is input 0 seen another way: changes `view`, a view of input 0,
  // into a view of that output. Returns false through `possible` if this layout needs a copy first.
  tn_status (*restride)(const tn_call *call, size_t output, tn_view *view, bool *possible);
  // Optional. The inputs whose elements `run` only moves, so that it can move symbols too.
  uint32_t moved_inputs;

  const void *detail;  // For functions that serve several operators.
} tn_operator;

// The head of a descriptor in the default domain.
#define TN_OPERATOR(op_name, since) \
  .size = sizeof(tn_operator), .domain = "", .name = (op_name), .first_opset = (since)
#define TN_DECODER(function, type) .decode = (function), .params_size = sizeof(type)

// Each file of descriptors defines one family, which registry.c lists.
typedef struct tn_family {
  const tn_operator *operators;
  size_t count;
} tn_family;

#define TN_FAMILY(name, table) const tn_family name = {table, TN_COUNT_OF(table)}

#endif
