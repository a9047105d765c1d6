#include "engine/shape_tasks.h"

#include "ops/helpers.h"

typedef struct known_size {
  tn_dim size;
  const tn_value *value;
  tn_size_source source;  // Without its slot.
} known_size;

typedef struct node_state {
  const known_size **sizes;  // For each element of its output, if binding can collect them all.
  bool is_dropped;
} node_state;

typedef struct planner {
  tn_plan *plan;
  tn_segment *segment;
  tn_arena work;
  tn_map known_sizes;  // From a tn_dim.
  node_state *nodes;   // By position.
} planner;

static const tn_operand *facts_of(const planner *p, const tn_value *value) {
  return tn_known_facts(p->plan->inference, value);
}

static node_state *state_of(const planner *p, const tn_node *node) {
  return &p->nodes[p->plan->nodes[node->id].position];
}

static tn_status learn(planner *p, known_size found) {
  if (tn_dim_is_constant(found.size) || tn_map_get(&p->known_sizes, &found.size, sizeof(tn_dim)))
    return NULL;
  known_size *kept;
  TN_TRY(tn_arena_copy(&p->work, &found, sizeof found, &kept));
  return tn_map_put(&p->work, &p->known_sizes, &kept->size, sizeof(tn_dim), kept);
}

static tn_status learn_dims(planner *p, const tn_value *value) {
  const tn_operand *facts = facts_of(p, value);
  for (int i = 0; facts && i < facts->rank; i++)
    TN_TRY(learn(p, (known_size){facts->dims[i], value, {TN_SIZE_IS_DIM, .number = i}}));
  return NULL;
}

// The facts of the node's one output, if that is a scalar or a list of sizes.
static const tn_operand *sizes_made_by(const planner *p, const tn_node *node) {
  if (node->outputs.count != 1 || !p->plan->nodes[node->id].follows_shapes) return NULL;
  const tn_operand *facts = facts_of(p, node->outputs.items[0]);
  return facts && facts->symbols && facts->type == TN_INT64 && facts->rank <= 1 ? facts : NULL;
}

static tn_status find_sizes(planner *p, const tn_node *node) {
  const tn_operand *facts = sizes_made_by(p, node);
  if (!facts) return NULL;
  size_t count = tn_operand_count(facts);
  const known_size **sizes;
  TN_TRY(tn_arena_allocate(&p->work, count, sizeof(void *), &sizes));
  bool has_all = true;
  for (size_t i = 0; i < count; i++) {
    sizes[i] = tn_map_get(&p->known_sizes, &facts->symbols[i], sizeof(tn_dim));
    has_all &= sizes[i] || tn_dim_is_constant(facts->symbols[i]);
  }
  if (has_all) state_of(p, node)->sizes = sizes;
  for (size_t i = 0; !has_all && p->plan->nodes[node->id].must_fold && i < count; i++)
    TN_TRY(learn(p, (known_size){facts->symbols[i],
                                 node->outputs.items[0],
                                 {TN_SIZE_IS_ELEMENT, .number = (int64_t)i}}));
  return NULL;
}

static bool is_read(const planner *p, const tn_value *value) {
  for (const tn_use *use = value->uses; use; use = use->next)
    if (!use->node || use->graph != value->graph ||
        p->plan->nodes[use->node->id].segment != p->segment || !state_of(p, use->node)->sizes)
      return true;
  return false;
}

static size_t *slot_number(const planner *p, const tn_value *value) {
  tn_value_plan *planned = &p->plan->values[value->id];
  if (planned->segment == p->segment) return &planned->slot;
  return tn_map_get(&p->segment->input_slots, &value->id, sizeof value->id);
}

static tn_operand_source source_of(const planner *p, const tn_value *value) {
  const tn_slot *constant = value ? p->plan->values[value->id].constant : NULL;
  return (tn_operand_source){constant, value && !constant ? *slot_number(p, value) : TN_NO_SLOT};
}

static tn_status list_sizes(const planner *p, const tn_node *node, tn_shape_task *task) {
  const tn_operand *facts = sizes_made_by(p, node);
  tn_size_source *sources;
  task->rank = facts->rank;
  task->size_count = tn_operand_count(facts);
  TN_TRY(TN_NEW(&p->plan->arena, sources, task->size_count));
  task->sizes = sources;
  for (size_t i = 0; i < task->size_count; i++) {
    const known_size *known = state_of(p, node)->sizes[i];
    sources[i] = known ? known->source : (tn_size_source){.number = facts->symbols[i]};
    if (known) sources[i].slot = *slot_number(p, known->value);
  }
  return NULL;
}

static tn_status describe_task(const planner *p, const tn_operation *operation,
                               tn_shape_task *task) {
  const tn_node *node = operation->node;
  bool is_called = !state_of(p, node)->sizes;
  size_t inputs = is_called ? node->inputs.count : 0;
  *task = (tn_shape_task){*operation, tn_operation_call(operation, NULL, NULL),
                          p->plan->nodes[node->id], inputs + node->outputs.count};
  tn_operand_source *operands;
  TN_TRY(TN_NEW(&p->plan->arena, operands, task->operand_count));
  task->operands = operands;
  for (size_t i = 0; i < inputs; i++) operands[i] = source_of(p, node->inputs.items[i]);
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (output) *slot_number(p, output) = p->segment->slot_count++;
    operands[inputs + i] = source_of(p, output);
  }
  return is_called ? NULL : list_sizes(p, node, task);
}

// Nodes that are sure to be computed while binding need no steps, and no place in a Concat.
static void drop_groups(const planner *p) {
  tn_segment *segment = p->segment;
  size_t kept = 0;
  for (size_t i = 0; i < segment->groups.count; i++) {
    tn_group *group = segment->groups.items[i];
    const tn_node *node = group->head ? group->head->node : group->links[0].node;
    if (!state_of(p, node)->sizes) {
      segment->groups.items[kept++] = group;
      continue;
    }
    for (size_t j = 0; j < node->inputs.count; j++) {
      const tn_value *input = node->inputs.items[j];
      if (input && p->plan->values[input->id].joined_by == node)
        p->plan->values[input->id].joined_by = NULL;
    }
  }
  segment->groups.count = kept;
}

static tn_status plan_tasks(planner *p) {
  tn_segment *segment = p->segment;
  TN_TRY(TN_NEW(&p->work, p->nodes, segment->operations.count));
  segment->slot_count = 0;
  for (size_t i = 0; i < segment->inputs.count; i++) {
    *slot_number(p, segment->inputs.items[i].value) = segment->slot_count++;
    TN_TRY(learn_dims(p, segment->inputs.items[i].value));
  }
  for (size_t i = 0; i < segment->operations.count; i++) {
    const tn_node *node = segment->operations.items[i]->node;
    TN_TRY(find_sizes(p, node));
    for (size_t j = 0; j < node->outputs.count; j++) TN_TRY(learn_dims(p, node->outputs.items[j]));
  }
  size_t count = 0;
  for (size_t i = 0; i < segment->operations.count; i++) {
    const tn_node *node = segment->operations.items[i]->node;
    p->nodes[i].is_dropped = p->nodes[i].sizes && !is_read(p, node->outputs.items[0]);
    count += !p->nodes[i].is_dropped;
  }
  TN_TRY(TN_NEW(&p->plan->arena, segment->shape_tasks.items, count));
  for (size_t i = 0; i < segment->operations.count; i++)
    if (!p->nodes[i].is_dropped)
      TN_TRY(describe_task(p, segment->operations.items[i],
                           &segment->shape_tasks.items[segment->shape_tasks.count++]));
  drop_groups(p);
  return NULL;
}

tn_status tn_plan_shape_tasks(tn_plan *plan, tn_segment *segment) {
  planner p = {plan, segment, {plan->context}};
  tn_status status = plan_tasks(&p);
  tn_arena_free(&p.work);
  return status;
}
