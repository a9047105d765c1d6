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
  // A container has rank 1, and its length as its size. Shape inference also knows what its items
  // have in common; a run function looks at the items themselves.
  const struct tn_operand *inner;
  tn_dtype key_type;  // Of a map, whose `inner` is its values.
  uint32_t varying;   // In `inner`: a bit for each axis whose size may differ between items.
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
  tn_host *host;  // For operators with graph attributes, which are dynamic.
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
  // Its results differ from run to run, so it is never folded.
  TN_OPERATOR_RANDOM = 1 << 3,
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
  // For an operator that ONNX does not specify; ops/signature.h has the syntax. NULL takes ONNX's
  // schema or, if there is none, any inputs, outputs and attributes.
  const char *signature;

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
  // Strings and containers may be filled with pointers into the inputs, the params or the scratch
  // arena: the driver then copies the characters and retains the items.
  tn_status (*run)(const tn_call *call);

  // Optional. For an output that is input 0 seen another way: changes `view`, a view of input 0,
  // into a view of that output. Returns false through `possible` if this layout needs a copy first.
  tn_status (*restride)(const tn_call *call, size_t output, tn_view *view, bool *possible);
  // Optional. The inputs whose elements `run` only moves, so that it can move symbols too.
  uint32_t moved_inputs;

  const void *detail;  // For functions that serve several operators.
} tn_operator;

// The head of a descriptor.
#define TN_OPERATOR(op_name, since) TN_OPERATOR_IN("", op_name, since)
#define TN_OPERATOR_IN(op_domain, op_name, since) \
  .size = sizeof(tn_operator), .domain = (op_domain), .name = (op_name), .first_opset = (since)
#define TN_DECODER(function, type) .decode = (function), .params_size = sizeof(type)

// Each file of descriptors defines one family, which registry.c lists.
typedef struct tn_family {
  const tn_operator *operators;
  size_t count;
} tn_family;

#define TN_FAMILY(name, table) const tn_family name = {table, TN_COUNT_OF(table)}

#endif
