// Statistics of one tensor, or of one tree ensemble.
#ifndef TN_ANALYSIS_STATISTICS_H
#define TN_ANALYSIS_STATISTICS_H

#include "graph/graph.h"
#include "tenon/stat.h"

// Elements in memory, perhaps unaligned, and a number of zeros that are not stored.
typedef struct tn_population {
  tn_dtype type;
  const void *data;
  size_t count, zeros;
} tn_population;

// The median and the number of distinct values are exact. They take two copies of the elements,
// widened to 4 or 8 bytes.
tn_status tn_measure_distribution(const tn_context *context, tn_population population,
                                  tn_distribution *distribution);

bool tn_node_is_tree_ensemble(const tn_node *node);
// It counts what the attributes hold, whether or not the trees are sound.
tn_status tn_measure_trees(const tn_node *node, tn_tree_statistics *statistics);

#endif
