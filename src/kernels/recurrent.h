// The time steps of a recurrent layer, given the input's share of the gates for all of them.
//
// Hidden units come in blocks. The recurrent weights of a block lie side by side, gate after gate,
// in whole GEMM panels, so a thread can take some blocks through both the product and the gates.
#ifndef TN_KERNELS_RECURRENT_H
#define TN_KERNELS_RECURRENT_H

#include "base/pool.h"
#include "kernels/kernels.h"

// Gates are in ONNX's order, with their default activations.
typedef enum tn_cell_kind {
  TN_CELL_TANH,
  TN_CELL_RELU,
  TN_CELL_LSTM,
  TN_CELL_GRU,  // The reset gate scales the product.
  // The reset gate scales the state before the candidate's product, so a step has two phases.
  TN_CELL_GRU_RESET,
  TN_CELL_GRU_CANDIDATE,  // The second phase.
  TN_CELL_KINDS
} tn_cell_kind;

typedef struct tn_cell {
  tn_cell_kind kind;
  size_t gates, hidden;
  bool coupled;  // LSTM: the forget gate is one minus the input gate.
  float clip;
  // By direction, or NULL: an LSTM's three peepholes, or the bias that a GRU's reset gate scales.
  const float *extra[2];
  // Set by tn_plan_cell.
  size_t blocks, block_units, panel_gates;
} tn_cell;

void tn_plan_cell(tn_cell *cell, const tn_gemm_kernel *kernel);

// Some blocks of one sample at one step. The pointers are to unit 0.
typedef struct tn_gate_row {
  const tn_cell *cell;
  size_t first_block, end_block;
  const float *extra;
  const float *given;  // The input's share: [gates][hidden].
  const float *sums;   // The state's share: [blocks][gates][block_units].
  // These have room for whole blocks. `memory` is an LSTM's cell, or a GRU's state after reset.
  const float *previous;
  float *next, *memory;
  float *output;  // Takes `next` again, without the padding.
} tn_gate_row;

struct tn_recurrent_kernels {
  void (*gates[TN_CELL_KINDS])(const tn_gate_row *row);
};

// How far apart the rows of a tensor of states are.
typedef struct tn_state_strides {
  ptrdiff_t step, direction, sample;
} tn_state_strides;

typedef struct tn_recurrence {
  const tn_kernels *kernels;
  tn_cell cell;
  size_t steps, directions, batch;
  bool reverse;  // Of a single direction.
  tn_state_strides given, history, state;
  size_t panel_size;  // Of the packed weights, in floats.
} tn_recurrence;

// All but the first four may be NULL. The states are the hidden one and an LSTM's cell.
typedef struct tn_recurrence_data {
  const float *given, *weights;
  float *work, *history;
  const int32_t *lengths;  // None exceeds the steps.
  const float *initial[2];
  float *final[2];
} tn_recurrence_data;

// The floats of `work` that each direction of each sample needs.
size_t tn_cell_work_size(const tn_cell *cell);
void tn_recurrence_run(const tn_recurrence *layer, tn_team team, const tn_recurrence_data *data);

#endif
