// Finding things by the names that a user typed.
#ifndef TN_GRAPH_NAMES_H
#define TN_GRAPH_NAMES_H

#include "base/text.h"
#include "graph/graph.h"

enum { TN_NEAREST_COUNT = 3 };

// The names most like a mistyped one. Start it as `tn_nearest nearest = {.wanted = name}`.
typedef struct tn_nearest {
  const char *wanted;
  const char *names[TN_NEAREST_COUNT];  // Borrowed, the best first.
  size_t distances[TN_NEAREST_COUNT];
  size_t count;
} tn_nearest;

// Takes a time that does not depend on the names' lengths beyond a bound. NULL is passed over.
void tn_nearest_offer(tn_nearest *nearest, const char *name);
// Offers the names of the values that the graph itself defines.
void tn_nearest_offer_values(tn_nearest *nearest, const tn_graph *graph);
// "; the nearest names are 'a', 'b'", to end a message with. Empty if nothing was offered.
tn_text tn_nearest_text(const tn_nearest *nearest);

// A value that the graph itself defines. Otherwise TN_BAD_ARGUMENT, with the nearest names.
tn_status tn_find_named_value(const tn_graph *graph, const char *name, tn_value **value);
// The same among `ports`. `role` is what the message calls one, such as "input".
tn_status tn_find_named_port(const tn_port_list *ports, const char *role, const char *name,
                             tn_port **port);

// Calls `visit` on every value that the graph or a subgraph defines or names, perhaps repeatedly.
tn_status tn_visit_values(tn_graph *graph, tn_status (*visit)(tn_value *, void *), void *state);

#endif
