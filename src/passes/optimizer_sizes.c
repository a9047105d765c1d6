// Arithmetic on sizes that are not known until the model runs.
#include "passes/optimizer.h"

static bool is_positive(tn_optimizer *o, tn_dim size) {
  tn_symbols *symbols = &o->inference.symbols;
  return tn_dim_is_nonnegative(symbols, tn_dim_sub(symbols, size, 1));
}

bool tn_constant_target(tn_optimizer *o, const tn_operand *from, const tn_operand *to,
                        int open_axis, tn_short_list *target) {
  if (to->rank < 0) return false;
  target->count = (size_t)to->rank;
  int opened = -1;
  bool others_may_be_empty = false;
  for (int i = 0; i < to->rank; i++) {
    tn_dim size = to->dims[i];
    if (tn_dim_is_constant(size) && size > 0) {
      target->items[i] = size;
    } else if (i < from->rank && size == from->dims[i]) {
      target->items[i] = 0;
      others_may_be_empty |= !is_positive(o, size);
    } else if (opened < 0) {
      target->items[opened = i] = -1;
    } else {
      return false;
    }
  }
  // Beside a size of 0, a -1 could be anything.
  return opened < 0 || opened == open_axis || !others_may_be_empty;
}

tn_status tn_fix_reshape_target(tn_optimizer *o, tn_node *node) {
  tn_value *given = tn_node_input(node, 1);
  if (!given || tn_value_is_constant(given)) return NULL;
  const tn_operand *facts = tn_facts(o, given);
  int open_axis = -1;
  // A -1 that is already there fails on the same inputs as before, unless zeros meant another
  // thing.
  bool is_comparable = facts->symbols && !tn_int_attribute(node, "allowzero", 0);
  for (int i = 0; is_comparable && i < (int)tn_operand_count(facts); i++)
    if (facts->symbols[i] == -1) open_axis = i;
  tn_short_list target;
  if (!tn_constant_target(o, tn_input_facts(o, node, 0), tn_result_facts(o, node), open_axis,
                          &target))
    return NULL;
  tn_builder b = tn_start_rewrite(node);
  tn_build_reshaping(&b, "Reshape", node->inputs.items[0], &target);
  return tn_finish_rewrite(&b, node);
}

// The sizes that a value holds, in a form that is its own key.
typedef struct size_list {
  int64_t type, rank;
  tn_dim sizes[TN_MAX_RANK];
} size_list;

static bool holds_sizes(const tn_operand *facts) {
  return facts->symbols && (facts->rank == 0 || facts->rank == 1) &&
         tn_operand_is_concrete(facts) && tn_operand_count(facts) <= TN_MAX_RANK;
}

static tn_status remember(tn_optimizer *o, tn_map *map, const void *key, size_t size,
                          tn_value *value) {
  TN_TRY(tn_arena_copy(&o->inference.arena, key, size, &key));
  return tn_map_put(&o->inference.arena, map, key, size, value);
}

static tn_status remember_shape(tn_optimizer *o, tn_value *shape) {
  const tn_operand *facts = tn_facts(o, shape);
  for (size_t i = 0; i < tn_operand_count(facts); i++) {
    const tn_dim *size = &facts->symbols[i];
    if (!tn_dim_is_constant(*size) &&
        !tn_is_in_reach(tn_map_get(&o->round.shapes, size, sizeof *size), shape->graph))
      TN_TRY(remember(o, &o->round.shapes, size, sizeof *size, shape));
  }
  return NULL;
}

// The result of an earlier Shape that holds all the sizes, and where.
static tn_value *find_holder(const tn_optimizer *o, const tn_node *node, int64_t *places) {
  const tn_operand *wanted = tn_result_facts(o, node);
  size_t count = tn_operand_count(wanted);
  for (size_t lead = 0; lead < count; lead++) {
    tn_value *shape = tn_map_get(&o->round.shapes, &wanted->symbols[lead], sizeof(tn_dim));
    const tn_operand *held = tn_facts(o, shape);
    if (!tn_is_in_reach(shape, node->graph) || !holds_sizes(held)) continue;
    size_t found = 0;
    for (; found < count; found++) {
      int64_t *place = &places[found];
      for (*place = 0; *place < held->dims[0] && held->symbols[*place] != wanted->symbols[found];)
        ++*place;
      if (*place == held->dims[0]) break;
    }
    if (found == count) return shape;
  }
  return NULL;
}

// However the sizes were come by, one Gather from a shape that has them is no more work.
static tn_status gather_from_shape(tn_optimizer *o, tn_node *node) {
  const tn_operand *facts = tn_result_facts(o, node);
  int64_t places[TN_MAX_RANK];
  tn_value *shape = facts->type == TN_INT64 ? find_holder(o, node, places) : NULL;
  if (!shape || shape == node->outputs.items[0] || shape == node->inputs.items[0]) return NULL;
  tn_builder b = tn_start_rewrite(node);
  TN_BUILD(&b, "Gather", shape,
           tn_build_constant(&b, TN_INT64, facts->rank, facts->dims, TN_INT64, places));
  return tn_finish_rewrite(&b, node);
}

tn_status tn_shorten_size_arithmetic(tn_optimizer *o, tn_node *node) {
  tn_value *result = node->outputs.items[0];
  const tn_operand *facts = tn_facts(o, result);
  if (node->outputs.count != 1 || !holds_sizes(facts)) return NULL;
  size_list key = {facts->type, facts->rank};
  size_t size = tn_operand_count(facts) * sizeof(tn_dim);
  memcpy(key.sizes, facts->symbols, size);
  size += offsetof(size_list, sizes);
  tn_value *earlier = tn_map_get(&o->round.size_lists, &key, size);
  if (earlier != result && tn_is_in_reach(earlier, node->graph)) return tn_bypass(o, node, earlier);
  if (tn_node_is(node, "Shape"))
    TN_TRY(remember_shape(o, result));
  else if (!tn_node_is(node, "Identity"))
    TN_TRY(gather_from_shape(o, node));
  return node->removed ? NULL : remember(o, &o->round.size_lists, &key, size, result);
}
