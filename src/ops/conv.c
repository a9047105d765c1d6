// Convolution from its definition, in double precision. The engine's kernels are judged by it.
#include "ops/conv.h"

tn_status tn_infer_conv(const tn_call *call) {
  int64_t groups = ((const tn_window_params *)call->params)->groups;
  const tn_operand *input = call->inputs[0];
  const tn_operand *weights = call->inputs[1];
  const tn_operand *bias = tn_input(call, 2);
  if (input->rank < 0 || weights->rank < 0) {
    TN_TRY(tn_set_unknown_dims(call, call->outputs[0], TN_MAX(input->rank, weights->rank)));
    if (weights->rank > 1) call->outputs[0]->dims[1] = weights->dims[0];
    return NULL;
  }
  TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
  tn_dim filters = weights->dims[0];
  if (weights->rank != input->rank ||
      tn_dims_differ(input->dims[1], tn_dim_mul(call->symbols, weights->dims[1], groups)) ||
      (tn_dim_is_constant(filters) && filters % groups))
    return TN_INVALID("its input of the shape %s does not fit weights of the shape %s in %" PRId64
                      " group(s)",
                      TN_SHAPE(call, input), TN_SHAPE(call, weights), groups);
  if (bias && bias->rank >= 0 && (bias->rank != 1 || tn_dims_differ(bias->dims[0], filters)))
    return TN_INVALID("its bias has the shape %s; expected a value per filter of %s",
                      TN_SHAPE(call, bias), TN_SHAPE(call, weights));
  tn_window window;
  TN_TRY(tn_resolve_window(call, weights, &window));
  tn_set_window_output(&window, input->dims[0], filters, call->outputs[0]);
  return NULL;
}

tn_status tn_run_conv(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *weights = call->inputs[1];
  const tn_operand *output = call->outputs[0];
  const double *x;
  const double *w;
  const double *bias;
  double *y;
  tn_window window;
  tn_tap *taps;
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &x));
  TN_TRY(tn_widen_input(call, weights, TN_FLOAT64, &w));
  TN_TRY(tn_widen_input(call, tn_input(call, 2), TN_FLOAT64, &bias));
  TN_TRY(tn_wide_output(call, output, &y));
  TN_TRY(tn_resolve_window(call, weights, &window));
  TN_TRY(tn_allocate_taps(call, &window, &taps));
  size_t filters = (size_t)weights->dims[0];
  size_t depth = (size_t)weights->dims[1];
  size_t per_group = filters / (size_t)((const tn_window_params *)call->params)->groups;
  size_t input_plane = tn_operand_span(input, 2, input->rank);
  size_t kernel_plane = tn_operand_span(weights, 2, weights->rank);
  size_t output_plane = tn_operand_span(output, 2, output->rank);
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t pixel = 0; pixel < output_plane; pixel++) {
    size_t tap_count = tn_list_taps(&window, position, taps);
    // Planes count through the filters and then the batch, and so do the groups.
    for (size_t plane = 0; plane < tn_operand_span(output, 0, 2); plane++) {
      const double *channel = x + plane / per_group * depth * input_plane;
      const double *kernel = w + plane % filters * depth * kernel_plane;
      double total = bias ? bias[plane % filters] : 0;
      for (size_t c = 0; c < depth; c++, channel += input_plane, kernel += kernel_plane)
        for (size_t t = 0; t < tap_count; t++)
          total += channel[taps[t].input] * kernel[taps[t].kernel];
      y[plane * output_plane + pixel] = total;
    }
    tn_next_position(window.rank, output->dims + 2, position);
  }
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

static const tn_operator operators[] = {
    {TN_OPERATOR("Conv", 1), TN_DECODER(tn_decode_window, tn_window_params), .infer = tn_infer_conv,
     .run = tn_run_conv, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_conv_family, operators);
