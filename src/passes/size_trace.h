// Following sizes that were fixed, and are to change, through a graph.
//
// Inference runs twice over one table of symbols: with the old sizes, and with a symbol in place of
// each that changes. Where a node's constants fit only the old size, a rule plans an edit and gives
// the node the facts that it will have afterwards. Nothing is edited until all nodes have passed.
#ifndef TN_PASSES_SIZE_TRACE_H
#define TN_PASSES_SIZE_TRACE_H

#include "ops/helpers.h"
#include "passes/survey.h"

typedef struct tn_size_factor {
  tn_dim old, now;
  // Where a running model can read `now`. NULL for a factor that stays as it was.
  const tn_value *source;
  int axis;
  bool is_batch;  // The samples along it must not affect each other.
} tn_size_factor;

// What an axis that changes is made of, the outermost first. A product alone would not tell a batch
// of sequences from a sequence of batches.
typedef struct tn_axis_layout {
  TN_LIST(tn_size_factor) factors;
  bool was_reshaped;
} tn_axis_layout;

// `constant` times the changing factors of any `layout`, or else the entry that the list had.
typedef struct tn_list_entry {
  int64_t constant;
  const tn_axis_layout *layout;
  bool is_kept;
} tn_list_entry;

typedef enum tn_size_edit_kind {
  TN_EDIT_LIST,        // A list of integers gets new entries.
  TN_EDIT_NARROW,      // An operand that repeats along `axis` is cut to size 1 there.
  TN_EDIT_STRETCH,     // One of size 1 is repeated to the size of `layout`.
  TN_EDIT_REGROUP,     // The operand is reshaped to the entries.
  TN_EDIT_TO_FRONT,    // The operand's `axis` becomes its first.
  TN_EDIT_FROM_FRONT,  // The result's first axis moves to `axis`.
  TN_EDIT_TO_BACK,     // The operand's `axis` trades places with a new last one of size 1.
  TN_EDIT_FROM_BACK,   // The reverse, for the result.
} tn_size_edit_kind;

typedef struct tn_size_edit {
  tn_size_edit_kind kind;
  size_t input;
  const char *attribute;  // Of a list that is no input in this opset.
  int count;              // Of the entries, or else the rank.
  tn_list_entry entries[TN_MAX_RANK];
  int axis;
  const tn_axis_layout *layout;
} tn_size_edit;

typedef struct tn_traced_node {
  const tn_node *node;
  bool was_sound;
  TN_LIST(tn_size_edit) edits;
} tn_traced_node;

typedef struct tn_traced_value {
  bool follows;  // Its shape or its known elements depend on a size that changes.
  bool is_data;  // It depends on the elements of an input.
  const tn_axis_layout *axes[TN_MAX_RANK];  // NULL for those that stay.
} tn_traced_value;

// Its nodes and values are those of the survey's copy.
typedef struct tn_size_trace {
  tn_survey survey;  // First, so that inference's callback finds the rest.
  tn_arena *arena;
  tn_symbols *symbols;
  TN_LIST(tn_operand *) old_facts;
  tn_traced_node *nodes;    // By id.
  tn_traced_value *values;  // By id.
  TN_LIST(tn_dim) batches;
  tn_map by_size;      // From a size as it is now to a layout.
  tn_map by_old_size;  // From an axis, counted from the end, and its old size to a layout.
  tn_status failure;
} tn_size_trace;

// An axis of an input of the main graph. Those of one `group` change alike.
typedef struct tn_freed_axis {
  const tn_value *input;
  int axis;
  size_t group;  // The position of the first of them.
  bool is_batch;
} tn_freed_axis;

// size_trace.c

// The model still declares its old sizes. Free the trace even if this fails.
tn_status tn_trace_sizes(tn_size_trace *trace, tn_model *model, const tn_freed_axis *axes,
                         size_t count);
void tn_size_trace_free(tn_size_trace *trace);

// These never give NULL, also for a NULL value.
const tn_operand *tn_old_facts(const tn_size_trace *trace, const tn_value *value);
const tn_operand *tn_new_facts(const tn_size_trace *trace, const tn_value *value);
const tn_traced_value *tn_traced(const tn_size_trace *trace, const tn_value *value);
// For a rule to change.
tn_operand *tn_result_facts(tn_size_trace *trace, const tn_node *node);

// Whether the graph is a branch of an If whose condition is known to pick the other.
bool tn_branch_is_skipped(const tn_inference *inference, const tn_graph *graph);

bool tn_layout_has_batch(const tn_axis_layout *layout);
bool tn_size_divides(tn_size_trace *trace, tn_dim divisor, tn_dim size);
// An earlier axis, at that place from the end, that had this size and changes. May be NULL.
const tn_axis_layout *tn_layout_of_old_size(const tn_size_trace *trace, const tn_node *reader,
                                            int from_end, tn_dim old);
// The layout, or one of the same size, as `reader` can compute it. May be NULL.
const tn_axis_layout *tn_layout_outside(tn_size_trace *trace, const tn_node *reader,
                                        const tn_axis_layout *layout);
tn_dim tn_layout_size(tn_size_trace *trace, const tn_axis_layout *layout);
// The size as `times` its layout's. False if a model could not compute it.
bool tn_layout_entry(const tn_axis_layout *layout, int64_t times, tn_list_entry *entry);

// A list of integers that is the node's `attribute`, or else its input number `input`.
tn_status tn_traced_list(tn_size_trace *trace, const tn_node *node, const char *attribute,
                         size_t input, bool old, tn_ints *list);
// An edit of that list that changes nothing so far.
tn_size_edit tn_list_edit(const tn_node *node, const char *attribute, size_t input,
                          const tn_ints *list);
tn_status tn_plan_edit(tn_size_trace *trace, const tn_node *node, const tn_size_edit *edit);
TN_PRINTF(2) tn_status tn_cannot_follow(const tn_node *node, const char *format, ...);

// Rules, in size_reshape.c, size_rules.c and size_operands.c.

tn_status tn_trace_reshape(tn_size_trace *trace, const tn_node *node);
tn_status tn_trace_flatten(tn_size_trace *trace, const tn_node *node);
// Plans whatever edits the node's lists need.
tn_status tn_trace_lists(tn_size_trace *trace, const tn_node *node);
// Plans edits for the operands that must have a size which changes in another, and infers the node
// again if there are any. `outcome` is that of the last inference.
tn_status tn_trace_operands(tn_size_trace *trace, const tn_node *node, tn_status *outcome);

bool tn_node_broadcasts(const tn_node *node);
// Plans to give a GatherND or ScatterND whose indices reach one sample all of them at once.
tn_status tn_trace_indexing(tn_size_trace *trace, const tn_node *node, bool *is_planned);

// size_batch.c

// Fails if the node, whose outputs have their layouts, would mix or drop samples.
tn_status tn_check_samples_stay_apart(tn_size_trace *trace, const tn_node *node);

// A bit for each axis of the value that holds a batch.
uint32_t tn_batch_axes(const tn_size_trace *trace, const tn_value *value);

// size_edits.c

// Applies the plan to the model that was traced, and lists the nodes whose lists it replaced in
// `relisted`, in `arena`. With `*needs_inlining` it did nothing: an edit lies inside a function.
typedef struct tn_relisted {
  tn_node *node;
  size_t input;
} tn_relisted;
typedef TN_LIST(tn_relisted) tn_relisted_list;

tn_status tn_apply_size_edits(tn_size_trace *trace, tn_model *model, tn_arena *arena,
                              tn_relisted_list *relisted, bool *needs_inlining);
// Makes constants of the new lists that the survey knows in full, and drops what is left unread.
tn_status tn_settle_size_edits(tn_model *model, const tn_survey *survey,
                               const tn_relisted_list *relisted);

static inline bool tn_node_is_recurrent(const tn_node *node) {
  return tn_node_is(node, "LSTM") || tn_node_is(node, "GRU") || tn_node_is(node, "RNN");
}

#endif
