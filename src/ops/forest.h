// Decision trees in one form, whichever operator spelled them.
//
// A decoded forest is sound: every position is in range and every walk ends at a leaf.
#ifndef TN_OPS_FOREST_H
#define TN_OPS_FOREST_H

#include "ops/column.h"

// Numbered as in TreeEnsemble, which lists its leaves apart.
typedef enum tn_tree_test {
  TN_TREE_AT_MOST,
  TN_TREE_BELOW,
  TN_TREE_AT_LEAST,
  TN_TREE_ABOVE,
  TN_TREE_EQUAL,
  TN_TREE_UNEQUAL,
  TN_TREE_MEMBER,
  TN_TREE_LEAF,
} tn_tree_test;

typedef struct tn_tree_range {
  uint32_t first, count;
} tn_tree_range;

typedef struct tn_tree_node {
  union {
    double threshold;
    tn_tree_range members;  // In ascending order.
    tn_tree_range votes;    // Of a leaf.
  };
  uint32_t next[2];  // By the test's outcome.
  uint32_t feature;
  uint8_t test;  // A tn_tree_test.
  bool outcome_of_nan;
} tn_tree_node;

typedef struct tn_tree_vote {
  double weight;
  size_t target;
} tn_tree_vote;

typedef struct tn_forest {
  tn_tree_node *nodes;
  uint32_t *roots;
  tn_tree_vote *votes;
  double *members;
  size_t node_count, tree_count, vote_count;
  size_t features, targets;  // One more than the highest that is used.
} tn_forest;

// From TreeEnsemble's attributes, which link nodes by position, or the older operators', by id.
// The votes last as long as the params, and the rest as long as `scratch`.
tn_status tn_decode_forest(const tn_decoder *decoder, tn_arena *scratch, tn_forest *forest);

#endif
