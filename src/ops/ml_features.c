// The operators of ai.onnx.ml that select and rescale numeric features.
#include <math.h>

#include "ops/ml.h"

// A row comes out as a matrix of one row, as converters expect.
static tn_status infer_extractor(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 1, TN_MAX_RANK));
  tn_operand *output = call->outputs[0];
  tn_copy_shape(output,
                call->inputs[0]->rank == 1 ? &(tn_operand){.rank = 2, {1}} : call->inputs[0]);
  output->dims[output->rank - 1] =
      tn_dim_product(call->symbols, call->inputs[1]->dims, call->inputs[1]->rank);
  return NULL;
}

static tn_status run_extractor(const tn_call *call) {
  tn_column elements = tn_column_of(call->inputs[0]);
  int64_t length = tn_row_length(call->inputs[0]);
  const int64_t *indices = call->inputs[1]->data;
  size_t count = tn_operand_count(call->inputs[1]);
  for (size_t i = 0, total = tn_operand_count(call->outputs[0]); i < total; i++) {
    int64_t index = indices[i % count];
    if (index < 0 || index >= length)
      return TN_INVALID("the index %" PRId64 " is out of range for %" PRId64 " features", index,
                        length);
    tn_column_copy(&elements, i / count * (size_t)length + (size_t)index, call->outputs[0]->data,
                   i);
  }
  return NULL;
}

static tn_status decode_vectorizer(const tn_decoder *decoder, void *params) {
  tn_int_source *widths = params;
  *widths = tn_decode_ints(decoder, "inputdimensions", -1);
  for (size_t i = 0; i < widths->count; i++)
    if (widths->values[i] < 0)
      return TN_INVALID("its attribute 'inputdimensions' has the size %" PRId64, widths->values[i]);
  if (!widths->count) return NULL;
  return tn_require_count("inputdimensions", widths->count, decoder->node->inputs.count);
}

static tn_dim own_width(const tn_call *call, size_t index) {
  const tn_operand *input = call->inputs[index];
  int first = input->rank > 1;
  return tn_dim_product(call->symbols, input->dims + first, input->rank - first);
}

// An input is cut or padded with zeros to the width that the attribute gives it.
static tn_dim given_width(const tn_call *call, size_t index) {
  const tn_int_source *widths = call->params;
  return widths->count ? widths->values[index] : own_width(call, index);
}

static tn_status infer_vectorizer(const tn_call *call) {
  tn_operand *output = call->outputs[0];
  *output = (tn_operand){TN_FLOAT32, 2, {tn_row_count(call, call->inputs[0])}};
  for (size_t i = 0; i < call->input_count; i++) {
    tn_dim rows = tn_row_count(call, call->inputs[i]);
    if (tn_dims_differ(rows, output->dims[0]))
      return TN_INVALID("its input %zu has %" PRId64 " rows; expected %" PRId64, i, rows,
                        output->dims[0]);
    if (tn_dim_is_constant(rows)) output->dims[0] = rows;
    output->dims[1] = tn_dim_add(call->symbols, output->dims[1], given_width(call, i));
  }
  return NULL;
}

static tn_status run_vectorizer(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  float *target = output->data;
  memset(target, 0, tn_operand_count(output) * sizeof *target);
  for (size_t i = 0; i < call->input_count; i++) {
    const float *source;
    TN_TRY(tn_widen_input(call, call->inputs[i], TN_FLOAT32, &source));
    int64_t width = own_width(call, i);
    int64_t given = given_width(call, i);
    for (int64_t row = 0; row < output->dims[0]; row++)
      memcpy(target + row * output->dims[1], source + row * width,
             (size_t)TN_MIN(width, given) * sizeof *target);
    target += given;
  }
  return NULL;
}

// Operators that compute each row from the same row of the input, in double.
typedef struct row_rule {
  void (*apply)(const tn_call *call, const double *row, double *result, size_t length);
} row_rule;

typedef struct row_job {
  const tn_call *call;
  size_t length, rows, block_rows;
  double *memory;  // For each thread, a block of rows and one of results.
} row_job;

static void run_block(const void *argument, size_t block, int member) {
  const row_job *job = argument;
  const tn_operand *input = job->call->inputs[0];
  const tn_operand *output = job->call->outputs[0];
  size_t size = job->block_rows * job->length;
  size_t first = block * size;
  size_t count = TN_MIN(size, job->rows * job->length - first);
  double *source = job->memory + 2 * (size_t)member * size;
  tn_convert(input->type, (const char *)input->data + first * tn_dtype_size(input->type),
             TN_FLOAT64, source, count);
  const row_rule *rule = job->call->op->detail;
  for (size_t i = 0; i < count; i += job->length)
    rule->apply(job->call, source + i, source + size + i, job->length);
  tn_convert(TN_FLOAT64, source + size, output->type,
             (char *)output->data + first * tn_dtype_size(output->type), count);
}

static tn_status run_rows(const tn_call *call) {
  enum { BLOCK_ELEMENTS = 1024, THREAD_ELEMENTS = 8 * BLOCK_ELEMENTS };
  size_t count = tn_operand_count(call->inputs[0]);
  row_job job = {call, (size_t)tn_row_length(call->inputs[0])};
  job.rows = count / job.length;
  job.block_rows = TN_MIN(tn_divide_up(BLOCK_ELEMENTS, job.length), job.rows);
  tn_team team = count < THREAD_ELEMENTS || job.rows == 1 ? (tn_team){0} : call->team;
  TN_TRY(tn_arena_reserve(call->scratch, 2 * (size_t)TN_MAX(team.size, 1) * job.block_rows,
                          job.length * sizeof(double), &job.memory));
  tn_parallel_members(team, tn_divide_up(job.rows, job.block_rows), run_block, &job);
  return NULL;
}

#define BY_ROWS(function) \
  .run = run_rows, .detail = &(const row_rule) { function }

static tn_status decode_binarizer(const tn_decoder *decoder, void *params) {
  *(double *)params = tn_decode_float(decoder, "threshold", 0);
  return NULL;
}

static void binarize(const tn_call *call, const double *row, double *result, size_t length) {
  for (size_t i = 0; i < length; i++) result[i] = row[i] > *(const double *)call->params;
}

typedef enum norm { LARGEST, ABSOLUTE_SUM, EUCLIDEAN } norm;

static tn_status decode_normalizer(const tn_decoder *decoder, void *params) {
  return tn_decode_choice(decoder, "norm", TN_NAMES("MAX", "L1", "L2"), params);
}

static tn_status infer_normalizer(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 1, 2));
  return tn_infer_same_shape(call);
}

static void normalize(const tn_call *call, const double *row, double *result, size_t length) {
  norm kind = *(const int *)call->params;
  double divisor = kind == EUCLIDEAN ? sqrt(tn_dot(row, row, length)) : 0;
  if (kind == LARGEST) divisor = row[tn_top_score(row, length)];
  for (size_t i = 0; kind == ABSOLUTE_SUM && i < length; i++) divisor += fabs(row[i]);
  if (divisor == 0) divisor = 1;
  for (size_t i = 0; i < length; i++) result[i] = row[i] / divisor;
}

// Fails unless the attribute has a value for each feature, or at most one for all.
static tn_status require_per_feature(const tn_call *call, const char *name, size_t count) {
  tn_dim length = tn_row_length(call->inputs[0]);
  if (count <= 1 || !tn_dim_is_constant(length)) return NULL;
  return tn_require_count(name, count, (size_t)length);
}

typedef struct scaler_params {
  tn_reals offsets, scales;
} scaler_params;

static tn_status decode_scaler(const tn_decoder *decoder, void *params) {
  TN_TRY(tn_decode_reals(decoder, "offset", &((scaler_params *)params)->offsets));
  return tn_decode_reals(decoder, "scale", &((scaler_params *)params)->scales);
}

static tn_status infer_scaler(const tn_call *call) {
  const scaler_params *params = call->params;
  TN_TRY(require_per_feature(call, "offset", params->offsets.count));
  TN_TRY(require_per_feature(call, "scale", params->scales.count));
  return tn_infer_same_shape(call);
}

static void scale(const tn_call *call, const double *row, double *result, size_t length) {
  const tn_reals offsets = ((const scaler_params *)call->params)->offsets;
  const tn_reals scales = ((const scaler_params *)call->params)->scales;
  double offset = offsets.count ? offsets.items[0] : 0;
  double factor = scales.count ? scales.items[0] : 1;
  bool is_single = call->inputs[0]->type == TN_FLOAT32;
  for (size_t i = 0; i < length; i++) {
    double centred = row[i] - (offsets.count > 1 ? offsets.items[i] : offset);
    // A tree may compare the result with a threshold, so it is rounded as it was in training.
    if (is_single) centred = (float)centred;
    result[i] = centred * (scales.count > 1 ? scales.items[i] : factor);
  }
}

typedef struct imputer_params {
  tn_column values;
  double replaced_real;
  int64_t replaced_integer;
} imputer_params;

static tn_status decode_imputer(const tn_decoder *decoder, void *params) {
  imputer_params *imputer = params;
  imputer->replaced_real = tn_decode_float(decoder, "replaced_value_float", 0);
  imputer->replaced_integer = tn_decode_int(decoder, "replaced_value_int64", 0);
  TN_TRY(tn_decode_column(decoder, TN_NAMES("imputed_value_floats", "imputed_value_int64s"),
                          &imputer->values));
  return imputer->values.count ? NULL : TN_INVALID("it has no imputed values");
}

static tn_status infer_imputer(const tn_call *call) {
  const tn_column *values = &((const imputer_params *)call->params)->values;
  if (tn_dtype_classify(values->type) != tn_dtype_classify(call->inputs[0]->type))
    return TN_INVALID("its input is %s, but its imputed values are %s",
                      tn_dtype_name(call->inputs[0]->type), tn_dtype_name(values->type));
  TN_TRY(require_per_feature(
      call, values->type == TN_INT64 ? "imputed_value_int64s" : "imputed_value_floats",
      values->count));
  return tn_infer_same_shape(call);
}

static bool is_missing(const imputer_params *params, const tn_column *input, size_t index) {
  if (params->values.type == TN_INT64)
    return tn_element_integer(input->type, input->items, index) == params->replaced_integer;
  double value = tn_element_real(input->type, input->items, index);
  return value == params->replaced_real || (isnan(value) && isnan(params->replaced_real));
}

static tn_status run_imputer(const tn_call *call) {
  const imputer_params *params = call->params;
  tn_column input = tn_column_of(call->inputs[0]);
  tn_column values = {input.type, params->values.count};
  const tn_operand listed = {
      params->values.type, 1, {(tn_dim)values.count}, (void *)params->values.items};
  TN_TRY(tn_widen_input(call, &listed, input.type, &values.items));
  for (size_t i = 0; i < input.count; i++) {
    bool missing = is_missing(params, &input, i);
    tn_column_copy(missing ? &values : &input, missing ? i % values.count : i,
                   call->outputs[0]->data, i);
  }
  return NULL;
}

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("ArrayFeatureExtractor", 1), .infer = infer_extractor, .run = run_extractor},
    {TN_ML_OPERATOR("FeatureVectorizer", 1), TN_DECODER(decode_vectorizer, tn_int_source),
     .infer = infer_vectorizer, .run = run_vectorizer},
    {TN_ML_OPERATOR("Binarizer", 1), TN_DECODER(decode_binarizer, double),
     .infer = tn_infer_same_shape, BY_ROWS(binarize)},
    {TN_ML_OPERATOR("Normalizer", 1), TN_DECODER(decode_normalizer, int), .infer = infer_normalizer,
     BY_ROWS(normalize)},
    {TN_ML_OPERATOR("Scaler", 1), TN_DECODER(decode_scaler, scaler_params), .infer = infer_scaler,
     BY_ROWS(scale)},
    {TN_ML_OPERATOR("Imputer", 1), TN_DECODER(decode_imputer, imputer_params),
     .infer = infer_imputer, .run = run_imputer},
};
TN_FAMILY(tn_ml_features_family, operators);
