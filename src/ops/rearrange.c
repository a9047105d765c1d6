// Operators that reorder or repeat whole axes.
#include "kernels/copy.h"
#include "ops/blocks.h"

static tn_status decode_transpose(const tn_decoder *decoder, void *params) {
  *(tn_int_source *)params = tn_decode_ints(decoder, "perm", -1);
  return NULL;
}

static int source_axis(const tn_call *call, int axis) {
  const tn_int_source *perm = call->params;
  int rank = call->inputs[0]->rank;
  return perm->count ? tn_axis_of(perm->values[axis], rank) : rank - 1 - axis;
}

static tn_status infer_transpose(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_ints perm;
  uint32_t mask;
  TN_TRY(tn_source_ints(call, call->params, &perm));
  if (perm.count && perm.count != input->rank)
    return TN_INVALID("it orders %" PRId64 " axes, but its input has the shape %s", perm.count,
                      TN_SHAPE(call, input));
  TN_TRY(tn_axes_mask(&perm, input->rank, &mask));
  call->outputs[0]->rank = input->rank;
  for (int i = 0; i < input->rank; i++)
    call->outputs[0]->dims[i] = input->dims[source_axis(call, i)];
  return NULL;
}

static tn_status restride_transpose(const tn_call *call, size_t output, tn_view *view,
                                    bool *possible) {
  (void)output;
  tn_view before = *view;
  for (int i = 0; i < view->rank; i++) {
    view->dims[i] = before.dims[source_axis(call, i)];
    view->strides[i] = before.strides[source_axis(call, i)];
  }
  *possible = true;
  return NULL;
}

static tn_status infer_expand(const tn_call *call) {
  tn_ints shape;
  TN_TRY(tn_operand_ints(call, call->inputs[1], &shape));
  TN_TRY(tn_set_dims(call, call->outputs[0], &shape));
  return shape.count < 0 ? NULL : tn_broadcast_into(call, call->outputs[0], call->inputs[0]);
}

static tn_status restride_expand(const tn_call *call, size_t output, tn_view *view,
                                 bool *possible) {
  *view = tn_view_broadcast(view, call->outputs[output]->rank, call->outputs[output]->dims);
  *possible = true;
  return NULL;
}

// Version 1 takes a count and an axis.
static tn_status infer_tile_one_axis(const tn_call *call) {
  const tn_operand *given_axis = call->inputs[2];
  tn_operand *output = call->outputs[0];
  tn_dim repeats;
  TN_TRY(tn_input_size(call, 1, 0, &repeats));
  TN_TRY(tn_require_scalar(call, 2));
  if (!given_axis->data) return tn_set_unknown_dims(call, output, call->inputs[0]->rank);
  int axis;
  tn_copy_shape(output, call->inputs[0]);
  TN_TRY(tn_normalize_axis(tn_element_integer(given_axis->type, given_axis->data, 0), output->rank,
                           &axis));
  output->dims[axis] = tn_dim_mul(call->symbols, output->dims[axis], repeats);
  return NULL;
}

static tn_status infer_tile(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_ints repeats;
  TN_TRY(tn_operand_ints(call, call->inputs[1], &repeats));
  if (!repeats.items) return tn_set_unknown_dims(call, output, input->rank);
  if (repeats.count != input->rank)
    return TN_INVALID("it has %" PRId64 " repeats for the shape %s", repeats.count,
                      TN_SHAPE(call, input));
  output->rank = input->rank;
  for (int i = 0; i < input->rank; i++)
    output->dims[i] = tn_dim_mul(call->symbols, input->dims[i], repeats.items[i]);
  return NULL;
}

// Places the input once, then repeats what is there along one axis after another.
static tn_status run_tile(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  size_t size = tn_dtype_size(output->type);
  tn_view source = tn_operand_view(input);
  tn_view filled = tn_operand_view(output);
  memcpy(filled.dims, input->dims, sizeof filled.dims);
  tn_copy_view(call->team, size, output->data, &filled, input->data, &source);
  for (int axis = output->rank; axis--;) {
    // The axes after this one are full, so with it they are one run, which repeats.
    int64_t run = input->dims[axis] * filled.strides[axis];
    tn_view target = filled;
    target.rank = axis + 1;
    target.dims[axis] = output->dims[axis] / input->dims[axis] - 1;
    target.offset = target.strides[axis] = run;
    source = target;
    source.offset = source.strides[axis] = 0;
    if (axis + 1 < TN_MAX_RANK) {
      source.rank = ++target.rank;
      source.dims[axis + 1] = target.dims[axis + 1] = run;
      source.strides[axis + 1] = target.strides[axis + 1] = 1;
      tn_copy_view(call->team, size, output->data, &target, output->data, &source);
      continue;
    }
    for (; source.offset < run; source.offset++, target.offset++)
      tn_copy_view(call->team, size, output->data, &target, output->data, &source);
  }
  return NULL;
}

typedef struct block_params {
  int64_t size;
  int channels_first;  // Mode "CRD": the channel varies slowest within the depth.
  bool to_space;
} block_params;

static tn_status decode_blocks(const tn_decoder *decoder, void *params) {
  static const char *const modes[] = {"DCR", "CRD", NULL};
  block_params *blocks = params;
  blocks->size = tn_decode_int(decoder, "blocksize", 0);
  blocks->to_space = !strcmp(decoder->op->name, "DepthToSpace");
  if (blocks->size < 1 || blocks->size > INT32_MAX)
    return TN_INVALID("its block size is %" PRId64, blocks->size);
  return tn_decode_choice(decoder, "mode", modes, &blocks->channels_first);
}

static tn_status infer_blocks(const tn_call *call) {
  const block_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 4, 4));
  tn_copy_shape(call->outputs[0], input);
  for (int axis = 1; axis < 4; axis++) {
    tn_dim *size = &call->outputs[0]->dims[axis];
    int64_t factor = axis == 1 ? params->size * params->size : params->size;
    bool shrinks = (axis == 1) == params->to_space;
    if (shrinks && tn_dim_is_constant(*size) && *size % factor)
      return TN_INVALID("axis %d of the shape %s is not a multiple of %" PRId64, axis,
                        TN_SHAPE(call, input), factor);
    *size = (shrinks ? tn_dim_div : tn_dim_mul)(call->symbols, *size, factor);
  }
  return NULL;
}

// Both sides become [batch, channel, row, row in block, column, column in block].
void tn_split_blocks(const tn_call *call, tn_view *target, tn_view *source) {
  const block_params *params = call->params;
  tn_view *space = params->to_space ? target : source;
  tn_view *depth = params->to_space ? source : target;
  int64_t block = params->size;
  int64_t channels = space->dims[1];
  const int64_t *deep = depth->strides;
  int64_t in_block = params->channels_first ? deep[1] : channels * deep[1];
  int64_t channel = params->channels_first ? block * block * deep[1] : deep[1];
  tn_view split = {6,
                   depth->offset,
                   {depth->dims[0], channels, depth->dims[2], block, depth->dims[3], block},
                   {deep[0], channel, deep[2], block * in_block, deep[3], in_block}};
  *depth = split;
  // Splitting axes takes no copy, whatever their strides.
  tn_view_reshape(space, split.rank, split.dims);
}

static tn_status run_blocks(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  tn_view target = tn_operand_view(output);
  tn_view source = tn_operand_view(call->inputs[0]);
  tn_split_blocks(call, &target, &source);
  tn_copy_view(call->team, tn_dtype_size(output->type), output->data, &target,
               call->inputs[0]->data, &source);
  return NULL;
}

// Keeps the batch's axis. Time is the other of the first two.
static tn_status decode_reversal(const tn_decoder *decoder, void *params) {
  int64_t batch = tn_decode_int(decoder, "batch_axis", 1);
  int64_t time = tn_decode_int(decoder, "time_axis", 0);
  ((tn_axis_params *)params)->axis = batch;
  if ((batch == 0 && time == 1) || (batch == 1 && time == 0)) return NULL;
  return TN_INVALID("its batch axis is %" PRId64 " and its time axis %" PRId64
                    "; expected 0 and 1 in either order",
                    batch, time);
}

static tn_status infer_reversal(const tn_call *call) {
  int64_t batch_axis = ((const tn_axis_params *)call->params)->axis;
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  TN_TRY(tn_require_dims(call, 1, 1, &call->inputs[0]->dims[batch_axis]));
  return tn_infer_same_shape(call);
}

static tn_status run_reversal(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const int64_t *lengths = call->inputs[1]->data;
  int64_t batch_axis = ((const tn_axis_params *)call->params)->axis;
  int64_t steps = input->dims[!batch_axis];
  size_t bytes = tn_operand_span(input, 2, input->rank) * tn_dtype_size(input->type);
  char *target = call->outputs[0]->data;
  int64_t position[2] = {0};
  do {
    int64_t length = lengths[position[batch_axis]];
    if (length < 0 || length > steps)
      return tn_fail(TN_BAD_INPUT, "a sequence's length is %" PRId64 "; expected 0 to %" PRId64,
                     length, steps);
    int64_t from[] = {position[0], position[1]};
    if (from[!batch_axis] < length) from[!batch_axis] = length - 1 - from[!batch_axis];
    memcpy(target, (const char *)input->data + (size_t)(from[0] * input->dims[1] + from[1]) * bytes,
           bytes);
    target += bytes;
  } while (tn_next_position(2, input->dims, position));
  return NULL;
}

#define BLOCKS TN_DECODER(decode_blocks, block_params), .infer = infer_blocks, .run = run_blocks

static const tn_operator operators[] = {
    {TN_OPERATOR("DepthToSpace", 1), BLOCKS},
    {TN_OPERATOR("Expand", 8), .infer = infer_expand, .shape_inputs = TN_INPUT(1),
     .run = tn_run_restrided, .restride = restride_expand, .moved_inputs = TN_INPUT(0)},
    {TN_OPERATOR("ReverseSequence", 10), TN_DECODER(decode_reversal, tn_axis_params),
     .infer = infer_reversal, .run = run_reversal, .moved_inputs = TN_INPUT(0)},
    {TN_OPERATOR("SpaceToDepth", 1), BLOCKS},
    {TN_OPERATOR("Tile", 1), .last_opset = 5, .infer = infer_tile_one_axis,
     .shape_inputs = TN_INPUT(1) | TN_INPUT(2), .run = run_tile},
    {TN_OPERATOR("Tile", 6), .infer = infer_tile, .shape_inputs = TN_INPUT(1), .run = run_tile,
     .moved_inputs = TN_INPUT(0)},
    {TN_OPERATOR("Transpose", 1), TN_DECODER(decode_transpose, tn_int_source),
     .infer = infer_transpose, .run = tn_run_restrided, .restride = restride_transpose,
     .moved_inputs = TN_INPUT(0)},
};
TN_FAMILY(tn_rearrange_family, operators);
