// Replacing one node with several standard ones.
#ifndef TN_ENGINE_DRAFT_H
#define TN_ENGINE_DRAFT_H

#include "engine/plan.h"
#include "graph/edit.h"
#include "ops/helpers.h"

enum { TN_DRAFT_OPSET = 29, TN_MAX_DRAFT_STEPS = 64, TN_MAX_STEP_INPUTS = 4 };

typedef struct tn_draft_step {
  const char *op_type;
  tn_value *inputs[TN_MAX_STEP_INPUTS];  // Up to the first NULL.
  tn_value *output;
  TN_LIST(tn_attribute) attributes;
  const tn_node *stands_for;
} tn_draft_step;

// A replacement is drafted whole before the graph gets any of its nodes. Drafting never fails on
// the spot: it records the first error.
typedef struct tn_draft {
  const tn_inference *inference;
  tn_node *node;
  const tn_call *call;
  const tn_node *stands_for;  // What profiles call the steps that come next; at first `node`.
  tn_status error;
  size_t count;
  tn_draft_step steps[TN_MAX_DRAFT_STEPS];
} tn_draft;

// `fill` drafts steps whose last gives output 0, or none to leave the node alone. It is called only
// for a float32 result of known rank.
tn_status tn_lower_by_draft(tn_inference *inference, tn_node *node, void (*fill)(tn_draft *d));

void tn_draft_projecting_attention(tn_draft *d);
void tn_draft_multi_head_attention(tn_draft *d);
void tn_draft_einsum(tn_draft *d);
// Free sizes that disagree are found by a node of the draft, whose shapes the user never wrote.
// Any other status passes through.
tn_status tn_reword_einsum_error(const tn_node *node, tn_status status);

static inline tn_value *tn_draft_input(const tn_draft *d, size_t index) {
  return tn_node_input(d->node, index);
}

int tn_draft_opset(const char *op_type);

tn_value *tn_draft_add(tn_draft *d, tn_draft_step next);
#define TN_STEP(d, op_type, ...) tn_draft_add(d, (tn_draft_step){op_type, {__VA_ARGS__}})

// These apply to the latest step.
void tn_draft_attribute(tn_draft *d, tn_attribute attribute);
void tn_draft_float(tn_draft *d, const char *name, double value);
void tn_draft_int(tn_draft *d, const char *name, int64_t value);

// Of rank 0 or 1.
tn_value *tn_draft_constant(tn_draft *d, tn_dtype type, int rank, int count, const void *elements);
tn_value *tn_draft_scalar(tn_draft *d, double value);
#define TN_STEP_INTS(d, ...) tn_draft_constant(d, TN_INT64, 1, TN_DIMS(__VA_ARGS__))

tn_value *tn_draft_transpose(tn_draft *d, tn_value *value, int rank, const int64_t *order);
tn_value *tn_draft_concat(tn_draft *d, int axis, tn_value *first, tn_value *second);
// `addend` may be NULL.
tn_value *tn_draft_add_optional(tn_draft *d, tn_value *value, tn_value *addend);

#endif
