// Nodes that compute what another does, and weights that hold what another does.
#include "graph/weight.h"
#include "passes/optimizer.h"

typedef struct key {
  tn_arena *arena;
  char *bytes;
  size_t size, capacity;
} key;

// The size goes first, so that different lists of parts give different keys.
static tn_status add_part(key *k, const void *part, size_t size) {
  size_t end = k->size + sizeof size + size;
  if (end > k->capacity) {
    const char *old = k->bytes;
    k->capacity = 2 * end + 256;
    TN_TRY(tn_arena_reserve(k->arena, k->capacity, 1, &k->bytes));
    if (old) memcpy(k->bytes, old, k->size);
  }
  memcpy(k->bytes + k->size, &size, sizeof size);
  if (size) memcpy(k->bytes + k->size + sizeof size, part, size);
  k->size = end;
  return NULL;
}

#define ADD_LIST(k, list) add_part(k, (list).items, (list).count * sizeof *(list).items)

static tn_status put(tn_optimizer *o, tn_map *map, const key *k, void *value) {
  const char *kept;
  TN_TRY(tn_arena_copy(&o->inference.arena, k->bytes, k->size, &kept));
  return tn_map_put(&o->inference.arena, map, kept, k->size, value);
}

static tn_status add_kind(key *k, const tn_weight *weight) {
  TN_TRY(add_part(k, &weight->type, sizeof weight->type));
  return ADD_LIST(k, weight->dims);
}

// An attribute that cannot be compared adds its address, which no other has.
static tn_status add_attribute(tn_optimizer *o, key *k, const tn_attribute *attribute) {
  TN_TRY(add_part(k, attribute->name, strlen(attribute->name)));
  switch (tn_attribute_kind_of(attribute)) {
    case TN_ATTRIBUTE_FLOAT: return add_part(k, &attribute->real, sizeof attribute->real);
    case TN_ATTRIBUTE_INT: return add_part(k, &attribute->integer, sizeof attribute->integer);
    case TN_ATTRIBUTE_STRING: return add_part(k, attribute->string.data, attribute->string.size);
    case TN_ATTRIBUTE_FLOATS: return ADD_LIST(k, attribute->reals);
    case TN_ATTRIBUTE_INTS: return ADD_LIST(k, attribute->integers);
    case TN_ATTRIBUTE_STRINGS:
      TN_TRY(add_part(k, &attribute->strings.count, sizeof attribute->strings.count));
      for (size_t i = 0; i < attribute->strings.count; i++)
        TN_TRY(add_part(k, attribute->strings.items[i].data, attribute->strings.items[i].size));
      return NULL;
    default: break;
  }
  tn_tensor *tensor = NULL;
  if (attribute->tensor && attribute->tensor->type != TN_STRING)
    TN_TRY(tn_excuse(tn_weight_borrow(o->model, attribute->tensor, &tensor)));
  if (!tensor || !attribute->tensor->tensor) return add_part(k, &attribute, sizeof(void *));
  TN_TRY(add_kind(k, attribute->tensor));
  return add_part(k, tensor->data, tn_tensor_bytes(tensor));
}

static tn_status describe_node(tn_optimizer *o, const tn_node *node, key *k) {
  const tn_operator *op = tn_known_operation(&o->inference, node)->op;
  TN_TRY(add_part(k, &op, sizeof(void *)));
  TN_TRY(add_part(k, &node->outputs.count, sizeof node->outputs.count));
  bool commutes = (tn_node_is(node, "Add") || tn_node_is(node, "Mul")) && !node->attributes.count;
  tn_value *const *inputs = node->inputs.items;
  if (commutes && inputs[0]->id > inputs[1]->id)
    return add_part(k, (tn_value *const[]){inputs[1], inputs[0]}, 2 * sizeof(tn_value *));
  TN_TRY(add_part(k, inputs, node->inputs.count * sizeof(tn_value *)));
  for (size_t i = 0; i < node->attributes.count; i++)
    TN_TRY(add_attribute(o, k, node->attributes.items[i]));
  return NULL;
}

static bool can_stand_for(const tn_optimizer *o, const tn_node *earlier, const tn_node *node) {
  if (!earlier || earlier->removed) return false;
  for (size_t i = 0; i < node->outputs.count; i++) {
    const tn_value *output = node->outputs.items[i];
    if (output &&
        (!tn_is_in_reach(earlier->outputs.items[i], node->graph) || !tn_can_bypass(o, output)))
      return false;
  }
  return true;
}

tn_status tn_merge_duplicate(tn_optimizer *o, tn_node *node) {
  // Runtimes fuse a quantized operator with the nodes around it, and want those to be its own.
  if (tn_known_operation(&o->inference, node)->op->flags & TN_OPERATOR_RANDOM ||
      tn_node_is(node, "Identity") || tn_node_is(node, "QuantizeLinear") ||
      tn_node_is(node, "DequantizeLinear"))
    return NULL;
  key k = {&o->scratch};
  TN_TRY(describe_node(o, node, &k));
  tn_node *earlier = tn_map_get(&o->round.nodes, k.bytes, k.size);
  if (!can_stand_for(o, earlier, node)) return put(o, &o->round.nodes, &k, node);
  return tn_bypass_outputs(o, node, earlier->outputs.items, node->outputs.count);
}

// Weights are told apart in stages, each only when the one before finds two alike: by type and
// shape, which reads nothing, then by a few elements, and then by all.
typedef enum stage { BY_SAMPLE, BY_ELEMENTS, IDENTICAL } stage;

typedef struct bucket {
  tn_value *first;
  bool is_split;  // Whether `first` has been entered in `finer`.
  tn_map finer;
} bucket;

enum { SAMPLE_PARTS = 3, SAMPLE_PART_SIZE = 32 };

static tn_status find_bucket(tn_optimizer *o, tn_map *map, tn_bytes bytes, bool lasts,
                             tn_value *value, bucket **found) {
  *found = tn_map_get(map, bytes.data, bytes.size);
  if (*found) return NULL;
  tn_arena *arena = &o->inference.arena;
  TN_TRY(tn_arena_copy(arena, &(bucket){value}, sizeof **found, found));
  if (!lasts) TN_TRY(tn_arena_copy(arena, bytes.data, bytes.size, &bytes.data));
  return tn_map_put(arena, map, bytes.data, bytes.size, *found);
}

static tn_status refine(tn_optimizer *o, bucket *coarse, stage by, tn_value *value, bucket **fine) {
  tn_tensor *tensor;
  TN_TRY(tn_weight_borrow(o->model, value->weight, &tensor));
  tn_bytes all = {tensor->count ? tensor->data : "", tn_tensor_bytes(tensor)};
  char sample[SAMPLE_PARTS][SAMPLE_PART_SIZE];
  if (by == BY_ELEMENTS || all.size <= sizeof sample)
    return find_bucket(o, &coarse->finer, all, true, value, fine);
  for (size_t i = 0; i < SAMPLE_PARTS; i++)
    memcpy(sample[i], all.data + (all.size - SAMPLE_PART_SIZE) * i / (SAMPLE_PARTS - 1),
           SAMPLE_PART_SIZE);
  return find_bucket(o, &coarse->finer, (tn_bytes){sample[0], sizeof sample}, false, value, fine);
}

static tn_status classify(tn_optimizer *o, tn_value *value, bucket **found) {
  key k = {&o->scratch};
  TN_TRY(add_kind(&k, value->weight));
  TN_TRY(find_bucket(o, &o->round.weights, (tn_bytes){k.bytes, k.size}, false, value, found));
  for (stage by = BY_SAMPLE; by < IDENTICAL && (*found)->first != value; by++) {
    bucket *coarse = *found;
    if (!coarse->is_split) TN_TRY(refine(o, coarse, by, coarse->first, found));
    coarse->is_split = true;
    TN_TRY(refine(o, coarse, by, value, found));
  }
  return NULL;
}

static tn_status note_compared(tn_optimizer *o, const tn_value *value) {
  return tn_set_notes(o, value, (tn_value_notes){.is_compared = true});
}

// Two branches can only share a weight of a graph around both.
static tn_status move_to_main_graph(tn_optimizer *o, tn_value **value) {
  tn_value *moved;
  tn_operand *facts;
  TN_TRY(tn_graph_add_value(o->model->graph, "c", &moved));
  TN_TRY(tn_value_set_weight(moved, (*value)->weight));
  TN_TRY(tn_value_facts(&o->inference, moved, &facts));
  tn_value_replace_uses(*value, moved);
  *value = moved;
  return note_compared(o, moved);
}

static tn_status share_weight(tn_optimizer *o, tn_value *value) {
  bucket *found;
  tn_operand *facts;
  TN_TRY(note_compared(o, value));
  TN_TRY(tn_value_facts(&o->inference, value, &facts));
  TN_TRY(classify(o, value, &found));
  if (found->first == value) return NULL;
  if (!tn_is_in_reach(found->first, value->graph)) TN_TRY(move_to_main_graph(o, &found->first));
  tn_value_replace_uses(value, found->first);
  o->round.changes++;
  return NULL;
}

tn_status tn_share_weights(tn_optimizer *o, tn_node *node, int64_t max_size) {
  for (size_t i = 0; i < node->inputs.count; i++) {
    tn_value *input = node->inputs.items[i];
    if (!input || !input->weight || input->is_input || input->weight->type == TN_STRING) continue;
    tn_value_notes notes = tn_notes(o, input);
    if (notes.is_compared || notes.is_output) continue;
    size_t count = 0;
    tn_status fault = tn_weight_check(input->weight, &count);
    if (!fault && count * tn_dtype_size((tn_dtype)input->weight->type) <= (size_t)max_size)
      fault = share_weight(o, input);
    TN_TRY(tn_excuse(fault));
  }
  return NULL;
}
