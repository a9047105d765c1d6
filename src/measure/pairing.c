#include "measure/pairing.h"

tn_status tn_list_fed_inputs(tn_arena *arena, const tn_graph *graph, tn_port_list *inputs) {
  *inputs = (tn_port_list){0};
  for (size_t i = 0; i < graph->inputs.count; i++)
    if (!tn_value_is_constant(graph->inputs.items[i]->value))
      TN_APPEND(arena, *inputs, graph->inputs.items[i]);
  return NULL;
}

static const char *name_of(const tn_port *port) { return port->value ? port->value->name : ""; }

tn_status tn_pair_ports(tn_arena *arena, const tn_port_list *ports, const tn_port_list *others,
                        bool by_position, size_t **positions) {
  bool *is_taken;
  tn_map by_name = {0};
  TN_TRY(TN_NEW(arena, *positions, ports->count));
  TN_TRY(TN_NEW(arena, is_taken, others->count));
  for (size_t i = others->count; !by_position && i--;)
    TN_TRY(tn_map_put_name(arena, &by_name, name_of(others->items[i]), &is_taken[i]));
  for (size_t i = 0; i < ports->count; i++) {
    bool *namesake = tn_map_get_name(&by_name, name_of(ports->items[i]));
    (*positions)[i] = namesake && !*namesake ? (size_t)(namesake - is_taken) : TN_UNPAIRED;
    if (namesake) *namesake = true;
  }
  if (ports->count != others->count) return NULL;
  for (size_t i = 0, next = 0; i < ports->count; i++) {
    if ((*positions)[i] != TN_UNPAIRED) continue;
    while (is_taken[next]) next++;
    (*positions)[i] = next++;
  }
  return NULL;
}
