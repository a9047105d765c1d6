// Weights for before and after a Fourier transform: windows and the mel filter bank.
#include <math.h>

#include "ops/helpers.h"

typedef struct weight_params {
  tn_dtype type;
  bool periodic;
  double terms[3];  // A window is the sum of terms[k] * cos(k * phase).
} weight_params;

static tn_status decode_weights(const tn_decoder *decoder, void *params) {
  weight_params *weights = params;
  weights->periodic = tn_decode_int(decoder, "periodic", 1) != 0;
  if (decoder->op->detail) memcpy(weights->terms, decoder->op->detail, sizeof weights->terms);
  if (tn_schema_attribute(decoder->schema, "alpha")) {
    weights->terms[0] = tn_decode_float(decoder, "alpha", 0);
    weights->terms[1] = -tn_decode_float(decoder, "beta", 0);
  }
  TN_TRY(tn_decode_output_type(decoder, "output_datatype", &weights->type));
  if (!weights->type) weights->type = TN_FLOAT32;
  return NULL;
}

static tn_status infer_window(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  output->type = ((const weight_params *)call->params)->type;
  output->rank = 1;
  return tn_input_size(call, 0, 0, &output->dims[0]);
}

static tn_status run_window(const tn_call *call) {
  const weight_params *params = call->params;
  const tn_operand *output = call->outputs[0];
  int64_t period = output->dims[0] - !params->periodic;
  double *values;
  TN_TRY(tn_wide_output(call, output, &values));
  for (int64_t i = 0; i < output->dims[0]; i++) {
    // A symmetric window of one element is its own middle.
    double phase = period ? 2 * M_PI * (double)i / (double)period : M_PI;
    // In this order Blackman's terms add up to exactly 1 in the middle and 0 at the ends.
    values[i] =
        params->terms[0] + params->terms[2] * cos(2 * phase) + params->terms[1] * cos(phase);
  }
  tn_narrow_output(output, TN_FLOAT64, values);
  return NULL;
}

enum { BAND_COUNT, DFT_LENGTH, SAMPLE_RATE, LOWER_EDGE, UPPER_EDGE };

static tn_status infer_mel(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  tn_dim length;
  output->type = ((const weight_params *)call->params)->type;
  output->rank = 2;
  for (size_t i = SAMPLE_RATE; i <= UPPER_EDGE; i++) TN_TRY(tn_require_scalar(call, i));
  TN_TRY(tn_input_size(call, DFT_LENGTH, 0, &length));
  output->dims[0] = tn_dim_add(call->symbols, tn_dim_div(call->symbols, length, 2), 1);
  return tn_input_size(call, BAND_COUNT, 0, &output->dims[1]);
}

static double real_input(const tn_call *call, size_t index) {
  return tn_element_real(call->inputs[index]->type, call->inputs[index]->data, 0);
}

// The bin on which corner `index` of the triangles falls. The specification does not place them;
// its test case spaces them (bands + 2) to the range, and counts (length + 1) bins to the rate.
static double find_corner(const tn_call *call, size_t index) {
  // Equal steps in mels are equal ratios in hertz plus this.
  const double knee = 700;
  double lower = real_input(call, LOWER_EDGE);
  double share = (double)index / (real_input(call, BAND_COUNT) + 2);
  double ratio = pow((real_input(call, UPPER_EDGE) + knee) / (lower + knee), share);
  double hertz = lower + (lower + knee) * (ratio - 1);
  return floor((real_input(call, DFT_LENGTH) + 1) * hertz / real_input(call, SAMPLE_RATE));
}

static tn_status run_mel(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  double rate = real_input(call, SAMPLE_RATE);
  double lower = real_input(call, LOWER_EDGE);
  double upper = real_input(call, UPPER_EDGE);
  if (!(rate > 0 && lower >= 0 && lower <= upper && isfinite(upper)))
    return tn_fail(TN_BAD_INPUT, "there are no bands from %g to %g Hz at a sample rate of %g",
                   lower, upper, rate);
  size_t bins = (size_t)output->dims[0];
  size_t bands = (size_t)output->dims[1];
  double *weights;
  TN_TRY(tn_wide_output(call, output, &weights));
  for (size_t band = 0; band < bands; band++) {
    double left = find_corner(call, band);
    double peak = find_corner(call, band + 1);
    double right = find_corner(call, band + 2);
    for (size_t bin = (size_t)fmin(left, (double)bins); bin < bins && (double)bin <= right; bin++) {
      double at = (double)bin;
      double foot = at < peak ? left : right;
      weights[bin * bands + band] = at == peak ? 1 : fabs(at - foot) / fabs(peak - foot);
    }
  }
  tn_narrow_output(output, TN_FLOAT64, weights);
  return NULL;
}

#define WEIGHTS TN_DECODER(decode_weights, weight_params), .flags = TN_OPERATOR_ANY_RANK
#define WINDOW(terms) \
  WEIGHTS, .infer = infer_window, .shape_inputs = TN_INPUT(0), .run = run_window, .detail = (terms)

static const double blackman[3] = {0.42, -0.5, 0.08};
static const double hamming[3] = {25.0 / 46, -21.0 / 46};
static const double hann[3] = {0.5, -0.5};

static const tn_operator operators[] = {
    {TN_OPERATOR("BlackmanWindow", 17), WINDOW(blackman)},
    {TN_OPERATOR("HammingWindow", 17), WINDOW(hamming)},
    {TN_OPERATOR("HannWindow", 17), WINDOW(hann)},
    {TN_OPERATOR("MelWeightMatrix", 17), WEIGHTS, .infer = infer_mel,
     .shape_inputs = TN_INPUT(BAND_COUNT) | TN_INPUT(DFT_LENGTH), .run = run_mel},
};
TN_FAMILY(tn_spectral_weights_family, operators);
