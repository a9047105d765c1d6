#include "commands/node_model.h"

#include "engine/session.h"
#include "graph/edit.h"
#include "measure/subject.h"
#include "onnx/copy.h"
#include "onnx/link.h"

enum {
  // From this opset on, a Constant may have any type.
  ANY_CONSTANT_OPSET = 9,
  // A model's file must stay under 2 GB.
  MAX_CONSTANT_BYTES = 1 << 30,
};

// The sketch only points at the parts of `source`. Copying makes a model of it.
static tn_status copy_sketch(tn_model *source, tn_model *sketch, tn_model **made) {
  sketch->ir_version = source->ir_version;
  sketch->opsets = source->opsets;
  sketch->producer_name = "tenon";
  sketch->producer_version = tn_version();
  TN_TRY(tn_model_create(source->arena.context, made));
  (*made)->load_weight = source->load_weight;
  tn_status status = tn_copy_message(*made, source, &tn_model_message, sketch, *made);
  if (!status) status = tn_link_model(*made);
  if (!status) return NULL;
  tn_model_free(*made);
  *made = NULL;
  return status;
}

tn_status tn_make_inputs_model(tn_model *model, const tn_port_list *inputs, tn_model **made) {
  tn_graph graph = {.inputs = *inputs, .outputs = *inputs};
  return copy_sketch(model, &(tn_model){.graph = &graph}, made);
}

static tn_status type_of_tensor(tn_arena *arena, const tn_tensor *tensor, tn_type **type) {
  tn_declared_shape *shape;
  TN_TRY(TN_NEW(arena, *type, 1));
  TN_TRY(TN_NEW(arena, (*type)->tensor, 1));
  TN_TRY(TN_NEW(arena, shape, 1));
  *(*type)->tensor = (tn_type_detail){tensor->type, shape};
  for (int i = 0; i < tensor->rank; i++) {
    tn_declared_dim *dim;
    TN_TRY(TN_NEW(arena, dim, 1));
    dim->size = (tn_optional_int){tensor->dims[i], true};
    TN_APPEND(arena, shape->dims, dim);
  }
  return NULL;
}

// An empty container has only its port to tell what it holds, and a port may not know.
static tn_status type_of_container(tn_arena *arena, const tn_port_info *port,
                                   const tn_tensor *value, tn_type **type) {
  tn_dtype kind = value ? value->type : port && port->type ? port->type : TN_FLOAT32;
  tn_type_detail *detail;
  TN_TRY(TN_NEW(arena, *type, 1));
  TN_TRY(TN_NEW(arena, detail, 1));
  if (!tn_dtype_is_container(kind)) {
    detail->element = kind;
    (*type)->tensor = detail;
    return NULL;
  }
  tn_tensor *const *items = value && value->count ? tn_tensor_items(value) : NULL;
  if (kind == TN_MAP) detail->element = items ? items[0]->type : port->key_type;
  *(kind == TN_MAP        ? &(*type)->map
    : kind == TN_SEQUENCE ? &(*type)->sequence
                          : &(*type)->optional) = detail;
  return type_of_container(arena, port ? port->inner : NULL, items ? items[kind == TN_MAP] : NULL,
                           &detail->inner);
}

static tn_status type_of(tn_arena *arena, const tn_held_value *held, tn_type **type) {
  *type = held->type;
  return tn_dtype_is_container(held->tensor->type) ? NULL
                                                   : type_of_tensor(arena, held->tensor, type);
}

typedef struct sketcher {
  tn_node_case *test;
  tn_arena *arena;
  tn_model model;
  tn_graph graph;
  tn_map listed_functions;  // By address.
  size_t constant_bytes;
} sketcher;

static tn_status add_port(sketcher *s, tn_port_list *ports, const tn_held_value *held) {
  tn_port *port;
  TN_TRY(TN_NEW(s->arena, port, 1));
  port->value = (tn_value *)held->value;
  if (held->tensor) TN_TRY(type_of(s->arena, held, &port->type));
  TN_APPEND(s->arena, *ports, port);
  return NULL;
}

static bool fits_constant(const sketcher *s, const tn_tensor *tensor) {
  int opset = tn_opset_version(&s->test->node->graph->model->opsets, "");
  bool is_float =
      tensor->type == TN_FLOAT16 || tensor->type == TN_FLOAT32 || tensor->type == TN_FLOAT64;
  return !tn_dtype_is_container(tensor->type) && opset >= (is_float ? 1 : ANY_CONSTANT_OPSET) &&
         s->constant_bytes + tn_tensor_bytes(tensor) <= MAX_CONSTANT_BYTES;
}

static tn_status add_constant(sketcher *s, const tn_held_value *held) {
  tn_tensor *tensor = held->tensor;
  tn_weight *weight;
  tn_attribute *attribute;
  tn_node *node;
  TN_TRY(TN_NEW(s->arena, weight, 1));
  TN_TRY(TN_NEW(s->arena, attribute, 1));
  TN_TRY(TN_NEW(s->arena, node, 1));
  *weight = (tn_weight){.type = tensor->type,
                        .dims = {tensor->dims, (size_t)tensor->rank},
                        .tensor = tensor,
                        .in_memory = true};
  *attribute = (tn_attribute){"value", .kind = TN_ATTRIBUTE_TENSOR, .tensor = weight};
  node->op_type = "Constant";
  TN_APPEND(s->arena, node->attributes, attribute);
  TN_APPEND(s->arena, node->outputs, (tn_value *)held->value);
  TN_APPEND(s->arena, s->graph.nodes, node);
  s->constant_bytes += tn_tensor_bytes(tensor);
  return NULL;
}

static tn_status list_called(tn_graph *graph, void *state) {
  sketcher *s = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    const tn_node *node = graph->nodes.items[i];
    tn_function *function;
    tn_function **key;
    TN_TRY(tn_find_function(s->test->functions, node->domain, node->op_type, node->overload,
                            &function));
    if (!function || tn_map_get(&s->listed_functions, &function, sizeof(void *))) continue;
    TN_TRY(tn_arena_copy(s->arena, &function, sizeof(void *), &key));
    TN_TRY(tn_map_put(s->arena, &s->listed_functions, key, sizeof(void *), function));
    TN_APPEND(s->arena, s->model.functions, function);
  }
  return NULL;
}

static tn_status list_called_within(tn_graph *graph, void *state) {
  return tn_graph_visit_all(graph, list_called, state);
}

static tn_status sketch(sketcher *s, tn_held_value *held) {
  tn_node_case *test = s->test;
  const tn_node *node = test->node;
  s->model.graph = &s->graph;
  TN_TRY(tn_arena_format(s->arena, &s->graph.name, "test_%s", tn_or_empty(node->op_type)));
  for (size_t i = 0; i < test->reads.count; i++) {
    tn_held_value *read = test->reads.items[i];
    if (i >= test->input_count && fits_constant(s, read->tensor)) {
      TN_TRY(add_constant(s, read));
      continue;
    }
    TN_TRY(add_port(s, &s->graph.inputs, read));
    TN_APPEND(s->arena, test->inputs, read);
  }
  TN_APPEND(s->arena, s->graph.nodes, (tn_node *)node);
  for (size_t i = 0; i < node->outputs.count; i++) {
    if (!node->outputs.items[i]) continue;
    tn_held_value *output = &held[node->outputs.items[i]->id];
    output->value = node->outputs.items[i];
    TN_TRY(add_port(s, &s->graph.outputs, output));
    TN_APPEND(s->arena, test->outputs, output);
  }
  TN_TRY(list_called_within(&s->graph, s));
  for (size_t i = 0; i < s->model.functions.count; i++)
    TN_TRY(tn_function_visit_graphs(s->model.functions.items[i], list_called_within, s));
  return NULL;
}

// The engine is fast only with weights that it knows to be constant.
static tn_status open_session(const tn_node_case *test, const tn_session_options *options,
                              tn_tensor **fed, tn_session **session) {
  tn_model *copy;
  TN_TRY(tn_model_copy(test->model, &copy));
  tn_status status = NULL;
  for (size_t i = 0; i < test->inputs.count && !status; i++) {
    const tn_held_value *input = test->inputs.items[i];
    if (input->is_constant && !tn_dtype_is_container(input->tensor->type))
      status = tn_value_set_tensor(copy->graph->inputs.items[i]->value, input->tensor);
    else
      *fed++ = input->tensor;
  }
  if (!status) return tn_session_create(copy, options, session);
  tn_model_free(copy);
  return status;
}

static void free_model(void *model) { tn_model_free(model); }
static void free_session(void *session) { tn_session_free(session); }

tn_status tn_run_node_case(tn_node_case *test, const tn_session_options *options,
                           const tn_run_options *run, tn_held_value *held, tn_arena *scratch,
                           tn_arena *lasting) {
  sketcher s = {test, scratch};
  tn_session *session;
  tn_tensor **fed;
  tn_tensor **results;
  TN_TRY(sketch(&s, held));
  TN_TRY(copy_sketch(test->node->graph->model, &s.model, &test->model));
  TN_TRY(tn_arena_adopt(scratch, free_model, test->model));
  if (!test->outputs.count) return NULL;
  TN_TRY(TN_NEW(scratch, fed, test->inputs.count));
  TN_TRY(open_session(test, options, fed, &session));
  TN_TRY(tn_arena_adopt(scratch, free_session, session));
  TN_TRY(tn_run_into(session, fed, run, scratch, &results));
  bool is_constant = true;
  for (size_t i = 0; i < test->reads.count; i++) is_constant &= test->reads.items[i]->is_constant;
  for (size_t i = 0; i < test->outputs.count; i++) {
    tn_held_value *output = test->outputs.items[i];
    output->tensor = tn_tensor_retain(results[i]);
    output->is_constant = is_constant;
    if (tn_dtype_is_container(results[i]->type))
      TN_TRY(type_of_container(lasting, tn_session_output(session, i), results[i], &output->type));
    TN_TRY(type_of(scratch, output, &test->model->graph->outputs.items[i]->type));
  }
  return NULL;
}
