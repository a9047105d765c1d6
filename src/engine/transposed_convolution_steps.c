// ConvTranspose: a product for each tap, and then the sum of those that overlap.
#include "engine/product_steps.h"
#include "kernels/overlap.h"
#include "ops/window.h"

static bool is_depthwise(const tn_window_params *params, const tn_view *weights) {
  return weights->dims[0] == params->groups && weights->dims[1] == 1 && weights->rank < TN_MAX_RANK;
}

// `weights` is dense: [channel][filter of the group][tap].
static bool describe_taps(const void *argument, const tn_kernels *kernels, const tn_view *weights,
                          tn_weight_form *form) {
  int64_t groups = ((const tn_window_params *)argument)->groups;
  if (weights->rank < 3 || weights->dims[0] % groups || is_depthwise(argument, weights))
    return false;
  int64_t depth = weights->dims[0] / groups;
  int64_t taps = (int64_t)tn_view_count(weights) / weights->dims[0] / weights->dims[1];
  int64_t row_size = weights->dims[1] * taps;
  *form = (tn_weight_form){.packing = {.kernel = &kernels->gemm,
                                       .layout = {1, (size_t)depth, 0, row_size, taps},
                                       .columns = (size_t)weights->dims[1],
                                       .batch = {2, 0, {groups, taps}, {depth * row_size, 1}}},
                           .scale = 1,
                           .takes_any_kernel = true};
  // With no groups to come between them, the taps are one wide product.
  if (groups == 1 && taps > 1) {
    form->packing.layout.period = form->packing.columns;
    form->packing.columns *= (size_t)taps;
    form->packing.batch.dims[1] = 1;
  }
  return true;
}

// With one channel to a group, each term is one multiplication.
static tn_status add_multiplications(tn_binder *binder, const tn_operand *input, tn_region weights,
                                     tn_region terms) {
  int64_t taps = terms.view.dims[0];
  tn_view tap = tn_view_ordered(input->rank, input->dims, tn_order_channels_last(input->rank));
  terms.view = (tn_view){tap.rank + 1, 0, {taps}, {terms.view.strides[0]}};
  weights.view = (tn_view){tap.rank + 1, weights.view.offset, {taps}, {1, 0, taps}};
  for (int i = 0; i < tap.rank; i++) {
    terms.view.dims[i + 1] = tap.dims[i];
    terms.view.strides[i + 1] = tap.strides[i];
    weights.view.dims[i + 1] = i == 1 ? tap.dims[i] : 1;
  }
  return tn_add_chain_step(binder, &(tn_chain){1, {{TN_LINK_MUL, .stream = 2}}},
                           (tn_region[]){terms, tn_operand_slot(input)->region, weights}, 3);
}

static tn_status add_products(tn_binder *binder, const tn_group *group, const tn_operand *input,
                              tn_packing *packing, const tn_region *weights,
                              const tn_region *terms) {
  tn_streams streams = {.epilogue = tn_epilogue_empty(TN_GEMM_STREAMS), .regions = {*terms}};
  TN_TRY(tn_bind_packed(binder, group, packing, weights, &streams.regions[TN_GEMM_B]));
  TN_TRY(tn_channels_innermost(binder, input, &streams.regions[TN_GEMM_A]));
  streams.epilogue.strides[TN_GEMM_C] = terms->view.strides[1];
  int64_t taps = packing->batch.dims[1];
  size_t depth = tn_packing_depth(packing);
  ptrdiff_t matrix_size = (ptrdiff_t)tn_packed_size(packing);
  tn_gemm *gemm;
  TN_TRY(TN_NEW(binder->kept, gemm, 1));
  *gemm = (tn_gemm){
      .kernel = packing->kernel,
      .rows = streams.regions[TN_GEMM_A].view,
      .columns = packing->columns,
      .batch_rank = 2,
      .batch_dims = {(size_t)packing->batch.dims[0], (size_t)taps},
      .batch_strides = {{[TN_GEMM_C] = (ptrdiff_t)packing->columns,
                         [TN_GEMM_A] = (ptrdiff_t)depth,
                         [TN_GEMM_B] = taps * matrix_size},
                        {[TN_GEMM_C] = terms->view.strides[0], [TN_GEMM_B] = matrix_size}}};
  gemm->rows.dims[1] = 1;
  return tn_add_gemm_step(binder, gemm, &streams, &(tn_row_run){0, depth}, 1);
}

static tn_status add_terms(tn_binder *binder, const tn_group *group, const tn_call *call,
                           tn_region *terms) {
  const tn_operand *input = call->inputs[0];
  const tn_operand *filters = call->inputs[1];
  const int64_t dims[] = {(int64_t)tn_operand_count(filters) / filters->dims[0] / filters->dims[1],
                          (int64_t)tn_operand_count(input) / input->dims[1],
                          call->outputs[0]->dims[1]};
  size_t count;
  TN_TRY(tn_count_elements(3, dims, &count));
  tn_region weights = {.view = tn_operand_view(filters)};
  const tn_window_params *params = call->params;
  bool is_wide = params->groups == 1 && !is_depthwise(params, &weights.view);
  tn_view view =
      tn_view_ordered(3, dims, is_wide ? (tn_axis_order){{1, 0, 2}} : tn_order_row_major());
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, terms));
  // An empty input can still give an output, of the bias alone.
  if (!count) return NULL;
  if (!group->weights) TN_TRY(tn_arrange_input(binder, filters, tn_order_row_major(), &weights));
  tn_weight_form form;
  return describe_taps(call->params, binder->kernels, &weights.view, &form)
             ? add_products(binder, group, input, &form.packing, &weights, terms)
             : add_multiplications(binder, input, weights, *terms);
}

static tn_status run_overlap(const void *state, void *const *memory,
                             const tn_step_context *context) {
  tn_overlap_run(state, context->team, memory);
  return NULL;
}

static tn_status bind_conv_transpose(tn_binder *binder, const tn_group *group, const tn_call *call,
                                     bool *done) {
  const tn_operand *output = call->outputs[0];
  if (!tn_operand_count(call->inputs[1])) return NULL;
  tn_window window;
  TN_TRY(tn_resolve_transposed_window(call, call->inputs[1], &window));
  tn_streams streams = {{0, 1}, output, false, tn_epilogue_empty(TN_OVERLAP_STREAMS)};
  TN_TRY(add_terms(binder, group, call, &streams.regions[TN_OVERLAP_TERMS]));
  TN_TRY(tn_add_bias(binder, group, tn_input(call, 2), &streams));
  TN_TRY(tn_absorb_links(binder, group, tn_order_channels_last(output->rank), &streams));
  tn_overlap *overlap;
  TN_TRY(TN_NEW(binder->kept, overlap, 1));
  *overlap = (tn_overlap){binder->kernels,
                          (size_t)output->dims[0],
                          (size_t)output->dims[1],
                          window.rank,
                          .tap_stride = streams.regions[TN_OVERLAP_TERMS].view.strides[0],
                          .pixel_stride = streams.regions[TN_OVERLAP_TERMS].view.strides[1],
                          .epilogue = streams.epilogue};
  memcpy(overlap->axes, window.axes, (size_t)window.rank * sizeof *window.axes);
  *done = true;
  return tn_add_kernel_step(binder, "overlap", run_overlap, overlap, streams.regions,
                            (size_t)streams.epilogue.streams);
}

const tn_fast_operator tn_transposed_convolution_steps[] = {
    {"ConvTranspose", bind_conv_transpose, .describe_weights = describe_taps},
    {0},
};
