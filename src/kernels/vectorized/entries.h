// The functions that table.c gathers. kernels/kernels.h says what each does.
#ifndef TN_KERNELS_VECTORIZED_ENTRIES_H
#define TN_KERNELS_VECTORIZED_ENTRIES_H

#include "kernels/vectorized/vector.h"

// The GEMM tile. Its sums, one row of B and one value of A must fit the registers, and it needs
// eight sums or more to hide the latency of two FMA units. Each row also holds a pointer.
#define MAIN_VECTORS (REGISTERS / 8)
#define MAX_VECTORS (MAIN_VECTORS + 1)
#define MAX_ROWS 8
#define TILE_ROWS(vectors) TN_MIN((REGISTERS - 1 - (vectors)) / (vectors), MAX_ROWS)

#define ENTRY(member) __typeof__(*((tn_kernels *)0)->member)

ENTRY(gemm.pack) TN_FOR_ISA(tn_pack_panel);
ENTRY(gemm.multiply) TN_FOR_ISA(tn_multiply_panel);
ENTRY(apply_link) TN_FOR_ISA(tn_apply_link);
ENTRY(apply_affine) TN_FOR_ISA(tn_apply_affine);
ENTRY(depthwise_row) TN_FOR_ISA(tn_depthwise_row);
ENTRY(max_pool_row) TN_FOR_ISA(tn_max_pool_row);
ENTRY(average_pool_row) TN_FOR_ISA(tn_average_pool_row);

#endif
