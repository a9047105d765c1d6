// Cutting the graph where a shape depends on computed data. Most models are one segment.
#include "engine/plan.h"

typedef struct value_state {
  bool follows_shapes;
  const tn_segment *needed_in;  // The latest segment whose shapes depend on its elements.
  size_t exchange;              // One more than its place in the exchange, or 0.
  tn_segment *last_reader;
  const tn_routine *captured_by;  // The latest routine that listed it.
} value_state;

typedef struct cutter {
  tn_plan *plan;
  value_state *values;
  tn_routine *routine;
  tn_segment *segment;
} cutter;

static tn_status start_segment(cutter *c, bool is_dynamic) {
  tn_plan *plan = c->plan;
  TN_TRY(TN_NEW(&plan->arena, c->segment, 1));
  *c->segment = (tn_segment){plan->segments.count, is_dynamic};
  TN_APPEND(&plan->arena, plan->segments, c->segment);
  TN_APPEND(&plan->arena, c->routine->segments, c->segment);
  return NULL;
}

// Has `segment` put the value in the exchange, unless it is there already.
static tn_status export_value(cutter *c, tn_segment *segment, const tn_value *value) {
  value_state *state = &c->values[value->id];
  if (state->exchange) return NULL;
  state->exchange = ++c->routine->exchange_count;
  TN_APPEND(&c->plan->arena, segment->outputs, (tn_crossing){value, state->exchange - 1});
  return NULL;
}

static tn_segment *producing_segment(const cutter *c, const tn_value *value) {
  return (tn_segment *)c->plan->values[value->id].segment;
}

static tn_status import_value(cutter *c, const tn_value *value) {
  tn_segment *segment = c->segment;
  value_state *state = &c->values[value->id];
  if (tn_value_is_constant(value) || producing_segment(c, value) == segment ||
      state->last_reader == segment)
    return NULL;
  TN_TRY(export_value(c, producing_segment(c, value), value));
  state->last_reader = segment;
  TN_APPEND(&c->plan->arena, segment->inputs, (tn_crossing){value, state->exchange - 1});
  size_t *slot;
  TN_TRY(TN_NEW(&c->plan->arena, slot, 1));
  *slot = segment->slot_count++;
  return tn_map_put(&c->plan->arena, &segment->input_slots, &value->id, sizeof value->id, slot);
}

static bool follows_shapes(const cutter *c, const tn_value *value) {
  return !value || tn_value_is_constant(value) || c->values[value->id].follows_shapes;
}

// The arena holds plain numbers of known types.
static bool are_plain(const cutter *c, tn_value *const *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    const tn_operand *facts = tn_known_facts(c->plan->inference, values[i]);
    if (facts && (!facts->type || tn_dtype_is_indirect(facts->type))) return false;
  }
  return true;
}

static tn_status import_captures(tn_graph *graph, void *argument) {
  cutter *c = argument;
  const tn_routine *inner = tn_routine_of(c->plan, graph);
  for (size_t i = 0; inner && i < inner->captures.count; i++)
    TN_TRY(import_value(c, inner->captures.items[i]));
  return NULL;
}

static tn_status choose_segment(cutter *c, const tn_operation *operation) {
  const tn_node *node = operation->node;
  bool is_dynamic = operation->op->flags & TN_OPERATOR_DYNAMIC ||
                    !are_plain(c, node->inputs.items, node->inputs.count) ||
                    !are_plain(c, node->outputs.items, node->outputs.count);
  bool cut = is_dynamic || !c->segment || c->segment->is_dynamic;
  for (size_t i = 0; !is_dynamic && i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (!tn_mask_has(operation->op->shape_inputs, i) || follows_shapes(c, input)) continue;
    cut |= producing_segment(c, input) == c->segment;
    // From here on it is an input of its segment, whose elements a binding can be keyed on.
    c->values[input->id].follows_shapes = true;
  }
  return cut ? start_segment(c, is_dynamic) : NULL;
}

static tn_status add_node(cutter *c, const tn_node *node) {
  tn_plan *plan = c->plan;
  const tn_operation *operation = tn_known_operation(plan->inference, node);
  TN_TRY(choose_segment(c, operation));
  tn_segment *segment = c->segment;
  TN_TRY(tn_node_visit_graphs(node, import_captures, c));
  bool follows = !(operation->op->flags & TN_OPERATOR_RANDOM);
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *input = node->inputs.items[i];
    if (!input) continue;
    TN_TRY(import_value(c, input));
    follows &= follows_shapes(c, input);
    tn_value_plan *source = &plan->values[input->id];
    if (tn_node_is(node, "Concat") && source->segment == segment && !source->joined_by)
      source->joined_by = node;
  }
  follows =
      !segment->is_dynamic && (follows || operation->op->flags & TN_OPERATOR_READS_SHAPE_ONLY);
  plan->nodes[node->id] = (tn_node_plan){segment, segment->operations.count, follows};
  TN_APPEND(&plan->arena, segment->operations, operation);
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (!output) continue;
    plan->values[output->id] = (tn_value_plan){.segment = segment, .slot = segment->slot_count++};
    c->values[output->id].follows_shapes = follows;
  }
  return NULL;
}

// Follows what the shapes depend on backwards, to the segment's inputs.
static void mark_needed(cutter *c, tn_segment *segment) {
  for (size_t position = segment->is_dynamic ? 0 : segment->operations.count; position--;) {
    const tn_operation *operation = segment->operations.items[position];
    const tn_node *node = operation->node;
    bool needed = false;
    for (size_t i = 0; i < node->outputs.count; i++)
      needed |=
          node->outputs.items[i] && c->values[node->outputs.items[i]->id].needed_in == segment;
    c->plan->nodes[node->id].must_fold = needed;
    needed &= !(operation->op->flags & TN_OPERATOR_READS_SHAPE_ONLY);
    for (size_t i = 0; i < node->inputs.count; i++)
      if (node->inputs.items[i] && (needed || tn_mask_has(operation->op->shape_inputs, i)))
        c->values[node->inputs.items[i]->id].needed_in = segment;
  }
  for (size_t i = 0; i < segment->inputs.count; i++) {
    tn_crossing *input = &segment->inputs.items[i];
    const value_state *state = &c->values[input->value->id];
    input->is_keyed = state->needed_in == segment;
    input->is_last_use = state->last_reader == segment;
  }
}

static void enter(cutter *c, const tn_value *value) {
  // A captured value starts afresh: what the graph around knew of it does not hold in here.
  c->values[value->id] = (value_state){.exchange = ++c->routine->exchange_count};
}

static tn_status cut_routine(cutter *c, tn_routine *routine) {
  const tn_graph *graph = routine->graph;
  c->routine = routine;
  c->segment = NULL;
  for (size_t i = 0; i < routine->inputs.count; i++) enter(c, routine->inputs.items[i]);
  for (size_t i = 0; i < routine->captures.count; i++) enter(c, routine->captures.items[i]);
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(add_node(c, graph->nodes.items[i]));
  TN_TRY(TN_NEW(&c->plan->arena, routine->output_exchanges, graph->outputs.count));
  for (size_t i = 0; i < graph->outputs.count; i++) {
    const tn_value *value = graph->outputs.items[i]->value;
    if (tn_value_is_constant(value)) continue;
    TN_TRY(export_value(c, producing_segment(c, value), value));
    routine->output_exchanges[i] = c->values[value->id].exchange - 1;
    c->values[value->id].last_reader = NULL;  // It outlives every segment.
  }
  for (size_t i = 0; i < routine->segments.count; i++) mark_needed(c, routine->segments.items[i]);
  return NULL;
}

static tn_status capture(cutter *c, const tn_value *value) {
  tn_routine *routine = c->routine;
  if (!value || value->graph == routine->graph || tn_value_is_constant(value) ||
      c->values[value->id].captured_by == routine)
    return NULL;
  c->values[value->id].captured_by = routine;
  TN_APPEND(&c->plan->arena, routine->captures, value);
  return NULL;
}

static tn_status capture_for_inner(tn_graph *graph, void *argument) {
  const tn_routine *inner = tn_routine_of(((cutter *)argument)->plan, graph);
  for (size_t i = 0; inner && i < inner->captures.count; i++)
    TN_TRY(capture(argument, inner->captures.items[i]));
  return NULL;
}

// Makes the routines from the inside out, since a graph also captures what its subgraphs do.
static tn_status add_routine(tn_graph *graph, void *argument) {
  cutter *c = argument;
  tn_plan *plan = c->plan;
  if (tn_graph_failure(plan->inference, graph)) return NULL;
  for (size_t i = 0; i < graph->nodes.count; i++)
    TN_TRY(tn_node_visit_graphs(graph->nodes.items[i], add_routine, c));
  TN_TRY(TN_NEW(&plan->arena, c->routine, 1));
  tn_routine *routine = c->routine;
  routine->graph = graph;
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (!tn_value_is_constant(graph->inputs.items[i]->value))
      TN_APPEND(&plan->arena, routine->inputs, graph->inputs.items[i]->value);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->inputs.count; j++) TN_TRY(capture(c, node->inputs.items[j]));
    TN_TRY(tn_node_visit_graphs(node, capture_for_inner, c));
  }
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(capture(c, graph->outputs.items[i]->value));
  TN_APPEND(&plan->arena, plan->routines, routine);
  return tn_map_put(&plan->arena, &plan->routines_by_graph, &routine->graph, sizeof(void *),
                    routine);
}

tn_status tn_cut_segments(tn_plan *plan, tn_graph *graph) {
  tn_arena arena = {plan->context};
  cutter c = {plan};
  tn_status status = TN_NEW(&arena, c.values, graph->model->value_count);
  if (!status) status = add_routine(graph, &c);
  for (size_t i = plan->routines.count; !status && i--;)
    status = cut_routine(&c, plan->routines.items[i]);
  tn_arena_free(&arena);
  return status;
}
