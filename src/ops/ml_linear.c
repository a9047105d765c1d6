// Linear models and support vector machines.
//
// A binary classifier may have a single score s, which favours one class; its scores are -s and s.
#include <math.h>

#include "ops/ml_vectors.h"

typedef struct linear_model {
  tn_predictor predictor;
  tn_vectors coefficients;
  tn_reals intercepts;  // None, one for all, or one each.
} linear_model;

static void score_linear(const void *params, const tn_row_block *block) {
  const linear_model *model = params;
  const tn_reals *intercepts = &model->intercepts;
  size_t width = model->predictor.width;
  size_t count = model->coefficients.count;
  double *products = block->scores + width - count;
  tn_multiply_with_vectors(&model->coefficients, block, products, width);
  for (size_t row = 0; row < block->rows; row++, products += width) {
    double *scores = block->scores + row * width;
    for (size_t i = 0; intercepts->count && i < count; i++)
      products[i] += intercepts->items[intercepts->count > 1 ? i : 0];
    if (count < width) scores[0] = -scores[1];
    block->labels[row] = tn_top_score(scores, width);
  }
}

static tn_status decode_coefficients(const tn_decoder *decoder, linear_model *model, size_t rows) {
  model->predictor.score = score_linear;
  TN_TRY(tn_decode_vectors(decoder, "coefficients", rows, TN_BY_PRODUCT, &model->predictor,
                           &model->coefficients));
  model->predictor.work_size = model->predictor.features;
  return NULL;
}

static tn_status decode_linear(const tn_decoder *decoder, void *params) {
  linear_model *model = params;
  tn_predictor *predictor = &model->predictor;
  TN_TRY(tn_decode_transform(decoder, predictor));
  TN_TRY(tn_decode_reals(decoder, "intercepts", &model->intercepts));
  if (decoder->schema->output_count == 2) TN_TRY(tn_decode_labels(decoder, &predictor->labels));
  size_t classes = predictor->labels.count;
  predictor->width = classes ? classes : (size_t)TN_MAX(tn_decode_int(decoder, "targets", 1), 0);
  size_t rows = classes == 2 && model->intercepts.count == 1 ? 1 : predictor->width;
  if (model->intercepts.count)
    TN_TRY(tn_require_count("intercepts", model->intercepts.count, rows));
  return decode_coefficients(decoder, model, rows);
}

typedef enum kernel_kind { LINEAR, POLYNOMIAL, RADIAL, SIGMOID } kernel_kind;

// Without support vectors a machine is its linear model, whose intercepts are `rho`.
typedef struct machine {
  linear_model linear;
  kernel_kind kernel;
  double gamma, offset, degree;
  tn_vectors vectors;
  tn_reals coefficients;
  size_t vector_count;
  bool detects_outliers;
  size_t *first_vectors;    // Of each class, and then their count.
  tn_reals slopes, shifts;  // Of the sigmoid that makes each pair's decision a probability.
} machine;

// The kernel of each row with each support vector, but for a polynomial's power.
static const float *apply_kernel(const machine *model, const tn_row_block *block) {
  float *values = tn_compare_with_vectors(&model->vectors, block);
  if (model->kernel == LINEAR) return values;
  size_t count = block->rows * model->vector_count;
  bool is_radial = model->kernel == RADIAL;
  float scale = (float)(is_radial ? -model->gamma : model->gamma);
  float offset = is_radial ? 0 : (float)model->offset;
  for (size_t i = 0; i < count; i++) values[i] = values[i] * scale + offset;
  if (model->kernel != POLYNOMIAL)
    tn_map_in_place(block->kernels, is_radial ? TN_LINK_EXP : TN_LINK_TANH, values, count);
  return values;
}

static void widen_kernels(const machine *model, const float *values, double *kernels) {
  enum { HIGHEST_MULTIPLIED = 16 };
  size_t count = model->vector_count;
  double degree = model->kernel == POLYNOMIAL ? model->degree : 1;
  bool multiplies = degree >= 1 && degree <= HIGHEST_MULTIPLIED && degree == (int)degree;
  for (size_t i = 0; i < count; i++) kernels[i] = values[i];
  for (int power = 1; multiplies && power < degree; power++)
    for (size_t i = 0; i < count; i++) kernels[i] *= values[i];
  for (size_t i = 0; !multiplies && i < count; i++) kernels[i] = pow(kernels[i], degree);
}

static tn_status decode_support_vectors(const tn_decoder *decoder, machine *model) {
  tn_predictor *predictor = &model->linear.predictor;
  TN_TRY(tn_decode_vectors(decoder, "support_vectors", model->vector_count,
                           model->kernel == RADIAL ? TN_BY_SQUARED_DISTANCE : TN_BY_PRODUCT,
                           predictor, &model->vectors));
  predictor->work_size += model->vector_count;
  predictor->cycles += (double)(3 * model->vector_count + model->coefficients.count);
  return NULL;
}

static tn_status decode_machine(const tn_decoder *decoder, machine *model) {
  TN_TRY(tn_decode_transform(decoder, &model->linear.predictor));
  int kind;
  TN_TRY(tn_decode_choice(decoder, "kernel_type", TN_NAMES("LINEAR", "POLY", "RBF", "SIGMOID"),
                          &kind));
  model->kernel = (kernel_kind)kind;
  tn_reals numbers;
  TN_TRY(tn_decode_reals(decoder, "kernel_params", &numbers));
  if (numbers.count) {
    TN_TRY(tn_require_count("kernel_params", numbers.count, 3));
    model->gamma = numbers.items[0];
    model->offset = numbers.items[1];
    model->degree = numbers.items[2];
  }
  TN_TRY(tn_decode_reals(decoder, "coefficients", &model->coefficients));
  return tn_decode_reals(decoder, "rho", &model->linear.intercepts);
}

static void score_regression(const void *params, const tn_row_block *block) {
  const machine *model = params;
  size_t count = model->vector_count;
  const float *values = count ? apply_kernel(model, block) : NULL;
  if (!count) score_linear(params, block);
  for (size_t row = 0; row < block->rows; row++) {
    double *score = &block->scores[row];
    if (count) {
      widen_kernels(model, values + row * count, block->work);
      *score =
          tn_dot(model->coefficients.items, block->work, count) + model->linear.intercepts.items[0];
    }
    if (model->detects_outliers) *score = *score > 0 ? 1 : -1;
  }
}

static tn_status decode_regressor(const tn_decoder *decoder, void *params) {
  machine *model = params;
  TN_TRY(decode_machine(decoder, model));
  TN_TRY(tn_require_count("rho", model->linear.intercepts.count, 1));
  model->detects_outliers = tn_decode_int(decoder, "one_class", 0) != 0;
  model->vector_count = (size_t)TN_MAX(tn_decode_int(decoder, "n_supports", 0), 0);
  if (model->vector_count) {
    TN_TRY(tn_require_count("coefficients", model->coefficients.count, model->vector_count));
    TN_TRY(decode_support_vectors(decoder, model));
  } else {
    TN_TRY(decode_coefficients(decoder, &model->linear, 1));
  }
  model->linear.predictor.score = score_regression;
  model->linear.predictor.width = 1;
  return NULL;
}

// What the vectors of class `own` add to the decision between it and `other`. The coefficients
// have a row for each class but a vector's own.
static double support(const machine *model, const double *kernels, size_t own, size_t other) {
  size_t first = model->first_vectors[own];
  const double *row = model->coefficients.items + (other - (other > own)) * model->vector_count;
  return tn_dot(row + first, kernels + first, model->first_vectors[own + 1] - first);
}

// Adds a pair's term to the matrix Q of `couple`, given the chance that `a` beats `b`.
static void add_pair(double *matrix, size_t classes, size_t a, size_t b, double chance) {
  chance = fmin(fmax(chance, 1e-7), 1 - 1e-7);
  matrix[a * classes + a] += (1 - chance) * (1 - chance);
  matrix[b * classes + b] += chance * chance;
  matrix[a * classes + b] = matrix[b * classes + a] = -chance * (1 - chance);
}

// The probabilities p that minimize p'Qp, by the second method of Wu, Lin and Weng (2004). It stops
// as early as LIBSVM does, where these models come from.
static void couple(const double *matrix, size_t classes, double *p) {
  for (size_t i = 0; i < classes; i++) p[i] = 1 / (double)classes;
  for (size_t sweep = 0; sweep < TN_MAX(classes, 100); sweep++) {
    double form = 0;
    double lowest = INFINITY;
    double highest = -INFINITY;
    for (size_t i = 0; i < classes; i++) {
      double gradient = tn_dot(matrix + i * classes, p, classes);
      form += p[i] * gradient;
      lowest = fmin(lowest, gradient);
      highest = fmax(highest, gradient);
    }
    if (fmax(highest - form, form - lowest) < 0.005 / (double)classes) return;
    for (size_t i = 0; i < classes; i++) {
      double gradient = tn_dot(matrix + i * classes, p, classes);
      double diagonal = matrix[i * classes + i];
      double step = (form - gradient) / diagonal;
      form = (form + step * (step * diagonal + 2 * gradient)) / ((1 + step) * (1 + step));
      p[i] += step;
      for (size_t j = 0; j < classes; j++) p[j] /= 1 + step;
    }
  }
}

// Each pair of classes has a decision. The label is the class that wins most of them.
static size_t decide_pairs(const machine *model, const float *values, double *scores,
                           double *work) {
  size_t classes = model->linear.predictor.labels.count;
  const double *rho = model->linear.intercepts.items;
  double *kernels = work;
  double *votes = kernels + model->vector_count;
  double *matrix = votes + classes;
  memset(votes, 0, (classes + classes * classes) * sizeof *work);
  widen_kernels(model, values, kernels);
  for (size_t a = 0, pair = 0; a < classes; a++) {
    for (size_t b = a + 1; b < classes; b++, pair++) {
      double decision = support(model, kernels, a, b) + support(model, kernels, b, a) + rho[pair];
      votes[decision > 0 ? a : b]++;
      if (model->slopes.count)
        add_pair(matrix, classes, a, b,
                 1 / (1 + exp(decision * model->slopes.items[pair] + model->shifts.items[pair])));
      else
        scores[classes == 2 ? 1 : pair] = decision;
    }
  }
  if (model->slopes.count)
    couple(matrix, classes, scores);
  else if (classes == 2)
    scores[0] = -scores[1];
  return tn_top_score(votes, classes);
}

static void score_pairs(const void *params, const tn_row_block *block) {
  const machine *model = params;
  const float *values = apply_kernel(model, block);
  for (size_t row = 0; row < block->rows; row++)
    block->labels[row] =
        decide_pairs(model, values + row * model->vector_count,
                     block->scores + row * model->linear.predictor.width, block->work);
}

static tn_status decode_pairs(const tn_decoder *decoder, machine *model) {
  tn_predictor *predictor = &model->linear.predictor;
  size_t classes = predictor->labels.count;
  if (classes < 2) return TN_INVALID("it has support vectors but only one class");
  size_t pairs = tn_size_mul(classes, classes - 1) / 2;
  TN_TRY(tn_require_count("rho", model->linear.intercepts.count, pairs));
  TN_TRY(tn_require_count("coefficients", model->coefficients.count,
                          tn_size_mul(classes - 1, model->vector_count)));
  TN_TRY(tn_decode_reals(decoder, "prob_a", &model->slopes));
  TN_TRY(tn_decode_reals(decoder, "prob_b", &model->shifts));
  if (model->slopes.count) TN_TRY(tn_require_count("prob_a", model->slopes.count, pairs));
  TN_TRY(tn_require_count("prob_b", model->shifts.count, model->slopes.count));
  predictor->score = score_pairs;
  predictor->width = model->slopes.count || classes == 2 ? classes : pairs;
  predictor->work_size = classes + classes * classes;
  return decode_support_vectors(decoder, model);
}

static tn_status decode_classifier(const tn_decoder *decoder, void *params) {
  machine *model = params;
  TN_TRY(decode_machine(decoder, model));
  TN_TRY(tn_decode_labels(decoder, &model->linear.predictor.labels));
  size_t classes = model->linear.predictor.labels.count;
  tn_int_source counts = tn_decode_ints(decoder, "vectors_per_class", -1);
  if (counts.count) TN_TRY(tn_require_count("vectors_per_class", counts.count, classes));
  TN_TRY(TN_NEW(decoder->arena, model->first_vectors, classes + 1));
  // A negative count becomes one that no list of vectors can match.
  for (size_t i = 0; i < counts.count; i++)
    model->vector_count = model->first_vectors[i + 1] =
        tn_size_add(model->vector_count, (size_t)counts.values[i]);
  if (model->vector_count) return decode_pairs(decoder, model);
  if (model->linear.intercepts.count != 1)
    TN_TRY(tn_require_count("rho", model->linear.intercepts.count, classes));
  model->linear.predictor.width = classes;
  return decode_coefficients(decoder, &model->linear, classes);
}

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("LinearClassifier", 1), TN_PREDICTOR(decode_linear, linear_model)},
    {TN_ML_OPERATOR("LinearRegressor", 1), TN_PREDICTOR(decode_linear, linear_model)},
    {TN_ML_OPERATOR("SVMClassifier", 1), TN_PREDICTOR(decode_classifier, machine)},
    {TN_ML_OPERATOR("SVMRegressor", 1), TN_PREDICTOR(decode_regressor, machine)},
};
TN_FAMILY(tn_ml_linear_family, operators);
