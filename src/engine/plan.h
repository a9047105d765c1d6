// A compiled model: what is decided once, before any shape is known.
#ifndef TN_ENGINE_PLAN_H
#define TN_ENGINE_PLAN_H

#include "analysis/inference.h"
#include "engine/packed_weight.h"
#include "engine/slot.h"
#include "kernels/gemm.h"
#include "tenon/session.h"

// An element-wise node as a link of a chain.
typedef struct tn_fused_link {
  const tn_node *node;
  tn_link link;
  const tn_value *source;   // The running value before it.
  const tn_value *operand;  // NULL unless a second tensor is read.
  const tn_value *output;
} tn_fused_link;

// Nodes that may run as one step: a head, then a chain of element-wise nodes that each read the
// one before and are its only reader. Binding decides how much of the chain the head's step takes.
typedef struct tn_group {
  const tn_operation *head;             // NULL for a chain alone.
  const struct tn_fast_operator *fast;  // NULL if the head runs through its descriptor.
  const tn_fused_link *links;
  size_t link_count;

  // Constant weights are packed with the head's bias, and with any per-channel scaling and
  // shifting that followed the head. Those nodes then leave the list of links.
  const tn_packed_weight *weights;
  const float *bias;
  bool bias_is_folded;     // Whether `bias` accounts for the head's input 2.
  const tn_value *result;  // The value after the head and the folded nodes.
  tn_label_list labels;    // The head and the folded nodes.

  // What the fast operator's `prepare` made of constant inputs, which are then not kept.
  const void *prepared;
  uint32_t prepared_inputs;
} tn_group;

// A value that enters or leaves a segment. Between segments it is a tensor in the run's exchange.
typedef struct tn_crossing {
  const tn_value *value;
  size_t exchange;
  bool is_keyed;     // An input whose elements decide shapes, and so are part of a binding's key.
  bool is_last_use;  // An input that nothing needs afterwards.
} tn_crossing;
typedef TN_LIST(tn_crossing) tn_crossing_list;

// A stretch of a graph whose shapes all follow from its inputs, or one dynamic node: one with a
// subgraph, with strings or containers, or whose shapes depend on its data.
typedef struct tn_segment {
  size_t index;
  bool is_dynamic;
  TN_LIST(const tn_operation *) operations;
  TN_LIST(tn_group *) groups;
  TN_LIST(const struct tn_attention_pattern *) attentions;
  TN_LIST(struct tn_shape_task) shape_tasks;
  tn_crossing_list inputs, outputs;
  tn_map input_slots;  // From a value's id to its slot number, as a size_t *.
  size_t slot_count;
} tn_segment;

typedef struct tn_value_plan {
  const tn_slot *constant;    // Made at compile time and shared by every binding.
  const tn_segment *segment;  // Where it is computed; NULL for inputs and constants.
  size_t slot;                // Its number there.
  const tn_node *joined_by;   // A Concat in whose output it would best be written.
} tn_value_plan;

typedef struct tn_node_plan {
  const tn_segment *segment;
  size_t position;      // Among the segment's operations.
  bool follows_shapes;  // It depends only on shapes and constants, so binding can compute it.
  bool must_fold;       // And binding has to, because a shape depends on it.
} tn_node_plan;

// The main graph or a subgraph, as segments.
typedef struct tn_routine {
  const tn_graph *graph;
  TN_LIST(tn_segment *) segments;
  // The exchange starts with the graph's inputs, then the values that it captures from outside.
  TN_LIST(const tn_value *) inputs, captures;
  size_t *output_exchanges;  // Not used for outputs that are constants.
  size_t exchange_count;
} tn_routine;

typedef struct tn_plan {
  const tn_context *context;
  tn_inference *inference;
  tn_arena arena;
  tn_precision precision;
  tn_value_plan *values;           // By id.
  tn_node_plan *nodes;             // By id.
  TN_LIST(tn_routine *) routines;  // Each comes after those inside it, so the main graph is last.
  tn_map routines_by_graph;
  TN_LIST(tn_segment *) segments;
  TN_LIST(tn_packed_weight *) packed;
  tn_map packed_by_form;
  tn_buffer *packed_memory;
} tn_plan;

// Rewrites the graph, with a fresh `inference` that must outlive the plan. Afterwards the plan
// needs nothing from the model's files. It must not move, and must be freed even after a failure.
// For `as_written`, see tn_session_create_as_written.
tn_status tn_plan_compile(tn_plan *plan, tn_inference *inference, tn_graph *graph, int threads,
                          tn_precision precision, bool as_written);
void tn_plan_free(tn_plan *plan);

// NULL for a graph in which inference failed.
static inline const tn_routine *tn_routine_of(const tn_plan *plan, const tn_graph *graph) {
  return tn_map_get(&plan->routines_by_graph, &graph, sizeof(void *));
}

// The stages of compiling, in order.
tn_status tn_widen_halves(tn_graph *graph, tn_inference *inference);
tn_status tn_lower_fused_operators(tn_graph *graph, tn_inference *inference);
tn_status tn_lower_recurrences(tn_graph *graph, tn_inference *inference);
tn_status tn_lower_batch_norms(tn_graph *graph, tn_inference *inference);
tn_status tn_lower_views(tn_graph *graph, tn_inference *inference);
tn_status tn_cut_segments(tn_plan *plan, tn_graph *graph);
tn_status tn_form_groups(tn_plan *plan, tn_segment *segment);
// How many inputs take the value's elements, and their nodes; SIZE_MAX for more than two, or for a
// use outside its segment. Nodes that read its shape are answered at binding, and do not count.
size_t tn_find_readers(const tn_plan *plan, const tn_value *value, const tn_node *readers[2]);
tn_status tn_plan_weights(tn_plan *plan, tn_group *group);
tn_status tn_find_attention(tn_plan *plan, tn_segment *segment);
tn_status tn_pack_weights(tn_plan *plan, int threads);
tn_status tn_keep_constants(tn_plan *plan);
tn_status tn_plan_shape_tasks(tn_plan *plan, tn_segment *segment);

// Whether the node is a link whose running value is `source`; any input will do for NULL.
bool tn_describe_link(const tn_plan *plan, const tn_node *node, const tn_value *source,
                      tn_fused_link *link);

#endif
