// Constant vectors that rows of features are compared with: coefficients or support vectors.
#ifndef TN_OPS_ML_VECTORS_H
#define TN_OPS_ML_VECTORS_H

#include "ops/ml.h"

typedef enum tn_comparison { TN_BY_PRODUCT, TN_BY_SQUARED_DISTANCE } tn_comparison;

typedef struct tn_vectors {
  tn_comparison comparison;
  size_t count, features;
  size_t panel_width, panel_size;
  const float *items;
  float *panels;
} tn_vectors;

// Makes `count` vectors of the list `name`, and tells the predictor their length and their cost.
tn_status tn_decode_vectors(const tn_decoder *decoder, const char *name, size_t count,
                            tn_comparison comparison, tn_predictor *predictor, tn_vectors *vectors);

// Returns a row of results for each row of the block, in the block's `row_work`. As in ONNX
// Runtime, the features are taken as float32.
float *tn_compare_with_vectors(const tn_vectors *vectors, const tn_row_block *block);
// The products, in double precision unless the features are float32. It needs a row of `work`.
void tn_multiply_with_vectors(const tn_vectors *vectors, const tn_row_block *block,
                              double *products, size_t stride);

#endif
