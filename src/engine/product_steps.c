// The GEMM step, and MatMul and Gemm on it.
#include "engine/product_steps.h"

#include "ops/matmul.h"

tn_status tn_channels_innermost(tn_binder *binder, const tn_operand *input, tn_region *region) {
  *region = tn_operand_slot(input)->region;
  if (region->view.strides[1] == 1 || input->dims[1] == 1) return NULL;
  return tn_arrange_input(binder, input, tn_order_channels_last(input->rank), region);
}

static tn_status run_pack(const void *state, void *const *memory, const tn_step_context *context) {
  tn_pack(state, context->team, memory[1], NULL, memory[0]);
  return NULL;
}

tn_status tn_bind_packed(tn_binder *binder, const tn_group *group, tn_packing *packing,
                         const tn_region *source, tn_region *packed) {
  if (group->weights) {
    packing->kernel = group->weights->packing.kernel;
    *packed = (tn_region){.type = TN_FLOAT32, .view = source->view};
    return tn_fixed_storage(binder->kept, group->weights->data, &packed->storage);
  }
  const int64_t dims[] = {(int64_t)tn_view_count(&packing->batch),
                          (int64_t)tn_packed_size(packing)};
  size_t count;
  TN_TRY(tn_count_elements(2, dims, &count));
  tn_view view = tn_view_dense(2, dims);
  tn_packing *state;
  TN_TRY(tn_arena_copy(binder->kept, packing, sizeof *packing, &state));
  TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, packed));
  return tn_add_kernel_step(binder, "pack", run_pack, state, (const tn_region[]){*packed, *source},
                            2);
}

static tn_status run_gemm(const void *state, void *const *memory, const tn_step_context *context) {
  return tn_gemm_run(state, context->team, context->scratch, memory);
}

tn_status tn_add_gemm_step(tn_binder *binder, tn_gemm *gemm, const tn_streams *streams,
                           const tn_row_run *runs, size_t run_count) {
  gemm->kernels = binder->kernels;
  gemm->epilogue = streams->epilogue;
  // The step's pointer is to the first element already.
  gemm->rows.offset = 0;
  TN_TRY(tn_gemm_plan(gemm, binder->kept, runs, run_count));
  return tn_add_kernel_step(binder, gemm->kernel->name, run_gemm, gemm, streams->regions,
                            (size_t)streams->epilogue.streams);
}

static bool describe_matrix(const void *argument, const tn_kernels *kernels, const tn_view *b,
                            tn_weight_form *form) {
  const tn_matmul_params *params = argument;
  if (b->rank < 1 + params->transpose_b) return false;
  int depth = TN_MAX(b->rank - 2 + params->transpose_b, 0);
  int column = b->rank - 1 - params->transpose_b;
  *form = (tn_weight_form){
      .packing = {.kernel = &kernels->gemm,
                  .layout = {1, (size_t)b->dims[depth], 0, b->strides[depth], b->strides[column]},
                  .columns = b->rank > 1 ? (size_t)b->dims[column] : 1,
                  .batch = *b},
      .channel_axis = b->rank == 2,
      .scale = params->alpha,
      .bias_scale = params->beta,
      .takes_any_kernel = true};
  form->packing.batch.rank = TN_MAX(b->rank - 2, 0);
  form->packing.batch.offset = 0;
  return true;
}

// Gemm's alpha and its input C, where they were not folded into the weights.
static tn_status add_gemm_terms(tn_binder *binder, const tn_group *group, const tn_call *call,
                                tn_streams *streams) {
  const tn_matmul_params *params = call->params;
  if (!group->weights && params->alpha != 1)
    tn_add_link(streams, (tn_link){TN_LINK_MUL, params->alpha}, NULL);
  if (group->bias_is_folded || !tn_input(call, 2) || params->beta == 0)
    return tn_add_bias(binder, group, NULL, streams);
  tn_region term;
  TN_TRY(tn_arrange_input(binder, call->inputs[2], tn_order_row_major(), &term));
  if (params->beta != 1) {
    tn_region regions[2] = {[1] = term};
    tn_view view = tn_operand_view(call->inputs[2]);
    TN_TRY(tn_new_region(binder, TN_FLOAT32, &view, &regions[0]));
    TN_TRY(tn_add_chain_step(binder, &(tn_chain){1, {{TN_LINK_MUL, params->beta}}}, regions, 2));
    term = regions[0];
  }
  if (tn_add_link(streams, (tn_link){TN_LINK_ADD}, &term)) return NULL;
  // It repeats along some of the rows' axes and not others, so it is written out in full.
  term.view = tn_view_broadcast(&term.view, streams->shape->rank, streams->shape->dims);
  TN_TRY(tn_arrange(binder, tn_order_row_major(), &term));
  tn_add_link(streams, (tn_link){TN_LINK_ADD}, &term);
  return NULL;
}

static void describe_batch(tn_gemm *gemm, const tn_streams *streams, const tn_packing *packing) {
  int rank = gemm->batch_rank = streams->axes.batch_rank;
  if (!rank) return;
  tn_view own = tn_view_dense(packing->batch.rank, packing->batch.dims);
  tn_view matrices = tn_view_broadcast(&own, rank, streams->shape->dims);
  for (int i = 0; i < rank; i++) {
    gemm->batch_dims[i] = (size_t)matrices.dims[i];
    for (int s = 0; s < streams->epilogue.streams; s++)
      gemm->batch_strides[i][s] = streams->regions[s].view.strides[i];
    gemm->batch_strides[i][TN_GEMM_B] = matrices.strides[i] * (ptrdiff_t)tn_packed_size(packing);
  }
}

static tn_status bind_matmul(tn_binder *binder, const tn_group *group, const tn_call *call,
                             bool *done) {
  if (!tn_operand_count(call->inputs[0])) return NULL;
  tn_region a = tn_operand_slot(call->inputs[0])->region;
  tn_region b = tn_operand_slot(call->inputs[1])->region;
  if (group->weights) b.view = tn_operand_view(call->inputs[1]);
  tn_weight_form form;
  describe_matrix(call->params, binder->kernels, &b.view, &form);
  tn_view product = tn_operand_view(call->outputs[0]);
  tn_view b_matrices = b.view;
  tn_matmul_views(call->params, &a.view, &b_matrices, &product);
  int last = product.rank - 1;
  if (a.view.strides[last] != 1 && a.view.dims[last] != 1)
    TN_TRY(tn_arrange(binder, tn_order_row_major(), &a));

  // With one B for all, A's whole batch is more rows.
  int batch_rank = tn_view_count(&form.packing.batch) > 1 ? last - 1 : 0;
  tn_streams streams = {.axes = {batch_rank, b.view.rank > 1 ? call->outputs[0]->rank - 1 : -1},
                        .shape = call->outputs[0],
                        .takes_residual = true,
                        .epilogue = tn_epilogue_empty(TN_GEMM_STREAMS),
                        .regions = {[TN_GEMM_A] = a}};
  TN_TRY(tn_bind_packed(binder, group, &form.packing, &b, &streams.regions[TN_GEMM_B]));
  TN_TRY(add_gemm_terms(binder, group, call, &streams));
  TN_TRY(tn_absorb_links(binder, group, tn_order_row_major(), &streams));

  tn_gemm *gemm;
  TN_TRY(TN_NEW(binder->kept, gemm, 1));
  gemm->kernel = form.packing.kernel;
  gemm->columns = form.packing.columns;
  gemm->rows = a.view;
  gemm->rows.rank = last;
  for (int i = 0; i < batch_rank; i++) gemm->rows.dims[i] = 1;
  describe_batch(gemm, &streams, &form.packing);
  *done = true;
  return tn_add_gemm_step(binder, gemm, &streams, &(tn_row_run){0, (size_t)a.view.dims[last]}, 1);
}

const tn_fast_operator tn_matmul_steps[] = {
    {"Gemm", bind_matmul, .describe_weights = describe_matrix},
    {"MatMul", bind_matmul, .describe_weights = describe_matrix},
    {0},
};
