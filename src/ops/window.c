#include "ops/window.h"

// Bounding these keeps the products of any two inside 64 bits.
static tn_status decode_list(const tn_decoder *decoder, const char *name, int64_t lowest,
                             tn_int_source *list) {
  *list = tn_decode_ints(decoder, name, -1);
  for (size_t i = 0; i < list->count; i++)
    if (list->values[i] < lowest || list->values[i] > INT32_MAX)
      return TN_INVALID("its attribute '%s' holds %" PRId64 "; expected %" PRId64 " to %d", name,
                        list->values[i], lowest, INT32_MAX);
  return NULL;
}

tn_status tn_decode_window(const tn_decoder *decoder, void *params) {
  static const char *const paddings[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL};
  tn_window_params *window = params;
  int auto_pad;
  TN_TRY(tn_decode_choice(decoder, "auto_pad", paddings, &auto_pad));
  *window =
      (tn_window_params){.auto_pad = (tn_auto_pad)auto_pad,
                         .ceil_mode = tn_decode_int(decoder, "ceil_mode", 0) != 0,
                         .groups = tn_decode_int(decoder, "group", 1),
                         .count_padding = tn_decode_int(decoder, "count_include_pad", 0) != 0,
                         .column_major_index = tn_decode_int(decoder, "storage_order", 0) != 0,
                         .offset_groups = tn_decode_int(decoder, "offset_group", 1)};
  if (window->groups < 1 || window->groups > INT32_MAX)
    return TN_INVALID("it has %" PRId64 " groups", window->groups);
  if (window->offset_groups < 1 || window->offset_groups > INT32_MAX)
    return TN_INVALID("it has %" PRId64 " offset groups", window->offset_groups);
  TN_TRY(decode_list(decoder, "output_padding", 0, &window->output_padding));
  TN_TRY(decode_list(decoder, "output_shape", 0, &window->output_shape));
  TN_TRY(decode_list(decoder, "kernel_shape", 1, &window->kernel));
  TN_TRY(decode_list(decoder, "strides", 1, &window->strides));
  TN_TRY(decode_list(decoder, "dilations", 1, &window->dilations));
  return decode_list(decoder, "pads", 0, &window->pads);
}

static tn_status check_length(const tn_call *call, const char *name, const tn_int_source *list,
                              int expected) {
  if (!list->count || list->count == (size_t)expected) return NULL;
  return TN_INVALID("its attribute '%s' has %zu values; an input of the shape %s needs %d", name,
                    list->count, TN_SHAPE(call, call->inputs[0]), expected);
}

static int64_t item(const tn_int_source *list, int index, int64_t fallback) {
  return list->count ? list->values[index] : fallback;
}

// From the first tap to the last.
static tn_dim extent_of(tn_symbols *symbols, const tn_window_axis *axis) {
  return tn_dim_add(symbols,
                    tn_dim_mul(symbols, tn_dim_sub(symbols, axis->kernel, 1), axis->dilation), 1);
}

// From the start of the first window to the end of the last.
static tn_dim reach_of(tn_symbols *symbols, const tn_window_axis *axis) {
  return tn_dim_add(symbols,
                    tn_dim_mul(symbols, tn_dim_sub(symbols, axis->output, 1), axis->stride),
                    extent_of(symbols, axis));
}

// Pads the input evenly to `reach`. An odd one out goes at the end only for SAME_UPPER.
static void pad_to(const tn_call *call, tn_dim reach, tn_window_axis *axis) {
  bool upper = ((const tn_window_params *)call->params)->auto_pad == TN_PAD_SAME_UPPER;
  tn_dim total = tn_dim_max(call->symbols, tn_dim_sub(call->symbols, reach, axis->input), 0);
  axis->pad_begin = (upper ? tn_dim_div : tn_dim_div_up)(call->symbols, total, 2);
  axis->pad_end = tn_dim_sub(call->symbols, total, axis->pad_begin);
}

static bool pads_to_same(const tn_window_params *params) {
  return params->auto_pad == TN_PAD_SAME_UPPER || params->auto_pad == TN_PAD_SAME_LOWER;
}

static tn_status slide(const tn_call *call, tn_window_axis *axis) {
  const tn_window_params *params = call->params;
  tn_symbols *symbols = call->symbols;
  if (pads_to_same(params)) {
    axis->output = tn_dim_div_up(symbols, axis->input, axis->stride);
    pad_to(call, reach_of(symbols, axis), axis);
    return NULL;
  }
  tn_dim extent = extent_of(symbols, axis);
  tn_dim padded = tn_dim_add(symbols, axis->input, axis->pad_begin + axis->pad_end);
  tn_dim travel = tn_dim_sub(symbols, padded, extent);
  axis->output = tn_dim_add(
      symbols, (params->ceil_mode ? tn_dim_div_up : tn_dim_div)(symbols, travel, axis->stride), 1);
  // Rounding up must not add a window that starts past the input.
  if (params->ceil_mode && axis->pad_end + axis->stride > extent)
    axis->output = tn_dim_min(
        symbols, axis->output,
        tn_dim_div_up(symbols, tn_dim_add(symbols, axis->input, axis->pad_begin), axis->stride));
  if (!tn_dim_is_constant(axis->output) || axis->output > 0) return NULL;
  return TN_INVALID("its window spans %s, more than the %s that an axis of %s has with padding",
                    tn_dim_text(symbols, extent).chars, tn_dim_text(symbols, padded).chars,
                    TN_SHAPE(call, call->inputs[0]));
}

static tn_status read_axes(const tn_call *call, const tn_operand *weights, tn_window *window) {
  const tn_window_params *params = call->params;
  const tn_operand *input = call->inputs[0];
  TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
  int rank = window->rank = input->rank - 2;
  if (!weights && !params->kernel.count) return TN_INVALID("its attribute 'kernel_shape' is empty");
  TN_TRY(check_length(call, "kernel_shape", &params->kernel, rank));
  TN_TRY(check_length(call, "strides", &params->strides, rank));
  TN_TRY(check_length(call, "dilations", &params->dilations, rank));
  TN_TRY(check_length(call, "pads", &params->pads, 2 * rank));
  for (int i = 0; i < rank; i++) {
    tn_dim kernel = item(&params->kernel, i, weights ? weights->dims[2 + i] : 0);
    if (weights && (!kernel || tn_dims_differ(kernel, weights->dims[2 + i])))
      return TN_INVALID("its weights of the shape %s are empty or disagree with 'kernel_shape'",
                        TN_SHAPE(call, weights));
    window->axes[i] = (tn_window_axis){.input = input->dims[2 + i],
                                       .kernel = kernel,
                                       .stride = item(&params->strides, i, 1),
                                       .dilation = item(&params->dilations, i, 1),
                                       .pad_begin = item(&params->pads, i, 0),
                                       .pad_end = item(&params->pads, rank + i, 0)};
    if (params->auto_pad == TN_PAD_VALID) window->axes[i].pad_begin = window->axes[i].pad_end = 0;
  }
  return NULL;
}

tn_status tn_resolve_window(const tn_call *call, const tn_operand *weights, tn_window *window) {
  TN_TRY(read_axes(call, weights, window));
  for (int i = 0; i < window->rank; i++) TN_TRY(slide(call, &window->axes[i]));
  return NULL;
}

tn_status tn_resolve_transposed_window(const tn_call *call, const tn_operand *weights,
                                       tn_window *window) {
  const tn_window_params *params = call->params;
  tn_symbols *symbols = call->symbols;
  TN_TRY(read_axes(call, weights, window));
  // Some exporters list the batch and the channels too.
  int skipped = params->output_shape.count == (size_t)window->rank + 2 ? 2 : 0;
  TN_TRY(check_length(call, "output_shape", &params->output_shape, skipped + window->rank));
  TN_TRY(check_length(call, "output_padding", &params->output_padding, window->rank));
  for (int i = 0; i < window->rank; i++) {
    tn_window_axis *axis = &window->axes[i];
    axis->output = axis->input;
    tn_dim reach =
        tn_dim_add(symbols, reach_of(symbols, axis), item(&params->output_padding, i, 0));
    if (params->output_shape.count || pads_to_same(params)) {
      axis->input =
          item(&params->output_shape, skipped + i, tn_dim_mul(symbols, axis->output, axis->stride));
      pad_to(call, reach, axis);
      continue;
    }
    axis->input = tn_dim_sub(symbols, reach, axis->pad_begin + axis->pad_end);
    if (tn_dim_is_constant(axis->input) && axis->input < 0)
      return TN_INVALID("its pads are more than the %s that axis %d of %s spreads to",
                        tn_dim_text(symbols, reach).chars, 2 + i, TN_SHAPE(call, call->inputs[0]));
  }
  return NULL;
}

tn_status tn_infer_window_rank(const tn_call *call) {
  size_t axes = ((const tn_window_params *)call->params)->kernel.count;
  if (axes) TN_TRY(tn_set_unknown_dims(call, call->outputs[0], 2 + (int64_t)axes));
  for (size_t i = 1; i < call->output_count; i++) tn_copy_shape(call->outputs[i], call->outputs[0]);
  return NULL;
}

void tn_set_window_output(const tn_window *window, tn_dim batch, tn_dim channels,
                          tn_operand *output) {
  output->rank = 2 + window->rank;
  output->dims[0] = batch;
  output->dims[1] = channels;
  for (int i = 0; i < window->rank; i++) output->dims[2 + i] = window->axes[i].output;
}

tn_status tn_start_from_bias(const tn_call *call, size_t bias, double **output) {
  const tn_operand *shape = call->outputs[0];
  const double *values;
  TN_TRY(tn_widen_input(call, tn_input(call, bias), TN_FLOAT64, &values));
  TN_TRY(tn_wide_output(call, shape, output));
  size_t plane = tn_operand_span(shape, 2, shape->rank);
  for (size_t c = 0; values && c < tn_operand_span(shape, 0, 2); c++)
    for (size_t i = 0; i < plane; i++)
      (*output)[c * plane + i] = values[c % (size_t)shape->dims[1]];
  return NULL;
}

size_t tn_list_taps(const tn_window *window, const int64_t *position, tn_tap *taps) {
  size_t count = 1;
  taps[0] = (tn_tap){0, 0};
  // Each axis multiplies the list. Going backwards lets that happen in place.
  for (int i = 0; i < window->rank; i++) {
    const tn_window_axis *axis = &window->axes[i];
    tn_taps range = tn_window_taps(axis, position[i]);
    size_t length = (size_t)(range.end - range.first);
    for (size_t next = count * length; next--;) {
      tn_tap outer = taps[next / length];
      int64_t tap = range.first + (int64_t)(next % length);
      int64_t place = tn_window_origin(axis, position[i]) + tap * axis->dilation;
      taps[next] = (tn_tap){outer.kernel * (size_t)axis->kernel + (size_t)tap,
                            outer.input * (size_t)axis->input + (size_t)place};
    }
    count *= length;
  }
  return count;
}

tn_status tn_allocate_taps(const tn_call *call, const tn_window *window, tn_tap **taps) {
  size_t count = 1;
  for (int i = 0; i < window->rank; i++)
    count *= (size_t)tn_clamp(window->axes[i].input, 1, window->axes[i].kernel);
  return TN_NEW(call->scratch, *taps, count);
}
