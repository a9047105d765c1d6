#include "passes/size_trace.h"

#include <stdio.h>

#include "ops/facts.h"

static const tn_operand unknown = {.rank = -1};

const tn_operand *tn_old_facts(const tn_size_trace *trace, const tn_value *value) {
  bool is_known = value && value->id < trace->old_facts.count && trace->old_facts.items[value->id];
  return is_known ? trace->old_facts.items[value->id] : &unknown;
}

const tn_operand *tn_new_facts(const tn_size_trace *trace, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(&trace->survey.inference, value);
  return facts ? facts : tn_old_facts(trace, value);
}

const tn_traced_value *tn_traced(const tn_size_trace *trace, const tn_value *value) {
  static const tn_traced_value untouched;
  return value ? &trace->values[value->id] : &untouched;
}

tn_operand *tn_result_facts(tn_size_trace *trace, const tn_node *node) {
  return trace->survey.inference.facts.items[node->outputs.items[0]->id];
}

tn_status tn_cannot_follow(const tn_node *node, const char *format, ...) {
  tn_text reason;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(reason.chars, sizeof reason.chars, format, arguments);
  va_end(arguments);
  return tn_fail(TN_UNSUPPORTED, "%s: %s", tn_node_text(node).chars, reason.chars);
}

// Lists.

tn_status tn_traced_list(tn_size_trace *trace, const tn_node *node, const char *attribute,
                         size_t input, bool old, tn_ints *list) {
  const tn_attribute *given = tn_node_attribute(node, attribute);
  const tn_value *value = tn_node_input(node, input);
  *list = (tn_ints){0, NULL, true};
  if (given) *list = (tn_ints){(int64_t)given->integers.count, given->integers.items, true};
  if (value)
    TN_TRY(tn_operand_ints(&(tn_call){.symbols = trace->symbols, .scratch = trace->arena},
                           (old ? tn_old_facts : tn_new_facts)(trace, value), list));
  if (list->count > TN_MAX_RANK) *list = (tn_ints){-1};
  return NULL;
}

tn_size_edit tn_list_edit(const tn_node *node, const char *attribute, size_t input,
                          const tn_ints *list) {
  tn_size_edit edit = {TN_EDIT_LIST, input, tn_node_attribute(node, attribute) ? attribute : NULL,
                       (int)list->count};
  for (int i = 0; i < edit.count; i++)
    edit.entries[i] = (tn_list_entry){list->items[i], NULL, !tn_dim_is_constant(list->items[i])};
  return edit;
}

tn_status tn_plan_edit(tn_size_trace *trace, const tn_node *node, const tn_size_edit *edit) {
  TN_APPEND(trace->arena, trace->nodes[node->id].edits, *edit);
  return NULL;
}

// Layouts.

bool tn_layout_has_batch(const tn_axis_layout *layout) {
  for (size_t i = 0; layout && i < layout->factors.count; i++)
    if (layout->factors.items[i].is_batch) return true;
  return false;
}

bool tn_size_divides(tn_size_trace *trace, tn_dim divisor, tn_dim size) {
  return divisor &&
         tn_dim_mul(trace->symbols, tn_dim_div(trace->symbols, size, divisor), divisor) == size;
}

tn_dim tn_layout_size(tn_size_trace *trace, const tn_axis_layout *layout) {
  tn_dim size = 1;
  for (size_t i = 0; i < layout->factors.count; i++)
    size = tn_dim_mul(trace->symbols, size, layout->factors.items[i].now);
  return size;
}

bool tn_layout_entry(const tn_axis_layout *layout, int64_t times, tn_list_entry *entry) {
  for (size_t i = 0; i < layout->factors.count; i++) {
    const tn_size_factor *factor = &layout->factors.items[i];
    if (factor->source) continue;
    if (!tn_dim_is_constant(factor->now) || __builtin_mul_overflow(times, factor->now, &times))
      return false;
  }
  *entry = (tn_list_entry){times, layout};
  return true;
}

static const tn_axis_layout *if_visible(const tn_axis_layout *layout, const tn_graph *reader) {
  for (size_t i = 0; layout && i < layout->factors.count; i++) {
    const tn_value *source = layout->factors.items[i].source;
    const tn_graph *graph = reader;
    while (source && graph != source->graph && graph->owner) graph = graph->owner->graph;
    if (source && graph != source->graph) return NULL;
  }
  return layout;
}

const tn_axis_layout *tn_layout_outside(tn_size_trace *trace, const tn_node *reader,
                                        const tn_axis_layout *layout) {
  if (!layout || if_visible(layout, reader->graph)) return layout;
  tn_dim size = tn_layout_size(trace, layout);
  // Inside a loop, a state that grows to the batch is only known to be of some size.
  if (tn_layout_has_batch(layout) && layout->factors.count == 1 && trace->batches.count == 1)
    size = trace->batches.items[0];
  return if_visible(tn_map_get(&trace->by_size, &size, sizeof size), reader->graph);
}

const tn_axis_layout *tn_layout_of_old_size(const tn_size_trace *trace, const tn_node *reader,
                                            int from_end, tn_dim old) {
  const tn_dim key[] = {from_end, old};
  return if_visible(tn_map_get(&trace->by_old_size, key, sizeof key), reader->graph);
}

static tn_status remember(tn_size_trace *trace, const tn_value *value, int axis) {
  const tn_operand *now = tn_new_facts(trace, value);
  const tn_axis_layout *layout = trace->values[value->id].axes[axis];
  tn_dim *key;
  TN_TRY(TN_NEW(trace->arena, key, 3));
  key[0] = now->rank - axis;
  key[1] = tn_old_facts(trace, value)->dims[axis];
  key[2] = now->dims[axis];
  if (!if_visible(tn_map_get(&trace->by_size, key + 2, sizeof *key), value->graph))
    TN_TRY(tn_map_put(trace->arena, &trace->by_size, key + 2, sizeof *key, (void *)layout));
  if (tn_layout_has_batch(layout)) return NULL;
  return tn_map_put(trace->arena, &trace->by_old_size, key, 2 * sizeof *key, (void *)layout);
}

// A layout of `first`, followed by the factors of any `inner`.
static tn_status add_layout(tn_size_trace *trace, const tn_value *value, int axis,
                            tn_size_factor first, const tn_axis_layout *inner) {
  tn_axis_layout *layout;
  TN_TRY(TN_NEW(trace->arena, layout, 1));
  TN_APPEND(trace->arena, layout->factors, first);
  for (size_t i = 0; inner && i < inner->factors.count; i++)
    TN_APPEND(trace->arena, layout->factors, inner->factors.items[i]);
  trace->values[value->id].axes[axis] = layout;
  return remember(trace, value, axis);
}

// The layout of an input's axis of the same size, if possible at the same place from the end.
static const tn_axis_layout *inherited_layout(const tn_size_trace *trace, const tn_node *node,
                                              const tn_operand *result, int axis) {
  const tn_attribute *order =
      tn_node_is(node, "Transpose") ? tn_node_attribute(node, "perm") : NULL;
  if (order && order->integers.count == (size_t)result->rank)
    return tn_traced(trace, node->inputs.items[0])
        ->axes[tn_axis_of(order->integers.items[axis], result->rank)];
  const tn_axis_layout *found = NULL;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_operand *facts = tn_new_facts(trace, node->inputs.items[i]);
    for (int j = 0; j < facts->rank; j++) {
      const tn_axis_layout *layout = tn_traced(trace, node->inputs.items[i])->axes[j];
      if (!layout || facts->dims[j] != result->dims[axis]) continue;
      if (facts->rank - j == result->rank - axis) return layout;
      if (!found) found = layout;
    }
  }
  return found;
}

static tn_status lay_out_axis(tn_size_trace *trace, const tn_node *node, const tn_value *value,
                              int axis) {
  const tn_operand *now = tn_new_facts(trace, value);
  tn_dim size = now->dims[axis];
  const tn_axis_layout *layout = node ? inherited_layout(trace, node, now, axis) : NULL;
  if (!layout) layout = if_visible(tn_map_get(&trace->by_size, &size, sizeof size), value->graph);
  trace->values[value->id].axes[axis] = layout;
  const tn_value *first = node ? tn_node_input(node, 0) : NULL;
  const tn_axis_layout *before = tn_traced(trace, first)->axes[axis];
  if (before && (tn_node_is(node, "Concat") || tn_node_is(node, "Tile"))) {
    tn_dim part = tn_new_facts(trace, first)->dims[axis];
    tn_dim times = tn_dim_div(trace->symbols, size, part);
    if (size != part && tn_dim_is_constant(times) && tn_size_divides(trace, part, size))
      return add_layout(trace, value, axis, (tn_size_factor){times, times}, before);
  }
  if (layout) return NULL;
  bool is_batch = tn_layout_has_batch(before);
  for (size_t i = 1; node && i < node->inputs.count; i++)
    if (tn_new_facts(trace, node->inputs.items[i])->rank == now->rank)
      is_batch |= tn_layout_has_batch(tn_traced(trace, node->inputs.items[i])->axes[axis]);
  for (size_t i = 0; i < trace->batches.count; i++)
    is_batch |= tn_size_divides(trace, trace->batches.items[i], size);
  tn_dim old = tn_old_facts(trace, value)->dims[axis];
  return add_layout(trace, value, axis, (tn_size_factor){old, size, value, axis, is_batch}, NULL);
}

static bool elements_differ(const tn_operand *old, const tn_operand *now) {
  if (!old->data != !now->data || !old->symbols != !now->symbols) return true;
  return now->symbols &&
         memcmp(old->symbols, now->symbols, tn_operand_count(now) * sizeof(tn_dim)) != 0;
}

// Keeps the layouts that a rule gave. `node` is NULL for an input of a subgraph.
static tn_status lay_out(tn_size_trace *trace, const tn_node *node, const tn_value *value) {
  if (!value) return NULL;
  const tn_operand *old = tn_old_facts(trace, value);
  const tn_operand *now = tn_new_facts(trace, value);
  tn_traced_value *traced = &trace->values[value->id];
  traced->follows = now->rank < 0 || now->rank != old->rank || tn_dtype_is_container(now->type);
  if (traced->follows) return NULL;
  for (int axis = 0; axis < now->rank; axis++) {
    if (now->dims[axis] == old->dims[axis] || tn_dim_is_constant(now->dims[axis])) continue;
    traced->follows = true;
    if (!traced->axes[axis]) TN_TRY(lay_out_axis(trace, node, value, axis));
  }
  traced->follows = traced->follows || elements_differ(old, now);
  return NULL;
}

// Nodes.

bool tn_branch_is_skipped(const tn_inference *inference, const tn_graph *graph) {
  if (!tn_node_is(graph->owner, "If")) return false;
  const tn_operand *condition = tn_known_facts(inference, tn_node_input(graph->owner, 0));
  if (!condition || !condition->data || tn_operand_count(condition) != 1) return false;
  bool holds = *(const uint8_t *)condition->data != 0;
  const tn_attribute *other =
      tn_node_attribute(graph->owner, holds ? "else_branch" : "then_branch");
  return other && other->graph == graph;
}

static tn_status restore_facts(tn_size_trace *trace, const tn_value *value, tn_operand **facts) {
  TN_TRY(tn_value_facts(&trace->survey.inference, value, facts));
  **facts = *tn_old_facts(trace, value);
  return NULL;
}

// Of an unknown operator, only this is assumed: a batch that comes in on the first axis goes out on
// the first axis, and changes no other size.
static tn_status guess_results(tn_size_trace *trace, const tn_node *node) {
  const tn_value *batched = NULL;
  bool others_change = false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_traced_value *input = tn_traced(trace, node->inputs.items[i]);
    if (input->axes[0]) batched = node->inputs.items[i];
    others_change |= input->follows && !input->axes[0];
    for (int axis = 1; axis < TN_MAX_RANK; axis++) others_change |= input->axes[axis] != NULL;
  }
  for (size_t i = 0; i < node->outputs.count; i++) {
    tn_operand *facts;
    if (!node->outputs.items[i]) continue;
    TN_TRY(restore_facts(trace, node->outputs.items[i], &facts));
    *facts = tn_without_elements(facts);
    bool keeps_batch = batched && facts->dims[0] == tn_old_facts(trace, batched)->dims[0];
    for (int axis = 0; axis < facts->rank; axis++)
      if (others_change || !keeps_batch) facts->dims[axis] = tn_dim_fresh(trace->symbols, NULL);
    if (keeps_batch) facts->dims[0] = tn_new_facts(trace, batched)->dims[0];
  }
  return NULL;
}

static tn_status apply_rules(tn_size_trace *trace, const tn_node *node, tn_status *outcome) {
  if (!trace->nodes[node->id].was_sound) return guess_results(trace, node);
  bool is_planned;
  TN_TRY(tn_trace_indexing(trace, node, &is_planned));
  if (is_planned) return NULL;
  TN_TRY(tn_trace_operands(trace, node, outcome));
  if (*outcome) return tn_fail(TN_UNSUPPORTED, "%s", tn_status_message(*outcome));
  return tn_node_output(node, 0) ? tn_trace_lists(trace, node) : NULL;
}

static tn_status trace_node(tn_size_trace *trace, const tn_node *node, tn_status *outcome) {
  tn_traced_node *traced = &trace->nodes[node->id];
  // The body of a loop is inferred several times, and the last one counts.
  traced->node = node;
  traced->edits.count = 0;
  for (size_t i = 0; node == node->graph->nodes.items[0] && i < node->graph->inputs.count; i++) {
    const tn_value *input = node->graph->inputs.items[i]->value;
    if (!node->graph->owner || !input || tn_value_is_constant(input)) continue;
    trace->values[input->id] = (tn_traced_value){.is_data = true};
    TN_TRY(lay_out(trace, NULL, input));
  }
  bool follows = tn_node_has_graphs(node);
  bool is_data = follows;
  for (size_t i = 0; i < node->inputs.count; i++) {
    follows |= tn_traced(trace, node->inputs.items[i])->follows;
    is_data |= tn_traced(trace, node->inputs.items[i])->is_data;
  }
  is_data &= !tn_node_is(node, "Shape") && !tn_node_is(node, "Size");
  tn_operand *facts;
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (output) trace->values[output->id] = (tn_traced_value){.is_data = is_data};
    if (output && !follows) TN_TRY(restore_facts(trace, output, &facts));
  }
  if (!follows) return NULL;
  TN_TRY(apply_rules(trace, node, outcome));
  for (size_t i = 0; i < node->outputs.count; i++)
    TN_TRY(lay_out(trace, node, node->outputs.items[i]));
  return traced->was_sound ? tn_check_samples_stay_apart(trace, node) : NULL;
}

// The rule for If would swallow an error, so the first is kept here.
static tn_status after_node(tn_inference *inference, const tn_node *node, tn_status outcome) {
  tn_size_trace *trace = (tn_size_trace *)inference;
  if (!trace->failure) {
    trace->failure = trace_node(trace, node, &outcome);
    if (tn_branch_is_skipped(inference, node->graph)) trace->failure = tn_excuse(trace->failure);
  }
  // A product too large to hold only means that two sizes could not be matched.
  tn_status overflow = tn_excuse(tn_symbols_take_error(trace->symbols));
  if (trace->failure)
    tn_status_free(overflow);
  else
    trace->failure = overflow;
  return tn_excuse(outcome);
}

static tn_status free_axes(tn_size_trace *trace, const tn_freed_axis *axes, size_t count) {
  tn_dim *sizes;
  TN_TRY(TN_NEW(trace->arena, sizes, count));
  for (size_t i = 0; i < count; i++) {
    const tn_value *input = trace->survey.values[axes[i].input->id];
    tn_operand *facts;
    TN_TRY(tn_value_facts(&trace->survey.inference, input, &facts));
    if (axes[i].axis >= facts->rank) continue;
    tn_text name = {0};
    tn_text_add(&name, "%s[%d]", input->name, axes[i].axis);
    const char *kept;
    TN_TRY(tn_arena_copy(trace->arena, name.chars, name.length, &kept));
    sizes[i] = axes[i].group == i ? tn_dim_fresh(trace->symbols, kept) : sizes[axes[i].group];
    if (axes[i].is_batch && axes[i].group == i) TN_APPEND(trace->arena, trace->batches, sizes[i]);
    tn_size_factor factor = {facts->dims[axes[i].axis], sizes[i], input, axes[i].axis,
                             axes[i].is_batch};
    facts->dims[axes[i].axis] = sizes[i];
    trace->values[input->id].follows = true;
    TN_TRY(add_layout(trace, input, axes[i].axis, factor, NULL));
  }
  return NULL;
}

tn_status tn_trace_sizes(tn_size_trace *trace, tn_model *model, const tn_freed_axis *axes,
                         size_t count) {
  *trace = (tn_size_trace){0};
  TN_TRY(tn_survey_start(&trace->survey, model, true));
  tn_inference *inference = &trace->survey.inference;
  const tn_model *copy = trace->survey.copy;
  trace->arena = &inference->arena;
  trace->symbols = &inference->symbols;
  TN_TRY(TN_NEW(trace->arena, trace->nodes, copy->node_count));
  TN_TRY(TN_NEW(trace->arena, trace->values, copy->value_count));
  for (size_t id = 0; id < inference->operations.count; id++)
    trace->nodes[id].was_sound = inference->operations.items[id] != NULL;
  trace->old_facts.items = inference->facts.items;
  trace->old_facts.count = inference->facts.count;
  memset(&inference->facts, 0, sizeof inference->facts);
  for (size_t i = 0; i < copy->graph->inputs.count; i++) {
    const tn_value *input = copy->graph->inputs.items[i]->value;
    tn_operand *facts;
    if (!input || tn_value_is_constant(input)) continue;
    TN_TRY(restore_facts(trace, input, &facts));
    trace->values[input->id].is_data = true;
  }
  TN_TRY(free_axes(trace, axes, count));
  inference->after_node = after_node;
  TN_TRY(tn_infer_nodes(inference, copy->graph));
  tn_status failure = trace->failure;
  trace->failure = NULL;
  return failure;
}

void tn_size_trace_free(tn_size_trace *trace) {
  tn_status_free(trace->failure);
  tn_survey_free(&trace->survey);
  *trace = (tn_size_trace){0};
}
