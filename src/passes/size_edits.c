// Carrying out the edits that a trace planned. Constants are replaced and never changed, since
// other nodes may share them.
#include "graph/builder.h"
#include "graph/names.h"
#include "passes/passes.h"
#include "passes/size_trace.h"

typedef struct editor {
  tn_builder b;
  tn_value **values;  // The model's, by the ids of the traced copy's.
} editor;

static tn_value *build_entries_at(editor *e, tn_value *list, int64_t index, int64_t axis) {
  tn_value *entry = TN_BUILD(&e->b, "Gather", list, TN_BUILD_LIST(&e->b, index));
  tn_build_int(&e->b, "axis", axis);
  return entry;
}

static tn_value *build_numbers(editor *e, tn_dtype type, const int64_t *numbers, int64_t count) {
  return tn_build_constant(&e->b, type, 1, &count, TN_INT64, numbers);
}

static tn_value *build_product(editor *e, const tn_list_entry *entry) {
  tn_value *product = entry->constant == 1 ? NULL : TN_BUILD_LIST(&e->b, entry->constant);
  for (size_t i = 0; i < entry->layout->factors.count; i++) {
    const tn_size_factor *factor = &entry->layout->factors.items[i];
    if (!factor->source) continue;
    tn_value *shape = TN_BUILD(&e->b, "Shape", e->values[factor->source->id]);
    tn_value *size = build_entries_at(e, shape, factor->axis, 0);
    product = product ? TN_BUILD(&e->b, "Mul", product, size) : size;
  }
  return product;
}

static bool is_number(const tn_list_entry *entry) { return !entry->layout && !entry->is_kept; }

static tn_value *build_list(editor *e, const tn_list_entry *entries, int count, tn_value *old,
                            tn_dtype type) {
  tn_value *parts[TN_MAX_RANK];
  int64_t numbers[TN_MAX_RANK];
  size_t part_count = 0;
  for (int i = 0; i < count;) {
    int run = 0;
    for (; i < count && is_number(&entries[i]); i++) numbers[run++] = entries[i].constant;
    if (run) parts[part_count++] = build_numbers(e, type, numbers, run);
    if (i == count) break;
    parts[part_count++] =
        entries[i].is_kept ? build_entries_at(e, old, i, 0) : build_product(e, &entries[i]);
    i++;
  }
  if (part_count == 1) return parts[0];
  tn_value *list = tn_build_node(&e->b, "Concat", parts, part_count);
  tn_build_int(&e->b, "axis", 0);
  return list;
}

static tn_value *build_stretched(editor *e, tn_value *operand, const tn_size_edit *edit) {
  tn_list_entry shape[TN_MAX_RANK];
  for (int axis = 0; axis < edit->count; axis++) shape[axis] = (tn_list_entry){1};
  shape[edit->axis] = edit->entries[0];
  return TN_BUILD(&e->b, "Expand", operand, build_list(e, shape, edit->count, NULL, TN_INT64));
}

static tn_value *build_transposed(editor *e, tn_value *operand, const tn_size_edit *edit) {
  int64_t order[TN_MAX_RANK];
  for (int i = 0; i < edit->count; i++) {
    if (i > edit->axis)
      order[i] = i;
    else if (edit->kind == TN_EDIT_TO_FRONT)
      order[i] = i ? i - 1 : edit->axis;
    else
      order[i] = i < edit->axis ? i + 1 : 0;
  }
  tn_value *transposed = TN_BUILD(&e->b, "Transpose", operand);
  tn_build_ints(&e->b, "perm", order, (size_t)edit->count);
  return transposed;
}

// A Reshape adds or drops the last axis, since it is spelled alike in every opset.
static tn_value *build_traded(editor *e, tn_value *operand, const tn_size_edit *edit) {
  size_t rank = (size_t)edit->count;
  int64_t order[TN_MAX_RANK];
  int64_t target[TN_MAX_RANK] = {0};
  for (size_t i = 0; i < rank; i++) order[i] = (int64_t)i;
  order[edit->axis] = edit->count;
  order[rank] = edit->axis;
  target[rank] = 1;
  if (edit->kind == TN_EDIT_TO_BACK)
    operand = TN_BUILD(&e->b, "Reshape", operand, tn_build_list(&e->b, target, rank + 1));
  operand = TN_BUILD(&e->b, "Transpose", operand);
  tn_build_ints(&e->b, "perm", order, rank + 1);
  if (edit->kind == TN_EDIT_TO_BACK) return operand;
  return TN_BUILD(&e->b, "Reshape", operand, tn_build_list(&e->b, target, rank));
}

static tn_status transpose_result(editor *e, tn_node *node, const tn_size_edit *edit) {
  tn_value *result = node->outputs.items[0];
  tn_value *interim;
  TN_TRY(tn_graph_add_value(node->graph, result->name, &interim));
  tn_value_detach(result);
  node->outputs.items[0] = interim;
  interim->producer = node;
  (edit->kind == TN_EDIT_FROM_FRONT ? build_transposed : build_traded)(e, interim, edit);
  tn_build_result(&e->b, result);
  return e->b.error;
}

static tn_status apply_edit(editor *e, tn_node *node, const tn_size_edit *edit, tn_dtype type) {
  if (edit->attribute) {
    int64_t numbers[TN_MAX_RANK];
    for (int i = 0; i < edit->count; i++) numbers[i] = edit->entries[i].constant;
    e->b.last = node;
    // A ConvTranspose that is given pads no longer derives them.
    tn_node_remove_attribute(node, "output_shape");
    tn_node_remove_attribute(node, "auto_pad");
    tn_build_ints(&e->b, edit->attribute, numbers, (size_t)edit->count);
    return e->b.error;
  }
  tn_value *operand = tn_node_input(node, edit->input);
  e->b.stem = operand ? operand->name : "axes";
  switch (edit->kind) {
    case TN_EDIT_LIST: operand = build_list(e, edit->entries, edit->count, operand, type); break;
    case TN_EDIT_NARROW: operand = build_entries_at(e, operand, 0, edit->axis); break;
    case TN_EDIT_STRETCH: operand = build_stretched(e, operand, edit); break;
    case TN_EDIT_REGROUP:
      operand = TN_BUILD(&e->b, "Reshape", operand,
                         build_list(e, edit->entries, edit->count, NULL, TN_INT64));
      break;
    case TN_EDIT_TO_FRONT: operand = build_transposed(e, operand, edit); break;
    case TN_EDIT_TO_BACK: operand = build_traded(e, operand, edit); break;
    case TN_EDIT_FROM_BACK:
    case TN_EDIT_FROM_FRONT: return transpose_result(e, node, edit);
  }
  TN_TRY(e->b.error);
  // A 0 now copies the input's size. No target that was edited had a 0 that meant itself.
  tn_node_remove_attribute(node, "allowzero");
  if (edit->input == node->inputs.count)
    return tn_node_set_inputs(node, (tn_value *const[]){node->inputs.items[0], operand}, 2);
  tn_node_set_input(node, edit->input, operand);
  return NULL;
}

static bool can_read_sources(const editor *e, const tn_size_edit *edit) {
  for (size_t i = 0; i < TN_MAX_RANK; i++) {
    const tn_axis_layout *layout = edit->entries[i].layout;
    for (size_t j = 0; layout && j < layout->factors.count; j++) {
      const tn_value *source = layout->factors.items[j].source;
      if (source && !e->values[source->id]) return false;
    }
  }
  return true;
}

static tn_status note_node(tn_graph *graph, void *state) {
  tn_node **by_id = state;
  for (size_t i = 0; i < graph->nodes.count; i++)
    by_id[graph->nodes.items[i]->id] = graph->nodes.items[i];
  return NULL;
}

typedef struct pairing {
  const tn_survey *survey;
  tn_value **values;
} pairing;

static tn_status pair_value(tn_value *value, void *state) {
  const pairing *p = state;
  const tn_value *copy = p->survey->values[value->id];
  if (copy) p->values[copy->id] = value;
  return NULL;
}

static tn_status tidy(tn_graph *graph, void *unused) {
  (void)unused;
  return tn_graph_tidy(graph);
}

tn_status tn_apply_size_edits(tn_size_trace *trace, tn_model *model, tn_arena *arena,
                              tn_relisted_list *relisted, bool *needs_inlining) {
  const tn_model *copy = trace->survey.copy;
  editor e = {0};
  tn_node **by_id;
  tn_node **nodes;  // The model's, by the ids of the copy's.
  TN_TRY(TN_NEW(trace->arena, e.values, copy->value_count));
  TN_TRY(TN_NEW(trace->arena, by_id, model->node_count));
  TN_TRY(TN_NEW(trace->arena, nodes, copy->node_count));
  TN_TRY(tn_visit_values(model->graph, pair_value, &(pairing){&trace->survey, e.values}));
  TN_TRY(tn_graph_visit_all(model->graph, note_node, by_id));
  for (size_t id = 0; id < model->node_count; id++)
    if (by_id[id]) nodes[trace->survey.nodes[id]->id] = by_id[id];
  *needs_inlining = false;
  for (size_t id = 0; id < copy->node_count; id++)
    for (size_t i = 0; i < trace->nodes[id].edits.count; i++)
      *needs_inlining |= !nodes[id] || !can_read_sources(&e, &trace->nodes[id].edits.items[i]);
  for (size_t id = 0; id < copy->node_count && !*needs_inlining; id++) {
    const tn_traced_node *traced = &trace->nodes[id];
    for (size_t i = 0; i < traced->edits.count; i++) {
      const tn_size_edit *edit = &traced->edits.items[i];
      tn_dtype type = tn_old_facts(trace, tn_node_input(traced->node, edit->input))->type;
      e.b = tn_builder_at(nodes[id]);
      TN_TRY(apply_edit(&e, nodes[id], edit, type ? type : TN_INT64));
      if (edit->attribute) continue;
      tn_raise_ir_version(model, TN_PLAIN_WEIGHTS_IR);
      if (edit->kind == TN_EDIT_LIST)
        TN_APPEND(arena, *relisted, (tn_relisted){nodes[id], edit->input});
      if (edit->kind == TN_EDIT_STRETCH) TN_APPEND(arena, *relisted, (tn_relisted){e.b.last, 1});
    }
  }
  return tn_graph_visit_all(model->graph, tidy, NULL);
}

static tn_status drop_unused(tn_graph *graph, void *unused) {
  (void)unused;
  tn_graph_drop_unused(graph);
  return NULL;
}

tn_status tn_settle_size_edits(tn_model *model, const tn_survey *survey,
                               const tn_relisted_list *relisted) {
  if (!relisted->count) return NULL;
  for (size_t i = 0; i < relisted->count; i++) {
    tn_node *node = relisted->items[i].node;
    tn_value *list = node->inputs.items[relisted->items[i].input];
    const tn_operand *facts = tn_survey_facts(survey, list);
    const tn_operand *result = tn_survey_facts(survey, tn_node_output(node, 0));
    tn_builder b = tn_builder_at(node);
    b.stem = list->name;
    // Some runtimes want a fixed model's targets spelled out.
    if (tn_node_is(node, "Reshape") && tn_operand_is_concrete(result) && tn_operand_count(result))
      list = tn_build_list(&b, result->dims, (size_t)result->rank);
    else if (facts->data && list->producer)
      list = tn_build_constant(&b, facts->type, 1, facts->dims, facts->type, facts->data);
    TN_TRY(b.error);
    tn_node_set_input(node, relisted->items[i].input, list);
  }
  TN_TRY(tn_remove_dead_nodes(model->graph));
  return tn_graph_visit_all(model->graph, drop_unused, NULL);
}
