// Cutting, joining and padding.
#include "passes/optimizer.h"

enum {
  SLICE_INPUTS_OPSET = 10,
  // Each merge copies a Concat's inputs, which would make a long chain of them quadratic.
  MAX_JOINED = 64,
};

enum { STARTS, ENDS, AXES, STEPS, SLICE_LISTS };
static const char *const slice_lists[SLICE_LISTS] = {"starts", "ends", "axes", "steps"};

typedef struct slicing {
  tn_short_list lists[SLICE_LISTS];
} slicing;

// Fills in the lists that are left out. Axes count from the front if the rank is known.
static bool read_slicing(const tn_optimizer *o, const tn_node *node, slicing *s) {
  for (size_t i = 0; i < SLICE_LISTS; i++)
    if (!tn_read_list(o, node, slice_lists[i], 1 + i, &s->lists[i])) return false;
  size_t count = s->lists[STARTS].count;
  for (int list = AXES; list <= STEPS; list++)
    for (size_t i = s->lists[list].count; i < count; i++)
      s->lists[list].items[s->lists[list].count++] = list == AXES ? (int64_t)i : 1;
  int rank = tn_input_facts(o, node, 0)->rank;
  for (size_t i = 0; i < count; i++) {
    int64_t *axis = &s->lists[AXES].items[i];
    if (*axis < 0) *axis += TN_MAX(rank, 0);
    if (*axis < 0 || *axis >= TN_MAX_RANK) return false;
  }
  return s->lists[ENDS].count == count && count <= TN_MAX_RANK;
}

static bool takes_everything(const tn_optimizer *o, const tn_node *node) {
  tn_short_list steps;
  if (!tn_read_list(o, node, "steps", 1 + STEPS, &steps)) return false;
  for (size_t i = 0; i < steps.count; i++)
    if (steps.items[i] < 0) return false;
  return tn_same_shape(tn_input_facts(o, node, 0), tn_result_facts(o, node));
}

// Makes entry `at` of `first` do what entry `i` of `second` then does too.
static bool compose(slicing *first, size_t at, const slicing *second, size_t i) {
  int64_t *start = &first->lists[STARTS].items[at];
  int64_t *end = &first->lists[ENDS].items[at];
  int64_t inner_start = second->lists[STARTS].items[i];
  int64_t inner_end = second->lists[ENDS].items[i];
  if (first->lists[STEPS].items[at] != 1 || second->lists[STEPS].items[i] < 1 || *start < 0 ||
      *start > INT32_MAX || *end < 0 || inner_start < 0 || inner_start > INT32_MAX || inner_end < 0)
    return false;
  if (inner_end < *end - *start) *end = *start + inner_end;
  *start += inner_start;
  first->lists[STEPS].items[at] = second->lists[STEPS].items[i];
  return true;
}

static bool merge_slicings(slicing *first, const slicing *second) {
  for (size_t i = 0; i < second->lists[AXES].count; i++) {
    size_t at = 0;
    while (at < first->lists[AXES].count &&
           first->lists[AXES].items[at] != second->lists[AXES].items[i])
      at++;
    if (at < first->lists[AXES].count) {
      if (!compose(first, at, second, i)) return false;
      continue;
    }
    for (int list = 0; list < SLICE_LISTS; list++)
      first->lists[list].items[first->lists[list].count++] = second->lists[list].items[i];
  }
  return true;
}

static void build_slice(tn_builder *b, tn_value *x, const slicing *s) {
  tn_value *inputs[1 + SLICE_LISTS] = {x};
  for (int i = 0; b->opset >= SLICE_INPUTS_OPSET && i < SLICE_LISTS; i++)
    inputs[1 + i] = tn_build_list(b, s->lists[i].items, s->lists[i].count);
  tn_build_node(b, "Slice", inputs, TN_COUNT_OF(inputs));
  for (int i = 0; b->opset < SLICE_INPUTS_OPSET && i < STEPS; i++)
    tn_build_ints(b, slice_lists[i], s->lists[i].items, s->lists[i].count);
}

// Whether every reader of the value is a Slice, so that it goes once they all read past it.
static bool is_only_sliced(const tn_value *value) {
  int count = 0;
  for (const tn_use *use = value->uses; use; use = use->next) {
    if (++count > 8 || !tn_node_is(use->node, "Slice")) return false;
    for (size_t i = 1; i < use->node->inputs.count; i++)
      if (use->node->inputs.items[i] && !use->node->inputs.items[i]->weight) return false;
  }
  return true;
}

tn_status tn_simplify_slice(tn_optimizer *o, tn_node *node) {
  if (takes_everything(o, node)) return tn_bypass(o, node, node->inputs.items[0]);
  const tn_node *source = tn_source(o, node, 0, "Slice");
  slicing first;
  slicing second;
  if (!source || source->graph != node->graph || !is_only_sliced(node->inputs.items[0]) ||
      !read_slicing(o, source, &first) || !read_slicing(o, node, &second) ||
      !merge_slicings(&first, &second))
    return NULL;
  tn_builder b = tn_start_rewrite(node);
  build_slice(&b, source->inputs.items[0], &first);
  return tn_finish_rewrite(&b, node);
}

tn_status tn_simplify_split(tn_optimizer *o, tn_node *node) {
  return node->outputs.count == 1 ? tn_bypass(o, node, node->inputs.items[0]) : NULL;
}

static int64_t axis_of(const tn_node *node, int64_t otherwise, int rank) {
  int64_t axis = tn_int_attribute(node, "axis", otherwise);
  return axis < 0 && rank > 0 ? axis + rank : axis;
}

static bool undoes_split(const tn_optimizer *o, const tn_node *node) {
  const tn_node *split = tn_source(o, node, 0, "Split");
  int rank = tn_result_facts(o, node)->rank;
  return split && split->outputs.count == node->inputs.count &&
         axis_of(split, 0, rank) == axis_of(node, 1, rank) &&
         !memcmp(split->outputs.items, node->inputs.items, node->inputs.count * sizeof(tn_value *));
}

tn_status tn_simplify_concat(tn_optimizer *o, tn_node *node) {
  if (undoes_split(o, node))
    return tn_bypass(o, node, node->inputs.items[0]->producer->inputs.items[0]);
  int rank = tn_result_facts(o, node)->rank;
  int64_t axis = axis_of(node, 1, rank);
  TN_LIST(tn_value *) parts = {0};
  bool differs = false;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_operand *facts = tn_input_facts(o, node, i);
    const tn_node *inner = tn_own_source(o, node, i, "Concat");
    bool is_last_hope = !parts.count && i + 1 == node->inputs.count;
    if (axis >= 0 && axis < facts->rank && facts->dims[axis] == 0 && !is_last_hope) {
      differs = true;
    } else if (inner && axis_of(inner, 1, rank) == axis &&
               parts.count + inner->inputs.count <= MAX_JOINED) {
      differs = true;
      for (size_t j = 0; j < inner->inputs.count; j++)
        TN_APPEND(&o->scratch, parts, inner->inputs.items[j]);
    } else {
      TN_APPEND(&o->scratch, parts, node->inputs.items[i]);
    }
  }
  if (parts.count == 1) return tn_bypass(o, node, parts.items[0]);
  tn_builder b = tn_start_rewrite(node);
  return differs ? tn_reissue(&b, node, node, parts.items, parts.count) : NULL;
}

tn_status tn_simplify_pad(tn_optimizer *o, tn_node *node) {
  tn_short_list pads;
  if (!tn_read_list(o, node, "pads", 1, &pads) || !pads.count) return NULL;
  for (size_t i = 0; i < pads.count; i++)
    if (pads.items[i]) return NULL;
  return tn_bypass(o, node, node->inputs.items[0]);
}
