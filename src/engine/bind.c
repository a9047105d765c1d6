// Binding a segment: first every shape, then the steps, then the arena.
#include "analysis/evaluate.h"
#include "engine/attention_pattern.h"
#include "engine/draft.h"
#include "engine/fast.h"
#include "engine/shape_tasks.h"
#include "ops/helpers.h"
#include "ops/user_operator.h"

// What follows from shapes alone is computed here, once, up to this size. Larger results are
// better made by fast steps than kept in every binding.
enum { MAX_FOLDED_ELEMENTS = 1 << 14 };

static tn_status place_known(tn_binder *binder, tn_slot *slot) {
  tn_storage *storage;
  TN_TRY(tn_fixed_storage(binder->kept, slot->facts.data, &storage));
  tn_slot_place(slot, storage);
  return NULL;
}

static tn_status bind_input(tn_binder *binder, size_t index, const tn_tensor *tensor) {
  const tn_crossing *input = &binder->segment->inputs.items[index];
  // Fusion and packing relied on these facts.
  TN_TRY(tn_check_against_facts(binder->plan->inference, input->value, tensor));
  tn_slot *slot = tn_slot_of(binder, input->value);
  slot->facts = (tn_operand){.type = tensor->type, .rank = tensor->rank};
  memcpy(slot->facts.dims, tensor->dims, sizeof tensor->dims);
  if (input->is_keyed) {
    TN_TRY(tn_arena_copy(binder->kept, tensor->data, tn_tensor_bytes(tensor), &slot->facts.data));
    return place_known(binder, slot);
  }
  tn_storage *storage;
  TN_TRY(TN_NEW(binder->kept, storage, 1));
  storage->base = TN_BASE_FIRST_INPUT + index;
  tn_slot_place(slot, storage);
  return NULL;
}

static tn_status make_call(tn_binder *binder, const tn_shape_task *task, tn_call *call) {
  tn_operand **operands;
  TN_TRY(TN_NEW(&binder->work, operands, task->operand_count));
  *call = task->call;
  for (size_t i = 0; i < task->operand_count; i++) {
    const tn_operand_source *source = &task->operands[i];
    tn_slot *slot =
        source->slot == TN_NO_SLOT ? (tn_slot *)source->constant : &binder->slots[source->slot];
    if (!slot && i >= call->input_count) TN_TRY(TN_NEW(&binder->work, slot, 1));
    if (slot) operands[i] = &slot->facts;
  }
  call->inputs = (const tn_operand **)operands;
  call->outputs = operands + call->input_count;
  call->symbols = &binder->symbols;
  call->scratch = &binder->work;
  return NULL;
}

static tn_status collect_sizes(tn_binder *binder, const tn_shape_task *task) {
  int64_t *sizes;
  TN_TRY(TN_NEW(binder->kept, sizes, task->size_count));
  for (size_t i = 0; i < task->size_count; i++) {
    const tn_size_source *source = &task->sizes[i];
    const tn_operand *known = &binder->slots[source->slot].facts;
    sizes[i] = source->kind == TN_SIZE_IS_CONSTANT ? source->number
               : source->kind == TN_SIZE_IS_DIM    ? known->dims[source->number]
                                                   : ((const int64_t *)known->data)[source->number];
  }
  tn_slot *slot = &binder->slots[task->operands[0].slot];
  slot->facts =
      (tn_operand){TN_INT64, task->rank, {task->rank ? (int64_t)task->size_count : 0}, sizes};
  return place_known(binder, slot);
}

static tn_status fold(tn_binder *binder, const tn_operation *operation, const tn_call *call) {
  for (size_t i = 0; i < call->output_count; i++) {
    tn_operand *output = call->outputs[i];
    TN_TRY(tn_arena_allocate(binder->kept, tn_operand_count(output), tn_dtype_size(output->type),
                             &output->data));
    TN_TRY(place_known(binder, tn_operand_slot(output)));
  }
  return tn_operation_run(operation, call);
}

// Fusion relied on what a shape rule said at first, and a user's may since have changed its mind.
static tn_status check_user_rule(const tn_binder *binder, const tn_value *value,
                                 const tn_operand *output) {
  tn_tensor shape = {.type = output->type, .rank = output->rank};
  memcpy(shape.dims, output->dims, sizeof shape.dims);
  return value ? tn_check_against_facts(binder->plan->inference, value, &shape) : NULL;
}

static tn_status bind_shapes(tn_binder *binder, const tn_shape_task *task) {
  if (task->sizes) return collect_sizes(binder, task);
  const tn_operation *operation = &task->operation;
  tn_call *call = &binder->calls[task->place.position];
  TN_TRY(make_call(binder, task, call));
  TN_TRY(tn_reword_einsum_error(operation->node, tn_operation_infer(operation, call)));
  size_t elements = 0;
  for (size_t i = 0; i < call->output_count; i++) {
    if (!tn_operand_is_concrete(call->outputs[i]))
      return TN_INVALID("%s: its inputs do not determine its shape",
                        tn_node_text(operation->node).chars);
    if (tn_operator_is_adopted(call->op))
      TN_TRY(check_user_rule(binder, operation->node->outputs.items[i], call->outputs[i]));
    call->outputs[i]->symbols = NULL;
    elements = tn_size_add(elements, tn_operand_count(call->outputs[i]));
  }
  bool folds = task->place.must_fold || (task->place.follows_shapes &&
                                         elements <= MAX_FOLDED_ELEMENTS && tn_call_has_data(call));
  return folds ? fold(binder, operation, call) : NULL;
}

static tn_status bind_head(tn_binder *binder, const tn_group *group, const tn_call *call) {
  bool is_empty = true;
  for (size_t i = 0; i < call->output_count; i++) is_empty &= !tn_operand_count(call->outputs[i]);
  if (is_empty) {
    for (size_t i = 0; i < call->output_count; i++) {
      tn_slot *slot = tn_operand_slot(call->outputs[i]);
      if (!i && group->result) slot = tn_slot_of(binder, group->result);
      tn_view view = tn_operand_view(&slot->facts);
      TN_TRY(tn_new_region(binder, slot->facts.type, &view, &slot->region));
    }
    return NULL;
  }
  bool done = false;
  const tn_fast_operator *fast = group->fast;
  if (fast && (fast->takes_any_type || (group->result && call->inputs[0]->type == TN_FLOAT32)))
    TN_TRY(fast->bind(binder, group, call, &done));
  return done ? NULL : tn_bind_descriptor(binder, group->head, call);
}

static tn_status hand_to_claim(tn_binder *binder, const tn_node *node) {
  tn_claim *claim = *tn_claim_on(binder, node);
  TN_TRY(tn_add_labels(binder->kept, &claim->labels, node));
  if (node != claim->head) return NULL;
  binder->labels = claim->labels;
  return claim->bind(binder, claim);
}

static tn_status bind_group(tn_binder *binder, const tn_group *whole) {
  const tn_node *first = whole->head ? whole->head->node : whole->links[0].node;
  const tn_call *call = tn_call_of(binder, first);
  if (call->outputs[0]->data) return NULL;
  // A claim that has a link has all those after it.
  tn_group group = *whole;
  while (group.link_count && *tn_claim_on(binder, group.links[group.link_count - 1].node))
    group.link_count--;
  binder->labels = group.labels;
  binder->links_absorbed = 0;
  if (group.head)
    TN_TRY(*tn_claim_on(binder, first) ? hand_to_claim(binder, first)
                                       : bind_head(binder, &group, call));
  size_t taken = binder->links_absorbed;
  if (taken < group.link_count)
    TN_TRY(tn_bind_links(binder, group.links + taken, group.link_count - taken));
  for (size_t i = group.link_count; i < whole->link_count; i++)
    TN_TRY(hand_to_claim(binder, whole->links[i].node));
  return NULL;
}

// A session's outputs share no memory with its inputs, so this is left to subgraphs.
static bool passes_input_on(const tn_binder *binder, const tn_value *value, size_t *input) {
  const tn_region *region = &tn_slot_of(binder, value)->region;
  *input = region->storage->base - TN_BASE_FIRST_INPUT;
  if (!value->graph->owner || *input >= binder->segment->inputs.count) return false;
  const tn_region *whole = &tn_slot_of(binder, binder->segment->inputs.items[*input].value)->region;
  const tn_view *view = &region->view;
  return region->type == whole->type && view->rank == whole->view.rank &&
         !memcmp(view->dims, whole->view.dims, (size_t)view->rank * sizeof *view->dims) &&
         !view->offset && tn_view_is_dense(view);
}

// A result that fills a buffer of the arena in row-major order is written straight to its tensor.
static tn_status bind_result(tn_binder *binder, size_t index) {
  const tn_value *value = binder->segment->outputs.items[index].value;
  const tn_region *source = &tn_slot_of(binder, value)->region;
  tn_result *result = &binder->binding->outputs[index];
  result->is_input = passes_input_on(binder, value, &result->input);
  if (result->is_input) return NULL;
  result->bytes = tn_view_count(&source->view) * tn_dtype_size(source->type);
  tn_shape_info *shape = &result->shape;
  *shape = (tn_shape_info){source->type, source->view.rank};
  TN_TRY(tn_arena_copy(binder->kept, source->view.dims, sizeof source->view.dims, &shape->dims));
  tn_region target = *source;
  if (source->storage->base != TN_BASE_ARENA || !tn_view_is_dense(&source->view) ||
      source->view.offset || source->storage->size != result->bytes) {
    tn_view dense = tn_view_dense(shape->rank, shape->dims);
    binder->labels = value->producer->origins;
    TN_TRY(tn_new_region(binder, source->type, &dense, &target));
    TN_TRY(tn_add_copy(binder, &target, source));
  }
  target.storage->base = TN_BASE_FIRST_INPUT + binder->segment->inputs.count + index;
  return NULL;
}

static tn_status bind(tn_binder *binder, tn_tensor *const *inputs) {
  const tn_segment *segment = binder->segment;
  TN_TRY(TN_NEW(&binder->work, binder->slots, segment->slot_count));
  TN_TRY(TN_NEW(&binder->work, binder->calls, segment->operations.count));
  TN_TRY(TN_NEW(&binder->work, binder->claims, segment->operations.count));
  TN_TRY(TN_NEW(binder->kept, binder->binding->outputs, segment->outputs.count));
  for (size_t i = 0; i < segment->inputs.count; i++) TN_TRY(bind_input(binder, i, inputs[i]));
  for (size_t i = 0; i < segment->shape_tasks.count; i++)
    TN_TRY(bind_shapes(binder, &segment->shape_tasks.items[i]));
  for (size_t i = 0; i < segment->attentions.count; i++)
    TN_TRY(tn_claim_attention(binder, segment->attentions.items[i]));
  for (size_t i = 0; i < segment->groups.count; i++)
    TN_TRY(bind_group(binder, segment->groups.items[i]));
  for (size_t i = 0; i < segment->outputs.count; i++) TN_TRY(bind_result(binder, i));
  TN_TRY(tn_merge_copies(binder));
  return tn_plan_arena(binder->binding, &binder->work);
}

tn_status tn_bind_segment(const tn_plan *plan, const tn_segment *segment, tn_tensor *const *inputs,
                          tn_arena *scratch, tn_binding **binding) {
  tn_arena arena = {plan->context};
  TN_TRY(TN_NEW(&arena, *binding, 1));
  (*binding)->arena = arena;
  tn_binder binder = {plan,    segment, plan->context->kernels, *binding, &(*binding)->arena,
                      *scratch};
  binder.symbols.arena = &binder.work;
  tn_status status = bind(&binder, inputs);
  tn_status_free(tn_symbols_take_error(&binder.symbols));
  *scratch = binder.work;
  if (status) {
    tn_binding_free(*binding);
    *binding = NULL;
  }
  return status;
}

void tn_binding_free(tn_binding *binding) {
  if (binding) tn_arena_free(&binding->arena);
}
