// Operators that run a window backwards, from its outputs to the places that they came from.
#include "kernels/copy.h"
#include "ops/dot_products.h"
#include "ops/window.h"

static void set_spread_output(const tn_window *window, tn_dim batch, tn_dim channels,
                              tn_operand *output) {
  tn_set_window_output(window, batch, channels, output);
  for (int i = 0; i < window->rank; i++) output->dims[2 + i] = window->axes[i].input;
}

static tn_status infer_conv_transpose(const tn_call *call) {
  int64_t groups = ((const tn_window_params *)call->params)->groups;
  const tn_operand *input = call->inputs[0];
  const tn_operand *weights = call->inputs[1];
  tn_operand *output = call->outputs[0];
  TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
  TN_TRY(tn_require_rank(call, 1, 3, TN_MAX_RANK));
  if (weights->rank < 0) return tn_set_unknown_dims(call, output, input->rank);
  tn_dim filters = tn_dim_mul(call->symbols, weights->dims[1], groups);
  if (input->rank < 0) {
    TN_TRY(tn_set_unknown_dims(call, output, weights->rank));
    output->dims[1] = filters;
    return NULL;
  }
  tn_dim channels = weights->dims[0];
  if (weights->rank != input->rank || tn_dims_differ(input->dims[1], channels) ||
      (tn_dim_is_constant(channels) && channels % groups))
    return TN_INVALID("its input of the shape %s does not fit weights of the shape %s in %" PRId64
                      " group(s)",
                      TN_SHAPE(call, input), TN_SHAPE(call, weights), groups);
  TN_TRY(tn_require_shape(call, 2, &(tn_operand){.rank = 1, .dims = {filters}}));
  tn_window window;
  TN_TRY(tn_resolve_transposed_window(call, weights, &window));
  set_spread_output(&window, input->dims[0], filters, output);
  return NULL;
}

// `count` matrices of `rows` by `columns` doubles, transposed into scratch memory.
static tn_status widen_transposed(const tn_call *call, const tn_operand *input, size_t count,
                                  size_t rows, size_t columns, double **transposed) {
  const double *values;
  TN_TRY(tn_widen_input(call, input, TN_FLOAT64, &values));
  TN_TRY(tn_wide_output(call, input, transposed));
  int64_t dims[] = {(int64_t)count, (int64_t)rows, (int64_t)columns};
  tn_view source = tn_view_dense(3, dims);
  tn_view target = tn_view_ordered(3, dims, tn_order_channels_last(3));
  tn_copy_view(call->team, sizeof(double), *transposed, &target, values, &source);
  return NULL;
}

// Pixels are multiplied this many at a time, so that the weights are read once for all of them.
enum { BLOCK_PIXELS = 32 };

// A matrix product gives each input pixel's contribution to every filter and tap. Those are then
// added where the taps fall.
static tn_status spread_pixels(const tn_call *call, double *y) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *weights = call->inputs[1];
  const tn_operand *output = call->outputs[0];
  size_t groups = (size_t)((const tn_window_params *)call->params)->groups;
  size_t batch = (size_t)input->dims[0];
  size_t channels = (size_t)input->dims[1];
  size_t depth = channels / groups;
  size_t filters = (size_t)output->dims[1];
  size_t pixels = tn_operand_span(input, 2, input->rank);
  size_t kernel_plane = tn_operand_span(weights, 2, weights->rank);
  size_t output_plane = tn_operand_span(output, 2, output->rank);
  size_t per_group = filters / groups * kernel_plane;
  size_t per_pixel = filters * kernel_plane;
  double *x;
  double *w;
  double *products;
  tn_window window;
  tn_tap *taps;
  TN_TRY(widen_transposed(call, input, batch, channels, pixels, &x));
  TN_TRY(widen_transposed(call, weights, groups, depth, per_group, &w));
  TN_TRY(TN_NEW(call->scratch, products, TN_MIN(pixels, BLOCK_PIXELS) * per_pixel));
  TN_TRY(tn_resolve_transposed_window(call, weights, &window));
  TN_TRY(tn_allocate_taps(call, &window, &taps));
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t done = 0, count; done < batch * pixels; done += count) {
    count = TN_MIN(pixels - done % pixels, BLOCK_PIXELS);
    memset(products, 0, count * per_pixel * sizeof *products);
    for (size_t g = 0; g < groups; g++)
      tn_add_dot_products(
          call->team,
          &(tn_dot_products){count, per_group, depth, x + done * channels + g * depth, channels,
                             w + g * per_group * depth, products + g * per_group, per_pixel});
    const double *kernel = products;
    for (size_t pixel = 0; pixel < count; pixel++) {
      size_t tap_count = tn_list_taps(&window, position, taps);
      double *plane = y + done / pixels * filters * output_plane;
      for (size_t f = 0; f < filters; f++, plane += output_plane, kernel += kernel_plane)
        for (size_t t = 0; t < tap_count; t++) plane[taps[t].input] += kernel[taps[t].kernel];
      tn_next_position(window.rank, input->dims + 2, position);
    }
  }
  return NULL;
}

static tn_status run_conv_transpose(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  double *y;
  TN_TRY(tn_start_from_bias(call, 2, &y));
  if (tn_operand_count(call->inputs[0])) TN_TRY(spread_pixels(call, y));
  tn_narrow_output(output, TN_FLOAT64, y);
  return NULL;
}

#define WINDOW TN_DECODER(tn_decode_window, tn_window_params)

static const tn_operator operators[] = {
    {TN_OPERATOR("ConvTranspose", 1), WINDOW, .infer = infer_conv_transpose,
     .run = run_conv_transpose, .flags = TN_OPERATOR_ANY_RANK},
};
TN_FAMILY(tn_transposed_family, operators);
