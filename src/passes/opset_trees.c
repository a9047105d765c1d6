#include "passes/opset_trees.h"

#include <math.h>

#include "ops/forest.h"
#include "ops/ml.h"

// Numbered as in TreeEnsemble.
enum { AVERAGE, SUM, MINIMUM, MAXIMUM };
static const char *const aggregates[] = {"AVERAGE", "SUM", "MIN", "MAX", NULL};
static const char *const transforms[] = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"};
static const char *const modes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                    "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_EQ",  "LEAF"};

enum { MAX_LISTED_NODES = 1 << 26 };

typedef TN_LIST(int64_t) integers;
typedef TN_LIST(double) reals;

// The attributes of either form. Arrays of two go by the test's outcome.
typedef struct listing {
  tn_arena *arena;
  tn_forest forest;
  integers roots, trees, ids, features, tests, outcomes_of_nan, next[2], ends[2];
  integers vote_trees, vote_ids, targets;
  reals thresholds, weights;
  integers pending;  // For each listed node, the forest's.
} listing;

static tn_status add_test(listing *l, const tn_tree_node *node, int64_t test, double threshold) {
  if (l->tests.count > MAX_LISTED_NODES)
    return tn_fail(TN_UNSUPPORTED, "its trees would grow too large");
  TN_APPEND(l->arena, l->features, node->test == TN_TREE_LEAF ? 0 : node->feature);
  TN_APPEND(l->arena, l->tests, test);
  TN_APPEND(l->arena, l->thresholds, threshold);
  TN_APPEND(l->arena, l->outcomes_of_nan, node->outcome_of_nan);
  return NULL;
}

static tn_status add_vote(listing *l, tn_tree_vote vote) {
  TN_APPEND(l->arena, l->targets, (int64_t)vote.target);
  TN_APPEND(l->arena, l->weights, vote.weight);
  return NULL;
}

static tn_status add_branch(listing *l, int outcome, size_t next, bool ends) {
  TN_APPEND(l->arena, l->next[outcome], (int64_t)next);
  TN_APPEND(l->arena, l->ends[outcome], ends);
  return NULL;
}

// A tree that is only a leaf, which TreeEnsemble spells as a test whose branches are the same.
static tn_status add_stump(listing *l, tn_tree_vote vote) {
  TN_APPEND(l->arena, l->roots, (int64_t)l->tests.count);
  TN_APPEND(l->arena, l->pending, 0);
  TN_TRY(add_test(l, &(tn_tree_node){0}, TN_TREE_AT_MOST, 0));
  for (int outcome = 0; outcome < 2; outcome++)
    TN_TRY(add_branch(l, outcome, l->targets.count, true));
  return add_vote(l, vote);
}

// A leaf of TreeEnsemble has one vote, so a tree is listed once for each vote of its fullest leaf.
static tn_status pick_vote(const listing *l, const tn_tree_node *leaf, size_t turn, int aggregate,
                           size_t *turns, tn_tree_vote *vote) {
  size_t count = leaf->votes.count;
  if (!count && aggregate > SUM) return tn_fail(TN_UNSUPPORTED, "one of its leaves has no vote");
  *turns = TN_MAX(*turns, count);
  *vote = (tn_tree_vote){0};
  if (turn < count || aggregate > SUM)
    *vote = l->forest.votes[leaf->votes.first + TN_MIN(turn, count - 1)];
  if (aggregate == AVERAGE) vote->weight /= (double)l->forest.tree_count;
  return NULL;
}

static tn_status list_tree(listing *l, uint32_t root, size_t turn, int aggregate, size_t *turns) {
  const tn_tree_node *nodes = l->forest.nodes;
  tn_tree_vote vote;
  if (nodes[root].test == TN_TREE_LEAF) {
    TN_TRY(pick_vote(l, &nodes[root], turn, aggregate, turns, &vote));
    return add_stump(l, vote);
  }
  TN_APPEND(l->arena, l->roots, (int64_t)l->tests.count);
  TN_APPEND(l->arena, l->pending, root);
  while (l->tests.count < l->pending.count) {
    const tn_tree_node *node = &nodes[l->pending.items[l->tests.count]];
    if (node->test == TN_TREE_MEMBER) return tn_fail(TN_UNSUPPORTED, "it tests membership");
    TN_TRY(add_test(l, node, node->test, node->threshold));
    for (int outcome = 0; outcome < 2; outcome++) {
      const tn_tree_node *child = &nodes[node->next[outcome]];
      bool ends = child->test == TN_TREE_LEAF;
      TN_TRY(add_branch(l, outcome, ends ? l->targets.count : l->pending.count, ends));
      if (!ends) TN_APPEND(l->arena, l->pending, node->next[outcome]);
      if (ends) TN_TRY(pick_vote(l, child, turn, aggregate, turns, &vote));
      if (ends) TN_TRY(add_vote(l, vote));
    }
  }
  return NULL;
}

static void set_list(tn_rewrite *r, const char *name, const integers *list) {
  tn_build_ints(&r->build, name, list->items, list->count);
}

static void set_tensor(tn_rewrite *r, const char *name, tn_dtype type, tn_dtype given,
                       const void *items, size_t count) {
  tn_value *held = tn_tensor_value(r, type, 1, &(int64_t){(int64_t)count}, given, items);
  if (held)
    tn_build_attribute(&r->build,
                       (tn_attribute){name, .kind = TN_ATTRIBUTE_TENSOR, .tensor = held->weight});
}

static tn_value *add_ml_node(tn_rewrite *r, const char *op_type, const char *input) {
  const tn_formula_term *source = tn_map_get_name(&r->names, input);
  tn_value *result = source ? TN_BUILD(&r->build, op_type, source->value) : NULL;
  if (!result) return NULL;
  r->build.last->domain = TN_ML_DOMAIN;
  r->build.last->opset = r->next_opset;
  return result;
}

// Names `scores`. The input and the thresholds must now be of one type.
static void add_ensemble(tn_rewrite *r, const listing *l, int aggregate, tn_transform transform,
                         int64_t width) {
  bool is_double =
      tn_need_type(r, 0) != TN_FLOAT32 || tn_need_attribute(r, "nodes_values_as_tensor");
  tn_dtype type = is_double ? TN_FLOAT64 : TN_FLOAT32;
  tn_spell(r, "rows = %s(%s)", tn_dtype_name(type),
           tn_input_facts(r, 0)->rank == 1 ? "Unsqueeze(x0, [0])" : "x0");
  if (!add_ml_node(r, "TreeEnsemble", "rows")) return;
  tn_build_int(&r->build, "aggregate_function", TN_MAX(aggregate, SUM));
  tn_build_int(&r->build, "post_transform", transform);
  tn_build_int(&r->build, "n_targets", width);
  set_list(r, "tree_roots", &l->roots);
  set_list(r, "nodes_featureids", &l->features);
  set_list(r, "nodes_missing_value_tracks_true", &l->outcomes_of_nan);
  set_list(r, "nodes_falsenodeids", &l->next[0]);
  set_list(r, "nodes_truenodeids", &l->next[1]);
  set_list(r, "nodes_falseleafs", &l->ends[0]);
  set_list(r, "nodes_trueleafs", &l->ends[1]);
  set_list(r, "leaf_targetids", &l->targets);
  set_tensor(r, "nodes_modes", TN_UINT8, TN_INT64, l->tests.items, l->tests.count);
  set_tensor(r, "nodes_splits", type, TN_FLOAT64, l->thresholds.items, l->thresholds.count);
  set_tensor(r, "leaf_weights", type, TN_FLOAT64, l->weights.items, l->weights.count);
  tn_let(r, "scores", (tn_formula_term){.value = tn_settle_node(r)});
}

static void add_labels(tn_rewrite *r, const tn_column *labels) {
  tn_spell(r, "winners = ArgMax<axis=1, keepdims=0>(scores)");
  if (labels->type != TN_STRING) {
    tn_let_list(r, "labels", labels->items, labels->count);
    tn_spell(r, "y0 = Gather:10(labels, winners)");
    return;
  }
  tn_attribute names = *tn_node_attribute(r->node, "classlabels_strings");
  names.name = "cats_strings";
  int64_t *numbers;
  if (!tn_record(r, TN_NEW(r->scratch, numbers, labels->count))) return;
  for (size_t i = 0; i < labels->count; i++) numbers[i] = (int64_t)i;
  tn_let(r, "names", (tn_formula_term){.value = add_ml_node(r, "CategoryMapper", "winners")});
  tn_build_attribute(&r->build, names);
  tn_build_ints(&r->build, "cats_int64s", numbers, labels->count);
  tn_spell(r, "y0 = names");
}

// Where the leaves of a binary classifier all vote for one class, their sum is the second's score.
static bool takes_one_score(listing *l, size_t classes, bool *has_negative) {
  for (size_t i = 0; i < l->forest.vote_count; i++) {
    if (l->forest.votes[i].target != l->forest.votes[0].target) return false;
    *has_negative |= l->forest.votes[i].weight < 0;
  }
  for (size_t i = 0; classes == 2 && i < l->forest.vote_count; i++) l->forest.votes[i].target = 0;
  return classes == 2;
}

static tn_status spell_ensemble(tn_rewrite *r) {
  tn_decoder decoder = {NULL, r->node, r->before, r->scratch};
  listing l = {r->scratch};
  tn_predictor predictor = {0};
  tn_reals base;
  int aggregate = SUM;
  bool classifies = tn_schema_attribute(r->before, "classlabels_strings");
  TN_TRY(tn_decode_forest(&decoder, r->scratch, &l.forest));
  TN_TRY(tn_decode_transform(&decoder, &predictor));
  TN_TRY(tn_decode_reals(&decoder, "base_values", &base));
  TN_TRY(classifies ? tn_decode_labels(&decoder, &predictor.labels)
                    : tn_decode_choice(&decoder, "aggregate_function", aggregates, &aggregate));
  if ((base.count && aggregate > SUM) ||
      (classifies && predictor.transform > TN_TRANSFORM_LOGISTIC))
    return tn_fail(TN_UNSUPPORTED, "TreeEnsemble cannot finish its scores in the same way");
  bool has_negative = false;
  bool is_binary = takes_one_score(&l, predictor.labels.count, &has_negative);
  for (size_t i = 0; i < l.forest.tree_count; i++)
    for (size_t turn = 0, turns = 1; turn < turns; turn++)
      TN_TRY(list_tree(&l, l.forest.roots[i], turn, aggregate, &turns));
  for (size_t i = is_binary && base.count ? base.count - 1 : 0; i < base.count; i++)
    TN_TRY(add_stump(&l, (tn_tree_vote){base.items[i], is_binary ? 0 : i}));
  // Runtimes disagree on TreeEnsemble's numbers for these transforms, so they are spelled out.
  static const char *const finishes[] = {"scores", "Softmax<axis=1>(scores)", "Sigmoid(scores)"};
  if (is_binary && predictor.transform == TN_TRANSFORM_SOFTMAX)
    return tn_fail(TN_UNSUPPORTED, "runtimes disagree on the softmax of a single score");
  if (!classifies) {
    bool is_spelled = predictor.transform < TN_COUNT_OF(finishes);
    add_ensemble(r, &l, aggregate, is_spelled ? TN_TRANSFORM_NONE : predictor.transform,
                 tn_decode_int(&decoder, "n_targets", (int64_t)TN_MAX(l.forest.targets, 1)));
    tn_spell(r, "scores = float32(scores); y0 = %s",
             finishes[is_spelled ? predictor.transform : 0]);
    return NULL;
  }
  add_ensemble(r, &l, SUM, TN_TRANSFORM_NONE, is_binary ? 1 : (int64_t)predictor.labels.count);
  if (is_binary)
    tn_spell(r, "scores = Concat<axis=1>(%d - scores, scores)",
             !predictor.transform && !has_negative);
  add_labels(r, &predictor.labels);
  tn_spell(r, "scores = float32(scores); y1 = %s", finishes[predictor.transform]);
  return NULL;
}

static void need_attributes(tn_rewrite *r) {
  for (size_t i = 0; i < r->before->attribute_count; i++)
    tn_need_attribute(r, r->before->attributes[i].name);
}

void tn_ensemble_up(tn_rewrite *r) {
  need_attributes(r);
  if (!tn_failed(r)) tn_record(r, spell_ensemble(r));
}

static size_t slots_for(const tn_tree_node *node) {
  return node->test == TN_TREE_MEMBER ? TN_MAX(node->members.count, 1) : 1;
}

// Lists a node where its slots begin. A test of membership is a chain of tests of equality.
static tn_status list_older_node(listing *l, int64_t tree, size_t first) {
  const tn_tree_node *node = &l->forest.nodes[l->pending.items[l->tests.count]];
  bool is_leaf = node->test == TN_TREE_LEAF;
  size_t children[2] = {first, first};
  for (int outcome = 2; !is_leaf && outcome--;) {
    children[outcome] = l->pending.count;
    for (size_t i = slots_for(&l->forest.nodes[node->next[outcome]]); i--;)
      TN_APPEND(l->arena, l->pending, node->next[outcome]);
  }
  for (size_t i = 0, slots = slots_for(node); i < slots; i++) {
    size_t id = l->tests.count - first;
    double threshold = is_leaf ? 0 : node->threshold;
    if (node->test == TN_TREE_MEMBER)
      threshold = node->members.count ? l->forest.members[node->members.first + i] : NAN;
    TN_APPEND(l->arena, l->trees, tree);
    TN_APPEND(l->arena, l->ids, (int64_t)id);
    TN_TRY(add_test(l, node, node->test, threshold));
    TN_TRY(add_branch(l, 0, i + 1 < slots ? id + 1 : children[0] - first, false));
    TN_TRY(add_branch(l, 1, children[1] - first, false));
    for (size_t j = 0; is_leaf && j < node->votes.count; j++) {
      TN_APPEND(l->arena, l->vote_trees, tree);
      TN_APPEND(l->arena, l->vote_ids, (int64_t)id);
      TN_TRY(add_vote(l, l->forest.votes[node->votes.first + j]));
    }
  }
  return NULL;
}

static tn_status list_older_forest(tn_rewrite *r, listing *l, tn_attribute *tests) {
  TN_TRY(tn_decode_forest(&(tn_decoder){NULL, r->node, r->before, r->scratch}, r->scratch,
                          &l->forest));
  for (size_t tree = 0; tree < l->forest.tree_count; tree++) {
    size_t first = l->tests.count;
    uint32_t root = l->forest.roots[tree];
    for (size_t i = slots_for(&l->forest.nodes[root]); i--;) TN_APPEND(l->arena, l->pending, root);
    while (l->tests.count < l->pending.count) TN_TRY(list_older_node(l, (int64_t)tree, first));
  }
  for (size_t i = 0; i < l->tests.count; i++) {
    const char *mode = modes[l->tests.items[i]];
    TN_APPEND(&r->node->graph->model->arena, tests->strings, (tn_bytes){mode, strlen(mode)});
  }
  return NULL;
}

void tn_ensemble_down(tn_rewrite *r) {
  listing l = {r->scratch};
  tn_attribute tests = {"nodes_modes", .kind = TN_ATTRIBUTE_STRINGS};
  need_attributes(r);
  uint64_t aggregate = (uint64_t)tn_need_int(r, "aggregate_function");
  uint64_t transform = (uint64_t)tn_need_int(r, "post_transform");
  if (aggregate > MAXIMUM || transform >= TN_COUNT_OF(transforms))
    tn_refuse_node(r, "its aggregate function or its transform is unknown");
  tn_dtype type = tn_need_type(r, 0) == TN_FLOAT64 ? TN_FLOAT64 : TN_FLOAT32;
  if (tn_failed(r) || !tn_record(r, list_older_forest(r, &l, &tests))) return;
  tn_spell(r, "rows = wide(x0)");
  if (!add_ml_node(r, "TreeEnsembleRegressor", "rows")) return;
  tn_build_string(&r->build, "aggregate_function", aggregates[aggregate]);
  tn_build_string(&r->build, "post_transform", transforms[transform]);
  tn_build_int(&r->build, "n_targets",
               TN_MAX(tn_need_int(r, "n_targets"), (int64_t)l.forest.targets));
  tn_build_attribute(&r->build, tests);
  set_list(r, "nodes_treeids", &l.trees);
  set_list(r, "nodes_nodeids", &l.ids);
  set_list(r, "nodes_featureids", &l.features);
  set_list(r, "nodes_missing_value_tracks_true", &l.outcomes_of_nan);
  set_list(r, "nodes_falsenodeids", &l.next[0]);
  set_list(r, "nodes_truenodeids", &l.next[1]);
  set_list(r, "target_treeids", &l.vote_trees);
  set_list(r, "target_nodeids", &l.vote_ids);
  set_list(r, "target_ids", &l.targets);
  set_tensor(r, "nodes_values_as_tensor", type, TN_FLOAT64, l.thresholds.items, l.thresholds.count);
  set_tensor(r, "target_weights_as_tensor", type, TN_FLOAT64, l.weights.items, l.weights.count);
  tn_let(r, "scores", (tn_formula_term){.value = tn_settle_node(r)});
  tn_spell(r, "y0 = like(scores, x0)");
}
