#include "ops/iteration.h"

#include "kernels/copy.h"

// Each pass over a body loosens the state's facts. Loops inside loops multiply the passes, so deep
// ones start from the loosest.
enum { MAX_PASSES = 4, MAX_GUESSING_DEPTH = 4 };

tn_status tn_decode_body(const tn_decoder *decoder, const char *name, size_t inputs, size_t outputs,
                         const tn_graph **body) {
  const tn_graph *graph = *body = tn_node_attribute(decoder->node, name)->graph;
  size_t needed = graph->inputs.count;
  while (needed > inputs && tn_value_is_constant(graph->inputs.items[needed - 1]->value)) needed--;
  if (needed != inputs || graph->outputs.count != outputs)
    return TN_INVALID("its '%s' has %zu inputs and %zu outputs; expected %zu and %zu", name, needed,
                      graph->outputs.count, inputs, outputs);
  for (size_t i = 0; i < inputs; i++)
    if (tn_value_is_constant(graph->inputs.items[i]->value))
      return TN_INVALID("input %zu of its '%s' is also a weight", i, name);
  return NULL;
}

// Sizes inside a container may come from any iteration, whatever their names say.
static tn_status loosen_items(const tn_call *call, tn_operand *facts, bool drop_shapes) {
  if (!facts->inner) {
    if (drop_shapes) facts->rank = -1;
    return NULL;
  }
  tn_operand item = *facts->inner;
  for (int i = 0; i < item.rank; i++)
    item.varying |= (uint32_t)!tn_dim_is_constant(item.dims[i]) << i;
  TN_TRY(loosen_items(call, &item, drop_shapes));
  if (drop_shapes && facts->type != TN_MAP) {
    facts->dims[0] = tn_dim_fresh(call->symbols, NULL);
    facts->varying = 1;
  }
  return tn_arena_copy(call->symbols->arena, &item, sizeof item, &facts->inner);
}

// A state may start as an optional and come back as its content.
static tn_status merge_state(const tn_call *call, tn_operand *state, const tn_operand *next,
                             bool *changed) {
  tn_operand wrapped;
  if (state->type == TN_OPTIONAL && next->type && next->type != TN_OPTIONAL) {
    TN_TRY(tn_describe_container(call, &wrapped, TN_OPTIONAL, 1, next));
    next = &wrapped;
  }
  return tn_merge_facts(call, state, next, changed);
}

tn_status tn_infer_iterations(const tn_call *call, const tn_iteration *loop,
                              const tn_operand *const *initial, tn_operand *inputs,
                              tn_operand **outputs) {
  tn_operand *state = inputs + loop->first_state_input;
  for (size_t i = 0; i < loop->state_count; i++) state[i] = tn_without_elements(initial[i]);
  TN_TRY(TN_NEW(call->scratch, *outputs, loop->body->outputs.count));
  const tn_operand *next = *outputs + loop->first_state_output;
  int depth = 0;
  for (const tn_node *owner = loop->body->owner; owner; owner = owner->graph->owner) depth++;
  bool changed = true;
  for (int pass = depth > MAX_GUESSING_DEPTH ? MAX_PASSES : 1; changed && pass <= MAX_PASSES;
       pass++) {
    for (size_t i = 0; i < loop->state_count; i++)
      TN_TRY(loosen_items(call, &state[i], pass == MAX_PASSES));
    TN_TRY(call->host->infer(call->host, loop->body, inputs, *outputs));
    changed = false;
    for (size_t i = 0; i < loop->state_count; i++)
      TN_TRY(tn_explain(merge_state(call, &state[i], &next[i], &changed), "its state %zu", i));
  }
  for (size_t i = 0; i < loop->state_count; i++) {
    tn_operand final = state[i];
    if (final.type == TN_OPTIONAL && next[i].type != TN_OPTIONAL)
      final = tn_describe_item(call, &state[i]);
    // The last iteration's input sizes are not the result's.
    for (int axis = 0; axis < final.rank; axis++)
      if (final.varying >> axis & 1) final.dims[axis] = tn_dim_fresh(call->symbols, NULL);
    *call->outputs[i] = tn_without_elements(&final);
  }
  return NULL;
}

static void insert_size(tn_operand *shape, int axis, tn_dim size) {
  memmove(shape->dims + axis + 1, shape->dims + axis, (size_t)(shape->rank++ - axis) * sizeof size);
  shape->dims[axis] = size;
}

tn_status tn_describe_stack(const tn_operand *item, int64_t axis, tn_dim count, tn_operand *stack) {
  if (tn_dtype_is_container(item->type))
    return TN_INVALID("a %s cannot be stacked", tn_dtype_name(item->type));
  *stack = tn_without_elements(item);
  if (item->rank < 0) return NULL;
  int place;
  TN_TRY(tn_check_rank_limit(item->rank + 1));
  TN_TRY(tn_normalize_axis(axis, item->rank + 1, &place));
  insert_size(stack, place, count);
  return NULL;
}

static void release_all(tn_tensor **tensors, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tn_tensor_release(tensors[i]);
    tensors[i] = NULL;
  }
}

static void release_iterator(void *argument) {
  tn_iterator *iterator = argument;
  release_all(iterator->inputs, iterator->loop->body->inputs.count);
  release_all(iterator->outputs, iterator->loop->body->outputs.count);
  release_all(iterator->collected.items, iterator->collected.count);
}

tn_status tn_start_iterations(const tn_call *call, const tn_iteration *loop,
                              tn_iterator **iterator) {
  TN_TRY(TN_NEW(call->scratch, *iterator, 1));
  (*iterator)->loop = loop;
  TN_TRY(TN_NEW(call->scratch, (*iterator)->inputs, loop->body->inputs.count));
  TN_TRY(TN_NEW(call->scratch, (*iterator)->outputs, loop->body->outputs.count));
  return tn_arena_adopt(call->scratch, release_iterator, *iterator);
}

tn_status tn_iterate(const tn_call *call, tn_iterator *iterator) {
  const tn_iteration *loop = iterator->loop;
  release_all(iterator->outputs, loop->body->outputs.count);
  TN_TRY(call->host->run(call->host, loop->body, iterator->inputs, iterator->outputs));
  iterator->count++;
  for (size_t i = 0; loop->first_state_output + i < loop->body->outputs.count; i++) {
    tn_tensor **output = &iterator->outputs[loop->first_state_output + i];
    if (i < loop->state_count) {
      tn_tensor **state = &iterator->inputs[loop->first_state_input + i];
      bool wraps = (*state)->type == TN_OPTIONAL && (*output)->type != TN_OPTIONAL;
      release_all(state, 1);
      if (wraps) {
        TN_TRY(tn_tensor_create_container((tn_context *)call->scratch->context, TN_OPTIONAL, output,
                                          1, state));
        continue;
      }
      *state = *output;
    } else {
      TN_APPEND(call->scratch, iterator->collected, *output);
    }
    *output = NULL;
  }
  return NULL;
}

tn_status tn_final_state(const tn_call *call, const tn_iterator *iterator, size_t index) {
  const tn_iteration *loop = iterator->loop;
  tn_tensor *state = iterator->inputs[loop->first_state_input + index];
  const tn_operand *given = call->host->facts(
      call->host, loop->body->outputs.items[loop->first_state_output + index]->value);
  if (state->type == TN_OPTIONAL && given && given->type != TN_OPTIONAL) {
    if (!state->count)
      return tn_fail(TN_BAD_INPUT, "its state %zu is an optional without a value", index);
    state = tn_tensor_items(state)[0];
  }
  return tn_share_output(call, index, state);
}

tn_tensor *tn_collected(const tn_iterator *iterator, size_t number, size_t index) {
  size_t per_iteration = iterator->collected.count / iterator->count;
  return iterator->collected.items[number * per_iteration + index - iterator->loop->state_count];
}

// With no iteration to look at, sizes that inference could not fix are 0.
static tn_operand item_of_empty_loop(const tn_call *call, const tn_iteration *loop, size_t index) {
  const tn_operand *facts = call->host->facts(
      call->host, loop->body->outputs.items[loop->first_state_output + index]->value);
  tn_operand item = facts ? tn_without_elements(facts) : (tn_operand){0};
  item.rank = TN_MAX(item.rank, 0);
  for (int i = 0; i < item.rank; i++)
    if (!tn_dim_is_constant(item.dims[i])) item.dims[i] = 0;
  return item;
}

tn_status tn_stack_output(const tn_call *call, const tn_iterator *iterator, size_t index,
                          int64_t axis, bool reversed) {
  tn_operand item = iterator->count ? tn_operand_of(tn_collected(iterator, 0, index))
                                    : item_of_empty_loop(call, iterator->loop, index);
  tn_operand *stack = call->outputs[index];
  TN_TRY(tn_describe_stack(&item, axis, (tn_dim)iterator->count, stack));
  TN_TRY(tn_allocate_output(call, index));
  int place = tn_axis_of(axis, stack->rank);
  tn_view target = tn_operand_view(stack);
  target.dims[place] = 1;
  tn_view source = tn_view_dense(target.rank, target.dims);
  size_t size = tn_dtype_size(stack->type);
  tn_copy copy;
  if (tn_operand_count(stack)) tn_copy_init(&copy, size, &target, &source);
  for (size_t i = 0; i < iterator->count; i++) {
    const tn_tensor *part = tn_collected(iterator, i, index);
    if (!tn_tensor_fits(part, &item))
      return tn_fail(TN_BAD_INPUT,
                     "its output %zu has the shape %s in iteration 0 and %s in iteration %zu",
                     index, TN_SHAPE(call, &item), tn_dims_text(part->rank, part->dims).chars, i);
    size_t offset = (reversed ? iterator->count - 1 - i : i) * (size_t)target.strides[place];
    if (part->count)
      tn_copy_run(&copy, call->team, (char *)stack->data + offset * size, part->data);
  }
  return NULL;
}
