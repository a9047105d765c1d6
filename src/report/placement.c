#include "report/placement.h"

// A convolution takes in at most a batch norm, a sum and an activation.
enum { MAX_FUSED_NODES = 4 };

typedef struct tn_placed_node {
  const tn_node *node;
  size_t number, runtime_index;
  struct tn_placed_node *namesake;
} placed_node;

static bool is_unnamed(const tn_node *node) { return !*tn_or_empty(node->name); }

static tn_status put(tn_placement *self, tn_map *map, const char *name, placed_node entry) {
  placed_node *added;
  entry.namesake = tn_map_get_name(map, name);
  TN_TRY(tn_arena_copy(self->arena, &entry, sizeof entry, &added));
  return tn_map_put_name(self->arena, map, name, added);
}

tn_status tn_placement_add(tn_placement *placement, const tn_node *node, const char *prefix,
                           size_t runtime_index, size_t number) {
  placed_node entry = {node, number, runtime_index};
  tn_node_label label = node->origins.items[0];
  const char *name;
  TN_TRY(tn_arena_format(placement->arena, &name, "%s%s", prefix, label.name));
  TN_TRY(put(placement, &placement->by_label, name, entry));
  // ONNX Runtime gives the nodes of functions and their values names of its own.
  if (*prefix) return NULL;
  if (!placement->by_id)
    TN_TRY(TN_NEW(placement->arena, placement->by_id, node->graph->model->node_count));
  placement->by_id[node->id] = tn_map_get_name(&placement->by_label, name);
  TN_TRY(tn_arena_format(placement->arena, &name, "%s_%zu", label.op_type, runtime_index));
  if (is_unnamed(node)) TN_TRY(put(placement, &placement->by_runtime_label, name, entry));
  const tn_value *output = tn_node_output(node, 0);
  return output ? put(placement, &placement->by_output, output->name, entry) : NULL;
}

// Among a few nodes of one name, the only one with the operator, or else with the index too.
static const placed_node *choose(const placed_node *first, const char *op_type, int64_t index) {
  enum { MAX_NAMESAKES = 64 };
  if (!first || !first->namesake) return first;
  const placed_node *found[2] = {NULL};
  size_t counts[2] = {0};
  size_t seen = 0;
  for (const placed_node *entry = first; entry; entry = entry->namesake) {
    if (++seen > MAX_NAMESAKES) return NULL;
    if (strcmp(tn_or_empty(entry->node->op_type), op_type) != 0) continue;
    for (int i = 0; i < ((int64_t)entry->runtime_index == index ? 2 : 1); i++) {
      found[i] = entry;
      counts[i]++;
    }
  }
  return counts[0] == 1 ? found[0] : counts[1] == 1 ? found[1] : NULL;
}

static bool cut_suffix(tn_bytes *name, const char *suffix) {
  size_t size = strlen(suffix);
  bool found = name->size >= size && !memcmp(name->data + name->size - size, suffix, size);
  if (found) name->size -= size;
  return found;
}

// ONNX Runtime keeps a new name unique with "_token_7".
static void cut_token(tn_bytes *name) {
  tn_bytes cut = *name;
  while (cut.size && cut.data[cut.size - 1] >= '0' && cut.data[cut.size - 1] <= '9') cut.size--;
  if (cut_suffix(&cut, "_token_")) *name = cut;
}

// From "a/MatMul/MatMulScaleFusion/" to "a/MatMul".
static bool cut_fusion(tn_bytes *name) {
  tn_bytes cut = *name;
  cut_suffix(&cut, "/");
  const char *slash = cut_suffix(&cut, "Fusion") ? memrchr(cut.data, '/', cut.size) : NULL;
  if (slash) name->size = (size_t)(slash - name->data);
  return slash;
}

// A step in blocked layout is named after the output of the last node that it took in.
static tn_status find_blocked(tn_placement *self, tn_bytes output, const tn_timed_step *step,
                              tn_node_numbers *numbers) {
  // These two become convolutions themselves.
  bool is_converted = !tn_map_get(&self->by_output, output.data, output.size) &&
                      (cut_suffix(&output, "_bn") || cut_suffix(&output, "_mul"));
  const placed_node *last = tn_map_get(&self->by_output, output.data, output.size);
  if (!last || last->namesake) return NULL;
  const tn_node *chain[MAX_FUSED_NODES] = {last->node};
  size_t count = 1;
  while (!is_converted && strcmp(tn_or_empty(chain[count - 1]->op_type), step->op_type) != 0) {
    const tn_value *input = tn_node_input(chain[count - 1], 0);
    if (count == MAX_FUSED_NODES || !input || !input->producer) {
      count = 1;
      break;
    }
    chain[count++] = input->producer;
  }
  while (count--)
    if (self->by_id[chain[count]->id])
      TN_APPEND(self->arena, *numbers, self->by_id[chain[count]->id]->number);
  return NULL;
}

static const placed_node *find_by_runtime_name(const tn_placement *self, tn_bytes name,
                                               const tn_timed_step *step) {
  const placed_node *first = tn_map_get(&self->by_runtime_label, name.data, name.size);
  if (first) return choose(first, step->op_type, step->index);
  const placed_node *named =
      choose(tn_map_get(&self->by_label, name.data, name.size), step->op_type, step->index);
  return named && !is_unnamed(named->node) ? named : NULL;
}

tn_status tn_placement_find(tn_placement *placement, const tn_timed_step *step,
                            tn_node_numbers *numbers) {
  numbers->count = 0;
  for (size_t i = 0; i < step->nodes.count; i++) {
    tn_node_label label = step->nodes.items[i];
    const placed_node *found =
        choose(tn_map_get_name(&placement->by_label, label.name), label.op_type, -1);
    if (found) TN_APPEND(placement->arena, *numbers, found->number);
  }
  if (step->nodes.count) return NULL;
  tn_bytes name = {step->name, strlen(step->name)};
  const placed_node *found = find_by_runtime_name(placement, name, step);
  while (!found) {
    cut_token(&name);
    if (cut_suffix(&name, "_nchwc")) return find_blocked(placement, name, step, numbers);
    if (!cut_fusion(&name) && !cut_suffix(&name, "_quant")) return NULL;
    found = find_by_runtime_name(placement, name, step);
  }
  TN_APPEND(placement->arena, *numbers, found->number);
  return NULL;
}
