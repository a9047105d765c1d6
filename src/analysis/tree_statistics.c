// Counting the trees, features and rules of an ensemble.
#include "analysis/statistics.h"
#include "graph/weight.h"
#include "ops/forest.h"

static const char *const rule_names[TN_TREE_RULE_KINDS] = {
    [TN_TREE_AT_MOST] = "BRANCH_LEQ",   [TN_TREE_BELOW] = "BRANCH_LT",
    [TN_TREE_AT_LEAST] = "BRANCH_GTE",  [TN_TREE_ABOVE] = "BRANCH_GT",
    [TN_TREE_EQUAL] = "BRANCH_EQ",      [TN_TREE_UNEQUAL] = "BRANCH_NEQ",
    [TN_TREE_MEMBER] = "BRANCH_MEMBER", [TN_TREE_LEAF] = "LEAF"};

// onnx-extended has the two older operators in a domain of its own.
bool tn_node_is_tree_ensemble(const tn_node *node) {
  const char *domain = tn_or_empty(node->domain);
  const char *type = tn_or_empty(node->op_type);
  if (strcmp(domain, "ai.onnx.ml") != 0 && strcmp(domain, "onnx_extended.ortops.optim.cpu") != 0)
    return false;
  return !strcmp(type, "TreeEnsemble") || !strcmp(type, "TreeEnsembleClassifier") ||
         !strcmp(type, "TreeEnsembleRegressor");
}

// One that is missing is empty.
static const tn_attribute *attribute(const tn_node *node, const char *name) {
  static const tn_attribute empty;
  const tn_attribute *found = tn_node_attribute(node, name);
  return found ? found : &empty;
}

typedef TN_LIST(uint8_t) rule_list;

// TN_TREE_RULE_KINDS for a name that is none of them.
static uint8_t rule_named(tn_bytes name) {
  uint8_t rule = 0;
  while (rule < TN_TREE_RULE_KINDS && (strlen(rule_names[rule]) != name.size ||
                                       memcmp(rule_names[rule], name.data, name.size) != 0))
    rule++;
  return rule;
}

// The modes are a tensor of numbers, a list of names, or names separated by commas.
static tn_status list_rules(tn_arena *arena, const tn_node *node, rule_list *rules) {
  const tn_attribute *modes = attribute(node, "nodes_modes");
  if (modes->tensor && modes->tensor->type == TN_UINT8) {
    tn_tensor *numbers;
    TN_TRY(tn_weight_borrow(node->graph->model, modes->tensor, &numbers));
    *rules = (rule_list){numbers->data, numbers->count};
    return NULL;
  }
  for (size_t i = 0; i < modes->strings.count; i++)
    TN_APPEND(arena, *rules, rule_named(modes->strings.items[i]));
  for (const char *name = tn_or_empty(modes->string.data); *name; name += *name == ',') {
    size_t length = strcspn(name, ",");
    TN_APPEND(arena, *rules, rule_named((tn_bytes){name, length}));
    name += length;
  }
  return NULL;
}

static void count_rule(tn_tree_statistics *statistics, uint8_t rule, size_t count) {
  if (rule >= TN_TREE_RULE_KINDS || !count) return;
  size_t place = 0;
  while (place < statistics->rule_count && statistics->rules[place].name != rule_names[rule])
    place++;
  statistics->rule_count = TN_MAX(statistics->rule_count, place + 1);
  statistics->rules[place].name = rule_names[rule];
  statistics->rules[place].count += count;
}

static tn_status measure(tn_arena *arena, const tn_node *node, tn_tree_statistics *statistics) {
  rule_list rules = {0};
  TN_TRY(list_rules(arena, node, &rules));
  const tn_attribute *features = attribute(node, "nodes_featureids");
  tn_map tested = {0};
  for (size_t i = 0; i < rules.count; i++) {
    count_rule(statistics, rules.items[i], 1);
    // A leaf has a feature too, which means nothing.
    if (rules.items[i] == TN_TREE_LEAF || i >= features->integers.count) continue;
    int64_t *feature = &features->integers.items[i];
    statistics->max_feature = TN_MAX(statistics->max_feature, *feature);
    TN_TRY(tn_map_put(arena, &tested, feature, sizeof *feature, feature));
  }
  statistics->features = tested.count;
  const tn_attribute *ids = attribute(node, "nodes_treeids");
  tn_map trees = {0};
  for (size_t i = 0; i < ids->integers.count; i++)
    TN_TRY(tn_map_put(arena, &trees, &ids->integers.items[i], sizeof(int64_t), statistics));
  // TreeEnsemble lists its roots and its leaves apart.
  statistics->trees = trees.count + attribute(node, "tree_roots")->integers.count;
  count_rule(statistics, TN_TREE_LEAF, attribute(node, "leaf_targetids")->integers.count);
  return NULL;
}

tn_status tn_measure_trees(const tn_node *node, tn_tree_statistics *statistics) {
  bool is_classifier = !strcmp(node->op_type, "TreeEnsembleClassifier");
  size_t classes = attribute(node, "classlabels_int64s")->integers.count +
                   attribute(node, "classlabels_strings")->strings.count;
  *statistics = (tn_tree_statistics){
      is_classifier, .max_feature = -1,
      .outputs = is_classifier ? (int64_t)classes : attribute(node, "n_targets")->integer};
  tn_arena arena = {node->graph->model->arena.context};
  tn_status status = measure(&arena, node, statistics);
  tn_arena_free(&arena);
  return status;
}
