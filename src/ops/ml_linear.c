// Linear models and support vector machines.
//
// A binary classifier may have a single score s, which favours one class; its scores are -s and s.
#include <math.h>

#include "ops/ml.h"

typedef struct linear_model {
  tn_predictor predictor;
  size_t rows;  // Of coefficients.
  tn_reals coefficients, intercepts;
} linear_model;

static size_t score_linear(const void *params, const double *row, double *scores, double *work) {
  (void)work;
  const linear_model *model = params;
  size_t features = model->predictor.features;
  size_t width = model->predictor.width;
  for (size_t i = 0; i < model->rows; i++)
    scores[width - model->rows + i] =
        tn_dot(row, model->coefficients.items + i * features, features) +
        (model->intercepts.count ? model->intercepts.items[i] : 0);
  if (model->rows < width) scores[0] = -scores[1];
  return tn_top_score(scores, width);
}

// Sets the number of features, given that the attribute `name` has that many values per row.
static tn_status divide_into_rows(tn_predictor *predictor, const char *name, size_t count,
                                  size_t rows) {
  if (!count || !rows || count % rows)
    return TN_INVALID("its attribute '%s' has %zu values, which do not make %zu rows", name, count,
                      rows);
  predictor->features = count / rows;
  predictor->cycles = 4.0 * (double)count;
  return NULL;
}

static tn_status decode_linear(const tn_decoder *decoder, void *params) {
  linear_model *model = params;
  tn_predictor *predictor = &model->predictor;
  predictor->score = score_linear;
  TN_TRY(tn_decode_transform(decoder, predictor));
  TN_TRY(tn_decode_reals(decoder, "coefficients", &model->coefficients));
  TN_TRY(tn_decode_reals(decoder, "intercepts", &model->intercepts));
  if (decoder->schema->output_count == 2) TN_TRY(tn_decode_labels(decoder, &predictor->labels));
  size_t classes = predictor->labels.count;
  predictor->width = classes ? classes : (size_t)TN_MAX(tn_decode_int(decoder, "targets", 1), 0);
  model->rows = classes == 2 && model->intercepts.count == 1 ? 1 : predictor->width;
  if (model->intercepts.count)
    TN_TRY(tn_require_count("intercepts", model->intercepts.count, model->rows));
  return divide_into_rows(predictor, "coefficients", model->coefficients.count, model->rows);
}

typedef enum kernel_kind { LINEAR, POLYNOMIAL, RADIAL, SIGMOID } kernel_kind;

typedef struct machine {
  tn_predictor predictor;
  kernel_kind kernel;
  double gamma, offset, degree;
  tn_reals vectors, coefficients, rho;
  size_t vector_count;
  bool detects_outliers;
  size_t *first_vectors;    // Of each class, and then their count.
  tn_reals slopes, shifts;  // Of the sigmoid that makes each pair's decision a probability.
} machine;

static double kernel(const machine *model, const double *row, size_t index) {
  size_t features = model->predictor.features;
  const double *vector = model->vectors.items + index * features;
  if (model->kernel == RADIAL) {
    double distance = 0;
    for (size_t i = 0; i < features; i++) distance += (row[i] - vector[i]) * (row[i] - vector[i]);
    return exp(-model->gamma * distance);
  }
  double product = tn_dot(row, vector, features);
  if (model->kernel == LINEAR) return product;
  product = model->gamma * product + model->offset;
  return model->kernel == SIGMOID ? tanh(product) : pow(product, model->degree);
}

static tn_status decode_machine(const tn_decoder *decoder, machine *model) {
  TN_TRY(tn_decode_transform(decoder, &model->predictor));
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
  TN_TRY(tn_decode_reals(decoder, "support_vectors", &model->vectors));
  TN_TRY(tn_decode_reals(decoder, "coefficients", &model->coefficients));
  return tn_decode_reals(decoder, "rho", &model->rho);
}

// Without support vectors, a machine is a linear model: a row of coefficients for each score.
static double linear_decision(const machine *model, const double *row, size_t index) {
  size_t features = model->predictor.features;
  return tn_dot(row, model->coefficients.items + index * features, features) +
         model->rho.items[model->rho.count > 1 ? index : 0];
}

static size_t score_regression(const void *params, const double *row, double *scores,
                               double *work) {
  (void)work;
  const machine *model = params;
  *scores = model->vector_count ? model->rho.items[0] : linear_decision(model, row, 0);
  for (size_t i = 0; i < model->vector_count; i++)
    *scores += model->coefficients.items[i] * kernel(model, row, i);
  if (model->detects_outliers) *scores = *scores > 0 ? 1 : -1;
  return 0;
}

static tn_status decode_regressor(const tn_decoder *decoder, void *params) {
  machine *model = params;
  TN_TRY(decode_machine(decoder, model));
  TN_TRY(tn_require_count("rho", model->rho.count, 1));
  model->predictor.score = score_regression;
  model->predictor.width = 1;
  model->detects_outliers = tn_decode_int(decoder, "one_class", 0) != 0;
  model->vector_count = (size_t)TN_MAX(tn_decode_int(decoder, "n_supports", 0), 0);
  if (!model->vector_count)
    return divide_into_rows(&model->predictor, "coefficients", model->coefficients.count, 1);
  TN_TRY(tn_require_count("coefficients", model->coefficients.count, model->vector_count));
  return divide_into_rows(&model->predictor, "support_vectors", model->vectors.count,
                          model->vector_count);
}

static size_t score_classes(const void *params, const double *row, double *scores, double *work) {
  (void)work;
  size_t classes = ((const tn_predictor *)params)->width;
  for (size_t i = 0; i < classes; i++) scores[i] = linear_decision(params, row, i);
  return tn_top_score(scores, classes);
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
static size_t score_pairs(const void *params, const double *row, double *scores, double *work) {
  const machine *model = params;
  size_t classes = model->predictor.labels.count;
  memset(work, 0, model->predictor.work_size * sizeof *work);
  double *kernels = work;
  double *votes = kernels + model->vector_count;
  double *matrix = votes + classes;
  for (size_t i = 0; i < model->vector_count; i++) kernels[i] = kernel(model, row, i);
  for (size_t a = 0, pair = 0; a < classes; a++) {
    for (size_t b = a + 1; b < classes; b++, pair++) {
      double decision =
          support(model, kernels, a, b) + support(model, kernels, b, a) + model->rho.items[pair];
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

static tn_status decode_pairs(const tn_decoder *decoder, machine *model) {
  tn_predictor *predictor = &model->predictor;
  size_t classes = predictor->labels.count;
  if (classes < 2) return TN_INVALID("it has support vectors but only one class");
  size_t pairs = tn_size_mul(classes, classes - 1) / 2;
  TN_TRY(tn_require_count("rho", model->rho.count, pairs));
  TN_TRY(tn_require_count("coefficients", model->coefficients.count,
                          tn_size_mul(classes - 1, model->vector_count)));
  TN_TRY(tn_decode_reals(decoder, "prob_a", &model->slopes));
  TN_TRY(tn_decode_reals(decoder, "prob_b", &model->shifts));
  if (model->slopes.count) TN_TRY(tn_require_count("prob_a", model->slopes.count, pairs));
  TN_TRY(tn_require_count("prob_b", model->shifts.count, model->slopes.count));
  predictor->score = score_pairs;
  predictor->width = model->slopes.count || classes == 2 ? classes : pairs;
  predictor->work_size = model->vector_count + classes + classes * classes;
  return divide_into_rows(predictor, "support_vectors", model->vectors.count, model->vector_count);
}

static tn_status decode_classifier(const tn_decoder *decoder, void *params) {
  machine *model = params;
  TN_TRY(decode_machine(decoder, model));
  TN_TRY(tn_decode_labels(decoder, &model->predictor.labels));
  size_t classes = model->predictor.labels.count;
  tn_int_source counts = tn_decode_ints(decoder, "vectors_per_class", -1);
  if (counts.count) TN_TRY(tn_require_count("vectors_per_class", counts.count, classes));
  TN_TRY(TN_NEW(decoder->arena, model->first_vectors, classes + 1));
  // A negative count becomes one that no list of vectors can match.
  for (size_t i = 0; i < counts.count; i++)
    model->vector_count = model->first_vectors[i + 1] =
        tn_size_add(model->vector_count, (size_t)counts.values[i]);
  if (model->vector_count) return decode_pairs(decoder, model);
  if (model->rho.count != 1) TN_TRY(tn_require_count("rho", model->rho.count, classes));
  model->predictor.score = score_classes;
  model->predictor.width = classes;
  return divide_into_rows(&model->predictor, "coefficients", model->coefficients.count, classes);
}

static const tn_operator operators[] = {
    {TN_ML_OPERATOR("LinearClassifier", 1), TN_PREDICTOR(decode_linear, linear_model)},
    {TN_ML_OPERATOR("LinearRegressor", 1), TN_PREDICTOR(decode_linear, linear_model)},
    {TN_ML_OPERATOR("SVMClassifier", 1), TN_PREDICTOR(decode_classifier, machine)},
    {TN_ML_OPERATOR("SVMRegressor", 1), TN_PREDICTOR(decode_regressor, machine)},
};
TN_FAMILY(tn_ml_linear_family, operators);
