// Each node has one stream of numbers per session. A run reserves its stretch of the stream in one
// atomic step, so runs on different threads never share numbers, and a seeded node gives the same
// results however many threads work on it.
#include "ops/random.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/random.h"
#include "ops/elementwise.h"

typedef struct random_params {
  _Atomic uint64_t *stream;
  tn_dtype type;  // Undefined for that of input 0.
  tn_int_source shape;
  double mean, deviation;  // Normal.
  double low, high;        // Uniform.
  int64_t sample_count;    // Multinomial.
  double ratio;            // Dropout, unless inputs 1 and 2 give these two.
  bool is_training;
} random_params;

static uint64_t choose_seed(const tn_decoder *decoder) {
  const tn_attribute *given = tn_node_attribute(decoder->node, "seed");
  uint64_t seed = 0;
  if (!given) {
    // Early in a boot, or in a sandbox, the system may have no entropy to give.
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
      seed = tn_now_ns() ^ (uintptr_t)decoder->node;
  } else if (tn_schema_attribute(decoder->schema, "seed")->kind == TN_ATTRIBUTE_INT) {
    seed = (uint64_t)given->integer;
  } else {
    memcpy(&seed, &given->real, sizeof given->real);
  }
  return tn_random_bits(&seed);
}

static tn_status decode_random(const tn_decoder *decoder, void *params) {
  random_params *random = params;
  // Old files that leave out `is_test` mean inference, whatever its default.
  const tn_attribute *is_test = tn_node_attribute(decoder->node, "is_test");
  *random = (random_params){.shape = tn_decode_ints(decoder, "shape", -1),
                            .mean = tn_decode_float(decoder, "mean", 0),
                            .deviation = tn_decode_float(decoder, "scale", 1),
                            .low = tn_decode_float(decoder, "low", 0),
                            .high = tn_decode_float(decoder, "high", 1),
                            .sample_count = tn_decode_int(decoder, "sample_size", 1),
                            .ratio = tn_decode_float(decoder, "ratio", 0.5F),
                            .is_training = is_test && !is_test->integer};
  if (random->sample_count < 0)
    return TN_INVALID("its attribute 'sample_size' is %" PRId64, random->sample_count);
  TN_TRY(TN_NEW(decoder->arena, random->stream, 1));
  atomic_init(random->stream, choose_seed(decoder));
  return tn_decode_output_type(decoder, "dtype", &random->type);
}

// The state from which the caller alone may draw `count` numbers.
static uint64_t reserve(const tn_call *call, size_t count) {
  return atomic_fetch_add_explicit(((const random_params *)call->params)->stream,
                                   tn_random_skip(0, count), memory_order_relaxed);
}

// A descriptor's `detail`, for operators that draw each element on its own.
typedef struct distribution {
  size_t draws;  // Per element.
  // Fills `values` with the output's elements from `first` on.
  void (*sample)(const tn_call *call, uint64_t state, size_t first, size_t count, double *values);
  bool needs_real_output;
} distribution;

static tn_status infer_samples(const tn_call *call) {
  const random_params *params = call->params;
  const tn_operand *input = tn_input(call, 0);
  tn_operand *output = call->outputs[0];
  output->type = params->type;
  if (!output->type) output->type = input ? input->type : TN_FLOAT32;
  if (output->type && ((const distribution *)call->op->detail)->needs_real_output &&
      tn_dtype_classify(output->type) != TN_CLASS_FLOAT)
    return TN_INVALID("its input is %s, so it needs the attribute 'dtype'",
                      tn_dtype_name(output->type));
  if (input) return tn_infer_same_shape(call);
  tn_ints shape;
  TN_TRY(tn_source_ints(call, &params->shape, &shape));
  return tn_set_dims(call, output, &shape);
}

static void load(const tn_operand *input, size_t first, size_t count, double *values) {
  tn_convert(input->type, (const char *)input->data + first * tn_dtype_size(input->type),
             TN_FLOAT64, values, count);
}

static void store(const tn_operand *output, size_t first, size_t count, const double *values) {
  tn_convert(TN_FLOAT64, values, output->type,
             (char *)output->data + first * tn_dtype_size(output->type), count);
}

// Box and Muller's transform.
static void sample_normal(const tn_call *call, uint64_t state, size_t first, size_t count,
                          double *values) {
  (void)first;
  const random_params *params = call->params;
  for (size_t i = 0; i < count; i++) {
    double radius = sqrt(-2 * log(1 - tn_random_fraction(&state)));
    double angle = 2 * M_PI * tn_random_fraction(&state);
    values[i] = params->mean + params->deviation * radius * cos(angle);
  }
}

static void sample_uniform(const tn_call *call, uint64_t state, size_t first, size_t count,
                           double *values) {
  (void)first;
  const random_params *params = call->params;
  for (size_t i = 0; i < count; i++)
    values[i] = params->low + (params->high - params->low) * tn_random_fraction(&state);
  // Models count on never seeing the upper bound, as in log(1 - x).
  tn_round_to_precision(call->outputs[0]->type, values, count);
  for (size_t i = 0; params->low < params->high && i < count; i++)
    if (values[i] >= params->high) values[i] = params->low;
}

static void sample_bernoulli(const tn_call *call, uint64_t state, size_t first, size_t count,
                             double *values) {
  load(call->inputs[0], first, count, values);
  for (size_t i = 0; i < count; i++) values[i] = tn_random_fraction(&state) < values[i];
}

typedef struct sampling {
  const tn_call *call;
  uint64_t state;
} sampling;

static void sample_range(const void *argument, size_t begin, size_t end) {
  const sampling *job = argument;
  const distribution *law = job->call->op->detail;
  double values[TN_LANES];
  for (; begin < end; begin += TN_LANES) {
    size_t count = TN_MIN(end - begin, TN_LANES);
    law->sample(job->call, tn_random_skip(job->state, begin * law->draws), begin, count, values);
    store(job->call->outputs[0], begin, count, values);
  }
}

static tn_status run_samples(const tn_call *call) {
  size_t count = tn_operand_count(call->outputs[0]);
  sampling job = {call, reserve(call, count * ((const distribution *)call->op->detail)->draws)};
  tn_parallel_ranges(call->team, count, 20, sample_range, &job);
  return NULL;
}

static double dropout_ratio(const tn_call *call) {
  const tn_operand *given = tn_input(call, 1);
  return given ? tn_element_real(given->type, given->data, 0)
               : ((const random_params *)call->params)->ratio;
}

static void sample_dropout(const tn_call *call, uint64_t state, size_t first, size_t count,
                           double *values) {
  double ratio = dropout_ratio(call);
  double mask[TN_LANES];
  load(call->inputs[0], first, count, values);
  for (size_t i = 0; i < count; i++) {
    mask[i] = tn_random_fraction(&state) >= ratio;
    values[i] *= mask[i] / (1 - ratio);
  }
  if (call->output_count > 1) store(call->outputs[1], first, count, mask);
}

static bool is_off(const random_params *params, const tn_operand *training_mode) {
  if (!training_mode) return !params->is_training;
  return training_mode->data && !*(const uint8_t *)training_mode->data;
}

bool tn_dropout_is_off(const tn_operation *dropout, const tn_operand *training_mode) {
  return is_off(dropout->params, training_mode);
}

static tn_status infer_dropout(const tn_call *call) {
  TN_TRY(tn_require_scalar(call, 1));
  TN_TRY(tn_require_scalar(call, 2));
  for (size_t i = 0; i < call->output_count; i++) tn_copy_shape(call->outputs[i], call->inputs[0]);
  return NULL;
}

static tn_status run_dropout(const tn_call *call) {
  if (!is_off(call->params, tn_input(call, 2))) {
    double ratio = dropout_ratio(call);
    if (ratio >= 0 && ratio < 1) return run_samples(call);
    return tn_fail(TN_BAD_INPUT, "its ratio is %g; expected at least 0 and less than 1", ratio);
  }
  tn_narrow_output(call->outputs[0], call->inputs[0]->type, call->inputs[0]->data);
  if (call->output_count < 2) return NULL;
  uint64_t kept;
  tn_convert(TN_FLOAT64, &(double){1}, call->outputs[1]->type, &kept, 1);
  tn_fill_output(call, call->outputs[1], &kept);
  return NULL;
}

static tn_status infer_multinomial(const tn_call *call) {
  const random_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  TN_TRY(tn_require_rank(call, 0, 2, 2));
  if (input->rank == 2 && input->dims[1] == 0)
    return TN_INVALID("its input of the shape %s has no classes", TN_SHAPE(call, input));
  output->type = params->type ? params->type : TN_INT32;
  output->rank = 2;
  output->dims[0] = input->rank < 0 ? tn_dim_fresh(call->symbols, NULL) : input->dims[0];
  output->dims[1] = params->sample_count;
  return NULL;
}

// Turns log-probabilities into running sums of weights. Infinite ones share all the weight.
static tn_status accumulate_weights(double *values, size_t count) {
  double largest = -INFINITY;
  for (size_t i = 0; i < count; i++) largest = fmax(largest, values[i]);
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    values[i] = sum += values[i] == INFINITY ? 1 : exp(values[i] - largest);
  if (!isnan(sum)) return NULL;
  return tn_fail(TN_BAD_INPUT, "a row of its input holds NaN, or gives every class no chance");
}

static tn_status run_multinomial(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  size_t classes = (size_t)call->inputs[0]->dims[1];
  size_t samples = (size_t)output->dims[1];
  double *sums;
  TN_TRY(TN_NEW(call->scratch, sums, classes));
  uint64_t state = reserve(call, tn_operand_count(output));
  for (size_t row = 0; row < (size_t)output->dims[0]; row++) {
    load(call->inputs[0], row * classes, classes, sums);
    TN_TRY(accumulate_weights(sums, classes));
    for (size_t i = 0; i < samples; i++) {
      double target = tn_random_fraction(&state) * sums[classes - 1];
      size_t low = 0;
      for (size_t high = classes - 1; low < high;) {
        size_t middle = (low + high) / 2;
        if (sums[middle] > target)
          high = middle;
        else
          low = middle + 1;
      }
      store(output, row * samples + i, 1, &(double){(double)low});
    }
  }
  return NULL;
}

static const distribution bernoulli = {1, sample_bernoulli};
static const distribution dropout = {1, sample_dropout};
static const distribution normal = {2, sample_normal, true};
static const distribution uniform = {1, sample_uniform, true};

#define RANDOM \
  TN_DECODER(decode_random, random_params), .flags = TN_OPERATOR_RANDOM | TN_OPERATOR_ANY_RANK
#define SAMPLES(law) RANDOM, .infer = infer_samples, .run = run_samples, .detail = &(law)

static const tn_operator operators[] = {
    {TN_OPERATOR("Bernoulli", 15), SAMPLES(bernoulli)},
    {TN_OPERATOR("Dropout", 1), RANDOM, .infer = infer_dropout, .run = run_dropout,
     .detail = &dropout},
    {TN_OPERATOR("Multinomial", 7), RANDOM, .infer = infer_multinomial, .run = run_multinomial},
    {TN_OPERATOR("RandomNormal", 1), SAMPLES(normal)},
    {TN_OPERATOR("RandomNormalLike", 1), SAMPLES(normal)},
    {TN_OPERATOR("RandomUniform", 1), SAMPLES(uniform)},
    {TN_OPERATOR("RandomUniformLike", 1), SAMPLES(uniform)},
};
TN_FAMILY(tn_random_family, operators);
