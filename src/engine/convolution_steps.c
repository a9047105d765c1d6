// Convolution and pooling, with the channels innermost.
#include "engine/product_steps.h"
#include "engine/window_rows.h"
#include "kernels/pad.h"
#include "kernels/sliding.h"
#include "kernels/winograd.h"
#include "kernels/winograd_transforms.h"
#include "ops/window.h"

enum { MAX_SLIDING_RANK = 4, MAX_WINOGRAD_AXES = 3 };

// Whether it has taps enough to each phase of its stride, on axes where they are not too many.
static bool suits_winograd(const tn_window_params *params, const tn_view *weights) {
  double taps = 1;
  for (int axis = TN_MAX(weights->rank - 2, 2); axis < weights->rank; axis++) {
    int64_t stride =
        (size_t)axis - 2 < params->strides.count ? params->strides.values[axis - 2] : 1;
    double along = (double)weights->dims[axis] / (double)TN_MAX(stride, 1);
    if (along < TN_MAX_POINTS) taps *= TN_MAX(along, 1);
  }
  return weights->rank <= 2 + MAX_WINOGRAD_AXES && taps >= 3;
}

// `weights` is dense: [filter][channel][tap]. Packed rows go by tap, then by channel, as the
// input's elements do.
bool tn_describe_filters(const void *argument, const tn_kernels *kernels, const tn_view *weights,
                         tn_weight_form *form) {
  int64_t groups = ((const tn_window_params *)argument)->groups;
  int64_t filters = weights->dims[0];
  if (weights->rank < 3 || filters % groups) return false;
  int64_t depth = weights->dims[1];
  int64_t taps = (int64_t)tn_view_count(weights) / filters / depth;
  // Groups that are narrower than a vector share one.
  int64_t lanes = (int64_t)kernels->gemm.lanes;
  int64_t share = filters / groups;
  bool depthwise = groups > 1 && share < lanes && lanes % share == 0 && depth <= share &&
                   weights->rank <= MAX_SLIDING_RANK;
  if (depthwise) groups = 1;
  *form =
      (tn_weight_form){.packing = {.kernel = &kernels->gemm,
                                   .layout = {(size_t)taps, (size_t)depth, 1, taps, depth * taps},
                                   .columns = (size_t)(filters / groups),
                                   .one_panel = depthwise,
                                   .batch = {1, 0, {groups}, {filters / groups * depth * taps}}},
                       .channel_axis = weights->rank - 1,
                       .scale = 1,
                       .bias_scale = 1,
                       .takes_any_kernel = !depthwise,
                       .suits_winograd = suits_winograd(argument, weights)};
  return true;
}

static tn_status run_sliding(const void *state, void *const *memory,
                             const tn_step_context *context) {
  tn_sliding_run(state, context->team, memory);
  return NULL;
}

// Counted back from the last, which is 1. An axis that the window lacks has one element.
static tn_window_axis axis_from_end(const tn_window *window, int number) {
  return window->rank >= number ? window->axes[window->rank - number]
                                : (tn_window_axis){1, 1, 1, 1, 1, 0, 0};
}

// `sliding` has its kernel chosen.
static tn_status add_sliding_step(tn_binder *binder, const char *name, tn_sliding sliding,
                                  const tn_window *window, const tn_streams *streams) {
  const tn_view *input = &streams->regions[TN_SLIDING_INPUT].view;
  sliding.kernels = binder->kernels;
  sliding.down = axis_from_end(window, 2);
  sliding.across = axis_from_end(window, 1);
  sliding.batch = (size_t)input->dims[0];
  sliding.channels = (size_t)streams->shape->dims[1];
  sliding.batch_stride = input->strides[0];
  sliding.row_stride = input->strides[2];
  sliding.pixel_stride = input->strides[input->rank - 1];
  sliding.epilogue = streams->epilogue;
  tn_sliding *state;
  TN_TRY(tn_arena_copy(binder->kept, &sliding, sizeof sliding, &state));
  return tn_add_kernel_step(binder, name, run_sliding, state, streams->regions,
                            (size_t)streams->epilogue.streams);
}

static tn_status run_planar_pool(const void *state, void *const *memory,
                                 const tn_step_context *context) {
  tn_planar_pool_run(state, context->team, memory[1], memory[0]);
  return NULL;
}

static bool pools_in_planes(const tn_view *input, tn_window_axis across) {
  const int64_t shortest_row = 16;
  return input->strides[input->rank - 1] == 1 && across.input >= shortest_row &&
         across.stride <= 2 && tn_padded_size(&across) <= TN_MAX_POOLED_LINE;
}

static tn_status add_planar_pool(tn_binder *binder, const tn_group *group, const tn_region *input,
                                 const tn_window *window, bool average, bool count_padding) {
  const tn_view *view = &input->view;
  tn_planar_pool *pool;
  TN_TRY(TN_NEW(binder->kept, pool, 1));
  *pool = (tn_planar_pool){
      binder->kernels,       axis_from_end(window, 2), axis_from_end(window, 1),
      (size_t)view->dims[0], (size_t)view->dims[1],    view->strides[0],
      view->strides[1],      view->strides[2],         .count_padding = count_padding};
  float *divisors = NULL;
  if (average) TN_TRY(TN_NEW(binder->kept, divisors, (size_t)pool->across.output));
  for (int64_t x = 0; average && x < pool->across.output; x++)
    divisors[x] = (float)tn_window_divisor(&pool->across, x, count_padding);
  pool->divisors = divisors;
  tn_region regions[2] = {[1] = *input};
  TN_TRY(tn_bind_output(binder, group->result, tn_order_row_major(), TN_GAPLESS, &regions[0]));
  return tn_add_kernel_step(binder, "pool", run_planar_pool, pool, regions, 2);
}

static tn_status bind_pool(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  const tn_operand *input = call->inputs[0];
  if (input->rank > MAX_SLIDING_RANK || call->output_count > 1 || !tn_operand_count(input))
    return NULL;
  tn_window window;
  TN_TRY(tn_resolve_window(call, NULL, &window));
  bool average = tn_node_is(group->head->node, "AveragePool");
  bool count_padding = ((const tn_window_params *)call->params)->count_padding;
  const tn_region *given = &tn_operand_slot(input)->region;
  *done = true;
  if (pools_in_planes(&given->view, axis_from_end(&window, 1)))
    return add_planar_pool(binder, group, given, &window, average, count_padding);
  tn_streams streams = {{0, 1}, call->outputs[0], false, tn_epilogue_empty(TN_SLIDING_WEIGHTS)};
  TN_TRY(tn_channels_innermost(binder, input, &streams.regions[TN_SLIDING_INPUT]));
  TN_TRY(tn_absorb_links(binder, group, tn_order_channels_last(input->rank), &streams));
  tn_sliding sliding = {
      .kernel = average ? binder->kernels->average_pool_row : binder->kernels->max_pool_row,
      .count_padding = count_padding};
  return add_sliding_step(binder, "pool", sliding, &window, &streams);
}

static tn_status run_padding(const void *state, void *const *memory,
                             const tn_step_context *context) {
  static const float zero = 0;
  tn_pad_run(state, context->team, memory[0], memory[1], &zero);
  return NULL;
}

// With the padding in memory, every window is the same list of runs from its own corner. The copy
// also changes the layout, and costs a few percent at most of the convolution that follows.
static tn_status pad_input(tn_binder *binder, const tn_operand *input, const tn_window *window,
                           tn_region *padded) {
  int64_t dims[TN_MAX_RANK] = {input->dims[0], input->dims[1]};
  int64_t before[TN_MAX_RANK] = {0};
  int64_t after[TN_MAX_RANK] = {0};
  bool has_padding = false;
  for (int i = 2; i < input->rank; i++) {
    const tn_window_axis *axis = &window->axes[i - 2];
    dims[i] = tn_padded_size(axis);
    before[i] = axis->pad_begin;
    after[i] = dims[i] - axis->input - before[i];
    has_padding |= dims[i] > axis->input;
  }
  if (!has_padding) return tn_channels_innermost(binder, input, padded);
  size_t count;
  TN_TRY(tn_count_elements(input->rank, dims, &count));
  tn_axis_order order = tn_order_channels_last(input->rank);
  tn_view view = tn_view_ordered(input->rank, dims, order);
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, padded));
  const tn_region *source = &tn_operand_slot(input)->region;
  tn_pad *state;
  TN_TRY(TN_NEW(binder->kept, state, 1));
  tn_pad_init(state, TN_PAD_CONSTANT, sizeof(float), &source->view, order, before, after);
  return tn_add_kernel_step(binder, "pad", run_padding, state,
                            (const tn_region[]){*padded, *source}, 2);
}

tn_status tn_add_convolution_gemm(tn_binder *binder, const tn_window *window,
                                  const tn_packing *packing, const tn_streams *streams) {
  const tn_view *input = &streams->regions[TN_GEMM_A].view;
  tn_gemm *gemm;
  TN_TRY(TN_NEW(binder->kept, gemm, 1));
  gemm->kernel = packing->kernel;
  gemm->columns = packing->columns;
  tn_view taps;
  tn_window_rows(window, input, &gemm->rows, &taps);
  size_t depth = packing->layout.inner_count;
  gemm->batch_rank = 1;
  gemm->batch_dims[0] = (size_t)packing->batch.dims[0];
  for (int s = 0; s < streams->epilogue.streams; s++)
    gemm->batch_strides[0][s] = streams->epilogue.repeats[s] ? 0 : (ptrdiff_t)packing->columns;
  gemm->batch_strides[0][TN_GEMM_A] = (ptrdiff_t)depth;
  gemm->batch_strides[0][TN_GEMM_B] = (ptrdiff_t)tn_packed_size(packing);
  tn_row_run *runs;
  size_t run_count = tn_view_count(&taps);
  TN_TRY(TN_NEW(&binder->work, runs, run_count));
  int64_t tap[TN_MAX_RANK] = {0};
  for (size_t i = 0; i < run_count; i++, tn_next_position(taps.rank, taps.dims, tap))
    runs[i] = (tn_row_run){tn_view_locate(&taps, tap, taps.rank), depth};
  return tn_add_gemm_step(binder, gemm, streams, runs, run_count);
}

static tn_status run_winograd(const void *state, void *const *memory,
                              const tn_step_context *context) {
  return tn_winograd_run(state, context->team, context->scratch, memory);
}

// The transforms spread a rounding error of a tile's largest output over the others. That spoils
// integer filters, which count over a mask, and filters along a raw signal, where a silent frame
// lies beside a loud one and a logarithm follows.
static bool needs_exact_zeros(const tn_group *group, const tn_window *window,
                              const tn_packing *packing) {
  bool is_along_one_axis =
      axis_from_end(window, 2).kernel == 1 || axis_from_end(window, 1).kernel == 1;
  return (group->weights && group->weights->holds_integers) ||
         (is_along_one_axis && packing->layout.inner_count == 1);
}

static bool choose_winograd(const tn_binder *binder, const tn_window *window,
                            const tn_packing *packing, tn_winograd *winograd) {
  *winograd = (tn_winograd){.kernels = binder->kernels,
                            .kernel = packing->kernel,
                            .deep = {axis_from_end(window, 3)},
                            .down = {axis_from_end(window, 2)},
                            .across = {axis_from_end(window, 1)},
                            .groups = (size_t)packing->batch.dims[0],
                            .channels = packing->layout.inner_count,
                            .filters = packing->columns};
  return window->rank <= MAX_WINOGRAD_AXES && packing->kernel->pack == binder->kernels->gemm.pack &&
         tn_winograd_choose(winograd);
}

static tn_status add_winograd_step(tn_binder *binder, tn_winograd *winograd,
                                   const tn_streams *streams) {
  const tn_view *input = &streams->regions[TN_GEMM_A].view;
  winograd->batch = (size_t)input->dims[0];
  winograd->batch_stride = input->strides[0];
  winograd->deep.input_stride = input->strides[2];
  winograd->down.input_stride = input->strides[input->rank - 2];
  winograd->across.input_stride = input->strides[input->rank - 1];
  winograd->epilogue = streams->epilogue;
  tn_winograd *state;
  TN_TRY(tn_arena_copy(binder->kept, winograd, sizeof *winograd, &state));
  return tn_add_kernel_step(binder, "winograd", run_winograd, state, streams->regions,
                            (size_t)streams->epilogue.streams);
}

_Static_assert((int)TN_SLIDING_INPUT == TN_GEMM_A && (int)TN_SLIDING_WEIGHTS == TN_GEMM_B,
               "both kinds of convolution number their streams alike");

static tn_status bind_conv(tn_binder *binder, const tn_group *group, const tn_call *call,
                           bool *done) {
  const tn_operand *input = call->inputs[0];
  if (!tn_operand_count(call->inputs[1])) return NULL;
  tn_window window;
  TN_TRY(tn_resolve_window(call, call->inputs[1], &window));
  tn_region weights = {.view = tn_operand_view(call->inputs[1])};
  if (!group->weights)
    TN_TRY(tn_arrange_input(binder, call->inputs[1], tn_order_row_major(), &weights));
  tn_weight_form form;
  if (!tn_describe_filters(call->params, binder->kernels, &weights.view, &form)) return NULL;
  bool depthwise = form.packing.one_panel;
  tn_streams streams = {{0, 1}, call->outputs[0], !depthwise, tn_epilogue_empty(TN_GEMM_STREAMS)};
  TN_TRY(tn_bind_packed(binder, group, &form.packing, &weights, &streams.regions[TN_GEMM_B]));
  tn_winograd winograd;
  bool transforms = !depthwise && !needs_exact_zeros(group, &window, &form.packing) &&
                    choose_winograd(binder, &window, &form.packing, &winograd);
  TN_TRY(depthwise || transforms ? tn_channels_innermost(binder, input, &streams.regions[TN_GEMM_A])
                                 : pad_input(binder, input, &window, &streams.regions[TN_GEMM_A]));
  TN_TRY(tn_add_bias(binder, group, tn_input(call, 2), &streams));
  TN_TRY(tn_absorb_links(binder, group, tn_order_channels_last(input->rank), &streams));
  *done = true;
  if (transforms) return add_winograd_step(binder, &winograd, &streams);
  if (!depthwise) return tn_add_convolution_gemm(binder, &window, &form.packing, &streams);
  tn_sliding sliding = {.kernel = binder->kernels->depthwise_row,
                        .group_channels = form.packing.layout.inner_count,
                        .group_filters = form.packing.columns /
                                         (size_t)((const tn_window_params *)call->params)->groups};
  return add_sliding_step(binder, "depthwise", sliding, &window, &streams);
}

const tn_fast_operator tn_convolution_steps[] = {
    {"AveragePool", bind_pool},
    {"Conv", bind_conv, .describe_weights = tn_describe_filters},
    {"MaxPool", bind_pool},
    {0},
};
