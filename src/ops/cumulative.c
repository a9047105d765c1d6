// Running totals along an axis.
#include <math.h>

#include "ops/helpers.h"

typedef enum total_kind { SUM, PRODUCT, LOG_SUM_EXP } total_kind;

typedef struct cumulative_params {
  int64_t axis;  // Unless input 1 gives it.
  bool exclusive, reverse;
} cumulative_params;

static tn_status decode_cumulative(const tn_decoder *decoder, void *params) {
  *(cumulative_params *)params = (cumulative_params){tn_decode_int(decoder, "axis", 0),
                                                     tn_decode_int(decoder, "exclusive", 0) != 0,
                                                     tn_decode_int(decoder, "reverse", 0) != 0};
  return NULL;
}

static tn_status find_axis(const tn_call *call, int *axis) {
  const tn_operand *given = tn_input(call, 1);
  return tn_normalize_axis(given ? tn_element_integer(given->type, given->data, 0)
                                 : ((const cumulative_params *)call->params)->axis,
                           call->inputs[0]->rank, axis);
}

static tn_status infer_cumulative(const tn_call *call) {
  int axis;
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  TN_TRY(tn_require_scalar(call, 1));
  if (call->inputs[0]->rank >= 0 && (!tn_input(call, 1) || call->inputs[1]->data))
    TN_TRY(find_axis(call, &axis));
  return tn_infer_same_shape(call);
}

static double log_add_exp(double a, double b) {
  // Equal infinities would give NaN below.
  if (a == b) return a + M_LN2;
  return (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

static tn_wide accumulate(total_kind kind, bool is_real, tn_wide a, tn_wide b) {
  if (kind == LOG_SUM_EXP) return (tn_wide){.real = log_add_exp(a.real, b.real)};
  if (is_real) return (tn_wide){.real = kind == SUM ? a.real + b.real : a.real * b.real};
  return (tn_wide){.natural = kind == SUM ? a.natural + b.natural : a.natural * b.natural};
}

static tn_status run_cumulative(const tn_call *call) {
  const cumulative_params *params = call->params;
  total_kind kind = *(const total_kind *)call->op->detail;
  const tn_operand *output = call->outputs[0];
  tn_dtype wide = tn_dtype_widest(output->type);
  bool is_real = wide == TN_FLOAT64;
  int axis;
  const tn_wide *values;
  tn_wide *totals;
  TN_TRY(tn_reclassify(find_axis(call, &axis), TN_BAD_MODEL, TN_BAD_INPUT));
  TN_TRY(tn_widen_input(call, call->inputs[0], wide, &values));
  TN_TRY(tn_wide_output(call, output, &totals));
  tn_wide neutral =
      is_real ? (tn_wide){.real = kind == PRODUCT} : (tn_wide){.natural = kind == PRODUCT};
  ptrdiff_t length = output->dims[axis];
  ptrdiff_t inner = (ptrdiff_t)tn_operand_span(output, axis + 1, output->rank);
  ptrdiff_t step = params->reverse ? -inner : inner;
  ptrdiff_t lag = params->exclusive ? step : 0;
  for (ptrdiff_t outer = (ptrdiff_t)tn_operand_span(output, 0, axis); outer--;) {
    ptrdiff_t row = (outer * length + (params->reverse ? length - 1 : 0)) * inner;
    for (ptrdiff_t i = row; i < row + inner; i++) totals[i] = lag ? neutral : values[i];
    for (ptrdiff_t done = 1; done < length; done++) {
      row += step;
      for (ptrdiff_t i = row; i < row + inner; i++)
        totals[i] = accumulate(kind, is_real, totals[i - step], values[i - lag]);
    }
  }
  tn_narrow_output(output, wide, totals);
  return NULL;
}

#define CUMULATIVE(kind)                                                               \
  TN_DECODER(decode_cumulative, cumulative_params),                                    \
      .infer = infer_cumulative, .run = run_cumulative, .flags = TN_OPERATOR_ANY_RANK, \
      .detail = &(const total_kind) {                                                  \
    kind                                                                               \
  }

static const tn_operator operators[] = {
    {TN_OPERATOR("CumProd", 26), CUMULATIVE(PRODUCT)},
    {TN_OPERATOR("CumSum", 11), CUMULATIVE(SUM)},
    {TN_OPERATOR("LogCumSumExp", 29), CUMULATIVE(LOG_SUM_EXP)},
};
TN_FAMILY(tn_cumulative_family, operators);
