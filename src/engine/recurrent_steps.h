// The engine's operator for the part of a recurrent layer that depends on its state.
#ifndef TN_ENGINE_RECURRENT_STEPS_H
#define TN_ENGINE_RECURRENT_STEPS_H

#include "kernels/recurrent.h"
#include "ops/recurrent.h"

#define TN_RECURRENCE "Recurrence"

// It has the layer's outputs and inputs, without the peepholes and with these in place of the
// weights. X only gives the shapes.
enum {
  // The recurrent weights as [panels, columns, hidden], in the order of kernels/recurrent.h.
  TN_RECURRENCE_PANELS = TN_RECURRENT_WEIGHTS,
  // The input's share of the gates, with the biases: [X's rows, directions * gates * hidden].
  TN_RECURRENCE_GIVEN = TN_RECURRENT_RECURRENCE,
};

typedef struct tn_recurrence_params {
  tn_recurrent_params layer;
  tn_cell cell;
} tn_recurrence_params;

#endif
