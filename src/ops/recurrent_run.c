// Recurrent layers from their equations, in double precision.
#include "ops/dot_products.h"
#include "ops/functions.h"
#include "ops/recurrent.h"

static double activate(const tn_activation *f, double x) {
  switch (f->kind) {
    case TN_ACTIVATION_SIGMOID: return tn_logistic(x);
    case TN_ACTIVATION_TANH: return tanh(x);
    case TN_ACTIVATION_RELU: return x < 0 ? 0 : x;
    case TN_ACTIVATION_AFFINE: return f->alpha * x + f->beta;
    case TN_ACTIVATION_LEAKY_RELU: return x < 0 ? f->alpha * x : x;
    case TN_ACTIVATION_THRESHOLDED_RELU: return x >= f->alpha ? x : 0;
    case TN_ACTIVATION_SCALED_TANH: return f->alpha * tanh(f->beta * x);
    case TN_ACTIVATION_HARD_SIGMOID: return tn_clamp_real(f->alpha * x + f->beta, 0, 1);
    case TN_ACTIVATION_ELU: return x < 0 ? f->alpha * expm1(x) : x;
    case TN_ACTIVATION_SOFTSIGN: return x / (1 + fabs(x));
    default: return tn_soft_plus(x);
  }
}

// One direction of a layer. `units` is the gates times the hidden size.
typedef struct pass {
  const tn_recurrent_params *params;
  tn_team team;
  size_t steps, batch, width, hidden, units;
  const int32_t *lengths;  // Or NULL.
  const tn_activation *activations;
  const double *weights, *recurrence, *bias, *peepholes;  // The last two may be NULL.
  // The two shares of the gates' sums: the input's for a block of steps, the state's for one.
  double *from_input, *from_state;
} pass;

enum { F, G, H };

static double gate(const pass *p, int function, double x) {
  return activate(&p->activations[function], tn_clamp_real(x, -p->params->clip, p->params->clip));
}

// Adds to the units from `first` to `end` - 1 what the recurrence makes of one sample's state.
static void add_recurrence(const pass *p, const double *state, size_t first, size_t end,
                           double *sums) {
  tn_add_dot_products(p->team, &(tn_dot_products){1, end - first, p->hidden, state, 0,
                                                  p->recurrence + first * p->hidden, sums + first});
}

static void step_rnn(const pass *p, const double *in, double *sums, double *hidden) {
  add_recurrence(p, hidden, 0, p->units, sums);
  for (size_t i = 0; i < p->hidden; i++) hidden[i] = gate(p, F, in[i] + sums[i]);
}

static void step_gru(const pass *p, const double *in, double *sums, double *hidden) {
  size_t reset = p->hidden;
  size_t fresh = 2 * p->hidden;
  bool linear_first = p->params->linear_before_reset;
  add_recurrence(p, hidden, 0, linear_first ? p->units : fresh, sums);
  for (size_t i = 0; i < fresh; i++) sums[i] = gate(p, F, in[i] + sums[i]);
  if (linear_first) {
    for (size_t i = 0; i < p->hidden; i++) sums[fresh + i] *= sums[reset + i];
  } else {
    for (size_t i = 0; i < p->hidden; i++) sums[reset + i] *= hidden[i];
    add_recurrence(p, sums + reset, fresh, p->units, sums);
  }
  for (size_t i = 0; i < p->hidden; i++)
    hidden[i] = (1 - sums[i]) * gate(p, G, in[fresh + i] + sums[fresh + i]) + sums[i] * hidden[i];
}

static double peeping_gate(const pass *p, const double *sums, size_t unit, double cell) {
  return gate(p, F, p->peepholes ? sums[unit] + p->peepholes[unit] * cell : sums[unit]);
}

static void step_lstm(const pass *p, const double *in, double *sums, double *hidden, double *cell) {
  enum { INPUT, OUTPUT, FORGET, CANDIDATE };
  add_recurrence(p, hidden, 0, p->units, sums);
  for (size_t i = 0; i < p->units; i++) sums[i] += in[i];
  for (size_t i = 0; i < p->hidden; i++) {
    double admitted = peeping_gate(p, sums, INPUT * p->hidden + i, cell[i]);
    double kept =
        p->params->coupled ? 1 - admitted : peeping_gate(p, sums, FORGET * p->hidden + i, cell[i]);
    cell[i] = kept * cell[i] + admitted * gate(p, G, sums[CANDIDATE * p->hidden + i]);
    // As in ONNX Runtime, `clip` bounds the gates' sums and not the cell.
    hidden[i] = peeping_gate(p, sums, OUTPUT * p->hidden + i, cell[i]) *
                activate(&p->activations[H], cell[i]);
  }
}

// Starts `units` sums from half of the bias: 0 is the input's half, and 1 the recurrence's.
static void start_sums(const pass *p, size_t half, double *sums) {
  for (size_t i = 0; i < p->units; i++) sums[i] = p->bias ? p->bias[half * p->units + i] : 0;
}

// One sample's place in the operands. The strides lead from one step to the next.
typedef struct sequence {
  size_t length;
  const double *x;
  double *y, *hidden, *cell;  // Only an LSTM has a cell.
  size_t x_stride, y_stride;
} sequence;

// The input's share of the gates does not depend on the state, so it is computed for this many
// steps at once, which reads the weights once for all of them.
enum { BLOCK_STEPS = 32 };

static void run_sequence(const pass *p, const sequence *s, bool reverse) {
  for (size_t done = 0; done < s->length; done += BLOCK_STEPS) {
    size_t count = TN_MIN(s->length - done, BLOCK_STEPS);
    size_t first = reverse ? s->length - done - count : done;
    for (size_t i = 0; i < count; i++) start_sums(p, 0, p->from_input + i * p->units);
    tn_add_dot_products(p->team,
                        &(tn_dot_products){count, p->units, p->width, s->x + first * s->x_stride,
                                           s->x_stride, p->weights, p->from_input, p->units});
    for (size_t i = 0; i < count; i++) {
      size_t step = reverse ? count - 1 - i : i;
      const double *in = p->from_input + step * p->units;
      start_sums(p, 1, p->from_state);
      if (s->cell)
        step_lstm(p, in, p->from_state, s->hidden, s->cell);
      else
        (p->params->gates == TN_GRU_GATES ? step_gru : step_rnn)(p, in, p->from_state, s->hidden);
      memcpy(s->y + (first + step) * s->y_stride, s->hidden, p->hidden * sizeof(double));
    }
  }
}

// The inputs as doubles, and room for the outputs, in the operator's order.
typedef struct operands {
  const double *in[TN_RECURRENT_INPUTS];
  double *out[3];
} operands;

static void run_direction(pass *p, const operands *data, size_t direction) {
  size_t directions = (size_t)p->params->directions;
  const double *bias = data->in[TN_RECURRENT_BIAS];
  const double *peepholes = data->in[TN_RECURRENT_PEEPHOLES];
  p->activations = p->params->activations[direction];
  p->weights = data->in[TN_RECURRENT_WEIGHTS] + direction * p->units * p->width;
  p->recurrence = data->in[TN_RECURRENT_RECURRENCE] + direction * p->units * p->hidden;
  p->bias = bias ? bias + direction * 2 * p->units : NULL;
  p->peepholes = peepholes ? peepholes + direction * 3 * p->hidden : NULL;
  bool batch_first = p->params->batch_first;
  size_t rows_per_step = batch_first ? 1 : p->batch;
  for (size_t sample = 0; sample < p->batch; sample++) {
    size_t row = batch_first ? sample * p->steps : sample;
    size_t state = batch_first ? sample * directions + direction : direction * p->batch + sample;
    size_t history = batch_first ? row * directions + direction : state;
    sequence s = {.length = p->lengths ? (size_t)p->lengths[sample] : p->steps,
                  .hidden = data->out[1] + state * p->hidden,
                  .cell = data->out[2] ? data->out[2] + state * p->hidden : NULL,
                  .x_stride = rows_per_step * p->width,
                  .y_stride = rows_per_step * directions * p->hidden};
    if (!s.length) {
      // As in ONNX Runtime, the last output of an empty sequence is zero, not the initial state.
      memset(s.hidden, 0, p->hidden * sizeof *s.hidden);
      if (s.cell) memset(s.cell, 0, p->hidden * sizeof *s.cell);
      continue;
    }
    s.x = data->in[TN_RECURRENT_X] + row * p->width;
    s.y = data->out[0] + history * p->hidden;
    run_sequence(p, &s, p->params->reverse || direction);
  }
}

static tn_status load_operands(const tn_call *call, const pass *p, operands *data) {
  for (size_t i = 0; i < TN_RECURRENT_HIDDEN; i++)
    if (i != TN_RECURRENT_LENGTHS)
      TN_TRY(tn_widen_input(call, tn_input(call, i), TN_FLOAT64, &data->in[i]));
  TN_TRY(tn_widen_input(call, tn_input(call, TN_RECURRENT_PEEPHOLES), TN_FLOAT64,
                        &data->in[TN_RECURRENT_PEEPHOLES]));
  TN_TRY(tn_wide_output(call, call->outputs[0], &data->out[0]));
  size_t count = tn_size_mul(p->batch, (size_t)p->params->directions * p->hidden);
  for (size_t i = 0; i < (p->params->gates == TN_LSTM_GATES ? 2U : 1U); i++) {
    const tn_operand *initial = tn_input(call, TN_RECURRENT_HIDDEN + i);
    TN_TRY(TN_NEW(call->scratch, data->out[1 + i], count));
    if (initial) tn_convert(initial->type, initial->data, TN_FLOAT64, data->out[1 + i], count);
  }
  return NULL;
}

tn_status tn_check_sequence_lengths(const int32_t *lengths, size_t batch, size_t steps) {
  for (size_t i = 0; lengths && i < batch; i++)
    if (lengths[i] < 0 || (size_t)lengths[i] > steps)
      return TN_INVALID("it has a sequence length of %d; expected 0 to %zu", lengths[i], steps);
  return NULL;
}

tn_status tn_run_recurrent(const tn_call *call) {
  const tn_recurrent_params *params = call->params;
  const tn_dim *x = call->inputs[TN_RECURRENT_X]->dims;
  const tn_dim *recurrence = call->inputs[TN_RECURRENT_RECURRENCE]->dims;
  const tn_operand *lengths = tn_input(call, TN_RECURRENT_LENGTHS);
  pass p = {.params = params,
            .team = call->team,
            .steps = (size_t)x[params->batch_first],
            .batch = (size_t)x[!params->batch_first],
            .width = (size_t)x[2],
            .hidden = (size_t)recurrence[2],
            .units = (size_t)recurrence[1],
            .lengths = lengths ? lengths->data : NULL};
  TN_TRY(tn_check_sequence_lengths(p.lengths, p.batch, p.steps));
  operands data = {0};
  TN_TRY(load_operands(call, &p, &data));
  TN_TRY(TN_NEW(call->scratch, p.from_input, TN_MIN(p.steps, BLOCK_STEPS) * p.units));
  TN_TRY(TN_NEW(call->scratch, p.from_state, p.units));
  for (int i = 0; i < params->directions; i++) run_direction(&p, &data, (size_t)i);
  for (size_t i = 0; i < call->output_count; i++)
    tn_narrow_output(call->outputs[i], TN_FLOAT64, data.out[i]);
  return NULL;
}
