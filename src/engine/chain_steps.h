// Element-wise chains: as steps of their own, and as the ends of products and convolutions.
#ifndef TN_ENGINE_CHAIN_STEPS_H
#define TN_ENGINE_CHAIN_STEPS_H

#include "engine/fast.h"

// A step that writes regions[0]. regions[1] is the first value, and links' streams number the
// regions. The sources broadcast to the target, and are copied first if their layout needs it.
tn_status tn_add_chain_step(tn_binder *binder, const tn_chain *chain, tn_region *regions,
                            int count);

// The order of axes for an element-wise result.
tn_axis_order tn_follow_layout(const tn_operand *shape, const tn_region *sources, int count);

// Ends a head with a chain step, which goes on with as many of the group's links as fit. Of the
// TN_MAX_STREAMS regions, those from 1 to `count` - 1 are the chain's so far.
tn_status tn_end_with_chain(tn_binder *binder, const tn_group *group, tn_chain *chain,
                            tn_region *regions, int count);

// A result seen as matrices. Its first `batch_rank` axes count them, one axis is the columns
// (-1 for a single column), and all the others are the rows.
typedef struct tn_matrix_axes {
  int batch_rank, column_axis;
} tn_matrix_axes;

// The streams of a step that ends in an epilogue.
typedef struct tn_streams {
  tn_matrix_axes axes;
  const tn_operand *shape;  // Of the result.
  bool takes_residual;
  tn_epilogue epilogue;
  tn_region regions[TN_MAX_STREAMS];  // Operands are broadcast to the result's shape.
} tn_streams;

// Adds a stream of one bias per column, from the group if it has its bias folded and otherwise
// from `bias`, if that is given.
tn_status tn_add_bias(tn_binder *binder, const tn_group *group, const tn_operand *bias,
                      tn_streams *streams);
// Adds a link to the epilogue if there is room and its operand, which may be NULL, is laid out to
// suit.
bool tn_add_link(tn_streams *streams, tn_link link, const tn_region *operand);
// Takes as many of the group's links as it can, and binds the value after them as stream 0.
tn_status tn_absorb_links(tn_binder *binder, const tn_group *group, tn_axis_order order,
                          tn_streams *streams);

#endif
