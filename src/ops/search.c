// Operators that find positions, or keep what is at them.
#include "ops/search.h"

#include "ops/indices.h"
#include "ops/ordering.h"

static tn_status decode_arg(const tn_decoder *decoder, void *params) {
  *(tn_search_params *)params = (tn_search_params){
      tn_decode_int(decoder, "axis", 0), tn_decode_int(decoder, "keepdims", 1) != 0,
      tn_decode_int(decoder, "select_last_index", 0) != 0, !strcmp(decoder->op->name, "ArgMax")};
  return NULL;
}

static tn_status infer_arg(const tn_call *call) {
  const tn_search_params *params = call->params;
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
  int order = tn_compare_wide(wide, *a, *b);
  return largest || (wide == TN_FLOAT64 && isunordered(a->real, b->real)) ? order : -order;
}

static tn_status run_arg(const tn_call *call) {
  const tn_search_params *params = call->params;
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

// A string counts as zero if it is empty.
static tn_status find_nonzero(const tn_call *call, const tn_operand *input, uint8_t **is_set) {
  if (tn_dtype_classify(input->type) != TN_CLASS_OTHER)
    return tn_widen_input(call, input, TN_BOOL, is_set);
  size_t count = tn_operand_count(input);
  uint8_t *flags;
  TN_TRY(TN_NEW(call->scratch, flags, 2 * count));
  if (input->type == TN_STRING) {
    for (size_t i = 0; i < count; i++) flags[i] = ((const tn_bytes *)input->data)[i].size > 0;
  } else {
    tn_convert(tn_dtype_part(input->type), input->data, TN_BOOL, flags, 2 * count);
    for (size_t i = 0; i < count; i++) flags[i] = flags[2 * i] | flags[2 * i + 1];
  }
  *is_set = flags;
  return NULL;
}

static tn_status run_nonzero(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  uint8_t *is_set;
  TN_TRY(find_nonzero(call, input, &is_set));
  size_t count = tn_operand_count(input);
  int64_t total = 0;
  for (size_t i = 0; i < count; i++) total += is_set[i] != 0;
  output->dims[1] = total;
  TN_TRY(tn_allocate_output(call, 0));
  if (!input->rank) return NULL;
  int last = input->rank - 1;
  int64_t width = input->dims[last];
  int64_t position[TN_MAX_RANK] = {0};
  int64_t *rows = output->data;
  int64_t *columns = rows + last * total;
  for (int64_t found = 0; found < total; is_set += width) {
    int64_t first = found;
    // Every position is written and only some are kept, which takes no branch on the data.
    for (int64_t i = 0; i < width && found < total; i++) {
      columns[found] = i;
      found += is_set[i] != 0;
    }
    for (int axis = 0; axis < last; axis++)
      for (int64_t i = first; i < found; i++) rows[axis * total + i] = position[axis];
    tn_next_position(last, input->dims, position);
  }
  return NULL;
}

static tn_status infer_compress(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 1, 1, 1));
  return tn_infer_selected_slices(call);
}

static tn_status run_compress(const tn_call *call) {
  int axis;
  tn_operand input = tn_sliced_input(call, &axis);
  const uint8_t *is_kept = call->inputs[1]->data;
  size_t length = tn_operand_count(call->inputs[1]);
  size_t count = 0;
  size_t *kept;
  TN_TRY(TN_NEW(call->scratch, kept, length));
  for (size_t i = 0; i < length; i++)
    if (is_kept[i]) TN_TRY(tn_resolve_index((int64_t)i, input.dims[axis], &kept[count++]));
  call->outputs[0]->dims[axis] = (int64_t)count;
  TN_TRY(tn_allocate_output(call, 0));
  tn_take_slices(call, &input, axis, kept, count);
  return NULL;
}

#define ARG TN_DECODER(decode_arg, tn_search_params), .infer = infer_arg, .run = run_arg

static const tn_operator operators[] = {
    {TN_OPERATOR("ArgMax", 1), ARG},
    {TN_OPERATOR("ArgMin", 1), ARG},
    {TN_OPERATOR("Compress", 9), TN_DECODER(tn_decode_slicing, tn_slicing), .infer = infer_compress,
     .run = run_compress, .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("NonZero", 9), .infer = infer_nonzero, .run = run_nonzero,
     .flags = TN_OPERATOR_DYNAMIC | TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_search_family, operators);
