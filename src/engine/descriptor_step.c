// The step for any node without a fast one: its descriptor's run function, on dense operands.
#include "engine/fast.h"
#include "ops/helpers.h"

typedef struct descriptor_state {
  const tn_operation *operation;
  size_t input_count, output_count;
  tn_operand operands[];  // The inputs, with rank -1 where left out, then the outputs.
} descriptor_state;

static tn_status run_descriptor(const void *argument, void *const *memory,
                                const tn_step_context *context) {
  const descriptor_state *state = argument;
  size_t count = state->input_count + state->output_count;
  tn_operand *operands;
  tn_operand **pointers;
  TN_TRY(tn_arena_copy(context->scratch, state->operands, count * sizeof *operands, &operands));
  TN_TRY(TN_NEW(context->scratch, pointers, count));
  for (size_t i = 0; i < count; i++) {
    if (operands[i].rank < 0) continue;
    operands[i].data = *memory++;
    pointers[i] = &operands[i];
  }
  tn_symbols symbols = {context->scratch};
  tn_call call = tn_operation_call(state->operation, (const tn_operand **)pointers,
                                   pointers + state->input_count);
  call.symbols = &symbols;
  call.scratch = context->scratch;
  call.team = context->team;
  tn_status status = tn_operation_run(state->operation, &call);
  tn_status_free(tn_symbols_take_error(&symbols));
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

tn_status tn_bind_descriptor(tn_binder *binder, const tn_operation *operation,
                             const tn_call *call) {
  size_t count = call->input_count + call->output_count;
  descriptor_state *state;
  tn_region *regions;
  TN_TRY(tn_arena_allocate(binder->kept, 1, sizeof *state + count * sizeof(tn_operand), &state));
  TN_TRY(TN_NEW(&binder->work, regions, count));
  *state = (descriptor_state){operation, call->input_count, call->output_count};
  for (size_t i = 0; i < call->input_count; i++) {
    state->operands[i] = call->inputs[i] ? *call->inputs[i] : (tn_operand){.rank = -1};
    if (call->inputs[i]) TN_TRY(place_input(binder, call, i, &regions[i]));
  }
  tn_step *step;
  TN_TRY(tn_add_step(binder, "reference", run_descriptor, state, &step));
  for (size_t i = 0; i < call->input_count; i++)
    if (call->inputs[i]) TN_TRY(tn_step_reads(binder, step, &regions[i]));
  for (size_t i = 0; i < call->output_count; i++) {
    const tn_operand *output = call->outputs[i];
    const tn_value *value = tn_node_output(operation->node, i);
    tn_view view = tn_operand_view(output);
    tn_region region;
    TN_TRY(value ? tn_bind_output(binder, value, tn_order_row_major(), TN_GAPLESS, &region)
                 : tn_new_region(binder, output->type, &view, &region));
    TN_TRY(tn_step_writes(binder, step, &region));
    state->operands[call->input_count + i] = *output;
  }
  return NULL;
}
