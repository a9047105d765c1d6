// Topological order, by a depth-first walk with its own stack.
#include "graph/edit.h"

typedef enum mark { UNSEEN, ON_PATH, PLACED } mark;

typedef struct vertex {
  tn_node *node;
  TN_LIST(struct vertex *) needs;
  size_t next_need;
  struct vertex *waiting;  // The vertex below this one on the path.
  size_t depth;            // On the path, from 1.
  size_t cycle_depth;      // The least depth that a cycle through it reaches, or 0.
  mark mark;
} vertex;

tn_node *tn_use_node_in(const tn_graph *graph, const tn_use *use) {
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
        const tn_node *user = tn_use_node_in(graph, use);
        if (!user) continue;
        vertex *needy = tn_map_get(&by_node, &user->id, sizeof(size_t));
        TN_APPEND(arena, needy->needs, &vertices[i]);
      }
    }
  }
  return NULL;
}

static void join_cycle(vertex *member, size_t depth) {
  if (member && depth && depth <= member->depth &&
      (!member->cycle_depth || depth < member->cycle_depth))
    member->cycle_depth = depth;
}

// With `is_cyclic`, it marks cycles and leaves the order alone.
static tn_status sort_nodes(tn_graph *graph, tn_arena *arena, bool *is_cyclic) {
  vertex *vertices;
  tn_node **sorted;
  TN_TRY(TN_NEW(arena, vertices, graph->nodes.count));
  TN_TRY(TN_NEW(arena, sorted, graph->nodes.count));
  TN_TRY(find_needs(graph, arena, vertices));
  size_t placed = 0;
  for (size_t i = 0; i < graph->nodes.count; i++) {
    for (vertex *top = vertices[i].mark == UNSEEN ? &vertices[i] : NULL; top;) {
      top->mark = ON_PATH;
      top->depth = top->waiting ? top->waiting->depth + 1 : 1;
      if (top->next_need == top->needs.count) {
        top->mark = PLACED;
        sorted[placed++] = top->node;
        if (is_cyclic) is_cyclic[top - vertices] = top->cycle_depth != 0;
        join_cycle(top->waiting, top->cycle_depth);
        top = top->waiting;
        continue;
      }
      vertex *needed = top->needs.items[top->next_need++];
      if (needed->mark == ON_PATH && !is_cyclic)
        return tn_fail(TN_BAD_MODEL, "the graph has a cycle through %s",
                       tn_node_text(needed->node).chars);
      if (needed->mark == ON_PATH) join_cycle(top, needed->depth);
      if (needed->mark != UNSEEN) continue;
      needed->waiting = top;
      top = needed;
    }
  }
  for (size_t i = 0; !is_cyclic && i < placed; i++) graph->nodes.items[i] = sorted[i];
  return NULL;
}

static tn_status walk(tn_graph *graph, bool *is_cyclic) {
  tn_arena arena = {.context = graph->model->arena.context};
  tn_status status = sort_nodes(graph, &arena, is_cyclic);
  tn_arena_free(&arena);
  return status;
}

tn_status tn_graph_find_cycles(tn_graph *graph, bool *is_cyclic) { return walk(graph, is_cyclic); }

void tn_graph_drop_removed(tn_graph *graph) {
  size_t kept = 0;
  for (size_t i = 0; i < graph->nodes.count; i++)
    if (!graph->nodes.items[i]->removed) graph->nodes.items[kept++] = graph->nodes.items[i];
  graph->nodes.count = kept;
}

tn_status tn_graph_tidy(tn_graph *graph) {
  tn_graph_drop_removed(graph);
  return walk(graph, NULL);
}
