// Converting each node of a graph, and clearing up after the rules.
#include <stdio.h>
#include <stdlib.h>

#include "passes/opset_passes.h"

// Rules make nodes that other rules replace. Real chains are far shorter than this.
enum { MAX_GENERATIONS = 24 };

typedef struct refusal {
  const tn_node *node;
  const char *reason;
} refusal;

typedef struct walk {
  tn_conversion *conversion;
  tn_arena arena, scratch;
  TN_LIST(refusal) refusals;
  tn_map unread;  // The ids of values that nothing read to begin with.
} walk;

static tn_status note_refusal(walk *w, const tn_node *node, tn_status status) {
  tn_code code = tn_status_code(status);
  if (!status || code == TN_OUT_OF_MEMORY || code == TN_CANCELLED) return status;
  const char *op_type = tn_or_empty(node->op_type);
  bool is_made = node->origins.count && strcmp(node->origins.items[0].op_type, op_type) != 0;
  refusal added = {node};
  tn_status copied =
      tn_arena_format(&w->arena, &added.reason, "%s%s%s%s", is_made ? "as " : "",
                      is_made ? op_type : "", is_made ? ", " : "", tn_status_message(status));
  tn_status_free(status);
  TN_TRY(copied);
  TN_APPEND(&w->arena, w->refusals, added);
  return NULL;
}

static tn_status note_if_unread(walk *w, tn_value *value) {
  if (!value || value->uses) return NULL;
  return tn_map_put(&w->arena, &w->unread, &value->id, sizeof value->id, value);
}

static tn_status note_unread(tn_graph *graph, void *state) {
  for (size_t i = 0; i < graph->inputs.count; i++)
    TN_TRY(note_if_unread(state, graph->inputs.items[i]->value));
  for (size_t i = 0; i < graph->nodes.count; i++)
    for (size_t j = 0; j < graph->nodes.items[i]->outputs.count; j++)
      TN_TRY(note_if_unread(state, graph->nodes.items[i]->outputs.items[j]));
  return NULL;
}

static bool lost_its_readers(const walk *w, const tn_value *value) {
  return value && !value->uses && !tn_map_get(&w->unread, &value->id, sizeof value->id);
}

static bool is_orphaned(const walk *w, const tn_node *node) {
  bool lost = false;
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (output && output->uses) return false;
    lost |= lost_its_readers(w, output);
  }
  return lost;
}

// Removes what only served inputs that are now attributes. Other dead nodes are the model's own.
static tn_status sweep(walk *w, tn_graph *graph) {
  TN_TRY(tn_graph_tidy(graph));
  size_t removed = 0;
  for (size_t i = graph->nodes.count; i--;) {
    if (!is_orphaned(w, graph->nodes.items[i])) continue;
    tn_node_remove(graph->nodes.items[i]);
    removed++;
  }
  size_t kept = 0;
  for (size_t i = 0; i < graph->inputs.count; i++) {
    tn_port *port = graph->inputs.items[i];
    if (tn_value_is_constant(port->value) && lost_its_readers(w, port->value))
      port->value->is_input = false;
    else
      graph->inputs.items[kept++] = port;
  }
  graph->inputs.count = kept;
  tn_graph_drop_unused(graph);
  return removed ? tn_graph_tidy(graph) : NULL;
}

static tn_status convert_graph(tn_graph *graph, void *state) {
  walk *w = state;
  for (size_t i = 0; w->conversion->supplied && i < graph->nodes.count; i++)
    TN_TRY(tn_learn_node(w->conversion, graph->nodes.items[i]));
  for (size_t i = 0, generation = 0, end = graph->nodes.count; i < graph->nodes.count; i++) {
    if (i == end) {
      generation++;
      end = graph->nodes.count;
    }
    tn_node *node = graph->nodes.items[i];
    if (node->removed) continue;
    TN_TRY(note_refusal(w, node,
                        generation < MAX_GENERATIONS
                            ? tn_convert_node(w->conversion, node, &w->scratch)
                            : tn_fail(TN_UNSUPPORTED, "it has no spelling there")));
    if (!node->removed) TN_TRY(tn_node_visit_graphs(node, convert_graph, w));
  }
  return sweep(w, graph);
}

typedef struct group {
  const char *reason;
  TN_LIST(const tn_node *) nodes;
} group;
typedef TN_LIST(group *) group_list;

// By reason, with one mention of each node of the file.
static tn_status group_refusals(walk *w, group_list *groups) {
  tn_map by_reason = {0};
  tn_map named = {0};
  for (size_t i = 0; i < w->refusals.count; i++) {
    const refusal *next = &w->refusals.items[i];
    const void *origin = &next->node->origins.items;
    if (next->node->removed || tn_map_get(&named, origin, sizeof(void *))) continue;
    if (next->node->origins.count) TN_TRY(tn_map_put(&w->arena, &named, origin, sizeof(void *), w));
    group *same = tn_map_get_name(&by_reason, next->reason);
    if (!same) {
      TN_TRY(tn_arena_copy(&w->arena, &(group){next->reason}, sizeof *same, &same));
      TN_TRY(tn_map_put_name(&w->arena, &by_reason, next->reason, same));
      TN_APPEND(&w->arena, *groups, same);
    }
    TN_APPEND(&w->arena, same->nodes, next->node);
  }
  return NULL;
}

static tn_status report_refusals(walk *w) {
  group_list groups = {0};
  TN_TRY(group_refusals(w, &groups));
  if (!groups.count) return NULL;
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  if (!stream) return tn_out_of_memory();
  for (size_t i = 0; i < groups.count; i++) {
    const group *same = groups.items[i];
    for (size_t j = 0; j < same->nodes.count; j++)
      (void)fprintf(stream, "%s%s",
                    j   ? ", "
                    : i ? "; "
                        : "",
                    tn_node_text(same->nodes.items[j]).chars);
    (void)fprintf(stream, ": %s", same->reason);
  }
  bool is_cut = ferror(stream);
  is_cut |= fclose(stream) != 0;
  tn_status status = is_cut || !text ? tn_out_of_memory() : tn_fail(TN_UNSUPPORTED, "%s", text);
  free(text);
  return status;
}

tn_status tn_convert_graph(tn_conversion *conversion, tn_graph *graph) {
  const tn_context *context = graph->model->arena.context;
  walk w = {conversion, {context}, {context}};
  tn_status status = tn_graph_visit_all(graph, note_unread, &w);
  if (!status) status = convert_graph(graph, &w);
  if (!status) status = report_refusals(&w);
  tn_arena_free(&w.scratch);
  tn_arena_free(&w.arena);
  return status;
}
