// Pad and CenterCropPad.
#include "ops/pad.h"

#include "kernels/copy.h"

typedef struct pad_params {
  int mode;
  tn_int_source pads, axes;
  float value;  // Unless input 2 gives it.
} pad_params;

static tn_status decode_pad(const tn_decoder *decoder, void *params) {
  static const char *const modes[] = {"constant", "reflect", "edge", "wrap", NULL};
  pad_params *pad = params;
  pad->pads = tn_decode_ints(decoder, decoder->schema->since == 1 ? "paddings" : "pads", 1);
  pad->axes = tn_decode_ints(decoder, "axes", 3);
  pad->value = tn_decode_float(decoder, "value", 0);
  return tn_decode_choice(decoder, "mode", modes, &pad->mode);
}

typedef struct margins {
  bool known;
  tn_dim before[TN_MAX_RANK], after[TN_MAX_RANK];
} margins;

static tn_status resolve_margins(const tn_call *call, margins *result) {
  const pad_params *params = call->params;
  int rank = call->inputs[0]->rank;
  tn_ints pads;
  tn_ints axes;
  TN_TRY(tn_source_ints(call, &params->pads, &pads));
  TN_TRY(tn_source_ints(call, &params->axes, &axes));
  *result = (margins){.known = pads.items && axes.constant};
  if (!result->known) return NULL;
  uint32_t mask;
  TN_TRY(tn_axes_mask(&axes, rank, &mask));
  int64_t count = params->axes.present ? axes.count : rank;
  if (pads.count != 2 * count)
    return TN_INVALID("it has %" PRId64 " pads for %" PRId64 " axes", pads.count, count);
  for (int i = 0; i < count; i++) {
    int axis = params->axes.present ? tn_axis_of(axes.items[i], rank) : i;
    result->before[axis] = pads.items[i];
    result->after[axis] = pads.items[count + i];
  }
  return NULL;
}

// What is left of an axis after negative pads have cropped it.
static tn_dim kept_size(tn_symbols *symbols, tn_dim size, tn_dim before, tn_dim after) {
  return tn_dim_add(symbols, tn_dim_add(symbols, size, tn_dim_min(symbols, before, 0)),
                    tn_dim_min(symbols, after, 0));
}

static tn_status infer_pad(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  tn_symbols *symbols = call->symbols;
  margins pads;
  TN_TRY(tn_require_scalar(call, 2));
  TN_TRY(resolve_margins(call, &pads));
  if (!pads.known) return tn_set_unknown_dims(call, output, input->rank);
  output->rank = input->rank;
  for (int i = 0; i < input->rank; i++) {
    output->dims[i] =
        tn_dim_add(symbols, input->dims[i], tn_dim_add(symbols, pads.before[i], pads.after[i]));
    tn_dim kept = kept_size(symbols, input->dims[i], pads.before[i], pads.after[i]);
    if (((const pad_params *)call->params)->mode != TN_PAD_CONSTANT && tn_dim_is_constant(kept) &&
        kept <= 0 && tn_dims_differ(output->dims[i], 0))
      return TN_INVALID("axis %d of the shape %s has nothing to repeat", i, TN_SHAPE(call, input));
  }
  return NULL;
}

tn_status tn_plan_pad(const tn_call *call, const tn_view *source, tn_axis_order order, tn_pad *pad,
                      tn_bytes *constant) {
  const pad_params *params = call->params;
  tn_dtype type = call->outputs[0]->type;
  margins pads;
  TN_TRY(resolve_margins(call, &pads));
  *constant = (tn_bytes){0};
  if (params->value != 0) tn_convert(TN_FLOAT32, &params->value, type, constant, 1);
  tn_pad_init(pad, (tn_pad_mode)params->mode, tn_dtype_size(type), source, order, pads.before,
              pads.after);
  return NULL;
}

tn_status tn_pads_with_zeros(const tn_call *call, int64_t *before, int64_t *after, bool *does) {
  const pad_params *params = call->params;
  const tn_operand *filler = tn_input(call, 2);
  margins pads;
  TN_TRY(resolve_margins(call, &pads));
  double value = filler ? 1 : params->value;
  if (filler && filler->data && tn_dtype_classify(filler->type) == TN_CLASS_FLOAT)
    tn_convert(filler->type, filler->data, TN_FLOAT64, &value, 1);
  *does = pads.known && params->mode == TN_PAD_CONSTANT && value == 0;
  for (int i = 0; i < call->inputs[0]->rank; i++) {
    before[i] = pads.before[i];
    after[i] = pads.after[i];
    *does &= tn_dim_is_constant(before[i]) && tn_dim_is_constant(after[i]) && before[i] >= 0 &&
             after[i] >= 0;
  }
  return NULL;
}

static tn_status run_pad(const tn_call *call) {
  tn_view source = tn_operand_view(call->inputs[0]);
  tn_pad pad;
  tn_bytes constant;
  TN_TRY(tn_plan_pad(call, &source, tn_order_row_major(), &pad, &constant));
  tn_pad_run(&pad, call->team, call->outputs[0]->data, call->inputs[0]->data,
             tn_input(call, 2) ? call->inputs[2]->data : &constant);
  return NULL;
}

static tn_status decode_center(const tn_decoder *decoder, void *params) {
  *(tn_int_source *)params = tn_decode_ints(decoder, "axes", -1);
  return NULL;
}

static tn_status infer_center(const tn_call *call) {
  const tn_int_source *given = call->params;
  tn_operand *output = call->outputs[0];
  tn_ints axes;
  tn_ints sizes;
  uint32_t mask;
  tn_copy_shape(output, call->inputs[0]);
  TN_TRY(tn_source_ints(call, given, &axes));
  TN_TRY(tn_axes_mask(&axes, output->rank, &mask));
  tn_dim count = given->present ? axes.count : output->rank;
  TN_TRY(tn_require_dims(call, 1, 1, &count));
  TN_TRY(tn_operand_ints(call, call->inputs[1], &sizes));
  for (int i = 0; i < count; i++)
    output->dims[given->present ? tn_axis_of(axes.items[i], output->rank) : i] =
        sizes.items ? sizes.items[i] : tn_dim_fresh(call->symbols, NULL);
  return NULL;
}

static tn_status run_center(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  size_t size = tn_dtype_size(output->type);
  tn_view source = tn_operand_view(call->inputs[0]);
  tn_view target = tn_operand_view(output);
  for (int i = 0; i < output->rank; i++) {
    int64_t common = TN_MIN(source.dims[i], target.dims[i]);
    source.offset += (source.dims[i] - common) / 2 * source.strides[i];
    target.offset += (target.dims[i] - common) / 2 * target.strides[i];
    source.dims[i] = target.dims[i] = common;
  }
  size_t kept = tn_view_count(&target);
  if (kept < tn_operand_count(output)) memset(output->data, 0, tn_operand_count(output) * size);
  if (kept) tn_copy_view(call->team, size, output->data, &target, call->inputs[0]->data, &source);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("CenterCropPad", 18), TN_DECODER(decode_center, tn_int_source),
     .infer = infer_center, .shape_inputs = TN_INPUT(1), .run = run_center,
     .moved_inputs = TN_INPUT(0)},
    {TN_OPERATOR("Pad", 1), TN_DECODER(decode_pad, pad_params), .infer = infer_pad,
     .shape_inputs = TN_INPUT(1) | TN_INPUT(3), .run = run_pad,
     .moved_inputs = TN_INPUT(0) | TN_INPUT(2)},
};
TN_FAMILY(tn_pad_family, operators);
