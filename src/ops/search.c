// Operators that find positions.
#include <math.h>

#include "ops/helpers.h"

typedef struct arg_params {
  int64_t axis;
  bool keep_dims, last, largest;
} arg_params;

static tn_status decode_arg(const tn_decoder *decoder, void *params) {
  *(arg_params *)params = (arg_params){
      tn_decode_int(decoder, "axis", 0), tn_decode_int(decoder, "keepdims", 1) != 0,
      tn_decode_int(decoder, "select_last_index", 0) != 0, !strcmp(decoder->op->name, "ArgMax")};
  return NULL;
}

static tn_status infer_arg(const tn_call *call) {
  const arg_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis;
  TN_TRY(tn_normalize_axis(params->axis, input->rank, &axis));
  if (input->dims[axis] == 0)
    return TN_INVALID("axis %d of the shape %s is empty", axis, TN_SHAPE(call, input));
  tn_drop_axes(call->outputs[0], input, 1U << axis, params->keep_dims);
  return NULL;
}

// Negative, zero or positive. NaN counts as beyond every number, in the direction of the search.
static int compare(tn_dtype wide, const tn_wide *a, const tn_wide *b, bool largest) {
  int order = (a->natural > b->natural) - (a->natural < b->natural);
  if (wide == TN_INT64) order = (a->integer > b->integer) - (a->integer < b->integer);
  if (wide == TN_FLOAT64) {
    if (isnan(a->real) || isnan(b->real)) return !isnan(b->real) - !isnan(a->real);
    order = (a->real > b->real) - (a->real < b->real);
  }
  return largest ? order : -order;
}

static tn_status run_arg(const tn_call *call) {
  const arg_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(params->axis, input->rank);
  tn_dtype wide = tn_dtype_widest(input->type);
  const tn_wide *values;
  TN_TRY(tn_widen_input(call, input, wide, &values));
  size_t length = (size_t)input->dims[axis];
  size_t inner = tn_operand_span(input, axis + 1, input->rank);
  int64_t *positions = call->outputs[0]->data;
  for (size_t i = 0; i < tn_operand_count(call->outputs[0]); i++) {
    const tn_wide *line = values + i / inner * length * inner + i % inner;
    size_t best = 0;
    for (size_t j = 1; j < length; j++)
      if (compare(wide, &line[j * inner], &line[best * inner], params->largest) + params->last > 0)
        best = j;
    positions[i] = (int64_t)best;
  }
  return NULL;
}

static tn_status infer_nonzero(const tn_call *call) {
  TN_TRY(tn_set_unknown_dims(call, call->outputs[0], 2));
  if (call->inputs[0]->rank >= 0) call->outputs[0]->dims[0] = call->inputs[0]->rank;
  return NULL;
}

static tn_status run_nonzero(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  if (tn_dtype_classify(input->type) == TN_CLASS_OTHER)
    return tn_fail(TN_UNSUPPORTED, "Tenon does not run it on %s", tn_dtype_name(input->type));
  const uint8_t *is_set;
  TN_TRY(tn_widen_input(call, input, TN_BOOL, &is_set));
  size_t count = tn_operand_count(input);
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) total += is_set[i] != 0;
  output->dims[1] = total;
  TN_TRY(tn_allocate_output(call, 0));
  int64_t position[TN_MAX_RANK] = {0};
  int64_t *column = output->data;
  for (size_t i = 0; i < count; i++, tn_next_position(input->rank, input->dims, position)) {
    if (!is_set[i] || !input->rank) continue;
    for (int axis = 0; axis < input->rank; axis++) column[axis * total] = position[axis];
    column++;
  }
  return NULL;
}

#define ARG TN_DECODER(decode_arg, arg_params), .infer = infer_arg, .run = run_arg

static const tn_operator operators[] = {
    {TN_OPERATOR("ArgMax", 1), ARG},
    {TN_OPERATOR("ArgMin", 1), ARG},
    {TN_OPERATOR("NonZero", 9), .infer = infer_nonzero, .run = run_nonzero,
     .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_search_family, operators);
