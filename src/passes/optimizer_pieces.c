// Cutting, joining and padding.
#include "passes/optimizer.h"

enum {
  SLICE_INPUTS_OPSET = 10,
  // Each merge copies a Concat's inputs, which would make a long chain of them quadratic.
  MAX_JOINED = 64,
  MAX_SLICES = 8,  // Of one value, that are looked at together.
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
    if (++count > MAX_SLICES || !tn_node_is(use->node, "Slice")) return false;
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

typedef struct piece {
  tn_node *node;
  int64_t axis, start, length;
} piece;

// Whether a Slice that has been inferred takes one stretch of one axis of fixed size.
static bool read_piece(const tn_optimizer *o, tn_node *node, piece *p) {
  slicing s;
  const tn_operand *x = tn_input_facts(o, node, 0);
  if (!tn_node_is(node, "Slice") || !tn_known_operation(&o->inference, node) || x->rank < 0 ||
      !tn_node_output(node, 0) || !read_slicing(o, node, &s) || s.lists[AXES].count != 1 ||
      s.lists[STEPS].items[0] != 1)
    return false;
  int64_t axis = s.lists[AXES].items[0];
  int64_t start = s.lists[STARTS].items[0];
  int64_t size = x->dims[axis];
  if (!tn_dim_is_constant(size)) return false;
  *p = (piece){node, axis, tn_clamp(start < 0 ? start + size : start, 0, size),
               tn_result_facts(o, node)->dims[axis]};
  return p->length > 0;
}

// Slices that together take all of a value, once, are a Split. It is made at the last of them.
tn_status tn_make_split(tn_optimizer *o, tn_node *node) {
  tn_value *x = node->inputs.items[0];
  piece own;
  if (!o->may_regroup || o->opset < 2 || !x->uses->next || !read_piece(o, node, &own)) return NULL;
  piece pieces[MAX_SLICES];
  size_t count = 0;
  int visits = 0;
  for (const tn_use *use = x->uses; use && visits++ < MAX_SLICES; use = use->next)
    if (use->node && use->graph == node->graph && use == use->node->uses &&
        read_piece(o, use->node, &pieces[count]) && pieces[count].axis == own.axis)
      count++;
  tn_node *parts[MAX_SLICES];
  int64_t lengths[MAX_SLICES];
  size_t used = 0;
  for (int64_t end = 0; end < tn_facts(o, x)->dims[own.axis]; end += lengths[used++]) {
    size_t next = 0;
    while (next < count && pieces[next].start != end) next++;
    if (next == count) return NULL;
    parts[used] = pieces[next].node;
    lengths[used] = pieces[next].length;
  }
  if (used < 2) return NULL;
  tn_builder b = tn_start_rewrite(node);
  bool has_attribute = tn_schema_attribute(tn_find_schema("", "Split", o->opset), "split");
  TN_BUILD(&b, "Split", x, has_attribute ? NULL : tn_build_list(&b, lengths, used));
  if (has_attribute) tn_build_ints(&b, "split", lengths, used);
  tn_build_int(&b, "axis", own.axis);
  for (size_t i = 1; i < used; i++) tn_build_output(&b);
  TN_TRY(b.error);
  for (size_t i = 0; i < used; i++) {
    tn_value *result = parts[i]->outputs.items[0];
    tn_retire(parts[i]);
    b.last->outputs.items[i]->producer = NULL;
    b.last->outputs.items[i] = result;
    result->producer = b.last;
  }
  return NULL;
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
