#include "kernels/vectorized/entries.h"
#include "kernels/vectorized/paired.h"

#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)

extern const struct tn_attention_kernels TN_FOR_ISA(tn_attention_kernels);
extern const struct tn_image_kernels TN_FOR_ISA(tn_image_kernels);
extern const struct tn_line_kernels TN_FOR_ISA(tn_line_kernels);
extern const struct tn_recurrent_kernels TN_FOR_ISA(tn_recurrent_kernels);
extern const struct tn_typed_kernels TN_FOR_ISA(tn_typed_kernels);
extern const struct tn_winograd_kernels TN_FOR_ISA(tn_winograd_kernels);

const tn_kernels TN_FOR_ISA(tn_kernels) = {
    .name = TEXT_OF(TN_ISA),
    .gemm = {.name = "gemm",
             PANEL_SHAPE,
             .max_depth = PANEL_DEPTH,
             .depth_unit = 16,
             .pack = TN_FOR_ISA(tn_pack_panel),
             .multiply = TN_FOR_ISA(tn_multiply_panel)},
    .products = {.narrow = &TN_FOR_ISA(tn_narrow_kernel),
#ifdef HAS_PAIRED_KERNEL
                 .paired = &TN_FOR_ISA(tn_paired_kernel),
#endif
#ifdef TN_ISA_avx512
                 .bfloat16 = &TN_FOR_ISA(tn_bfloat16_kernel),
#endif
                 .halved = &TN_FOR_ISA(tn_halved_kernel)},
    .apply_link = TN_FOR_ISA(tn_apply_link),
    .apply_affine = TN_FOR_ISA(tn_apply_affine),
    .depthwise_row = TN_FOR_ISA(tn_depthwise_row),
    .max_pool_row = TN_FOR_ISA(tn_max_pool_row),
    .average_pool_row = TN_FOR_ISA(tn_average_pool_row),
    .pool_planar_rows = TN_FOR_ISA(tn_pool_planar_rows),
    .attention = &TN_FOR_ISA(tn_attention_kernels),
    .image = &TN_FOR_ISA(tn_image_kernels),
    .lines = &TN_FOR_ISA(tn_line_kernels),
    .recurrent = &TN_FOR_ISA(tn_recurrent_kernels),
    .typed = &TN_FOR_ISA(tn_typed_kernels),
    .winograd = &TN_FOR_ISA(tn_winograd_kernels),
};
