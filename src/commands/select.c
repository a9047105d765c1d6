#include "tenon/select.h"

#include "graph/constant.h"
#include "graph/declared.h"
#include "graph/edit.h"
#include "graph/names.h"
#include "passes/survey.h"
#include "tenon/edit.h"

enum { IS_INPUT = 1, IS_OUTPUT = 2, IS_NEEDED = 4 };

typedef struct value_record {
  unsigned marks;
  tn_port *declaration;  // The file's fullest.
} value_record;

typedef struct cut {
  tn_model *model;
  const tn_select_options *options;
  tn_arena arena;
  value_record *records;  // By value id.
  bool *keeps_node;       // By node id.
  tn_port_list inputs, outputs;
  TN_LIST(tn_value *) pending;
  tn_text lacking;
  size_t lacking_count;
  tn_inference inference;  // Of the model itself, which saves the survey's copy.
  bool has_tried_inference;
  tn_survey survey;
} cut;

static value_record *record_of(const cut *c, const tn_value *value) {
  return &c->records[value->id];
}

// Before IR version 4 a weight had to be listed among the inputs, and was no default for one.
static bool lists_weights(const cut *c) { return c->model->ir_version < TN_PLAIN_WEIGHTS_IR; }

static tn_status note_declaration(tn_port *port, void *state) {
  tn_port **known = &record_of(state, port->value)->declaration;
  if (!*known || !tn_type_is_complete((*known)->type)) *known = port;
  return NULL;
}

static tn_status add_port(cut *c, tn_port_list *ports, tn_value *value, const tn_port *like) {
  tn_port *port;
  TN_TRY(TN_NEW(&c->model->arena, port, 1));
  if (like) *port = (tn_port){.type = like->type, .extras = like->extras};
  port->value = value;
  TN_APPEND(&c->model->arena, *ports, port);
  return NULL;
}

static tn_status choose_ports(cut *c, const char *const *names, size_t count,
                              const tn_port_list *own, unsigned mark, tn_port_list *ports) {
  for (size_t i = 0; i < count; i++) {
    tn_value *value;
    TN_TRY(tn_find_named_value(c->model->graph, names[i], &value));
    value_record *record = record_of(c, value);
    if (!(record->marks & mark)) TN_TRY(add_port(c, ports, value, record->declaration));
    record->marks |= mark;
  }
  for (size_t i = 0; !count && i < own->count; i++) {
    tn_value *value = own->items[i]->value;
    // Inputs with weights are added later, if they are needed.
    if (!value || (mark == IS_INPUT && tn_value_is_constant(value))) continue;
    TN_TRY(add_port(c, ports, value, own->items[i]));
    record_of(c, value)->marks |= mark;
  }
  return NULL;
}

static tn_status need(tn_value *value, void *state) {
  cut *c = state;
  if (!value || record_of(c, value)->marks & IS_NEEDED) return NULL;
  if (!tn_value_is_defined(value) && !value->uses) return NULL;
  record_of(c, value)->marks |= IS_NEEDED;
  // What a subgraph defines comes with its owner.
  if (!value->graph->owner || !tn_value_is_defined(value)) TN_APPEND(&c->arena, c->pending, value);
  return NULL;
}

static tn_status need_reads(tn_graph *graph, void *state) {
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->inputs.count; j++) TN_TRY(need(node->inputs.items[j], state));
    TN_TRY(tn_node_visit_graphs(node, need_reads, state));
  }
  for (size_t i = 0; i < graph->outputs.count; i++)
    TN_TRY(need(graph->outputs.items[i]->value, state));
  return NULL;
}

static tn_status follow(cut *c, const tn_value *value) {
  if (record_of(c, value)->marks & IS_INPUT || tn_value_is_constant(value)) return NULL;
  if (value->is_input) {
    tn_text_add_name(&c->lacking, value->name);
    c->lacking_count++;
    return NULL;
  }
  const tn_node *node = value->producer;
  if (!node)
    return tn_fail(TN_BAD_MODEL, "the cut needs '%s', which nothing in the model defines",
                   value->name);
  if (c->keeps_node[node->id]) return NULL;
  c->keeps_node[node->id] = true;
  for (size_t i = 0; i < node->inputs.count; i++) TN_TRY(need(node->inputs.items[i], c));
  return tn_node_visit_graphs(node, need_reads, c);
}

static tn_status mark_needs(cut *c) {
  for (size_t i = 0; i < c->outputs.count; i++) TN_TRY(need(c->outputs.items[i]->value, c));
  while (c->pending.count) TN_TRY(follow(c, c->pending.items[--c->pending.count]));
  if (!c->lacking_count) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "the cut lacks the input%s %s, on which its outputs depend",
                 c->lacking_count > 1 ? "s" : "", c->lacking.chars);
}

static tn_status count_held_elements(tn_graph *graph, void *state) {
  size_t *count = state;
  tn_constant held;
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (tn_constant_of_node(graph->nodes.items[i], &held))
      *count = tn_size_add(*count, tn_constant_count(&held));
  return NULL;
}

// Only a survey looks into functions, and leaves the tensors of Constant nodes in the file.
static tn_status try_inference(cut *c) {
  enum { CHEAP_TO_COPY = 1 << 20 };
  c->has_tried_inference = true;
  size_t held = 0;
  TN_TRY(tn_graph_visit_all(c->model->graph, count_held_elements, &held));
  if (c->model->functions.count || held > CHEAP_TO_COPY) return NULL;
  c->inference.symbols.takes_as_meant = true;
  return tn_infer_leniently(&c->inference, c->model->graph);
}

static tn_status infer_type(cut *c, const tn_value *value, tn_type **type) {
  tn_arena *arena = &c->model->arena;
  if (!c->has_tried_inference) TN_TRY(try_inference(c));
  TN_TRY(tn_declare_type(&c->inference, tn_known_facts(&c->inference, value), arena, type));
  if (tn_type_is_complete(*type)) return NULL;
  if (!c->survey.copy) TN_TRY(tn_survey_start(&c->survey, c->model, true));
  return tn_declare_type(&c->survey.inference, tn_survey_facts(&c->survey, value), arena, type);
}

// Annotations go stale as models are edited, so inference has the first word about inner values.
static tn_status type_port(cut *c, tn_port *port, bool is_own) {
  if (is_own && tn_type_is_complete(port->type)) return NULL;
  tn_type *declared = port->type;
  TN_TRY(infer_type(c, port->value, &port->type));
  tn_type_complete(&port->type, declared);
  if (tn_type_is_complete(port->type) || !c->options->on_note) return NULL;
  tn_text note = {0};
  tn_text_add(&note, "the %s of '%s' cannot be worked out, so it is left undeclared",
              port->type ? "rank" : "type", port->value->name);
  c->options->on_note(c->options->state, note.chars);
  return NULL;
}

static tn_status type_ports(cut *c, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++) {
    tn_port *port = ports->items[i];
    bool is_own = port->value->is_input || (ports == &c->outputs && !c->options->output_count);
    TN_TRY(type_port(c, port, is_own));
  }
  return NULL;
}

// A node that is kept for another of its outputs goes on making this one, under a new name.
static tn_status take_from_producer(const cut *c, tn_value *value) {
  tn_node *node = value->producer;
  if (!node) return NULL;
  tn_value *stand_in = NULL;
  if (c->keeps_node[node->id]) TN_TRY(tn_graph_add_value(node->graph, value->name, &stand_in));
  for (size_t i = 0; i < node->outputs.count; i++)
    if (node->outputs.items[i] == value) node->outputs.items[i] = stand_in;
  if (stand_in) stand_in->producer = node;
  value->producer = NULL;
  return NULL;
}

static tn_status set_inputs(cut *c) {
  tn_graph *graph = c->model->graph;
  for (size_t i = 0; i < c->inputs.count; i++) {
    tn_value *value = c->inputs.items[i]->value;
    TN_TRY(take_from_producer(c, value));
    if (value->is_input && !lists_weights(c)) continue;
    value->weight = NULL;
    value->sparse_weight = NULL;
  }
  bool keeps_defaults = lists_weights(c) || !c->options->input_count;
  tn_port_list inputs = {0};
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tn_value *value = graph->inputs.items[i]->value;
    if (!value) continue;
    value->is_input = false;
    unsigned marks = record_of(c, value)->marks;
    bool stays = marks & IS_INPUT ? !c->options->input_count : keeps_defaults && marks & IS_NEEDED;
    if (stays)
      TN_APPEND(&c->model->arena, *(c->options->input_count ? &c->inputs : &inputs),
                graph->inputs.items[i]);
  }
  graph->inputs = c->options->input_count ? c->inputs : inputs;
  for (size_t i = 0; i < graph->inputs.count; i++) graph->inputs.items[i]->value->is_input = true;
  return NULL;
}

static void drop_annotations_of_ports(const cut *c, tn_port_list *annotations) {
  size_t kept = 0;
  for (size_t i = 0; i < annotations->count; i++) {
    const tn_value *value = annotations->items[i]->value;
    if (value && !(record_of(c, value)->marks & (IS_INPUT | IS_OUTPUT)))
      annotations->items[kept++] = annotations->items[i];
  }
  annotations->count = kept;
}

static tn_status apply_cut(cut *c) {
  tn_graph *graph = c->model->graph;
  TN_TRY(set_inputs(c));
  TN_TRY(tn_graph_set_outputs(graph, NULL, 0));
  graph->outputs = c->outputs;
  for (size_t i = 0; i < graph->outputs.count; i++) tn_port_connect(graph, graph->outputs.items[i]);
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!c->keeps_node[graph->nodes.items[i]->id]) tn_node_remove(graph->nodes.items[i]);
  drop_annotations_of_ports(c, &graph->annotations);
  tn_graph_drop_unused(graph);
  return tn_graph_tidy(graph);
}

static void report_ports(const cut *c, const char *role, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++) {
    const tn_port *port = ports->items[i];
    if (port->value->is_input && tn_value_is_constant(port->value)) continue;
    tn_text line = {0};
    tn_text_add(&line, "%s '%s': %s", role, port->value->name, tn_declared_text(port->type).chars);
    c->options->on_detail(c->options->state, line.chars);
  }
}

static tn_status select_part(cut *c) {
  const tn_select_options *options = c->options;
  tn_graph *graph = c->model->graph;
  TN_TRY(TN_NEW(&c->arena, c->records, c->model->value_count));
  TN_TRY(TN_NEW(&c->arena, c->keeps_node, c->model->node_count));
  TN_TRY(tn_visit_ports(graph, note_declaration, c));
  TN_TRY(
      choose_ports(c, options->inputs, options->input_count, &graph->inputs, IS_INPUT, &c->inputs));
  TN_TRY(choose_ports(c, options->outputs, options->output_count, &graph->outputs, IS_OUTPUT,
                      &c->outputs));
  TN_TRY(mark_needs(c));
  if (options->input_count) TN_TRY(type_ports(c, &c->inputs));
  TN_TRY(type_ports(c, &c->outputs));
  size_t nodes = graph->nodes.count;
  size_t weights = graph->weights.count;
  TN_TRY(apply_cut(c));
  if (!options->on_detail) return NULL;
  tn_text line = {0};
  tn_text_add(&line, "kept %zu of %zu nodes and %zu of %zu weights", graph->nodes.count, nodes,
              graph->weights.count, weights);
  options->on_detail(options->state, line.chars);
  report_ports(c, "input", &graph->inputs);
  report_ports(c, "output", &graph->outputs);
  return NULL;
}

tn_status tn_select(tn_model *model, const tn_select_options *options) {
  static const tn_select_options defaults;
  cut c = {model, options ? options : &defaults, {model->arena.context}};
  TN_TRY(tn_edit_finish(model));
  tn_inference_start(&c.inference, model);
  tn_status status = select_part(&c);
  tn_inference_free(&c.inference);
  tn_survey_free(&c.survey);
  tn_arena_free(&c.arena);
  return status;
}
