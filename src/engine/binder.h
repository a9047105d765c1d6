// What steps are built with while a segment binds.
#ifndef TN_ENGINE_BINDER_H
#define TN_ENGINE_BINDER_H

#include "engine/binding.h"

struct tn_binder;

// A step that stands for nodes of several groups. Those groups go without them, and the step is
// bound in place of `head`, which is the head of the last.
typedef struct tn_claim {
  const tn_node *head;
  tn_status (*bind)(struct tn_binder *binder, const struct tn_claim *claim);
  tn_label_list labels;  // Of its nodes whose groups have been bound.
} tn_claim;

typedef struct tn_bound_copy {
  size_t step;
  tn_region target, source;
} tn_bound_copy;

typedef struct tn_binder {
  const tn_plan *plan;
  const tn_segment *segment;
  const tn_kernels *kernels;
  tn_binding *binding;
  tn_arena *kept;  // The binding's arena.
  tn_arena work;   // The caller's scratch, on loan.
  tn_symbols symbols;
  tn_slot *slots;
  tn_call *calls;         // By position in the segment.
  tn_claim **claims;      // Likewise; NULL for a node that stays in its group.
  tn_label_list labels;   // What new steps stand for.
  size_t links_absorbed;  // How many of the current group's links its head has taken.
  TN_LIST(const tn_bound_copy *) copies;
} tn_binder;

// A constant's slot is shared, and must not be changed.
tn_slot *tn_slot_of(const tn_binder *binder, const tn_value *value);

static inline tn_call *tn_call_of(const tn_binder *binder, const tn_node *node) {
  return &binder->calls[binder->plan->nodes[node->id].position];
}

static inline tn_claim **tn_claim_on(const tn_binder *binder, const tn_node *node) {
  return &binder->claims[binder->plan->nodes[node->id].position];
}

// The slot behind one of a call's operands.
static inline tn_slot *tn_operand_slot(const tn_operand *operand) { return (tn_slot *)operand; }

// Appends the labels that the node stands for, unless they were the last added.
tn_status tn_add_labels(tn_arena *arena, tn_label_list *labels, const tn_node *node);

// Places.

// Fresh, gapless room in the arena.
tn_status tn_new_region(tn_binder *binder, tn_dtype type, const tn_view *view, tn_region *region);

typedef enum tn_gaps {
  TN_GAPLESS,
  // The innermost axis is gapless and the others walk with one stride, which may leave gaps.
  TN_GAPS_BETWEEN_ROWS,
} tn_gaps;

// Finds a place for a value that a step is about to write, in the Concat that reads it if it can.
tn_status tn_bind_output(tn_binder *binder, const tn_value *value, tn_axis_order order,
                         tn_gaps gaps, tn_region *region);
// Changes `region` to a gapless one in that order, adding a copy unless it is so already.
tn_status tn_arrange(tn_binder *binder, tn_axis_order order, tn_region *region);
// The same for an input. Its readers share the copy.
tn_status tn_arrange_input(tn_binder *binder, const tn_operand *input, tn_axis_order order,
                           tn_region *region);

// Steps.

// The state lives in `binder->kept`.
tn_status tn_add_step(tn_binder *binder, const char *kernel, tn_step_fn run, const void *state,
                      tn_step **step);
// Each adds a place to the step. A region of rank -1 is left out of profiles.
tn_status tn_step_reads(tn_binder *binder, tn_step *step, const tn_region *region);
tn_status tn_step_writes(tn_binder *binder, tn_step *step, const tn_region *region);
// A step that writes the first region and reads the others.
tn_status tn_add_kernel_step(tn_binder *binder, const char *kernel, tn_step_fn run,
                             const void *state, const tn_region *regions, size_t count);
tn_status tn_add_copy(tn_binder *binder, const tn_region *target, const tn_region *source);

// After the last step is added: makes one step of copies that pass rows on from one to the next.
tn_status tn_merge_copies(tn_binder *binder);

#endif
