// Cutting the graph where a shape depends on computed data. Most models are one segment.
#include "engine/plan.h"

typedef struct value_state {
  bool follows_shapes;
  const tn_segment *needed_in;  // The latest segment whose shapes depend on its elements.
  size_t exchange;              // One more than its place in the exchange, or 0.
  tn_segment *last_reader;
} value_state;

typedef struct cutter {
  tn_plan *plan;
  value_state *values;
  tn_segment *segment;
} cutter;

static tn_status start_segment(cutter *c, bool is_dynamic) {
  tn_plan *plan = c->plan;
  if (!c->segment || c->segment->operations.count) {
    TN_TRY(TN_NEW(&plan->arena, c->segment, 1));
    c->segment->index = plan->segments.count;
    TN_APPEND(&plan->arena, plan->segments, c->segment);
  }
  c->segment->is_dynamic = is_dynamic;
  return NULL;
}

// Has `segment` put the value in the exchange, unless it is there already.
static tn_status export_value(cutter *c, tn_segment *segment, const tn_value *value) {
  value_state *state = &c->values[value->id];
  if (state->exchange) return NULL;
  state->exchange = ++c->plan->exchange_count;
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

static tn_status choose_segment(cutter *c, const tn_operation *operation) {
  const tn_node *node = operation->node;
  bool is_dynamic = operation->op->flags & TN_OPERATOR_DYNAMIC;
  bool cut = is_dynamic || c->segment->is_dynamic;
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
  const tn_operation *operation = tn_known_operation(&plan->inference, node);
  TN_TRY(choose_segment(c, operation));
  tn_segment *segment = c->segment;
  bool follows = true;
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
    input->is_last_use = state->last_reader == segment && !tn_value_is_output(input->value);
  }
}

// An output that is an input or a constant is copied by the last segment.
static tn_status add_output(cutter *c, const tn_value *value, size_t *exchange) {
  tn_segment *producer = producing_segment(c, value);
  if (producer) {
    TN_TRY(export_value(c, producer, value));
    *exchange = c->values[value->id].exchange - 1;
    return NULL;
  }
  if (c->segment->is_dynamic) TN_TRY(start_segment(c, false));
  TN_TRY(import_value(c, value));
  *exchange = c->plan->exchange_count++;
  TN_APPEND(&c->plan->arena, c->segment->outputs, (tn_crossing){value, *exchange});
  return NULL;
}

static tn_status cut(cutter *c) {
  tn_plan *plan = c->plan;
  const tn_graph *graph = plan->graph;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tn_port *port = graph->inputs.items[i];
    if (tn_value_is_constant(port->value)) continue;
    TN_APPEND(&plan->arena, plan->inputs, port);
    c->values[port->value->id].exchange = ++plan->exchange_count;
  }
  TN_TRY(start_segment(c, false));
  for (size_t i = 0; i < graph->nodes.count; i++) TN_TRY(add_node(c, graph->nodes.items[i]));
  TN_TRY(TN_NEW(&plan->arena, plan->output_exchanges, graph->outputs.count));
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(add_output(c, graph->outputs.items[i]->value, &plan->output_exchanges[i]));
  for (size_t i = 0; i < plan->segments.count; i++) mark_needed(c, plan->segments.items[i]);
  return NULL;
}

tn_status tn_cut_segments(tn_plan *plan) {
  tn_arena arena = {plan->context};
  cutter c = {plan};
  tn_status status = TN_NEW(&arena, c.values, plan->graph->model->value_count);
  if (!status) status = cut(&c);
  tn_arena_free(&arena);
  return status;
}
