// A forest in the form that is walked without branches, several walks abreast.
//
// Features become unsigned keys in the same order, and every test becomes comparisons of one key
// with thresholds. A step is then `next = first_child + (key > threshold)`, and a leaf leads to
// itself. NaN is the lowest key or the highest, whichever the test wants, so a feature may have
// two.
#ifndef TN_OPS_FOREST_WALK_H
#define TN_OPS_FOREST_WALK_H

#include "ops/forest.h"

// The keys of this many rows are interleaved.
enum { TN_WALKS_ABREAST = 8 };

typedef struct tn_walk_node {
  uint64_t threshold;
  uint32_t key;  // Its number times TN_WALKS_ABREAST.
  uint32_t first_child;
} tn_walk_node;

typedef struct tn_key_source {
  uint64_t feature, key_of_nan;
} tn_key_source;

typedef struct tn_walk_forest {
  tn_walk_node *nodes;   // The roots come first.
  tn_tree_range *votes;  // By node, for the leaves.
  size_t tree_count;
  TN_LIST(tn_key_source) keys;
} tn_walk_forest;

tn_status tn_prepare_walks(tn_arena *arena, const tn_forest *forest, tn_walk_forest *walks);

// Stores the keys of row number `row`, of float32 or float64. There is room for whole groups of
// rows.
void tn_make_keys(const tn_walk_forest *forest, tn_dtype type, const void *features, size_t row,
                  uint64_t *keys);

// Finds the leaf that each row reaches in each of some trees, as `leaves[tree][row]`.
void tn_walk_trees(const tn_walk_forest *forest, tn_team team, size_t first_tree, size_t trees,
                   const uint64_t *keys, size_t rows, uint32_t *leaves);

// About how long one row takes in one tree.
enum { TN_WALK_CYCLES = 20 };

#endif
