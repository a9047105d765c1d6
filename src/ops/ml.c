#include "ops/ml.h"

#include <math.h>

#include "kernels/lines.h"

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
  double best = scores[0];
  for (size_t i = 1; i < count; i++) {
    top = scores[i] > best ? i : top;
    best = TN_MAX(scores[i], best);
  }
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

void tn_map_in_place(const tn_kernels *kernels, tn_link_kind kind, float *values, size_t count) {
  kernels->apply_link(&(tn_link){kind}, 1, count, (tn_plane){values}, (tn_plane){0}, values, 0);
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

// What a block of rows works in should stay in L2 beside the model.
enum { BLOCK_BYTES = 128 << 10, ROW_GROUP = 8 };

typedef struct prediction_job {
  const tn_call *call;
  size_t rows, block_rows, tasks;
  char *memory;  // For each thread.
  size_t thread_bytes;
} prediction_job;

// The usual transforms have kernels, which take float32.
static void store_scores(const tn_predictor *model, const tn_row_block *block, tn_dtype type,
                         void *output) {
  size_t count = block->rows * model->width;
  bool has_kernel = type == TN_FLOAT32 && (model->transform == TN_TRANSFORM_SOFTMAX ||
                                           model->transform == TN_TRANSFORM_LOGISTIC);
  for (size_t i = 0; model->transform && i < count; i += model->width) {
    double *scores = block->scores + i;
    if (!has_kernel) {
      transform(model->transform, scores, model->width);
    } else if (model->transform == TN_TRANSFORM_SOFTMAX) {
      // Only the differences count, and rounding large scores would lose them.
      double largest = scores[0];
      for (size_t j = 1; j < model->width; j++) largest = TN_MAX(largest, scores[j]);
      for (size_t j = 0; j < model->width; j++) scores[j] -= largest;
    }
  }
  tn_convert(TN_FLOAT64, block->scores, type, output, count);
  if (has_kernel && model->transform == TN_TRANSFORM_SOFTMAX)
    block->kernels->lines->normalize(
        &(tn_normalizer){TN_NORM_SOFTMAX},
        &(tn_lines){block->rows, model->width, (ptrdiff_t)model->width}, output, output);
  else if (has_kernel)
    tn_map_in_place(block->kernels, TN_LINK_SIGMOID, output, count);
}

static void predict_rows(const void *argument, size_t task, int member) {
  const prediction_job *job = argument;
  const tn_call *call = job->call;
  const tn_predictor *model = call->params;
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[call->output_count - 1];
  size_t output_step = model->width * tn_dtype_size(output->type);
  size_t labels[TN_MAX_BLOCK_ROWS];
  tn_row_block block = {.team = job->tasks > 1 ? (tn_team){0} : call->team,
                        .kernels = call->scratch->context->kernels,
                        .type = input->type,
                        .row_bytes = (size_t)tn_row_length(input) * tn_dtype_size(input->type),
                        .work = (double *)(job->memory + (size_t)member * job->thread_bytes),
                        .labels = labels};
  block.scores = block.work + model->work_size;
  block.row_work = block.scores + job->block_rows * model->width;
  size_t groups = tn_divide_up(job->rows, ROW_GROUP);
  size_t end = TN_MIN(tn_share_begin(groups, job->tasks, task + 1) * ROW_GROUP, job->rows);
  for (size_t row = tn_share_begin(groups, job->tasks, task) * ROW_GROUP; row < end;
       row += block.rows) {
    block.rows = TN_MIN(job->block_rows, end - row);
    block.features = (const char *)input->data + row * block.row_bytes;
    memset(block.scores, 0, block.rows * model->width * sizeof(double));
    model->score(model, &block);
    for (size_t i = 0; model->labels.count && i < block.rows; i++)
      tn_column_copy(&model->labels, labels[i], call->outputs[0]->data, row + i);
    store_scores(model, &block, output->type, (char *)output->data + row * output_step);
  }
}

tn_status tn_run_prediction(const tn_call *call) {
  const tn_predictor *model = call->params;
  prediction_job job = {call, (size_t)tn_row_count(call, call->inputs[0])};
  size_t groups = tn_divide_up(job.rows, ROW_GROUP);
  double row_cycles = model->cycles + (double)(model->features + 8 * model->width);
  job.tasks = tn_task_count(call->team.size, groups, row_cycles * (double)job.rows);
  size_t row_bytes = model->row_work + model->width * sizeof(double);
  size_t fitting = TN_MIN(TN_MAX(BLOCK_BYTES / row_bytes, 2 * ROW_GROUP), TN_MAX_BLOCK_ROWS);
  job.block_rows = TN_MIN(fitting / ROW_GROUP, groups) * ROW_GROUP;
  job.thread_bytes = tn_round_up(tn_size_add(tn_size_mul(job.block_rows, row_bytes),
                                             tn_size_mul(model->work_size, sizeof(double))),
                                 TN_CACHE_LINE);
  TN_TRY(tn_arena_reserve(call->scratch, job.tasks > 1 ? (size_t)call->team.size : 1,
                          job.thread_bytes, &job.memory));
  tn_parallel_members(call->team, job.tasks, predict_rows, &job);
  return NULL;
}
