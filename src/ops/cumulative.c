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

static inline tn_wide accumulate(total_kind kind, bool is_real, tn_wide a, tn_wide b) {
  if (kind == LOG_SUM_EXP) return (tn_wide){.real = log_add_exp(a.real, b.real)};
  if (is_real) return (tn_wide){.real = kind == SUM ? a.real + b.real : a.real * b.real};
  return (tn_wide){.natural = kind == SUM ? a.natural + b.natural : a.natural * b.natural};
}

// The elements as [outer, length, inner], cut into strips of at most STRIP along `inner`.
enum { STRIP = 256 };

typedef struct totalling {
  const tn_call *call;
  size_t length, inner, strips;
} totalling;

// Totals stay in the wide type. What follows is inlined for each type and for sums, so that its
// loops call nothing.
#define INLINED static inline __attribute__((always_inline))

INLINED tn_wide load(tn_dtype type, const void *data, ptrdiff_t at) {
  if (type == TN_FLOAT32) return (tn_wide){.real = ((const float *)data)[at]};
  if (type == TN_FLOAT64) return (tn_wide){.real = ((const double *)data)[at]};
  if (type == TN_INT32) return (tn_wide){.integer = ((const int32_t *)data)[at]};
  return (tn_wide){.natural = ((const uint64_t *)data)[at]};
}

INLINED void store(tn_dtype type, void *data, ptrdiff_t at, tn_wide value) {
  if (type == TN_FLOAT32)
    ((float *)data)[at] = (float)value.real;
  else if (type == TN_FLOAT64)
    ((double *)data)[at] = value.real;
  else if (type == TN_INT32)
    ((uint32_t *)data)[at] = (uint32_t)value.natural;
  else
    ((uint64_t *)data)[at] = value.natural;
}

INLINED void total_strip(const totalling *job, tn_dtype type, total_kind kind, ptrdiff_t row,
                         ptrdiff_t width, tn_wide *restrict totals) {
  const cumulative_params *params = job->call->params;
  const void *source = job->call->inputs[0]->data;
  void *target = job->call->outputs[0]->data;
  bool is_real = type == TN_FLOAT32 || type == TN_FLOAT64;
  tn_wide neutral =
      is_real ? (tn_wide){.real = kind == PRODUCT} : (tn_wide){.natural = kind == PRODUCT};
  ptrdiff_t step = params->reverse ? -(ptrdiff_t)job->inner : (ptrdiff_t)job->inner;
  ptrdiff_t lag = params->exclusive ? step : 0;
  for (ptrdiff_t i = 0; i < width; i++) {
    totals[i] = lag ? neutral : load(type, source, row + i);
    store(type, target, row + i, totals[i]);
  }
  for (size_t left = job->length; --left;) {
    row += step;
    for (ptrdiff_t i = 0; i < width; i++) {
      totals[i] = accumulate(kind, is_real, totals[i], load(type, source, row - lag + i));
      store(type, target, row + i, totals[i]);
    }
  }
}

INLINED void total_typed(const totalling *job, tn_dtype type, size_t begin, size_t end) {
  total_kind kind = *(const total_kind *)job->call->op->detail;
  size_t start = ((const cumulative_params *)job->call->params)->reverse ? job->length - 1 : 0;
  size_t outer = begin / job->strips;
  for (size_t column = begin % job->strips * STRIP; begin < end; begin++) {
    ptrdiff_t row = (ptrdiff_t)((outer * job->length + start) * job->inner + column);
    ptrdiff_t width = (ptrdiff_t)TN_MIN(job->inner - column, STRIP);
    tn_wide totals[STRIP];
    if (kind != SUM)
      total_strip(job, type, kind, row, width, totals);
    else if (width == 1)
      total_strip(job, type, SUM, row, 1, &(tn_wide){0});
    else
      total_strip(job, type, SUM, row, width, totals);
    column += STRIP;
    if (column < job->inner) continue;
    column = 0;
    outer++;
  }
}

static void total_strips(const void *argument, size_t begin, size_t end) {
  const totalling *job = argument;
  switch (job->call->outputs[0]->type) {
    case TN_FLOAT32: total_typed(job, TN_FLOAT32, begin, end); break;
    case TN_FLOAT64: total_typed(job, TN_FLOAT64, begin, end); break;
    case TN_INT32: total_typed(job, TN_INT32, begin, end); break;
    default: total_typed(job, TN_UINT64, begin, end);
  }
}

static tn_status run_cumulative(const tn_call *call) {
  int axis;
  TN_TRY(tn_reclassify(find_axis(call, &axis), TN_BAD_MODEL, TN_BAD_INPUT));
  tn_operand input = *call->inputs[0];
  tn_operand output = *call->outputs[0];
  tn_dtype type = output.type == TN_FLOAT32 || output.type == TN_INT32
                      ? output.type
                      : tn_dtype_widest(output.type);
  bool widens = type != output.type;
  if (widens) {
    TN_TRY(tn_widen_input(call, call->inputs[0], type, &input.data));
    TN_TRY(tn_wide_output(call, call->outputs[0], &output.data));
    input.type = output.type = type;
  }
  tn_call typed = *call;
  typed.inputs = &(const tn_operand *){&input};
  typed.outputs = &(tn_operand *){&output};
  size_t inner = tn_operand_span(&output, axis + 1, output.rank);
  totalling job = {&typed, (size_t)output.dims[axis], inner, tn_divide_up(inner, STRIP)};
  tn_parallel_ranges(call->team, tn_operand_span(&output, 0, axis) * job.strips,
                     (double)job.length * (3 + (double)TN_MIN(inner, STRIP)), total_strips, &job);
  if (widens) tn_narrow_output(call->outputs[0], type, output.data);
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
