// The records of graphs. Each call of a function gets a body of its own, so that it shows that
// call's shapes and times.
#include "analysis/cost.h"
#include "graph/weight.h"
#include "ops/facts.h"
#include "ops/schema.h"
#include "report/page_text.h"
#include "report/page_writer.h"

// Calls can multiply. Past this many nodes they share one body, which has no shapes.
enum { MAX_CALLED_NODES = 200000 };

// The main graph or a function, with the subgraphs inside it.
typedef struct body {
  tn_graph *graph;
  const tn_function *function;
  size_t number;
  const char *path;    // See tn_call_survey_enter.
  const char *prefix;  // The names of the calls that lead here, as in Tenon's profiles.
  const tn_operand **arguments;
  size_t argument_count;
} body;

typedef struct numbered {
  const void *key;
  size_t number;
} numbered;

typedef struct walker {
  tn_page_writer *writer;
  const tn_json_module *json;
  tn_arena *arena, scratch;
  tn_inference *inference;
  tn_function_index functions;
  TN_LIST(body) bodies;
  body current;
  tn_map operators, shared_bodies, called;
  size_t graph_count, value_count, called_nodes;
  size_t first_value;        // Of the current body.
  size_t *numbers;           // By value id, from 1. Those of earlier bodies are stale.
  const tn_operand **facts;  // By value id, inside the current function.
} walker;

static tn_status remember(walker *self, tn_map *map, const void *key, size_t number) {
  numbered *entry;
  TN_TRY(tn_arena_copy(self->arena, &(numbered){key, number}, sizeof *entry, &entry));
  return tn_map_put(self->arena, map, &entry->key, sizeof key, entry);
}

static const tn_operand *facts_of(const walker *self, const tn_value *value) {
  static const tn_operand unknown = {.rank = -1};
  if (!self->current.function) return tn_survey_facts(&self->writer->calls.survey, value);
  return value && self->facts[value->id] ? self->facts[value->id] : &unknown;
}

static tn_json_value *dim_json(const walker *self, tn_dim dim) {
  // JavaScript's numbers are exact only up to here.
  if (dim >= 0 && dim < INT64_C(1) << 53) return tn_json_integer(self->json, dim);
  return tn_json_text(self->json, tn_dim_text(&self->inference->symbols, dim).chars);
}

// [parameters, bytes, where they are kept], or null for what is computed.
static tn_json_value *storage_json(const walker *self, const tn_value *value) {
  if (!tn_value_is_constant(value) && !tn_node_is(value->producer, "Constant"))
    return self->json->pack("n");
  tn_weight_size size = tn_size_of_value(value);
  const char *form = value->sparse_weight ? "sparse" : "";
  if (value->weight && value->weight->is_external) form = "external";
  return self->json->pack("[oos]", tn_json_count(self->json, size.parameters),
                          tn_json_count(self->json, size.bytes), form);
}

// ["value", name, type, sizes, elements, storage]
static tn_status add_value(walker *self, const tn_value *value, const tn_type *declared) {
  if (!value || self->numbers[value->id] > self->first_value) return NULL;
  self->numbers[value->id] = ++self->value_count;
  const tn_json_module *json = self->json;
  tn_symbols *symbols = &self->inference->symbols;
  tn_operand facts = *facts_of(self, value);
  // Inference passes over a branch that cannot run, and over weights whose data is missing.
  size_t count;
  tn_status fault = NULL;
  if (!facts.type && value->weight) {
    fault = tn_weight_check(value->weight, &count);
    if (!fault) facts = tn_weight_facts(value->weight);
  } else if (!facts.type && declared) {
    fault = tn_declared_facts(symbols, declared, &facts);
    if (fault) facts = (tn_operand){.rank = -1};
  }
  TN_TRY(tn_excuse(fault));
  bool has_sizes = facts.rank >= 0 && !tn_dtype_is_container(facts.type);
  tn_json_value *sizes = json->pack(has_sizes ? "[]" : "n");
  for (int i = 0; has_sizes && i < facts.rank; i++)
    sizes = json->append(sizes, dim_json(self, facts.dims[i]));
  if (facts.type) tn_write_type_name(self->writer->draft, symbols, &facts);
  tn_json_value *type = tn_page_take_draft(self->writer);
  tn_write_known_elements(self->writer->draft, symbols, &facts);
  return tn_page_add_record(
      self->writer,
      json->pack("[sooooo]", "value", tn_json_text(json, tn_or_empty(value->name)), type, sizes,
                 tn_page_take_draft(self->writer), storage_json(self, value)));
}

static tn_json_value *append_value(const walker *self, tn_json_value *list, const tn_value *value) {
  return self->json->append(list, value ? tn_json_count(self->json, self->numbers[value->id] - 1)
                                        : self->json->pack("n"));
}

static tn_json_value *values_json(const walker *self, tn_value *const *values, size_t count) {
  tn_json_value *list = self->json->pack("[]");
  for (size_t i = 0; i < count; i++) list = append_value(self, list, values[i]);
  return list;
}

static tn_json_value *ports_json(const walker *self, const tn_port_list *ports) {
  tn_json_value *list = self->json->pack("[]");
  for (size_t i = 0; i < ports->count; i++)
    if (ports->items[i]->value) list = append_value(self, list, ports->items[i]->value);
  return list;
}

static tn_json_value *parameters_json(const walker *self, const tn_parameter *parameters,
                                      size_t count) {
  tn_json_value *list = self->json->pack("[]");
  for (size_t i = 0; i < count; i++)
    list = self->json->append(list, tn_json_text(self->json, parameters[i].name));
  return list;
}

// ["operator", name, domain, opset, names of inputs, names of outputs]
static tn_status find_operator(walker *self, const tn_node *node, size_t *number) {
  const char *domain = tn_canonical_domain(node->domain);
  const char *name = tn_or_empty(node->op_type);
  const char *key;
  TN_TRY(tn_arena_format(&self->scratch, &key, "%d %zu %s%s", node->opset, strlen(domain), domain,
                         name));
  const size_t *known = tn_map_get_name(&self->operators, key);
  *number = known ? *known : self->operators.count;
  if (known) return NULL;
  size_t *kept;
  TN_TRY(tn_arena_copy(self->arena, key, strlen(key), &key));
  TN_TRY(tn_arena_copy(self->arena, number, sizeof *number, &kept));
  TN_TRY(tn_map_put_name(self->arena, &self->operators, key, kept));
  const tn_schema *schema = tn_find_schema(domain, name, node->opset);
  tn_schema shown = schema ? *schema : (tn_schema){0};
  return tn_page_add_record(
      self->writer, self->json->pack("[sooioo]", "operator", tn_json_text(self->json, name),
                                     tn_json_text(self->json, domain), node->opset,
                                     parameters_json(self, shown.inputs, shown.input_count),
                                     parameters_json(self, shown.outputs, shown.output_count)));
}

static tn_status queue_shared_body(walker *self, tn_function *function, size_t *number) {
  const numbered *known = tn_map_get(&self->shared_bodies, &function, sizeof(void *));
  *number = known ? known->number : self->graph_count++;
  if (known) return NULL;
  TN_APPEND(self->arena, self->bodies, (body){&function->body, function, *number});
  return remember(self, &self->shared_bodies, function, *number);
}

static tn_status queue_call(walker *self, const tn_node *caller, tn_function *function,
                            size_t *number) {
  body call = {&function->body, function, .argument_count = caller->inputs.count};
  if (self->called_nodes < MAX_CALLED_NODES)
    TN_TRY(tn_call_survey_enter(&self->writer->calls, self->current.path, caller, &call.path));
  if (!call.path) return queue_shared_body(self, function, number);
  self->called_nodes += function->body.nodes.count;
  *number = call.number = self->graph_count++;
  TN_TRY(tn_arena_format(self->arena, &call.prefix, "%s%s/", self->current.prefix,
                         caller->origins.items[0].name));
  TN_TRY(TN_NEW(self->arena, call.arguments, call.argument_count));
  for (size_t i = 0; i < call.argument_count; i++)
    call.arguments[i] = facts_of(self, caller->inputs.items[i]);
  TN_APPEND(self->arena, self->bodies, call);
  return remember(self, &self->called, function, 0);
}

// A number, an expression, or null if it is not known.
static tn_json_value *multiply_adds_json(const walker *self, const tn_node *node) {
  const tn_node *twin = tn_call_survey_twin(&self->writer->calls, self->current.path, node);
  tn_dim count;
  if (!twin || !tn_node_multiply_adds(self->inference, twin, &count)) return self->json->pack("n");
  return dim_json(self, count);
}

static tn_status add_graph(walker *self, const tn_graph *graph, size_t number, const char *role);

// Subgraphs go first, because the node's record lists their numbers.
static tn_status add_attribute(walker *self, const tn_attribute *attribute,
                               tn_json_value **attributes, tn_json_value **graphs) {
  const tn_json_module *json = self->json;
  tn_attribute_info info = tn_attribute_describe(attribute);
  bool has_graphs =
      (info.kind == TN_ATTRIBUTE_GRAPH || info.kind == TN_ATTRIBUTE_GRAPHS) && info.count;
  for (size_t i = 0; has_graphs && i < info.count; i++) {
    size_t number = self->graph_count++;
    *graphs = json->append(*graphs, tn_json_count(json, number));
    TN_TRY(add_graph(self, ((tn_graph *const *)info.items)[i], number, info.name));
  }
  if (has_graphs) return NULL;
  TN_TRY(tn_write_attribute_value(self->writer->draft, self->writer->calls.model, attribute));
  *attributes = json->append(*attributes, json->pack("[oo]", tn_json_text(json, info.name),
                                                     tn_page_take_draft(self->writer)));
  return NULL;
}

// ["node", graph, operator, name, inputs, outputs, multiply-adds, attributes, graphs]
static tn_status add_node(walker *self, const tn_node *node, size_t graph) {
  const tn_json_module *json = self->json;
  tn_arena_reset(&self->scratch);
  for (size_t i = 0; i < node->inputs.count; i++)
    TN_TRY(add_value(self, node->inputs.items[i], NULL));
  for (size_t i = 0; i < node->outputs.count; i++)
    TN_TRY(add_value(self, node->outputs.items[i], NULL));
  size_t operator_number;
  size_t callee;
  tn_function *function;
  TN_TRY(find_operator(self, node, &operator_number));
  TN_TRY(tn_called_function(&self->functions, node, &function));
  if (function) TN_TRY(queue_call(self, node, function, &callee));
  tn_json_value *attributes = json->pack("[]");
  tn_json_value *graphs = function ? json->pack("[I]", (long long)callee) : json->pack("[]");
  tn_status status = NULL;
  for (size_t i = 0; i < node->attributes.count && !status; i++)
    status = add_attribute(self, node->attributes.items[i], &attributes, &graphs);
  tn_json_value *record = json->pack(
      "[sIIoooooo]", "node", (long long)graph, (long long)operator_number,
      tn_json_text(json, node->origins.items[0].name),
      values_json(self, node->inputs.items, node->inputs.count),
      values_json(self, node->outputs.items, node->outputs.count),
      function ? tn_json_integer(json, 0) : multiply_adds_json(self, node), attributes, graphs);
  if (!status) return tn_page_add_record(self->writer, record);
  json->release(record);
  return status;
}

static tn_status add_ports(walker *self, const tn_port_list *ports) {
  for (size_t i = 0; i < ports->count; i++)
    TN_TRY(add_value(self, ports->items[i]->value, ports->items[i]->type));
  return NULL;
}

static tn_status add_weight(walker *self, const tn_graph *graph, const tn_weight *weight) {
  return add_value(self, tn_graph_find(graph, tn_or_empty(weight ? weight->name : NULL)), NULL);
}

// ["graph", number, role, form, inputs, outputs]. The records of its weights follow it.
static tn_status add_graph(walker *self, const tn_graph *graph, size_t number, const char *role) {
  const tn_json_module *json = self->json;
  const char *form = graph->owner ? "subgraph" : "main";
  if (!graph->owner && self->current.function) form = self->current.path ? "call" : "function";
  TN_TRY(add_ports(self, &graph->inputs));
  TN_TRY(add_ports(self, &graph->outputs));
  TN_TRY(tn_page_add_record(
      self->writer,
      json->pack("[sIosoo]", "graph", (long long)number, tn_json_text(json, role), form,
                 ports_json(self, &graph->inputs), ports_json(self, &graph->outputs))));
  for (size_t i = 0; i < graph->weights.count; i++)
    TN_TRY(add_weight(self, graph, graph->weights.items[i]));
  for (size_t i = 0; i < graph->sparse_weights.count; i++)
    TN_TRY(add_weight(self, graph, graph->sparse_weights.items[i]->values));
  for (size_t i = 0, runtime_index = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    TN_TRY(add_node(self, node, number));
    if (self->writer->placement && self->current.path)
      TN_TRY(tn_placement_add(self->writer->placement, node, self->current.prefix, runtime_index,
                              self->writer->node_count));
    runtime_index += !tn_node_is(node, "Constant");
    self->writer->node_count++;
  }
  return NULL;
}

static void forget(walker *self, const tn_value *value) {
  if (value) self->facts[value->id] = NULL;
}

static tn_status forget_facts(tn_graph *graph, void *state) {
  for (size_t i = 0; i < graph->inputs.count; i++) forget(state, graph->inputs.items[i]->value);
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    for (size_t j = 0; j < node->inputs.count; j++) forget(state, node->inputs.items[j]);
    for (size_t j = 0; j < node->outputs.count; j++) forget(state, node->outputs.items[j]);
  }
  return NULL;
}

static tn_status note_facts(tn_graph *graph, void *state) {
  walker *self = state;
  for (size_t i = 0; i < graph->nodes.count; i++)
    tn_call_survey_note(&self->writer->calls, self->current.path, graph->nodes.items[i],
                        self->facts);
  return NULL;
}

static tn_status add_body(walker *self, body next) {
  self->current = next;
  self->first_value = self->value_count;
  if (!next.function)
    return add_graph(self, next.graph, next.number, tn_or_empty(next.graph->name));
  TN_TRY(tn_graph_visit_all(next.graph, forget_facts, self));
  TN_TRY(tn_graph_visit_all(next.graph, note_facts, self));
  for (size_t i = 0; i < TN_MIN(next.argument_count, next.graph->inputs.count); i++) {
    const tn_value *input = next.graph->inputs.items[i]->value;
    if (input) self->facts[input->id] = next.arguments[i];
  }
  return add_graph(self, next.graph, next.number, tn_or_empty(next.function->name));
}

static tn_status add_bodies(walker *self) {
  const tn_model *model = self->writer->calls.model;
  TN_TRY(TN_NEW(self->arena, self->numbers, model->value_count));
  TN_TRY(TN_NEW(self->arena, self->facts, model->value_count));
  TN_TRY(tn_index_functions(self->arena, model, &self->functions));
  TN_APPEND(self->arena, self->bodies, (body){model->graph, NULL, self->graph_count++, "", ""});
  // Once the calls are done, the functions that nothing calls follow.
  for (size_t done = 0, unseen = 0; done < self->bodies.count; done++) {
    TN_TRY(add_body(self, self->bodies.items[done]));
    while (done + 1 == self->bodies.count && unseen < model->functions.count) {
      tn_function *function = model->functions.items[unseen++];
      size_t number;
      if (!tn_map_get(&self->called, &function, sizeof(void *)))
        TN_TRY(queue_shared_body(self, function, &number));
    }
  }
  return NULL;
}

tn_status tn_page_add_graphs(tn_page_writer *writer) {
  walker self = {writer,
                 writer->json,
                 &writer->arena,
                 {writer->arena.context},
                 &writer->calls.survey.inference};
  tn_status status = add_bodies(&self);
  tn_arena_free(&self.scratch);
  return status;
}
