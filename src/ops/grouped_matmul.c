// GroupedMatMul: the tokens that chose a group are gathered, and go through one Gemm together.
#include "ops/composition.h"
#include "ops/matmul.h"

enum { TOKENS, WEIGHTS, CHOICES, BIAS };

static tn_status decode_grouped(const tn_decoder *decoder, void *params) {
  *(tn_matmul_params *)params = (tn_matmul_params){
      .alpha = 1, .beta = 1, .transpose_b = tn_decode_int(decoder, "transB", 0) != 0};
  return NULL;
}

static tn_status infer_grouped(const tn_call *call) {
  bool transposes = ((const tn_matmul_params *)call->params)->transpose_b;
  TN_TRY(tn_require_rank(call, TOKENS, 2, 2));
  TN_TRY(tn_require_rank(call, WEIGHTS, 3, 3));
  TN_TRY(tn_require_rank(call, CHOICES, 2, 2));
  const tn_dim *tokens = call->inputs[TOKENS]->dims;
  tn_dim choices = call->inputs[CHOICES]->dims[1];
  tn_operand weights = *call->inputs[WEIGHTS];
  tn_dim columns = weights.dims[2 - transposes];
  weights.dims[1 + transposes] = tokens[1];
  TN_TRY(tn_require_dims(call, WEIGHTS, 3, weights.dims));
  TN_TRY(tn_require_dims(call, CHOICES, TN_DIMS(tokens[0], choices)));
  TN_TRY(tn_require_dims(call, BIAS, TN_DIMS(weights.dims[0], columns)));
  tn_assign_dims(call->outputs[0], TN_DIMS(tokens[0], choices, columns));
  return NULL;
}

// Entry `index` along the first axis.
static tn_operand entry_of(const tn_operand *operand, size_t index) {
  size_t bytes = tn_operand_span(operand, 1, operand->rank) * tn_dtype_size(operand->type);
  tn_operand entry = {.type = operand->type, .data = (char *)operand->data + index * bytes};
  tn_assign_dims(&entry, operand->rank - 1, operand->dims + 1);
  return entry;
}

// `members` are positions among the choices, and so rows of the output.
static tn_status multiply_group(const tn_call *call, size_t group, const size_t *members,
                                size_t count) {
  const tn_operand *tokens = call->inputs[TOKENS];
  const tn_operand *output = call->outputs[0];
  size_t token_bytes = (size_t)tokens->dims[1] * tn_dtype_size(tokens->type);
  size_t row_bytes = (size_t)output->dims[2] * tn_dtype_size(output->type);
  tn_operand gathered = {tokens->type, 2, {(int64_t)count, tokens->dims[1]}};
  TN_TRY(tn_provide_data(call, &gathered));
  for (size_t i = 0; token_bytes && i < count; i++)
    memcpy((char *)gathered.data + i * token_bytes,
           (char *)tokens->data + members[i] / (size_t)output->dims[1] * token_bytes, token_bytes);
  tn_operand weights = entry_of(call->inputs[WEIGHTS], group);
  tn_operand bias = tn_input(call, BIAS) ? entry_of(call->inputs[BIAS], group) : (tn_operand){0};
  tn_operand product = {.type = output->type};
  TN_TRY(tn_run_part(
      call, &(tn_part){"Gemm", {&gathered, &weights, bias.type ? &bias : NULL}, call->params},
      &product));
  for (size_t i = 0; i < count; i++)
    memcpy((char *)output->data + members[i] * row_bytes, (char *)product.data + i * row_bytes,
           row_bytes);
  return NULL;
}

static tn_status run_grouped(const tn_call *call) {
  size_t count = tn_operand_count(call->inputs[CHOICES]);
  int64_t groups = call->inputs[WEIGHTS]->dims[0];
  const int64_t *choices;
  size_t *members;  // Sorted by group.
  size_t *starts;
  TN_TRY(tn_widen_input(call, call->inputs[CHOICES], TN_INT64, &choices));
  TN_TRY(TN_NEW(call->scratch, members, count));
  TN_TRY(TN_NEW(call->scratch, starts, (size_t)groups + 1));
  for (size_t i = 0; i < count; i++) {
    TN_TRY(tn_check_within("a group's index", choices[i], 0, groups - 1));
    starts[choices[i]]++;
  }
  for (int64_t group = 0; group < groups; group++) starts[group + 1] += starts[group];
  for (size_t i = count; i--;) members[--starts[choices[i]]] = i;

  // Only one group's weights are held widened at a time.
  tn_arena scratch = {call->scratch->context};
  tn_call inner = *call;
  inner.scratch = &scratch;
  tn_status status = NULL;
  for (size_t group = 0; !status && group < (size_t)groups; group++) {
    size_t size = starts[group + 1] - starts[group];
    if (size) status = multiply_group(&inner, group, members + starts[group], size);
    tn_arena_reset(&scratch);
  }
  tn_arena_free(&scratch);
  return status;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("GroupedMatMul", 29), TN_DECODER(decode_grouped, tn_matmul_params),
     .infer = infer_grouped, .run = run_grouped},
};
TN_FAMILY(tn_grouped_matmul_family, operators);
