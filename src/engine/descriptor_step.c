// The step that calls a descriptor's run function, which serves any node without a fast step.
#include "engine/descriptor_step.h"

#include "ops/helpers.h"

typedef struct descriptor_state {
  const tn_operation *operation;
  tn_call call;           // What no run changes.
  tn_operand operands[];  // The inputs, with rank -1 where left out, then the outputs.
} descriptor_state;

static tn_status run_descriptor(const void *argument, void *const *memory,
                                const tn_step_context *context) {
  const descriptor_state *state = argument;
  size_t count = state->call.input_count + state->call.output_count;
  tn_operand *operands;
  TN_TRY(tn_arena_reserve(context->scratch, count, sizeof *operands + sizeof(void *), &operands));
  memcpy(operands, state->operands, count * sizeof *operands);
  tn_operand **pointers = (tn_operand **)(operands + count);
  for (size_t i = 0; i < count; i++) {
    pointers[i] = operands[i].rank < 0 ? NULL : &operands[i];
    if (pointers[i]) operands[i].data = *memory++;
  }
  tn_symbols symbols = {context->scratch};
  tn_call call = state->call;
  call.inputs = (const tn_operand **)pointers;
  call.outputs = pointers + state->call.input_count;
  call.symbols = &symbols;
  call.scratch = context->scratch;
  call.team = context->team;
  tn_status status = tn_operation_run(state->operation, &call);
  if (symbols.error) tn_status_free(tn_symbols_take_error(&symbols));
  return status;
}

static tn_status place_input(tn_binder *binder, const tn_call *call, size_t index,
                             tn_region *region) {
  const tn_operand *input = call->inputs[index];
  if (!(call->op->flags & TN_OPERATOR_READS_SHAPE_ONLY))
    return tn_arrange_input(binder, input, tn_order_row_major(), region);
  // Its elements may be inside a fused chain, and never stored.
  *region = (tn_region){.type = input->type, .view = tn_operand_view(input)};
  return tn_fixed_storage(binder->kept, NULL, &region->storage);
}

// Whether the elements along the last axis lie together.
static bool has_dense_rows(const tn_view *view) {
  return view->rank > 0 && (view->strides[view->rank - 1] == 1 || view->dims[view->rank - 1] == 1);
}

static tn_status keep_strides(tn_binder *binder, const tn_view *view, tn_operand *operand) {
  int64_t *strides;
  TN_TRY(
      tn_arena_copy(binder->kept, view->strides, (size_t)view->rank * sizeof *strides, &strides));
  strides[view->rank - 1] = 1;
  operand->strides = strides;
  return NULL;
}

tn_status tn_bind_descriptor_as(tn_binder *binder, const tn_operation *operation,
                                const tn_call *call, const tn_descriptor_form *form) {
  size_t count = call->input_count + call->output_count;
  descriptor_state *state;
  tn_region *regions;
  TN_TRY(tn_arena_allocate(binder->kept, 1, sizeof *state + count * sizeof(tn_operand), &state));
  TN_TRY(TN_NEW(&binder->work, regions, call->input_count));
  *state = (descriptor_state){operation, tn_operation_call(operation, NULL, NULL)};
  state->call.kernels = form->kernels;
  for (size_t i = 0; i < call->input_count; i++) {
    state->operands[i] = call->inputs[i] ? *call->inputs[i] : (tn_operand){.rank = -1};
    if (!call->inputs[i]) continue;
    regions[i] = tn_operand_slot(call->inputs[i])->region;
    TN_TRY(tn_mask_has(form->strided_inputs, i) && has_dense_rows(&regions[i].view)
               ? keep_strides(binder, &regions[i].view, &state->operands[i])
               : place_input(binder, call, i, &regions[i]));
  }
  tn_step *step;
  TN_TRY(tn_add_step(binder, form->name, run_descriptor, state, &step));
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i]) TN_TRY(tn_step_reads(binder, step, &regions[i]));
  for (size_t i = 0; i < call->output_count; i++) {
    tn_operand *output = &state->operands[call->input_count + i];
    *output = *call->outputs[i];
    const tn_value *value = tn_node_output(operation->node, i);
    const tn_axis_order *order = i ? NULL : form->order;
    tn_view view = tn_operand_view(output);
    tn_region region;
    TN_TRY(value ? tn_bind_output(binder, value, order ? *order : tn_order_row_major(), TN_GAPLESS,
                                  &region)
                 : tn_new_region(binder, output->type, &view, &region));
    TN_TRY(tn_step_writes(binder, step, &region));
    if (order) TN_TRY(keep_strides(binder, &region.view, output));
  }
  return NULL;
}

tn_status tn_bind_descriptor(tn_binder *binder, const tn_operation *operation,
                             const tn_call *call) {
  return tn_bind_descriptor_as(binder, operation, call, &(tn_descriptor_form){"reference"});
}
