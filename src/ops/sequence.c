// Making, reading and changing sequences. Their items are shared and never copied.
#include "kernels/copy.h"
#include "ops/facts.h"

static tn_status decode_empty(const tn_decoder *decoder, void *params) {
  int64_t type = tn_decode_int(decoder, "dtype", TN_FLOAT32);
  if (type <= TN_UNDEFINED || type >= TN_DTYPE_COUNT)
    return TN_INVALID("its attribute 'dtype' is %" PRId64 ", which is no element type", type);
  *(tn_dtype *)params = (tn_dtype)type;
  return NULL;
}

static tn_status infer_empty(const tn_call *call) {
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE, 0,
                               &(tn_operand){*(const tn_dtype *)call->params, -1});
}

static tn_status infer_construct(const tn_call *call) {
  tn_operand item = tn_without_elements(call->inputs[0]);
  for (size_t i = 1; i < call->input_count; i++)
    TN_TRY(tn_merge_facts(call, &item, call->inputs[i], NULL));
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE, (tn_dim)call->input_count,
                               &item);
}

static tn_status infer_length(const tn_call *call) {
  tn_dim length = tn_container_length(call, call->inputs[0]);
  call->outputs[0]->rank = 0;
  return tn_arena_copy(call->symbols->arena, &length, sizeof length, &call->outputs[0]->symbols);
}

static tn_status run_length(const tn_call *call) {
  *(int64_t *)call->outputs[0]->data = call->inputs[0]->dims[0];
  return NULL;
}

// The position that input `index` gives, among the items and `extra` places after them; the last
// of those by default. It is -1 if that is not known yet.
static tn_status find_position(const tn_call *call, size_t index, int extra, int64_t *position) {
  *position = -1;
  TN_TRY(tn_require_scalar(call, index));
  const tn_operand *given = tn_input(call, index);
  tn_dim length = tn_container_length(call, call->inputs[0]);
  if (!tn_dim_is_constant(length) || (given && !given->data)) return NULL;
  int64_t wanted = given ? tn_element_integer(given->type, given->data, 0) : extra ? length : -1;
  if (wanted < -length || wanted >= length + extra)
    return TN_INVALID("the position %" PRId64 " is out of range for a sequence of length %" PRId64,
                      wanted, length);
  *position = wanted < 0 ? wanted + length : wanted;
  return NULL;
}

static tn_status infer_at(const tn_call *call) {
  int64_t position;
  *call->outputs[0] = tn_describe_item(call, call->inputs[0]);
  return find_position(call, 1, 0, &position);
}

static tn_status run_at(const tn_call *call) {
  int64_t position;
  TN_TRY(find_position(call, 1, 0, &position));
  return tn_share_output(call, 0, tn_tensor_items(call->inputs[0]->tensor)[position]);
}

static tn_status infer_insert(const tn_call *call) {
  const tn_operand *sequence = call->inputs[0];
  tn_operand item = tn_without_elements(call->inputs[1]);
  tn_operand others = sequence->inner ? *sequence->inner : tn_describe_item(call, sequence);
  if (item.type && others.type && item.type != others.type)
    return TN_INVALID("it inserts %s into a sequence of %s", tn_dtype_name(item.type),
                      tn_dtype_name(others.type));
  tn_dim length = tn_container_length(call, sequence);
  if (length != 0) TN_TRY(tn_merge_facts(call, &item, &others, NULL));
  if (!item.type) item.type = others.type;
  int64_t position;
  TN_TRY(find_position(call, 2, 1, &position));
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE,
                               tn_dim_add(call->symbols, length, 1), &item);
}

static tn_status run_insert(const tn_call *call) {
  int64_t position;
  TN_TRY(find_position(call, 2, 1, &position));
  if (position == call->inputs[0]->dims[0]) {
    tn_tensor *longer;
    TN_TRY(tn_sequence_append(call->keeper->context, call->inputs[0]->tensor,
                              call->inputs[1]->tensor, &longer));
    tn_status status = tn_share_output(call, 0, longer);
    tn_tensor_release(longer);
    return status;
  }
  TN_TRY(tn_allocate_output(call, 0));
  tn_tensor *const *source = call->inputs[0]->data;
  tn_tensor **target = call->outputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->dims[0]; i++)
    target[i] = i == position ? call->inputs[1]->tensor : *source++;
  return NULL;
}

static tn_status infer_erase(const tn_call *call) {
  const tn_operand *sequence = call->inputs[0];
  int64_t position;
  TN_TRY(find_position(call, 1, 0, &position));
  tn_dim length = tn_container_length(call, sequence);
  if (length == 0) return TN_INVALID("its sequence is empty");
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE,
                               tn_dim_sub(call->symbols, length, 1), sequence->inner);
}

static tn_status run_erase(const tn_call *call) {
  int64_t position;
  TN_TRY(find_position(call, 1, 0, &position));
  tn_tensor *const *source = call->inputs[0]->data;
  tn_tensor **target = call->outputs[0]->data;
  for (int64_t i = 0; i < call->outputs[0]->dims[0]; i++) target[i] = source[i + (i >= position)];
  return NULL;
}

typedef struct split_params {
  int64_t axis;
  bool drops_axis;
} split_params;

static tn_status decode_split(const tn_decoder *decoder, void *params) {
  *(split_params *)params =
      (split_params){tn_decode_int(decoder, "axis", 0),
                     !tn_node_input(decoder->node, 1) && !tn_decode_int(decoder, "keepdims", 1)};
  return NULL;
}

// How an axis is cut.
typedef struct parts {
  tn_ints sizes;  // Of each part, or one for all that the axis has room for.
  bool is_list;
  tn_dim count;
  tn_dim common_size;  // -1 if the parts may differ.
} parts;

static tn_status cut_evenly(const tn_call *call, tn_dim whole, parts *cut) {
  tn_dim size = cut->sizes.items[0];
  if (size <= 0) return TN_INVALID("its parts have the size %" PRId64 "; expected 1 or more", size);
  cut->count = tn_dim_div_up(call->symbols, whole, size);
  if (tn_dim_mul(call->symbols, cut->count, size) == whole) cut->common_size = size;
  if (cut->count == 1) cut->common_size = whole;
  return NULL;
}

static tn_status cut_by_list(tn_dim whole, parts *cut) {
  size_t total = 0;
  for (int64_t i = 0; i < cut->sizes.count; i++) {
    tn_dim size = cut->sizes.items[i];
    if (cut->sizes.constant && size < 0) return TN_INVALID("a part has the size %" PRId64, size);
    total = tn_size_add(total, (size_t)size);
    cut->common_size = i == 0 || size == cut->common_size ? size : -1;
  }
  if (!cut->sizes.constant || !tn_dim_is_constant(whole) || total == (size_t)whole) return NULL;
  return TN_INVALID("its parts' sizes add up to %zu; expected %" PRId64, total, whole);
}

static tn_status plan_parts(const tn_call *call, tn_dim whole, parts *cut) {
  static const tn_dim one = 1;
  const tn_operand *given = tn_input(call, 1);
  *cut = (parts){{1, &one, true}, given && given->rank == 1, .common_size = -1};
  TN_TRY(tn_require_rank(call, 1, 0, 1));
  if (given) TN_TRY(tn_operand_ints(call, given, &cut->sizes));
  if (!cut->is_list && cut->sizes.constant) return cut_evenly(call, whole, cut);
  cut->count = cut->is_list ? given->dims[0] : tn_dim_fresh(call->symbols, NULL);
  return cut->is_list && cut->sizes.items ? cut_by_list(whole, cut) : NULL;
}

static tn_status infer_split(const tn_call *call) {
  const split_params *params = call->params;
  tn_operand part = tn_without_elements(call->inputs[0]);
  int axis = 0;
  if (part.rank >= 0) TN_TRY(tn_normalize_axis(params->axis, part.rank, &axis));
  parts cut;
  TN_TRY(
      plan_parts(call, part.rank < 0 ? tn_dim_fresh(call->symbols, NULL) : part.dims[axis], &cut));
  part.dims[axis] = cut.common_size == -1 ? tn_dim_fresh(call->symbols, NULL) : cut.common_size;
  part.varying = (uint32_t)(cut.common_size == -1) << axis;
  if (params->drops_axis && part.rank >= 0) tn_drop_axes(&part, call->inputs[0], 1U << axis, false);
  return tn_describe_container(call, call->outputs[0], TN_SEQUENCE, cut.count, &part);
}

static tn_status run_split(const tn_call *call) {
  const split_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int axis = tn_axis_of(params->axis, input->rank);
  int64_t left = input->dims[axis];
  parts cut;
  TN_TRY(plan_parts(call, left, &cut));
  tn_operand part = tn_without_elements(input);
  if (params->drops_axis) tn_drop_axes(&part, input, 1U << axis, false);
  tn_view source = tn_operand_view(input);
  tn_tensor **items = call->outputs[0]->data;
  for (int64_t i = 0; i < cut.count; i++) {
    int64_t size = TN_MIN(cut.sizes.items[cut.is_list ? i : 0], left);
    source.dims[axis] = size;
    if (!params->drops_axis) part.dims[axis] = size;
    TN_TRY(tn_scratch_tensor(call, part.type, part.rank, part.dims, &items[i]));
    tn_view target = tn_view_dense(source.rank, source.dims);
    tn_copy_view(call->team, tn_dtype_size(part.type), items[i]->data, &target, input->data,
                 &source);
    TN_TRY(tn_tensor_seal(call->scratch->context, items[i]));
    source.offset += size * source.strides[axis];
    left -= size;
  }
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("SequenceEmpty", 11), TN_DECODER(decode_empty, tn_dtype), .infer = infer_empty,
     .run = tn_run_contain_inputs},
    {TN_OPERATOR("SequenceConstruct", 11), .infer = infer_construct, .run = tn_run_contain_inputs,
     .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("SequenceLength", 11), .infer = infer_length, .run = run_length,
     .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_READS_SHAPE_ONLY},
    {TN_OPERATOR("SequenceAt", 11), .infer = infer_at, .run = run_at,
     .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_DYNAMIC},
    {TN_OPERATOR("SequenceInsert", 11), .infer = infer_insert, .run = run_insert,
     .flags = TN_OPERATOR_ANY_RANK | TN_OPERATOR_DYNAMIC},
    {TN_OPERATOR("SequenceErase", 11), .infer = infer_erase, .run = run_erase,
     .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("SplitToSequence", 11), TN_DECODER(decode_split, split_params),
     .infer = infer_split, .run = run_split, .shape_inputs = TN_INPUT(1),
     .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_sequence_family, operators);
