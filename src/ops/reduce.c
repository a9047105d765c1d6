#include "ops/reduce.h"

#include <math.h>

#include "kernels/copy.h"

static tn_status decode_reduce(const tn_decoder *decoder, void *params) {
  *(tn_reduce_params *)params =
      (tn_reduce_params){.reduction = *(const tn_reduction *)decoder->op->detail,
                         .axes = tn_decode_ints(decoder, "axes", 1),
                         .keep_dims = tn_decode_int(decoder, "keepdims", 1) != 0,
                         .empty_is_none = tn_decode_int(decoder, "noop_with_empty_axes", 0) != 0,
                         .spatial = !tn_schema_attribute(decoder->schema, "keepdims")};
  return NULL;
}

static tn_status axes_to_mask(const tn_call *call, const tn_ints *axes, uint32_t *mask) {
  const tn_reduce_params *params = call->params;
  int rank = call->inputs[0]->rank;
  *mask = 0;
  // Unlike elsewhere, runtimes accept an axis given twice.
  for (int64_t i = 0; i < axes->count; i++) {
    int axis;
    TN_TRY(tn_normalize_axis(axes->items[i], rank, &axis));
    *mask |= 1U << axis;
  }
  if (!*mask && !params->empty_is_none) *mask = (1U << rank) - 1;
  if (params->spatial) *mask &= ~3U;
  return NULL;
}

tn_status tn_reduced_axes(const tn_call *call, uint32_t *mask) {
  tn_ints axes;
  TN_TRY(tn_source_ints(call, &((const tn_reduce_params *)call->params)->axes, &axes));
  return axes_to_mask(call, &axes, mask);
}

static tn_status infer_reduce(const tn_call *call) {
  const tn_reduce_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  if (params->spatial) TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  tn_ints axes;
  TN_TRY(tn_source_ints(call, &params->axes, &axes));
  if (!axes.constant)
    return params->keep_dims ? tn_set_unknown_dims(call, output, input->rank) : NULL;
  uint32_t mask;
  TN_TRY(axes_to_mask(call, &axes, &mask));
  tn_drop_axes(output, input, mask, params->keep_dims);
  if (params->reduction != TN_REDUCE_PRODUCT || !input->symbols || input->rank != 1 || !mask)
    return NULL;
  tn_dim product = tn_dim_product(call->symbols, input->symbols, (int)input->dims[0]);
  return tn_arena_copy(call->symbols->arena, &product, sizeof product, &output->symbols);
}

static double reduce_reals(tn_reduction reduction, const tn_wide *values, size_t count) {
  double result = reduction == TN_REDUCE_PRODUCT;
  if (reduction == TN_REDUCE_MAX) result = -INFINITY;
  if (reduction == TN_REDUCE_MIN) result = INFINITY;
  double shift = 0;
  if (reduction == TN_REDUCE_LOG_SUM_EXP) {
    shift = reduce_reals(TN_REDUCE_MAX, values, count);
    if (!isfinite(shift)) return shift;
  }
  for (size_t i = 0; i < count; i++) {
    double x = values[i].real;
    switch (reduction) {
      case TN_REDUCE_MAX: result = x > result || isnan(x) ? x : result; break;
      case TN_REDUCE_MIN: result = x < result || isnan(x) ? x : result; break;
      case TN_REDUCE_PRODUCT: result *= x; break;
      case TN_REDUCE_L1: result += fabs(x); break;
      case TN_REDUCE_L2:
      case TN_REDUCE_SUM_SQUARE: result += x * x; break;
      case TN_REDUCE_LOG_SUM_EXP: result += exp(x - shift); break;
      default: result += x;
    }
  }
  if (reduction == TN_REDUCE_MEAN) return result / (double)count;
  if (reduction == TN_REDUCE_L2) return sqrt(result);
  return reduction >= TN_REDUCE_LOG_SUM ? log(result) + shift : result;
}

// Sums and products wrap. Flipping the top bit lets unsigned comparisons order signed values.
static uint64_t reduce_integers(tn_reduction reduction, tn_dtype type, const tn_wide *values,
                                size_t count) {
  bool is_signed = tn_dtype_classify(type) == TN_CLASS_SIGNED;
  uint64_t flip = (uint64_t)is_signed << 63;
  uint64_t highest = type == TN_BOOL ? 1 : UINT64_MAX >> (64 - tn_dtype_bits(type) + is_signed);
  uint64_t result = reduction == TN_REDUCE_PRODUCT;
  if (reduction == TN_REDUCE_MAX && is_signed) result = ~highest;
  if (reduction == TN_REDUCE_MIN) result = highest;
  for (size_t i = 0; i < count; i++) {
    uint64_t x = values[i].natural;
    switch (reduction) {
      case TN_REDUCE_MAX: result = (x ^ flip) > (result ^ flip) ? x : result; break;
      case TN_REDUCE_MIN: result = (x ^ flip) < (result ^ flip) ? x : result; break;
      case TN_REDUCE_PRODUCT: result *= x; break;
      case TN_REDUCE_L1: result += x & flip ? -x : x; break;
      case TN_REDUCE_SUM_SQUARE: result += x * x; break;
      default: result += x;
    }
  }
  if (reduction != TN_REDUCE_MEAN || !count) return result;
  return is_signed ? (uint64_t)((int64_t)result / (int64_t)count) : result / count;
}

tn_status tn_gather_lines(const tn_call *call, const tn_operand *input, uint32_t mask,
                          tn_dtype wide, void *lines) {
  tn_axis_order order;
  int placed = 0;
  for (uint32_t reduced = 0; reduced < 2; reduced++)
    for (int i = 0; i < input->rank; i++)
      if ((mask >> i & 1) == reduced) order.axes[placed++] = (uint8_t)i;
  tn_view source = tn_operand_view(input);
  tn_view target = tn_view_ordered(input->rank, input->dims, order);
  TN_TRY(tn_widen_input(call, input, wide, lines));
  if (tn_view_same_layout(&source, &target)) return NULL;
  const tn_wide *values;
  tn_wide *gathered;
  memcpy(&values, lines, sizeof values);
  TN_TRY(tn_wide_output(call, input, &gathered));
  tn_copy_view(call->team, sizeof(tn_wide), gathered, &target, values, &source);
  memcpy(lines, &gathered, sizeof gathered);
  return NULL;
}

static tn_status run_reduce(const tn_call *call) {
  tn_reduction reduction = ((const tn_reduce_params *)call->params)->reduction;
  const tn_operand *output = call->outputs[0];
  bool needs_reals = reduction == TN_REDUCE_L2 || reduction >= TN_REDUCE_LOG_SUM;
  tn_dtype wide = needs_reals ? TN_FLOAT64 : tn_dtype_widest(output->type);
  uint32_t mask;
  tn_wide *lines;
  tn_wide *results;
  TN_TRY(tn_reduced_axes(call, &mask));
  TN_TRY(tn_gather_lines(call, call->inputs[0], mask, wide, &lines));
  TN_TRY(tn_wide_output(call, output, &results));
  size_t count = tn_operand_count(output);
  size_t length = tn_operand_count(call->inputs[0]) / count;
  for (size_t i = 0; i < count; i++) {
    if (wide == TN_FLOAT64)
      results[i].real = reduce_reals(reduction, lines + i * length, length);
    else
      results[i].natural = reduce_integers(reduction, output->type, lines + i * length, length);
  }
  tn_narrow_output(output, wide, results);
  return NULL;
}

#define REDUCE(name, reduction)                                                \
  {                                                                            \
    TN_OPERATOR(name, 1), TN_DECODER(decode_reduce, tn_reduce_params),         \
        .infer = infer_reduce, .shape_inputs = TN_INPUT(1), .run = run_reduce, \
        .detail = &(const tn_reduction) {                                      \
      reduction                                                                \
    }                                                                          \
  }

static const tn_operator operators[] = {
    REDUCE("GlobalAveragePool", TN_REDUCE_MEAN),
    REDUCE("GlobalMaxPool", TN_REDUCE_MAX),
    REDUCE("ReduceL1", TN_REDUCE_L1),
    REDUCE("ReduceL2", TN_REDUCE_L2),
    REDUCE("ReduceLogSum", TN_REDUCE_LOG_SUM),
    REDUCE("ReduceLogSumExp", TN_REDUCE_LOG_SUM_EXP),
    REDUCE("ReduceMax", TN_REDUCE_MAX),
    REDUCE("ReduceMean", TN_REDUCE_MEAN),
    REDUCE("ReduceMin", TN_REDUCE_MIN),
    REDUCE("ReduceProd", TN_REDUCE_PRODUCT),
    REDUCE("ReduceSum", TN_REDUCE_SUM),
    REDUCE("ReduceSumSquare", TN_REDUCE_SUM_SQUARE),
};
TN_FAMILY(tn_reduce_family, operators);
