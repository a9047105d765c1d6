// What the operators of ai.onnx.ml share: rows of features, scores and class labels.
#ifndef TN_OPS_ML_H
#define TN_OPS_ML_H

#include "kernels/kernels.h"
#include "ops/column.h"

#define TN_ML_OPERATOR(name, since) TN_OPERATOR_IN("ai.onnx.ml", name, since)

// Numbered as in TreeEnsemble.
typedef enum tn_transform {
  TN_TRANSFORM_NONE,
  TN_TRANSFORM_SOFTMAX,
  TN_TRANSFORM_LOGISTIC,
  TN_TRANSFORM_SOFTMAX_ZERO,
  TN_TRANSFORM_PROBIT,
} tn_transform;

enum { TN_MAX_BLOCK_ROWS = 128 };

// Rows that are scored together, so that the model is read once for all of them.
typedef struct tn_row_block {
  tn_team team;
  const tn_kernels *kernels;
  tn_dtype type;
  const void *features;
  size_t rows, row_bytes;
  void *row_work;  // Uninitialized, for the rows rounded up to a multiple of 8.
  double *work;
  double *scores;  // Zeroed.
  size_t *labels;  // A classifier gives the position of each row's label.
} tn_row_block;

// A model that turns each row of features into a row of scores. Its params begin with this.
typedef struct tn_predictor {
  size_t features;  // How many a row has or, with `ignores_rest`, needs at least.
  bool ignores_rest;
  size_t width;      // Scores per row.
  size_t row_work;   // How many bytes `score` needs for each row.
  size_t work_size;  // And how many doubles besides.
  double cycles;     // About how long a row takes.
  void (*score)(const void *params, const tn_row_block *block);
  tn_transform transform;
  tn_column labels;  // A regressor has none, and no output for them.
} tn_predictor;

tn_status tn_decode_transform(const tn_decoder *decoder, tn_predictor *predictor);
// At least one label.
tn_status tn_decode_labels(const tn_decoder *decoder, tn_column *labels);
tn_status tn_infer_prediction(const tn_call *call);
tn_status tn_run_prediction(const tn_call *call);

#define TN_PREDICTOR(decoder, type)                                                  \
  TN_DECODER(decoder, type), .infer = tn_infer_prediction, .run = tn_run_prediction, \
                             .flags = TN_OPERATOR_ANY_RANK

// The position of the first largest score.
size_t tn_top_score(const double *scores, size_t count);
double tn_dot(const double *a, const double *b, size_t count);
void tn_map_in_place(const tn_kernels *kernels, tn_link_kind kind, float *values, size_t count);

// An input of rank 1 is a single row.
static inline tn_dim tn_row_count(const tn_call *call, const tn_operand *input) {
  if (input->rank < 0) return tn_dim_fresh(call->symbols, NULL);
  return input->rank > 1 ? input->dims[0] : 1;
}

static inline tn_dim tn_row_length(const tn_operand *input) {
  return input->rank > 0 ? input->dims[input->rank - 1] : 1;
}

#endif
