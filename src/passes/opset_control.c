// Scan, and the operators on sequences and optionals.
#include "analysis/declarations.h"
#include "passes/opset_rewrite.h"

static size_t scanned_count(tn_rewrite *r, size_t inputs) {
  int64_t count = tn_need_int(r, "num_scan_inputs");
  if (count < 1 || (size_t)count > inputs || inputs - (size_t)count > r->output_count)
    tn_refuse_node(r, "it has %zu inputs, of which it scans %ld", inputs, count);
  return tn_failed(r) ? inputs : (size_t)count;
}

static tn_status add_ports(tn_graph *graph, size_t count, tn_port_list *ports, tn_value **values) {
  for (size_t i = 0; i < count; i++) {
    tn_port *port;
    TN_TRY(TN_NEW(&graph->model->arena, port, 1));
    TN_TRY(tn_graph_add_value(graph, "sample", &port->value));
    TN_APPEND(&graph->model->arena, *ports, port);
    values[i] = port->value;
  }
  return NULL;
}

// Moves the node's attributes to a Scan in a new body, which the node runs on each sample.
static tn_status nest_scan(tn_rewrite *r) {
  tn_node *outer = r->node;
  tn_arena *arena = &outer->graph->model->arena;
  tn_graph *graph;
  tn_value **values;
  tn_node *inner;
  TN_TRY(tn_arena_copy(arena, &(tn_graph){"batch", .model = outer->graph->model, .owner = outer},
                       sizeof *graph, &graph));
  TN_TRY(TN_NEW(r->scratch, values, outer->inputs.count + r->output_count));
  tn_value **results = values + outer->inputs.count;
  TN_TRY(add_ports(graph, outer->inputs.count, &graph->inputs, values));
  TN_TRY(add_ports(graph, r->output_count, &graph->outputs, results));
  for (size_t i = 0; i < outer->inputs.count; i++) values[i]->is_input = true;
  TN_TRY(tn_graph_add_node(
      graph, &(tn_node_spec){"Scan", r->next_opset, values, outer->inputs.count, results[0]},
      &inner));
  for (size_t i = 0; i < r->output_count; i++) {
    if (i) TN_APPEND(arena, inner->outputs, results[i]);
    results[i]->producer = inner;
    tn_port_connect(graph, graph->outputs.items[i]);
  }
  inner->origins = outer->origins;
  memcpy(&inner->attributes, &outer->attributes, sizeof outer->attributes);
  memset(&outer->attributes, 0, sizeof outer->attributes);
  tn_node_attribute(inner, "body")->graph->owner = inner;
  return tn_node_add_attribute(outer,
                               &(tn_attribute){"body", .kind = TN_ATTRIBUTE_GRAPH, .graph = graph});
}

// The first Scan had a batch axis on everything.
static void scan_up(tn_rewrite *r) {
  tn_node *node = r->node;
  if (tn_has_input(r, 0)) tn_refuse_node(r, "its input 'sequence_lens' has no counterpart");
  tn_need_attribute(r, "body");
  scanned_count(r, node->inputs.count - 1);
  tn_spell(r, "@scan_input_directions <- @directions");
  if (tn_failed(r) ||
      !tn_record(r, tn_node_set_inputs(node, node->inputs.items + 1, node->inputs.count - 1)) ||
      !tn_record(r, nest_scan(r)))
    return;
  tn_spell(r, "@num_scan_inputs = %zu", node->inputs.count);
}

// Names `order`, which brings `axis` to the front or, with `back`, takes it there from the front.
static void name_order(tn_rewrite *r, const tn_value *value, int64_t given, bool back) {
  int rank = tn_facts_of(r, value)->rank;
  if (rank < 0) tn_refuse_node(r, "the rank of what it scans is unknown");
  int axis = tn_need_axis(r, given, rank);
  int64_t order[TN_MAX_RANK];
  for (int i = 0; i < rank; i++) {
    int from = i > axis ? i : i ? i - 1 : axis;
    order[back ? from : i] = back ? i : from;
  }
  tn_let_list(r, "order", order, (size_t)TN_MAX(rank, 0));
}

static void restore_output(tn_rewrite *r, size_t index, size_t states) {
  tn_value *batched;
  if (!r->outputs[index] ||
      !tn_record(r, tn_graph_add_value(r->node->graph, r->outputs[index]->name, &batched)))
    return;
  r->outputs[index]->producer = NULL;
  r->node->outputs.items[index] = batched;
  batched->producer = r->node;
  tn_let(r, "y", (tn_formula_term){.value = batched});
  tn_spell(r, "y = Squeeze(y, [0])");
  int64_t axis = index < states ? 0 : tn_need_entry(r, "scan_output_axes", index - states, 0);
  if (index >= states && tn_need_entry(r, "scan_output_directions", index - states, 0))
    tn_spell(r, "y = Gather:10(y, Range(steps - 1, -1, -1))");
  if (axis) name_order(r, r->outputs[index], axis, true);
  tn_spell(r, "y%zu = %s", index, axis ? "Transpose<perm=order>(y)" : "y");
}

static void scan_down(tn_rewrite *r) {
  tn_node *node = r->node;
  size_t count = node->inputs.count;
  size_t states = count - scanned_count(r, count);
  for (size_t i = count; !tn_failed(r) && i--;) {
    int64_t axis = i < states ? 0 : tn_need_entry(r, "scan_input_axes", i - states, 0);
    if (axis) name_order(r, node->inputs.items[i], axis, false);
    if (axis) tn_spell(r, "x%zu = Transpose<perm=order>(x%zu)", i, i);
    if (i == states) tn_spell(r, "steps = size(x%zu, 0)", i);
    tn_spell(r, "x%zu = Unsqueeze(x%zu, [0])", i + 1, i);
  }
  r->keeps_node = true;
  for (size_t i = 0; !tn_failed(r) && i < r->output_count; i++) restore_output(r, i, states);
  tn_spell(r,
           "x0 = _; @directions <- @scan_input_directions; @scan_input_axes = _;"
           "@scan_output_axes = _; @scan_output_directions = _");
}

static void count_scan_axes(tn_rewrite *r, const char *name, tn_value *const *values,
                            size_t count) {
  const tn_attribute *axes = tn_need_attribute(r, name);
  for (size_t i = 0; axes && i < axes->integers.count && i < count; i++) {
    int64_t *axis = &axes->integers.items[i];
    int rank = tn_facts_of(r, values[i])->rank;
    if (*axis < 0 && rank < 0) tn_refuse_node(r, "the rank of what it scans is unknown");
    if (*axis < 0) *axis = tn_need_axis(r, *axis, rank);
  }
}

static void scan_axes_down(tn_rewrite *r) {
  size_t count = r->node->inputs.count;
  size_t states = count - scanned_count(r, count);
  count_scan_axes(r, "scan_input_axes", r->node->inputs.items + states, count - states);
  count_scan_axes(r, "scan_output_axes", r->outputs + states, r->output_count - states);
}

static bool shapes_clash(const tn_operand *a, const tn_operand *b) {
  if (a->rank < 0 || a->rank != b->rank) return true;
  for (int i = 0; i < a->rank; i++)
    if (tn_known_size(a, i) != tn_known_size(b, i)) return true;
  return false;
}

// Reshapes to the same shape, joined with the condition's known value so that no tool can fold it.
static tn_status hide_shapes(tn_rewrite *r, tn_graph *branch, bool is_then, const bool *clashes) {
  tn_builder b = {branch, TN_FORMULA_OPSET, .origins = r->node->origins};
  tn_value **results;
  TN_TRY(TN_NEW(r->scratch, results, r->output_count));
  tn_value *condition = TN_BUILD(&b, "Cast", tn_node_input(r->node, 0));
  tn_build_int(&b, "to", TN_INT64);
  condition = TN_BUILD(&b, "Reshape", condition, TN_BUILD_LIST(&b, 1));
  for (size_t i = 0; i < r->output_count; i++) {
    results[i] = branch->outputs.items[i]->value;
    if (!clashes[i]) continue;
    tn_value *shape =
        TN_BUILD(&b, is_then ? "Mul" : "Add", TN_BUILD(&b, "Shape", results[i]), condition);
    results[i] = TN_BUILD(&b, "Reshape", results[i], shape);
  }
  TN_TRY(b.error);
  TN_TRY(tn_graph_set_outputs(branch, results, r->output_count));
  for (size_t i = 0; i < r->output_count; i++) {
    tn_operand facts = {tn_facts_of(r, r->outputs[i])->type, -1};
    if (clashes[i])
      TN_TRY(tn_declare_type(r->conversion->inference, &facts, &branch->model->arena,
                             &branch->outputs.items[i]->type));
  }
  return NULL;
}

// The first If's shape rule assumes that the branches agree, though runtimes let them differ.
static void branches_down(tn_rewrite *r) {
  const tn_attribute *branches[] = {tn_need_attribute(r, "then_branch"),
                                    tn_need_attribute(r, "else_branch")};
  bool *clashes;
  if (!tn_record(r, TN_NEW(r->scratch, clashes, r->output_count)) ||
      branches[0]->graph->outputs.count != r->output_count ||
      branches[1]->graph->outputs.count != r->output_count)
    return;
  bool any = false;
  for (size_t i = 0; i < r->output_count; i++) {
    clashes[i] = !tn_dtype_is_container(tn_facts_of(r, r->outputs[i])->type) &&
                 shapes_clash(tn_facts_of(r, branches[0]->graph->outputs.items[i]->value),
                              tn_facts_of(r, branches[1]->graph->outputs.items[i]->value));
    any |= clashes[i];
  }
  for (size_t i = 0; any && i < 2; i++)
    tn_record(r, hide_shapes(r, branches[i]->graph, i == 0, clashes));
}

// Identity took no containers, so its readers read its input.
static void identity_down(tn_rewrite *r) {
  const tn_operand *facts = tn_input_facts(r, 0);
  if (!tn_dtype_is_container(facts->type) || !r->outputs[0] ||
      tn_types_fit(r->conversion->inference, r->node, r->after))
    return;
  if (!tn_value_is_output(r->outputs[0])) {
    tn_value_replace_uses(r->outputs[0], tn_node_input(r->node, 0));
    tn_node_remove(r->node);
  } else if (facts->type == TN_SEQUENCE && facts->inner && facts->inner->type) {
    tn_spell(r, "y0 = SequenceErase(SequenceInsert(x0, %s(0)))", tn_dtype_name(facts->inner->type));
  }
}

static void has_element_down(tn_rewrite *r) {
  if (!tn_has_input(r, 0))
    tn_spell(r, "y0 = bool(0)");
  else if (tn_need_type(r, 0) != TN_OPTIONAL)
    tn_spell(r, "y0 = bool(1)");
}

static void get_element_down(tn_rewrite *r) {
  if (tn_need_type(r, 0) != TN_OPTIONAL) tn_spell(r, "y0 = x0");
}

const tn_opset_rule tn_control_rules[] = {
    {"Scan", 9, scan_up, scan_down},
    {"If", 11, .down = branches_down},
    {"Scan", 11, .down = scan_axes_down},
    {"Identity", 14, .down = identity_down},
    {"Identity", 16, .down = identity_down},
    {"OptionalGetElement", 18, .down = get_element_down},
    {"OptionalHasElement", 18, .down = has_element_down},
    {0},
};
