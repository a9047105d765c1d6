// Operators with steps of their own. Any other, and any case that these decline, runs through its
// descriptor.
#ifndef TN_ENGINE_FAST_H
#define TN_ENGINE_FAST_H

#include "engine/binder.h"

// How an operator reads its input 1.
typedef struct tn_weight_form {
  tn_packing packing;
  // The output's axis that the packed columns make, counted from the back, starting at 1;
  // 0 if scales and shifts cannot be folded into them.
  int channel_axis;
  float scale, bias_scale;  // Factors on the weights and on input 2.
  // Set for the GEMM driver, which can take constant weights in any kernel's form.
  bool takes_any_kernel, suits_winograd;
} tn_weight_form;

typedef struct tn_fast_operator {
  const char *op_type;
  // Adds the head's steps. It leaves `*done` false to decline, which a group with packed weights
  // must not do. It may take links, by tn_absorb_links. The outputs are not all empty.
  tn_status (*bind)(tn_binder *binder, const tn_group *group, const tn_call *call, bool *done);
  bool takes_any_type;  // Otherwise float32 alone.
  // For an operator that packs its input 1 and takes links. Returns false for a shape it cannot
  // pack.
  bool (*describe_weights)(const void *params, const tn_kernels *kernels, const tn_view *weights,
                           tn_weight_form *form);
  bool takes_links;    // For one that packs nothing.
  const char *domain;  // NULL for ONNX's own.
  // For one that packs constants in a form of its own, once. It too must not decline afterwards.
  tn_status (*prepare)(tn_plan *plan, tn_group *group);
} tn_fast_operator;

// Each file of steps lists its operators, up to an entry without a name.
extern const tn_fast_operator tn_attention_steps[], tn_convolution_steps[], tn_image_steps[],
    tn_index_steps[], tn_integer_steps[], tn_matmul_steps[], tn_movement_steps[],
    tn_recurrent_steps[], tn_row_steps[], tn_sampling_steps[], tn_transposed_convolution_steps[],
    tn_typed_steps[];
// For every descriptor that has `restride`.
extern const tn_fast_operator tn_view_step;

tn_status tn_bind_descriptor(tn_binder *binder, const tn_operation *operation, const tn_call *call);
tn_status tn_bind_links(tn_binder *binder, const tn_fused_link *links, size_t count);

#endif
