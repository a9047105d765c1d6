// The functions that table.c gathers. kernels/kernels.h says what each does.
#ifndef TN_KERNELS_VECTORIZED_ENTRIES_H
#define TN_KERNELS_VECTORIZED_ENTRIES_H

#include "kernels/vectorized/vector.h"

#define ENTRY(member) __typeof__(*((tn_kernels *)0)->member)

ENTRY(apply_link) TN_FOR_ISA(tn_apply_link);
ENTRY(apply_affine) TN_FOR_ISA(tn_apply_affine);
ENTRY(depthwise_row) TN_FOR_ISA(tn_depthwise_row);
ENTRY(max_pool_row) TN_FOR_ISA(tn_max_pool_row);
ENTRY(average_pool_row) TN_FOR_ISA(tn_average_pool_row);
ENTRY(pool_planar_rows) TN_FOR_ISA(tn_pool_planar_rows);

#endif
