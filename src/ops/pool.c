// Pooling over a sliding window.
#include "ops/functions.h"
#include "ops/window.h"

typedef enum pooling { LARGEST, AVERAGE, NORM } pooling;

static tn_status decode_lp_pool(const tn_decoder *decoder, void *params) {
  TN_TRY(tn_decode_window(decoder, params));
  bool is_real = tn_schema_attribute(decoder->schema, "p")->kind == TN_ATTRIBUTE_FLOAT;
  double power =
      is_real ? tn_decode_float(decoder, "p", 2) : (double)tn_decode_int(decoder, "p", 2);
  ((tn_window_params *)params)->power = power;
  if (power > 0 && isfinite(power)) return NULL;
  return TN_INVALID("its p is %g; expected a finite number above 0", power);
}

static tn_status infer_pool(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  if (input->rank < 0) return tn_infer_window_rank(call);
  tn_window window;
  TN_TRY(tn_resolve_window(call, NULL, &window));
  for (size_t i = 0; i < call->output_count; i++)
    tn_set_window_output(&window, input->dims[0], input->dims[1], call->outputs[i]);
  return NULL;
}

static size_t to_column_major(const tn_window *window, size_t index) {
  size_t turned = 0;
  for (int i = window->rank; i--;) {
    size_t size = (size_t)window->axes[i].input;
    turned = turned * size + index % size;
    index /= size;
  }
  return turned;
}

// The input position of the first largest value, or of the first NaN.
static size_t find_largest(const double *plane, const tn_tap *taps, size_t count) {
  size_t best = taps[0].input;
  for (size_t t = 1; t < count && !isnan(plane[best]); t++)
    if (!(plane[taps[t].input] <= plane[best])) best = taps[t].input;
  return best;
}

static tn_status run_pool(const tn_call *call) {
  const tn_window_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  pooling kind = *(const pooling *)call->op->detail;
  int64_t *indices = call->output_count > 1 ? call->outputs[1]->data : NULL;
  const double *x;
  double *y;
  tn_window window;
  tn_tap *taps;
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &x));
  TN_TRY(tn_wide_output(call, output, &y));
  TN_TRY(tn_resolve_window(call, NULL, &window));
  TN_TRY(tn_allocate_taps(call, &window, &taps));
  size_t input_plane = tn_operand_span(input, 2, input->rank);
  size_t output_plane = tn_operand_span(output, 2, output->rank);
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t pixel = 0; pixel < output_plane; pixel++) {
    size_t count = tn_list_taps(&window, position, taps);
    double divisor = 1;
    for (int i = 0; i < window.rank; i++)
      divisor *= (double)tn_window_divisor(&window.axes[i], position[i], params->count_padding);
    for (size_t plane = 0; plane < tn_operand_span(output, 0, 2); plane++) {
      const double *values = x + plane * input_plane;
      size_t at = plane * output_plane + pixel;
      if (kind == NORM) {
        for (size_t t = 0; t < count; t++)
          y[at] += tn_norm_term(values[taps[t].input], params->power);
        y[at] = tn_norm_root(y[at], params->power);
        continue;
      }
      if (kind == AVERAGE) {
        for (size_t t = 0; t < count; t++) y[at] += values[taps[t].input];
        y[at] /= divisor;
        continue;
      }
      size_t best = count ? find_largest(values, taps, count) : 0;
      y[at] = count ? values[best] : -INFINITY;
      if (count && params->column_major_index) best = to_column_major(&window, best);
      if (indices) indices[at] = count ? (int64_t)(plane * input_plane + best) : -1;
    }
    tn_next_position(window.rank, output->dims + 2, position);
  }
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

static tn_status infer_global_norm(const tn_call *call) {
  TN_TRY(tn_require_rank(call, 0, 2, TN_MAX_RANK));
  tn_drop_axes(call->outputs[0], call->inputs[0], ~0U << 2, true);
  return NULL;
}

static tn_status run_global_norm(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  const double *x;
  double *y;
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &x));
  TN_TRY(tn_wide_output(call, output, &y));
  size_t plane = tn_operand_span(input, 2, input->rank);
  for (size_t i = 0; i < tn_operand_count(output); i++)
    y[i] = tn_norm(x + i * plane, plane, ((const tn_window_params *)call->params)->power);
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

#define POOL(decoder, kind)                                                    \
  TN_DECODER(decoder, tn_window_params), .infer = infer_pool, .run = run_pool, \
                                         .flags = TN_OPERATOR_ANY_RANK,        \
                                         .detail = (const pooling[]) {         \
    kind                                                                       \
  }

static const tn_operator operators[] = {
    {TN_OPERATOR("AveragePool", 1), POOL(tn_decode_window, AVERAGE)},
    {TN_OPERATOR("GlobalLpPool", 1), TN_DECODER(decode_lp_pool, tn_window_params),
     .infer = infer_global_norm, .run = run_global_norm},
    {TN_OPERATOR("LpPool", 1), POOL(decode_lp_pool, NORM)},
    {TN_OPERATOR("MaxPool", 1), POOL(tn_decode_window, LARGEST)},
};
TN_FAMILY(tn_pool_family, operators);
