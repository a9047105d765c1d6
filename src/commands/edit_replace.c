// Putting one value in the place of another, for its readers and as an output.
#include "commands/edit.h"
#include "graph/edit.h"

// The nodes between `value` and `result`, by id. Nodes are numbered as they were made, so the walk
// need not go past the value's own.
static tn_status find_between(tn_arena *arena, const tn_value *value, const tn_value *result,
                              tn_map *between) {
  TN_LIST(const tn_value *) waiting = {0};
  TN_APPEND(arena, waiting, result);
  while (waiting.count) {
    const tn_value *next = waiting.items[--waiting.count];
    tn_node *node = next ? next->producer : NULL;
    if (!node || (next != result && value->producer && node->id <= value->producer->id) ||
        tn_map_get(between, &node->id, sizeof node->id))
      continue;
    TN_TRY(tn_map_put(arena, between, &node->id, sizeof node->id, node));
    for (size_t i = 0; i < node->inputs.count; i++)
      TN_APPEND(arena, waiting, node->inputs.items[i]);
  }
  return NULL;
}

static tn_status redirect_readers(tn_arena *arena, tn_value *value, tn_value *replacement) {
  tn_map between = {0};
  TN_TRY(find_between(arena, value, replacement, &between));
  for (tn_use *use = value->uses, *next; use; use = next) {
    next = use->next;
    const tn_node *reader = tn_use_node_in(value->graph, use);
    if (reader && !tn_map_get(&between, &reader->id, sizeof reader->id) && use->node)
      tn_use_redirect(use, replacement);
  }
  return NULL;
}

// Only a node's result that is no output yet can take an output's name. Others go through Identity.
static tn_status redirect_outputs(tn_value *value, tn_value *replacement) {
  tn_graph *graph = value->graph;
  if (!replacement->producer || replacement->graph != graph || tn_value_is_output(replacement)) {
    tn_node *identity;
    TN_TRY(tn_edit_add_node(
        graph,
        &(tn_new_node){"Identity", .inputs = &replacement, .input_count = 1, .output_count = 1},
        &identity));
    replacement = identity->outputs.items[0];
  }
  if (!value->is_input) {
    const char *name = value->name;
    tn_value *spare;
    TN_TRY(tn_graph_add_value(graph, name, &spare));
    TN_TRY(tn_value_rename(value, spare->name));
    TN_TRY(tn_value_rename(replacement, name));
  }
  for (tn_use *use = value->uses, *next; use; use = next) {
    next = use->next;
    if (!use->node) tn_use_redirect(use, replacement);
  }
  return NULL;
}

tn_status tn_edit_replace(tn_value *value, tn_value *replacement) {
  if (!replacement) return tn_fail(TN_BAD_ARGUMENT, "'%s' needs a replacement", value->name);
  TN_TRY(tn_check_visible(value->graph, replacement));
  if (value == replacement) return NULL;
  tn_arena arena = {tn_start_edit(value->graph)->context};
  tn_status status = redirect_readers(&arena, value, replacement);
  tn_arena_free(&arena);
  return status || !tn_value_is_output(value) ? status : redirect_outputs(value, replacement);
}
