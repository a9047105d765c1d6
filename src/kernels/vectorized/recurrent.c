// The gates of recurrent cells.
#include "kernels/recurrent.h"

#include "kernels/vectorized/functions.h"

// One vector of hidden units.
typedef struct units {
  const tn_gate_row *row;
  const float *sums;
  size_t first, count, hidden, block_units;
  float clip;
} units;

INLINE vec row_of(const units *u, const float *rows, size_t index) {
  return vec_load_some(rows + index * u->hidden + u->first, u->count);
}

INLINE vec from_state(const units *u, size_t gate) {
  return vec_load(u->sums + gate * u->block_units);
}

INLINE vec from_input(const units *u, size_t gate) { return row_of(u, u->row->given, gate); }
INLINE vec total(const units *u, size_t gate) { return from_input(u, gate) + from_state(u, gate); }
INLINE vec clipped(const units *u, vec x) { return vec_clamp(x, -u->clip, u->clip); }
INLINE vec opening(const units *u, vec x) { return vec_over_logistic(vec_splat(1), clipped(u, x)); }

INLINE vec peeping_gate(const units *u, size_t gate, vec cell) {
  vec sum = total(u, gate);
  return opening(u, u->row->extra ? vec_fma(row_of(u, u->row->extra, gate), cell, sum) : sum);
}

INLINE vec step_lstm(const units *u) {
  enum { INPUT, OUTPUT, FORGET, CANDIDATE };
  vec cell = vec_load(u->row->memory + u->first);
  vec admitted = peeping_gate(u, INPUT, cell);
  vec kept = u->row->cell->coupled ? 1.0F - admitted : peeping_gate(u, FORGET, cell);
  cell = vec_fma(kept, cell, admitted * vec_tanh(clipped(u, total(u, CANDIDATE))));
  vec_store(u->row->memory + u->first, cell);
  return peeping_gate(u, OUTPUT, cell) * vec_tanh(cell);
}

enum { UPDATE, RESET, FRESH };

INLINE vec step_gru(const units *u, const bool resets) {
  vec fresh = from_state(u, FRESH);
  if (resets && u->row->extra) fresh += row_of(u, u->row->extra, 0);
  if (resets) fresh *= opening(u, total(u, RESET));
  vec kept = opening(u, total(u, UPDATE));
  return vec_fma(1.0F - kept, vec_tanh(clipped(u, fresh + from_input(u, FRESH))),
                 kept * vec_load(u->row->previous + u->first));
}

INLINE void update_units(const units *u, const tn_cell_kind kind) {
  const tn_gate_row *row = u->row;
  vec state;
  switch (kind) {
    case TN_CELL_TANH: state = vec_tanh(clipped(u, total(u, 0))); break;
    case TN_CELL_RELU: state = vec_clamp(total(u, 0), 0, u->clip); break;
    case TN_CELL_LSTM: state = step_lstm(u); break;
    case TN_CELL_GRU_RESET:
      vec_store(row->memory + u->first,
                opening(u, total(u, RESET)) * vec_load(row->previous + u->first));
      return;
    default: state = step_gru(u, kind == TN_CELL_GRU);
  }
  vec_store(row->next + u->first, state);
  vec_store_some(row->output + u->first, state, u->count);
}

INLINE void update_row(const tn_gate_row *row, const tn_cell_kind kind) {
  const tn_cell *cell = row->cell;
  units u = {row, .hidden = cell->hidden, .block_units = cell->block_units, .clip = cell->clip};
  for (size_t block = row->first_block; block < row->end_block; block++) {
    size_t first = block * u.block_units;
    size_t width = TN_MIN(u.block_units, u.hidden - first);
    FOR_VECTORS(j, count, width, {
      u.sums = row->sums + first * cell->gates + j;
      u.first = first + j;
      u.count = count;
      update_units(&u, kind);
    });
  }
}

static void update_tanh(const tn_gate_row *row) { update_row(row, TN_CELL_TANH); }
static void update_relu(const tn_gate_row *row) { update_row(row, TN_CELL_RELU); }
static void update_lstm(const tn_gate_row *row) { update_row(row, TN_CELL_LSTM); }
static void update_gru(const tn_gate_row *row) { update_row(row, TN_CELL_GRU); }
static void update_reset(const tn_gate_row *row) { update_row(row, TN_CELL_GRU_RESET); }
static void update_candidate(const tn_gate_row *row) { update_row(row, TN_CELL_GRU_CANDIDATE); }

const struct tn_recurrent_kernels TN_FOR_ISA(tn_recurrent_kernels) = {{
    [TN_CELL_TANH] = update_tanh,
    [TN_CELL_RELU] = update_relu,
    [TN_CELL_LSTM] = update_lstm,
    [TN_CELL_GRU] = update_gru,
    [TN_CELL_GRU_RESET] = update_reset,
    [TN_CELL_GRU_CANDIDATE] = update_candidate,
}};
