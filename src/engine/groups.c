// Fusion: gathering a segment's nodes into groups.
#include "engine/fast.h"
#include "graph/edit.h"

static bool serves(const tn_fast_operator *fast, const tn_node *node) {
  if (!fast->domain) return tn_node_is(node, fast->op_type);
  // A user's operator may have any domain and name, so those do not prove it to be the engine's.
  if (!node->descriptor && !strcmp(fast->domain, TN_ENGINE_DOMAIN)) return false;
  return node->domain && !strcmp(node->domain, fast->domain) &&
         !strcmp(node->op_type, fast->op_type);
}

static const tn_fast_operator *find_fast_operator(const tn_operation *operation) {
  static const tn_fast_operator *const lists[] = {tn_attention_steps,
                                                  tn_convolution_steps,
                                                  tn_image_steps,
                                                  tn_index_steps,
                                                  tn_integer_steps,
                                                  tn_matmul_steps,
                                                  tn_movement_steps,
                                                  tn_recurrent_steps,
                                                  tn_row_steps,
                                                  tn_sampling_steps,
                                                  tn_transposed_convolution_steps,
                                                  tn_typed_steps};
  if (operation->op->restride) return &tn_view_step;
  for (size_t i = 0; i < TN_COUNT_OF(lists); i++)
    for (const tn_fast_operator *fast = lists[i]; fast->op_type; fast++)
      if (serves(fast, operation->node)) return fast;
  return NULL;
}

size_t tn_find_readers(const tn_plan *plan, const tn_value *value, const tn_node *readers[2]) {
  size_t count = 0;
  for (const tn_use *use = value->uses; use; use = use->next) {
    if (!use->node || use->graph != value->graph ||
        plan->nodes[use->node->id].segment != plan->values[value->id].segment)
      return SIZE_MAX;
    if (tn_known_operation(plan->inference, use->node)->op->flags & TN_OPERATOR_READS_SHAPE_ONLY)
      continue;
    if (count == 2) return SIZE_MAX;
    readers[count++] = use->node;
  }
  return count;
}

static const tn_node *sole_reader(const tn_plan *plan, const tn_value *value) {
  const tn_node *readers[2];
  size_t count = tn_find_readers(plan, value, readers);
  return count == 1 || (count == 2 && readers[0] == readers[1]) ? readers[0] : NULL;
}

typedef struct grouper {
  tn_plan *plan;
  tn_group **ending_at;  // By position: a group runs where its last node stood.
  bool *is_taken;
} grouper;

// Follows the chain from `value`, and moves `*last` to its last node.
static tn_status extend_chain(grouper *g, tn_group *group, const tn_fused_link *first,
                              const tn_value *value, size_t *last) {
  tn_plan *plan = g->plan;
  TN_LIST(tn_fused_link) links = {0};
  if (first) TN_APPEND(&plan->arena, links, *first);
  for (const tn_node *next; value && (next = sole_reader(plan, value));) {
    tn_fused_link link;
    const tn_node_plan *place = &plan->nodes[next->id];
    if (g->is_taken[place->position] || place->follows_shapes ||
        !tn_describe_link(plan, next, value, &link))
      break;
    TN_APPEND(&plan->arena, links, link);
    g->is_taken[place->position] = true;
    *last = place->position;
    value = link.output;
  }
  group->links = links.items;
  group->link_count = links.count;
  return NULL;
}

static tn_status start_group(grouper *g, const tn_operation *operation, size_t position) {
  tn_plan *plan = g->plan;
  const tn_node *node = operation->node;
  tn_group *group;
  TN_TRY(TN_NEW(&plan->arena, group, 1));
  // Binding may compute such a node by itself, so nothing is fused with it.
  bool stands_alone = plan->nodes[node->id].follows_shapes;
  const tn_value *result = tn_node_output(node, 0);
  tn_fused_link link;
  if (tn_describe_link(plan, node, NULL, &link)) {
    TN_TRY(extend_chain(g, group, &link, stands_alone ? NULL : result, &position));
  } else {
    *group = (tn_group){.head = operation, .fast = find_fast_operator(operation), .result = result};
    TN_TRY(tn_add_labels(&plan->arena, &group->labels, node));
    const tn_fast_operator *fast = stands_alone ? NULL : group->fast;
    // The group runs where its last link stood, which could be after a reader of another output.
    if (fast && (fast->describe_weights || fast->takes_links) && node->outputs.count == 1)
      TN_TRY(extend_chain(g, group, NULL, result, &position));
    if (fast && fast->describe_weights) TN_TRY(tn_plan_weights(plan, group));
    if (fast && fast->prepare && result) TN_TRY(fast->prepare(plan, group));
  }
  g->ending_at[position] = group;
  return NULL;
}

tn_status tn_form_groups(tn_plan *plan, tn_segment *segment) {
  size_t count = segment->operations.count;
  grouper g = {plan};
  TN_TRY(TN_NEW(&plan->arena, g.ending_at, count));
  TN_TRY(TN_NEW(&plan->arena, g.is_taken, count));
  for (size_t i = 0; i < count; i++) {
    if (!g.is_taken[i]) TN_TRY(start_group(&g, segment->operations.items[i], i));
    if (g.ending_at[i]) TN_APPEND(&plan->arena, segment->groups, g.ending_at[i]);
  }
  return NULL;
}
