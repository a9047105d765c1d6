// The pattern matcher. A pattern is a table: entry 0 is the result, and each entry names the
// entries that feed it. An entry that appears twice must be the same value both times.
#ifndef TN_GRAPH_MATCH_H
#define TN_GRAPH_MATCH_H

#include "graph/graph.h"

enum { TN_MAX_PATTERN = 24, TN_MAX_PATTERN_INPUTS = 3 };

typedef struct tn_pattern {
  const char *op_type;  // NULL matches any value.
  // Entries for the node's first inputs, up to the first 0. Add and Mul match in either order.
  int inputs[TN_MAX_PATTERN_INPUTS];
} tn_pattern;

typedef struct tn_match {
  tn_value *values[TN_MAX_PATTERN];  // By entry; NULL for entries that the result does not reach.
} tn_match;

// Succeeds only if its nodes are in one graph and nothing but they read its inner values, and no
// leaf is one of those, so it can be replaced.
bool tn_match_pattern(const tn_pattern *pattern, tn_value *result, tn_match *match);

#endif
