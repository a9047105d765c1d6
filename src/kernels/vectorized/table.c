#include "kernels/vectorized/entries.h"

#define QUOTE(name) #name
#define TEXT_OF(name) QUOTE(name)

extern const struct tn_attention_kernels TN_FOR_ISA(tn_attention_kernels);
extern const struct tn_recurrent_kernels TN_FOR_ISA(tn_recurrent_kernels);
extern const struct tn_typed_kernels TN_FOR_ISA(tn_typed_kernels);
extern const struct tn_winograd_kernels TN_FOR_ISA(tn_winograd_kernels);

const tn_kernels TN_FOR_ISA(tn_kernels) = {
    .name = TEXT_OF(TN_ISA),
    .gemm = {.lanes = LANES,
             .columns = MAIN_VECTORS * LANES,
             .max_columns = MAX_VECTORS * LANES,
             .rows = TILE_ROWS(MAIN_VECTORS),
             .pack = TN_FOR_ISA(tn_pack_panel),
             .multiply = TN_FOR_ISA(tn_multiply_panel)},
    .apply_link = TN_FOR_ISA(tn_apply_link),
    .depthwise_row = TN_FOR_ISA(tn_depthwise_row),
    .max_pool_row = TN_FOR_ISA(tn_max_pool_row),
    .average_pool_row = TN_FOR_ISA(tn_average_pool_row),
    .fold_rows = TN_FOR_ISA(tn_fold_rows),
    .fold_columns = TN_FOR_ISA(tn_fold_columns),
    .softmax_rows = TN_FOR_ISA(tn_softmax_rows),
    .normalize_rows = TN_FOR_ISA(tn_normalize_rows),
    .attention = &TN_FOR_ISA(tn_attention_kernels),
    .recurrent = &TN_FOR_ISA(tn_recurrent_kernels),
    .typed = &TN_FOR_ISA(tn_typed_kernels),
    .winograd = &TN_FOR_ISA(tn_winograd_kernels),
};
