// One run: segment after segment, step after step.
#include "analysis/evaluate.h"
#include "base/clock.h"
#include "engine/runner.h"
#include "ops/helpers.h"

// One call of a routine.
typedef struct run_state {
  tn_host host;  // First, so that its callbacks find the rest.
  tn_runner *runner;
  const tn_plan *plan;
  const tn_run_options *options;
  tn_workspace *workspace;
  tn_step_context context;
  tn_tensor **exchange;
  tn_tensor **inputs;         // Of the segment that is running. They all come from the exchange.
  const tn_segment *segment;  // The one that is running.
  const tn_routine *callee;   // The subgraph that it called last.
} run_state;

static void report_step(const tn_run_options *options, const tn_step *step, uint64_t start) {
  tn_step_report report = {
      step->kernel,       step->labels.items,  step->labels.count,  step->inputs.items,
      step->inputs.count, step->outputs.items, step->outputs.count, start,
      tn_now_ns() - start};
  options->on_step(options->state, &report);
}

// Kept out of line, where its loop has the registers to itself.
static __attribute__((noinline)) tn_status run_steps(const run_state *run,
                                                     const tn_binding *binding,
                                                     const uintptr_t *bases, void **memory) {
  const tn_run_options *options = run->options;
  tn_arena *scratch = run->context.scratch;
  for (size_t i = 0; i < binding->steps.count; i++) {
    const tn_step *step = binding->steps.items[i];
    const tn_place *places = step->places.items;
    for (size_t j = 0, count = step->places.count; j < count; j++)
      memory[j] = (void *)(bases[places[j].storage->base] + places[j].storage->offset +
                           (uintptr_t)places[j].offset);
    if (options->should_stop) TN_TRY(tn_check_stop(options));
    uint64_t start = options->on_step ? tn_now_ns() : 0;
    const char *unused = scratch->next;
    tn_status status = step->run(step->state, memory, &run->context);
    if (scratch->next != unused) tn_arena_reset(scratch);
    if (status) return status;
    if (options->on_step) report_step(options, step, start);
  }
  return NULL;
}

static tn_status run_static(run_state *run, const tn_segment *segment, tn_tensor *const *inputs) {
  const tn_context *context = run->plan->context;
  const tn_binding *binding;
  TN_TRY(tn_find_binding(run->runner, run->workspace, segment, inputs, &binding));
  size_t base_count = TN_BASE_FIRST_INPUT + segment->inputs.count + segment->outputs.count;
  uintptr_t *bases;
  TN_TRY(tn_arena_reserve(&run->workspace->run_scratch, base_count + binding->max_places,
                          sizeof *bases, &bases));
  void **memory = (void **)(bases + base_count);
  TN_TRY(tn_reserve_memory(context, run->workspace, binding->arena_size));
  bases[TN_BASE_ABSOLUTE] = 0;
  bases[TN_BASE_ARENA] = (uintptr_t)run->workspace->memory;
  uintptr_t *base = bases + TN_BASE_FIRST_INPUT;
  for (size_t i = 0; i < segment->inputs.count; i++) *base++ = (uintptr_t)inputs[i]->data;
  for (size_t i = 0; i < segment->outputs.count; i++) {
    const tn_result *result = &binding->outputs[i];
    tn_tensor **output = &run->exchange[segment->outputs.items[i].exchange];
    if (result->is_input)
      *output = tn_tensor_retain(inputs[result->input]);
    else
      TN_TRY(tn_create_result(context, &run->workspace->spares, &result->shape, result->bytes,
                              output));
    *base++ = (uintptr_t)(*output)->data;
  }
  return run_steps(run, binding, bases, memory);
}

// A constant, or an input of the dynamic segment that is running. Its slots start with those.
static tn_tensor *look_up(const run_state *run, const tn_value *value) {
  const tn_slot *constant = run->plan->values[value->id].constant;
  if (constant) return constant->facts.tensor;
  const size_t *slot = tn_map_get(&run->segment->input_slots, &value->id, sizeof value->id);
  return run->inputs[*slot];
}

static tn_status apply_dynamic(run_state *run, const tn_segment *segment) {
  const tn_operation *operation = segment->operations.items[0];
  const tn_node *node = operation->node;
  tn_arena *scratch = run->context.scratch;
  tn_tensor **inputs;
  TN_TRY(TN_NEW(scratch, inputs, node->inputs.count + node->outputs.count));
  tn_tensor **outputs = inputs + node->inputs.count;
  for (size_t i = 0; i < node->inputs.count; i++)
    if (node->inputs.items[i]) inputs[i] = look_up(run, node->inputs.items[i]);
  tn_call surroundings = {.scratch = scratch, .team = run->context.team, .host = &run->host};
  TN_TRY(tn_apply_as_step(operation, &surroundings, run->options, inputs, outputs));
  for (size_t i = 0; i < segment->outputs.count; i++) {
    const tn_crossing *output = &segment->outputs.items[i];
    size_t position = 0;
    while (node->outputs.items[position] != output->value) position++;
    run->exchange[output->exchange] = tn_tensor_retain(outputs[position]);
  }
  return NULL;
}

static tn_status run_dynamic(run_state *run, const tn_segment *segment) {
  tn_status status = apply_dynamic(run, segment);
  tn_arena_reset(run->context.scratch);
  return status;
}

static tn_status run_segment(run_state *run, const tn_segment *segment) {
  run->segment = segment;
  tn_tensor **inputs = run->inputs;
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

static tn_status run_segments(run_state *run, const run_state *caller, const tn_routine *routine,
                              tn_tensor *const *inputs, tn_tensor **outputs) {
  TN_TRY(tn_check_stop(run->options));
  TN_TRY(TN_NEW(&run->workspace->run_scratch, run->exchange, 2 * routine->exchange_count));
  run->inputs = run->exchange + routine->exchange_count;
  tn_tensor **next = run->exchange;
  for (size_t i = 0; i < routine->inputs.count; i++) *next++ = tn_tensor_retain(inputs[i]);
  // Only a subgraph is called from a segment, and only a subgraph captures.
  for (size_t i = 0; caller->segment && i < routine->captures.count; i++)
    *next++ = tn_tensor_retain(look_up(caller, routine->captures.items[i]));
  tn_status status = NULL;
  for (size_t i = 0; !status && i < routine->segments.count; i++)
    status = run_segment(run, routine->segments.items[i]);
  for (size_t i = 0; !status && i < routine->graph->outputs.count; i++) {
    const tn_slot *constant =
        run->plan->values[routine->graph->outputs.items[i]->value->id].constant;
    outputs[i] = tn_tensor_retain(constant ? constant->facts.tensor
                                           : run->exchange[routine->output_exchanges[i]]);
  }
  for (size_t i = 0; i < routine->exchange_count; i++) tn_tensor_release(run->exchange[i]);
  return status;
}

static tn_status run_routine(const run_state *caller, tn_workspace *workspace,
                             const tn_routine *routine, tn_tensor *const *inputs,
                             tn_tensor **outputs) {
  run_state run = *caller;
  run.workspace = workspace;
  run.context.scratch = &workspace->step_scratch;
  tn_status status = run_segments(&run, caller, routine, inputs, outputs);
  tn_arena_reset(&workspace->run_scratch);
  return status;
}

// A subgraph shares its caller's team, and has a workspace of its own.
static tn_status run_graph(tn_host *host, const tn_graph *graph, tn_tensor *const *inputs,
                           tn_tensor **outputs) {
  run_state *caller = (run_state *)host;
  if (!caller->callee || caller->callee->graph != graph)
    caller->callee = tn_routine_of(caller->plan, graph);
  if (!caller->callee)
    return tn_fail(TN_BAD_MODEL, "%s", tn_graph_failure(caller->plan->inference, graph));
  tn_workspace *workspace;
  TN_TRY(tn_inner_workspace(caller->runner, caller->workspace, &workspace));
  return run_routine(caller, workspace, caller->callee, inputs, outputs);
}

static const tn_operand *known_facts(tn_host *host, const tn_value *value) {
  return tn_known_facts(((const run_state *)host)->plan->inference, value);
}

tn_status tn_run_plan(tn_runner *runner, int threads, tn_tensor *const *inputs, tn_tensor **outputs,
                      const tn_run_options *options) {
  const tn_plan *plan = runner->plan;
  run_state start = {{NULL, run_graph, known_facts}, runner, plan, options};
  tn_workspace *workspace;
  TN_TRY(tn_borrow_workspace(runner, &workspace));
  start.context.team = tn_pool_borrow(plan->context->pool, threads);
  tn_status status = run_routine(&start, workspace, plan->routines.items[plan->routines.count - 1],
                                 inputs, outputs);
  tn_pool_return(start.context.team);
  tn_return_workspace(runner, workspace);
  return status;
}
