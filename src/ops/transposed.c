// Operators that run a window backwards, from its outputs to the places that they came from.
#include "ops/dot_products.h"
#include "ops/reduce.h"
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
  TN_TRY(tn_require_dims(call, 2, TN_DIMS(filters)));
  tn_window window;
  TN_TRY(tn_resolve_transposed_window(call, weights, &window));
  set_spread_output(&window, input->dims[0], filters, output);
  return NULL;
}

// `count` matrices of `rows` by `columns` doubles, transposed into scratch memory.
static tn_status widen_transposed(const tn_call *call, const tn_operand *input, size_t count,
                                  size_t rows, size_t columns, const double **transposed) {
  tn_operand matrices = {.type = input->type,
                         .rank = 3,
                         .dims = {(tn_dim)count, (tn_dim)rows, (tn_dim)columns},
                         .data = input->data};
  return tn_gather_lines(call, &matrices, 1U << 1, TN_FLOAT64, transposed);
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
  const double *x;
  const double *w;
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

static tn_status check_sizes(const char *name, const tn_ints *list, int64_t lowest) {
  for (int64_t i = 0; list->items && i < list->count; i++)
    if (tn_dim_is_constant(list->items[i]) && list->items[i] < lowest)
      return TN_INVALID("its %s holds %" PRId64 "; expected %" PRId64 " or more", name,
                        list->items[i], lowest);
  return NULL;
}

// The window that cut Col2Im's image into its input's columns, and the image's shape. That has rank
// -1 if nothing tells it.
static tn_status resolve_columns(const tn_call *call, tn_window *window, tn_operand *image) {
  const tn_operand *input = call->inputs[0];
  tn_ints sizes;
  tn_ints block;
  TN_TRY(tn_require_rank(call, 0, 3, 3));
  for (size_t i = 1; i <= 2; i++) TN_TRY(tn_require_rank(call, i, 1, 1));
  TN_TRY(tn_operand_ints(call, call->inputs[1], &sizes));
  TN_TRY(tn_operand_ints(call, call->inputs[2], &block));
  TN_TRY(check_sizes("image_shape", &sizes, 0));
  TN_TRY(check_sizes("block_shape", &block, 1));
  int64_t axes = TN_MAX(sizes.count, block.count);
  image->rank = -1;
  if (axes < 0) return NULL;
  if (!axes || (TN_MIN(sizes.count, block.count) >= 0 && sizes.count != block.count))
    return TN_INVALID("its image_shape and block_shape are empty or differ in length");
  tn_operand kernel = {0};
  TN_TRY(tn_check_rank_limit(2 + axes));
  image->rank = kernel.rank = 2 + (int)axes;
  for (int i = 0; i < axes; i++) {
    image->dims[2 + i] = sizes.items ? sizes.items[i] : tn_dim_fresh(call->symbols, NULL);
    kernel.dims[2 + i] = block.items ? block.items[i] : tn_dim_fresh(call->symbols, NULL);
  }
  tn_dim taps = tn_dim_product(call->symbols, kernel.dims + 2, (int)axes);
  image->dims[0] = input->rank > 0 ? input->dims[0] : tn_dim_fresh(call->symbols, NULL);
  image->dims[1] = input->rank > 0 && block.items ? tn_dim_div(call->symbols, input->dims[1], taps)
                                                  : tn_dim_fresh(call->symbols, NULL);
  tn_call cutting = *call;
  cutting.inputs = (const tn_operand *[]){image};
  cutting.input_count = 1;
  TN_TRY(tn_resolve_window(&cutting, &kernel, window));
  tn_operand columns = {
      .rank = 3, .dims = {image->dims[0], tn_dim_mul(call->symbols, image->dims[1], taps), 1}};
  for (int i = 0; i < window->rank; i++)
    columns.dims[2] = tn_dim_mul(call->symbols, columns.dims[2], window->axes[i].output);
  return tn_require_shape(call, 0, &columns);
}

static tn_status infer_columns(const tn_call *call) {
  tn_window window;
  return resolve_columns(call, &window, call->outputs[0]);
}

// Strings can be placed, but not added.
static tn_status add_element(tn_dtype type, size_t parts, const void *x, size_t from, void *y,
                             size_t to) {
  if (type == TN_STRING) {
    if (((tn_bytes *)y)[to].size)
      return TN_INVALID("its blocks overlap, and strings cannot be added");
    ((tn_bytes *)y)[to] = ((const tn_bytes *)x)[from];
    return NULL;
  }
  const tn_wide *term = (const tn_wide *)x + from * parts;
  tn_wide *sum = (tn_wide *)y + to * parts;
  if (type != TN_FLOAT64) sum->natural += term->natural;
  for (size_t i = 0; type == TN_FLOAT64 && i < parts; i++) sum[i].real += term[i].real;
  return NULL;
}

static tn_status run_columns(const tn_call *call) {
  const tn_operand *output = call->outputs[0];
  tn_operand input_parts = tn_real_parts(call->inputs[0]);
  tn_operand output_parts = tn_real_parts(output);
  tn_dtype wide = tn_dtype_widest(output_parts.type);
  tn_window window = {0};
  tn_operand grid = {0};
  const void *x;
  void *y;
  tn_tap *taps;
  TN_TRY(resolve_columns(call, &window, &grid));
  TN_TRY(tn_allocate_taps(call, &window, &taps));
  TN_TRY(tn_widen_input(call, &input_parts, wide, &x));
  TN_TRY(
      tn_arena_allocate(call->scratch, tn_operand_count(&output_parts), tn_dtype_size(wide), &y));
  tn_set_window_output(&window, 1, 1, &grid);
  size_t blocks = (size_t)call->inputs[0]->dims[2];
  size_t kernel_plane = (size_t)(call->inputs[0]->dims[1] / output->dims[1]);
  size_t output_plane = tn_operand_span(output, 2, output->rank);
  int64_t position[TN_MAX_RANK] = {0};
  for (size_t block = 0; block < blocks; block++) {
    size_t count = tn_list_taps(&window, position, taps);
    for (size_t plane = 0; plane < tn_operand_span(output, 0, 2); plane++)
      for (size_t t = 0; t < count; t++)
        TN_TRY(add_element(wide, (size_t)output_parts.dims[1], x,
                           (plane * kernel_plane + taps[t].kernel) * blocks + block, y,
                           plane * output_plane + taps[t].input));
    tn_next_position(window.rank, grid.dims + 2, position);
  }
  tn_narrow_output(&output_parts, wide, y);
  return NULL;
}

static tn_status infer_unpool(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  tn_operand *output = call->outputs[0];
  if (input->rank < 0) return tn_infer_window_rank(call);
  TN_TRY(tn_require_shape(call, 1, input));
  if (!tn_input(call, 2)) {
    tn_window window;
    TN_TRY(tn_resolve_transposed_window(call, NULL, &window));
    set_spread_output(&window, input->dims[0], input->dims[1], output);
    return NULL;
  }
  tn_ints shape;
  TN_TRY(tn_require_rank(call, 0, 3, TN_MAX_RANK));
  TN_TRY(tn_require_dims(call, 2, TN_DIMS(input->rank)));
  TN_TRY(tn_operand_ints(call, call->inputs[2], &shape));
  shape.count = input->rank;
  return tn_set_dims(call, output, &shape);
}

// The indices count through the whole output, batch and channels too.
static tn_status run_unpool(const tn_call *call) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *output = call->outputs[0];
  const int64_t *indices = call->inputs[1]->data;
  size_t size = tn_dtype_size(input->type);
  size_t places = tn_operand_count(output);
  memset(output->data, 0, places * size);
  for (size_t i = 0; i < tn_operand_count(input); i++) {
    if ((uint64_t)indices[i] >= places)
      return TN_INVALID("the index %" PRId64 " is outside an output of the shape %s", indices[i],
                        TN_SHAPE(call, output));
    memcpy((char *)output->data + (size_t)indices[i] * size, (const char *)input->data + i * size,
           size);
  }
  return NULL;
}

#define WINDOW TN_DECODER(tn_decode_window, tn_window_params), .flags = TN_OPERATOR_ANY_RANK

static const tn_operator operators[] = {
    {TN_OPERATOR("Col2Im", 18), WINDOW, .infer = infer_columns,
     .shape_inputs = TN_INPUT(1) | TN_INPUT(2), .run = run_columns},
    {TN_OPERATOR("ConvTranspose", 1), WINDOW, .infer = infer_conv_transpose,
     .run = run_conv_transpose},
    {TN_OPERATOR("MaxUnpool", 9), WINDOW, .infer = infer_unpool, .shape_inputs = TN_INPUT(2),
     .run = run_unpool},
};
TN_FAMILY(tn_transposed_family, operators);
