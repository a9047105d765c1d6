#include "ops/forest.h"

#include <math.h>
#include <stdlib.h>

static int compare_reals(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// Reads the attributes. Its decoder's arena is the scratch one.
typedef struct reader {
  tn_decoder decoder;
  tn_arena *lasting;
  tn_forest *forest;
  uint32_t *parent_counts;
} reader;

static tn_status read_integers(const reader *r, const char *name, size_t count,
                               const int64_t **values) {
  tn_int_source list = tn_decode_ints(&r->decoder, name, -1);
  *values = list.values;
  return tn_require_count(name, list.count, count);
}

static tn_status read_reals(const reader *r, const char *name, size_t count,
                            const double **values) {
  tn_reals list;
  TN_TRY(tn_decode_reals(&r->decoder, name, &list));
  *values = list.items;
  return tn_require_count(name, list.count, count);
}

static tn_status check_position(const char *name, int64_t position, size_t count) {
  if (position >= 0 && (size_t)position < count) return NULL;
  return TN_INVALID("its attribute '%s' has the value %" PRId64 "; expected 0 to %" PRId64, name,
                    position, (int64_t)count - 1);
}

static tn_status allocate(reader *r, size_t node_count, size_t vote_count, size_t most_trees) {
  tn_forest *forest = r->forest;
  if (node_count > INT32_MAX || vote_count > INT32_MAX)
    return tn_fail(TN_OVER_LIMIT, "its trees have over %d nodes or votes", INT32_MAX);
  *forest = (tn_forest){.node_count = node_count, .vote_count = vote_count};
  TN_TRY(TN_NEW(r->decoder.arena, forest->nodes, node_count));
  TN_TRY(TN_NEW(r->lasting, forest->votes, vote_count));
  TN_TRY(TN_NEW(r->decoder.arena, forest->roots, most_trees));
  return TN_NEW(r->decoder.arena, r->parent_counts, node_count);
}

// The operands of the first `count` nodes, whose tests are set already.
static tn_status read_operands(const reader *r, size_t count, const char *thresholds_name) {
  static const char nan_name[] = "nodes_missing_value_tracks_true";
  const int64_t *features;
  const int64_t *nan_outcomes = NULL;
  const double *thresholds;
  TN_TRY(read_integers(r, "nodes_featureids", count, &features));
  TN_TRY(read_reals(r, thresholds_name, count, &thresholds));
  if (tn_decode_ints(&r->decoder, nan_name, -1).count)
    TN_TRY(read_integers(r, nan_name, count, &nan_outcomes));
  for (size_t i = 0; i < count; i++) {
    tn_tree_node *node = &r->forest->nodes[i];
    if (node->test == TN_TREE_LEAF) continue;
    TN_TRY(check_position("nodes_featureids", features[i], INT32_MAX));
    node->feature = (uint32_t)features[i];
    node->threshold = thresholds[i];
    node->outcome_of_nan = nan_outcomes && nan_outcomes[i];
    r->forest->features = TN_MAX(r->forest->features, node->feature + 1);
  }
  return NULL;
}

static void link_nodes(const reader *r, size_t parent, int outcome, size_t child) {
  r->forest->nodes[parent].next[outcome] = (uint32_t)child;
  r->parent_counts[child]++;
}

// The leaf's range has room after it.
static tn_status add_vote(tn_forest *forest, tn_tree_node *leaf, const char *name, int64_t target,
                          double weight) {
  TN_TRY(check_position(name, target, INT32_MAX));
  forest->votes[leaf->votes.first + leaf->votes.count++] = (tn_tree_vote){weight, (size_t)target};
  forest->targets = TN_MAX(forest->targets, (size_t)target + 1);
  return NULL;
}

// Takes away nodes without parents until none is left. Branches may share a subtree.
static tn_status check_for_cycles(const reader *r) {
  const tn_forest *forest = r->forest;
  uint32_t *taken;
  TN_TRY(TN_NEW(r->decoder.arena, taken, forest->node_count));
  size_t count = 0;
  for (uint32_t i = 0; i < forest->node_count; i++)
    if (!r->parent_counts[i]) taken[count++] = i;
  for (size_t i = 0; i < count; i++) {
    const tn_tree_node *node = &forest->nodes[taken[i]];
    for (int side = 0; node->test != TN_TREE_LEAF && side < 2; side++)
      if (!--r->parent_counts[node->next[side]]) taken[count++] = node->next[side];
  }
  return count == forest->node_count ? NULL : TN_INVALID("one of its trees has a cycle");
}

static const char *const child_names[] = {"nodes_falsenodeids", "nodes_truenodeids"};

static tn_status read_members(const reader *r, size_t branches) {
  tn_forest *forest = r->forest;
  tn_reals values;
  TN_TRY(tn_decode_reals(&r->decoder, "membership_values", &values));
  if (values.count > INT32_MAX) return tn_fail(TN_OVER_LIMIT, "its sets have too many members");
  TN_TRY(tn_arena_copy(r->decoder.arena, values.items, values.count * sizeof(double),
                       &forest->members));
  for (uint32_t i = 0, first = 0; i < branches; i++) {
    if (forest->nodes[i].test != TN_TREE_MEMBER) continue;
    if (first >= values.count)
      return TN_INVALID("its attribute 'membership_values' has no set for node %" PRIu32, i);
    uint32_t count = 0;
    while (first + count < values.count && !isnan(values.items[first + count])) count++;
    qsort(forest->members + first, count, sizeof(double), compare_reals);
    forest->nodes[i].members = (tn_tree_range){first, count};
    first += count + 1;
  }
  return NULL;
}

// The leaves become nodes after the branches.
static tn_status link_by_positions(const reader *r, size_t branches, int side) {
  const int64_t *children;
  const int64_t *are_leaves;
  TN_TRY(read_integers(r, child_names[side], branches, &children));
  TN_TRY(read_integers(r, side ? "nodes_trueleafs" : "nodes_falseleafs", branches, &are_leaves));
  for (size_t i = 0; i < branches; i++) {
    TN_TRY(check_position(child_names[side], children[i],
                          are_leaves[i] ? r->forest->vote_count : branches));
    link_nodes(r, i, side, (size_t)children[i] + (are_leaves[i] ? branches : 0));
  }
  return NULL;
}

static tn_status read_by_positions(reader *r) {
  tn_forest *forest = r->forest;
  tn_reals tests;
  TN_TRY(tn_decode_reals(&r->decoder, "nodes_modes", &tests));
  tn_int_source targets = tn_decode_ints(&r->decoder, "leaf_targetids", -1);
  tn_int_source roots = tn_decode_ints(&r->decoder, "tree_roots", -1);
  TN_TRY(allocate(r, tests.count + targets.count, targets.count, roots.count));
  for (size_t i = 0; i < tests.count; i++) {
    int64_t test = tn_element_integer(TN_FLOAT64, tests.items, i);
    TN_TRY(check_position("nodes_modes", test, TN_TREE_LEAF));
    forest->nodes[i].test = (uint8_t)test;
  }
  TN_TRY(read_operands(r, tests.count, "nodes_splits"));
  TN_TRY(read_members(r, tests.count));
  for (int side = 0; side < 2; side++) TN_TRY(link_by_positions(r, tests.count, side));
  const double *weights;
  TN_TRY(read_reals(r, "leaf_weights", targets.count, &weights));
  for (uint32_t i = 0; i < targets.count; i++) {
    tn_tree_node *leaf = &forest->nodes[tests.count + i];
    *leaf = (tn_tree_node){.votes = {i}, .test = TN_TREE_LEAF};
    TN_TRY(add_vote(forest, leaf, "leaf_targetids", targets.values[i], weights[i]));
  }
  for (size_t i = 0; i < roots.count; i++) {
    TN_TRY(check_position("tree_roots", roots.values[i], tests.count));
    forest->roots[forest->tree_count++] = (uint32_t)roots.values[i];
  }
  return NULL;
}

typedef struct node_id {
  int64_t tree, node;
} node_id;

typedef struct directory {
  node_id *ids;  // By position.
  tn_map by_id;  // Into `ids`.
} directory;

static tn_status find_node(const directory *nodes, const char *name, node_id id, size_t *position) {
  const node_id *found = tn_map_get(&nodes->by_id, &id, sizeof id);
  *position = found ? (size_t)(found - nodes->ids) : 0;
  if (found) return NULL;
  return TN_INVALID("its attribute '%s' names node %" PRId64 " of tree %" PRId64
                    ", which does not exist",
                    name, id.node, id.tree);
}

static tn_status list_nodes(const reader *r, directory *nodes) {
  size_t count = r->forest->node_count;
  const int64_t *trees;
  const int64_t *numbers;
  TN_TRY(read_integers(r, "nodes_treeids", count, &trees));
  TN_TRY(read_integers(r, "nodes_nodeids", count, &numbers));
  TN_TRY(TN_NEW(r->decoder.arena, nodes->ids, count));
  for (size_t i = 0; i < count; i++) {
    node_id *id = &nodes->ids[i];
    *id = (node_id){trees[i], numbers[i]};
    TN_TRY(tn_map_put(r->decoder.arena, &nodes->by_id, id, sizeof *id, id));
    if (nodes->by_id.count <= i)
      return TN_INVALID("its tree %" PRId64 " has two nodes with the id %" PRId64, id->tree,
                        id->node);
  }
  return NULL;
}

static tn_status name_test(tn_bytes name, uint8_t *test) {
  static const char *const names[] = {
      "BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",           "BRANCH_GT",
      "BRANCH_EQ",  "BRANCH_NEQ", [TN_TREE_LEAF] = "LEAF"};
  for (*test = 0; *test < TN_COUNT_OF(names); ++*test)
    if (names[*test] && !strcmp(name.data, names[*test])) return NULL;
  return TN_INVALID("its attribute 'nodes_modes' has the unknown mode '%s'", name.data);
}

static tn_status link_by_ids(const reader *r, const directory *nodes, int side) {
  const int64_t *children;
  TN_TRY(read_integers(r, child_names[side], r->forest->node_count, &children));
  for (size_t i = 0; i < r->forest->node_count; i++) {
    if (r->forest->nodes[i].test == TN_TREE_LEAF) continue;
    size_t child;
    TN_TRY(find_node(nodes, child_names[side], (node_id){nodes->ids[i].tree, children[i]}, &child));
    link_nodes(r, i, side, child);
  }
  return NULL;
}

// Pruning can leave nodes that nothing leads to, so a tree's root is its first without a parent.
static tn_status find_roots(const reader *r, const directory *nodes) {
  tn_forest *forest = r->forest;
  tn_map trees = {0};
  for (uint32_t i = 0; i < forest->node_count; i++) {
    if (r->parent_counts[i]) continue;
    int64_t *tree = &nodes->ids[i].tree;
    TN_TRY(tn_map_put(r->decoder.arena, &trees, tree, sizeof *tree, tree));
    if (trees.count > forest->tree_count) forest->roots[forest->tree_count++] = i;
  }
  return NULL;
}

typedef struct vote_names {
  const char *trees, *nodes, *targets, *weights;
} vote_names;

// Sorts the votes by leaf. One for a branch can never count, and is dropped.
static tn_status read_votes(const reader *r, const directory *nodes, const vote_names *names) {
  tn_forest *forest = r->forest;
  size_t count = forest->vote_count;
  const int64_t *trees;
  const int64_t *numbers;
  const int64_t *targets;
  const double *weights;
  TN_TRY(read_integers(r, names->trees, count, &trees));
  TN_TRY(read_integers(r, names->nodes, count, &numbers));
  TN_TRY(read_integers(r, names->targets, count, &targets));
  TN_TRY(read_reals(r, names->weights, count, &weights));
  size_t *owners;
  uint32_t *counts;
  TN_TRY(TN_NEW(r->decoder.arena, owners, count));
  TN_TRY(TN_NEW(r->decoder.arena, counts, forest->node_count));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(find_node(nodes, names->nodes, (node_id){trees[i], numbers[i]}, &owners[i]));
    counts[owners[i]]++;
  }
  forest->vote_count = 0;
  for (size_t i = 0; i < forest->node_count; i++) {
    if (forest->nodes[i].test != TN_TREE_LEAF) continue;
    forest->nodes[i].votes.first = (uint32_t)forest->vote_count;
    forest->vote_count += counts[i];
  }
  for (size_t i = 0; i < count; i++)
    if (forest->nodes[owners[i]].test == TN_TREE_LEAF)
      TN_TRY(add_vote(forest, &forest->nodes[owners[i]], names->targets, targets[i], weights[i]));
  return NULL;
}

static tn_status read_by_ids(reader *r) {
  static const vote_names classes = {"class_treeids", "class_nodeids", "class_ids",
                                     "class_weights"};
  static const vote_names targets = {"target_treeids", "target_nodeids", "target_ids",
                                     "target_weights"};
  const vote_names *names =
      tn_schema_attribute(r->decoder.schema, classes.trees) ? &classes : &targets;
  tn_column tests;
  TN_TRY(tn_decode_column(&r->decoder, TN_NAMES("nodes_modes"), &tests));
  TN_TRY(
      allocate(r, tests.count, tn_decode_ints(&r->decoder, names->targets, -1).count, tests.count));
  for (size_t i = 0; i < tests.count; i++)
    TN_TRY(name_test(((const tn_bytes *)tests.items)[i], &r->forest->nodes[i].test));
  TN_TRY(read_operands(r, tests.count, "nodes_values"));
  directory nodes = {0};
  TN_TRY(list_nodes(r, &nodes));
  for (int side = 0; side < 2; side++) TN_TRY(link_by_ids(r, &nodes, side));
  TN_TRY(find_roots(r, &nodes));
  return read_votes(r, &nodes, names);
}

tn_status tn_decode_forest(const tn_decoder *decoder, tn_arena *scratch, tn_forest *forest) {
  reader r = {*decoder, decoder->arena, forest};
  r.decoder.arena = scratch;
  TN_TRY(tn_schema_attribute(decoder->schema, "tree_roots") ? read_by_positions(&r)
                                                            : read_by_ids(&r));
  return check_for_cycles(&r);
}
