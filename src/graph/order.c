// Topological order, by a depth-first walk with its own stack.
#include "graph/edit.h"

typedef enum mark { UNSEEN, ON_PATH, PLACED } mark;

typedef struct vertex {
  tn_node *node;
  TN_LIST(struct vertex *) needs;
  size_t next_need;
  struct vertex *waiting;  // The vertex below this one on the path.
  mark mark;
} vertex;

// The node of `graph` that a use belongs to: a subgraph's uses count as its owner's.
static tn_node *user_in(const tn_graph *graph, const tn_use *use) {
  tn_node *node = use->node;
  for (const tn_graph *inner = use->graph; inner != graph; inner = node->graph) node = inner->owner;
  return node;
}

static tn_status find_needs(const tn_graph *graph, tn_arena *arena, vertex *vertices) {
  tn_map by_node = {0};
  for (size_t i = 0; i < graph->nodes.count; i++) {
    vertices[i].node = graph->nodes.items[i];
    TN_TRY(tn_map_put(arena, &by_node, &vertices[i].node->id, sizeof(size_t), &vertices[i]));
  }
  for (size_t i = 0; i < graph->nodes.count; i++) {
    for (size_t j = 0; j < vertices[i].node->outputs.count; j++) {
      const tn_value *output = vertices[i].node->outputs.items[j];
      for (const tn_use *use = output ? output->uses : NULL; use; use = use->next) {
        const tn_node *user = user_in(graph, use);
        if (!user) continue;
        vertex *needy = tn_map_get(&by_node, &user->id, sizeof(size_t));
        TN_APPEND(arena, needy->needs, &vertices[i]);
      }
    }
  }
  return NULL;
}

static tn_status sort_nodes(tn_graph *graph, tn_arena *arena) {
  vertex *vertices;
  tn_node **sorted;
  TN_TRY(TN_NEW(arena, vertices, graph->nodes.count));
  TN_TRY(TN_NEW(arena, sorted, graph->nodes.count));
  TN_TRY(find_needs(graph, arena, vertices));
  size_t placed = 0;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    for (vertex *top = vertices[i].mark == UNSEEN ? &vertices[i] : NULL; top;) {
      top->mark = ON_PATH;
      if (top->next_need == top->needs.count) {
        top->mark = PLACED;
        sorted[placed++] = top->node;
        top = top->waiting;
        continue;
      }
      vertex *needed = top->needs.items[top->next_need++];
      if (needed->mark == ON_PATH)
        return tn_fail(TN_BAD_MODEL, "the graph has a cycle through %s",
                       tn_node_text(needed->node).chars);
      if (needed->mark == PLACED) continue;
      needed->waiting = top;
      top = needed;
    }
  }
  for (size_t i = 0; i < placed; i++) graph->nodes.items[i] = sorted[i];
  return NULL;
}

tn_status tn_graph_tidy(tn_graph *graph) {
  size_t kept = 0;
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->removed) graph->nodes.items[kept++] = graph->nodes.items[i];
  graph->nodes.count = kept;
  tn_arena arena = {.context = graph->model->arena.context};
  tn_status status = sort_nodes(graph, &arena);
  tn_arena_free(&arena);
  return status;
}
