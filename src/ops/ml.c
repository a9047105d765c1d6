#include "ops/ml.h"

#include <math.h>

tn_status tn_decode_transform(const tn_decoder *decoder, tn_predictor *predictor) {
  int choice;
  TN_TRY(tn_decode_choice(decoder, "post_transform",
                          TN_NAMES("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"),
                          &choice));
  predictor->transform = (tn_transform)choice;
  return NULL;
}

tn_status tn_decode_labels(const tn_decoder *decoder, tn_column *labels) {
  TN_TRY(tn_decode_column(
      decoder, TN_NAMES("classlabels_strings", "classlabels_ints", "classlabels_int64s"), labels));
  return labels->count ? NULL : TN_INVALID("it has no class labels");
}

size_t tn_top_score(const double *scores, size_t count) {
  size_t top = 0;
  for (size_t i = 1; i < count; i++)
    if (scores[i] > scores[top]) top = i;
  return top;
}

double tn_dot(const double *a, const double *b, size_t count) {
  // Several sums, so that an addition need not wait for the one before.
  enum { LANES = 8 };
  double sums[LANES] = {0};
  size_t done = 0;
  for (; done + LANES <= count; done += LANES)
    for (size_t i = 0; i < LANES; i++) sums[i] += a[done + i] * b[done + i];
  double sum = 0;
  for (; done < count; done++) sum += a[done] * b[done];
  for (size_t i = 0; i < LANES; i++) sum += sums[i];
  return sum;
}

// The inverse of the normal distribution. The distribution's logarithm is concave, so Newton's
// method on it climbs to the root from a start below; six steps give every digit.
static double probit(double probability) {
  double tail = fmin(probability, 1 - probability);
  if (!(tail > 0)) return tail == 0 ? copysign(INFINITY, probability - 0.5) : NAN;
  if (tail == 0.5) return 0;
  double target = log(fmax(tail, 1e-300));
  double x = -sqrt(-2 * target);
  for (int step = 0; step < 6; step++) {
    double below = erfc(-x * M_SQRT1_2) / 2;
    x -= (log(below) - target) * below * sqrt(2 * M_PI) * exp(x * x / 2);
  }
  return probability < 0.5 ? x : -x;
}

static void softmax(double *scores, size_t count, bool keeps_zeros) {
  // Sums of weights that cancel are not exactly zero.
  double negligible = keeps_zeros ? 1e-7 : -1;
  double largest = -INFINITY;
  for (size_t i = 0; i < count; i++)
    if (fabs(scores[i]) > negligible) largest = fmax(largest, scores[i]);
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += scores[i] = fabs(scores[i]) <= negligible ? 0 : exp(scores[i] - largest);
  for (size_t i = 0; sum != 0 && i < count; i++) scores[i] /= sum;
}

static void transform(tn_transform kind, double *scores, size_t count) {
  if (kind == TN_TRANSFORM_SOFTMAX || kind == TN_TRANSFORM_SOFTMAX_ZERO)
    softmax(scores, count, kind == TN_TRANSFORM_SOFTMAX_ZERO);
  for (size_t i = 0; kind == TN_TRANSFORM_LOGISTIC && i < count; i++)
    scores[i] = 1 / (1 + exp(-scores[i]));
  for (size_t i = 0; kind == TN_TRANSFORM_PROBIT && i < count; i++) scores[i] = probit(scores[i]);
}

tn_status tn_infer_prediction(const tn_call *call) {
  const tn_predictor *model = call->params;
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 1, 2));
  tn_dim length = tn_row_length(input);
  if (input->rank >= 0 && tn_dims_differ(length, (tn_dim)model->features) &&
      !(model->ignores_rest && (size_t)length > model->features))
    return TN_INVALID("its input has the shape %s; expected %s%zu features", TN_SHAPE(call, input),
                      model->ignores_rest ? "at least " : "", model->features);
  tn_dim rows = tn_row_count(call, input);
  if (model->labels.count) *call->outputs[0] = (tn_operand){model->labels.type, 1, {rows}};
  tn_operand *scores = call->outputs[call->output_count - 1];
  *scores = (tn_operand){scores->type, 2, {rows, (tn_dim)model->width}};
  return NULL;
}

typedef struct prediction_job {
  const tn_call *call;
  size_t rows, tasks;
  double *memory;  // For each task: a row, its scores and the model's work.
  size_t task_size;
} prediction_job;

static void predict_rows(const void *argument, size_t task) {
  const prediction_job *job = argument;
  const tn_call *call = job->call;
  const tn_predictor *model = call->params;
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[call->output_count - 1];
  size_t input_step = (size_t)tn_row_length(input) * tn_dtype_size(input->type);
  size_t output_step = model->width * tn_dtype_size(output->type);
  double *row = job->memory + task * job->task_size;
  double *scores = row + model->features;
  size_t end = tn_share_begin(job->rows, job->tasks, task + 1);
  for (size_t i = tn_share_begin(job->rows, job->tasks, task); i < end; i++) {
    tn_convert(input->type, (char *)input->data + i * input_step, TN_FLOAT64, row, model->features);
    memset(scores, 0, model->width * sizeof *scores);
    size_t label = model->score(model, row, scores, scores + model->width);
    if (model->labels.count) tn_column_copy(&model->labels, label, call->outputs[0]->data, i);
    transform(model->transform, scores, model->width);
    tn_convert(TN_FLOAT64, scores, output->type, (char *)output->data + i * output_step,
               model->width);
  }
}

tn_status tn_run_prediction(const tn_call *call) {
  const tn_predictor *model = call->params;
  prediction_job job = {call, (size_t)tn_row_count(call, call->inputs[0])};
  job.tasks = tn_task_count(TN_MAX(call->team.size, 1), job.rows, model->cycles * (double)job.rows);
  // Tasks write to cache lines of their own.
  job.task_size =
      model->features + model->width + model->work_size + TN_CACHE_LINE / sizeof(double);
  TN_TRY(TN_NEW(call->scratch, job.memory, tn_size_mul(job.tasks, job.task_size)));
  tn_parallel_for(call->team, job.tasks, predict_rows, &job);
  return NULL;
}
