// Inlining labels each new node with the names of the calls that lead to it. Names need not be
// unique, so the nodes are named by their ids meanwhile, which makes those labels exact paths.
#include "passes/call_survey.h"

#include "onnx/copy.h"

// The longest chain of calls, with ids of 20 digits.
enum { MAX_PATH_BYTES = 4096 };

// One node, or for a call, the Identity nodes that give its outputs.
typedef struct twins {
  tn_node_list nodes;
} twins;

static tn_status list_by_id(tn_graph *graph, void *state) {
  tn_node **nodes = state;
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->removed) nodes[graph->nodes.items[i]->id] = graph->nodes.items[i];
  return NULL;
}

// In the order of their ids, a call's Identity nodes follow the order of its outputs.
static tn_status index_twins(tn_call_survey *self) {
  const tn_model *copy = self->survey.copy;
  tn_node **nodes;
  TN_TRY(TN_NEW(&self->arena, nodes, copy->node_count));
  TN_TRY(tn_graph_visit_all(copy->graph, list_by_id, nodes));
  for (size_t id = self->model->node_count; id < copy->node_count; id++) {
    if (!nodes[id]) continue;
    const char *path = nodes[id]->origins.items[0].name;
    twins *found = tn_map_get_name(&self->twins, path);
    if (!found) TN_TRY(TN_NEW(&self->arena, found, 1));
    TN_TRY(tn_map_put_name(&self->arena, &self->twins, path, found));
    TN_APPEND(&self->arena, found->nodes, nodes[id]);
  }
  return NULL;
}

tn_status tn_call_survey_start(tn_call_survey *self, tn_model *model) {
  *self = (tn_call_survey){.model = model, .arena = {model->arena.context}};
  if (!model->functions.count) return tn_survey_start(&self->survey, model, true);
  self->owns_model = true;
  TN_TRY(tn_copy_model(model, &self->model));
  size_t count = self->model->node_count;
  tn_node **nodes;
  const char **names;
  TN_TRY(TN_NEW(&self->arena, nodes, count));
  TN_TRY(TN_NEW(&self->arena, names, count));
  TN_TRY(tn_graph_visit_all(self->model->graph, list_by_id, nodes));
  for (size_t i = 0; i < self->model->functions.count; i++)
    TN_TRY(tn_graph_visit_all(&self->model->functions.items[i]->body, list_by_id, nodes));
  for (size_t id = 0; id < count; id++) {
    if (!nodes[id]) continue;
    names[id] = nodes[id]->name;
    TN_TRY(tn_arena_format(&self->arena, &nodes[id]->name, "%zu", id));
  }
  TN_TRY(tn_survey_start(&self->survey, self->model, true));
  for (size_t id = 0; id < count; id++)
    if (nodes[id]) nodes[id]->name = names[id];
  return index_twins(self);
}

void tn_call_survey_free(tn_call_survey *self) {
  tn_survey_free(&self->survey);
  if (self->owns_model) tn_model_free(self->model);
  tn_arena_free(&self->arena);
}

static const twins *twins_of(const tn_call_survey *self, const char *path, const tn_node *node) {
  char key[MAX_PATH_BYTES];
  if (!path) return NULL;
  (void)snprintf(key, sizeof key, "%s%zu", path, node->id);
  return tn_map_get_name(&self->twins, key);
}

tn_status tn_call_survey_enter(tn_call_survey *self, const char *path, const tn_node *caller,
                               const char **inner) {
  *inner = NULL;
  const twins *found = twins_of(self, path, caller);
  // A call that was not inlined is its own twin.
  if (!found || !strcmp(tn_or_empty(caller->op_type), tn_or_empty(found->nodes.items[0]->op_type)))
    return NULL;
  return tn_arena_format(&self->arena, inner, "%s%zu/", path, caller->id);
}

const tn_node *tn_call_survey_twin(const tn_call_survey *self, const char *path,
                                   const tn_node *node) {
  if (path && !*path) return self->survey.nodes[node->id];
  const twins *found = twins_of(self, path, node);
  return found ? found->nodes.items[0] : NULL;
}

static void note(const tn_call_survey *self, const tn_value *value, const tn_value *twin,
                 const tn_operand **facts) {
  if (value) facts[value->id] = tn_known_facts(&self->survey.inference, twin);
}

void tn_call_survey_note(const tn_call_survey *self, const char *path, const tn_node *node,
                         const tn_operand **facts) {
  const twins *found = twins_of(self, path, node);
  if (!found) return;
  const tn_node *twin = found->nodes.items[0];
  bool is_call = strcmp(tn_or_empty(node->op_type), tn_or_empty(twin->op_type)) != 0;
  for (size_t i = 0; !is_call && i < node->inputs.count; i++)
    note(self, node->inputs.items[i], tn_node_input(twin, i), facts);
  for (size_t i = 0, given = 0; i < node->outputs.count; i++) {
    if (!is_call)
      note(self, node->outputs.items[i], tn_node_output(twin, i), facts);
    else if (node->outputs.items[i] && given < found->nodes.count)
      note(self, node->outputs.items[i], tn_node_output(found->nodes.items[given++], 0), facts);
  }
}
