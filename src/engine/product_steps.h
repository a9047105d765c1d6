// What matrix products and convolutions share: packed weights and the GEMM step.
#ifndef TN_ENGINE_PRODUCT_STEPS_H
#define TN_ENGINE_PRODUCT_STEPS_H

#include "engine/chain_steps.h"
#include "ops/window.h"

// The input where it lies if its axis 1 is gapless, or else a channels-last copy.
tn_status tn_channels_innermost(tn_binder *binder, const tn_operand *input, tn_region *region);

// The group's packed weights, whose kernel `packing` is then given; or, if input 1 is computed, a
// step that packs `source` on every run.
tn_status tn_bind_packed(tn_binder *binder, const tn_group *group, tn_packing *packing,
                         const tn_region *source, tn_region *packed);

// `gemm` lives in the binding, and has its kernel, rows, columns and batch filled in.
tn_status tn_add_gemm_step(tn_binder *binder, tn_gemm *gemm, const tn_streams *streams,
                           const tn_row_run *runs, size_t run_count);

// Conv's weights, and its GEMM over an input that has any padding in place.
bool tn_describe_filters(const void *argument, const tn_kernels *kernels, const tn_view *weights,
                         tn_weight_form *form);
tn_status tn_add_convolution_gemm(tn_binder *binder, const tn_window *window,
                                  const tn_packing *packing, const tn_streams *streams);

#endif
