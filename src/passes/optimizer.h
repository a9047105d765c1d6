// What the rules of `optimize` share. optimize.h is the way in.
//
// A round infers each node in order and offers it to the rules for its operator. A rule that
// applies removes the node, and the nodes that it adds are offered next. No rule changes what a
// value means, so facts stay true for as long as the value exists.
#ifndef TN_PASSES_OPTIMIZER_H
#define TN_PASSES_OPTIMIZER_H

#include <math.h>

#include "analysis/calls.h"
#include "graph/builder.h"
#include "ops/helpers.h"
#include "passes/optimize.h"
#include "passes/passes.h"

typedef struct tn_value_notes {
  bool is_output;
  bool is_compared;  // A weight that has been compared with the others.
  // Of a value that follows from constants but is still computed: the nodes on its longest path.
  uint8_t pending_depth;
} tn_value_notes;

// What is forgotten after each round. It lives in the inference's arena.
typedef struct tn_round {
  TN_LIST(tn_value_notes) notes;  // By value id.
  tn_function_index functions;
  tn_map nodes, weights;  // By what they compute or hold.
  tn_map size_lists;      // Values by the symbolic sizes that they hold.
  tn_map shapes;          // From a symbolic size to the result of a Shape that holds it.
  size_t changes;
  int64_t least_refused;  // The least growth that was over `step_limit`, or 0.
} tn_round;

typedef struct tn_optimizer {
  tn_model *model;
  int opset;
  tn_boldness boldness;
  int64_t allowance;   // An estimate of the bytes that the file may still gain.
  int64_t step_limit;  // The most for one rewrite. It rises, so that cheap ones come first.
  // Rules that would take a norm or an activation apart wait until those have been recognized.
  bool may_regroup;
  tn_inference inference;
  tn_round round;
  tn_arena scratch;  // Reset for each node.
} tn_optimizer;

// It is given a node that has been inferred. It applied if the node is removed afterwards.
typedef tn_status tn_rule(tn_optimizer *o, tn_node *node);

// optimizer_edits.c

// Never NULL, but the type and the rank may be unknown.
const tn_operand *tn_facts(const tn_optimizer *o, const tn_value *value);
static inline const tn_operand *tn_input_facts(const tn_optimizer *o, const tn_node *node,
                                               size_t index) {
  return tn_facts(o, tn_node_input(node, index));
}
static inline const tn_operand *tn_result_facts(const tn_optimizer *o, const tn_node *node) {
  return tn_facts(o, tn_node_output(node, 0));
}
// Whether the two are certain to have one shape.
bool tn_same_shape(const tn_operand *a, const tn_operand *b);

tn_value_notes tn_notes(const tn_optimizer *o, const tn_value *value);
tn_status tn_set_notes(tn_optimizer *o, const tn_value *value, tn_value_notes notes);
// Whether nodes of `graph` may read the value. One that has lost its producer is gone.
bool tn_is_in_reach(const tn_value *value, const tn_graph *graph);

// The sound node that makes an input, if it is an `op_type`. NULL stands for any operator.
tn_node *tn_source(const tn_optimizer *o, const tn_node *node, size_t index, const char *op_type);
// The same, but only if it is in the node's graph and nothing else reads that input.
tn_node *tn_own_source(const tn_optimizer *o, const tn_node *node, size_t index,
                       const char *op_type);

typedef struct tn_short_list {
  size_t count;
  int64_t items[2 * TN_MAX_RANK];
} tn_short_list;

// The attribute `name`, or else the input `index`; empty if the node has neither. False if the
// elements are not constant, or too many.
bool tn_read_list(const tn_optimizer *o, const tn_node *node, const char *name, size_t index,
                  tn_short_list *list);

// A builder for the nodes that replace `node`.
tn_builder tn_start_rewrite(const tn_node *node);
// A Reshape, Squeeze or Unsqueeze, with the list as an input or an attribute to suit the opset.
void tn_build_reshaping(tn_builder *b, const char *op_type, tn_value *x, const tn_short_list *list);

// These remove `node`, and whatever only it needed.

void tn_retire(tn_node *node);
// The builder's last node gives the result from now on.
tn_status tn_finish_rewrite(tn_builder *b, tn_node *node);
// A copy of `like` with these inputs gives it. `like` is the node, or one that only it reads.
// The copy becomes the builder's last node.
tn_status tn_reissue(tn_builder *b, tn_node *node, tn_node *like, tn_value *const *inputs,
                     size_t count);
// The same for a copy of the node with one input changed.
tn_status tn_reissue_with(tn_optimizer *o, tn_builder *b, tn_node *node, size_t index,
                          tn_value *input);
// Each output's readers read its equal instead. An output of the graph keeps its name, if need be
// through an Identity.
tn_status tn_bypass_outputs(tn_optimizer *o, tn_node *node, tn_value *const *equals, size_t count);
// False if it might take an Identity of a container, which the opset does not have.
bool tn_can_bypass(const tn_optimizer *o, const tn_value *output);
static inline tn_status tn_bypass(tn_optimizer *o, tn_node *node, tn_value *equal) {
  return tn_bypass_outputs(o, node, &equal, 1);
}

// optimizer_constants.c

// The bytes of a dense tensor in a file.
int64_t tn_stored_size(const tn_operand *facts);
// Whether the file may gain that many bytes. If so, they count as spent.
bool tn_afford(tn_optimizer *o, int64_t growth);
// Whether every element is known to be one number, as after an Expand or a ConstantOfShape.
tn_status tn_uniform_value(tn_optimizer *o, const tn_value *value, double *number, bool *is);
tn_rule tn_precompute, tn_take_constant_branch;

// optimizer_duplicates.c

// Points the readers of the node's weights at earlier ones with the same elements. It leaves alone
// those of over `max_size` bytes.
tn_status tn_share_weights(tn_optimizer *o, tn_node *node, int64_t max_size);
tn_rule tn_merge_duplicate;

// optimizer_sizes.c

// A target without computed sizes that reshapes `from` to `to` whatever their sizes come to.
// `open_axis`, unless negative, is known to be safe as the -1.
bool tn_constant_target(tn_optimizer *o, const tn_operand *from, const tn_operand *to,
                        int open_axis, tn_short_list *target);
tn_rule tn_shorten_size_arithmetic, tn_fix_reshape_target;

// optimizer_views.c
tn_rule tn_merge_reshapes, tn_flatten_dense_layer, tn_merge_transposes, tn_drop_if_same_shape;

// optimizer_pieces.c
tn_rule tn_simplify_slice, tn_make_split, tn_simplify_concat, tn_simplify_split, tn_simplify_pad;

// optimizer_arithmetic.c
tn_rule tn_simplify_cast, tn_drop_neutral_operand, tn_drop_repetition, tn_drop_expansion,
    tn_merge_constant_operands, tn_simplify_where, tn_drop_zero_state;

// optimizer_products.c

// Whether a Gemm would serve as well as this MatMul, as far as types go.
bool tn_suits_gemm(const tn_optimizer *o, const tn_node *product);
tn_rule tn_fold_into_layer, tn_fold_input_scale, tn_make_gemm, tn_absorb_transposes;

// Whether rounding the sum would lose much of `term`. An epsilon counts where the rest cancels.
static inline bool tn_sum_swallows(double term, double other) {
  return term != 0 && fabs(term) < fabs(other) * 0x1p-10;
}

#endif
