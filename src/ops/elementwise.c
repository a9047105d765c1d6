#include "ops/elementwise.h"

static tn_status infer_symbols(const tn_call *call, const tn_elementwise *rule) {
  tn_operand *output = call->outputs[0];
  if (!rule->symbolic || call->input_count + rule->folds > TN_MAX_FORMULA_INPUTS ||
      !tn_operand_is_concrete(output) || tn_operand_count(output) > TN_MAX_SYMBOLIC_ELEMENTS)
    return NULL;
  bool any_symbolic = false;
  for (size_t i = 0; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    if (!input) return NULL;
    bool holds_sizes = input->type == TN_INT64 || input->type == TN_INT32 || input->type == TN_BOOL;
    if (!holds_sizes || (!input->data && !input->symbols)) return NULL;
    any_symbolic |= !input->data;
  }
  if (!any_symbolic || (rule->folds && call->input_count < 2)) return NULL;
  tn_ints lists[TN_MAX_FORMULA_INPUTS];
  for (size_t i = 0; i < call->input_count; i++)
    TN_TRY(tn_operand_ints(call, call->inputs[i], &lists[i]));
  tn_dim *results;
  TN_TRY(TN_NEW(call->symbols->arena, results, tn_operand_count(output)));
  bool known = true;
  for (size_t index = 0; known && index < tn_operand_count(output); index++) {
    tn_dim in[TN_MAX_FORMULA_INPUTS] = {0};
    for (size_t i = 0; i < call->input_count; i++)
      in[i] = lists[i].items[tn_broadcast_index(call->inputs[i], output, index)];
    known = rule->symbolic(call->symbols, in, &results[index]);
  }
  // Integers in tensors wrap around. That is no error, but the result is not known here.
  if (tn_status_code(call->symbols->error) == TN_OVER_LIMIT)
    tn_status_free(tn_symbols_take_error(call->symbols));
  else if (known)
    output->symbols = results;
  return NULL;
}

tn_status tn_infer_elementwise(const tn_call *call) {
  tn_copy_shape(call->outputs[0], call->inputs[0]);
  for (size_t i = 1; i < call->input_count; i++)
    if (call->inputs[i]) TN_TRY(tn_broadcast_into(call, call->outputs[0], call->inputs[i]));
  return infer_symbols(call, call->op->detail);
}

typedef struct formula_job {
  tn_nest nest;
  tn_formula formula;
  const tn_formula_params *params;
  tn_dtype wide;
  const tn_operand *const *inputs;
  const tn_operand *output;
} formula_job;

static char *element_at(const tn_operand *operand, ptrdiff_t index) {
  return (char *)operand->data + index * (ptrdiff_t)tn_dtype_size(operand->type);
}

static void load_lanes(const formula_job *job, const tn_block *block, int stream, tn_lanes *lanes) {
  const tn_operand *input = job->inputs[stream - 1];
  bool repeats = !tn_nest_column_strides(&job->nest)[stream];
  for (size_t row = 0; row < block->rows; row++) {
    uint64_t *wide = lanes->natural + row * block->columns;
    ptrdiff_t first =
        block->offsets[stream] + (ptrdiff_t)row * tn_nest_row_strides(&job->nest)[stream];
    tn_convert(input->type, element_at(input, first), job->wide, wide,
               repeats ? 1 : block->columns);
    for (size_t i = 1; repeats && i < block->columns; i++) wide[i] = wide[0];
  }
}

static void run_block(const void *argument, const tn_block *block) {
  const formula_job *job = argument;
  tn_lanes in[TN_MAX_FORMULA_INPUTS];
  tn_lanes out;
  for (int stream = 1; stream < job->nest.streams; stream++)
    load_lanes(job, block, stream, &in[stream - 1]);
  size_t count = block->rows * block->columns;
  job->formula(in, &out, count, job->params);
  tn_dtype result = job->output->type == TN_BOOL ? TN_UINT64 : job->wide;
  tn_convert(result, &out, job->output->type, element_at(job->output, block->offsets[0]), count);
}

void tn_broadcast_nest(tn_nest *nest, const tn_operand *const *inputs, size_t count,
                       const tn_operand *output) {
  tn_view views[1 + TN_MAX_FORMULA_INPUTS] = {tn_operand_view(output)};
  for (size_t i = 0; i < count; i++) {
    tn_view own = tn_operand_view(inputs[i]);
    views[1 + i] = tn_view_broadcast(&own, output->rank, output->dims);
  }
  tn_nest_init(nest, views, 1 + (int)count);
  tn_nest_cut(nest, TN_LANES, TN_LANES);
}

void tn_apply_formula(const tn_call *call, tn_formula formula, tn_dtype wide,
                      const tn_operand *const *inputs, size_t count, const tn_operand *output) {
  formula_job job = {
      .formula = formula, .params = call->params, .wide = wide, .inputs = inputs, .output = output};
  tn_broadcast_nest(&job.nest, inputs, count, output);
  tn_nest_run(&job.nest, call->team, 3, run_block, &job);
}

tn_status tn_run_elementwise(const tn_call *call) {
  const tn_elementwise *rule = call->op->detail;
  const tn_operand *output = call->outputs[0];
  tn_dtype wide = tn_dtype_widest(call->inputs[0]->type);
  tn_formula formula = wide == TN_UINT64 && rule->natural ? rule->natural : rule->integer;
  if (wide == TN_FLOAT64 || !formula) {
    wide = TN_FLOAT64;
    formula = rule->real;
  }
  if (!rule->folds) {
    size_t count = call->input_count;
    while (!call->inputs[count - 1]) count--;
    tn_apply_formula(call, formula, wide, call->inputs, count, output);
    return NULL;
  }
  if (call->input_count == 1)
    tn_convert(output->type, call->inputs[0]->data, output->type, output->data,
               tn_operand_count(output));
  for (size_t i = 1; i < call->input_count; i++) {
    const tn_operand *pair[] = {i == 1 ? call->inputs[0] : output, call->inputs[i]};
    tn_apply_formula(call, formula, wide, pair, 2, output);
  }
  return NULL;
}
