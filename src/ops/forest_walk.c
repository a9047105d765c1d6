#include "ops/forest_walk.h"

#include <math.h>

#include "base/map.h"

#define LEAF_THRESHOLD UINT64_MAX
#define NO_NODE UINT32_MAX

// Not for NaN. The result is neither 0 nor the highest key.
static uint64_t key_of(double value) {
  value += 0.0;  // Joins the two zeros.
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits ^ (-(bits >> 63) | 1ULL << 63);
}

typedef struct builder {
  tn_arena *lasting, scratch;
  const tn_forest *forest;
  tn_walk_forest *walks;
  size_t used;
  uint32_t *originals;  // By node: the node of `forest` that it stands for, or NO_NODE.
  tn_map key_numbers;
  // The test in hand. Its outcome flips above each bound. There is room for one before the first.
  uint64_t *bounds;
  size_t bound_count;
  bool first_outcome;
} builder;

static size_t most_bounds(const tn_tree_node *node) {
  if (node->test == TN_TREE_LEAF) return 0;
  if (node->test == TN_TREE_MEMBER) return 2 * (size_t)TN_MAX(node->members.count, 1) + 1;
  return node->test >= TN_TREE_EQUAL || isnan(node->threshold) ? 3 : 1;
}

static void enclose(builder *b, uint64_t key) {
  if (b->bound_count && b->bounds[b->bound_count - 1] == key) return;
  b->bounds[b->bound_count++] = key - 1;
  b->bounds[b->bound_count++] = key;
}

static void find_bounds(builder *b, const tn_tree_node *node) {
  b->bound_count = 0;
  b->first_outcome = node->test == TN_TREE_UNEQUAL;
  if (node->test == TN_TREE_MEMBER) {
    for (size_t i = 0; i < node->members.count; i++)
      enclose(b, key_of(b->forest->members[node->members.first + i]));
  } else if (node->test >= TN_TREE_EQUAL && !isnan(node->threshold)) {
    enclose(b, key_of(node->threshold));
  } else if (!isnan(node->threshold)) {
    bool below = node->test == TN_TREE_BELOW || node->test == TN_TREE_AT_LEAST;
    b->bounds[b->bound_count++] = key_of(node->threshold) - below;
    b->first_outcome = node->test <= TN_TREE_BELOW;
  }
  // A test that no number can change encloses a key that none has.
  if (!b->bound_count) enclose(b, 2);
}

static tn_status find_key(builder *b, tn_key_source source, uint32_t *key) {
  typedef struct entry {
    tn_key_source source;
    uint32_t key;
  } entry;
  entry *found = tn_map_get(&b->key_numbers, &source, sizeof source);
  if (!found) {
    TN_TRY(TN_NEW(&b->scratch, found, 1));
    *found = (entry){source, (uint32_t)(b->walks->keys.count * TN_WALKS_ABREAST)};
    TN_APPEND(b->lasting, b->walks->keys, source);
    TN_TRY(tn_map_put(&b->scratch, &b->key_numbers, &found->source, sizeof source, found));
  }
  *key = found->key;
  return NULL;
}

// A binary search among the intervals from `first` to `last`, of which there are several.
static tn_walk_node search(builder *b, const tn_tree_node *node, uint32_t key,
                           const uint64_t *bounds, size_t first, size_t last) {
  size_t middle = (first + last) / 2;
  size_t children = b->used;
  b->used += 2;
  const size_t halves[2][2] = {{first, middle}, {middle + 1, last}};
  for (size_t side = 0; side < 2; side++) {
    const size_t *half = halves[side];
    bool is_decided = half[0] == half[1];
    b->originals[children + side] =
        is_decided ? node->next[b->first_outcome != half[0] % 2] : NO_NODE;
    if (!is_decided)
      b->walks->nodes[children + side] = search(b, node, key, bounds, half[0], half[1]);
  }
  return (tn_walk_node){bounds[middle], key, (uint32_t)children};
}

static tn_status translate(builder *b, const tn_tree_node *node, tn_walk_node *translated) {
  find_bounds(b, node);
  uint64_t *bounds = b->bounds;
  bool is_nan_high = node->outcome_of_nan != b->first_outcome;
  if (is_nan_high && b->bound_count % 2 == 0) {
    // Neither end has its outcome, so it gets an interval of its own.
    *--bounds = 0;
    b->bound_count++;
    b->first_outcome = node->outcome_of_nan;
    is_nan_high = false;
  }
  uint32_t key;
  TN_TRY(find_key(b, (tn_key_source){node->feature, is_nan_high ? UINT64_MAX : 0}, &key));
  *translated = search(b, node, key, bounds, 0, b->bound_count);
  return NULL;
}

// A node's children lie side by side, so one that several branches share is repeated. What lies
// under it is not.
static tn_status build(builder *b) {
  const tn_forest *forest = b->forest;
  tn_walk_forest *walks = b->walks;
  size_t room = b->used = walks->tree_count = forest->tree_count;
  size_t widest = 0;
  for (size_t i = 0; i < forest->node_count; i++) {
    room += 2 * most_bounds(&forest->nodes[i]);
    widest = TN_MAX(widest, most_bounds(&forest->nodes[i]));
  }
  if (room > UINT32_MAX / TN_WALKS_ABREAST)
    return tn_fail(TN_OVER_LIMIT, "its trees have too many nodes");
  tn_walk_node *translated;
  TN_TRY(TN_NEW(&b->scratch, translated, forest->node_count));
  TN_TRY(TN_NEW(&b->scratch, b->originals, room));
  TN_TRY(TN_NEW(&b->scratch, b->bounds, widest + 1));
  b->bounds++;
  TN_TRY(tn_arena_reserve(b->lasting, room, sizeof *walks->nodes, &walks->nodes));
  for (size_t i = 0; i < forest->tree_count; i++) b->originals[i] = forest->roots[i];
  for (size_t i = 0; i < forest->node_count; i++)
    if (forest->nodes[i].test != TN_TREE_LEAF)
      TN_TRY(translate(b, &forest->nodes[i], &translated[i]));
  TN_TRY(TN_NEW(b->lasting, walks->votes, b->used));
  for (uint32_t i = 0; i < b->used; i++) {
    if (b->originals[i] == NO_NODE) continue;
    const tn_tree_node *original = &forest->nodes[b->originals[i]];
    bool is_leaf = original->test == TN_TREE_LEAF;
    walks->nodes[i] = is_leaf ? (tn_walk_node){LEAF_THRESHOLD, 0, i} : translated[b->originals[i]];
    if (is_leaf) walks->votes[i] = original->votes;
  }
  return NULL;
}

tn_status tn_prepare_walks(tn_arena *arena, const tn_forest *forest, tn_walk_forest *walks) {
  builder b = {arena, {arena->context}, forest, walks};
  tn_status status = build(&b);
  tn_arena_free(&b.scratch);
  return status;
}

static size_t locate_row(const tn_walk_forest *forest, size_t row) {
  size_t lane = row % TN_WALKS_ABREAST;
  return (row - lane) * forest->keys.count + lane;
}

void tn_make_keys(const tn_walk_forest *forest, tn_dtype type, const void *features, size_t row,
                  uint64_t *keys) {
  keys += locate_row(forest, row);
  const tn_key_source *sources = forest->keys.items;
  for (size_t i = 0, count = forest->keys.count; i < count; i++) {
    double value = type == TN_FLOAT32 ? ((const float *)features)[sources[i].feature]
                                      : ((const double *)features)[sources[i].feature];
    keys[i * TN_WALKS_ABREAST] = isnan(value) ? sources[i].key_of_nan : key_of(value);
  }
}

#define EACH_WALK _Pragma("GCC unroll 8") for (size_t i = 0; i < TN_WALKS_ABREAST; i++)

// A group of rows in the tree `root`, or one row in the `count` trees from there on. Inlined, so
// that the positions stay in registers.
static inline __attribute__((always_inline)) void walk(const tn_walk_node *nodes,
                                                       const uint64_t *keys, const bool by_rows,
                                                       size_t root, size_t count, uint32_t *leaves,
                                                       size_t stride) {
  size_t at[TN_WALKS_ABREAST];
  EACH_WALK at[i] = by_rows ? root : root + TN_MIN(i, count - 1);
  for (;;) {
    uint64_t shared_bits = LEAF_THRESHOLD;
    EACH_WALK shared_bits &= nodes[at[i]].threshold;
    if (shared_bits == LEAF_THRESHOLD) break;
    _Pragma("GCC unroll 2") for (int step = 0; step < 2; step++) EACH_WALK {
      const tn_walk_node *node = &nodes[at[i]];
      at[i] = (size_t)node->first_child + (keys[node->key + (by_rows ? i : 0)] > node->threshold);
    }
  }
  EACH_WALK if (i < count) leaves[i * stride] = (uint32_t)at[i];
}

typedef struct walk_job {
  const tn_walk_forest *forest;
  size_t first_tree, trees;
  const uint64_t *keys;
  size_t rows;
  uint32_t *leaves;
} walk_job;

static void walk_groups_of_trees(const void *argument, size_t begin, size_t end) {
  const walk_job job = *(const walk_job *)argument;
  const tn_walk_node *nodes = job.forest->nodes;
  size_t grouped = job.rows - job.rows % TN_WALKS_ABREAST;
  begin *= TN_WALKS_ABREAST;
  end = TN_MIN(end * TN_WALKS_ABREAST, job.trees);
  for (size_t tree = begin; grouped && tree < end; tree++)
    for (size_t row = 0; row < grouped; row += TN_WALKS_ABREAST)
      walk(nodes, job.keys + locate_row(job.forest, row), true, job.first_tree + tree,
           TN_WALKS_ABREAST, job.leaves + tree * job.rows + row, 1);
  for (size_t tree = begin; tree < end; tree += TN_WALKS_ABREAST)
    for (size_t row = grouped; row < job.rows; row++)
      walk(nodes, job.keys + locate_row(job.forest, row), false, job.first_tree + tree, end - tree,
           job.leaves + tree * job.rows + row, job.rows);
}

void tn_walk_trees(const tn_walk_forest *forest, tn_team team, size_t first_tree, size_t trees,
                   const uint64_t *keys, size_t rows, uint32_t *leaves) {
  tn_parallel_ranges(team, tn_divide_up(trees, TN_WALKS_ABREAST),
                     (double)(rows * TN_WALKS_ABREAST * TN_WALK_CYCLES), walk_groups_of_trees,
                     &(walk_job){forest, first_tree, trees, keys, rows, leaves});
}
