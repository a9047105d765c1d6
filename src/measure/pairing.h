// Which input or output of one model stands for which of another.
#ifndef TN_MEASURE_PAIRING_H
#define TN_MEASURE_PAIRING_H

#include "graph/graph.h"

#define TN_UNPAIRED SIZE_MAX

// The inputs that have no weight, which are a session's.
tn_status tn_list_fed_inputs(tn_arena *arena, const tn_graph *graph, tn_port_list *inputs);

// For each of `ports`, its position among `others` or TN_UNPAIRED. Those of one name are paired,
// unless `by_position`. The rest are paired in order, if both lists have equally many left.
tn_status tn_pair_ports(tn_arena *arena, const tn_port_list *ports, const tn_port_list *others,
                        bool by_position, size_t **positions);

#endif
