// Changing a graph through the public interface. Arguments are checked before anything changes.
#include "commands/edit.h"

#include "graph/edit.h"

tn_arena *tn_start_edit(const tn_graph *graph) {
  graph->model->has_open_edits = true;
  tn_model_forget_survey(graph->model);
  return &graph->model->arena;
}

static tn_status copy_text(tn_arena *arena, const char *text, const char **copy) {
  return text ? tn_arena_copy(arena, text, strlen(text), copy) : NULL;
}

static tn_status check_present(const tn_node *node) {
  return node->removed ? tn_fail(TN_BAD_ARGUMENT, "%s was removed", tn_node_text(node).chars)
                       : NULL;
}

tn_status tn_check_visible(const tn_graph *graph, const tn_value *value) {
  for (const tn_node *owner = graph->owner; owner; owner = owner->graph->owner)
    TN_TRY(check_present(owner));
  const tn_graph *around = graph;
  while (value && around != value->graph && around->owner) around = around->owner->graph;
  if (!value || around == value->graph) return NULL;
  return tn_fail(TN_BAD_ARGUMENT, "'%s' belongs to another %s", value->name,
                 value->graph->model == graph->model ? "subgraph" : "model");
}

static bool is_alive(const tn_value *value) {
  return value && (tn_value_is_defined(value) || value->uses);
}

typedef struct wanted_name {
  const tn_graph *graph;
  const char *name;
} wanted_name;

static tn_status refuse_taken(const char *name) {
  return tn_fail(TN_BAD_ARGUMENT, "the name '%s' is taken", name);
}

static tn_status check_free_inside(tn_graph *inner, void *state) {
  const wanted_name *wanted = state;
  bool is_gone = inner == wanted->graph || inner->owner->removed;
  return !is_gone && is_alive(tn_map_get_name(&inner->values, wanted->name))
             ? refuse_taken(wanted->name)
             : NULL;
}

// A value of the graph that nothing defines may be taken over.
static tn_status check_free(tn_graph *graph, const char *name) {
  if (!name || !*name) return tn_fail(TN_BAD_ARGUMENT, "a value needs a name");
  const tn_value *found = tn_graph_find(graph, name);
  if (found && (found->graph != graph || tn_value_is_defined(found))) return refuse_taken(name);
  if (!tn_map_get_name(&graph->model->inner_names, name)) return NULL;
  return tn_graph_visit_all(graph, check_free_inside, &(wanted_name){graph, name});
}

static tn_status claim_name(tn_graph *graph, const char *name, tn_value **value) {
  if ((*value = tn_graph_find(graph, name))) return NULL;
  TN_TRY(TN_NEW(&graph->model->arena, *value, 1));
  TN_TRY(copy_text(&graph->model->arena, name, &(*value)->name));
  return tn_graph_define(graph, *value);
}

static tn_status import_domain(tn_model *model, const char *domain, int wanted, int *version) {
  *version = tn_opset_version(&model->opsets, domain);
  if (*version && wanted && wanted != *version)
    return tn_fail(TN_BAD_ARGUMENT, "the model imports version %d of the domain '%s', not %d",
                   *version, domain, wanted);
  if (*version) return NULL;
  if (wanted <= 0)
    return tn_fail(TN_BAD_ARGUMENT, "the model does not import the domain '%s'; give its opset",
                   domain);
  tn_opset *opset;
  TN_TRY(TN_NEW(&model->arena, opset, 1));
  TN_TRY(copy_text(&model->arena, domain, &opset->domain));
  opset->version = *version = wanted;
  TN_APPEND(&model->arena, model->opsets, opset);
  return NULL;
}

static tn_status check_new_node(tn_graph *graph, const tn_new_node *given) {
  TN_TRY(tn_check_visible(graph, NULL));
  if (!given->op_type || !*given->op_type)
    return tn_fail(TN_BAD_ARGUMENT, "a node needs an operator type");
  for (size_t i = 0; i < given->input_count; i++) TN_TRY(tn_check_visible(graph, given->inputs[i]));
  for (size_t i = 0; given->outputs && i < given->output_count; i++) {
    const char *name = given->outputs[i];
    if (!name || !*name) continue;
    TN_TRY(check_free(graph, name));
    for (size_t j = 0; j < i; j++)
      if (!strcmp(name, tn_or_empty(given->outputs[j])))
        return tn_fail(TN_BAD_ARGUMENT, "two outputs are named '%s'", name);
  }
  return NULL;
}

static tn_status name_outputs(tn_node *node, const tn_new_node *given) {
  tn_value **outputs;
  TN_TRY(TN_NEW(&node->graph->model->arena, outputs, given->output_count));
  // The given names come first, so that none is made up as well.
  for (size_t i = 0; given->outputs && i < given->output_count; i++)
    if (given->outputs[i] && *given->outputs[i])
      TN_TRY(claim_name(node->graph, given->outputs[i], &outputs[i]));
  for (size_t i = 0; i < given->output_count; i++)
    if (!given->outputs || !given->outputs[i])
      TN_TRY(tn_graph_add_value(node->graph, node->origins.items[0].name, &outputs[i]));
  node->outputs.items = outputs;
  node->outputs.count = node->outputs.capacity = given->output_count;
  return NULL;
}

tn_status tn_edit_add_node(tn_graph *graph, const tn_new_node *description, tn_node **node) {
  *node = NULL;
  TN_TRY(check_new_node(graph, description));
  tn_arena *arena = tn_start_edit(graph);
  tn_node *added;
  TN_TRY(TN_NEW(arena, added, 1));
  *added = (tn_node){.graph = graph, .id = graph->model->node_count++, .removed = true};
  TN_TRY(import_domain(graph->model, tn_or_empty(description->domain), description->opset,
                       &added->opset));
  TN_TRY(copy_text(arena, description->op_type, &added->op_type));
  TN_TRY(copy_text(arena, description->domain, &added->domain));
  TN_TRY(copy_text(arena, description->name, &added->name));
  tn_node_label label = {added->name, added->op_type};
  if (!label.name || !*label.name)
    TN_TRY(tn_arena_format(arena, &label.name, "%s_%zu", label.op_type, added->id));
  TN_APPEND(arena, added->origins, label);
  TN_TRY(name_outputs(added, description));
  TN_APPEND(arena, graph->nodes, added);
  TN_TRY(tn_node_set_inputs(added, description->inputs, description->input_count));
  added->removed = false;
  for (size_t i = 0; i < added->outputs.count; i++)
    if (added->outputs.items[i]) added->outputs.items[i]->producer = added;
  *node = added;
  return NULL;
}

void tn_edit_remove_node(tn_node *node) {
  tn_start_edit(node->graph);
  tn_node_remove(node);
}

tn_status tn_edit_set_input(tn_node *node, size_t index, tn_value *value) {
  TN_TRY(check_present(node));
  TN_TRY(tn_check_visible(node->graph, value));
  tn_arena *arena = tn_start_edit(node->graph);
  if (index >= node->inputs.count) {
    tn_value **inputs;
    TN_TRY(TN_NEW(arena, inputs, tn_size_add(index, 1)));
    for (size_t i = 0; i < node->inputs.count; i++) inputs[i] = node->inputs.items[i];
    TN_TRY(tn_node_set_inputs(node, inputs, index + 1));
  }
  tn_node_set_input(node, index, value);
  return NULL;
}

// A stored copy of the tensor, without a name.
static tn_status store_tensor(tn_model *model, const tn_tensor *tensor, tn_weight **weight) {
  if (!tensor || tn_dtype_is_container(tensor->type))
    return tn_fail(TN_BAD_ARGUMENT, "a weight must be a tensor");
  tn_context *context = (tn_context *)model->arena.context;
  tn_tensor *copy;
  TN_TRY(tensor->type == TN_STRING
             ? tn_tensor_create_strings(context, tensor->rank, tensor->dims, tensor->data, &copy)
             : tn_tensor_convert(context, tensor, tensor->type, &copy));
  tn_status status = tn_weight_of_tensor(model, copy, weight);
  tn_tensor_release(copy);
  return status;
}

static tn_status copy_bytes(tn_arena *arena, tn_bytes bytes, tn_bytes *copy) {
  copy->size = bytes.size;
  return tn_arena_copy(arena, bytes.data, bytes.size, &copy->data);
}

static tn_status fill_attribute(tn_model *model, const tn_attribute_info *given, tn_attribute *to) {
  tn_arena *arena = &model->arena;
  switch (given->kind) {
    case TN_ATTRIBUTE_INT: to->integer = *(const int64_t *)given->items; return NULL;
    case TN_ATTRIBUTE_FLOAT: to->real = *(const float *)given->items; return NULL;
    case TN_ATTRIBUTE_STRING:
      return copy_bytes(arena, *(const tn_bytes *)given->items, &to->string);
    case TN_ATTRIBUTE_INTS:
      to->integers.count = given->count;
      return tn_arena_copy(arena, given->items, tn_size_mul(given->count, sizeof(int64_t)),
                           &to->integers.items);
    case TN_ATTRIBUTE_FLOATS:
      to->reals.count = given->count;
      return tn_arena_copy(arena, given->items, tn_size_mul(given->count, sizeof(float)),
                           &to->reals.items);
    case TN_ATTRIBUTE_STRINGS:
      to->strings.count = given->count;
      TN_TRY(TN_NEW(arena, to->strings.items, given->count));
      for (size_t i = 0; i < given->count; i++)
        TN_TRY(copy_bytes(arena, ((const tn_bytes *)given->items)[i], &to->strings.items[i]));
      return NULL;
    case TN_ATTRIBUTE_TENSOR:
      return store_tensor(model, *(tn_tensor *const *)given->items, &to->tensor);
    default:
      return tn_fail(TN_UNSUPPORTED, "the attribute '%s' is of a kind that cannot be set",
                     given->name);
  }
}

tn_status tn_edit_set_attribute(tn_node *node, const tn_attribute_info *attribute) {
  TN_TRY(check_present(node));
  if (!attribute->name || !*attribute->name)
    return tn_fail(TN_BAD_ARGUMENT, "an attribute needs a name");
  const tn_attribute *old = tn_node_attribute(node, attribute->name);
  if (old && (old->graph || old->graphs.count))
    return tn_fail(TN_UNSUPPORTED,
                   "the attribute '%s' is a graph; edit that graph, or replace the node",
                   attribute->name);
  tn_arena *arena = tn_start_edit(node->graph);
  if (attribute->kind == TN_ATTRIBUTE_UNDEFINED) {
    tn_node_remove_attribute(node, attribute->name);
    return NULL;
  }
  tn_attribute added = {.kind = attribute->kind};
  TN_TRY(copy_text(arena, attribute->name, &added.name));
  TN_TRY(fill_attribute(node->graph->model, attribute, &added));
  return tn_node_add_attribute(node, &added);
}

static tn_status declare_tensor(tn_arena *arena, const tn_port_info *given, tn_type **type) {
  TN_TRY(TN_NEW(arena, *type, 1));
  TN_TRY(TN_NEW(arena, (*type)->tensor, 1));
  tn_type_detail *detail = (*type)->tensor;
  detail->element = given->type;
  if (given->rank >= 0) TN_TRY(TN_NEW(arena, detail->shape, 1));
  for (int i = 0; i < given->rank; i++) {
    tn_declared_dim *dim;
    TN_TRY(TN_NEW(arena, dim, 1));
    if (given->dims[i] >= 0)
      dim->size = (tn_optional_int){given->dims[i], true};
    else if (given->dim_names)
      TN_TRY(copy_text(arena, given->dim_names[i], &dim->name));
    TN_APPEND(arena, detail->shape->dims, dim);
  }
  return NULL;
}

tn_status tn_edit_add_input(tn_graph *graph, const tn_port_info *description, tn_value **value) {
  *value = NULL;
  if (graph->owner)
    return tn_fail(TN_BAD_ARGUMENT, "a subgraph's inputs are those that its node gives it");
  TN_TRY(check_free(graph, description->name));
  if (description->type <= TN_UNDEFINED || description->type >= TN_DTYPE_COUNT ||
      description->rank > TN_MAX_RANK)
    return tn_fail(TN_BAD_ARGUMENT, "the input '%s' needs an element type and at most %d axes",
                   description->name, TN_MAX_RANK);
  tn_arena *arena = tn_start_edit(graph);
  tn_port *port;
  TN_TRY(TN_NEW(arena, port, 1));
  TN_TRY(declare_tensor(arena, description, &port->type));
  TN_TRY(claim_name(graph, description->name, &port->value));
  TN_APPEND(arena, graph->inputs, port);
  *value = port->value;
  port->value->is_input = true;
  return NULL;
}

tn_status tn_edit_remove_input(tn_value *value) {
  tn_graph *graph = value->graph;
  if (!value->is_input || graph->owner)
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is not an input of the model", value->name);
  tn_start_edit(graph);
  size_t kept = 0;
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (graph->inputs.items[i]->value != value)
      graph->inputs.items[kept++] = graph->inputs.items[i];
  graph->inputs.count = kept;
  value->is_input = false;
  return NULL;
}

tn_status tn_edit_set_outputs(tn_graph *graph, tn_value *const *values, size_t count) {
  TN_TRY(tn_check_visible(graph, NULL));
  for (size_t i = 0; i < count; i++) {
    if (!values[i]) return tn_fail(TN_BAD_ARGUMENT, "an output cannot be left out");
    TN_TRY(tn_check_visible(graph, values[i]));
    if (values[i]->graph != graph)
      return tn_fail(TN_BAD_ARGUMENT,
                     "a subgraph cannot give the outer value '%s'; pass it through an Identity",
                     values[i]->name);
  }
  tn_start_edit(graph);
  return tn_graph_set_outputs(graph, values, count);
}

tn_status tn_edit_set_weight(tn_value *value, const tn_tensor *tensor) {
  if (value->sparse_weight || (value->is_input && !value->weight))
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is %s; replace it with a new weight", value->name,
                   value->sparse_weight ? "a sparse weight" : "an input");
  tn_start_edit(value->graph);
  tn_weight *stored;
  TN_TRY(store_tensor(value->graph->model, tensor, &stored));
  if (value->weight) {
    stored->name = value->name;
    // Saving leaves the old elements out of these.
    stored->extras = value->weight->extras;
    stored->is_external = value->weight->is_external && stored->type != TN_STRING;
    *value->weight = *stored;
    return NULL;
  }
  tn_node *producer = value->producer;
  // Few operators may leave an output out, so one of several is replaced by one that nothing reads.
  for (size_t i = 0; producer && producer->outputs.count > 1 && i < producer->outputs.count; i++) {
    if (producer->outputs.items[i] != value) continue;
    tn_value *unread;
    TN_TRY(tn_graph_add_value(value->graph, value->name, &unread));
    unread->producer = producer;
    producer->outputs.items[i] = unread;
  }
  TN_TRY(tn_value_set_weight(value, stored));
  if (producer && producer->outputs.count == 1) tn_node_remove(producer);
  return NULL;
}

tn_status tn_edit_add_weight(tn_graph *graph, const char *name, const tn_tensor *tensor,
                             tn_value **value) {
  *value = NULL;
  TN_TRY(check_free(graph, name));
  tn_value *added;
  TN_TRY(claim_name(graph, name, &added));
  TN_TRY(tn_edit_set_weight(added, tensor));
  *value = added;
  return NULL;
}

static void remove_pointer(void *items, size_t *count, const void *unwanted) {
  void **pointers = items;
  size_t at = 0;
  while (pointers[at] != unwanted) at++;
  memmove(pointers + at, pointers + at + 1, (--*count - at) * sizeof *pointers);
}

tn_status tn_edit_remove_weight(tn_value *value) {
  if (!tn_value_is_constant(value))
    return tn_fail(TN_BAD_ARGUMENT, "'%s' is not a weight", value->name);
  tn_graph *graph = value->graph;
  tn_start_edit(graph);
  if (value->weight)
    remove_pointer(graph->weights.items, &graph->weights.count, value->weight);
  else
    remove_pointer(graph->sparse_weights.items, &graph->sparse_weights.count, value->sparse_weight);
  value->weight = NULL;
  value->sparse_weight = NULL;
  // Old versions list every weight among the inputs.
  bool is_listed =
      value->is_input && !graph->owner && graph->model->ir_version < TN_PLAIN_WEIGHTS_IR;
  return is_listed ? tn_edit_remove_input(value) : NULL;
}

tn_status tn_edit_rename(tn_value *value, const char *name) {
  if (name && !strcmp(name, value->name)) return NULL;
  TN_TRY(check_free(value->graph, name));
  if (is_alive(tn_graph_find(value->graph, name))) return refuse_taken(name);
  tn_start_edit(value->graph);
  return tn_value_rename(value, name);
}
