#include "ops/quantize.h"

#include <math.h>

#include "ops/elementwise.h"

static tn_status decode_quantize(const tn_decoder *decoder, void *params) {
  tn_quantize_params *quantize = params;
  int64_t precision = tn_decode_int(decoder, "precision", TN_UNDEFINED);
  if (precision && precision != TN_FLOAT64 && precision != TN_FLOAT32 && precision != TN_FLOAT16 &&
      precision != TN_BFLOAT16)
    return TN_INVALID("its attribute 'precision' is %" PRId64
                      "; expected a floating-point type of 16 bits or more",
                      precision);
  *quantize = (tn_quantize_params){.axis = tn_decode_int(decoder, "axis", 1),
                                   .block_size = tn_decode_int(decoder, "block_size", 0),
                                   .precision = (tn_dtype)precision,
                                   .saturate = tn_decode_int(decoder, "saturate", 1) != 0};
  if (quantize->block_size < 0)
    return TN_INVALID("its block size is %" PRId64, quantize->block_size);
  return tn_decode_output_type(decoder, "output_dtype", &quantize->output_type);
}

static bool may_be_single(const tn_operand *operand) {
  for (int i = 0; i < operand->rank; i++)
    if (tn_dims_differ(operand->dims[i], 1)) return false;
  return true;
}

// One scale serves the whole tensor, whatever its rank and the attributes.
static tn_status check_granularity(const tn_call *call) {
  const tn_quantize_params *params = call->params;
  const tn_operand *scale = call->inputs[1];
  const tn_operand *zero_point = tn_input(call, 2);
  if (zero_point && scale->rank >= 0 && !(may_be_single(scale) && may_be_single(zero_point)))
    TN_TRY(tn_require_dims(call, 2, scale->rank, scale->dims));
  tn_operand expected = *call->inputs[0];
  if (expected.rank < 0 || may_be_single(scale)) return NULL;
  int axis;
  TN_TRY(tn_normalize_axis(params->axis, expected.rank, &axis));
  if (!params->block_size) return tn_require_dims(call, 1, 1, &expected.dims[axis]);
  expected.dims[axis] = tn_dim_div_up(call->symbols, expected.dims[axis], params->block_size);
  return tn_require_dims(call, 1, expected.rank, expected.dims);
}

static tn_status infer_quantize(const tn_call *call) {
  tn_dtype asked = ((const tn_quantize_params *)call->params)->output_type;
  tn_operand *output = call->outputs[0];
  if (asked && output->type && asked != output->type)
    return TN_INVALID("its attribute 'output_dtype' is %s, but its zero point is %s",
                      tn_dtype_name(asked), tn_dtype_name(output->type));
  if (asked || !tn_input(call, 2)) output->type = asked ? asked : TN_UINT8;
  TN_TRY(check_granularity(call));
  return tn_infer_same_shape(call);
}

static tn_status infer_dequantize(const tn_call *call) {
  tn_dtype asked = ((const tn_quantize_params *)call->params)->output_type;
  call->outputs[0]->type = asked ? asked : call->inputs[1]->type;
  if (call->outputs[0]->type == TN_FLOAT8_E8M0)
    return TN_INVALID("its scale is %s, so it needs the attribute 'output_dtype'",
                      tn_dtype_name(TN_FLOAT8_E8M0));
  TN_TRY(check_granularity(call));
  return tn_infer_same_shape(call);
}

// The input as [outer, length, inner], with `length` along the axis.
typedef struct scaling {
  const tn_call *call;
  const double *scales, *zero_points;
  size_t length, inner, block_size;
  void (*apply)(const tn_call *call, double *values, double *scales, const double *zero_points,
                size_t count);
} scaling;

// Which scale element `index` takes, and for how many elements that goes on. From one to the next
// the scale stays the same, or with blocks moves on by one.
static size_t find_scale(const scaling *job, size_t index, size_t *run) {
  size_t row = index / job->inner;
  *run = job->inner - index % job->inner;
  if (!job->block_size) return row % job->length;
  size_t along = row % job->length;
  size_t block =
      row / job->length * tn_divide_up(job->length, job->block_size) + along / job->block_size;
  if (job->inner > 1) return block * job->inner + index % job->inner;
  *run = TN_MIN(job->block_size - along % job->block_size, job->length - along);
  return block;
}

static void scale_range(const void *argument, size_t begin, size_t end) {
  const scaling *job = argument;
  const tn_operand *input = job->call->inputs[0];
  const tn_operand *output = job->call->outputs[0];
  size_t step = job->block_size && job->inner > 1;
  double values[TN_LANES];
  double scales[TN_LANES];
  double zero_points[TN_LANES];
  for (; begin < end; begin += TN_LANES) {
    size_t count = TN_MIN(end - begin, TN_LANES);
    for (size_t i = 0, run; i < count;) {
      size_t next = find_scale(job, begin + i, &run);
      for (size_t stop = i + TN_MIN(run, count - i); i < stop; i++, next += step) {
        scales[i] = job->scales[next];
        zero_points[i] = job->zero_points ? job->zero_points[next] : 0;
      }
    }
    tn_convert(input->type, (const char *)input->data + begin * tn_dtype_size(input->type),
               TN_FLOAT64, values, count);
    job->apply(job->call, values, scales, zero_points, count);
    tn_convert_elements(TN_FLOAT64, values, output->type,
                        (char *)output->data + begin * tn_dtype_size(output->type), count,
                        ((const tn_quantize_params *)job->call->params)->saturate);
  }
}

static tn_status run_scaling(scaling job) {
  const tn_call *call = job.call;
  const tn_quantize_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_widen_input(call, call->inputs[1], TN_FLOAT64, &job.scales));
  TN_TRY(tn_widen_input(call, tn_input(call, 2), TN_FLOAT64, &job.zero_points));
  job.length = 1;
  job.inner = tn_operand_count(input);
  if (tn_operand_count(call->inputs[1]) != 1) {
    int axis = tn_axis_of(params->axis, input->rank);
    job.length = (size_t)input->dims[axis];
    job.inner = tn_operand_span(input, axis + 1, input->rank);
    job.block_size = (size_t)params->block_size;
  }
  tn_parallel_ranges(call->team, tn_operand_count(input), 8, scale_range, &job);
  return NULL;
}

static tn_dtype division_precision(const tn_call *call) {
  tn_dtype asked = ((const tn_quantize_params *)call->params)->precision;
  if (asked) return asked;
  // Neither of these can hold a quotient.
  if (call->inputs[1]->type == TN_INT32) return TN_FLOAT64;
  return call->inputs[1]->type == TN_FLOAT8_E8M0 ? TN_FLOAT32 : call->inputs[1]->type;
}

// A quotient in double precision, rounded again, is exactly that of a narrower type.
static void quantize(const tn_call *call, double *values, double *scales, const double *zero_points,
                     size_t count) {
  tn_dtype precision = division_precision(call);
  tn_dtype type = call->outputs[0]->type;
  tn_round_to_precision(precision, values, count);
  tn_round_to_precision(precision, scales, count);
  for (size_t i = 0; i < count; i++) values[i] /= scales[i];
  tn_round_to_precision(precision, values, count);
  if (tn_dtype_classify(type) == TN_CLASS_FLOAT) {
    for (size_t i = 0; tn_input(call, 2) && i < count; i++) values[i] += zero_points[i];
    return;
  }
  // Adding first would send ties the other way when the zero point is odd.
  for (size_t i = 0; i < count; i++) values[i] = rint(values[i]) + zero_points[i];
  tn_round_to_range(type, values, count);
}

static void dequantize(const tn_call *call, double *values, double *scales,
                       const double *zero_points, size_t count) {
  (void)call;
  for (size_t i = 0; i < count; i++) values[i] = (values[i] - zero_points[i]) * scales[i];
}

tn_status tn_run_quantize(const tn_call *call) {
  return run_scaling((scaling){call, .apply = quantize});
}

static tn_status run_dequantize(const tn_call *call) {
  return run_scaling((scaling){call, .apply = dequantize});
}

static tn_status infer_dynamic_quantize(const tn_call *call) {
  call->outputs[1]->rank = call->outputs[2]->rank = 0;
  return tn_infer_same_shape(call);
}

void tn_quantize_range(float low, float high, float *scale, uint8_t *zero_point) {
  *scale = high == low ? 1 : (high - low) / UINT8_MAX;
  double zero = -low / *scale;
  tn_round_to_range(TN_UINT8, &zero, 1);
  *zero_point = (uint8_t)zero;
}

static tn_status run_dynamic_quantize(const tn_call *call) {
  const float *values = call->inputs[0]->data;
  float low = 0;
  float high = 0;
  for (size_t i = 0, count = tn_operand_count(call->inputs[0]); i < count; i++) {
    low = values[i] < low ? values[i] : low;
    high = values[i] > high ? values[i] : high;
  }
  tn_quantize_range(low, high, call->outputs[1]->data, call->outputs[2]->data);
  tn_call quantizing = *call;
  quantizing.params = &(tn_quantize_params){0};
  quantizing.inputs = (const tn_operand *[]){call->inputs[0], call->outputs[1], call->outputs[2]};
  quantizing.input_count = 3;
  return tn_run_quantize(&quantizing);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("DequantizeLinear", 10), TN_DECODER(decode_quantize, tn_quantize_params),
     .infer = infer_dequantize, .run = run_dequantize, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("DynamicQuantizeLinear", 11), .infer = infer_dynamic_quantize,
     .run = run_dynamic_quantize, .flags = TN_OPERATOR_ANY_RANK},
    {TN_OPERATOR("QuantizeLinear", 10), TN_DECODER(decode_quantize, tn_quantize_params),
     .infer = infer_quantize, .run = tn_run_quantize, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_quantize_family, operators);
