// Renaming things in two models until they can share one graph.
#ifndef TN_PASSES_SEPARATE_H
#define TN_PASSES_SEPARATE_H

#include "graph/graph.h"

// Renames whichever of two values of one name is the less visible: the second model's, unless only
// that one is an input or an output. Nodes and functions are renamed in the second.
tn_status tn_separate_names(tn_model *first, tn_model *second);

// Sizes of one name are taken to be equal, so the second model gives up the names that the first
// has too. `equals` maps a name of the second to one of the first that it is known to equal.
tn_status tn_separate_size_names(tn_model *first, tn_model *second, const tn_map *equals);

// "<name>_<number>", in `arena`, with the least number that gives a key of none of the `count`
// maps.
tn_status tn_unused_name(tn_arena *arena, const char *name, const tn_map *maps, size_t count,
                         const char **unused);

#endif
