// Operators that draw each element from one of several inputs: the concatenations and Where.
#include "kernels/copy.h"
#include "ops/elementwise.h"
#include "ops/iteration.h"

static tn_status infer_concat(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  tn_copy_shape(output, call->inputs[0]);
  int axis;
  TN_TRY(tn_normalize_axis(((const tn_axis_params *)call->params)->axis, output->rank, &axis));
  for (size_t i = 1; i < call->input_count; i++) {
    const tn_operand *input = call->inputs[i];
    bool fits = input->rank == output->rank;
    for (int j = 0; fits && j < input->rank; j++) {
      tn_dim *size = &output->dims[j];
      if (j == axis)
        *size = tn_dim_add(call->symbols, *size, input->dims[j]);
      else if (tn_dims_differ(*size, input->dims[j]))
        fits = false;
      else if (tn_dim_is_constant(input->dims[j]))
        *size = input->dims[j];
    }
    if (!fits)
      return TN_INVALID("the shapes %s and %s cannot be joined along axis %d",
                        TN_SHAPE(call, call->inputs[0]), TN_SHAPE(call, input), axis);
  }
  return NULL;
}

static tn_status run_concat(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  int axis = tn_axis_of(((const tn_axis_params *)call->params)->axis, output->rank);
  tn_view target = tn_operand_view(output);
  for (size_t i = 0; i < call->input_count; i++) {
    tn_view source = tn_operand_view(call->inputs[i]);
    target.dims[axis] = source.dims[axis];
    tn_copy_view(call->team, tn_dtype_size(output->type), output->data, &target,
                 call->inputs[i]->data, &source);
    target.offset += source.dims[axis] * target.strides[axis];
  }
  return NULL;
}

typedef struct join_params {
  tn_axis_params concat;  // First, so that Concat's functions can read it.
  bool stacks;
} join_params;

static tn_status decode_join(const tn_decoder *decoder, void *params) {
  *(join_params *)params = (join_params){{tn_decode_int(decoder, "axis", 0)},
                                         tn_decode_int(decoder, "new_axis", 0) != 0};
  return NULL;
}

static tn_status infer_join(const tn_call *call) {
  const join_params *params = call->params;
  const tn_operand *sequence = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_dim length = tn_container_length(call, sequence);
  if (length == 0) return TN_INVALID("its sequence is empty");
  tn_operand item = tn_describe_item(call, sequence);
  if (params->stacks) return tn_describe_stack(&item, params->concat.axis, length, output);
  *output = item;
  if (item.rank < 0) return NULL;
  int axis;
  TN_TRY(tn_normalize_axis(params->concat.axis, item.rank, &axis));
  bool is_uniform = sequence->inner && !(sequence->inner->varying >> axis & 1);
  output->dims[axis] = is_uniform ? tn_dim_mul(call->symbols, item.dims[axis], length)
                                  : tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

static tn_status run_join(const tn_call *call) {
  const join_params *params = call->params;
  const tn_tensor *sequence = call->inputs[0]->tensor;
  tn_operand **items;
  TN_TRY(TN_NEW(call->scratch, items, sequence->count));
  for (size_t i = 0; i < sequence->count; i++) {
    TN_TRY(TN_NEW(call->scratch, items[i], 1));
    tn_operand item = *items[i] = tn_operand_of(tn_tensor_items(sequence)[i]);
    if (item.type != call->outputs[0]->type)
      return TN_INVALID("its sequence holds both %s and %s", tn_dtype_name(items[0]->type),
                        tn_dtype_name(item.type));
    if (params->stacks) TN_TRY(tn_describe_stack(&item, params->concat.axis, 1, items[i]));
    items[i]->data = item.data;
  }
  tn_call concat = *call;
  concat.inputs = (const tn_operand **)items;
  concat.input_count = sequence->count;
  TN_TRY(infer_concat(&concat));
  TN_TRY(tn_symbols_take_error(call->symbols));
  TN_TRY(tn_allocate_output(call, 0));
  return run_concat(&concat);
}

static bool where_symbolic(tn_symbols *symbols, const tn_dim *in, tn_dim *out) {
  (void)symbols;
  *out = in[0] ? in[1] : in[2];
  return tn_dim_is_constant(in[0]);
}

typedef struct where_job {
  const tn_call *call;
  tn_nest nest;
} where_job;

// Inlined for the common size, so that an element is one move.
static inline __attribute__((always_inline)) void choose(const where_job *job,
                                                         const tn_block *block, ptrdiff_t size) {
  const ptrdiff_t *down = tn_nest_row_strides(&job->nest);
  const ptrdiff_t *across = tn_nest_column_strides(&job->nest);
  const tn_operand *const *inputs = job->call->inputs;
  char *target = (char *)job->call->outputs[0]->data + block->offsets[0] * size;
  for (ptrdiff_t row = 0; row < (ptrdiff_t)block->rows; row++) {
    const uint8_t *condition = (uint8_t *)inputs[0]->data + block->offsets[1] + row * down[1];
    const char *yes = (char *)inputs[1]->data + (block->offsets[2] + row * down[2]) * size;
    const char *no = (char *)inputs[2]->data + (block->offsets[3] + row * down[3]) * size;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)block->columns; i++, target += size)
      memcpy(target,
             condition[i * across[1]] ? yes + i * across[2] * size : no + i * across[3] * size,
             (size_t)size);
  }
}

static void where_block(const void *argument, const tn_block *block) {
  const where_job *job = argument;
  size_t size = tn_dtype_size(job->call->outputs[0]->type);
  if (size == sizeof(float))
    choose(job, block, sizeof(float));
  else
    choose(job, block, (ptrdiff_t)size);
}

static tn_status run_where(const tn_call *call) {
  where_job job = {call};
  tn_broadcast_nest(&job.nest, call->inputs, 3, call->outputs[0]);
  tn_nest_run(&job.nest, call->team, 2, where_block, &job);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Concat", 1), TN_DECODER(tn_decode_axis, tn_axis_params), .infer = infer_concat,
     .run = run_concat, .moved_inputs = TN_ALL_INPUTS},
    {TN_OPERATOR("ConcatFromSequence", 11), TN_DECODER(decode_join, join_params),
     .infer = infer_join, .run = run_join, .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_DYNAMIC},
    {TN_OPERATOR("Where", 9), .infer = tn_infer_elementwise, .run = run_where,
     .detail = &(const tn_elementwise){.symbolic = where_symbolic}},
};
TN_FAMILY(tn_concat_family, operators);
