#include "graph/match.h"

// What is still to be matched, as a list on the stack, so that a failure can backtrack.
typedef struct goal {
  int entry;
  tn_value *value;
  const struct goal *rest;
} goal;

static bool is_inner(const tn_pattern *pattern, const tn_match *match, const tn_node *node) {
  for (int i = 0; node && i < TN_MAX_PATTERN; i++)
    if (match->values[i] && pattern[i].op_type && match->values[i]->producer == node) return true;
  return false;
}

static bool is_sealed(const tn_pattern *pattern, const tn_match *match) {
  for (int i = 1; i < TN_MAX_PATTERN; i++) {
    const tn_value *value = match->values[i];
    if (!value) continue;
    // A replacement reads the leaves, so none may be made by a node that it removes.
    if (!pattern[i].op_type && is_inner(pattern, match, value->producer)) return false;
    if (!pattern[i].op_type) continue;
    if (value->graph != match->values[0]->graph) return false;
    for (const tn_use *use = value->uses; use; use = use->next)
      if (!is_inner(pattern, match, use->node)) return false;
  }
  return true;
}

static bool solve(const tn_pattern *pattern, const goal *next, tn_match *match);

static bool solve_inputs(const tn_pattern *pattern, const goal *next, bool swapped,
                         tn_match *match) {
  const int *entries = pattern[next->entry].inputs;
  goal inputs[TN_MAX_PATTERN_INPUTS];
  const goal *rest = next->rest;
  for (size_t i = 0; i < TN_MAX_PATTERN_INPUTS && entries[i]; i++) {
    inputs[i] = (goal){entries[i], tn_node_input(next->value->producer, swapped ? 1 - i : i), rest};
    rest = &inputs[i];
  }
  return solve(pattern, rest, match);
}

static bool solve(const tn_pattern *pattern, const goal *next, tn_match *match) {
  if (!next) return is_sealed(pattern, match);
  tn_value **bound = &match->values[next->entry];
  if (!next->value) return false;
  if (*bound) return *bound == next->value && solve(pattern, next->rest, match);
  const char *op_type = pattern[next->entry].op_type;
  const tn_node *node = next->value->producer;
  if (op_type && !tn_node_is(node, op_type)) return false;
  *bound = next->value;
  if (solve_inputs(pattern, next, false, match)) return true;
  bool commutes = op_type && (tn_node_is(node, "Add") || tn_node_is(node, "Mul"));
  if (commutes && solve_inputs(pattern, next, true, match)) return true;
  *bound = NULL;
  return false;
}

bool tn_match_pattern(const tn_pattern *pattern, tn_value *result, tn_match *match) {
  if (!result || !tn_node_is(result->producer, pattern[0].op_type)) return false;
  *match = (tn_match){0};
  return solve(pattern, &(goal){0, result, NULL}, match);
}
