// CausalConvWithState: a depthwise convolution along time that carries its history between calls.
#include "ops/composition.h"
#include "ops/elementwise.h"

enum { INPUT, WEIGHTS, BIAS, PAST };

typedef struct causal_params {
  int64_t dilation;
  bool has_swish;
} causal_params;

static tn_status decode_causal(const tn_decoder *decoder, void *params) {
  static const char *const activations[] = {"none", "silu", "swish", NULL};
  int activation;
  TN_TRY(tn_decode_choice(decoder, "activation", activations, &activation));
  int64_t dilation = tn_decode_int(decoder, "dilation", 1);
  *(causal_params *)params = (causal_params){dilation, activation != 0};
  if (dilation >= 1) return NULL;
  return TN_INVALID("its dilation is %" PRId64 "; expected 1 or more", dilation);
}

static tn_status infer_causal(const tn_call *call) {
  TN_TRY(tn_require_rank(call, INPUT, 3, 3));
  TN_TRY(tn_require_rank(call, WEIGHTS, 3, 3));
  const tn_dim *dims = call->inputs[INPUT]->dims;
  tn_dim taps = call->inputs[WEIGHTS]->dims[2];
  if (!taps) return TN_INVALID("its kernel is empty");
  tn_dim history = tn_dim_mul(call->symbols, tn_dim_sub(call->symbols, taps, 1),
                              ((const causal_params *)call->params)->dilation);
  TN_TRY(tn_require_dims(call, WEIGHTS, TN_DIMS(dims[1], 1, taps)));
  TN_TRY(tn_require_dims(call, BIAS, TN_DIMS(dims[1])));
  TN_TRY(tn_require_dims(call, PAST, TN_DIMS(dims[0], dims[1], history)));
  tn_assign_dims(call->outputs[1], TN_DIMS(dims[0], dims[1], history));
  return tn_infer_same_shape(call);
}

static void *line_of(const tn_operand *operand, size_t line) {
  return (char *)operand->data + line * (size_t)operand->dims[2] * tn_dtype_size(operand->type);
}

static tn_status run_causal(const tn_call *call) {
  const causal_params *params = call->params;
  const tn_operand *input = call->inputs[INPUT];
  const tn_operand *past = tn_input(call, PAST);
  const tn_operand *present = call->outputs[1];
  size_t length = (size_t)input->dims[2];
  size_t history = (size_t)present->dims[2];
  size_t taps = (size_t)call->inputs[WEIGHTS]->dims[2];
  const double *weights;
  const double *bias;
  double *samples;  // One channel's history, then its input.
  double *sums;
  TN_TRY(tn_widen_input(call, call->inputs[WEIGHTS], TN_FLOAT64, &weights));
  TN_TRY(tn_widen_input(call, tn_input(call, BIAS), TN_FLOAT64, &bias));
  TN_TRY(TN_NEW(call->scratch, samples, history + length));
  TN_TRY(tn_wide_output(call, input, &sums));
  for (size_t line = 0; line < tn_operand_span(input, 0, 2); line++) {
    size_t channel = line % (size_t)input->dims[1];
    if (past) tn_convert(past->type, line_of(past, line), TN_FLOAT64, samples, history);
    tn_convert(input->type, line_of(input, line), TN_FLOAT64, samples + history, length);
    tn_convert(TN_FLOAT64, samples + length, present->type, line_of(present, line), history);
    for (size_t t = 0; t < length; t++) {
      double sum = bias ? bias[channel] : 0;
      for (size_t tap = 0; tap < taps; tap++)
        sum += weights[channel * taps + tap] * samples[t + tap * (size_t)params->dilation];
      sums[line * length + t] = sum;
    }
  }
  if (!params->has_swish) {
    tn_narrow_output(call->outputs[0], TN_FLOAT64, sums);
    return NULL;
  }
  tn_operand wide = {.type = TN_FLOAT64, .data = sums};
  tn_copy_shape(&wide, input);
  return tn_run_part(call, &(tn_part){"Swish", {&wide}, &(tn_formula_params){.alpha = 1}},
                     call->outputs[0]);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("CausalConvWithState", 27), TN_DECODER(decode_causal, causal_params),
     .infer = infer_causal, .run = run_causal},
};
TN_FAMILY(tn_causal_conv_family, operators);
