// Finding attention among a segment's groups, backwards from each product.
#include "engine/attention_pattern.h"

#include "graph/weight.h"
#include "ops/elementwise.h"

// Bounds the search, which tries both inputs of every sum.
enum { MAX_VISITS = 256 };

typedef struct finder {
  const tn_plan *plan;
  const tn_segment *segment;
  bool *is_free;  // By position: a group has the node, apart from packed weights and patterns.
  tn_attention_pattern pattern;
  int visits;
} finder;

static bool *freedom_of(const finder *f, const tn_node *node) {
  return &f->is_free[f->plan->nodes[node->id].position];
}

static bool is_available(const finder *f, const tn_node *node) {
  if (!node || f->plan->nodes[node->id].segment != f->segment || !*freedom_of(f, node))
    return false;
  return !f->plan->nodes[node->id].follows_shapes && tn_node_output(node, 0);
}

static const tn_node *only_reader(const finder *f, const tn_value *value) {
  const tn_node *readers[2];
  return tn_find_readers(f->plan, value, readers) == 1 ? readers[0] : NULL;
}

// The node that makes a value for one reader alone, if the step could stand for it.
static const tn_node *private_producer(const finder *f, const tn_value *value) {
  return is_available(f, value->producer) && only_reader(f, value) ? value->producer : NULL;
}

// An Expand counts, since binding checks that the number of elements stays.
static bool is_reshape(const tn_node *node) {
  static const char *const names[] = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Expand"};
  for (size_t i = 0; i < TN_COUNT_OF(names); i++)
    if (tn_node_is(node, names[i])) return true;
  return false;
}

static const struct {
  const char *op_type;
  size_t source, operand;
  tn_score_kind kind;
} terms[] = {
    {"Add", 0, 1, TN_SCORE_ADD},      {"Add", 1, 0, TN_SCORE_ADD},
    {"Mul", 0, 1, TN_SCORE_MULTIPLY}, {"Mul", 1, 0, TN_SCORE_MULTIPLY},
    {"Sub", 0, 1, TN_SCORE_SUBTRACT}, {"Div", 0, 1, TN_SCORE_DIVIDE},
    {"Max", 0, 1, TN_SCORE_AT_LEAST}, {"Max", 1, 0, TN_SCORE_AT_LEAST},
    {"Where", 1, 0, TN_SCORE_KEEP},   {"Where", 2, 0, TN_SCORE_FILL},
};

// Whether the node is the term in that row of the table.
static bool describe_term(const finder *f, const tn_node *node, size_t row,
                          tn_attention_stage *stage) {
  if (!tn_node_is(node, terms[row].op_type)) return false;
  tn_value *const *inputs = node->inputs.items;
  bool selects = tn_node_is(node, "Where");
  const tn_formula_params *params = tn_known_operation(f->plan->inference, node)->params;
  if (!selects && (node->inputs.count != 2 || (params && params->has_axis))) return false;
  *stage = (tn_attention_stage){node,
                                inputs[terms[row].source],
                                TN_STAGE_TERM,
                                terms[row].kind,
                                inputs[terms[row].operand],
                                selects ? inputs[3 - terms[row].source] : NULL};
  return true;
}

static bool push(tn_attention_stages *stages, tn_attention_stage stage) {
  if (stages->count == TN_MAX_ATTENTION_STAGES) return false;
  stages->items[stages->count++] = stage;
  return true;
}

static bool find_scores(finder *f, const tn_value *value);

static bool find_scores_through(finder *f, tn_attention_stage stage) {
  if (!push(&f->pattern.scores, stage)) return false;
  if (find_scores(f, stage.source)) return true;
  f->pattern.scores.count--;
  return false;
}

static bool find_scores(finder *f, const tn_value *value) {
  const tn_node *node = private_producer(f, value);
  if (!node || f->visits++ == MAX_VISITS) return false;
  if (tn_node_is(node, "MatMul")) {
    f->pattern.scoring = node;
    return true;
  }
  if (is_reshape(node))
    return find_scores_through(f,
                               (tn_attention_stage){node, node->inputs.items[0], TN_STAGE_RESHAPE});
  tn_attention_stage stage;
  for (size_t row = 0; row < TN_COUNT_OF(terms) && f->visits < MAX_VISITS; row++)
    if (describe_term(f, node, row, &stage) && find_scores_through(f, stage)) return true;
  return false;
}

// Where(IsNaN(weights), 0, weights). Returns the node that makes the weights.
static const tn_node *pass_guard(finder *f, const tn_node *where) {
  const tn_node *test = private_producer(f, where->inputs.items[0]);
  const tn_value *weights = where->inputs.items[2];
  const tn_node *readers[2];
  float zero;
  if (!tn_node_is(test, "IsNaN") || test->inputs.items[0] != weights ||
      !tn_value_scalar(where->inputs.items[1], 0, &zero) || zero != 0 ||
      !is_available(f, weights->producer) || tn_find_readers(f->plan, weights, readers) != 2)
    return NULL;
  f->pattern.guard[0] = test;
  f->pattern.guard[1] = where;
  return weights->producer;
}

static bool find_weights(finder *f, const tn_value *value) {
  const tn_node *node;
  for (; is_reshape(node = private_producer(f, value)); value = node->inputs.items[0])
    if (!push(&f->pattern.scores,
              (tn_attention_stage){node, node->inputs.items[0], TN_STAGE_RESHAPE}))
      return false;
  if (tn_node_is(node, "Where")) node = pass_guard(f, node);
  return tn_node_is(node, "Softmax") &&
         find_scores_through(f,
                             (tn_attention_stage){node, node->inputs.items[0], TN_STAGE_SOFTMAX});
}

static bool has_one_element(const finder *f, const tn_value *value) {
  const tn_operand *facts = tn_known_facts(f->plan->inference, value);
  for (int i = 0; i < facts->rank; i++)
    if (facts->dims[i] != 1) return false;
  return facts->rank >= 0;
}

static bool describe_factor(const finder *f, const tn_node *node, bool may_scale,
                            tn_attention_stage *stage) {
  if (is_reshape(node) || tn_node_is(node, "Transpose")) {
    *stage = (tn_attention_stage){node, node->inputs.items[0],
                                  is_reshape(node) ? TN_STAGE_RESHAPE : TN_STAGE_TRANSPOSE};
    return true;
  }
  for (size_t row = 0; may_scale && row < TN_COUNT_OF(terms); row++)
    if (describe_term(f, node, row, stage) && has_one_element(f, stage->operand) &&
        (stage->kind == TN_SCORE_MULTIPLY || stage->kind == TN_SCORE_DIVIDE))
      return true;
  return false;
}

static void find_factor(finder *f, int factor, const tn_value *value) {
  tn_attention_stage stage;
  for (; describe_factor(f, private_producer(f, value), factor != TN_VALUES, &stage);
       value = stage.source)
    if (!push(&f->pattern.factors[factor], stage)) return;
}

static void find_followers(finder *f) {
  const tn_value *result = f->pattern.mixing->outputs.items[0];
  const tn_node *next = only_reader(f, result);
  if (is_reshape(next) && is_available(f, next)) {
    f->pattern.reshape = next;
    next = only_reader(f, next->outputs.items[0]);
  }
  if (tn_node_is(next, "Transpose")) f->pattern.transpose = next;
}

static bool find_pattern(finder *f, const tn_node *node) {
  if (!tn_node_is(node, "MatMul") || !is_available(f, node) ||
      tn_known_facts(f->plan->inference, node->outputs.items[0])->type != TN_FLOAT32)
    return false;
  f->pattern = (tn_attention_pattern){.mixing = node};
  f->visits = 0;
  if (!find_weights(f, node->inputs.items[0])) return false;
  // No later pattern can start at this product, or lead up through the Reshape.
  *freedom_of(f, node) = false;
  find_factor(f, TN_QUERIES, f->pattern.scoring->inputs.items[0]);
  find_factor(f, TN_KEYS, f->pattern.scoring->inputs.items[1]);
  find_factor(f, TN_VALUES, node->inputs.items[1]);
  find_followers(f);
  if (f->pattern.reshape) *freedom_of(f, f->pattern.reshape) = false;
  return true;
}

tn_status tn_find_attention(tn_plan *plan, tn_segment *segment) {
  finder f = {plan, segment};
  TN_TRY(TN_NEW(&plan->arena, f.is_free, segment->operations.count));
  for (size_t i = 0; i < segment->groups.count; i++) {
    const tn_group *group = segment->groups.items[i];
    if (group->head && !group->weights) *freedom_of(&f, group->head->node) = true;
    for (size_t j = 0; j < group->link_count; j++) *freedom_of(&f, group->links[j].node) = true;
  }
  for (size_t i = 0; i < segment->operations.count; i++) {
    if (!find_pattern(&f, segment->operations.items[i]->node)) continue;
    tn_attention_pattern *found;
    TN_TRY(tn_arena_copy(&plan->arena, &f.pattern, sizeof f.pattern, &found));
    TN_APPEND(&plan->arena, segment->attentions, found);
  }
  return NULL;
}
