// DFT and STFT. A signal's last axis holds a real number, or a real and an imaginary part.
#include "kernels/fft.h"
#include "ops/helpers.h"

typedef struct fourier_params {
  int64_t axis;  // DFT, unless input 2 gives it.
  bool inverse, one_sided;
} fourier_params;

static tn_status decode_fourier(const tn_decoder *decoder, void *params) {
  *(fourier_params *)params = (fourier_params){tn_decode_int(decoder, "axis", -2),
                                               tn_decode_int(decoder, "inverse", 0) != 0,
                                               tn_decode_int(decoder, "onesided", 0) != 0};
  return NULL;
}

static tn_status require_parts(const tn_call *call, tn_dim low, tn_dim high) {
  const tn_operand *input = call->inputs[0];
  tn_dim parts = input->dims[input->rank - 1];
  if (!tn_dims_differ(parts, low) || !tn_dims_differ(parts, high)) return NULL;
  return TN_INVALID("its signal has the shape %s; expected a last axis of size %s",
                    TN_SHAPE(call, input),
                    high == 1  ? "1"
                    : low == 2 ? "2"
                               : "1 or 2");
}

static tn_dim count_bins(const tn_call *call, tn_dim length) {
  const fourier_params *params = call->params;
  if (!params->one_sided || params->inverse) return length;
  return tn_dim_add(call->symbols, tn_dim_div(call->symbols, length, 2), 1);
}

// Where the numbers of each of [outer, inner] lines lie, counted in real or complex numbers.
typedef struct layout {
  size_t outer_stride, inner_stride, step;
  size_t count, parts;
} layout;

typedef struct transform {
  const fourier_params *params;
  size_t lines, inner;
  layout from, to;
  const double *input, *window;
  double *output;
  tn_fft fft;
  size_t tasks;
  tn_complex *rooms;  // One for each task.
} transform;

static size_t locate(const transform *job, const layout *where, size_t line) {
  return (line / job->inner * where->outer_stride + line % job->inner * where->inner_stride) *
         where->parts;
}

// The inverse transform is the forward one between two conjugations.
static void load_line(const transform *job, size_t line, tn_complex *values) {
  size_t length = job->fft.length;
  bool mirrors = job->params->one_sided && job->params->inverse;
  size_t count = TN_MIN(job->from.count, mirrors ? length / 2 + 1 : length);
  size_t next = locate(job, &job->from, line);
  memset(values + count, 0, (length - count) * sizeof *values);
  for (size_t i = 0; i < count; i++, next += job->from.step * job->from.parts) {
    double weight = job->window ? job->window[i] : 1;
    tn_complex value = {job->input[next] * weight,
                        job->from.parts == 2 ? job->input[next + 1] * weight : 0};
    if (mirrors && i) values[length - i] = value;
    values[i] = job->params->inverse ? tn_conjugate(value) : value;
  }
}

static void store_line(const transform *job, size_t line, const tn_complex *values) {
  double factor = job->params->inverse ? 1 / (double)job->fft.length : 1;
  size_t next = locate(job, &job->to, line);
  for (size_t i = 0; i < job->to.count; i++, next += job->to.step * job->to.parts) {
    job->output[next] = values[i].real * factor;
    // These bins of a real signal are real. Rounding noise would give their phase a random sign.
    bool is_real = job->from.parts == 1 && (!i || 2 * i == job->fft.length);
    if (job->to.parts == 2 && !is_real)
      job->output[next + 1] = values[i].imaginary * (job->params->inverse ? -factor : factor);
  }
}

static void transform_share(const void *argument, size_t task) {
  const transform *job = argument;
  tn_complex *values = job->rooms + task * job->fft.room;
  size_t end = tn_share_begin(job->lines, job->tasks, task + 1);
  for (size_t line = tn_share_begin(job->lines, job->tasks, task); line < end; line++) {
    load_line(job, line, values);
    tn_fft_run(&job->fft, values);
    store_line(job, line, values);
  }
}

static tn_status run_transform(const tn_call *call, transform *job, size_t length) {
  job->params = call->params;
  TN_TRY(tn_widen_input(call, call->inputs[0], TN_FLOAT64, &job->input));
  TN_TRY(tn_wide_output(call, call->outputs[0], &job->output));
  TN_TRY(tn_fft_plan(call->scratch, length, job->from.parts == 1, &job->fft));
  double cycles = 50.0 * (double)job->lines * (double)job->fft.room;
  job->tasks = tn_task_count(call->team.size, job->lines, cycles);
  TN_TRY(
      tn_arena_reserve(call->scratch, job->fft.room, job->tasks * sizeof *job->rooms, &job->rooms));
  tn_parallel_for(call->team, job->tasks, transform_share, job);
  tn_narrow_output(call->outputs[0], TN_FLOAT64, job->output);
  return NULL;
}

// Once the axis is known.
static tn_status measure_dft(const tn_call *call, int *axis, tn_dim *length) {
  const fourier_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  int64_t given = tn_input(call, 2) ? *(const int64_t *)call->inputs[2]->data : params->axis;
  TN_TRY(tn_normalize_axis(given, input->rank, axis));
  *length = input->dims[*axis];
  if (*axis == input->rank - 1)
    return TN_INVALID("its axis %" PRId64 " is that of the real and imaginary parts", given);
  if (params->one_sided && params->inverse)
    *length = tn_dim_mul(call->symbols, tn_dim_sub(call->symbols, *length, 1), 2);
  TN_TRY(tn_input_size(call, 1, 1, length));
  if (params->one_sided && tn_dim_is_constant(*length) && *length < 1)
    return TN_INVALID("axis %d of the shape %s is too short", *axis, TN_SHAPE(call, input));
  return NULL;
}

static tn_status infer_dft(const tn_call *call) {
  const fourier_params *params = call->params;
  bool gives_reals = params->one_sided && params->inverse;
  tn_operand *output = call->outputs[0];
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  TN_TRY(require_parts(call, gives_reals ? 2 : 1, params->one_sided && !params->inverse ? 1 : 2));
  TN_TRY(tn_require_scalar(call, 2));
  tn_copy_shape(output, call->inputs[0]);
  if (!tn_input(call, 2) || call->inputs[2]->data) {
    int axis;
    tn_dim length;
    TN_TRY(measure_dft(call, &axis, &length));
    output->dims[axis] = count_bins(call, length);
  } else if (params->one_sided || tn_input(call, 1)) {
    TN_TRY(tn_set_unknown_dims(call, output, output->rank));
  }
  output->dims[output->rank - 1] = gives_reals ? 1 : 2;
  return NULL;
}

static layout lay_along(const tn_operand *signal, int axis) {
  size_t inner = tn_operand_span(signal, axis + 1, signal->rank - 1);
  size_t count = (size_t)signal->dims[axis];
  return (layout){count * inner, 1, inner, count, (size_t)signal->dims[signal->rank - 1]};
}

static tn_status run_dft(const tn_call *call) {
  int axis;
  tn_dim length;
  TN_TRY(measure_dft(call, &axis, &length));
  transform job = {.from = lay_along(call->inputs[0], axis),
                   .to = lay_along(call->outputs[0], axis)};
  job.inner = job.from.step;
  job.lines = tn_operand_span(call->inputs[0], 0, axis) * job.inner;
  return run_transform(call, &job, (size_t)length);
}

enum { FRAME_STEP = 1, WINDOW, FRAME_LENGTH };

static tn_status measure_frames(const tn_call *call, tn_dim *step, tn_dim *length) {
  const tn_operand *window = tn_input(call, WINDOW);
  *length = window ? window->dims[0] : call->inputs[0]->dims[1];
  TN_TRY(tn_input_size(call, FRAME_STEP, 1, step));
  return tn_input_size(call, FRAME_LENGTH, 1, length);
}

static tn_status infer_stft(const tn_call *call) {
  const tn_operand *signal = call->inputs[0];
  tn_symbols *symbols = call->symbols;
  tn_dim step;
  tn_dim length;
  // PyTorch's exporters leave out the last axis of a real signal.
  TN_TRY(tn_require_rank(call, 0, 2, 3));
  if (signal->rank == 3) TN_TRY(require_parts(call, 1, 2));
  TN_TRY(tn_require_rank(call, WINDOW, 1, 1));
  TN_TRY(measure_frames(call, &step, &length));
  TN_TRY(tn_require_dims(call, WINDOW, 1, &length));
  tn_dim travel = tn_dim_sub(symbols, signal->dims[1], length);
  if (!length || (tn_dim_is_constant(travel) && travel < 0))
    return TN_INVALID("it cannot take frames of %s from a signal of the shape %s",
                      tn_dim_text(symbols, length).chars, TN_SHAPE(call, signal));
  tn_dim frames = tn_dim_add(symbols, tn_dim_div(symbols, travel, step), 1);
  tn_copy_shape(
      call->outputs[0],
      &(tn_operand){.rank = 4, .dims = {signal->dims[0], frames, count_bins(call, length), 2}});
  return NULL;
}

static tn_status run_stft(const tn_call *call) {
  const tn_operand *signal = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  size_t frames = (size_t)output->dims[1];
  size_t bins = (size_t)output->dims[2];
  tn_dim step;
  tn_dim length;
  TN_TRY(measure_frames(call, &step, &length));
  transform job = {.lines = tn_operand_span(output, 0, 2),
                   .inner = frames,
                   .from = {(size_t)signal->dims[1], (size_t)step, 1, (size_t)length,
                            tn_operand_span(signal, 2, signal->rank)},
                   .to = {frames * bins, bins, 1, bins, 2}};
  TN_TRY(tn_widen_input(call, tn_input(call, WINDOW), TN_FLOAT64, &job.window));
  return run_transform(call, &job, (size_t)length);
}

static const tn_operator operators[] = {
    {TN_OPERATOR("DFT", 17), TN_DECODER(decode_fourier, fourier_params), .infer = infer_dft,
     .shape_inputs = TN_INPUT(1) | TN_INPUT(2), .run = run_dft},
    {TN_OPERATOR("STFT", 17), TN_DECODER(decode_fourier, fourier_params), .infer = infer_stft,
     .shape_inputs = TN_INPUT(FRAME_STEP) | TN_INPUT(FRAME_LENGTH), .run = run_stft},
};
TN_FAMILY(tn_signal_family, operators);
