// Looking at a node's surroundings, and replacing it.
#include "passes/optimizer.h"

// Looking through a node's outputs once for each of them must not become quadratic.
enum { MAX_SEARCHED_OUTPUTS = 256 };

const tn_operand *tn_facts(const tn_optimizer *o, const tn_value *value) {
  static const tn_operand unknown = {.rank = -1};
  const tn_operand *facts = tn_known_facts(&o->inference, value);
  return facts ? facts : &unknown;
}

bool tn_same_shape(const tn_operand *a, const tn_operand *b) {
  return a->rank >= 0 && a->rank == b->rank &&
         !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}

tn_value_notes tn_notes(const tn_optimizer *o, const tn_value *value) {
  return value->id < o->round.notes.count ? o->round.notes.items[value->id] : (tn_value_notes){0};
}

tn_status tn_set_notes(tn_optimizer *o, const tn_value *value, tn_value_notes notes) {
  while (o->round.notes.count <= value->id)
    TN_APPEND(&o->inference.arena, o->round.notes, (tn_value_notes){0});
  o->round.notes.items[value->id] = notes;
  return NULL;
}

bool tn_is_in_reach(const tn_value *value, const tn_graph *graph) {
  if (!value || !tn_value_is_defined(value)) return false;
  while (graph != value->graph && graph->owner) graph = graph->owner->graph;
  return graph == value->graph;
}

tn_node *tn_source(const tn_optimizer *o, const tn_node *node, size_t index, const char *op_type) {
  const tn_value *input = tn_node_input(node, index);
  tn_node *source = input ? input->producer : NULL;
  if (!source || !tn_known_operation(&o->inference, source) || source->outputs.items[0] != input)
    return NULL;
  return tn_node_is(source, op_type ? op_type : source->op_type) ? source : NULL;
}

tn_node *tn_own_source(const tn_optimizer *o, const tn_node *node, size_t index,
                       const char *op_type) {
  tn_node *source = tn_source(o, node, index, op_type);
  return source && source->graph == node->graph && !node->inputs.items[index]->uses->next ? source
                                                                                          : NULL;
}

bool tn_read_list(const tn_optimizer *o, const tn_node *node, const char *name, size_t index,
                  tn_short_list *list) {
  const tn_attribute *attribute = tn_node_attribute(node, name);
  list->count = 0;
  if (!attribute && !tn_node_input(node, index)) return true;
  const tn_operand *facts = tn_input_facts(o, node, index);
  if (!attribute && !facts->data) return false;
  size_t count = attribute ? attribute->integers.count : tn_operand_count(facts);
  if (count > TN_COUNT_OF(list->items)) return false;
  for (; list->count < count; list->count++)
    list->items[list->count] = attribute
                                   ? attribute->integers.items[list->count]
                                   : tn_element_integer(facts->type, facts->data, list->count);
  return true;
}

tn_builder tn_start_rewrite(const tn_node *node) {
  tn_builder b = tn_builder_at(node);
  // Exporters' names are long, and every byte counts against the limit.
  b.stem = "c";
  return b;
}

void tn_build_reshaping(tn_builder *b, const char *op_type, tn_value *x,
                        const tn_short_list *list) {
  const char *name = strcmp(op_type, "Reshape") ? "axes" : "shape";
  if (!tn_schema_attribute(tn_find_schema("", op_type, b->opset), name)) {
    TN_BUILD(b, op_type, x, tn_build_list(b, list->items, list->count));
    return;
  }
  TN_BUILD(b, op_type, x);
  tn_build_ints(b, name, list->items, list->count);
}

void tn_retire(tn_node *node) {
  // What a longer list would hold goes with the dead nodes at the end of the round.
  tn_node *waiting[64] = {node};
  tn_node_remove(node);
  for (size_t count = 1; count;) {
    const tn_node *gone = waiting[--count];
    for (size_t i = 0; i < gone->inputs.count && count < TN_COUNT_OF(waiting); i++) {
      const tn_value *input = gone->inputs.items[i];
      if (!input || input->uses || !input->producer ||
          input->producer->outputs.count > MAX_SEARCHED_OUTPUTS || tn_node_is_used(input->producer))
        continue;
      waiting[count] = input->producer;
      tn_node_remove(waiting[count++]);
    }
  }
}

tn_status tn_finish_rewrite(tn_builder *b, tn_node *node) {
  tn_build_result(b, node->outputs.items[0]);
  TN_TRY(b->error);
  b->last->name = node->name;
  b->last->extras = node->extras;
  tn_retire(node);
  return NULL;
}

tn_status tn_reissue(tn_builder *b, tn_node *node, tn_node *like, tn_value *const *inputs,
                     size_t count) {
  TN_TRY(b->error);
  tn_value *result = node->outputs.items[0];
  TN_TRY(tn_node_rewire(like, like->inputs.items, like->outputs.items, &b->last));
  while (!inputs[count - 1]) count--;
  TN_TRY(tn_node_set_inputs(b->last, inputs, count));
  if (like != node) {
    tn_build_result(b, result);
    tn_retire(node);
  }
  tn_retire(like);
  return NULL;
}

tn_status tn_reissue_with(tn_optimizer *o, tn_builder *b, tn_node *node, size_t index,
                          tn_value *input) {
  tn_value **inputs;
  TN_TRY(b->error);
  TN_TRY(tn_arena_copy(&o->scratch, node->inputs.items, node->inputs.count * sizeof(tn_value *),
                       &inputs));
  inputs[index] = input;
  return tn_reissue(b, node, node, inputs, node->inputs.count);
}

static void redirect_readers(tn_value *value, tn_value *equal) {
  for (tn_use *use = value->uses, *next; use; use = next) {
    next = use->next;
    if (use->node) tn_use_redirect(use, equal);
  }
}

static bool can_take_name(const tn_optimizer *o, const tn_value *equal, const tn_value *output) {
  return equal->producer && equal->producer->outputs.count <= MAX_SEARCHED_OUTPUTS &&
         equal->graph == output->graph && !tn_notes(o, equal).is_output;
}

static void hand_over(tn_value *equal, tn_value *output) {
  tn_node *producer = equal->producer;
  tn_value_detach(output);
  for (size_t i = 0; i < producer->outputs.count; i++)
    if (producer->outputs.items[i] == equal) producer->outputs.items[i] = output;
  output->producer = producer;
  equal->producer = NULL;
  tn_value_replace_uses(equal, output);
}

bool tn_can_bypass(const tn_optimizer *o, const tn_value *output) {
  enum { SEQUENCE_OPSET = 13, CONTAINER_IDENTITY_OPSET = 16 };
  if (!tn_notes(o, output).is_output) return true;
  const tn_operand *facts = tn_facts(o, output);
  if (!facts->type) return o->opset < SEQUENCE_OPSET || o->opset >= CONTAINER_IDENTITY_OPSET;
  if (!tn_dtype_is_container(facts->type)) return true;
  bool has_maps = facts->type == TN_MAP || !facts->inner || facts->inner->type == TN_MAP;
  return o->opset >= CONTAINER_IDENTITY_OPSET && !has_maps;
}

tn_status tn_bypass_outputs(tn_optimizer *o, tn_node *node, tn_value *const *equals, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tn_value *output = node->outputs.items[i];
    if (!output) continue;
    if (!tn_notes(o, output).is_output) {
      tn_value_replace_uses(output, equals[i]);
    } else if (can_take_name(o, equals[i], output)) {
      hand_over(equals[i], output);
    } else {
      redirect_readers(output, equals[i]);
      if (tn_node_is(node, "Identity")) return NULL;
      tn_builder b = tn_start_rewrite(node);
      TN_BUILD(&b, "Identity", equals[i]);
      tn_build_result(&b, output);
      TN_TRY(b.error);
    }
  }
  tn_retire(node);
  return NULL;
}
