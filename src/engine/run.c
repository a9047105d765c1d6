// One run: segment after segment, step after step.
#include "base/clock.h"
#include "engine/runner.h"
#include "ops/helpers.h"

typedef struct run_state {
  tn_runner *runner;
  const tn_plan *plan;
  const tn_run_options *options;
  tn_workspace *workspace;
  tn_step_context context;
  tn_tensor **exchange;
} run_state;

static tn_status check_stop(const run_state *run) {
  if (!run->options->should_stop || !run->options->should_stop(run->options->state)) return NULL;
  return tn_fail(TN_CANCELLED, "the run was cancelled");
}

static tn_status run_step(run_state *run, const tn_step *step, void *const *memory) {
  TN_TRY(check_stop(run));
  uint64_t start = run->options->on_step ? tn_now_ns() : 0;
  tn_status status = step->run(step->state, memory, &run->context);
  tn_arena_reset(run->context.scratch);
  if (status || !run->options->on_step) return status;
  tn_step_report report = {
      step->kernel,       step->labels.items,  step->labels.count,  step->inputs.items,
      step->inputs.count, step->outputs.items, step->outputs.count, start,
      tn_now_ns() - start};
  run->options->on_step(run->options->state, &report);
  return NULL;
}

static tn_status run_binding(run_state *run, const tn_segment *segment, tn_tensor *const *inputs,
                             const tn_binding *binding) {
  tn_context *context = (tn_context *)run->plan->context;
  tn_arena *scratch = &run->workspace->run_scratch;
  uintptr_t *bases;
  void **memory;
  TN_TRY(
      TN_NEW(scratch, bases, TN_BASE_FIRST_INPUT + segment->inputs.count + segment->outputs.count));
  TN_TRY(TN_NEW(scratch, memory, binding->max_places));
  TN_TRY(tn_reserve_memory(context, run->workspace, binding->arena_size));
  bases[TN_BASE_ARENA] = (uintptr_t)run->workspace->memory;
  uintptr_t *base = bases + TN_BASE_FIRST_INPUT;
  for (size_t i = 0; i < segment->inputs.count; i++) *base++ = (uintptr_t)inputs[i]->data;
  for (size_t i = 0; i < segment->outputs.count; i++) {
    const tn_shape_info *shape = &binding->outputs[i];
    tn_tensor **output = &run->exchange[segment->outputs.items[i].exchange];
    TN_TRY(tn_tensor_create(context, shape->type, shape->rank, shape->dims, output));
    *base++ = (uintptr_t)(*output)->data;
  }
  for (size_t i = 0; i < binding->steps.count; i++) {
    const tn_step *step = binding->steps.items[i];
    for (size_t j = 0; j < step->places.count; j++) {
      const tn_place *place = &step->places.items[j];
      memory[j] =
          (void *)(bases[place->storage->base] + place->storage->offset + (uintptr_t)place->offset);
    }
    TN_TRY(run_step(run, step, memory));
  }
  return NULL;
}

static tn_status run_static(run_state *run, const tn_segment *segment, tn_tensor *const *inputs) {
  tn_binding *binding;
  TN_TRY(tn_borrow_binding(run->runner, segment, inputs, &run->workspace->run_scratch, &binding));
  tn_status status = run_binding(run, segment, inputs, binding);
  tn_return_binding(run->runner, binding);
  return status;
}

// A dynamic node is a step that makes its own outputs.
typedef struct dynamic_state {
  run_state *run;
  const tn_segment *segment;
  tn_step *step;
} dynamic_state;

static tn_status gather_operands(const dynamic_state *state, const tn_node *node,
                                 const tn_operand **inputs, tn_operand *own) {
  const tn_segment *segment = state->segment;
  for (size_t i = 0; i < node->inputs.count; i++) {
    const tn_value *value = node->inputs.items[i];
    if (!value) continue;
    const tn_slot *constant = state->run->plan->values[value->id].constant;
    inputs[i] = constant ? &constant->facts : &own[i];
    if (!constant) {
      // A dynamic segment's slots start with its inputs, in order.
      const size_t *slot = tn_map_get(&segment->input_slots, &value->id, sizeof value->id);
      own[i] = tn_operand_of(state->run->exchange[segment->inputs.items[*slot].exchange]);
    }
    TN_APPEND(&state->run->workspace->run_scratch, state->step->inputs,
              (tn_shape_info){inputs[i]->type, inputs[i]->rank, inputs[i]->dims});
  }
  return NULL;
}

static tn_status evaluate_dynamic(const void *argument, void *const *memory,
                                  const tn_step_context *context) {
  (void)memory;
  const dynamic_state *state = argument;
  const tn_operation *operation = state->segment->operations.items[0];
  const tn_node *node = operation->node;
  tn_arena *arena = &state->run->workspace->run_scratch;
  tn_operand *operands;
  const tn_operand **inputs;
  tn_operand **outputs;
  TN_TRY(TN_NEW(arena, operands, node->inputs.count + node->outputs.count));
  TN_TRY(TN_NEW(arena, inputs, node->inputs.count));
  TN_TRY(TN_NEW(arena, outputs, node->outputs.count));
  TN_TRY(gather_operands(state, node, inputs, operands));
  for (size_t i = 0; i < node->outputs.count; i++) outputs[i] = &operands[node->inputs.count + i];
  tn_symbols symbols = {context->scratch};
  tn_call call = tn_operation_call(operation, inputs, outputs);
  call.symbols = &symbols;
  call.scratch = context->scratch;
  call.team = context->team;
  TN_TRY(tn_operation_infer(operation, &call));
  TN_TRY(tn_operation_evaluate(operation, &call, context->scratch));
  for (size_t i = 0; i < call.output_count; i++) {
    TN_APPEND(arena, state->step->outputs,
              (tn_shape_info){outputs[i]->type, outputs[i]->rank, outputs[i]->dims});
    for (size_t j = 0; j < state->segment->outputs.count; j++) {
      const tn_crossing *output = &state->segment->outputs.items[j];
      if (output->value == node->outputs.items[i])
        state->run->exchange[output->exchange] = tn_tensor_retain(outputs[i]->tensor);
    }
  }
  return NULL;
}

static tn_status run_dynamic(run_state *run, const tn_segment *segment) {
  tn_step step = {evaluate_dynamic, .kernel = "reference",
                  .labels = segment->operations.items[0]->node->origins};
  dynamic_state state = {run, segment, &step};
  step.state = &state;
  return run_step(run, &step, NULL);
}

static tn_status run_segment(run_state *run, const tn_segment *segment) {
  tn_tensor **inputs;
  TN_TRY(TN_NEW(&run->workspace->run_scratch, inputs, segment->inputs.count));
  for (size_t i = 0; i < segment->inputs.count; i++)
    inputs[i] = run->exchange[segment->inputs.items[i].exchange];
  TN_TRY(segment->is_dynamic ? run_dynamic(run, segment) : run_static(run, segment, inputs));
  for (size_t i = 0; i < segment->inputs.count; i++) {
    if (!segment->inputs.items[i].is_last_use) continue;
    tn_tensor_release(inputs[i]);
    run->exchange[segment->inputs.items[i].exchange] = NULL;
  }
  return NULL;
}

static tn_status run_segments(run_state *run, tn_tensor *const *inputs, tn_tensor **outputs) {
  const tn_plan *plan = run->plan;
  TN_TRY(check_stop(run));
  TN_TRY(TN_NEW(&run->workspace->run_scratch, run->exchange, plan->exchange_count));
  for (size_t i = 0; i < plan->inputs.count; i++) run->exchange[i] = tn_tensor_retain(inputs[i]);
  tn_status status = NULL;
  for (size_t i = 0; !status && i < plan->segments.count; i++)
    status = run_segment(run, plan->segments.items[i]);
  for (size_t i = 0; !status && i < plan->graph->outputs.count; i++)
    outputs[i] = tn_tensor_retain(run->exchange[plan->output_exchanges[i]]);
  for (size_t i = 0; i < plan->exchange_count; i++) tn_tensor_release(run->exchange[i]);
  return status;
}

tn_status tn_run_plan(tn_runner *runner, int threads, tn_tensor *const *inputs, tn_tensor **outputs,
                      const tn_run_options *options) {
  static const tn_run_options no_options;
  run_state run = {runner, runner->plan, options ? options : &no_options};
  TN_TRY(tn_borrow_workspace(runner, &run.workspace));
  run.context = (tn_step_context){tn_pool_borrow(run.plan->context->pool, threads),
                                  &run.workspace->step_scratch};
  tn_status status = run_segments(&run, inputs, outputs);
  tn_pool_return(run.context.team);
  tn_return_workspace(runner, run.workspace);
  return status;
}
