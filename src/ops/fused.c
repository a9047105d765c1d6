#include "ops/fused.h"

#include <float.h>

#include "kernels/copy.h"
#include "ops/composition.h"
#include "ops/contrib.h"

static tn_status activate(const tn_call *call, const tn_operand *input, tn_operand *output) {
  const tn_activation *activation = &((const tn_fused_params *)call->params)->activation;
  if (!activation->name) return NULL;
  return tn_run_part(call, &(tn_part){activation->name, {input}, &activation->params}, output);
}

// The gated units and the Gelus. A descriptor's `detail` is its activation.

static tn_status decode_activation(const tn_decoder *decoder, void *params) {
  static const char *const variants[] = {"none", "tanh", NULL};
  tn_activation *activation = &((tn_fused_params *)params)->activation;
  *activation = *(const tn_activation *)decoder->op->detail;
  activation->params.alpha = tn_decode_float(decoder, "alpha", 0);
  if (!tn_node_attribute(decoder->node, "approximate")) return NULL;
  return tn_decode_choice(decoder, "approximate", variants, &activation->params.variant);
}

static tn_status infer_gated(const tn_call *call) {
  TN_TRY(tn_require_dims(call, 1, call->inputs[0]->rank, call->inputs[0]->dims));
  return tn_infer_same_shape(call);
}

static tn_status run_gated(const tn_call *call) {
  tn_operand gate = {.type = TN_FLOAT64};
  TN_TRY(activate(call, call->inputs[0], &gate));
  return tn_run_part(call, &(tn_part){"Mul", {&gate, call->inputs[1]}}, call->outputs[0]);
}

static tn_status infer_biased(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  if (tn_input(call, 1)) {
    TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
    TN_TRY(tn_require_dims(call, 1, TN_DIMS(input->dims[input->rank - 1])));
  }
  return tn_infer_same_shape(call);
}

static tn_status run_biased(const tn_call *call) {
  tn_operand sum;
  TN_TRY(tn_add_optional(call, call->inputs[0], tn_input(call, 1), &sum));
  return activate(call, &sum, call->outputs[0]);
}

// FusedConv and FusedGemm name their activation. These are the choices, with ONNX's defaults.
static const tn_activation activations[] = {
    {"Celu", {1}},
    {"Clip", {-FLT_MAX, FLT_MAX}},
    {"Elu", {1}},
    {"HardSigmoid", {0.2F, 0.5F}},
    {"HardSwish"},
    {"LeakyRelu", {0.01F}},
    {"Relu"},
    {"Selu", {1.67326319F, 1.05070102F}},
    {"Sigmoid"},
    {"Softplus"},
    {"Softsign"},
    {"Tanh"},
    {"ThresholdedRelu", {1}},
};

static tn_status decode_named_activation(const tn_decoder *decoder, tn_activation *activation) {
  const tn_attribute *name = tn_node_attribute(decoder->node, "activation");
  if (!name || !name->string.size) return NULL;
  for (size_t i = 0; i < TN_COUNT_OF(activations); i++) {
    *activation = activations[i];
    if (!strcmp(activation->name, name->string.data)) return NULL;
  }
  return tn_fail(TN_UNSUPPORTED, "Tenon does not support its activation '%s'",
                 (const char *)name->string.data);
}

enum { RESIDUAL = 3 };

static tn_status decode_conv(const tn_decoder *decoder, void *argument) {
  tn_fused_params *params = argument;
  TN_TRY(decode_named_activation(decoder, &params->activation));
  const tn_attribute *values = tn_node_attribute(decoder->node, "activation_params");
  size_t count = values ? values->reals.count : 0;
  if (count > 2) return TN_INVALID("it has %zu activation_params; expected at most 2", count);
  if (count > 0) params->activation.params.alpha = values->reals.items[0];
  if (count > 1) params->activation.params.beta = values->reals.items[1];
  return tn_decode_window(decoder, &params->window);
}

static tn_part head_part(const tn_call *call, const char *name, const void *params) {
  return (tn_part){name, {call->inputs[0], call->inputs[1], tn_input(call, 2)}, params};
}

static tn_status infer_conv(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  tn_part conv = head_part(call, "Conv", &((const tn_fused_params *)call->params)->window);
  TN_TRY(tn_infer_part(call, &conv, output));
  return tn_require_dims(call, RESIDUAL, output->rank, output->dims);
}

static tn_status run_conv(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  tn_part conv = head_part(call, "Conv", &((const tn_fused_params *)call->params)->window);
  TN_TRY(tn_run_part(call, &conv, output));
  if (tn_input(call, RESIDUAL))
    TN_TRY(tn_run_part(call, &(tn_part){"Add", {output, call->inputs[RESIDUAL]}}, output));
  return activate(call, output, output);
}

static tn_status decode_product(const tn_decoder *decoder, void *argument) {
  tn_fused_params *params = argument;
  params->product = (tn_matmul_params){.alpha = tn_decode_float(decoder, "alpha", 1),
                                       .beta = tn_decode_float(decoder, "beta", 1),
                                       .transpose_a = tn_decode_int(decoder, "transA", 0) != 0,
                                       .transpose_b = tn_decode_int(decoder, "transB", 0) != 0,
                                       .a_is_matrix = true};
  params->moves_first_axis[0] = tn_decode_int(decoder, "transBatchA", 0) != 0;
  params->moves_first_axis[1] = tn_decode_int(decoder, "transBatchB", 0) != 0;
  TN_TRY(decode_named_activation(decoder, &params->activation));
  tn_formula_params *constants = &params->activation.params;
  constants->alpha = tn_decode_float(decoder, "activation_alpha", constants->alpha);
  constants->beta = tn_decode_float(decoder, "activation_beta", constants->beta);
  constants->beta = tn_decode_float(decoder, "activation_gamma", constants->beta);
  return NULL;
}

static tn_status infer_gemm(const tn_call *call) {
  tn_part gemm = head_part(call, "Gemm", &((const tn_fused_params *)call->params)->product);
  return tn_infer_part(call, &gemm, call->outputs[0]);
}

static tn_status run_gemm(const tn_call *call) {
  tn_part gemm = head_part(call, "Gemm", &((const tn_fused_params *)call->params)->product);
  TN_TRY(tn_run_part(call, &gemm, call->outputs[0]));
  return activate(call, call->outputs[0], call->outputs[0]);
}

// [rows, batch..., columns] becomes [batch..., rows, columns].
static void move_first_axis(int rank, int64_t *values) {
  int64_t first = values[0];
  memmove(values, values + 1, (size_t)(rank - 2) * sizeof *values);
  values[rank - 2] = first;
}

static tn_status arrange_factor(const tn_call *call, size_t index, bool with_data,
                                tn_operand *factor) {
  const tn_operand *input = call->inputs[index];
  *factor = *input;
  if (!((const tn_fused_params *)call->params)->moves_first_axis[index]) return NULL;
  TN_TRY(tn_require_rank(call, index, 3, TN_MAX_RANK));
  move_first_axis(factor->rank, factor->dims);
  factor->data = NULL;
  if (!with_data) return NULL;
  TN_TRY(tn_provide_data(call, factor));
  tn_view source = tn_operand_view(input);
  tn_view target = tn_operand_view(factor);
  move_first_axis(source.rank, source.dims);
  move_first_axis(source.rank, source.strides);
  tn_copy_view(call->team, tn_dtype_size(input->type), factor->data, &target, input->data, &source);
  return NULL;
}

static tn_status apply_matmul(const tn_call *call, bool with_data) {
  tn_operand factors[2];
  for (size_t i = 0; i < 2; i++) TN_TRY(arrange_factor(call, i, with_data, &factors[i]));
  tn_matmul_params params = ((const tn_fused_params *)call->params)->product;
  params.transpose_b &= factors[1].rank > 1;
  tn_part matmul = {"MatMul", {&factors[0], &factors[1]}, &params};
  return (with_data ? tn_run_part : tn_infer_part)(call, &matmul, call->outputs[0]);
}

static tn_status infer_matmul(const tn_call *call) { return apply_matmul(call, false); }
static tn_status run_matmul(const tn_call *call) { return apply_matmul(call, true); }

static const tn_activation exact_gelu = {"Gelu", {.variant = TN_GELU_EXACT}};
static const tn_activation tanh_gelu = {"Gelu", {.variant = TN_GELU_TANH}};
static const tn_activation swish = {"Swish"};

#define GATED TN_DECODER(decode_activation, tn_fused_params), .infer = infer_gated, .run = run_gated
#define BIASED \
  TN_DECODER(decode_activation, tn_fused_params), .infer = infer_biased, .run = run_biased

static const tn_operator operators[] = {
    {TN_OPERATOR("GeGLU", 29), GATED, .detail = &exact_gelu},
    {TN_OPERATOR("SwiGLU", 28), GATED, .detail = &swish},
    {TN_CONTRIB("BiasGelu", "(A: T, B: T) -> (C: T) T = floats"), BIASED, .detail = &exact_gelu},
    {TN_CONTRIB("FastGelu", "(X: T, bias?: T) -> (Y: T) T = floats"), BIASED, .detail = &tanh_gelu},
    {TN_CONTRIB("Gelu", "(X: T) -> (Y: T) T = floats"), BIASED, .detail = &exact_gelu},
    {TN_CONTRIB("QuickGelu", "(X: T) -> (Y: T) <alpha: float = 1.702> T = floats"), BIASED,
     .detail = &swish},
    {TN_CONTRIB("FusedConv",
                "(X: T, W: T, B?: T, Z?: T) -> (Y: T) <activation?: string, "
                "activation_params?: floats, auto_pad: string = NOTSET, dilations?: ints, "
                "group: int = 1, kernel_shape?: ints, pads?: ints, strides?: ints> "
                "T = float16|float32|float64"),
     TN_DECODER(decode_conv, tn_fused_params), .infer = infer_conv, .run = run_conv},
    {TN_CONTRIB("FusedGemm",
                "(A: T, B: T, C?: T) -> (Y: T) <activation?: string, activation_alpha?: float, "
                "activation_beta?: float, activation_gamma?: float, alpha: float = 1, "
                "beta: float = 1, transA: int = 0, transB: int = 0> "
                "T = float16|float32|float64|int32|int64|uint32|uint64"),
     TN_DECODER(decode_product, tn_fused_params), .infer = infer_gemm, .run = run_gemm},
    {TN_CONTRIB("FusedMatMul",
                "(A: T, B: T) -> (Y: T) <alpha: float = 1, transA: int = 0, transB: int = 0, "
                "transBatchA: int = 0, transBatchB: int = 0> T = floats"),
     TN_DECODER(decode_product, tn_fused_params), .infer = infer_matmul, .run = run_matmul},
};
TN_FAMILY(tn_fused_family, operators);
