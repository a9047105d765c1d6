#include "passes/separate.h"

#include "analysis/calls.h"
#include "graph/declared.h"
#include "graph/edit.h"
#include "graph/names.h"
#include "onnx/link.h"

enum { FIRST, SECOND, MADE, SET_COUNT };

// One kind of name at a time.
typedef struct separator {
  tn_model *models[2];
  tn_arena arena;
  tn_map names[SET_COUNT];
  int side;  // The model that is being walked.
  tn_map replacements;
  const tn_map *equals;
  tn_function_index functions;
} separator;

tn_status tn_unused_name(tn_arena *arena, const char *name, const tn_map *maps, size_t count,
                         const char **unused) {
  for (size_t number = 1;; number++) {
    TN_TRY(tn_arena_format(arena, unused, "%s_%zu", name, number));
    size_t i = 0;
    while (i < count && !tn_map_get_name(&maps[i], *unused)) i++;
    if (i == count) return NULL;
  }
}

static void start_kind(separator *s) {
  memset(s->names, 0, sizeof s->names);
  s->replacements = (tn_map){0};
}

static tn_status enter(separator *s, const char *name) {
  return name && *name ? tn_map_put_name(&s->arena, &s->names[s->side], name, (void *)name) : NULL;
}

static bool clashes(const separator *s, const char *name) {
  return name && tn_map_get_name(&s->names[!s->side], name);
}

// The same name always has the same replacement.
static tn_status replace(separator *s, const char **name) {
  const char *replacement = tn_map_get_name(&s->replacements, *name);
  if (!replacement) {
    TN_TRY(tn_unused_name(&s->models[s->side]->arena, *name, s->names, SET_COUNT, &replacement));
    TN_TRY(tn_map_put_name(&s->arena, &s->names[MADE], replacement, (void *)replacement));
    TN_TRY(tn_map_put_name(&s->arena, &s->replacements, *name, (void *)replacement));
  }
  *name = replacement;
  return NULL;
}

static tn_status enter_value(tn_value *value, void *state) { return enter(state, value->name); }

static tn_status rename_value(tn_value *value, void *state) {
  separator *s = state;
  const char *name = value->name;
  if (!clashes(s, name)) return NULL;
  TN_TRY(replace(s, &name));
  return tn_value_rename(value, name);
}

static tn_status enter_interface(separator *s, const tn_map *excluded, tn_map *names) {
  const tn_graph *graph = s->models[s->side]->graph;
  const tn_port_list *const lists[] = {&graph->inputs, &graph->outputs};
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++) {
    for (size_t j = 0; j < lists[i]->count; j++) {
      tn_value *value = lists[i]->items[j]->value;
      if (!value || (!i && tn_value_is_constant(value))) continue;
      if (!tn_map_get_name(excluded, value->name))
        TN_TRY(tn_map_put_name(&s->arena, names, value->name, value));
    }
  }
  return NULL;
}

typedef struct yielding {
  separator *separator;
  tn_map claimed;  // The second model's inputs and outputs that keep their names.
} yielding;

static tn_status yield_name(tn_value *value, void *state) {
  yielding *y = state;
  return tn_map_get_name(&y->claimed, value->name) ? rename_value(value, y->separator) : NULL;
}

static tn_status rename_unless_claimed(tn_value *value, void *state) {
  yielding *y = state;
  return tn_map_get_name(&y->claimed, value->name) ? NULL : rename_value(value, y->separator);
}

static tn_status separate_values(separator *s) {
  for (s->side = FIRST; s->side <= SECOND; s->side++)
    TN_TRY(tn_visit_values(s->models[s->side]->graph, enter_value, s));
  yielding y = {s};
  tn_map visible = {0};
  s->side = FIRST;
  TN_TRY(enter_interface(s, &(tn_map){0}, &visible));
  s->side = SECOND;
  TN_TRY(enter_interface(s, &visible, &y.claimed));
  TN_TRY(tn_visit_values(s->models[SECOND]->graph, rename_unless_claimed, &y));
  s->side = FIRST;
  return tn_visit_values(s->models[FIRST]->graph, yield_name, &y);
}

static tn_status separate_nodes(separator *s) {
  start_kind(s);
  for (s->side = FIRST; s->side <= SECOND; s->side++) {
    const tn_node_list *nodes = &s->models[s->side]->graph->nodes;
    for (size_t i = 0; i < nodes->count; i++) TN_TRY(enter(s, nodes->items[i]->name));
  }
  s->side = SECOND;
  const tn_node_list *nodes = &s->models[SECOND]->graph->nodes;
  for (size_t i = 0; i < nodes->count; i++)
    if (clashes(s, nodes->items[i]->name)) TN_TRY(replace(s, &nodes->items[i]->name));
  return NULL;
}

static tn_status rename_calls_in(tn_graph *graph, void *state) {
  separator *s = state;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    tn_node *node = graph->nodes.items[i];
    tn_function *function;
    TN_TRY(tn_called_function(&s->functions, node, &function));
    if (function && function->body.model == graph->model) node->op_type = function->name;
  }
  return NULL;
}

static tn_status rename_calls(tn_graph *graph, void *state) {
  return tn_graph_visit_all(graph, rename_calls_in, state);
}

static tn_status separate_functions(separator *s) {
  tn_model *second = s->models[SECOND];
  if (!second->functions.count) return NULL;
  start_kind(s);
  for (s->side = FIRST; s->side <= SECOND; s->side++)
    for (size_t i = 0; i < s->models[s->side]->functions.count; i++)
      TN_TRY(enter(s, s->models[s->side]->functions.items[i]->name));
  s->side = SECOND;
  tn_function_index taken;
  TN_TRY(tn_index_functions(&s->arena, s->models[FIRST], &taken));
  // The index goes on answering to the old names.
  TN_TRY(tn_index_functions(&s->arena, second, &s->functions));
  for (size_t i = 0; i < second->functions.count; i++) {
    tn_function *own = second->functions.items[i];
    tn_function *rival;
    TN_TRY(tn_find_function(&taken, own->domain, own->name, own->overload, &rival));
    if (rival && own->name) TN_TRY(replace(s, &own->name));
  }
  for (size_t i = 0; i < second->functions.count; i++)
    TN_TRY(tn_function_visit_graphs(second->functions.items[i], rename_calls, s));
  return rename_calls(second->graph, s);
}

tn_status tn_separate_names(tn_model *first, tn_model *second) {
  separator s = {{first, second}, {first->arena.context}};
  tn_status status = separate_values(&s);
  if (!status) status = separate_nodes(&s);
  if (!status) status = separate_functions(&s);
  tn_arena_free(&s.arena);
  return status;
}

static tn_status enter_size(tn_declared_dim *dim, void *state) {
  return tn_size_name_is_placeholder(dim->name) ? NULL : enter(state, dim->name);
}

static tn_status rename_size(tn_declared_dim *dim, void *state) {
  separator *s = state;
  if (!clashes(s, dim->name)) return NULL;
  const char *equal = tn_map_get_name(s->equals, dim->name);
  if (equal) return tn_arena_copy(&s->models[SECOND]->arena, equal, strlen(equal), &dim->name);
  return replace(s, &dim->name);
}

tn_status tn_separate_size_names(tn_model *first, tn_model *second, const tn_map *equals) {
  separator s = {{first, second}, {first->arena.context}, .equals = equals};
  tn_status status = tn_visit_declared_dims(first->graph, enter_size, &s);
  s.side = SECOND;
  if (!status) status = tn_visit_declared_dims(second->graph, enter_size, &s);
  if (!status) status = tn_visit_declared_dims(second->graph, rename_size, &s);
  tn_arena_free(&s.arena);
  return status;
}
