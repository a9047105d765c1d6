#include "ops/softmax.h"

#include <math.h>

typedef enum softmax_kind { SOFT, LOG, HARD } softmax_kind;

static tn_status decode_softmax(const tn_decoder *decoder, void *params) {
  *(tn_softmax_params *)params =
      (tn_softmax_params){tn_decode_int(decoder, "axis", -1), decoder->schema->since < 13};
  return NULL;
}

void tn_softmax_axes(const tn_call *call, int *first, int *end) {
  const tn_softmax_params *params = call->params;
  *first = tn_axis_of(params->axis, call->inputs[0]->rank);
  *end = params->flattens ? call->inputs[0]->rank : *first + 1;
}

static tn_status infer_softmax(const tn_call *call) {
  int axis;
  TN_TRY(tn_normalize_axis(((const tn_softmax_params *)call->params)->axis, call->inputs[0]->rank,
                           &axis));
  return tn_infer_same_shape(call);
}

// What float16 cannot hold stays as it is.
static double round_to_float16(double x) {
  uint16_t narrow;
  tn_convert(TN_FLOAT64, &x, TN_FLOAT16, &narrow, 1);
  double rounded = tn_element_real(TN_FLOAT16, &narrow, 0);
  return isinf(rounded) ? x : rounded;
}

// ONNX defines Softmax by a function whose terms and sum have the tensor's type. In float16 that
// moves a result by up to about one unit in the last place, and ONNX's attention tests expect it.
static void divide_in_float16(double *terms, size_t end, size_t stride) {
  double total = 0;
  for (size_t i = 0; i < end; i += stride) total += terms[i] = round_to_float16(terms[i]);
  total = round_to_float16(total);
  for (size_t i = 0; i < end; i += stride) terms[i] /= total;
}

static void normalize_line(softmax_kind kind, tn_dtype type, const double *x, double *y,
                           size_t length, size_t stride) {
  size_t end = length * stride;
  size_t best = 0;
  for (size_t i = 0; i < end; i += stride)
    if (x[i] > x[best]) best = i;
  if (kind == HARD) {
    y[best] = 1;
    return;
  }
  // The largest element's term is 1. Summing the others apart keeps a log near 0 accurate.
  double others = x[best] - x[best];  // NOLINT(misc-redundant-expression): NaN unless it is finite.
  for (size_t i = 0; i < end; i += stride) {
    y[i] = exp(x[i] - x[best]);
    if (i != best) others += y[i];
  }
  if (kind == SOFT && type == TN_FLOAT16) {
    divide_in_float16(y, end, stride);
    return;
  }
  double log_total = log1p(others);
  for (size_t i = 0; i < end; i += stride)
    y[i] = kind == LOG ? x[i] - x[best] - log_total : y[i] / (1 + others);
}

static tn_status run_softmax(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  int first;
  int end;
  tn_softmax_axes(call, &first, &end);
  const double *x;
  double *y;
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &x));
  TN_TRY(tn_wide_output(call, input, &y));
  size_t length = tn_operand_span(input, first, end);
  size_t inner = tn_operand_span(input, end, input->rank);
  for (size_t line = 0; line < tn_operand_count(input) / length; line++) {
    size_t start = line / inner * length * inner + line % inner;
    normalize_line(*(const softmax_kind *)call->op->detail, input->type, x + start, y + start,
                   length, inner);
  }
  tn_narrow_output(call->outputs[0], TN_FLOAT64, y);
  return NULL;
}

#define SOFTMAX(name, kind)                                                           \
  {                                                                                   \
    TN_OPERATOR(name, 1), TN_DECODER(decode_softmax, tn_softmax_params),              \
        .infer = infer_softmax, .run = run_softmax, .detail = &(const softmax_kind) { \
      kind                                                                            \
    }                                                                                 \
  }

static const tn_operator operators[] = {
    SOFTMAX("Hardmax", HARD),
    SOFTMAX("LogSoftmax", LOG),
    SOFTMAX("Softmax", SOFT),
};
TN_FAMILY(tn_softmax_family, operators);
