// QONNX's Quant, as a plug-in:
//
//   cc -O2 -shared -fPIC -I TENON/include quant.c -o quant.so -lm
//   tenon run model.onnx --plugin quant.so
#include <math.h>
#include <strings.h>

#include "tenon/plugin.h"

enum { X, SCALE, ZERO_POINT, BIT_WIDTH, INPUT_COUNT };

static float round_up(float x) { return copysignf(ceilf(fabsf(x)), x); }
static float round_half_up(float x) { return copysignf(floorf(fabsf(x) + 0.5F), x); }
static float round_half_down(float x) { return copysignf(ceilf(fabsf(x) - 0.5F), x); }

static const struct {
  const char *name;
  float (*round)(float);
} modes[] = {{"ROUND", rintf},
             {"HALF_EVEN", rintf},
             {"CEIL", ceilf},
             {"FLOOR", floorf},
             {"UP", round_up},
             {"DOWN", truncf},
             {"HALF_UP", round_half_up},
             {"HALF_DOWN", round_half_down}};

typedef struct quant_params {
  bool is_signed, is_narrow;
  float (*round)(float);
} quant_params;

// Once for each node. The signature has checked the attributes' kinds, and supplies the defaults.
static tn_status decode(const tn_decoder *decoder, void *memory) {
  quant_params *params = memory;
  params->is_signed = tn_decode_int(decoder, "signed", 0);
  params->is_narrow = tn_decode_int(decoder, "narrow", 0);
  tn_attribute_info mode;
  tn_status status = tn_decode_attribute(decoder, "rounding_mode", &mode);
  if (status) return status;
  const char *name = mode.kind == TN_ATTRIBUTE_STRING ? ((const tn_bytes *)mode.items)->data : NULL;
  for (size_t i = 0; name && i < sizeof modes / sizeof *modes; i++)
    if (!strcasecmp(name, modes[i].name)) params->round = modes[i].round;
  return params->round ? NULL
                       : tn_fail(TN_BAD_MODEL, "'%s' is not a rounding_mode", name ? name : "");
}

// Called with sizes such as "batch" when the model is opened, and with numbers before it runs.
static tn_status infer(const tn_call *call) {
  tn_input_info x = tn_call_input(call, X);
  for (size_t i = SCALE; i < INPUT_COUNT; i++) {
    tn_input_info input = tn_call_input(call, i);
    bool fits = input.rank <= x.rank;
    for (int back = 1; fits && back <= input.rank; back++) {
      tn_dim size = input.dims[input.rank - back];
      tn_dim wanted = x.dims[x.rank - back];
      fits = size == 1 || size == wanted || !tn_size_is_known(size) || !tn_size_is_known(wanted);
    }
    if (!fits) return tn_fail(TN_BAD_MODEL, "its input %zu does not broadcast to its first", i);
  }
  return tn_call_set_output(call, 0, TN_FLOAT32, x.rank, x.dims);
}

// The element of `input` that broadcasts to number `index` of `x`.
static float element_for(const tn_input_info *input, const tn_input_info *x, size_t index) {
  size_t position = 0;
  for (size_t back = 1, stride = 1; stride < input->count; back++) {
    size_t size = (size_t)input->dims[input->rank - back];
    size_t extent = (size_t)x->dims[x->rank - back];
    position += index % extent % size * stride;
    index /= extent;
    stride *= size;
  }
  return input->type == TN_INT32 ? (float)((const int32_t *)input->data)[position]
                                 : ((const float *)input->data)[position];
}

static tn_status run(const tn_call *call) {
  const quant_params *params = tn_call_params(call);
  tn_input_info inputs[INPUT_COUNT];
  for (size_t i = 0; i < INPUT_COUNT; i++) inputs[i] = tn_call_input(call, i);
  const tn_input_info *x = &inputs[X];
  void *y;
  tn_status status = tn_call_allocate_output(call, 0, TN_FLOAT32, x->rank, x->dims, &y);
  for (size_t i = 0; !status && i < x->count; i++) {
    float scale = element_for(&inputs[SCALE], x, i);
    float zero_point = element_for(&inputs[ZERO_POINT], x, i);
    float span = exp2f(element_for(&inputs[BIT_WIDTH], x, i) - (float)params->is_signed);
    float low = params->is_signed ? (float)params->is_narrow - span : 0;
    float high = span - 1 - (float)(params->is_narrow && !params->is_signed);
    float level = ((const float *)x->data)[i] / scale + zero_point;
    if (level < low) level = low;
    if (level > high) level = high;
    ((float *)y)[i] = (params->round(level) - zero_point) * scale;
  }
  return status;
}

static const tn_operator operators[] = {
    {TN_OPERATOR_IN("onnx.brevitas", "Quant", 1),
     .signature = "(x: float32, scale: float32, zero_point: float32, bit_width: float32|int32)"
                  " -> (y: float32)"
                  " <signed: int = 1, narrow: int = 0, rounding_mode: string = ROUND>",
     TN_DECODER(decode, quant_params), .infer = infer, .run = run},
};

TN_PLUGIN(operators)
