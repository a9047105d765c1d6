// RNN, GRU and LSTM.
#ifndef TN_OPS_RECURRENT_H
#define TN_OPS_RECURRENT_H

#include "ops/helpers.h"

enum {
  TN_RECURRENT_X,
  TN_RECURRENT_WEIGHTS,
  TN_RECURRENT_RECURRENCE,
  TN_RECURRENT_BIAS,
  TN_RECURRENT_LENGTHS,
  TN_RECURRENT_HIDDEN,
  TN_RECURRENT_CELL,
  TN_RECURRENT_PEEPHOLES,
  TN_RECURRENT_INPUTS
};

typedef struct tn_activation {
  enum {
    TN_ACTIVATION_SIGMOID,
    TN_ACTIVATION_TANH,
    TN_ACTIVATION_RELU,
    TN_ACTIVATION_AFFINE,
    TN_ACTIVATION_LEAKY_RELU,
    TN_ACTIVATION_THRESHOLDED_RELU,
    TN_ACTIVATION_SCALED_TANH,
    TN_ACTIVATION_HARD_SIGMOID,
    TN_ACTIVATION_ELU,
    TN_ACTIVATION_SOFTSIGN,
    TN_ACTIVATION_SOFTPLUS,
  } kind;
  double alpha, beta;
} tn_activation;

enum { TN_RNN_GATES = 1, TN_GRU_GATES = 3, TN_LSTM_GATES = 4 };

typedef struct tn_recurrent_params {
  int gates, directions;
  bool reverse;  // Of a single direction.
  bool batch_first;
  bool linear_before_reset;         // GRU.
  bool coupled;                     // LSTM: the forget gate is one minus the input gate.
  int64_t hidden_size;              // -1 if only the weights tell.
  double clip;                      // Infinite for none.
  tn_activation activations[2][3];  // The specification's f, g and h, for each direction.
} tn_recurrent_params;

// These serve all three, which differ in their number of gates.
tn_status tn_infer_recurrent(const tn_call *call);
tn_status tn_run_recurrent(const tn_call *call);

// `lengths` may be NULL.
tn_status tn_check_sequence_lengths(const int32_t *lengths, size_t batch, size_t steps);

#endif
